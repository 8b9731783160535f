#include "core/files/reading.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  uint64_t begin, end;
  const char *name;
} claim;

static int by_beginning(const void *first, const void *second) {
  const claim *a = first, *b = second;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

static tensor_status check_overlaps(const tn_reading *reading) {
  claim *claims = reading->claims.items;
  if (claims) qsort(claims, reading->claims.count, sizeof *claims, by_beginning);
  for (size_t i = 1; claims && i < reading->claims.count; i++) {
    if (claims[i].begin >= claims[i - 1].end) continue;
    return tn_malformed("the tensors \"%.200s\" and \"%.200s\" overlap", claims[i - 1].name, claims[i].name);
  }
  return TENSOR_OK;
}

tensor_status tn_read_with(tn_reading *reading, tn_reader *reader) {
  if (reader(reading) == TENSOR_OK && check_overlaps(reading) == TENSOR_OK) return TENSOR_OK;
  // A shape or a name that the core refuses is the file's fault here, and not the caller's.
  tn_error error;
  tn_error_set_aside(&error);
  if (error.status != TENSOR_ERROR_MEMORY) error.status = TENSOR_ERROR_FILE;
  tn_error_restore(&error);
  return error.status;
}

void tn_reading_free(tn_reading *reading) {
  tn_arena_free(&reading->arena);
  tn_vector_free(&reading->fetches, sizeof(tn_fetch));
  tn_vector_free(&reading->claims, sizeof(claim));
}

tensor_status tn_check_name(const char *name, size_t bytes) {
  return strlen(name) == bytes ? TENSOR_OK : tn_malformed("the name \"%.200s\" goes on past a NUL", name);
}

const char *tn_read_name(tn_reading *reading, const char *text, size_t bytes) {
  char *name = tn_arena_take(&reading->arena, bytes + 1);
  if (!name) return NULL;
  memcpy(name, text, bytes);
  return tn_check_name(name, bytes) == TENSOR_OK ? name : NULL;
}

tensor_status tn_claim(tn_reading *reading, const char *name, uint64_t offset, uint64_t bytes) {
  size_t size = reading->input->bytes;
  if (offset > size || bytes > size - offset) {
    return tn_malformed("the file is truncated: it has %zu bytes, and %" PRIu64 " are needed from offset %" PRIu64,
                        size, bytes, offset);
  }
  if (!bytes) return TENSOR_OK;
  claim *added = tn_vector_push(&reading->claims, sizeof *added);
  if (!added) return TENSOR_ERROR_MEMORY;
  *added = (claim){offset, offset + bytes, name};
  reading->claimed += bytes;
  // Left until the end, the same bytes could be inflated again and again.
  return reading->claimed > size ? check_overlaps(reading) : TENSOR_OK;
}

tensor_status tn_deliver(tn_reading *reading, const char *name, const tn_stored *stored) {
  if (!tn_is_wanted(reading, name)) return TENSOR_OK;
  reading->wanted_bytes += tn_stored_bytes(stored);
  if (reading->file->is_listing) {
    const char *dtype = stored->block_type ? tn_block_type_name(stored->block_type) : tn_dtype_name(stored->dtype);
    return tn_file_list(reading->file, name, dtype, true, &stored->layout);
  }
  size_t bytes = (size_t)((const char *)&stored->layout.axes[stored->layout.rank] - (const char *)stored);
  const tn_stored *kept = tn_arena_copy(&reading->arena, stored, bytes);
  tn_named *named = kept ? tn_dictionary_add(&reading->file->tensors, name) : NULL;
  tn_fetch *fetch = named ? tn_vector_push(&reading->fetches, sizeof *fetch) : NULL;
  if (!fetch) return tn_failure();
  *fetch = (tn_fetch){.named = named, .stored = kept};
  return TENSOR_OK;
}

tensor_status tn_deliver_foreign(tn_reading *reading, const char *name, const char *dtype, const tn_layout *layout,
                                 const char *cause, ...) {
  if (!tn_is_wanted(reading, name)) return TENSOR_OK;
  if (reading->file->is_listing) return tn_file_list(reading->file, name, dtype, false, layout);
  char text[256];
  va_list arguments;
  va_start(arguments, cause);
  vsnprintf(text, sizeof text, cause, arguments);
  va_end(arguments);
  bool may_have_others = name[0] && !reading->wanted;
  return tn_malformed("%s%s", text, may_have_others ? "; load the other tensors with names=" : "");
}
