// One direction of one layer of a recurrent network. At each step, with p = projection[step] + bias_ih and
// q = h weight_hh^T + bias_hh, each cut into a part for each gate:
//
//   RNN    h = tanh(p + q), or relu(p + q)
//   LSTM   i, f, g, o = sigmoid, sigmoid, tanh and sigmoid of p + q        c = f c + i g        h = o tanh(c)
//   GRU    r, z = sigmoid(p + q)        n = tanh(p_n + r q_n)        h = (1 - z) n + z h
//
// A sequence keeps its state at the steps past its length, and its output there is 0. A length that is negative or past
// the steps is an error. Every operand is row-major, and the reals are all float32 or all float64.
//
// TN_FUSED_RECURRENCE_GRADIENTS takes the results' gradient, and all that TN_FUSED_RECURRENCE can give beside them. It
// suits whatever that one does. The gradients of the weights are products of its outputs, which the caller takes.
#ifndef TENUTO_CORE_KERNELS_RECURRENCE_H
#define TENUTO_CORE_KERNELS_RECURRENCE_H

#include <inttypes.h>

#include "core/kernels/fused.h"

typedef enum { TN_CELL_TANH, TN_CELL_RELU, TN_CELL_LSTM, TN_CELL_GRU, TN_CELL_COUNT } tn_cell;

static inline int tn_gate_count(tn_cell cell) { return cell == TN_CELL_LSTM ? 4 : cell == TN_CELL_GRU ? 3 : 1; }

typedef struct {
  int32_t cell;
  int32_t is_reversed;  // so it starts from the last step
} tn_recurrence_settings;

// The inputs. One that is optional and absent is zeros.
enum {
  TN_RECURRENCE_WEIGHT,      // [gates * hidden, hidden]
  TN_RECURRENCE_LENGTHS,     // int64 [batch], or absent if all have every step
  TN_RECURRENCE_PROJECTION,  // [steps, batch, gates * hidden]
  TN_RECURRENCE_BIAS_IH,     // optional: [gates * hidden]
  TN_RECURRENCE_BIAS_HH,     // likewise
  TN_RECURRENCE_H,           // optional: [batch, hidden]
  TN_RECURRENCE_C,           // likewise
  // The gradients' kernel has the first two, and then each output's place after this one: the results' has their
  // gradient, and the others themselves.
  TN_RECURRENCE_KEPT = TN_RECURRENCE_PROJECTION,
};

// The outputs. Those after the first are for the gradients, and are wanted together or not at all.
enum {
  TN_RECURRENCE_RESULTS,  // [steps + 1, batch, hidden]: each step's output, and the last h. An LSTM's last c follows.
  TN_RECURRENCE_GATES,    // like the projection, which it may be: the gates after their activations
  // [steps + 1, batch, hidden]: h before each step and after the last, in the order of time whatever the direction
  TN_RECURRENCE_STATES,
  TN_RECURRENCE_CELLS,  // likewise an LSTM's c, or in the place after each step a GRU's q_n. An RNN has none.
};

// The outputs of the gradients' kernel.
enum {
  TN_RECURRENCE_DP,       // like the projection
  TN_RECURRENCE_DQ,       // likewise, and only for a GRU. For the others it equals that of p.
  TN_RECURRENCE_DSTATES,  // [1, batch, hidden], of the first h. That of an LSTM's first c follows.
};

static inline tensor_status tn_check_lengths(const int64_t *lengths, int64_t batch, int64_t steps) {
  for (int64_t i = 0; i < batch; i++) {
    if (lengths[i] >= 0 && lengths[i] <= steps) continue;
    return tn_fail(TENSOR_ERROR_INDEX,
                   "sequence %" PRId64 " has the length %" PRId64 ", which is not from 0 to the input's %" PRId64
                   " steps",
                   i, lengths[i], steps);
  }
  return TENSOR_OK;
}

#endif
