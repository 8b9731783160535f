// Finds a model's file, and takes the steps of a load.
#include <dirent.h>
#include <errno.h>
#include <stdio.h>

#include "core/dispatch/devices.h"
#include "core/files/faults.h"
#include "core/files/loading.h"
#include "core/models/onnx/interpreter.h"
#include "core/models/onnx/loader.h"
#include "core/models/progress.h"
#include "core/quant/quantized.h"
#include "core/tensor/deferral.h"

// ---- The file ----

static const char *const usual_files[] = {"model.onnx", "onnx/model.onnx"};

bool tn_onnx_is_in(const tn_model_source *source, const char *folder) {
  return tn_source_has(source, folder, usual_files[0]) || tn_source_has(source, folder, usual_files[1]);
}

// Adds the names of the ONNX files in a folder to a list, and returns how many there are.
static int list_files(const tn_model_source *source, const char *below, char *list, size_t capacity) {
  tn_path path;
  DIR *folder = tn_path_in(source, "", below, &path) == TENSOR_OK ? opendir(path.text) : NULL;
  int count = 0;
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    size_t used = strlen(list);
    if (strcmp(strrchr(entry->d_name, '.') ?: "", ".onnx") != 0 || entry->d_name[0] == '.') continue;
    snprintf(list + used, capacity - used, "%s%s%s", used ? ", " : "", below, entry->d_name);
    count++;
  }
  if (folder) closedir(folder);
  return count;
}

tensor_status tn_onnx_find(const tn_model_source *source, const char *folder, const char *file, tn_path *path) {
  if (!source->is_folder && *file)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "it is a file itself, so it has no %.200s", file);
  if (!source->is_folder) return *path = source->path, TENSOR_OK;
  if (!tn_stays_inside(file))
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the file \"%.200s\" lies outside the model's folder", file);
  if (*file) return tn_find_in(source, folder, file, path);
  if (*folder || tn_onnx_is_in(source, folder))
    return tn_find_in(source, folder, usual_files[!tn_source_has(source, folder, usual_files[0])], path);
  // The cache has only what was asked for so far, so its one file need not be the model's only one.
  char found[400] = "";
  int count = list_files(source, "", found, sizeof found) + list_files(source, "onnx/", found, sizeof found);
  if (!count || source->name) return tn_find_in(source, "", usual_files[0], path);
  if (count == 1) return tn_find_in(source, "", found, path);
  return tn_fail(TENSOR_ERROR_ARGUMENT, "it has several models, so name the file: %s", found);
}

// ---- The load ----

static tensor_status check_arguments(tensor_device_t device, tn_dtype weights) {
  if (weights < TN_NO_DTYPE && tn_dtype_kind(weights) != TENSOR_KIND_REAL)
    return tn_fail(TENSOR_ERROR_DTYPE, "the weights cannot be %s, only floats or quantized", tn_dtype_name(weights));
  return tn_device_check(device);
}

// It is only for the message, since a protobuf has no signature to tell it by.
static tensor_status name_other_format(tn_onnx_loader *self, tensor_status status) {
  tn_error ours;
  tn_file_format format = TN_BY_SUFFIX;
  tn_error_set_aside(&ours);
  TN_TRY(tn_recognise(&self->file, &format));
  if (format != TN_BY_SUFFIX) return tn_malformed("it is a file of tensors, and no ONNX model");
  return tn_error_restore(&ours), status;
}

static tensor_status read_model(tn_onnx_loader *self, tn_dtype weights) {
  TN_TRY(tn_input_open(&self->file, self->path, false));
  TN_TRY(tn_report_progress("load", 0, 1));
  tn_onnx_read_outline(self);
  if (self->findings.status == TENSOR_ERROR_FILE && !self->model->body.bytes)
    return name_other_format(self, TENSOR_ERROR_FILE);
  tn_onnx_read_graph(self);
  TN_TRY(tn_verdict(&self->findings));
  tn_onnx_fetch_initializers(self);
  tn_onnx_find_constants(self);
  tn_onnx_fuse(self);
  tn_onnx_place_weights(self, weights);
  if (tn_onnx_is_sound(self)) tn_onnx_find_last_uses(self);
  TN_TRY(tn_verdict(&self->findings));
  TN_TRY(tn_input_check_unchanged(&self->file));
  TN_TRY(tn_module_train(self->model->module, false));
  return tn_report_progress("load", (int64_t)self->bytes + 1, (int64_t)self->bytes + 1);
}

tn_onnx_model *tn_onnx_load(const char *path, tensor_device_t device, tn_dtype weights) {
  tn_onnx_model *model = tn_allocate(sizeof *model);
  if (!model) return NULL;
  size_t watermark = tn_temporaries_watermark();
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  *model = (tn_onnx_model){.references = 1, .module = tn_module_new()};
  tn_onnx_loader loader = {model, .path = path, .device = device, .file = {.descriptor = -1}};
  tensor_status status =
      model->module ? check_arguments(device, weights) ?: read_model(&loader, weights) : TENSOR_ERROR_MEMORY;
  tn_input_close(&loader.file);
  tn_arena_free(&loader.transient);
  tn_exchange_deferral(deferral);
  tn_temporaries_release(watermark);
  return status == TENSOR_OK ? model : (tn_onnx_release(model), NULL);
}

void tn_onnx_release(tn_onnx_model *self) {
  if (!self || !tn_reference_drop(&self->references)) return;
  tn_onnx_free_parts(self);
  for (size_t i = 0; i < self->values.count; i++) tn_release(tn_onnx_value_at(self, (int32_t)i)->constant);
  for (size_t i = 0; i < self->initializers.count; i++) tn_release(tn_onnx_initializer_at(self, i)->tensor);
  for (size_t i = 0; i < self->held.count; i++) tn_release(((tn_tensor **)self->held.items)[i]);
  if (self->module) tn_module_release(self->module);
  tn_vector_free(&self->values, sizeof(tn_onnx_value));
  tn_vector_free(&self->initializers, sizeof(tn_onnx_stored));
  tn_vector_free(&self->held, sizeof(tn_tensor *));
  tn_vector_free(&self->parameters, sizeof(const char *));
  tn_bytes_free(&self->head);
  tn_bytes_free(&self->body);
  tn_arena_free(&self->arena);
  tn_free(self, sizeof *self);
}
