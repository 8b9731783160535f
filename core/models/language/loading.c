// Reads a GGUF file, or the folder that transformers saves. All is checked before any weight is read.
#include "core/dispatch/devices.h"
#include "core/files/faults.h"
#include "core/models/language/model.h"
#include "core/models/metadata.h"
#include "core/tensor/deferral.h"

enum { ALL_FLAGS = TENSOR_LANGUAGE_MAPPED | TENSOR_LANGUAGE_NO_CHAT, MOST_END_TOKENS = 256 };

typedef struct {
  tn_language_model *model;
  tn_language_options options;
  tn_model_source source;
  tn_findings findings;
  tn_store store;
} loader;

static void add_end(loader *self, int32_t id) {
  tn_bytes *ends = &self->model->end_ids;
  if (id == TN_NO_TOKEN || !tn_is_sound(&self->findings) || tn_has_id(ends, id)) return;
  if (tn_ids_in(ends).count == MOST_END_TOKENS)
    return tn_note_fault(&self->findings, "it has more than %d end tokens", MOST_END_TOKENS);
  tn_append(ends, &id, sizeof id);
  tn_note(&self->findings, ends->status);
}

static void keep_text(loader *self, tn_bytes *kept, tn_chars text) {
  if (!text.bytes) return;
  tn_append_chars(tn_emptied(kept), text);
  tn_note(&self->findings, kept->status);
}

// The tokenizer has findings of its own, since it gives up on what is unsupported elsewhere.
static void take_tokenizer(loader *self, const tn_findings *own, tn_tokenizer *tokenizer) {
  self->model->tokenizer = tokenizer;
  tn_note_all(&self->findings, own);
}

// ---- GGUF ----

// Some files say "none" with the largest uint32.
static int32_t id_in(const loader *self, const tn_metadata *metadata, const char *key) {
  double id = tn_metadata_number(metadata, key, TN_NO_TOKEN);
  return id >= 0 && id < self->model->tokenizer->token_count ? (int32_t)id : TN_NO_TOKEN;
}

// A file often names only one of its model's end tokens, so the families' own count wherever they are special.
static void read_gguf_tokens(loader *self) {
  static const char *const keys[] = {"eos_token_id", "eot_token_id", "eom_token_id"};
  static const char *const usual[] = {"<|endoftext|>", "<|end_of_text|>", "<|eot_id|>",   "<|eom_id|>",
                                      "<|im_end|>",    "<eos>",           "<end_of_turn>"};
  tn_language_model *model = self->model;
  tn_metadata metadata = {self->store.listing, &self->findings, "tokenizer.ggml"};
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) add_end(self, id_in(self, &metadata, keys[i]));
  for (size_t i = 0; i < sizeof usual / sizeof *usual; i++)
    add_end(self, tn_trie_find(&model->tokenizer->added_spellings, tn_chars_of(usual[i])));
  int32_t start = model->start_id = id_in(self, &metadata, "bos_token_id"), end = id_in(self, &metadata, *keys);
  if (start != TN_NO_TOKEN) keep_text(self, &model->chat.start_token, tn_token_text(model->tokenizer, start));
  if (end != TN_NO_TOKEN) keep_text(self, &model->chat.end_token, tn_token_text(model->tokenizer, end));
}

static void check_gguf(loader *self) {
  tn_open_store(&self->store, &self->source);
  if (!tn_is_sound(&self->findings)) return;
  tn_configure_from_gguf(&self->model->decoder, &self->findings, self->store.listing);
  tn_check_decoder(&self->model->decoder, &self->store);
  if (!tn_is_sound(&self->findings)) return;
  tn_findings own = {0};
  take_tokenizer(self, &own, tn_tokenizer_of_gguf(self->store.listing, &own));
  if (self->model->tokenizer) read_gguf_tokens(self);
  tn_metadata metadata = {self->store.listing, &self->findings, "tokenizer"};
  keep_text(self, &self->model->chat.source, tn_metadata_text(&metadata, "chat_template", ""));
}

// ---- A folder ----

static void with_config(loader *self, const char *file, bool is_required, tn_config_reader *reader) {
  tn_with_config(&self->source, "", file, is_required, &self->findings, reader, self);
}

// Some files say "none" with -1.
static int32_t as_id(loader *self, const tn_json_node *id, const char *key) {
  return !id->kind || (id->kind == TN_JSON_NUMBER && id->number == -1) ? TN_NO_TOKEN
                                                                       : tn_as_count(&self->findings, id, key);
}

static void read_ids(void *context, const tn_json_node *config) {
  loader *self = context;
  const tn_json_node *ends = tn_member(config, "eos_token_id");
  bool is_list = ends->kind == TN_JSON_ARRAY;
  for (uint32_t i = 0; i < (is_list ? ends->count : 1); i++)
    add_end(self, as_id(self, is_list ? &ends->items[i] : ends, "eos_token_id"));
  int32_t start = as_id(self, tn_member(config, "bos_token_id"), "bos_token_id");
  if (start != TN_NO_TOKEN) self->model->start_id = start;
}

static void read_architecture(void *context, const tn_json_node *config) {
  loader *self = context;
  tn_configure_from_json(&self->model->decoder, &self->findings, config);
  read_ids(self, tn_member(config, "text_config"));
  read_ids(self, config);
}

// A token is its text, or an object that holds that.
static void read_token(loader *self, const tn_json_node *config, const char *key, tn_bytes *kept) {
  const tn_json_node *token = tn_member(config, key);
  bool is_object = token->kind == TN_JSON_OBJECT;
  keep_text(self, kept, tn_text_in(&self->findings, is_object ? token : config, is_object ? "content" : key, ""));
}

// A model with several templates names each.
static void read_chat_settings(void *context, const tn_json_node *config) {
  loader *self = context;
  tn_findings *findings = &self->findings;
  read_token(self, config, "bos_token", &self->model->chat.start_token);
  read_token(self, config, "eos_token", &self->model->chat.end_token);
  const tn_json_node *templates = tn_member(config, "chat_template");
  if (templates->kind != TN_JSON_ARRAY)
    return keep_text(self, &self->model->chat.source, tn_text_in(findings, config, "chat_template", ""));
  for (const tn_json_node *each = templates->items; each < templates->items + templates->count; each++) {
    if (tn_spells(tn_text_in(findings, each, "name", NULL), "default"))
      keep_text(self, &self->model->chat.source, tn_text_in(findings, each, "template", NULL));
  }
}

static void read_template_file(loader *self) {
  static const char name[] = "chat_template.jinja", mark[] = "\ufeff";
  tn_path path;
  if (!tn_is_sound(&self->findings) || !tn_source_has(&self->source, "", name) ||
      !tn_note(&self->findings, tn_path_in(&self->source, "", name, &path))) {
    return;
  }
  tn_input input;
  tn_byte_cursor view = {0};
  tensor_status status =
      tn_input_open(&input, path.text, false) ?: tn_input_view(&input, 0, TN_JINJA_LONGEST + 4, &view);
  tn_chars text = {view.at, (size_t)(view.end - view.at)};
  if (tn_note(&self->findings, tn_about_path(name, status)) && text.bytes)
    keep_text(self, &self->model->chat.source,
              tn_after(text, tn_starts_with(text, tn_chars_of(mark)) ? strlen(mark) : 0));
  tn_input_close(&input);
}

// Of two files that say the same thing, the later counts.
static void check_folder(loader *self) {
  tn_language_model *model = self->model;
  with_config(self, "config.json", true, read_architecture);
  with_config(self, "generation_config.json", false, read_ids);
  with_config(self, "special_tokens_map.json", false, read_chat_settings);
  with_config(self, "chat_template.json", false, read_chat_settings);
  with_config(self, "tokenizer_config.json", false, read_chat_settings);
  read_template_file(self);
  if (!tn_is_sound(&self->findings)) return;
  // The weights of a model that is refused need not have been fetched.
  if (tn_is_usable(&self->findings)) {
    tn_open_store(&self->store, &self->source);
    if (tn_is_usable(&self->findings)) tn_check_decoder(&model->decoder, &self->store);
  }
  if (!tn_is_sound(&self->findings)) return;
  if (!tn_is_usable(&self->findings) && !tn_source_has(&self->source, "", "tokenizer.json")) return;
  tn_findings own = {0};
  take_tokenizer(self, &own, tn_tokenizer_load_from(&self->source, "", false, &own));
  if (model->tokenizer && model->chat.end_token.bytes)
    add_end(self, tn_token_id(model->tokenizer, tn_held_by(&model->chat.end_token)));
}

// ---- The whole ----

static tensor_status load(loader *self) {
  tn_language_model *model = self->model;
  (self->source.is_folder ? check_folder : check_gguf)(self);
  if (!(self->options.flags & TENSOR_LANGUAGE_NO_CHAT))
    tn_read_chat_template(&model->chat, model->tokenizer, &self->findings);
  tn_read_decoder(&model->decoder, &self->store, self->options.weights);
  return tn_verdict(&self->findings);
}

static tensor_status check_options(tn_language_options options) {
  if (options.flags & ~(uint32_t)ALL_FLAGS)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the flags %u are unknown", options.flags);
  if (options.cache != TN_NO_DTYPE && options.cache != TN_F32 && !tn_is_half(options.cache)) {
    return tn_fail(TENSOR_ERROR_DTYPE, "the cache can be float32, float16 or bfloat16, and not %s",
                   tn_dtype_name(options.cache));
  }
  return tn_device_check(options.device) ?: tn_check_weights_dtype(options.weights);
}

tn_language_model *tn_language_model_load(const char *source, tn_language_options options) {
  tn_language_model *model = check_options(options) == TENSOR_OK ? tn_allocate(sizeof *model) : NULL;
  if (!model) return NULL;
  memset(model, 0, sizeof *model);
  model->references = 1;
  model->start_id = TN_NO_TOKEN;
  model->decoder.device = options.device;
  model->decoder.cache_dtype = options.cache;
  loader self = {model, options,
                 .store = {&self.findings, options.flags & TENSOR_LANGUAGE_MAPPED,
                           .keeps_as_stored = options.device == TENSOR_CPU && options.weights == TN_NO_DTYPE}};
  size_t watermark = tn_temporaries_watermark();
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tensor_status status = tn_about_path(source, tn_find_source(&self.source, source) ?: load(&self));
  tn_exchange_deferral(deferral);
  tn_temporaries_release(watermark);
  tn_close_store(&self.store);
  tn_memory_trim();  // of the headers, and of the weights as they were stored
  return status == TENSOR_OK ? model : (tn_language_model_release(model), NULL);
}

void tn_language_model_release(tn_language_model *self) {
  if (!self || !tn_reference_drop(&self->references)) return;
  tn_drop_idle_caches(&self->idle);
  tn_free_decoder(&self->decoder);
  tn_free_chat_format(&self->chat);
  tn_tokenizer_free(self->tokenizer);
  tn_bytes_free(&self->end_ids);
  tn_free(self, sizeof *self);
}
