#include "core/models/language/store.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/machine.h"
#include "core/dispatch/temporaries.h"
#include "core/files/loading.h"
#include "core/files/shards.h"
#include "core/files/sink.h"
#include "core/models/embedder/weights.h"
#include "core/models/metadata.h"
#include "core/models/progress.h"

// What is read at a time. Tensors that stay as they are share a block, whose last huge page is partly wasted.
enum { KEPT_BATCH_BYTES = 256 << 20, CONVERTED_BATCH_BYTES = 16 << 20, MOST_PARTS = 512 };

typedef struct {
  tn_input input;
  tn_reading reading;
  char name[NAME_MAX + 1];  // for messages, unless it is the source itself
} part;

static part *part_at(const tn_store *self, size_t i) { return (part *)self->parts.items + i; }

static tensor_status about(const part *each, tensor_status status) {
  return each->name[0] ? tn_about_path(each->name, status) : status;
}

// A later part's metadata says only which it is.
static tensor_status read_header(const tn_store *self, part *each, tn_file *file, const tn_dictionary *wanted) {
  tn_dictionary keys = file->keys;
  bool is_later = each != part_at(self, 0);
  if (is_later) file->keys = (tn_dictionary){0};
  each->reading = (tn_reading){&each->input, file, wanted, .skips_metadata = !self->is_gguf};
  tensor_status status = tn_read_with(&each->reading, self->is_gguf ? tn_read_gguf : tn_read_safetensors);
  if (is_later) {
    tn_dictionary_free(&file->keys);
    file->keys = keys;
  }
  return about(each, status);
}

// ---- Listing ----

static tensor_status add_part(tn_store *self, const char *path, bool is_source) {
  if (self->parts.count == MOST_PARTS) return tn_malformed("it has more than %d parts", MOST_PARTS);
  part *each = tn_vector_push(&self->parts, sizeof *each);
  if (!each) return TENSOR_ERROR_MEMORY;
  *each = (part){0};
  if (!is_source) snprintf(each->name, sizeof each->name, "%s", strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
  tn_file_format format = TN_BY_SUFFIX;
  TN_TRY(about(each, tn_input_open(&each->input, path, self->maps) ?: tn_recognise(&each->input, &format)));
  if (self->is_gguf && format != TN_GGUF)
    return about(each, tn_malformed("it is not GGUF, and any other model is loaded by its folder"));
  tensor_status status = read_header(self, each, self->listing, NULL);
  tn_reading_free(&each->reading);
  each->reading = (tn_reading){0};
  return status;
}

// The parts of NAME-00001-of-00003.gguf lie beside it.
static tensor_status list_gguf(tn_store *self, tn_path path) {
  TN_TRY(add_part(self, path.text, true));
  tn_metadata split = {self->listing, self->findings, "split"};
  int32_t count = tn_metadata_count(&split, "count", 1), number = tn_metadata_count(&split, "no", 0);
  if (count <= 1 || !tn_is_sound(self->findings)) return self->findings->status;
  char end[48];
  size_t length = strlen(path.text), bytes = (size_t)snprintf(end, sizeof end, "-00001-of-%05d.gguf", count);
  if (number || length < bytes || strcmp(path.text + length - bytes, end) != 0)
    return tn_malformed("it is part %d of %d; load the first, whose name has to end with %s", number + 1, count, end);
  for (int32_t i = 2; i <= count; i++) {
    snprintf(end, sizeof end, "-%05d-of-%05d.gguf", i, count);
    memcpy(path.text + length - bytes, end, bytes);
    TN_TRY(add_part(self, path.text, false));
  }
  return TENSOR_OK;
}

static tensor_status list_shards(tn_store *self, const tn_model_source *source, const char *index_path) {
  tn_file *index = tn_load_index(index_path);
  if (!index) return tn_about_path(TN_WEIGHTS_INDEX, tn_failure());
  tn_dictionary listed = {0};
  tensor_status status = TENSOR_OK;
  for (int64_t i = 0; i < tn_file_key_count(index) && status == TENSOR_OK; i++) {
    const char *shard = tn_shard_of(index, i);
    tn_path path;
    if (tn_dictionary_find(&listed, shard)) continue;
    status = tn_path_beside(path.text, index_path, shard) ?: tn_find_in(source, "", shard, &path);
    status = status ?: tn_dictionary_add(&listed, shard) ? add_part(self, path.text, false) : tn_failure();
  }
  tn_dictionary_free(&listed);
  tn_file_free(index);
  return status;
}

void tn_open_store(tn_store *self, const tn_model_source *source) {
  if (!tn_is_sound(self->findings)) return;
  if (!(self->listing = tn_file_new())) return (void)tn_note(self->findings, TENSOR_ERROR_MEMORY);
  self->listing->is_listing = true;
  self->is_gguf = !source->is_folder;
  if (self->is_gguf) return (void)tn_note(self->findings, list_gguf(self, source->path));
  tn_path path;
  bool is_sharded;
  if (tn_find_weights(source, "", self->findings, &path, &is_sharded))
    tn_note(self->findings, is_sharded ? list_shards(self, source, path.text) : add_part(self, path.text, false));
}

void tn_close_store(tn_store *self) {
  for (size_t i = 0; i < self->parts.count; i++) {
    tn_reading_free(&part_at(self, i)->reading);
    tn_input_close(&part_at(self, i)->input);
  }
  tn_vector_free(&self->parts, sizeof(part));
  tn_dictionary_free(&self->plan);
  tn_file_free(self->listing);
  tn_file_free(self->file);
}

// ---- Planning ----

const tn_listed *tn_listed_as(const tn_file *listing, const char *name) {
  const tn_named *found = tn_dictionary_find(&listing->tensors, name);
  return found ? found->listed : NULL;
}

static tn_layout layout_of(tn_list shape) {
  tn_layout layout = {.rank = shape.length};
  for (int axis = 0; axis < shape.length; axis++) layout.axes[axis].size = shape.items[axis];
  return layout;
}

void tn_plan_to_take(tn_store *self, const char *name, tn_list shape) {
  const tn_listed *listed = tn_listed_as(self->listing, name);
  if (!tn_is_sound(self->findings)) return;
  if (!listed) return tn_note_fault(self->findings, "the tensor \"%s\" is missing", name);
  if (listed->rank != shape.length || memcmp(listed->sizes, shape.items, (size_t)shape.length * sizeof(int64_t)) != 0) {
    tn_layout own = layout_of((tn_list){listed->sizes, listed->rank}), wanted = layout_of(shape);
    return tn_note_fault(self->findings, "the tensor \"%s\" is %s, and the settings ask for %s", name,
                         tn_shape_text(&own).text, tn_shape_text(&wanted).text);
  }
  if (!tn_dictionary_add(&self->plan, name)) tn_note(self->findings, tn_failure());
}

// ---- Reading ----

// Notes each tensor's place among its part's fetches, and its part, as the value of its name in the plan.
static tensor_status locate(tn_store *self) {
  tn_file_free(self->listing);
  self->listing = NULL;
  if (!(self->file = tn_file_new())) return TENSOR_ERROR_MEMORY;
  uint64_t bytes = 0;
  for (size_t i = 0; i < self->parts.count; i++) {
    const tn_reading *reading = &part_at(self, i)->reading;
    TN_TRY(read_header(self, part_at(self, i), self->file, &self->plan));
    bytes += reading->wanted_bytes;
    for (size_t j = 0; j < reading->fetches.count; j++) {
      const char *name = ((tn_fetch *)reading->fetches.items)[j].named->name;
      tn_dictionary_find(&self->plan, name)->value = (int64_t)(j * MOST_PARTS + i);
    }
  }
  if (tn_file_count(self->file) != (int64_t)self->plan.order.count) return tn_malformed("it changed while it was read");
  if (self->maps || !self->keeps_as_stored || bytes <= (uint64_t)tn_machine_memory()) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_MEMORY,
                 "its tensors take %" PRIu64 " MB, and there are %" PRId64 " MB of memory; quantize it, or map it",
                 bytes >> 20, tn_machine_memory() >> 20);
}

static part *part_of(const tn_store *self, int64_t planned) {
  return part_at(self, (size_t)(tn_dictionary_at(&self->plan, planned)->value % MOST_PARTS));
}

static tn_fetch *fetch_of(const tn_store *self, int64_t planned) {
  return (tn_fetch *)part_of(self, planned)->reading.fetches.items +
         tn_dictionary_at(&self->plan, planned)->value / MOST_PARTS;
}

// They are compared in their files, so that a copy takes no memory. The plan has given them one shape.
static tensor_status check_copy(tn_store *self) {
  enum { PIECE_BYTES = 16 << 10 };
  const tn_stored *first = fetch_of(self, 0)->stored, *copy = fetch_of(self, self->copy)->stored;
  bool is_same = first->dtype == copy->dtype && first->fp8 == copy->fp8;
  uint64_t bytes = first->fp8 ? (uint64_t)first->layout.count : tn_stored_bytes(first);
  for (uint64_t done = 0; is_same && done < bytes; done += PIECE_BYTES) {
    char pieces[2][PIECE_BYTES];
    size_t length = bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES;
    TN_TRY(tn_report_read(tn_input_read(&part_of(self, 0)->input, first->offset + done, pieces[0], length)));
    TN_TRY(tn_report_read(tn_input_read(&part_of(self, self->copy)->input, copy->offset + done, pieces[1], length)));
    is_same = memcmp(pieces[0], pieces[1], length) == 0;
  }
  if (!is_same) self->copy = 0;
  return TENSOR_OK;
}

static bool is_copy(const tn_store *self, int64_t planned) { return self->copy && planned == self->copy; }

static tensor_status fetch_batch(tn_store *self) {
  const part *each = part_of(self, self->fetched);
  uint64_t bytes = 0, most = self->keeps_as_stored ? KEPT_BATCH_BYTES : CONVERTED_BATCH_BYTES;
  tn_vector batch = {0};
  tensor_status status = TENSOR_OK;
  while (status == TENSOR_OK && self->fetched < (int64_t)self->plan.order.count && bytes < most &&
         part_of(self, self->fetched) == each && !is_copy(self, self->fetched)) {
    const tn_fetch *fetch = fetch_of(self, self->fetched++);
    tn_fetch *added = tn_vector_push(&batch, sizeof *added);
    if (added) *added = (tn_fetch){.named = fetch->named, .stored = fetch->stored};
    status = added ? TENSOR_OK : TENSOR_ERROR_MEMORY;
    bytes += tn_stored_bytes(fetch->stored);
  }
  status = status ?: about(each, tn_fetch_all(&each->input, batch.items, batch.count));
  tn_vector_free(&batch, sizeof(tn_fetch));
  return status;
}

static tensor_status take(tn_store *self, tn_tensor **tensor) {
  TN_TRY(tn_report_progress("load", self->taken, (int64_t)self->plan.order.count));
  if (self->listing) TN_TRY(locate(self) ?: self->copy ? check_copy(self) : TENSOR_OK);
  if (is_copy(self, self->taken)) return self->fetched = ++self->taken, *tensor = &tn_absent, TENSOR_OK;
  if (self->taken == self->fetched) TN_TRY(fetch_batch(self));
  tn_named *named = fetch_of(self, self->taken++)->named;
  *tensor = tn_temporary(named->tensor);
  named->tensor = NULL;
  if (!*tensor) return tn_failure();
  if (tn_dtype_kind((*tensor)->dtype) == TENSOR_KIND_REAL) return TENSOR_OK;
  return tn_malformed("the tensor \"%s\" is of %s, and not of floats", named->name, tn_dtype_name((*tensor)->dtype));
}

tn_tensor *tn_take_planned(tn_store *self) {
  tn_tensor *tensor = NULL;
  return tn_is_usable(self->findings) && tn_note(self->findings, take(self, &tensor)) ? tensor : NULL;
}
