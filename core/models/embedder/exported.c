#include "core/models/embedder/exported.h"

#include "core/files/faults.h"
#include "core/files/sink.h"
#include "core/models/onnx/operators/operands.h"
#include "core/tape/leaf.h"

typedef enum { IDS, MASK, TYPES, INPUT_KINDS } input_kind;

static input_kind kind_of(const tn_onnx_port *port) {
  static const char *const names[] = {"input_ids", "attention_mask", "token_type_ids"};
  input_kind kind = IDS;
  while (kind < INPUT_KINDS && strcmp(port->name, names[kind]) != 0) kind++;
  return kind;
}

void tn_exported_configure(tn_exported *self, tn_findings *findings, const tn_json_node *config) {
  tn_chars type = tn_text_in(findings, config, "model_type", "");
  bool skips_positions = tn_spells(type, "roberta") || tn_spells(type, "xlm-roberta") || tn_spells(type, "camembert") ||
                         tn_spells(type, "mpnet");
  self->width = tn_count_in(findings, config, "hidden_size", 0);
  self->longest = tn_count_in(findings, config, "max_position_embeddings", INT32_MAX);
  if (skips_positions) self->longest = self->longest - tn_count_in(findings, config, "pad_token_id", 1) - 1;
  if (self->longest < 1) tn_note_fault(findings, "it has no positions");
}

static void check_inputs(const tn_onnx_model *model, tn_findings *findings) {
  bool has[INPUT_KINDS + 1] = {0};
  for (int32_t i = 0; i < model->graph.inputs.count; i++) {
    const tn_onnx_port *port = &model->ports[TENSOR_MODEL_INPUTS][i];
    has[kind_of(port)] = true;
    if (kind_of(port) == INPUT_KINDS) tn_note_unsupported(findings, "the input \"%.60s\"", port->name);
  }
  if (!has[IDS] || !has[MASK])
    tn_note_unsupported(findings, "a model with no %s", has[IDS] ? "attention_mask" : "input_ids");
}

static void choose_output(tn_exported *self, tn_findings *findings, bool may_pool) {
  const tn_onnx_port *ports = self->model->ports[TENSOR_MODEL_OUTPUTS];
  self->output = -1;
  for (int32_t i = 0; i < self->model->graph.outputs.count && !self->is_pooled; i++) {
    self->is_pooled = may_pool && strcmp(ports[i].name, "sentence_embedding") == 0;
    if (self->is_pooled || strcmp(ports[i].name, "last_hidden_state") == 0 ||
        strcmp(ports[i].name, "token_embeddings") == 0)
      self->output = i;
  }
  if (self->output < 0)
    return tn_note_unsupported(findings, "a model with no output last_hidden_state or token_embeddings");
  const tn_onnx_port *port = &ports[self->output];
  int64_t width = port->rank > 0 ? port->sizes[port->rank - 1] : 0;
  if (width > 0 && width <= INT32_MAX) self->width = (int32_t)width;
  if (!self->width) tn_note_fault(findings, "neither its ONNX file nor its config.json gives the width of its vectors");
}

void tn_exported_load(tn_exported *self, tn_findings *findings, const char *path, tensor_device_t device,
                      tn_dtype weights, bool may_pool) {
  if (!(self->model = tn_onnx_load(path, device, weights)))
    return (void)tn_note(findings, tn_about_path(path + tn_folder_length(path), tn_failure()));
  check_inputs(self->model, findings);
  choose_output(self, findings, may_pool);
  const char **keys = self->model->parameters.items;
  for (size_t i = 0; i < self->model->parameters.count && tn_is_sound(findings); i++)
    tn_note(findings, tn_set_requires_grad(tn_onnx_weight(self->model, keys[i]), false));
}

static tn_tensor *input_for(const tn_onnx_port *port, tn_tensor *ids, tn_tensor *mask) {
  tn_dtype dtype = port->dtype == TN_NO_DTYPE ? TN_I64 : port->dtype;
  if (kind_of(port) == TYPES) return tn_zeros_like(ids, dtype, TENSOR_CPU);
  return kind_of(port) == IDS ? tn_astype(ids, dtype)
         : mask == &tn_absent ? tn_ones_like(ids, dtype, TENSOR_CPU)
                              : tn_astype(mask, dtype);
}

tn_tensor *tn_exported_run(const tn_exported *self, tn_tensor *ids, tn_tensor *mask) {
  tn_tensor *inputs[INPUT_KINDS];
  for (int32_t i = 0; i < self->model->graph.inputs.count; i++) {
    if (!(inputs[i] = input_for(&self->model->ports[TENSOR_MODEL_INPUTS][i], ids, mask))) return NULL;
  }
  tn_tensor **outputs = tn_onnx_scratch(self->model->graph.outputs.count, sizeof(tn_tensor *));
  if (!outputs || tn_onnx_run_model(self->model, inputs, outputs) != TENSOR_OK) return NULL;
  tn_tensor *x = outputs[self->output];
  tn_list shape =
      self->is_pooled ? TN_LIST(tn_size(ids, 0), self->width) : TN_LIST(tn_size(ids, 0), tn_size(ids, 1), self->width);
  return tn_onnx_check_shape(x, "model's output", shape) == TENSOR_OK ? tn_onnx_as(x, TN_F32) : NULL;
}
