// Writes a language model as a GGUF file, which llama.cpp reads too.

#include "core/files/faults.h"
#include "core/files/formats.h"
#include "core/models/language/model.h"
#include "core/models/language/recipes.h"
#include "core/models/metadata.h"
#include "core/models/progress.h"
#include "core/models/tokenizer/gguf_format.h"
#include "core/quant/quantized.h"
#include "core/tensor/deferral.h"

enum { QUANTIZATION_VERSION = 2 };

// ---- Tensors ----

// transformers' Llama turns element i of a head with i + width / 2, and GGUF's turns neighbours.
static tn_tensor *in_rope_order(const tn_decoder *model, tn_part part, tn_tensor *x) {
  if (model->family != TN_LLAMA || model->interleaves_rope || (part != TN_PART_QUERY && part != TN_PART_KEY)) return x;
  tn_shape shape = tn_shape_of(&x->layout);
  x = tn_reshape(tn_expanded(x), TN_LIST(shape.sizes[0] / model->head_width, 2, model->head_width / 2, -1));
  return tn_reshape(tn_transpose(x, 1, 2), tn_sizes(&shape));
}

static tensor_status put_tensor(tn_file *file, const char *name, tn_tensor *x, tensor_dtype_t id) {
  tn_dtype dtype = tn_is_block_type(id) ? tn_dtype_for_blocks((tn_block_type)id) : TN_NO_DTYPE;
  if (!tn_is_block_type(id)) TN_TRY(tn_dtype_from_id(id, false, &dtype));
  if (x && tn_device(x) != TENSOR_CPU) x = tn_to_device(x, TENSOR_CPU);
  x = tn_converted_weight(x, dtype);
  return x ? tn_file_add(file, name, x) : tn_failure();
}

static tensor_status put_part(tn_file *file, const tn_decoder *model, const tn_recipe *recipe, int32_t number,
                              tn_part part) {
  tn_linear_layer own = (number < 0 ? &model->ends : &model->layers[number])->parts[part];
  if (!own.weight || (part == TN_PART_OUTPUT && !model->has_output)) return TENSOR_OK;
  tensor_dtype_t dtype =
      own.weight->layout.rank == 2 ? tn_dtype_by(recipe, model, number, part, tn_size(own.weight, 1)) : TENSOR_F32;
  TN_TRY(put_tensor(file, tn_gguf_name_of(number, part, "weight").text, in_rope_order(model, part, own.weight), dtype));
  if (own.bias == &tn_absent) return TENSOR_OK;
  return put_tensor(file, tn_gguf_name_of(number, part, "bias").text, in_rope_order(model, part, own.bias), TENSOR_F32);
}

static tensor_status put_rope_divisors(tn_file *file, const tn_decoder *model) {
  const tn_rope_form *rope = &model->ropes[TN_SEES_ALL];
  if (!model->has_rope_divisors && rope->first_context == 0) return TENSOR_OK;
  tn_rope_form plain = {rope->base, .factor = tn_linear_scaling_of(rope)};
  tn_tensor *divisors =
      tn_divide(tn_frequencies_of(&plain, model->rope_width / 2), tn_to_device(rope->frequencies, TENSOR_CPU));
  return put_tensor(file, TN_ROPE_DIVISORS, divisors, TENSOR_F32);
}

static tensor_status put_tensors(tn_file *file, const tn_decoder *model, const tn_recipe *recipe) {
  size_t watermark = tn_temporaries_watermark();
  for (int32_t number = -1; number < model->depth; number++) {
    TN_TRY(tn_report_progress("convert", number + 1, model->depth + 1));
    for (tn_part part = 0; part < TN_PARTS; part++) {
      TN_TRY(put_part(file, model, recipe, number, part));
      tn_temporaries_release(watermark);
    }
  }
  return put_rope_divisors(file, model) ?: tn_report_progress("convert", model->depth + 1, model->depth + 1);
}

// ---- Metadata ----

// The first end token is the one that the chat template is given.
static void put_token_ids(const tn_language_model *self, const tn_metadata *metadata) {
  static const char *const end_keys[] = {"eos_token_id", "eot_token_id", "eom_token_id"};
  const tn_tokenizer *tokenizer = self->tokenizer;
  int32_t start = tokenizer->before.count ? *tokenizer->before.items : self->start_id;
  if (start != TN_NO_TOKEN) tn_put_number_as(metadata, "bos_token_id", TN_U32, start);
  int32_t first = self->chat.end_token.bytes ? tn_token_id(tokenizer, tn_held_by(&self->chat.end_token)) : TN_NO_TOKEN;
  size_t count = 0;
  if (first != TN_NO_TOKEN) tn_put_number_as(metadata, end_keys[count++], TN_U32, first);
  tn_ids ends = tn_ids_in(&self->end_ids);
  for (size_t i = 0; i < ends.count && count < sizeof end_keys / sizeof *end_keys; i++) {
    if (ends.items[i] != first) tn_put_number_as(metadata, end_keys[count++], TN_U32, ends.items[i]);
  }
}

static tensor_status put_metadata(const tn_language_model *self, tn_file *file, const tn_recipe *recipe) {
  tn_findings findings = {0};
  tn_put_gguf_settings(&self->decoder, &findings, file);
  tn_metadata general = {file, &findings, "general"};
  tn_put_number_as(&general, "quantization_version", TN_U32, QUANTIZATION_VERSION);
  if (recipe->file_type >= 0) tn_put_number_as(&general, "file_type", TN_U32, recipe->file_type);
  tn_put_vocabulary(&findings, file, self->tokenizer, self->decoder.vocabulary_size);
  put_token_ids(self, &(tn_metadata){file, &findings, "tokenizer.ggml"});
  if (self->chat.source.bytes)
    tn_put_text_as(&(tn_metadata){file, &findings, "tokenizer"}, "chat_template", tn_held_by(&self->chat.source));
  return tn_verdict(&findings);
}

tensor_status tn_language_model_save(const tn_language_model *self, const char *path, const char *recipe_name) {
  const tn_recipe *recipe = tn_recipe_named(recipe_name);
  tn_file *file = recipe ? tn_file_new() : NULL;
  if (!file) return tn_failure();
  tn_file_errno = 0;
  size_t watermark = tn_temporaries_watermark();
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tensor_status status = put_metadata(self, file, recipe) ?: put_tensors(file, &self->decoder, recipe);
  status = status ?: tn_file_save(file, path, (tn_save_options){.format = TN_GGUF});
  tn_exchange_deferral(deferral);
  tn_temporaries_release(watermark);
  tn_file_free(file);
  return status;
}
