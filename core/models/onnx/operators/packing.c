// Small codes packed into words, and GGUF's quantized blocks. These are weights as a rule, so the work is on the host.
#include <string.h>

#include "core/models/onnx/operators/operands.h"
#include "core/tensor/quantized.h"

// ---- Codes ----

// The codes of a group are the digits of one number. A row is those numbers' bits. Both start with the lowest.
typedef struct {
  int64_t radix, group_size;
  int64_t limit;  // of a group's number
  int group_bits;
} coding;

static coding coding_of(tn_onnx_call *call) {
  int64_t bits = tn_onnx_integer(call, "bits", 0);
  coding self = {tn_onnx_integer(call, "radix", 0), tn_onnx_integer(call, "group_size", 0), .limit = 1};
  bool fits = !tn_onnx_has(call, "bits") || (bits >= 1 && bits <= 8 && !self.radix && !self.group_size);
  if (fits && bits) self.radix = 1 << bits, self.group_size = 1;
  fits = fits && self.radix >= 2 && self.radix <= 256 && self.group_size >= 1;
  for (int64_t i = 0; fits && i < self.group_size; i++)
    fits = !__builtin_mul_overflow(self.limit, self.radix, &self.limit);
  if (!fits) {
    tn_onnx_refuse(call, "bits=%" PRId64 ", radix=%" PRId64 " and group_size=%" PRId64, bits, self.radix,
                   self.group_size);
    return (coding){2, 1, 2, 1};
  }
  self.group_bits = 64 - __builtin_clzll((uint64_t)self.limit - 1);
  return self;
}

static tn_dtype word_dtype(tn_onnx_call *call) {
  tn_dtype dtype = tn_onnx_dtype(call, "output_type", TN_U8);
  if (dtype != TN_U8 && dtype != TN_U32) tn_onnx_refuse(call, "output_type=%s", tn_dtype_name(dtype));
  return dtype == TN_U32 ? TN_U32 : TN_U8;
}

static void check_coding(tn_onnx_call *call) { coding_of(call), word_dtype(call); }

static int64_t words_for(const coding *self, int64_t codes, tn_dtype dtype) {
  int64_t bits =
      tn_saturating_multiply(tn_divide_up(tn_smaller(codes, TN_MAX_COUNT), self->group_size), self->group_bits);
  return tn_divide_up(tn_smaller(bits, INT64_MAX - 32), 8 * tn_item_bytes(dtype));
}

// One row of the codes and of the words, whose elements are `step` apart in both.
typedef struct {
  uint8_t *codes, *words;
  int64_t count, step, word_bytes;
} row;

// Words are little-endian.
static uint8_t *byte_of(const row *at, int64_t bit) {
  return at->words + bit / 8 / at->word_bytes * at->step * at->word_bytes + bit / 8 % at->word_bytes;
}

static tensor_status pack_row(const coding *self, const row *at) {
  for (int64_t first = 0, bit = 0; first < at->count; first += self->group_size) {
    int64_t number = 0;
    for (int64_t i = tn_smaller(first + self->group_size, at->count) - 1; i >= first; i--) {
      int code = at->codes[i * at->step];
      if (code >= self->radix) return tn_fail(TENSOR_ERROR_ARGUMENT, "the code %d is out of range", code);
      number = number * self->radix + code;
    }
    for (int i = 0; i < self->group_bits; i++, bit++) *byte_of(at, bit) |= (uint8_t)((number >> i & 1) << bit % 8);
  }
  return TENSOR_OK;
}

static tensor_status unpack_row(const coding *self, const row *at) {
  for (int64_t first = 0, bit = 0; first < at->count; first += self->group_size) {
    int64_t number = 0;
    for (int i = 0; i < self->group_bits; i++, bit++) number |= (int64_t)(*byte_of(at, bit) >> bit % 8 & 1) << i;
    if (number >= self->limit) return tn_fail(TENSOR_ERROR_ARGUMENT, "the group %" PRId64 " is out of range", number);
    for (int64_t i = first; i < tn_smaller(first + self->group_size, at->count); i++, number /= self->radix) {
      at->codes[i * at->step] = (uint8_t)(number % self->radix);
    }
  }
  return TENSOR_OK;
}

enum { PACK, UNPACK };

static tn_tensor *recode(tn_onnx_call *call) {
  bool packs = call->node->op->variant == PACK;
  coding self = coding_of(call);
  tn_tensor *x = call->inputs[0];
  if (x->dtype != TN_U8 && (packs || x->dtype != TN_U32)) {
    return tn_fail_null(TENSOR_ERROR_DTYPE, "the input cannot be %s", tn_dtype_name(x->dtype));
  }
  int axis;
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 1, TENSOR_MAX_RANK));
  TN_TRY_NULL(tn_onnx_axis(call, -1, x->layout.rank, &axis));
  int64_t count = tn_size(x, axis);
  if (!packs) TN_TRY_NULL(tn_onnx_read_integer(call, 1, &count));
  tn_dtype word = packs ? word_dtype(call) : x->dtype, dtype = packs ? word : TN_U8;
  int64_t words = words_for(&self, tn_larger(count, 0), word), word_bytes = tn_item_bytes(word);
  if (!packs && (count < 0 || words != tn_size(x, axis))) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "%s does not hold rows of %" PRId64 " codes", tn_describe(x).text, count);
  }
  tn_shape shape = tn_shape_of(&x->layout);
  shape.sizes[axis] = packs ? words : count;
  if (!x->layout.count) return tn_zeros(tn_sizes(&shape), dtype, call->device);
  if (!(x = tn_onnx_values(call, 0, x->dtype))) return NULL;
  int64_t outer = tn_onnx_count(x, 0, axis), inner = tn_onnx_count(x, axis + 1, shape.rank);
  int64_t bytes = outer * shape.sizes[axis] * inner * tn_item_bytes(dtype);
  uint8_t *given = (uint8_t *)tn_data(x), *made = tn_onnx_scratch(1, (size_t)bytes);
  if (!made) return NULL;
  memset(made, 0, (size_t)bytes);
  for (int64_t i = 0; i < outer * inner; i++) {
    row at = {(packs ? given : made) + i / inner * count * inner + i % inner,
              (packs ? made : given) + (i / inner * words * inner + i % inner) * word_bytes, count, inner, word_bytes};
    TN_TRY_NULL((packs ? pack_row : unpack_row)(&self, &at));
  }
  return tn_onnx_tensor_of(call, made, tn_sizes(&shape), dtype);
}

// ---- Blocks ----

static tn_block_type format_of(tn_onnx_call *call) {
#define NAME(name, constant, length, bytes) "gguf:" #name ", "
#define CONSTANT(name, constant, length, bytes) constant,
  static const tn_block_type types[] = {TN_EACH_BLOCK_TYPE(CONSTANT)};
  tn_onnx_require(call, "format");
  return types[tn_onnx_choice(call, "format", TN_EACH_BLOCK_TYPE(NAME))];
#undef CONSTANT
#undef NAME
}

static tn_dtype output_dtype(tn_onnx_call *call) {
  tn_dtype dtype = tn_onnx_dtype(call, "output_dtype", TN_F32);
  if (tn_dtype_level(dtype) != 2) tn_onnx_refuse(call, "output_dtype=%s", tn_dtype_name(dtype));
  return dtype;
}

static void check_blocks(tn_onnx_call *call) { format_of(call), output_dtype(call), tn_onnx_require(call, "shape"); }

static tn_tensor *dequantize_packed(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  if (x->dtype != TN_U8) return tn_fail_null(TENSOR_ERROR_DTYPE, "the input cannot be %s", tn_dtype_name(x->dtype));
  tn_list shape = tn_onnx_integers(call, "shape");
  if (shape.length > TENSOR_MAX_RANK) return tn_too_many_axes(shape.length), NULL;
  if (!shape.length) return tn_fail_null(TENSOR_ERROR_SHAPE, "the shape needs an axis");
  tn_layout layout;
  TN_TRY_NULL(tn_layout_of_shape(&layout, shape));
  // A copy is aligned, and may become read-only.
  if (!(x = tn_onnx_values(call, 0, TN_U8))) return NULL;
  x = tn_onnx_tensor_of(call, x->layout.count ? (const void *)tn_data(x) : "", TN_LIST(x->layout.count), TN_U8);
  tn_tensor *blocks = x ? tn_temporary(tn_tensor_of_blocks(x, format_of(call), &layout)) : NULL;
  return tn_onnx_as(tn_astype(blocks, TN_F32), output_dtype(call));
}

// clang-format off
TN_ONNX_FAMILY(packing,
  {"DequantizePacked", dequantize_packed, .inputs = 1, .check = check_blocks},
  {"Pack", recode, .inputs = 1, .check = check_coding, .variant = PACK},
  {"Unpack", recode, .inputs = 2, .check = check_coding, .variant = UNPACK},
);
// clang-format on
