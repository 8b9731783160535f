#include "core/models/embedder/weights.h"

#include <stdio.h>

#include "core/base/arithmetic.h"
#include "core/files/faults.h"
#include "core/files/formats.h"

tensor_status tn_check_weights_dtype(tn_dtype dtype) {
  if (dtype == TN_NO_DTYPE || dtype == TN_F32 || dtype == TN_F16 || dtype == TN_BF16 || tn_block_type_in(dtype))
    return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_DTYPE, "the weights can be float32, float16, bfloat16 or quantized, and not %s",
                 tn_dtype_name(dtype));
}

void tn_release_held(tn_vector *held) {
  for (size_t i = 0; i < held->count; i++) tn_release(((tn_tensor **)held->items)[i]);
  tn_vector_free(held, sizeof(tn_tensor *));
}

bool tn_find_weights(const tn_model_source *source, const char *folder, tn_findings *findings, tn_path *path,
                     bool *is_sharded) {
  static const char whole[] = "model.safetensors";
  bool is_whole = tn_source_has(source, folder, whole);
  *is_sharded = !is_whole && tn_source_has(source, folder, TN_WEIGHTS_INDEX);
  if (!is_whole && !*is_sharded && tn_source_has(source, folder, "pytorch_model.bin")) {
    tn_note_unsupported(findings, "weights in pytorch_model.bin, which is a pickle (save them as safetensors)");
  }
  return tn_is_usable(findings) &&
         tn_note(findings, tn_find_in(source, folder, *is_sharded ? TN_WEIGHTS_INDEX : whole, path));
}

void tn_open_weights(tn_weights *self, const tn_model_source *source, const char *folder) {
  self->prefix[0] = '\0';
  tn_path path;
  if (!tn_find_weights(source, folder, self->findings, &path, &(bool){false})) return;
  if (!(self->file = tn_file_load(path.text, TENSOR_CPU, 0))) tn_note(self->findings, tn_failure());
}

void tn_close_weights(tn_weights *self) {
  tn_file_free(self->file);
  self->file = NULL;
}

tn_tensor *tn_stored_weight(tn_weights *self, const char *module, const char *part, tn_list shape) {
  if (!tn_is_usable(self->findings)) return NULL;
  char name[2 * sizeof self->prefix];
  snprintf(name, sizeof name, "%s%s.%s", self->prefix, module, part);
  tn_tensor *tensor = tn_file_find(self->file, name);
  if (!tensor) return tn_note_fault(self->findings, "its weights have no tensor \"%s\"", name), NULL;
  tn_layout wanted = {.rank = shape.length};
  bool fits = tensor->layout.rank == shape.length;
  for (int axis = 0; axis < shape.length; axis++) {
    wanted.axes[axis].size = shape.items[axis];
    fits = fits && tn_size(tensor, axis) == shape.items[axis];
  }
  if (fits && tn_dtype_kind(tensor->dtype) == TENSOR_KIND_REAL) return tensor;
  tn_note_fault(self->findings, "the tensor \"%s\" is %s of %s, and its config.json asks for %s of floats", name,
                tn_shape_text(&tensor->layout).text, tn_dtype_name(tensor->dtype), tn_shape_text(&wanted).text);
  return NULL;
}

tn_linear_layer tn_stored_linear(tn_weights *self, const char *module, int64_t inputs, int64_t outputs, bool has_bias) {
  tn_tensor *weight = tn_stored_weight(self, module, "weight", TN_LIST(outputs, inputs));
  return (tn_linear_layer){weight,
                           .bias = has_bias ? tn_stored_weight(self, module, "bias", TN_LIST(outputs)) : &tn_absent};
}

// A few inputs of a transformer's layers are tens of times the others, and leave them few of a block's 8 bits. As in
// SmoothQuant, each input is scaled so that it and its column of the weights are equally large.
tn_linear_layer tn_balanced(tn_linear_layer layer, tn_tensor *samples) {
  tn_tensor *tiny = tn_real_number(1e-6), *weight = tn_astype(layer.weight, TN_F32);
  tn_tensor *peaks =
      weight ? tn_max(tn_abs(tn_reshape(samples, TN_LIST(-1, tn_size(weight, 1)))), TN_LIST(0), false) : NULL;
  tn_tensor *inputs = tn_add(tn_add(peaks, tn_mean(peaks, TN_LIST(0), false)), tiny);
  tn_tensor *columns = tn_add(tn_sqrt(tn_mean(tn_square(weight), TN_LIST(0), false)), tiny);
  tn_tensor *scale = tn_sqrt(tn_divide(columns, inputs));
  return (tn_linear_layer){tn_divide(weight, scale), layer.bias, scale};
}

static tn_dtype dtype_of(const tn_tensor *tensor) {
  if (tensor->block_type) return tn_dtype_for_blocks(tensor->block_type);
  return tensor->dtype;
}

// Quantizing first widens all that it is given to float32, so a table of tokens goes a slab at a time.
tn_tensor *tn_converted_weight(tn_tensor *x, tn_dtype dtype) {
  enum { SLAB = 1 << 21 };
  if (!x || dtype_of(x) == dtype) return x;
  tn_block_type type = tn_block_type_in(dtype);
  if (!type || x->layout.rank != 2 || x->layout.count <= SLAB || tn_size(x, 1) % tn_block_length(type))
    return tn_astype(x, dtype);
  int64_t count = tn_size(x, 0), step = tn_divide_up(SLAB, tn_size(x, 1));
  tn_tensor *rows = tn_empty(TN_LIST(count, tn_bytes_of_blocks(type, tn_size(x, 1))), TN_U8, tn_device(x));
  size_t watermark = tn_temporaries_watermark();
  for (int64_t start = 0; rows && start < count; start += step) {
    tn_tensor *slab = tn_astype(tn_range(x, 0, start, start + step), dtype);
    if (!slab || tn_copy_into(tn_range(rows, 0, start, start + step), tn_rows_of_blocks(slab)) != TENSOR_OK)
      return NULL;
    tn_temporaries_release(watermark);
  }
  return rows ? tn_from_rows_of_blocks(rows, type, 1) : NULL;
}

static tn_tensor *keep(tn_weights *self, tn_tensor *tensor, tn_dtype dtype) {
  if (!tn_is_usable(self->findings)) return NULL;
  size_t watermark = tn_temporaries_watermark();
  tensor = tn_converted_weight(tensor, dtype);
  if (self->device != TENSOR_CPU) tensor = tn_to_device(tensor, self->device);
  tensor = tn_note(self->findings, tn_give(self->held, tensor)) ? tn_retain(tensor) : NULL;
  tn_temporaries_release(watermark);
  return tensor;
}

tn_tensor *tn_keep_matrix(tn_weights *self, tn_tensor *stored) {
  bool stays = stored && self->dtype == TN_NO_DTYPE && stored->dtype != TN_F64;
  return keep(self, stored, stays ? dtype_of(stored) : self->dtype == TN_NO_DTYPE ? TN_F32 : self->dtype);
}

tn_tensor *tn_keep_floats(tn_weights *self, tn_tensor *stored) { return keep(self, stored, TN_F32); }

tn_linear_layer tn_keep_linear(tn_weights *self, tn_linear_layer stored) {
  tn_linear_layer layer = {tn_keep_matrix(self, stored.weight), .bias = &tn_absent};
  if (stored.bias != &tn_absent) layer.bias = tn_keep_floats(self, stored.bias);
  if (stored.input_scale) layer.input_scale = tn_keep_floats(self, stored.input_scale);
  return layer;
}
