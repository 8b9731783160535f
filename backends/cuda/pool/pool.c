// Pooling and its gradient, each as one launch of pool.cuh.
#include "core/kernels/pool.h"

#include "backends/cuda/conv/images.h"
#include "backends/cuda/runtime/primitives.h"

extern const char tn_pool_source[];

enum { MOST_UNROLLED_TAPS = 27, MOST_UNROLLED_STRIDES = 16, WIDEST_PACK = 4 };

typedef struct {
  uint8_t dtype, is_channels_last, pack, takes_maximum, is_backward, has_wide_choices, is_flat, is_small;
  uint8_t lanes, tall, joined;
  struct {
    uint8_t taps, stride, padding;
  } axes[TN_SPATIAL_AXES];
} description;

typedef struct {
  char *result, *choices, *input;
  double divisor;
  struct {
    int32_t positions, windows, taps, stride, dilation, padding;
  } axes[TN_SPATIAL_AXES];
  tn_image_divisor packs, cells[TN_SPATIAL_AXES];
  uint32_t threads, channels, counts_padding;
} arguments;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_image_prelude(source, self->dtype, self->is_channels_last, self->pack);
  for (int axis = 0; axis < TN_SPATIAL_AXES && self->is_small; axis++)
    tn_print_sliding(source, "ZYX"[axis], self->axes[axis].taps, self->axes[axis].stride, 1, self->axes[axis].padding);
  tn_print(source, "constexpr bool TAKES_MAXIMUM = %d, IS_BACKWARD = %d, IS_FLAT = %d, IS_SMALL = %d;\n",
           self->takes_maximum, self->is_backward, self->is_flat, self->is_small);
  tn_print(source, "constexpr int LANES = %d, TALL = %d, JOINED = %d;\ntypedef %s Choice;\n%s", self->lanes, self->tall,
           self->joined, self->has_wide_choices ? "int64_t" : "uint8_t", tn_pool_source);
}

static bool is_small(const tn_pool_settings *settings) {
  int64_t taps = 1, strides = 1;
  for (const tn_pool_axis *axis = settings->axes; axis < settings->axes + TN_SPATIAL_AXES; axis++) {
    if (!axis->taps || axis->dilation > 1) return false;
    taps *= axis->taps, strides *= axis->stride;
    if (taps > MOST_UNROLLED_TAPS || strides > MOST_UNROLLED_STRIDES) return false;
  }
  return true;
}

static void choose_cells(description *self, const tn_pool_settings *settings) {
  const tn_pool_axis *down = &settings->axes[1], *across = &settings->axes[2];
  self->is_flat = settings->axes[0].positions == 1 && settings->axes[0].windows == 1 && settings->axes[0].taps <= 1;
  self->lanes = self->tall = self->joined = 1;
  if (!(self->is_small = is_small(settings))) {
    const int64_t taps =
        across->taps ? tn_smaller(across->taps, across->positions) : across->positions / across->windows;
    if (!self->is_backward && taps >= 16) self->lanes = self->is_channels_last ? 8 : 16;
    return;
  }
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    self->axes[axis].taps = (uint8_t)settings->axes[axis].taps;
    self->axes[axis].stride = (uint8_t)settings->axes[axis].stride;
    self->axes[axis].padding = (uint8_t)settings->axes[axis].padding;
  }
  if (self->is_channels_last) return;
  if (self->is_flat && down->windows > 1) self->tall = tn_is_half(self->dtype) && down->windows > 16 ? 4 : 2;
  self->joined = (uint8_t)tn_pack_of(across->stride | across->positions, self->dtype, WIDEST_PACK);
}

static tensor_status launch(tn_gpu *gpu, const description *self, const tn_pool_settings *settings,
                            const tn_image *images) {
  const tn_axis *axes = images[0].tensor->layout.axes;
  const int64_t packs = axes[1].size / self->pack;
  arguments with = {images[0].data,
                    images[1].data,
                    images[2].data,
                    (double)settings->divisor,
                    .packs = tn_image_divisor_of(packs),
                    .channels = (uint32_t)axes[1].size,
                    .counts_padding = (uint32_t)settings->counts_padding};
  int64_t threads = axes[0].size * packs;
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    const tn_pool_axis *own = &settings->axes[axis];
    with.axes[axis] =
        (__typeof__(with.axes[axis])){(int32_t)own->positions, (int32_t)own->windows,  (int32_t)own->taps,
                                      (int32_t)own->stride,    (int32_t)own->dilation, (int32_t)own->padding};
    const int64_t size = (axis == 1 ? self->tall : 1) * (self->is_backward && self->is_small ? own->stride : 1);
    with.cells[axis] = tn_image_divisor_of(tn_divide_up(self->is_backward ? own->positions : own->windows, size));
    threads *= with.cells[axis].value;
  }
  with.threads = (uint32_t)threads;
  const tn_launch_shape shape = {{tn_divide_up(threads * self->lanes, TN_BLOCK_THREADS)}, TN_BLOCK_THREADS, 0};
  return tn_launch_shaped(gpu, (tn_kernel){write_source, self, sizeof *self}, shape, &with, sizeof with);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_pool_settings *settings = call->settings;
  const bool is_backward = call->id == TN_FUSED_POOL_GRADIENT;
  const tn_tensor *x = is_backward ? call->outputs[0] : call->inputs[0];
  const tn_tensor *choices = (is_backward ? call->inputs : call->outputs)[1];
  const bool is_last = tn_lies_channels_last(x, TN_PLAIN_IMAGE);
  description self = {x->dtype,
                      is_last,
                      (uint8_t)(is_last ? tn_pack_of(x->layout.axes[1].size, x->dtype, WIDEST_PACK) : 1),
                      (uint8_t)settings->takes_maximum,
                      is_backward,
                      .has_wide_choices = choices && choices->dtype != TN_U8};
  choose_cells(&self, settings);
  tn_image images[] = {{call->outputs[0], TN_PLAIN_IMAGE, .is_channels_last = is_last},
                       {choices, TN_PLAIN_IMAGE, .is_channels_last = is_last},
                       {call->inputs[0], TN_PLAIN_IMAGE, .is_channels_last = is_last}};
  const int outputs = is_backward ? 1 : 2;
  return tn_close_images(gpu, images, 3, outputs,
                         tn_open_images(gpu, images, 3, outputs) ?: launch(gpu, &self, settings, images));
}

// No place or count that a kernel finds may pass 32 bits.
static bool suits(const tn_fused_call *call) {
  const tn_pool_settings *settings = call->settings;
  const tn_tensor *x = call->inputs[0];
  int64_t count = tn_count_along(x, 0, 2);
  for (const tn_pool_axis *axis = settings->axes; axis < settings->axes + TN_SPATIAL_AXES; axis++) {
    const int64_t reach = axis->taps ? axis->taps * axis->dilation + axis->stride + axis->positions
                                     : tn_saturating_multiply(axis->positions + 1, axis->windows + 1);
    if (reach > INT32_MAX / 2) return false;
    count = tn_saturating_multiply(count, axis->windows);
  }
  return tn_is_inexact(x->dtype) && tn_fits_image(x) && count < INT32_MAX / 2;
}

const tn_cuda_kernel tn_cuda_pool = {suits, run};
