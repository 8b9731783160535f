// Writes a model as it was read, with the values that its initializers have now.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core/dispatch/operands.h"
#include "core/files/faults.h"
#include "core/files/sink.h"
#include "core/models/onnx/fields.h"
#include "core/models/onnx/model.h"
#include "core/models/onnx/protobuf.h"
#include "core/tensor/deferral.h"

enum { SMALLEST_EXTERNAL = 1024, EXTERNAL_ALIGNMENT = 4096, MOST_DATA_FILES = 10000 };

typedef struct {
  const tn_onnx_model *model;
  const char *location;    // of the external data, or NULL
  tn_output *file, *data;  // both are NULL while it only measures
  uint64_t offset;         // in the data
  uint64_t graph_bytes;
  tn_bytes fields;
} writer;

static void add_varint(tn_bytes *bytes, uint64_t number) {
  for (; number > 0x7f; number >>= 7) tn_append_byte(bytes, (char)(number | 0x80));
  tn_append_byte(bytes, (char)number);
}

static void add_head(tn_bytes *bytes, uint64_t field, int wire, uint64_t number) {
  add_varint(bytes, field << 3 | (uint64_t)wire);
  add_varint(bytes, number);
}

static void add_text(tn_bytes *bytes, uint64_t field, tn_chars text) {
  add_head(bytes, field, TN_WIRE_BYTES, text.bytes);
  tn_append_chars(bytes, text);
}

static void add_entry(tn_bytes *bytes, const char *key, const char *value) {
  tn_bytes entry = {0};
  add_text(&entry, ENTRY_KEY, tn_chars_of(key));
  add_text(&entry, ENTRY_VALUE, tn_chars_of(value));
  add_text(bytes, STORED_EXTERNAL, tn_held_by(&entry));
  bytes->status = bytes->status ?: entry.status;
  tn_bytes_free(&entry);
}

static void add_location(writer *self, uint64_t bytes) {
  char offset[24], length[24];
  self->offset += -self->offset % EXTERNAL_ALIGNMENT;
  snprintf(offset, sizeof offset, "%" PRIu64, self->offset);
  snprintf(length, sizeof length, "%" PRIu64, bytes);
  self->offset += bytes;
  add_entry(&self->fields, "location", self->location);
  add_entry(&self->fields, "offset", offset);
  add_entry(&self->fields, "length", length);
  add_head(&self->fields, STORED_IS_EXTERNAL, TN_WIRE_VARINT, 1);
}

static tensor_status put_values(const writer *self, const tn_onnx_stored *stored, tn_output *output) {
  tn_tensor *x = stored->tensor ?: tn_onnx_weight(self->model, tn_onnx_value_at(self->model, stored->value)->key);
  tn_layout layout;
  TN_TRY(x ? tn_layout_of_shape(&layout, stored->shape) : tn_failure());
  if (!tn_same_shape(&x->layout, &layout)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the weight \"%.200s\" has become %s, and the model declares %s", stored->name,
                   tn_shape_text(&x->layout).text, tn_shape_text(&layout).text);
  }
  size_t watermark = tn_temporaries_watermark();
  if (x->dtype != stored->dtype || x->block_type)
    x = tn_astype(x->block_type ? x : tn_temporary(tn_tensor_detach(x)), stored->dtype);
  tensor_status status = x ? tn_put_tensor(output, x) : tn_failure();
  tn_temporaries_release(watermark);
  return status;
}

// Counts the bytes, and writes them unless it only measures.
static tensor_status put(writer *self, const tn_bytes *bytes) {
  self->graph_bytes += bytes->bytes;
  if (self->file && bytes->bytes) tn_put(self->file, bytes->data, bytes->bytes);
  return bytes->status;
}

static tensor_status put_head(writer *self, uint64_t field, uint64_t length) {
  tn_bytes head = {0};
  add_head(&head, field, TN_WIRE_BYTES, length);
  tensor_status status = put(self, &head);
  tn_bytes_free(&head);
  return status;
}

static tensor_status put_initializer(writer *self, const tn_onnx_stored *stored) {
  tn_bytes *fields = tn_emptied(&self->fields);
  uint64_t bytes = tn_onnx_stored_bytes(stored);
  bool is_external = self->location && bytes >= SMALLEST_EXTERNAL;
  for (int axis = 0; axis < stored->shape.length; axis++)
    add_head(fields, STORED_SHAPE, TN_WIRE_VARINT, (uint64_t)stored->shape.items[axis]);
  add_head(fields, STORED_TYPE, TN_WIRE_VARINT, (uint64_t)tn_onnx_data_type(stored->dtype));
  add_text(fields, STORED_NAME, tn_chars_of(stored->name));
  if (is_external) add_location(self, bytes);
  if (!is_external) add_head(fields, STORED_RAW, TN_WIRE_BYTES, bytes);
  TN_TRY(put_head(self, GRAPH_INITIALIZERS, fields->bytes + (is_external ? 0 : bytes)));
  TN_TRY(put(self, fields));
  self->graph_bytes += is_external ? 0 : bytes;
  if (is_external && self->data) tn_put_padding(self->data, 0, EXTERNAL_ALIGNMENT);
  return self->file ? put_values(self, stored, is_external ? self->data : self->file) : TENSOR_OK;
}

static tensor_status put_graph(writer *self) {
  self->offset = self->graph_bytes = 0;
  TN_TRY(put(self, &self->model->body));
  for (size_t i = 0; i < self->model->initializers.count; i++)
    TN_TRY(put_initializer(self, tn_onnx_initializer_at(self->model, i)));
  return TENSOR_OK;
}

static bool fits(const writer *self) {
  return self->graph_bytes + self->model->head.bytes + TN_LONGEST_FIELD_HEAD <= INT32_MAX;
}

// The data gets a name that no file has, so the model that is being replaced stays whole until the last step.
static tensor_status name_data(const char *path, tn_path *data) {
  for (int number = 0; number < MOST_DATA_FILES; number++) {
    int length = number ? snprintf(data->text, sizeof data->text, "%s.%d.data", path, number)
                        : snprintf(data->text, sizeof data->text, "%s.data", path);
    if (length >= (int)sizeof data->text) return errno = ENAMETOOLONG, tn_fail_to("write it");
    if (access(data->text, F_OK) != 0) return TENSOR_OK;
  }
  return errno = EEXIST, tn_fail_to("name its external data");
}

static tensor_status write_files(writer *self, const char *path, const char *data_path) {
  uint64_t graph_bytes = self->graph_bytes;
  if (!(self->file = tn_sink_open(path))) return tn_failure();
  tensor_status status = self->location && !(self->data = tn_sink_open(data_path)) ? tn_failure() : TENSOR_OK;
  status = status ?: put(self, &self->model->head) ?: put_head(self, MODEL_GRAPH, graph_bytes) ?: put_graph(self);
  if (self->data) status = tn_sink_close(self->data, status ?: self->file->status);
  bool has_data = self->data && status == TENSOR_OK;
  status = tn_sink_close(self->file, status);
  if (status != TENSOR_OK && has_data) unlink(data_path);
  return status;
}

static tensor_status save(writer *self, const char *path, bool is_external) {
  if (self->model->names_other_files)
    return tn_malformed("not supported: saving external data that is in an attribute or a subgraph");
  tn_path data;
  TN_TRY(put_graph(self));
  if (is_external || !fits(self)) {
    TN_TRY(name_data(path, &data));
    self->location = data.text + tn_folder_length(data.text);
    TN_TRY(put_graph(self));
  }
  return fits(self) ? write_files(self, path, data.text) : tn_malformed("its graph alone takes over 2 GiB");
}

tensor_status tn_onnx_save(const tn_onnx_model *self, const char *path, bool is_external) {
  writer state = {.model = self};
  tn_file_errno = 0;
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tensor_status status = save(&state, path, is_external);
  tn_exchange_deferral(deferral);
  tn_bytes_free(&state.fields);
  return tn_about_path(path, status);
}
