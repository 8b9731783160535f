// Where a model is: a file, a folder, or a Hugging Face name, which is looked up in the cache that `hf download` fills.
#ifndef TENUTO_CORE_MODELS_SOURCE_H
#define TENUTO_CORE_MODELS_SOURCE_H

#include <limits.h>

#include "core/models/config.h"

typedef struct {
  char text[PATH_MAX];
} tn_path;

typedef struct {
  tn_path path;
  bool is_folder;
  const char *name;  // on the hub, or NULL if the source was a path
} tn_model_source;

// A path that exists comes before a name. `given` has to outlast the source.
tensor_status tn_find_source(tn_model_source *source, const char *given);

// Whether a path that a file gives is relative, and has no "..".
bool tn_stays_inside(const char *folder);

// The path of a file in the source's folder, or in a folder of that, which has to lie inside it and may be "".
tensor_status tn_path_in(const tn_model_source *source, const char *folder, const char *file, tn_path *path);

// Whether there is such a file.
bool tn_source_has(const tn_model_source *source, const char *folder, const char *file);

// As tn_path_in, and fails if there is none.
tensor_status tn_find_in(const tn_model_source *source, const char *folder, const char *file, tn_path *path);

typedef void tn_config_reader(void *context, const tn_json_node *root);

// Hands a JSON file to the reader, unless there has been a fault, and names the file in any that it finds.
// A file that is absent, and not required, holds null.
void tn_with_config(const tn_model_source *source, const char *folder, const char *file, bool is_required,
                    tn_findings *findings, tn_config_reader *reader, void *context);

#endif
