#include "core/ops/nn/spatial.h"

#include <inttypes.h>

tensor_status tn_for_each_spatial(const char *name, tn_list list, int count, int64_t least, int64_t *values) {
  if (list.length > 1 && list.length != count) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the %s %s is not one number, or one for each of %d spatial axes", name,
                   tn_list_text(list).text, count);
  }
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    int own = axis - (TN_SPATIAL_AXES - count);
    values[axis] = own < 0 || list.length == 0 ? least : list.items[own % list.length];
    if (values[axis] == TENSOR_SAME_PADDING) return tn_fail(TENSOR_ERROR_ARGUMENT, "the %s cannot be \"same\"", name);
    // The upper limit keeps the product of any two within int64.
    if (values[axis] < least || values[axis] > INT32_MAX) {
      return tn_fail(TENSOR_ERROR_ARGUMENT, "the %s cannot be %" PRId64, name, values[axis]);
    }
  }
  return TENSOR_OK;
}

tensor_status tn_check_spatial_rank(const tn_tensor *x, int count) {
  if (x->layout.rank == count + 1 || x->layout.rank == count + 2) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the input %s needs %d axes, or %d without a batch", tn_describe(x).text,
                 count + 2, count + 1);
}

tn_tensor *tn_batched(tn_tensor *x, int count) {
  int rank = x->layout.rank;
  if (tn_check_spatial_rank(x, count) != TENSOR_OK) return NULL;
  for (int axis = rank - count; axis < rank; axis++) {
    if (tn_size(x, axis)) continue;
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the input %s has an empty spatial axis", tn_describe(x).text);
  }
  return rank == count + 2 ? x : tn_expand_dims(x, TN_LIST(0));
}

bool tn_is_channels_last(const tn_layout *layout) {
  const tn_axis *axes = layout->axes;
  if (layout->count == 0 || axes[1].size == 1 || axes[1].stride == 0) return false;
  for (int axis = layout->rank - 1; axis > 1; axis--) {
    if (axes[axis].size > 1) return tn_magnitude(axes[1].stride) < tn_magnitude(axes[axis].stride);
  }
  return false;
}

tn_tensor *tn_dense_spatial(tn_tensor *x, bool is_channels_last) {
  if (!is_channels_last) return tn_contiguous(x);
  return tn_moveaxis(tn_contiguous(tn_moveaxis(x, TN_LIST(1), TN_LIST(-1))), TN_LIST(-1), TN_LIST(1));
}

tensor_status tn_spatial_layout(tn_layout *layout, tn_list shape, bool is_channels_last) {
  TN_TRY(tn_layout_of_shape(layout, shape));
  if (!is_channels_last || layout->count == 0) return TENSOR_OK;
  layout->axes[1].stride = 1;
  for (int axis = 2; axis < layout->rank; axis++) layout->axes[axis].stride *= layout->axes[1].size;
  return TENSOR_OK;
}

tn_tensor *tn_flat_spatial(tn_tensor *x) {
  if (!x) return NULL;
  int64_t positions = 1;
  for (int axis = 2; axis < x->layout.rank; axis++) positions = tn_saturating_multiply(positions, tn_size(x, axis));
  return tn_reshape(x, TN_LIST(tn_size(x, 0), tn_size(x, 1), positions));
}

tn_tensor *tn_new_table(tn_list shape, tn_dtype dtype) {
  tn_layout layout;
  return tn_layout_of_shape(&layout, shape) == TENSOR_OK ? tn_temporary(tn_tensor_on_host(&layout, dtype)) : NULL;
}

tn_tensor *tn_new_spatial(const tn_tensor *x, const tn_shape *shape) {
  tn_layout layout;
  if (tn_spatial_layout(&layout, tn_sizes(shape), tn_is_channels_last(&x->layout)) != TENSOR_OK) return NULL;
  return tn_temporary(tn_tensor_new(&layout, x->dtype, tn_device(x)));
}

tensor_status tn_check_per_channel(const char *name, const tn_tensor *vector, int64_t channels) {
  if (vector == &tn_absent) return TENSOR_OK;
  if (vector->layout.rank != 1 || vector->layout.count != channels) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the %s %s does not have one value for each of %" PRId64 " channels", name,
                   tn_describe(vector).text, channels);
  }
  if (tn_is_inexact(vector->dtype) && !tn_is_complex(vector->dtype)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_DTYPE, "the %s cannot be %s", name, tn_dtype_name(vector->dtype));
}
