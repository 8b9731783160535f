// A loaded ONNX model. Its weights are in a module. The rest never changes, but for the parts that it has compiled.
#ifndef TENUTO_CORE_MODELS_ONNX_MODEL_H
#define TENUTO_CORE_MODELS_ONNX_MODEL_H

#include "core/models/constants.h"
#include "core/models/onnx/graph.h"
#include "core/models/source.h"
#include "core/models/text.h"
#include "core/train/module.h"

// One that is neither a constant nor a weight gets its tensor in each run.
typedef struct {
  const char *name;
  tn_tensor *constant;  // on the CPU
  const char *key;      // of a weight, in the module
  int32_t parameter;    // its position among the parameters, or -1
  tn_dtype widens_to;   // for a matrix that `weights` has narrowed, the file's dtype, and else TN_NO_DTYPE
  bool is_given;        // by the file, or as its graph's input
  int32_t producer;     // the position of its node in its graph, or -1
  int32_t uses, mark;   // for the passes of a load
} tn_onnx_value;

// A TensorProto.
typedef struct {
  const char *name;
  tn_dtype dtype;
  tn_list shape;
  const char *location;  // of its external data, or NULL
  uint64_t offset;       // of its elements, in that file or the model's
  tn_tensor *tensor;     // NULL before it is fetched, and once the module has it
  int32_t value;
  bool was_a_node;  // a Constant, so it is no parameter
} tn_onnx_stored;

static inline uint64_t tn_onnx_stored_bytes(const tn_onnx_stored *stored) {
  uint64_t bytes = (uint64_t)tn_item_bytes(stored->dtype);
  for (int axis = 0; axis < stored->shape.length; axis++) bytes *= (uint64_t)stored->shape.items[axis];
  return bytes;
}

typedef struct {
  tn_references references;
  tn_arena arena;
  tn_onnx_graph graph;
  tn_onnx_port *ports[2];  // by TENSOR_MODEL_INPUTS and TENSOR_MODEL_OUTPUTS
  tn_vector values;        // of tn_onnx_value
  tn_vector initializers;  // of tn_onnx_stored, which are the main graph's
  tn_vector held;          // references to the attributes' tensors
  tn_module *module;
  tn_vector parameters;   // their keys
  const char *first_key;  // of a weight, whose device is the model's
  bool is_random;

  // What a save writes again: the model's fields but for its graph, and that graph's but for its initializers.
  tn_bytes head, body;
  bool names_other_files;  // those do

  _Atomic(bool) is_trained;  // a backward pass has gone through it
  tn_spin_lock lock;         // of the sites
  struct tn_onnx_site *sites;
  int64_t spare_bytes;  // that their older parts hold
} tn_onnx_model;

static inline tn_onnx_value *tn_onnx_value_at(const tn_onnx_model *self, int32_t id) {
  return (tn_onnx_value *)self->values.items + id;
}

static inline tn_onnx_stored *tn_onnx_initializer_at(const tn_onnx_model *self, size_t index) {
  return (tn_onnx_stored *)self->initializers.items + index;
}

static inline int32_t tn_onnx_port_count(const tn_onnx_model *self, int32_t side) {
  return side == TENSOR_MODEL_INPUTS ? self->graph.inputs.count : self->graph.outputs.count;
}

// ---- loading.c ----

// Whether a folder of the source has a model under one of the usual names.
bool tn_onnx_is_in(const tn_model_source *source, const char *folder);

// Finds the model's file: the source itself, or `file` in a folder of it, which may be "" for the usual one.
tensor_status tn_onnx_find(const tn_model_source *source, const char *folder, const char *file, tn_path *path);

// `weights` is the dtype of the matrices. It may stand for a block type, and TN_NO_DTYPE keeps them as they are.
// NULL with the error set.
tn_onnx_model *tn_onnx_load(const char *path, tensor_device_t device, tn_dtype weights);

// NULL is ignored.
void tn_onnx_release(tn_onnx_model *self);

// ---- ports.c ----

// The position of an input, or -1 with the error set.
int32_t tn_onnx_input_named(const tn_onnx_model *self, const char *name);

tensor_status tn_onnx_check_input(const tn_onnx_port *port, const tn_tensor *x);

// ---- running.c ----

// Takes a tensor for each input, of which a missing one is NULL, and gives a temporary for each output.
tensor_status tn_onnx_run_model(tn_onnx_model *self, tn_tensor *const *inputs, tn_tensor **outputs);

// A weight as the module has it now, or NULL with the error set.
tn_tensor *tn_onnx_weight(const tn_onnx_model *self, const char *key);

// ---- saving.c ----

// With `is_external`, or where they would not fit, the initializers go to a new file beside it.
tensor_status tn_onnx_save(const tn_onnx_model *self, const char *path, bool is_external);

#endif
