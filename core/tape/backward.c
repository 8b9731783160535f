#include "core/tape/backward.h"

#include <string.h>

#include "core/table/table.h"
#include "core/tape/leaf.h"
#include "core/tape/record.h"

// A graph's leaves stand in for tensors that may have a history, so it has to know which of them a pass ended at.
static void note_visits(const tn_plan *plan, uint8_t visit) {
  for (size_t i = 0; tn_deferral_now() && i < plan->steps.count; i++) {
    const tn_step *step = tn_step_at(plan, (int64_t)i);
    if (step->entry->kind == TN_ENTRY_LEAF) step->entry->visits |= visit | (step->is_asked_for ? TN_ASKED_FOR : 0);
  }
}

// ---- Into the leaves ----

static tensor_status add_to_leaves(const tn_plan *plan, tn_vector *contributions) {
  note_visits(plan, TN_REACHED | TN_ADDED_TO);
  for (size_t i = 0; i < plan->steps.count; i++) {
    tn_step *step = tn_step_at(plan, (int64_t)i);
    if (!step->grad || (step->entry->kind != TN_ENTRY_LEAF && !step->is_asked_for)) continue;
    tn_contribution *contribution = tn_vector_push(contributions, sizeof(tn_contribution));
    if (!contribution) return TENSOR_ERROR_MEMORY;
    *contribution = (tn_contribution){.leaf = tn_holder_of(step->entry), .grad = step->grad};
    step->grad = NULL;
  }
  return tn_add_to_leaves(contributions->items, contributions->count);
}

tensor_status tn_backward_telling(const tn_pass_request *request, tn_pass_listener *listener) {
  tn_pass pass;
  tn_vector contributions = {0};
  tensor_status status = tn_pass_begin(&pass, request, false);
  pass.adds_to_leaves = true;
  pass.listener = listener;
  if (status == TENSOR_OK) status = tn_pass_run(&pass);
  if (status == TENSOR_OK) status = add_to_leaves(&pass.plan, &contributions);
  tn_pass_end(&pass);
  for (size_t i = 0; i < contributions.count; i++) {
    const tn_contribution *each = (tn_contribution *)contributions.items + i;
    tn_release(each->grad);
    tn_release(each->copied);
  }
  tn_vector_free(&contributions, sizeof(tn_contribution));
  return status;
}

// ---- To chosen inputs ----

static tensor_status ask_for(tn_tensor *input, int32_t i, tn_entry **entry) {
  TN_TRY(tn_find_edge(input, entry));
  if (*entry && (*entry)->kind == TN_ENTRY_MISSING && input == tn_root(input)) {  // what it was when it was used
    tn_entry *missing = *entry;
    *entry = tn_entry_retain(missing->edges[0]);
    tn_entry_release(missing);
  }
  if (*entry && (*entry)->kind == TN_ENTRY_VIEW && (*entry)->edges[TN_EDGE_BASE]->has_merged_views) {
    return tn_fail(TENSOR_ERROR_TAPE,
                   "input %d, %s, is a view, and a compiled function has captured or returned a view of the same "
                   "tensor, whose uses cannot be told apart; ask for a copy's gradient, or the base's",
                   i, tn_describe(input).text);
  }
  if (*entry) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_TAPE, "input %d, %s, does not require a gradient", i, tn_describe(input).text);
}

static tensor_status allow_unused(const tn_pass *pass, int32_t i, const tn_tensor *input) {
  if (pass->flags & TAPE_ALLOW_UNUSED) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_TAPE, "input %d, %s, did not go into any output; allow that (allow_unused)", i,
                 tn_describe(input).text);
}

// No two results share memory: once one holds a gradient, it is no longer private.
static tensor_status collect(const tn_pass *pass, tn_entry *const *asked, tn_tensors inputs, tn_tensor **grads) {
  for (int32_t i = 0; i < inputs.length; i++) {
    tn_step *step = tn_plan_find(&pass->plan, asked[i]);
    if (!(grads[i] = step ? step->grad : NULL)) {
      TN_TRY(allow_unused(pass, i, inputs.items[i]));
    } else if (!(grads[i] = tn_stands_alone(step->grad) ? tn_temporary(tn_retain(step->grad)) : tn_copy(step->grad))) {
      return tn_failure();
    }
  }
  return TENSOR_OK;
}

static tensor_status run_to(tn_pass *pass, tn_entry *const *asked, tn_tensors inputs, tn_tensor **grads) {
  for (int32_t i = 0; i < inputs.length; i++) {
    tn_step *step = tn_plan_find(&pass->plan, asked[i]);
    if (!step) TN_TRY(allow_unused(pass, i, inputs.items[i]));
    if (step) step->is_asked_for = true;
  }
  note_visits(&pass->plan, TN_REACHED);
  tn_plan_prune(&pass->plan);
  TN_TRY(tn_pass_run(pass));
  return collect(pass, asked, inputs, grads);
}

tensor_status tn_backward_to(const tn_pass_request *request, tn_tensors inputs, tn_tensor **grads) {
  size_t bytes = (size_t)inputs.length * sizeof(tn_entry *);
  tn_entry **asked = tn_allocate(bytes);
  if (!asked) return TENSOR_ERROR_MEMORY;
  memset(asked, 0, bytes);
  tensor_status status = TENSOR_OK;
  bool has_view = false;
  for (int32_t i = 0; i < inputs.length && status == TENSOR_OK; i++) {
    status = ask_for(inputs.items[i], i, &asked[i]);
    has_view |= asked[i] && asked[i]->kind == TN_ENTRY_VIEW;
  }
  if (status == TENSOR_OK) {
    tn_pass pass;
    status = tn_pass_begin(&pass, request, has_view);
    if (status == TENSOR_OK) status = run_to(&pass, asked, inputs, grads);
    tn_pass_end(&pass);
  }
  for (int32_t i = 0; i < inputs.length; i++) tn_entry_release(asked[i]);
  tn_free(asked, bytes);
  return status;
}
