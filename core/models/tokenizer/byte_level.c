// GPT-2's alphabet: a byte that is visible in Latin-1 stands for itself, and the others are numbered from U+0100.
#include "core/files/dictionary.h"
#include "core/models/tokenizer/steps.h"

enum {
  FIRST_STAND_IN = 0x100,
  FOR_DELETE = FIRST_STAND_IN + ' ' + 1,
  FOR_SOFT_HYPHEN = FOR_DELETE + 0xa0 - 0x7f + 1,
  SOFT_HYPHEN = 0xad,
};

static uint32_t character_for(uint32_t byte) {
  if (byte <= ' ') return FIRST_STAND_IN + byte;
  if (byte >= 0x7f && byte <= 0xa0) return FOR_DELETE + byte - 0x7f;
  return byte == SOFT_HYPHEN ? FOR_SOFT_HYPHEN : byte;
}

// -1 for a character outside the alphabet.
static int byte_for(uint32_t code) {
  if (code < FIRST_STAND_IN) return character_for(code) == code ? (int)code : -1;
  if (code < FOR_DELETE) return (int)code - FIRST_STAND_IN;
  if (code < FOR_SOFT_HYPHEN) return (int)code - FOR_DELETE + 0x7f;
  return code == FOR_SOFT_HYPHEN ? SOFT_HYPHEN : -1;
}

tensor_status tn_rewrite_bytes_as_characters(const tn_rewriting *call) {
  for (size_t i = 0; i < call->text.bytes; i++)
    tn_append_character(call->out, character_for((uint8_t)call->text.at[i]));
  return TENSOR_OK;
}

// A token with a character outside the alphabet is one that was added, and stands for itself.
static void append_bytes_of(tn_chars token, tn_bytes *out) {
  size_t before = out->bytes;
  for (size_t offset = 0; offset < token.bytes;) {
    int byte = byte_for(tn_next_character(token, &offset));
    if (byte < 0) return out->bytes = before, tn_append_chars(out, token);
    tn_append_byte(out, (char)byte);
  }
}

// Whether some character starts with these bytes, which are fewer than it has. Only its second byte has a narrower
// range, which includes one end or the other of the usual one.
static bool could_start_character(const char *start, size_t bytes) {
  char lowest[] = "\x80\x80\x80\x80", highest[] = "\xbf\xbf\xbf\xbf";
  size_t whole = tn_character_bytes(*start);
  return tn_is_utf8(memcpy(lowest, start, bytes), whole) || tn_is_utf8(memcpy(highest, start, bytes), whole);
}

// Each longest start of a character that does not go on becomes one U+FFFD, as Unicode recommends.
static void append_repaired(tn_chars text, tn_bytes *out) {
  for (size_t bytes; text.bytes; text = tn_after(text, bytes)) {
    bytes = tn_character_bytes(*text.at);
    if (bytes <= text.bytes && tn_is_utf8(text.at, bytes)) {
      tn_append(out, text.at, bytes);
      continue;
    }
    bytes = bytes - 1 < text.bytes ? bytes - 1 : text.bytes;
    while (bytes > 1 && !could_start_character(text.at, bytes)) bytes--;
    bytes += !bytes;
    tn_append_character(out, 0xfffd);
  }
}

tensor_status tn_rewrite_characters_as_bytes(const tn_rewriting *call) {
  tn_emptied(call->work);
  for (tn_chars tokens = call->text, token; tn_next_token(&tokens, &token);) append_bytes_of(token, call->work);
  append_repaired(tn_held_by(call->work), call->out);
  tn_append_byte(call->out, TN_TOKEN_END);
  return call->work->status;
}
