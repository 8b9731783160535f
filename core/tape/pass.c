#include "core/tape/pass.h"

#include "core/table/table.h"
#include "core/tape/gradients.h"
#include "core/tape/hooks.h"
#include "core/tape/primitive_step.h"
#include "core/tape/record.h"
#include "core/tape/recording.h"
#include "core/tape/regions.h"

typedef struct {
  tn_entry *entry;  // a reference
  tn_tensor *upstream;
  int64_t step;
} start;

static tensor_status check_upstream(const tn_tensor *output, const tn_tensor *upstream) {
  if (!upstream) {
    if (output->layout.count == 1 && !tn_is_complex(output->dtype)) return TENSOR_OK;
    return tn_fail(output->layout.count == 1 ? TENSOR_ERROR_DTYPE : TENSOR_ERROR_SHAPE,
                   "%s of %s is not one real number, so it needs an upstream gradient", tn_describe(output).text,
                   tn_dtype_name(output->dtype));
  }
  if (!tn_same_shape(&output->layout, &upstream->layout)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the output and its upstream gradient differ in shape: %s and %s",
                   tn_describe(output).text, tn_describe(upstream).text);
  }
  if (tn_is_complex(upstream->dtype) && !tn_is_complex(output->dtype)) {
    return tn_fail(TENSOR_ERROR_DTYPE, "the output is %s, so its upstream gradient cannot be complex",
                   tn_dtype_name(output->dtype));
  }
  return upstream->is_number ? TENSOR_OK : tn_check_same_device(tn_device(output), tn_device(upstream));
}

static tensor_status add_start(tn_pass *pass, tn_tensor *output, tn_tensor *upstream) {
  start *added = tn_vector_push(&pass->starts, sizeof(start));
  if (!added) return TENSOR_ERROR_MEMORY;
  *added = (start){.upstream = upstream};
  TN_TRY(tn_find_edge(output, &added->entry));
  if (added->entry) return check_upstream(output, upstream);
  return tn_fail(TENSOR_ERROR_TAPE, "%s has no history: nothing that requires a gradient went into it on a tape",
                 tn_describe(output).text);
}

// The pass has no tape of its own, so that a backward function can pause and resume the one that it knows.
tensor_status tn_pass_begin(tn_pass *pass, const tn_pass_request *request, bool follows_parents) {
  tn_tape *tape = tn_recording_state()->innermost;
  *pass = (tn_pass){.flags = request->flags, .tape = tape->id, .pauses_before = tape->pauses};
  pass->plan.follows_parents = follows_parents || tn_are_views_watched();
  tape->pauses = !(request->flags & TAPE_RECORD);
  for (int32_t i = 0; i < request->outputs.length; i++) {
    TN_TRY(add_start(pass, request->outputs.items[i], request->upstreams[i]));
  }
  start *starts = pass->starts.items;
  for (size_t i = 0; i < pass->starts.count; i++) {
    TN_TRY(tn_plan_add(&pass->plan, starts[i].entry, &starts[i].step));
  }
  return tn_plan_follow(&pass->plan);
}

static tensor_status give_upstream(tn_step *step, tn_tensor *upstream) {
  if (!tn_is_wanted(step)) return TENSOR_OK;
  bool fits = upstream && !upstream->is_number && !upstream->block_type && upstream->dtype == step->entry->dtype;
  return tn_add_to_step(step, fits ? upstream : tn_gradient_of(upstream ?: tn_integer(1), step->entry));
}

static tensor_status pass_through_view(const tn_plan *plan, const tn_step *step) {
  tn_step *base = tn_wanted_target(plan, step, TN_EDGE_BASE);
  if (base) return tn_set_sum(base, tn_accumulate_view(step->entry, step->grad, base->grad));
  return tn_add_to_step(tn_wanted_target(plan, step, TN_EDGE_PARENT), tn_gradient_for_parent(step->entry, step->grad));
}

static tensor_status pass_through_write(const tn_plan *plan, const tn_step *step) {
  tn_tensor *by_edge[2] = {0};
  TN_TRY(tn_split_write(step->entry, step->grad, by_edge));
  for (int i = TN_EDGE_BEFORE; i <= TN_EDGE_WRITTEN; i++) {
    tn_step *target = tn_wanted_target(plan, step, i);
    if (target) TN_TRY(tn_add_to_step(target, tn_fit_gradient(by_edge[i], target->entry)));
  }
  return TENSOR_OK;
}

static tensor_status take_step(tn_pass *pass, tn_step *step) {
  const tn_entry *entry = step->entry;
  tn_entry *holder = tn_holder_of(entry);
  if (holder->is_watched && step->grad) {
    TN_TRY(tn_run_hooks(holder, step, pass->flags & TAPE_RECORD));
    step->is_asked_for |= pass->adds_to_leaves && holder->owner;
  }
  if (pass->listener && entry->kind == TN_ENTRY_LEAF) {
    step->is_complete = true;
    return pass->listener->hear(pass->listener, &pass->plan, false);
  }
  // A result's gradient waits for the step of its primitive.
  if (!step->runs || entry->kind == TN_ENTRY_LEAF || entry->kind == TN_ENTRY_RESULT) return TENSOR_OK;
  if (entry->result_count) return tn_take_primitive_step(&pass->plan, step, pass->flags);
  if (!step->grad) return TENSOR_OK;
  // With a second reference, nothing takes it for its own to change.
  if (step->is_asked_for && !tn_temporary(tn_retain(step->grad))) return tn_failure();
  TN_TRY(entry->kind == TN_ENTRY_OP     ? tn_take_primitive_step(&pass->plan, step, pass->flags)
         : entry->kind == TN_ENTRY_VIEW ? pass_through_view(&pass->plan, step)
                                        : pass_through_write(&pass->plan, step));
  tn_finish_step(step);
  return TENSOR_OK;
}

tensor_status tn_pass_run(tn_pass *pass) {
  const tn_plan *plan = &pass->plan;
  const start *starts = pass->starts.items;
  size_t watermark = tn_temporaries_watermark();
  tensor_status status = tn_plan_check(plan);
  for (size_t i = 0; i < pass->starts.count && status == TENSOR_OK; i++) {
    status = give_upstream(tn_step_at(plan, starts[i].step), starts[i].upstream);
    tn_temporaries_release(watermark);
  }
  for (int64_t at = plan->first; at != TN_NO_STEP && status == TENSOR_OK; at = tn_step_at(plan, at)->next) {
    status = take_step(pass, tn_step_at(plan, at));
    tn_temporaries_release(watermark);
  }
  if (status == TENSOR_OK && pass->listener) status = pass->listener->hear(pass->listener, plan, true);
  tn_temporaries_release(watermark);
  return status;
}

void tn_pass_end(tn_pass *pass) {
  tn_tape *tape = tn_tape_find(pass->tape);
  if (tape) tape->pauses = pass->pauses_before;
  tn_plan_free(&pass->plan);
  for (size_t i = 0; i < pass->starts.count; i++) tn_entry_release(((start *)pass->starts.items)[i].entry);
  tn_vector_free(&pass->starts, sizeof(start));
}
