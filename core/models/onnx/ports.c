// The declared types of a model's inputs and outputs.
#include <inttypes.h>
#include <stdio.h>

#include "core/models/onnx/fields.h"
#include "core/models/onnx/loader.h"

static void read_shape(tn_onnx_loader *loader, tn_message shape, tn_onnx_port *port) {
  int64_t rank = tn_count_fields(shape, SHAPE_AXES);
  tn_onnx_within(loader, rank, TENSOR_MAX_RANK, "axes in a tensor");
  port->rank = (int32_t)rank;
  port->sizes = tn_onnx_take(loader, rank, sizeof *port->sizes);
  port->symbols = tn_onnx_take(loader, rank, sizeof *port->symbols);
  tn_message each;
  for (int axis = 0; port->symbols && tn_next_of(&shape, SHAPE_AXES, &each); axis++) {
    int64_t size = tn_field(each, AXIS_SIZE).at ? tn_integer_field(each, AXIS_SIZE) : -1;
    port->sizes[axis] = size < 0 ? TENSOR_MODEL_UNKNOWN : size;
    port->symbols[axis] = tn_onnx_name(loader, tn_field(each, AXIS_SYMBOL));
  }
}

// An optional tensor counts as one that is always there.
bool tn_onnx_read_port(tn_onnx_loader *loader, tn_message type, tn_onnx_port *port) {
  if (tn_field(type, TYPE_OPTIONAL).at) type = tn_field(tn_field(type, TYPE_OPTIONAL), OPTIONAL_TYPE);
  tn_message tensor = tn_onnx_checked(loader, tn_field(type, TYPE_TENSOR), "a type");
  int64_t elements = tn_integer_field(tensor, TENSOR_TYPE_ELEMENTS);
  if ((port->dtype = tn_onnx_dtype_of(elements)) == TN_NO_DTYPE && elements)
    tn_note_unsupported(&loader->findings, "the dtype %s", tn_onnx_type_name(elements));
  tn_message shape = tn_onnx_checked(loader, tn_field(tensor, TENSOR_TYPE_SHAPE), "a shape");
  port->rank = TENSOR_MODEL_UNKNOWN;
  if (shape.at) read_shape(loader, shape, port);
  return tensor.at || !tn_remaining(&type);
}

static tn_text shape_text(const tn_onnx_port *port) {
  tn_text shape = {"["};
  for (int axis = 0; axis < port->rank; axis++) {
    char size[24] = "?";
    size_t used = strlen(shape.text);
    if (port->sizes[axis] >= 0) snprintf(size, sizeof size, "%" PRId64, port->sizes[axis]);
    snprintf(shape.text + used, sizeof shape.text - used - 1, "%s%s", axis ? ", " : "",
             *port->symbols[axis] ? port->symbols[axis] : size);
  }
  memcpy(shape.text + strlen(shape.text), "]", 2);
  return shape;
}

// Sizes that share a symbol may differ, since exporters give one name to lengths that have nothing in common.
tensor_status tn_onnx_check_input(const tn_onnx_port *port, const tn_tensor *x) {
  if (port->dtype != TN_NO_DTYPE && x->dtype != port->dtype) {
    return tn_fail(TENSOR_ERROR_DTYPE, "the input \"%.200s\" has to be %s, not %s", port->name,
                   tn_dtype_name(port->dtype), tn_dtype_name(x->dtype));
  }
  bool fits = port->rank < 0 || x->layout.rank == port->rank;
  for (int axis = 0; fits && axis < port->rank; axis++)
    fits = port->sizes[axis] < 0 || port->sizes[axis] == tn_size(x, axis);
  if (fits) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the input \"%.200s\" has to be %s, not %s", port->name, shape_text(port).text,
                 tn_shape_text(&x->layout).text);
}

int32_t tn_onnx_input_named(const tn_onnx_model *self, const char *name) {
  const tn_onnx_port *ports = self->ports[TENSOR_MODEL_INPUTS];
  for (int32_t i = 0; i < self->graph.inputs.count; i++) {
    if (strcmp(ports[i].name, name) == 0) return i;
  }
  char names[400] = "";
  for (int32_t i = 0; i < self->graph.inputs.count; i++)
    snprintf(names + strlen(names), sizeof names - strlen(names), "%s\"%s\"", i ? ", " : "", ports[i].name);
  return tn_fail(TENSOR_ERROR_ARGUMENT, "the model has no input \"%.200s\"; it has %s", name, *names ? names : "none"),
         -1;
}
