// A step first does all that can fail, and only then writes.
#include "core/dispatch/fused_call.h"
#include "core/distributed/collectives.h"
#include "core/graph/trace.h"
#include "core/table/table.h"
#include "core/tape/leaf.h"
#include "core/tape/locks.h"
#include "core/train/clipping.h"
#include "core/train/optimizer.h"

// Each list has an item for each parameter that has a gradient: the last two for those of every rank, and the others
// for those that this one updates.
typedef struct {
  tn_optimizer *optimizer;
  tn_fused_call *updates;
  tn_parameter **parameters;
  tn_tensor **tensors, **grads;
  tn_tensor *skips;  // or NULL
  int32_t count, shared_count;
  tn_tensor **shared;
  int32_t *keepers;
  uint64_t digest;  // of which parameters those are
  bool is_refused;  // by all the ranks together
} step;

// The parameter or, while a graph is built, its stand-in.
static tn_tensor *tensor_of(const tn_parameter *parameter) {
  tn_tracer *trace = tn_trace_now();
  tn_tensor *tensor = parameter->slots[TN_SLOT_PARAMETER];
  return trace ? tn_stand_in_for(trace, tensor) : tensor;
}

static tensor_status list_parameters(step *self) {
  for (size_t i = 0; i < self->optimizer->parameters.count; i++) {
    tn_parameter *parameter = tn_parameter_at(self->optimizer, i);
    TN_TRY(tn_check_not_replaced(self->optimizer, i));
    tn_tensor *tensor = tensor_of(parameter), *grad;
    if (!tensor) return tn_failure();
    TN_TRY(tn_temporary_grad(tensor, &grad));
    if (!grad || !tensor->layout.count) continue;
    self->digest = self->digest * 1000003 + i + 1;
    self->keepers[self->shared_count] = parameter->keeper;
    self->shared[self->shared_count++] = tensor;
    if (!tn_is_kept_here(self->optimizer, parameter)) continue;
    self->parameters[self->count] = parameter;
    self->tensors[self->count] = tensor;
    self->grads[self->count++] = grad;
  }
  return TENSOR_OK;
}

static bool needs_slot(tn_optimizer_kind kind, const double *settings, const tn_tensor *parameter, tn_slot_id slot) {
  switch (slot) {
    case TN_SLOT_VELOCITY: return tn_is_adam(kind) || settings[TN_MOMENTUM] != 0;
    case TN_SLOT_SQUARES: return kind != TN_SGD;
    case TN_SLOT_PEAK: return settings[TN_AMSGRAD] != 0 || settings[TN_CENTERED] != 0;
    default: return tn_is_half(parameter->dtype);
  }
}

static tn_tensor *laid_out_like(tn_tensor *grad, const tn_tensor *parameter) {
  tn_layout layout;
  tn_layout_copy(&layout, &parameter->layout);
  layout.offset = 0;
  tn_tensor *copy = tn_temporary(tn_tensor_new(&layout, parameter->dtype, tn_device(parameter)));
  return copy && tn_copy_into(copy, grad) == TENSOR_OK ? copy : NULL;
}

static tensor_status prepare(step *self, int32_t index) {
  const tn_optimizer *optimizer = self->optimizer;
  tn_parameter *parameter = self->parameters[index];
  tn_tensor *tensor = self->tensors[index], *grad = self->grads[index];
  const tn_tensor *settings = tn_group_at(optimizer, (size_t)parameter->group);
  TN_TRY(tn_check_writable(tensor));
  TN_TRY(tn_make_steps(parameter));
  const tn_tensor *updated = tn_is_dense(tensor) ? tensor : tn_copy(tensor);
  if (!updated) return tn_failure();
  if (self->skips && tn_device(self->skips) != tn_device(tensor)) {
    if (!(self->skips = tn_to_device(self->skips, tn_device(tensor)))) return tn_failure();
  }
  tn_fused_call *update = &self->updates[index];
  *update = (tn_fused_call){TN_FUSED_UPDATE,
                            true,
                            {grad, settings, self->skips},
                            {updated, [TN_STEPS_OUTPUT] = parameter->steps},
                            .settings = &optimizer->kind,
                            sizeof optimizer->kind};
  for (tn_slot_id slot = TN_SLOT_PARAMETER + 1; slot < TN_SLOT_COUNT; slot++) {
    if (!needs_slot(optimizer->kind, (const double *)tn_data(settings), tensor, slot)) continue;
    TN_TRY(tn_make_slot(parameter, slot));
    update->outputs[slot] = parameter->slots[slot];
  }
  if (!tn_fused_suits(update) || tn_may_overlap(grad, tensor)) update->inputs[0] = laid_out_like(grad, updated);
  return update->inputs[0] ? TENSOR_OK : tn_failure();
}

static tensor_status run_locked(step *self) {
  for (int32_t i = 0; i < self->count; i++) TN_TRY(prepare(self, i));
  self->is_refused = tn_agree_on_step(self->optimizer, self->shared_count, self->digest) != TENSOR_OK;
  if (self->is_refused) return tn_failure();
  if (tn_deferral_now()) self->optimizer->is_in_a_graph = true;
  for (int32_t i = 0; i < self->count; i++) tn_count_write(self->tensors[i]->storage);
  TN_TRY(tn_run_in_batches(self->updates, self->count));
  for (int32_t i = 0; i < self->count; i++) {
    tn_tensor *updated = (tn_tensor *)self->updates[i].outputs[TN_SLOT_PARAMETER];
    if (updated != self->tensors[i]) TN_TRY(tn_copy_into(self->tensors[i], updated));
  }
  return TENSOR_OK;
}

// The parameters' locks stand for their state too.
static tensor_status run(step *self) {
  TN_TRY(list_parameters(self));
  tn_locks locks = {.read = {self->grads, self->count}, .written = {self->tensors, self->count}};
  TN_TRY(tn_locks_take(&locks));
  tensor_status status = run_locked(self);
  tn_locks_return(&locks);
  return status;
}

static tensor_status share_out(const step *self, tensor_status status) {
  if (!self->optimizer->ranks || self->is_refused) return status;
  return tn_share_out((tn_tensors){self->shared, status == TENSOR_OK ? self->shared_count : -1}, self->keepers);
}

tensor_status tn_check_has_step(const tn_optimizer *self) {
  if (tn_has_fused_step(self->kind)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, self->kind == TN_LBFGS
                                            ? "a step of lbfgs needs a closure that gives the loss"
                                            : "the library has no step for an optimizer of your own");
}

tensor_status tn_optimizer_step(tn_optimizer *self, tn_tensor *skips) {
  TN_TRY(tn_check_has_step(self));
  size_t count = self->parameters.count, bytes = count * (sizeof(tn_fused_call) + 4 * sizeof(void *) + sizeof(int32_t));
  if (count == 0) return TENSOR_OK;
  tn_fused_call *updates = tn_allocate(bytes);
  if (!updates) return share_out(&(step){.optimizer = self}, TENSOR_ERROR_MEMORY);
  tn_parameter **parameters = (tn_parameter **)(updates + count);
  tn_tensor **tensors = (tn_tensor **)(parameters + count);
  step work = {self,
               updates,
               parameters,
               tensors,
               tensors + count,
               skips,
               .shared = tensors + 2 * count,
               (int32_t *)(tensors + 3 * count)};
  tensor_status status = share_out(&work, run(&work));
  tn_free(updates, bytes);
  return status;
}

tensor_status tn_optimizer_zero_grad(tn_optimizer *self, bool sets_to_none) {
  tn_vector listed = {0};
  tensor_status status = tn_list_parameters(self, TENSOR_ALL_GROUPS, &listed) ?: tn_forget_unscaling(&self->scaling);
  const tn_tensors leaves = {listed.items, (int32_t)listed.count};
  if (status == TENSOR_OK && !sets_to_none) status = tn_set_grads_to_zeros(leaves);
  for (int32_t i = 0; sets_to_none && i < leaves.length && status == TENSOR_OK; i++) {
    status = tn_set_grad(leaves.items[i], NULL);
  }
  tn_vector_free(&listed, sizeof(tn_tensor *));
  return status;
}
