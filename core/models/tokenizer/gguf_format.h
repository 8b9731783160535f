// What the reader and the writer of GGUF's vocabularies share.
#ifndef TENUTO_CORE_MODELS_TOKENIZER_GGUF_FORMAT_H
#define TENUTO_CORE_MODELS_TOKENIZER_GGUF_FORMAT_H

#include "core/models/tokenizer/tokenizer.h"

// The types of token.
enum { TN_GGUF_NORMAL = 1, TN_GGUF_UNKNOWN, TN_GGUF_CONTROL, TN_GGUF_USER_DEFINED, TN_GGUF_UNUSED, TN_GGUF_BYTE };

// gguf_format.c: GGUF's name for the steps of a byte-level BPE. It is empty if they have none.
tn_chars tn_gguf_name_of_steps(const tn_text_steps *steps);

// gguf_writing.c: adds the keys of a BPE's vocabulary, with `count` tokens, but for the ids of its start and its ends.
void tn_put_vocabulary(tn_findings *findings, tn_file *file, const tn_tokenizer *tokenizer, int32_t count);

#endif
