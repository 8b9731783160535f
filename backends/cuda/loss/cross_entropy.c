// Cross entropy: one launch of cross_entropy.cuh each way, and for a sum or a mean one of total_loss.cuh.
#include "core/kernels/cross_entropy.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/faults.h"
#include "backends/cuda/runtime/primitives.h"
#include "backends/cuda/runtime/rows.h"
#include "core/base/arithmetic.h"

enum { PACKED_OPERANDS = 2 };

extern const char tn_cross_entropy_source[], tn_total_loss_source[];

static bool suits(const tn_fused_call *call) { return tn_rows_suit(call->inputs[TN_ENTROPY_LOGITS], -1); }

static void list_rows(tn_rows *rows, const tn_fused_call *call) {
  const tn_tensor *const *inputs = call->inputs, *const *outputs = call->outputs, *grad = inputs[TN_ENTROPY_GRAD];
  const tn_tensor *operands[TN_ROW_OPERANDS] = {
      inputs[TN_ENTROPY_LOGITS],  grad ? outputs[0] : NULL,
      inputs[TN_ENTROPY_CLASSES], grad ? inputs[TN_ENTROPY_STATISTICS] : outputs[1],
      grad ?: outputs[0],         inputs[TN_ENTROPY_WEIGHT]};
  tn_list_rows(rows, operands, -1);
  tn_pack_rows(rows, PACKED_OPERANDS, true);
  // Nothing is read twice, so a row need not fit in registers, and small blocks keep more loads in flight.
  tn_share_rows(rows, (tn_row_limits){.packs = 4, .threads = rows->count < 256 && !grad ? 1024 : 256});
}

static tensor_status launch(tn_gpu *gpu, const tn_fused_call *call, const tn_rows *rows, char *partials) {
  const tn_cross_entropy_settings *settings = call->settings;
  const tn_tensor *divisor = call->inputs[TN_ENTROPY_DIVISOR];
  const bool is_gradient = call->inputs[TN_ENTROPY_GRAD];
  struct tn_fault *fault = is_gradient ? NULL : tn_fault_to_raise(gpu);
  if (!is_gradient && !fault) return tn_failure();
  tn_words arguments;
  arguments.count = 0;
  tn_add_word(&arguments, settings->ignored);
  tn_add_double(&arguments, settings->smoothing);
  tn_add_double(&arguments, settings->smoothing / (double)rows->columns);
  tn_add_address(&arguments, fault);
  tn_add_address(&arguments, partials);
  tn_add_address(&arguments, divisor ? tn_data(divisor) : NULL);
  tn_row_kernel kernel = {tn_cross_entropy_source,
                          is_gradient ? "GRADIENT" : "CROSS_ENTROPY",
                          {{"IS_SMOOTHED", settings->smoothing > 0}, {"IS_REDUCED", partials != NULL}},
                          .splits_rows = is_gradient};
  return tn_launch_rows(gpu, rows, &kernel, &arguments);
}

static void write_total_loss(const void *described, tn_string *source) {
  tn_print_prelude(source, false);
  tn_print(source, "#define ELEMENT %s\n%s", tn_suffixes[*(const tn_dtype *)described], tn_total_loss_source);
}

static tensor_status add_partials(tn_gpu *gpu, const tn_fused_call *call, const char *partials, int64_t count) {
  const tn_tensor *loss = call->outputs[0], *divisor = call->outputs[2];
  const int64_t words[] = {(intptr_t)partials, count, (intptr_t)tn_data(loss),
                           divisor ? (intptr_t)tn_data(divisor) : 0};
  tn_launch_shape shape = {.threads = (int)tn_smaller(tn_round_up(count, TN_WARP), 1024)};
  return tn_launch_shaped(gpu, (tn_kernel){write_total_loss, &loss->dtype, sizeof loss->dtype}, shape, words,
                          sizeof words);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_cross_entropy_settings *settings = call->settings;
  tn_rows rows;
  list_rows(&rows, call);
  if (call->inputs[TN_ENTROPY_GRAD] || settings->reduction == TN_LOSS_NONE) return launch(gpu, call, &rows, NULL);
  const int64_t blocks = tn_row_blocks(&rows);
  const size_t bytes = (size_t)(2 * blocks * tn_item_bytes(tn_working_dtype(call->outputs[0]->dtype)));
  char *partials = tn_take_block(gpu, bytes);
  if (!partials) return tn_failure();
  tensor_status status = launch(gpu, call, &rows, partials);
  if (status == TENSOR_OK) status = add_partials(gpu, call, partials, blocks);
  tn_return_block(gpu, partials, bytes);
  return status;
}

const tn_cuda_kernel tn_cuda_cross_entropy = {.suits = suits, .run = run};
