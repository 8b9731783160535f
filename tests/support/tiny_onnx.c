#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/tiny_model.h"

typedef struct {
  size_t bytes;
  unsigned char data[1024];
} message;

static void add_number(message *self, size_t number) {
  for (; number > 127; number >>= 7) self->data[self->bytes++] = (unsigned char)(number | 128);
  self->data[self->bytes++] = (unsigned char)number;
}

static void add_integer(message *self, size_t field, size_t number) {
  add_number(self, field << 3), add_number(self, number);
}

static void add_bytes(message *self, size_t field, const void *data, size_t bytes) {
  add_number(self, field << 3 | 2);
  add_number(self, bytes);
  memcpy(self->data + self->bytes, data, bytes);
  self->bytes += bytes;
}

static void add_text(message *self, size_t field, const char *text) { add_bytes(self, field, text, strlen(text)); }

static void add_message(message *self, size_t field, const message *inner) {
  add_bytes(self, field, inner->data, inner->bytes);
}

// Each letter is a value's name.
static void add_node(message *graph, const char *type, const char *inputs, const char *output) {
  message node = {0};
  for (; *inputs; inputs++) add_bytes(&node, 1, inputs, 1);
  add_text(&node, 2, output);
  add_text(&node, 4, type);
  add_message(graph, 1, &node);
}

static void add_weight(message *graph, const char *name, int rank, const float *values) {
  message tensor = {0};
  for (int axis = 0; axis < rank; axis++) add_integer(&tensor, 1, 2);
  add_integer(&tensor, 2, 1);
  add_text(&tensor, 8, name);
  add_bytes(&tensor, 9, values, sizeof *values << rank);
  add_message(graph, 5, &tensor);
}

static void add_port(message *graph, size_t field, const char *name, size_t elements, const message *shape) {
  message port = {0}, type = {0}, tensor = {0};
  add_integer(&tensor, 1, elements);
  if (shape) add_message(&tensor, 2, shape);
  add_message(&type, 1, &tensor);
  add_text(&port, 1, name);
  add_message(&port, 2, &type);
  add_message(graph, field, &port);
}

void write_tiny_onnx(const char *path) {
  message model = {0}, graph = {0}, opset = {0}, shape = {0}, rows = {0}, columns = {0};
  add_node(&graph, "MatMul", "aw", "p");
  add_node(&graph, "Add", "pb", "s");
  add_node(&graph, "Relu", "s", "y");
  add_node(&graph, "NonZero", "y", "n");
  add_node(&graph, "Size", "n", "k");
  add_weight(&graph, "w", 2, (const float[]){1, 2, 3, -4});
  add_weight(&graph, "b", 1, (const float[]){0.5F, 0});
  add_text(&rows, 2, "rows");
  add_integer(&columns, 1, 2);
  add_message(&shape, 1, &rows);
  add_message(&shape, 1, &columns);
  add_port(&graph, 11, "a", 1, &shape);
  add_port(&graph, 12, "y", 1, &shape);
  add_port(&graph, 12, "k", 7, NULL);
  add_integer(&opset, 2, 17);
  add_integer(&model, 1, 8);
  add_message(&model, 7, &graph);
  add_message(&model, 8, &opset);
  FILE *file = fopen(path, "w");
  if (!file || fwrite(model.data, model.bytes, 1, file) != 1 || fclose(file)) abort();
}
