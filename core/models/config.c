#include "core/models/config.h"

#include <ctype.h>

#include "core/files/json.h"
#include "core/files/safetensors.h"

enum { MOST_VALUES = 1 << 23 };

static const tn_json_node null_node;

// ---- Reading ----

typedef struct {
  tn_reading reading;
  tn_bytes open;  // the nodes whose arrays and objects have not ended
  size_t value_count;
} parser;

// A plain decimal is its digits divided by a power of ten. That may be one bit from the nearest double, but it is how
// the tokenizers package reads a Unigram's scores, and that bit breaks the ties between segmentations.
static bool read_decimal(tn_byte_cursor *text, double *number) {
  enum { MOST_DIGITS = 19 };
  const char *next = text->at + (*text->at == '-');
  uint64_t digits = 0;
  double divisor = 0;
  int count = 0;
  for (; next < text->end && count < MOST_DIGITS; next++) {
    if (*next == '.' && count && divisor == 0) {
      divisor = 1;
      continue;
    }
    if (!isdigit((uint8_t)*next)) break;
    digits = 10 * digits + (uint64_t)(*next - '0');
    divisor *= 10;
    count++;
  }
  if (!count || divisor == 1 || next == text->end || !strchr(",]} \r\n", *next)) return false;
  *number = (*text->at == '-' ? -1 : 1) * (double)digits / (divisor == 0 ? 1 : divisor);
  text->at = next;
  return true;
}

static tensor_status read_scalar(tn_json *json, tn_json_node *node) {
  if (tn_json_is_at(json, '/')) return tn_malformed("it has a comment, which JSON does not allow");
  node->kind = TN_JSON_NUMBER;
  if (tn_remaining(&json->text) && read_decimal(&json->text, &node->number)) return TENSOR_OK;
  json_object *value;
  TN_TRY(tn_json_value(json, &value));
  json_type type = json_object_get_type(value);
  if (type != json_type_int && type != json_type_double)
    node->kind = type == json_type_boolean ? TN_JSON_BOOL : TN_JSON_NULL;
  if (node->kind != TN_JSON_NULL) node->number = json_object_get_double(value);
  json_object_put(value);
  return type == json_type_string ? tn_malformed("its JSON has a string in single quotes") : TENSOR_OK;
}

static tn_member_reader read_node;

static tensor_status read_items(parser *self, tn_json *json, tn_json_node *node) {
  size_t start = self->open.bytes;
  node->kind = tn_json_is_at(json, '{') ? TN_JSON_OBJECT : TN_JSON_ARRAY;
  TN_TRY((node->kind == TN_JSON_OBJECT ? tn_json_members : tn_json_items)(json, read_node));
  tn_chars items = tn_after(tn_held_by(&self->open), start);
  node->count = (uint32_t)(items.bytes / sizeof *node);
  node->items = tn_arena_copy(&self->reading.arena, items.at, items.bytes);
  self->open.bytes = start;
  return node->items ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

static tensor_status read_node(tn_json *json, const char *key) {
  parser *self = (parser *)json->reading;
  if (++self->value_count > MOST_VALUES) return tn_malformed("its JSON has more than %d values", MOST_VALUES);
  tn_json_node node = {.key = key, .key_bytes = key ? (uint32_t)json->key_bytes : 0};
  json->allows_nul = true;
  if (tn_json_is_at(json, '"')) {
    size_t bytes;
    TN_TRY(tn_json_string(json, &node.text, &bytes));
    node.kind = TN_JSON_STRING;
    node.count = (uint32_t)bytes;
  } else {
    TN_TRY(tn_json_is_at(json, '{') || tn_json_is_at(json, '[') ? read_items(self, json, &node)
                                                                : read_scalar(json, &node));
  }
  tn_append(&self->open, &node, sizeof node);
  return self->open.status;
}

tensor_status tn_config_read(tn_config *config, tn_input *input) {
  *config = (tn_config){0};
  tn_byte_cursor start;
  TN_TRY(tn_input_view(input, 0, strlen(TN_BYTE_ORDER_MARK), &start));
  uint64_t offset = tn_next_is(&start, TN_BYTE_ORDER_MARK) ? strlen(TN_BYTE_ORDER_MARK) : 0;
  parser self = {.reading.input = input};
  tensor_status status = tn_json_any_document(&self.reading, offset, input->bytes - offset, read_node);
  if (status == TENSOR_OK) memcpy(&config->root, self.open.data, sizeof config->root);
  config->arena = self.reading.arena;
  tn_bytes_free(&self.open);
  return status;
}

void tn_config_free(tn_config *config) { tn_arena_free(&config->arena); }

// ---- Looking up ----

// Of two with one key the last counts, as in Python.
const tn_json_node *tn_member(const tn_json_node *object, const char *key) {
  for (uint32_t i = object->kind == TN_JSON_OBJECT ? object->count : 0; i--;) {
    if (tn_spells(tn_key_of(&object->items[i]), key)) return &object->items[i];
  }
  return &null_node;
}

static bool is_a(tn_findings *findings, const tn_json_node *node, const char *name, tn_json_kind kind) {
  static const char *const kinds[] = {"missing", "true or false", "a number", "a string", "a list", "an object"};
  if (node->kind == kind) return true;
  tn_note_fault(findings, "\"%.80s\" is %s, and has to be %s", name, kinds[node->kind], kinds[kind]);
  return false;
}

const tn_json_node *tn_as_array(tn_findings *findings, const tn_json_node *node, const char *name) {
  return node->kind && is_a(findings, node, name, TN_JSON_ARRAY) ? node : &null_node;
}

const tn_json_node *tn_as_object(tn_findings *findings, const tn_json_node *node, const char *name) {
  return node->kind && is_a(findings, node, name, TN_JSON_OBJECT) ? node : &null_node;
}

tn_chars tn_as_text(tn_findings *findings, const tn_json_node *node, const char *name) {
  return is_a(findings, node, name, TN_JSON_STRING) ? (tn_chars){node->text, node->count} : tn_chars_of("");
}

double tn_as_number(tn_findings *findings, const tn_json_node *node, const char *name) {
  return is_a(findings, node, name, TN_JSON_NUMBER) ? node->number : 0;
}

int32_t tn_as_count(tn_findings *findings, const tn_json_node *node, const char *name) {
  double number = tn_as_number(findings, node, name);
  if (number >= 0 && number <= INT32_MAX && number == (int32_t)number) return (int32_t)number;
  tn_note_fault(findings, "\"%.80s\" is %g, and has to be a whole number from 0 to %d", name, number, INT32_MAX);
  return 0;
}

const tn_json_node *tn_array_in(tn_findings *findings, const tn_json_node *object, const char *key) {
  return tn_as_array(findings, tn_member(object, key), key);
}

const tn_json_node *tn_object_in(tn_findings *findings, const tn_json_node *object, const char *key) {
  return tn_as_object(findings, tn_member(object, key), key);
}

tn_chars tn_text_in(tn_findings *findings, const tn_json_node *object, const char *key, const char *usual) {
  const tn_json_node *node = tn_member(object, key);
  return node->kind || !usual ? tn_as_text(findings, node, key) : tn_chars_of(usual);
}

double tn_number_in(tn_findings *findings, const tn_json_node *object, const char *key, double usual) {
  const tn_json_node *node = tn_member(object, key);
  return node->kind ? tn_as_number(findings, node, key) : usual;
}

int32_t tn_count_in(tn_findings *findings, const tn_json_node *object, const char *key, int32_t usual) {
  const tn_json_node *node = tn_member(object, key);
  return node->kind || usual == TN_REQUIRED ? tn_as_count(findings, node, key) : usual;
}

bool tn_flag_in(tn_findings *findings, const tn_json_node *object, const char *key, bool usual) {
  const tn_json_node *node = tn_member(object, key);
  return node->kind && is_a(findings, node, key, TN_JSON_BOOL) ? node->number != 0 : usual;
}

int tn_choice_in(tn_findings *findings, const tn_json_node *object, const char *key, const char *usual,
                 const char *const *choices) {
  tn_chars chosen = tn_text_in(findings, object, key, usual);
  for (int i = 0; choices[i]; i++) {
    if (tn_spells(chosen, choices[i])) return i;
  }
  tn_note_unsupported(findings, "the %s \"%.60s\"", key, chosen.at);
  return 0;
}
