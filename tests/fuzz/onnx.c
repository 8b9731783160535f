// The libFuzzer target of ONNX files. Whatever loads is saved and loaded again, and is run on small inputs.
#include <assert.h>
#include <stdio.h>
#include <unistd.h>

#include "core/dispatch/operands.h"
#include "core/models/onnx/model.h"
#include "core/models/progress.h"

enum { MOST_PORTS = 8, LARGEST_SIZE = 32 };

static bool stops_long_loops(void *context, const char *task, int64_t done, int64_t total) {
  (void)context, (void)total;
  return strcmp(task, "loop") != 0 || done < 2;
}

static tn_tensor *input_for(const tn_onnx_port *port, size_t seed) {
  tn_shape shape = {.rank = port->rank < 0 ? (int32_t)(seed % 3) : port->rank % 4};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.sizes[axis] = port->rank < 0 || port->sizes[axis] < 0 ? 2 : port->sizes[axis] % (LARGEST_SIZE + 1);
  return tn_ones(tn_sizes(&shape), port->dtype == TN_NO_DTYPE ? TN_F32 : port->dtype, TENSOR_CPU);
}

static void run(tn_onnx_model *model, size_t seed) {
  tn_tensor *inputs[MOST_PORTS], *outputs[MOST_PORTS];
  if (model->graph.inputs.count > MOST_PORTS || model->graph.outputs.count > MOST_PORTS) return;
  size_t watermark = tn_temporaries_watermark();
  for (int32_t i = 0; i < model->graph.inputs.count; i++, seed /= 3)
    inputs[i] = input_for(&model->ports[TENSOR_MODEL_INPUTS][i], seed);
  tn_error_clear();
  if (tn_onnx_run_model(model, inputs, outputs) != TENSOR_OK) assert(tn_error_status() != TENSOR_OK);
  tn_temporaries_release(watermark);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {  // NOLINT(readability-identifier-naming)
  char path[32];
  snprintf(path, sizeof path, "%d.onnx", getpid());
  FILE *file = fopen(path, "w");
  assert(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
  tn_set_progress(stops_long_loops, NULL);
  tn_onnx_model *model = tn_onnx_load(path, TENSOR_CPU, bytes % 2 ? TN_NO_DTYPE : TN_BF16);
  for (size_t i = 0; model && i < 3; i++) run(model, bytes + i / 2);
  if (model && bytes % 16 == 0 && tn_onnx_save(model, path, false) == TENSOR_OK) {
    tn_onnx_model *again = tn_onnx_load(path, TENSOR_CPU, TN_NO_DTYPE);
    assert(again && again->graph.node_count == model->graph.node_count);
    tn_onnx_release(again);
  }
  tn_onnx_release(model);
  return 0;
}
