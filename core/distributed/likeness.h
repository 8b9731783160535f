// Ranks that average the gradients of different weights would each train a model of their own, and show no sign of it.
#ifndef TENUTO_CORE_DISTRIBUTED_LIKENESS_H
#define TENUTO_CORE_DISTRIBUTED_LIKENESS_H

#include "core/dispatch/op.h"

// Agrees on a list of parameters, whose length is negative after a failure. The first time that any rank meets its
// list, they compare the values too: all of them or, in a graph, a sample.
tensor_status tn_check_alike(tn_tensors parameters);

#endif
