// Makes the tensors that a reader has found, and fills them from the input on the pool's threads.
#ifndef TENUTO_CORE_FILES_FETCHING_H
#define TENUTO_CORE_FILES_FETCHING_H

#include "core/base/block_type.h"
#include "core/files/dictionary.h"
#include "core/files/fp8.h"
#include "core/files/input.h"

// How an input has a tensor: a header, and then the elements with no gaps. Like a tensor, it may end with its last
// axis.
typedef struct {
  uint64_t offset, header_bytes;
  uint64_t deflated_bytes;  // which hold both, or 0 if they are there as they are
  bool has_checksum;
  uint32_t checksum;  // the CRC-32 of both
  tn_dtype dtype;
  tn_block_type block_type;
  const tn_fp8 *fp8;  // what each of its bfloat16s is widened from, if anything
  bool is_big_endian;
  tn_layout layout;
} tn_stored;

// Of its elements, once they are loaded.
static inline uint64_t tn_stored_bytes(const tn_stored *stored) {
  int64_t count = stored->layout.count;
  return (uint64_t)(stored->block_type ? tn_bytes_of_blocks(stored->block_type, count)
                                       : count * tn_item_bytes(stored->dtype));
}

typedef struct {
  tn_named *named;  // gets the tensor, which it has to release even after a failure
  const tn_stored *stored;
  // The rest is tn_fetch's own.
  char *data;  // NULL where the tensor stays in the mapping
  int64_t first_piece;
  _Atomic(uint32_t) checksum;
  _Atomic(tn_read_fault) fault;
} tn_fetch;

tensor_status tn_fetch_all(const tn_input *input, tn_fetch *fetches, size_t count);

// Inflates the first `bytes` of a stored tensor's header and elements, of which there are `all_bytes`.
tensor_status tn_inflate_start(const tn_input *input, const tn_stored *stored, char *into, uint64_t bytes,
                               uint64_t all_bytes);

#endif
