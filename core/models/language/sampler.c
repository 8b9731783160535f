#include "core/models/language/sampler.h"

#include <float.h>
#include <math.h>

#include "core/base/arithmetic.h"
#include "core/dispatch/operands.h"

// ---- Penalties ----

// The last of them, from `start` on.
static tn_ids recent(const tn_sampling *self, tn_ids history, size_t start) {
  if (self->penalty_window != 0 && (double)(history.count - start) > self->penalty_window)
    start = history.count - (size_t)self->penalty_window;
  return (tn_ids){history.items + start, history.count - start};
}

// All are read before any is written, so that an id that repeats is changed once.
static tensor_status penalise_once(float *logits, tn_ids ids, double divisor, double subtrahend) {
  if (!ids.count || (divisor == 1 && subtrahend == 0)) return TENSOR_OK;
  float *before = tn_allocate(ids.count * sizeof *before);
  if (!before) return TENSOR_ERROR_MEMORY;
  for (size_t i = 0; i < ids.count; i++) before[i] = logits[ids.items[i]];
  for (size_t i = 0; i < ids.count; i++)
    logits[ids.items[i]] = (float)((before[i] > 0 ? before[i] / divisor : before[i] * divisor) - subtrahend);
  tn_free(before, ids.count * sizeof *before);
  return TENSOR_OK;
}

static tensor_status penalise(const tn_sampling *self, float *logits, tn_ids history, size_t prompt_count) {
  tn_ids chosen = recent(self, history, prompt_count);
  TN_TRY(penalise_once(logits, recent(self, history, 0), self->repetition_penalty, 0));
  for (size_t i = 0; self->frequency_penalty != 0 && i < chosen.count; i++)
    logits[chosen.items[i]] -= (float)self->frequency_penalty;
  return penalise_once(logits, chosen, 1, self->presence_penalty);
}

// ---- Drawing ----

// SplitMix64's.
static uint64_t mixed(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
  x = (x ^ x >> 27) * 0x94d049bb133111ebU;
  return x ^ x >> 31;
}

static double uniform(uint64_t seed, uint64_t counter) {
  return (double)(mixed(mixed(seed) + (counter + 1) * 0x9e3779b97f4a7c15U) >> 11) * 0x1p-53;
}

// The weights are chances times any one number, the largest first. Both limits keep the first.
static int64_t draw(const tn_sampling *self, const float *weights, int64_t count, double share) {
  double total = 0, kept_total = 0;
  for (int64_t i = 0; i < count; i++) total += weights[i];
  int64_t kept = 0, chosen = 0;
  do {
    kept_total += weights[kept++];
  } while (kept < count && kept_total < self->top_p * total && weights[kept] >= self->min_p * weights[0]);
  for (double left = share * kept_total; chosen + 1 < kept && (left -= weights[chosen]) >= 0;) chosen++;
  return chosen;
}

tensor_status tn_sample(const tn_sampling *self, tn_tensor *logits, tn_ids history, size_t prompt_count, uint64_t seed,
                        int32_t *id) {
  TN_TRY(penalise(self, (float *)tn_data(logits), history, prompt_count));
  int64_t count = self->temperature == 0 ? 1 : tn_smaller((int64_t)self->top_k ?: INT64_MAX, logits->layout.count);
  tn_tensor *best[2] = {logits, count == 1 ? tn_argmax(logits, TN_ALL_AXES, true) : NULL};  // any NaN comes first
  if (count != 1) TN_TRY(tn_topk(logits, count, 0, true, best));
  if (!best[1]) return tn_failure();
  const int64_t *ids = (const int64_t *)tn_data(best[1]);
  float largest = ((const float *)tn_data(logits))[*ids];
  if (!isfinite(largest)) {
    return tn_fail(TENSOR_ERROR_OVERFLOW,
                   "the logits are not finite: the weights are damaged, or overflow their dtype");
  }
  *id = (int32_t)*ids;
  if (count == 1) return TENSOR_OK;
  tn_tensor *weights = tn_exp(
      tn_divide(tn_subtract(best[0], tn_real_number(largest)), tn_real_number(fmax(self->temperature, FLT_MIN))));
  if (!(weights = tn_contiguous(weights))) return tn_failure();
  int64_t chosen = draw(self, (const float *)tn_data(weights), count, uniform(seed, history.count - prompt_count));
  *id = (int32_t)ids[chosen * best[1]->layout.axes[0].stride];
  return TENSOR_OK;
}
