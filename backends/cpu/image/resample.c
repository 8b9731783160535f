// Resampling, a batch of rows of one strip at a time. A gradient is the same work with transposed tables of taps, so no
// two threads add to one element.
#include "backends/cpu/image/resample_kernel.h"

#include <string.h>

#include "backends/cpu/runtime/fused.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/pool.h"

enum { STRIP_ITEMS = 16384, BATCH_ITEMS = 4096, FEW_SIGNALS = 12 };

// ---- Tables ----

static int64_t table_bytes(int64_t outputs, int64_t weights) { return (2 * outputs + 1 + weights) * 8; }

static tn_tap_table table_at(char *room, int64_t inputs, int64_t outputs) {
  int64_t *firsts = (int64_t *)room;
  return (tn_tap_table){inputs, outputs, 0, firsts, firsts + outputs, (double *)(firsts + 2 * outputs + 1)};
}

static tn_tap_table list_taps(const tn_resample_settings *settings, int axis, char *room) {
  const tn_resample_settings own = *settings;
  tn_tap_table table = table_at(room, own.axes[axis].inputs, own.axes[axis].outputs);
  int64_t start = table.starts[0] = 0;
  for (int64_t i = 0; i < table.outputs; i++) {
    const tn_taps taps = tn_taps_of(&own, axis, i, table.weights + start);
    table.firsts[i] = taps.first;
    table.starts[i + 1] = start += taps.count;
    table.most_taps = tn_larger(table.most_taps, taps.count);
  }
  return table;
}

// Taps move one way as the outputs go by, so the outputs that use an input are neighbours.
static tn_tap_table transposed(const tn_tap_table *table, char *room) {
  tn_tap_table other = table_at(room, table->outputs, table->inputs);
  memset(room, 0, (size_t)table_bytes(other.outputs, 0));
  for (int64_t i = table->outputs; i--;) {
    for (int64_t at = table->starts[i], input = table->firsts[i]; at < table->starts[i + 1]; at++, input++) {
      other.firsts[input] = i;
      other.starts[input + 1]++;
    }
  }
  for (int64_t i = 0; i < other.outputs; i++) {
    other.most_taps = tn_larger(other.most_taps, other.starts[i + 1]);
    other.starts[i + 1] += other.starts[i];
  }
  for (int64_t i = 0; i < table->outputs; i++) {
    for (int64_t at = table->starts[i], input = table->firsts[i]; at < table->starts[i + 1]; at++, input++) {
      other.weights[other.starts[input] + i - other.firsts[input]] = table->weights[at];
    }
  }
  return other;
}

// ---- The work ----

typedef struct {
  tn_resample_strip shared;
  const tn_tensor *y;
  int64_t rows, batch_rows, batches, strip_columns;
  int64_t plan_at, staged_at, scratch_bytes;  // in a worker's scratch, which begins with the lines
  char *scratch;
} job;

static tn_resample_strip strip_of(const job *self, int64_t index) {
  tn_resample_strip strip = self->shared;
  const tn_tap_table *across = &strip.tables[2];
  strip.begin = index * self->strip_columns;
  strip.end = tn_smaller(strip.begin + self->strip_columns, across->outputs);
  strip.low = across->inputs;
  for (int64_t i = strip.begin; i < strip.end; i++) {
    const int64_t count = across->starts[i + 1] - across->starts[i];
    if (!count) continue;
    strip.low = tn_smaller(strip.low, across->firsts[i]);
    strip.high = tn_larger(strip.high, across->firsts[i] + count);
  }
  strip.low = tn_smaller(strip.low, strip.high);
  return strip;
}

static void resample_batches(void *context, int64_t begin, int64_t end, int worker) {
  const job *self = context;
  const tn_dtype dtype = self->y->dtype, working = tn_working_dtype(dtype);
  const tn_resample_kernel *kernel = &tn_resample_kernels()->by_dtype[working];
  const int64_t column_bytes = self->shared.channels * tn_item_bytes(dtype);
  char *scratch = self->scratch + worker * self->scratch_bytes;
  while (begin < end) {
    tn_resample_strip strip = strip_of(self, begin / self->batches);
    strip.lines = scratch, strip.plan = scratch + self->plan_at;
    kernel->plan(&strip);
    do {
      const int64_t row = begin % self->batches * self->batch_rows,
                    rows = tn_smaller(self->batch_rows, self->rows - row);
      const int64_t count = rows * (strip.end - strip.begin) * strip.channels;
      char *y = tn_data(self->y) + (row * strip.tables[2].outputs + strip.begin) * column_bytes;
      char *staged = dtype == working ? y : scratch + self->staged_at;
      kernel->run(&strip, row, rows, staged);
      if (staged != y) tn_kernels()->casts[working][dtype](count, y, staged, NULL, NULL);
    } while (++begin < end && begin % self->batches);
  }
}

static tensor_status resample(const tn_tensor *x, const tn_tensor *y, const tn_tap_table *tables, int64_t channels) {
  const tn_tap_table *across = &tables[2];
  const int64_t item = tn_item_bytes(tn_working_dtype(y->dtype));
  job self = {
      {.tables = tables, tn_data(x), tn_data(x) + x->layout.count * tn_item_bytes(x->dtype), x->dtype, channels},
      .y = y};
  const int64_t spread = tn_larger(across->most_taps, across->inputs / across->outputs);
  const int64_t strips = tn_divide_up(across->outputs, tn_larger(STRIP_ITEMS / channels / spread, 1));
  self.strip_columns = tn_divide_up(across->outputs, strips);
  int64_t reach = strips == 1 ? across->inputs : 0;
  for (int64_t i = 0; strips > 1 && i < strips; i++) {
    const tn_resample_strip strip = strip_of(&self, i);
    reach = tn_larger(reach, strip.high - strip.low);
  }
  const int64_t length = self.strip_columns * channels;
  self.rows = y->layout.count / across->outputs / channels;
  // The rows of a batch have to be adjacent in y.
  self.batch_rows = strips > 1 ? 1 : tn_larger(BATCH_ITEMS / tn_larger(length, reach * channels), 1);
  self.batch_rows = tn_smaller(self.batch_rows, tn_smaller(self.rows, TN_RESAMPLE_ROWS));
  self.batches = tn_divide_up(self.rows, self.batch_rows);

  const int64_t lanes = TN_RESAMPLE_LANES, planned = channels < lanes ? tn_round_up(length, lanes) : 0;
  tn_reserve(&self.scratch_bytes, ((self.batch_rows * reach + across->most_taps) * channels + 2 * lanes) * item);
  self.plan_at = tn_reserve(&self.scratch_bytes, planned * (3 + across->most_taps) * item);
  self.staged_at = tn_reserve(&self.scratch_bytes, tn_is_half(y->dtype) ? self.batch_rows * length * item : 0);
  const int64_t tasks = strips * self.batches;
  const int workers = (int)tn_smaller(tn_workers_for(3 * (x->layout.count + y->layout.count)), tasks);
  const size_t bytes = (size_t)(workers * self.scratch_bytes);
  if (!(self.scratch = tn_allocate(bytes))) return TENSOR_ERROR_MEMORY;
  tn_parallel_for(workers, tasks, resample_batches, &self);
  tn_free(self.scratch, bytes);
  return TENSOR_OK;
}

// ---- A few long signals, which would not repay a table ----

static bool are_few_signals(const tn_tensor *x, const tn_resample_settings *settings) {
  return x->layout.rank == 3 && x->layout.count / x->layout.axes[2].size <= FEW_SIGNALS &&
         !settings->is_channels_last && !tn_is_half(x->dtype) && settings->axes[2].filter != TN_FILTER_CUBIC &&
         settings->axes[2].stretch == 1 && !settings->drops_outside;
}

// The threads share out the outputs or, for the transposed map, the signals.
static void resample_signals(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const tn_fused_call *call = context;
  const tn_resample_settings *settings = call->settings;
  const tn_resample_axis *axis = &settings->axes[2];
  const tn_tensor *from = call->inputs[0], *to = call->outputs[0];
  tn_resampled_signals all = {tn_data(from), tn_data(to), from->layout.count / axis->inputs, begin, end};
  if (settings->is_transposed) {
    const int64_t item = tn_item_bytes(to->dtype);
    all = (tn_resampled_signals){tn_data(to) + begin * axis->inputs * item,
                                 tn_data(from) + begin * axis->outputs * item, end - begin, 0, axis->outputs};
    memset(all.x, 0, (size_t)(all.count * axis->inputs * item));
  }
  tn_resample_kernels()->by_dtype[to->dtype].run_signals(settings, all);
}

// ---- The driver ----

static tensor_status run(const tn_fused_call *call) {
  const tn_resample_settings *settings = call->settings;
  const tn_tensor *x = call->inputs[0];
  if (are_few_signals(x, settings)) {
    const int64_t signals = x->layout.count / x->layout.axes[2].size, outputs = settings->axes[2].outputs;
    tn_parallel_for(tn_workers_for(32 * signals * outputs), settings->is_transposed ? signals : outputs,
                    resample_signals, (void *)call);
    return TENSOR_OK;
  }
  int64_t bytes = 0, own_at[TN_SPATIAL_AXES], transposed_at[TN_SPATIAL_AXES];
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    const tn_resample_axis *own = &settings->axes[axis];
    const int64_t weights = own->outputs * tn_most_taps(own);
    own_at[axis] = tn_reserve(&bytes, table_bytes(own->outputs, weights));
    transposed_at[axis] = tn_reserve(&bytes, settings->is_transposed ? table_bytes(own->inputs, weights) : 0);
  }
  char *room = tn_allocate((size_t)bytes);
  if (!room) return TENSOR_ERROR_MEMORY;
  tn_tap_table tables[TN_SPATIAL_AXES];
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    tables[axis] = list_taps(settings, axis, room + own_at[axis]);
    if (settings->is_transposed) tables[axis] = transposed(&tables[axis], room + transposed_at[axis]);
  }
  tensor_status status = resample(x, call->outputs[0], tables, settings->is_channels_last ? x->layout.axes[1].size : 1);
  tn_free(room, (size_t)bytes);
  return status;
}

// The kernel counts the items of a line in 32 bits.
static bool suits(const tn_fused_call *call) {
  const tn_resample_settings *settings = call->settings;
  const int64_t most = INT32_MAX / TN_RESAMPLE_LANES;
  bool fits = true;
  for (const tn_resample_axis *axis = settings->axes; axis < settings->axes + TN_SPATIAL_AXES; axis++) {
    fits &= axis->inputs < most && axis->outputs < most;
  }
  return fits;
}

const tn_cpu_kernel tn_cpu_resample = {suits, run};
