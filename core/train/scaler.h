// A gradient scaler. Its scale, and whether a gradient has overflowed, stay on the device, so nothing waits for that.
#ifndef TENUTO_CORE_TRAIN_SCALER_H
#define TENUTO_CORE_TRAIN_SCALER_H

#include "core/train/optimizer.h"

// The numbers of its state, in the order in which callers and checkpoints have them.
enum {
  TN_SCALE,
  TN_GROWTH_FACTOR,
  TN_BACKOFF_FACTOR,
  TN_GROWTH_INTERVAL,
  TN_GROWTH_TRACKER,  // the updates since the scale last changed
  TN_HAS_OVERFLOWED,  // since the last update
  TN_SCALER_STATE_COUNT
};

// NULL with the error set.
tn_scaler *tn_scaler_new(const double *state);

// NULL is ignored.
void tn_scaler_release(tn_scaler *self);

// The float64 vector that holds its state, as a temporary.
tn_tensor *tn_scaler_state(tn_scaler *self);

// A temporary copy of a state on the CPU, once it has been checked.
tn_tensor *tn_checked_scaler_state(tn_tensor *state);

// A temporary, which a tape records.
tn_tensor *tn_scaled(tn_scaler *self, tn_tensor *loss);

tensor_status tn_update_scale(tn_scaler *self);

// Makes it part of the optimizer's checkpoints. The next two do so too.
tensor_status tn_attach_scaler(tn_scaler *self, tn_optimizer *optimizer);

// Unscales the gradients, unless that has been done since the last step or update. Returns whether one has overflowed,
// as a temporary.
tn_tensor *tn_unscale(tn_scaler *self, tn_optimizer *optimizer);

tensor_status tn_scaled_step(tn_scaler *self, tn_optimizer *optimizer);

#endif
