// Sequences of tensors, inside a model. A compiled part cannot give one, so their operators run between parts.
#include <inttypes.h>

#include "core/models/onnx/interpreter.h"

const char tn_onnx_takes_sequence = 0, tn_onnx_makes_sequence = 1;

// Its items are on the run's device, and never change.
typedef struct {
  int32_t count;
  tn_tensor *items[];
} sequence;

static size_t bytes_for(int64_t count) { return sizeof(sequence) + (size_t)count * sizeof(tn_tensor *); }

static void free_sequence(const tn_memory *memory) {
  sequence *self = memory->context;
  for (int32_t i = 0; i < self->count; i++) tn_release(self->items[i]);
  tn_free(self, bytes_for(self->count));
}

bool tn_onnx_is_sequence(const tn_tensor *x) { return x->storage->memory.release == free_sequence; }

static sequence *sequence_in(const tn_tensor *x) { return x->storage->memory.context; }

// Its items are NULL, for put to fill.
static tn_tensor *new_sequence(const tn_onnx_call *call, int64_t count) {
  if (call->run->builder) return tn_onnx_ask_for_values(), NULL;
  if (count > INT32_MAX) return tn_fail_null(TENSOR_ERROR_SHAPE, "a sequence cannot have %" PRId64 " items", count);
  sequence *self = tn_allocate(bytes_for(count));
  if (!self) return NULL;
  memset(self, 0, bytes_for(count));
  self->count = (int32_t)count;
  tn_memory memory = {.release = free_sequence, .context = self};
  tn_tensor *holder = tn_tensor_over(&memory, &(tn_layout){.rank = 1, .axes = {{0, 1}}}, TN_U8);
  if (!holder) free_sequence(&memory);
  return tn_temporary(holder);
}

// NULL is passed on.
static tn_tensor *put(tn_tensor *holder, int64_t position, tn_tensor *item) {
  if (holder) sequence_in(holder)->items[position] = tn_retain(item);
  return item ? holder : NULL;
}

// The position that an input gives, or else the last of `count`.
static bool read_position(tn_onnx_call *call, int input, int64_t count, int64_t *position) {
  int64_t given = count - 1, length = sequence_in(call->inputs[0])->count;
  if (tn_onnx_read_integer(call, input, &given) != TENSOR_OK) return false;
  *position = given < 0 && call->inputs[input] ? given + length : given;
  if (*position >= 0 && *position < count) return true;
  return !tn_fail(TENSOR_ERROR_INDEX, "position %" PRId64 " is outside a sequence of %" PRId64, given, length);
}

static tn_tensor *construct(tn_onnx_call *call) {
  tn_tensor *result = new_sequence(call, call->input_count);
  for (int32_t i = 0; result && i < call->input_count; i++) {
    if (!call->inputs[i]) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "input %d is missing", i);
    put(result, i, call->inputs[i]);
  }
  return result;
}

static tn_tensor *length(tn_onnx_call *call) {
  return tn_onnx_tensor_of(call, &(int64_t){sequence_in(call->inputs[0])->count}, (tn_list){0}, TN_I64);
}

static tn_tensor *item_at(tn_onnx_call *call) {
  const sequence *self = sequence_in(call->inputs[0]);
  int64_t position;
  return read_position(call, 1, self->count, &position) ? self->items[position] : NULL;
}

static tn_tensor *insert(tn_onnx_call *call) {
  const sequence *old = sequence_in(call->inputs[0]);
  int64_t position;
  tn_tensor *result = read_position(call, 2, old->count + 1LL, &position) ? new_sequence(call, old->count + 1LL) : NULL;
  for (int32_t i = 0; result && i < old->count; i++) put(result, i + (i >= position), old->items[i]);
  return result ? put(result, position, call->inputs[1]) : NULL;
}

static tn_tensor *erase(tn_onnx_call *call) {
  const sequence *old = sequence_in(call->inputs[0]);
  int64_t position;
  tn_tensor *result = read_position(call, 1, old->count, &position) ? new_sequence(call, old->count - 1) : NULL;
  for (int32_t i = 0; result && i < old->count - 1; i++) put(result, i, old->items[i + (i >= position)]);
  return result;
}

static tn_tensor *concat(tn_onnx_call *call) {
  const sequence *self = sequence_in(call->inputs[0]);
  return (tn_onnx_integer(call, "new_axis", 0) ? tn_stack : tn_concat)((tn_tensors){self->items, self->count},
                                                                       tn_onnx_integer(call, "axis", 0));
}

static tn_tensor *split(tn_onnx_call *call) {
  int axis;
  tn_tensor *x = tn_along(call->inputs[0], tn_onnx_integer(call, "axis", 0), &axis);
  tn_list sizes = TN_LIST(1);
  if (!x || tn_onnx_read_integers(call, 1, &sizes) != TENSOR_OK) return NULL;
  bool is_even = !call->inputs[1] || !call->inputs[1]->layout.rank,
       keeps_axis = call->inputs[1] || tn_onnx_integer(call, "keepdims", 1);
  int64_t whole = tn_size(x, axis), left = whole;
  for (int32_t i = 0; !is_even && i < sizes.length && left >= 0; i++)
    left = sizes.items[i] < 0 ? -1 : left - sizes.items[i];
  if (is_even ? sizes.items[0] < 1 : left != 0)
    return tn_fail_null(TENSOR_ERROR_SHAPE, "a size of %" PRId64 " cannot be split by %s", whole,
                        tn_list_text(sizes).text);
  int64_t count = is_even ? whole / sizes.items[0] + (whole % sizes.items[0] > 0) : sizes.length;
  tn_tensor *result = new_sequence(call, count);
  for (int64_t i = 0, start = 0; result && i < count; i++) {
    int64_t size = sizes.items[is_even ? 0 : i], stop = size < whole - start ? start + size : whole;
    result = put(result, i, keeps_axis ? tn_range(x, axis, start, stop) : tn_select(x, axis, start));
    start = stop;
  }
  return result;
}

#define MAKES .data = &tn_onnx_makes_sequence
#define TAKES .data = &tn_onnx_takes_sequence

// clang-format off
TN_ONNX_FAMILY(sequences,
  {"ConcatFromSequence", concat, .inputs = 1, TAKES},
  {"SequenceAt", item_at, .inputs = 2, TAKES},
  {"SequenceConstruct", construct, .inputs = 1, MAKES},
  {"SequenceEmpty", construct, MAKES},
  {"SequenceErase", erase, .inputs = 1, TAKES},
  {"SequenceInsert", insert, .inputs = 2, TAKES},
  {"SequenceLength", length, .inputs = 1, TAKES},
  {"SplitToSequence", split, .inputs = 1, MAKES},
);
// clang-format on
