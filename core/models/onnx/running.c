// One call of a model: checks its inputs, runs its graph, and gives outputs that are the caller's alone.
#include "core/graph/trace.h"
#include "core/models/onnx/interpreter.h"
#include "core/tape/backward.h"
#include "core/tape/leaf.h"
#include "core/tape/observers.h"
#include "core/tape/record.h"
#include "core/tape/recording.h"

tn_tensor *tn_onnx_weight(const tn_onnx_model *self, const char *key) {
  tn_part *part;
  if (tn_module_find(self->module, key, &part) != TENSOR_OK) return NULL;
  if (part && part->kind != TENSOR_MODULES) return part->tensor;
  return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the model's module has lost the tensor \"%.200s\"", key);
}

static tensor_status set_inputs(tn_onnx_run *run, tn_tensor *const *inputs) {
  const tn_onnx_model *model = run->model;
  for (int32_t i = 0; i < model->graph.inputs.count; i++) {
    const tn_onnx_port *port = &model->ports[TENSOR_MODEL_INPUTS][i];
    tn_tensor *x = inputs[i];
    if (!x) return tn_fail(TENSOR_ERROR_ARGUMENT, "the input \"%.200s\" is missing", port->name);
    if (x->is_number) {
      bool adapts = port->dtype != TN_NO_DTYPE && tn_promote_with_number(port->dtype, x->dtype) == port->dtype;
      x = tn_converted(x, adapts ? port->dtype : tn_default_dtype(x->dtype), run->device);
    }
    if (!x) return tn_failure();
    TN_TRY(tn_onnx_check_input(port, x));
    if (tn_device(x) != run->device && !(x = tn_to_device(x, run->device))) return tn_failure();
    tn_onnx_set(run, model->graph.inputs.items[i], (tn_onnx_slot){x, false});
  }
  return TENSOR_OK;
}

// It may be a constant, an input, a weight or another output, and the caller is free to write to it.
static tn_tensor *own_output(const tn_onnx_run *run, tn_onnx_slot slot) {
  if (tn_onnx_is_sequence(slot.tensor)) return tn_fail_null(TENSOR_ERROR_DTYPE, "an output is a sequence");
  if (tn_device(slot.tensor) != run->device) return tn_to_device(slot.tensor, run->device);
  if (!slot.tensor->is_row_major) return tn_contiguous(slot.tensor);
  return tn_is_private(slot.tensor) ? slot.tensor : tn_copy(slot.tensor);
}

static tensor_status run_main_graph(tn_onnx_run *run, tn_tensor *const *inputs, tn_tensor **outputs) {
  tn_onnx_graph *graph = &run->model->graph;
  tn_onnx_slot *slots = tn_onnx_scratch(graph->outputs.count, sizeof *slots);
  if (!slots) return TENSOR_ERROR_MEMORY;
  TN_TRY(set_inputs(run, inputs));
  TN_TRY(tn_onnx_run_graph(run, graph, slots));
  for (int32_t i = 0; i < graph->outputs.count; i++) {
    if (!(outputs[i] = own_output(run, slots[i]))) return tn_failure();
  }
  return TENSOR_OK;
}

static tensor_status run_with(tn_onnx_model *self, tn_tensor *const *parameters, tn_tensor *const *inputs,
                              tn_tensor **outputs) {
  const tn_tensor *first = tn_onnx_weight(self, self->first_key);
  if (!first) return tn_failure();
  tn_onnx_run run;
  tn_error earlier;  // so that an operator's missing output is not taken for its failure
  tn_error_set_aside(&earlier);
  tensor_status status = tn_onnx_begin_run(&run, self, tn_device(first));
  run.parameters = parameters;
  status = status ?: run_main_graph(&run, inputs, outputs);
  tn_onnx_end_run(&run);
  if (status == TENSOR_OK) tn_error_restore(&earlier);
  return status;
}

// ---- Gradients that may never be asked for ----
//
// Most models are only run, and often with a tape recording. So until a backward pass has reached a model, its runs
// save nothing: the tape gets one step, whose backward function runs the model again. It keeps the parameters, and
// then the inputs.

typedef struct {
  tn_onnx_model *model;
} postponed;

static tensor_status differentiate(const tn_backward_call *call, tn_onnx_model *model, tn_tensor **leaves) {
  int32_t count = (int32_t)model->parameters.count, used = 0;
  tn_tensor **outputs = leaves + count, **upstreams = outputs + model->graph.outputs.count;
  for (int32_t i = 0; i < count; i++) {
    if (!(leaves[i] = tn_temporary(tn_tensor_detach(call->kept[i])))) return tn_failure();
    TN_TRY(tn_set_requires_grad(leaves[i], true));
  }
  TN_TRY(run_with(model, leaves, call->kept + count, outputs));
  for (int32_t i = 0; i < model->graph.outputs.count; i++) {
    if (!call->grads[i] || !tn_requires_grad(outputs[i])) continue;
    upstreams[used] = call->grads[i];
    outputs[used++] = outputs[i];
  }
  if (!used) return TENSOR_OK;
  return tn_backward_to(&(tn_pass_request){{outputs, used}, upstreams, TAPE_ALLOW_UNUSED}, (tn_tensors){leaves, count},
                        call->input_grads);
}

static tensor_status run_again(const tn_backward_call *call) {
  tn_onnx_model *model = ((const postponed *)call->options)->model;
  if (tn_is_recording(tn_recording_state()))
    return tn_fail(TENSOR_ERROR_GRAPH, "its gradient cannot be differentiated again");
  model->is_trained = true;
  tn_tensor **lists =
      tn_onnx_scratch((int64_t)model->parameters.count + 2LL * model->graph.outputs.count, sizeof(tn_tensor *));
  tn_tape *tape = lists ? tn_tape_open() : NULL;
  if (!tape) return TENSOR_ERROR_MEMORY;
  tensor_status status = differentiate(call, model, lists);
  tn_tape_close(tape);
  return status;
}

static void let_go(void *options) { tn_onnx_release(((postponed *)options)->model); }

static const tn_op postponed_run = {"a model", .options_bytes = sizeof(postponed), .backward = run_again,
                                    .is_foreign = true, .release = let_go};

static tensor_status run_and_postpone(tn_onnx_model *self, tn_tensor *const *inputs, tn_tensor **outputs) {
  int32_t count = (int32_t)self->parameters.count, input_count = self->graph.inputs.count;
  tn_tape *tape = tn_recording_state()->innermost;
  tape->pauses++;
  tensor_status status = run_with(self, NULL, inputs, outputs);
  tape->pauses--;
  TN_TRY(status);
  tn_tensor **kept = tn_onnx_scratch(count + input_count, sizeof(tn_tensor *));
  if (!kept) return TENSOR_ERROR_MEMORY;
  for (int32_t i = 0; i < count + input_count; i++) {
    if (!(kept[i] = i < count ? tn_onnx_weight(self, ((const char **)self->parameters.items)[i]) : inputs[i - count]))
      return tn_failure();
  }
  void *recorded;
  TN_TRY(tn_record(&(tn_application){&postponed_run,
                                     &(postponed){0},
                                     {kept, count},
                                     outputs,
                                     self->graph.outputs.count,
                                     {kept, count + input_count}},
                   &recorded));
  if (recorded) tn_reference_add(&(((postponed *)recorded)->model = self)->references);
  return TENSOR_OK;
}

// A second run has to give what the first did, and a checkpointed function has to record the same steps in both.
static bool may_postpone(const tn_onnx_model *self, tn_tensor *const *inputs) {
  if (!self->parameters.count || !self->graph.outputs.count || self->is_trained || self->is_random) return false;
  for (int32_t i = 0; i < self->graph.inputs.count; i++) {
    if (inputs[i] && tn_requires_grad(inputs[i])) return false;
  }
  return tn_is_recording(tn_recording_state()) && !tn_deferral_now() && !tn_is_observed();
}

tensor_status tn_onnx_run_model(tn_onnx_model *self, tn_tensor *const *inputs, tn_tensor **outputs) {
  return may_postpone(self, inputs) ? run_and_postpone(self, inputs, outputs) : run_with(self, NULL, inputs, outputs);
}
