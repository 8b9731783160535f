// The kernels of training. Each updates its outputs, and its calls come in batches, with one for each parameter. A
// dense tensor has positive strides that leave no gaps, in any order of its axes.
//
// TN_FUSED_UPDATE is an optimizer's step, as core/scalar/optimizer.inc defines it, and has a tn_optimizer_kind as
// settings. Its inputs are the gradient and the group's settings. Those are a float64 vector on the CPU, whatever the
// parameter's device, so a graph reads them in each run. Its outputs are the slots below, dense and with one set of
// strides, and then the int64 count of the parameter's steps. Every backend has it, for every real dtype, where the
// gradient has those strides too. It changes nothing while its device has a position out of range to report, or if it
// has a third input, one bool for the batch, that is true.
//
// TN_FUSED_POWER_SUM adds the sum of |x / unit| to a power to a float64 scalar, which is one for the whole batch. For
// an infinite power it keeps the largest instead. The inputs are the real x and the float64 scalar unit, which is 1 if
// it is absent and likewise one for the batch, and the settings are the power, a double.
//
// TN_FUSED_CLIP multiplies its real output by its input, one scalar for the batch. With no input it clamps the output
// to plus and minus its settings, a double. With neither, it writes zeros.
#ifndef TENUTO_CORE_KERNELS_OPTIM_H
#define TENUTO_CORE_KERNELS_OPTIM_H

#include "core/kernels/fused.h"
#include "core/scalar/optimizer.h"

static inline bool tn_is_adam(tn_optimizer_kind kind) { return kind == TN_ADAM || kind == TN_ADAMW; }

// What a step changes. All but the parameter have its working dtype, and are absent where they are not needed. A master
// that does not round to its parameter is stale, as at first or after a write, and takes the parameter's value.
typedef enum {
  TN_SLOT_PARAMETER,
  TN_SLOT_VELOCITY,               // the momentum buffer, or Adam's mean of the gradients
  TN_SLOT_SQUARES,                // the mean of their squares
  TN_SLOT_PEAK,                   // for AMSGrad, the largest that has been
  TN_SLOT_CENTRE = TN_SLOT_PEAK,  // for centered RMSprop, the mean of the gradients
  TN_SLOT_MASTER,                 // the float32 that a parameter of half floats was rounded from
  TN_SLOT_COUNT
} tn_slot_id;

enum { TN_STEPS_OUTPUT = TN_SLOT_COUNT };

static inline bool tn_is_dense(const tn_tensor *x) {
  if (x->is_row_major) return true;
  tn_layout dense;
  tn_layout_copy(&dense, &x->layout);
  tn_layout_order_like(&dense, &x->layout);
  return tn_same_strides(&dense, &x->layout);
}

#endif
