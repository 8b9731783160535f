// Runs a sequence, and holds each call to what the header promises of all of them.
#include <stdio.h>
#include <string.h>

#include "tests/hardening/arguments.h"
#include "tests/hardening/heap.h"

bool tn_memory_fail_after(int64_t count);

enum { MOST_FAILURES = 60 };

sequence *running;
frame *now;

int choose(int count) {
  if (!running->byte_count) return 0;
  running->byte_count--;
  return *running->bytes++ % count;
}

bool is_wild(void) {
  bool was_decided = now->is_wild_next;
  now->is_wild_next = false;
  return was_decided || choose(256) > 255 - now->wildness;
}

bool is_usual(void) {
  int choice = now->is_ordinary ? choose(16) : 13;
  now->is_wild_next = choice > 13;
  return choice < 13;
}

// ---- The promises ----

static void expect(bool is_kept, const char *fault) {
  if (is_kept || running->fault[0]) return;
  snprintf(running->fault, sizeof running->fault, "%s%s %s; the last error is \"%s\"",
           now->is_differentiating ? "the pass after " : "", now->function->name, fault, tensor_last_error());
}

// Of its values, or 0 if they cannot be read.
static uint64_t digest_of(const tensor_t *tensor) {
  uint64_t words[2 * MOST_ELEMENTS], digest = 1;
  int64_t count = tensor_count(tensor);
  if (count < 0 || tensor_is_building() || tensor_read_as(tensor, TENSOR_C128, words, 16 * (size_t)count) != TENSOR_OK)
    return 0;
  for (int64_t i = 0; i < 2 * count; i++) digest = (digest ^ words[i] ^ words[i] >> 32) * 0x100000001b3;
  return digest;
}

void begin_call(void) {
  for (int i = 0; i < now->watched_count; i++) {
    now->watched[i].digest = digest_of(now->watched[i].handle);
  }
  now->has_called_back = false;
  tensor_clear_error();
  if (!now->outer) tn_memory_fail_after(now->allocations);
}

void end_call(outcome_kind outcome) {
  if (!now->outer) now->has_run_out = !tn_memory_fail_after(-1) && now->allocations >= 0;
  running->successes += !now->is_differentiating && now->function == running->favourite && outcome >= SUCCEEDED;
  if (outcome == UNTOLD) return;
  if (outcome == SUCCEEDED) {
    expect(!now->has_bad_handle, "took a bad handle");
    expect(tensor_last_status() == TENSOR_OK, "succeeded, but set an error");
    return;
  }
  expect(tensor_last_status() != TENSOR_OK, "failed with no error");
  if (now->has_called_back) return;
  expect(strstr(tensor_last_error(), ": "), "did not name itself and the cause");
  tensor_status status = tensor_last_status();
  char message[256];
  snprintf(message, sizeof message, "%s", tensor_last_error());
  for (int i = 0; outcome == FAILED && i < now->watched_count; i++) {
    // The failure that was planned for an outer call may meet this reading, and so may the end of the ration.
    tensor_clear_error();
    uint64_t before = now->watched[i].digest, after = digest_of(now->watched[i].handle);
    bool is_unread = !after && (now->outer || tensor_last_status() == TENSOR_ERROR_MEMORY);
    tensor_set_error(status, message);
    expect(after == before || !before || is_unread, "failed, but changed an operand");
  }
}

// ---- Steps ----

// Here it is the pass whose allocations may fail.
static void call_and_differentiate(void) {
  int allocations = now->allocations;
  now->allocations = -1;
  now->function->call();
  tensor_t *output = latest_handle(TENSORS), *ones = tensor_ones_like(output, TENSOR_DEFAULT_DTYPE, TENSOR_CPU);
  tape_t *tape = latest_handle(TAPES);
  uint32_t flags = (uint32_t)choose(3);
  now->allocations = allocations;
  now->is_differentiating = true;
  now->has_bad_handle = false;
  begin_call();
  end_call(tape_backward_with(tape, output, ones, flags) == TENSOR_OK ? SUCCEEDED : FAILED);
  tensor_release(ones);
}

static void call_in_a_graph(void) {
  if (tensor_graph_begin() != TENSOR_OK) return;
  now->function->call();
  tensor_t *output = latest_handle(TENSORS);
  tensor_graph_t *graph = tensor_graph_end((const tensor_t *[]){output}, 1);
  if (tensor_graph_run(graph, NULL, 0, &output, 1, 0) == 1) keep_handle(TENSORS, output);
  keep_handle(GRAPHS, graph);
}

static const exported_function *any_function(void) {
  if (running->favourite && choose(2)) return running->favourite;
  int high = choose(256);
  return &exports[(256 * high + choose(256)) % export_count];
}

// Returns whether it met the failure of an allocation.
static bool try_step(int allocations) {
  frame own = {now, any_function(), .allocations = allocations};
  if (own.outer && own.function->frees) return false;
  own.is_ordinary = choose(2) == 0;
  own.wildness = own.is_ordinary ? 0 : ONE_OF(int, 0, 12, 24, 48, 100);
  own.usual_rank = choose(6);
  now = &own;
  int way = choose(8);
  (way == 7 && !own.outer ? call_in_a_graph : way > 4 ? call_and_differentiate : own.function->call)();
  if (!own.outer && choose(4) == 3) release_a_tensor();
  free_arguments();
  now = own.outer;
  return own.has_run_out;
}

// Now and then the same choices are made over and over, while each allocation fails in turn.
static void take_step(void) {
  bool runs_out = !now && choose(12) == 11;
  const uint8_t *start = running->bytes;
  for (int allocations = runs_out ? 0 : -1; try_step(allocations) && allocations < MOST_FAILURES; allocations++) {
    running->byte_count += (size_t)(running->bytes - start);
    running->bytes = start;
  }
}

// ---- Callbacks ----

// Returns false if it is too deep for more, or the sequence is over.
static bool call_back(void) {
  for (frame *each = now; each; each = each->outer) each->has_called_back = true;
  if (!running->byte_count || !now || (now->outer && now->outer->outer)) return false;
  for (int steps = choose(4); steps; steps--) take_step();
  return true;
}

// Choosing what a callback gives is no part of choosing the call's arguments.
static tensor_t *any_result(void) {
  frame own = {now, now->function, .wildness = now->wildness};
  now = &own;
  tensor_t *result = choose(2) ? any_handle(TENSORS) : latest_handle(TENSORS);
  free_arguments();
  now = own.outer;
  return result;
}

void any_release(void *context) {
  (void)context;
  call_back();
}

// Nothing says how many inputs and outputs there are, but there is one of each.
tensor_status any_backward(void *context, const tensor_t *const *saved, const tensor_t *const *output_grads,
                           const bool *needed, const tensor_t **input_grads) {
  (void)context, (void)saved;
  keep_handle(TENSORS, tensor_retain(output_grads[0]));
  if (!call_back()) return TENSOR_OK;
  if (needed[0]) input_grads[0] = any_result();
  return is_wild() ? any_int32() : TENSOR_OK;
}

int32_t any_body(void *context, const tensor_t *const *inputs, int32_t input_count, tensor_t **outputs,
                 int32_t capacity) {
  (void)context;
  for (int32_t i = 0; i < input_count; i++) keep_handle(TENSORS, tensor_retain(inputs[i]));
  if (!call_back()) return 0;
  int32_t count = capacity ? any_length() : 0;
  for (int32_t i = 0; i < count && i < capacity; i++) outputs[i] = any_result();
  return count;
}

// ---- The sequence ----

static void take_steps(void *unused) {
  (void)unused;
  ration_memory(true);
  if (choose(4) < 3) keep_handle(TAPES, tape_open());
  while (running->byte_count && !running->fault[0]) take_step();
  running->byte_count = 0;
  tensor_set_autocast(TENSOR_CPU, TENSOR_F32);
  tensor_set_autocast(tensor_cuda(0), TENSOR_F32);
  release_all_handles();
}

void run_sequence(sequence *calls) {
  running = calls;
  int32_t threads = tensor_num_threads();
  tensor_manual_seed(0);
  int64_t leaked = blocks_leaked_by(take_steps, NULL);
  tensor_set_num_threads(threads);
  if (leaked && !calls->fault[0]) snprintf(calls->fault, sizeof calls->fault, "%lld blocks leaked", (long long)leaked);
}
