// Entry points for files of tensors and their metadata.
#include "abi/files.h"

#include <inttypes.h>

#include "abi/objects.h"
#include "core/dispatch/temporaries.h"
#include "core/files/faults.h"
#include "core/files/formats.h"
#include "core/files/numbers.h"

static void release_file(const tn_memory *memory) { tn_file_free(memory->context); }

// NULL with the finished error. No call here runs a callback, so nothing has to hold the file.
static tn_file *file_of(const char *operation, const tensor_file_t *handle) {
  size_t watermark = tn_temporaries_watermark();
  tn_file *file = tn_object_of(operation, handle, release_file);
  tn_temporaries_release(watermark);
  return file;
}

// The same, for a call that is also given text.
static tn_file *file_with(const char *operation, const tensor_file_t *handle, const char *what, const char *text) {
  tn_file *file = file_of(operation, handle);
  return !file || tn_take_text(what, text) ? file : (tn_blame(operation), NULL);
}

// The same, for a call that needs the tensors' values.
static tn_file *full_file_with(const char *operation, const tensor_file_t *handle, const char *what, const char *text) {
  tn_file *file = file_with(operation, handle, what, text);
  if (!file || !file->is_listing) return file;
  return tn_fail_null(TENSOR_ERROR_ARGUMENT, "%s: the file only lists its tensors", operation);
}

static bool is_within(const char *operation, int64_t index, int64_t count, const char *what) {
  if (index >= 0 && index < count) return true;
  return !tn_fail(TENSOR_ERROR_INDEX, "%s: %" PRId64 " is out of range for %" PRId64 " %s", operation, index, count,
                  what);
}

tensor_file_t *tn_hand_out_file(const char *operation, tn_file *file) {
  return tn_hand_out_object(operation, file, release_file);
}

tensor_file_t *tensor_file_new(void) { return tn_hand_out_file("file_new", tn_file_new()); }

static tensor_status take_names(tn_dictionary *wanted, const char *const *names, int32_t count) {
  if (count < 0 && count != TENSOR_ALL_NAMES) return tn_fail(TENSOR_ERROR_ARGUMENT, "there cannot be %d names", count);
  if (count > 0 && !names) return tn_fail(TENSOR_ERROR_ARGUMENT, "the names cannot be NULL");
  for (int32_t i = 0; i < count; i++) {
    if (!tn_take_text("name", names[i])) return tn_failure();
    if (!tn_dictionary_find(wanted, names[i]) && !tn_dictionary_add(wanted, names[i])) return tn_failure();
  }
  return TENSOR_OK;
}

static tn_file *load_names(tn_load_request request, const char *const *names, int32_t count) {
  tn_dictionary wanted = {0};
  request.names = count == TENSOR_ALL_NAMES ? NULL : &wanted;
  tn_file *file = take_names(&wanted, names, count) == TENSOR_OK ? tn_file_load_with(&request) : NULL;
  tn_dictionary_free(&wanted);
  return file;
}

tensor_file_t *tensor_file_load_names(const char *path, const char *const *names, int32_t name_count,
                                      tensor_device_t device, uint32_t flags) {
  tn_load_request request = {.path = path, .device = device, .flags = flags};
  tn_file *file = tn_take_text("path", path) ? load_names(request, names, name_count) : NULL;
  return tn_hand_out_object(flags == TENSOR_LOAD_LIST_ONLY ? "list_tensors" : "load", file, release_file);
}

tensor_file_t *tensor_file_load(const char *path, tensor_device_t device, uint32_t flags) {
  return tensor_file_load_names(path, NULL, TENSOR_ALL_NAMES, device, flags);
}

tensor_file_t *tensor_file_load_bytes(const void *buffer, size_t bytes, const char *const *names, int32_t name_count,
                                      tensor_device_t device, uint32_t flags) {
  if (bytes > TN_MAX_COUNT) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "load_bytes: the buffer is too long");
  tn_load_request request = {.data = buffer, .bytes = bytes, .device = device, .flags = flags};
  tn_file *file = !bytes || tn_take_text("buffer", buffer) ? load_names(request, names, name_count) : NULL;
  return tn_hand_out_object("load_bytes", file, release_file);
}

tensor_status tensor_file_save(const tensor_file_t *file, const char *path, const char *format, int32_t version,
                               int64_t shard_bytes, uint32_t flags) {
  const tn_file *found = full_file_with("save", file, "path", path);
  if (!found) return tn_failure();
  int choice;
  if (!tn_take_choice("format", format, TN_FILE_FORMATS, TN_BY_SUFFIX, &choice)) return tn_blame("save");
  return tn_finish("save", tn_file_save(found, path, (tn_save_options){choice, version, shard_bytes, flags}));
}

int32_t tensor_file_errno(void) { return tn_file_errno; }

tensor_status tensor_file_release(tensor_file_t *file) { return tn_release_object("file_release", file, release_file); }

// ---- Tensors ----

int64_t tensor_file_count(const tensor_file_t *file) {
  const tn_file *found = file_of("file_count", file);
  return found ? tn_file_count(found) : -1;
}

const char *tensor_file_name(const tensor_file_t *file, int64_t index) {
  const tn_file *found = file_of("file_name", file);
  return found && is_within("file_name", index, tn_file_count(found), "tensors") ? tn_file_name(found, index) : NULL;
}

tensor_t *tensor_file_tensor(const tensor_file_t *file, const char *name) {
  const tn_file *found = full_file_with("file_tensor", file, "name", name);
  if (!found) return NULL;
  tn_tensor *tensor = tn_file_find(found, name);
  if (!tensor) tn_fail(TENSOR_ERROR_INDEX, "there is no tensor \"%.200s\"", name);
  return tn_hand_out("file_tensor", tn_retain(tensor));
}

tensor_status tensor_file_add(tensor_file_t *file, const char *name, const tensor_t *tensor) {
  tn_tensor *added = tn_operand("file_add", tensor);
  tn_file *found = added ? full_file_with("file_add", file, "name", name) : NULL;
  if (!found) return tn_failure();
  return tn_finish("file_add", tn_check_has_values(added) ?: tn_about("tensor", name, tn_file_add(found, name, added)));
}

// ---- Listings ----

static const tn_listed *listed_at(const char *operation, const tensor_file_t *handle, int64_t index) {
  const tn_file *file = file_of(operation, handle);
  if (!file || !is_within(operation, index, tn_file_count(file), "tensors")) return NULL;
  if (file->is_listing) return tn_dictionary_at(&file->tensors, index)->listed;
  return tn_fail_null(TENSOR_ERROR_ARGUMENT, "%s: the file was not loaded with TENSOR_LOAD_LIST_ONLY", operation);
}

const char *tensor_file_listed_dtype(const tensor_file_t *file, int64_t index) {
  const tn_listed *listed = listed_at("file_listed_dtype", file, index);
  return listed ? listed->dtype : NULL;
}

tensor_t *tensor_file_listed_shape(const tensor_file_t *file, int64_t index) {
  const tn_listed *listed = listed_at("file_listed_shape", file, index);
  if (!listed) return NULL;
  tn_metadatum sizes = {.dtype = TN_I64, .is_array = true, .count = listed->rank, .data = (const char *)listed->sizes};
  return tn_hand_out("file_listed_shape", tn_tensor_of_numbers(&sizes));
}

int32_t tensor_file_is_loadable(const tensor_file_t *file, int64_t index) {
  const tn_listed *listed = listed_at("file_is_loadable", file, index);
  return listed ? listed->is_loadable : -1;
}

// ---- Metadata ----

int64_t tensor_file_key_count(const tensor_file_t *file) {
  const tn_file *found = file_of("file_key_count", file);
  return found ? tn_file_key_count(found) : -1;
}

const char *tensor_file_key(const tensor_file_t *file, int64_t index) {
  const tn_file *found = file_of("file_key", file);
  if (!found || !is_within("file_key", index, tn_file_key_count(found), "keys")) return NULL;
  return tn_dictionary_at(&found->keys, index)->name;
}

int64_t tensor_file_value(const tensor_file_t *file, const char *key) {
  const tn_file *found = file_with("file_value", file, "key", key);
  if (!found) return -1;
  const tn_named *named = tn_dictionary_find(&found->keys, key);
  return named ? named->value : (tn_fail(TENSOR_ERROR_INDEX, "file_value: there is no key \"%.200s\"", key), -1);
}

int64_t tensor_file_add_key(tensor_file_t *file, const char *key) {
  tn_file *found = file_with("file_add_key", file, "key", key);
  int64_t value = -1;
  if (found && tn_finish("file_add_key", tn_about("key", key, tn_file_add_key(found, key, &value)))) return -1;
  return value;
}

// NULL with the finished error. A value of -1 is the result of an earlier failure, whose error stands.
static tn_file *file_having(const char *operation, const tensor_file_t *handle, int64_t value) {
  if (value == -1 && tn_error_status() != TENSOR_OK) return NULL;
  tn_file *file = file_of(operation, handle);
  return file && is_within(operation, value, (int64_t)file->values.count, "values") ? file : NULL;
}

static const tn_metadatum *value_of(const char *operation, const tensor_file_t *handle, int64_t value, int kind) {
  static const char *const kinds[] = {"text", "numbers", "a list"};
  const tn_file *file = file_having(operation, handle, value);
  const tn_metadatum *found = file ? tn_file_value(file, value) : NULL;
  if (!found || found->kind == kind) return found;
  return tn_fail_null(TENSOR_ERROR_DTYPE, "%s: the value is %s, not %s", operation, kinds[found->kind], kinds[kind]);
}

int32_t tensor_file_kind(const tensor_file_t *file, int64_t value) {
  const tn_file *found = file_having("file_kind", file, value);
  return found ? tn_file_value(found, value)->kind : -1;
}

const char *tensor_file_text(const tensor_file_t *file, int64_t value, size_t *text_bytes) {
  const tn_metadatum *text = value_of("file_text", file, value, TENSOR_VALUE_TEXT);
  if (text_bytes) *text_bytes = text ? (size_t)text->count : 0;
  return text ? text->data : NULL;
}

tensor_t *tensor_file_numbers(const tensor_file_t *file, int64_t value) {
  const tn_metadatum *numbers = value_of("file_numbers", file, value, TENSOR_VALUE_NUMBERS);
  return numbers ? tn_hand_out("file_numbers", tn_tensor_of_numbers(numbers)) : NULL;
}

int64_t tensor_file_item_count(const tensor_file_t *file, int64_t value) {
  const tn_metadatum *list = value_of("file_item_count", file, value, TENSOR_VALUE_LIST);
  return list ? list->count : -1;
}

int64_t tensor_file_first_item(const tensor_file_t *file, int64_t value) {
  const tn_metadatum *list = value_of("file_first_item", file, value, TENSOR_VALUE_LIST);
  return list ? list->first : -1;
}

tensor_status tensor_file_set_text(tensor_file_t *file, int64_t value, const char *text, size_t text_bytes) {
  tn_file *found = file_having("file_set_text", file, value);
  if (!found) return tn_failure();
  if (text_bytes > TN_MAX_COUNT) return tn_fail(TENSOR_ERROR_ARGUMENT, "file_set_text: the text is too long");
  if (text_bytes && !tn_take_text("text", text)) return tn_blame("file_set_text");
  return tn_finish("file_set_text", tn_file_set_text(found, value, text, text_bytes));
}

tensor_status tensor_file_set_numbers(tensor_file_t *file, int64_t value, const tensor_t *numbers, bool is_plain) {
  tn_tensor *tensor = tn_operand("file_set_numbers", numbers);
  tn_file *found = tensor ? file_having("file_set_numbers", file, value) : NULL;
  return found ? tn_finish("file_set_numbers", tn_numbers_from_tensor(found, value, tensor, is_plain)) : tn_failure();
}

int64_t tensor_file_set_list(tensor_file_t *file, int64_t value, int32_t count) {
  tn_file *found = file_having("file_set_list", file, value);
  if (!found) return -1;
  if (count < 0) return tn_fail(TENSOR_ERROR_ARGUMENT, "file_set_list: a list cannot have %d items", count), -1;
  return tn_finish("file_set_list", tn_file_set_list(found, value, count)) ? -1 : tn_file_value(found, value)->first;
}
