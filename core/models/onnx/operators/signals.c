// Fourier transforms, windows and mel filters. A signal's last axis has its real part, and perhaps its imaginary one.
#include <math.h>

#include "core/models/onnx/operators/operands.h"

static tn_tensor *from_parts(tn_tensor *x) {
  TN_TRY_NULL(tn_onnx_check_rank(x, "signal", 2, TENSOR_MAX_RANK));
  int64_t parts = tn_size(x, x->layout.rank - 1);
  if (parts == 1) return tn_widened(tn_select(x, -1, 0));
  if (parts == 2) return tn_complex(tn_select(x, -1, 0), tn_select(x, -1, 1));
  return tn_fail_null(TENSOR_ERROR_SHAPE, "the signal %s needs a last size of 1 or 2", tn_describe(x).text);
}

static tn_tensor *to_parts(tn_tensor *y, tn_dtype dtype) {
  if (!y) return NULL;
  tn_tensor *last = tn_expand_dims(y, TN_LIST(-1));
  return tn_onnx_as(tn_is_complex(y->dtype) ? tn_onnx_joined(tn_real(last), tn_imag(last), -1) : last, dtype);
}

static tn_tensor *dft(tn_onnx_call *call) {
  tn_tensor *x = from_parts(call->inputs[0]);
  int64_t length = TENSOR_NO_BOUND, axis = call->opset < 20 ? tn_onnx_integer(call, "axis", 1) : -2;
  if (!x) return NULL;
  TN_TRY_NULL(tn_onnx_read_integer(call, 1, &length));
  TN_TRY_NULL(tn_onnx_read_integer(call, 2, &axis));
  if (axis == -1) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the axis cannot be that of the real and imaginary parts");
  const __typeof__(&tn_fft_fft) transforms[2][2] = {{tn_fft_fft, tn_fft_rfft}, {tn_fft_ifft, tn_fft_irfft}};
  bool is_inverse = tn_onnx_integer(call, "inverse", 0), is_onesided = tn_onnx_integer(call, "onesided", 0);
  return to_parts(transforms[is_inverse][is_onesided](x, length, axis + (axis < 0), TN_FFT_LINE_NORM_BACKWARD),
                  call->inputs[0]->dtype);
}

static tn_tensor *stft(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *window = call->inputs[2];
  TN_TRY_NULL(tn_onnx_check_rank(x, "signal", 2, 3));
  if (!(x = x->layout.rank == 2 ? tn_widened(x) : from_parts(x))) return NULL;  // PyTorch writes a real one with 2 axes
  int64_t step = 0, length = window ? window->layout.count : tn_size(x, 1);
  TN_TRY_NULL(tn_onnx_read_integer(call, 1, &step));
  TN_TRY_NULL(tn_onnx_read_integer(call, 3, &length));
  if (window) TN_TRY_NULL(tn_onnx_check_shape(window, "window", TN_LIST(length)));
  bool is_onesided = tn_onnx_integer(call, "onesided", 1);
  if (is_onesided && tn_is_complex(x->dtype)) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "a complex signal needs onesided=0");
  }
  tn_tensor *y = tn_fft_stft(x, length, step, TENSOR_NO_BOUND, window ? tn_widened(window) : &tn_absent, false,
                             TN_FFT_STFT_PAD_MODE_CONSTANT, false, is_onesided);
  return to_parts(tn_transpose(y, 1, 2), call->inputs[0]->dtype);
}

static tn_dtype output_dtype(tn_onnx_call *call) { return tn_onnx_dtype(call, "output_datatype", TN_F32); }

static void check_output(tn_onnx_call *call) { output_dtype(call); }

// The weights are those of cos(0), cos(t) and cos(2 t).
static tn_tensor *sum_of_cosines(tn_onnx_call *call, const double *weights) {
  int64_t size = 0;
  TN_TRY_NULL(tn_onnx_read_integer(call, 0, &size));
  if (size < 0) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the size cannot be %" PRId64, size);
  double step = 2 * M_PI / (double)tn_larger(size - !tn_onnx_integer(call, "periodic", 1), 1);
  tn_tensor *positions = tn_astype(tn_counting(size, call->device), TN_F64), *window = tn_real_number(weights[0]);
  for (int i = 1; i <= 2; i++) {
    tn_tensor *cosines = tn_cos(tn_multiply(positions, tn_real_number(i * step)));
    window = tn_add(window, tn_multiply(cosines, tn_real_number(weights[i])));
  }
  return tn_onnx_as(window, output_dtype(call));
}

static tn_tensor *cosine_window(tn_onnx_call *call) { return sum_of_cosines(call, call->node->op->data); }

static tn_tensor *hamming_window(tn_onnx_call *call) {
  double alpha = call->opset < 29 ? 25. / 46 : 0.54F, beta = call->opset < 29 ? 21. / 46 : 0.46F;
  return sum_of_cosines(call, (double[]){tn_onnx_real(call, "alpha", alpha), -tn_onnx_real(call, "beta", beta), 0});
}

static double mel_of(double hertz) { return 2595 * log10(1 + hertz / 700); }

// Filter i is a triangle over the bins from edge i to edge i + 2, with its peak at edge i + 1.
static tn_tensor *mel_weights(tn_onnx_call *call) {
  int64_t filters = 0, length = 0, rate = 0;
  double low = 0, high = 0;
  TN_TRY_NULL(tn_onnx_read_integer(call, 0, &filters));
  TN_TRY_NULL(tn_onnx_read_integer(call, 1, &length));
  TN_TRY_NULL(tn_onnx_read_integer(call, 2, &rate));
  TN_TRY_NULL(tn_onnx_read_real(call, 3, &low));
  TN_TRY_NULL(tn_onnx_read_real(call, 4, &high));
  if (filters < 0 || filters > INT32_MAX || length < 1 || rate < 1 || !(low >= 0 && low <= high)) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the sizes and the rate have to be positive, and the edges in order");
  }
  double step = (mel_of(high) - mel_of(low)) / (double)(filters + 2);
  double *edges = tn_onnx_scratch(filters + 2, sizeof *edges);
  for (int64_t i = 0; edges && i < filters + 2; i++) {
    double hertz = 700 * (pow(10, (mel_of(low) + (double)i * step) / 2595) - 1);
    edges[i] = floor(((double)length + 1) * hertz / (double)rate);
  }
  tn_tensor *all = tn_onnx_tensor_of(call, edges, TN_LIST(filters + 2), TN_F64), *peaks = tn_range(all, 0, 1, -1);
  tn_tensor *offsets = tn_subtract(tn_onnx_along(tn_counting(length / 2 + 1, call->device), 0, 2), peaks);
  tn_tensor *feet =
      tn_where(tn_less(offsets, tn_integer(0)), tn_range(all, 0, 0, -2), tn_range(all, 0, 2, filters + 2));
  tn_tensor *widths = tn_maximum(tn_abs(tn_subtract(feet, peaks)), tn_integer(1));
  return tn_onnx_as(tn_relu(tn_divide(tn_subtract(widths, tn_abs(offsets)), widths)), output_dtype(call));
}

static const double blackman[] = {0.42, -0.5, 0.08}, hann[] = {0.5, -0.5, 0};

// clang-format off
TN_ONNX_FAMILY(signals,
  {"BlackmanWindow", cosine_window, .inputs = 1, .check = check_output, .data = blackman},
  {"DFT", dft, .inputs = 1},
  {"HammingWindow", hamming_window, .inputs = 1, .check = check_output},
  {"HannWindow", cosine_window, .inputs = 1, .check = check_output, .data = hann},
  {"MelWeightMatrix", mel_weights, .inputs = 5, .check = check_output, .settings = ~0U},
  {"STFT", stft, .inputs = 2, .settings = 1 << 2},
);
// clang-format on
