// Finds a decoder's tensors, under the names that GGUF and transformers have for them.
#include <math.h>
#include <stdio.h>

#include "core/models/language/decoder.h"
#include "core/models/progress.h"

enum { WIDEST_HEAD = 1024, STEP_GRAPHS = 8 };

typedef enum { NONE, VOCABULARY, CONTEXT, WIDTH, INNER, HEAD, QUERIES, KEYS, THREE_WIDTHS } size;

enum {
  GPT2 = 1 << TN_GPT2,
  GEMMA3 = 1 << TN_GEMMA3,
  ALL = 2 * GEMMA3 - 1,
  LATER = ALL - GPT2,
  NORMED_HEADS = 1 << TN_QWEN3 | GEMMA3,
};

// A norm has no inputs.
static const struct {
  int families;
  size outputs, inputs;
  const char *gguf, *usual, *gpt2, *gemma3;
} parts[TN_PARTS] = {
    [TN_PART_TOKENS] = {ALL, VOCABULARY, WIDTH, "token_embd", "embed_tokens", .gpt2 = "wte"},
    [TN_PART_POSITIONS] = {GPT2, CONTEXT, WIDTH, "position_embd", .usual = "wpe"},
    [TN_PART_LAST_NORM] = {ALL, WIDTH, NONE, "output_norm", "norm", .gpt2 = "ln_f"},
    [TN_PART_OUTPUT] = {ALL, VOCABULARY, WIDTH, "output", .usual = "lm_head"},
    [TN_PART_ATTENTION_NORM] = {ALL, WIDTH, NONE, "attn_norm", "input_layernorm", .gpt2 = "ln_1"},
    [TN_PART_QKV] = {GPT2, THREE_WIDTHS, WIDTH, "attn_qkv", .usual = "attn.c_attn"},
    [TN_PART_QUERY] = {LATER, QUERIES, WIDTH, "attn_q", .usual = "self_attn.q_proj"},
    [TN_PART_KEY] = {LATER, KEYS, WIDTH, "attn_k", .usual = "self_attn.k_proj"},
    [TN_PART_VALUE] = {LATER, KEYS, WIDTH, "attn_v", .usual = "self_attn.v_proj"},
    [TN_PART_QUERY_NORM] = {NORMED_HEADS, HEAD, NONE, "attn_q_norm", .usual = "self_attn.q_norm"},
    [TN_PART_KEY_NORM] = {NORMED_HEADS, HEAD, NONE, "attn_k_norm", .usual = "self_attn.k_norm"},
    [TN_PART_ATTENTION_OUT] = {ALL, WIDTH, QUERIES, "attn_output", "self_attn.o_proj", .gpt2 = "attn.c_proj"},
    [TN_PART_AFTER_ATTENTION_NORM] = {GEMMA3, WIDTH, NONE, "post_attention_norm", .usual = "post_attention_layernorm"},
    [TN_PART_FEED_NORM] = {ALL, WIDTH, NONE, "ffn_norm", "post_attention_layernorm", "ln_2",
                           "pre_feedforward_layernorm"},
    [TN_PART_GATE] = {LATER, INNER, WIDTH, "ffn_gate", .usual = "mlp.gate_proj"},
    [TN_PART_UP] = {ALL, INNER, WIDTH, "ffn_up", "mlp.up_proj", .gpt2 = "mlp.c_fc"},
    [TN_PART_DOWN] = {ALL, WIDTH, INNER, "ffn_down", "mlp.down_proj", .gpt2 = "mlp.c_proj"},
    [TN_PART_AFTER_FEED_NORM] = {GEMMA3, WIDTH, NONE, "post_ffw_norm", .usual = "post_feedforward_layernorm"},
};

// What transformers puts before the names, by the class that saved them.
static const struct owners {
  const char *of_rest, *of_output;
} all_owners[] = {{"model.", ""},
                  {"transformer.", ""},
                  {"language_model.model.", "language_model."},
                  {"model.language_model.", ""},
                  {"", ""}};

typedef struct {
  tn_decoder *model;
  tn_store *store;
  const struct owners *owners;
  tn_weights weights;
  bool may_be_tied;
} loader;

// `number` is that of a layer, or -1 for the ends.
typedef void part_visitor(loader *self, int32_t number, tn_part part);

static void for_each_part(loader *self, part_visitor *visit) {
  for (int32_t number = -1; number < self->model->depth && tn_is_sound(self->store->findings); number++) {
    for (tn_part part = 0; part < TN_PARTS; part++) {
      bool is_there = parts[part].families & 1 << self->model->family && (part >= TN_FIRST_LAYER_PART) == (number >= 0);
      if (is_there && (part != TN_PART_OUTPUT || self->model->has_output)) visit(self, number, part);
    }
  }
}

// The layers of transformers' GPT-2 have a column for each output.
static bool is_transposed(const loader *self, tn_part part) {
  return !self->store->is_gguf && self->model->family == TN_GPT2 && part >= TN_FIRST_LAYER_PART && parts[part].inputs;
}

// ---- Checking ----

static tn_part_name joined(const char *owner, const char *layers, int32_t number, const char *part,
                           const char *suffix) {
  char layer[32] = "";
  if (number >= 0) snprintf(layer, sizeof layer, "%s.%d.", layers, number);
  tn_part_name whole;
  snprintf(whole.text, sizeof whole.text, "%s%s%s.%s", owner, layer, part, suffix);
  return whole;
}

tn_part_name tn_gguf_name_of(int32_t number, tn_part part, const char *suffix) {
  return joined("", "blk", number, parts[part].gguf, suffix);
}

static tn_part_name name_of(const loader *self, int32_t number, tn_part part, const char *suffix) {
  if (self->store->is_gguf) return tn_gguf_name_of(number, part, suffix);
  tn_family family = self->model->family;
  const char *own = family == TN_GPT2 ? parts[part].gpt2 : family == TN_GEMMA3 ? parts[part].gemma3 : NULL;
  return joined(part == TN_PART_OUTPUT ? self->owners->of_output : self->owners->of_rest,
                family == TN_GPT2 ? "h" : "layers", number, own ?: parts[part].usual, suffix);
}

static void find_owners(loader *self) {
  for (self->owners = all_owners; *self->owners->of_rest; self->owners++) {
    if (tn_listed_as(self->store->listing, name_of(self, -1, TN_PART_TOKENS, "weight").text)) return;
  }
}

// Merging a fine-tuned output layer leaves the settings saying that it is tied. As in transformers, the tensor counts.
static void find_output(loader *self) {
  self->may_be_tied =
      !self->model->has_output && tn_listed_as(self->store->listing, name_of(self, -1, TN_PART_OUTPUT, "weight").text);
  self->model->has_output |= self->may_be_tied;
}

static int64_t size_of(const tn_decoder *model, size which) {
  int64_t head = model->head_width;
  return (int64_t[]){0,
                     model->vocabulary_size,
                     model->context_length,
                     model->width,
                     model->inner_width,
                     head,
                     model->heads * head,
                     model->key_heads * head,
                     3 * (int64_t)model->width}[which];
}

// GGUF has no setting for biases, so the first layer shows which there are.
static void plan_part(loader *self, int32_t number, tn_part part) {
  tn_decoder *model = self->model;
  int64_t outputs = size_of(model, parts[part].outputs), inputs = size_of(model, parts[part].inputs);
  tn_part_name bias = name_of(self, number, part, "bias");
  bool shows_bias = self->store->is_gguf && number == 0 && inputs && tn_listed_as(self->store->listing, bias.text);
  if (shows_bias || (model->family == TN_GPT2 && (number >= 0 || !inputs))) model->biases |= 1U << part;
  if (part == TN_PART_OUTPUT && self->may_be_tied) self->store->copy = (int64_t)self->store->plan.order.count;
  tn_plan_to_take(self->store, name_of(self, number, part, "weight").text,
                  !inputs                     ? TN_LIST(outputs)
                  : is_transposed(self, part) ? TN_LIST(inputs, outputs)
                                              : TN_LIST(outputs, inputs));
  if (model->biases & 1U << part) tn_plan_to_take(self->store, bias.text, TN_LIST(outputs));
}

// What transformers saves and a decoder of text has no use for: buffers, and Gemma's eyes.
static bool is_harmless(const char *tensor) {
  static const char *const marks[] = {".attn.bias", ".attn.masked_bias", ".rotary_emb.inv_freq", "vision_tower.",
                                      "multi_modal_projector."};
  for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
    if (strstr(tensor, marks[i])) return true;
  }
  return false;
}

static void check_settings(const tn_decoder *self, tn_findings *findings) {
  if (self->depth < 1 || self->depth > TN_MOST_LAYERS)
    tn_note_fault(findings, "it has %d layers, and may have from 1 to %d", self->depth, TN_MOST_LAYERS);
  if (!self->vocabulary_size || !self->context_length || !self->width || !self->inner_width)
    tn_note_fault(findings, "its vocabulary, its context or one of its widths is 0");
  if (!self->heads || !self->key_heads || self->heads % self->key_heads || !self->head_width ||
      self->head_width > WIDEST_HEAD ||
      (self->family == TN_GPT2 && (self->key_heads != self->heads || size_of(self, QUERIES) != self->width))) {
    tn_note_fault(findings, "it cannot have %d heads of width %d, with %d for the keys", self->heads, self->head_width,
                  self->key_heads);
  }
  if (self->family != TN_GPT2 && (!self->rope_width || self->rope_width % 2 || self->rope_width > self->head_width))
    tn_note_fault(findings, "rope cannot turn %d elements of a head of %d", self->rope_width, self->head_width);
  if (!(self->epsilon >= 0 && self->epsilon <= 1 && self->attention_scale > 0 && isfinite(self->attention_scale)))
    tn_note_fault(findings, "the epsilon of its norms, or the scale of its attention, is out of range");
  for (int32_t i = 0; self->rope_width && i < self->depth && i < TN_MOST_LAYERS; i++) {
    const tn_rope_form *rope = &self->ropes[self->layers[i].reach];
    if (self->layers[i].reach == TN_SEES_WINDOW && !self->window) tn_note_fault(findings, "its sliding window is 0");
    if (!(rope->base > 0 && rope->factor > 0 && (rope->first_context == 0 || rope->high_turns >= rope->low_turns)))
      tn_note_fault(findings, "the base or the scaling of its rope is out of range");
  }
}

void tn_check_decoder(tn_decoder *self, tn_store *store) {
  tn_findings *findings = store->findings;
  bool is_understood = tn_is_usable(findings);
  loader state = {self, store, .owners = all_owners};
  if (is_understood) check_settings(self, findings);
  if (!tn_is_sound(findings)) return;
  if (is_understood) {
    find_owners(&state);
    find_output(&state);
    for_each_part(&state, plan_part);
    self->has_rope_divisors = self->rope_width && tn_listed_as(store->listing, TN_ROPE_DIVISORS);
    if (self->has_rope_divisors) tn_plan_to_take(store, TN_ROPE_DIVISORS, TN_LIST(self->rope_width / 2));
  }
  for (int64_t i = 0; i < tn_file_count(store->listing); i++) {
    const tn_named *each = tn_dictionary_at(&store->listing->tensors, i);
    if (!store->is_gguf && is_harmless(each->name) && !tn_dictionary_find(&store->plan, each->name)) continue;
    if (!each->listed->is_loadable) tn_note_unsupported(findings, "tensors of %.60s", each->listed->dtype);
    if (is_understood && !tn_dictionary_find(&store->plan, each->name))
      tn_note_unsupported(findings, "the tensor \"%.100s\"", each->name);
  }
}

// ---- Reading ----

static tn_tensor *keep_weight(loader *self, tn_part part, tn_tensor *stored) {
  // transformers stores each of Gemma's norms less 1.
  bool is_lowered = !parts[part].inputs && self->model->family == TN_GEMMA3 && !self->store->is_gguf;
  if (is_lowered) stored = tn_add(tn_astype(stored, TN_F32), tn_integer(1));
  if (!parts[part].inputs || part == TN_PART_POSITIONS) return tn_keep_floats(&self->weights, stored);
  return tn_keep_matrix(&self->weights, is_transposed(self, part) ? tn_transpose(stored, 0, 1) : stored);
}

static void read_part(loader *self, int32_t number, tn_part part) {
  tn_linear_layer *kept = &(number < 0 ? &self->model->ends : &self->model->layers[number])->parts[part];
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *stored = tn_take_planned(self->store);
  if (stored == &tn_absent) return (void)(self->model->has_output = false);
  kept->weight = keep_weight(self, part, stored);
  kept->bias =
      self->model->biases & 1U << part ? tn_keep_floats(&self->weights, tn_take_planned(self->store)) : &tn_absent;
  tn_temporaries_release(watermark);
  if (number < 0) tn_memory_trim();  // no layer has a use for a block as large as a stored table
}

static double frequency_of(const tn_rope_form *rope, double pair, double pairs) {
  double plain = pow(rope->base, -pair / pairs), turns = rope->first_context * plain / (2 * M_PI);
  double kept = rope->first_context == 0 ? 0 : (turns - rope->low_turns) / (rope->high_turns - rope->low_turns);
  kept = fmin(fmax(kept, 0), 1);
  return plain * (kept + (1 - kept) / rope->factor);
}

tn_tensor *tn_frequencies_of(const tn_rope_form *rope, int64_t pairs) {
  tn_tensor *all = tn_empty(TN_LIST(pairs), TN_F64, TENSOR_CPU);
  for (int64_t i = 0; all && i < pairs; i++) ((double *)tn_data(all))[i] = frequency_of(rope, (double)i, (double)pairs);
  return all;
}

static tensor_status find_frequencies(tn_decoder *self, tn_rope_form *rope, tn_tensor *divisors) {
  tn_tensor *frequencies =
      tn_to_device(tn_divide(tn_frequencies_of(rope, self->rope_width / 2), divisors), self->device);
  TN_TRY(tn_give(&self->tensors, frequencies));
  rope->frequencies = tn_retain(frequencies);
  return TENSOR_OK;
}

static tensor_status finish(tn_decoder *self, tn_store *store) {
  tn_tensor *divisors = self->has_rope_divisors ? tn_take_planned(store) : tn_integer(1);
  if (!divisors) return tn_failure();
  if (self->rope_width) TN_TRY(find_frequencies(self, &self->ropes[TN_SEES_ALL], divisors));
  if (self->window) TN_TRY(find_frequencies(self, &self->ropes[TN_SEES_WINDOW], divisors));
  if (!self->has_output) self->ends.parts[TN_PART_OUTPUT] = self->ends.parts[TN_PART_TOKENS];
  // Rounding the cache costs far less accuracy than quantizing has.
  if (self->cache_dtype == TN_NO_DTYPE)
    self->cache_dtype = self->layers->parts[TN_PART_UP].weight->block_type ? TN_F16 : TN_F32;
  if (!(self->step = tn_function_new(NULL, STEP_GRAPHS))) return TENSOR_ERROR_MEMORY;
  return tn_report_progress("load", store->taken, store->taken);
}

void tn_read_decoder(tn_decoder *self, tn_store *store, tn_dtype weights) {
  if (!tn_is_usable(store->findings)) return;
  loader state = {self, store, .weights = {self->device, weights, store->findings, .held = &self->tensors}};
  for_each_part(&state, read_part);
  if (tn_is_usable(store->findings)) tn_note(store->findings, finish(self, store));
}

void tn_free_decoder(tn_decoder *self) {
  if (self->step) tn_function_free(self->step);
  tn_release_held(&self->tensors);
}
