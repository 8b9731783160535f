// Which dtype each matrix of a GGUF file gets. The choices are those of llama-quantize.
#ifndef TENUTO_CORE_MODELS_LANGUAGE_RECIPES_H
#define TENUTO_CORE_MODELS_LANGUAGE_RECIPES_H

#include "core/models/language/decoder.h"

typedef struct {
  const char *name;
  tensor_dtype_t usual;
  int file_type;  // llama.cpp's number for it, or -1
} tn_recipe;

// In either case. NULL with the error set.
const tn_recipe *tn_recipe_named(const char *name);

// For a part of the layer `number`, whose rows have `columns` elements.
tensor_dtype_t tn_dtype_by(const tn_recipe *self, const tn_decoder *model, int32_t number, tn_part part,
                           int64_t columns);

#endif
