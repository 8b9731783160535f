// Takes a model's tensors from its safetensors, in the dtype and on the device that it is to run in.
#ifndef TENUTO_CORE_MODELS_EMBEDDER_WEIGHTS_H
#define TENUTO_CORE_MODELS_EMBEDDER_WEIGHTS_H

#include "core/dispatch/operands.h"
#include "core/files/file.h"
#include "core/models/source.h"
#include "core/quant/quantized.h"

typedef struct {
  tensor_device_t device;
  tn_dtype dtype;  // of the matrices: it may stand for a block type, and TN_NO_DTYPE keeps them as they are stored
  tn_findings *findings;
  tn_vector *held;  // gets a reference to each tensor that is kept
  tn_file *file;
  char prefix[256];  // of each name
} tn_weights;

// x itself, or a temporary of a dtype that may stand for a block type. NULL is passed on.
tn_tensor *tn_converted_weight(tn_tensor *x, tn_dtype dtype);

tensor_status tn_check_weights_dtype(tn_dtype dtype);

// Releases and frees what `held` has got.
void tn_release_held(tn_vector *held);

#define TN_WEIGHTS_INDEX "model.safetensors.index.json"

// Finds a folder's safetensors, or the index of their shards. Returns false unless the findings are usable.
bool tn_find_weights(const tn_model_source *source, const char *folder, tn_findings *findings, tn_path *path,
                     bool *is_sharded);

// Reads the safetensors of a folder, whole or in shards, if the findings are usable. It has to be closed either way.
void tn_open_weights(tn_weights *self, const tn_model_source *source, const char *folder);
void tn_close_weights(tn_weights *self);

// These give NULL once there is a fault.

// The stored tensor "PREFIX MODULE.PART", which has to have that shape.
tn_tensor *tn_stored_weight(tn_weights *self, const char *module, const char *part, tn_list shape);

typedef struct {
  tn_tensor *weight, *bias;
  tn_tensor *input_scale;  // which the input is first multiplied by, or NULL
} tn_linear_layer;

tn_linear_layer tn_stored_linear(tn_weights *self, const char *module, int64_t inputs, int64_t outputs, bool has_bias);

// The same function, in a form that quantizes better for inputs like these, which are [..., inputs].
tn_linear_layer tn_balanced(tn_linear_layer layer, tn_tensor *samples);

// These convert and move tensors, and keep the results. What is not a product's matrix is float32.
tn_tensor *tn_keep_matrix(tn_weights *self, tn_tensor *stored);
tn_tensor *tn_keep_floats(tn_weights *self, tn_tensor *stored);
tn_linear_layer tn_keep_linear(tn_weights *self, tn_linear_layer stored);

static inline tn_tensor *tn_apply_linear(tn_linear_layer layer, tn_tensor *x) {
  return tn_linear(layer.input_scale ? tn_multiply(x, layer.input_scale) : x, layer.weight, layer.bias);
}

#endif
