// A backend has to find only positions. Taking the elements there gives their values, and their gradients.
#include <inttypes.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/dispatch/promotion.h"
#include "core/kernels/sort.h"

// `count` is how many positions are wanted along the axis, or NULL for all.
static tensor_status describe(tn_call *call, int64_t along, const int64_t *count) {
  const tn_tensor *x = call->inputs[0];
  int axis;
  TN_TRY(tn_check_dtype(call->op, x->dtype));
  TN_TRY(tn_axis_resolve(along, x->layout.rank, &axis));
  if (count && (*count < 0 || *count > tn_size(x, axis))) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "axis %d of %s has no %" PRId64 " elements to give", axis,
                   tn_describe(x).text, *count);
  }
  call->dtype = TN_I64;
  tn_layout_copy(&call->layout, &x->layout);
  if (count) call->layout.axes[axis].size = *count;
  return tn_layout_row_major(&call->layout);
}

static tensor_status order(const tn_call *call, int64_t along, bool descending, tn_tensor *result) {
  int axis;
  tn_tensor *x = tn_along(call->inputs[0], along, &axis);
  return x ? tn_backend_of(call->device)->sort(x, axis, descending, result) : tn_failure();
}

tensor_status tn_argsort_rule(tn_call *call) {
  return describe(call, ((const tn_argsort_options *)call->options)->axis, NULL);
}

tensor_status tn_argsort_run(const tn_call *call, tn_tensor *result) {
  const tn_argsort_options *options = call->options;
  return order(call, options->axis, options->descending, result);
}

static tn_tensor *sorted_by_positions(tn_tensor *x, int64_t axis, bool descending) {
  return tn_take_along_axis(x, tn_argsort(x, axis, descending), axis);
}

tensor_status tn_sorted_values_rule(tn_call *call) {
  TN_TRY(describe(call, ((const tn_sorted_values_options *)call->options)->axis, NULL));
  call->dtype = call->inputs[0]->dtype;
  return TENSOR_OK;
}

static tn_fused_call sort_into(const tn_tensor *result, const tn_tensor *x, const tn_sort_settings *settings) {
  return (tn_fused_call){TN_FUSED_SORT, .inputs = {x}, .outputs = {result}, settings, sizeof *settings};
}

tensor_status tn_sorted_values_run(const tn_call *call, tn_tensor *result) {
  const tn_sorted_values_options *options = call->options;
  tn_sort_settings settings = {.descending = options->descending};
  tn_tensor *x = tn_along(call->inputs[0], options->axis, &settings.axis);
  if (!x) return tn_failure();
  const tn_fused_call fused = sort_into(result, x, &settings);
  return tn_fused_suits(&fused) ? tn_run_fused(&fused)
                                : tn_copy_into(result, sorted_by_positions(x, settings.axis, options->descending));
}

// With no gradient to find, the positions are not needed.
tn_tensor *tn_sort_compose(const tn_call *call) {
  const tn_sort_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  if (x->is_number || tn_is_recorded(x)) return sorted_by_positions(x, options->axis, options->descending);
  tn_sort_settings settings = {.descending = options->descending};
  if (tn_check_dtype(call->op, x->dtype) != TENSOR_OK || !tn_along(x, options->axis, &settings.axis)) return NULL;
  const tn_fused_call fused = sort_into(x, x, &settings);
  return (tn_fused_suits(&fused) ? tn_sorted_values : sorted_by_positions)(x, options->axis, options->descending);
}

tensor_status tn_argtopk_rule(tn_call *call) {
  const tn_argtopk_options *options = call->options;
  return describe(call, options->axis, &options->k);
}

tensor_status tn_argtopk_run(const tn_call *call, tn_tensor *result) {
  const tn_argtopk_options *options = call->options;
  return order(call, options->axis, options->largest, result);
}

tensor_status tn_topk_gives(const tn_call *call, tn_vector *results) {
  const tn_topk_options *options = call->options;
  tn_tensor *x = call->inputs[0], *positions = tn_argtopk(x, options->k, options->axis, options->largest);
  TN_TRY(tn_give(results, tn_take_along_axis(x, positions, options->axis)));
  return tn_give(results, positions);
}
