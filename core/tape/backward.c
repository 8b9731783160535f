#include "core/tape/backward.h"

#include "core/ops/table.h"
#include "core/tape/gradients.h"
#include "core/tape/leaf.h"
#include "core/tape/plan.h"
#include "core/tape/record.h"
#include "core/tape/recording.h"
#include "core/tape/regions.h"

typedef struct {
  uint32_t flags;
  tn_vector steps, contributions;
  int64_t first_ready;
} pass;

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

// Returns a reference.
static tn_tensor *first_gradient(const tn_tensor *output, tn_tensor *upstream) {
  if (upstream && !upstream->is_number && upstream->dtype == output->dtype) return tn_retain(upstream);
  tn_layout layout;
  tn_layout_row_major_like(&layout, &output->layout);
  size_t mark = tn_temporaries_mark();
  tn_tensor *grad = tn_temporary(tn_tensor_new(&layout, output->dtype, tn_device(output)));
  grad = tn_copy_into(grad, upstream ? upstream : tn_integer(1)) == TENSOR_OK ? tn_retain(grad) : NULL;
  tn_temporaries_release(mark);
  return grad;
}

static tensor_status contribute(pass *self, tn_step *step) {
  tn_contribution *contribution = tn_vector_push(&self->contributions, sizeof(tn_contribution));
  if (!contribution) return TENSOR_ERROR_MEMORY;
  *contribution = (tn_contribution){step->entry, tn_retain(step->grad)};
  return TENSOR_OK;
}

static tensor_status take_step(pass *self, tn_step *step) {
  tn_entry *entry = step->entry;
  if (entry->kind == TN_ENTRY_LEAF) return contribute(self, step);
  tn_tensor *by_edge[TN_MAX_INPUTS] = {0};
  if (entry->kind == TN_ENTRY_OP) TN_TRY(tn_run_gradients(entry, step->grad, self->flags, by_edge));
  if (entry->kind == TN_ENTRY_WRITE) TN_TRY(tn_split_write(entry, step->grad, by_edge));

  for (int place = 0; place < TN_MAX_INPUTS; place++) {
    if (!entry->edges[place]) continue;
    tn_step *target = (tn_step *)self->steps.items + step->edges[place];
    tn_tensor *sum = entry->kind == TN_ENTRY_VIEW
                         ? tn_accumulate_view(entry, step->grad, target->grad)
                         : tn_accumulate(target->grad, tn_fit_gradient(by_edge[place], target->entry));
    if (!sum) return tn_failure();
    tn_retain(sum);
    tn_release(target->grad);
    target->grad = sum;
    if (--target->waiting > 0) continue;
    target->next_ready = self->first_ready;
    self->first_ready = step->edges[place];
  }
  return TENSOR_OK;
}

static tensor_status run_pass(pass *self, tn_entry *first, const tn_tensor *output, tn_tensor *upstream) {
  TN_TRY(tn_plan_backward(first, &self->steps));
  tn_step *steps = self->steps.items;
  steps[0].grad = first_gradient(output, upstream);
  if (!steps[0].grad) return tn_failure();

  size_t mark = tn_temporaries_mark();
  while (self->first_ready != TN_NO_STEP) {
    tn_step *step = &steps[self->first_ready];
    self->first_ready = step->next_ready;
    tensor_status status = take_step(self, step);
    tn_temporaries_release(mark);
    tn_release(step->grad);
    step->grad = NULL;
    TN_TRY(status);
  }
  return tn_add_to_leaves(self->contributions.items, self->contributions.count);
}

static void end_pass(pass *self) {
  for (size_t place = 0; place < self->steps.count; place++) tn_release(((tn_step *)self->steps.items)[place].grad);
  for (size_t place = 0; place < self->contributions.count; place++) {
    tn_release(((tn_contribution *)self->contributions.items)[place].grad);
  }
  tn_vector_free(&self->steps, sizeof(tn_step));
  tn_vector_free(&self->contributions, sizeof(tn_contribution));
}

tensor_status tn_backward(tn_tensor *output, tn_tensor *upstream, uint32_t flags) {
  if (flags & ~(uint32_t)(TAPE_KEEP | TAPE_RECORD)) return tn_fail(TENSOR_ERROR_ARGUMENT, "unknown flags %#x", flags);
  if (!tn_requires_grad(output)) {
    return tn_fail(TENSOR_ERROR_TAPE, "%s has no history: nothing that requires a gradient went into it on a tape",
                   tn_describe(output).text);
  }
  TN_TRY(check_upstream(output, upstream));
  TN_TRY(tn_begin_read(output->storage));
  tn_entry *first = tn_edge_to(output);
  tn_end_read(output->storage);
  if (!first) return TENSOR_ERROR_MEMORY;

  tn_recording *state = tn_recording_state();
  tn_tape own_tape = {.outer = state->innermost, .pauses = !(flags & TAPE_RECORD)};
  state->innermost = &own_tape;
  pass self = {.flags = flags, .first_ready = 0};
  tensor_status status = run_pass(&self, first, output, upstream);
  state->innermost = own_tape.outer;
  end_pass(&self);
  tn_entry_release(first);
  return status;
}
