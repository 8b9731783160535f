// Runs a graph's nodes. A value is *known* if it follows from constants and shapes alone. A node whose inputs are all
// known is folded: it runs at once and on the CPU, even while a graph is built.
#ifndef TENUTO_CORE_MODELS_ONNX_INTERPRETER_H
#define TENUTO_CORE_MODELS_ONNX_INTERPRETER_H

#include "core/models/onnx/model.h"
#include "core/models/onnx/operator.h"

typedef struct {
  tn_tensor *tensor;
  bool is_known;
} tn_onnx_slot;

typedef struct tn_onnx_run {
  tn_onnx_model *model;
  tensor_device_t device;
  tn_onnx_slot *slots;              // for each value, with a reference while that lives
  tn_tensor *const *parameters;     // in place of the module's, or NULL
  struct tn_onnx_builder *builder;  // if this run traces a part for another
} tn_onnx_run;

// An operator with no `run` has one of these as its `data`. It reads and sets the slots itself.
typedef struct {
  tensor_status (*run)(tn_onnx_call *call);
} tn_onnx_control;

// ---- interpreter.c ----

// It has to be ended, even after a failure.
tensor_status tn_onnx_begin_run(tn_onnx_run *run, tn_onnx_model *model, tensor_device_t device);
void tn_onnx_end_run(tn_onnx_run *run);

// Gives no reference. TN_ONNX_NO_VALUE gives a NULL tensor.
tensor_status tn_onnx_get(tn_onnx_run *run, int32_t id, tn_onnx_slot *slot);

// It takes a reference of its own. A NULL tensor clears the slot, and TN_ONNX_NO_VALUE is ignored.
void tn_onnx_set(tn_onnx_run *run, int32_t id, tn_onnx_slot slot);

// The tensor of a slot on the run's device, as a temporary or itself.
tn_tensor *tn_onnx_on_device(const tn_onnx_run *run, tn_onnx_slot slot);

// Runs one node as it is, and clears the values that it is the last to use. If it fails, it changes no slot.
tensor_status tn_onnx_run_node(tn_onnx_run *run, const tn_onnx_node *node);

// Gives a slot for each output, with a temporary, and clears all the graph's values. Its inputs have been set.
tensor_status tn_onnx_run_graph(tn_onnx_run *run, tn_onnx_graph *graph, tn_onnx_slot *outputs);

// The failure that ends a compiled part.
tensor_status tn_onnx_ask_for_values(void);

// ---- parts.c ----

// Runs as many nodes from `*position` on as one compiled part can hold, which may be none, and steps over them.
tensor_status tn_onnx_run_part(tn_onnx_run *run, tn_onnx_graph *graph, int32_t *position);

// For a run with a builder: makes a value of the run around it one of the part's inputs.
tensor_status tn_onnx_import(tn_onnx_run *run, int32_t id);

// Tells a builder of a tensor that folding has made, and that its graph will hold.
void tn_onnx_count_held(const tn_onnx_run *run, const tn_tensor *tensor);

void tn_onnx_free_parts(tn_onnx_model *model);

// ---- sequences.c ----

// A slot holds a sequence as an empty tensor that owns it.
bool tn_onnx_is_sequence(const tn_tensor *x);

// For an operator's `data`: its first input is a sequence, or it makes one of tensors, and so is never folded.
extern const char tn_onnx_takes_sequence, tn_onnx_makes_sequence;

#endif
