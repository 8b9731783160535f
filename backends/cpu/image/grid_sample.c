// Sampling, a tile of points at a time. With enough channels and points, the image is first copied with its channels
// last, so that each corner of a point is a few whole vectors.
#include "backends/cpu/image/grid_sample_kernel.h"

#include <string.h>

#include "backends/cpu/runtime/fused.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/pool.h"

enum { FEWEST_GROUPED = 6, STAGED_PIXELS = 256, POINT_COST = 32, CORNER_COST = 2 };

typedef struct {
  tn_sample_tile shared;
  const tn_tensor *image, *grid, *values, *grid_gradient;
  int64_t item, samples, channels, pixels, points;
  int64_t width;          // the channels, with those that fill their last group
  int64_t part_channels;  // that one thread adds to the image's gradient
  char *staged;           // NULL, or the image as [sample, pixel, width]
  char *tiles;            // for each worker, values as [point, width]
} job;

static int corner_count(const tn_grid_sample_settings *settings) {
  int corners = 1;
  for (int axis = 0; axis < settings->axes; axis++) corners *= tn_sample_taps(settings);
  return corners;
}

// One sample, as [pixel or point, channel].
static tn_block block_of(const tn_tensor *x, int64_t sample) {
  const tn_axis *axes = x->layout.axes;
  const int64_t item = tn_item_bytes(x->dtype);
  return (tn_block){tn_data(x) + sample * axes[0].stride * item, axes[2].stride * item, axes[1].stride * item};
}

static tn_block image_of(const job *self, int64_t sample) {
  if (!self->staged) return block_of(self->image, sample);
  return tn_dense_block(self->staged + sample * self->pixels * self->width * self->item, self->width,
                        self->image->dtype);
}

static bool is_grouped(const job *self, const tn_tensor *x) {
  return x->layout.axes[1].stride == 1 && self->channels == self->width;
}

static void stage_pixels(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job *self = context;
  const int64_t runs = tn_divide_up(self->pixels, STAGED_PIXELS);
  for (; begin < end; begin++) {
    const int64_t first = begin % runs * STAGED_PIXELS, count = tn_smaller(STAGED_PIXELS, self->pixels - first);
    const tn_block staged = tn_block_at(image_of(self, begin / runs), first, 0);
    if (self->width > self->channels) memset(staged.data, 0, (size_t)(count * staged.row_step));
    tn_convert(staged, self->image->dtype, tn_block_at(block_of(self->image, begin / runs), first, 0),
               self->image->dtype, count, self->channels);
  }
}

static void sample_tile(const job *self, int64_t sample, int64_t point, int64_t channel, int64_t width, int worker) {
  const tn_dtype dtype = self->image->dtype;
  const int64_t coordinate = (sample * self->points + point) * self->shared.settings->axes * self->item;
  const int64_t channels = tn_smaller(width, self->channels - channel);
  const tn_block values = tn_block_at(block_of(self->values, sample), point, channel);
  const bool is_staged = self->shared.is_grouped && !is_grouped(self, self->values);
  tn_sample_tile tile = self->shared;
  tile.points = tn_smaller(TN_SAMPLE_POINTS, self->points - point);
  tile.channels = width, tile.pixels = self->pixels;
  tile.grid = tn_data(self->grid) + coordinate;
  tile.image = tn_block_at(image_of(self, sample), 0, channel);
  tile.values = values;
  if (is_staged)
    tile.values = tn_dense_block(self->tiles + worker * TN_SAMPLE_POINTS * self->width * self->item, width, dtype);
  if (tile.task == TN_SAMPLE_GRID_GRADIENT) tile.grid_gradient = tn_data(self->grid_gradient) + coordinate;
  if (is_staged && tile.task != TN_SAMPLE_VALUES) {
    if (width > channels) memset(tile.values.data, 0, (size_t)(tile.points * tile.values.row_step));
    tn_convert(tile.values, dtype, values, dtype, tile.points, channels);
  }
  tn_grid_sample_kernels()->by_dtype[dtype](&tile);
  if (is_staged && tile.task == TN_SAMPLE_VALUES) tn_convert(values, dtype, tile.values, dtype, tile.points, channels);
}

static void sample_tiles(void *context, int64_t begin, int64_t end, int worker) {
  const job *self = context;
  const int64_t tiles = tn_divide_up(self->points, TN_SAMPLE_POINTS);
  for (; begin < end; begin++)
    sample_tile(self, begin / tiles, begin % tiles * TN_SAMPLE_POINTS, 0, self->width, worker);
}

static void clear(tn_block block, int64_t rows, int64_t columns, tn_dtype dtype) {
  const int64_t item = tn_item_bytes(dtype);
  if (block.row_step == item && block.column_step == rows * item) {
    memset(block.data, 0, (size_t)(rows * columns * item));
  } else {
    tn_convert(block, dtype, (tn_block){(char *)&(double){0}, 0, 0}, dtype, rows, columns);
  }
}

// Any point may add to any pixel, so the threads share out samples and channels.
static void spread_parts(void *context, int64_t begin, int64_t end, int worker) {
  const job *self = context;
  const tn_dtype dtype = self->image->dtype;
  const int64_t parts = tn_divide_up(self->width, self->part_channels);
  for (; begin < end; begin++) {
    const int64_t sample = begin / parts, channel = begin % parts * self->part_channels;
    const int64_t width = tn_smaller(self->part_channels, self->width - channel);
    const tn_block sums = tn_block_at(image_of(self, sample), 0, channel);
    clear(sums, self->pixels, width, dtype);
    for (int64_t point = 0; point < self->points; point += TN_SAMPLE_POINTS) {
      sample_tile(self, sample, point, channel, width, worker);
    }
    if (!self->staged) continue;
    tn_convert(tn_block_at(block_of(self->image, sample), 0, channel), dtype, sums, dtype, self->pixels,
               tn_smaller(width, self->channels - channel));
  }
}

static tensor_status run(const tn_fused_call *call, tn_sample_task task, const tn_tensor *image,
                         const tn_tensor *values) {
  const tn_axis *axes = image->layout.axes;
  job self = {{.settings = call->settings, task}, .image = image, call->inputs[1], values, call->outputs[1]};
  self.item = tn_item_bytes(image->dtype), self.points = values->layout.axes[2].size;
  self.samples = axes[0].size, self.channels = axes[1].size, self.pixels = axes[2].size;
  const int64_t corners = corner_count(call->settings), group = TN_SAMPLE_GROUP_BYTES / self.item;
  self.width = tn_round_up(self.channels, group);
  self.shared.is_grouped = is_grouped(&self, image) ||
                           (self.channels >= FEWEST_GROUPED && corners > 1 && self.points * corners >= self.pixels);
  if (!self.shared.is_grouped) self.width = self.channels;
  const int workers = tn_workers_for(
      tn_saturating_multiply(self.samples * self.points, POINT_COST + CORNER_COST * corners * self.channels));
  const bool is_staged = self.shared.is_grouped && !is_grouped(&self, image);
  int64_t bytes = 0;
  tn_reserve(&bytes, self.shared.is_grouped ? workers * self.width * TN_SAMPLE_POINTS * self.item : 0);
  const int64_t staged_at = tn_reserve(&bytes, is_staged ? self.samples * self.pixels * self.width * self.item : 0);
  if (self.shared.is_grouped && !(self.tiles = tn_allocate((size_t)bytes))) return TENSOR_ERROR_MEMORY;
  if (is_staged) self.staged = self.tiles + staged_at;
  if (task == TN_SAMPLE_IMAGE_GRADIENT) {
    const int64_t share = tn_divide_up(self.width, tn_divide_up(workers, self.samples));
    self.part_channels = tn_round_up(share, self.shared.is_grouped || axes[1].stride == 1 ? group : 1);
    tn_parallel_for(workers, self.samples * tn_divide_up(self.width, self.part_channels), spread_parts, &self);
  } else {
    if (is_staged)
      tn_parallel_for(workers, self.samples * tn_divide_up(self.pixels, STAGED_PIXELS), stage_pixels, &self);
    tn_parallel_for(workers, self.samples * tn_divide_up(self.points, TN_SAMPLE_POINTS), sample_tiles, &self);
  }
  tn_free(self.tiles, (size_t)bytes);
  return TENSOR_OK;
}

static tensor_status run_forward(const tn_fused_call *call) {
  return run(call, TN_SAMPLE_VALUES, call->inputs[0], call->outputs[0]);
}

static tensor_status run_backward(const tn_fused_call *call) {
  if (call->outputs[0]) TN_TRY(run(call, TN_SAMPLE_IMAGE_GRADIENT, call->outputs[0], call->inputs[2]));
  const tn_tensor *grid = call->outputs[1];
  if (grid && corner_count(call->settings) > 1)
    return run(call, TN_SAMPLE_GRID_GRADIENT, call->inputs[0], call->inputs[2]);
  if (grid) memset(tn_data(grid), 0, (size_t)(grid->layout.count * tn_item_bytes(grid->dtype)));
  return TENSOR_OK;
}

// The kernel counts pixels in 32 bits, and those along an axis in float32.
static bool suits(const tn_fused_call *call) {
  const tn_grid_sample_settings *settings = call->settings;
  const tn_tensor *x = call->inputs[0];
  bool fits = settings->axes >= 2 && settings->axes <= TN_SAMPLE_AXES && x->layout.axes[2].size <= INT32_MAX;
  for (int axis = 0; fits && axis < settings->axes; axis++) fits = settings->sizes[axis] <= 1 << 24;
  return fits && corner_count(settings) <= TN_SAMPLE_CORNERS && !tn_is_half(x->dtype);
}

const tn_cpu_kernel tn_cpu_grid_sample = {suits, run_forward};
const tn_cpu_kernel tn_cpu_grid_sample_gradients = {suits, run_backward};
