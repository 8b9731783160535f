// The FFT through cuFFT, which takes up to three axes at once. It is only given dense arrays with those axes innermost:
// any other is copied first, and the last copy applies the scale.
#include "core/kernels/fft.h"

#include <string.h>

#include "backends/cuda/fft/plans.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/table/ids.h"

typedef struct {
  char *data;
  size_t block_bytes;  // or 0 where the memory is a tensor's
  tn_dtype dtype;
  tn_layout layout;
} array;

// One call of cuFFT.
typedef struct {
  tn_fft_kind kind;
  int rank;
  const int *axes;  // outermost first
} stage;

static array array_of(const tn_tensor *x) {
  array self = {.data = tn_data(x), .dtype = x->dtype};
  tn_layout_copy(&self.layout, &x->layout);
  return self;
}

static void release(tn_gpu *gpu, const array *self) {
  if (self->block_bytes) tn_return_block(gpu, self->data, self->block_bytes);
}

// The array of the model's shape and dtype that a stage takes. It has no memory yet.
static array dense_like(const array *model, stage at) {
  array self = {.dtype = model->dtype, .layout = model->layout};
  tn_axis *axes = self.layout.axes;
  int64_t stride = 1;
  tn_axis_set inner = 0;
  for (int i = at.rank; i--; stride *= axes[at.axes[i]].size) {
    axes[at.axes[i]].stride = stride;
    inner |= 1U << at.axes[i];
  }
  for (int axis = self.layout.rank; axis--;) {
    if (inner >> axis & 1) continue;
    axes[axis].stride = stride;
    stride *= axes[axis].size;
  }
  return self;
}

static bool can_stand_for(const array *self, const array *dense) {
  uintptr_t alignment = 2 * (uintptr_t)tn_item_bytes(tn_real_dtype(self->dtype));
  return tn_same_strides(&self->layout, &dense->layout) && (uintptr_t)self->data % alignment == 0;
}

static tensor_status allocate(tn_gpu *gpu, array *self) {
  size_t bytes = (size_t)(self->layout.count * tn_item_bytes(self->dtype));
  if (!(self->data = tn_take_block(gpu, bytes))) return tn_failure();
  self->block_bytes = bytes;
  return TENSOR_OK;
}

// A complex number is scaled as two real ones, so that an infinite part leaves the other alone.
static tensor_status copy(tn_gpu *gpu, const array *to, const array *from, double scale) {
  tn_dtype dtype = scale == 1 ? to->dtype : tn_real_dtype(to->dtype);
  tn_program program = {.length = scale == 1 ? 1 : 3,
                        .instructions = {{.kind = TN_LOAD, .dtype = dtype},
                                         {.kind = TN_CONSTANT, .dtype = dtype},
                                         {TN_COMPUTE, dtype, dtype, .operands = {0, 1}, .op = TN_OP_ID_MULTIPLY}}};
  memcpy(program.instructions[1].constant, dtype == TN_F32 ? (void *)&(float){(float)scale} : &scale,
         dtype == TN_F32 ? sizeof(float) : sizeof(double));
  int64_t item = tn_item_bytes(to->dtype), part = tn_item_bytes(dtype);
  tn_loops nest;
  tn_loops_start(&nest, 2);
  int64_t *steps = tn_loops_add(&nest, item / part);
  steps[0] = steps[1] = part;
  for (int axis = to->layout.rank; axis--;) {
    steps = tn_loops_add(&nest, to->layout.axes[axis].size);
    steps[0] = to->layout.axes[axis].stride * item;
    steps[1] = from->layout.axes[axis].stride * item;
  }
  return tn_map_loops(gpu, &program, &nest, (char *[]){to->data, from->data});
}

// cuFFT's C2R is undefined unless the first element of a line is real, and the last of an even length.
static tensor_status make_ends_real(tn_gpu *gpu, const array *half, int64_t length) {
  int64_t item = tn_item_bytes(half->dtype), size = length / 2 + 1;
  tn_program zero = {.length = 1, .instructions = {{.kind = TN_CONSTANT, .dtype = tn_real_dtype(half->dtype)}}};
  tn_loops nest;
  tn_loops_start(&nest, 1);
  *tn_loops_add(&nest, 2 - length % 2) = (size - 1) * item;
  *tn_loops_add(&nest, half->layout.count / size) = size * item;
  return tn_map_loops(gpu, &zero, &nest, (char *[]){half->data + item / 2});
}

static tn_cufft_problem problem_of(stage at, const array *whole) {
  static const cufftType types[][2] = {[TN_FFT_C2C] = {CUFFT_C2C, CUFFT_Z2Z},
                                       [TN_FFT_R2C] = {CUFFT_R2C, CUFFT_D2Z},
                                       [TN_FFT_C2R] = {CUFFT_C2R, CUFFT_Z2D}};
  cufftType type = types[at.kind][tn_real_dtype(whole->dtype) == TN_F64];
  tn_cufft_problem problem = {.batch = whole->layout.count, .rank = at.rank, .type = type};
  for (int i = 0; i < at.rank; i++) problem.batch /= problem.sizes[i] = whole->layout.axes[at.axes[i]].size;
  return problem;
}

// Replaces `x` with its transform, which is the output itself if this is the last stage and that suits.
static tensor_status run_stage(tn_gpu *gpu, stage at, bool is_inverse, array *x, const array *output, bool is_last) {
  array from = dense_like(x, at), to = dense_like(at.kind == TN_FFT_C2C ? x : output, at);
  tn_cufft_problem problem = problem_of(at, at.kind == TN_FFT_R2C ? &from : &to);
  if (!can_stand_for(x, &from) || (at.kind == TN_FFT_C2R && !x->block_bytes)) {
    TN_TRY(allocate(gpu, &from));
    tensor_status status = copy(gpu, &from, x, 1);
    release(gpu, x);
    *x = from;
    TN_TRY(status);
  }
  if (at.kind == TN_FFT_C2R) TN_TRY(make_ends_real(gpu, x, problem.sizes[0]));
  if (is_last && can_stand_for(output, &to)) {
    to = *output;
  } else {
    TN_TRY(allocate(gpu, &to));
  }
  tensor_status status = tn_cufft_run(gpu, &problem, is_inverse, to.data, x->data);
  release(gpu, x);
  *x = to;
  return status;
}

// R2C halves the innermost axis of its first stage. C2R has a last stage of its own, before which the ends are made
// real.
static tensor_status run_stages(tn_gpu *gpu, const tn_fft_settings *settings, array *x, const array *output) {
  int axes[TENSOR_MAX_RANK], left = 0;
  for (int axis = 0; axis < output->layout.rank; axis++) {
    bool is_halved = settings->kind != TN_FFT_C2C && axis == settings->halved_axis;
    if (settings->axes >> axis & 1 && !is_halved) axes[left++] = axis;
  }
  if (settings->kind == TN_FFT_R2C) axes[left++] = settings->halved_axis;
  bool ends_real = settings->kind == TN_FFT_C2R;
  for (tn_fft_kind kind = settings->kind == TN_FFT_R2C ? TN_FFT_R2C : TN_FFT_C2C; left; kind = TN_FFT_C2C) {
    int rank = left < TN_CUFFT_MAX_RANK ? left : TN_CUFFT_MAX_RANK;
    left -= rank;
    TN_TRY(run_stage(gpu, (stage){kind, rank, axes + left}, settings->is_inverse, x, output, !left && !ends_real));
  }
  if (ends_real) TN_TRY(run_stage(gpu, (stage){TN_FFT_C2R, 1, &settings->halved_axis}, true, x, output, true));
  return x->block_bytes || settings->scale != 1 ? copy(gpu, output, x, settings->scale) : TENSOR_OK;
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  tn_stop_recording();  // a plan keeps one stream, and may be dropped at any time
  array x = array_of(call->inputs[0]), output = array_of(call->outputs[0]);
  tensor_status status = run_stages(gpu, call->settings, &x, &output);
  release(gpu, &x);
  return status;
}

const tn_cuda_kernel tn_cuda_fft = {NULL, run};
