#include "core/dispatch/operands.h"
#include "core/dispatch/pointwise.h"
#include "core/dispatch/promotion.h"

// In the working dtype, since a half float holds no such eps.
static tn_tensor *unit_vectors(tn_tensor *x, double p, tn_list axes, double eps) {
  x = tn_widened(x);
  return tn_divide(x, tn_clamp_min(tn_linalg_vector_norm(x, p, axes, true), tn_real_number(eps)));
}

tn_tensor *tn_normalize_compose(const tn_call *call) {
  const tn_normalize_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  return tn_converted(unit_vectors(x, options->p, options->axis, options->eps), tn_own_dtype(x), call->device);
}

tn_tensor *tn_cosine_similarity_compose(const tn_call *call) {
  const tn_cosine_similarity_options *options = call->options;
  tn_dtype dtype;
  tensor_device_t device;
  tn_layout both;
  int axis;
  if (tn_common_type((tn_tensors){call->inputs, 2}, &dtype, &device) != TENSOR_OK) return NULL;
  if (tn_check_dtype(call->op, dtype) != TENSOR_OK) return NULL;
  tn_layout_copy(&both, &call->inputs[0]->layout);
  if (!tn_broadcast_with(&both, &call->inputs[1]->layout)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "%s and %s do not broadcast", tn_describe(call->inputs[0]).text,
                        tn_describe(call->inputs[1]).text);
  }
  if (tn_axis_resolve(options->axis, both.rank, &axis) != TENSOR_OK) return NULL;
  tn_tensor *units[2];
  for (int i = 0; i < 2; i++) {
    // Only the vectors' axis is broadcast, so comparing all with all takes each norm once.
    tn_shape shape = tn_shape_of(&call->inputs[i]->layout);
    while (shape.rank < both.rank) tn_shape_insert(&shape, 0, 1);
    shape.sizes[axis] = both.axes[axis].size;
    tn_tensor *x = tn_broadcast_to(tn_converted(call->inputs[i], dtype, device), tn_sizes(&shape));
    units[i] = unit_vectors(x, 2, TN_LIST(axis), options->eps);
  }
  return tn_converted(tn_vecdot(units[0], units[1], axis - both.rank), dtype, device);
}
