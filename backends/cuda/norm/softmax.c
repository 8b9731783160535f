// Softmax and its gradient, each as one launch of softmax.cuh.
#include "core/kernels/softmax.h"
#include "backends/cuda/runtime/primitives.h"
#include "backends/cuda/runtime/rows.h"

enum { INPUT, OUTPUT, GRAD, PACKED_OPERANDS };

extern const char tn_softmax_source[];

static bool suits(const tn_fused_call *call) {
  return tn_rows_suit(call->inputs[0], ((const tn_softmax_settings *)call->settings)->axis);
}

static tensor_status launch(tn_gpu *gpu, tn_rows *rows, bool is_logarithm) {
  const tn_tensor *grad = rows->operands[GRAD];
  if (grad && rows->steps[INPUT] == tn_item_bytes(grad->dtype)) TN_TRY(tn_stage_rows(gpu, rows, GRAD));
  tn_pack_rows(rows, PACKED_OPERANDS, true);
  tn_share_rows(rows, (tn_row_limits){.packs = 4, .threads = grad ? 512 : 1024});
  tn_words arguments;
  arguments.count = 0;
  tn_row_kernel kernel = {tn_softmax_source, grad ? "GRADIENT" : "SOFTMAX", .flags = {{"IS_LOGARITHM", is_logarithm}}};
  return tn_launch_rows(gpu, rows, &kernel, &arguments);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_softmax_settings *settings = call->settings;
  tn_rows rows;
  tn_list_rows(&rows, (const tn_tensor *[TN_ROW_OPERANDS]){call->inputs[0], call->outputs[0], call->inputs[1]},
               settings->axis);
  return tn_unstage_rows(gpu, &rows, launch(gpu, &rows, settings->is_logarithm));
}

const tn_cuda_kernel tn_cuda_softmax = {.suits = suits, .run = run};
