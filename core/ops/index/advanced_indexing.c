// An index with arrays is a view, by its other items, and then a choice of that view's slices.
#include "core/base/arithmetic.h"
#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/graph/runtime_views.h"
#include "core/ops/index/assignment.h"
#include "core/ops/index/gather.h"
#include "core/ops/index/slicing.h"
#include "core/quant/quantized.h"
#include "core/tape/locks.h"

// A mask stands for as many items as it has axes.
enum { MOST_ITEMS = 3 * TENSOR_MAX_RANK + 1 };

typedef struct {
  tn_tensor *view;           // by the other items, with the whole of each axis that an array takes
  int64_t axes[MOST_ITEMS];  // those axes
  int axis_count;
  int place;  // the arrays' shape comes after this many of the view's other axes
} subscript;

static int axes_taken_by(const tn_tensor *array) { return array->dtype == TN_BOOL ? array->layout.rank : 1; }

static tensor_status count_unnamed_axes(const tn_tensor *x, tn_list list, tn_tensors arrays, int *unnamed) {
  int named = 0, array_items = 0;
  for (const int64_t *kind = list.items; kind < list.items + list.length; kind += 4) {
    named += *kind == TENSOR_INDEX_AT || *kind == TENSOR_INDEX_RANGE;
    array_items += *kind == TENSOR_INDEX_ARRAY;
  }
  if (array_items != arrays.length) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the index has places for %d arrays, not %d", array_items, arrays.length);
  }
  for (tn_tensor *const *array = arrays.items; array < arrays.items + arrays.length; array++) {
    if (tn_is_inexact((*array)->dtype) && (*array)->layout.count) {
      return tn_fail(TENSOR_ERROR_INDEX, "an index cannot be of %s", tn_dtype_name((*array)->dtype));
    }
    named += axes_taken_by(*array);
  }
  *unnamed = x->layout.rank - named;
  return *unnamed >= 0 ? TENSOR_OK
                       : tn_fail(TENSOR_ERROR_INDEX, "%d indices are too many for %s", named, tn_describe(x).text);
}

// A quantized x is expanded if the view would cut its blocks.
static tn_tensor *viewable(tn_tensor *x, tn_list items) {
  if (!x->block_type) return x;
  tn_call call = {.inputs = {x}, .options = &(tn_index_options){items}};
  tn_layout_copy(&call.layout, &x->layout);
  if (tn_index_rule(&call) != TENSOR_OK) return NULL;
  return tn_cuts_blocks(x, &call.layout) ? tn_expanded(x) : x;
}

static tensor_status take_view(subscript *self, tn_tensor *x, tn_list list, tn_tensors arrays) {
  const tn_index_item whole = {TENSOR_INDEX_RANGE, TENSOR_NO_BOUND, TENSOR_NO_BOUND, 1},
                      new_axis = {.kind = TENSOR_INDEX_NEW_AXIS};
  const tn_index_item *items = (const tn_index_item *)list.items;
  tn_index_item plain[MOST_ITEMS];
  int unnamed = 0, count = 0, axis = 0, groups = 0;
  bool in_group = false;
  TN_TRY(count_unnamed_axes(x, list, arrays, &unnamed));
  self->axis_count = self->place = 0;
  for (const tn_index_item *item = items; item < items + list.length / 4; item++) {
    // As in NumPy, the arrays' shape stands where they and the single positions do, or first if anything parts them.
    bool is_chosen = item->kind == TENSOR_INDEX_ARRAY || item->kind == TENSOR_INDEX_AT;
    if (is_chosen && !in_group) self->place = groups++ ? 0 : axis;
    in_group = is_chosen;
    if (item->kind != TENSOR_INDEX_ARRAY) {
      plain[count++] = *item;
      axis += item->kind == TENSOR_INDEX_ELLIPSIS ? unnamed : item->kind != TENSOR_INDEX_AT;
      continue;
    }
    // A mask of rank 0 takes a new axis.
    int taken = axes_taken_by(*arrays.items++);
    for (int each = 0; each < tn_larger(taken, 1); each++) {
      plain[count++] = taken ? whole : new_axis;
      self->axes[self->axis_count++] = axis++;
    }
  }
  tn_list others = {&plain->kind, 4 * count};
  bool takes_all = count == 1 && self->axis_count == 1 && plain->kind == TENSOR_INDEX_RANGE;
  self->view = takes_all ? x : tn_index(self->axis_count ? viewable(x, others) : x, others);
  return self->view ? TENSOR_OK : tn_failure();
}

// The standard lets a mask have size 0 along any axis.
static tensor_status check_mask(const tn_tensor *view, int64_t first_axis, const tn_tensor *mask) {
  for (int axis = 0; axis < mask->layout.rank; axis++) {
    int64_t size = tn_size(view, (int)first_axis + axis);
    if (tn_size(mask, axis) == size || tn_size(mask, axis) == 0) continue;
    return tn_fail(TENSOR_ERROR_INDEX, "axis %d of the mask %s does not fit an axis of size %lld", axis,
                   tn_describe(mask).text, (long long)size);
  }
  return TENSOR_OK;
}

// Arrays go to the device of the tensor that they index, since a binding's lists are on the host.
static tn_tensor *coordinates_of(const tn_tensor *view, int64_t first_axis, tn_tensor *array) {
  tensor_device_t device = tn_device(view);
  if (array->dtype != TN_BOOL) return tn_expand_dims(tn_to_device(tn_as_positions(array, device), device), TN_LIST(0));
  if (check_mask(view, first_axis, array) != TENSOR_OK) return NULL;
  return tn_to_device(tn_matrix_transpose(tn_argwhere(array->layout.rank ? array : tn_flattened(array))), device);
}

static tn_tensor *joined_coordinates(const subscript *self, tn_tensors arrays) {
  tn_tensor *rows[TENSOR_MAX_RANK];
  tn_layout common = {0};
  int count = 0;
  for (int i = 0; i < arrays.length; i++) {
    tn_tensor *own = coordinates_of(self->view, self->axes[count], arrays.items[i]);
    if (!own || arrays.length == 1) return own;
    for (int row = 0; row < tn_size(own, 0); row++, count++) {
      if (!(rows[count] = tn_select(own, 0, row))) return NULL;
      if (tn_broadcast_with(&common, &rows[count]->layout)) continue;
      return tn_fail_null(TENSOR_ERROR_INDEX, "the arrays' positions do not broadcast: %s after %s",
                          tn_describe(rows[count]).text, tn_describe(rows[count ? count - 1 : 0]).text);
    }
  }
  tn_shape shape = tn_shape_of(&common);
  for (int row = 0; row < count; row++) {
    if (!(rows[row] = tn_broadcast_to(rows[row], tn_sizes(&shape)))) return NULL;
  }
  return tn_stack((tn_tensors){rows, count}, 0);
}

static tn_selection select_by(const subscript *self, tn_tensors arrays) {
  return tn_select_slices(self->view, (tn_list){self->axes, self->axis_count}, joined_coordinates(self, arrays),
                          self->place);
}

// Whether they are all single positions that a graph is given when it runs.
static bool are_runtime_positions(tn_tensors arrays) {
  for (tn_tensor *const *array = arrays.items; array < arrays.items + arrays.length; array++) {
    if (!(*array)->is_number || !tn_is_deferred(*array) || (*array)->dtype == TN_BOOL) return false;
  }
  return tn_trace_now();
}

// A mask of all the axes needs no coordinates, unless a gradient does.
static bool can_compress(tn_tensor *x, const tn_tensor *mask) {
  return mask->dtype == TN_BOOL && mask->layout.rank && tn_same_shape(&x->layout, &mask->layout) &&
         tn_device(mask) == tn_device(x) && !x->is_conjugated && !tn_deferral_now() &&
         tn_fused_suits(&(tn_fused_call){TN_FUSED_COMPRESS, .inputs = {x, mask}, .outputs = {x}}) && !tn_is_recorded(x);
}

static tn_tensor *compressed(tn_tensor *x, tn_tensor *mask) {
  tn_locks locks = {.read = {(tn_tensor *[]){x, mask}, 2}};
  if (tn_locks_take(&locks) != TENSOR_OK) return NULL;
  int64_t count = 0;
  tensor_status status = tn_value_of(tn_sum(mask, TN_ALL_AXES, false, TN_I64), TN_I64, &count);
  tn_tensor *result = status == TENSOR_OK ? tn_empty(TN_LIST(count), x->dtype, tn_device(x)) : NULL;
  if (result && count)
    status = tn_run_fused(&(tn_fused_call){TN_FUSED_COMPRESS, .inputs = {x, mask}, .outputs = {result}});
  tn_locks_return(&locks);
  return status == TENSOR_OK ? result : NULL;
}

tn_tensor *tn_index_take_compose(const tn_call *call) {
  const tn_index_take_options *options = call->options;
  subscript self;
  if (take_view(&self, call->inputs[0], options->items, options->arrays) != TENSOR_OK) return NULL;
  if (options->arrays.length == 0) return self.view;
  if (options->arrays.length == 1 && can_compress(self.view, options->arrays.items[0]))
    return compressed(self.view, options->arrays.items[0]);
  tn_selection chosen = select_by(&self, options->arrays);
  if (are_runtime_positions(options->arrays)) return tn_runtime_view(tn_trace_now(), chosen.table, chosen.coordinates);
  return tn_take_at(chosen.table, chosen.coordinates);
}

static tensor_status fill_where(tn_tensor *x, tn_tensor *mask, tn_tensor *value) {
  TN_TRY(tn_check_assignable(value, x->dtype));
  return tn_where_into(x, mask, tn_converted(value, x->dtype, tn_device(x)), x);
}

// NumPy lets the values have more axes than their destination, where those have size 1.
static tn_tensor *without_leading_ones(tn_tensor *values) {
  tn_axes_room room;
  int count = 0;
  while (count < values->layout.rank && tn_size(values, count) == 1) count++;
  return count ? tn_squeeze(values, tn_axes_from(0, count, room)) : values;
}

tensor_status tn_index_put_write(const tn_call *call) {
  const tn_index_put_options *options = call->options;
  tn_tensors arrays = options->arrays;
  subscript self;
  TN_TRY(take_view(&self, call->inputs[0], options->items, arrays));
  tn_tensor *view = self.view, *values = without_leading_ones(call->inputs[1]);
  if (!values) return tn_failure();
  if (arrays.length == 0) {
    if (options->accumulate) return tn_add_into(view, view, values);
    TN_TRY(tn_check_assignable(values, view->dtype));
    return tn_copy_into(view, values);
  }

  // One value through one mask needs no positions, and so does not wait for a GPU.
  tn_tensor *mask = arrays.items[0];
  if (arrays.length == 1 && mask->dtype == TN_BOOL && mask->layout.count && !values->layout.rank &&
      !options->accumulate) {
    TN_TRY(check_mask(view, self.axes[0], mask));
    tn_axes_room room;
    tn_list later = tn_axes_from(mask->layout.rank, view->layout.rank - (int)self.axes[0] - self.axis_count, room);
    return fill_where(view, tn_to_device(tn_expand_dims(mask, later), call->device), values);
  }
  tn_selection chosen = select_by(&self, arrays);
  return tn_put_at_into(chosen.table, chosen.table, chosen.coordinates, values, options->accumulate);
}

tensor_status tn_masked_fill_write(const tn_call *call) {
  return fill_where(call->inputs[0], call->inputs[1], call->inputs[2]);
}
