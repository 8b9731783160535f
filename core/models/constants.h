// The constants of models that the core shares with its callers. The public header holds a copy, under the same guard.
#ifndef TENUTO_MODEL_CONSTANTS
#define TENUTO_MODEL_CONSTANTS

#include <stdbool.h>
#include <stdint.h>

/** The status of a call that its progress function has stopped. */
enum { TENSOR_ERROR_CANCELLED = 14 };

/** Is told that `done` of the `total` steps of a task, such as "load" or "embed", are over. It returns whether the work
 * may go on. */
typedef bool (*tensor_progress_function)(void *context, const char *task, int64_t done, int64_t total);

/** The two sides of an ONNX model. */
enum { TENSOR_MODEL_INPUTS = 0, TENSOR_MODEL_OUTPUTS = 1 };

/** A rank or a size that a model does not fix. */
enum { TENSOR_MODEL_UNKNOWN = -2 };

/** Flags of tensor_tokenizer_encode. */
enum {
  TENSOR_ENCODE_BARE = 1,  /* leave out the special tokens that the file puts around a text */
  TENSOR_ENCODE_PLAIN = 2, /* take the spelling of a special token for ordinary text */
  TENSOR_ENCODE_WHOLE = 4  /* do not truncate, whatever the file says */
};

/** Flags of tensor_language_model_load. */
enum {
  TENSOR_LANGUAGE_MAPPED = 1, /* map its files, which nothing may then change in place while it lives */
  TENSOR_LANGUAGE_NO_CHAT = 2 /* leave out its chat template, and so load it even if that is not supported */
};

/** Flags of a chat. They set enable_thinking for a template that reads it, as Qwen 3's does. */
enum { TENSOR_CHAT_THINKING = 1, TENSOR_CHAT_NO_THINKING = 2 };

#endif
