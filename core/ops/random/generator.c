#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/launcher.h"
#include "core/dispatch/operands.h"
#include "core/graph/trace.h"
#include "core/ops/random/random.h"
#include "core/tape/recomputation.h"

// The headers of the oldest glibc that is served predate getrandom.
#ifdef __x86_64__
enum { GETRANDOM = 318, WITHOUT_WAITING = 1 };
#else
enum { GETRANDOM = 278, WITHOUT_WAITING = 1 };
#endif

// Any thread may draw from one at any time.
typedef struct {
  _Atomic(uint64_t) seed, counter;
} sequence;

static sequence of_process;

static const tn_layout two_words = {.rank = 1, .count = 2, .axes = {{2, 1}}};

static void move_to(sequence *self, tn_random_state state) {
  self->seed = state.seed;
  self->counter = state.counter;
}

// ---- Which one a thread uses ----

typedef struct entered {
  struct entered *outer;
  tn_tensor *generator;
  uint32_t graph;  // that was being built, or 0
} entered;

static _Thread_local entered *innermost;

static uint32_t graph_now(void) { return tn_deferral_now() ? tn_deferral_now()->id : 0; }

tensor_status tn_leave_generator(void) {
  entered *left = innermost;
  if (!left) return tn_fail(TENSOR_ERROR_ARGUMENT, "this thread has entered no generator");
  innermost = left->outer;
  tn_release(left->generator);
  tn_free(left, sizeof *left);
  return TENSOR_OK;
}

static void leave_all(void) {
  while (innermost) tn_leave_generator();
}

tensor_status tn_enter_generator(tn_tensor *generator) {
  static _Thread_local tn_exit_hook exit_hook;
  entered *added = tn_allocate(sizeof *added);
  if (!added) return TENSOR_ERROR_MEMORY;
  *added = (entered){innermost, tn_retain(generator), graph_now()};
  innermost = added;
  tn_at_thread_exit(&exit_hook, leave_all);
  return TENSOR_OK;
}

static sequence *sequence_of(const tn_tensor *generator) {
  if (!generator && innermost) generator = innermost->generator;
  return generator ? (sequence *)tn_data(generator) : &of_process;
}

// A graph keeps a generator that was entered while it was built. An earlier one is its caller's, who may have another
// for each run.
static const tn_tensor *kept_by_graph(const tn_tensor *generator) {
  return generator ?: innermost && innermost->graph == graph_now() ? innermost->generator : NULL;
}

// ---- Starting ----

// A sequence that nobody seeded counts from 2^62, which a seeded one never reaches, and the process's seed ends with
// its rank. So a stored state says by itself where it came from.
enum { UNSEEDED_BIT = 62, RANK_MASK = (1 << 20) - 1 };

static bool is_unseeded(uint64_t count) { return count >> UNSEEDED_BIT == 1; }

void tn_resume_random_state(tn_random_state state) {
  if (is_unseeded(state.counter)) state.seed ^= (state.seed ^ (uint64_t)tn_read_launch().rank) & RANK_MASK;
  if (!tn_is_recomputing()) move_to(&of_process, state);
}

static tn_random_state state_from_system(void) {
  // The time and the process's id stand where the kernel is too old for the call, or a sandbox forbids it.
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  tn_random_state state = {(uint64_t)getpid() << 32 ^ (uint64_t)now.tv_sec << 20, (uint64_t)now.tv_nsec << 34};
  syscall(GETRANDOM, &state, sizeof state, WITHOUT_WAITING);
  state.counter = state.counter >> 4 | (uint64_t)1 << UNSEEDED_BIT;
  return state;
}

static void reseed_child(void) {
  if (is_unseeded(of_process.counter)) tn_resume_random_state(state_from_system());
}

__attribute__((constructor)) static void start_sequence(void) {
  tn_resume_random_state(state_from_system());
  pthread_atfork(NULL, NULL, reseed_child);
}

// It starts at 0 like a seeded one, so that its seed alone gives the same numbers again.
tn_tensor *tn_generator_new(void) {
  tn_tensor *generator = tn_tensor_on_host(&two_words, TN_I64);
  const tn_random_state given = state_from_system();
  if (generator) move_to(sequence_of(generator), (tn_random_state){given.seed ^ given.counter, 0});
  return generator;
}

tn_tensor *tn_default_generator(void) {
  return tn_tensor_over(&(tn_memory){(char *)&of_process, .bytes = sizeof of_process}, &two_words, TN_I64);
}

// ---- Reading the state ----

tn_random_state tn_take_counts(const tn_tensor *generator, uint64_t counts) {
  tn_noted_draw draw;
  if (!tn_is_observed() || !tn_repeat_draw(&draw)) {
    sequence *self = sequence_of(generator);
    draw = (tn_noted_draw){self->seed, atomic_fetch_add(&self->counter, counts), NULL};
    if (tn_is_observed()) tn_note_draw(draw);
  }
  return (tn_random_state){draw.seed, draw.counter};
}

static tn_tensor *recorded_state(const tn_tensor *generator, uint64_t counts) {
  tn_noted_draw draw = {0};
  if (tn_is_observed() && tn_repeat_draw(&draw)) {
    return draw.state ?: tn_fail_null(TENSOR_ERROR_TAPE, "a checkpointed function drew more when it ran again");
  }
  tn_tensor *wanted = tn_temporary(tn_tensor_on_host(&(tn_layout){.count = 1}, TN_U64));
  if (!wanted || !(draw.state = tn_empty(TN_LIST(2), TN_I64, TENSOR_CPU))) return NULL;
  *(uint64_t *)tn_data(wanted) = counts;
  if (tn_record_random((tn_settings){.reduction = TN_GETS_STATE}, wanted, kept_by_graph(generator), draw.state)) {
    return NULL;
  }
  if (tn_is_observed()) tn_note_draw(draw);
  return draw.state;
}

static tn_tensor *holding(tn_random_state state) {
  tn_tensor *tensor = tn_temporary(tn_tensor_on_host(&two_words, TN_I64));
  if (tensor) *(tn_random_state *)tn_data(tensor) = state;
  return tensor;
}

tn_tensor *tn_random_state_tensor(const tn_tensor *generator) {
  return tn_trace_now() ? tn_copy(recorded_state(generator, 0)) : holding(tn_take_counts(generator, 0));
}

tn_tensor *tn_reserve_counts(uint64_t counts) {
  if (tn_trace_now()) return recorded_state(NULL, counts);
  tn_tensor *state = holding((tn_random_state){0});
  if (state) *(tn_random_state *)tn_data(state) = tn_take_counts(NULL, counts);
  return state;
}

// ---- Setting it. A checkpointed function does so only in its first run. ----

void tn_set_random_state(const tn_tensor *generator, tn_random_state state) {
  if (!tn_is_recomputing()) move_to(sequence_of(generator), state);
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

static tensor_status record_new_state(const tn_tensor *generator, const tn_tensor *state) {
  tn_tensor *unread = state ? tn_empty(TN_LIST(2), TN_I64, TENSOR_CPU) : NULL;
  if (!unread) return tn_failure();
  if (tn_is_recomputing()) return TENSOR_OK;
  return tn_record_random((tn_settings){.reduction = TN_SETS_STATE}, state, kept_by_graph(generator), unread);
}

tensor_status tn_go_on_from(const tn_tensor *generator, tn_tensor *state) {
  TN_TRY(check_state(state));
  if (tn_trace_now()) return record_new_state(generator, tn_contiguous(tn_to_device(state, TENSOR_CPU)));
  tn_random_state values;
  TN_TRY(tn_read_random_state(state, &values));
  tn_set_random_state(generator, values);
  return TENSOR_OK;
}

tensor_status tn_seed(const tn_tensor *generator, uint64_t seed) {
  if (tn_trace_now()) return record_new_state(generator, holding((tn_random_state){seed, 0}));
  tn_set_random_state(generator, (tn_random_state){seed, 0});
  return TENSOR_OK;
}

void tn_seed_process(uint64_t seed) {
  tn_tracer *trace = tn_trace_now();
  if (!trace) {
    tn_resume_random_state((tn_random_state){seed, 0});
    return;
  }
  size_t watermark = tn_temporaries_watermark();
  const tn_tensor *generator = tn_temporary(tn_default_generator());
  trace->lacks_a_node |= !generator || tn_seed(generator, seed) != TENSOR_OK;
  tn_temporaries_release(watermark);
}

// ---- Drawing ----

static uint64_t counts_for(const tn_tensor *output) {
  return (uint64_t)tn_divide_up(output->layout.count * tn_item_bytes(output->dtype), TN_BYTES_PER_COUNT);
}

tensor_status tn_undraw_unless_ok(tensor_status status, const tn_draw *draw, const tn_tensor *output) {
  if (status == TENSOR_OK || tn_trace_now() || tn_is_recomputing()) return status;
  atomic_compare_exchange_strong(&sequence_of(NULL)->counter, &(uint64_t){draw->counter + counts_for(output)},
                                 draw->counter);
  return status;
}

tensor_status tn_draw_next(tn_draw *draw, const tn_tensor *output) {
  if (tn_trace_now()) {
    const tn_tensor *state = recorded_state(NULL, counts_for(output));
    const tn_settings how = {.reduction = TN_DRAWS, .precision = draw->precision, .flag = draw->is_normal};
    return state ? tn_record_random(how, state, NULL, output) : tn_failure();
  }
  tn_random_state state = tn_take_counts(NULL, counts_for(output));
  draw->seed = state.seed;
  draw->counter = state.counter;
  return tn_undraw_unless_ok(tn_backend_of(tn_device(output))->random(draw, output), draw, output);
}
