// Depthwise convolution along one axis or two, by the kernels of depthwise.cuh.
#include "backends/cuda/conv/conv.h"
#include "backends/cuda/runtime/allocator.h"

extern const char tn_depthwise_source[];

enum { MOST_TAPS = 81, MOST_STRIDE = 4, MOST_DILATION = 32, MOST_BEFORE = 1024 };  // the loops over them are unrolled
enum { WEIGHT_TOTAL = TN_CONV_TENSORS };

typedef struct {
  int16_t found, dtype, is_channels_last, pack, tall;
  struct {
    int16_t taps, stride, dilation, before;
  } axes[2];
} description;

typedef struct {
  char *data;
  int32_t sizes[2];
} plane;

typedef struct {
  plane tiled, other;
  char *weight;
  int64_t channel_stride, tap_strides[2];
  tn_channel_vector bias;
  char *sums;
  tn_strips strips;
  tn_image_divisor columns, bands;
} arguments;

static void write_source(const void *described, tn_string *source) {
  static const char *const names[] = {"OUTPUT", "INPUT", "WEIGHT", "WEIGHT_TOTAL"};
  const description *self = described;
  tn_print_image_prelude(source, (tn_dtype)self->dtype, self->is_channels_last, self->pack);
  for (int i = 0; i < 2; i++) {
    tn_print_sliding(source, i ? 'X' : 'Y', self->axes[i].taps, self->axes[i].stride, self->axes[i].dilation,
                     self->axes[i].before);
  }
  tn_print(source, "#define %s\nconstexpr int TALL = %d;\n%s", names[self->found], self->tall, tn_depthwise_source);
}

static tensor_status launch(tn_gpu *gpu, const description *self, tn_launch_shape shape, const arguments *with) {
  return tn_launch_shaped(gpu, (tn_kernel){write_source, self, sizeof *self}, shape, with, sizeof *with);
}

bool tn_depthwise_suits(const tn_convolution_call *call) {
  const tn_tensor *w = call->tensors[TN_CONV_W];
  for (const tn_sliding *axis = call->settings->axes + 1; axis < call->settings->axes + TN_SPATIAL_AXES; axis++) {
    if (axis->stride > MOST_STRIDE || axis->dilation > MOST_DILATION || tn_magnitude(axis->before) > MOST_BEFORE)
      return false;
  }
  return tn_count_along(w, 1, TN_FIRST_SPATIAL) == 1 && tn_is_spare_axis(call, 0) &&
         tn_count_along(w, TN_FIRST_SPATIAL, TN_CONV_RANK) <= MOST_TAPS;
}

// With the channels last, a single axis is taken downwards, so that a tile shares its loads.
static void describe(description *self, arguments *with, const tn_convolution_call *call, tn_conv_tensor tiled) {
  const tn_tensor *w = call->tensors[TN_CONV_W];
  const bool is_turned = self->is_channels_last && tn_is_spare_axis(call, 1);
  for (int i = 0; i < 2; i++) {
    const int axis = is_turned ? 2 - i : 1 + i;
    const tn_sliding *sliding = &call->settings->axes[axis];
    self->axes[i].taps = (int16_t)tn_conv_extent(call, TN_CONV_W, axis),
    self->axes[i].stride = (int16_t)sliding->stride;
    self->axes[i].dilation = (int16_t)sliding->dilation, self->axes[i].before = (int16_t)sliding->before;
    with->tiled.sizes[i] = (int32_t)tn_conv_extent(call, tiled, axis);
    with->other.sizes[i] = (int32_t)tn_conv_extent(call, tiled == TN_CONV_X ? TN_CONV_Y : TN_CONV_X, axis);
    with->tap_strides[i] = w->layout.axes[TN_FIRST_SPATIAL + axis].stride;
  }
  with->weight = tn_data(w), with->channel_stride = w->layout.axes[0].stride;
  with->bias = tn_channel_vector_of(call->bias, 0);

  // The weight's gradient keeps a sum in a register for each tap of each of a thread's channels.
  const int64_t taps = (int64_t)self->axes[0].taps * self->axes[1].taps * (w->dtype == TN_F64 ? 2 : 1);
  const int64_t widest = call->found != TN_CONV_W || taps <= 16 ? 4 : taps <= 49 ? 2 : 1;
  self->pack = (int16_t)(self->is_channels_last ? tn_pack_of(w->layout.axes[0].size, w->dtype, widest) : 1);
  const int64_t lines = with->tiled.sizes[0] == 1 ? 1 : self->pack > 2 || self->axes[0].stride > 1 ? 4 : 8;
  self->tall = (int16_t)(tiled == TN_CONV_X ? tn_round_up(lines, self->axes[0].stride) : lines);
  with->bands = tn_image_divisor_of(tn_divide_up(with->tiled.sizes[0], self->tall));
  with->columns =
      tn_image_divisor_of(tn_divide_up(with->tiled.sizes[1], tiled == TN_CONV_X ? self->axes[1].stride : 1));
}

static tensor_status find_weight(tn_gpu *gpu, description *self, arguments *with) {
  const int64_t count = (int64_t)with->strips.channels * self->axes[0].taps * self->axes[1].taps;
  const size_t bytes =
      (size_t)(count * with->strips.parts.value * tn_item_bytes(tn_working_dtype((tn_dtype)self->dtype)));
  if (!(with->sums = tn_take_block(gpu, bytes))) return tn_failure();
  tensor_status status = launch(gpu, self, tn_strips_shape(with->strips, 1), with);
  self->found = WEIGHT_TOTAL;
  const tn_launch_shape shape = {{tn_divide_up(count * TN_WARP, TN_BLOCK_THREADS)}, TN_BLOCK_THREADS, 0};
  status = status ?: launch(gpu, self, shape, with);
  tn_return_block(gpu, with->sums, bytes);
  return status;
}

tensor_status tn_run_depthwise(tn_gpu *gpu, const tn_convolution_call *call) {
  const bool finds_weight = call->found == TN_CONV_W;
  const tn_conv_tensor tiled = finds_weight ? TN_CONV_Y : call->found;
  const tn_tensor *other = call->tensors[tiled == TN_CONV_X ? TN_CONV_Y : TN_CONV_X];
  const tn_image_axes axes = tn_conv_axes(tiled);
  const bool is_last = tn_lies_channels_last(finds_weight ? other : call->tensors[tiled], axes);
  description self = {(int16_t)call->found, other->dtype, .is_channels_last = is_last};
  arguments with = {0};
  describe(&self, &with, call, tiled);
  with.strips = tn_strips_for((tn_strip_request){
      is_last, 1, other->layout.axes[1].size, other->layout.axes[0].size * with.bands.value * with.columns.value,
      self.pack, tn_item_bytes(other->dtype), (finds_weight ? 4 : 1) * (self.tall == 1 ? 8 : 2),
      finds_weight ? 16LL * gpu->multiprocessors : INT32_MAX});

  tn_image images[] = {{call->tensors[tiled], axes, .is_channels_last = is_last},
                       {other, axes, .is_channels_last = is_last}};
  tensor_status status = tn_open_images(gpu, images, 2, !finds_weight);
  with.tiled.data = images[0].data, with.other.data = images[1].data;
  if (status == TENSOR_OK)
    status = finds_weight ? find_weight(gpu, &self, &with) : launch(gpu, &self, tn_strips_shape(with.strips, 1), &with);
  return tn_close_images(gpu, images, 2, !finds_weight, status);
}
