// One backward pass: it takes the gradients of some outputs back through the steps of a plan.
#ifndef TENUTO_CORE_TAPE_PASS_H
#define TENUTO_CORE_TAPE_PASS_H

#include "core/tape/plan.h"

// Is told when a pass has the whole of one more leaf's gradient, and at last when it has all of them. The leaves
// themselves have not changed yet.
typedef struct tn_pass_listener {
  tensor_status (*hear)(struct tn_pass_listener *self, const tn_plan *plan, bool is_over);
} tn_pass_listener;

typedef struct {
  tn_tensors outputs;
  tn_tensor *const *upstreams;  // one for each output, which may be NULL for an output of one real element
  uint32_t flags;
} tn_pass_request;

typedef struct {
  uint32_t flags;
  bool adds_to_leaves;         // and to the other tensors that keep their gradients
  tn_pass_listener *listener;  // or NULL
  tn_plan plan;
  tn_vector starts;
  uint64_t tape;  // the id of the innermost, which records the pass or is paused for it
  int64_t pauses_before;
} tn_pass;

// Checks the request and lists the steps. The thread has a tape open. Call tn_pass_end even if this fails.
tensor_status tn_pass_begin(tn_pass *pass, const tn_pass_request *request, bool follows_parents);

// Checks the steps that are to run, and runs them. Leaves and those that are asked for keep their gradients.
tensor_status tn_pass_run(tn_pass *pass);

void tn_pass_end(tn_pass *pass);

#endif
