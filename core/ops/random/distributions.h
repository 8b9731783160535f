// What the operations that draw have in common.
#ifndef TENUTO_CORE_OPS_RANDOM_DISTRIBUTIONS_H
#define TENUTO_CORE_OPS_RANDOM_DISTRIBUTIONS_H

#include "core/dispatch/operands.h"
#include "core/dispatch/program.h"

// Terms of the program of a builder that is named `builder`. A number lasts to the end of its block.
#define TN_TERM(OP, ...) tn_program_apply(builder, &tn_ops[TN_OP_ID_##OP], (tn_value[]){__VA_ARGS__})
#define TN_REAL(number) tn_program_number(TN_F64, &(double){number})
#define TN_WHOLE(number) tn_program_number(TN_I64, &(int64_t){number})

// The significant bits of a real dtype.
static inline int tn_digits_of(tn_dtype dtype) {
  return dtype == TN_F16 ? 11 : dtype == TN_BF16 ? 8 : dtype == TN_F32 ? 24 : 53;
}

// These overwrite a tensor of reals.
tensor_status tn_fill_uniform(tn_tensor *x, double low, double high);
tensor_status tn_fill_normal(tn_tensor *x, double mean, double std);
tensor_status tn_fill_truncated_normal(tn_tensor *x, double mean, double std, double low, double high);

// Fails for a number that is not finite, or below 0.
tensor_status tn_check_spread(const char *name, double value);

#endif
