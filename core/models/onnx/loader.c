#include "core/models/onnx/loader.h"

#include <inttypes.h>

void *tn_onnx_noted(tn_onnx_loader *self, void *block) {
  if (!block && tn_onnx_is_sound(self)) tn_note(&self->findings, tn_failure());
  return block;
}

void *tn_onnx_take(tn_onnx_loader *self, int64_t count, size_t item_bytes) {
  if (!tn_onnx_is_sound(self)) return NULL;
  return tn_onnx_noted(self, tn_arena_take(&self->model->arena, (size_t)count * item_bytes));
}

const char *tn_onnx_name(tn_onnx_loader *self, tn_message text) {
  size_t bytes = tn_remaining(&text);
  if (!bytes || !tn_onnx_within(self, (int64_t)bytes, TN_ONNX_LONGEST_NAME, "bytes in a name")) return "";
  if (memchr(text.at, 0, bytes) || !tn_is_utf8(text.at, bytes)) tn_onnx_note_damage(self, "a name");
  char *name = tn_onnx_take(self, (int64_t)bytes + 1, 1);
  return name ? memcpy(name, text.at, bytes) : "";
}

void tn_onnx_note_damage(tn_onnx_loader *self, const char *what) {
  tn_note_fault(&self->findings, "it is damaged, or is no ONNX model: %s cannot be read", what);
}

tn_message tn_onnx_checked(tn_onnx_loader *self, tn_message message, const char *what) {
  if (tn_onnx_is_sound(self) && tn_is_whole(message)) return message;
  tn_onnx_note_damage(self, what);
  return (tn_message){0};
}

bool tn_onnx_within(tn_onnx_loader *self, int64_t count, int64_t most, const char *what) {
  if (count > most) tn_note_fault(&self->findings, "it has over %" PRId64 " %s", most, what);
  return tn_onnx_is_sound(self);
}

void tn_onnx_each_graph(tn_onnx_graph *graph, void (*visit)(void *context, tn_onnx_graph *graph), void *context) {
  for (const tn_onnx_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    for (int32_t i = 0; i < node->attribute_count; i++) {
      if (node->attributes[i].kind == TN_ONNX_GRAPH) tn_onnx_each_graph(node->attributes[i].graph, visit, context);
    }
  }
  visit(context, graph);
}
