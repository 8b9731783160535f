// Recurrent layers. The weight is packed once for all the steps. A step is cut into tiles of some sequences by one
// panel of hidden units, and a tile's cells run while its product is in the cache.
#include <string.h>

#include "backends/cpu/recurrent/cells_kernel.h"
#include "backends/cpu/runtime/fused.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/pool.h"

enum {
  TILE_MICROTILES = 6,
  // A weight of this many bytes stays in each core's own cache, so its threads need not share it out.
  SMALL_WEIGHT = 384 << 10,
  FEW_ROWS = 8,  // in all the steps: packing a large weight would take longer than their products
};

typedef struct recurrence recurrence;

typedef struct {
  int64_t turn;  // counts the steps that have been taken
  int64_t first_row, end_row, group;
  char *scratch;
} tile;

struct recurrence {
  const tn_fused_call *call;
  tn_cell cell;
  tn_dtype dtype;
  bool is_reversed, is_backward;
  int64_t steps, batch, hidden, gates, item;
  int64_t panel, groups;  // the hidden units of a group, and how many groups there are
  const int64_t *lengths;
  const tn_gemm_kernels *gemm;
  const tn_cell_kernels *cells;

  char *packed, *zeros, *scratch;
  int64_t scratch_bytes;  // of each worker
  // Forward and with nothing kept, the states have two places, which take turns.
  char *gate_values, *states, *cell_values;
  int64_t places;

  void (*run_tile)(const recurrence *, tile);
  int64_t turns, turn, tile_rows, row_tiles;
};

static char *data_of(const tn_tensor *x) { return x ? tn_data(x) : NULL; }

// Of an array of [places, batch, parts * hidden], a tile's first unit in one row.
static char *at(const recurrence *job, const char *data, int64_t parts, int64_t place, int64_t row, int64_t group) {
  return data ? (char *)data + ((place * job->batch + row) * parts * job->hidden + group * job->panel) * job->item
              : NULL;
}

static int64_t units_of(const recurrence *job, int64_t group) {
  return tn_smaller(job->panel, job->hidden - group * job->panel);
}

static bool is_active(const recurrence *job, int64_t step, int64_t row) {
  return !job->lengths || step < job->lengths[row];
}

// ---- Products ----

// Forward, a group has a panel of [hidden, units] for each gate. Backward, it has one of [gates * hidden, units].
static char *panel_of(const recurrence *job, int64_t group, int64_t gate) {
  return job->packed + (group * job->gates + gate) * job->hidden * job->panel * job->item;
}

static void pack_panels(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const recurrence *job = context;
  const tn_block weight = tn_dense_block(tn_data(job->call->inputs[TN_RECURRENCE_WEIGHT]), job->hidden, job->dtype);
  for (int64_t i = begin; i < end; i++) {
    const int64_t group = i / job->gates, gate = i % job->gates, units = units_of(job, group);
    const tn_block square = tn_block_at(weight, gate * job->hidden, 0);
    const tn_block panel = tn_dense_block(panel_of(job, group, gate), job->panel, job->dtype);
    if (units < job->panel) memset(panel.data, 0, (size_t)(job->hidden * panel.row_step));
    tn_convert(panel, job->dtype, tn_block_at(job->is_backward ? square : tn_transposed(square), 0, group * job->panel),
               job->dtype, job->hidden, units);
  }
}

// The rows of a tile from its first that is active at a step to its last.
static tile active_part(const recurrence *job, tile whole, int64_t step) {
  while (whole.first_row < whole.end_row && !is_active(job, step, whole.first_row)) whole.first_row++;
  while (whole.first_row < whole.end_row && !is_active(job, step, whole.end_row - 1)) whole.end_row--;
  return whole;
}

// ---- Forward ----

static void forward_tile(const recurrence *job, tile own) {
  const tn_tensor *const *inputs = job->call->inputs;
  const int64_t step = job->is_reversed ? job->steps - 1 - own.turn : own.turn, group = own.group;
  const int64_t before = (step + job->is_reversed) % job->places, after = (step + !job->is_reversed) % job->places;
  const int64_t units = units_of(job, group), panel_bytes = job->panel * job->item;
  const size_t bytes = (size_t)(units * job->item);
  const tile active = active_part(job, own, step);
  char *const products = own.scratch + job->gates * job->hidden * job->item;  // after one row's gates

  tn_product product = {
      active.end_row - active.first_row, (units + job->gemm->lanes - 1) & -job->gemm->lanes, job->hidden,
      .a = tn_dense_block(at(job, job->states, 1, before, active.first_row, 0), job->hidden, job->dtype)};
  for (int64_t gate = 0; gate < job->gates && product.m; gate++) {
    product.b = (tn_block){panel_of(job, group, gate), panel_bytes, job->item};
    product.c = (tn_block){products + gate * panel_bytes, job->gates * panel_bytes, job->item};
    job->gemm->by_microtiles(&product);
  }

  tn_cell_step cell = {units, job->hidden, job->panel,
                       .bias_ih = at(job, data_of(inputs[TN_RECURRENCE_BIAS_IH]) ?: job->zeros, 0, 0, 0, group),
                       .bias_hh = at(job, data_of(inputs[TN_RECURRENCE_BIAS_HH]) ?: job->zeros, 0, 0, 0, group)};
  for (int64_t row = own.first_row; row < own.end_row; row++) {
    char *output = at(job, tn_data(job->call->outputs[TN_RECURRENCE_RESULTS]), 1, step, row, group);
    cell.h = at(job, job->states, 1, before, row, group);
    cell.c = at(job, job->cell_values, 1, before, row, group);
    cell.next_h = at(job, job->states, 1, after, row, group);
    cell.next_c = at(job, job->cell_values, 1, after, row, group);
    if (is_active(job, step, row)) {
      cell.product = products + (row - active.first_row) * job->gates * panel_bytes;
      cell.projection = at(job, tn_data(inputs[TN_RECURRENCE_PROJECTION]), job->gates, step, row, group);
      cell.gates = at(job, job->gate_values, job->gates, step, row, group) ?: own.scratch;
      job->cells->forward[job->cell](&cell);
      memcpy(output, cell.next_h, bytes);
    } else {
      memcpy(cell.next_h, cell.h, bytes);
      if (job->cell == TN_CELL_LSTM) memcpy(cell.next_c, cell.c, bytes);
      memset(output, 0, bytes);
    }
  }
}

// ---- Backward ----

// Adds to dh what came through the weight from the step that was taken last, and then takes the next. So there is one
// more turn than there are steps.
static void backward_tile(const recurrence *job, tile own) {
  const tn_tensor *const *kept = job->call->inputs + TN_RECURRENCE_KEPT, *const *outputs = job->call->outputs;
  const int64_t step = job->is_reversed ? own.turn : job->steps - 1 - own.turn, group = own.group;
  const int64_t before = step + job->is_reversed, after = step + !job->is_reversed;
  const int64_t units = units_of(job, group), width = job->gates * job->hidden;
  char *const dstates = tn_data(outputs[TN_RECURRENCE_DSTATES]), *const dp = tn_data(outputs[TN_RECURRENCE_DP]);
  char *const dq = data_of(outputs[TN_RECURRENCE_DQ]) ?: dp;

  const int64_t taken = job->is_reversed ? step - 1 : step + 1;
  const tile active = active_part(job, own, taken);
  if (own.turn && active.first_row < active.end_row) {
    job->gemm->by_microtiles(&(tn_product){
        active.end_row - active.first_row, units, width,
        tn_dense_block(at(job, dq, job->gates, taken, active.first_row, 0), width, job->dtype),
        tn_dense_block(panel_of(job, group, 0), job->panel, job->dtype),
        tn_dense_block(at(job, dstates, 1, 0, active.first_row, group), job->hidden, job->dtype), .accumulates = true});
  }
  for (int64_t row = own.first_row; row < own.end_row && own.turn < job->steps; row++) {
    const tn_cell_gradients cell = {units,
                                    job->hidden,
                                    .dy = at(job, tn_data(kept[TN_RECURRENCE_RESULTS]), 1, step, row, group),
                                    .gates = at(job, tn_data(kept[TN_RECURRENCE_GATES]), job->gates, step, row, group),
                                    .h = at(job, tn_data(kept[TN_RECURRENCE_STATES]), 1, before, row, group),
                                    .c = at(job, data_of(kept[TN_RECURRENCE_CELLS]), 1, before, row, group),
                                    .next_c = at(job, data_of(kept[TN_RECURRENCE_CELLS]), 1, after, row, group),
                                    .dh = at(job, dstates, 1, 0, row, group),
                                    .dc = at(job, dstates, 1, 1, row, group),
                                    .dp = at(job, dp, job->gates, step, row, group),
                                    .dq = at(job, dq, job->gates, step, row, group)};
    if (is_active(job, step, row)) {
      job->cells->backward[job->cell](&cell);
      continue;
    }
    for (int64_t gate = 0; gate < job->gates; gate++) {
      memset((char *)cell.dp + gate * job->hidden * job->item, 0, (size_t)(units * job->item));
      if (dq != dp) memset((char *)cell.dq + gate * job->hidden * job->item, 0, (size_t)(units * job->item));
    }
  }
}

// ---- Threads ----

static tile tile_of(const recurrence *job, int64_t turn, int64_t row_tile, int64_t group, int worker) {
  return (tile){turn, job->batch * row_tile / job->row_tiles, job->batch * (row_tile + 1) / job->row_tiles, group,
                job->scratch + worker * job->scratch_bytes};
}

// Sequences do not depend on each other, so a thread can take its own through all the steps.
static void run_sequences(void *context, int64_t begin, int64_t end, int worker) {
  const recurrence *job = context;
  for (int64_t turn = 0; turn < job->turns; turn++) {
    for (int64_t group = 0; group < job->groups; group++) {
      for (int64_t i = begin; i < end; i++) job->run_tile(job, tile_of(job, turn, i, group, worker));
    }
  }
}

// Or the threads meet after each step, and each keeps its own part of the weight in its cache.
static void run_groups(void *context, int64_t begin, int64_t end, int worker) {
  const recurrence *job = context;
  for (int64_t i = begin; i < end; i++) {
    job->run_tile(job, tile_of(job, job->turn, i % job->row_tiles, i / job->row_tiles, worker));
  }
}

static int64_t work_of_step(const recurrence *job) {
  return job->batch * job->gates * job->hidden * (job->hidden / 8 + 8);
}

static void run_steps(recurrence *job, int workers) {
  const int64_t weights = job->gates * job->hidden * job->hidden, rows = job->gemm->microtile_rows;
  tn_parallel_for(tn_workers_for(weights), job->groups * job->gates, pack_panels, job);
  const int64_t most_tiles = tn_divide_up(job->batch, rows), fewest_tiles = tn_divide_up(job->batch, job->tile_rows);
  if (workers == 1 || (weights * job->item <= SMALL_WEIGHT && most_tiles > 1)) {
    workers = (int)tn_smaller(workers, most_tiles);
    job->row_tiles = tn_divide_up(fewest_tiles, workers) * workers;
    return tn_parallel_for(workers, job->row_tiles, run_sequences, job);
  }
  // Few rows wait for the weight, and take as long as a microtile's.
  workers = (int)tn_smaller(workers, tn_workers_for(tn_larger(work_of_step(job), weights)));
  const int64_t wanted = job->groups % workers ? tn_divide_up(4 * (int64_t)workers, job->groups) : 1;
  job->row_tiles = tn_larger(fewest_tiles, tn_smaller(wanted, most_tiles));
  for (job->turn = 0; job->turn < job->turns; job->turn++) {
    tn_parallel_for(workers, job->groups * job->row_tiles, run_groups, job);
  }
}

// ---- The kernels ----

static recurrence job_of(const tn_fused_call *call) {
  const tn_recurrence_settings *settings = call->settings;
  const tn_tensor *weight = call->inputs[TN_RECURRENCE_WEIGHT];
  const bool is_backward = call->id == TN_FUSED_RECURRENCE_GRADIENTS;
  const tn_axis *axes =
      (is_backward ? call->outputs[TN_RECURRENCE_DP] : call->inputs[TN_RECURRENCE_PROJECTION])->layout.axes;
  const tn_gemm_kernels *gemm = &tn_kernels()->gemm[weight->dtype];
  const int64_t hidden = weight->layout.axes[1].size;
  return (recurrence){call,
                      settings->cell,
                      weight->dtype,
                      settings->is_reversed,
                      is_backward,
                      .steps = axes[0].size,
                      .batch = axes[1].size,
                      .hidden = hidden,
                      .gates = tn_gate_count(settings->cell),
                      .item = tn_item_bytes(weight->dtype),
                      .panel = gemm->panel_columns,
                      .groups = tn_divide_up(hidden, gemm->panel_columns),
                      .lengths = (const int64_t *)data_of(call->inputs[TN_RECURRENCE_LENGTHS]),
                      .gemm = gemm,
                      .cells = weight->dtype == TN_F32 ? &tn_cell_kernel_sets()->f32 : &tn_cell_kernel_sets()->f64,
                      .run_tile = is_backward ? backward_tile : forward_tile,
                      .turns = axes[0].size + is_backward,
                      .tile_rows = TILE_MICROTILES * gemm->microtile_rows};
}

static void copy_state(const recurrence *job, char *to, const char *from) {
  const size_t bytes = (size_t)(job->batch * job->hidden * job->item);
  from ? memcpy(to, from, bytes) : memset(to, 0, bytes);
}

static void run_forward(recurrence *job, int workers, char *spare_states) {
  const tn_tensor *const *inputs = job->call->inputs, *const *outputs = job->call->outputs;
  const bool keeps = outputs[TN_RECURRENCE_GATES], has_c = job->cell == TN_CELL_LSTM;
  job->places = keeps ? job->steps + 1 : 2;
  job->gate_values = data_of(outputs[TN_RECURRENCE_GATES]);
  job->states = keeps ? tn_data(outputs[TN_RECURRENCE_STATES]) : spare_states;
  job->cell_values = keeps ? data_of(outputs[TN_RECURRENCE_CELLS]) : at(job, spare_states, 1, 2, 0, 0);
  const int64_t first = job->is_reversed ? job->steps % job->places : 0;
  const int64_t last = job->is_reversed ? 0 : job->steps % job->places;
  copy_state(job, at(job, job->states, 1, first, 0, 0), data_of(inputs[TN_RECURRENCE_H]));
  if (has_c) copy_state(job, at(job, job->cell_values, 1, first, 0, 0), data_of(inputs[TN_RECURRENCE_C]));
  memset(job->zeros, 0, (size_t)(job->gates * job->hidden * job->item));
  run_steps(job, workers);
  const char *results = tn_data(outputs[TN_RECURRENCE_RESULTS]);
  copy_state(job, at(job, results, 1, job->steps, 0, 0), at(job, job->states, 1, last, 0, 0));
  if (has_c) copy_state(job, at(job, results, 1, job->steps + 1, 0, 0), at(job, job->cell_values, 1, last, 0, 0));
}

static void run_backward(recurrence *job, int workers) {
  const tn_tensor *dstates = job->call->outputs[TN_RECURRENCE_DSTATES];
  const char *grad = tn_data(job->call->inputs[TN_RECURRENCE_KEPT + TN_RECURRENCE_RESULTS]);
  memcpy(tn_data(dstates), at(job, grad, 1, job->steps, 0, 0), (size_t)(dstates->layout.count * job->item));
  run_steps(job, workers);
}

static tensor_status run(const tn_fused_call *call) {
  recurrence job = job_of(call);
  if (job.lengths) TN_TRY(tn_check_lengths(job.lengths, job.batch, job.steps));
  const int64_t width = job.gates * job.hidden;
  const int workers = tn_workers_for(job.steps * tn_larger(work_of_step(&job), width * job.hidden));
  tn_reserve(&job.scratch_bytes, (width + job.tile_rows * job.gates * job.panel) * job.item);
  int64_t bytes = 0;
  const int64_t packed = tn_reserve(&bytes, job.groups * width * job.panel * job.item);
  const int64_t zeros = tn_reserve(&bytes, width * job.item), scratch = tn_reserve(&bytes, workers * job.scratch_bytes);
  const int64_t spare_states = tn_reserve(&bytes, 4 * job.batch * job.hidden * job.item);
  char *memory = tn_allocate((size_t)bytes);
  if (!memory) return TENSOR_ERROR_MEMORY;
  job.packed = memory + packed;
  job.zeros = memory + zeros;
  job.scratch = memory + scratch;
  job.is_backward ? run_backward(&job, workers) : run_forward(&job, workers, memory + spare_states);
  tn_free(memory, (size_t)bytes);
  return TENSOR_OK;
}

static bool suits(const tn_fused_call *call) {
  const tn_axis *axes = call->inputs[TN_RECURRENCE_PROJECTION]->layout.axes;
  return axes[0].size * axes[1].size >= FEW_ROWS || call->inputs[TN_RECURRENCE_WEIGHT]->layout.count <= 1 << 14;
}

const tn_cpu_kernel tn_cpu_recurrence = {suits, run};
