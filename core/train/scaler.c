#include "core/train/scaler.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/dispatch/operands.h"
#include "core/dispatch/terms.h"
#include "core/train/clipping.h"

// A graph may hold any of an unscaling, a step and an update, and leave the rest to its caller. So what they tell each
// other is in tensors, which are only written in place.
struct tn_scaler {
  tn_references references;
  tn_spin_lock lock;  // guards the next two
  bool is_settled;    // on the device of the first tensor that it met
  tn_tensor *state;
  tn_tensor *round;         // an int64 on the CPU that counts the updates, from 1
  _Atomic(uint64_t) calls;  // of tn_update_scale, even those that a graph only recorded
};

static tensor_status check_state(const double *state) {
  const double scale = state[TN_SCALE], growth = state[TN_GROWTH_FACTOR], backoff = state[TN_BACKOFF_FACTOR];
  if (!(scale >= FLT_MIN && scale <= FLT_MAX)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the scale is %g, not a float32 above 0", scale);
  }
  if (!(growth > 1) || isinf(growth)) return tn_fail(TENSOR_ERROR_ARGUMENT, "growth_factor is %g, not above 1", growth);
  if (!(backoff > 0 && backoff < 1)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "backoff_factor is %g, not between 0 and 1", backoff);
  }
  if (!(state[TN_GROWTH_INTERVAL] >= 1)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "growth_interval is %g, not 1 or more", state[TN_GROWTH_INTERVAL]);
  }
  if (state[TN_GROWTH_TRACKER] >= 0 && (state[TN_HAS_OVERFLOWED] == 0 || state[TN_HAS_OVERFLOWED] == 1))
    return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "%g and %g are no count of updates and no switch", state[TN_GROWTH_TRACKER],
                 state[TN_HAS_OVERFLOWED]);
}

tn_tensor *tn_checked_scaler_state(tn_tensor *state) {
  tn_tensor *copy = tn_as_numbers(state, "a scaler's state", TN_SCALER_STATE_COUNT);
  return copy && check_state((const double *)tn_data(copy)) == TENSOR_OK ? copy : NULL;
}

tn_scaler *tn_scaler_new(const double *state) {
  tn_scaler *self = check_state(state) == TENSOR_OK ? tn_allocate(sizeof *self) : NULL;
  if (!self) return NULL;
  const tn_layout vector = {.rank = 1, .count = TN_SCALER_STATE_COUNT, .axes = {{TN_SCALER_STATE_COUNT, 1}}};
  *self = (tn_scaler){.references = 1,
                      .state = tn_tensor_on_host(&vector, TN_F64),
                      .round = tn_tensor_on_host(&(tn_layout){.count = 1}, TN_I64)};
  if (!self->state || !self->round) return tn_scaler_release(self), NULL;
  memcpy(tn_data(self->state), state, TN_SCALER_STATE_COUNT * sizeof *state);
  *(int64_t *)tn_data(self->round) = 1;
  return self;
}

void tn_scaler_release(tn_scaler *self) {
  if (!self || !tn_reference_drop(&self->references)) return;
  tn_release(self->state);
  tn_release(self->round);
  tn_free(self, sizeof *self);
}

tn_tensor *tn_scaler_state(tn_scaler *self) {
  tn_lock(&self->lock);
  tn_tensor *state = tn_retain(self->state);
  tn_unlock(&self->lock);
  return tn_temporary(state);
}

// Once a graph holds the state, that cannot move.
static tn_tensor *settled_state(tn_scaler *self, tensor_device_t device) {
  tn_lock(&self->lock);
  if (!self->is_settled) {
    tn_deferral *deferral = tn_exchange_deferral(NULL);
    tn_tensor *moved = tn_to_device(self->state, device);
    tn_exchange_deferral(deferral);
    if (moved) tn_replace(&self->state, moved);
    self->is_settled = moved;
  }
  const bool is_settled = self->is_settled;
  tn_unlock(&self->lock);
  return is_settled ? tn_scaler_state(self) : NULL;
}

tn_tensor *tn_scaled(tn_scaler *self, tn_tensor *loss) {
  tn_tensor *scale = tn_astype(tn_select(settled_state(self, tn_device(loss)), 0, TN_SCALE), TN_F32);
  return tn_multiply(loss, tn_to_device(scale, tn_device(loss)));
}

// ---- Updating ----

static tn_value item(tn_builder *builder, tn_tensor *state, int which) {
  return tn_program_input(builder, tn_select(state, 0, which));
}

// Starts a program, and gives whether the scale is to fall, and whether it is otherwise to grow.
static void start_update(tn_builder *builder, tn_tensor *state, tn_value *falls, tn_value *grows, tn_value *count) {
  tn_program_start(builder);
  *falls = TN_TERM(GREATER, item(builder, state, TN_HAS_OVERFLOWED), TN_REAL(0));
  *count = TN_TERM(ADD, item(builder, state, TN_GROWTH_TRACKER), TN_REAL(1));
  *grows = TN_TERM(GREATER_EQUAL, *count, item(builder, state, TN_GROWTH_INTERVAL));
}

// The scale stays a normal float32, or else no later update could bring it back.
tensor_status tn_update_scale(tn_scaler *self) {
  tn_tensor *state = tn_deferral_now() ? settled_state(self, TENSOR_CPU) : tn_scaler_state(self);
  tn_tensor *scale = tn_select(state, 0, TN_SCALE), *tracker = tn_select(state, 0, TN_GROWTH_TRACKER);
  tn_tensor *has_overflowed = tn_select(state, 0, TN_HAS_OVERFLOWED), *zero = tn_integer(0), *one = tn_integer(1);
  if (!scale || !tracker || !has_overflowed || !zero || !one) return tn_failure();
  tn_builder builder[1], counting[1];
  tn_value falls, grows, count;
  start_update(counting, state, &falls, &grows, &count);
  const tn_value changes = tn_program_apply(counting, &tn_ops[TN_OP_ID_LOGICAL_OR], (tn_value[]){falls, grows});
  const tn_value counted =
      tn_program_apply(counting, &tn_ops[TN_OP_ID_WHERE], (tn_value[]){changes, TN_REAL(0), count});
  TN_TRY(counting->status);

  start_update(builder, state, &falls, &grows, &count);
  const tn_value growth = TN_TERM(WHERE, grows, item(builder, state, TN_GROWTH_FACTOR), TN_REAL(1));
  const tn_value old = tn_program_input(builder, scale);
  tn_value new = TN_TERM(MULTIPLY, old, TN_TERM(WHERE, falls, item(builder, state, TN_BACKOFF_FACTOR), growth));
  new = TN_TERM(WHERE, TN_TERM(GREATER, new, TN_REAL(FLT_MAX)), old, TN_TERM(MAXIMUM, new, TN_REAL(FLT_MIN)));
  TN_TRY(tn_apply_program(builder, tn_program_cast(builder, new, TN_F32), scale));
  TN_TRY(tn_apply_program(counting, counted, tracker));
  TN_TRY(tn_copy_into(has_overflowed, zero));
  self->calls++;
  return tn_add_into(self->round, self->round, one);
}

// ---- With an optimizer ----

tensor_status tn_attach_scaler(tn_scaler *self, tn_optimizer *optimizer) {
  tn_scaling *own = &optimizer->scaling;
  if (own->scaler == self) return TENSOR_OK;
  if (own->scaler && optimizer->is_in_a_graph) {
    return tn_fail(TENSOR_ERROR_GRAPH, "a graph holds this optimizer's step, so it cannot take another scaler");
  }
  const tensor_device_t device =
      optimizer->parameters.count ? tn_device(tn_parameter_at(optimizer, 0)->slots[TN_SLOT_PARAMETER]) : TENSOR_CPU;
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tn_tensor *round = tn_zeros((tn_list){0}, TN_I64, TENSOR_CPU), *overflow = tn_zeros((tn_list){0}, TN_BOOL, device);
  tn_exchange_deferral(deferral);
  if (!round || !overflow) return tn_failure();
  tn_reference_add(&self->references);
  tn_free_scaling(own);
  *own = (tn_scaling){self, tn_retain(round), tn_retain(overflow), 0, 0};
  return TENSOR_OK;
}

void tn_free_scaling(const tn_scaling *scaling) {
  tn_scaler_release(scaling->scaler);
  tn_release(scaling->round);
  tn_release(scaling->has_overflowed);
}

// A graph knows of what it has done itself. Of the rest, only a run can tell.
static bool is_known_unscaled(const tn_scaling *own) {
  if (tn_deferral_now()) return own->graph == tn_deferral_now()->id && own->calls == own->scaler->calls;
  return *(const int64_t *)tn_data(own->round) == *(const int64_t *)tn_data(own->scaler->round);
}

// Whether the gradients are unscaled already, as a plain number, which any device can take.
static tn_tensor *was_unscaled(const tn_scaling *own) {
  if (!tn_deferral_now()) return tn_truth(false);
  return tn_as_runtime_scalar(tn_equal(own->round, own->scaler->round));
}

static tensor_status unscale(tn_scaling *own, const tn_optimizer *optimizer) {
  const tensor_device_t device = tn_device(own->has_overflowed);
  tn_tensor *state = settled_state(own->scaler, device), *was_done = was_unscaled(own);
  tn_tensor *factor = tn_empty((tn_list){0}, TN_F32, device);
  tn_tensor *anywhere = tn_select(state, 0, TN_HAS_OVERFLOWED);
  if (!was_done || !factor || !anywhere) return tn_failure();
  tn_builder builder[1];
  tn_program_start(builder);
  tn_value scale = tn_program_input(builder, tn_to_device(tn_select(state, 0, TN_SCALE), device));
  scale = TN_TERM(WHERE, tn_program_input(builder, was_done), TN_REAL(1), tn_program_cast(builder, scale, TN_F32));
  TN_TRY(tn_apply_program(builder, TN_TERM(RECIPROCAL, scale), factor));

  tn_vector parameters = {0};
  tn_tensor *witness = tn_list_parameters(optimizer, TENSOR_ALL_GROUPS, &parameters) == TENSOR_OK
                           ? tn_unscale_grads((tn_tensors){parameters.items, (int32_t)parameters.count}, factor)
                           : NULL;
  tn_vector_free(&parameters, sizeof(tn_tensor *));
  tn_program_start(builder);
  const tn_value now =
      TN_TERM(LOGICAL_NOT, TN_TERM(ISFINITE, tn_program_input(builder, tn_to_device(witness, device))));
  const tn_value before =
      TN_TERM(LOGICAL_AND, tn_program_input(builder, was_done), tn_program_input(builder, own->has_overflowed));
  TN_TRY(tn_apply_program(builder, TN_TERM(LOGICAL_OR, now, before), own->has_overflowed));
  TN_TRY(tn_maximum_into(anywhere, anywhere, tn_to_device(own->has_overflowed, tn_device(anywhere))));
  own->graph = tn_deferral_now() ? tn_deferral_now()->id : 0;
  own->calls = own->scaler->calls;
  return tn_copy_into(own->round, own->scaler->round);
}

tn_tensor *tn_unscale(tn_scaler *self, tn_optimizer *optimizer) {
  tn_scaling *own = &optimizer->scaling;
  if (tn_attach_scaler(self, optimizer) != TENSOR_OK) return NULL;
  return is_known_unscaled(own) || unscale(own, optimizer) == TENSOR_OK ? own->has_overflowed : NULL;
}

tensor_status tn_forget_unscaling(tn_scaling *scaling) {
  scaling->graph = 0;
  return scaling->scaler ? tn_fill_with(scaling->round, 0) : TENSOR_OK;
}

tensor_status tn_scaled_step(tn_scaler *self, tn_optimizer *optimizer) {
  TN_TRY(tn_check_has_step(optimizer));
  tn_tensor *has_overflowed = tn_unscale(self, optimizer);
  TN_TRY(has_overflowed ? tn_optimizer_step(optimizer, has_overflowed) : tn_failure());
  return tn_forget_unscaling(&optimizer->scaling);
}
