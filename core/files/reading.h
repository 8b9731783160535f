// What the readers of the formats share. A reader reads the metadata, and says where each tensor is. It trusts no count
// or offset, and allocates in proportion to the input.
#ifndef TENUTO_CORE_FILES_READING_H
#define TENUTO_CORE_FILES_READING_H

#include "core/files/faults.h"
#include "core/files/fetching.h"
#include "core/files/file.h"

typedef struct {
  tn_input *input;
  tn_file *file;                // which may have the tensors of other shards already
  const tn_dictionary *wanted;  // their names, or NULL for all
  bool skips_metadata, skips_tensors;
  // The rest starts as zeros.
  tn_arena arena;
  tn_vector fetches;  // of the tensors that are wanted, which the file has with no values until they are fetched
  uint64_t wanted_bytes;
  tn_vector claims;
  uint64_t claimed;  // their bytes
} tn_reading;

typedef tensor_status tn_reader(tn_reading *reading);
tn_reader tn_read_safetensors, tn_read_gguf, tn_read_npy, tn_read_npz;

// Reads the index of a sharded model as metadata: each tensor's name is a key, and its shard the text.
tn_reader tn_read_index;

tensor_status tn_read_with(tn_reading *reading, tn_reader *reader);
void tn_reading_free(tn_reading *reading);

// ---- For the readers. Each name has to last for the reading. ----

// Fails if it holds a NUL before the one that ends it.
tensor_status tn_check_name(const char *name, size_t bytes);

// A copy with a NUL, which lasts. NULL with the error set.
const char *tn_read_name(tn_reading *reading, const char *text, size_t bytes);

static inline bool tn_is_wanted(const tn_reading *reading, const char *name) {
  return !reading->wanted || tn_dictionary_find(reading->wanted, name);
}

// Notes where in the input a tensor is, which has to be clear of every other.
tensor_status tn_claim(tn_reading *reading, const char *name, uint64_t offset, uint64_t bytes);

// Adds a tensor to the file, if it is wanted.
tensor_status tn_deliver(tn_reading *reading, const char *name, const tn_stored *stored);

// For a tensor that can only be listed, under the file's own word for its dtype. To want it otherwise is an error,
// which gives the cause.
tensor_status tn_deliver_foreign(tn_reading *reading, const char *name, const char *dtype, const tn_layout *layout,
                                 const char *cause, ...) __attribute__((format(printf, 5, 6)));

// Delivers the npy array of `bytes` that `stored` locates, and fills in the rest of that.
tensor_status tn_deliver_npy(tn_reading *reading, const char *name, tn_stored *stored, uint64_t bytes);

#endif
