// Dropout. A device with a fused kernel draws the mask again for the gradient. Any other stores it, as bools.
#include "core/kernels/dropout.h"
#include "core/base/arithmetic.h"
#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/dispatch/pointwise.h"
#include "core/dispatch/program.h"
#include "core/ops/nn/spatial.h"
#include "core/ops/random/random.h"

tensor_status tn_dropout_mask_rule(tn_call *call) {
  call->dtype = tn_own_dtype(call->inputs[0]);
  return tn_pointwise_layout(call);
}

tensor_status tn_dropout_mask_run(const tn_call *call, tn_tensor *result) {
  const tn_op *multiply = &tn_ops[TN_OP_ID_MULTIPLY];
  tn_builder builder;
  tn_program_start(&builder);
  tn_value factor[] = {tn_program_input(&builder, call->inputs[1]), tn_program_number(TN_F64, call->options)};
  factor[0] = tn_program_cast(&builder, factor[0], tn_working_dtype(call->dtype));
  tn_value terms[] = {tn_program_apply(&builder, multiply, factor), tn_program_input(&builder, call->inputs[0])};
  return tn_program_run(&builder, tn_program_apply(&builder, multiply, terms), result);
}

tn_tensor *tn_dropout_mask_gradient(const tn_backward_call *call) {
  return tn_dropout_mask(call->grad, call->inputs[1], ((const tn_dropout_mask_options *)call->options)->scale);
}

tensor_status tn_fused_dropout_rule(tn_call *call) {
  const tn_tensor *x = call->inputs[0];
  call->device = tn_device(x);
  call->dtype = x->dtype;
  tn_layout_row_major_like(&call->layout, &x->layout);
  if (!x->is_row_major && !tn_layout_repeats(&x->layout)) tn_layout_order_like(&call->layout, &x->layout);
  return TENSOR_OK;
}

tensor_status tn_fused_dropout_run(const tn_call *call, tn_tensor *result) {
  return tn_run_fused(&(tn_fused_call){TN_FUSED_DROPOUT, .inputs = {call->inputs[0], call->inputs[1]},
                                       .outputs = {result}, call->options, sizeof(tn_dropout_settings)});
}

tensor_status tn_fused_dropout_backward(const tn_backward_call *call) {
  return (*call->input_grads = tn_fused_dropout(call->grad, call->inputs[1], call->options)) ? TENSOR_OK : tn_failure();
}

tn_tensor *tn_dropout_compose(const tn_call *call) {
  const tn_dropout_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  double p = options->p;
  if (!(p >= 0 && p <= 1)) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "p is %g, not from 0 to 1", p);
  if (tn_check_dtype(call->op, tn_own_dtype(x)) != TENSOR_OK) return NULL;
  if (!options->training || p == 0) return x;
  const tn_dropout_settings settings = {p, p < 1 ? 1 / (1 - p) : 0};
  if (x->layout.count &&
      tn_fused_suits(&(tn_fused_call){TN_FUSED_DROPOUT, .inputs = {x}, .outputs = {x}, &settings, sizeof settings})) {
    const int64_t counts = tn_divide_up(x->layout.count, TN_BYTES_PER_COUNT / sizeof(float));
    return tn_fused_dropout(x, tn_reserve_counts(counts), &settings);
  }
  tn_shape shape = tn_shape_of(&x->layout);
  // The draws are as large as x, so they go before the result comes.
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *is_kept = tn_retain(tn_greater_equal(tn_rand(tn_sizes(&shape), TN_F32, call->device), tn_real_number(p)));
  tn_temporaries_release(watermark);
  return tn_dropout_mask(x, tn_temporary(is_kept), settings.scale);
}

tn_tensor *tn_channel_dropout_compose(const tn_call *call) {
  const tn_dropout_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  const int count = tn_spatial_count(call, TN_OP_ID_DROPOUT1D);
  if (tn_check_spatial_rank(x, count) != TENSOR_OK) return NULL;
  if (!options->training || options->p == 0) return tn_dropout(x, options->p, false);
  tn_shape shape = tn_shape_of(&x->layout);
  // As in PyTorch, the input of dropout2d always has a batch.
  for (int axis = count == 2 ? 2 : shape.rank - count; axis < shape.rank; axis++) shape.sizes[axis] = 1;
  return tn_multiply(x, tn_dropout(tn_ones(tn_sizes(&shape), x->dtype, call->device), options->p, true));
}
