// The settings in a GGUF file's metadata. They are read as those of a config.json are: a value of another kind is a
// fault.
#ifndef TENUTO_CORE_MODELS_METADATA_H
#define TENUTO_CORE_MODELS_METADATA_H

#include "core/files/file.h"
#include "core/models/config.h"

typedef struct {
  tn_file *file;
  tn_findings *findings;
  const char *prefix;  // of each key, before a dot
} tn_metadata;

// ---- Reading ----

// NULL if there is none.
const tn_metadatum *tn_metadata_find(const tn_metadata *self, const char *key);

// One that is absent gives `usual`, unless that is TN_REQUIRED or NULL. The first reads an array.
double tn_metadata_item(const tn_metadata *self, const char *key, int64_t i, double usual);
double tn_metadata_number(const tn_metadata *self, const char *key, double usual);
int32_t tn_metadata_count(const tn_metadata *self, const char *key, int32_t usual);
tn_chars tn_metadata_text(const tn_metadata *self, const char *key, const char *usual);

// ---- Writing, which does nothing once there is a fault ----

// The dtype is bool, uint32 or float32.
void tn_put_number_as(const tn_metadata *self, const char *key, tn_dtype dtype, double value);

// Returns room for an array, or NULL.
void *tn_put_numbers_as(const tn_metadata *self, const char *key, tn_dtype dtype, int64_t count);

void tn_put_text_as(const tn_metadata *self, const char *key, tn_chars text);

// Returns the first of a list's items, which are adjacent.
int64_t tn_put_list(const tn_metadata *self, const char *key, int64_t count);
void tn_put_item(const tn_metadata *self, int64_t item, tn_chars text);

#endif
