// Operators that choose elements by a tensor, or find their positions.
#include "core/models/onnx/operators/operands.h"
#include "core/ops/index/gather.h"

// The positions along an axis of x, to broadcast against it.
static tn_tensor *positions_along(const tn_tensor *x, int axis) {
  return tn_onnx_along(tn_counting(tn_size(x, axis), tn_device(x)), axis, x->layout.rank);
}

// ---- Gathering ----

static tn_tensor *gather(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *indices = call->inputs[1];
  int axis;
  TN_TRY_NULL(tn_onnx_axis(call, 0, x->layout.rank, &axis));
  bool is_view = !indices->layout.rank && tn_is_signed(indices->dtype) && tn_onnx_is_known(call, 1) && !x->block_type;
  if (!is_view) return tn_take(x, indices, axis);
  int64_t position = 0;
  TN_TRY_NULL(tn_onnx_read_integer(call, 1, &position));
  return tn_select(x, axis, position);
}

static tn_tensor *gather_elements(tn_onnx_call *call) {
  return tn_gather(call->inputs[0], tn_onnx_integer(call, "axis", 0), call->inputs[1]);
}

// Indices [..., k] as the coordinates that tn_take_at wants, for slices of `slice_rank` axes.
static tn_tensor *coordinates_of(tn_tensor *indices, int slice_rank) {
  tn_axes_room room;
  return tn_expand_dims(tn_moveaxis(indices, TN_LIST(-1), TN_LIST(0)), tn_axes_from(-slice_rank, slice_rank, room));
}

static tensor_status find_slice_rank(const tn_tensor *x, const tn_tensor *indices, int64_t batch, int *slice_rank) {
  int last = indices->layout.rank - 1;
  bool fits = batch >= 0 && batch <= last && tn_size(indices, last) <= x->layout.rank - batch;
  for (int axis = 0; fits && axis < batch; axis++) fits = tn_size(x, axis) == tn_size(indices, axis);
  *slice_rank = fits ? (int)(x->layout.rank - batch - tn_size(indices, last)) : 0;
  if (fits) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the indices %s do not fit %s", tn_describe(indices).text, tn_describe(x).text);
}

static tn_tensor *gather_nd(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *indices = call->inputs[1];
  int64_t batch = tn_onnx_integer(call, "batch_dims", 0);
  int slice_rank;
  TN_TRY_NULL(find_slice_rank(x, indices, batch, &slice_rank));
  // The chosen axes come first, and the batch lines up with that of the indices.
  int count = x->layout.rank - (int)batch - slice_rank;
  tn_axes_room from, to;
  x = tn_moveaxis(x, tn_axes_from((int)batch, count, from), tn_axes_from(0, count, to));
  x = tn_expand_dims(x, tn_axes_from(count + (int)batch, indices->layout.rank - 1 - (int)batch, to));
  return tn_take_at(x, coordinates_of(indices, slice_rank));
}

static tn_tensor *reverse_sequence(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  int64_t time = tn_onnx_integer(call, "time_axis", 0), batch = tn_onnx_integer(call, "batch_axis", 1);
  if ((time != 0 || batch != 1) && (time != 1 || batch != 0)) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "time_axis and batch_axis have to be 0 and 1, in either order");
  }
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 2, TENSOR_MAX_RANK));
  TN_TRY_NULL(tn_onnx_check_shape(call->inputs[1], "lengths", TN_LIST(tn_size(x, (int)batch))));
  tn_tensor *steps = positions_along(x, (int)time);
  tn_tensor *last = tn_subtract(tn_onnx_along(call->inputs[1], (int)batch, x->layout.rank), tn_integer(1));
  return tn_take_along_axis(x, tn_where(tn_less(last, steps), steps, tn_subtract(last, steps)), time);
}

static tn_tensor *one_hot(tn_onnx_call *call) {
  tn_tensor *indices = tn_onnx_as(call->inputs[0], TN_I64), *values = call->inputs[2];
  int64_t depth = 0;
  int axis, rank = call->inputs[0]->layout.rank + 1;
  TN_TRY_NULL(tn_onnx_read_integer(call, 1, &depth));
  if (depth < 1) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the depth cannot be %" PRId64, depth);
  TN_TRY_NULL(tn_onnx_check_shape(values, "values", TN_LIST(2)));
  TN_TRY_NULL(tn_onnx_axis(call, -1, rank, &axis));
  indices = tn_where(tn_less(indices, tn_integer(0)), tn_add(indices, tn_integer(depth)), indices);
  tn_tensor *classes = tn_onnx_along(tn_counting(depth, call->device), axis, rank);
  return tn_where(tn_equal(tn_expand_dims(indices, TN_LIST(axis)), classes), tn_select(values, 0, 1),
                  tn_select(values, 0, 0));
}

// ---- Scattering ----

typedef enum { REPLACE, ADD, MULTIPLY, MAXIMUM, MINIMUM, MEAN } reduction;

static reduction reduction_of(tn_onnx_call *call) {
  return (reduction)tn_onnx_choice(call, "reduction", "none, add, mul, max, min, mean");
}

static void check_scatter(tn_onnx_call *call) { reduction_of(call); }

// The row-major position of each element of x.
static tn_tensor *numbered(const tn_tensor *x) {
  return tn_onnx_shaped_like(tn_counting(x->layout.count, tn_device(x)), x);
}

// The mean of each element of x and its updates, whose positions are row-major. No sum overflows: floats are widened,
// and integers add up their quotients and their remainders apart.
static tn_tensor *scatter_mean(tn_tensor *x, tn_tensor *positions, tn_tensor *updates, int64_t count) {
  if (x->dtype == TN_BOOL || tn_is_complex(x->dtype)) {
    return tn_fail_null(TENSOR_ERROR_DTYPE, "it takes no mean of %s", tn_dtype_name(x->dtype));
  }
  tn_dtype wide = tn_is_inexact(x->dtype) ? TN_F64 : x->dtype == TN_U64 ? TN_U64 : TN_I64;
  tn_tensor *own = tn_onnx_as(tn_flattened(x), wide);
  updates = tn_onnx_as(updates, wide);
  tn_tensor *counts = tn_scatter_add(tn_ones(TN_LIST(x->layout.count), wide, tn_device(x)), 0, positions,
                                     tn_ones(TN_LIST(count), wide, tn_device(x)));
  tn_tensor *shares = tn_take(counts, positions, 0), *means;
  if (wide == TN_F64) {
    means = tn_scatter_add(tn_divide(own, counts), 0, positions, tn_divide(updates, shares));
  } else {
    tn_tensor *rests = tn_scatter_add(tn_remainder(own, counts), 0, positions, tn_remainder(updates, shares));
    means = tn_scatter_add(tn_floor_divide(own, counts), 0, positions, tn_floor_divide(updates, shares));
    means = tn_add(means, tn_floor_divide(rests, counts));
  }
  return tn_onnx_shaped_like(tn_onnx_as(means, x->dtype), x);
}

// Combines each update with the element of x at that row-major position. Sorting brings the updates of one element
// together, and a scan in doubling steps leaves their total in the last of them.
static tn_tensor *scatter_reduced(tn_tensor *x, tn_tensor *positions, tn_tensor *updates, reduction kind) {
  tn_tensor *(*combine)(tn_tensor *, tn_tensor *) = kind == MULTIPLY  ? tn_multiply
                                                    : kind == MAXIMUM ? tn_maximum
                                                                      : tn_minimum;
  if (!positions) return NULL;
  tn_shape shape = tn_shape_of(&positions->layout);
  TN_TRY_NULL(tn_onnx_check_shape(updates, "updates", tn_sizes(&shape)));
  int64_t count = updates->layout.count;
  if (!count) return x;
  if (kind == MEAN) return scatter_mean(x, tn_flattened(positions), tn_flattened(updates), count);
  tn_tensor *order = tn_argsort(tn_flattened(positions), 0, false);
  positions = tn_take(positions, order, TENSOR_NO_AXIS);
  updates = tn_take(updates, order, TENSOR_NO_AXIS);
  for (int64_t step = 1; step < count; step *= 2) {
    tn_tensor *is_same = tn_equal(tn_range(positions, 0, step, count), tn_range(positions, 0, 0, -step));
    tn_tensor *later = tn_range(updates, 0, step, count);
    later = tn_where(is_same, combine(later, tn_range(updates, 0, 0, -step)), later);
    updates = tn_onnx_joined(tn_range(updates, 0, 0, step), later, 0);
  }
  // The others go to a spare element at the end.
  tn_tensor *next = tn_pad(tn_range(positions, 0, 1, count), TN_LIST(0, 1), TN_PAD_MODE_CONSTANT, tn_integer(-1));
  tn_tensor *targets = tn_where(tn_equal(positions, next), tn_integer(-1), positions);
  tn_tensor *spared = tn_pad(tn_flattened(x), TN_LIST(0, 1), TN_PAD_MODE_CONSTANT, tn_truth(false));
  spared = tn_scatter(spared, 0, targets, combine(tn_take(spared, positions, 0), updates));
  return tn_onnx_shaped_like(tn_range(spared, 0, 0, -1), x);
}

static tn_tensor *scatter_elements(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *indices = call->inputs[1], *updates = call->inputs[2];
  int64_t axis = tn_onnx_integer(call, "axis", 0);
  reduction kind = reduction_of(call);
  if (kind > ADD) return scatter_reduced(x, tn_gather(numbered(x), axis, indices), updates, kind);
  return (kind == ADD ? tn_scatter_add : tn_scatter)(x, axis, indices, updates);
}

static tn_tensor *scatter_nd(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *updates = call->inputs[2];
  int slice_rank;
  TN_TRY_NULL(find_slice_rank(x, call->inputs[1], 0, &slice_rank));
  tn_tensor *coordinates = coordinates_of(call->inputs[1], slice_rank);
  reduction kind = reduction_of(call);
  if (kind > ADD) return scatter_reduced(x, tn_take_at(numbered(x), coordinates), updates, kind);
  return tn_put_at(x, coordinates, updates, kind == ADD);
}

static bool is_circular(tn_onnx_call *call) { return tn_onnx_choice(call, "mode", "linear, circular"); }

static void check_tensor_scatter(tn_onnx_call *call) { is_circular(call); }

static tn_tensor *tensor_scatter(tn_onnx_call *call) {
  tn_tensor *cache = call->inputs[0], *update = call->inputs[1], *starts = call->inputs[2];
  int axis, rank = cache->layout.rank;
  TN_TRY_NULL(tn_onnx_axis(call, -2, rank, &axis));
  TN_TRY_NULL(tn_onnx_check_rank(update, "update", rank, rank));
  tn_shape shape = tn_shape_of(&cache->layout);
  shape.sizes[axis] = tn_smaller(shape.sizes[axis], tn_size(update, axis));
  TN_TRY_NULL(tn_onnx_check_shape(update, "update", tn_sizes(&shape)));
  if (!axis) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the axis cannot be that of the batch");
  tn_tensor *positions = positions_along(update, axis);
  if (starts) positions = tn_add(positions, tn_onnx_along(starts, 0, rank));
  positions =
      is_circular(call) ? tn_remainder(positions, tn_integer(tn_size(cache, axis))) : tn_only_from_start(positions);
  return tn_scatter(cache, axis, tn_broadcast_to(positions, tn_sizes(&shape)), update);
}

// ---- Shapes that depend on values ----

static tn_tensor *nonzero(tn_onnx_call *call) { return tn_transpose(tn_argwhere(call->inputs[0]), 0, 1); }

// The first input and its axis, or with no such attribute its elements.
static tn_tensor *along_or_flat(tn_onnx_call *call, int *axis) {
  tn_tensor *x = tn_onnx_has(call, "axis") ? call->inputs[0] : tn_flattened(call->inputs[0]);
  return tn_along(x, tn_onnx_integer(call, "axis", 0), axis);
}

static tn_tensor *compress(tn_onnx_call *call) {
  int axis;
  TN_TRY_NULL(tn_onnx_check_rank(call->inputs[1], "condition", 1, 1));
  tn_tensor *x = along_or_flat(call, &axis);
  return x ? tn_take(x, tn_select(tn_argwhere(call->inputs[1]), 1, 0), axis) : NULL;
}

// For each element, its position among the distinct ones.
static tn_tensor *ranks_of(tn_tensor *x) {
  tn_tensor *results[2];
  return tn_unique_inverse(x, results) == TENSOR_OK ? results[1] : NULL;
}

// A number for each row, which sorts as the rows do. Each round merges the ranks of neighbouring columns.
static tn_tensor *keys_of_rows(tn_tensor *rows) {
  if (rows && !rows->layout.count) return tn_zeros(TN_LIST(tn_size(rows, 0)), TN_I64, tn_device(rows));
  while (rows && tn_size(rows, 1) > 1) {
    int64_t count = rows->layout.count;
    if (count > INT32_MAX) return tn_fail_null(TENSOR_ERROR_SHAPE, "%" PRId64 " elements are too many", count);
    rows = tn_pad(ranks_of(rows), TN_LIST(0, 0, 0, tn_size(rows, 1) % 2), TN_PAD_MODE_CONSTANT, tn_integer(0));
    rows = tn_add(tn_multiply(tn_slice(rows, 1, 0, TENSOR_NO_BOUND, 2), tn_integer(count)),
                  tn_slice(rows, 1, 1, TENSOR_NO_BOUND, 2));
  }
  return tn_select(rows, 1, 0);
}

static tn_tensor *unique(tn_onnx_call *call) {
  enum { VALUES, FIRSTS, INVERSE, COUNTS, RESULTS };
  tn_tensor *found[RESULTS];
  int axis;
  tn_tensor *x = along_or_flat(call, &axis);
  TN_TRY_NULL(tn_unique_all(keys_of_rows(tn_onnx_matrix(tn_moveaxis(x, TN_LIST(axis), TN_LIST(0)), 1)), found));
  if (!tn_onnx_integer(call, "sorted", 1)) {
    tn_tensor *order = tn_argsort(found[FIRSTS], 0, false);
    found[FIRSTS] = tn_take(found[FIRSTS], order, 0);
    found[INVERSE] = tn_take(tn_argsort(order, 0, false), found[INVERSE], 0);
    found[COUNTS] = tn_take(found[COUNTS], order, 0);
  }
  for (int i = FIRSTS; i < RESULTS; i++) {
    if (!(call->outputs[i] = found[i])) return NULL;
  }
  return tn_take(x, found[FIRSTS], axis);
}

// clang-format off
TN_ONNX_FAMILY(indexing,
  {"Compress", compress, .inputs = 2},
  {"Gather", gather, .inputs = 2},
  {"GatherElements", gather_elements, .inputs = 2},
  {"GatherND", gather_nd, .inputs = 2},
  {"NonZero", nonzero, .inputs = 1},
  {"OneHot", one_hot, .inputs = 3, .settings = ~0U},
  {"ReverseSequence", reverse_sequence, .inputs = 2},
  {"Scatter", scatter_elements, .inputs = 3, .check = check_scatter},
  {"ScatterElements", scatter_elements, .inputs = 3, .check = check_scatter},
  {"ScatterND", scatter_nd, .inputs = 3, .check = check_scatter},
  {"TensorScatter", tensor_scatter, .inputs = 2, .check = check_tensor_scatter},
  {"Unique", unique, .inputs = 1},
);
// clang-format on
