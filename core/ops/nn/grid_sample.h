#ifndef TENUTO_CORE_OPS_NN_GRID_SAMPLE_H
#define TENUTO_CORE_OPS_NN_GRID_SAMPLE_H

#include "core/dispatch/op.h"
#include "core/kernels/grid_sample.h"

// grid_sample of x[batch, channels, spatial...], with any number of spatial axes, at grid[batch, ..., axis], with any
// number of axes between. It returns a temporary, and passes NULL on.
tn_tensor *tn_sampled(tn_tensor *x, tn_tensor *grid, tn_sample_mode mode, tn_outside outside, tn_grid_unit unit);

#endif
