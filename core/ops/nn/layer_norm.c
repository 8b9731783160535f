// Layer norm, and RMS norm, which is the same without the centring and the bias.
#include <float.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/dispatch/pointwise.h"
#include "core/kernels/norm.h"
#include "core/ops/nn/last_axes.h"
#include "core/ops/nn/standardize.h"

static tn_list axes_of(const tn_norm_settings *settings, tn_axes_room room) {
  return tn_axes_from(-settings->axis_count, settings->axis_count, room);
}

static tn_tensor *normalised(const tn_norm_settings *settings, tn_tensor *const *inputs, tn_tensor *eps) {
  tn_axes_room room;
  tn_tensor *x = inputs[TN_NORM_X];
  tn_standardized parts = tn_standardize(x, axes_of(settings, room), settings->is_centred, eps);
  tn_tensor *result = tn_multiply(parts.deviations, parts.rstd);
  if (inputs[TN_NORM_WEIGHT]) result = tn_multiply(result, inputs[TN_NORM_WEIGHT]);
  if (inputs[TN_NORM_BIAS]) result = tn_add(result, inputs[TN_NORM_BIAS]);
  return tn_converted(result, x->dtype, tn_device(x));
}

tn_tensor *tn_norm_define(tn_tensor *const *inputs, const void *options) {
  const tn_norm_settings *settings = options;
  return normalised(settings, inputs, tn_real_number(settings->eps));
}

static tensor_status gradients_by_parts(const tn_backward_call *call) {
  const tn_norm_settings *settings = call->options;
  tn_axes_room room;
  tn_list axes = axes_of(settings, room);
  tn_tensor *grad = tn_widened(call->grad), *weight = call->inputs[TN_NORM_WEIGHT], **grads = call->input_grads;
  tn_standardized parts =
      tn_standardize(call->inputs[TN_NORM_X], axes, settings->is_centred, tn_real_number(settings->eps));
  tn_tensor *unit = tn_multiply(parts.deviations, parts.rstd);
  if (!unit || !(grads[TN_NORM_BIAS] = grad)) return tn_failure();
  if (call->is_needed[TN_NORM_WEIGHT] && !(grads[TN_NORM_WEIGHT] = tn_multiply(grad, unit))) return tn_failure();
  if (!call->is_needed[TN_NORM_X]) return TENSOR_OK;
  if (weight) grad = tn_multiply(grad, weight);
  tn_tensor *along_unit = tn_multiply(unit, tn_mean(tn_multiply(grad, unit), axes, true));
  if (settings->is_centred) grad = tn_subtract(grad, tn_mean(grad, axes, true));
  grads[TN_NORM_X] = tn_multiply(tn_subtract(grad, along_unit), tn_divide(parts.rstd, parts.divisor));
  return grads[TN_NORM_X] ? TENSOR_OK : tn_failure();
}

// ---- With a fused kernel ----

// Makes one axis of those that are normalised, in the first three operands. It passes on absent ones.
static tensor_status join_axes(const tn_norm_settings *settings, tn_tensor *const *operands, const tn_tensor **joined) {
  for (int i = TN_NORM_X; i <= TN_NORM_BIAS; i++) {
    if (!(joined[i] = operands[i]) || settings->axis_count == 1) continue;
    if (!(joined[i] = tn_flatten(operands[i], -settings->axis_count, -1))) return tn_failure();
  }
  return TENSOR_OK;
}

static tn_tensor *new_row_major(const tn_tensor *x) {
  tn_layout layout;
  tn_layout_row_major_like(&layout, &x->layout);
  return tn_temporary(tn_tensor_new(&layout, x->dtype, tn_device(x)));
}

tensor_status tn_norm_forward(const tn_call *call, tn_outputs *outputs) {
  tn_tensor *x = call->inputs[TN_NORM_X];
  tn_fused_call fused = {TN_FUSED_NORM, .settings = call->options, sizeof(tn_norm_settings)};
  TN_TRY(join_axes(call->options, call->inputs, fused.inputs));
  fused.outputs[0] = fused.inputs[TN_NORM_X];
  if (!x->layout.count || !tn_fused_suits(&fused)) {
    return (outputs->results[0] = tn_norm_define(call->inputs, call->options)) ? TENSOR_OK : tn_failure();
  }
  if (!(outputs->results[0] = new_row_major(x))) return tn_failure();
  TN_TRY(join_axes(call->options, (tn_tensor *[]){outputs->results[0], NULL, NULL}, fused.outputs));
  if (!outputs->is_recorded) return tn_run_fused(&fused);
  fused.outputs[1] = outputs->kept[0] = tn_new_rows_like(fused.outputs[0], 2, tn_working_dtype(x->dtype));
  return fused.outputs[1] ? tn_run_fused(&fused) : tn_failure();
}

tensor_status tn_norm_backward(const tn_backward_call *call) {
  if (!call->kept[0]) return gradients_by_parts(call);
  tn_tensor *x = call->inputs[TN_NORM_X];
  for (int i = TN_NORM_X; i <= TN_NORM_BIAS; i++) {
    if (call->is_needed[i] && !(call->input_grads[i] = new_row_major(call->inputs[i]))) return tn_failure();
  }
  tn_fused_call fused = {TN_FUSED_NORM_GRADIENTS, .inputs[TN_NORM_STATISTICS] = call->kept[0],
                         .settings = call->options, sizeof(tn_norm_settings)};
  TN_TRY(join_axes(call->options, (tn_tensor *[]){x, call->inputs[TN_NORM_WEIGHT], call->grad}, fused.inputs));
  TN_TRY(join_axes(call->options, call->input_grads, fused.outputs));
  if (*call->addend && fused.inputs[TN_NORM_X] == x) {
    fused.inputs[TN_NORM_ADDEND] = *call->addend;
    if (tn_fused_suits(&fused)) *call->addend = NULL;
    if (*call->addend) fused.inputs[TN_NORM_ADDEND] = NULL;
  }
  return tn_run_fused(&fused);
}

// ---- The operations ----

static bool ends_in(const tn_tensor *x, tn_list shape) {
  if (shape.length > x->layout.rank) return false;
  for (int axis = 0; axis < shape.length; axis++) {
    if (shape.items[axis] != tn_last_size(x, axis - shape.length)) return false;
  }
  return true;
}

static tensor_status check(tn_tensor *const *inputs, tn_list shape) {
  if (shape.length == 0) return tn_fail(TENSOR_ERROR_SHAPE, "the normalized shape has no axes");
  if (!ends_in(inputs[TN_NORM_X], shape)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "%s does not end in the normalized shape %s",
                   tn_describe(inputs[TN_NORM_X]).text, tn_list_text(shape).text);
  }
  for (int i = TN_NORM_WEIGHT; i <= TN_NORM_BIAS; i++) {
    const char *role = i == TN_NORM_WEIGHT ? "weight" : "bias";
    if (inputs[i] == &tn_absent) continue;
    if (inputs[i]->layout.rank != shape.length || !ends_in(inputs[i], shape)) {
      return tn_fail(TENSOR_ERROR_SHAPE, "the %s %s does not have the normalized shape %s", role,
                     tn_describe(inputs[i]).text, tn_list_text(shape).text);
    }
    TN_TRY(tn_check_real(inputs[i], role));
  }
  return TENSOR_OK;
}

tn_tensor *tn_layer_norm_compose(const tn_call *call) {
  const tn_layer_norm_options *options = call->options;
  if (check(call->inputs, options->normalized_shape) != TENSOR_OK) return NULL;
  tn_norm_settings settings = {options->eps, options->normalized_shape.length, true};
  return tn_fused_layer_norm(call->inputs[0], call->inputs[1], call->inputs[2], &settings);
}

tn_tensor *tn_rms_norm_compose(const tn_call *call) {
  tn_list shape = ((const tn_rms_norm_options *)call->options)->normalized_shape;
  tn_tensor *x = call->inputs[0], *weight = call->inputs[1], *eps = call->inputs[2];
  tn_tensor *inputs[] = {x, weight, &tn_absent};
  tn_norm_settings settings = {x->dtype == TN_F64 ? DBL_EPSILON : FLT_EPSILON, shape.length, false};
  if (check(inputs, shape) != TENSOR_OK || tn_take_setting(&eps, "eps", &settings.eps) != TENSOR_OK) return NULL;
  if (!eps) return tn_fused_rms_norm(x, weight, &tn_absent, &settings);
  return normalised(&settings, (tn_tensor *[]){x, weight == &tn_absent ? NULL : weight, NULL}, eps);
}
