#include "core/models/onnx/interpreter.h"

#include "core/files/faults.h"
#include "core/graph/trace.h"
#include "core/tape/recomputation.h"

static size_t slot_bytes(const tn_onnx_model *model) { return (model->values.count + 1) * sizeof(tn_onnx_slot); }

tensor_status tn_onnx_begin_run(tn_onnx_run *run, tn_onnx_model *model, tensor_device_t device) {
  *run = (tn_onnx_run){model, device, .slots = tn_allocate(slot_bytes(model))};
  return run->slots ? (memset(run->slots, 0, slot_bytes(model)), TENSOR_OK) : TENSOR_ERROR_MEMORY;
}

static void clear(tn_onnx_run *run, int32_t first, int32_t end) {
  for (tn_onnx_slot *slot = run->slots + first; slot < run->slots + end; slot++) {
    if (slot->tensor) tn_release(slot->tensor), slot->tensor = NULL;
  }
}

void tn_onnx_end_run(tn_onnx_run *run) {
  if (run->slots) clear(run, 0, (int32_t)run->model->values.count);
  tn_free(run->slots, slot_bytes(run->model));
}

// ---- Values ----

// It is seen as an entry point sees a caller's tensor.
static tn_tensor *weight_of(const tn_onnx_run *run, const tn_onnx_value *value) {
  if (run->parameters && value->parameter >= 0) return run->parameters[value->parameter];
  tn_tensor *weight = tn_onnx_weight(run->model, value->key);
  if (weight && tn_trace_now()) weight = tn_stand_in_for(tn_trace_now(), weight);
  return weight && tn_is_observed() && !run->builder ? tn_recomputation_operand(weight) : weight;
}

tensor_status tn_onnx_get(tn_onnx_run *run, int32_t id, tn_onnx_slot *slot) {
  *slot = id == TN_ONNX_NO_VALUE ? (tn_onnx_slot){0} : run->slots[id];
  if (id == TN_ONNX_NO_VALUE || slot->tensor) return TENSOR_OK;
  const tn_onnx_value *value = tn_onnx_value_at(run->model, id);
  if (value->constant) return *slot = (tn_onnx_slot){value->constant, true}, TENSOR_OK;
  if (value->key) return (*slot = (tn_onnx_slot){weight_of(run, value), false}).tensor ? TENSOR_OK : tn_failure();
  if (!run->builder) return tn_fail(TENSOR_ERROR_ARGUMENT, "nothing has given the value \"%.200s\"", value->name);
  TN_TRY(tn_onnx_import(run, id));
  return *slot = run->slots[id], TENSOR_OK;
}

void tn_onnx_set(tn_onnx_run *run, int32_t id, tn_onnx_slot slot) {
  if (id == TN_ONNX_NO_VALUE) return;
  tn_retain(slot.tensor);
  if (run->slots[id].tensor) tn_release(run->slots[id].tensor);
  run->slots[id] = slot;
}

tn_tensor *tn_onnx_on_device(const tn_onnx_run *run, tn_onnx_slot slot) {
  tn_tensor *x = slot.tensor;
  if (run->builder && !tn_is_deferred(x)) tn_onnx_count_held(run, x);
  if (tn_device(x) == run->device || tn_onnx_is_sequence(x)) return x;
  if (tn_is_deferred(x)) return tn_to_device(x, run->device);
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  x = tn_to_device(x, run->device);
  tn_exchange_deferral(deferral);
  return x;
}

tensor_status tn_onnx_ask_for_values(void) {
  return tn_fail(TENSOR_ERROR_GRAPH, "it needs values, which there are none of while a graph is built");
}

// ---- One node ----

static bool is_in(uint32_t inputs, int32_t input) { return input < 32 && inputs >> input & 1; }

// Fills the originals, and says whether the node can be folded.
static tensor_status gather(tn_onnx_call *call, bool *is_known) {
  const tn_onnx_operator *op = call->node->op;
  *is_known = !op->is_random && op->data != &tn_onnx_makes_sequence;
  for (int32_t i = 0; i < call->input_count; i++) {
    tn_onnx_slot slot;
    TN_TRY(tn_onnx_get(call->run, call->node->inputs.items[i], &slot));
    if (!(call->inputs[i] = call->originals[i] = slot.tensor)) continue;
    *is_known &= slot.is_known || is_in(op->shape_only, i);
    if (op->run && tn_onnx_is_sequence(slot.tensor) != (i == 0 && op->data == &tn_onnx_takes_sequence))
      return tn_fail(TENSOR_ERROR_DTYPE, "input %d has to be a %s", i,
                     tn_onnx_is_sequence(slot.tensor) ? "tensor" : "sequence");
  }
  return TENSOR_OK;
}

static tensor_status move_inputs(tn_onnx_call *call) {
  for (int32_t i = 0; i < call->input_count; i++) {
    if (call->inputs[i] && !(call->inputs[i] = tn_onnx_on_device(call->run, (tn_onnx_slot){.tensor = call->inputs[i]})))
      return tn_failure();
  }
  return TENSOR_OK;
}

// What comes of a narrowed matrix has the dtype that it would have had.
static tn_tensor *widened(const tn_onnx_call *call, tn_tensor *output) {
  for (int32_t i = 0; i < call->input_count && i < 2; i++) {
    tn_dtype dtype =
        call->inputs[i] ? tn_onnx_value_at(call->run->model, call->node->inputs.items[i])->widens_to : TN_NO_DTYPE;
    if (dtype != TN_NO_DTYPE && (output->dtype != dtype || output->block_type)) return tn_astype(output, dtype);
  }
  return output;
}

static tensor_status run_spelled_out(tn_onnx_run *run, const tn_onnx_graph *graph) {
  tensor_status status = TENSOR_OK;
  for (int32_t i = 0; status == TENSOR_OK && i < graph->node_count; i++)
    status = tn_onnx_run_node(run, &graph->nodes[i]);
  for (int32_t i = 0; i < graph->node_count - 1; i++)
    tn_onnx_set(run, graph->nodes[i].outputs.items[0], (tn_onnx_slot){0});
  return status;
}

static tensor_status apply(tn_onnx_call *call) {
  const tn_onnx_node *node = call->node;
  bool is_known;
  TN_TRY(gather(call, &is_known));
  if (!node->op->run) return ((const tn_onnx_control *)node->op->data)->run(call);
  call->device = is_known ? TENSOR_CPU : call->run->device;
  if (!is_known) TN_TRY(move_inputs(call));
  tn_deferral *deferral = is_known ? tn_exchange_deferral(NULL) : NULL;
  tn_tensor *first = node->op->run(call);
  if (is_known) tn_exchange_deferral(deferral);
  TN_TRY(tn_verdict(call->findings));
  if (first == &tn_absent && node->spelled_out) return run_spelled_out(call->run, node->spelled_out);
  if (!first || !(call->outputs[0] = widened(call, first))) return tn_failure();
  for (int32_t i = 0; i < call->output_count; i++) {
    tn_tensor **output = &call->outputs[i];
    if (!tn_onnx_wants(call, i)) continue;
    if (!*output) return tn_error_status() ?: tn_fail(TENSOR_ERROR_ARGUMENT, "it has no output %d", i);
    if ((*output)->is_number) return tn_fail(TENSOR_ERROR_DTYPE, "its output %d is a plain number", i);
  }
  for (int32_t i = 0; i < call->output_count; i++)
    tn_onnx_set(call->run, node->outputs.items[i], (tn_onnx_slot){call->outputs[i], is_known});
  return TENSOR_OK;
}

tensor_status tn_onnx_run_node(tn_onnx_run *run, const tn_onnx_node *node) {
  size_t inputs = (size_t)node->inputs.count + TN_ONNX_ROOM, outputs = (size_t)node->outputs.count + TN_ONNX_ROOM;
  size_t bytes = (2 * inputs + outputs) * sizeof(tn_tensor *), watermark = tn_temporaries_watermark();
  tn_tensor **lists = tn_allocate(bytes);
  if (!lists) return TENSOR_ERROR_MEMORY;
  memset(lists, 0, bytes);
  tn_findings findings = {0};
  tn_onnx_call call = {node,
                       node->opset,
                       node->inputs.count,
                       node->outputs.count,
                       lists,
                       lists + 2 * inputs,
                       TENSOR_CPU,
                       &findings,
                       lists + inputs,
                       run};
  tensor_status status = apply(&call);
  tn_temporaries_release(watermark);
  tn_free(lists, bytes);
  if (status != TENSOR_OK) return tn_about(node->type, node->name, status);
  for (int32_t i = 0; i < node->last_uses.count; i++) tn_onnx_set(run, node->last_uses.items[i], (tn_onnx_slot){0});
  return TENSOR_OK;
}

// ---- A graph ----

static tensor_status run_nodes(tn_onnx_run *run, tn_onnx_graph *graph) {
  bool compiles = !tn_deferral_now() && !run->parameters;
  for (int32_t position = 0; position < graph->node_count;) {
    if (compiles && !graph->nodes[position].needs_values) TN_TRY(tn_onnx_run_part(run, graph, &position));
    if (position < graph->node_count) TN_TRY(tn_onnx_run_node(run, &graph->nodes[position++]));
  }
  return TENSOR_OK;
}

tensor_status tn_onnx_run_graph(tn_onnx_run *run, tn_onnx_graph *graph, tn_onnx_slot *outputs) {
  tensor_status status = run_nodes(run, graph);
  for (int32_t i = 0; status == TENSOR_OK && i < graph->outputs.count; i++) {
    status = tn_onnx_get(run, graph->outputs.items[i], &outputs[i]);
    if (status == TENSOR_OK && !tn_temporary(tn_retain(outputs[i].tensor))) status = TENSOR_ERROR_MEMORY;
  }
  clear(run, graph->first_value, graph->end_value);
  return status;
}
