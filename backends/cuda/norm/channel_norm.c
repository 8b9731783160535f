// Batch and group norm, by the three kernels of channel_norm.cuh.
#include "core/kernels/channel_norm.h"

#include "backends/cuda/conv/images.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"

extern const char tn_channel_norm_source[];

enum { SUM, FINISH, APPLY };
enum { RESULT, X, DY, IMAGES };

typedef struct {
  uint8_t step, dtype, is_channels_last, pack, is_backward, has_given_moments;
} description;

typedef struct {
  char *images[IMAGES], *sums, *means, *stds, *shares;
  tn_channel_vector weight, bias, outputs[2];
  double eps, momentum, count;
  tn_strips strips;
  tn_image_divisor run, members;
  uint32_t owners, groups, positions, set_threads;
} arguments;

typedef struct {
  tn_gpu *gpu;
  description kernel;
  arguments with;
  tn_strip_request work;
} job;

// The packs that a thread loads before it uses any.
static int packs_at_once(const description *self) { return self->pack * tn_item_bytes(self->dtype) < 16 ? 8 : 4; }

static void write_source(const void *described, tn_string *source) {
  static const char *const steps[] = {"SUM", "FINISH", "APPLY"};
  const description *self = described;
  tn_print_image_prelude(source, self->dtype, self->is_channels_last, self->pack);
  tn_print(source, "#define %s\nconstexpr bool IS_BACKWARD = %d, HAS_GIVEN_MOMENTS = %d;\n", steps[self->step],
           self->is_backward, self->has_given_moments);
  tn_print(source, "constexpr int AT_ONCE = %d;\n%s", packs_at_once(self), tn_channel_norm_source);
}

static tensor_status launch(const job *self, uint8_t step, tn_launch_shape shape) {
  description kernel = self->kernel;
  kernel.step = step;
  if (step == FINISH) kernel.pack = 1;
  if (step == FINISH && kernel.is_backward) kernel.dtype = TN_F32, kernel.is_channels_last = false;  // it reads no x
  kernel.has_given_moments &= step == APPLY && kernel.is_backward;
  return tn_launch_shaped(self->gpu, (tn_kernel){write_source, &kernel, sizeof kernel}, shape, &self->with,
                          sizeof self->with);
}

static void describe(job *self, const tn_fused_call *call) {
  const tn_channel_norm_settings *settings = call->settings;
  const tn_tensor *x = call->inputs[TN_CHANNEL_X];
  const int64_t samples = x->layout.axes[0].size, channels = x->layout.axes[1].size, positions = x->layout.axes[2].size;
  const int64_t owners = settings->is_over_batch ? 1 : samples;
  const bool is_last = tn_lies_channels_last(x, TN_PLAIN_IMAGE),
             is_backward = call->id == TN_FUSED_CHANNEL_NORM_GRADIENT;
  const int64_t pack = tn_pack_of(is_last ? channels : positions, x->dtype, 8);
  const int64_t run = is_last ? positions : positions / pack;
  self->kernel = (description){0, x->dtype, is_last, (uint8_t)pack, is_backward, (uint8_t)settings->has_given_moments};
  self->work = (tn_strip_request){is_last,
                                  owners,
                                  channels,
                                  samples / owners * run,
                                  pack,
                                  tn_item_bytes(x->dtype),
                                  .least_items = packs_at_once(&self->kernel)};
  const bool finds_moments = call->id == TN_FUSED_CHANNEL_MOMENTS;
  const tn_tensor *const *moments = finds_moments ? call->outputs : call->inputs + TN_CHANNEL_MEAN;
  const tn_tensor *const *outputs = call->outputs + (finds_moments ? 2 : TN_CHANNEL_WEIGHT);
  self->with = (arguments){
      .means = tn_data(moments[0]),
      .stds = tn_data(moments[1]),
      .weight = tn_channel_vector_of(call->inputs[TN_CHANNEL_WEIGHT], 0),
      .bias = tn_channel_vector_of(call->inputs[TN_CHANNEL_BIAS], 0),
      .outputs = {tn_channel_vector_of(outputs[0], 0), tn_channel_vector_of(outputs[1], 0)},
      .eps = settings->eps,
      .momentum = settings->momentum,
      .count = (double)x->layout.count / (double)(owners * settings->groups),
      .run = tn_image_divisor_of(run),
      .members = tn_image_divisor_of(channels / settings->groups),
      .owners = (uint32_t)owners,
      .groups = (uint32_t)settings->groups,
      .positions = (uint32_t)positions,
  };
}

static tensor_status apply(job *self) {
  if (!self->with.images[RESULT]) return TENSOR_OK;
  self->work.most_blocks = INT32_MAX;
  self->with.strips = tn_strips_for(self->work);
  return launch(self, APPLY, tn_strips_shape(self->with.strips, self->work.owners));
}

// The sums have no more blocks than run at once, so that there are few parts to add up.
static tensor_status sum_and_apply(job *self) {
  arguments *with = &self->with;
  tn_strip_request work = self->work;
  work.least_items *= 2;
  work.most_blocks = (int64_t)self->gpu->multiprocessors * (self->kernel.is_backward && work.is_channels_last ? 3 : 4);
  with->strips = tn_strips_for(work);
  const int64_t parts = with->strips.parts.value, sets = work.owners * with->groups;
  const int64_t sums_bytes = work.owners * work.channels * parts * 2 * (int64_t)sizeof(double);
  const size_t bytes = (size_t)sums_bytes + (size_t)sets * 2 * sizeof(float);
  if (!(with->sums = tn_take_block(self->gpu, bytes))) return tn_failure();
  with->shares = with->sums + sums_bytes;
  const bool has_channels = self->kernel.is_backward && (with->outputs[0].data || with->outputs[1].data);
  const int64_t terms = parts * tn_larger(with->members.value, has_channels ? work.owners : 1);
  with->set_threads = (uint32_t)tn_power_of_two_for(terms, sets > 1024 ? TN_WARP : TN_BLOCK_THREADS);
  const int64_t blocks =
      tn_divide_up((sets + (has_channels ? work.channels : 0)) * with->set_threads, TN_BLOCK_THREADS);
  tensor_status status = launch(self, SUM, tn_strips_shape(with->strips, work.owners))
                             ?: launch(self, FINISH, (tn_launch_shape){{blocks}, TN_BLOCK_THREADS, 0}) ?: apply(self);
  tn_return_block(self->gpu, with->sums, bytes);
  return status;
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  job self = {.gpu = gpu};
  describe(&self, call);
  const bool is_last = self.work.is_channels_last, finds_moments = call->id == TN_FUSED_CHANNEL_MOMENTS;
  tn_image images[IMAGES] = {{finds_moments ? NULL : call->outputs[0], TN_PLAIN_IMAGE, .is_channels_last = is_last},
                             {call->inputs[TN_CHANNEL_X], TN_PLAIN_IMAGE, .is_channels_last = is_last},
                             {call->inputs[TN_CHANNEL_GRAD], TN_PLAIN_IMAGE, .is_channels_last = is_last}};
  tensor_status status = tn_open_images(gpu, images, IMAGES, 1);
  for (int i = 0; i < IMAGES; i++) self.with.images[i] = images[i].data;
  const bool has_shares = self.kernel.is_backward && !self.kernel.has_given_moments;
  const bool needs_sums = finds_moments || has_shares || self.with.outputs[0].data || self.with.outputs[1].data;
  return tn_close_images(gpu, images, IMAGES, 1, status ?: (needs_sums ? sum_and_apply : apply)(&self));
}

// The sums of float64 would need a still wider type.
static bool suits(const tn_fused_call *call) {
  const tn_tensor *x = call->inputs[TN_CHANNEL_X];
  for (int i = TN_CHANNEL_MEAN; i <= TN_CHANNEL_STD; i++) {
    if (call->inputs[i] && !call->inputs[i]->is_row_major) return false;
  }
  return tn_working_dtype(x->dtype) == TN_F32 && tn_fits_image(x);
}

const tn_cuda_kernel tn_cuda_channel_norm = {suits, run};
