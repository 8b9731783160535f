// An optimizer's state by name: what its own step keeps, under PyTorch's names, and what a caller has put there.
#include <string.h>

#include "core/dispatch/operands.h"
#include "core/train/optimizer.h"

enum { LONGEST_NAME = 128 };

const char *tn_public_slot_name(tn_optimizer_kind kind, tn_slot_id slot) {
  static const char *const names[][TN_SLOT_COUNT] = {
      [TN_SGD] = {"step", "momentum_buffer", NULL, NULL, "master"},
      [TN_ADAM] = {"step", "exp_avg", "exp_avg_sq", "max_exp_avg_sq", "master"},
      [TN_RMSPROP] = {"step", "momentum_buffer", "square_avg", "grad_avg", "master"},
  };
  return tn_has_fused_step(kind) ? names[kind == TN_ADAMW ? TN_ADAM : kind][slot] : NULL;
}

static tensor_status check_owner(const tn_optimizer *self, int32_t owner) {
  if (owner == TENSOR_ALL_PARAMETERS || (owner >= 0 && (size_t)owner < self->parameters.count)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_INDEX, "parameter %d is out of range for %zu parameters", owner, self->parameters.count);
}

static tn_dictionary **named_of(const tn_optimizer *self, int32_t owner) {
  return owner < 0 ? (tn_dictionary **)&self->named : &tn_parameter_at(self, (size_t)owner)->named;
}

// The count of steps stands in the parameter's own place.
static tn_tensor *slot_of(const tn_optimizer *self, int32_t owner, tn_slot_id slot) {
  if (owner < 0 || !tn_public_slot_name(self->kind, slot)) return NULL;
  const tn_parameter *parameter = tn_parameter_at(self, (size_t)owner);
  return slot == TN_SLOT_PARAMETER ? parameter->steps : parameter->slots[slot];
}

// TN_SLOT_COUNT for a name that is the caller's to use.
static tn_slot_id slot_named(const tn_optimizer *self, int32_t owner, const char *name) {
  for (tn_slot_id slot = 0; owner >= 0 && slot < TN_SLOT_COUNT; slot++) {
    const char *own = tn_public_slot_name(self->kind, slot);
    if (own && strcmp(own, name) == 0) return slot;
  }
  return TN_SLOT_COUNT;
}

tn_tensor *tn_named_state(const tn_optimizer *self, int32_t owner, const char *name) {
  const tn_dictionary *named = *named_of(self, owner);
  const tn_named *found = named ? tn_dictionary_find(named, name) : NULL;
  return found ? found->tensor : NULL;
}

tensor_status tn_get_state(const tn_optimizer *self, int32_t owner, const char *name, tn_tensor **value) {
  TN_TRY(check_owner(self, owner));
  const tn_slot_id slot = slot_named(self, owner, name);
  *value = slot == TN_SLOT_COUNT ? tn_named_state(self, owner, name) : slot_of(self, owner, slot);
  // No lock guards what a step keeps, so a caller never gets that itself.
  bool is_copied = *value && !(*value)->is_number && (slot != TN_SLOT_COUNT || self->kind == TN_LBFGS);
  return !is_copied || (*value = tn_copy(*value)) ? TENSOR_OK : tn_failure();
}

const char *tn_state_name(const tn_optimizer *self, int32_t owner, int64_t number) {
  if (check_owner(self, owner) != TENSOR_OK) return NULL;
  for (tn_slot_id slot = 0; slot < TN_SLOT_COUNT; slot++) {
    if (slot_of(self, owner, slot) && number-- == 0) return tn_public_slot_name(self->kind, slot);
  }
  const tn_dictionary *named = *named_of(self, owner);
  for (int64_t i = 0; named && i < (int64_t)named->order.count; i++) {
    if (tn_dictionary_at(named, i)->tensor && number-- == 0) return tn_dictionary_at(named, i)->name;
  }
  return "";
}

tn_tensor **tn_place_for_state(tn_optimizer *self, int32_t owner, const char *name) {
  if (check_owner(self, owner) != TENSOR_OK) return NULL;
  if (!*name || strlen(name) > LONGEST_NAME) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "a name of state has from 1 to %d bytes", LONGEST_NAME);
  }
  if (slot_named(self, owner, name) != TN_SLOT_COUNT) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "\"%s\" belongs to the step of %s; load a state dict to change it", name,
                        tn_optimizer_names[self->kind]);
  }
  tn_dictionary **named = named_of(self, owner);
  if (!*named) {
    if (!(*named = tn_allocate(sizeof **named))) return NULL;
    memset(*named, 0, sizeof **named);
  }
  tn_named *found = tn_dictionary_find(*named, name);
  if (!found && (found = tn_dictionary_add(*named, name))) found->tensor = NULL;
  return found ? &found->tensor : NULL;
}

tensor_status tn_set_state(tn_optimizer *self, int32_t owner, const char *name, tn_tensor *value) {
  if (value) TN_TRY(tn_check_has_values(value));
  if (value && value->block_type) return tn_fail(TENSOR_ERROR_DTYPE, "state cannot be quantized");
  if (value && tn_requires_grad(value) && !(value = tn_temporary(tn_tensor_detach(value)))) return tn_failure();
  tn_tensor **place = tn_place_for_state(self, owner, name);
  if (!place) return tn_failure();
  tn_replace(place, value);
  return TENSOR_OK;
}

void tn_free_named_state(tn_dictionary *named) {
  if (!named) return;
  for (int64_t i = 0; i < (int64_t)named->order.count; i++) tn_release(tn_dictionary_at(named, i)->tensor);
  tn_dictionary_free(named);
  tn_free(named, sizeof *named);
}
