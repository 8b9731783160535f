// A strip meets the keys a tile at a time, and rescales what it has summed whenever a row's peak rises. Its rows lie
// along the lanes. So the softmax needs no sums across a vector, and the products take keys and values as they lie.
#include "backends/cpu/attention/flash_attention_kernel.h"

#include <float.h>

#include "backends/cpu/runtime/short_copy.h"

// Each builds on those before it.
// clang-format off
#include "backends/cpu/runtime/floats.inc"
#include "backends/cpu/attention/strips.inc"
#include "backends/cpu/attention/products.inc"
#include "backends/cpu/attention/masks.inc"
#include "backends/cpu/attention/prefetch.inc"
#include "backends/cpu/attention/decoding.inc"
#include "backends/cpu/attention/backward.inc"
// clang-format on

// Turns a tile's scores into weights, and gives the factors that bring earlier sums to the new peaks.
static void soften(float *restrict weights, int64_t count, tn_attended *restrict attended, float *restrict factors) {
  float peaks[STRIP], totals[STRIP] = {0};
  memcpy(peaks, attended->peaks, sizeof peaks);
  for (const float *column = weights; column < weights + count * STRIP; column += STRIP) {
    for (int row = 0; row < STRIP; row++) peaks[row] = column[row] > peaks[row] ? column[row] : peaks[row];
  }
  for (float *column = weights; column < weights + count * STRIP; column += STRIP) {
    for (int row = 0; row < STRIP; row++) totals[row] += column[row] = fading_exp(column[row] - peaks[row]);
  }
  for (int row = 0; row < STRIP; row++) {
    factors[row] = fading_exp(attended->peaks[row] - peaks[row]);
    attended->totals[row] = attended->totals[row] * factors[row] + totals[row];
    attended->peaks[row] = peaks[row];
  }
}

INLINE void scale_column(float *restrict column, const float *restrict factors) {
  for (int row = 0; row < STRIP; row++) column[row] *= factors[row];
}

static void attend_by_columns(const strip *self, int64_t first_key, tn_attended *attended) {
  const int64_t width = self->group->value_width;
  float factors[STRIP];
  read_factors(self, TN_ATTENTION_QUERY, (float)self->group->settings.scale);
  clear(self->sum_columns, width * STRIP);
  for (tile keys; first_key < self->end_key; first_key += KEYS) {
    if (!find_tile(&keys, self, first_key)) continue;
    find_scores(self, &keys);
    soften(self->weights, keys.count, attended, factors);
    for (int64_t at = 0; at < width; at++) scale_column(self->sum_columns + at * STRIP, factors);
    for (int64_t key = 0; self->group->settings.threshold && key < keys.count; key++) {
      find_gains(self, keys.first + key, factors);
      scale_column(self->weights + key * STRIP, factors);
    }
    tn_block values = factors_of(self, TN_ATTENTION_VALUE, keys.first, keys.count);
    add_to_strip(self, TN_ATTENTION_VALUE, keys.first, keys.count, values, self->weights);
  }
  to_rows(self, attended->sums, self->sum_columns, width);
}

// A finite peak leaves a hidden score at minus infinity.
static void start_sums(tn_attended *attended) {
  for (int row = 0; row < STRIP; row++) attended->peaks[row] = -FLT_MAX, attended->totals[row] = 0;
}

// A hidden value that is not finite shows in the sums, and then the strip is done again.
static void attend(const tn_attention_task *task, tn_attended *attended) {
  const tn_attention_group *group = task->own.group;
  strip self;
  lookahead lines;
  start_strip(&self, task);
  start_sums(attended);
  if (is_thin(&self)) {
    read_rows(&self, self.query_rows, TN_ATTENTION_QUERY, group->width, (float)group->settings.scale);
    attend_thinly(&self, task->first_key, attended);
    if (are_finite(attended->sums, self.rows * group->pitch)) return;
    self.prefetch = NULL;
  } else {
    look_ahead(&lines, &self, task);
    attend_by_columns(&self, task->first_key, attended);
    if (are_finite(self.sum_columns, group->value_width * STRIP)) return;
  }
  self.is_careful = true;
  start_sums(attended);
  attend_by_columns(&self, task->first_key, attended);
}

static void merge(const strip *self, tn_attended *restrict into, const tn_attended *restrict other) {
  for (int64_t row = 0, start = 0; row < self->rows; row++, start += self->group->pitch) {
    float peak = other->peaks[row] > into->peaks[row] ? other->peaks[row] : into->peaks[row];
    float own = fading_exp(into->peaks[row] - peak), others = fading_exp(other->peaks[row] - peak);
    into->peaks[row] = peak;
    into->totals[row] = into->totals[row] * own + other->totals[row] * others;
    for (int64_t at = start; at < start + self->group->value_width; at++) {
      into->sums[at] = into->sums[at] * own + other->sums[at] * others;
    }
  }
}

static void finish(tn_strip_place place, tn_attended *parts, int64_t count, int64_t step) {
  const tn_attention_group *group = place.group;
  strip self;
  find_rows(&self, place);
  for (int64_t part = 1; part < count; part++) merge(&self, parts, (tn_attended *)((float *)parts + part * step));
  for (int64_t row = 0; row < self.rows; row++) {
    float factor = parts->totals[row] == 0 ? 0 : 1 / parts->totals[row];
    write_row(row_in(&self, TN_ATTENTION_RESULT, row), operand(&self, TN_ATTENTION_RESULT)->dtype,
              parts->sums + row * group->pitch, group->value_width, factor);
    if (!operand(&self, TN_ATTENTION_STATISTICS)->data) continue;
    memcpy(row_in(&self, TN_ATTENTION_STATISTICS, row), (float[]){parts->peaks[row], factor}, 2 * sizeof(float));
  }
}

const tn_attention_table FOR_ISA(tn_attention_kernels) = {attend, finish, find_gradients, finish_gradients, mask_reach};
