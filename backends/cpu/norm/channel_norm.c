// Batch and group norm. A pass over x finds sums for each channel, a little arithmetic makes coefficients of them, and
// another pass applies those. The threads do not decide the tiles, and so do not change the bits.
#include "backends/cpu/norm/channel_norm_kernel.h"

#include <math.h>

#include "backends/cpu/norm/rescaling.h"
#include "backends/cpu/runtime/fused.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/pool.h"
#include "core/kernels/channel_norm.h"

enum { TILE_ITEMS = 8192, FEWEST_ROWS = 64, COST = 2 };
enum { SAMPLE, CHANNEL, POSITION };
enum { X, GRAD, RESULT, OPERANDS };
// Arrays of float64, with room for [owner, channel]. A pass gets the coefficients in the working dtype.
enum { CENTRES, SCALES, SHIFTS, GRAD_SCALES, COEFFICIENTS, UNITS = COEFFICIENTS, WEIGHTS, BIASES, MEANS, STDS, ARRAYS };

// An owner is what has moments of its own: a sample, or the whole batch. A piece is a run of one sample's positions,
// and a tile is some channels of a piece.
typedef struct {
  const tn_tensor *operands[OPERANDS];  // of the pass
  tn_dtype dtype;                       // the working one
  double eps;
  bool is_channels_last;
  bool is_rescaled;  // some channel is huge, so each is multiplied by its unit
  int64_t owners, groups, members, channels, samples, positions;
  int64_t pieces, piece_positions;  // of a sample
  int64_t tiles, tile_channels;     // of a piece
  int64_t partials;                 // the pieces of an owner
  int64_t set_count;                // the elements that have one mean
  int workers;
  double *arrays[ARRAYS], *sums, *products;  // the last two are [partial, owner, channel]
  char *coefficients, *scratch;
  int64_t tile_bytes;
  size_t bytes;
  tn_channels_kernel *kernel;
} job;

static int64_t step_of(const tn_tensor *x, int axis) { return x->layout.axes[axis].stride * tn_item_bytes(x->dtype); }

static tn_block vector_of(const tn_tensor *x) { return (tn_block){tn_data(x), 0, step_of(x, 0)}; }

static void read_vector(double *to, const tn_tensor *from, int64_t count, double otherwise) {
  if (from)
    return tn_convert(tn_dense_block((char *)to, count, TN_F64), TN_F64, vector_of(from), from->dtype, 1, count);
  for (int64_t i = 0; i < count; i++) to[i] = otherwise;
}

static void write_vector(const tn_tensor *to, double *from) {
  tn_convert(vector_of(to), to->dtype, tn_dense_block((char *)from, 1, TN_F64), TN_F64, 1, to->layout.count);
}

// ---- Passes ----

static tensor_status start_job(job *self, const tn_fused_call *call) {
  const tn_channel_norm_settings *settings = call->settings;
  const tn_tensor *x = call->inputs[TN_CHANNEL_X];
  const tn_axis *axes = x->layout.axes;
  *self = (job){{x}, tn_working_dtype(x->dtype), settings->eps, .groups = settings->groups};
  self->channels = axes[CHANNEL].size;
  self->members = self->channels / self->groups;
  self->owners = settings->is_over_batch ? 1 : axes[SAMPLE].size;
  self->is_channels_last = axes[POSITION].size == 1 || (axes[CHANNEL].stride == 1 && self->channels > 1);
  bool are_samples_positions = settings->is_over_batch && axes[POSITION].size == 1;
  self->samples = are_samples_positions ? 1 : axes[SAMPLE].size;
  self->positions = axes[are_samples_positions ? SAMPLE : POSITION].size;
  int64_t most = self->is_channels_last ? tn_larger(TILE_ITEMS / self->channels, FEWEST_ROWS) : 2 * TILE_ITEMS;
  self->pieces = tn_divide_up(self->positions, most);
  self->piece_positions = tn_divide_up(self->positions, self->pieces);
  self->pieces = tn_divide_up(self->positions, self->piece_positions);
  most = self->is_channels_last ? self->channels : tn_divide_up(TILE_ITEMS, self->piece_positions);
  self->tile_channels = tn_smaller(most, self->channels);
  self->tiles = tn_divide_up(self->channels, self->tile_channels);
  self->partials = self->samples / self->owners * self->pieces;
  self->set_count = x->layout.count / self->owners / self->groups;
  self->workers = tn_workers_for(x->layout.count * COST);

  int64_t count = self->owners * self->channels, total = 0;
  self->tile_bytes = self->tile_channels * self->piece_positions * tn_item_bytes(self->dtype);
  tn_reserve(&total, (2 * self->partials + ARRAYS) * count * (int64_t)sizeof(double));
  int64_t coefficients = tn_reserve(&total, COEFFICIENTS * count * tn_item_bytes(self->dtype));
  int64_t scratch = tn_reserve(&total, self->tile_bytes * OPERANDS * self->workers);
  if (!(self->sums = tn_allocate(self->bytes = (size_t)total))) return TENSOR_ERROR_MEMORY;
  self->products = self->sums + self->partials * count;
  for (int i = 0; i < ARRAYS; i++) self->arrays[i] = self->products + (self->partials + i) * count;
  self->coefficients = (char *)self->sums + coefficients;
  self->scratch = (char *)self->sums + scratch;
  return TENSOR_OK;
}

// With the kernel's rows and columns.
static tn_block tile_of(const job *self, const tn_tensor *x, int64_t sample, int64_t channel, int64_t position) {
  int along = x->layout.axes[POSITION].size == self->positions ? POSITION : SAMPLE;
  tn_block block = {tn_data(x) + sample * step_of(x, SAMPLE), step_of(x, CHANNEL), step_of(x, along)};
  block = tn_block_at(block, channel, position);
  return self->is_channels_last ? tn_transposed(block) : block;
}

static void rescale(const job *self, char *tile, const double *units, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows * columns; i++) {
    double unit = units[self->is_channels_last ? i % columns : i / columns];
    if (self->dtype == TN_F64) ((double *)tile)[i] *= unit;
    if (self->dtype == TN_F32) ((float *)tile)[i] *= (float)unit;
  }
}

static void run_tile(const job *self, int64_t task, char *scratch) {
  int64_t channel = task % self->tiles * self->tile_channels, piece = task / self->tiles;
  int64_t position = piece % self->pieces * self->piece_positions, item = tn_item_bytes(self->dtype);
  int64_t count = self->owners * self->channels, own = piece / self->partials * self->channels + channel;
  int64_t channels = tn_smaller(self->tile_channels, self->channels - channel);
  int64_t positions = tn_smaller(self->piece_positions, self->positions - position);
  int64_t rows = self->is_channels_last ? positions : channels, columns = self->is_channels_last ? channels : positions;
  tn_block given[OPERANDS] = {0}, dense[OPERANDS] = {0};
  for (int i = 0; i < OPERANDS; i++) {
    const tn_tensor *x = self->operands[i];
    if (!x) continue;
    dense[i] = given[i] = tile_of(self, x, piece / self->pieces, channel, position);
    bool is_dense =
        (columns == 1 || given[i].column_step == item) && (rows == 1 || given[i].row_step == columns * item);
    if (is_dense && x->dtype == self->dtype && !self->is_rescaled) continue;
    dense[i] = tn_dense_block(scratch + i * self->tile_bytes, columns, self->dtype);
    if (i != RESULT) tn_convert(dense[i], self->dtype, given[i], x->dtype, rows, columns);
  }
  if (self->is_rescaled && dense[X].data) rescale(self, dense[X].data, self->arrays[UNITS] + own, rows, columns);
  const char *coefficients = self->coefficients + own * item;
  self->kernel(&(tn_channels){
      dense[X].data,
      dense[GRAD].data,
      channels,
      positions,
      self->is_channels_last,
      .centres = coefficients + CENTRES * count * item,
      .sums = self->sums + piece % self->partials * count + own,
      .products = self->products + piece % self->partials * count + own,
      .result = dense[RESULT].data,
      .scales = coefficients + SCALES * count * item,
      .shifts = coefficients + SHIFTS * count * item,
      .grad_scales = coefficients + GRAD_SCALES * count * item,
  });
  if (!self->operands[RESULT] || dense[RESULT].data == given[RESULT].data) return;
  if (self->is_rescaled && dense[GRAD].data)
    rescale(self, dense[RESULT].data, self->arrays[UNITS] + own, rows, columns);
  tn_convert(given[RESULT], self->operands[RESULT]->dtype, dense[RESULT], self->dtype, rows, columns);
}

static void run_tiles(void *context, int64_t begin, int64_t end, int worker) {
  const job *self = context;
  for (int64_t task = begin; task < end; task++)
    run_tile(self, task, self->scratch + self->tile_bytes * OPERANDS * worker);
}

// It uses the coefficients up to `last`.
static void run_pass(job *self, tn_channels_kernel *const *kernels, int last) {
  int64_t count = (last + 1) * self->owners * self->channels;
  tn_convert(tn_dense_block(self->coefficients, count, self->dtype), self->dtype,
             tn_dense_block((char *)self->arrays[0], count, TN_F64), TN_F64, 1, count);
  self->kernel = kernels[self->dtype];
  tn_parallel_for(self->workers, self->samples * self->pieces * self->tiles, run_tiles, self);
}

// Leaves the totals in the first of the partial ones.
static void find_totals(job *self) {
  run_pass(self, tn_channel_norm_kernels()->total, CENTRES);
  tn_map_kernel *add = tn_kernels()->ops[TN_OP_ID_ADD][TN_F64];
  int64_t count = self->owners * self->channels;
  for (int64_t partial = 1; partial < self->partials; partial++) {
    add(count, self->sums, self->sums, self->sums + partial * count, NULL);
    add(count, self->products, self->products, self->products + partial * count, NULL);
  }
}

// ---- The kernels ----

// A set is an owner's group, whose members have one mean and std.
#define EACH_SET(self) for (int64_t set = 0; set < (self)->owners * (self)->groups; set++)
#define EACH_MEMBER(self)                                                                                             \
  for (int64_t own = set * (self)->members, end = own + (self)->members, channel = own % (self)->channels; own < end; \
       own++, channel++)

static void centre_on(job *self, int64_t set, double centre, double unit) {
  self->is_rescaled |= unit < 1;
  EACH_MEMBER(self) self->arrays[UNITS][own] = unit, self->arrays[CENTRES][own] = centre * unit;
}

// Returns whether a sum overflowed, and then gives its set a smaller unit for another try.
static bool find_moments(job *self) {
  find_totals(self);
  const double count = (double)self->set_count;
  bool overflowed = false;
  EACH_SET(self) {
    double unit = self->arrays[UNITS][set * self->members], centre = self->arrays[CENTRES][set * self->members];
    double sum = 0, squares = 0;
    EACH_MEMBER(self) sum += self->sums[own], squares += self->products[own];
    double shift = sum / count, variance = squares / count - shift * shift;
    self->arrays[MEANS][set] = (centre + shift) / unit;
    self->arrays[STDS][set] = sqrt(variance < 0 ? 0 : variance) / unit;
    if (!isinf(squares) || self->dtype != TN_F64) continue;
    centre_on(self, set, centre, tn_rescaling_of(TN_F64).unit);
    overflowed = true;
  }
  return overflowed;
}

// Deviations are from a set's first element, so that a large mean does not swamp the variance.
static tensor_status run_moments(const tn_fused_call *call) {
  job self;
  TN_TRY(start_job(&self, call));
  const tn_tensor *x = self.operands[X];
  double *firsts = self.arrays[MEANS];
  tn_block from = {tn_data(x), step_of(x, SAMPLE), self.members * step_of(x, CHANNEL)};
  tn_convert(tn_dense_block((char *)firsts, self.groups, TN_F64), TN_F64, from, x->dtype, self.owners, self.groups);
  EACH_SET(&self) centre_on(&self, set, isfinite(firsts[set]) ? firsts[set] : 0, 1);
  if (find_moments(&self)) find_moments(&self);
  write_vector(call->outputs[0], self.arrays[MEANS]);
  write_vector(call->outputs[1], self.arrays[STDS]);
  tn_free(self.sums, self.bytes);
  return TENSOR_OK;
}

// Centres each set on its mean, and turns its std into the scale of its deviations.
static tensor_status start_with_moments(job *self, const tn_fused_call *call) {
  TN_TRY(start_job(self, call));
  read_vector(self->arrays[WEIGHTS], call->inputs[TN_CHANNEL_WEIGHT], self->channels, 1);
  read_vector(self->arrays[BIASES], call->inputs[TN_CHANNEL_BIAS], self->channels, 0);
  read_vector(self->arrays[MEANS], call->inputs[TN_CHANNEL_MEAN], self->owners * self->groups, 0);
  read_vector(self->arrays[STDS], call->inputs[TN_CHANNEL_STD], self->owners * self->groups, 0);
  const tn_rescaling rescaling = tn_rescaling_of(self->dtype);
  EACH_SET(self) {
    double *std = &self->arrays[STDS][set], unit = *std > rescaling.limit ? rescaling.unit : 1;
    centre_on(self, set, self->arrays[MEANS][set], unit);
    *std = 1 / sqrt(*std * unit * (*std * unit) + self->eps * unit * unit);
  }
  return TENSOR_OK;
}

static tensor_status run_norm(const tn_fused_call *call) {
  job self;
  TN_TRY(start_with_moments(&self, call));
  EACH_SET(&self) EACH_MEMBER(&self) {
    self.arrays[SCALES][own] = self.arrays[STDS][set] * self.arrays[WEIGHTS][channel];
    self.arrays[SHIFTS][own] = self.arrays[BIASES][channel];
  }
  self.operands[RESULT] = call->outputs[0];
  run_pass(&self, tn_channel_norm_kernels()->combine, SHIFTS);
  tn_free(self.sums, self.bytes);
  return TENSOR_OK;
}

static void sum_over_owners(const job *self, double *totals, const tn_tensor *output) {
  if (!output) return;
  for (int64_t owner = 1; owner < self->owners; owner++) {
    for (int64_t i = 0; i < self->channels; i++) totals[i] += totals[owner * self->channels + i];
  }
  write_vector(output, totals);
}

static tensor_status run_gradient(const tn_fused_call *call) {
  job self;
  TN_TRY(start_with_moments(&self, call));
  self.operands[GRAD] = call->inputs[TN_CHANNEL_GRAD];
  find_totals(&self);
  const double count = (double)self.set_count;
  EACH_SET(&self) {
    double scale = self.arrays[STDS][set], sum = 0, product = 0;
    EACH_MEMBER(&self) {
      double weight = self.arrays[WEIGHTS][channel];
      self.products[own] *= scale;
      sum += weight * self.sums[own];
      product += weight * self.products[own];
      self.arrays[GRAD_SCALES][own] = scale * weight;
    }
    EACH_MEMBER(&self) {
      self.arrays[SCALES][own] = -scale * scale * product / count;
      self.arrays[SHIFTS][own] = -scale * sum / count;
    }
  }
  sum_over_owners(&self, self.products, call->outputs[TN_CHANNEL_WEIGHT]);
  sum_over_owners(&self, self.sums, call->outputs[TN_CHANNEL_BIAS]);
  if (((const tn_channel_norm_settings *)call->settings)->has_given_moments) self.operands[X] = NULL;
  self.operands[RESULT] = call->outputs[TN_CHANNEL_X];
  if (self.operands[RESULT]) run_pass(&self, tn_channel_norm_kernels()->combine, GRAD_SCALES);
  tn_free(self.sums, self.bytes);
  return TENSOR_OK;
}

static bool suits(const tn_fused_call *call) {
  return tn_is_inexact(call->inputs[TN_CHANNEL_X]->dtype) && !call->updates;
}

const tn_cpu_kernel tn_cpu_channel_moments = {suits, run_moments};
const tn_cpu_kernel tn_cpu_channel_norm = {suits, run_norm};
const tn_cpu_kernel tn_cpu_channel_norm_gradient = {suits, run_gradient};
