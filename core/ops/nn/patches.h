#ifndef TENUTO_CORE_OPS_NN_PATCHES_H
#define TENUTO_CORE_OPS_NN_PATCHES_H

#include "core/table/table.h"

// fold of x[batch, channels * taps, windows] into `count` spatial axes, one to three. It returns a temporary.
tn_tensor *tn_folded(tn_tensor *x, int count, const tn_fold_options *options);

#endif
