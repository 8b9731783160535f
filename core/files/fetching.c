#define ZLIB_CONST
#include "core/files/fetching.h"

#include <inttypes.h>
#include <zlib.h>

#include "core/base/arithmetic.h"
#include "core/base/pool.h"
#include "core/files/faults.h"
#include "core/tensor/quantized.h"

enum {
  PIECE_BYTES = 512 << 10,     // still in the cache when its checksum is taken
  SMALLEST_SHARED = 64 << 10,  // a bias that is kept should not hold a huge page
  BUFFER_BYTES = 16 << 10,
};

// ---- Inflating ----

typedef struct {
  const tn_input *input;
  uint64_t offset, end;
  z_stream stream;
  int outcome;
  tn_read_fault fault;
  char buffer[BUFFER_BYTES];
} inflater;

static void start_inflating(inflater *self, const tn_input *input, const tn_stored *stored) {
  *self = (inflater){.input = input, .offset = stored->offset, .end = stored->offset + stored->deflated_bytes};
  self->outcome = inflateInit2(&self->stream, -MAX_WBITS);
}

// Fills the room, unless the stream ends or fails first.
static void inflate_into(inflater *self, char *room, uint64_t bytes) {
  z_stream *stream = &self->stream;
  stream->next_out = (Bytef *)room;
  for (int64_t left; self->outcome == Z_OK && !self->fault && (left = room + bytes - (char *)stream->next_out);) {
    if (!stream->avail_in) {
      stream->next_in = (const Bytef *)self->buffer;
      stream->avail_in = (uInt)tn_smaller((int64_t)(self->end - self->offset), BUFFER_BYTES);
      self->fault = tn_input_read(self->input, self->offset, self->buffer, stream->avail_in);
      self->offset += stream->avail_in;
    }
    stream->avail_out = (uInt)tn_smaller(left, INT32_MAX);
    if (!self->fault) self->outcome = inflate(stream, Z_NO_FLUSH);
  }
}

// `bytes` should have come out by now.
static tn_read_fault end_inflating(inflater *self, uint64_t bytes, bool is_all) {
  char beyond;
  if (is_all) inflate_into(self, &beyond, 1);
  inflateEnd(&self->stream);
  if (self->fault) return self->fault;
  if (self->outcome == Z_MEM_ERROR) return TN_INPUT_NEEDS_MEMORY;
  bool is_sound = self->stream.total_out == bytes && self->outcome == (is_all ? Z_STREAM_END : Z_OK);
  return is_sound ? 0 : TN_INPUT_DOES_NOT_INFLATE;
}

static tensor_status report(tn_read_fault fault, uint64_t all_bytes) {
  if (fault == TN_INPUT_NEEDS_MEMORY) return tn_fail(TENSOR_ERROR_MEMORY, "out of memory");
  if (fault != TN_INPUT_DOES_NOT_INFLATE) return tn_report_read(fault);
  return tn_malformed("its compressed data is damaged, or is not of %" PRIu64 " bytes", all_bytes);
}

tensor_status tn_inflate_start(const tn_input *input, const tn_stored *stored, char *into, uint64_t bytes,
                               uint64_t all_bytes) {
  inflater self;
  start_inflating(&self, input, stored);
  inflate_into(&self, into, bytes);
  return report(end_inflating(&self, bytes, bytes == all_bytes), all_bytes);
}

// ---- Filling ----

// A CRC is linear, so each part's can be moved past the bytes that follow it, and added in any order.
static void add_to_checksum(tn_fetch *fetch, const char *part, uint64_t bytes, uint64_t bytes_after) {
  if (!fetch->stored->has_checksum) return;
  uLong own = crc32_z(0, (const Bytef *)part, bytes);
  atomic_fetch_xor(&fetch->checksum, (uint32_t)crc32_combine(own, 0, (z_off_t)bytes_after));
}

// From the inflater if there is one.
static tn_read_fault check_header(const tn_input *input, inflater *deflated, tn_fetch *fetch) {
  const tn_stored *stored = fetch->stored;
  char part[512];
  for (uint64_t done = 0, bytes; stored->has_checksum && done < stored->header_bytes; done += bytes) {
    bytes = (uint64_t)tn_smaller((int64_t)(stored->header_bytes - done), sizeof part);
    if (deflated) inflate_into(deflated, part, bytes);
    tn_read_fault fault = deflated ? 0 : tn_input_read(input, stored->offset + done, part, bytes);
    if (fault) return fault;
    add_to_checksum(fetch, part, bytes, stored->header_bytes - done - bytes + tn_stored_bytes(stored));
  }
  return 0;
}

static void finish_part(tn_fetch *fetch, uint64_t begin, uint64_t bytes) {
  const tn_stored *stored = fetch->stored;
  char *part = fetch->data + begin;
  add_to_checksum(fetch, part, bytes, tn_stored_bytes(stored) - begin - bytes);
  if (stored->is_big_endian) tn_swap_bytes(part, bytes, stored->dtype);
  if (stored->dtype != TN_BOOL) return;
  for (uint64_t i = 0; i < bytes; i++) part[i] = (char)(part[i] != 0);  // kernels count on 0 or 1
}

static tn_read_fault inflate_whole(const tn_input *input, tn_fetch *fetch) {
  inflater self;
  uint64_t bytes = tn_stored_bytes(fetch->stored);
  start_inflating(&self, input, fetch->stored);
  check_header(input, &self, fetch);
  inflate_into(&self, fetch->data, bytes);
  tn_read_fault fault = end_inflating(&self, fetch->stored->header_bytes + bytes, true);
  if (!fault) finish_part(fetch, 0, bytes);
  return fault;
}

static tn_read_fault widen_piece(const tn_input *input, const tn_fetch *fetch, uint64_t begin, uint64_t bytes) {
  tn_read_fault fault =
      tn_input_read(input, fetch->stored->offset + begin / 2, fetch->data + begin + bytes / 2, bytes / 2);
  if (!fault) tn_widen_fp8(fetch->stored->fp8, fetch->data + begin, (int64_t)bytes / 2);
  return fault;
}

static tn_read_fault fill_piece(const tn_input *input, tn_fetch *fetch, int64_t piece) {
  const tn_stored *stored = fetch->stored;
  if (stored->deflated_bytes) return piece ? 0 : inflate_whole(input, fetch);
  uint64_t begin = (uint64_t)piece * PIECE_BYTES, left = tn_stored_bytes(stored) - begin;
  uint64_t bytes = left < PIECE_BYTES ? left : PIECE_BYTES, offset = stored->offset + stored->header_bytes + begin;
  if (stored->fp8) return widen_piece(input, fetch, begin, bytes);
  tn_read_fault fault = piece ? 0 : check_header(input, NULL, fetch);
  if (!fetch->data) return add_to_checksum(fetch, input->memory + offset, bytes, left - bytes), fault;
  fault = fault ?: tn_input_read(input, offset, fetch->data + begin, bytes);
  if (!fault) finish_part(fetch, begin, bytes);
  return fault;
}

typedef struct {
  const tn_input *input;
  tn_fetch *fetches, *end;
} filling;

static void fill_pieces(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const filling *self = context;
  tn_fetch *fetch = self->fetches;
  for (int64_t piece = begin; piece < end; piece++) {
    while (fetch + 1 < self->end && fetch[1].first_piece <= piece) fetch++;
    tn_read_fault fault = fetch->fault ? 0 : fill_piece(self->input, fetch, piece - fetch->first_piece);
    if (fault) fetch->fault = fault;
  }
}

// ---- Making the tensors ----

static bool stays_mapped(const tn_input *input, const tn_stored *stored) {
  if (!input->mapping || stored->deflated_bytes || stored->fp8 || stored->dtype == TN_BOOL) return false;
  uint64_t width = (uint64_t)tn_item_bytes(tn_real_dtype(stored->dtype));
  return (stored->offset + stored->header_bytes) % width == 0 && !(stored->is_big_endian && width > 1);
}

// What the tensor takes of the block that the large ones share.
static size_t shared_bytes(const tn_input *input, const tn_stored *stored) {
  int64_t bytes = (int64_t)tn_stored_bytes(stored);
  return bytes < SMALLEST_SHARED || stays_mapped(input, stored) ? 0 : (size_t)tn_round_up(bytes, TN_CACHE_LINE);
}

static tensor_status make_tensor(const tn_input *input, tn_file_region *block, size_t offset, tn_fetch *fetch) {
  const tn_stored *stored = fetch->stored;
  int64_t bytes = (int64_t)tn_stored_bytes(stored);
  tn_layout of_blocks = {.rank = 1, .count = bytes, .axes = {{bytes, 1}}};
  const tn_layout *layout = stored->block_type ? &of_blocks : &stored->layout;
  tn_dtype dtype = stored->block_type ? TN_U8 : stored->dtype;
  bool is_mapped = stays_mapped(input, stored);
  tn_tensor *tensor = is_mapped ? tn_region_tensor(input->mapping, stored->offset + stored->header_bytes, layout, dtype)
                      : shared_bytes(input, stored) ? tn_region_tensor(block, offset, layout, dtype)
                                                    : tn_tensor_on_host(layout, dtype);
  if (!tensor) return tn_failure();
  fetch->data = is_mapped ? NULL : tn_data(tensor);
  fetch->named->tensor = stored->block_type ? tn_tensor_of_blocks(tensor, stored->block_type, &stored->layout) : tensor;
  if (stored->block_type) tn_release(tensor);
  return fetch->named->tensor ? tn_set_name(fetch->named->tensor, fetch->named->name) : tn_failure();
}

static tensor_status make_tensors(const tn_input *input, tn_fetch *fetches, size_t count) {
  size_t bytes = 0, offset = 0;
  for (size_t i = 0; i < count; i++) bytes += shared_bytes(input, fetches[i].stored);
  tn_file_region *block = bytes ? tn_region_new(bytes) : NULL;
  tensor_status status = bytes && !block ? TENSOR_ERROR_MEMORY : TENSOR_OK;
  for (tn_fetch *fetch = fetches; status == TENSOR_OK && fetch < fetches + count; fetch++) {
    status = tn_about("tensor", fetch->named->name, make_tensor(input, block, offset, fetch));
    offset += shared_bytes(input, fetch->stored);
  }
  tn_region_release(block);
  return status;
}

static tensor_status check_filled(const tn_fetch *fetch) {
  const tn_stored *stored = fetch->stored;
  TN_TRY(report(fetch->fault, stored->header_bytes + tn_stored_bytes(stored)));
  if (!stored->has_checksum || fetch->checksum == stored->checksum) return TENSOR_OK;
  return tn_malformed("its data is damaged: the checksum differs");
}

tensor_status tn_fetch_all(const tn_input *input, tn_fetch *fetches, size_t count) {
  TN_TRY(make_tensors(input, fetches, count));
  int64_t pieces = 0, work = 0;
  for (tn_fetch *fetch = fetches; fetch < fetches + count; fetch++) {
    int64_t bytes = fetch->data || fetch->stored->has_checksum ? (int64_t)tn_stored_bytes(fetch->stored) : 0;
    fetch->first_piece = pieces;
    pieces += tn_larger(tn_divide_up(bytes, PIECE_BYTES), 1);
    work += bytes / 16;
  }
  tn_parallel_for(tn_workers_for(work), pieces, fill_pieces, &(filling){input, fetches, fetches + count});
  TN_TRY(tn_input_check_unchanged(input));
  for (size_t i = 0; i < count; i++) TN_TRY(tn_about("tensor", fetches[i].named->name, check_filled(&fetches[i])));
  return TENSOR_OK;
}
