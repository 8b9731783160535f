// What an operator's function asks of its call.
#include "core/models/onnx/operator.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/interop/host.h"
#include "core/tensor/deferral.h"

// ---- Inputs ----

tn_tensor *tn_onnx_values(tn_onnx_call *call, int input, tn_dtype dtype) {
  tn_tensor *x = call->originals[input];
  if (!x) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "input %d is missing", input);
  if (tn_check_has_values(x) != TENSOR_OK) return NULL;
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  x = tn_temporary(tn_tensor_detach(x));
  if (x && (x->dtype != dtype || x->block_type)) x = tn_astype(x, dtype);
  if (x && tn_device(x) != TENSOR_CPU) x = tn_to_device(x, TENSOR_CPU);
  if (x && !x->is_row_major) x = tn_contiguous(x);
  tn_exchange_deferral(deferral);
  return x;
}

static tensor_status read_list(tn_onnx_call *call, int input, tn_dtype dtype, const void **items, int32_t *length) {
  tn_tensor *x = call->originals[input];
  if (!x) return TENSOR_OK;
  if (x->layout.count > INT32_MAX) return tn_fail(TENSOR_ERROR_SHAPE, "input %d is too long for a list", input);
  if (!(x = tn_onnx_values(call, input, dtype))) return tn_failure();
  static const int64_t none;
  *items = x->layout.count ? (const void *)tn_data(x) : &none;
  *length = (int32_t)x->layout.count;
  return TENSOR_OK;
}

tensor_status tn_onnx_read_integers(tn_onnx_call *call, int input, tn_list *integers) {
  const void *items = integers->items;
  TN_TRY(read_list(call, input, TN_I64, &items, &integers->length));
  integers->items = items;
  return TENSOR_OK;
}

tensor_status tn_onnx_read_reals(tn_onnx_call *call, int input, tn_onnx_reals *reals) {
  const void *items = reals->items;
  TN_TRY(read_list(call, input, TN_F64, &items, &reals->length));
  reals->items = items;
  return TENSOR_OK;
}

static tensor_status read_one(tn_onnx_call *call, int input, tn_dtype dtype, void *value) {
  tn_tensor *x = call->originals[input];
  if (!x) return TENSOR_OK;
  if (x->layout.count != 1)
    return tn_fail(TENSOR_ERROR_SHAPE, "input %d is %s, and has to be one number", input, tn_describe(x).text);
  if (!(x = tn_onnx_values(call, input, dtype))) return tn_failure();
  memcpy(value, tn_data(x), (size_t)tn_item_bytes(dtype));
  return TENSOR_OK;
}

tensor_status tn_onnx_read_integer(tn_onnx_call *call, int input, int64_t *integer) {
  return read_one(call, input, TN_I64, integer);
}

tensor_status tn_onnx_read_real(tn_onnx_call *call, int input, double *real) {
  return read_one(call, input, TN_F64, real);
}

static tn_tensor *real_tensor(tn_list shape, tn_dtype dtype) {
  tn_layout layout;
  if (shape.length > TENSOR_MAX_RANK) return tn_too_many_axes(shape.length), NULL;
  return tn_layout_of_shape(&layout, shape) == TENSOR_OK ? tn_temporary(tn_tensor_on_host(&layout, dtype)) : NULL;
}

static tn_tensor *moved_for_real(tn_tensor *x, tensor_device_t device) {
  if (!x || tn_device(x) == device) return x;
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  x = tn_to_device(x, device);
  tn_exchange_deferral(deferral);
  return x;
}

tn_tensor *tn_onnx_tensor_of(const tn_onnx_call *call, const void *elements, tn_list shape, tn_dtype dtype) {
  tn_tensor *x = elements ? real_tensor(shape, dtype) : NULL;
  if (x && x->layout.count) memcpy(tn_data(x), elements, (size_t)(x->layout.count * tn_item_bytes(dtype)));
  return moved_for_real(x, call->device);
}

void *tn_onnx_scratch(int64_t count, size_t item_bytes) {
  tn_tensor *x = real_tensor(TN_LIST(count ?: 1, (int64_t)(item_bytes + 7) / 8), TN_I64);
  return x ? tn_data(x) : NULL;
}

// ---- Attributes ----

const tn_onnx_attribute *tn_onnx_find_attribute(const tn_onnx_node *node, const char *name) {
  for (int32_t i = 0; i < node->attribute_count; i++) {
    if (strcmp(node->attributes[i].name, name) == 0) return &node->attributes[i];
  }
  return NULL;
}

const tn_onnx_attribute *tn_onnx_attribute_of(tn_onnx_call *call, const char *name, tn_onnx_attribute_kind kind) {
  static const char *const kinds[] = {"a float", "an int", "a string", "a tensor",
                                      "a graph", "floats", "ints",     "strings"};
  const tn_onnx_attribute *found = tn_onnx_find_attribute(call->node, name);
  if (!found || found->kind == kind) return found;
  tn_note_fault(call->findings, "the attribute %s of %s has to be %s", name, call->node->type,
                kinds[kind - TN_ONNX_REAL]);
  return NULL;
}

bool tn_onnx_require(tn_onnx_call *call, const char *name) {
  if (tn_onnx_has(call, name)) return true;
  tn_note_fault(call->findings, "%s needs the attribute %s", call->node->type, name);
  return false;
}

int64_t tn_onnx_integer(tn_onnx_call *call, const char *name, int64_t usual) {
  const tn_onnx_attribute *found = tn_onnx_attribute_of(call, name, TN_ONNX_INTEGER);
  return found ? found->integers[0] : usual;
}

double tn_onnx_real(tn_onnx_call *call, const char *name, double usual) {
  const tn_onnx_attribute *found = tn_onnx_attribute_of(call, name, TN_ONNX_REAL);
  return found ? found->reals[0] : usual;
}

const char *tn_onnx_text(tn_onnx_call *call, const char *name, const char *usual) {
  const tn_onnx_attribute *found = tn_onnx_attribute_of(call, name, TN_ONNX_TEXT);
  return found ? found->texts[0] : usual;
}

tn_list tn_onnx_integers(tn_onnx_call *call, const char *name) {
  const tn_onnx_attribute *found = tn_onnx_attribute_of(call, name, TN_ONNX_INTEGERS);
  return found ? (tn_list){found->integers, found->count} : (tn_list){0};
}

tn_onnx_reals tn_onnx_real_list(tn_onnx_call *call, const char *name) {
  const tn_onnx_attribute *found = tn_onnx_attribute_of(call, name, TN_ONNX_REALS);
  return found ? (tn_onnx_reals){found->reals, found->count} : (tn_onnx_reals){0};
}

tn_tensor *tn_onnx_tensor(tn_onnx_call *call, const char *name) {
  const tn_onnx_attribute *found = tn_onnx_attribute_of(call, name, TN_ONNX_TENSOR);
  tn_tensor *x = found ? moved_for_real(found->tensor, call->device) : NULL;
  if (found && found->tensor && !x) tn_note(call->findings, tn_failure());
  return x;
}

int tn_onnx_choice(tn_onnx_call *call, const char *name, const char *choices) {
  const char *text = tn_onnx_text(call, name, NULL);
  if (!text) return 0;
  for (int position = 0; *choices; position++, choices += strspn(choices, ", ")) {
    size_t length = strcspn(choices, ",");
    if (strncmp(text, choices, length) == 0 && !text[length]) return position;
    choices += length;
  }
  tn_onnx_refuse(call, "%s=%.40s", name, text);
  return 0;
}

tn_dtype tn_onnx_dtype(tn_onnx_call *call, const char *name, tn_dtype usual) {
  int64_t data_type = tn_onnx_integer(call, name, 0);
  if (!data_type) return usual;
  if (tn_onnx_dtype_of(data_type) != TN_NO_DTYPE) return tn_onnx_dtype_of(data_type);
  tn_note_unsupported(call->findings, "the dtype %s", tn_onnx_type_name(data_type));
  return usual;
}

tn_tensor *tn_onnx_refuse(tn_onnx_call *call, const char *format, ...) {
  char what[120];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  tn_note_unsupported(call->findings, "%s with %s", call->node->type, what);
  return NULL;
}
