// What the steps of a load share. Each notes what it finds wrong, and does nothing once there has been a fault.
#ifndef TENUTO_CORE_MODELS_ONNX_LOADER_H
#define TENUTO_CORE_MODELS_ONNX_LOADER_H

#include "core/files/dictionary.h"
#include "core/files/input.h"
#include "core/models/onnx/model.h"
#include "core/models/onnx/operator.h"
#include "core/models/onnx/protobuf.h"

// The counts of nodes and values are those after functions are inlined.
enum {
  TN_ONNX_MOST_NODES = 250000,
  TN_ONNX_MOST_VALUES = 1000000,
  TN_ONNX_MOST_INITIALIZERS = 20000,
  TN_ONNX_MOST_PORTS = 4096,
  TN_ONNX_MOST_ATTRIBUTES = 256,
  TN_ONNX_DEEPEST = 32,
  TN_ONNX_LONGEST_NAME = 4096,
};

typedef struct {
  tn_onnx_model *model;
  tn_findings findings;
  const char *path;
  tensor_device_t device;
  tn_input file;
  int32_t mark;        // the last that a pass has given to values
  uint64_t bytes;      // of the tensors so far
  tn_arena transient;  // which lasts as long as the load
} tn_onnx_loader;

// ---- loader.c ----

static inline bool tn_onnx_is_sound(const tn_onnx_loader *self) { return tn_is_sound(&self->findings); }

static inline tn_message tn_onnx_message_of(const tn_bytes *bytes) {
  tn_chars held = tn_held_by(bytes);
  return (tn_message){.at = held.at, .end = held.at + held.bytes};
}

// Passes on what an allocation gave, and notes the failure if that is NULL.
void *tn_onnx_noted(tn_onnx_loader *self, void *block);

// Zeros that last as long as the model, or NULL.
void *tn_onnx_take(tn_onnx_loader *self, int64_t count, size_t item_bytes);

// The same, with a copy of a text. It is "" after a fault.
const char *tn_onnx_name(tn_onnx_loader *self, tn_message text);

void tn_onnx_note_damage(tn_onnx_loader *self, const char *what);

// The message, or an empty one if it is damaged.
tn_message tn_onnx_checked(tn_onnx_loader *self, tn_message message, const char *what);

// Whether a count is within its limit.
bool tn_onnx_within(tn_onnx_loader *self, int64_t count, int64_t most, const char *what);

// Calls a function for a graph and for the subgraphs at any depth in it, the inner ones first.
void tn_onnx_each_graph(tn_onnx_graph *graph, void (*visit)(void *context, tn_onnx_graph *graph), void *context);

// Whether a node is that operator of the default domain. It may be NULL.
static inline bool tn_onnx_is(const tn_onnx_node *node, const char *type) {
  return node && node->op && !node->op->domain && strcmp(node->type, type) == 0;
}

// ---- outline.c ----

// Reads all of the file but its initializers' elements.
void tn_onnx_read_outline(tn_onnx_loader *self);

// ---- tensors.c ----

// Describes a tensor, and makes it unless its elements are in a file. `raw_bytes` is how many of those the model's own
// has at `stored->offset`, or -1 if it has none. One of a dtype that is not supported gets TN_NO_DTYPE.
void tn_onnx_describe(tn_onnx_loader *self, tn_message message, int64_t raw_bytes, tn_onnx_stored *stored);

// The tensor of a whole message, which the model holds, or NULL.
tn_tensor *tn_onnx_read_tensor(tn_onnx_loader *self, tn_message message);

void tn_onnx_fetch_initializers(tn_onnx_loader *self);

// ---- reading.c ----

// Makes the graph and the ports from the outline.
void tn_onnx_read_graph(tn_onnx_loader *self);

// ---- ports.c ----

// From a TypeProto. False if that is not a tensor's.
bool tn_onnx_read_port(tn_onnx_loader *loader, tn_message type, tn_onnx_port *port);

// ---- attributes.c ----

// Reads the value of an attribute of any kind but a graph.
void tn_onnx_read_attribute(tn_onnx_loader *self, tn_message message, tn_onnx_attribute *attribute);

// A new reference to the value of a Constant node, or NULL.
tn_tensor *tn_onnx_constant_of(tn_onnx_loader *self, const tn_onnx_node *node);

// ---- ordering.c ----

// Puts each node after those that it depends on, drops those that no output needs, and sets each value's producer.
void tn_onnx_order(tn_onnx_loader *self, tn_onnx_graph *graph);

// Lists what a node's subgraphs use of the graphs around them.
void tn_onnx_find_captures(tn_onnx_loader *self, tn_onnx_node *node);

// For the whole model.
void tn_onnx_count_uses(tn_onnx_loader *self);
void tn_onnx_find_last_uses(tn_onnx_loader *self);

// ---- weights.c ----

// Tells the parameters from the constants, and folds the nodes that only convert or arrange constants.
void tn_onnx_find_constants(tn_onnx_loader *self);

// Puts the parameters and the large constants in the module, on the model's device.
void tn_onnx_place_weights(tn_onnx_loader *self, tn_dtype matrices);

// ---- fusion.c ----

void tn_onnx_fuse(tn_onnx_loader *self);

#endif
