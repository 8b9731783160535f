#include "core/kernels/cross_entropy.h"
#include "backends/cpu/norm/row_kernels.h"
#include "backends/cpu/runtime/fused.h"

enum { COST = 8 };

// Weights and a reduction are cheap as operations of their own.
static bool suits(const tn_fused_call *call) {
  const tn_cross_entropy_settings *settings = call->settings;
  return !call->inputs[TN_ENTROPY_WEIGHT] && settings->reduction == TN_LOSS_NONE;
}

static tensor_status run(const tn_fused_call *call) {
  const tn_cross_entropy_settings *settings = call->settings;
  const tn_tensor *numbers = call->inputs[TN_ENTROPY_CLASSES];
  int64_t classes = call->inputs[TN_ENTROPY_LOGITS]->layout.axes[1].size;
  for (int64_t row = 0; row < numbers->layout.count; row++) {
    int64_t number = ((const int64_t *)tn_data(numbers))[row * numbers->layout.axes[0].stride];
    if ((number < 0 || number >= classes) && number != settings->ignored) return tn_refuse_class(classes);
  }
  const tn_row_kernels *kernels = tn_cross_entropy_kernels();
  return tn_run_rows(
      call, (tn_row_job){call->inputs[TN_ENTROPY_GRAD] ? kernels->backward : kernels->forward, -1, .cost = COST});
}

const tn_cpu_kernel tn_cpu_cross_entropy = {suits, run};
