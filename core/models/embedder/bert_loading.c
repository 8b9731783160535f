// Reads BERT's config.json and its weights, under the names that transformers has for them.
#include <stdio.h>

#include "core/models/embedder/bert.h"
#include "core/models/progress.h"

// The usual values are those of BERT's base model, as in transformers.
void tn_bert_configure(tn_bert *self, tn_findings *findings, const tn_json_node *config) {
  bool is_bert =
      !tn_choice_in(findings, config, "model_type", NULL, TN_CHOICES("bert", "roberta", "xlm-roberta", "camembert"));
  self->activation =
      tn_choice_in(findings, config, "hidden_act", "gelu", TN_CHOICES("gelu", "gelu_new", "gelu_pytorch_tanh", "relu"));
  tn_choice_in(findings, config, "position_embedding_type", "absolute", TN_CHOICES("absolute"));
  if (tn_flag_in(findings, config, "is_decoder", false)) tn_note_unsupported(findings, "is_decoder");
  if (tn_member(config, "auto_map")->kind) tn_note_unsupported(findings, "a model with code of its own (auto_map)");
  if (tn_member(config, "quantization_config")->kind) tn_note_unsupported(findings, "a quantization_config");
  if (!tn_is_usable(findings)) return;
  self->vocabulary_size = tn_count_in(findings, config, "vocab_size", 30522);
  self->position_count = tn_count_in(findings, config, "max_position_embeddings", 512);
  self->type_count = tn_count_in(findings, config, "type_vocab_size", 2);
  self->width = tn_count_in(findings, config, "hidden_size", 768);
  self->inner_width = tn_count_in(findings, config, "intermediate_size", 3072);
  self->heads = tn_count_in(findings, config, "num_attention_heads", 12);
  self->depth = tn_count_in(findings, config, "num_hidden_layers", 12);
  self->epsilon = tn_number_in(findings, config, "layer_norm_eps", 1e-12);
  self->padding_id = is_bert ? -1 : tn_count_in(findings, config, "pad_token_id", 1);
  if (self->depth > TN_MOST_LAYERS) tn_note_fault(findings, "it has more than %d layers", TN_MOST_LAYERS);
  if (!self->width || !self->heads || self->width % self->heads) {
    tn_note_fault(findings, "%d heads cannot share a hidden_size of %d", self->heads, self->width);
  }
  if (tn_bert_longest(self) < 1 || !self->type_count)
    tn_note_fault(findings, "it has no positions, or no types of token");
  if (!(self->epsilon >= 0 && self->epsilon <= 1)) tn_note_fault(findings, "its layer_norm_eps is %g", self->epsilon);
}

typedef struct {
  const tn_bert *model;
  tn_weights *weights;
  const char *owner;  // a model that was saved with a head has the encoder under its own name
  bool is_greek;      // the first checkpoints call a norm's tensors gamma and beta
} checkpoint;

// ---- As they are stored ----

static tn_bert_norm stored_norm(const checkpoint *self, const char *module) {
  int64_t width = self->model->width;
  tn_tensor *weight = tn_stored_weight(self->weights, module, self->is_greek ? "gamma" : "weight", TN_LIST(width));
  return (tn_bert_norm){weight,
                        tn_stored_weight(self->weights, module, self->is_greek ? "beta" : "bias", TN_LIST(width))};
}

static tn_tensor *stored_table(const checkpoint *self, const char *module, int64_t rows) {
  return tn_stored_weight(self->weights, module, "weight", TN_LIST(rows, self->model->width));
}

static tn_tensor *joined_projections(const checkpoint *self, const char *part, tn_list shape) {
  static const char *const modules[] = {"attention.self.query", "attention.self.key", "attention.self.value"};
  tn_tensor *parts[3];
  for (int i = 0; i < 3; i++) parts[i] = tn_stored_weight(self->weights, modules[i], part, shape);
  return parts[2] ? tn_concat((tn_tensors){parts, 3}, 0) : NULL;
}

static tn_bert_layer stored_layer(const checkpoint *self, int32_t number) {
  int64_t width = self->model->width, inner_width = self->model->inner_width;
  snprintf(self->weights->prefix, sizeof self->weights->prefix, "%sencoder.layer.%d.", self->owner, number);
  tn_bert_layer layer = {0};
  layer.attention_in.weight = joined_projections(self, "weight", TN_LIST(width, width));
  layer.attention_in.bias = joined_projections(self, "bias", TN_LIST(width));
  layer.attention_out = tn_stored_linear(self->weights, "attention.output.dense", width, width, true);
  layer.attention_norm = stored_norm(self, "attention.output.LayerNorm");
  layer.up = tn_stored_linear(self->weights, "intermediate.dense", width, inner_width, true);
  layer.down = tn_stored_linear(self->weights, "output.dense", inner_width, width, true);
  layer.output_norm = stored_norm(self, "output.LayerNorm");
  return layer;
}

// ---- As they are kept ----

static tn_bert_norm keep_norm(tn_weights *weights, tn_bert_norm stored) {
  return (tn_bert_norm){tn_keep_floats(weights, stored.weight), tn_keep_floats(weights, stored.bias)};
}

static tn_bert_layer keep_layer(tn_weights *weights, const tn_bert_layer *stored) {
  return (tn_bert_layer){tn_keep_linear(weights, stored->attention_in), tn_keep_linear(weights, stored->attention_out),
                         tn_keep_linear(weights, stored->up),           tn_keep_linear(weights, stored->down),
                         keep_norm(weights, stored->attention_norm),    keep_norm(weights, stored->output_norm)};
}

// Balances the two linear layers that follow a norm, and returns what the whole makes of the sample.
static tn_tensor *balance(const tn_bert *self, tn_bert_layer *layer, tn_tensor *x) {
  layer->attention_in = tn_balanced(layer->attention_in, x);
  x = tn_astype(tn_bert_attend(self, layer, x, &tn_absent), TN_F32);
  layer->up = tn_balanced(layer->up, x);
  return tn_astype(tn_bert_feed_forward(self, layer, x), TN_F32);
}

// Returns what they make of the sample.
static tn_tensor *take_embeddings(tn_bert *model, const checkpoint *self, tn_tensor *sample) {
  snprintf(self->weights->prefix, sizeof self->weights->prefix, "%sembeddings.", self->owner);
  model->words = stored_table(self, "word_embeddings", model->vocabulary_size);
  tn_tensor *positions = stored_table(self, "position_embeddings", model->position_count);
  tn_tensor *types = stored_table(self, "token_type_embeddings", model->type_count);
  model->first_norm = stored_norm(self, "LayerNorm");
  if (!tn_is_usable(self->weights->findings)) return NULL;
  model->positions = tn_add(tn_astype(positions, TN_F32), tn_select(types, 0, 0));
  if (!model->positions || !sample) return NULL;
  if (sample != &tn_absent) sample = tn_astype(tn_bert_embed(model, sample), TN_F32);
  model->words = tn_keep_matrix(self->weights, model->words);
  model->positions = tn_keep_floats(self->weights, model->positions);
  model->first_norm = keep_norm(self->weights, model->first_norm);
  return sample;
}

void tn_bert_take_weights(tn_bert *self, tn_weights *weights, tn_tensor *sample) {
  checkpoint stored = {self, weights, .owner = ""};
  for (int64_t i = 0; i < tn_file_count(weights->file); i++) {
    tn_chars name = tn_chars_of(tn_file_name(weights->file, i));
    if (tn_starts_with(name, tn_chars_of("bert.embeddings."))) stored.owner = "bert.";
    if (tn_starts_with(name, tn_chars_of("roberta.embeddings."))) stored.owner = "roberta.";
    if (strstr(name.at, "embeddings.LayerNorm.gamma")) stored.is_greek = true;
  }
  if (!tn_note(weights->findings, tn_report_progress("load", 0, self->depth + 1))) return;
  tn_tensor *x = take_embeddings(self, &stored, sample);
  size_t watermark = tn_temporaries_watermark();
  for (int32_t i = 0; x && i < self->depth && tn_is_usable(weights->findings); i++) {
    if (!tn_note(weights->findings, tn_report_progress("load", i + 1, self->depth + 1))) return;
    tn_bert_layer layer = stored_layer(&stored, i);
    if (x != &tn_absent && tn_is_usable(weights->findings)) x = balance(self, &layer, x);
    self->layers[i] = keep_layer(weights, &layer);
    x = x == &tn_absent ? (tn_temporaries_release(watermark), x) : tn_keep_only(watermark, x);
  }
  if (!x) tn_note(weights->findings, tn_failure());
  if (tn_is_usable(weights->findings))
    tn_note(weights->findings, tn_report_progress("load", self->depth + 1, self->depth + 1));
}
