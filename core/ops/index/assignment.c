#include "core/ops/index/assignment.h"

#include <math.h>

#include "core/dispatch/operands.h"
#include "core/dispatch/promotion.h"

// A bool takes the truth of any value.
static bool may_lose(tn_dtype from, tn_dtype to) { return to != TN_BOOL && tn_dtype_level(from) > tn_dtype_level(to); }

tensor_status tn_check_assignable_number(tn_dtype from, const void *value, tn_dtype to) {
  if (!may_lose(from, to)) return TENSOR_OK;
  double parts[2];
  tn_cast_one(from, value, TN_C128, parts);
  if (parts[1] != 0) {
    return tn_fail(TENSOR_ERROR_DTYPE, "%s cannot hold the imaginary part of %g%+gi; take the real part first",
                   tn_dtype_name(to), parts[0], parts[1]);
  }
  TN_TRY(tn_check_fits(from, value, to));
  if (tn_is_inexact(to) || parts[0] == trunc(parts[0])) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_DTYPE, "%s cannot hold the fraction of %.16g; round it, or use a floating-point tensor",
                 tn_dtype_name(to), parts[0]);
}

static tensor_status check_element(tn_tensor *element, tn_dtype to) {
  double parts[2];
  TN_TRY(tn_value_of(element, TN_C128, parts));
  return tn_check_assignable_number(TN_C128, parts, to);
}

// The first element that would lose a part stands for them all, and the extremes for those out of range.
static tensor_status check_elements(tn_tensor *values, tn_dtype to) {
  tn_tensor *reals = tn_is_complex(values->dtype) ? tn_real(values) : values;
  tn_tensor *kept = tn_is_inexact(to) ? reals : tn_trunc(reals);
  if (!kept) return tn_failure();
  tn_tensor *loses = tn_is_inexact(to) ? tn_not_equal(tn_imag(values), tn_integer(0)) : tn_not_equal(values, kept);
  TN_TRY(check_element(tn_take(values, tn_argmax(loses, TN_ALL_AXES, false), TENSOR_NO_AXIS), to));
  if (tn_is_inexact(to)) return TENSOR_OK;
  TN_TRY(check_element(tn_min(kept, TN_ALL_AXES, false), to));
  return check_element(tn_max(kept, TN_ALL_AXES, false), to);
}

tensor_status tn_check_assignable(tn_tensor *values, tn_dtype to) {
  if (!values) return tn_failure();
  if (!may_lose(values->dtype, to) || values->layout.count == 0) return TENSOR_OK;
  if (tn_is_literal(values)) return tn_check_assignable_number(values->dtype, tn_data(values), to);
  if (tn_deferral_now()) {
    return tn_fail(TENSOR_ERROR_GRAPH, "a graph cannot check that %s holds values of %s; cast them with astype first",
                   tn_dtype_name(to), tn_dtype_name(tn_own_dtype(values)));
  }
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *detached = tn_temporary(tn_tensor_detach(values));
  tensor_status status = detached ? check_elements(detached, to) : tn_failure();
  tn_temporaries_release(watermark);
  return status;
}
