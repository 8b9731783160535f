// One direction of one recurrent layer, which the operations of recurrent.toml and ONNX's operators share.
// core/kernels/recurrence.h has the maths. Tensors are temporaries, and their shapes have been checked.
#ifndef TENUTO_CORE_OPS_NN_RECURRENCE_H
#define TENUTO_CORE_OPS_NN_RECURRENCE_H

#include "core/dispatch/operands.h"
#include "core/kernels/recurrence.h"

// A cell's activations: of its gates, of what it may take in, and of an LSTM's c. An RNN has only the second.
typedef enum { TN_OF_GATES, TN_OF_CANDIDATE, TN_OF_CELL } tn_activation_role;

// All zeros is PyTorch's cell. Any other has no fused kernel.
typedef struct {
  tn_tensor *weight_hr;  // [projected, hidden], which an LSTM's h is multiplied by
  tn_tensor *peepholes;  // [3, hidden]: what an LSTM's input, forget and output gates take of c
  bool couples_gates;    // an LSTM's forget gate is 1 less its input gate
  bool resets_first;     // a GRU's r multiplies h, and not q_n
  tn_tensor *(*activate)(const void *context, tn_activation_role role, tn_tensor *x);
  const void *context;
} tn_cell_variant;

typedef struct {
  tn_recurrence_settings settings;
  tn_tensor *weight_ih, *weight_hh, *bias_ih, *bias_hh;  // the biases may be NULL
  tn_cell_variant variant;
} tn_direction;

// Each is [batch, size], or NULL for zeros. Only an LSTM has a c.
typedef struct {
  tn_tensor *h, *c;
} tn_hidden_state;

// Checks the lengths of an x of [steps, batch, inputs], which may be on any device, and gives them as int64 on its own.
tn_tensor *tn_checked_lengths(tn_tensor *lengths, const tn_tensor *x);

// x with zeros past those lengths, since a NaN there would reach a weight's gradient. Without lengths it is x.
tn_tensor *tn_cleared_past(tn_tensor *lengths, tn_tensor *x);

// Returns the outputs [steps, batch, size] and moves the state on, all in the working dtype of x. The lengths may be
// NULL. The results may be views of one tensor.
tn_tensor *tn_run_direction(const tn_direction *direction, tn_tensor *x, tn_tensor *lengths, tn_hidden_state *state);

#endif
