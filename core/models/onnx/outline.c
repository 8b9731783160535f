// Walks over the file's outer fields. It keeps all but the elements of the initializers, which are most of the file and
// are later read straight into their tensors.
#include "core/models/onnx/fields.h"
#include "core/models/onnx/loader.h"

enum { LONGEST_VIEWED = 4096, SMALLEST_HOISTED = 16 << 10 };

typedef struct {
  uint64_t number;
  uint64_t start, value, end;  // in the file
} file_field;

// Steps from one field to the next.
static bool next_field(tn_onnx_loader *self, file_field *field, uint64_t end) {
  tn_message head;
  field->start = field->end;
  if (field->start == end || !tn_onnx_is_sound(self) ||
      !tn_note(&self->findings, tn_input_view(&self->file, field->start, TN_LONGEST_FIELD_HEAD, &head)))
    return false;
  const char *first = head.at;
  uint64_t bytes = tn_next_field_head(&head, &field->number);
  field->value = field->start + (uint64_t)(head.at - first);
  field->end = field->value + bytes;
  if (!head.is_short && field->value <= end && bytes <= end - field->value) return true;
  tn_note_fault(&self->findings, head.is_short || end < self->file.bytes ? "it is damaged, or is no ONNX model"
                                                                         : "it is cut short, or is no ONNX model");
  return false;
}

static void keep(tn_onnx_loader *self, file_field field, tn_bytes *kept) {
  size_t bytes = field.end - field.start;
  char *room = tn_onnx_noted(self, tn_extend(kept, bytes));
  tn_message view;
  if (room && bytes > LONGEST_VIEWED) {
    tn_note(&self->findings, tn_report_read(tn_input_read(&self->file, field.start, room, bytes)));
  } else if (room && tn_note(&self->findings, tn_input_view(&self->file, field.start, bytes, &view))) {
    memcpy(room, view.at, bytes);
  }
}

static void read_initializer(tn_onnx_loader *self, file_field whole, tn_bytes *rest) {
  tn_onnx_stored stored = {0};
  int64_t raw_bytes = -1;
  for (file_field field = {.end = whole.value}; next_field(self, &field, whole.end);) {
    if (field.number == STORED_RAW) {
      stored.offset = field.value;
      raw_bytes = (int64_t)(field.end - field.value);
    } else {
      keep(self, field, rest);
    }
  }
  tn_vector *all = &self->model->initializers;
  if (!tn_onnx_within(self, (int64_t)all->count + 1, TN_ONNX_MOST_INITIALIZERS, "initializers")) return;
  tn_onnx_stored *added = tn_onnx_noted(self, tn_vector_push(all, sizeof stored));
  if (!added) return;
  *added = stored;
  tn_onnx_describe(self, tn_onnx_message_of(rest), raw_bytes, added);
}

// Some exporters store weights in Constant nodes. A large one becomes an initializer, so that it is not held twice.
static bool hoist_constant(tn_onnx_loader *self, file_field node, tn_bytes *rest) {
  file_field tensor = {0}, attribute = {0};
  int attributes = 0;
  for (file_field field = {.end = node.value}; next_field(self, &field, node.end);) {
    if (field.number == NODE_ATTRIBUTES) attribute = field, attributes++;
    if (field.number != NODE_ATTRIBUTES) keep(self, field, rest);
  }
  tn_message others = tn_onnx_message_of(rest), domain = tn_field(others, NODE_DOMAIN);
  if (attributes != 1 || tn_remaining(&domain) || tn_count_fields(others, NODE_OUTPUTS) != 1 ||
      strcmp(tn_onnx_name(self, tn_field(others, NODE_TYPE)), "Constant") != 0)
    return false;
  for (file_field field = {.end = attribute.value}; next_field(self, &field, attribute.end);) {
    if (field.number == TN_ONNX_TENSOR + 1) tensor = field;
  }
  const char *name = tn_onnx_name(self, tn_field(others, NODE_OUTPUTS));
  if (!tensor.number) return false;
  read_initializer(self, tensor, tn_emptied(rest));
  if (!tn_onnx_is_sound(self)) return false;
  tn_onnx_stored *added = tn_onnx_initializer_at(self->model, self->model->initializers.count - 1);
  added->name = name;
  return added->was_a_node = true;
}

static void read_graph(tn_onnx_loader *self, file_field graph) {
  tn_bytes rest = {0};
  for (file_field field = {.end = graph.value}; next_field(self, &field, graph.end);) {
    if (field.number == GRAPH_INITIALIZERS) {
      read_initializer(self, field, tn_emptied(&rest));
    } else if (field.number != GRAPH_NODES || field.end - field.value < SMALLEST_HOISTED ||
               !hoist_constant(self, field, tn_emptied(&rest))) {
      keep(self, field, &self->model->body);
    }
  }
  tn_bytes_free(&rest);
}

void tn_onnx_read_outline(tn_onnx_loader *self) {
  if (self->file.bytes > INT32_MAX) {
    tn_note_fault(&self->findings, "it has over 2 GiB, which an ONNX file cannot; larger models use external data");
  }
  bool has_graph = false;
  for (file_field field = {0}; next_field(self, &field, self->file.bytes);) {
    has_graph |= field.number == MODEL_GRAPH;
    if (field.number == MODEL_GRAPH) {
      read_graph(self, field);
    } else {
      keep(self, field, &self->model->head);
    }
  }
  if (!has_graph) tn_note_fault(&self->findings, "it has no graph, so it is no ONNX model");
}
