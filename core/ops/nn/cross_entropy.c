// The losses over classes. They see an input as a matrix, with a row for each position and a column for each class.
#include "core/kernels/cross_entropy.h"
#include "core/dispatch/fused_call.h"
#include "core/ops/index/gather.h"
#include "core/ops/nn/last_axes.h"
#include "core/ops/nn/losses.h"

// ---- Class numbers ----

static tn_tensor *as_coordinates(tn_tensor *numbers) { return tn_expand_dims(tn_only_from_start(numbers), TN_LIST(0)); }

static tn_tensor *refuse_class_if_at_fault(int64_t classes) {
  if (tn_failure() == TENSOR_ERROR_INDEX) tn_refuse_class(classes);
  return NULL;
}

// From a table whose first axis has the classes, each position's entry, or 0 where it is not counted.
static tn_tensor *of_each_class(tn_tensor *table, tn_tensor *numbers, tn_tensor *is_counted) {
  if (!table) return NULL;
  tn_tensor *entries = tn_take_at(table, as_coordinates(tn_where(is_counted, numbers, tn_integer(0))));
  return entries ? tn_where(is_counted, entries, tn_integer(0)) : refuse_class_if_at_fault(tn_size(table, 0));
}

tn_tensor *tn_one_hot_compose(const tn_call *call) {
  int64_t classes = ((const tn_one_hot_options *)call->options)->num_classes;
  tn_tensor *numbers = call->inputs[0];
  if (tn_dtype_level(numbers->dtype) != 1) return tn_fail_null(TENSOR_ERROR_DTYPE, "a class number is an integer");
  if (!(numbers = tn_as_positions(numbers, call->device))) return NULL;
  if (classes == -1) {
    if (!numbers->layout.count) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "with no elements, it needs num_classes");
    if (tn_value_of(tn_max(numbers, TN_ALL_AXES, false), TN_I64, &classes) != TENSOR_OK) return NULL;
    classes = classes < 0 ? 0 : classes + (classes < INT64_MAX);
  }
  tn_shape shape = tn_shape_of(&numbers->layout);
  tn_shape_insert(&shape, shape.rank, classes);
  tn_tensor *result = tn_zeros(tn_sizes(&shape), TN_I64, call->device);
  tn_tensor *table = tn_moveaxis(result, TN_LIST(-1), TN_LIST(0));
  if (!table) return NULL;
  bool is_locked = tn_put_at_into(table, table, as_coordinates(numbers), tn_integer(1), false) == TENSOR_OK;
  return is_locked ? result : refuse_class_if_at_fault(classes);
}

// ---- Operands ----

typedef struct {
  const tn_call *call;
  tn_shape positions;  // the input's axes but that of the classes
  int64_t rows, classes;
  tn_tensor *matrix;       // of the input
  tn_tensor *weight;       // in the working dtype, or NULL
  tn_tensor *numbers;      // of the targets' classes, for each row
  tn_tensor *is_counted;   // likewise
  tn_tensor *row_weights;  // if there is a weight
} problem;

static tn_tensor *as_matrix(const problem *self, tn_tensor *x) {
  if (x->layout.rank > 2) x = tn_moveaxis(x, TN_LIST(1), TN_LIST(-1));
  return x && x->layout.rank != 2 ? tn_reshape(x, TN_LIST(self->rows, self->classes)) : x;
}

static tensor_status take_input(problem *self, const tn_call *call) {
  tn_tensor *input = call->inputs[0], *weight = call->inputs[2];
  *self = (problem){call, .rows = 1};
  if (input->layout.rank == 0) return tn_fail(TENSOR_ERROR_SHAPE, "the input has no axis for the classes");
  int class_axis = input->layout.rank > 1;
  self->classes = tn_size(input, class_axis);
  for (int axis = 0; axis < input->layout.rank; axis++) {
    if (axis != class_axis) self->rows *= self->positions.sizes[self->positions.rank++] = tn_size(input, axis);
  }
  if (!(self->matrix = as_matrix(self, input))) return tn_failure();
  if (weight == &tn_absent) return TENSOR_OK;
  if (weight->layout.rank != 1 || tn_size(weight, 0) != self->classes) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the weight %s has not one factor for each class of %s",
                   tn_describe(weight).text, tn_describe(input).text);
  }
  return (self->weight = tn_converted(weight, tn_working_dtype(input->dtype), call->device)) ? TENSOR_OK : tn_failure();
}

static tensor_status take_numbers(problem *self) {
  tn_tensor *target = self->call->inputs[1];
  bool fits = target->layout.rank == self->positions.rank;
  for (int axis = 0; fits && axis < target->layout.rank; axis++) {
    fits = tn_size(target, axis) == self->positions.sizes[axis];
  }
  if (!fits) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the input %s needs class numbers of shape %s, and the target is %s",
                   tn_describe(self->call->inputs[0]).text, tn_list_text(tn_sizes(&self->positions)).text,
                   tn_describe(target).text);
  }
  if (tn_dtype_level(target->dtype) != 1) {
    return tn_fail(TENSOR_ERROR_DTYPE, "the class numbers are %s, not integers", tn_dtype_name(target->dtype));
  }
  self->numbers = tn_as_positions(target, self->call->device);
  if (target->layout.rank != 1) self->numbers = tn_flattened(self->numbers);
  return self->numbers ? TENSOR_OK : tn_failure();
}

static tensor_status weigh_rows(problem *self, int64_t ignored) {
  if (!(self->is_counted = tn_not_equal(self->numbers, tn_integer(ignored)))) return tn_failure();
  if (self->weight) self->row_weights = of_each_class(self->weight, self->numbers, self->is_counted);
  return self->weight && !self->row_weights ? tn_failure() : TENSOR_OK;
}

// Where there are class numbers, the mean is over their weights.
static tn_tensor *reduced(const problem *self, tn_tensor *losses, int reduction) {
  tn_dtype dtype = self->matrix->dtype;
  if (reduction == TN_LOSS_NONE) losses = tn_reshape(losses, tn_sizes(&self->positions));
  if (reduction == TN_LOSS_MEAN && self->numbers) {
    tn_tensor *weights = self->row_weights ?: self->is_counted;
    losses = tn_divide(tn_total(losses), tn_sum(weights, TN_ALL_AXES, false, tn_working_dtype(dtype)));
    reduction = TN_LOSS_NONE;
  }
  return tn_reduced_loss(losses, reduction, dtype, tn_device(self->matrix));
}

static tn_tensor *weighted(tn_tensor *x, tn_tensor *weights) { return weights ? tn_multiply_no_nan(x, weights) : x; }

static tn_tensor *row_sums(tn_tensor *matrix) { return tn_sum(matrix, TN_LIST(1), false, TN_NO_DTYPE); }

// The weighted loss of each row, for a matrix of log probabilities.
static tn_tensor *negative_log_likelihood(const problem *self, tn_tensor *logarithms, double smoothing) {
  tn_tensor *chosen = of_each_class(tn_transpose(logarithms, 0, 1), self->numbers, self->is_counted);
  tn_tensor *losses =
      tn_multiply_no_nan(weighted(tn_widened(chosen), self->row_weights), tn_real_number(smoothing - 1));
  if (smoothing == 0) return losses;
  tn_tensor *all = tn_where(self->is_counted, row_sums(weighted(logarithms, self->weight)), tn_integer(0));
  return tn_subtract(losses, tn_multiply(all, tn_real_number(smoothing / (double)self->classes)));
}

tn_tensor *tn_nll_loss_compose(const tn_call *call) {
  const tn_nll_loss_options *options = call->options;
  problem self;
  if (take_input(&self, call) != TENSOR_OK || take_numbers(&self) != TENSOR_OK) return NULL;
  if (weigh_rows(&self, options->ignore_index) != TENSOR_OK) return NULL;
  return reduced(&self, negative_log_likelihood(&self, self.matrix, 0), options->reduction);
}

// ---- The primitive, which never stores the softmax ----

static tn_tensor *by_parts(const problem *self, const tn_cross_entropy_settings *settings) {
  return negative_log_likelihood(self, tn_log_softmax(tn_widened(self->matrix), 1), settings->smoothing);
}

tn_tensor *tn_fused_cross_entropy_define(tn_tensor *const *inputs, const void *options) {
  const tn_cross_entropy_settings *settings = options;
  problem self = {.classes = tn_size(inputs[0], 1), .matrix = inputs[0], .numbers = inputs[1], .weight = inputs[2]};
  if (weigh_rows(&self, settings->ignored) != TENSOR_OK) return NULL;
  tn_tensor *losses = by_parts(&self, settings);
  return settings->reduction == TN_LOSS_NONE ? losses : reduced(&self, losses, (int)settings->reduction);
}

// The rows' values as the kernels take them. A reduced loss stays one number.
static tn_tensor *as_column(tn_tensor *x) { return x && x->layout.rank ? tn_expand_dims(x, TN_LIST(1)) : x; }

tensor_status tn_fused_cross_entropy_forward(const tn_call *call, tn_outputs *outputs) {
  const tn_cross_entropy_settings *settings = call->options;
  tn_tensor *logits = call->inputs[0], *weight = call->inputs[2], **kept = outputs->kept;
  const tn_dtype working = tn_working_dtype(logits->dtype);
  const int64_t rows = tn_size(logits, 0);
  const bool is_reduced = settings->reduction != TN_LOSS_NONE;
  outputs->results[0] = tn_empty((tn_list){&rows, !is_reduced}, is_reduced ? logits->dtype : working, call->device);
  tn_tensor *classes = as_column(call->inputs[1]), *losses = as_column(outputs->results[0]);
  if (!classes || !losses || !(kept[0] = tn_empty(TN_LIST(rows, weight ? 3 : 2), working, call->device)) ||
      (settings->reduction == TN_LOSS_MEAN && !(kept[1] = tn_empty((tn_list){&rows, 0}, working, call->device)))) {
    return tn_failure();
  }
  return tn_run_fused(&(tn_fused_call){TN_FUSED_CROSS_ENTROPY,
                                       .inputs = {logits, classes, [TN_ENTROPY_WEIGHT] = weight},
                                       .outputs = {losses, kept[0], kept[1]}, settings, sizeof *settings});
}

tensor_status tn_fused_cross_entropy_backward(const tn_backward_call *call) {
  const tn_cross_entropy_settings *settings = call->options;
  tn_tensor *logits = call->inputs[0], *classes = as_column(call->inputs[1]), *grad = as_column(call->grad);
  if (!classes || !grad || !(call->input_grads[0] = tn_new_like(logits))) return tn_failure();
  tn_tensor *divisor = settings->reduction == TN_LOSS_MEAN ? call->kept[1] : NULL;
  return tn_run_fused(&(tn_fused_call){TN_FUSED_CROSS_ENTROPY_GRADIENT,
                                       .inputs = {logits, classes, call->kept[0], grad, call->inputs[2], divisor},
                                       .outputs = {call->input_grads[0]}, settings, sizeof *settings});
}

// ---- Cross entropy ----

// The primitive has no gradient for the weight.
static bool suits(const problem *self, tn_tensor *weight, const tn_cross_entropy_settings *settings) {
  tn_fused_call fused = {TN_FUSED_CROSS_ENTROPY, .inputs = {self->matrix, [TN_ENTROPY_WEIGHT] = weight},
                         .outputs = {self->matrix}, settings, sizeof *settings};
  return self->matrix->layout.count && !(weight && tn_is_recorded(weight)) && tn_fused_suits(&fused);
}

// A device's kernel may do all of it, or only find each row's loss with no weight.
static tn_tensor *of_numbers(problem *self, const tn_cross_entropy_settings *settings) {
  if (take_numbers(self) != TENSOR_OK) return NULL;
  if (suits(self, self->weight, settings)) {
    tn_tensor *losses = tn_fused_cross_entropy(self->matrix, self->numbers, self->weight ?: &tn_absent, settings);
    return settings->reduction == TN_LOSS_NONE ? reduced(self, losses, TN_LOSS_NONE) : losses;
  }
  if (weigh_rows(self, settings->ignored) != TENSOR_OK) return NULL;
  const tn_cross_entropy_settings each = {settings->ignored, settings->smoothing, TN_LOSS_NONE};
  const bool weighs_whole_rows = !self->weight || settings->smoothing == 0;
  tn_tensor *losses =
      weighs_whole_rows && suits(self, NULL, &each)
          ? weighted(tn_fused_cross_entropy(self->matrix, self->numbers, &tn_absent, &each), self->row_weights)
          : by_parts(self, settings);
  return reduced(self, losses, (int)settings->reduction);
}

static tn_tensor *of_probabilities(const problem *self, const tn_cross_entropy_settings *settings) {
  tn_tensor *target = self->call->inputs[1];
  if (tn_dtype_level(target->dtype) != 2) {
    return tn_fail_null(TENSOR_ERROR_DTYPE, "a target of the input's shape holds probabilities, and cannot be %s",
                        tn_dtype_name(target->dtype));
  }
  if (settings->ignored >= 0) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "ignore_index needs class numbers");
  target = tn_converted(as_matrix(self, target), tn_working_dtype(self->matrix->dtype), self->call->device);
  if (settings->smoothing > 0) {
    target = tn_add(tn_multiply(target, tn_real_number(1 - settings->smoothing)),
                    tn_real_number(settings->smoothing / (double)self->classes));
  }
  return tn_negative(
      row_sums(tn_multiply_no_nan(tn_log_softmax(tn_widened(self->matrix), 1), weighted(target, self->weight))));
}

tn_tensor *tn_cross_entropy_compose(const tn_call *call) {
  const tn_cross_entropy_options *options = call->options;
  tn_cross_entropy_settings settings = {options->ignore_index, options->label_smoothing, options->reduction};
  if (!(settings.smoothing >= 0 && settings.smoothing <= 1)) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "label_smoothing is %g, not from 0 to 1", settings.smoothing);
  }
  problem self;
  if (take_input(&self, call) != TENSOR_OK) return NULL;
  if (!tn_same_shape(&call->inputs[0]->layout, &call->inputs[1]->layout)) return of_numbers(&self, &settings);
  return reduced(&self, of_probabilities(&self, &settings), options->reduction);
}
