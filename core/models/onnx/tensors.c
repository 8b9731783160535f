// A TensorProto's elements are typed numbers, raw bytes, or a stretch of another file in the model's folder.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/base/machine.h"
#include "core/files/faults.h"
#include "core/files/fetching.h"
#include "core/files/loading.h"
#include "core/files/sink.h"
#include "core/models/onnx/fields.h"
#include "core/models/onnx/loader.h"
#include "core/models/progress.h"

enum { BATCH_BYTES = 128 << 20, SURELY_FITTING = 16 << 20 };

static void note_misfit(tn_onnx_loader *self, const tn_onnx_stored *stored) {
  tn_note_fault(&self->findings, "the data of the tensor \"%.200s\" does not fit its shape %s", stored->name,
                tn_list_text(stored->shape).text);
}

static bool read_shape(tn_onnx_loader *self, tn_message message, tn_onnx_stored *stored, tn_layout *layout) {
  tn_repeated sizes = {message, STORED_SHAPE, .width = 0};
  int64_t rank = tn_count_repeated(sizes);
  if (rank < 0) tn_onnx_note_damage(self, "a shape");
  if (!tn_onnx_within(self, rank, TENSOR_MAX_RANK, "axes in a tensor")) return false;
  uint64_t *items = tn_onnx_take(self, rank, sizeof *items);
  if (!items) return false;
  for (int64_t axis = 0; axis < rank; axis++) tn_next_repeated(&sizes, &items[axis]);
  stored->shape = (tn_list){(int64_t *)items, (int32_t)rank};
  if (tn_layout_of_shape(layout, stored->shape) != TENSOR_OK) note_misfit(self, stored);
  return tn_onnx_is_sound(self);
}

static tn_repeated typed_numbers(tn_message message, tn_dtype dtype) {
  switch (tn_real_dtype(dtype)) {
    case TN_F32: return (tn_repeated){message, STORED_FLOATS, .width = 4};
    case TN_F64: return (tn_repeated){message, STORED_DOUBLES, .width = 8};
    case TN_I64: return (tn_repeated){message, STORED_INT64S, .width = 0};
    case TN_U32:
    case TN_U64: return (tn_repeated){message, STORED_UINT64S, .width = 0};
    default: return (tn_repeated){message, STORED_INT32S, .width = 0};
  }
}

static void decode(tn_onnx_loader *self, tn_message message, const tn_layout *layout, tn_onnx_stored *stored) {
  tn_repeated numbers = typed_numbers(message, stored->dtype);
  if (tn_count_repeated(numbers) != layout->count << tn_is_complex(stored->dtype)) return note_misfit(self, stored);
  if (!(stored->tensor = tn_onnx_noted(self, tn_tensor_on_host(layout, stored->dtype)))) return;
  size_t width = (size_t)tn_item_bytes(tn_real_dtype(stored->dtype));
  char *next = tn_data(stored->tensor);
  for (uint64_t bits; tn_next_repeated(&numbers, &bits); next += width) {
    if (stored->dtype == TN_BOOL) bits = bits != 0;
    memcpy(next, &bits, width);
  }
}

// ---- External data ----

static uint64_t decimal(tn_onnx_loader *self, const char *text) {
  if (!*text || strlen(text) > 18 || text[strspn(text, "0123456789")]) tn_onnx_note_damage(self, "an offset or length");
  return strtoull(text, NULL, 10);
}

static void read_location(tn_onnx_loader *self, tn_message message, tn_onnx_stored *stored) {
  stored->location = "";
  stored->offset = 0;
  for (tn_message entry; tn_next_of(&message, STORED_EXTERNAL, &entry);) {
    entry = tn_onnx_checked(self, entry, "a tensor's location");
    const char *key = tn_onnx_name(self, tn_field(entry, ENTRY_KEY));
    const char *value = tn_onnx_name(self, tn_field(entry, ENTRY_VALUE));
    if (strcmp(key, "location") == 0) stored->location = value;
    if (strcmp(key, "offset") == 0) stored->offset = decimal(self, value);
    if (strcmp(key, "length") == 0 && decimal(self, value) != tn_onnx_stored_bytes(stored)) note_misfit(self, stored);
  }
  if (!*stored->location) tn_onnx_note_damage(self, "a tensor's location");
}

// Whether a resolved path lies at any depth in a resolved folder of that many bytes, which may end with a slash.
static bool lies_in(const char *path, const char *folder, size_t bytes) {
  bytes -= folder[bytes - 1] == '/';
  return strncmp(path, folder, bytes) == 0 && path[bytes] == '/';
}

// In a Hugging Face cache both the model and its data are links, to files that lie together in another folder. So the
// data may end up in the folder that the model was named by, or beside the file that the model is.
static tensor_status resolve(const char *model, const char *location, tn_path *resolved) {
  static const char outside[] = "it lies outside the model's folder";
  if (!tn_stays_inside(location)) return tn_malformed(outside);
  tn_path named, folder, real_model;
  TN_TRY(tn_path_beside(named.text, model, location));
  if (!realpath(named.text, resolved->text)) return tn_fail_to("open it");
  TN_TRY(tn_path_beside(named.text, model, "."));
  if (!realpath(named.text, folder.text) || !realpath(model, real_model.text)) return tn_fail_to("open its folder");
  size_t bytes = tn_folder_length(real_model.text);
  bool is_beside = tn_folder_length(resolved->text) == bytes && lies_in(resolved->text, real_model.text, bytes);
  return is_beside || lies_in(resolved->text, folder.text, strlen(folder.text)) ? TENSOR_OK : tn_malformed(outside);
}

// ---- Fetching ----

static tensor_status fetch_from(const tn_input *input, tn_onnx_stored *stored, size_t count, tn_arena *arena) {
  tn_fetch *fetches = tn_arena_take(arena, count * sizeof *fetches);
  if (!fetches) return TENSOR_ERROR_MEMORY;
  for (size_t i = 0; i < count; i++) {
    if (stored[i].offset > input->bytes || tn_onnx_stored_bytes(&stored[i]) > input->bytes - stored[i].offset)
      return tn_malformed("it ends before the tensor \"%.200s\" does", stored[i].name);
    size_t name_bytes = strlen(stored[i].name) + 1;
    tn_stored *where = tn_arena_take(arena, sizeof *where);
    tn_named *named = where ? tn_arena_take(arena, sizeof *named + name_bytes) : NULL;
    if (!named) return TENSOR_ERROR_MEMORY;
    memcpy(named->name, stored[i].name, name_bytes);
    where->offset = stored[i].offset;
    where->dtype = stored[i].dtype;
    TN_TRY(tn_layout_of_shape(&where->layout, stored[i].shape));
    fetches[i].named = named;
    fetches[i].stored = where;
  }
  tensor_status status = tn_fetch_all(input, fetches, count);
  for (size_t i = 0; i < count; i++) stored[i].tensor = fetches[i].named->tensor;
  return status;
}

static tensor_status fetch_external(const char *model, tn_onnx_stored *stored, size_t count, tn_arena *arena) {
  tn_path path;
  TN_TRY(resolve(model, stored->location, &path));
  tn_input input;
  tensor_status status = tn_input_open(&input, path.text, false);
  // One that is too short may be something else, such as a Git LFS pointer.
  const tn_onnx_stored *last = &stored[count - 1];
  if (status == TENSOR_OK && input.bytes < last->offset + tn_onnx_stored_bytes(last))
    status = tn_recognise(&input, &(tn_file_format){0});
  status = status ?: fetch_from(&input, stored, count, arena);
  tn_input_close(&input);
  return status;
}

// They have one location. If that is NULL, they are in `input`.
static void fetch(tn_onnx_loader *self, const tn_input *input, tn_onnx_stored *stored, size_t count) {
  tn_arena arena = {0};
  tn_note(&self->findings, stored->location ? tn_about("its external data", stored->location,
                                                       fetch_external(self->path, stored, count, &arena))
                                            : fetch_from(input, stored, count, &arena));
  tn_arena_free(&arena);
}

// Tensors may name the same bytes many times over, and the system would end the process for taking too much.
static void count_bytes(tn_onnx_loader *self, const tn_onnx_stored *stored) {
  uint64_t before = self->bytes;
  self->bytes += tn_onnx_stored_bytes(stored);
  if (self->bytes / SURELY_FITTING == before / SURELY_FITTING || self->bytes <= (uint64_t)tn_machine_memory()) return;
  tn_note(&self->findings,
          tn_fail(TENSOR_ERROR_MEMORY, "its tensors take more than the %" PRId64 " MB of memory there are",
                  tn_machine_memory() >> 20));
}

void tn_onnx_describe(tn_onnx_loader *self, tn_message message, int64_t raw_bytes, tn_onnx_stored *stored) {
  stored->name = tn_onnx_name(self, tn_field(message, STORED_NAME));
  int64_t type = tn_integer_field(message, STORED_TYPE);
  tn_layout layout;
  if ((stored->dtype = tn_onnx_dtype_of(type)) == TN_NO_DTYPE)
    return tn_note_unsupported(&self->findings, "the dtype %s", tn_onnx_type_name(type));
  if (!read_shape(self, message, stored, &layout)) return;
  if (tn_integer_field(message, STORED_IS_EXTERNAL)) {
    read_location(self, message, stored);
  } else if (raw_bytes < 0) {
    decode(self, message, &layout, stored);
  } else if ((uint64_t)raw_bytes != tn_onnx_stored_bytes(stored)) {
    note_misfit(self, stored);
  }
  if (tn_onnx_is_sound(self)) count_bytes(self, stored);
}

tn_tensor *tn_onnx_read_tensor(tn_onnx_loader *self, tn_message message) {
  tn_onnx_stored stored = {0};
  message = tn_onnx_checked(self, message, "a tensor");
  tn_message raw = tn_field(message, STORED_RAW);
  tn_input memory = tn_input_of_memory(raw.at, raw.at ? tn_remaining(&raw) : 0);
  tn_onnx_describe(self, message, raw.at ? (int64_t)memory.bytes : -1, &stored);
  if (tn_onnx_is_sound(self) && stored.dtype != TN_NO_DTYPE && !stored.tensor) fetch(self, &memory, &stored, 1);
  self->model->names_other_files |= stored.location != NULL;
  if (!stored.tensor) return NULL;
  if (tn_onnx_is_sound(self) && tn_note(&self->findings, tn_give(&self->model->held, stored.tensor)))
    return stored.tensor;
  tn_release(stored.tensor);
  return NULL;
}

static bool lie_together(const tn_onnx_stored *a, const tn_onnx_stored *b) {
  return !b->tensor && strcmp(a->location ?: "", b->location ?: "") == 0;
}

void tn_onnx_fetch_initializers(tn_onnx_loader *self) {
  tn_onnx_stored *first = self->model->initializers.items;
  size_t count = self->model->initializers.count;
  int64_t done = 0, total = (int64_t)self->bytes + 1;  // the last step is the rest of the load
  for (size_t start = 0, end; start < count && tn_onnx_is_sound(self); start = end) {
    uint64_t bytes = tn_onnx_stored_bytes(&first[start]);
    end = start + 1;
    if (first[start].tensor) continue;
    while (end < count && bytes < BATCH_BYTES && lie_together(&first[start], &first[end]))
      bytes += tn_onnx_stored_bytes(&first[end++]);
    fetch(self, &self->file, first + start, end - start);
    if (tn_onnx_is_sound(self)) tn_note(&self->findings, tn_report_progress("load", done += (int64_t)bytes, total));
  }
}
