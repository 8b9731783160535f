// Draws with probabilities that a tensor holds.
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "core/base/arithmetic.h"
#include "core/kernels/positions.h"
#include "core/ops/random/distributions.h"

// ---- Checking probabilities ----

static bool can_be_read(const tn_tensor *x) { return tn_device(x) == TENSOR_CPU && !tn_deferral_now(); }

// Where values cannot be looked at now, this fails later, as a bad position does. It is true unless it has.
static tn_tensor *passed(tn_tensor *holds, int64_t fault) {
  tn_tensor *position = tn_where(holds, tn_integer(0), tn_integer(fault));
  return position ? tn_take(tn_ones(TN_LIST(1), TN_BOOL, tn_device(position)), position, 0) : NULL;
}

// Checks that the elements of x, which has some, are from 0 to `limit`. `largest` has the largest among its own.
// `verdict` becomes NULL, or else a bool that the result has to depend on, for a graph to keep the check.
static tensor_status check_range(tn_tensor *x, tn_tensor *largest, double limit, tn_tensor **verdict) {
  tn_tensor *least = tn_min(x, TN_ALL_AXES, false), *most = tn_max(largest, TN_ALL_AXES, false);
  *verdict = NULL;
  if (!least || !most) return tn_failure();
  if (!can_be_read(x)) {
    tn_tensor *is_small = limit == 1 ? tn_less_equal(most, tn_integer(1)) : tn_isfinite(most);
    *verdict = passed(tn_logical_and(tn_greater_equal(least, tn_integer(0)), is_small),
                      limit == 1 ? TN_BAD_PROBABILITY : TN_BAD_WEIGHT);
    return *verdict ? TENSOR_OK : tn_failure();
  }
  double low, high;
  TN_TRY(tn_value_of(least, TN_F64, &low));
  TN_TRY(tn_value_of(most, TN_F64, &high));
  if (low >= 0 && high <= limit) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "a probability is %g, not %s",
                 isnan(low) ? NAN
                 : low < 0  ? low
                            : high,
                 limit == 1 ? "from 0 to 1" : "a finite number of 0 or more");
}

// Checks that each row's measure reaches `needed`, and adds that to the verdict.
static tensor_status check_enough(tn_tensor *measures, int64_t needed, tn_tensor **verdict) {
  tn_tensor *least = tn_min(measures, TN_ALL_AXES, false);
  if (*verdict) {
    *verdict = tn_logical_and(*verdict, passed(tn_greater(least, tn_integer(needed - 1)), TN_TOO_FEW_WEIGHTS));
    return *verdict ? TENSOR_OK : tn_failure();
  }
  double known;
  TN_TRY(tn_value_of(least, TN_F64, &known));
  if (known > (double)(needed - 1)) return TENSOR_OK;
  if (known == 0) return tn_fail(TENSOR_ERROR_ARGUMENT, "a row has no probability above 0");
  return tn_fail(TENSOR_ERROR_ARGUMENT, "a row has %g probabilities above 0, too few for %" PRId64 " samples", known,
                 needed);
}

// ---- Bernoulli ----

static tensor_status check_probabilities(tn_tensor *p, tn_tensor **verdict) {
  *verdict = NULL;
  if (p->is_number && !tn_is_deferred(p)) {
    double known;
    TN_TRY(tn_value_of(p, TN_F64, &known));
    return known >= 0 && known <= 1 ? TENSOR_OK : tn_fail(TENSOR_ERROR_ARGUMENT, "p is %g, not from 0 to 1", known);
  }
  return p->layout.count ? check_range(p, p, 1, verdict) : TENSOR_OK;
}

static tn_value trials(tn_builder *builder, const tn_tensor *p, const tn_tensor *result) {
  tn_shape shape = tn_shape_of(&result->layout);
  const tn_dtype dtype = (p->is_number ? result : p)->dtype == TN_F64 ? TN_F64 : TN_F32;
  return TN_TERM(LESS, tn_program_input(builder, tn_rand(tn_sizes(&shape), dtype, tn_device(result))),
                 tn_program_input(builder, p));
}

tensor_status tn_bernoulli_rule(tn_call *call) {
  call->dtype = tn_own_dtype(call->inputs[0]);
  tn_layout_row_major_like(&call->layout, &call->inputs[0]->layout);
  return tn_check_dtype(call->op, call->dtype);
}

tensor_status tn_bernoulli_run(const tn_call *call, tn_tensor *result) {
  tn_tensor *p = tn_converted(call->inputs[0], result->dtype, call->device), *verdict = NULL;
  TN_TRY(p ? check_probabilities(p, &verdict) : tn_failure());
  tn_builder builder[1];
  tn_program_start(builder);
  tn_value value = trials(builder, p, result);
  if (verdict) value = TN_TERM(LOGICAL_AND, value, tn_program_input(builder, verdict));
  return tn_program_run(builder, value, result);
}

tensor_status tn_bernoulli_fill_write(const tn_call *call) {
  tn_tensor *x = call->inputs[0], *p = call->inputs[1], *verdict = NULL;
  TN_TRY(tn_check_writable(x));
  if (tn_is_complex(p->dtype)) return tn_fail(TENSOR_ERROR_DTYPE, "p is %s, not real", tn_dtype_name(p->dtype));
  if (!tn_broadcasts_to(&p->layout, &x->layout)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "p %s does not broadcast to %s", tn_describe(p).text, tn_describe(x).text);
  }
  if (tn_is_deferred(p) && p->is_number) p = tn_converted(p, TN_F64, call->device);
  if (p && !p->is_number) p = tn_temporary(tn_tensor_detach(p));
  TN_TRY(p ? check_probabilities(p, &verdict) : tn_failure());
  tn_builder builder[1];
  tn_program_start_either(builder, tn_is_recorded(x), call->device);
  tn_value value = trials(builder, p, x);
  if (verdict) value = TN_TERM(WHERE, tn_program_input(builder, verdict), value, tn_program_input(builder, x));
  return tn_apply_program(builder, value, x);
}

// ---- Multinomial ----

tensor_status tn_multinomial_rule(tn_call *call) {
  const tn_multinomial_options *options = call->options;
  const tn_tensor *x = call->inputs[0];
  TN_TRY(tn_check_dtype(call->op, tn_own_dtype(x)));
  if (x->layout.rank == 0 || tn_size(x, x->layout.rank - 1) == 0) {
    return tn_fail(TENSOR_ERROR_SHAPE, "%s has no categories along a last axis", tn_describe(x).text);
  }
  tn_shape shape = tn_shape_of(&x->layout);
  int64_t *last = &shape.sizes[shape.rank - 1];
  if (options->num_samples < 1) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "num_samples is %" PRId64 ", not 1 or more", options->num_samples);
  }
  if (!options->replacement && options->num_samples > *last) {
    return tn_fail(TENSOR_ERROR_SHAPE, "%" PRId64 " categories are too few for %" PRId64 " samples without replacement",
                   *last, options->num_samples);
  }
  *last = options->num_samples;
  call->dtype = TN_I64;
  return tn_layout_of_shape(&call->layout, tn_sizes(&shape));
}

static tn_tensor *computed(tn_builder *builder, tn_value value, const tn_tensor *like, tn_dtype dtype) {
  tn_tensor *result = tn_empty_like((tn_tensor *)like, dtype, TENSOR_SAME_DEVICE);
  return result && tn_program_run(builder, value, result) == TENSOR_OK ? result : NULL;
}

static double unit_for(const tn_tensor *x) { return ldexp(1, __builtin_clzll((uint64_t)x->layout.count) - 2); }

// Weights become whole numbers, as large as their sum over all rows allows. That sum is exact in any order, so one
// search serves every row, and never lands on a weight of 0.
static tn_tensor *with_replacement(tn_tensor *x, tn_tensor *largest, const tn_tensor *result) {
  const int64_t categories = tn_size(x, x->layout.rank - 1);
  tn_builder builder[1];
  tn_program_start(builder);
  tn_value share = TN_TERM(DIVIDE, tn_program_cast(builder, tn_program_input(builder, x), tn_working_dtype(x->dtype)),
                           tn_program_input(builder, largest));
  tn_tensor *weights = computed(builder, TN_TERM(MULTIPLY, share, TN_REAL(unit_for(x))), x, TN_I64);
  tn_tensor *sums = tn_cumulative_sum(tn_flattened(weights), 0, true, TN_I64);
  tn_shape rows = tn_shape_of(&largest->layout), shape = tn_shape_of(&result->layout);
  tn_tensor *starts = tn_reshape(tn_slice(sums, 0, 0, -1, categories), tn_sizes(&rows));
  tn_tensor *ends = tn_reshape(tn_slice(sums, 0, categories, TENSOR_NO_BOUND, categories), tn_sizes(&rows));
  tn_tensor *uniform = starts && ends ? tn_rand(tn_sizes(&shape), TN_F64, tn_device(x)) : NULL;
  if (!uniform) return NULL;

  tn_program_start(builder);
  const tn_value start = tn_program_input(builder, starts);
  const tn_value total = TN_TERM(SUBTRACT, tn_program_input(builder, ends), start);
  tn_value offset = tn_program_cast(builder, TN_TERM(MULTIPLY, tn_program_input(builder, uniform), total), TN_I64);
  offset = TN_TERM(MINIMUM, offset, TN_TERM(SUBTRACT, total, TN_WHOLE(1)));
  tn_tensor *points = computed(builder, TN_TERM(ADD, start, offset), uniform, TN_I64);
  return tn_searchsorted(tn_slice(sums, 0, 1, TENSOR_NO_BOUND, 1), points, TN_SEARCHSORTED_SIDE_RIGHT, &tn_absent);
}

// A few weights are not worth a dozen operations. This draws the same as those, and leaves bad rows for them to refuse.
enum { FEW = 256 };

static bool sum_few(const tn_tensor *x, int64_t sums[FEW]) {
  if (!can_be_read(x) || x->dtype != TN_F32 || !x->is_row_major || x->layout.count > FEW) return false;
  const float *weights = (const float *)tn_data(x), unit = (float)unit_for(x);
  const int64_t categories = tn_size(x, x->layout.rank - 1);
  for (int64_t first = 0; first < x->layout.count; first += categories) {
    float largest = 0;
    for (int64_t i = first; i < first + categories; i++) {
      if (!(weights[i] >= 0 && weights[i] <= FLT_MAX)) return false;
      largest = weights[i] > largest ? weights[i] : largest;
    }
    if (largest == 0) return false;
    for (int64_t i = first, sum = 0; i < first + categories; i++)
      sums[i] = sum += (int64_t)(weights[i] / largest * unit);
  }
  return true;
}

static tensor_status choose_among_few(const int64_t *sums, int64_t categories, tn_tensor *result) {
  tn_shape shape = tn_shape_of(&result->layout);
  const tn_tensor *uniform = tn_rand(tn_sizes(&shape), TN_F64, TENSOR_CPU);
  if (!uniform) return tn_failure();
  const double *fractions = (const double *)tn_data(uniform);
  int64_t *chosen = (int64_t *)tn_data(result);
  for (const int64_t *end = chosen + result->layout.count; chosen < end; sums += categories) {
    const int64_t total = sums[categories - 1];
    for (int64_t sample = 0; sample < shape.sizes[shape.rank - 1]; sample++) {
      const int64_t point = tn_smaller((int64_t)(*fractions++ * (double)total), total - 1);
      int64_t found = 0;
      for (int64_t left = categories; left > 1; left -= left / 2)
        found += sums[found + left / 2 - 1] <= point ? left / 2 : 0;
      *chosen++ = found;
    }
  }
  return TENSOR_OK;
}

// Each category arrives after an exponential time with its weight as the rate, and the first to arrive are chosen
// (Efraimidis and Spirakis, 2006). The times are float64, since it is the shortest of many that count.
static tn_tensor *without_replacement(tn_tensor *x, tn_tensor *largest, int64_t samples) {
  tn_shape shape = tn_shape_of(&x->layout);
  tn_tensor *times = tn_rand(tn_sizes(&shape), TN_F64, tn_device(x));
  if (!times) return NULL;
  tn_builder builder[1];
  tn_program_start(builder);
  const tn_value weight = tn_program_cast(builder, tn_program_input(builder, x), TN_F64);
  tn_value time = TN_TERM(NEGATIVE, TN_TERM(LOG, TN_TERM(SUBTRACT, TN_REAL(1), tn_program_input(builder, times))));
  time = TN_TERM(MULTIPLY, time, TN_TERM(DIVIDE, tn_program_input(builder, largest), weight));
  time =
      TN_TERM(WHERE, TN_TERM(GREATER, weight, TN_REAL(0)), TN_TERM(MINIMUM, time, TN_REAL(DBL_MAX)), TN_REAL(INFINITY));
  return tn_program_run(builder, time, times) == TENSOR_OK ? tn_argtopk(times, samples, -1, false) : NULL;
}

tensor_status tn_multinomial_run(const tn_call *call, tn_tensor *result) {
  const tn_multinomial_options *options = call->options;
  const bool is_distinct = !options->replacement && options->num_samples > 1;
  tn_tensor *x = call->inputs[0];
  int64_t sums[FEW];
  if (!is_distinct && sum_few(x, sums)) return choose_among_few(sums, tn_size(x, x->layout.rank - 1), result);
  tn_tensor *largest = tn_max(x, TN_LIST(-1), true), *verdict;
  TN_TRY(check_range(x, largest, DBL_MAX, &verdict));
  TN_TRY(is_distinct ? check_enough(tn_count_nonzero(x, TN_LIST(-1), false), options->num_samples, &verdict)
                     : check_enough(largest, 1, &verdict));
  tn_builder builder[1];
  tn_program_start(builder);
  tn_value chosen = tn_program_input(builder, is_distinct ? without_replacement(x, largest, options->num_samples)
                                                          : with_replacement(x, largest, result));
  const int64_t categories = tn_size(x, x->layout.rank - 1);
  if (!is_distinct && largest->layout.count > 1)
    chosen = TN_TERM(REMAINDER, chosen, tn_program_number(TN_I64, &categories));
  if (verdict) chosen = TN_TERM(MULTIPLY, chosen, tn_program_input(builder, verdict));
  return tn_program_run(builder, chosen, result);
}
