// Reads the folder that sentence-transformers saves. modules.json lists the steps, each with a folder of its own.
#include <math.h>

#include "core/base/arithmetic.h"
#include "core/dispatch/devices.h"
#include "core/files/faults.h"
#include "core/files/sink.h"
#include "core/models/embedder/embedder.h"
#include "core/quant/quantized.h"
#include "core/tensor/deferral.h"

typedef struct {
  tn_embedder *embedder;
  tn_model_source source;
  tn_findings findings;
  tn_weights weights;
  tn_bytes modules;    // the type and the folder of each, with their NULs
  const char *folder;  // of the module that is being read
  const char *file;    // the ONNX file that the source was, or NULL
  bool is_exported;
  int32_t token_width;
  double max_length;
  bool lowercases, truncates_left, pools_prompt;
} loader;

static void with_config(loader *self, const char *file, bool is_required, tn_config_reader *reader) {
  tn_with_config(&self->source, self->folder, file, is_required, &self->findings, reader, self);
}

static void expect_usual(loader *self, const tn_json_node *config, const char *key, const char *usual) {
  tn_choice_in(&self->findings, config, key, usual, TN_CHOICES(usual));
}

// ---- The transformer ----

// An ONNX file serves where the safetensors are missing, or are of another architecture than BERT's.
static void read_architecture(void *context, const tn_json_node *config) {
  loader *self = context;
  tn_findings as_bert = self->findings;
  tn_bert_configure(&self->embedder->encoder, &as_bert, config);
  bool has_weights = tn_source_has(&self->source, self->folder, "model.safetensors") ||
                     tn_source_has(&self->source, self->folder, "model.safetensors.index.json");
  self->is_exported = self->file || (!(has_weights && tn_is_usable(&as_bert) && self->modules.bytes) &&
                                     tn_onnx_is_in(&self->source, self->folder));
  if (self->is_exported) return tn_exported_configure(&self->embedder->exported, &self->findings, config);
  self->findings = as_bert;
  self->token_width = self->embedder->encoder.width;
}

static void read_exported(loader *self) {
  tn_exported *exported = &self->embedder->exported;
  tn_path path;
  if (!tn_is_usable(&self->findings) ||
      (!self->file && !tn_note(&self->findings, tn_onnx_find(&self->source, self->folder, "", &path))))
    return;
  tn_exported_load(exported, &self->findings, self->file ?: path.text, self->weights.device, self->weights.dtype,
                   !self->modules.bytes);
  self->token_width = exported->width;
}

static void read_transformer_settings(void *context, const tn_json_node *config) {
  static const char *const unsupported[] = {"processing_kwargs", "query_length",   "document_length",
                                            "query_expansion",   "tokenizer_args", "processor_kwargs",
                                            "config_args",       "config_kwargs"};
  loader *self = context;
  self->max_length = tn_count_in(&self->findings, config, "max_seq_length", 0);
  self->lowercases = tn_flag_in(&self->findings, config, "do_lower_case", false);
  expect_usual(self, config, "transformer_task", "feature-extraction");
  expect_usual(self, config, "module_output_name", "token_embeddings");
  for (size_t i = 0; i < sizeof unsupported / sizeof *unsupported; i++) {
    const tn_json_node *value = tn_member(config, unsupported[i]);
    if (value->kind && (value->kind != TN_JSON_OBJECT || value->count))
      tn_note_unsupported(&self->findings, "%s", unsupported[i]);
  }
}

// Early versions named the file after the architecture.
static const char *settings_file(const loader *self) {
  static const char *const names[] = {"sentence_bert_config.json",       "sentence_roberta_config.json",
                                      "sentence_distilbert_config.json", "sentence_camembert_config.json",
                                      "sentence_albert_config.json",     "sentence_xlm-roberta_config.json",
                                      "sentence_xlnet_config.json"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    if (tn_source_has(&self->source, self->folder, names[i])) return names[i];
  }
  return names[0];
}

static void read_tokenizer_settings(void *context, const tn_json_node *config) {
  loader *self = context;
  if (self->max_length == 0) self->max_length = tn_number_in(&self->findings, config, "model_max_length", INFINITY);
  self->truncates_left = tn_choice_in(&self->findings, config, "truncation_side", "right", TN_CHOICES("right", "left"));
  if (!(self->max_length >= 1)) tn_note_fault(&self->findings, "its model_max_length is %g", self->max_length);
}

// The special tokens are in every text, and have the largest activations. Absent if nothing is quantized.
static tn_tensor *sample_for_quantizing(const loader *self) {
  if (!tn_block_type_in(self->weights.dtype)) return &tn_absent;
  tn_tensor *ids =
      tn_encode(self->embedder->tokenizer, tn_chars_of(""), (tn_encode_options){.flags = TENSOR_ENCODE_WHOLE});
  return ids && !ids->layout.count ? &tn_absent : tn_expand_dims(ids, TN_LIST(0));
}

static void read_transformer(loader *self) {
  tn_embedder *embedder = self->embedder;
  with_config(self, "config.json", true, read_architecture);
  with_config(self, settings_file(self), false, read_transformer_settings);
  with_config(self, "tokenizer_config.json", false, read_tokenizer_settings);
  embedder->tokenizer = tn_tokenizer_load_from(&self->source, self->folder, self->lowercases, &self->findings);
  if (embedder->tokenizer) {
    embedder->tokenizer->truncates_left = self->truncates_left;
    embedder->max_length = (int32_t)fmin(
        self->max_length, self->is_exported ? embedder->exported.longest : tn_bert_longest(&embedder->encoder));
  }
  if (self->is_exported) return read_exported(self);
  tn_open_weights(&self->weights, &self->source, self->folder);
  if (tn_is_usable(&self->findings))
    tn_bert_take_weights(&embedder->encoder, &self->weights, sample_for_quantizing(self));
  tn_close_weights(&self->weights);
}

// ---- Pooling ----

static void add_pooling(loader *self, tn_chars name) {
  static const char *const names[] = {"cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"};
  tn_embedder *embedder = self->embedder;
  for (tn_pooling_mode mode = 0; mode < TN_POOLING_MODES && embedder->pooling_count < TN_POOLING_MODES; mode++) {
    if (tn_spells(name, names[mode])) return (void)(embedder->poolings[embedder->pooling_count++] = mode);
  }
  tn_note_unsupported(&self->findings, "the pooling_mode \"%.60s\"", name.at);
}

static void read_pooling(void *context, const tn_json_node *config) {
  static const char *const switches[] = {"pooling_mode_cls_token",           "pooling_mode_max_tokens",
                                         "pooling_mode_mean_tokens",         "pooling_mode_mean_sqrt_len_tokens",
                                         "pooling_mode_weightedmean_tokens", "pooling_mode_lasttoken"};
  loader *self = context;
  tn_embedder *embedder = self->embedder;
  const tn_json_node *modes = tn_member(tn_as_object(&self->findings, config, "config.json"), "pooling_mode");
  if (modes->kind == TN_JSON_ARRAY) {
    for (uint32_t i = 0; i < modes->count; i++)
      add_pooling(self, tn_as_text(&self->findings, &modes->items[i], modes->key));
  } else if (modes->kind) {
    add_pooling(self, tn_as_text(&self->findings, modes, modes->key));
  }
  for (tn_pooling_mode mode = 0; !modes->kind && mode < TN_POOLING_MODES; mode++) {
    if (tn_flag_in(&self->findings, config, switches[mode], false))
      embedder->poolings[embedder->pooling_count++] = mode;
  }
  if (!embedder->pooling_count) embedder->poolings[embedder->pooling_count++] = TN_POOL_MEAN;
  embedder->width = (int64_t)embedder->pooling_count * self->token_width;
  self->pools_prompt = tn_flag_in(&self->findings, config, "include_prompt", true);
}

// ---- What follows it ----

static tn_head_step *add_head_step(loader *self, const tn_json_node *config) {
  expect_usual(self, config, "module_input_name", "sentence_embedding");
  expect_usual(self, config, "module_output_name", "sentence_embedding");
  return &self->embedder->head[self->embedder->head_count++];
}

static void read_normalize(void *context, const tn_json_node *config) { add_head_step(context, config); }

static void read_dense(void *context, const tn_json_node *config) {
  static const char tanh_name[] = "torch.nn.modules.activation.Tanh";
  loader *self = context;
  tn_findings *findings = &self->findings;
  tn_head_step *step = add_head_step(self, config);
  step->has_tanh = !tn_choice_in(findings, config, "activation_function", tanh_name,
                                 TN_CHOICES(tanh_name, "torch.nn.modules.linear.Identity"));
  if (tn_flag_in(findings, config, "use_residual", false)) tn_note_unsupported(findings, "use_residual");
  int32_t outputs = tn_count_in(findings, config, "out_features", TN_REQUIRED);
  bool has_bias = tn_flag_in(findings, config, "bias", true);
  tn_open_weights(&self->weights, &self->source, self->folder);
  step->linear = tn_keep_linear(&self->weights,
                                tn_stored_linear(&self->weights, "linear", self->embedder->width, outputs, has_bias));
  tn_close_weights(&self->weights);
  self->embedder->width = outputs;
}

// ---- The whole ----

// Its Python module has changed between versions, and its class has not.
static const char *class_of(const char *type) {
  return tn_starts_with(tn_chars_of(type), tn_chars_of("sentence_transformers.")) ? strrchr(type, '.') + 1 : type;
}

static void read_module(loader *self, uint32_t position, const char *type) {
  bool is_in_head = position > 1 && self->embedder->head_count < TN_MOST_HEAD_STEPS;
  const char *class = class_of(type);
  if (position == 0 && strcmp(class, "Transformer") == 0) return read_transformer(self);
  if (position == 1 && strcmp(class, "Pooling") == 0) return with_config(self, "config.json", true, read_pooling);
  if (is_in_head && strcmp(class, "Dense") == 0) return with_config(self, "config.json", true, read_dense);
  if (is_in_head && strcmp(class, "Normalize") == 0) return with_config(self, "config.json", false, read_normalize);
  tn_note_unsupported(&self->findings, "\"%.60s\" as module %u", class, position);
}

static void copy_modules(void *context, const tn_json_node *modules) {
  loader *self = context;
  modules = tn_as_array(&self->findings, modules, "modules.json");
  if (!modules->count) tn_note_fault(&self->findings, "it lists no modules");
  for (uint32_t i = 0; i < modules->count; i++) {
    const char *type = tn_text_in(&self->findings, &modules->items[i], "type", NULL).at;
    const char *folder = tn_text_in(&self->findings, &modules->items[i], "path", NULL).at;
    tn_append(&self->modules, type, strlen(type) + 1);
    tn_append(&self->modules, folder, strlen(folder) + 1);
  }
  tn_note(&self->findings, self->modules.status);
}

static void read_prompt(void *context, const tn_json_node *config) {
  loader *self = context;
  tn_findings *findings = &self->findings;
  tn_embedder *embedder = self->embedder;
  expect_usual(self, config, "model_type", "SentenceTransformer");
  tn_chars name = tn_text_in(findings, config, "default_prompt_name", "");
  if (name.bytes)
    tn_append_chars(&embedder->prompt, tn_text_in(findings, tn_object_in(findings, config, "prompts"), name.at, NULL));
  tn_note(findings, embedder->prompt.status);
  if (embedder->prompt.bytes && !self->pools_prompt)
    tn_note_unsupported(findings, "a prompt that is left out of the pooling");
  embedder->width = tn_smaller(embedder->width, tn_count_in(findings, config, "truncate_dim", 0) ?: INT32_MAX);
}

// Steps up from an ONNX file to its model's folder, which is its own or the one around that. An export may have a copy
// of the tokenizer beside it, and still be pooled as the outer folder says.
static tensor_status find_folder(loader *self, const char *file) {
  if (strcmp(strrchr(file, '.') ?: "", ".onnx") != 0)
    return tn_malformed("it is a file, and an embedder is a sentence-transformers folder");
  self->file = file;
  self->source.is_folder = true;
  TN_TRY(tn_path_beside(self->source.path.text, file, "."));
  if (tn_source_has(&self->source, "", "modules.json")) return TENSOR_OK;
  bool has_tokenizer = tn_source_has(&self->source, "", "tokenizer.json");
  TN_TRY(tn_path_beside(self->source.path.text, file, ".."));
  bool stays = has_tokenizer && !tn_source_has(&self->source, "", "modules.json");
  return stays ? tn_path_beside(self->source.path.text, file, ".") : TENSOR_OK;
}

// Exports for the web leave out modules.json. Such a model is used as most are: the mean, scaled to a length of 1.
static tensor_status load_bare_export(loader *self) {
  tn_embedder *embedder = self->embedder;
  read_transformer(self);
  embedder->width = self->token_width;
  if (!embedder->exported.is_pooled)
    embedder->poolings[embedder->pooling_count++] = TN_POOL_MEAN, embedder->head_count++;
  return tn_verdict(&self->findings);
}

static tensor_status load(loader *self, const char *source) {
  if (!self->source.is_folder) TN_TRY(find_folder(self, source));
  if (!tn_source_has(&self->source, "", "modules.json") && (self->file || tn_onnx_is_in(&self->source, "")))
    return load_bare_export(self);
  with_config(self, "modules.json", true, copy_modules);
  uint32_t position = 0;
  for (size_t offset = 0; offset < self->modules.bytes && tn_is_sound(&self->findings); position++) {
    const char *type = self->modules.data + offset;
    self->folder = type + strlen(type) + 1;
    offset += strlen(type) + strlen(self->folder) + 2;
    read_module(self, position, type);
  }
  if (position == 1) tn_note_unsupported(&self->findings, "a model with no Pooling");
  self->folder = "";
  with_config(self, "config_sentence_transformers.json", false, read_prompt);
  return tn_verdict(&self->findings);
}

tn_embedder *tn_embedder_load(const char *source, tensor_device_t device, tn_dtype weights) {
  if (tn_device_check(device) != TENSOR_OK || tn_check_weights_dtype(weights) != TENSOR_OK) return NULL;
  tn_embedder *embedder = tn_allocate(sizeof *embedder);
  if (!embedder) return NULL;
  *embedder = (tn_embedder){.device = device};
  loader self = {embedder, .weights = {device, weights, &self.findings, .held = &embedder->tensors}, .folder = ""};
  size_t watermark = tn_temporaries_watermark();
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tensor_status status = tn_about_path(source, tn_find_source(&self.source, source) ?: load(&self, source));
  tn_exchange_deferral(deferral);
  tn_temporaries_release(watermark);
  tn_bytes_free(&self.modules);
  return status == TENSOR_OK ? embedder : (tn_embedder_free(embedder), NULL);
}

void tn_embedder_free(tn_embedder *self) {
  if (!self) return;
  tn_release_held(&self->tensors);
  tn_onnx_release(self->exported.model);
  tn_tokenizer_free(self->tokenizer);
  tn_bytes_free(&self->prompt);
  tn_free(self, sizeof *self);
}
