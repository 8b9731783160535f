#include "core/ops/random/random.h"

#include <inttypes.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/launcher.h"
#include "core/dispatch/operands.h"
#include "core/dispatch/program.h"
#include "core/graph/trace.h"
#include "core/ops/shape/creation.h"
#include "core/tape/recomputation.h"

// The headers of the oldest glibc that is served predate getrandom.
#ifdef __x86_64__
enum { GETRANDOM = 318, WITHOUT_WAITING = 1 };
#else
enum { GETRANDOM = 278, WITHOUT_WAITING = 1 };
#endif

static _Atomic(uint64_t) current_seed, counter;

tn_random_state tn_get_random_state(void) { return (tn_random_state){current_seed, counter}; }

tn_random_state tn_take_counts(uint64_t counts) {
  tn_random_state state;
  if (tn_is_observed() && tn_repeat_draw(&state.seed, &state.counter)) return state;
  state = (tn_random_state){current_seed, atomic_fetch_add(&counter, counts)};
  if (tn_is_observed()) tn_note_draw(state.seed, state.counter);
  return state;
}

void tn_set_random_state(tn_random_state state) {
  if (tn_is_recomputing()) return;  // its first run has done so
  current_seed = state.seed;
  counter = state.counter;
}

// A sequence that nobody seeded counts from 2^62, which a seeded one never reaches, and its seed ends with the
// process's rank. So a stored state says by itself where it came from.
enum { UNSEEDED_BIT = 62, RANK_MASK = (1 << 20) - 1 };

static bool is_unseeded(uint64_t count) { return count >> UNSEEDED_BIT == 1; }

void tn_resume_random_state(tn_random_state state) {
  if (is_unseeded(state.counter)) state.seed ^= (state.seed ^ (uint64_t)tn_read_launch().rank) & RANK_MASK;
  tn_set_random_state(state);
}

static void seed_from_system(void) {
  // The time and the process's id stand where the kernel is too old for the call, or a sandbox forbids it.
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  tn_random_state state = {(uint64_t)getpid() << 32 ^ (uint64_t)now.tv_sec << 20, (uint64_t)now.tv_nsec << 34};
  syscall(GETRANDOM, &state, sizeof state, WITHOUT_WAITING);
  state.counter = state.counter >> 4 | (uint64_t)1 << UNSEEDED_BIT;
  tn_resume_random_state(state);
}

static void reseed_child(void) {
  if (is_unseeded(counter)) seed_from_system();
}

__attribute__((constructor)) static void start_sequence(void) {
  seed_from_system();
  pthread_atfork(NULL, NULL, reseed_child);
}

tn_tensor *tn_random_state_tensor(void) {
  tn_tensor *tensor = tn_empty(TN_LIST(2), TN_I64, TENSOR_CPU);
  if (!tensor) return NULL;
  if (tn_trace_now()) return tn_record_random_state(TN_GETS_STATE, NULL, tensor) == TENSOR_OK ? tensor : NULL;
  *(tn_random_state *)tn_data(tensor) = tn_get_random_state();
  return tensor;
}

tn_tensor *tn_reserve_counts(uint64_t counts) {
  tn_tensor *state = tn_empty(TN_LIST(2), TN_I64, TENSOR_CPU);
  if (!state) return NULL;
  if (!tn_trace_now()) return *(tn_random_state *)tn_data(state) = tn_take_counts(counts), state;
  tn_tensor *wanted = tn_temporary(tn_tensor_on_host(&(tn_layout){.count = 1}, TN_U64));
  if (!wanted) return NULL;
  tn_take_counts(0);  // so that a recomputation knows of it
  *(uint64_t *)tn_data(wanted) = counts;
  return tn_record_random_state(TN_GETS_STATE, wanted, state) == TENSOR_OK ? state : NULL;
}

static tensor_status check_state(const tn_tensor *tensor) {
  if (tensor->dtype == TN_I64 && tensor->layout.rank == 1 && tensor->layout.count == 2) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "a random state is int64 [2], not %s %s", tn_dtype_name(tensor->dtype),
                 tn_describe(tensor).text);
}

tensor_status tn_read_random_state(tn_tensor *tensor, tn_random_state *state) {
  TN_TRY(check_state(tensor));
  TN_TRY(tn_value_of(tn_select(tensor, 0, 0), TN_I64, &state->seed));
  return tn_value_of(tn_select(tensor, 0, 1), TN_I64, &state->counter);
}

static tensor_status record_new_state(tn_tensor *state) {
  tn_tensor *unread = state ? tn_empty(TN_LIST(2), TN_I64, TENSOR_CPU) : NULL;
  return unread ? tn_record_random_state(TN_SETS_STATE, state, unread) : tn_failure();
}

tensor_status tn_go_on_from(tn_tensor *state) {
  TN_TRY(check_state(state));
  if (tn_trace_now()) return record_new_state(tn_contiguous(tn_to_device(state, TENSOR_CPU)));
  tn_random_state values;
  TN_TRY(tn_read_random_state(state, &values));
  tn_set_random_state(values);
  return TENSOR_OK;
}

void tn_seed(uint64_t seed) {
  tn_tracer *trace = tn_trace_now();
  if (!trace) {
    tn_set_random_state((tn_random_state){seed, 0});
    return;
  }
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *state = tn_temporary(tn_tensor_on_host(&(tn_layout){.rank = 1, .count = 2, .axes = {{2, 1}}}, TN_I64));
  if (state) *(tn_random_state *)tn_data(state) = (tn_random_state){seed, 0};
  trace->lacks_a_node |= record_new_state(state) != TENSOR_OK;
  tn_temporaries_release(watermark);
}

static uint64_t counts_for(const tn_tensor *output) {
  return tn_deferral_now()
             ? 0
             : (uint64_t)tn_divide_up(output->layout.count * tn_item_bytes(output->dtype), TN_BYTES_PER_COUNT);
}

// A failed draw leaves the sequence where it was, unless another thread has drawn since.
static tensor_status undone_unless_ok(tensor_status status, const tn_draw *draw, const tn_tensor *output) {
  if (status != TENSOR_OK)
    atomic_compare_exchange_strong(&counter, &(uint64_t){draw->counter + counts_for(output)}, draw->counter);
  return status;
}

tensor_status tn_draw_next(tn_draw *draw, const tn_tensor *output) {
  tn_random_state state = tn_take_counts(counts_for(output));
  draw->seed = state.seed;
  draw->counter = state.counter;
  return undone_unless_ok(tn_backend_of(tn_device(output))->random(draw, output), draw, output);
}

// Makes the result of the numbers that were drawn for it.
typedef tensor_status finisher(const tn_call *call, tn_tensor *drawn, tn_tensor *result);

static tensor_status draw_for(const tn_call *call, tn_tensor *result, tn_draw draw, tn_dtype dtype, finisher *finish) {
  tn_tensor *drawn =
      dtype == result->dtype ? result : tn_temporary(tn_tensor_new(&result->layout, dtype, tn_device(result)));
  if (!drawn) return tn_failure();
  TN_TRY(tn_draw_next(&draw, drawn));
  return undone_unless_ok(finish(call, drawn, result), &draw, drawn);
}

static tensor_status narrow(const tn_call *call, tn_tensor *drawn, tn_tensor *result) {
  (void)call;
  return drawn == result ? TENSOR_OK : tn_copy_into(result, drawn);
}

// The significant bits of a real dtype.
static int digits_of(tn_dtype dtype) { return dtype == TN_F16 ? 11 : dtype == TN_BF16 ? 8 : dtype == TN_F32 ? 24 : 53; }

// Whether the dtype holds every whole number as far as this one.
static tensor_status check_exact(int64_t number, tn_dtype dtype) {
  if (!tn_is_inexact(dtype)) return tn_check_fits(TN_I64, &number, dtype);
  int64_t limit = (int64_t)1 << digits_of(dtype);
  if (number >= -limit && number <= limit) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_OVERFLOW, "%s does not hold every whole number up to %" PRId64, tn_dtype_name(dtype),
                 number);
}

tensor_status tn_rand_run(const tn_call *call, tn_tensor *result) {
  // A uniform half float has only the bits that it can hold, or it could round up to 1.
  int precision = (int)tn_smaller(digits_of(result->dtype), 24);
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

// The remainder of 64 bits favours no value by more than its range over 2^64.
static tensor_status take_remainder(const tn_call *call, tn_tensor *drawn, tn_tensor *result) {
  uint64_t range = range_of(call);
  tn_builder builder;
  tn_program_start(&builder);
  tn_value bits = tn_program_input(&builder, drawn);
  return write_above_low(call, &builder, binary(&builder, TN_OP_ID_REMAINDER, bits, tn_program_number(TN_U64, &range)),
                         result);
}

static tn_value low_half(tn_builder *builder, tn_value x) {
  static const uint64_t mask = UINT32_MAX;
  return binary(builder, TN_OP_ID_BITWISE_AND, x, tn_program_number(TN_U64, &mask));
}

static tn_value high_half(tn_builder *builder, tn_value x) {
  static const uint64_t shift = 32;
  return binary(builder, TN_OP_ID_BITWISE_RIGHT_SHIFT, x, tn_program_number(TN_U64, &shift));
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
  return undone_unless_ok(write_above_low(call, &builder, carry, result), &draw, more);
}

tensor_status tn_randint_run(const tn_call *call, tn_tensor *result) {
  uint64_t range = range_of(call);
  bool suits_remainder = range <= UINT32_MAX || !(range & (range - 1));
  return draw_for(call, result, (tn_draw){0}, TN_U64, suits_remainder ? take_remainder : scale_fraction);
}

tn_tensor *tn_randperm_compose(const tn_call *call) {
  const tn_randperm_options *options = call->options;
  tn_dtype dtype = options->dtype == TN_NO_DTYPE ? TN_I64 : options->dtype;
  if (tn_check_dtype(call->op, dtype) != TENSOR_OK) return NULL;
  if (options->n > 0 && check_exact(options->n - 1, dtype) != TENSOR_OK) return NULL;
  tn_tensor *keys = tn_rand(TN_LIST(options->n), TN_F64, options->device);
  return tn_converted(tn_argsort(keys, 0, false), dtype, options->device);
}
