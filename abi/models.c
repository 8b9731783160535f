// Entry points for tokenizers and embedders.
#include "abi/models.h"

#include "abi/lists.h"
#include "backends/cpu/gemm/rounds.h"
#include "core/interop/host.h"
#include "core/models/embedder/embedder.h"
#include "core/models/progress.h"
#include "core/tape/recording.h"

// The caller's function may apply operations, which are no part of the one that is running.
static tensor_status report_product(int64_t done, int64_t total) {
  tn_recording *state = tn_recording_state();
  if (state->writers) return TENSOR_OK;
  const bool was_locked = state->is_locked, was_running = state->is_running;
  state->is_locked = state->is_running = false;
  tensor_status status = tn_report_progress("multiply", done, total);
  state->is_locked = was_locked;
  state->is_running = was_running;
  return status;
}

void tensor_set_progress(tensor_progress_function function, void *context) {
  tn_set_progress(function, context);
  tn_watch_products(report_product);
}

// ---- Tokenizers ----

static void free_tokenizer(const tn_memory *memory) { tn_tokenizer_free(memory->context); }

tensor_tokenizer_t *tn_hand_out_tokenizer(const char *operation, tn_tokenizer *tokenizer) {
  return tn_hand_out_object(operation, tokenizer, free_tokenizer);
}

tensor_tokenizer_t *tensor_tokenizer_load(const char *source) {
  return tn_hand_out_tokenizer("load_tokenizer", tn_take_text("source", source) ? tn_tokenizer_load(source) : NULL);
}

tensor_status tensor_tokenizer_release(tensor_tokenizer_t *tokenizer) {
  return tn_release_object("tokenizer_release", tokenizer, free_tokenizer);
}

tensor_t *tensor_tokenizer_encode(const tensor_tokenizer_t *tokenizer, const char *utf8, size_t utf8_bytes,
                                  int64_t max_length, uint32_t flags) {
  tn_lists lists = tn_lists_open("encode");
  tn_tokenizer *found = tn_object_of(lists.operation, tokenizer, free_tokenizer);
  tn_encode_options options = {max_length, flags};
  tensor_t *ids =
      found ? tn_hand_out(lists.operation, tn_retain(tn_encode(found, (tn_chars){utf8, utf8_bytes}, options))) : NULL;
  tn_lists_close(&lists);
  return ids;
}

static void give_result(tensor_t *handle, tensor_t **place) {
  if (place) {
    *place = handle;
  } else {
    tensor_release(handle);
  }
}

tensor_status tensor_tokenizer_encode_batch(const tensor_tokenizer_t *tokenizer, const char *const *texts,
                                            const size_t *text_lengths, int32_t text_count, int64_t max_length,
                                            uint32_t flags, tensor_t **ids, tensor_t **mask) {
  tn_lists lists = tn_lists_open("encode_batch");
  tn_tokenizer *found = tn_object_of(lists.operation, tokenizer, free_tokenizer);
  tn_texts listed;
  tn_tensor *results[2];
  tensor_t *handles[2] = {0};
  tensor_status status =
      found && tn_take_texts(texts, text_lengths, text_count, &listed)
          ? tn_encode_padded(found, listed, (tn_encode_options){max_length, flags}, &results[0], &results[1])
          : tn_failure();
  if (found)
    status = tn_finish(lists.operation, status) ?: tn_hand_out_all(lists.operation, (tn_tensors){results, 2}, handles);
  tn_finish_results(status, handles, 2);
  give_result(handles[0], ids);
  give_result(handles[1], mask);
  tn_lists_close(&lists);
  return status;
}

int64_t tn_give_text(const char *operation, tn_chars whole, char *text, size_t capacity) {
  if (capacity && !tn_take_text("buffer", text)) return tn_blame(operation), -1;
  size_t bytes = whole.bytes < capacity ? whole.bytes : capacity - 1;
  if (capacity) ((char *)memcpy(text, whole.at, bytes))[bytes] = '\0';
  return (int64_t)whole.bytes;
}

static tensor_status decode(const tn_tokenizer *tokenizer, tn_tensor *ids, bool skips_special, tn_bytes *text) {
  size_t count = (size_t)ids->layout.count;
  if (ids->layout.rank > 1)
    return tn_fail(TENSOR_ERROR_SHAPE, "the ids are %s, and have to be a vector", tn_describe(ids).text);
  if (!count) return TENSOR_OK;
  if (!tn_is_signed(ids->dtype) && !tn_is_unsigned(ids->dtype)) {
    return tn_fail(TENSOR_ERROR_DTYPE, "the ids are %s, and have to be integers", tn_dtype_name(ids->dtype));
  }
  int64_t *numbers = tn_allocate(count * sizeof *numbers);
  if (!numbers) return TENSOR_ERROR_MEMORY;
  tensor_status status = tn_read(ids, TN_I64, numbers, count * sizeof *numbers)
                             ?: tn_decode(tokenizer, numbers, count, skips_special, text);
  tn_free(numbers, count * sizeof *numbers);
  return status;
}

int64_t tensor_tokenizer_decode(const tensor_tokenizer_t *tokenizer, const tensor_t *ids, bool skip_special_tokens,
                                char *text, size_t capacity) {
  tn_lists lists = tn_lists_open("decode");
  const tn_tokenizer *found = tn_object_of(lists.operation, tokenizer, free_tokenizer);
  tn_tensor *operand = found ? tn_real_operand(lists.operation, ids) : NULL;
  tn_bytes whole = {0};
  bool is_decoded =
      operand && tn_finish(lists.operation, decode(found, operand, skip_special_tokens, &whole)) == TENSOR_OK;
  int64_t length = is_decoded ? tn_give_text(lists.operation, tn_held_by(&whole), text, capacity) : -1;
  tn_bytes_free(&whole);
  tn_lists_close(&lists);
  return length;
}

int64_t tensor_tokenizer_size(const tensor_tokenizer_t *tokenizer) {
  tn_lists lists = tn_lists_open("tokenizer_size");
  const tn_tokenizer *found = tn_object_of(lists.operation, tokenizer, free_tokenizer);
  int64_t size = found ? found->token_count : -1;
  tn_lists_close(&lists);
  return size;
}

static int64_t id_of(const char *operation, const tn_tokenizer *tokenizer, tn_chars token) {
  if (token.bytes && !tn_take_text("token", token.at)) return tn_blame(operation), -1;
  int32_t id = tn_token_id(tokenizer, token);
  int shown = token.bytes < 80 ? (int)token.bytes : 80;
  if (id == TN_NO_TOKEN)
    tn_fail(TENSOR_ERROR_INDEX, "%s: the vocabulary has no token \"%.*s\"", operation, shown, token.at ?: "");
  return id;
}

int64_t tensor_tokenizer_token_to_id(const tensor_tokenizer_t *tokenizer, const char *utf8, size_t utf8_bytes) {
  tn_lists lists = tn_lists_open("token_to_id");
  const tn_tokenizer *found = tn_object_of(lists.operation, tokenizer, free_tokenizer);
  int64_t id = found ? id_of(lists.operation, found, (tn_chars){utf8, utf8_bytes}) : -1;
  tn_lists_close(&lists);
  return id;
}

int64_t tensor_tokenizer_id_to_token(const tensor_tokenizer_t *tokenizer, int64_t id, char *text, size_t capacity) {
  tn_lists lists = tn_lists_open("id_to_token");
  const tn_tokenizer *found = tn_object_of(lists.operation, tokenizer, free_tokenizer);
  bool exists = found && tn_finish(lists.operation, tn_check_id(found, id)) == TENSOR_OK;
  int64_t length = exists ? tn_give_text(lists.operation, tn_token_text(found, (int32_t)id), text, capacity) : -1;
  tn_lists_close(&lists);
  return length;
}

// ---- Embedders ----

static void free_embedder(const tn_memory *memory) { tn_embedder_free(memory->context); }

tensor_embedder_t *tensor_embedder_load(const char *source, tensor_device_t device, tensor_dtype_t weights) {
  tn_dtype dtype;
  bool is_valid = tn_take_text("source", source) && tn_take_any_dtype(weights, &dtype);
  return tn_hand_out_object("load_embedder", is_valid ? tn_embedder_load(source, device, dtype) : NULL, free_embedder);
}

tensor_status tensor_embedder_release(tensor_embedder_t *embedder) {
  return tn_release_object("embedder_release", embedder, free_embedder);
}

tensor_t *tensor_embedder_embed(const tensor_embedder_t *embedder, const char *const *texts, const size_t *text_lengths,
                                int32_t text_count) {
  tn_lists lists = tn_lists_open("embed");
  const tn_embedder *found = tn_object_of(lists.operation, embedder, free_embedder);
  tn_texts listed;
  tn_tensor *vectors =
      found && tn_take_texts(texts, text_lengths, text_count, &listed) ? tn_embed(found, listed) : NULL;
  tensor_t *handle = found ? tn_hand_out(lists.operation, tn_retain(vectors)) : NULL;
  tn_lists_close(&lists);
  return handle;
}

int64_t tensor_embedder_width(const tensor_embedder_t *embedder) {
  tn_lists lists = tn_lists_open("embedder_width");
  const tn_embedder *found = tn_object_of(lists.operation, embedder, free_embedder);
  int64_t width = found ? found->width : -1;
  tn_lists_close(&lists);
  return width;
}

int64_t tensor_embedder_max_length(const tensor_embedder_t *embedder) {
  tn_lists lists = tn_lists_open("embedder_max_length");
  const tn_embedder *found = tn_object_of(lists.operation, embedder, free_embedder);
  int64_t length = found ? found->max_length : -1;
  tn_lists_close(&lists);
  return length;
}
