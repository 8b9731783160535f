// Sorts what a file stores into parameters and constants, and puts the weights in the model's module.
#include <stdio.h>

#include "core/models/onnx/fused.h"
#include "core/models/onnx/interpreter.h"
#include "core/models/onnx/loader.h"
#include "core/models/progress.h"
#include "core/quant/quantized.h"
#include "core/tape/leaf.h"

enum {
  LARGEST_CONSTANT = 16384,  // in elements. A larger one lives on the model's device, as a buffer.
  FOLDED_BYTES = 16 << 20,   // that a load may make, besides four times what it read
};

// ---- Constants ----

// Exporters share an initializer through Identity, and converters to float16 put a Cast after it.
static bool passes_on_a_setting(const tn_onnx_loader *self, const tn_onnx_node *node) {
  return (tn_onnx_is(node, "Identity") || tn_onnx_is(node, "Cast")) && node->outputs.count &&
         node->outputs.items[0] >= 0 && tn_onnx_value_at(self->model, node->outputs.items[0])->mark == self->mark;
}

static void mark_settings(void *loader, tn_onnx_graph *graph) {
  const tn_onnx_loader *self = loader;
  for (int32_t at = graph->node_count; at--;) {
    const tn_onnx_node *node = &graph->nodes[at];
    uint32_t settings = node->op->settings | passes_on_a_setting(self, node);
    for (int32_t i = 0; i < node->inputs.count && i < 32; i++) {
      if (settings >> i & 1 && node->inputs.items[i] >= 0)
        tn_onnx_value_at(self->model, node->inputs.items[i])->mark = self->mark;
    }
  }
}

typedef struct {
  tn_onnx_loader *loader;
  tn_onnx_run run;
  int64_t room;
} folder;

// None of these gives more elements than its first input has.
static bool is_foldable(const folder *self, const tn_onnx_node *node) {
  static const char *const types[] = {"Cast",    "CastLike", "DequantizeLinear", "Identity",  "Reciprocal",
                                      "Reshape", "Sqrt",     "Squeeze",          "Transpose", "Unsqueeze"};
  bool is_listed = false;
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) is_listed |= tn_onnx_is(node, types[i]);
  for (int32_t i = 0; is_listed && i < node->inputs.count; i++)
    is_listed = node->inputs.items[i] < 0 || tn_onnx_value_at(self->loader->model, node->inputs.items[i])->constant;
  return is_listed && node->outputs.count == 1 && node->inputs.count &&
         tn_onnx_value_at(self->loader->model, node->inputs.items[0])->constant->layout.count <= self->room / 4;
}

static void fold_in(void *context, tn_onnx_graph *graph) {
  folder *self = context;
  for (const tn_onnx_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (!tn_onnx_is_sound(self->loader) || !is_foldable(self, node)) continue;
    tensor_status status = tn_onnx_run_node(&self->run, node);
    if (status == TENSOR_ERROR_MEMORY) tn_note(&self->loader->findings, status);
    if (status != TENSOR_OK) continue;  // it may be in a branch that is never taken
    tn_onnx_value *value = tn_onnx_value_at(self->loader->model, node->outputs.items[0]);
    value->constant = tn_retain(self->run.slots[node->outputs.items[0]].tensor);
    value->is_given = true;
    if (!value->constant->base) self->room -= (int64_t)value->constant->storage->memory.bytes;
  }
  tn_onnx_order(self->loader, graph);
}

void tn_onnx_find_constants(tn_onnx_loader *self) {
  tn_onnx_model *model = self->model;
  if (!tn_onnx_is_sound(self)) return;
  tn_onnx_count_uses(self);
  self->mark++;
  tn_onnx_each_graph(&model->graph, mark_settings, self);
  for (size_t i = 0; i < model->initializers.count; i++) {
    const tn_onnx_stored *stored = tn_onnx_initializer_at(model, i);
    tn_onnx_value *value = tn_onnx_value_at(model, stored->value);
    bool is_parameter = !stored->was_a_node && tn_is_inexact(stored->dtype) && stored->shape.length &&
                        stored->tensor->layout.count && value->uses && value->mark != self->mark;
    if (!is_parameter) value->constant = tn_retain(stored->tensor);
  }
  folder folding = {self, .room = 4 * (int64_t)self->bytes + FOLDED_BYTES};
  if (tn_note(&self->findings, tn_onnx_begin_run(&folding.run, model, TENSOR_CPU)))
    tn_onnx_each_graph(&model->graph, fold_in, &folding);
  tn_onnx_end_run(&folding.run);
}

// ---- Matrices ----

// The axis that a node sums over, or keeps whole, in one of its inputs. It is -1 unless that input may be narrowed.
static int inner_axis(const tn_onnx_node *node, int32_t input) {
  if (input == 1 && (node->op == &tn_onnx_fused_linear || tn_onnx_is(node, "MatMul"))) return 0;
  const tn_onnx_attribute *flag = tn_onnx_find_attribute(node, input ? "transB" : "axis");
  bool is_set = flag && (flag->kind != TN_ONNX_INTEGER || flag->integers[0]);
  if (input == 1 && tn_onnx_is(node, "Gemm")) return is_set;
  return input == 0 && !is_set && tn_onnx_is(node, "Gather") ? 1 : -1;
}

// For each value, how many of its uses have each inner axis.
typedef int32_t axis_uses[2];

static void count_axes(void *context, tn_onnx_graph *graph) {
  axis_uses *uses = context;
  for (const tn_onnx_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    for (int32_t i = 0; i < node->inputs.count && i < 2; i++) {
      if (inner_axis(node, i) >= 0 && node->inputs.items[i] >= 0) uses[node->inputs.items[i]][inner_axis(node, i)]++;
    }
  }
}

// Blocks lie along the inner axis, so a matrix that is used both ways, or does not divide into them, stays as it is.
static tn_tensor *narrowed(tn_onnx_value *value, tn_tensor *x, const axis_uses uses, tn_dtype dtype) {
  if (dtype == TN_NO_DTYPE || dtype == x->dtype || x->layout.rank != 2 || tn_dtype_kind(x->dtype) != TENSOR_KIND_REAL ||
      uses[0] + uses[1] != value->uses)
    return x;
  tn_block_type type = tn_block_type_in(dtype);
  if (type && ((uses[0] && uses[1]) || tn_size(x, uses[1] > 0) % tn_block_length(type))) return x;
  value->widens_to = x->dtype;
  return type && uses[0] ? tn_transpose(tn_astype(tn_transpose(x, 0, 1), dtype), 0, 1) : tn_astype(x, dtype);
}

// ---- The module ----

// Whether a key can be set with no other part in its way.
static bool is_free(tn_module *module, char *key) {
  tn_part *part = NULL;
  int words = 0;
  for (char *dot = key; (dot = strchr(dot, '.')); *dot++ = '.') {
    *dot = '\0';
    tn_module_find(module, key, &part);
    if (++words > TN_ONNX_DEEPEST || (part && part->kind != TENSOR_MODULES)) return *dot = '.', false;
  }
  return tn_module_find(module, key, &part) == TENSOR_OK && !part;
}

// It is the value's name. Of "w" and "w.scale" only one can be a key, and the other gets its number after it.
static const char *key_for(tn_onnx_loader *self, int32_t id) {
  const char *name = tn_onnx_value_at(self->model, id)->name;
  size_t room = strlen(name) + 16;
  char *key = tn_onnx_take(self, (int64_t)room, 1);
  if (!key) return NULL;
  snprintf(key, room, "%s", name);
  for (int32_t number = id; !*key || !is_free(self->model->module, key); number += TN_ONNX_MOST_VALUES) {
    if (number > INT32_MAX - TN_ONNX_MOST_VALUES) return tn_onnx_note_damage(self, "a name"), NULL;
    snprintf(key, room, "%s#%d", name, number);
    for (char *dot = key; (dot = strchr(dot, '.'));) *dot = '_';
  }
  return key;
}

static tensor_status place(tn_onnx_loader *self, int32_t id, tn_tensor *x, bool is_parameter) {
  tn_onnx_model *model = self->model;
  tn_onnx_value *value = tn_onnx_value_at(model, id);
  if (x && self->device != TENSOR_CPU) x = tn_to_device(x, self->device);
  if (!x || !(value->key = key_for(self, id))) return tn_failure();
  model->first_key = model->first_key ?: value->key;
  if (!is_parameter || x->block_type)
    return tn_module_set(model->module, value->key, (tn_part){.kind = TENSOR_UNSAVED_BUFFERS, .tensor = x});
  const char **listed = tn_vector_push(&model->parameters, sizeof *listed);
  if (!listed) return TENSOR_ERROR_MEMORY;
  *listed = value->key;
  value->parameter = (int32_t)model->parameters.count - 1;
  TN_TRY(tn_set_name(x, value->key) ?: tn_set_requires_grad(x, true));
  return tn_module_set(model->module, value->key, (tn_part){.kind = TENSOR_PARAMETERS, .tensor = x});
}

// A model runs where its first weight is. One that has none gets a buffer, so that it can be moved all the same.
static tensor_status mark_device(const tn_onnx_loader *self) {
  tn_part marker = {.kind = TENSOR_UNSAVED_BUFFERS, .tensor = tn_zeros(TN_LIST(1), TN_BOOL, self->device)};
  return marker.tensor ? tn_module_set(self->model->module, self->model->first_key = "device", marker) : tn_failure();
}

void tn_onnx_place_weights(tn_onnx_loader *self, tn_dtype matrices) {
  tn_onnx_model *model = self->model;
  axis_uses *uses = tn_onnx_is_sound(self)
                        ? tn_onnx_noted(self, tn_arena_take(&self->transient, model->values.count * sizeof *uses))
                        : NULL;
  if (!uses) return;
  tn_onnx_count_uses(self);
  tn_onnx_each_graph(&model->graph, count_axes, uses);
  size_t watermark = tn_temporaries_watermark(), count = 0;
  for (int32_t id = 0; id < (int32_t)model->values.count && tn_onnx_is_sound(self); id++) {
    tn_onnx_value *value = tn_onnx_value_at(model, id);
    bool is_initializer = (size_t)id < model->initializers.count, is_parameter = is_initializer && !value->constant;
    tn_tensor *x = is_initializer ? tn_onnx_initializer_at(model, (size_t)id)->tensor : value->constant;
    if (!is_parameter && (!x || !value->uses || x->layout.count <= LARGEST_CONSTANT)) continue;
    if (!tn_onnx_within(self, (int64_t)++count, TN_ONNX_MOST_INITIALIZERS, "weights")) break;
    tn_note(&self->findings, place(self, id, narrowed(value, x, uses[id], matrices), is_parameter)
                                 ?: tn_report_progress("load", (int64_t)self->bytes, (int64_t)self->bytes + 1));
    tn_release(value->constant);
    value->constant = NULL;
    if (is_initializer) tn_release(x), tn_onnx_initializer_at(model, (size_t)id)->tensor = NULL;
    tn_temporaries_release(watermark);
  }
  if (!count && tn_onnx_is_sound(self)) tn_note(&self->findings, mark_device(self));
}
