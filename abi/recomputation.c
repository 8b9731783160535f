// The entry point for activation checkpointing, and the way back to a caller's function.
#include "core/tape/recomputation.h"

#include "abi/callbacks.h"
#include "abi/lists.h"
#include "core/dispatch/temporaries.h"

typedef struct {
  tensor_body body;
  void (*release)(void *context);
  void *context;
  uint64_t thread;  // the only one that may call those two, or 0
  int32_t input_count, capacity;
  tn_vector *outputs;  // of the first run
  tn_tensor *inputs[];
} function;

static size_t bytes_for(int32_t input_count) { return sizeof(function) + (size_t)input_count * sizeof(tn_tensor *); }

static bool is_callable_here(const function *self) { return !self->thread || self->thread == tn_this_thread(); }

static tensor_status check_thread(const void *context) {
  if (is_callable_here(context)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_TAPE, "a checkpointed function can run again only on the thread that recorded it");
}

static void release_function(void *context) {
  function *self = context;
  for (int32_t i = 0; i < self->input_count; i++) tn_release(self->inputs[i]);
  if (self->release && is_callable_here(self)) tn_call_keeping_error(self->release, self->context);
  tn_free(self, bytes_for(self->input_count));
}

static tensor_status call_with_handles(function *self, tensor_t **handles, bool is_again) {
  TN_TRY(tn_hand_out_all("checkpoint", (tn_tensors){self->inputs, self->input_count}, handles));
  tensor_t **outputs = handles + self->input_count;
  int32_t count = self->body(self->context, (const tensor_t **)handles, self->input_count, outputs, self->capacity);
  if (count > self->capacity)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "checkpoint: there is room for %d outputs, not %d", self->capacity, count);
  if (count < 0 || tn_holds_null((const tensor_t **)outputs, count))
    return tn_error_status() ?: tn_fail(TENSOR_ERROR_ARGUMENT, "checkpoint: the function failed");
  for (int32_t i = 0; i < count && !is_again; i++)
    TN_TRY(tn_give(self->outputs, tn_temporary(tn_retain(tn_operand("checkpoint", outputs[i])))));
  return TENSOR_OK;
}

static tensor_status run(void *context, bool is_again) {
  function *self = context;
  tn_frame frame;
  tensor_status status = tn_frame_open(&frame, (size_t)self->input_count + (size_t)self->capacity);
  return tn_frame_close(&frame, status ? tn_blame("checkpoint") : call_with_handles(self, frame.handles, is_again));
}

static tensor_status check_arguments(tensor_body body, uint32_t flags) {
  if (!body) return tn_fail(TENSOR_ERROR_ARGUMENT, "checkpoint: the function cannot be NULL");
  if (!(flags & ~(uint32_t)TAPE_THIS_THREAD)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "checkpoint: unknown flags %#x", flags);
}

int32_t tape_checkpoint(tensor_body body, void (*release)(void *context), void *context, uint32_t flags,
                        const tensor_t *const *inputs, int32_t input_count, tensor_t **outputs, int32_t capacity) {
  tn_lists lists = tn_lists_open("checkpoint");
  tn_tensors held;
  tn_vector made = {0};
  function *self = NULL;
  tensor_status status = check_arguments(body, flags);
  if (status == TENSOR_OK) status = tn_hold_tensors(&lists, "inputs", inputs, input_count, false, &held);
  if (status == TENSOR_OK && !(self = tn_allocate(bytes_for(held.length)))) status = tn_blame("checkpoint");
  if (self) {
    *self = (function){body,        release,
                       context,     flags & TAPE_THIS_THREAD ? tn_this_thread() : 0,
                       held.length, outputs && capacity > 0 ? capacity : 0,
                       &made};
    for (int32_t i = 0; i < held.length; i++) self->inputs[i] = tn_retain(held.items[i]);
    status = tn_run_checkpointed((tn_repeatable){run, check_thread, release_function, self}, held);
  } else if (release) {
    tn_call_keeping_error(release, context);
  }
  int32_t count = (int32_t)made.count;
  if (status == TENSOR_OK) status = tn_hand_out_all("checkpoint", (tn_tensors){made.items, count}, outputs);
  tn_vector_free(&made, sizeof(tn_tensor *));
  tn_lists_close(&lists);
  return status == TENSOR_OK ? count : -1;
}
