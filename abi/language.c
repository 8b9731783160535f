// Entry points for language models and their generations.
#include "abi/lists.h"
#include "abi/models.h"
#include "core/models/language/generation.h"

static tensor_t *hand_out_ids(const char *operation, tn_ids ids) {
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tn_tensor *vector = tn_empty(TN_LIST((int64_t)ids.count), TN_I64, TENSOR_CPU);
  tn_exchange_deferral(deferral);
  for (size_t i = 0; vector && i < ids.count; i++) ((int64_t *)tn_data(vector))[i] = ids.items[i];
  return tn_hand_out(operation, tn_retain(vector));
}

// ---- Models ----

static void free_model(const tn_memory *memory) { tn_language_model_release(memory->context); }

tensor_language_model_t *tensor_language_model_load(const char *source, tensor_device_t device, tensor_dtype_t weights,
                                                    tensor_dtype_t cache, uint32_t flags) {
  tn_language_options options = {device, .flags = flags};
  bool is_valid = tn_take_text("source", source) && tn_take_any_dtype(weights, &options.weights) &&
                  tn_take_dtype(cache, &options.cache);
  return tn_hand_out_object("load_language_model", is_valid ? tn_language_model_load(source, options) : NULL,
                            free_model);
}

tensor_status tensor_language_model_release(tensor_language_model_t *model) {
  return tn_release_object("language_model_release", model, free_model);
}

tensor_status tensor_language_model_save(const tensor_language_model_t *model, const char *path, const char *recipe) {
  tn_lists lists = tn_lists_open("save_language_model");
  const tn_language_model *found = tn_object_of(lists.operation, model, free_model);
  tensor_status status =
      found && tn_take_text("path", path) ? tn_language_model_save(found, path, recipe ?: "F16") : tn_failure();
  if (found) tn_finish(lists.operation, status);
  tn_lists_close(&lists);
  return status;
}

tensor_tokenizer_t *tensor_language_model_tokenizer(const tensor_language_model_t *model) {
  tn_lists lists = tn_lists_open("language_model_tokenizer");
  const tn_language_model *found = tn_object_of(lists.operation, model, free_model);
  if (found) tn_reference_add(&found->tokenizer->references);
  tensor_tokenizer_t *handle = found ? tn_hand_out_tokenizer(lists.operation, found->tokenizer) : NULL;
  tn_lists_close(&lists);
  return handle;
}

int64_t tensor_language_model_context_length(const tensor_language_model_t *model) {
  tn_lists lists = tn_lists_open("context_length");
  const tn_language_model *found = tn_object_of(lists.operation, model, free_model);
  int64_t length = found ? found->decoder.context_length : -1;
  tn_lists_close(&lists);
  return length;
}

tensor_t *tensor_language_model_logits(const tensor_language_model_t *model, const tensor_t *ids) {
  tn_lists lists = tn_lists_open("logits");
  const tn_language_model *found = tn_object_of(lists.operation, model, free_model);
  tn_tensor *operand = found ? tn_operand(lists.operation, ids) : NULL;
  tensor_t *logits = operand ? tn_hand_out(lists.operation, tn_retain(tn_logits_of(found, operand))) : NULL;
  tn_lists_close(&lists);
  return logits;
}

static tensor_status read_chat(const tn_language_model *model, const char *const *texts, const size_t *lengths,
                               int32_t count, uint32_t flags, tn_bytes *ids) {
  tn_texts messages;
  return tn_take_texts(texts, lengths, count, &messages) ? tn_prompt_of_chat(model, messages, flags, ids)
                                                         : tn_failure();
}

tensor_t *tensor_language_model_encode_chat(const tensor_language_model_t *model, const char *const *texts,
                                            const size_t *text_lengths, int32_t text_count, uint32_t flags) {
  tn_lists lists = tn_lists_open("encode_chat");
  const tn_language_model *found = tn_object_of(lists.operation, model, free_model);
  tn_bytes ids = {0};
  bool is_read =
      found && tn_finish(lists.operation, read_chat(found, texts, text_lengths, text_count, flags, &ids)) == TENSOR_OK;
  tensor_t *handle = is_read ? hand_out_ids(lists.operation, tn_ids_in(&ids)) : NULL;
  tn_bytes_free(&ids);
  tn_lists_close(&lists);
  return handle;
}

tensor_status tensor_language_model_forget(const tensor_language_model_t *model) {
  tn_lists lists = tn_lists_open("forget");
  tn_language_model *found = tn_object_of(lists.operation, model, free_model);
  if (found) tn_drop_idle_caches(&found->idle);
  tn_lists_close(&lists);
  return found ? TENSOR_OK : tn_failure();
}

// ---- Generations ----

static void free_generation(const tn_memory *memory) { tn_generation_free(memory->context); }

// One call's hold on a generation, which is NULL after a failure.
typedef struct {
  tn_lists lists;
  tn_generation *generation;
  tn_bytes ids;  // of a prompt
} use;

static use begin_use(const char *operation, const tensor_generation_t *handle) {
  use self = {.lists = tn_lists_open(operation)};
  self.generation = tn_object_of(operation, handle, free_generation);
  if (self.generation && atomic_exchange(&self.generation->is_in_use, true))
    self.generation = tn_fail_null(TENSOR_ERROR_BUSY, "%s: another call is using the generation", operation);
  return self;
}

static void end_use(use *self) {
  if (self->generation) self->generation->is_in_use = false;
  tn_bytes_free(&self->ids);
  tn_lists_close(&self->lists);
}

// The status counts only if there was a generation.
static tensor_status finish_use(use *self, tensor_status status) {
  status = self->generation ? tn_finish(self->lists.operation, status) : tn_failure();
  end_use(self);
  return status;
}

tensor_generation_t *tensor_generation_new(const tensor_language_model_t *model) {
  tn_lists lists = tn_lists_open("generate");
  tn_language_model *found = tn_object_of(lists.operation, model, free_model);
  tensor_generation_t *handle =
      found ? tn_hand_out_object(lists.operation, tn_generation_new(found), free_generation) : NULL;
  tn_lists_close(&lists);
  return handle;
}

tensor_status tensor_generation_release(tensor_generation_t *generation) {
  return tn_release_object("generation_release", generation, free_generation);
}

tensor_status tensor_generation_set(tensor_generation_t *generation, const char *option, double value) {
  use self = begin_use("generate", generation);
  bool is_valid = self.generation && tn_take_text("option", option);
  return finish_use(&self, is_valid ? tn_generation_set(self.generation, option, value) : tn_failure());
}

tensor_status tensor_generation_seed(tensor_generation_t *generation, uint64_t seed) {
  use self = begin_use("generate", generation);
  return finish_use(&self, self.generation ? tn_generation_seed(self.generation, seed) : tn_failure());
}

tensor_status tensor_generation_stop_at(tensor_generation_t *generation, const char *utf8, size_t utf8_bytes) {
  use self = begin_use("generate", generation);
  tn_chars stop = {utf8, utf8_bytes};
  return finish_use(&self, self.generation ? tn_generation_stop_at(self.generation, stop) : tn_failure());
}

// Takes the status of reading the prompt.
static tensor_status finish_adding(use *self, tensor_status status, bool is_answer) {
  return finish_use(self, status ?: tn_generation_add(self->generation, &self->ids, is_answer));
}

tensor_status tensor_generation_add_text(tensor_generation_t *generation, const char *utf8, size_t utf8_bytes) {
  use self = begin_use("generate", generation);
  bool is_valid = self.generation && (!utf8_bytes || tn_take_text("text", utf8));
  tn_chars text = {utf8 ?: "", utf8_bytes};
  return finish_adding(&self, is_valid ? tn_prompt_of_text(self.generation->model, text, &self.ids) : tn_failure(),
                       false);
}

tensor_status tensor_generation_add_ids(tensor_generation_t *generation, const tensor_t *ids) {
  use self = begin_use("generate", generation);
  tn_tensor *operand = self.generation ? tn_operand(self.lists.operation, ids) : NULL;
  if (!operand) return end_use(&self), tn_failure();
  return finish_adding(&self, tn_prompt_of_tensor(self.generation->model, operand, 1, &self.ids), false);
}

tensor_status tensor_generation_add_chat(tensor_generation_t *generation, const char *const *texts,
                                         const size_t *text_lengths, int32_t text_count, uint32_t flags) {
  use self = begin_use("chat", generation);
  if (!self.generation) return end_use(&self), tn_failure();
  return finish_adding(&self, read_chat(self.generation->model, texts, text_lengths, text_count, flags, &self.ids),
                       true);
}

int64_t tensor_generation_step(tensor_generation_t *generation) {
  use self = begin_use("generate", generation);
  if (!self.generation) return end_use(&self), -1;
  tensor_status status = tn_generation_step(self.generation);
  int64_t unfinished = status == TENSOR_OK ? tn_unfinished(self.generation) : -1;
  finish_use(&self, status);
  return unfinished;
}

tensor_status tensor_generation_run(tensor_generation_t *generation) {
  int64_t unfinished;
  while ((unfinished = tensor_generation_step(generation)) > 0) continue;
  return unfinished ? tn_failure() : TENSOR_OK;
}

// NULL with the finished error.
static const tn_sequence *sequence_of(const use *self, int64_t index) {
  const tn_sequence *sequence = self->generation ? tn_sequence_at(self->generation, index) : NULL;
  if (self->generation && !sequence) tn_blame(self->lists.operation);
  return sequence;
}

static int64_t give_shown(const tensor_generation_t *generation, int64_t index, bool is_piece, char *text,
                          size_t capacity) {
  use self = begin_use(is_piece ? "generation_piece" : "generation_text", generation);
  const tn_sequence *sequence = sequence_of(&self, index);
  int64_t length =
      sequence ? tn_give_text(self.lists.operation, tn_shown_by(self.generation, sequence, is_piece), text, capacity)
               : -1;
  end_use(&self);
  return length;
}

int64_t tensor_generation_text(const tensor_generation_t *generation, int64_t number, char *text, size_t capacity) {
  return give_shown(generation, number, false, text, capacity);
}

int64_t tensor_generation_piece(const tensor_generation_t *generation, int64_t number, char *text, size_t capacity) {
  return give_shown(generation, number, true, text, capacity);
}

tensor_t *tensor_generation_ids(const tensor_generation_t *generation, int64_t number) {
  use self = begin_use("generation_ids", generation);
  const tn_sequence *found = sequence_of(&self, number);
  tn_ids all = found ? tn_ids_in(&found->ids) : (tn_ids){0};
  tensor_t *handle = found ? hand_out_ids(self.lists.operation,
                                          (tn_ids){all.items + found->prompt_count, all.count - found->prompt_count})
                           : NULL;
  end_use(&self);
  return handle;
}

const char *tensor_generation_finish_reason(const tensor_generation_t *generation, int64_t number) {
  use self = begin_use("finish_reason", generation);
  const tn_sequence *found = sequence_of(&self, number);
  const char *reason = found ? found->finish_reason ?: "" : NULL;
  end_use(&self);
  return reason;
}
