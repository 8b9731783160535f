#include "core/models/metadata.h"

#include <stdio.h>

typedef struct {
  char text[128];
} whole_key;

static whole_key whole(const tn_metadata *self, const char *key) {
  whole_key joined;
  snprintf(joined.text, sizeof joined.text, "%s.%s", self->prefix, key);
  return joined;
}

// ---- Reading ----

const tn_metadatum *tn_metadata_find(const tn_metadata *self, const char *key) {
  return tn_file_lookup(self->file, whole(self, key).text);
}

static const tn_metadatum *of_kind(const tn_metadata *self, const char *key, int kind, bool is_required) {
  const tn_metadatum *value = tn_metadata_find(self, key);
  if (!value && is_required) tn_note_fault(self->findings, "the metadata has no %s.%s", self->prefix, key);
  if (!value || value->kind == kind) return value;
  return tn_note_fault(self->findings, "%s.%s has the wrong type", self->prefix, key), NULL;
}

double tn_metadata_item(const tn_metadata *self, const char *key, int64_t i, double usual) {
  const tn_metadatum *value = of_kind(self, key, TENSOR_VALUE_NUMBERS, usual == TN_REQUIRED);
  if (value && i >= value->count) tn_note_fault(self->findings, "%s.%s has too few items", self->prefix, key);
  if (!value || i >= value->count) return usual == TN_REQUIRED ? 0 : usual;
  union {
    float f32;
    double f64;
    uint64_t bits;
  } number = {.bits = 0};
  size_t bytes = (size_t)tn_item_bytes(value->dtype);
  memcpy(&number, value->data + (size_t)i * bytes, bytes);
  if (tn_is_inexact(value->dtype)) return value->dtype == TN_F32 ? number.f32 : number.f64;
  bool is_negative = tn_is_signed(value->dtype) && number.bits >> (8 * bytes - 1);
  return is_negative ? (double)(int64_t)(number.bits | UINT64_MAX << (8 * bytes - 1)) : (double)number.bits;
}

double tn_metadata_number(const tn_metadata *self, const char *key, double usual) {
  const tn_metadatum *value = tn_metadata_find(self, key);
  if (value && value->kind == TENSOR_VALUE_NUMBERS && value->count > 1)
    tn_note_unsupported(self->findings, "several values of %s.%s", self->prefix, key);
  return tn_metadata_item(self, key, 0, usual);
}

int32_t tn_metadata_count(const tn_metadata *self, const char *key, int32_t usual) {
  tn_json_node number = {.number = tn_metadata_number(self, key, usual), .kind = TN_JSON_NUMBER};
  return tn_as_count(self->findings, &number, whole(self, key).text);
}

tn_chars tn_metadata_text(const tn_metadata *self, const char *key, const char *usual) {
  const tn_metadatum *value = of_kind(self, key, TENSOR_VALUE_TEXT, !usual);
  return value ? (tn_chars){value->data, (size_t)value->count} : tn_chars_of(usual ?: "");
}

// ---- Writing ----

static bool add_key(const tn_metadata *self, const char *key, int64_t *value) {
  return tn_is_sound(self->findings) &&
         tn_note(self->findings, tn_file_add_key(self->file, whole(self, key).text, value));
}

static void *room_for(const tn_metadata *self, const char *key, tn_dtype dtype, int64_t count, bool is_array) {
  int64_t value;
  if (!add_key(self, key, &value)) return NULL;
  void *room = tn_file_set_numbers(self->file, value, dtype, count, is_array);
  if (!room) tn_note(self->findings, tn_failure());
  return room;
}

void tn_put_number_as(const tn_metadata *self, const char *key, tn_dtype dtype, double value) {
  void *room = room_for(self, key, dtype, 1, false);
  if (room && dtype == TN_BOOL) *(bool *)room = value != 0;
  if (room && dtype == TN_U32) *(uint32_t *)room = (uint32_t)value;
  if (room && dtype == TN_F32) *(float *)room = (float)value;
}

void *tn_put_numbers_as(const tn_metadata *self, const char *key, tn_dtype dtype, int64_t count) {
  return room_for(self, key, dtype, count, true);
}

void tn_put_text_as(const tn_metadata *self, const char *key, tn_chars text) {
  int64_t value;
  if (add_key(self, key, &value)) tn_put_item(self, value, text);
}

int64_t tn_put_list(const tn_metadata *self, const char *key, int64_t count) {
  int64_t value;
  bool is_made = add_key(self, key, &value) && tn_note(self->findings, tn_file_set_list(self->file, value, count));
  return is_made ? tn_file_value(self->file, value)->first : 0;
}

void tn_put_item(const tn_metadata *self, int64_t item, tn_chars text) {
  if (tn_is_sound(self->findings)) tn_note(self->findings, tn_file_set_text(self->file, item, text.at, text.bytes));
}
