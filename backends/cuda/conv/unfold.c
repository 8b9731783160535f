// Tensor cores take channels in eights, so on a picture's three most of their work would be on padding. The taps along
// the last axis therefore become channels, which leaves a convolution along the other axes. So do the taps along the
// axis before it, where its windows do not overlap.
#include "backends/cuda/conv/conv.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"

extern const char tn_unfold_source[];

enum { PACK = 8, MOST_PER_POSITION = 2 * PACK };
enum { MOST_STRIDE = 8 };  // that is left to cuDNN. Past it, a weight's gradient may find no engine with tensor cores.
enum { DOWN = 1, ACROSS, CHANNEL = TN_FIRST_SPATIAL - 1 };

static const tn_sliding still = {1, 1, 0};

typedef struct {
  int64_t dtype, channels, lines, taps;
} description;

typedef struct {
  char *result, *x;
  int64_t strides[2 + TN_SPATIAL_AXES];
  struct sliding {
    tn_image_divisor windows;
    int32_t positions, stride, dilation, before;
  } axes[2];
  tn_image_divisor planes;
  uint32_t packs;
} arguments;

// An operand's unfolded form, in scratch memory.
typedef struct {
  tn_storage storage;
  tn_tensor tensor;
} unfolded;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_image_prelude(source, (tn_dtype)self->dtype, true, PACK);
  tn_print(source, "constexpr uint32_t CHANNELS = %d, LINES = %d, TAPS = %d;\n%s", (int)self->channels,
           (int)self->lines, (int)self->taps, tn_unfold_source);
}

static description describe(const tn_convolution_call *call) {
  const tn_tensor *w = call->tensors[TN_CONV_W];
  const int64_t lines = tn_conv_extent(call, TN_CONV_W, DOWN);
  return (description){w->dtype, w->layout.axes[CHANNEL].size, lines <= call->settings->axes[DOWN].stride ? lines : 1,
                       tn_conv_extent(call, TN_CONV_W, ACROSS)};
}

static bool is_unfolded(const description *self, int axis) {
  return axis == ACROSS || (axis == DOWN && self->lines > 1);
}

// `windows` has the sizes of the axes that are unfolded, and NULL stands for one each.
static void lay_out(unfolded *self, const description *kernel, const tn_tensor *given, const tn_tensor *windows) {
  *self = (unfolded){.storage.memory.device = tn_device(given),
                     .tensor = {.storage = &self->storage, .dtype = given->dtype}};
  tn_layout *layout = &self->tensor.layout;
  tn_layout_copy(layout, &given->layout);
  layout->offset = 0;
  layout->count = tn_round_up(kernel->channels * kernel->lines * kernel->taps, PACK);
  layout->axes[CHANNEL] = (tn_axis){layout->count, 1};
  for (int axis = TN_CONV_RANK; axis--;) {
    if (axis == CHANNEL) continue;
    if (is_unfolded(kernel, axis - TN_FIRST_SPATIAL))
      layout->axes[axis].size = windows ? windows->layout.axes[axis].size : 1;
    layout->axes[axis].stride = layout->count;
    layout->count = tn_saturating_multiply(layout->count, layout->axes[axis].size);
  }
  self->storage.memory.bytes = (size_t)layout->count * (size_t)tn_item_bytes(given->dtype);
}

// With one group, either of the first two axes counts the samples of x or the filters of w. A weight has no settings.
static tensor_status unfold(tn_gpu *gpu, const description *kernel, const tn_tensor *to, const tn_tensor *from,
                            const tn_conv_settings *settings) {
  const tn_axis *own = from->layout.axes, *spatial = own + TN_FIRST_SPATIAL;
  arguments with = {tn_data(to),
                    tn_data(from),
                    {own[own[0].size == 1].stride, own[CHANNEL].stride, spatial[0].stride, spatial[DOWN].stride,
                     spatial[ACROSS].stride},
                    .planes = tn_image_divisor_of(spatial[0].size),
                    .packs = (uint32_t)(to->layout.count / PACK)};
  for (int axis = DOWN; axis <= ACROSS; axis++) {
    const tn_sliding by = settings && is_unfolded(kernel, axis) ? settings->axes[axis] : still;
    with.axes[axis - DOWN] =
        (struct sliding){tn_image_divisor_of(to->layout.axes[TN_FIRST_SPATIAL + axis].size),
                         (int32_t)spatial[axis].size, (int32_t)by.stride, (int32_t)by.dilation, (int32_t)by.before};
  }
  const tn_launch_shape shape = {{tn_divide_up(with.packs, TN_BLOCK_THREADS)}, TN_BLOCK_THREADS, 0};
  return tn_launch_shaped(gpu, (tn_kernel){write_source, kernel, sizeof *kernel}, shape, &with, sizeof with);
}

// Copies the weight's gradient out of its unfolded form.
static tensor_status fold(tn_gpu *gpu, const description *kernel, const tn_tensor *to, const tn_tensor *from) {
  const int64_t item = tn_item_bytes(to->dtype);
  tn_loops nest;
  tn_loops_start(&nest, 2);
  for (int axis = TN_CONV_RANK; axis--;) {
    const int64_t among_channels = kernel->channels * (axis == TN_FIRST_SPATIAL + DOWN ? kernel->taps : 1);
    int64_t *steps = tn_loops_add(&nest, to->layout.axes[axis].size);
    steps[0] = to->layout.axes[axis].stride * item;
    steps[1] = (is_unfolded(kernel, axis - TN_FIRST_SPATIAL) ? among_channels : from->layout.axes[axis].stride) * item;
  }
  tn_program program;
  tn_program_of_load(&program, from);
  return tn_map_loops(gpu, &program, &nest, (char *[TN_MAX_OPERANDS]){tn_data(to), tn_data(from)});
}

static tensor_status run(tn_gpu *gpu, const description *kernel, const tn_convolution_call *given,
                         const tn_convolution_call *call) {
  const tn_tensor *w = given->tensors[TN_CONV_W], *unfolded_w = call->tensors[TN_CONV_W];
  TN_TRY(unfold(gpu, kernel, call->tensors[TN_CONV_X], given->tensors[TN_CONV_X], given->settings));
  if (call->found == TN_CONV_Y) TN_TRY(unfold(gpu, kernel, unfolded_w, w, NULL));
  TN_TRY(tn_run_cudnn_conv(gpu, call));
  return call->found == TN_CONV_W ? fold(gpu, kernel, w, unfolded_w) : TENSOR_OK;
}

// The unfolded x may be up to twice what padding its channels would make it.
bool tn_is_worth_unfolding(const tn_convolution_call *call) {
  const description self = describe(call);
  const tn_sliding *axes = call->settings->axes;
  if (axes[0].stride > MOST_STRIDE || (axes[DOWN].stride > MOST_STRIDE && !is_unfolded(&self, DOWN))) return false;
  return tn_is_half((tn_dtype)self.dtype) && call->found != TN_CONV_X &&
         call->tensors[TN_CONV_W]->layout.axes[0].size == 1 && self.channels <= PACK / 2 && self.taps > 1 &&
         tn_round_up(self.channels * self.taps, PACK) <= MOST_PER_POSITION * axes[ACROSS].stride;
}

tensor_status tn_run_unfolded(tn_gpu *gpu, const tn_convolution_call *given) {
  const description kernel = describe(given);
  unfolded x, w;
  lay_out(&x, &kernel, given->tensors[TN_CONV_X], given->tensors[TN_CONV_Y]);
  lay_out(&w, &kernel, given->tensors[TN_CONV_W], NULL);
  tn_conv_settings settings = *given->settings;
  for (int axis = DOWN; axis <= ACROSS; axis++)
    settings.axes[axis] = is_unfolded(&kernel, axis) ? still : settings.axes[axis];
  const tn_convolution_call call = {
      given->found, {given->tensors[TN_CONV_Y], &x.tensor, &w.tensor}, given->bias, &settings};
  if (!tn_fits_image(&x.tensor) || !tn_fits_image(&w.tensor) || !tn_cudnn_conv_accepts(gpu, &call))
    return tn_run_cudnn_conv(gpu, given);
  tn_memory *first = &x.storage.memory, *second = &w.storage.memory;
  first->data = tn_take_block(gpu, first->bytes);
  second->data = first->data ? tn_take_block(gpu, second->bytes) : NULL;
  tensor_status status = second->data ? run(gpu, &kernel, given, &call) : tn_failure();
  tn_return_block(gpu, second->data, second->bytes);
  tn_return_block(gpu, first->data, first->bytes);
  return status;
}
