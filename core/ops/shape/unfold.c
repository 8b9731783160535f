#include <inttypes.h>

#include "core/table/table.h"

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
