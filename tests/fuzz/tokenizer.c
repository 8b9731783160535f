// The libFuzzer target of tokenizer.json and GGUF vocabularies. Whatever loads is then used.
#include <assert.h>

#include "core/files/dictionary.h"
#include "core/models/tokenizer/tokenizer.h"

static void check_decoding(const tn_tokenizer *tokenizer, tn_ids given) {
  int64_t ids[256];
  size_t count = given.count < 256 ? given.count : 256;
  for (size_t i = 0; i < count; i++) {
    ids[i] = given.items[i];
    assert(tn_check_id(tokenizer, ids[i]) == TENSOR_OK);
  }
  tn_bytes text = {0};
  if (tn_decode(tokenizer, ids, count, count % 2, &text) == TENSOR_OK)
    assert(tn_is_utf8(tn_held_by(&text).at, text.bytes));
  tn_bytes_free(&text);
}

static void check_encoding(tn_tokenizer *tokenizer, tn_chars text, uint32_t flags) {
  tn_encoded encoded;
  tn_texts texts = {&text.at, &text.bytes, .count = 1};
  if (tn_encode_all(tokenizer, texts, (tn_encode_options){.flags = flags}, &encoded) == TENSOR_OK) {
    check_decoding(tokenizer, *encoded.texts);
    for (size_t i = 0; flags & TENSOR_ENCODE_PLAIN && i < encoded.texts->count; i++) {
      int32_t id = encoded.texts->items[i];
      assert(id == tokenizer->unknown || !(tokenizer->tokens[id].traits & TN_TOKEN_IS_SPECIAL));
    }
  }
  tn_encoded_free(&encoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {  // NOLINT(readability-identifier-naming)
  tn_input input = tn_input_of_memory(data, bytes);
  tn_findings findings = {0};
  tn_tokenizer *tokenizer = tn_tokenizer_read(&input, bytes % 2, &findings);
  tn_input_close(&input);
  assert(!tokenizer == (tn_verdict(&findings) != TENSOR_OK));
  if (!tokenizer) return 0;
  tn_chars texts[] = {tn_chars_of(" The cats<s>  abc ab\r\n[SEP] e\u0323\u0301 \ufb01 \ud55c\u4e2d\U0001f600 12's "),
                      {(const char *)data, bytes}};
  for (int i = 0; i < 2; i++) {
    check_encoding(tokenizer, texts[i], 0);
    check_encoding(tokenizer, texts[i], TENSOR_ENCODE_PLAIN | TENSOR_ENCODE_BARE | TENSOR_ENCODE_WHOLE);
  }
  tn_tokenizer_free(tokenizer);
  return 0;
}
