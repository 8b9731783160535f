#include "core/train/line_search.h"

#include <math.h>

static const double sufficient_decrease = 1e-4, curvature = 0.9, narrowest_bracket = 1e-9;

static void set(tn_point *to, tn_point from) {
  tn_retain(from.gradient);
  tn_release(to->gradient);
  *to = from;
}

void tn_end_search(tn_line_search *self) {
  tn_release(self->start.gradient);
  tn_release(self->best.gradient);
  tn_release(self->other.gradient);
  *self = (tn_line_search){0};
}

void tn_begin_search(tn_line_search *self, tn_point start, double t, double reach, int64_t most_trials) {
  tn_line_search fresh = {.trials = -1, .most_trials = most_trials, .reach = reach, .t = t};
  set(&fresh.start, start);
  set(&fresh.best, start);
  tn_end_search(self);
  *self = fresh;
}

// The minimum of the cubic through two points and their slopes, within bounds. If it has none, it is their middle.
static double cubic_minimum(tn_point a, tn_point b, double low, double high) {
  if (a.t > b.t) return cubic_minimum(b, a, low, high);
  const double d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t), d2 = sqrt(d1 * d1 - a.slope * b.slope);
  const double t = b.t - (b.t - a.t) * ((b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2));
  return isnan(t) ? (low + high) / 2 : fmin(fmax(t, low), high);
}

// A loss that is NaN is too high.
static bool is_too_high(const tn_line_search *self, tn_point point) {
  return !(point.loss <= self->start.loss + sufficient_decrease * point.t * self->start.slope);
}

static bool is_flat(const tn_line_search *self, tn_point point) {
  return fabs(point.slope) <= -curvature * self->start.slope;
}

// Makes a point the other end of the bracket, or the best if it is lower.
static void bracket_with(tn_line_search *self, tn_point point) {
  self->has_bracket = true;
  const bool is_lower = point.loss < self->best.loss;
  set(&self->other, is_lower ? self->best : point);
  if (is_lower) set(&self->best, point);
}

// A trial close to an end gains little. One such is allowed, and the next is moved inward.
static bool choose_inside(tn_line_search *self) {
  const double low = fmin(self->best.t, self->other.t), high = fmax(self->best.t, self->other.t);
  if (self->trials >= self->most_trials || (high - low) * self->reach < narrowest_bracket) return false;
  const double t = self->t = cubic_minimum(self->best, self->other, low, high), margin = 0.1 * (high - low);
  const bool is_near = fmin(high - t, t - low) < margin,
             moves = is_near && (self->was_near_an_end || t >= high || t <= low);
  if (moves) self->t = high - t < t - low ? high - margin : low + margin;
  self->was_near_an_end = is_near && !moves;
  return true;
}

static bool narrow(tn_line_search *self, tn_point point) {
  if (is_too_high(self, point) || point.loss >= self->best.loss) {
    bracket_with(self, point);
    return choose_inside(self);
  }
  if (point.slope * (self->other.t - self->best.t) >= 0) set(&self->other, self->best);
  set(&self->best, point);
  return !is_flat(self, point) && choose_inside(self);
}

bool tn_continue_search(tn_line_search *self, tn_point point) {
  self->trials++;
  if (self->has_bracket) return narrow(self, point);
  if (self->trials >= self->most_trials) {
    set(&self->best, point.loss < self->start.loss ? point : self->start);
    return false;
  }
  const bool has_passed = is_too_high(self, point) || (self->trials > 1 && point.loss >= self->best.loss);
  if (!has_passed && is_flat(self, point)) return set(&self->best, point), false;
  if (has_passed || point.slope >= 0) return bracket_with(self, point), choose_inside(self);
  self->t = cubic_minimum(self->best, point, point.t + 0.01 * (point.t - self->best.t), 10 * point.t);
  set(&self->best, point);
  return true;
}
