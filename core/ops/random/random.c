// Uniform and normal numbers, whole numbers and permutations.
#include "core/ops/random/random.h"

#include <inttypes.h>

#include "core/base/arithmetic.h"
#include "core/ops/random/distributions.h"
#include "core/ops/shape/creation.h"

// Makes the result of the numbers that were drawn for it.
typedef tensor_status finisher(const tn_call *call, tn_tensor *drawn, tn_tensor *result);

static tensor_status draw_for(const tn_call *call, tn_tensor *result, tn_draw draw, tn_dtype dtype, finisher *finish) {
  tn_tensor *drawn =
      dtype == result->dtype ? result : tn_temporary(tn_tensor_new(&result->layout, dtype, tn_device(result)));
  if (!drawn) return tn_failure();
  TN_TRY(tn_draw_next(&draw, drawn));
  return tn_undraw_unless_ok(finish(call, drawn, result), &draw, drawn);
}

static tensor_status narrow(const tn_call *call, tn_tensor *drawn, tn_tensor *result) {
  (void)call;
  return drawn == result ? TENSOR_OK : tn_copy_into(result, drawn);
}

// Whether the dtype holds every whole number as far as this one.
static tensor_status check_exact(int64_t number, tn_dtype dtype) {
  if (!tn_is_inexact(dtype)) return tn_check_fits(TN_I64, &number, dtype);
  int64_t limit = (int64_t)1 << tn_digits_of(dtype);
  if (number >= -limit && number <= limit) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_OVERFLOW, "%s does not hold every whole number up to %" PRId64, tn_dtype_name(dtype),
                 number);
}

tensor_status tn_rand_run(const tn_call *call, tn_tensor *result) {
  // A uniform half float has only the bits that it can hold, or it could round up to 1.
  int precision = (int)tn_smaller(tn_digits_of(result->dtype), 24);
  return draw_for(call, result, (tn_draw){.precision = precision}, tn_working_dtype(result->dtype), narrow);
}

tensor_status tn_randn_run(const tn_call *call, tn_tensor *result) {
  return draw_for(call, result, (tn_draw){.is_normal = true, .precision = 24}, tn_working_dtype(result->dtype), narrow);
}

tensor_status tn_randint_rule(tn_call *call) {
  const tn_randint_options *options = call->options;
  TN_TRY(
      tn_describe_new(call, options->shape, options->dtype == TN_NO_DTYPE ? TN_I64 : options->dtype, options->device));
  if (options->low >= options->high) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "no number lies from %" PRId64 " up to %" PRId64, options->low,
                   options->high);
  }
  TN_TRY(check_exact(options->low, call->dtype));
  return check_exact(options->high - 1, call->dtype);
}

static uint64_t range_of(const tn_call *call) {
  const tn_randint_options *options = call->options;
  return (uint64_t)options->high - (uint64_t)options->low;
}

static tn_value binary(tn_builder *builder, int op, tn_value left, tn_value right) {
  return tn_program_apply(builder, &tn_ops[op], (tn_value[]){left, right});
}

static tensor_status write_above_low(const tn_call *call, tn_builder *builder, tn_value offset, tn_tensor *result) {
  tn_value low = tn_program_number(TN_I64, &((const tn_randint_options *)call->options)->low);
  return tn_program_run(builder, binary(builder, TN_OP_ID_ADD, tn_program_cast(builder, offset, TN_I64), low), result);
}

static tn_value low_half(tn_builder *builder, tn_value x) {
  static const uint64_t mask = UINT32_MAX;
  return binary(builder, TN_OP_ID_BITWISE_AND, x, tn_program_number(TN_U64, &mask));
}

static tn_value high_half(tn_builder *builder, tn_value x) {
  static const uint64_t shift = 32;
  return binary(builder, TN_OP_ID_BITWISE_RIGHT_SHIFT, x, tn_program_number(TN_U64, &shift));
}

// The same as a division of integers, which no processor has for vectors. The range has at most 20 bits, so all is
// exact.
static tn_value remainder_by_reals(tn_builder *builder, tn_value bits, uint64_t range) {
  const uint64_t of_high_half = ((uint64_t)1 << 32) % range;
  const tn_value high = TN_TERM(MULTIPLY, high_half(builder, bits), tn_program_number(TN_U64, &of_high_half));
  const tn_value folded = tn_program_cast(builder, TN_TERM(ADD, high, low_half(builder, bits)), TN_I64);
  const tn_value x = tn_program_cast(builder, folded, TN_F64), divisor = TN_REAL((double)range);
  return TN_TERM(SUBTRACT, x, TN_TERM(MULTIPLY, TN_TERM(FLOOR, TN_TERM(DIVIDE, x, divisor)), divisor));
}

// The remainder of 64 bits favours no value by more than its range over 2^64.
static tensor_status take_remainder(const tn_call *call, tn_tensor *drawn, tn_tensor *result) {
  enum { FEW = 256 };
  uint64_t range = range_of(call);
  tn_builder builder[1];
  tn_program_start(builder);
  tn_value bits = tn_program_input(builder, drawn);
  return write_above_low(call, builder,
                         range <= 1 << 20 && drawn->layout.count > FEW
                             ? remainder_by_reals(builder, bits, range)
                             : TN_TERM(REMAINDER, bits, tn_program_number(TN_U64, &range)),
                         result);
}

// A step of long multiplication: (digit * range + carry) >> 32, for a digit of 32 bits and the two halves of the range.
static tn_value next_carry(tn_builder *builder, tn_value digit, const tn_value range[2], const tn_value *carry) {
  tn_value low = binary(builder, TN_OP_ID_MULTIPLY, digit, range[0]);
  tn_value high = binary(builder, TN_OP_ID_MULTIPLY, digit, range[1]);
  if (carry) {
    low = binary(builder, TN_OP_ID_ADD, low, low_half(builder, *carry));
    high = binary(builder, TN_OP_ID_ADD, high, high_half(builder, *carry));
  }
  return binary(builder, TN_OP_ID_ADD, high, high_half(builder, low));
}

// The range times a fraction of 96 bits, rounded down, favours no value by more than its range over 2^96.
static tensor_status scale_fraction(const tn_call *call, tn_tensor *drawn, tn_tensor *result) {
  tn_tensor *more = tn_temporary(tn_tensor_new(&result->layout, TN_U64, tn_device(result)));
  if (!more) return tn_failure();
  tn_draw draw = {0};
  TN_TRY(tn_draw_next(&draw, more));
  const uint64_t halves[] = {range_of(call) & UINT32_MAX, range_of(call) >> 32};
  tn_builder builder;
  tn_program_start(&builder);
  tn_value range[2];
  for (int i = 0; i < 2; i++) range[i] = tn_program_cast(&builder, tn_program_number(TN_U64, &halves[i]), TN_U64);
  tn_value carry = next_carry(&builder, low_half(&builder, tn_program_input(&builder, more)), range, NULL);
  tn_value bits = tn_program_input(&builder, drawn);
  carry = next_carry(&builder, low_half(&builder, bits), range, &carry);
  carry = next_carry(&builder, high_half(&builder, bits), range, &carry);
  return tn_undraw_unless_ok(write_above_low(call, &builder, carry, result), &draw, more);
}

tensor_status tn_randint_run(const tn_call *call, tn_tensor *result) {
  uint64_t range = range_of(call);
  bool suits_remainder = range <= UINT32_MAX || !(range & (range - 1));
  return draw_for(call, result, (tn_draw){0}, TN_U64, suits_remainder ? take_remainder : scale_fraction);
}

tn_tensor *tn_randint_like_compose(const tn_call *call) {
  const tn_randint_like_options *options = call->options;
  const tn_tensor *x = call->inputs[0];
  tn_shape shape = tn_shape_of(&x->layout);
  return tn_randint(tn_sizes(&shape), options->low, options->high,
                    options->dtype == TN_NO_DTYPE ? tn_own_dtype(x) : options->dtype,
                    options->device == TENSOR_SAME_DEVICE ? tn_device(x) : options->device);
}

tn_tensor *tn_randperm_compose(const tn_call *call) {
  const tn_randperm_options *options = call->options;
  tn_dtype dtype = options->dtype == TN_NO_DTYPE ? TN_I64 : options->dtype;
  if (tn_check_dtype(call->op, dtype) != TENSOR_OK) return NULL;
  if (options->n > 0 && check_exact(options->n - 1, dtype) != TENSOR_OK) return NULL;
  tn_tensor *keys = tn_rand(TN_LIST(options->n), TN_F64, options->device);
  return tn_converted(tn_argsort(keys, 0, false), dtype, options->device);
}
