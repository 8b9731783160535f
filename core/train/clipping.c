#include "core/train/clipping.h"

#include <float.h>
#include <math.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/dispatch/program.h"
#include "core/tape/leaf.h"
#include "core/tape/locks.h"

// The gradients that have elements, with their locks held.
typedef struct {
  tn_vector list;
  tn_locks locks;
} gradients;

static tensor_status list_gradients(tn_tensors leaves, tn_vector *list) {
  for (int32_t i = 0; i < leaves.length; i++) {
    tn_tensor *grad;
    TN_TRY(tn_temporary_grad(leaves.items[i], &grad));
    if (!grad) continue;
    if (tn_is_complex(grad->dtype))
      return tn_fail(TENSOR_ERROR_DTYPE, "not defined for %s", tn_dtype_name(grad->dtype));
    TN_TRY(tn_check_writable(grad));
    if (grad->layout.count) TN_TRY(tn_give(list, grad));
  }
  return TENSOR_OK;
}

static tensor_status take_gradients(gradients *self, tn_tensors leaves) {
  self->list = (tn_vector){0};
  tensor_status status = list_gradients(leaves, &self->list);
  self->locks = (tn_locks){.written = {self->list.items, (int32_t)self->list.count}};
  if (status == TENSOR_OK) status = tn_locks_take(&self->locks);
  if (status != TENSOR_OK) tn_vector_free(&self->list, sizeof(tn_tensor *));
  return status;
}

static void return_gradients(gradients *self) {
  tn_locks_return(&self->locks);
  tn_vector_free(&self->list, sizeof(tn_tensor *));
}

// ---- All at once ----

// Makes a call like `model` for each gradient, which is its output if the model has none, and otherwise its first
// input.
static tn_fused_call call_for(const tn_fused_call *model, const tn_tensor *grad) {
  tn_fused_call call = *model;
  *(model->outputs[0] ? call.inputs : call.outputs) = grad;
  return call;
}

static bool suits_all(const tn_fused_call *model, tn_tensors grads) {
  for (int32_t i = 0; i < grads.length; i++) {
    const tn_fused_call call = call_for(model, grads.items[i]);
    if (tn_device(grads.items[i]) != tn_device(grads.items[0]) || !tn_fused_suits(&call)) return false;
  }
  return grads.length > 0;
}

static tensor_status run_on_all(const tn_fused_call *model, tn_tensors grads) {
  const size_t bytes = (size_t)grads.length * sizeof(tn_fused_call);
  tn_fused_call *calls = tn_allocate(bytes);
  if (!calls) return TENSOR_ERROR_MEMORY;
  for (int32_t i = 0; i < grads.length; i++) {
    calls[i] = call_for(model, grads.items[i]);
    if (!model->outputs[0]) tn_count_write(grads.items[i]->storage);
  }
  tensor_status status = tn_run_in_batches(calls, grads.length);
  tn_free(calls, bytes);
  return status;
}

// Gradients that share a storage may be the same elements, which are then clipped in turn.
static bool can_clip_at_once(const tn_fused_call *model, const gradients *self) {
  return !self->locks.has_repeats && suits_all(model, self->locks.written);
}

// ---- By norm ----

// How a norm is summed.
typedef struct {
  double power;
  bool is_wide;     // in float64
  tn_tensor *unit;  // that each element is divided by first, or NULL
} measure;

// The sum of the magnitudes to a power, or for an infinite power the largest, with no temporary of the gradient's size.
static tn_tensor *mass_of(const tn_tensor *grad, const measure *how) {
  const double *power = &how->power;
  tn_tensor *mass = tn_empty((tn_list){0}, how->is_wide ? TN_F64 : tn_working_dtype(grad->dtype), tn_device(grad));
  tn_shape shape = tn_shape_of(&grad->layout);
  tn_tensor *unit = how->unit ? tn_broadcast_to(tn_to_device(how->unit, tn_device(grad)), tn_sizes(&shape)) : NULL;
  if (!mass || (how->unit && !unit)) return NULL;
  tn_builder builder;
  tn_program_start(&builder);
  tn_value terms[] = {tn_program_cast(&builder, tn_program_input(&builder, grad), mass->dtype),
                      tn_program_number(TN_F64, power)};
  if (unit) {
    tn_value fraction[] = {terms[0], tn_program_input(&builder, unit)};
    terms[0] = tn_program_apply(&builder, &tn_ops[TN_OP_ID_DIVIDE], fraction);
  }
  terms[0] = tn_program_apply(&builder, &tn_ops[*power == 2 ? TN_OP_ID_SQUARE : TN_OP_ID_ABS], terms);
  if (*power != 1 && *power != 2 && isfinite(*power))
    terms[0] = tn_program_apply(&builder, &tn_ops[TN_OP_ID_POW], terms);
  if (tn_program_finish(&builder, terms[0], mass) != TENSOR_OK) return NULL;
  tn_axis_set all = (tn_axis_set)((1ULL << grad->layout.rank) - 1);
  tn_reduction reduction = isfinite(*power) ? TN_REDUCE_SUM : TN_REDUCE_MAX;
  const tn_backend *backend = tn_backend_of(tn_device(grad));
  return backend->reduce_program(reduction, &builder.program, &grad->layout, all, mass) == TENSOR_OK ? mass : NULL;
}

static tn_tensor *total_mass(tn_tensors grads, const measure *how) {
  tn_fused_call fused = {TN_FUSED_POWER_SUM, true, {NULL, how->unit}, {grads.items[0]}, .settings = &how->power,
                         sizeof how->power};
  if (suits_all(&fused, grads)) {
    tn_tensor *total = tn_zeros((tn_list){0}, TN_F64, tn_device(grads.items[0]));
    fused.outputs[0] = total;
    return total && run_on_all(&fused, grads) == TENSOR_OK ? total : NULL;
  }
  tn_tensor *total = mass_of(grads.items[0], how);
  for (int32_t i = 1; total && i < grads.length; i++) {
    tn_tensor *mass = tn_to_device(mass_of(grads.items[i], how), tn_device(total));
    total = (isfinite(how->power) ? tn_add : tn_maximum)(total, mass);
  }
  return total;
}

static tn_tensor *measured(tn_tensors grads, measure how) {
  tn_tensor *total = total_mass(grads, &how);
  return isfinite(how.power) ? tn_pow(total, tn_real_number(1 / how.power)) : total;
}

// Powers of the elements may leave their dtype's range. Where the norm can be looked at, it is found the quick way
// first. Otherwise float64 holds the square of any narrower float, and for the rest the largest element is the unit.
static tn_tensor *norm_of(tn_tensors grads, double power, tn_dtype dtype) {
  if (grads.length == 0) return tn_zeros((tn_list){0}, TN_F32, TENSOR_CPU);
  if (!isfinite(power)) return measured(grads, (measure){.power = power});
  if (tn_device(grads.items[0]) == TENSOR_CPU && !tn_deferral_now()) {
    tn_tensor *norm = measured(grads, (measure){.power = power});
    double known;
    if (!norm || tn_value_of(norm, TN_F64, &known) != TENSOR_OK) return NULL;
    if (isfinite(known) && pow(known, power) > 1e-20) return norm;
  }
  if (power <= 2 && dtype == TN_F32) return measured(grads, (measure){power, .is_wide = true});
  tn_tensor *largest = measured(grads, (measure){INFINITY, .is_wide = true});
  tn_tensor *unit = tn_hardtanh(largest, tn_real_number(DBL_MIN), tn_real_number(DBL_MAX));
  return unit ? tn_multiply(unit, measured(grads, (measure){power, true, unit})) : NULL;
}

static tn_dtype widest_of(tn_tensors grads) {
  for (int32_t i = 0; i < grads.length; i++) {
    if (grads.items[i]->dtype == TN_F64) return TN_F64;
  }
  return TN_F32;
}

static tensor_status scale_by(const gradients *self, tn_tensor *factor) {
  factor = tn_converted(factor, widest_of(self->locks.written), TENSOR_CPU);
  if (!factor) return tn_failure();
  double known = 0;
  if (tn_device(factor) == TENSOR_CPU && !tn_is_deferred(factor)) TN_TRY(tn_value_of(factor, TN_F64, &known));
  if (known == 1) return TENSOR_OK;
  const tn_tensors grads = self->locks.written;
  const tn_fused_call fused = {TN_FUSED_CLIP, true, .inputs = {factor}};
  if (can_clip_at_once(&fused, self) && tn_device(factor) == tn_device(*grads.items)) return run_on_all(&fused, grads);
  for (tn_tensor *const *grad = grads.items; grad < grads.items + grads.length; grad++) {
    TN_TRY(tn_multiply_into(*grad, *grad, tn_to_device(factor, tn_device(*grad))));
  }
  return TENSOR_OK;
}

tn_tensor *tn_clip_grad_norm(tn_tensors leaves, double max_norm, double norm_type) {
  if (!(max_norm >= 0)) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "max_norm is %g, not 0 or more", max_norm);
  if (!(norm_type > 0)) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "norm_type is %g, not above 0", norm_type);
  gradients self;
  if (take_gradients(&self, leaves) != TENSOR_OK) return NULL;
  tn_tensors grads = self.locks.written;
  const tn_dtype dtype = widest_of(grads);
  tn_tensor *exact = norm_of(grads, norm_type, dtype), *norm = tn_converted(exact, dtype, TENSOR_CPU);
  tn_tensor *ratio = tn_divide(tn_real_number(max_norm), tn_add(exact, tn_real_number(1e-6)));
  if (!norm || scale_by(&self, tn_clamp_max(ratio, tn_integer(1))) != TENSOR_OK) norm = NULL;
  return_gradients(&self);
  return norm;
}

// ---- By value ----

static tensor_status clamp(const gradients *self, double bound) {
  const tn_tensors grads = self->locks.written;
  const tn_fused_call fused = {TN_FUSED_CLIP, true, .settings = &bound, sizeof bound};
  if (can_clip_at_once(&fused, self)) return run_on_all(&fused, grads);
  tn_tensor *low = tn_real_number(-bound), *high = tn_real_number(bound);
  if (!low || !high) return TENSOR_ERROR_MEMORY;
  for (int32_t i = 0; i < grads.length; i++) TN_TRY(tn_hardtanh_into(grads.items[i], grads.items[i], low, high));
  return TENSOR_OK;
}

tensor_status tn_clip_grad_value(tn_tensors leaves, double bound) {
  if (!(bound >= 0)) return tn_fail(TENSOR_ERROR_ARGUMENT, "clip_value is %g, not 0 or more", bound);
  gradients self;
  TN_TRY(take_gradients(&self, leaves));
  tensor_status status = clamp(&self, bound);
  return_gradients(&self);
  return status;
}

// ---- For a scaler, and for the next step ----

// A plain sum is the CPU's quickest look at every element, and each gradient is still in the cache for it.
static tn_tensor *scaled_and_summed(tn_tensors grads, tn_tensor *factor) {
  tn_tensor *total = tn_zeros((tn_list){0}, TN_F64, TENSOR_CPU);
  for (tn_tensor *const *grad = grads.items; total && grad < grads.items + grads.length; grad++) {
    if (tn_multiply_into(*grad, *grad, tn_to_device(factor, tn_device(*grad))) != TENSOR_OK) return NULL;
    total =
        tn_add(total, tn_to_device(tn_sum(*grad, TN_ALL_AXES, false, tn_working_dtype((*grad)->dtype)), TENSOR_CPU));
  }
  return total;
}

tn_tensor *tn_unscale_grads(tn_tensors leaves, tn_tensor *factor) {
  gradients self;
  if (take_gradients(&self, leaves) != TENSOR_OK) return NULL;
  const tn_tensors grads = self.locks.written;
  tn_tensor *witness = tn_device(factor) == TENSOR_CPU        ? scaled_and_summed(grads, factor)
                       : scale_by(&self, factor) == TENSOR_OK ? norm_of(grads, INFINITY, TN_F32)
                                                              : NULL;
  return_gradients(&self);
  return witness;
}

// Lists the leaves that have gradients, and a new tensor like each.
static tensor_status list_new_grads(tn_tensors leaves, tn_vector *owners, tn_vector *grads) {
  for (int32_t i = 0; i < leaves.length; i++) {
    tn_tensor *grad;
    TN_TRY(tn_temporary_grad(leaves.items[i], &grad));
    if (!grad || !grad->layout.count) continue;
    TN_TRY(tn_give(owners, leaves.items[i]));
    TN_TRY(tn_give(grads, tn_empty_like(grad, TN_NO_DTYPE, TENSOR_SAME_DEVICE)));
  }
  return TENSOR_OK;
}

static tensor_status fill_with_zeros(tn_tensors grads) {
  const tn_fused_call fused = {TN_FUSED_CLIP, .updates = true};
  if (suits_all(&fused, grads)) return run_on_all(&fused, grads);
  for (int32_t i = 0; i < grads.length; i++) TN_TRY(tn_fill_with(grads.items[i], 0));
  return TENSOR_OK;
}

tensor_status tn_set_grads_to_zeros(tn_tensors leaves) {
  tn_vector owners = {0}, grads = {0};
  tensor_status status =
      list_new_grads(leaves, &owners, &grads) ?: fill_with_zeros((tn_tensors){grads.items, (int32_t)grads.count});
  for (size_t i = 0; i < grads.count && status == TENSOR_OK; i++) {
    status = tn_set_grad(((tn_tensor **)owners.items)[i], ((tn_tensor **)grads.items)[i]);
  }
  tn_vector_free(&owners, sizeof(tn_tensor *));
  tn_vector_free(&grads, sizeof(tn_tensor *));
  return status;
}
