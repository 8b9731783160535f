// An encoder of any architecture, from the ONNX file that it was exported to.
#ifndef TENUTO_CORE_MODELS_EMBEDDER_EXPORTED_H
#define TENUTO_CORE_MODELS_EMBEDDER_EXPORTED_H

#include "core/models/onnx/model.h"

// All zeros is none.
typedef struct {
  tn_onnx_model *model;
  int32_t output;
  bool is_pooled;  // that output has a vector for each text, and not for each token
  int32_t width, longest;
} tn_exported;

// Reads what config.json says of the width and the positions.
void tn_exported_configure(tn_exported *self, tn_findings *findings, const tn_json_node *config);

// With `may_pool`, it takes the model's own vectors of the texts if it has those.
void tn_exported_load(tn_exported *self, tn_findings *findings, const char *path, tensor_device_t device,
                      tn_dtype weights, bool may_pool);

// As tn_bert_run. It gives float32.
tn_tensor *tn_exported_run(const tn_exported *self, tn_tensor *ids, tn_tensor *mask);

#endif
