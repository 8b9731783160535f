#include "core/ops/elementwise.h"
#include "core/ops/program.h"
#include "core/ops/table.h"

tensor_status tn_copy_rule(tn_call *call) {
  call->dtype = tn_own_dtype(call->inputs[0]);
  tn_layout_copy(&call->layout, &call->inputs[0]->layout);
  return tn_layout_row_major(&call->layout);
}

tensor_status tn_astype_rule(tn_call *call) {
  const tn_astype_options *options = call->options;
  call->dtype = options->dtype == TN_NO_DTYPE ? tn_default_dtype(call->inputs[0]->dtype) : options->dtype;
  return tn_pointwise_layout(call);
}

tensor_status tn_copy_run(const tn_call *call, tn_tensor *result) {
  tn_builder builder;
  tn_program_start(&builder);
  return tn_program_run(&builder, tn_program_input(&builder, call->inputs[0]), result);
}

tn_tensor *tn_contiguous_compose(const tn_call *call) {
  tn_tensor *x = call->inputs[0];
  return x->is_row_major && !x->is_conjugated ? x : tn_copy(x);
}

tn_tensor *tn_to_device_compose(const tn_call *call) {
  const tn_to_device_options *options = call->options;
  return tn_device_check(options->device) == TENSOR_OK ? call->inputs[0] : NULL;
}
