// The entries that one backward pass will visit, and its gradients so far. Both are its own, so passes on several
// threads can share entries.
#ifndef TENUTO_CORE_TAPE_PLAN_H
#define TENUTO_CORE_TAPE_PLAN_H

#include "core/base/memory.h"
#include "core/tape/regions.h"

enum { TN_NO_STEP = -1 };

typedef struct {
  tn_entry *entry;
  tn_tensor *grad;               // a reference to the sum so far, or NULL while no gradient has come
  int64_t links[TN_MAX_INPUTS];  // the steps of its edges; if it has more, the first says where in `more_links`
  int64_t waiting;               // for this many edges that lead here
  int64_t next, previous;        // each step comes after all that lead to it
  bool is_asked_for;             // its gradient is a result of the pass
  bool is_complete;              // a leaf's, once the pass has taken it
  bool runs;                     // it passes its gradient on
} tn_step;

// All zeros is an empty one.
typedef struct {
  tn_vector steps, more_links;
  struct {
    struct tn_sighting *slots;
    size_t count, capacity;
  } seen;  // a hash table from entries to their steps
  int64_t first, last;
  bool follows_parents;  // a view of a view passes its gradient to that, and not straight to their base
} tn_plan;

static inline tn_step *tn_step_at(const tn_plan *plan, int64_t index) { return (tn_step *)plan->steps.items + index; }

// Gives the place of the step for an entry, adding one if need be. The caller keeps the entry alive.
tensor_status tn_plan_add(tn_plan *plan, tn_entry *entry, int64_t *place);

// Adds a step for each entry that those so far lead to, and puts all in order. Steps do not move after this.
tensor_status tn_plan_follow(tn_plan *plan);

// NULL if there is none. The entry is a result's, or one that the caller has held since before the plan.
tn_step *tn_plan_find(const tn_plan *plan, const tn_entry *entry);

// Leaves only those steps to run that lead to one that is asked for.
void tn_plan_prune(tn_plan *plan);

// Fails if a step that is to run lacks what it needs.
tensor_status tn_plan_check(const tn_plan *plan);

static inline const int64_t *tn_links_of(const tn_plan *plan, const tn_step *step) {
  return step->entry->edge_count > TN_MAX_INPUTS ? (int64_t *)plan->more_links.items + step->links[0] : step->links;
}

static inline bool tn_is_wanted(const tn_step *step) { return step->runs || step->is_asked_for; }

// The step that an edge leads to, or NULL if there is none or its gradient is of no use.
static inline tn_step *tn_wanted_target(const tn_plan *plan, const tn_step *step, int32_t index) {
  int64_t to = tn_links_of(plan, step)[index];
  return to != TN_NO_STEP && tn_is_wanted(tn_step_at(plan, to)) ? tn_step_at(plan, to) : NULL;
}

// Makes a temporary the step's sum so far. NULL is an earlier failure.
static inline tensor_status tn_set_sum(tn_step *step, tn_tensor *sum) {
  if (!sum) return tn_failure();
  tn_retain(sum);
  if (step->grad) tn_release(step->grad);
  step->grad = sum;
  return TENSOR_OK;
}

static inline tensor_status tn_add_to_step(tn_step *step, tn_tensor *grad) {
  return tn_set_sum(step, step->grad ? tn_accumulate(step->grad, grad) : grad);
}

// Lets go of a step's gradient, unless it is asked for.
static inline void tn_finish_step(tn_step *step) {
  if (step->is_asked_for) return;
  tn_release(step->grad);
  step->grad = NULL;
}

void tn_plan_free(tn_plan *plan);

#endif
