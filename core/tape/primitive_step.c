#include "core/tape/primitive_step.h"

#include <string.h>

#include "core/dispatch/formula.h"
#include "core/table/table.h"
#include "core/tape/backward.h"
#include "core/tape/gradients.h"
#include "core/tape/profile.h"
#include "core/tape/recomputation.h"
#include "core/tape/recording.h"
#include "core/tape/saved.h"

// ---- The three ways to the gradients ----

tensor_status tn_backward_by_input(const tn_backward_call *call) {
  tn_backward_call one = *call;
  bool records = tn_is_recording(tn_recording_state());
  for (int i = 0; i < call->op->input_count; i++) {
    if (!call->is_needed[i]) continue;
    const tn_gradient *gradient = &call->op->gradients[i];
    one.input_layout = &call->entry->edges[i]->layout;
    call->input_grads[i] = gradient->function ? gradient->function(&one) : tn_evaluate_formula(gradient, &one, records);
    if (!call->input_grads[i]) return tn_failure();
  }
  return TENSOR_OK;
}

// Each input is copied, so that it gets only its own share where two have one history.
static tensor_status differentiate_definition(const tn_backward_call *call) {
  tn_tensor *needed[TN_MAX_OP_INPUTS], *grads[TN_MAX_OP_INPUTS] = {0};
  int32_t count = 0;
  for (int i = 0; i < call->op->input_count; i++) {
    if (call->is_needed[i] && !(needed[count++] = call->inputs[i] = tn_copy(call->inputs[i]))) return tn_failure();
  }
  tn_tensor *result = call->op->define(call->inputs, call->options);
  if (!result) return tn_failure();
  tn_pass_request request = {{&result, 1}, call->grads, TAPE_RECORD | TAPE_ALLOW_UNUSED};
  if (tn_requires_grad(result)) TN_TRY(tn_backward_to(&request, (tn_tensors){needed, count}, grads));
  for (int i = call->op->input_count; i--;) {
    if (call->is_needed[i] && !(call->input_grads[i] = grads[--count] ?: tn_integer(0))) return tn_failure();
  }
  return TENSOR_OK;
}

// The rest of the pass relies on the innermost tape to record it, or not to.
static tensor_status call_foreign(const tn_backward_call *call) {
  const tn_recording *state = tn_recording_state();
  tn_tape before = state->innermost ? *state->innermost : (tn_tape){0};
  TN_TRY(call->op->backward(call));
  const tn_tape *after = state->innermost;
  if (after && after->id == before.id && after->pauses == before.pauses) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_TAPE, "its backward function left a tape opened, closed, paused or resumed");
}

// ---- One step ----

// Programs and fused kernels take no locks of their own, and a gradient may be a caller's tensor.
typedef struct {
  int count;
  tn_storage *storages[TN_MAX_OP_INPUTS + 2 * TN_MAX_RESULTS + TN_MAX_KEPT + 1];
} read_locks;

static inline tensor_status lock_unless_foreign(read_locks *locks, const tn_op *op, const tn_tensor *tensor) {
  if (!tensor || op->is_foreign) return TENSOR_OK;
  TN_TRY(tn_begin_read(tensor->storage));
  locks->storages[locks->count++] = tensor->storage;
  return TENSOR_OK;
}

static tensor_status gather_grads(tn_plan *plan, const tn_step *step, tn_tensor **grads, bool *has_any) {
  const tn_entry *entry = step->entry;
  if (!entry->result_count) *has_any = (*grads = step->grad);
  for (int32_t i = 0; i < entry->result_count; i++) {
    tn_step *own = entry->results[i] ? tn_plan_find(plan, entry->results[i]) : NULL;
    if (!own || !own->grad) continue;
    if (!(*has_any = (grads[i] = tn_temporary(tn_retain(own->grad))))) return tn_failure();
    tn_finish_step(own);
  }
  return TENSOR_OK;
}

// A foreign function gets tensors of its own, which it is free to make leaves.
static tensor_status restore(tn_entry *entry, const tn_saved *saved, bool records, tn_tensor **values) {
  TN_TRY(tn_check_unchanged(entry, saved));
  values[saved->position] = records                 ? tn_with_history(entry, saved)
                            : entry->op->is_foreign ? tn_temporary(tn_tensor_detach(saved->tensor))
                                                    : saved->tensor;
  return values[saved->position] ? TENSOR_OK : tn_failure();
}

static tensor_status check_foreign_grad(const tn_entry *input, int32_t i, const tn_tensor *grad) {
  if (!tn_broadcasts_to(&input->layout, &grad->layout)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "input %d is %s, but its gradient is %s", i, tn_shape_text(&input->layout).text,
                   tn_describe(grad).text);
  }
  if (tn_device(grad) == input->device) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_DEVICE, "input %d is on %s, but its gradient is on %s", i,
                 tn_device_text(input->device).text, tn_device_text(tn_device(grad)).text);
}

static tensor_status give_grad(const tn_op *op, tn_step *target, int32_t i, tn_tensor *grad, bool records) {
  if (grad->is_number) return tn_add_to_step(target, tn_gradient_of(grad, target->entry));
  if (op->is_foreign) {
    TN_TRY(check_foreign_grad(target->entry, i, grad));
    if (!records && tn_requires_grad(grad)) grad = tn_temporary(tn_tensor_detach(grad));
  }
  return tn_add_to_step(target, tn_fit_gradient(grad, target->entry));
}

// The gradients are locked first, so that a busy one leaves the saved values for another try.
static tensor_status run(tn_entry *entry, tn_backward_call *call, uint32_t flags, tn_saved *saved, read_locks *locks) {
  const tn_op *op = entry->op;
  bool records = flags & TAPE_RECORD;
  tn_entry *twin = entry->recomputation && entry->saved_count ? tn_twin_of(entry) : entry;
  if (!twin) return tn_failure();
  for (int32_t i = 0; i < (entry->result_count ?: 1); i++) TN_TRY(lock_unless_foreign(locks, op, call->grads[i]));
  TN_TRY(lock_unless_foreign(locks, op, *call->addend));
  TN_TRY(twin == entry ? tn_take_saved(entry, flags, saved) : tn_take_from_twin(entry, twin, flags, saved));
  for (int32_t i = 0; i < entry->saved_count; i++) {
    TN_TRY(lock_unless_foreign(locks, op, saved[i].tensor));
    TN_TRY(restore(entry, &saved[i], records, call->inputs));
  }
  call->result = *call->results;
  call->grad = *call->grads;
  tensor_status status = (op->is_foreign          ? call_foreign
                          : records && op->define ? differentiate_definition
                                                  : op->backward)(call);
  return status == TENSOR_OK ? TENSOR_OK : tn_blame(tn_entry_name(entry));
}

// A graph fuses its own sums, and has to see them to leave out the terms of an output that was not used.
static tn_tensor *addend_for(const tn_plan *plan, const tn_step *step, uint32_t flags) {
  const tn_step *target = step->entry->edge_count ? tn_wanted_target(plan, step, 0) : NULL;
  return target && target->grad && !(flags & TAPE_RECORD) && !tn_deferral_now() ? target->grad : NULL;
}

static tensor_status take_step_in(char *room, tn_plan *plan, const tn_step *step, uint32_t flags) {
  tn_entry *entry = step->entry;
  int32_t inputs = entry->edge_count, results = entry->result_count ?: 1;
  tn_saved *saved = (tn_saved *)room;
  tn_backward_call call = {entry->op, entry->options, entry->operand_dtype, .entry = entry};
  call.inputs = (tn_tensor **)(saved + entry->saved_count);
  call.results = call.inputs + inputs;
  call.kept = call.results + results;
  call.grads = call.kept + entry->kept_count;
  call.input_grads = call.grads + results;
  bool *is_needed = (bool *)(call.input_grads + inputs), has_grad = false;
  call.is_needed = is_needed;
  for (int32_t i = 0; i < inputs; i++) is_needed[i] = tn_wanted_target(plan, step, i) != NULL;

  TN_TRY(gather_grads(plan, step, call.grads, &has_grad));
  if (!has_grad) return TENSOR_OK;
  tn_tensor *const offered = addend_for(plan, step, flags), *addend = offered;
  call.addend = &addend;
  read_locks locks;
  locks.count = 0;
  tn_timing timing;
  tn_begin_timed(&timing);
  tensor_status status = run(entry, &call, flags, saved, &locks);
  while (locks.count--) tn_end_read(locks.storages[locks.count]);
  // The values, the gradients of the results and those of the inputs lie side by side.
  for (tn_tensor **each = call.inputs; timing.is_timed && status == TENSOR_OK && each < call.input_grads + inputs;
       each++)
    tn_count_in_profile(*each);
  const bool has_added = status == TENSOR_OK && addend != offered;
  if (has_added) status = tn_set_sum(tn_wanted_target(plan, step, 0), call.input_grads[0]);
  for (int32_t i = has_added; i < inputs && status == TENSOR_OK; i++) {
    if (!is_needed[i] || !call.input_grads[i]) continue;
    if (give_grad(entry->op, tn_wanted_target(plan, step, i), i, call.input_grads[i], flags & TAPE_RECORD) !=
        TENSOR_OK) {
      status = tn_blame(tn_entry_name(entry));
    }
  }
  for (int32_t i = 0; i < entry->saved_count; i++) tn_release(saved[i].tensor);
  tn_end_timed(&timing, timing.is_timed ? tn_entry_name(entry) : NULL, true);
  return status;
}

tensor_status tn_take_primitive_step(tn_plan *plan, const tn_step *step, uint32_t flags) {
  const tn_entry *entry = step->entry;
  size_t inputs = (size_t)entry->edge_count,
         tensors = 2 * (inputs + (size_t)(entry->result_count ?: 1)) + (size_t)entry->kept_count;
  size_t bytes = (size_t)entry->saved_count * sizeof(tn_saved) + tensors * sizeof(tn_tensor *) + inputs * sizeof(bool);
  alignas(tn_saved) char usual[512];
  char *room = bytes <= sizeof usual ? usual : tn_allocate(bytes);
  if (!room) return TENSOR_ERROR_MEMORY;
  tensor_status status = take_step_in(memset(room, 0, bytes), plan, step, flags);
  if (room != usual) tn_free(room, bytes);
  return status;
}
