/* ---- Pretrained models ----
 * A model's `source` is a file, a folder, or a Hugging Face name, which is looked up in the cache that `hf download`
 * fills. The library opens no connection. What it does not support is one error that lists it all. A loaded model
 * never changes, and any number of threads may use it at once. Its handle belongs to no scope.
 * Text is UTF-8. With a list of `texts`, `text_lengths` has the bytes of each, or is NULL if each ends with a NUL. */

#include "core/models/constants.h"

/** From now on, this thread's long products and calls on models call `function` on it: at the start and the end of each
 * task, and about 20 times a second in between. It may use the library, but for the object that is at work. NULL
 * removes it. Since version 2. */
void tensor_set_progress(tensor_progress_function function, void *context);

/** Loads a tokenizer.json, a folder's, or the vocabulary of a GGUF file. Since version 2. */
tensor_tokenizer_t *tensor_tokenizer_load(const char *source);

/** Frees a tokenizer. NULL is ignored. Since version 2. */
tensor_status tensor_tokenizer_release(tensor_tokenizer_t *tokenizer);

/** A new vector of int64 with the ids of a text, among the special tokens that the file asks for. They are cut to
 * `max_length`, or if that is 0 as the file says, and never padded. `flags` has TENSOR_ENCODE constants.
 * Since version 2. */
tensor_t *tensor_tokenizer_encode(const tensor_tokenizer_t *tokenizer, const char *utf8, size_t utf8_bytes,
                                  int64_t max_length, uint32_t flags);

/** The same for many texts, on the thread pool. Both results are int64 of [texts, tokens], padded as the file says or
 * else to the longest. The mask is 0 for padding, and 1 elsewhere. Since version 2. */
tensor_status tensor_tokenizer_encode_batch(const tensor_tokenizer_t *tokenizer, const char *const *texts,
                                            const size_t *text_lengths, int32_t text_count, int64_t max_length,
                                            uint32_t flags, tensor_t **ids, tensor_t **mask);

/** The text of a vector of ids. Like snprintf, it writes what fits and returns the whole length. Bytes that make no
 * character become U+FFFD. Since version 2. */
int64_t tensor_tokenizer_decode(const tensor_tokenizer_t *tokenizer, const tensor_t *ids, bool skip_special_tokens,
                                char *text, size_t capacity);

/** One more than its largest id. Since version 2. */
int64_t tensor_tokenizer_size(const tensor_tokenizer_t *tokenizer);

/** The id of a token, as the vocabulary spells it. One that it lacks is an error. Since version 2. */
int64_t tensor_tokenizer_token_to_id(const tensor_tokenizer_t *tokenizer, const char *utf8, size_t utf8_bytes);

/** The reverse, written as tensor_tokenizer_decode does. Since version 2. */
int64_t tensor_tokenizer_id_to_token(const tensor_tokenizer_t *tokenizer, int64_t id, char *text, size_t capacity);

/** Loads a sentence-transformers folder of BERT, RoBERTa or XLM-R. `weights` is the dtype of its matrices, which may be
 * a quantized one; TENSOR_DEFAULT_DTYPE keeps them as they are stored. Since version 2. */
tensor_embedder_t *tensor_embedder_load(const char *source, tensor_device_t device, tensor_dtype_t weights);

/** Frees an embedder. NULL is ignored. Since version 2. */
tensor_status tensor_embedder_release(tensor_embedder_t *embedder);

/** A new float32 tensor of [texts, width] on the embedder's device, pooled and normalised as its folder says.
 * Since version 2. */
tensor_t *tensor_embedder_embed(const tensor_embedder_t *embedder, const char *const *texts, const size_t *text_lengths,
                                int32_t text_count);

/** The length of its vectors. Since version 2. */
int64_t tensor_embedder_width(const tensor_embedder_t *embedder);

/** How many tokens of a text it reads. Since version 2. */
int64_t tensor_embedder_max_length(const tensor_embedder_t *embedder);
