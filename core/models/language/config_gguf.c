// A decoder's settings as GGUF's metadata. What that leaves out is as llama.cpp takes it.
#include <math.h>

#include "core/models/language/decoder.h"
#include "core/models/metadata.h"

enum { GEMMA3_27B_DEPTH = 62, GEMMA3_PERIOD = 6 };

static const char *const architectures[] = {"gpt2", "llama", "qwen2", "qwen3", "gemma3"};
static const char pattern_key[] = "attention.sliding_window_pattern";

static const char *epsilon_key(const tn_decoder *self) {
  return self->family == TN_GPT2 ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon";
}

// Files do not say that the largest Gemma 3 scales its scores otherwise.
static double implied_scale(const tn_decoder *self) {
  bool is_largest_gemma = self->family == TN_GEMMA3 && self->depth == GEMMA3_27B_DEPTH && self->heads;
  return 1 / sqrt(is_largest_gemma ? (double)self->width / self->heads : self->head_width);
}

// ---- Reading ----

static void expect_none(const tn_metadata *metadata, const char *key) {
  if (tn_metadata_number(metadata, key, 0) != 0)
    tn_note_unsupported(metadata->findings, "%s.%s", metadata->prefix, key);
}

static void read_rope(tn_decoder *self, const tn_metadata *metadata) {
  tn_rope_form *rope = &self->ropes[TN_SEES_ALL];
  self->interleaves_rope = self->family == TN_LLAMA;
  self->rope_width = tn_metadata_count(metadata, "rope.dimension_count", self->head_width);
  rope->base = tn_metadata_number(metadata, "rope.freq_base", 1e4);
  tn_chars scaling = tn_metadata_text(metadata, "rope.scaling.type", "linear");
  double factor =
      tn_metadata_number(metadata, "rope.scaling.factor", tn_metadata_number(metadata, "rope.scale_linear", 1));
  rope->factor = tn_spells(scaling, "linear") && factor != 0 ? factor : 1;
  if (!tn_spells(scaling, "linear") && !tn_spells(scaling, "none"))
    tn_note_unsupported(metadata->findings, "the rope scaling \"%.60s\"", scaling.at);
  if (tn_metadata_number(metadata, "rope.scaling.attn_factor", 1) != 1)
    tn_note_unsupported(metadata->findings, "%s.rope.scaling.attn_factor", metadata->prefix);
}

static void read_windows(tn_decoder *self, const tn_metadata *metadata) {
  self->window = tn_metadata_count(metadata, "attention.sliding_window", 0);
  self->ropes[TN_SEES_WINDOW] = (tn_rope_form){tn_metadata_number(metadata, "rope.freq_base_swa", 1e4), .factor = 1};
  const tn_metadatum *pattern = tn_metadata_find(metadata, pattern_key);
  bool is_listed = pattern && pattern->is_array;
  int32_t period = is_listed ? 0 : tn_metadata_count(metadata, pattern_key, GEMMA3_PERIOD);
  for (int32_t i = 0; self->window && i < self->depth && i < TN_MOST_LAYERS; i++) {
    bool slides = is_listed ? tn_metadata_item(metadata, pattern_key, i, 0) != 0 : !period || (i + 1) % period;
    self->layers[i].reach = slides ? TN_SEES_WINDOW : TN_SEES_ALL;
  }
}

static bool read_family(tn_decoder *self, tn_findings *findings, tn_file *listing, const char **name) {
  tn_chars given = tn_metadata_text(&(tn_metadata){listing, findings, "general"}, "architecture", NULL);
  for (self->family = 0; self->family <= TN_GEMMA3; self->family++) {
    if (tn_spells(given, *name = architectures[self->family])) return true;
  }
  return tn_note_unsupported(findings, "the architecture \"%.60s\"", given.at), false;
}

void tn_configure_from_gguf(tn_decoder *self, tn_findings *findings, tn_file *listing) {
  tn_metadata metadata = {listing, findings, NULL};
  if (!read_family(self, findings, listing, &metadata.prefix)) return;
  const tn_listed *tokens = tn_listed_as(listing, "token_embd.weight");
  self->vocabulary_size = tokens && tokens->rank && tokens->sizes[0] <= INT32_MAX ? (int32_t)tokens->sizes[0] : 1;
  self->has_output = tn_listed_as(listing, "output.weight");
  self->context_length = tn_metadata_count(&metadata, "context_length", TN_REQUIRED);
  self->width = tn_metadata_count(&metadata, "embedding_length", TN_REQUIRED);
  self->inner_width = tn_metadata_count(&metadata, "feed_forward_length", TN_REQUIRED);
  self->depth = tn_metadata_count(&metadata, "block_count", TN_REQUIRED);
  self->heads = tn_metadata_count(&metadata, "attention.head_count", TN_REQUIRED);
  self->key_heads = tn_metadata_count(&metadata, "attention.head_count_kv", self->heads);
  int32_t share = self->heads ? self->width / self->heads : 0;
  self->head_width = tn_metadata_count(&metadata, "attention.key_length", share);
  if (tn_metadata_count(&metadata, "attention.value_length", self->head_width) != self->head_width)
    tn_note_unsupported(findings, "values of another width than the keys");
  self->epsilon = tn_metadata_number(&metadata, epsilon_key(self), TN_REQUIRED);
  self->attention_scale = tn_metadata_number(&metadata, "attention.scale", 0) ?: implied_scale(self);
  if (self->family != TN_GPT2) read_rope(self, &metadata);
  if (self->family == TN_GEMMA3) read_windows(self, &metadata);
  expect_none(&metadata, "expert_count");
  expect_none(&metadata, "attn_logit_softcapping");
  expect_none(&metadata, "final_logit_softcapping");
  if (tn_metadata_number(&metadata, "attention.causal", 1) == 0)
    tn_note_unsupported(findings, "attention that is not causal");
}

// ---- Writing ----

static void put_rope(const tn_decoder *self, const tn_metadata *metadata) {
  const tn_rope_form *rope = &self->ropes[TN_SEES_ALL];
  tn_put_number_as(metadata, "attention.head_count_kv", TN_U32, self->key_heads);
  tn_put_number_as(metadata, "attention.key_length", TN_U32, self->head_width);
  tn_put_number_as(metadata, "attention.value_length", TN_U32, self->head_width);
  tn_put_number_as(metadata, "rope.dimension_count", TN_U32, self->rope_width);
  tn_put_number_as(metadata, "rope.freq_base", TN_F32, rope->base);
  if (tn_linear_scaling_of(rope) == 1) return;
  tn_put_text_as(metadata, "rope.scaling.type", tn_chars_of("linear"));
  tn_put_number_as(metadata, "rope.scaling.factor", TN_F32, rope->factor);
}

static void put_windows(const tn_decoder *self, const tn_metadata *metadata) {
  if (self->ropes[TN_SEES_WINDOW].factor != 1 || self->ropes[TN_SEES_ALL].first_context != 0)
    tn_note_unsupported(metadata->findings, "a scaling of rope that GGUF cannot give to just some layers");
  tn_put_number_as(metadata, "attention.sliding_window", TN_U32, self->window);
  tn_put_number_as(metadata, "rope.freq_base_swa", TN_F32, self->ropes[TN_SEES_WINDOW].base);
  // Only later versions of llama.cpp read a list.
  int32_t period = 1;
  while (period <= self->depth && self->layers[period - 1].reach == TN_SEES_WINDOW) period++;
  bool is_periodic = true;
  for (int32_t i = 0; i < self->depth; i++)
    is_periodic = is_periodic && (self->layers[i].reach == TN_SEES_WINDOW) == ((i + 1) % period != 0);
  if (is_periodic) tn_put_number_as(metadata, pattern_key, TN_U32, period);
  bool *slides = is_periodic ? NULL : tn_put_numbers_as(metadata, pattern_key, TN_BOOL, self->depth);
  for (int32_t i = 0; slides && i < self->depth; i++) slides[i] = self->layers[i].reach == TN_SEES_WINDOW;
}

void tn_put_gguf_settings(const tn_decoder *self, tn_findings *findings, tn_file *file) {
  tn_metadata metadata = {file, findings, architectures[self->family]};
  tn_put_text_as(&(tn_metadata){file, findings, "general"}, "architecture", tn_chars_of(metadata.prefix));
  tn_put_number_as(&metadata, "context_length", TN_U32, self->context_length);
  tn_put_number_as(&metadata, "embedding_length", TN_U32, self->width);
  tn_put_number_as(&metadata, "feed_forward_length", TN_U32, self->inner_width);
  tn_put_number_as(&metadata, "block_count", TN_U32, self->depth);
  tn_put_number_as(&metadata, "attention.head_count", TN_U32, self->heads);
  tn_put_number_as(&metadata, epsilon_key(self), TN_F32, self->epsilon);
  if (self->attention_scale != implied_scale(self))
    tn_put_number_as(&metadata, "attention.scale", TN_F32, self->attention_scale);
  if (self->family != TN_GPT2) put_rope(self, &metadata);
  if (self->window) put_windows(self, &metadata);
}
