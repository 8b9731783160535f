// The search along a line for a step that meets the strong Wolfe conditions: Nocedal and Wright's algorithms 3.5 and
// 3.6, with PyTorch's constants. It is given one point after another, so it calls nothing back.
#ifndef TENUTO_CORE_TRAIN_LINE_SEARCH_H
#define TENUTO_CORE_TRAIN_LINE_SEARCH_H

#include "core/tensor/tensor.h"

typedef struct {
  double t, loss, slope;
  tn_tensor *gradient;
} tn_point;

// It holds the gradients of its points.
typedef struct {
  tn_point start, best, other;  // until it has a bracket, `best` is the last point
  bool has_bracket, was_near_an_end;
  int64_t trials, most_trials;  // after the first
  double reach;                 // the largest element of the direction
  double t;                     // to try next
} tn_line_search;

void tn_begin_search(tn_line_search *self, tn_point start, double t, double reach, int64_t most_trials);

// Takes the point at `t`. Returns true if it wants another, and otherwise `best` is its answer.
bool tn_continue_search(tn_line_search *self, tn_point point);

// All zeros is one that has ended.
void tn_end_search(tn_line_search *self);

#endif
