// The entry point for operations that a caller defines, and the way back to its backward function.
#include <string.h>

#include "abi/callbacks.h"
#include "abi/lists.h"
#include "core/table/table.h"
#include "core/tape/gradients.h"
#include "core/tape/record.h"

typedef struct {
  const char *name;
  tape_backward_function backward;
  void (*release)(void *context);
  void *context;
  uint64_t thread;  // the only one that may call them, or 0
  int32_t input_count, output_count, saved_count;
} custom_options;

static bool is_callable_here(const custom_options *self) { return !self->thread || self->thread == tn_this_thread(); }

static tensor_status check_thread(const void *options) {
  if (is_callable_here(options)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_TAPE, "the backward function of %s can run only on the thread that recorded it",
                 ((const custom_options *)options)->name);
}

static void release_context(void *options) {
  const custom_options *self = options;
  if (self->release && is_callable_here(self)) tn_call_keeping_error(self->release, self->context);
}

// The tape puts the operation's name before a message, so these name only the part of the call.
static tensor_status call_with_handles(const tn_backward_call *call, tensor_t **handles) {
  const custom_options *self = call->options;
  // It may write to a gradient, which must then be no other step's, and no caller's.
  for (tn_tensor **grad = call->grads; grad < call->grads + self->output_count; grad++) {
    bool is_shared = *grad && (!tn_is_private(*grad) || tn_layout_repeats(&(*grad)->layout));
    if (is_shared && !(*grad = tn_copy(*grad))) return tn_failure();
  }
  TN_TRY(tn_fill_unused_grads(call));
  TN_TRY(tn_hand_out_all("a saved value", (tn_tensors){call->kept, self->saved_count}, handles));
  TN_TRY(tn_hand_out_all("a gradient", (tn_tensors){call->grads, self->output_count}, handles + self->saved_count));
  const tensor_t **saved = (const tensor_t **)handles, **output_grads = saved + self->saved_count;
  const tensor_t **input_grads = output_grads + self->output_count;
  for (int32_t i = 0; i < self->input_count; i++) input_grads[i] = TN_NONE;

  tensor_status status = self->backward(self->context, saved, output_grads, call->is_needed, input_grads);
  if (status != TENSOR_OK) {
    return tensor_set_error(status, tn_error_status() ? tn_error_message() : "its backward function failed");
  }
  for (int32_t i = 0; i < self->input_count; i++) {
    if (!call->is_needed[i]) continue;
    call->input_grads[i] =
        input_grads[i] == TN_NONE ? tn_integer(0) : tn_temporary(tn_retain(tn_operand("a gradient", input_grads[i])));
    if (!call->input_grads[i]) return tn_failure();
  }
  return TENSOR_OK;
}

static tensor_status call_back(const tn_backward_call *call) {
  const custom_options *self = call->options;
  size_t count = (size_t)self->saved_count + (size_t)self->output_count + (size_t)self->input_count;
  tn_frame frame;
  return tn_frame_close(&frame, tn_frame_open(&frame, count) ?: call_with_handles(call, frame.handles));
}

static const tn_op custom = {.options_bytes = sizeof(custom_options),
                             .text_count = 1,
                             .backward = call_back,
                             .is_foreign = true,
                             .check = check_thread,
                             .release = release_context};

// The tape learns of `release` only when nothing can fail any more.
static tensor_status record(tn_lists *lists, tn_application *done, tn_tensors outputs, custom_options *options,
                            tensor_t **handles) {
  if (!(done->results = tn_new_tensors(lists, outputs.length))) return TENSOR_ERROR_MEMORY;
  memcpy(done->results, outputs.items, (size_t)outputs.length * sizeof(tn_tensor *));
  custom_options harmless = *options;
  harmless.release = NULL;
  done->options = &harmless;
  void *recorded;
  if (tn_record(done, &recorded) != TENSOR_OK) return tn_blame(options->name);
  TN_TRY(tn_hand_out_all(options->name, (tn_tensors){done->results, outputs.length}, handles));
  if (recorded) {
    ((custom_options *)recorded)->release = options->release;
  } else {
    release_context(options);
  }
  return TENSOR_OK;
}

enum { LONGEST_NAME = 255 };  // a message has to keep room for the cause

static tensor_status check_arguments(const char *name, int32_t output_count, bool has_pointers, uint32_t flags) {
  if (!name || !has_pointers) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "record: the name, the backward function and the results cannot be NULL");
  }
  if (strnlen(name, LONGEST_NAME + 1) > LONGEST_NAME) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "record: the name \"%.40s...\" is longer than %d bytes", name, LONGEST_NAME);
  }
  if (flags & ~(uint32_t)TAPE_THIS_THREAD) return tn_fail(TENSOR_ERROR_ARGUMENT, "%s: unknown flags %#x", name, flags);
  return output_count ? TENSOR_OK : tn_fail(TENSOR_ERROR_ARGUMENT, "%s: there is no output", name);
}

tensor_status tape_record(const char *name, const tensor_t *const *inputs, int32_t input_count,
                          const tensor_t *const *outputs, int32_t output_count, const tensor_t *const *saved,
                          int32_t saved_count, tape_backward_function backward, void (*release)(void *context),
                          void *context, uint32_t flags, tensor_t **results) {
  custom_options options = {
      name,        backward,     release,    context, flags & TAPE_THIS_THREAD ? tn_this_thread() : 0,
      input_count, output_count, saved_count};
  tn_application done = {&custom, .result_count = output_count};
  tn_tensors given;
  tn_lists lists = tn_lists_open(name);
  tensor_status status = check_arguments(name, output_count, backward && results, flags);
  if (status == TENSOR_OK) status = tn_hold_tensors(&lists, "inputs", inputs, input_count, true, &done.inputs);
  if (status == TENSOR_OK) status = tn_hold_tensors(&lists, "outputs", outputs, output_count, false, &given);
  if (status == TENSOR_OK) status = tn_hold_tensors(&lists, "saved values", saved, saved_count, true, &done.kept);
  if (status == TENSOR_OK) status = record(&lists, &done, given, &options, results);
  tn_lists_close(&lists);
  return tn_finish_results(status, results, output_count);
}
