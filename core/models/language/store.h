// The files that hold a model's tensors: safetensors or GGUF, whole or in parts. They are listed first, so that every
// fault is found before anything is read. Then they are read a little at a time, so that a model that is converted or
// moved is never held twice.
#ifndef TENUTO_CORE_MODELS_LANGUAGE_STORE_H
#define TENUTO_CORE_MODELS_LANGUAGE_STORE_H

#include "core/files/file.h"
#include "core/models/source.h"

// The first three are the caller's to set, and the rest starts as zeros.
typedef struct {
  tn_findings *findings;
  bool maps, keeps_as_stored;
  bool is_gguf;
  tn_file *listing;    // of all the tensors, with the metadata of the first part
  tn_dictionary plan;  // the names that will be taken, in order
  tn_vector parts;
  tn_file *file;
  int64_t taken, fetched;  // of the plan
  int64_t copy;            // the position in it of a tensor that may only repeat the first, or 0
} tn_store;

// Lists a GGUF file and its other parts, or a folder's safetensors. It has to be closed either way.
void tn_open_store(tn_store *self, const tn_model_source *source);
void tn_close_store(tn_store *self);

// NULL if there is none.
const tn_listed *tn_listed_as(const tn_file *listing, const char *name);

// Adds a tensor of floats with that shape to the plan.
void tn_plan_to_take(tn_store *self, const char *name, tn_list shape);

// The next of the plan, as a temporary on the CPU. The first call frees the listing. NULL once there is a fault, and
// tn_absent for the `copy` if it is one.
tn_tensor *tn_take_planned(tn_store *self);

#endif
