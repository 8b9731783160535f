// Overwriting a tensor with draws from a continuous distribution. Half floats are drawn as float32, and rounded.
#include "core/ops/random/distributions.h"

#include <math.h>

// The largest exponent of a real dtype, as frexp gives it.
static int top_exponent_of(tn_dtype dtype) { return dtype == TN_F16 ? 16 : dtype == TN_F64 ? 1024 : 128; }

static double largest_of(tn_dtype dtype) { return ldexp(1 - ldexp(1, -tn_digits_of(dtype)), top_exponent_of(dtype)); }

// The largest number of the dtype that is no more than x.
static double rounded_down(double x, tn_dtype dtype) {
  int exponent;
  frexp(x, &exponent);
  const double unit = ldexp(1, (int)fmax(exponent, 3 - top_exponent_of(dtype)) - tn_digits_of(dtype));
  return floor(x / unit) * unit;
}

static tensor_status check_holds(const char *name, double value, tn_dtype dtype) {
  if (fabs(value) <= largest_of(dtype)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "%s is %g, not a finite %s", name, value, tn_dtype_name(dtype));
}

tensor_status tn_check_magnitude(const char *name, double value) {
  if (value >= 0 && isfinite(value)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "%s is %g, not a finite number of 0 or more", name, value);
}

// Starts the program that will overwrite x, and gives its draws.
static tn_value start(tn_builder *builder, tn_tensor *x, bool is_normal, tn_dtype dtype) {
  tn_program_start_either(builder, tn_is_recorded(x), tn_device(x));
  tn_shape shape = tn_shape_of(&x->layout);
  return tn_program_input(builder, (is_normal ? tn_randn : tn_rand)(tn_sizes(&shape), dtype, tn_device(x)));
}

tensor_status tn_fill_uniform(tn_tensor *x, double low, double high) {
  TN_TRY(tn_check_writable(x));
  const tn_dtype working = tn_working_dtype(x->dtype);
  TN_TRY(check_holds("the lower bound", low, x->dtype));
  TN_TRY(check_holds("the upper bound", high, x->dtype));
  if (low > high) return tn_fail(TENSOR_ERROR_ARGUMENT, "no number lies from %g up to %g", low, high);
  TN_TRY(check_holds("the distance between the bounds", high - low, working));
  tn_builder builder[1];
  tn_value value = TN_TERM(MULTIPLY, start(builder, x, false, working), TN_REAL(high - low));
  const double top = fmax(low, rounded_down(nextafter(high, -INFINITY), x->dtype));  // which rounding cannot pass
  return tn_apply_program(builder, TN_TERM(MINIMUM, TN_TERM(ADD, value, TN_REAL(low)), TN_REAL(top)), x);
}

tensor_status tn_fill_normal(tn_tensor *x, double mean, double std) {
  TN_TRY(tn_check_writable(x));
  TN_TRY(check_holds("mean", mean, x->dtype));
  TN_TRY(tn_check_magnitude("std", std));
  tn_builder builder[1];
  tn_value value = TN_TERM(MULTIPLY, start(builder, x, true, tn_working_dtype(x->dtype)), TN_REAL(std));
  return tn_apply_program(builder, TN_TERM(ADD, value, TN_REAL(mean)), x);
}

// It inverts the distribution function. A uniform of just 0 would give the lower bound however far out that is, so each
// is moved to the middle of its step.
tensor_status tn_fill_truncated_normal(tn_tensor *x, double mean, double std, double low, double high) {
  TN_TRY(tn_check_writable(x));
  TN_TRY(check_holds("mean", mean, x->dtype));
  if (!(std > 0) || isinf(std)) return tn_fail(TENSOR_ERROR_ARGUMENT, "std is %g, not a finite number above 0", std);
  if (!(low < high)) return tn_fail(TENSOR_ERROR_ARGUMENT, "no number lies from %g up to %g", low, high);
  const double first = erf((low - mean) / std * M_SQRT1_2), last = erf((high - mean) / std * M_SQRT1_2);
  const double middle = (first + last) / 2, radius = (last - first) / 2;
  if (radius < 1e-10 * fabs(middle)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "from %g to %g lies less than 1e-10 of the distribution", low, high);
  }
  const tn_dtype dtype = fabs(middle) > 1e-3 * radius ? TN_F64 : tn_working_dtype(x->dtype);
  const double step = ldexp(1, -tn_digits_of(dtype));
  tn_builder builder[1];
  tn_value value = TN_TERM(MULTIPLY, start(builder, x, false, dtype), TN_REAL(2));
  value =
      TN_TERM(ADD, TN_TERM(MULTIPLY, TN_TERM(SUBTRACT, value, TN_REAL(1 - step)), TN_REAL(radius)), TN_REAL(middle));
  value = TN_TERM(ERFINV, TN_TERM(MINIMUM, TN_TERM(MAXIMUM, value, TN_REAL(step - 1)), TN_REAL(1 - step)));
  value = TN_TERM(ADD, TN_TERM(MULTIPLY, value, TN_REAL(std * M_SQRT2)), TN_REAL(mean));
  return tn_apply_program(builder, TN_TERM(MINIMUM, TN_TERM(MAXIMUM, value, TN_REAL(low)), TN_REAL(high)), x);
}

tensor_status tn_uniform_write(const tn_call *call) {
  const tn_uniform_options *options = call->options;
  return tn_fill_uniform(call->inputs[0], options->low, options->high);
}

tensor_status tn_normal_write(const tn_call *call) {
  const tn_normal_options *options = call->options;
  return tn_fill_normal(call->inputs[0], options->mean, options->std);
}
