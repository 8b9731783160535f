// The bytes that are loaded: an open file, or a caller's memory. A file is read, and is mapped only on request, so a
// program that rewrites it can cause an error, but never a signal.
#ifndef TENUTO_CORE_FILES_INPUT_H
#define TENUTO_CORE_FILES_INPUT_H

#include <time.h>

#include "core/files/bytes.h"
#include "core/files/region.h"

typedef struct {
  uint64_t bytes;
  const char *memory;  // all of them, or NULL if they have to be read
  int descriptor;      // -1 for a caller's memory
  struct timespec changed_at;
  tn_file_region *mapping;  // or NULL
  struct {
    char *data;
    uint64_t offset, bytes;
  } window;  // what was viewed last
} tn_input;

static inline tn_input tn_input_of_memory(const void *data, size_t bytes) {
  return (tn_input){.bytes = bytes, .memory = bytes ? data : "", .descriptor = -1};
}

// It has to be closed, even after a failure.
tensor_status tn_input_open(tn_input *input, const char *path, bool maps);
void tn_input_close(tn_input *input);

// A cursor over `bytes` from `offset`, or as many as there are. It lasts until the next view.
tensor_status tn_input_view(tn_input *input, uint64_t offset, uint64_t bytes, tn_byte_cursor *cursor);

// What went wrong on a thread that cannot set the caller's error: 0, an errno, or one of these.
typedef int tn_read_fault;
enum { TN_INPUT_SHRANK = -1, TN_INPUT_DOES_NOT_INFLATE = -2, TN_INPUT_NEEDS_MEMORY = -3 };

// Copies bytes that lie within the input. Several threads may at once.
tn_read_fault tn_input_read(const tn_input *input, uint64_t offset, char *into, size_t bytes);

// Sets the error for an errno, or for TN_INPUT_SHRANK.
tensor_status tn_report_read(tn_read_fault fault);

// Fails if the file has been written to since it was opened.
tensor_status tn_input_check_unchanged(const tn_input *input);

#endif
