// All the parameters count as one vector. What lasts from step to step is the optimizer's named state, so checkpoints
// hold it: the last `direction`, `t` and `gradient`, and a ring of Nocedal and Wright's `s`, `y` and `rho`.
#include "core/train/lbfgs.h"

#include <math.h>
#include <stdio.h>

#include "core/dispatch/operands.h"
#include "core/dispatch/terms.h"
#include "core/tape/leaf.h"
#include "core/tape/locks.h"
#include "core/train/line_search.h"

struct tn_lbfgs_step {
  tn_optimizer *optimizer;
  double settings[TN_MOST_SETTINGS];
  tn_vector parameters;  // those that are not quantized. The optimizer holds them.
  int64_t length;
  tn_dtype dtype;
  tensor_device_t device;
  double iterations, evaluations;

  // Of the iteration.
  tn_tensor *origin, *direction;
  double first_loss, reach;
  bool is_searching;
  tn_line_search search;
};

static tn_tensors parameters_of(const tn_lbfgs_step *self) {
  return (tn_tensors){self->parameters.items, (int32_t)self->parameters.count};
}

// ---- Vectors ----

static tn_tensor *part_of(tn_tensor *vector, int64_t first, const tn_tensor *like) {
  tn_shape shape = tn_shape_of(&like->layout);
  return tn_view(tn_range(vector, 0, first, first + like->layout.count), tn_sizes(&shape));
}

// Of the parameters, or of their gradients, of which a missing one is 0.
static tn_tensor *gathered(const tn_lbfgs_step *self, bool takes_gradients) {
  tn_tensor *vector = tn_empty(TN_LIST(self->length), self->dtype, self->device);
  const tn_tensors all = parameters_of(self);
  for (int64_t i = 0, first = 0; vector && i < all.length; first += all.items[i++]->layout.count) {
    tn_tensor *source = all.items[i];
    if (takes_gradients && tn_temporary_grad(source, &source) != TENSOR_OK) return NULL;
    source = takes_gradients && !source ? tn_integer(0) : tn_temporary(tn_tensor_detach(source));
    if (tn_copy_into(part_of(vector, first, all.items[i]), source) != TENSOR_OK) return NULL;
  }
  return vector;
}

static tensor_status add_scaled(tn_tensor *destination, const tn_tensor *x, double alpha, const tn_tensor *y) {
  tn_builder builder[1];
  tn_program_start(builder);
  const tn_value term = TN_TERM(MULTIPLY, tn_program_input(builder, y), TN_REAL(alpha));
  return tn_apply_program(builder, TN_TERM(ADD, tn_program_input(builder, x), term), destination);
}

// After a failure it is NaN, and `status` has the first.
static double number_in(tn_tensor *x, tensor_status *status) {
  double value = NAN;
  if (*status == TENSOR_OK) *status = x ? tn_value_of(x, TN_F64, &value) : tn_failure();
  return value;
}

static double dot(tn_tensor *a, tn_tensor *b, tensor_status *status) { return number_in(tn_vecdot(a, b, 0), status); }

static double largest_in(tn_tensor *x, tensor_status *status) {
  return number_in(tn_max(tn_abs(x), TN_ALL_AXES, false), status);
}

// Sets the parameters to origin + t direction.
static tensor_status move_to(const tn_lbfgs_step *self, double t) {
  tn_tensor *point = t == 0 ? self->origin : tn_empty_like(self->origin, TN_NO_DTYPE, TENSOR_SAME_DEVICE);
  if (t != 0) TN_TRY(add_scaled(point, self->origin, t, self->direction));
  tn_locks locks = {.written = parameters_of(self)};
  TN_TRY(tn_locks_take(&locks));
  tensor_status status = TENSOR_OK;
  const tn_tensors all = locks.written;
  for (int64_t i = 0, first = 0; status == TENSOR_OK && i < all.length; first += all.items[i++]->layout.count) {
    status = tn_copy_into(all.items[i], part_of(point, first, all.items[i]));
  }
  tn_locks_return(&locks);
  return status;
}

// ---- The history ----

typedef struct {
  char text[32];
} name;

static name name_in_ring(const char *stem, int64_t position) {
  name made;
  (void)snprintf(made.text, sizeof made.text, "%s.%d", stem, (int)position);
  return made;
}

// A state that was loaded may lack anything.
static tn_tensor *kept_vector(const tn_lbfgs_step *self, const char *key) {
  tn_tensor *found = tn_named_state(self->optimizer, TENSOR_ALL_PARAMETERS, key);
  if (found && found->layout.rank == 1 && found->layout.count == self->length && found->dtype == self->dtype)
    return found;
  return tn_fail_null(TENSOR_ERROR_ARGUMENT, "its state has no \"%s\" that suits the parameters", key);
}

static double kept_number(const tn_lbfgs_step *self, const char *key, double usual) {
  tn_tensor *found = tn_named_state(self->optimizer, TENSOR_ALL_PARAMETERS, key);
  return found && found->is_number && found->dtype == TN_F64 ? *(const double *)tn_data(found) : usual;
}

static tensor_status keep(const tn_lbfgs_step *self, const char *key, tn_tensor *value) {
  return value ? tn_set_state(self->optimizer, TENSOR_ALL_PARAMETERS, key, value) : tn_failure();
}

// How many pairs have gone into the ring. A ring of another size is forgotten.
static int64_t pairs_so_far(const tn_lbfgs_step *self) {
  const double pairs = kept_number(self, "pairs", 0);
  const bool is_sound = kept_number(self, "history_size", 0) == self->settings[TN_HISTORY_SIZE] && pairs < 0x1p53;
  return is_sound && pairs > 0 ? (int64_t)pairs : 0;
}

// Adds the last move to the history, if the loss curved upward along it.
static tensor_status remember_move(const tn_lbfgs_step *self, tn_tensor *gradient) {
  const double t = kept_number(self, "t", 0);
  if (t == 0) return TENSOR_OK;
  tn_tensor *y = tn_subtract(gradient, kept_vector(self, "gradient"));
  tn_tensor *s = tn_multiply(kept_vector(self, "direction"), tn_real_number(t));
  tensor_status status = TENSOR_OK;
  const double curvature = dot(y, s, &status), scaling = curvature / dot(y, y, &status);
  if (status != TENSOR_OK || !(curvature > 1e-10)) return status;
  const int64_t pairs = pairs_so_far(self), position = pairs % (int64_t)self->settings[TN_HISTORY_SIZE];
  const char *const keys[] = {"history_size", "pairs", "scaling", "t"};
  const name in_ring[] = {name_in_ring("s", position), name_in_ring("y", position), name_in_ring("rho", position)};
  tn_tensor **places[7], *values[] = {tn_real_number(self->settings[TN_HISTORY_SIZE]),
                                      tn_real_number((double)pairs + 1),
                                      tn_real_number(scaling),
                                      tn_real_number(0),
                                      s,
                                      y,
                                      tn_real_number(1 / curvature)};
  for (int i = 0; i < 7; i++) {
    places[i] = tn_place_for_state(self->optimizer, TENSOR_ALL_PARAMETERS, i < 4 ? keys[i] : in_ring[i - 4].text);
    if (!places[i] || !values[i]) return tn_failure();
  }
  for (int i = 0; i < 7; i++) tn_replace(places[i], values[i]);
  return TENSOR_OK;
}

// Their algorithm 7.4, the two-loop recursion.
static tn_tensor *direction_from(const tn_lbfgs_step *self, tn_tensor *gradient) {
  const int64_t size = (int64_t)self->settings[TN_HISTORY_SIZE], end = pairs_so_far(self),
                count = end < size ? end : size;
  tn_tensor *q = tn_negative(gradient), *room = tn_empty(TN_LIST(count), TN_F64, TENSOR_CPU);
  if (!q || !room) return NULL;
  double *alpha = (double *)tn_data(room);
  tensor_status status = TENSOR_OK;
  for (int64_t turn = 0; turn < 2 * count && status == TENSOR_OK; turn++) {
    const bool is_back = turn < count;
    const int64_t age = is_back ? turn : 2 * count - 1 - turn, position = (end - 1 - age) % size;
    const size_t watermark = tn_temporaries_watermark();
    if (turn == count) status = tn_multiply_into(q, q, tn_real_number(kept_number(self, "scaling", 1)));
    tn_tensor *s = kept_vector(self, name_in_ring("s", position).text);
    tn_tensor *y = kept_vector(self, name_in_ring("y", position).text);
    const double weight = kept_number(self, name_in_ring("rho", position).text, 0) * dot(is_back ? s : y, q, &status);
    if (is_back) alpha[age] = weight;
    status = status ?: add_scaled(q, q, is_back ? -weight : alpha[age] - weight, is_back ? y : s);
    tn_temporaries_release(watermark);
  }
  return status == TENSOR_OK ? q : NULL;
}

// ---- A step ----

static double most_evaluations(const tn_lbfgs_step *self) {
  return self->settings[TN_MAX_EVAL] ?: floor(self->settings[TN_MAX_ITER] * 5 / 4);
}

static tensor_status accept(tn_lbfgs_step *self, double t) {
  TN_TRY(move_to(self, t));
  TN_TRY(keep(self, "t", tn_real_number(t)));
  self->is_searching = false;
  return TENSOR_OK;
}

static tensor_status begin_iteration(tn_lbfgs_step *self, double loss, tn_tensor *gradient, bool *wants_more) {
  const bool is_first = !tn_named_state(self->optimizer, TENSOR_ALL_PARAMETERS, "direction");
  TN_TRY(remember_move(self, gradient));
  tn_tensor *direction = direction_from(self, gradient), *origin = gathered(self, false);
  tensor_status status = origin ? TENSOR_OK : tn_failure();
  const double slope = dot(gradient, direction, &status), reach = largest_in(direction, &status);
  const double total = is_first ? number_in(tn_sum(tn_abs(gradient), TN_ALL_AXES, false, TN_NO_DTYPE), &status) : 1;
  const double t = fmin(1, 1 / total) * self->settings[TN_LR];
  TN_TRY(status);
  TN_TRY(keep(self, "t", tn_real_number(0)) ?: keep(self, "gradient", gradient) ?: keep(self, "direction", direction));
  if (!(slope <= -self->settings[TN_TOLERANCE_CHANGE])) return TENSOR_OK;
  tn_replace(&self->origin, origin);
  tn_replace(&self->direction, direction);
  self->first_loss = loss;
  self->reach = reach;
  self->iterations++;
  self->is_searching = true;
  if (self->settings[TN_STRONG_WOLFE] == 0) {
    *wants_more = self->iterations < self->settings[TN_MAX_ITER];
    return accept(self, t);
  }
  const double most_trials = fmax(0, most_evaluations(self) - self->evaluations);
  tn_begin_search(&self->search, (tn_point){0, loss, slope, gradient}, t, reach, (int64_t)most_trials);
  *wants_more = true;
  return move_to(self, t);
}

static tensor_status take_point(tn_lbfgs_step *self, double loss, tn_tensor *gradient, bool *wants_more) {
  tensor_status status = TENSOR_OK;
  self->evaluations++;
  if (self->is_searching) {
    const tn_point point = {self->search.t, loss, dot(gradient, self->direction, &status), gradient};
    TN_TRY(status);
    if ((*wants_more = tn_continue_search(&self->search, point))) return move_to(self, self->search.t);
    TN_TRY(accept(self, self->search.best.t));
    loss = self->search.best.loss;
    gradient = tn_temporary(tn_retain(self->search.best.gradient));
  }
  const double least = self->settings[TN_TOLERANCE_CHANGE];
  bool is_over = self->iterations >= self->settings[TN_MAX_ITER];
  if (self->iterations > 0) {
    is_over |= self->evaluations >= most_evaluations(self) || fabs(loss - self->first_loss) < least ||
               self->reach * kept_number(self, "t", 0) <= least;
  }
  is_over |= largest_in(gradient, &status) <= self->settings[TN_TOLERANCE_GRAD];
  return status ?: is_over ? TENSOR_OK : begin_iteration(self, loss, gradient, wants_more);
}

static tensor_status begin_step(tn_optimizer *optimizer) {
  tn_lbfgs_step *self = optimizer->lbfgs_step = tn_allocate(sizeof *self);
  if (!self) return TENSOR_ERROR_MEMORY;
  *self = (tn_lbfgs_step){optimizer, .dtype = TN_F32};
  for (size_t i = 0; i < optimizer->parameters.count; i++) {
    TN_TRY(tn_check_not_replaced(optimizer, i));
    tn_tensor *parameter = tn_parameter_at(optimizer, i)->slots[TN_SLOT_PARAMETER];
    if (parameter->block_type) continue;
    TN_TRY(tn_check_writable(parameter));
    if (!self->parameters.count) self->device = tn_device(parameter);
    if (parameter->dtype == TN_F64) self->dtype = TN_F64;
    self->length += parameter->layout.count;
    TN_TRY(tn_give(&self->parameters, parameter));
  }
  for (int i = 0; self->length && i < TN_MOST_SETTINGS; i++) self->settings[i] = tn_settings_of(optimizer, 0)[i];
  return TENSOR_OK;
}

void tn_lbfgs_step_free(tn_lbfgs_step *self) {
  if (!self) return;
  tn_end_search(&self->search);
  tn_release(self->origin);
  tn_release(self->direction);
  tn_vector_free(&self->parameters, sizeof(tn_tensor *));
  tn_free(self, sizeof *self);
}

static tensor_status check_kind(const tn_optimizer *optimizer) {
  if (optimizer->kind == TN_LBFGS) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "the optimizer is %s, not lbfgs", tn_optimizer_names[optimizer->kind]);
}

tensor_status tn_lbfgs_cancel(tn_optimizer *optimizer) {
  TN_TRY(check_kind(optimizer));
  tn_lbfgs_step *self = optimizer->lbfgs_step;
  const tensor_status status = self && self->is_searching ? move_to(self, 0) : TENSOR_OK;
  optimizer->lbfgs_step = NULL;
  tn_lbfgs_step_free(self);
  return status;
}

static tensor_status go_on(tn_optimizer *optimizer, tn_tensor *loss, bool *wants_more) {
  double value;
  TN_TRY(tn_single_number(loss, "the loss", &value));
  if (!optimizer->lbfgs_step) TN_TRY(begin_step(optimizer));
  tn_lbfgs_step *self = optimizer->lbfgs_step;
  if (!self->length) return TENSOR_OK;
  tn_tensor *gradient = gathered(self, true);
  return gradient ? take_point(self, value, gradient, wants_more) : tn_failure();
}

tensor_status tn_lbfgs_continue(tn_optimizer *optimizer, tn_tensor *loss, bool *wants_more) {
  *wants_more = false;
  TN_TRY(check_kind(optimizer));
  const tensor_status status = go_on(optimizer, loss, wants_more);
  if (status == TENSOR_OK && *wants_more) return TENSOR_OK;
  return tn_lbfgs_cancel(optimizer) ?: status;
}
