// The names of a checkpoint's entries, and its checksum.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "core/base/arithmetic.h"
#include "core/base/pool.h"
#include "core/dispatch/operands.h"
#include "core/train/checkpoint.h"

// ---- Names ----

tensor_status tn_name_counter(tn_entry_name *name, const char *counter) {
  if ((size_t)snprintf(name->text, sizeof name->text, TN_RESERVED "counter.%s", counter) < sizeof name->text) {
    return TENSOR_OK;
  }
  return tn_fail(TENSOR_ERROR_ARGUMENT, "the name of the counter \"%.40s...\" is too long", counter);
}

tn_entry_name tn_name_in_optimizer(int32_t optimizer, const char *part) {
  tn_entry_name name;
  if (optimizer == TN_STATE_DICT) return (void)snprintf(name.text, sizeof name.text, "%s", part), name;
  (void)snprintf(name.text, sizeof name.text, TN_RESERVED "optimizer.%d.%.200s", optimizer, part);
  return name;
}

tn_entry_name tn_name_of_part(int32_t optimizer, size_t number, const char *part) {
  tn_entry_name name;
  (void)snprintf(name.text, sizeof name.text, "%zu.%.160s", number, part);
  return tn_name_in_optimizer(optimizer, name.text);
}

tn_entry_name tn_name_of_slot(int32_t optimizer, size_t number, tn_optimizer_kind kind, tn_slot_id slot) {
  const char *public = optimizer == TN_STATE_DICT ? tn_public_slot_name(kind, slot) : NULL;
  return tn_name_of_part(optimizer, number, public ?: tn_slot_names[slot]);
}

tn_entry_name tn_name_of_state(int32_t optimizer, int64_t owner, bool is_number, const char *name) {
  tn_entry_name part;
  (void)snprintf(part.text, sizeof part.text, "%s.%s", is_number ? "number" : "state", name);
  return owner < 0 ? tn_name_in_optimizer(optimizer, part.text) : tn_name_of_part(optimizer, (size_t)owner, part.text);
}

const char *const tn_slot_names[] = {[TN_SLOT_VELOCITY] = "velocity",
                                     [TN_SLOT_SQUARES] = "squares",
                                     [TN_SLOT_PEAK] = "peak_or_centre",
                                     [TN_SLOT_MASTER] = "master"};

// ---- The checksum ----

enum { BLOCK_BYTES = 1 << 20 };

typedef struct {
  const Bytef *data;
  int64_t bytes;
  _Atomic(uint32_t) crc;
} summing;

// A CRC is linear, so threads add those of their blocks in any order.
static void add_blocks(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  summing *self = context;
  int64_t first = begin * BLOCK_BYTES, last = tn_smaller(end * BLOCK_BYTES, self->bytes);
  self->crc ^= (uint32_t)crc32_combine(crc32_z(0, self->data + first, (size_t)(last - first)), 0, self->bytes - last);
}

static uint32_t with_bytes(uint32_t crc, const void *data, size_t bytes) {
  summing sum = {data, (int64_t)bytes, (uint32_t)crc32_combine(crc, 0, (z_off_t)bytes)};
  if (bytes) tn_parallel_for(tn_workers_for(sum.bytes), tn_divide_up(sum.bytes, BLOCK_BYTES), add_blocks, &sum);
  return sum.crc;
}

static uint32_t with_text(uint32_t crc, const char *text) { return with_bytes(crc, text, strlen(text) + 1); }

static tensor_status add_tensor(uint32_t *sum, const char *name, tn_tensor *tensor) {
  if (tensor->block_type) return TENSOR_OK;  // which the writer refuses
  tn_shape shape = tn_shape_of(&tensor->layout);
  uint32_t crc = with_text(with_text(0, name), tn_dtype_name(tensor->dtype));
  crc = with_bytes(crc, shape.sizes, (size_t)shape.rank * sizeof *shape.sizes);
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *values = tn_to_device(tensor->dtype == TN_BOOL ? tn_astype(tensor, TN_U8) : tensor, TENSOR_CPU);
  if (values && (values->is_conjugated || !values->is_row_major)) values = tn_copy(values);
  if (values) *sum += with_bytes(crc, tn_data(values), (size_t)(values->layout.count * tn_item_bytes(values->dtype)));
  tensor_status status = values ? TENSOR_OK : tn_failure();
  tn_temporaries_release(watermark);
  return status;
}

// A sum of the entries' CRCs does not depend on their order, which other writers of safetensors change.
tensor_status tn_checksum_of(const tn_file *file, tn_entry_name *checksum) {
  uint32_t sum = 0;
  for (int64_t i = 0; i < tn_file_count(file); i++)
    TN_TRY(add_tensor(&sum, tn_file_name(file, i), tn_file_at(file, i)));
  for (int64_t i = 0; i < tn_file_key_count(file); i++) {
    const char *key = tn_dictionary_at(&file->keys, i)->name;
    if (strncmp(key, "tenuto", strlen("tenuto")) != 0 || strcmp(key, TN_CHECKSUM_KEY) == 0) continue;
    sum += with_text(with_text(0, key), tn_file_text(file, key) ?: "");
  }
  (void)snprintf(checksum->text, sizeof checksum->text, "%08" PRIx32, sum);
  return TENSOR_OK;
}
