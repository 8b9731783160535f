// Operators that make tensors, or rearrange their elements. Most give views.
#include "core/models/onnx/operators/operands.h"

static tensor_status read_shape(tn_onnx_call *call, int input, tn_shape *shape) {
  tn_list sizes = {0};
  *shape = (tn_shape){0};
  TN_TRY(tn_onnx_read_integers(call, input, &sizes));
  if (sizes.length > TENSOR_MAX_RANK) return tn_too_many_axes(sizes.length);
  for (; shape->rank < sizes.length; shape->rank++) shape->sizes[shape->rank] = sizes.items[shape->rank];
  return TENSOR_OK;
}

// ---- Views ----

static tn_tensor *reshape(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_shape shape;
  TN_TRY_NULL(read_shape(call, 1, &shape));
  bool copies_sizes = !tn_onnx_integer(call, "allowzero", 0);
  for (int axis = 0; copies_sizes && axis < shape.rank; axis++) {
    if (shape.sizes[axis]) continue;
    TN_TRY_NULL(tn_onnx_check_rank(x, "input", axis + 1, TENSOR_MAX_RANK));
    shape.sizes[axis] = tn_size(x, axis);
  }
  return tn_reshape(x, tn_sizes(&shape));
}

static tn_tensor *flatten(tn_onnx_call *call) {
  int rank = call->inputs[0]->layout.rank, axis = rank;
  if (tn_onnx_integer(call, "axis", 1) != rank) TN_TRY_NULL(tn_onnx_axis(call, 1, rank, &axis));
  return tn_onnx_matrix(call->inputs[0], axis);
}

static tn_tensor *squeeze(tn_onnx_call *call) {
  tn_list axes;
  TN_TRY_NULL(tn_onnx_list(call, 1, "axes", &axes));
  return tn_squeeze(call->inputs[0], axes.items ? axes : TN_ALL_AXES);
}

static tn_tensor *unsqueeze(tn_onnx_call *call) {
  tn_list axes;
  TN_TRY_NULL(tn_onnx_list(call, 1, "axes", &axes));
  return call->inputs[1] || tn_onnx_require(call, "axes") ? tn_expand_dims(call->inputs[0], axes) : call->inputs[0];
}

static tn_tensor *transpose(tn_onnx_call *call) {
  tn_list order = tn_onnx_integers(call, "perm");
  return tn_permute_dims(call->inputs[0], order.length ? order : TN_ALL_AXES);
}

// The shape broadcasts too.
static tn_tensor *expand(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_shape shape;
  TN_TRY_NULL(read_shape(call, 1, &shape));
  while (shape.rank < x->layout.rank) tn_shape_insert(&shape, 0, 1);
  int64_t *last = shape.sizes + shape.rank - x->layout.rank;
  for (int axis = 0; axis < x->layout.rank; axis++) {
    if (last[axis] == 1) last[axis] = tn_size(x, axis);
  }
  return tn_broadcast_to(x, tn_sizes(&shape));
}

static int64_t clamped(int64_t position, int64_t size, int64_t least, int64_t most) {
  return tn_smaller(tn_larger(position < 0 ? position + size : position, least), most);
}

static tn_tensor *sliced(tn_tensor *x, int64_t along, int64_t start, int64_t end, int64_t step) {
  int axis;
  if (!tn_along(x, along, &axis)) return NULL;
  int64_t size = tn_size(x, axis);
  if (step >= 0) return tn_slice(x, axis, clamped(start, size, 0, size), clamped(end, size, 0, size), step);
  // The TorchScript exporter writes INT64_MAX for an end that is left out, whatever the step.
  end = end == INT64_MAX ? -1 : clamped(end, size, -1, size - 1);
  return tn_slice(x, axis, clamped(start, size, 0, size - 1), end < 0 ? TENSOR_NO_BOUND : end, step);
}

static tn_tensor *slice(tn_onnx_call *call) {
  enum { STARTS, ENDS, AXES, STEPS, LISTS };
  tn_list lists[LISTS] = {0};
  tn_tensor *x = call->inputs[0];
  for (int i = 0; i < LISTS; i++) {
    TN_TRY_NULL(tn_onnx_read_integers(call, 1 + i, &lists[i]));
    if (!lists[i].items || (lists[i].length == lists[STARTS].length && lists[i].length <= x->layout.rank)) continue;
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the starts, ends, axes and steps need one length, of at most the rank");
  }
  for (int i = 0; i < lists[STARTS].length; i++) {
    x = sliced(x, lists[AXES].items ? lists[AXES].items[i] : i, lists[STARTS].items[i], lists[ENDS].items[i],
               lists[STEPS].items ? lists[STEPS].items[i] : 1);
  }
  return x;
}

static tn_tensor *split(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_list sizes;
  int axis, count = call->output_count;
  TN_TRY_NULL(tn_onnx_axis(call, 0, x->layout.rank, &axis));
  TN_TRY_NULL(tn_onnx_list(call, 1, "split", &sizes));
  if (!count || (sizes.length ?: tn_onnx_integer(call, "num_outputs", count)) != count) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the pieces are not as many as the %d outputs", count);
  }
  int64_t whole = tn_size(x, axis), start = 0;
  int done = 0;
  for (; done < count; done++) {
    int64_t size = sizes.length ? sizes.items[done] : tn_smaller(tn_divide_up(whole, count), whole - start);
    if (size < 0 || size > whole - start) break;
    if (!(call->outputs[done] = tn_range(x, axis, start, start + size))) return NULL;
    start += size;
  }
  if (done == count && start == whole) return call->outputs[0];
  return tn_fail_null(TENSOR_ERROR_SHAPE, "the sizes %s do not make up axis %d of %s", tn_list_text(sizes).text, axis,
                      tn_describe(x).text);
}

// ---- Copies ----

static tn_tensor *concat(tn_onnx_call *call) {
  tn_tensors pieces;
  int axis;
  tn_onnx_require(call, "axis");
  TN_TRY_NULL(tn_onnx_all_inputs(call, &pieces));
  TN_TRY_NULL(tn_onnx_axis(call, 0, pieces.items[0]->layout.rank, &axis));
  return pieces.length == 1 ? pieces.items[0] : tn_concat(pieces, axis);
}

static tn_tensor *tile(tn_onnx_call *call) {
  tn_list repeats = {0};
  TN_TRY_NULL(tn_onnx_check_shape(call->inputs[1], "repeats", TN_LIST(call->inputs[0]->layout.rank)));
  TN_TRY_NULL(tn_onnx_read_integers(call, 1, &repeats));
  return tn_tile(call->inputs[0], repeats);
}

static int pad_mode(tn_onnx_call *call) {
  static const int modes[] = {TN_PAD_MODE_CONSTANT, TN_PAD_MODE_REFLECT, TN_PAD_MODE_EDGE, TN_PAD_MODE_WRAP};
  return modes[tn_onnx_choice(call, "mode", "constant, reflect, edge, wrap")];
}

static void check_pad(tn_onnx_call *call) { pad_mode(call); }

static tn_tensor *pad(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_axes_room room;
  tn_list pads = {0}, axes = tn_axes_from(0, x->layout.rank, room);
  TN_TRY_NULL(tn_onnx_read_integers(call, 1, &pads));
  TN_TRY_NULL(tn_onnx_read_integers(call, 3, &axes));
  TN_TRY_NULL(tn_axes_resolve(axes, x->layout.rank, &(tn_axis_set){0}));
  TN_TRY_NULL(tn_onnx_check_shape(call->inputs[1], "pads", TN_LIST(2 * (int64_t)axes.length)));
  int64_t widths[2 * TENSOR_MAX_RANK] = {0};
  for (int i = 0; i < pads.length; i++) {
    int64_t axis = axes.items[i % axes.length];
    widths[2 * (axis < 0 ? axis + x->layout.rank : axis) + i / axes.length] = pads.items[i];
  }
  // Exporters also leave the value out by making it empty.
  bool has_value = call->inputs[2] && call->inputs[2]->layout.count;
  return tn_onnx_padded(x, widths, pad_mode(call), has_value ? tn_onnx_scalar(call, 2) : tn_truth(false));
}

static tn_tensor *triangle(tn_onnx_call *call) {
  int64_t diagonal = 0;
  TN_TRY_NULL(tn_onnx_read_integer(call, 1, &diagonal));
  return (tn_onnx_integer(call, "upper", 1) ? tn_triu : tn_tril)(call->inputs[0], diagonal);
}

// ---- New tensors ----

static tn_tensor *constant_of_shape(tn_onnx_call *call) {
  tn_shape shape;
  TN_TRY_NULL(read_shape(call, 0, &shape));
  tn_tensor *value = tn_onnx_tensor(call, "value");
  if (!value) return tn_zeros(tn_sizes(&shape), TN_F32, call->device);
  return tn_full(tn_sizes(&shape), tn_reshape(value, (tn_list){0}), value->dtype, call->device);
}

static void check_eye(tn_onnx_call *call) { tn_onnx_dtype(call, "dtype", TN_F32); }

static tn_tensor *eye_like(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 2, 2));
  return tn_eye(tn_size(x, 0), tn_size(x, 1), tn_onnx_integer(call, "k", 0), tn_onnx_dtype(call, "dtype", x->dtype),
                call->device);
}

static tn_tensor *plain_number(tn_onnx_call *call, int input) {
  double real = 0;
  int64_t integer = 0;
  if (tn_is_inexact(call->inputs[input]->dtype)) {
    return tn_onnx_read_real(call, input, &real) == TENSOR_OK ? tn_real_number(real) : NULL;
  }
  return tn_onnx_read_integer(call, input, &integer) == TENSOR_OK ? tn_integer(integer) : NULL;
}

// Half floats are counted in at least float32.
static tn_tensor *range(tn_onnx_call *call) {
  tn_dtype dtype = call->inputs[0]->dtype;
  tn_dtype stash = tn_is_half(dtype) ? tn_onnx_dtype(call, "stash_type", TN_F32) : dtype;
  if (tn_is_half(dtype) && stash != TN_F32 && stash != TN_F64) {
    tn_onnx_refuse(call, "stash_type=%s", tn_dtype_name(stash));
    stash = TN_F32;
  }
  tn_tensor *y = tn_arange(plain_number(call, 0), plain_number(call, 1), plain_number(call, 2), stash, call->device);
  return tn_onnx_as(y, dtype);
}

// ---- Optional values, which are tensors or are left out ----

static tn_tensor *get_element(tn_onnx_call *call) { return call->inputs[0]; }

static tn_tensor *has_element(tn_onnx_call *call) {
  return tn_onnx_tensor_of(call, &(bool){call->inputs[0] != NULL}, (tn_list){0}, TN_BOOL);
}

// clang-format off
TN_ONNX_FAMILY(shapes,
  {"Concat", concat, .inputs = 1},
  {"ConstantOfShape", constant_of_shape, .inputs = 1},
  {"Expand", expand, .inputs = 2},
  {"EyeLike", eye_like, .inputs = 1, .check = check_eye, .shape_only = 1},
  {"Flatten", flatten, .inputs = 1},
  {"OptionalGetElement", get_element, .inputs = 1},
  {"OptionalHasElement", has_element, .shape_only = 1},
  {"Pad", pad, .inputs = 2, .first_opset = 11, .check = check_pad, .settings = 1 << 2},
  {"Range", range, .inputs = 3, .settings = ~0U},
  {"Reshape", reshape, .inputs = 2},
  {"Slice", slice, .inputs = 3},
  {"Split", split, .inputs = 1},
  {"Squeeze", squeeze, .inputs = 1},
  {"Tile", tile, .inputs = 2},
  {"Transpose", transpose, .inputs = 1},
  {"Trilu", triangle, .inputs = 1},
  {"Unsqueeze", unsqueeze, .inputs = 1},
);
// clang-format on
