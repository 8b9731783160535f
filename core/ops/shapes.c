// Each rule starts from its input's layout and conjugation, which apply has put in the call.
#include <inttypes.h>

#include "core/base/arithmetic.h"
#include "core/ops/table.h"

static tensor_status cannot_hold(const tn_tensor *x, tn_list shape) {
  return tn_fail(TENSOR_ERROR_SHAPE, "shape %s does not fit the %" PRId64 " elements of %s", tn_list_text(shape).text,
                 x->layout.count, tn_describe(x).text);
}

// A row-major layout of `shape`, with any -1 worked out.
static tensor_status resolve_shape(const tn_tensor *x, tn_list shape, tn_layout *layout) {
  int open_axis = -1;
  layout->rank = shape.length;
  for (int axis = 0; axis < shape.length; axis++) {
    if (shape.items[axis] < 0 && (shape.items[axis] != -1 || open_axis >= 0)) {
      return tn_fail(TENSOR_ERROR_SHAPE, "shape %s may have one -1, and no other negative size",
                     tn_list_text(shape).text);
    }
    if (shape.items[axis] == -1) open_axis = axis;
    layout->axes[axis].size = tn_magnitude(shape.items[axis]);
  }
  if (open_axis >= 0) {
    TN_TRY(tn_layout_count(layout));
    if (layout->count == 0) return cannot_hold(x, shape);
    layout->axes[open_axis].size = x->layout.count / layout->count;
  }
  TN_TRY(tn_layout_row_major(layout));
  return layout->count == x->layout.count ? TENSOR_OK : cannot_hold(x, shape);
}

// Finds strides with which `to` visits the elements of x in the same order. There are some where each new axis lies
// within one run of old axes that step like a single axis.
static bool find_strides(const tn_tensor *x, tn_layout *to) {
  to->offset = x->layout.offset;
  if (x->is_row_major) return true;
  tn_loops runs;
  tn_loops_start(&runs, 1);
  for (int axis = x->layout.rank; axis--;)
    *tn_loops_add(&runs, x->layout.axes[axis].size) = x->layout.axes[axis].stride;
  tn_loops_merge(&runs);

  const tn_loop *run = runs.loops;
  int64_t covered = 1;
  for (int axis = to->rank; axis--;) {
    int64_t size = to->axes[axis].size;
    if (covered == run->size && size > 1) {
      run++;
      covered = 1;
    }
    to->axes[axis].stride = covered * run->steps[0];
    covered *= size;
    if (run->size % covered != 0) return false;
  }
  return true;
}

tensor_status tn_view_rule(tn_call *call) {
  const tn_view_options *options = call->options;
  const tn_tensor *x = call->inputs[0];
  TN_TRY(resolve_shape(x, options->shape, &call->layout));
  if (find_strides(x, &call->layout)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the strides of %s allow no view of shape %s; reshape would copy",
                 tn_describe(x).text, tn_list_text(options->shape).text);
}

tn_tensor *tn_reshape_compose(const tn_call *call) {
  const tn_reshape_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  if (x->is_row_major) return tn_view(x, options->shape);
  tn_layout layout;
  if (resolve_shape(x, options->shape, &layout) != TENSOR_OK) return NULL;
  return tn_view(find_strides(x, &layout) ? x : tn_copy(x), options->shape);
}

tensor_status tn_transpose_rule(tn_call *call) {
  const tn_transpose_options *options = call->options;
  const tn_layout *from = &call->inputs[0]->layout;
  int first, second;
  TN_TRY(tn_axis_resolve(options->axis0, from->rank, &first));
  TN_TRY(tn_axis_resolve(options->axis1, from->rank, &second));
  call->layout.axes[first] = from->axes[second];
  call->layout.axes[second] = from->axes[first];
  return TENSOR_OK;
}

tensor_status tn_permute_dims_rule(tn_call *call) {
  tn_list axes = ((const tn_permute_dims_options *)call->options)->axes;
  const tn_layout *from = &call->inputs[0]->layout;
  bool reverses = axes.length == TENSOR_ALL_AXES;
  if (!reverses && axes.length != from->rank) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "axes %s are no order for the %d axes of %s", tn_list_text(axes).text,
                   from->rank, tn_describe(call->inputs[0]).text);
  }
  tn_axis_set named;
  TN_TRY(tn_axes_resolve(axes, from->rank, &named));
  for (int axis = 0; axis < from->rank; axis++) {
    int64_t source = reverses ? -1 - axis : axes.items[axis];
    call->layout.axes[axis] = from->axes[source < 0 ? source + from->rank : source];
  }
  return TENSOR_OK;
}

tensor_status tn_expand_dims_rule(tn_call *call) {
  const tn_expand_dims_options *options = call->options;
  tn_layout *layout = &call->layout;
  if (layout->rank == TENSOR_MAX_RANK) return tn_too_many_axes(layout->rank + 1);
  int place;
  TN_TRY(tn_axis_resolve(options->axis, layout->rank + 1, &place));
  for (int axis = layout->rank++; axis > place; axis--) layout->axes[axis] = layout->axes[axis - 1];
  layout->axes[place] = (tn_axis){1, 1};
  return TENSOR_OK;
}

tensor_status tn_broadcast_to_rule(tn_call *call) {
  const tn_broadcast_to_options *options = call->options;
  const tn_layout *from = &call->inputs[0]->layout;
  tn_layout *to = &call->layout;
  TN_TRY(tn_layout_of_shape(to, options->shape));
  if (!tn_broadcasts_to(from, to)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "%s does not broadcast to %s", tn_describe(call->inputs[0]).text,
                   tn_shape_text(to).text);
  }
  to->offset = from->offset;
  for (int axis = 0; axis < to->rank; axis++) to->axes[axis].stride = tn_broadcast_stride(from, to->rank, axis);
  return TENSOR_OK;
}

tensor_status tn_conj_view_rule(tn_call *call) {
  call->is_conjugated = tn_is_complex(call->dtype) && !call->is_conjugated;
  return TENSOR_OK;
}
