#include "core/tape/derivatives.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/dispatch/operands.h"
#include "core/quant/quantized.h"
#include "core/table/table.h"
#include "core/tape/backward.h"
#include "core/tape/leaf.h"
#include "core/tape/recording.h"

// An array of NULLs, which goes with the temporaries.
static tn_tensor **new_list(int64_t count) {
  int64_t bytes = tn_saturating_multiply(tn_larger(count, 1), sizeof(tn_tensor *));
  tn_layout layout = {.rank = 1, .count = bytes, .axes = {{bytes, 1}}};
  tn_tensor *room = tn_temporary(tn_tensor_on_host(&layout, TN_U8));
  return room ? memset(tn_data(room), 0, (size_t)bytes) : NULL;
}

static tensor_status check_real(const char *what, const tn_tensor *x) {
  if (!x->is_number && !x->block_type && tn_is_inexact(x->dtype) && !tn_is_complex(x->dtype)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_DTYPE, "%s is a tensor of reals, not %s", what,
                 x->is_number ? "a plain number" : tn_public_dtype_name(x));
}

static tensor_status check_operands(tn_tensor *output, tn_tensors inputs, uint32_t flags) {
  TN_TRY(check_real("the output", output));
  for (int32_t i = 0; i < inputs.length; i++) {
    TN_TRY(check_real("an input", inputs.items[i]));
    if (tn_requires_grad(inputs.items[i])) continue;
    return tn_fail(TENSOR_ERROR_TAPE, "input %d, %s, does not require a gradient", i,
                   tn_describe(inputs.items[i]).text);
  }
  if (tn_requires_grad(output) || flags & TAPE_ALLOW_UNUSED) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_TAPE, "the output %s depends on no input", tn_describe(output).text);
}

static tn_tensor *zeros_like(tn_tensor *x) { return tn_zeros_like(x, TN_NO_DTYPE, TENSOR_SAME_DEVICE); }

// The gradients for an upstream one, where NULL stands for zeros.
static tensor_status pull_back(tn_tensor *output, tn_tensor *upstream, tn_tensors inputs, uint32_t flags,
                               tn_tensor **grads) {
  memset(grads, 0, (size_t)inputs.length * sizeof(tn_tensor *));
  if (!tn_requires_grad(output)) return TENSOR_OK;
  return tn_backward_to(&(tn_pass_request){{&output, 1}, &upstream, flags | TAPE_KEEP}, inputs, grads);
}

// ---- Jacobians ----

// Puts a reference to each input's row for one element of the output in `rows`, which has a column for each element.
static tensor_status find_rows(tn_tensor *output, int64_t element, tn_tensors inputs, uint32_t flags,
                               tn_tensor **rows) {
  tn_shape shape = tn_shape_of(&output->layout);
  tn_tensor **grads = new_list(inputs.length);
  tn_tensor *unit =
      tn_reshape(tn_eye(1, output->layout.count, element, output->dtype, tn_device(output)), tn_sizes(&shape));
  TN_TRY(grads && unit ? pull_back(output, unit, inputs, flags, grads) : tn_failure());
  for (int32_t i = 0; i < inputs.length; i++) {
    tn_tensor **row = &rows[i * output->layout.count + element];
    if (!(*row = tn_retain(grads[i] ?: zeros_like(inputs.items[i])))) return tn_failure();
  }
  return TENSOR_OK;
}

static tn_tensor *joined(const tn_tensor *output, const tn_tensor *input, tn_tensor **rows) {
  int64_t sizes[2 * TENSOR_MAX_RANK];
  tn_list shape = {sizes, 0};
  for (int axis = 0; axis < output->layout.rank; axis++) sizes[shape.length++] = output->layout.axes[axis].size;
  for (int axis = 0; axis < input->layout.rank; axis++) sizes[shape.length++] = input->layout.axes[axis].size;
  if (!output->layout.count || !input->layout.count) return tn_zeros(shape, input->dtype, tn_device(input));
  return tn_reshape(tn_stack((tn_tensors){rows, (int32_t)output->layout.count}, 0), shape);
}

static tensor_status check_sizes(const tn_tensor *output, tn_tensors inputs) {
  for (int32_t i = 0; i < inputs.length; i++) {
    const tn_layout *input = &inputs.items[i]->layout;
    bool is_vast = output->layout.count > INT32_MAX || tn_saturating_multiply(output->layout.count, input->count) >> 40;
    if (!is_vast && output->layout.rank + input->rank <= TENSOR_MAX_RANK) continue;
    return tn_fail(TENSOR_ERROR_SHAPE, "the derivative of %s by %s has too many %s", tn_describe(output).text,
                   tn_describe(inputs.items[i]).text, is_vast ? "elements" : "axes");
  }
  return TENSOR_OK;
}

static tensor_status jacobian(tn_tensor *output, tn_tensors inputs, uint32_t flags, tn_tensor **results) {
  TN_TRY(check_sizes(output, inputs));
  int64_t count = output->layout.count;
  tn_tensor **rows = new_list(count * inputs.length);
  if (!rows) return TENSOR_ERROR_MEMORY;
  tensor_status status = TENSOR_OK;
  for (int64_t element = 0; element < count && inputs.length && status == TENSOR_OK; element++) {
    size_t watermark = tn_temporaries_watermark();
    status = find_rows(output, element, inputs, flags, rows);
    tn_temporaries_release(watermark);
  }
  for (int32_t i = 0; i < inputs.length && status == TENSOR_OK; i++) {
    if (!(results[i] = joined(output, inputs.items[i], rows + i * count))) status = tn_failure();
  }
  for (int64_t i = 0; i < count * inputs.length; i++) tn_release(rows[i]);
  return status;
}

static tensor_status hessian(tn_tensor *output, tn_tensors inputs, uint32_t flags, tn_tensor **results) {
  if (output->layout.count != 1)
    return tn_fail(TENSOR_ERROR_SHAPE, "the output %s is not one number", tn_describe(output).text);
  tn_tensor **grads = new_list(inputs.length);
  TN_TRY(grads ? pull_back(output, NULL, inputs, flags | TAPE_RECORD, grads) : TENSOR_ERROR_MEMORY);
  for (int32_t i = 0; i < inputs.length; i++, results += inputs.length) {
    tn_tensor *grad = grads[i] ?: zeros_like(inputs.items[i]);
    TN_TRY(grad ? jacobian(grad, inputs, flags | TAPE_ALLOW_UNUSED, results) : tn_failure());
  }
  return TENSOR_OK;
}

// ---- Products with tangents ----

static tensor_status check_tangents(tn_tensors inputs, tn_tensors tangents) {
  if (inputs.length != tangents.length)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "%d inputs have %d tangents", inputs.length, tangents.length);
  for (int32_t i = 0; i < inputs.length; i++) {
    TN_TRY(check_real("a tangent", tangents.items[i]));
    TN_TRY(tn_check_same_device(tn_device(inputs.items[i]), tn_device(tangents.items[i])));
    if (tn_same_shape(&inputs.items[i]->layout, &tangents.items[i]->layout)) continue;
    return tn_fail(TENSOR_ERROR_SHAPE, "input %d is %s, but its tangent is %s", i, tn_describe(inputs.items[i]).text,
                   tn_describe(tangents.items[i]).text);
  }
  return TENSOR_OK;
}

// The gradient is linear in the upstream one, so its own gradient by that is the product.
static tensor_status jvp(tn_tensor *output, tn_tensors inputs, tn_tensors tangents, uint32_t flags,
                         tn_tensor **result) {
  tn_tensor *upstream = zeros_like(output), **grads = new_list(2 * (int64_t)inputs.length);
  TN_TRY(upstream && grads ? tn_set_requires_grad(upstream, true) : tn_failure());
  TN_TRY(pull_back(output, upstream, inputs, flags | TAPE_RECORD, grads));
  tn_pass_request request = {{grads, 0}, grads + inputs.length, flags | TAPE_KEEP | TAPE_ALLOW_UNUSED};
  for (int32_t i = 0; i < inputs.length; i++) {
    if (!grads[i] || !tn_requires_grad(grads[i])) continue;
    grads[inputs.length + request.outputs.length] = tangents.items[i];
    grads[request.outputs.length++] = grads[i];
  }
  *result = NULL;
  if (request.outputs.length) TN_TRY(tn_backward_to(&request, (tn_tensors){&upstream, 1}, result));
  return *result || (*result = zeros_like(output)) ? TENSOR_OK : tn_failure();
}

// ---- Recording them ----

// What has no history gets none, so the tape can record throughout, even if it was paused.
#define WHILE_RECORDING(work)                                           \
  __extension__({                                                       \
    tn_tape *tape = tn_recording_state()->innermost, before = *tape;    \
    tape->pauses = 0;                                                   \
    tensor_status outcome = (work);                                     \
    if ((tape = tn_tape_find(before.id))) tape->pauses = before.pauses; \
    outcome;                                                            \
  })

tensor_status tn_jacobian(tn_tensor *output, tn_tensors inputs, uint32_t flags, tn_tensor **results) {
  return check_operands(output, inputs, flags) ?: WHILE_RECORDING(jacobian(output, inputs, flags, results));
}

tensor_status tn_hessian(tn_tensor *output, tn_tensors inputs, uint32_t flags, tn_tensor **results) {
  return check_operands(output, inputs, flags) ?: WHILE_RECORDING(hessian(output, inputs, flags, results));
}

tensor_status tn_jvp(tn_tensor *output, tn_tensors inputs, tn_tensors tangents, uint32_t flags, tn_tensor **result) {
  TN_TRY(check_operands(output, inputs, flags));
  return check_tangents(inputs, tangents) ?: WHILE_RECORDING(jvp(output, inputs, tangents, flags, result));
}
