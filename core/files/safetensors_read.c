#include <inttypes.h>
#include <stdio.h>

#include "core/files/json.h"
#include "core/files/safetensors.h"

typedef struct {
  const char *field;
  int32_t length;  // -1 until it has been read
  int64_t items[TENSOR_MAX_RANK];
} size_list;

// What the header says of one tensor.
typedef struct {
  char dtype[41];  // empty until it has been read
  size_list shape, offsets, *being_read;
} entry;

static tn_dtype dtype_named(const char *name) {
  for (int dtype = 0; dtype < TN_DTYPE_COUNT; dtype++) {
    if (tn_safetensors_dtype(dtype) && strcmp(tn_safetensors_dtype(dtype), name) == 0) return dtype;
  }
  return TN_NO_DTYPE;
}

static const char *kind_of_foreign(const char *dtype) {
  return strncmp(dtype, "F6_", 3) == 0 || strcmp(dtype, "F4") == 0 ? ": it is a float of under 8 bits" : "";
}

static tensor_status read_size(tn_json *json, const char *key) {
  (void)key;
  size_list *list = ((entry *)json->context)->being_read;
  if (list->length == TENSOR_MAX_RANK)
    return tn_malformed("its \"%s\" has more than %d items", list->field, TENSOR_MAX_RANK);
  json_object *item;
  TN_TRY(tn_json_value(json, &item));
  int64_t size = json_object_is_type(item, json_type_int) ? json_object_get_int64(item) : -1;
  json_object_put(item);
  if (size < 0 || size == INT64_MAX) {  // json-c saturates
    return tn_malformed("item %d of its \"%s\" is not a size", list->length, list->field);
  }
  list->items[list->length++] = size;
  return TENSOR_OK;
}

static tensor_status read_field(tn_json *json, const char *key) {
  entry *self = json->context;
  self->being_read = strcmp(key, self->shape.field) == 0 ? &self->shape : &self->offsets;
  if (strcmp(key, self->being_read->field) == 0 && tn_json_is_at(json, '[')) {
    self->being_read->length = 0;
    return tn_json_items(json, read_size);
  }
  json_object *value;
  TN_TRY(tn_json_value(json, &value));
  if (strcmp(key, "dtype") == 0 && json_object_is_type(value, json_type_string)) {
    snprintf(self->dtype, sizeof self->dtype, "%s", json_object_get_string(value));
  }
  json_object_put(value);
  return TENSOR_OK;
}

static tensor_status read_entry(tn_json *json, entry *self) {
  *self = (entry){"", {"shape", .length = -1}, .offsets = {"data_offsets", .length = -1}};
  json->context = self;
  tensor_status status = tn_json_is_at(json, '{') ? tn_json_members(json, read_field) : tn_json_skip(json);
  json->context = NULL;
  TN_TRY(status);
  if (!self->dtype[0]) return tn_malformed("it has no dtype");
  const size_list *missing = self->shape.length < 0 ? &self->shape : &self->offsets;
  return missing->length < 0 ? tn_malformed("it has no list \"%s\"", missing->field) : TENSOR_OK;
}

static tensor_status read_tensor(tn_json *json, const char *name) {
  entry self;
  TN_TRY(read_entry(json, &self));
  const tn_fp8 *fp8 = tn_fp8_named(self.dtype);
  tn_stored stored = {.dtype = fp8 ? TN_BF16 : dtype_named(self.dtype), .fp8 = fp8};
  TN_TRY(tn_layout_of_shape(&stored.layout, (tn_list){self.shape.items, self.shape.length}));
  const int64_t *offsets = self.offsets.items;
  int64_t bytes = self.offsets.length == 2 ? offsets[1] - offsets[0] : -1;
  if (stored.dtype == TN_NO_DTYPE && bytes < 0) return tn_malformed("its data_offsets are not a beginning and an end");
  int64_t needed = stored.dtype == TN_NO_DTYPE ? bytes : fp8 ? stored.layout.count : (int64_t)tn_stored_bytes(&stored);
  if (bytes != needed) {
    return tn_malformed("%s of %s takes %" PRId64 " bytes, but its data_offsets are %s",
                        tn_shape_text(&stored.layout).text, fp8 ? self.dtype : tn_dtype_name(stored.dtype), needed,
                        tn_list_text((tn_list){offsets, self.offsets.length}).text);
  }
  stored.offset = json->end + (uint64_t)offsets[0];
  TN_TRY(tn_claim(json->reading, name, stored.offset, (uint64_t)bytes));
  if (stored.dtype != TN_NO_DTYPE) return tn_deliver(json->reading, name, &stored);
  return tn_deliver_foreign(json->reading, name, self.dtype, &stored.layout, "the dtype %s is not supported%s",
                            self.dtype, kind_of_foreign(self.dtype));
}

static tensor_status read_member(tn_json *json, const char *key) {
  if (strcmp(key, TN_METADATA_MEMBER) == 0) {
    if (json->reading->skips_metadata) return tn_json_skip(json);
    return tn_next_token_is(&json->text, "null") ? TENSOR_OK : tn_json_members(json, tn_json_metadata);
  }
  return tn_about("tensor", key, json->reading->skips_tensors ? tn_json_skip(json) : read_tensor(json, key));
}

tensor_status tn_read_safetensors(tn_reading *reading) {
  tn_byte_cursor start;
  TN_TRY(tn_input_view(reading->input, 0, 8, &start));
  uint64_t header_bytes = tn_next_number(&start, 8), bytes = reading->input->bytes;
  if (start.is_short || header_bytes > bytes - 8) {
    return tn_malformed("the file is truncated: it has %" PRIu64 " bytes, and a header of %" PRIu64, bytes,
                        header_bytes);
  }
  TN_TRY(tn_json_document(reading, 8, header_bytes, read_member));
  uint64_t data_bytes = bytes - 8 - header_bytes;
  if (reading->skips_tensors || reading->claimed >= data_bytes) return TENSOR_OK;
  return tn_malformed("%" PRIu64 " of its bytes belong to no tensor", data_bytes - reading->claimed);
}

// ---- The index of a sharded model ----

static bool leaves_folder(const char *path) {
  for (const char *dots = path; (dots = strstr(dots, "..")); dots++) {
    if ((dots == path || dots[-1] == '/') && (!dots[2] || dots[2] == '/')) return true;
  }
  return path[0] == '/';
}

static tensor_status read_shard_name(tn_json *json, const char *name) {
  TN_TRY(tn_json_metadata(json, name));
  const tn_metadatum *shard = tn_file_lookup(json->reading->file, name);
  if (shard->count && strlen(shard->data) == (size_t)shard->count && !leaves_folder(shard->data)) return TENSOR_OK;
  return tn_about("tensor", name, tn_malformed("its shard \"%.200s\" is not within the index's folder", shard->data));
}

static tensor_status read_index_member(tn_json *json, const char *key) {
  return strcmp(key, "weight_map") == 0 ? tn_json_members(json, read_shard_name) : tn_json_skip(json);
}

tensor_status tn_read_index(tn_reading *reading) {
  tn_byte_cursor start;
  TN_TRY(tn_input_view(reading->input, 0, strlen(TN_BYTE_ORDER_MARK), &start));
  uint64_t offset = tn_next_is(&start, TN_BYTE_ORDER_MARK) ? strlen(TN_BYTE_ORDER_MARK) : 0;
  TN_TRY(tn_json_document(reading, offset, reading->input->bytes - offset, read_index_member));
  if (tn_file_key_count(reading->file)) return TENSOR_OK;
  return tn_malformed("it is JSON, but has no \"weight_map\" that gives the shards of tensors");
}
