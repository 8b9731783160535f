// Checks of an operand whose whole shape follows from the others'.
#ifndef TENUTO_CORE_OPS_NN_SHAPE_CHECKS_H
#define TENUTO_CORE_OPS_NN_SHAPE_CHECKS_H

#include "core/dispatch/operands.h"

static inline bool tn_has_shape(const tn_tensor *x, tn_list shape) {
  bool is_same = x->layout.rank == shape.length;
  for (int axis = 0; is_same && axis < shape.length; axis++) is_same = tn_size(x, axis) == shape.items[axis];
  return is_same;
}

// One that is absent passes.
static inline tensor_status tn_check_shape(const char *name, const tn_tensor *x, tn_list shape) {
  if (x == &tn_absent || tn_has_shape(x, shape)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "%s is %s, and has to be %s", name, tn_describe(x).text, tn_list_text(shape).text);
}

#endif
