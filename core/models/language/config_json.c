// A decoder's settings from config.json. What that leaves out is as transformers takes it.
#include <math.h>

#include "core/models/language/decoder.h"

enum {
  QKV_BIASES = 1 << TN_PART_QUERY | 1 << TN_PART_KEY | 1 << TN_PART_VALUE,
  ATTENTION_BIASES = QKV_BIASES | 1 << TN_PART_ATTENTION_OUT,
  FEED_BIASES = 1 << TN_PART_GATE | 1 << TN_PART_UP | 1 << TN_PART_DOWN,
};

// 0 for the heads of the keys, or for their width, means that they follow from the query's.
static const struct {
  int32_t vocabulary_size, context_length, width, inner_width, depth, heads, key_heads, head_width;
} usual_sizes[] = {
    [TN_LLAMA] = {32000, 2048, 4096, 11008, 32, 32, 0, 0},
    [TN_QWEN2] = {151936, 32768, 4096, 22016, 32, 32, 32, 0},
    [TN_QWEN3] = {151936, 32768, 4096, 22016, 32, 32, 32, 128},
    [TN_GEMMA3] = {262208, 131072, 2304, 9216, 26, 8, 4, 256},
};

static void expect_flag(tn_findings *findings, const tn_json_node *config, const char *key, bool usual) {
  if (tn_flag_in(findings, config, key, usual) != usual)
    tn_note_unsupported(findings, "%s: %s", key, usual ? "false" : "true");
}

static void expect_none(tn_findings *findings, const tn_json_node *config, const char *key) {
  if (tn_member(config, key)->kind) tn_note_unsupported(findings, "%s", key);
}

static void read_gpt2(tn_decoder *self, tn_findings *findings, const tn_json_node *config) {
  self->vocabulary_size = tn_count_in(findings, config, "vocab_size", 50257);
  self->context_length = tn_count_in(findings, config, "n_positions", 1024);
  self->width = tn_count_in(findings, config, "n_embd", 768);
  self->inner_width = tn_count_in(findings, config, "n_inner", self->width <= INT32_MAX / 4 ? 4 * self->width : 0);
  self->depth = tn_count_in(findings, config, "n_layer", 12);
  self->heads = self->key_heads = tn_count_in(findings, config, "n_head", 12);
  self->head_width = self->heads ? self->width / self->heads : 0;
  self->epsilon = tn_number_in(findings, config, "layer_norm_epsilon", 1e-5);
  tn_choice_in(findings, config, "activation_function", "gelu_new", TN_CHOICES("gelu_new", "gelu_pytorch_tanh"));
  expect_flag(findings, config, "scale_attn_weights", true);
  expect_flag(findings, config, "scale_attn_by_inverse_layer_idx", false);
  expect_flag(findings, config, "add_cross_attention", false);
}

static void read_sizes(tn_decoder *self, tn_findings *findings, const tn_json_node *config) {
  __auto_type usual = usual_sizes[self->family];
  self->vocabulary_size = tn_count_in(findings, config, "vocab_size", usual.vocabulary_size);
  self->context_length = tn_count_in(findings, config, "max_position_embeddings", usual.context_length);
  self->width = tn_count_in(findings, config, "hidden_size", usual.width);
  self->inner_width = tn_count_in(findings, config, "intermediate_size", usual.inner_width);
  self->depth = tn_count_in(findings, config, "num_hidden_layers", usual.depth);
  self->heads = tn_count_in(findings, config, "num_attention_heads", usual.heads);
  self->key_heads = tn_count_in(findings, config, "num_key_value_heads", usual.key_heads ?: self->heads);
  self->rope_width = self->head_width = tn_count_in(findings, config, "head_dim",
                                                    usual.head_width
                                                        ?: self->heads ? self->width / self->heads
                                                                       : 0);
  self->epsilon = tn_number_in(findings, config, "rms_norm_eps", 1e-6);
}

static void expect_whole_rope(tn_findings *findings, const tn_json_node *settings) {
  if (tn_number_in(findings, settings, "partial_rotary_factor", 1) != 1)
    tn_note_unsupported(findings, "partial_rotary_factor");
}

static tn_rope_form read_rope(tn_findings *findings, const tn_json_node *parameters, double usual_base) {
  enum { PLAIN, LINEAR, LLAMA3 };
  const char *key = tn_member(parameters, "rope_type")->kind ? "rope_type" : "type";
  int scaling = tn_choice_in(findings, parameters, key, "default", TN_CHOICES("default", "linear", "llama3"));
  tn_rope_form rope = {tn_number_in(findings, parameters, "rope_theta", usual_base), .factor = 1};
  expect_whole_rope(findings, parameters);
  if (scaling != PLAIN) rope.factor = tn_as_number(findings, tn_member(parameters, "factor"), "factor");
  if (scaling != LLAMA3) return rope;
  rope.first_context = tn_count_in(findings, parameters, "original_max_position_embeddings", TN_REQUIRED);
  rope.low_turns = tn_as_number(findings, tn_member(parameters, "low_freq_factor"), "low_freq_factor");
  rope.high_turns = tn_as_number(findings, tn_member(parameters, "high_freq_factor"), "high_freq_factor");
  return rope;
}

// Version 5 of transformers renamed rope_scaling, moved the base into it, and gave it a part for each kind of layer.
static void read_ropes(tn_decoder *self, tn_findings *findings, const tn_json_node *config) {
  const tn_json_node *newer = tn_object_in(findings, config, "rope_parameters");
  const tn_json_node *older = tn_object_in(findings, config, "rope_scaling");
  bool is_gemma = self->family == TN_GEMMA3;
  expect_whole_rope(findings, config);
  const tn_json_node *full = older->kind ? older : is_gemma ? tn_object_in(findings, newer, "full_attention") : newer;
  self->ropes[TN_SEES_ALL] =
      read_rope(findings, full, tn_number_in(findings, config, "rope_theta", is_gemma ? 1e6 : 1e4));
  if (!is_gemma) return;
  self->ropes[TN_SEES_WINDOW] = read_rope(findings, tn_object_in(findings, newer, "sliding_attention"),
                                          tn_number_in(findings, config, "rope_local_base_freq", 1e4));
}

static void read_gemma3(tn_decoder *self, tn_findings *findings, const tn_json_node *config) {
  self->attention_scale = 1 / sqrt(tn_number_in(findings, config, "query_pre_attn_scalar", 256));
  self->window = tn_count_in(findings, config, "sliding_window", 4096);
  tn_choice_in(findings, config, "hidden_activation", "gelu_pytorch_tanh", TN_CHOICES("gelu_pytorch_tanh"));
  expect_none(findings, config, "attn_logit_softcapping");
  expect_none(findings, config, "final_logit_softcapping");
  expect_flag(findings, config, "use_bidirectional_attention", false);
  const tn_json_node *types = tn_array_in(findings, config, "layer_types");
  int32_t period = tn_count_in(findings, config, "sliding_window_pattern", 6);
  if (types->kind ? types->count != (uint32_t)self->depth : !period)
    return tn_note_fault(findings, "it does not say of each layer whether it has a sliding window");
  for (int32_t i = 0; i < self->depth && i < TN_MOST_LAYERS; i++) {
    tn_chars type = types->kind ? tn_as_text(findings, &types->items[i], "layer_types")
                                : tn_chars_of((i + 1) % period ? "sliding_attention" : "full_attention");
    self->layers[i].reach = tn_spells(type, "sliding_attention") ? TN_SEES_WINDOW : TN_SEES_ALL;
    if (self->layers[i].reach == TN_SEES_ALL && !tn_spells(type, "full_attention"))
      tn_note_unsupported(findings, "the layer type \"%.60s\"", type.at);
  }
}

void tn_configure_from_json(tn_decoder *self, tn_findings *findings, const tn_json_node *config) {
  static const char *const types[] = {"gpt2", "llama", "qwen2", "qwen3", "gemma3_text", "gemma3", NULL};
  enum { WITH_VISION = TN_GEMMA3 + 1 };
  int type = tn_choice_in(findings, config, "model_type", NULL, types);
  bool is_known = tn_spells(tn_text_in(findings, config, "model_type", NULL), types[type]);
  expect_none(findings, config, "quantization_config");
  if (tn_member(tn_member(config, "auto_map"), "AutoModelForCausalLM")->kind)
    tn_note_unsupported(findings, "a model with code of its own (auto_map)");
  if (!is_known) return;
  self->family = type == WITH_VISION ? TN_GEMMA3 : (tn_family)type;
  self->has_output = !tn_flag_in(findings, config, "tie_word_embeddings", type == TN_GPT2 || type >= TN_GEMMA3);
  if (type == WITH_VISION) config = tn_object_in(findings, config, "text_config");
  (type == TN_GPT2 ? read_gpt2 : read_sizes)(self, findings, config);
  self->attention_scale = 1 / sqrt(self->head_width);
  expect_flag(findings, config, "is_causal", true);
  if (type == TN_GPT2) return;
  read_ropes(self, findings, config);
  if (type == TN_QWEN2) self->biases = QKV_BIASES;
  if (type != TN_QWEN2 && tn_flag_in(findings, config, "attention_bias", false)) self->biases = ATTENTION_BIASES;
  if (type == TN_LLAMA && tn_flag_in(findings, config, "mlp_bias", false)) self->biases |= FEED_BIASES;
  if (self->family == TN_GEMMA3) return read_gemma3(self, findings, config);
  tn_choice_in(findings, config, "hidden_act", "silu", TN_CHOICES("silu"));
  expect_flag(findings, config, "use_sliding_window", false);
}
