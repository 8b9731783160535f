#include "core/models/language/recipes.h"

#include <strings.h>

// llama.cpp has no number for the two types that it keeps for activations, and its Q2_K and Q3_K are mixtures.
static const tn_recipe recipes[] = {
    {"F32", TENSOR_F32, 0},      {"F16", TENSOR_F16, 1},      {"BF16", TENSOR_BF16, 32}, {"Q4_0", TENSOR_Q4_0, 2},
    {"Q4_1", TENSOR_Q4_1, 3},    {"Q5_0", TENSOR_Q5_0, 8},    {"Q5_1", TENSOR_Q5_1, 9},  {"Q8_0", TENSOR_Q8_0, 7},
    {"Q8_1", TENSOR_Q8_1, -1},   {"Q2_K", TENSOR_Q2_K, -1},   {"Q3_K", TENSOR_Q3_K, -1}, {"Q4_K", TENSOR_Q4_K, -1},
    {"Q4_K_S", TENSOR_Q4_K, 14}, {"Q4_K_M", TENSOR_Q4_K, 15}, {"Q5_K", TENSOR_Q5_K, -1}, {"Q5_K_S", TENSOR_Q5_K, 16},
    {"Q5_K_M", TENSOR_Q5_K, 17}, {"Q6_K", TENSOR_Q6_K, 18},   {"Q8_K", TENSOR_Q8_K, -1},
};

const tn_recipe *tn_recipe_named(const char *name) {
  char names[8 * sizeof recipes / sizeof *recipes + 1], *end = names;
  for (size_t i = 0; i < sizeof recipes / sizeof *recipes; i++) {
    if (strcasecmp(recipes[i].name, name) == 0) return &recipes[i];
    end = stpcpy(stpcpy(end, ", "), recipes[i].name);
  }
  return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the recipe \"%.40s\" is none of %s", name, names + 2);
}

// Some layers' values and feed-forward outputs suffer most, and so get more bits.
static tensor_dtype_t in_layer(const tn_recipe *self, int32_t depth, int32_t number, tn_part part) {
  if (part != TN_PART_VALUE && part != TN_PART_QKV && part != TN_PART_DOWN) return self->usual;
  int32_t eighth = depth / 8;
  if (strcmp(self->name, "Q4_K_S") == 0)
    return number < (part == TN_PART_DOWN ? eighth : 4) ? TENSOR_Q5_K : self->usual;
  bool is_chosen = number < eighth || number >= 7 * depth / 8 || (number - eighth) % 3 == 2;
  return strstr(self->name, "_M") && is_chosen ? TENSOR_Q6_K : self->usual;
}

// For rows that do not divide into blocks of 256.
static tensor_dtype_t with_short_blocks(tensor_dtype_t type) {
  switch (type) {
    case TENSOR_Q2_K:
    case TENSOR_Q3_K: return TENSOR_Q4_0;
    case TENSOR_Q4_K: return TENSOR_Q5_0;
    case TENSOR_Q5_K: return TENSOR_Q5_1;
    case TENSOR_Q6_K:
    case TENSOR_Q8_K: return TENSOR_Q8_0;
    default: return type;
  }
}

tensor_dtype_t tn_dtype_by(const tn_recipe *self, const tn_decoder *model, int32_t number, tn_part part,
                           int64_t columns) {
  if (part == TN_PART_POSITIONS || self->usual == TENSOR_F32) return TENSOR_F32;
  if (self->usual == TENSOR_BF16) return TENSOR_BF16;
  if (self->usual == TENSOR_F16 || columns % 32) return TENSOR_F16;
  bool gives_logits = part == (model->has_output ? TN_PART_OUTPUT : TN_PART_TOKENS);
  tensor_dtype_t type =
      gives_logits && !strstr(self->name, "Q8") ? TENSOR_Q6_K : in_layer(self, model->depth, number, part);
  return columns % 256 ? with_short_blocks(type) : type;
}
