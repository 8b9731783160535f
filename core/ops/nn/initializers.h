// What the initializers of layers share.
#ifndef TENUTO_CORE_OPS_NN_INITIALIZERS_H
#define TENUTO_CORE_OPS_NN_INITIALIZERS_H

#include "core/table/table.h"

// A temporary that is uniform from -bound to bound. Half floats are drawn as float32, so a model starts alike in
// either.
tn_tensor *tn_uniform_within(double bound, tn_list shape, tn_dtype dtype, tensor_device_t device);

#endif
