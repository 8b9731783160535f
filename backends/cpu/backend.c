#include "backends/cpu/primitives.h"

const tn_backend tn_cpu_backend = {
    .map = tn_cpu_map,
    .reduce = tn_cpu_reduce,
    .random = tn_cpu_random,
    .contract = tn_cpu_contract,
    .softmax = tn_cpu_softmax,
};
