#include "core/ops/program.h"
#include "core/ops/table.h"

static tensor_status describe_new(tn_call *call, tn_list shape, tn_dtype dtype, tensor_device_t device) {
  call->dtype = dtype;
  call->device = device;
  TN_TRY(tn_check_dtype(call->op, dtype));
  TN_TRY(tn_device_check(device));
  return tn_layout_of_shape(&call->layout, shape);
}

tensor_status tn_creation_rule(tn_call *call) {
  const tn_creation_options *options = call->options;
  return describe_new(call, options->shape, options->dtype == TN_NO_DTYPE ? TN_F32 : options->dtype, options->device);
}

tensor_status tn_zeros_run(const tn_call *call, tn_tensor *result) {
  (void)call;
  return tn_fill_with(result, 0);
}

tensor_status tn_ones_run(const tn_call *call, tn_tensor *result) {
  (void)call;
  return tn_fill_with(result, 1);
}

tensor_status tn_full_rule(tn_call *call) {
  const tn_full_options *options = call->options;
  const tn_tensor *value = call->inputs[0];
  if (value->layout.rank != 0) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the value has shape %s, and is no single number", tn_describe(value).text);
  }
  return describe_new(call, options->shape, options->dtype == TN_NO_DTYPE ? tn_own_dtype(value) : options->dtype,
                      options->device);
}
