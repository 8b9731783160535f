// The constants of models that the core shares with its callers. The public header holds a copy, under the same guard.
#ifndef TENUTO_MODEL_CONSTANTS
#define TENUTO_MODEL_CONSTANTS

/** Flags of tensor_tokenizer_encode. */
enum {
  TENSOR_ENCODE_BARE = 1,  /* leave out the special tokens that the file puts around a text */
  TENSOR_ENCODE_PLAIN = 2, /* take the spelling of a special token for ordinary text */
  TENSOR_ENCODE_WHOLE = 4  /* do not truncate, whatever the file says */
};

#endif
