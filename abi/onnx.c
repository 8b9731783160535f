// Entry points for ONNX models.
#include "abi/modules.h"
#include "abi/objects.h"
#include "core/files/faults.h"
#include "core/models/onnx/model.h"

static void free_model(const tn_memory *memory) { tn_onnx_release(memory->context); }

static tn_onnx_model *load(const char *given, const char *file, tensor_device_t device, tn_dtype weights) {
  tn_model_source source;
  tn_path path;
  bool is_found = (tn_find_source(&source, given) ?: tn_onnx_find(&source, "", file, &path)) == TENSOR_OK;
  tn_onnx_model *model = is_found ? tn_onnx_load(path.text, device, weights) : NULL;
  if (!model) tn_about_path(is_found ? path.text : given, tn_failure());
  return model;
}

tensor_model_t *tensor_model_load(const char *source, const char *file, tensor_device_t device,
                                  tensor_dtype_t weights) {
  tn_dtype dtype;
  bool is_valid = tn_take_text("source", source) && tn_take_text("file", file) && tn_take_any_dtype(weights, &dtype);
  return tn_hand_out_object("load_model", is_valid ? load(source, file, device, dtype) : NULL, free_model);
}

tensor_status tensor_model_release(tensor_model_t *model) {
  return tn_release_object("model_release", model, free_model);
}

tensor_module_t *tensor_model_module(const tensor_model_t *model) {
  tn_lists lists = tn_lists_open("model_module");
  const tn_onnx_model *found = tn_object_of(lists.operation, model, free_model);
  tensor_module_t *module = found ? tn_hand_out_module(lists.operation, tn_module_retain(found->module)) : NULL;
  tn_lists_close(&lists);
  return module;
}

tensor_status tensor_model_save(const tensor_model_t *model, const char *path, bool external_data) {
  tn_lists lists = tn_lists_open("save_model");
  const tn_onnx_model *found = tn_object_of(lists.operation, model, free_model);
  tensor_status status =
      found ? tn_finish(lists.operation,
                        tn_take_text("path", path) ? tn_onnx_save(found, path, external_data) : tn_failure())
            : tn_failure();
  tn_lists_close(&lists);
  return status;
}

// ---- Running ----

// With no names, they are given in order.
static tensor_status arrange(const tn_onnx_model *model, const char *const *names, tn_tensors given,
                             tn_tensor **inputs) {
  int32_t count = model->graph.inputs.count;
  if (!names && given.length > count)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the model has %d input%s, not %d", count, count == 1 ? "" : "s",
                   given.length);
  for (int32_t i = 0; i < given.length; i++) {
    int32_t position = !names ? i : tn_take_text("name", names[i]) ? tn_onnx_input_named(model, names[i]) : -1;
    if (position < 0) return tn_failure();
    if (names && inputs[position])
      return tn_fail(TENSOR_ERROR_ARGUMENT, "the input \"%.200s\" is given twice", names[i]);
    inputs[position] = given.items[i];
  }
  return TENSOR_OK;
}

static tensor_status run(tn_lists *lists, tn_onnx_model *model, const char *const *names, tn_tensors given,
                         tensor_t **results) {
  tn_tensor **inputs = tn_new_tensors(lists, model->graph.inputs.count + model->graph.outputs.count + 1);
  if (!inputs) return tn_failure();
  tn_tensor **outputs = inputs + model->graph.inputs.count;
  TN_TRY(
      tn_finish(lists->operation, arrange(model, names, given, inputs) ?: tn_onnx_run_model(model, inputs, outputs)));
  return tn_hand_out_all(lists->operation, (tn_tensors){outputs, model->graph.outputs.count}, results);
}

static int64_t run_if_room(const tensor_model_t *model, const char *const *names, const tensor_t *const *tensors,
                           int32_t tensor_count, tensor_t **results, int64_t capacity) {
  tn_lists lists = tn_lists_open("run");
  tn_onnx_model *found = tn_object_of(lists.operation, model, free_model);
  tn_tensors given;
  int64_t count = found && tn_hold_tensors(&lists, "inputs", tensors, tensor_count, false, &given) == TENSOR_OK
                      ? found->graph.outputs.count
                      : -1;
  if (count >= 0 && results && count <= capacity &&
      tn_finish_results(run(&lists, found, names, given, results), results, (int32_t)count) != TENSOR_OK)
    count = -1;
  tn_lists_close(&lists);
  return count;
}

int64_t tensor_model_run(const tensor_model_t *model, const char *const *names, const tensor_t *const *tensors,
                         int32_t tensor_count, tensor_t **results, int64_t capacity) {
  if (!tn_check_array("names", (const void *)names, tensor_count)) return tn_blame("run"), -1;
  return run_if_room(model, names, tensors, tensor_count, results, capacity);
}

int64_t tensor_model_call(const tensor_model_t *model, const tensor_t *const *inputs, int32_t input_count,
                          tensor_t **results, int64_t capacity) {
  return run_if_room(model, NULL, inputs, input_count, results, capacity);
}

// ---- Inputs and outputs ----

// The caller's handle keeps the model alive. NULL with the finished error.
static const tn_onnx_model *model_with(const char *operation, const tensor_model_t *model, int32_t side) {
  tn_lists lists = tn_lists_open(operation);
  const tn_onnx_model *found = tn_object_of(operation, model, free_model);
  tn_lists_close(&lists);
  if (!found || side == TENSOR_MODEL_INPUTS || side == TENSOR_MODEL_OUTPUTS) return found;
  return tn_fail_null(TENSOR_ERROR_ARGUMENT, "%s: the side %d is neither the inputs' nor the outputs'", operation,
                      side);
}

static const tn_onnx_port *port_of(const char *operation, const tensor_model_t *model, int32_t side, int32_t index) {
  const tn_onnx_model *found = model_with(operation, model, side);
  if (!found) return NULL;
  if (index >= 0 && index < tn_onnx_port_count(found, side)) return &found->ports[side][index];
  return tn_fail_null(TENSOR_ERROR_INDEX, "%s: the model has no %s %d", operation,
                      side == TENSOR_MODEL_INPUTS ? "input" : "output", index);
}

static bool find_axis(const char *operation, const tn_onnx_port *port, int64_t axis, int *resolved) {
  return port && tn_finish(operation, tn_axis_resolve(axis, port->rank < 0 ? 0 : port->rank, resolved)) == TENSOR_OK;
}

int32_t tensor_model_count(const tensor_model_t *model, int32_t side) {
  const tn_onnx_model *found = model_with("model_count", model, side);
  return found ? tn_onnx_port_count(found, side) : -1;
}

const char *tensor_model_name(const tensor_model_t *model, int32_t side, int32_t index) {
  const tn_onnx_port *port = port_of("model_name", model, side, index);
  return port ? port->name : NULL;
}

tensor_dtype_t tensor_model_dtype(const tensor_model_t *model, int32_t side, int32_t index) {
  const tn_onnx_port *port = port_of("model_dtype", model, side, index);
  return !port ? -1 : port->dtype == TN_NO_DTYPE ? TENSOR_DEFAULT_DTYPE : tn_dtype_id(port->dtype);
}

int32_t tensor_model_rank(const tensor_model_t *model, int32_t side, int32_t index) {
  const tn_onnx_port *port = port_of("model_rank", model, side, index);
  return port ? port->rank : -1;
}

int64_t tensor_model_size(const tensor_model_t *model, int32_t side, int32_t index, int64_t axis) {
  const tn_onnx_port *port = port_of("model_size", model, side, index);
  int resolved;
  return find_axis("model_size", port, axis, &resolved) ? port->sizes[resolved] : -1;
}

const char *tensor_model_symbol(const tensor_model_t *model, int32_t side, int32_t index, int64_t axis) {
  const tn_onnx_port *port = port_of("model_symbol", model, side, index);
  int resolved;
  return find_axis("model_symbol", port, axis, &resolved) ? port->symbols[resolved] : NULL;
}
