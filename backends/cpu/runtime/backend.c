#include "backends/cpu/fft/plan.h"
#include "backends/cpu/runtime/primitives.h"

const tn_backend tn_cpu_backend = {
    .trim = tn_fft_forget_plans,
    .map = tn_cpu_map,
    .reduce = tn_cpu_reduce,
    .reduce_program = tn_cpu_reduce_program,
    .scan = tn_cpu_scan,
    .sort = tn_cpu_sort,
    .search = tn_cpu_search,
    .gather = tn_cpu_gather,
    .scatter = tn_cpu_scatter,
    .random = tn_cpu_random,
    .contract = tn_cpu_contract,
    .fused_suits = tn_cpu_fused_suits,
    .run_fused = tn_cpu_run_fused,
    .prefers_channels_last = tn_cpu_prefers_channels_last,
    .locate = tn_cpu_locate,
};
