// The same path as apply.c's, for a result that goes to an existing tensor.
#include "core/dispatch/apply.h"
#include "core/dispatch/program.h"
#include "core/tape/locks.h"
#include "core/tape/record.h"

static tensor_status check_destination(const tn_call *call, const tn_tensor *destination) {
  const tn_layout *layout = &destination->layout;
  TN_TRY(tn_check_writable(destination));
  if (!(call->op->is_pointwise ? tn_broadcasts_to : tn_same_shape)(&call->layout, layout)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the result %s does not fit the destination %s",
                   tn_shape_text(&call->layout).text, tn_describe(destination).text);
  }
  if (call->op->casts_freely) return TENSOR_OK;
  TN_TRY(tn_check_holds(destination->dtype, call->dtype));
  for (int i = 0; i < call->op->input_count; i++) {
    if (!call->inputs[i]->is_number) return tn_check_same_device(call->device, tn_device(destination));
  }
  return TENSOR_OK;
}

static bool same_places(const tn_tensor *a, const tn_tensor *b) {
  return a == b || (!a->block_type && tn_data(a) == tn_data(b) && tn_item_bytes(a->dtype) == tn_item_bytes(b->dtype) &&
                    tn_same_shape(&a->layout, &b->layout) && tn_same_strides(&a->layout, &b->layout));
}

static tensor_status write_values(tn_call *call, tn_tensor *destination, tn_recording *state) {
  const tn_op *op = call->op;
  bool is_unfit = destination->dtype != call->dtype || destination->is_conjugated ||
                  (op->updates_first && call->inputs[0] != destination);
  if (!op->is_pointwise && is_unfit) {
    return tn_copy_into(destination, tn_temporary(tn_apply(op, call->inputs, call->options)));
  }
  for (int i = op->updates_first; i < op->input_count; i++) {
    tn_tensor *input = call->inputs[i];
    bool is_overwritten = !(op->is_pointwise && same_places(input, destination)) && tn_may_overlap(input, destination);
    if (!is_overwritten && !tn_must_resolve(call, i)) continue;
    call->inputs[i] = tn_resolved(input);
    if (!call->inputs[i]) return tn_failure();
  }
  TN_TRY(tn_run_call(call, destination, state));
  tn_count_write(destination->storage);
  return TENSOR_OK;
}

static tensor_status write_unrecorded(tn_call *call, tn_tensor *destination, tn_recording *state) {
  bool was_running = state->is_running;
  state->is_running = true;
  tensor_status status = write_values(call, destination, state);
  state->is_running = was_running;
  return status;
}

// The result is computed and recorded as usual, and then copied in, which gives the destination's base a new entry.
static tensor_status write_recorded(tn_call *call, tn_tensor *destination, tn_recording *state) {
  TN_TRY(tn_check_recorded_write(destination));
  const tn_op *copy = &tn_ops[TN_OP_ID_COPY];
  unsigned saved = tn_values_to_save(call);
  for (int i = 0; i < call->op->input_count; i++) {
    tn_tensor *input = call->inputs[i];
    if (saved >> i & 1 && tn_write_changes(destination, input)) call->inputs[i] = tn_copy(input);
  }
  tn_tensor *value = call->op == copy ? call->inputs[0] : tn_temporary(tn_apply(call->op, call->inputs, call->options));
  if (!value) return tn_failure();
  call->op = copy;
  call->inputs[0] = value;
  tn_entry *entry = tn_entry_for_write(destination, value);
  if (!entry) return TENSOR_ERROR_MEMORY;
  tensor_status status = write_unrecorded(call, destination, state);
  if (status == TENSOR_OK) {
    entry->version = tn_storage_version(destination->storage);  // expanding blocks may count as two writes
    tn_entry_attach(entry, tn_root(destination));
  } else {
    tn_entry_release(entry);
  }
  return status;
}

static tensor_status write_locked(tn_call *call, tn_tensor *destination, tn_recording *state) {
  bool is_recorded = tn_is_recording(state) && tn_is_inexact(destination->dtype) &&
                     (tn_requires_grad(destination) || tn_call_needs_gradient(call));
  bool was_locked = state->is_locked;
  state->is_locked = true;
  size_t watermark = tn_temporaries_watermark();
  state->writers++;
  tensor_status status = (is_recorded ? write_recorded : write_unrecorded)(call, destination, state);
  state->writers--;
  tn_temporaries_release(watermark);
  state->is_locked = was_locked;
  return status;
}

static tensor_status update_into(const tn_op *op, tn_tensor *destination, tn_tensor *const *inputs,
                                 const void *options) {
  if (destination == inputs[0]) return tn_apply_procedure(op, inputs, options);
  tn_tensor *result = tn_apply(op, inputs, options);
  if (!result) return tn_failure();
  tn_call call = {.op = op, .inputs = {result}, .device = tn_device(result), .dtype = result->dtype};
  tn_layout_copy(&call.layout, &result->layout);
  tensor_status status = check_destination(&call, destination);
  if (status == TENSOR_OK) status = tn_copy_into(destination, result);
  tn_release(result);
  return status;
}

tensor_status tn_apply_into(const tn_op *op, tn_tensor *destination, tn_tensor *const *inputs, const void *options) {
  if (!destination) return tn_failure();
  if (op->kind == TN_OP_UPDATE) return update_into(op, destination, inputs, options);
  tn_call call;
  TN_TRY(tn_start_call(&call, op, inputs, options));
  TN_TRY(op->rule(&call));
  TN_TRY(check_destination(&call, destination));

  tn_recording *state = tn_recording_state();
  if (state->is_locked) return write_locked(&call, destination, state);
  tn_storage *storage = destination->storage;
  TN_TRY(tn_begin_write(storage));
  tensor_status status = tn_begin_reads(inputs, op->input_count, storage);
  if (status == TENSOR_OK) {
    status = write_locked(&call, destination, state);
    tn_end_reads(inputs, op->input_count, storage);
  }
  tn_end_write(storage);
  return status;
}

static tensor_status write_program(tn_builder *builder, tn_value value, tn_tensor *destination) {
  tn_program *program = &builder->program;
  for (tn_instruction *each = program->instructions; each < program->instructions + program->length; each++) {
    if (each->kind != TN_LOAD || same_places(each->tensor, destination) || !tn_may_overlap(each->tensor, destination))
      continue;
    // A load is of what is stored: the program has its own instruction for a conjugation.
    tn_tensor *stored = tn_temporary(tn_tensor_alias((tn_tensor *)each->tensor, &each->tensor->layout, false));
    if (!(each->tensor = tn_copy(stored))) return tn_failure();
  }
  TN_TRY(tn_program_run(builder, value, destination));
  tn_count_write(destination->storage);
  return TENSOR_OK;
}

tensor_status tn_apply_program(tn_builder *builder, tn_value value, tn_tensor *destination) {
  if (!destination) return tn_failure();
  TN_TRY(builder->status);
  TN_TRY(tn_check_writable(destination));
  TN_TRY(tn_check_holds(destination->dtype, value.type.dtype));
  if (builder->is_stepwise) return tn_copy_into(destination, tn_program_tensor(builder, value));
  tn_tensor *loads[TN_MAX_INSTRUCTIONS];
  tn_locks locks = {.read = {loads, 0}, .written = {&destination, 1}};
  for (int i = 0; i < builder->program.length; i++) {
    const tn_instruction *each = &builder->program.instructions[i];
    if (each->kind == TN_LOAD) loads[locks.read.length++] = (tn_tensor *)each->tensor;
  }
  TN_TRY(tn_locks_take(&locks));
  tensor_status status = write_program(builder, value, destination);
  tn_locks_return(&locks);
  return status;
}
