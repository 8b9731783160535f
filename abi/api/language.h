/* ---- Language models ----
 * A generation is given prompts and options, and then writes a token of each sequence at a step. It keeps its model
 * alive. One thread at a time may use it, and its handle belongs to no scope. */

/** Loads a GGUF file, the first of its parts, or a transformers folder: GPT-2, Llama, Qwen 2 or 3, or Gemma 3's text.
 * `weights` is the dtype of its matrices, as for tensor_embedder_load. `cache` is that of the keys and values, for
 * which TENSOR_DEFAULT_DTYPE is float16 beside quantized matrices and else float32. `flags` has TENSOR_LANGUAGE
 * constants. Since version 2. */
tensor_language_model_t *tensor_language_model_load(const char *source, tensor_device_t device, tensor_dtype_t weights,
                                                    tensor_dtype_t cache, uint32_t flags);

/** Frees a language model. NULL is ignored. Since version 2. */
tensor_status tensor_language_model_release(tensor_language_model_t *model);

/** Writes it as a GGUF file, whose matrices have the types that llama-quantize gives them. `recipe` is one of F16, F32,
 * BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q8_1, Q2_K, Q3_K, Q4_K, Q4_K_S, Q4_K_M, Q5_K, Q5_K_S, Q5_K_M, Q6_K, Q8_K.
 * Since version 2. */
tensor_status tensor_language_model_save(const tensor_language_model_t *model, const char *path, const char *recipe);

/** A new handle of its tokenizer. Since version 2. */
tensor_tokenizer_t *tensor_language_model_tokenizer(const tensor_language_model_t *model);

/** How many tokens a prompt and its continuation may have together. Since version 2. */
int64_t tensor_language_model_context_length(const tensor_language_model_t *model);

/** The logits of the token after each of some ids, which are [tokens] or [texts, tokens]. They are a new float32 tensor
 * on the model's device, with a last axis for the vocabulary. Since version 2. */
tensor_t *tensor_language_model_logits(const tensor_language_model_t *model, const tensor_t *ids);

/** A new vector of int64 with the prompt that asks for a conversation's next answer, by the model's template. The texts
 * are the role and the content of each message in turn. A role is "system", "user", "assistant" or "tool". No content
 * can spell a special token. `flags` has a TENSOR_CHAT constant, or is 0. Since version 2. */
tensor_t *tensor_language_model_encode_chat(const tensor_language_model_t *model, const char *const *texts,
                                            const size_t *text_lengths, int32_t text_count, uint32_t flags);

/** Frees the caches that it keeps of its latest sequences, for prompts that start as they did. Since version 2. */
tensor_status tensor_language_model_forget(const tensor_language_model_t *model);

/** A generation with no prompts yet. Since version 2. */
tensor_generation_t *tensor_generation_new(const tensor_language_model_t *model);

/** Frees a generation. NULL is ignored. Since version 2. */
tensor_status tensor_generation_release(tensor_generation_t *generation);

/** Sets an option, before the first step. With their defaults, they are "max_tokens" (infinity), "ignore_end" (0),
 * "repetition_penalty" (1), "frequency_penalty" (0), "presence_penalty" (0), "penalty_window" (0, for all),
 * "top_k" (40; 0 is all), "temperature" (0.8; 0 takes the likeliest), "top_p" (0.95) and "min_p" (0.05).
 * Since version 2. */
tensor_status tensor_generation_set(tensor_generation_t *generation, const char *option, double value);

/** Has sequence i draw by seed + i. Otherwise the seed is the library's next random number. Since version 2. */
tensor_status tensor_generation_seed(tensor_generation_t *generation, uint64_t seed);

/** Adds a string before which each sequence ends. Since version 2. */
tensor_status tensor_generation_stop_at(tensor_generation_t *generation, const char *utf8, size_t utf8_bytes);

/** Adds a sequence that continues a text, in which special tokens may be spelled. They are numbered from 0.
 * Since version 2. */
tensor_status tensor_generation_add_text(tensor_generation_t *generation, const char *utf8, size_t utf8_bytes);

/** The same for a vector of ids. Since version 2. */
tensor_status tensor_generation_add_ids(tensor_generation_t *generation, const tensor_t *ids);

/** Adds one that answers a conversation, which is as for tensor_language_model_encode_chat. Since version 2. */
tensor_status tensor_generation_add_chat(tensor_generation_t *generation, const char *const *texts,
                                         const size_t *text_lengths, int32_t text_count, uint32_t flags);

/** Takes a step, and returns how many sequences have not finished. After a failure the results so far can be read, but
 * no step can follow. Since version 2. */
int64_t tensor_generation_step(tensor_generation_t *generation);

/** Takes all the steps that are left. Since version 2. */
tensor_status tensor_generation_run(tensor_generation_t *generation);

/** The text so far of the sequence with that number, written as tensor_tokenizer_decode does. It has no prompt, no
 * special token, and no part of a character or of a stop string. Since version 2. */
int64_t tensor_generation_text(const tensor_generation_t *generation, int64_t number, char *text, size_t capacity);

/** What the last step has added to that, which may be nothing. Since version 2. */
int64_t tensor_generation_piece(const tensor_generation_t *generation, int64_t number, char *text, size_t capacity);

/** A new vector of int64 with the tokens that a sequence has chosen, the one that ended it included. Since version 2.
 */
tensor_t *tensor_generation_ids(const tensor_generation_t *generation, int64_t number);

/** Why a sequence has finished: "end" for an end token, "stop" for a stop string, "length" for max_tokens or a full
 * context, or "" if it has not. Since version 2. */
const char *tensor_generation_finish_reason(const tensor_generation_t *generation, int64_t number);
