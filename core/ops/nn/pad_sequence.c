#include "core/base/arithmetic.h"
#include "core/dispatch/operands.h"
#include "core/ops/nn/shape_checks.h"

tn_tensor *tn_pad_sequence_compose(const tn_call *call) {
  const tn_pad_sequence_options *options = call->options;
  const tn_tensors sequences = options->sequences;
  tn_dtype dtype;
  tensor_device_t device;
  if (!sequences.length) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "there is no sequence to pad");
  if (tn_common_type(sequences, &dtype, &device) != TENSOR_OK) return NULL;

  tn_shape shape = tn_shape_of(&sequences.items[0]->layout);
  int64_t longest = 0;
  for (int32_t i = 0; i < sequences.length; i++) {
    const tn_tensor *each = sequences.items[i];
    shape.sizes[0] = each->layout.rank ? tn_size(each, 0) : 0;
    if (!each->layout.rank || !tn_has_shape(each, tn_sizes(&shape))) {
      return tn_fail_null(TENSOR_ERROR_SHAPE, "sequence %d is %s, and needs an axis of steps before the others of %s",
                          i, tn_describe(each).text, tn_describe(sequences.items[0]).text);
    }
    longest = tn_larger(longest, shape.sizes[0]);
  }
  shape.sizes[0] = longest;
  tn_shape_insert(&shape, !options->batch_first, sequences.length);
  tn_tensor *padded = tn_full(tn_sizes(&shape), tn_real_number(options->padding_value), dtype, device);
  const bool pads_left = options->padding_side == TN_PAD_SEQUENCE_PADDING_SIDE_LEFT;
  for (int32_t i = 0; i < sequences.length; i++) {
    const int64_t length = tn_size(sequences.items[i], 0), start = pads_left ? longest - length : 0;
    tn_tensor *place = tn_range(tn_select(padded, !options->batch_first, i), 0, start, start + length);
    if (tn_copy_into(place, sequences.items[i]) != TENSOR_OK) return NULL;
  }
  return padded;
}
