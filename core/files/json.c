#include "core/files/json.h"

#include <json-c/linkhash.h>

#include "core/base/arithmetic.h"
#include "core/files/safetensors.h"

enum { DEEPEST = 32 };

// json-c's usual hash seeds itself from /dev/urandom, and prints if it cannot. The library has its own copy of json-c.
__attribute__((constructor)) static void choose_hash(void) { json_global_set_string_hash(JSON_C_STR_HASH_PERLLIKE); }

static tensor_status invalid(const tn_json *json, const char *cause) {
  return tn_malformed("invalid JSON at byte %zu: %s", (size_t)json->end - tn_remaining(&json->text), cause);
}

bool tn_json_is_at(tn_json *json, char first) {
  tn_skip_spaces(&json->text);
  return tn_remaining(&json->text) && *json->text.at == first;
}

static tensor_status skip_member(tn_json *json, const char *key) {
  (void)key;
  return tn_json_skip(json);
}

tensor_status tn_json_value(tn_json *json, json_object **value) {
  *value = NULL;
  if (tn_json_is_at(json, '{')) return tn_json_members(json, skip_member);
  if (tn_json_is_at(json, '[')) return tn_json_items(json, skip_member);
  json_tokener_reset(json->tokener);
  *value = json_tokener_parse_ex(json->tokener, json->text.at, (int)tn_remaining(&json->text));
  json->text.at += json_tokener_get_parse_end(json->tokener);
  enum json_tokener_error error = json_tokener_get_error(json->tokener);
  if (error == json_tokener_success) return TENSOR_OK;
  if (error == json_tokener_error_memory) return tn_fail(TENSOR_ERROR_MEMORY, "out of memory");
  return invalid(json, error == json_tokener_continue ? "it ends too soon" : json_tokener_error_desc(error));
}

tensor_status tn_json_skip(tn_json *json) {
  json_object *value;
  TN_TRY(tn_json_value(json, &value));
  json_object_put(value);
  return TENSOR_OK;
}

static tensor_status keep_string(tn_json *json, const char *from, const char **text, size_t bytes) {
  char *copy = tn_arena_take(&json->reading->arena, bytes + 1);
  *text = copy ? memcpy(copy, from, bytes) : NULL;
  return copy ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

tensor_status tn_json_string(tn_json *json, const char **text, size_t *bytes) {
  // A vocabulary has a million strings, and few have an escape for json-c to read.
  const char *first = json->text.at + 1, *end = first;
  while (end < json->text.end && *end != '"' && *end != '\\' && *end) end++;
  if (end < json->text.end && *end == '"') {
    json->text.at = end + 1;
    return keep_string(json, first, text, *bytes = (size_t)(end - first));
  }
  json_object *string;
  TN_TRY(tn_json_value(json, &string));
  *bytes = (size_t)json_object_get_string_len(string);
  tensor_status status = keep_string(json, json_object_get_string(string), text, *bytes);
  json_object_put(string);
  return status;
}

static tensor_status read_key(tn_json *json, const char **key) {
  if (!tn_json_is_at(json, '"')) return invalid(json, "expected a name");
  TN_TRY(tn_json_string(json, key, &json->key_bytes));
  if (!json->allows_nul) TN_TRY(tn_check_name(*key, json->key_bytes));
  return tn_next_token_is(&json->text, ":") ? TENSOR_OK : invalid(json, "expected a colon");
}

// From just after the opening brace or bracket.
static tensor_status read_contents(tn_json *json, bool is_object, tn_member_reader *reader) {
  const char *closing = is_object ? "}" : "]";
  if (tn_next_token_is(&json->text, closing)) return TENSOR_OK;
  if (++json->depth > DEEPEST) return tn_malformed("its JSON nests more than %d deep", DEEPEST);
  do {
    const char *key = NULL;
    if (is_object) TN_TRY(read_key(json, &key));
    TN_TRY(reader(json, key));
  } while (tn_next_token_is(&json->text, ","));
  json->depth--;
  if (tn_next_token_is(&json->text, closing)) return TENSOR_OK;
  return invalid(json, is_object ? "expected a comma or a closing brace" : "expected a comma or a closing bracket");
}

tensor_status tn_json_members(tn_json *json, tn_member_reader *reader) {
  return tn_next_token_is(&json->text, "{") ? read_contents(json, true, reader) : invalid(json, "expected an object");
}

tensor_status tn_json_items(tn_json *json, tn_member_reader *reader) {
  return tn_next_token_is(&json->text, "[") ? read_contents(json, false, reader) : invalid(json, "expected an array");
}

tensor_status tn_json_metadata(tn_json *json, const char *key) {
  if (!tn_json_is_at(json, '"')) return tn_about("key", key, tn_malformed("its value is not a string"));
  tn_file *file = json->reading->file;
  json_object *string;
  TN_TRY(tn_about("key", key, tn_json_value(json, &string)));
  int64_t value;
  tensor_status status = tn_file_add_key(file, key, &value);
  if (status == TENSOR_OK) {
    status = tn_file_set_text(file, value, json_object_get_string(string), (size_t)json_object_get_string_len(string));
  }
  json_object_put(string);
  return tn_about("key", key, status);
}

static tensor_status read_document(tn_reading *reading, uint64_t offset, uint64_t bytes, tn_member_reader *reader,
                                   bool is_object) {
  if (bytes > TN_LONGEST_JSON) return tn_malformed("its JSON is longer than %d bytes", TN_LONGEST_JSON);
  tn_byte_cursor text;
  TN_TRY(tn_input_view(reading->input, offset, bytes, &text));
  if (!tn_is_utf8(text.at, tn_remaining(&text))) return tn_malformed("its JSON is not UTF-8");
  // Not JSON_TOKENER_STRICT, with which json-c 0.18 refuses every string that is not ASCII.
  tn_json json = {reading, text, offset + bytes, .tokener = json_tokener_new_ex(1)};
  if (!json.tokener) return tn_fail(TENSOR_ERROR_MEMORY, "out of memory");
  tensor_status status = is_object ? tn_json_members(&json, reader) : reader(&json, NULL);
  json_tokener_free(json.tokener);
  TN_TRY(status);
  tn_skip_spaces(&json.text);
  return tn_remaining(&json.text) ? invalid(&json, "expected the end") : TENSOR_OK;
}

tensor_status tn_json_document(tn_reading *reading, uint64_t offset, uint64_t bytes, tn_member_reader *reader) {
  return read_document(reading, offset, bytes, reader, true);
}

tensor_status tn_json_any_document(tn_reading *reading, uint64_t offset, uint64_t bytes, tn_member_reader *reader) {
  return read_document(reading, offset, bytes, reader, false);
}
