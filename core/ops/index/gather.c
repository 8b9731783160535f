// Every way of choosing elements by a tensor comes down to take_at and put_at, on views.
#include "core/ops/index/gather.h"

#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/dispatch/pointwise.h"
#include "core/dispatch/program.h"
#include "core/ops/index/assignment.h"
#include "core/quant/quantized.h"

tn_tensor *tn_as_positions(tn_tensor *integers, tensor_device_t device) {
  if (integers && integers->dtype == TN_U64 && !integers->is_number)
    integers = tn_minimum(integers, tn_integer(INT64_MAX));
  return tn_converted(integers, TN_I64, device);
}

tn_tensor *tn_only_from_start(tn_tensor *positions) {
  return tn_where(tn_less(positions, tn_integer(0)), tn_integer(INT64_MAX), positions);
}

static int coordinate_count(const tn_tensor *coordinates) { return (int)tn_size(coordinates, 0); }

// The shape of the chosen elements.
static tensor_status describe_chosen(const tn_tensor *x, const tn_tensor *coordinates, tn_layout *chosen) {
  if (tn_dtype_level(coordinates->dtype) != 1) {
    return tn_fail(TENSOR_ERROR_DTYPE, "the positions are %s, not integers", tn_dtype_name(coordinates->dtype));
  }
  if (coordinates->layout.rank == 0 || tn_size(coordinates, 0) < 1 || tn_size(coordinates, 0) > x->layout.rank) {
    return tn_fail(TENSOR_ERROR_SHAPE, "%s holds no coordinates for the first axes of %s",
                   tn_describe(coordinates).text, tn_describe(x).text);
  }
  tn_layout others;
  tn_layout_without_first(chosen, &coordinates->layout, 1);
  tn_layout_without_first(&others, &x->layout, coordinate_count(coordinates));
  if (!tn_broadcast_with(chosen, &others)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the other axes of %s and of its coordinates %s do not broadcast",
                   tn_describe(x).text, tn_describe(coordinates).text);
  }
  TN_TRY(tn_layout_row_major(chosen));
  if (chosen->count == 0 || x->layout.count) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_INDEX, "every position is out of range for an axis of size 0");
}

tensor_status tn_take_at_rule(tn_call *call) {
  call->dtype = call->inputs[0]->dtype;
  return describe_chosen(call->inputs[0], call->inputs[1], &call->layout);
}

tensor_status tn_take_at_run(const tn_call *call, tn_tensor *result) {
  if (call->inputs[0]->block_type) return tn_take_blocks_into(result, call->inputs[0], call->inputs[1]);
  tn_tensor *coordinates = tn_as_positions(call->inputs[1], call->device);
  return coordinates ? tn_backend_of(call->device)->gather(call->inputs[0], coordinates, result) : tn_failure();
}

// Whether the coordinates choose whole rows of a matrix, to which the device has a kernel to add the values.
static bool adds_rows(const tn_layout *table, const tn_tensor *coordinates, const tn_tensor *values) {
  enum { SHORTEST_ROW = 8 };  // that is worth sorting its position for
  const int row_rank = table->rank - 1, rank = coordinates->layout.rank;
  const tn_fused_call fused = {TN_FUSED_ADD_ROWS, true, .inputs = {coordinates, values}, .outputs = {values}};
  bool adds = !values->is_number && tn_dtype_level(values->dtype) == 2 && tn_fused_suits(&fused) &&
              coordinate_count(coordinates) == 1 && rank > row_rank && table->count &&
              table->count / table->axes[0].size >= SHORTEST_ROW && (row_rank == 1 || tn_layout_is_row_major(table));
  for (int axis = rank - row_rank; adds && axis < rank; axis++) adds = tn_size(coordinates, axis) == 1;
  return adds;
}

static tensor_status add_rows(tn_tensor *table, tn_tensor *coordinates, tn_tensor *values) {
  const tn_tensor *positions = tn_flattened(coordinates), *matrix = tn_reshape(table, TN_LIST(tn_size(table, 0), -1));
  const tn_tensor *rows = tn_reshape(values, TN_LIST(coordinates->layout.count, -1));
  if (!positions || !matrix || !rows) return tn_failure();
  return tn_run_fused(&(tn_fused_call){TN_FUSED_ADD_ROWS, true, .inputs = {positions, rows}, .outputs = {matrix}});
}

// Laid out like the input, which is mostly a view, so that it reaches the base with no copy.
tn_tensor *tn_take_at_gradient(const tn_backward_call *call) {
  tn_layout layout;
  tn_layout_copy(&layout, call->input_layout);
  tn_layout_order_like(&layout, call->input_layout);
  tn_tensor *grad = adds_rows(&layout, call->inputs[1], call->grad) ? call->grad : tn_widened(call->grad);
  if (!grad) return NULL;
  tn_tensor *sum = tn_temporary(tn_tensor_new(&layout, grad->dtype, tn_device(grad)));
  if (!sum || tn_fill_with(sum, 0) != TENSOR_OK) return NULL;
  return tn_put_at_into(sum, sum, call->inputs[1], grad, true) == TENSOR_OK ? sum : NULL;
}

tensor_status tn_put_at_rule(tn_call *call) {
  const tn_tensor *x = call->inputs[0], *values = call->inputs[2];
  tn_layout chosen;
  TN_TRY(describe_chosen(x, call->inputs[1], &chosen));
  if (!tn_broadcasts_to(&values->layout, &chosen)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the values %s do not broadcast to the chosen elements %s",
                   tn_describe(values).text, tn_shape_text(&chosen).text);
  }
  if (((const tn_put_at_options *)call->options)->accumulate) TN_TRY(tn_check_holds(x->dtype, values->dtype));
  call->dtype = x->dtype;
  tn_layout_row_major_like(&call->layout, &x->layout);
  return TENSOR_OK;
}

tensor_status tn_put_at_run(const tn_call *call, tn_tensor *result) {
  bool accumulates = ((const tn_put_at_options *)call->options)->accumulate;
  tn_layout chosen;
  TN_TRY(describe_chosen(result, call->inputs[1], &chosen));
  if (chosen.count == 0) return TENSOR_OK;
  TN_TRY(tn_check_assignable(call->inputs[2], result->dtype));
  tn_shape shape = tn_shape_of(&chosen);
  const bool is_by_rows = accumulates && call->inputs[2]->dtype == result->dtype &&
                          adds_rows(&result->layout, call->inputs[1], call->inputs[2]);
  tn_tensor *table = accumulates && !is_by_rows ? tn_widened(result) : result,
            *coordinates = tn_as_positions(call->inputs[1], call->device);
  if (!table || !coordinates) return tn_failure();
  tn_tensor *values = tn_broadcast_to(tn_converted(call->inputs[2], table->dtype, call->device), tn_sizes(&shape));
  if (!values) return tn_failure();
  if (is_by_rows) return add_rows(table, coordinates, values);
  TN_TRY(tn_backend_of(call->device)->scatter(table, coordinates, values, accumulates));
  return table == result ? TENSOR_OK : tn_copy_into(result, table);
}

tn_tensor *tn_put_at_gradient_x(const tn_backward_call *call) {
  if (((const tn_put_at_options *)call->options)->accumulate) return call->grad;
  return tn_put_at(call->grad, call->inputs[1], tn_integer(0), false);
}

tn_tensor *tn_put_at_gradient_values(const tn_backward_call *call) { return tn_take_at(call->grad, call->inputs[1]); }

// ---- Slices ----

tn_selection tn_select_slices(tn_tensor *x, tn_list axes, tn_tensor *coordinates, int index) {
  if (!x || !coordinates) return (tn_selection){0};
  tn_axes_room room;
  int rank = coordinates->layout.rank, after = x->layout.rank - axes.length - index;
  bool lead = true;
  for (int each = 0; each < axes.length; each++) lead &= axes.items[each] == each;
  tn_tensor *table = lead ? x : tn_moveaxis(x, axes, tn_axes_from(0, axes.length, room));
  if (index) table = tn_expand_dims(table, tn_axes_from(axes.length + index, rank - 1, room));
  return (tn_selection){table, after ? tn_expand_dims(coordinates, tn_axes_from(rank, after, room)) : coordinates};
}

static tn_tensor *as_coordinates(const tn_call *call, tn_tensor *indices) {
  if (indices->is_number) indices = tn_full((tn_list){0}, indices, TN_NO_DTYPE, call->device);
  return tn_expand_dims(indices, TN_LIST(0));
}

tn_tensor *tn_take_compose(const tn_call *call) {
  int axis;
  tn_tensor *x = tn_along_or_flat(call->inputs[0], ((const tn_take_options *)call->options)->axis, &axis);
  tn_selection chosen = tn_select_slices(x, TN_LIST(axis), as_coordinates(call, call->inputs[1]), axis);
  return tn_take_at(chosen.table, chosen.coordinates);
}

// ---- Single elements along an axis ----

static tn_tensor *misfit(const tn_tensor *x, const tn_tensor *indices) {
  return tn_fail_null(TENSOR_ERROR_SHAPE, "the indices %s do not fit %s", tn_describe(indices).text,
                      tn_describe(x).text);
}

// The axis comes first, and leaves one of size 1 in its place.
static tn_tensor *table_along(tn_tensor *x, int axis) {
  return tn_transpose(tn_expand_dims(x, TN_LIST(0)), 0, axis + 1);
}

tn_tensor *tn_take_along_axis_compose(const tn_call *call) {
  int axis;
  tn_tensor *x = tn_along(call->inputs[0], ((const tn_take_along_axis_options *)call->options)->axis, &axis);
  tn_tensor *indices = call->inputs[1];
  if (!x) return NULL;
  if (x->layout.rank != indices->layout.rank) return misfit(x, indices);
  for (int other = 0; other < x->layout.rank; other++) {
    int64_t size = tn_size(x, other), wanted = tn_size(indices, other);
    if (other != axis && size != wanted && size != 1 && wanted != 1) return misfit(x, indices);
  }
  return tn_take_at(table_along(x, axis), as_coordinates(call, indices));
}

// The corner of x that has the shape of the indices, but for the axis `whole`, which may be -1.
static tn_tensor *corner(tn_tensor *x, const tn_tensor *indices, int whole) {
  if (x && x->layout.rank != indices->layout.rank) return misfit(x, indices);
  tn_tensor *part = x;
  for (int axis = 0; x && axis < x->layout.rank; axis++) {
    if (axis == whole || tn_size(x, axis) == tn_size(indices, axis)) continue;
    if (tn_size(x, axis) < tn_size(indices, axis)) return misfit(x, indices);
    part = tn_range(part, axis, 0, tn_size(indices, axis));
  }
  return part;
}

static tn_selection select_elements(const tn_call *call, int64_t along) {
  int axis;
  tn_tensor *x = tn_along(call->inputs[0], along, &axis);
  return (tn_selection){table_along(corner(x, call->inputs[1], axis), axis), as_coordinates(call, call->inputs[1])};
}

tn_tensor *tn_gather_compose(const tn_call *call) {
  tn_selection chosen = select_elements(call, ((const tn_gather_options *)call->options)->axis);
  return tn_take_at(chosen.table, chosen.coordinates);
}

static tensor_status scatter(const tn_call *call, bool accumulates) {
  tn_selection chosen = select_elements(call, ((const tn_scatter_options *)call->options)->axis);
  if (!chosen.table) return tn_failure();
  tn_tensor *source = call->inputs[2]->layout.rank ? corner(call->inputs[2], call->inputs[1], -1) : call->inputs[2];
  return tn_put_at_into(chosen.table, chosen.table, chosen.coordinates, source, accumulates);
}

tensor_status tn_scatter_write(const tn_call *call) { return scatter(call, false); }

tensor_status tn_scatter_add_write(const tn_call *call) { return scatter(call, true); }
