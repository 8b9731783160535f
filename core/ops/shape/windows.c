#include <inttypes.h>

#include "core/base/arithmetic.h"
#include "core/dispatch/operands.h"

// It starts from its input's layout, which apply has put in the call.
tensor_status tn_unfold_rule(tn_call *call) {
  const tn_unfold_options *options = call->options;
  tn_layout *layout = &call->layout;
  int axis;
  TN_TRY(tn_axis_resolve(options->dimension, layout->rank, &axis));
  if (layout->rank == TENSOR_MAX_RANK) return tn_too_many_axes(layout->rank + 1);
  if (options->step < 1) return tn_fail(TENSOR_ERROR_ARGUMENT, "the step cannot be %" PRId64, options->step);
  const tn_axis own = layout->axes[axis];
  if (options->size < 0 || options->size > own.size) {
    return tn_fail(TENSOR_ERROR_SHAPE, "axis %d of %s has no window of size %" PRId64, axis,
                   tn_describe(call->inputs[0]).text, options->size);
  }
  const int64_t windows = (own.size - options->size) / options->step + 1;
  layout->axes[axis] = (tn_axis){windows, windows > 1 ? own.stride * options->step : own.stride};
  layout->axes[layout->rank++] = (tn_axis){options->size, own.stride};
  return tn_layout_count(layout);
}

tn_tensor *tn_unflatten_compose(const tn_call *call) {
  const tn_unflatten_options *options = call->options;
  const tn_list sizes = options->sizes;
  int axis, unknown = -1;
  tn_tensor *x = tn_along(call->inputs[0], options->axis, &axis);
  if (!x) return NULL;
  if (sizes.length > TENSOR_MAX_RANK + 1 - x->layout.rank) {
    return tn_too_many_axes((int32_t)tn_smaller(x->layout.rank - 1 + (int64_t)sizes.length, INT32_MAX)), NULL;
  }
  const int64_t size = tn_size(x, axis);
  int64_t known = sizes.length ? 1 : -1;
  for (int i = 0; i < sizes.length && known >= 0; i++) {
    if (sizes.items[i] == -1 && unknown < 0) {
      unknown = i;
    } else {
      known = sizes.items[i] < 0 ? -1 : tn_saturating_multiply(known, sizes.items[i]);
    }
  }
  if (unknown < 0 ? known != size : known < 1 || size % known) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the sizes %s do not make axis %d of %s", tn_list_text(sizes).text, axis,
                        tn_describe(x).text);
  }
  tn_shape shape = tn_shape_of(&x->layout);
  for (int i = 0; i < sizes.length; i++) {
    if (i) tn_shape_insert(&shape, axis + i, 1);
    shape.sizes[axis + i] = i == unknown ? size / known : sizes.items[i];
  }
  return tn_reshape(x, tn_sizes(&shape));
}
