// What the operations that draw have in common.
#ifndef TENUTO_CORE_OPS_RANDOM_DISTRIBUTIONS_H
#define TENUTO_CORE_OPS_RANDOM_DISTRIBUTIONS_H

#include "core/dispatch/operands.h"
#include "core/dispatch/terms.h"

// The significant bits of a real dtype.
static inline int tn_digits_of(tn_dtype dtype) {
  return dtype == TN_F16 ? 11 : dtype == TN_BF16 ? 8 : dtype == TN_F32 ? 24 : 53;
}

// These overwrite a tensor of reals.
tensor_status tn_fill_uniform(tn_tensor *x, double low, double high);
tensor_status tn_fill_normal(tn_tensor *x, double mean, double std);
tensor_status tn_fill_truncated_normal(tn_tensor *x, double mean, double std, double low, double high);

// Fails for a number that is not finite, or below 0.
tensor_status tn_check_magnitude(const char *name, double value);

#endif
