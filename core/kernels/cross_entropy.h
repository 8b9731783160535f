// The cross entropy of each row of logits x and its class c, with label smoothing s over n classes of weights w:
//
//   t = w ((1 - s) onehot(c) + s / n)        loss = -sum(t log(softmax(x)))        dx = dloss (sum(t) softmax(x) - t)
//
// A term whose t is 0 is left out, and a row whose class is the ignored one has a loss of 0. That row, and one whose
// dloss is 0, have a gradient of 0 whatever they hold. Any other class out of range is an error, which a GPU may leave
// to the next call that waits; that row is then ignored.
//
// TN_FUSED_CROSS_ENTROPY takes the logits, the classes and the weight to the losses [rows, 1], the statistics and, for
// a mean, the divisor. With a reduction the losses are one number. TN_FUSED_CROSS_ENTROPY_GRADIENT takes all the inputs
// to dx. The two suit the same logits, weight and settings. The logits, dx, a reduced loss and its gradient have one
// real dtype, the other reals have its working dtype, and the layouts are any.
#ifndef TENUTO_CORE_KERNELS_CROSS_ENTROPY_H
#define TENUTO_CORE_KERNELS_CROSS_ENTROPY_H

#include <inttypes.h>

#include "core/kernels/fused.h"

enum {
  TN_ENTROPY_LOGITS,   // [rows, classes]
  TN_ENTROPY_CLASSES,  // int64 [rows, 1]
  // [rows, 2]: a shift and a total, such that softmax(x) = exp(x - shift) / total. With a weight, sum(t) follows them.
  TN_ENTROPY_STATISTICS,
  TN_ENTROPY_GRAD,     // of the losses
  TN_ENTROPY_WEIGHT,   // optional: [classes]
  TN_ENTROPY_DIVISOR,  // of a mean: the sum of w[c] over the rows that are not ignored
};

// The choices of every loss's `reduction`, in the order of the operation table.
enum { TN_LOSS_MEAN, TN_LOSS_SUM, TN_LOSS_NONE };

typedef struct {
  int64_t ignored;
  double smoothing;
  int64_t reduction;
} tn_cross_entropy_settings;

static inline tensor_status tn_refuse_class(int64_t classes) {
  return tn_fail(TENSOR_ERROR_INDEX, "a class number is out of range for %" PRId64 " classes", classes);
}

#endif
