// Entry points for tapes and gradients.
#include "abi/gradients.h"

#include "abi/lists.h"
#include "core/tape/backward.h"
#include "core/tape/derivatives.h"
#include "core/tape/hooks.h"
#include "core/tape/leaf.h"
#include "core/tape/recording.h"

int32_t tensor_requires_grad(const tensor_t *t) {
  tn_tensor *tensor = tn_operand("requires_grad", t);
  return tensor ? tn_requires_grad(tensor) : -1;
}

int32_t tensor_is_leaf(const tensor_t *t) {
  tn_tensor *tensor = tn_operand("is_leaf", t);
  bool is_leaf;
  return tensor && tn_finish("is_leaf", tn_is_leaf(tensor, &is_leaf)) == TENSOR_OK ? is_leaf : -1;
}

tensor_status tensor_set_requires_grad(tensor_t *t, bool requires_grad) {
  tn_tensor *tensor = tn_operand("set_requires_grad", t);
  return tensor ? tn_finish("set_requires_grad", tn_set_requires_grad(tensor, requires_grad)) : tn_error_status();
}

tensor_t *tensor_grad(const tensor_t *t) {
  tn_tensor *tensor = tn_operand("grad", t), *grad;
  if (!tensor || tn_finish("grad", tn_get_grad(tensor, &grad)) != TENSOR_OK) return NULL;
  if (!grad && tn_finish("grad", tn_retained_grad(tensor, false, &grad)) != TENSOR_OK) return NULL;
  return grad ? tn_hand_out("grad", grad) : TN_NONE;
}

// Gives NULL for tensor_none(). Returns false with the finished error.
static bool optional_operand(const char *operation, const tensor_t *handle, tn_tensor **tensor) {
  *tensor = handle == TN_NONE ? NULL : tn_operand(operation, handle);
  return *tensor || handle == TN_NONE;
}

static tensor_status clear_grad(tn_tensor *tensor) {
  tn_tensor *retained;
  TN_TRY(tn_retained_grad(tensor, true, &retained));
  tn_release(retained);
  return tn_set_grad(tensor, NULL);
}

tensor_status tensor_set_grad(tensor_t *t, const tensor_t *grad) {
  tn_tensor *tensor = tn_operand("set_grad", t), *gradient;
  if (!tensor || !optional_operand("set_grad", grad, &gradient)) return tn_error_status();
  return tn_finish("set_grad", gradient ? tn_set_grad(tensor, gradient) : clear_grad(tensor));
}

tensor_status tensor_clear_grad(tensor_t *t) {
  tn_tensor *tensor = tn_operand("clear_grad", t);
  return tensor ? tn_finish("clear_grad", clear_grad(tensor)) : tn_error_status();
}

tensor_t *tensor_detach(const tensor_t *t) {
  tn_tensor *tensor = tn_operand("detach", t);
  return tensor ? tn_hand_out("detach", tn_tensor_detach(tensor)) : NULL;
}

tape_t *tape_open(void) {
  const tn_tape *tape = tn_tape_open();
  if (!tape) tn_blame("tape_open");
  return tape ? tn_tagged(tape->id, TN_TAPE_TAG) : NULL;
}

// NULL with the finished error.
tn_tape *tn_open_tape(const char *operation, const tape_t *handle) {
  if (!handle) return tn_given_null(operation), NULL;
  uint64_t id = tn_untagged(handle, TN_TAPE_TAG);
  tn_tape *tape = id ? tn_tape_find(id) : NULL;
  return tape ? tape : tn_fail_null(TENSOR_ERROR_HANDLE, "%s: that is no open tape of this thread", operation);
}

tensor_status tape_close(tape_t *tape) {
  tn_tape *found = tn_open_tape("tape_close", tape);
  if (!found) return tn_error_status();
  tn_tape_close(found);
  return TENSOR_OK;
}

tensor_status tape_pause(tape_t *tape) {
  tn_tape *found = tn_open_tape("tape_pause", tape);
  if (!found) return tn_error_status();
  found->pauses++;
  return TENSOR_OK;
}

tensor_status tape_resume(tape_t *tape) {
  tn_tape *found = tn_open_tape("tape_resume", tape);
  if (!found) return tn_error_status();
  if (!found->pauses) return tn_fail(TENSOR_ERROR_TAPE, "tape_resume: the tape is not paused");
  found->pauses--;
  return TENSOR_OK;
}

int32_t tape_is_recording(void) { return tn_is_recording(tn_recording_state()); }

static tensor_status check_pass(const char *operation, const tape_t *tape, uint32_t flags, uint32_t more_flags) {
  if (!tn_open_tape(operation, tape)) return tn_failure();
  if (!(flags & ~(TAPE_KEEP | TAPE_RECORD | more_flags))) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "%s: unknown flags %#x", operation, flags);
}

tensor_status tape_backward_with(tape_t *tape, const tensor_t *output, const tensor_t *upstream, uint32_t flags) {
  tn_tensor *tensor = tn_operand("backward", output), *gradient;
  if (!tensor || !optional_operand("backward", upstream, &gradient)) return tn_error_status();
  TN_TRY(check_pass("backward", tape, flags, 0));
  return tn_finish("backward", tn_backward(&(tn_pass_request){{&tensor, 1}, &gradient, flags}));
}

tensor_status tape_backward(tape_t *tape, const tensor_t *loss) { return tape_backward_with(tape, loss, TN_NONE, 0); }

static tensor_status take_outputs(tn_lists *lists, const tensor_t *const *outputs, const tensor_t *const *upstreams,
                                  int32_t count, tn_pass_request *request) {
  TN_TRY(tn_hold_tensors(lists, "outputs", outputs, count, false, &request->outputs));
  tn_tensors gradients = {upstreams ? NULL : tn_new_tensors(lists, count), count};
  if (upstreams) TN_TRY(tn_hold_tensors(lists, "upstream gradients", upstreams, count, true, &gradients));
  request->upstreams = gradients.items;
  return gradients.items ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

tensor_status tape_backward_many(tape_t *tape, const tensor_t *const *outputs, const tensor_t *const *upstreams,
                                 int32_t output_count, uint32_t flags) {
  tn_lists lists = tn_lists_open("backward");
  tn_pass_request request = {.flags = flags};
  tensor_status status = take_outputs(&lists, outputs, upstreams, output_count, &request);
  if (status == TENSOR_OK) status = check_pass("backward", tape, flags, 0);
  if (status == TENSOR_OK) status = tn_finish("backward", tn_backward(&request));
  tn_lists_close(&lists);
  return status;
}

static tensor_status hand_out_grads(tn_lists *lists, const tn_pass_request *request, tn_tensors inputs,
                                    tensor_t **handles) {
  if (inputs.length && !handles) return tn_fail(TENSOR_ERROR_ARGUMENT, "grad: the results cannot be NULL");
  tn_tensor **grads = tn_new_tensors(lists, inputs.length);
  if (!grads) return TENSOR_ERROR_MEMORY;
  TN_TRY(tn_finish("grad", tn_backward_to(request, inputs, grads)));
  return tn_hand_out_all("grad", (tn_tensors){grads, inputs.length}, handles);
}

tensor_status tape_grad(tape_t *tape, const tensor_t *const *outputs, const tensor_t *const *upstreams,
                        int32_t output_count, const tensor_t *const *inputs, int32_t input_count, uint32_t flags,
                        tensor_t **grads) {
  tn_lists lists = tn_lists_open("grad");
  tn_pass_request request = {.flags = flags};
  tn_tensors asked_for;
  tensor_status status = take_outputs(&lists, outputs, upstreams, output_count, &request);
  if (status == TENSOR_OK) status = tn_hold_tensors(&lists, "inputs", inputs, input_count, false, &asked_for);
  if (status == TENSOR_OK) status = check_pass("grad", tape, flags, TAPE_ALLOW_UNUSED);
  if (status == TENSOR_OK) status = hand_out_grads(&lists, &request, asked_for, grads);
  tn_lists_close(&lists);
  return tn_finish_results(status, grads, input_count);
}

// ---- Derivatives of several passes ----

static tensor_status take_operands(tn_lists *lists, const tape_t *tape, const tensor_t *output,
                                   const tensor_t *const *inputs, int32_t input_count, uint32_t flags,
                                   tn_tensors *outputs, tn_tensors *held) {
  TN_TRY(tn_hold_tensors(lists, "output", &output, 1, false, outputs));
  TN_TRY(tn_hold_tensors(lists, "inputs", inputs, input_count, false, held));
  return check_pass(lists->operation, tape, flags, TAPE_ALLOW_UNUSED);
}

static int64_t hand_out_blocks(bool is_hessian, const tape_t *tape, const tensor_t *output,
                               const tensor_t *const *inputs, int32_t input_count, uint32_t flags, tensor_t **results,
                               int64_t capacity) {
  tn_lists lists = tn_lists_open(is_hessian ? "hessian" : "jacobian");
  tn_tensors outputs, held;
  int64_t count = (int64_t)input_count * (is_hessian ? input_count : 1);
  tensor_status status = take_operands(&lists, tape, output, inputs, input_count, flags, &outputs, &held);
  if (status == TENSOR_OK && count > INT32_MAX)
    status = tn_fail(TENSOR_ERROR_ARGUMENT, "hessian: %d inputs are too many", input_count);
  if (status == TENSOR_OK && results && capacity >= count) {
    tn_tensor **blocks = tn_new_tensors(&lists, (int32_t)count);
    status = blocks ? tn_finish(lists.operation,
                                (is_hessian ? tn_hessian : tn_jacobian)(*outputs.items, held, flags, blocks))
                    : TENSOR_ERROR_MEMORY;
    status = status ?: tn_hand_out_all(lists.operation, (tn_tensors){blocks, (int32_t)count}, results);
  }
  tn_lists_close(&lists);
  return status == TENSOR_OK ? count : -1;
}

int64_t tape_jacobian(tape_t *tape, const tensor_t *output, const tensor_t *const *inputs, int32_t input_count,
                      uint32_t flags, tensor_t **results, int64_t capacity) {
  return hand_out_blocks(false, tape, output, inputs, input_count, flags, results, capacity);
}

int64_t tape_hessian(tape_t *tape, const tensor_t *output, const tensor_t *const *inputs, int32_t input_count,
                     uint32_t flags, tensor_t **results, int64_t capacity) {
  return hand_out_blocks(true, tape, output, inputs, input_count, flags, results, capacity);
}

tensor_t *tape_jvp(tape_t *tape, const tensor_t *output, const tensor_t *const *inputs, int32_t input_count,
                   const tensor_t *const *tangents, int32_t tangent_count, uint32_t flags) {
  tn_lists lists = tn_lists_open("jvp");
  tn_tensors outputs, held, directions;
  tn_tensor *product = NULL;
  tensor_status status = take_operands(&lists, tape, output, inputs, input_count, flags, &outputs, &held);
  status = status ?: tn_hold_tensors(&lists, "tangents", tangents, tangent_count, false, &directions);
  status = status ?: tn_finish("jvp", tn_jvp(*outputs.items, held, directions, flags, &product));
  tensor_t *result = status == TENSOR_OK ? tn_hand_out("jvp", tn_retain(product)) : NULL;
  tn_lists_close(&lists);
  return result;
}
