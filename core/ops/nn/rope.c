// Rotary position embedding. The table of cosines and sines is found apart, so a graph computes it once for all
// the layers that share their positions.
#include <inttypes.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/dispatch/pointwise.h"
#include "core/kernels/rope.h"
#include "core/ops/nn/last_axes.h"

static tn_tensor *side_by_side(tn_tensor *left, tn_tensor *right, bool interleaves) {
  if (!left || !right) return NULL;
  tn_tensors both = {(tn_tensor *[]){left, right}, 2};
  return interleaves ? tn_flatten(tn_stack(both, -1), -2, -1) : tn_concat(both, -1);
}

static tn_tensor *rope_by_parts(tn_tensor *const *inputs, const tn_rope_settings *settings) {
  tn_tensor *x = inputs[TN_ROPE_X], *cosines = inputs[TN_ROPE_COSINES], *sines = inputs[TN_ROPE_SINES];
  int64_t pairs = settings->pairs, width = 2 * pairs;
  if (settings->is_inverse) sines = tn_negative(sines);
  tn_tensor *a = settings->is_interleaved ? tn_slice(x, -1, 0, width, 2) : tn_range(x, -1, 0, pairs);
  tn_tensor *b = settings->is_interleaved ? tn_slice(x, -1, 1, width, 2) : tn_range(x, -1, pairs, width);
  tn_tensor *y = side_by_side(tn_subtract(tn_multiply(a, cosines), tn_multiply(b, sines)),
                              tn_add(tn_multiply(b, cosines), tn_multiply(a, sines)), settings->is_interleaved);
  return width < tn_last_size(x, -1) ? side_by_side(y, tn_widened(tn_range(x, -1, width, TENSOR_NO_BOUND)), false) : y;
}

// ---- The same as a primitive, whose gradient is its inverse and so needs only the table ----

tensor_status tn_rope_rule(tn_call *call) {
  const tn_tensor *x = call->inputs[TN_ROPE_X];
  call->dtype = x->dtype;
  return tn_layout_rows_like(&call->layout, x, tn_last_size(x, -1));
}

tensor_status tn_rope_run(const tn_call *call, tn_tensor *result) {
  tn_fused_call fused = {TN_FUSED_ROPE, .outputs = {result}, call->options, sizeof(tn_rope_settings)};
  for (int i = 0; i < TN_ROPE_INPUTS; i++) fused.inputs[i] = call->inputs[i];
  if (tn_fused_suits(&fused)) return tn_run_fused(&fused);
  return tn_copy_into(result, rope_by_parts(call->inputs, call->options));
}

tensor_status tn_rope_backward(const tn_backward_call *call) {
  tn_rope_settings settings = *(const tn_rope_settings *)call->options;
  settings.is_inverse = !settings.is_inverse;
  *call->input_grads = tn_rope(call->grad, call->inputs[TN_ROPE_COSINES], call->inputs[TN_ROPE_SINES], &settings);
  return *call->input_grads ? TENSOR_OK : tn_failure();
}

// ---- The angles ----

// Unlike tn_counting, it writes no tensor in parts, so a graph can tell that two calls give the same.
static tn_tensor *from_zero(int64_t count, tensor_device_t device) {
  return tn_subtract(tn_cumulative_sum(tn_ones(TN_LIST(count), TN_F64, device), 0, false, TN_F64), tn_integer(1));
}

static tensor_status check_positions(const tn_tensor *x, const tn_tensor *positions) {
  if (positions == &tn_absent) {
    if (x->layout.rank > 1) return TENSOR_OK;
    return tn_fail(TENSOR_ERROR_SHAPE, "%s has no axis of tokens, so it needs positions", tn_describe(x).text);
  }
  if (tn_is_complex(positions->dtype)) return tn_fail(TENSOR_ERROR_DTYPE, "the positions are complex");
  tn_layout tokens;
  tn_layout_copy(&tokens, &x->layout);
  tokens.rank--;
  if (tn_broadcasts_to(&positions->layout, &tokens)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the positions %s do not broadcast to %s without its last axis",
                 tn_describe(positions).text, tn_describe(x).text);
}

static tensor_status check_frequencies(const tn_tensor *given, double base, int64_t pairs) {
  if (given == &tn_absent)
    return base > 0 ? TENSOR_OK : tn_fail(TENSOR_ERROR_ARGUMENT, "the base %g is not positive", base);
  if (given->layout.rank != 1 || tn_size(given, 0) != pairs) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the frequencies %s are not one for each of %" PRId64 " pairs",
                   tn_describe(given).text, pairs);
  }
  return tn_is_complex(given->dtype) ? tn_fail(TENSOR_ERROR_DTYPE, "the frequencies are complex") : TENSOR_OK;
}

// The angles are float64, since in float32 one of thousands would have lost its last four digits.
static void table_by_parts(const tn_call *call, double base, int64_t pairs, tn_tensor **table) {
  tn_tensor *x = call->inputs[0], *positions = call->inputs[1], *frequencies = call->inputs[2];
  positions = positions == &tn_absent ? from_zero(tn_last_size(x, -2), call->device)
                                      : tn_converted(positions, TN_F64, call->device);
  if (frequencies == &tn_absent) {
    frequencies = tn_pow(tn_real_number(base), tn_divide(from_zero(pairs, call->device), tn_integer(-pairs)));
  }
  tn_tensor *angles = tn_multiply(tn_expand_dims(positions, TN_LIST(-1)), frequencies);
  table[0] = tn_converted(tn_cos(angles), tn_working_dtype(x->dtype), call->device);
  table[1] = tn_converted(tn_sin(angles), tn_working_dtype(x->dtype), call->device);
}

// Finds the cosines and the sines. After a failure one is NULL.
static void find_table(const tn_call *call, double base, int64_t pairs, tn_tensor **table) {
  tn_tensor *x = call->inputs[0], *positions = call->inputs[1], *frequencies = call->inputs[2];
  tn_fused_call fused = {TN_FUSED_ROPE_TABLE, .outputs = {x}, &base, sizeof base};
  if (!pairs || !x->layout.count || tn_is_recorded(positions) || tn_is_recorded(frequencies) ||
      !tn_fused_suits(&fused)) {
    table_by_parts(call, base, pairs, table);
    return;
  }
  // The copies are this call's own, so they need no lock.
  for (int i = 0; i < 2; i++) {
    tn_tensor *given = call->inputs[1 + i], *copy;
    if (given == &tn_absent) continue;
    tn_shape shape = tn_shape_of(&given->layout);
    fused.inputs[i] = copy = tn_empty(tn_sizes(&shape), TN_F64, call->device);
    if (tn_copy_into(copy, given) != TENSOR_OK) return;
  }
  tn_shape shape = positions == &tn_absent ? (tn_shape){1, {tn_last_size(x, -2)}} : tn_shape_of(&positions->layout);
  tn_shape_insert(&shape, shape.rank, pairs);
  for (int i = 0; i < 2; i++)
    fused.outputs[i] = table[i] = tn_empty(tn_sizes(&shape), tn_working_dtype(x->dtype), call->device);
  if (table[0] && table[1] && tn_run_fused(&fused) != TENSOR_OK) table[0] = NULL;
}

tn_tensor *tn_rotary_embedding_compose(const tn_call *call) {
  const tn_rotary_embedding_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  int64_t width = options->width == TENSOR_NO_BOUND ? tn_last_size(x, -1) : options->width;
  if (x->layout.rank == 0 || width < 0 || width % 2 || width > tn_last_size(x, -1)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "a width of %" PRId64 " is not made of pairs along the last axis of %s",
                        width, tn_describe(x).text);
  }
  if (check_positions(x, call->inputs[1]) != TENSOR_OK ||
      check_frequencies(call->inputs[2], options->base, width / 2) != TENSOR_OK)
    return NULL;
  tn_tensor *table[2] = {0};
  find_table(call, options->base, width / 2, table);
  tn_tensor *cosines = table[0], *sines = table[1];
  if (!cosines || !sines) return NULL;
  tn_rope_settings settings = {width / 2, options->style == TN_ROTARY_EMBEDDING_STYLE_INTERLEAVED, false};
  if (!tn_is_recorded(cosines)) return tn_rope(x, cosines, sines, &settings);
  return tn_converted(rope_by_parts((tn_tensor *[]){x, cosines, sines}, &settings), x->dtype, call->device);
}
