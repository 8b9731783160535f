// JSON, of which json-c reads each string and number. Its tree of a whole header would take hundreds of times the size,
// would hide a name that appears twice, and would leak if memory ran out.
#ifndef TENUTO_CORE_FILES_JSON_H
#define TENUTO_CORE_FILES_JSON_H

#include <json-c/json_tokener.h>

#include "core/files/reading.h"

typedef struct {
  tn_reading *reading;
  tn_byte_cursor text;
  uint64_t end;  // where in the input that ends
  json_tokener *tokener;
  int depth;
  bool allows_nul;   // in a key
  size_t key_bytes;  // of the last key
  void *context;     // for the readers
} tn_json;

// Has to read the value of a member, by one of the functions below. The key lasts for the reading, and is NULL for an
// item of an array.
typedef tensor_status tn_member_reader(tn_json *json, const char *key);

// Reads a part of the input that is one object.
tensor_status tn_json_document(tn_reading *reading, uint64_t offset, uint64_t bytes, tn_member_reader *reader);

// The same for a value of any kind, which the reader is given as if it were an item.
tensor_status tn_json_any_document(tn_reading *reading, uint64_t offset, uint64_t bytes, tn_member_reader *reader);

tensor_status tn_json_members(tn_json *json, tn_member_reader *reader);
tensor_status tn_json_items(tn_json *json, tn_member_reader *reader);

// Whether the next value begins with that character.
bool tn_json_is_at(tn_json *json, char first);

// A string, number or bool, for json_object_put. Anything else is skipped, and gives NULL.
tensor_status tn_json_value(tn_json *json, json_object **value);

// The string that comes next, as a copy with a NUL that lasts for the reading.
tensor_status tn_json_string(tn_json *json, const char **text, size_t *bytes);

tensor_status tn_json_skip(tn_json *json);

// Adds a member whose value is a string to the file's metadata.
tensor_status tn_json_metadata(tn_json *json, const char *key);

#endif
