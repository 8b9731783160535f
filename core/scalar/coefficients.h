// What an optimizer's step makes of its settings, on every device.
#ifndef TENUTO_CORE_SCALAR_COEFFICIENTS_H
#define TENUTO_CORE_SCALAR_COEFFICIENTS_H

#include "core/scalar/bits.h"
#include "core/scalar/optimizer.h"

// Fills in the coefficients of the step that follows `taken` others, and returns the count after it.
TN_SCALAR int64_t tn_find_coefficients(tn_optimizer_kind kind, const double *given, int64_t taken, double *by) {
  const bool is_adam = kind == TN_ADAM || kind == TN_ADAMW;
  // SGD counts only to know which step starts its velocity.
  const int64_t steps = taken + (taken < 1LL << 62 && (kind != TN_SGD || given[TN_MOMENTUM] != 0));
  by[TN_SIGN] = given[TN_MAXIMIZE] != 0 ? -1 : 1;
  by[TN_PENALTY] = kind == TN_ADAMW ? 0 : given[TN_WEIGHT_DECAY];
  by[TN_PARAMETER_KEPT] = kind == TN_ADAMW ? 1 - given[TN_LR] * given[TN_WEIGHT_DECAY] : 1;
  by[TN_SQUARES_KEPT] = given[is_adam ? TN_BETA2 : TN_ALPHA];
  by[TN_SQUARES_GAIN] = 1 - by[TN_SQUARES_KEPT];
  by[TN_EPSILON] = given[TN_EPS];
  by[TN_OF_GRADIENT] = given[TN_NESTEROV];
  by[TN_OF_VELOCITY] = given[TN_NESTEROV] != 0 ? given[TN_MOMENTUM] : 1;
  if (is_adam) {
    by[TN_VELOCITY_KEPT] = given[TN_BETA1];
    by[TN_VELOCITY_GAIN] = 1 - given[TN_BETA1];
    by[TN_UNBIASING] = 1 / sqrt(1 - pow(given[TN_BETA2], (double)steps));
    by[TN_RATE] = given[TN_LR] / (1 - pow(given[TN_BETA1], (double)steps));
  } else {
    by[TN_VELOCITY_KEPT] = given[TN_MOMENTUM];
    by[TN_VELOCITY_GAIN] = steps > 1 ? 1 - given[TN_DAMPENING] : 1;
    by[TN_UNBIASING] = 1;
    by[TN_RATE] = given[TN_LR];
  }
  return steps;
}

#endif
