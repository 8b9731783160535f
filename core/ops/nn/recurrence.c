#include "core/ops/nn/recurrence.h"

#include "core/dispatch/fused_call.h"
#include "core/dispatch/pointwise.h"
#include "core/dispatch/promotion.h"
#include "core/kernels/positions.h"
#include "core/ops/index/gather.h"

// The inputs of the primitive.
enum { X, WEIGHT_IH, WEIGHT_HH, BIAS_IH, BIAS_HH, H, C, LENGTHS };

static tn_tensor *or_absent(tn_tensor *x) { return x ?: &tn_absent; }

// ---- Lengths ----

tn_tensor *tn_checked_lengths(tn_tensor *lengths, const tn_tensor *x) {
  if (tn_dtype_level(lengths->dtype) != 1) {
    return tn_fail_null(TENSOR_ERROR_DTYPE, "the lengths are %s, not integers", tn_dtype_name(lengths->dtype));
  }
  if (lengths->layout.rank > 1 || lengths->layout.count != tn_size(x, 1)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the lengths %s are not one for each of the %" PRId64 " sequences",
                        tn_describe(lengths).text, tn_size(x, 1));
  }
  lengths = tn_copy(tn_flattened(tn_as_positions(lengths, TENSOR_CPU)));
  if (!lengths) return NULL;
  const bool is_readable = tn_device(lengths) == TENSOR_CPU && !tn_is_deferred(lengths);
  if (is_readable && tn_check_lengths((const int64_t *)tn_data(lengths), tn_size(x, 1), tn_size(x, 0)) != TENSOR_OK)
    return NULL;
  return tn_to_device(lengths, tn_device(x));
}

// [steps, batch, 1]
static tn_tensor *is_within(tn_tensor *lengths, int64_t steps) {
  tn_tensor *positions = tn_reshape(tn_counting(steps, tn_device(lengths)), TN_LIST(steps, 1, 1));
  return tn_less(positions, tn_expand_dims(lengths, TN_LIST(1)));
}

tn_tensor *tn_cleared_past(tn_tensor *lengths, tn_tensor *x) {
  return lengths && x ? tn_where(is_within(lengths, tn_size(x, 0)), x, tn_integer(0)) : x;
}

// Lengths that the host cannot read are checked as positions are, when the device or the graph comes to them.
static tn_tensor *checked_late(tn_tensor *lengths, int64_t steps) {
  if (tn_device(lengths) == TENSOR_CPU && !tn_is_deferred(lengths)) return lengths;
  tn_tensor *is_bad = tn_logical_or(tn_less(lengths, tn_integer(0)), tn_greater(lengths, tn_integer(steps)));
  return tn_take(tn_counting(steps + 1, tn_device(lengths)), tn_where(is_bad, tn_integer(TN_BAD_LENGTH), lengths), 0);
}

// ---- By parts ----

static tn_tensor *activated(const tn_direction *direction, tn_activation_role role, tn_tensor *x) {
  const tn_cell_variant *variant = &direction->variant;
  if (variant->activate) return variant->activate(variant->context, role, x);
  return role == TN_OF_GATES ? tn_sigmoid(x) : direction->settings.cell == TN_CELL_RELU ? tn_relu(x) : tn_tanh(x);
}

// Some gates of x, along an axis.
static tn_tensor *gates_of(const tn_direction *direction, tn_tensor *x, int64_t axis, int64_t first, int64_t end) {
  const int64_t hidden = tn_size(direction->weight_hh, 0) / tn_gate_count(direction->settings.cell);
  return x == &tn_absent ? x : tn_range(x, axis, first * hidden, end * hidden);
}

// An LSTM's gate, which may look at c.
static tn_tensor *lstm_gate(const tn_direction *direction, tn_tensor *sums, int gate, tn_tensor *c) {
  tn_tensor *sum = gates_of(direction, sums, 1, gate, gate + 1), *peepholes = direction->variant.peepholes;
  if (peepholes) sum = tn_add(sum, tn_multiply(tn_select(peepholes, 0, gate == 3 ? 2 : gate), c));
  return activated(direction, TN_OF_GATES, sum);
}

static tn_hidden_state lstm_step(const tn_direction *direction, tn_tensor *sums, tn_tensor *c) {
  const tn_cell_variant *variant = &direction->variant;
  tn_tensor *input = lstm_gate(direction, sums, 0, c);
  tn_tensor *forget = variant->couples_gates ? tn_subtract(tn_integer(1), input) : lstm_gate(direction, sums, 1, c);
  tn_tensor *candidate = activated(direction, TN_OF_CANDIDATE, gates_of(direction, sums, 1, 2, 3));
  c = tn_add(tn_multiply(forget, c), tn_multiply(input, candidate));
  tn_tensor *h = tn_multiply(lstm_gate(direction, sums, 3, c), activated(direction, TN_OF_CELL, c));
  return (tn_hidden_state){variant->weight_hr ? tn_linear(h, variant->weight_hr, &tn_absent) : h, c};
}

static tn_tensor *hidden_product(const tn_direction *direction, tn_tensor *h, int64_t first, int64_t end) {
  return tn_linear(h, gates_of(direction, direction->weight_hh, 0, first, end),
                   gates_of(direction, or_absent(direction->bias_hh), 0, first, end));
}

static tn_tensor *gru_step(const tn_direction *direction, tn_tensor *p, tn_tensor *h) {
  const bool resets_first = direction->variant.resets_first;
  tn_tensor *q = resets_first ? hidden_product(direction, h, 0, 2)
                              : tn_linear(h, direction->weight_hh, or_absent(direction->bias_hh));
  tn_tensor *gates = tn_add(gates_of(direction, p, 1, 0, 2), gates_of(direction, q, 1, 0, 2));
  gates = activated(direction, TN_OF_GATES, gates);
  tn_tensor *r = gates_of(direction, gates, 1, 0, 1), *z = gates_of(direction, gates, 1, 1, 2);
  tn_tensor *reset = resets_first ? hidden_product(direction, tn_multiply(r, h), 2, 3)
                                  : tn_multiply(r, gates_of(direction, q, 1, 2, 3));
  tn_tensor *n = activated(direction, TN_OF_CANDIDATE, tn_add(gates_of(direction, p, 1, 2, 3), reset));
  return tn_add(n, tn_multiply(z, tn_subtract(h, n)));
}

static tn_hidden_state next_state(const tn_direction *direction, tn_tensor *p, tn_hidden_state state) {
  if (direction->settings.cell == TN_CELL_GRU) return (tn_hidden_state){gru_step(direction, p, state.h), NULL};
  tn_tensor *sums = tn_add(p, tn_linear(state.h, direction->weight_hh, or_absent(direction->bias_hh)));
  if (direction->settings.cell == TN_CELL_LSTM) return lstm_step(direction, sums, state.c);
  return (tn_hidden_state){activated(direction, TN_OF_CANDIDATE, sums), NULL};
}

// Writes a step's output, and moves the state on. `is_active` is NULL without lengths.
static tensor_status take_step(const tn_direction *direction, int64_t step, tn_tensor *projection, tn_tensor *is_active,
                               tn_hidden_state *state, tn_tensor *outputs) {
  tn_hidden_state next = next_state(direction, tn_select(projection, 0, step), *state);
  tn_tensor *output = next.h;
  if (is_active) {
    is_active = tn_select(is_active, 0, step);
    output = tn_where(is_active, next.h, tn_integer(0));
    next = (tn_hidden_state){tn_where(is_active, next.h, state->h),
                             state->c ? tn_where(is_active, next.c, state->c) : NULL};
  }
  if (!next.h || (state->c && !next.c)) return tn_failure();
  *state = next;
  return tn_copy_into(tn_select(outputs, 0, step), output);
}

static tn_tensor *by_parts(const tn_direction *direction, tn_tensor *x, tn_tensor *lengths, tn_hidden_state *state) {
  const int64_t steps = tn_size(x, 0), batch = tn_size(x, 1), size = tn_size(direction->weight_hh, 1);
  const tn_dtype dtype = direction->weight_hh->dtype;
  const bool has_c = direction->settings.cell == TN_CELL_LSTM;
  tn_tensor *projection = tn_widened(tn_linear(x, direction->weight_ih, &tn_absent)), *is_active = NULL;
  if (direction->bias_ih) projection = tn_add(projection, direction->bias_ih);
  if (lengths && (!(lengths = checked_late(lengths, steps)) || !(is_active = is_within(lengths, steps)))) return NULL;
  if (!state->h) state->h = tn_zeros(TN_LIST(batch, size), dtype, tn_device(x));
  if (has_c && !state->c)
    state->c = tn_zeros(TN_LIST(batch, tn_size(direction->weight_hh, 0) / 4), dtype, tn_device(x));
  tn_tensor *outputs = tn_empty(TN_LIST(steps, batch, size), dtype, tn_device(x));
  if (!projection || !state->h || (has_c && !state->c) || !outputs) return NULL;

  const size_t watermark = tn_temporaries_watermark();
  for (int64_t turn = 0; turn < steps && outputs->layout.count; turn++) {
    const int64_t step = direction->settings.is_reversed ? steps - 1 - turn : turn;
    if (take_step(direction, step, projection, is_active, state, outputs) != TENSOR_OK) return NULL;
    tn_tensor *h = tn_retain(state->h), *c = tn_retain(state->c);
    tn_temporaries_release(watermark);
    *state = (tn_hidden_state){tn_temporary(h), tn_temporary(c)};
    if (!state->h || (has_c && !state->c)) return NULL;
  }
  return outputs;
}

// ---- With a fused kernel ----

tn_tensor *tn_recurrence_define(tn_tensor *const *inputs, const void *options) {
  const tn_direction direction = {*(const tn_recurrence_settings *)options,
                                  inputs[WEIGHT_IH],
                                  inputs[WEIGHT_HH],
                                  inputs[BIAS_IH],
                                  inputs[BIAS_HH],
                                  {0}};
  tn_hidden_state state = {inputs[H], inputs[C]};
  tn_tensor *parts[3] = {by_parts(&direction, inputs[X], inputs[LENGTHS], &state)};
  if (!parts[0] || !(parts[1] = tn_expand_dims(state.h, TN_LIST(0)))) return NULL;
  if (state.c && !(parts[2] = tn_expand_dims(state.c, TN_LIST(0)))) return NULL;
  return tn_concat((tn_tensors){parts, state.c ? 3 : 2}, 0);
}

// Puts a row-major form of an operand in its place, unless it is absent.
static tensor_status pass(tn_tensor *operand, const tn_tensor **place) {
  return !operand || (*place = tn_contiguous(operand)) ? TENSOR_OK : tn_failure();
}

// Uninitialised, with `count` places of [batch, width].
static tn_tensor *new_places(tn_tensor *const *inputs, int64_t count, int64_t width) {
  return tn_empty(TN_LIST(count, tn_size(inputs[X], 1), width), inputs[WEIGHT_HH]->dtype, tn_device(inputs[X]));
}

tensor_status tn_recurrence_forward(const tn_call *call, tn_outputs *outputs) {
  tn_tensor *const *inputs = call->inputs;
  const tn_cell cell = ((const tn_recurrence_settings *)call->options)->cell;
  const int64_t steps = tn_size(inputs[X], 0), hidden = tn_size(inputs[WEIGHT_HH], 1);
  tn_tensor *projection = tn_widened(tn_linear(inputs[X], inputs[WEIGHT_IH], &tn_absent));
  tn_fused_call fused = {TN_FUSED_RECURRENCE, .inputs[TN_RECURRENCE_PROJECTION] = projection, .settings = call->options,
                         sizeof(tn_recurrence_settings)};
  if (!projection) return tn_failure();
  TN_TRY(pass(inputs[WEIGHT_HH], &fused.inputs[TN_RECURRENCE_WEIGHT]));
  TN_TRY(pass(inputs[LENGTHS], &fused.inputs[TN_RECURRENCE_LENGTHS]));
  for (int i = BIAS_IH; i <= C; i++) TN_TRY(pass(inputs[i], &fused.inputs[TN_RECURRENCE_BIAS_IH + i - BIAS_IH]));
  fused.outputs[0] = outputs->results[0] = new_places(inputs, steps + 1 + (cell == TN_CELL_LSTM), hidden);
  if (!fused.outputs[0]) return tn_failure();
  for (int i = 0; outputs->is_recorded && i < (tn_gate_count(cell) > 1 ? 3 : 2); i++) {
    // A graph plans its own memory.
    outputs->kept[i] = i                   ? new_places(inputs, steps + 1, hidden)
                       : tn_deferral_now() ? new_places(inputs, steps, tn_size(projection, 2))
                                           : projection;
    if (!(fused.outputs[TN_RECURRENCE_GATES + i] = outputs->kept[i])) return tn_failure();
  }
  return tn_run_fused(&fused);
}

// With a row for each step of each sequence.
static tn_tensor *as_rows(tn_tensor *x) { return tn_flatten(x, 0, 1); }

static tn_tensor *weight_gradient(tn_tensor *grad, tn_tensor *x) {
  return tn_matmul(tn_transpose(as_rows(grad), 0, 1), as_rows(x));
}

tensor_status tn_recurrence_backward(const tn_backward_call *call) {
  tn_tensor *const *inputs = call->inputs, **grads = call->input_grads;
  const tn_recurrence_settings *settings = call->options;
  const int64_t steps = tn_size(inputs[X], 0), width = tn_size(inputs[WEIGHT_HH], 0);
  const bool is_gru = settings->cell == TN_CELL_GRU, *is_needed = call->is_needed;
  tn_tensor *dp = new_places(inputs, steps, width), *dq = is_gru ? new_places(inputs, steps, width) : dp;
  tn_tensor *dstates = new_places(inputs, 1 + (settings->cell == TN_CELL_LSTM), tn_size(inputs[WEIGHT_HH], 1));
  if (!dp || !dq || !dstates) return tn_failure();
  tn_fused_call fused = {TN_FUSED_RECURRENCE_GRADIENTS, .outputs = {dp, is_gru ? dq : NULL, dstates}, settings,
                         sizeof *settings};
  TN_TRY(pass(inputs[WEIGHT_HH], &fused.inputs[TN_RECURRENCE_WEIGHT]));
  TN_TRY(pass(inputs[LENGTHS], &fused.inputs[TN_RECURRENCE_LENGTHS]));
  TN_TRY(pass(call->grad, &fused.inputs[TN_RECURRENCE_KEPT]));
  for (int i = 0; i < TN_MAX_KEPT; i++) fused.inputs[TN_RECURRENCE_KEPT + TN_RECURRENCE_GATES + i] = call->kept[i];
  TN_TRY(tn_run_fused(&fused));

  tn_tensor *narrow = tn_converted(dp, inputs[X]->dtype, tn_device(dp));
  if (is_needed[X]) grads[X] = tn_matmul(narrow, inputs[WEIGHT_IH]);
  if (is_needed[WEIGHT_IH]) grads[WEIGHT_IH] = weight_gradient(narrow, inputs[X]);
  if (is_needed[WEIGHT_HH]) {
    tn_tensor *states = call->kept[TN_RECURRENCE_STATES - TN_RECURRENCE_GATES];
    grads[WEIGHT_HH] = weight_gradient(dq, tn_range(states, 0, settings->is_reversed, steps + settings->is_reversed));
  }
  if (is_needed[BIAS_IH]) grads[BIAS_IH] = tn_sum(dp, TN_LIST(0, 1), false, TN_NO_DTYPE);
  if (is_needed[BIAS_HH]) {
    grads[BIAS_HH] =
        dq == dp && grads[BIAS_IH] ? tn_copy(grads[BIAS_IH]) : tn_sum(dq, TN_LIST(0, 1), false, TN_NO_DTYPE);
  }
  for (int i = H; i <= C; i++) grads[i] = is_needed[i] ? tn_select(dstates, 0, i - H) : NULL;
  for (int i = X; i <= C; i++) {
    if (is_needed[i] && !grads[i]) return tn_failure();
  }
  return TENSOR_OK;
}

static bool can_fuse(const tn_direction *direction, tn_tensor *x) {
  const tn_cell_variant *variant = &direction->variant;
  if (variant->weight_hr || variant->peepholes || variant->couples_gates || variant->resets_first) return false;
  // x stands in for its projection.
  const tn_fused_call fused = {
      TN_FUSED_RECURRENCE, .inputs = {[TN_RECURRENCE_WEIGHT] = direction->weight_hh, [TN_RECURRENCE_PROJECTION] = x},
      .outputs = {x}, &direction->settings, sizeof direction->settings};
  return !variant->activate && x->layout.count && direction->weight_hh->layout.count && tn_fused_suits(&fused);
}

tn_tensor *tn_run_direction(const tn_direction *direction, tn_tensor *x, tn_tensor *lengths, tn_hidden_state *state) {
  if (!x) return NULL;
  // Rounding the state at each step would lose what it adds up, so only the inputs' product is taken in half floats.
  tn_direction wide = *direction;
  tn_tensor **operands[] = {&wide.weight_hh,         &wide.bias_ih, &wide.bias_hh, &wide.variant.weight_hr,
                            &wide.variant.peepholes, &state->h,     &state->c};
  for (size_t i = 0; i < sizeof operands / sizeof *operands; i++) {
    if (*operands[i] && !(*operands[i] = tn_converted(*operands[i], tn_working_dtype(x->dtype), tn_device(x))))
      return NULL;
  }
  if (!(wide.weight_ih = tn_converted(wide.weight_ih, x->dtype, tn_device(x)))) return NULL;
  if (!can_fuse(&wide, x)) return by_parts(&wide, x, lengths, state);

  const int64_t steps = tn_size(x, 0);
  tn_tensor *results =
      tn_recurrence(x, wide.weight_ih, wide.weight_hh, or_absent(wide.bias_ih), or_absent(wide.bias_hh),
                    or_absent(state->h), or_absent(state->c), or_absent(lengths), &wide.settings);
  if (!(state->h = tn_select(results, 0, steps))) return NULL;
  if (wide.settings.cell == TN_CELL_LSTM && !(state->c = tn_select(results, 0, steps + 1))) return NULL;
  return tn_range(results, 0, 0, steps);
}
