#include "core/models/onnx/operators/windows.h"

static tn_onnx_auto_pad auto_pad_of(tn_onnx_call *call) {
  if (!*tn_onnx_text(call, "auto_pad", "")) return TN_ONNX_EXPLICIT_PADS;
  return (tn_onnx_auto_pad)tn_onnx_choice(call, "auto_pad", "NOTSET, VALID, SAME_UPPER, SAME_LOWER");
}

void tn_onnx_check_sliding(tn_onnx_call *call) {
  auto_pad_of(call);
  int count = tn_onnx_integers(call, "kernel_shape").length;
  if (count > TN_SPATIAL_AXES) tn_onnx_refuse(call, "%d spatial axes", count);
}

tensor_status tn_onnx_spatial_list(tn_onnx_call *call, const char *name, int count, int64_t least, int64_t *values) {
  tn_list list = tn_onnx_integers(call, name);
  bool fits = !list.length || list.length == count;
  for (int i = 0; i < count; i++) {
    values[i] = i < list.length ? list.items[i] : least;
    fits &= values[i] >= least && values[i] <= INT32_MAX;
  }
  if (fits) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "%s is %s, and needs %d numbers from %" PRId64 " to 2^31 - 1", name,
                 tn_list_text(list).text, count, least);
}

static tensor_status read_taps(tn_onnx_call *call, const tn_tensor *weight, tn_onnx_sliding *self) {
  TN_TRY(tn_onnx_spatial_list(call, "kernel_shape", self->count, 1, self->taps));
  bool is_stated = tn_onnx_integers(call, "kernel_shape").length;
  if (!weight) return is_stated ? TENSOR_OK : tn_fail(TENSOR_ERROR_ARGUMENT, "it needs the attribute kernel_shape");
  TN_TRY(tn_onnx_check_rank(weight, "weight", self->count + 2, self->count + 2));
  for (int axis = 0; axis < self->count; axis++) {
    int64_t taps = tn_size(weight, 2 + axis);
    if (taps < 1 || taps > INT32_MAX || (is_stated && taps != self->taps[axis])) {
      return tn_fail(TENSOR_ERROR_SHAPE, "the weight %s does not fit the kernel's shape", tn_describe(weight).text);
    }
    self->taps[axis] = taps;
  }
  return TENSOR_OK;
}

tensor_status tn_onnx_read_sliding(tn_onnx_call *call, const tn_tensor *weight, tn_onnx_sliding *self) {
  const tn_tensor *x = call->inputs[0];
  int64_t pads[2 * TN_SPATIAL_AXES];
  *self = (tn_onnx_sliding){.count = x->layout.rank - 2, auto_pad_of(call)};
  TN_TRY(tn_onnx_check_rank(x, "input", 3, 2 + TN_SPATIAL_AXES));
  TN_TRY(read_taps(call, weight, self));
  TN_TRY(tn_onnx_spatial_list(call, "strides", self->count, 1, self->stride));
  TN_TRY(tn_onnx_spatial_list(call, "dilations", self->count, 1, self->dilation));
  TN_TRY(tn_onnx_spatial_list(call, "pads", 2 * self->count, 0, pads));
  for (int axis = 0; axis < self->count; axis++) {
    self->positions[axis] = tn_size(x, 2 + axis);
    if (self->auto_pad != TN_ONNX_EXPLICIT_PADS) continue;
    self->before[axis] = pads[axis];
    self->after[axis] = pads[self->count + axis];
  }
  return TENSOR_OK;
}

void tn_onnx_share_padding(tn_onnx_sliding *self, int axis, int64_t total) {
  self->before[axis] = total < 0 ? 0 : self->auto_pad == TN_ONNX_SAME_UPPER ? total / 2 : total - total / 2;
  self->after[axis] = total - self->before[axis];
}

tensor_status tn_onnx_slide(tn_onnx_call *call, const tn_tensor *weight, tn_onnx_sliding *self) {
  TN_TRY(tn_onnx_read_sliding(call, weight, self));
  self->rounds_up = !weight && self->auto_pad == TN_ONNX_EXPLICIT_PADS && tn_onnx_integer(call, "ceil_mode", 0);
  for (int axis = 0; axis < self->count; axis++) {
    int64_t positions = self->positions[axis], stride = self->stride[axis], span = tn_onnx_span(self, axis);
    if (self->auto_pad >= TN_ONNX_SAME_UPPER) {
      tn_onnx_share_padding(self, axis,
                            tn_larger((tn_divide_up(positions, stride) - 1) * stride + span - positions, 0));
    }
    int64_t padded = self->before[axis] + positions + self->after[axis];
    int64_t room = padded - span + (self->rounds_up ? stride - 1 : 0);
    if (room < 0 || !positions) {
      return tn_fail(TENSOR_ERROR_SHAPE, "a kernel that spans %" PRId64 " does not fit axis %d of %s", span, 2 + axis,
                     tn_describe(call->inputs[0]).text);
    }
    // Rounding up adds no window that begins in the padding at the end.
    self->windows[axis] = room / stride + 1;
    if (self->rounds_up && room / stride * stride >= self->before[axis] + positions) self->windows[axis]--;
  }
  return TENSOR_OK;
}

tn_tensor *tn_onnx_covered(tn_tensor *x, const tn_onnx_sliding *self, tn_tensor *value) {
  int64_t widths[2 + TN_SPATIAL_AXES][2] = {0};
  for (int axis = 0; axis < self->count; axis++) {
    int64_t end = (self->windows[axis] - 1) * self->stride[axis] + tn_onnx_span(self, axis) - self->before[axis];
    widths[2 + axis][0] = self->before[axis] + tn_smaller(end, 0);
    widths[2 + axis][1] = tn_larger(end, 0) - self->positions[axis];
  }
  return tn_onnx_padded(x, (const int64_t *)widths, TN_PAD_MODE_CONSTANT, value);
}

tn_tensor *tn_onnx_unfolded(tn_tensor *x, const tn_onnx_sliding *self) {
  for (int axis = 0; axis < self->count; axis++) {
    x = tn_unfold(x, 2 + axis, tn_onnx_span(self, axis), self->stride[axis]);
    x = tn_slice(x, -1, 0, TENSOR_NO_BOUND, self->dilation[axis]);
  }
  tn_axes_room from, to;
  return tn_moveaxis(x, tn_axes_from(-self->count, self->count, from), tn_axes_from(2, self->count, to));
}

tn_tensor *tn_onnx_convolved(tn_tensor *x, tn_tensor *weight, tn_tensor *bias, const tn_onnx_sliding *self,
                             int64_t groups) {
  // The operation pads both ends alike, which will do wherever it gives as many windows.
  bool is_even = true;
  for (int axis = 0; axis < self->count; axis++) {
    int64_t room = self->positions[axis] + 2 * self->before[axis] - tn_onnx_span(self, axis);
    is_even &= room >= 0 && room / self->stride[axis] + 1 == self->windows[axis];
  }
  const __typeof__(&tn_conv1d) operations[] = {tn_conv1d, tn_conv2d, tn_conv3d};
  int count = self->count;
  return operations[count - 1](is_even ? x : tn_onnx_covered(x, self, tn_integer(0)), weight, bias,
                               (tn_list){self->stride, count}, is_even ? (tn_list){self->before, count} : TN_LIST(0),
                               (tn_list){self->dilation, count}, groups);
}
