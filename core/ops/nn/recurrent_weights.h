// The list of weights that lstm, gru and rnn take: its order, its shapes and PyTorch's keys.
#ifndef TENUTO_CORE_OPS_NN_RECURRENT_WEIGHTS_H
#define TENUTO_CORE_OPS_NN_RECURRENT_WEIGHTS_H

#include "core/base/printer.h"
#include "core/dispatch/operands.h"

typedef enum { TN_WEIGHT_IH, TN_WEIGHT_HH, TN_BIAS_IH, TN_BIAS_HH, TN_WEIGHT_HR, TN_WEIGHT_ROLES } tn_weight_role;

enum { TN_MOST_RECURRENT_LAYERS = 1 << 12 };

typedef struct {
  int64_t layers, directions;
  bool has_bias;
  int64_t proj_size;  // or 0
  int64_t gates, input_size, hidden_size;
} tn_recurrent_sizes;

static inline int64_t tn_weights_per_direction(const tn_recurrent_sizes *sizes) {
  return 2 + 2 * sizes->has_bias + (sizes->proj_size > 0);
}

// Of h.
static inline int64_t tn_state_size(const tn_recurrent_sizes *sizes) { return sizes->proj_size ?: sizes->hidden_size; }

tensor_status tn_check_layer_count(int64_t layers);

// These are of the weight at an index of the list.
tn_weight_role tn_role_of_weight(const tn_recurrent_sizes *sizes, int64_t index);
tn_shape tn_shape_of_weight(const tn_recurrent_sizes *sizes, int64_t index);

// With no layers, it is a cell's key.
void tn_print_weight_key(const tn_recurrent_sizes *sizes, int64_t index, tn_printer *printer);

#endif
