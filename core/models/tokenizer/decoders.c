#include <ctype.h>
#include <stdlib.h>

#include "core/files/dictionary.h"
#include "core/models/tokenizer/steps.h"

// Takes the spaces out of English contractions and from before punctuation, in the token that starts at `start`.
static tensor_status clean_up(const tn_rewriting *call, size_t start) {
  static const char *const fixes[][2] = {{" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
                                         {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
                                         {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  for (size_t i = 0; i < sizeof fixes / sizeof *fixes; i++) {
    tn_pattern fault = {.literal = tn_chars_of(fixes[i][0])};
    tn_chars token = tn_after(tn_held_by(call->out), start);
    if (!tn_next_match(&(tn_matches){&fault, .text = token})) continue;
    tn_replace((tn_matches){&fault, .text = token}, tn_chars_of(fixes[i][1]), tn_emptied(call->work));
    call->out->bytes = start;
    tn_append_chars(call->out, tn_held_by(call->work));
  }
  return call->work->status;
}

tensor_status tn_rewrite_word_piece(const tn_rewriting *call) {
  size_t start = call->out->bytes;
  bool continues = !call->is_first && tn_starts_with(call->text, call->step->content);
  if (!call->is_first && !continues) tn_append_byte(call->out, ' ');
  tn_append_chars(call->out, tn_after(call->text, continues ? call->step->content.bytes : 0));
  return call->step->cleans_up ? clean_up(call, start) : TENSOR_OK;
}

static tensor_status space_out(const tn_rewriting *call, bool drops) {
  return tn_replace((tn_matches){&call->step->pattern, .text = call->text}, tn_chars_of(drops ? "" : " "), call->out);
}

tensor_status tn_rewrite_metaspace(const tn_rewriting *call) {
  return space_out(call, call->is_first && call->step->drops_first);
}

tensor_status tn_rewrite_word_suffix(const tn_rewriting *call) { return space_out(call, call->is_last); }

tensor_status tn_rewrite_trimmed(const tn_rewriting *call) {
  tn_chars text = call->text, unwanted = call->step->content;
  for (int32_t i = 0; i < call->step->left && tn_starts_with(text, unwanted); i++)
    text = tn_after(text, unwanted.bytes);
  for (int32_t i = 0; i < call->step->right && text.bytes >= unwanted.bytes; i++) {
    if (!tn_starts_with(tn_after(text, text.bytes - unwanted.bytes), unwanted)) break;
    text.bytes -= unwanted.bytes;
  }
  tn_append_chars(call->out, text);
  return TENSOR_OK;
}

static void append_token(tn_bytes *out, tn_chars token) {
  tn_append_chars(out, token);
  tn_append_byte(out, TN_TOKEN_END);
}

tensor_status tn_rewrite_fused(const tn_rewriting *call) {
  for (tn_chars tokens = call->text, token; tn_next_token(&tokens, &token);) tn_append_chars(call->out, token);
  tn_append_byte(call->out, TN_TOKEN_END);
  return TENSOR_OK;
}

static bool spells_byte(tn_chars token) {
  return token.bytes == strlen("<0x00>") && tn_starts_with(token, tn_chars_of("<0x")) &&
         isxdigit((uint8_t)token.at[3]) && isxdigit((uint8_t)token.at[4]) && token.at[5] == '>';
}

static void flush_bytes(tn_bytes *bytes, tn_bytes *out) {
  if (bytes->bytes && tn_is_utf8(bytes->data, bytes->bytes)) {
    append_token(out, tn_held_by(bytes));
  } else {
    for (size_t i = 0; i < bytes->bytes; i++) append_token(out, tn_chars_of("\ufffd"));
  }
  tn_emptied(bytes);
}

tensor_status tn_rewrite_byte_fallback(const tn_rewriting *call) {
  tn_bytes *bytes = tn_emptied(call->work);
  for (tn_chars tokens = call->text, token; tn_next_token(&tokens, &token);) {
    if (spells_byte(token)) {
      tn_append_byte(bytes, (char)strtol(token.at + 3, NULL, 16));
    } else {
      flush_bytes(bytes, call->out);
      append_token(call->out, token);
    }
  }
  flush_bytes(bytes, call->out);
  return bytes->status;
}
