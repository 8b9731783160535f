// The values of attributes, and the tensors that Constant nodes make of them.
#include "core/models/onnx/loader.h"

static void read_numbers(tn_onnx_loader *self, tn_repeated numbers, bool is_list, tn_onnx_attribute *attribute) {
  int64_t count = tn_count_repeated(numbers);
  if (count < 0 || (count > 1 && !is_list)) return tn_onnx_note_damage(self, "an attribute");
  attribute->count = is_list ? (int32_t)count : 1;  // a writer may leave out a 0
  uint64_t *items = tn_onnx_take(self, attribute->count, sizeof *items);
  attribute->integers = (int64_t *)items;
  for (int64_t i = 0; items && i < count; i++) {
    tn_next_repeated(&numbers, &items[i]);
    if (numbers.width) ((double *)items)[i] = *(float *)&items[i];
  }
}

static void read_texts(tn_onnx_loader *self, tn_message message, bool is_list, tn_onnx_attribute *attribute) {
  uint64_t number = attribute->kind + 1;
  attribute->count = is_list ? (int32_t)tn_count_fields(message, number) : 1;
  const char **texts = tn_onnx_take(self, attribute->count, sizeof *texts);
  attribute->texts = texts;
  for (int32_t i = 0; texts && i < attribute->count; i++) {
    tn_message text;
    size_t bytes = tn_next_of(&message, number, &text) ? tn_remaining(&text) : 0;
    char *copy = tn_onnx_take(self, (int64_t)bytes + 1, 1);
    texts[i] = copy && bytes ? memcpy(copy, text.at, bytes) : "";
  }
}

void tn_onnx_read_attribute(tn_onnx_loader *self, tn_message message, tn_onnx_attribute *attribute) {
  uint64_t number = attribute->kind + 1;
  bool is_list = attribute->kind > TN_ONNX_GRAPH;
  switch (attribute->kind) {
    case TN_ONNX_REAL:
    case TN_ONNX_REALS: return read_numbers(self, (tn_repeated){message, number, .width = 4}, is_list, attribute);
    case TN_ONNX_INTEGER:
    case TN_ONNX_INTEGERS: return read_numbers(self, (tn_repeated){message, number, .width = 0}, is_list, attribute);
    case TN_ONNX_TEXT:
    case TN_ONNX_TEXTS: return read_texts(self, message, is_list, attribute);
    case TN_ONNX_TENSOR: attribute->tensor = tn_onnx_read_tensor(self, tn_field(message, number)); return;
    default: tn_note_unsupported(&self->findings, "the kind of the attribute %.40s", attribute->name);
  }
}

tn_tensor *tn_onnx_constant_of(tn_onnx_loader *self, const tn_onnx_node *node) {
  if (node->attribute_count != 1) return tn_note_fault(&self->findings, "a Constant has to have one attribute"), NULL;
  const tn_onnx_attribute *value = node->attributes;
  if (value->kind == TN_ONNX_TENSOR) return tn_retain(value->tensor);
  bool is_real = value->kind == TN_ONNX_REAL || value->kind == TN_ONNX_REALS;
  if (!is_real && value->kind != TN_ONNX_INTEGER && value->kind != TN_ONNX_INTEGERS)
    return tn_note_unsupported(&self->findings, "Constant with %.40s", value->name), NULL;
  tn_layout layout = {.rank = value->kind > TN_ONNX_GRAPH, .count = value->count, .axes = {{value->count, 1}}};
  tn_tensor *tensor = tn_onnx_noted(self, tn_tensor_on_host(&layout, is_real ? TN_F32 : TN_I64));
  for (int32_t i = 0; tensor && i < value->count; i++) {
    if (is_real) {
      ((float *)tn_data(tensor))[i] = (float)value->reals[i];
    } else {
      ((int64_t *)tn_data(tensor))[i] = value->integers[i];
    }
  }
  return tensor;
}
