#include "core/ops/nn/recurrent_weights.h"

#include <inttypes.h>
#include <math.h>

#include "core/dispatch/promotion.h"
#include "core/ops/nn/initializers.h"

tensor_status tn_check_layer_count(int64_t layers) {
  if (layers >= 1 && layers <= TN_MOST_RECURRENT_LAYERS) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "num_layers is %" PRId64 ", not from 1 to %d", layers,
                 TN_MOST_RECURRENT_LAYERS);
}

tn_weight_role tn_role_of_weight(const tn_recurrent_sizes *sizes, int64_t index) {
  const tn_weight_role role = (tn_weight_role)(index % tn_weights_per_direction(sizes));
  return role == TN_BIAS_IH && !sizes->has_bias ? TN_WEIGHT_HR : role;
}

tn_shape tn_shape_of_weight(const tn_recurrent_sizes *sizes, int64_t index) {
  const int64_t rows = sizes->gates * sizes->hidden_size, size = tn_state_size(sizes);
  const bool is_first_layer = index / tn_weights_per_direction(sizes) < sizes->directions;
  switch (tn_role_of_weight(sizes, index)) {
    case TN_WEIGHT_IH: return (tn_shape){2, {rows, is_first_layer ? sizes->input_size : sizes->directions * size}};
    case TN_WEIGHT_HH: return (tn_shape){2, {rows, size}};
    case TN_WEIGHT_HR: return (tn_shape){2, {size, sizes->hidden_size}};
    default: return (tn_shape){1, {rows}};
  }
}

void tn_print_weight_key(const tn_recurrent_sizes *sizes, int64_t index, tn_printer *printer) {
  static const char *const names[] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"};
  const int64_t direction = index / tn_weights_per_direction(sizes);
  tn_printer_add(printer, "%s", names[tn_role_of_weight(sizes, index)]);
  if (!sizes->layers) return;
  tn_printer_add(printer, "_l%" PRId64 "%s", direction / sizes->directions,
                 direction % sizes->directions ? "_reverse" : "");
}

tn_tensor *tn_initial_recurrent_weight_compose(const tn_call *call) {
  const tn_initial_recurrent_weight_options *options = call->options;
  const int64_t hidden = options->hidden_size;
  if (options->index < 0 || options->gates < 1 || options->gates > 4) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "there is no weight %" PRId64 " for %" PRId64 " gates", options->index,
                        options->gates);
  }
  if (hidden < 1 || hidden > TN_MAX_COUNT / 4 || options->proj_size < 0 || options->proj_size >= hidden) {
    return tn_fail_null(TENSOR_ERROR_SHAPE,
                        "hidden_size is %" PRId64 " and proj_size %" PRId64
                        ", which has to be from 0 to less than that",
                        hidden, options->proj_size);
  }
  const tn_recurrent_sizes sizes = {
      0, 1 + options->bidirectional, options->bias, options->proj_size, options->gates, options->input_size, hidden};
  const tn_shape shape = tn_shape_of_weight(&sizes, options->index);
  const tn_dtype dtype = options->dtype == TN_NO_DTYPE ? TN_F32 : options->dtype;
  if (tn_check_dtype(call->op, dtype) != TENSOR_OK) return NULL;
  return tn_uniform_within(1 / sqrt((double)hidden), tn_sizes(&shape), dtype, options->device);
}
