#include <inttypes.h>

#include "core/base/arithmetic.h"
#include "core/files/gguf.h"
#include "core/files/reading.h"

enum { SHORTEST_ITEM = 8 };  // an empty string

static tensor_status truncated(void) { return tn_malformed("the file is truncated: it ends within its header"); }

// Walks the header, whose length nothing tells. After a failure it gives NULL and 0.
typedef struct {
  tn_reading *reading;
  uint64_t offset;
  bool is_big_endian;
  tensor_status status;
} header;

static uint64_t remaining(const header *self) { return self->reading->input->bytes - self->offset; }

// They last until the next call.
static const char *next_bytes(header *self, uint64_t bytes) {
  tn_byte_cursor view = {0};
  if (self->status != TENSOR_OK) return NULL;
  self->status =
      bytes > remaining(self) ? truncated() : tn_input_view(self->reading->input, self->offset, bytes, &view);
  self->offset += self->status == TENSOR_OK ? bytes : 0;
  return view.at;
}

static uint64_t next_number(header *self, size_t width) {
  const char *at = next_bytes(self, width);
  return at ? tn_next_number(&(tn_byte_cursor){at, at + width, self->is_big_endian, false}, width) : 0;
}

static const char *read_name(header *self) {
  uint64_t bytes = next_number(self, 8);
  const char *text = next_bytes(self, bytes);
  return text ? tn_read_name(self->reading, text, bytes) : NULL;
}

// ---- Metadata ----

static tensor_status read_numbers(header *self, int64_t value, int64_t type, uint64_t count, bool is_array) {
  tn_dtype dtype = 0;
  while (dtype < TN_DTYPE_COUNT && tn_gguf_ids_of(dtype).value != type) dtype++;
  if (dtype == TN_DTYPE_COUNT) return tn_malformed("%" PRId64 " is not a type of metadata", type);
  if (count > remaining(self) / (size_t)tn_item_bytes(dtype)) return truncated();
  size_t bytes = count * (size_t)tn_item_bytes(dtype);
  const char *stored = next_bytes(self, bytes);
  if (!stored) return self->status;
  char *numbers = tn_file_set_numbers(self->reading->file, value, dtype, (int64_t)count, is_array);
  if (!numbers) return TENSOR_ERROR_MEMORY;
  memcpy(numbers, stored, bytes);
  if (self->is_big_endian) tn_swap_bytes(numbers, bytes, dtype);
  for (size_t i = 0; dtype == TN_BOOL && i < bytes; i++) {
    if ((uint8_t)numbers[i] > 1) return tn_malformed("%u is not a bool", (uint8_t)numbers[i]);
  }
  return TENSOR_OK;
}

static tensor_status read_value(header *self, int64_t value, int64_t type) {
  tn_file *file = self->reading->file;
  if (type == TN_GGUF_STRING) {
    uint64_t bytes = next_number(self, 8);
    const char *text = next_bytes(self, bytes);
    return text ? tn_file_set_text(file, value, text, bytes) : self->status;
  }
  if (type != TN_GGUF_ARRAY) return read_numbers(self, value, type, 1, false);
  int64_t item_type = (int64_t)next_number(self, 4);
  uint64_t count = next_number(self, 8);
  TN_TRY(self->status);
  if (item_type != TN_GGUF_STRING && item_type != TN_GGUF_ARRAY) {
    return read_numbers(self, value, item_type, count, true);
  }
  // The items of all the lists that are still open have to fit the file together.
  size_t most = self->reading->input->bytes / SHORTEST_ITEM;
  if (count > most || file->values.count + count > most) return truncated();
  TN_TRY(tn_file_set_list(file, value, (int64_t)count));
  int64_t first = tn_file_value(file, value)->first;
  for (int64_t item = 0; item < (int64_t)count; item++) TN_TRY(read_value(self, first + item, item_type));
  return TENSOR_OK;
}

static tensor_status read_key(header *self) {
  const char *key = read_name(self);
  if (!key) return tn_failure();
  int64_t value = 0, type = (int64_t)next_number(self, 4);
  TN_TRY(tn_about("key", key, self->status ?: tn_file_add_key(self->reading->file, key, &value)));
  return tn_about("key", key, read_value(self, value, type));
}

// ---- Tensors ----

// ggml's name for a type that the library lacks. ggml itself no longer reads 4, 5, 31 to 33, or 36 to 38.
static const char *name_of_foreign(uint64_t type) {
  static const char *const names[] = {
      [4] = "q4_2", "q4_3",         [16] = "iq2_xxs",  "iq2_xs",       "iq3_xxs",  "iq1_s", [21] = "iq3_s",
      "iq2_s",      [29] = "iq1_m", [31] = "q4_0_4_4", "q4_0_4_8",     "q4_0_8_8", "tq1_0", "tq2_0",
      "iq4_nl_4_4", "iq4_nl_4_8",   "iq4_nl_8_8",      [40] = "nvfp4", "q1_0",     "q2_0",
  };
  return type < sizeof names / sizeof *names && names[type] ? names[type] : "unknown";
}

static tensor_status check_rows(const tn_stored *stored) {
  int64_t row = stored->layout.rank ? stored->layout.axes[stored->layout.rank - 1].size : 1;
  int64_t length = tn_block_length(stored->block_type);
  if (row % length == 0) return TENSOR_OK;
  return tn_malformed("rows of %" PRId64 " do not divide into %s's blocks of %" PRId64, row,
                      tn_block_type_name(stored->block_type), length);
}

static tensor_status deliver(tn_reading *reading, const char *name, tn_stored *stored, uint64_t type) {
  while (stored->dtype < TN_DTYPE_COUNT && tn_gguf_ids_of(stored->dtype).tensor != (int64_t)type) stored->dtype++;
  if (stored->dtype == TN_DTYPE_COUNT) {
    if (type >= TN_BLOCK_TYPE_LIMIT || !tn_is_block_type((tensor_dtype_t)type)) {
      return tn_deliver_foreign(reading, name, name_of_foreign(type), &stored->layout,
                                "its type %" PRIu64 " (%s) is not supported", type, name_of_foreign(type));
    }
    stored->dtype = TN_F32;
    stored->block_type = (tn_block_type)type;
    const char *dtype = tn_block_type_name(stored->block_type);
    if (stored->is_big_endian) {
      return tn_deliver_foreign(reading, name, dtype, &stored->layout, "big-endian blocks of %s are not supported",
                                dtype);
    }
    TN_TRY(check_rows(stored));
  }
  TN_TRY(tn_claim(reading, name, stored->offset, tn_stored_bytes(stored)));
  return tn_deliver(reading, name, stored);
}

// With no `data_offset`, it only steps over the entry.
static tensor_status read_entry(header *self, const char *name, uint32_t alignment, uint64_t data_offset) {
  int64_t sizes[TENSOR_MAX_RANK];
  uint64_t rank = next_number(self, 4);
  if (rank > TENSOR_MAX_RANK) return tn_malformed("it has %" PRIu64 " axes, and the most is %d", rank, TENSOR_MAX_RANK);
  for (uint64_t axis = rank; axis--;) sizes[axis] = (int64_t)next_number(self, 8);
  uint64_t type = next_number(self, 4), offset = next_number(self, 8);
  if (self->status != TENSOR_OK || !data_offset) return self->status;
  tn_stored stored = {.offset = data_offset + offset, .is_big_endian = self->is_big_endian};
  TN_TRY(tn_layout_of_shape(&stored.layout, (tn_list){sizes, (int32_t)rank}));
  if (offset % alignment || offset > INT64_MAX) {
    return tn_malformed("%" PRIu64 " is not an offset aligned to %u", offset, alignment);
  }
  return deliver(self->reading, name, &stored, type);
}

static tensor_status read_table(header *self, uint64_t count, uint32_t alignment, uint64_t data_offset) {
  while (count--) {
    const char *name = read_name(self);
    TN_TRY(name ? tn_about("tensor", name, read_entry(self, name, alignment, data_offset)) : tn_failure());
  }
  return TENSOR_OK;
}

tensor_status tn_read_gguf(tn_reading *reading) {
  header self = {.reading = reading};
  const char *magic = next_bytes(&self, strlen(TN_GGUF_MAGIC));
  if (magic && memcmp(magic, TN_GGUF_MAGIC, strlen(TN_GGUF_MAGIC)) != 0) return tn_malformed("it is not GGUF");
  uint64_t version = next_number(&self, 4);
  self.is_big_endian = version > UINT16_MAX;  // nothing else tells
  if (self.is_big_endian) version = tn_swapped(version, 4);
  uint64_t tensor_count = next_number(&self, 8), key_count = next_number(&self, 8);
  TN_TRY(self.status);
  if (version != 2 && version != 3) return tn_malformed("GGUF version %" PRIu64 " is not 2 or 3", version);
  while (key_count--) TN_TRY(read_key(&self));
  if (reading->skips_tensors) return TENSOR_OK;

  uint32_t alignment = tn_gguf_alignment(reading->file);
  if (!alignment) return tn_about("key", TN_GGUF_ALIGNMENT, tn_malformed("it is not a uint32 above 0"));
  header after = self;
  TN_TRY(read_table(&after, tensor_count, alignment, 0));
  return read_table(&self, tensor_count, alignment, (uint64_t)tn_round_up((int64_t)after.offset, alignment));
}
