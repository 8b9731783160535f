// Takes all the stages on one block of rows while that is in the cache, each as an ordinary map or reduction.
#include "core/kernels/stages.h"

#include <stdatomic.h>

#include "backends/cpu/runtime/fused.h"
#include "backends/cpu/runtime/primitives.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/pool.h"

enum {
  BLOCK_BYTES = 256 << 10,  // of all that a block reads and writes, which has to fit the second cache
  FEWEST_BYTES = 32 << 20,  // of all the blocks. Less stays in the last cache from one stage to the next anyway.
  ALONG_ROWS = 1 << 1,
  VALUE_COUNT = TN_FIRST_STAGE + TN_MAX_STAGES,
};

typedef struct {
  const tn_fused_call *call;
  const tn_stages_settings *with;
  tn_stage_rows rows;
  tn_loops blocks;
  int64_t block_rows, scratch_bytes,
      offsets[TN_MAX_STAGES];  // of the values that are not stored, in a worker's scratch
  int64_t bytes;               // that all the blocks read and write
  char *scratch;
  bool streams;  // the last stage's values go past the caches
  atomic_bool has_failed;
} plan;

static int64_t columns_of(const plan *self, const tn_stage *stage) {
  return stage->kind == TN_STAGE_ELEMENTS ? self->with->columns : 1;
}

// Returns false if not even one row fits a block.
static bool start(plan *self, const tn_fused_call *call) {
  self->call = call;
  self->with = call->settings;
  tn_list_stage_rows(&self->rows, call);
  int64_t bytes = 0;
  for (int i = 0; i < self->rows.input_count; i++) {
    if (self->rows.column_steps[i] && self->rows.nest.loops[0].steps[i]) bytes += tn_item_bytes(call->inputs[i]->dtype);
  }
  for (const tn_stage *stage = self->with->stages; stage < self->with->stages + self->with->count; stage++)
    bytes += stage->kind == TN_STAGE_ELEMENTS ? tn_item_bytes(stage->dtype) : 0;
  self->block_rows = tn_smaller(BLOCK_BYTES / tn_larger(bytes, 1) / self->with->columns, self->rows.nest.loops[0].size);
  if (!self->block_rows) return false;
  self->bytes = tn_saturating_multiply(tn_loops_count(&self->rows.nest) * self->with->columns, bytes);
  self->blocks = self->rows.nest;
  tn_loops_block(&self->blocks, 0, self->block_rows);
  return self->block_rows * self->with->columns * bytes >= BLOCK_BYTES / 4;
}

// Two passes over the whole take no longer, since the processor fetches ahead throughout.
static bool suits(const tn_fused_call *call) {
  plan self;
  if (!start(&self, call)) return false;
  int passes = 0;
  for (int stage = 0; stage < self.with->count; stage++) passes += self.with->stages[stage].kind != TN_STAGE_ROWS;
  return passes > 2 && tn_has_dense_rows(&self.rows) && self.bytes >= FEWEST_BYTES;
}

typedef struct {
  tn_storage storage;
  tn_tensor tensor;
} matrix;

// An axis along which it stands still has size 1.
static void lay_out(matrix *self, tn_block block, tn_dtype dtype, int64_t rows, int64_t columns) {
  int64_t item = tn_item_bytes(dtype);
  self->storage = (tn_storage){.memory = {.data = block.data}};
  tn_tensor *tensor = memset(&self->tensor, 0, offsetof(tn_tensor, layout));
  tensor->storage = &self->storage;
  tensor->dtype = dtype;
  tn_layout *layout = &tensor->layout;
  layout->rank = 2;
  layout->offset = 0;
  layout->axes[0] = (tn_axis){block.row_step ? rows : 1, block.row_step / item};
  layout->axes[1] = (tn_axis){block.column_step ? columns : 1, block.column_step / item};
  layout->count = layout->axes[0].size * layout->axes[1].size;
  tensor->is_row_major = tn_layout_is_row_major(layout);
}

static tn_block block_of(const plan *self, const tn_cursor *cursor, int operand) {
  return (tn_block){tn_data(self->rows.tensors[operand]) + cursor->offsets[operand],
                    self->rows.nest.loops[0].steps[operand], self->rows.column_steps[operand]};
}

static tensor_status run_stage(const tn_stage *stage, const tn_program *program, const tn_layout *shape,
                               const tn_tensor *result, bool streams) {
  if (stage->kind != TN_STAGE_REDUCES)
    return (streams && stage->kind == TN_STAGE_ELEMENTS ? tn_cpu_map_past_caches : tn_cpu_map)(program, result);
  const tn_instruction *first = program->instructions;
  bool only_loads = program->length == 1 && first->kind == TN_LOAD && first->tensor->layout.count == shape->count;
  return only_loads ? tn_cpu_reduce(stage->reduction, first->tensor, ALONG_ROWS, result)
                    : tn_cpu_reduce_program(stage->reduction, program, shape, ALONG_ROWS, result);
}

static tensor_status run_block(const plan *self, const tn_cursor *cursor, char *scratch) {
  int64_t rows = tn_smaller(self->block_rows, self->rows.nest.loops[0].size - cursor->indices[0] * self->block_rows);
  int64_t columns = self->with->columns;
  const tn_layout shape = {.rank = 2, .count = rows * columns, .axes = {{rows, columns}, {columns, 1}}};
  matrix values[VALUE_COUNT];
  for (int i = 0; i < self->rows.input_count; i++)
    lay_out(&values[i], block_of(self, cursor, i), self->call->inputs[i]->dtype, rows, columns);
  for (int index = 0; index < self->with->count; index++) {
    const tn_stage *stage = &self->with->stages[index];
    matrix *result = &values[TN_FIRST_STAGE + index];
    tn_block block = stage->output == TN_NOT_STORED
                         ? tn_dense_block(scratch + self->offsets[index], columns_of(self, stage), stage->dtype)
                         : block_of(self, cursor, self->rows.input_count + stage->output);
    lay_out(result, block, stage->dtype, rows, columns_of(self, stage));
    tn_program program;
    tn_program_of_stage(&program, self->call, index);
    for (tn_instruction *each = program.instructions; each < program.instructions + program.length; each++) {
      if (each->kind == TN_LOAD) each->tensor = &values[each->op].tensor;
    }
    TN_TRY(run_stage(stage, &program, &shape, &result->tensor, self->streams && index == self->with->count - 1));
  }
  return TENSOR_OK;
}

static void run_blocks(void *context, int64_t begin, int64_t end, int worker) {
  plan *self = context;
  int threads = tn_exchange_own_thread_count(1);
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &self->blocks, begin);
  for (int64_t block = begin; block < end; block++, tn_cursor_next(&cursor, &self->blocks)) {
    if (run_block(self, &cursor, self->scratch + worker * self->scratch_bytes) != TENSOR_OK) self->has_failed = true;
  }
  tn_exchange_own_thread_count(threads);
}

static tensor_status run(const tn_fused_call *call) {
  plan self;
  start(&self, call);
  self.has_failed = false;
  self.streams = tn_outgrows_cache(self.bytes);
  self.scratch_bytes = TN_CACHE_LINE;
  for (int index = 0; index < self.with->count; index++) {
    const tn_stage *stage = &self.with->stages[index];
    int64_t count = stage->output == TN_NOT_STORED ? self.block_rows * columns_of(&self, stage) : 0;
    self.offsets[index] = tn_reserve(&self.scratch_bytes, count * tn_item_bytes(stage->dtype));
  }
  int64_t blocks = tn_loops_count(&self.blocks);
  int workers = (int)tn_smaller(tn_workers_for(tn_saturating_multiply(blocks, BLOCK_BYTES / 4)), blocks);
  size_t bytes = (size_t)(workers * self.scratch_bytes);
  if (!(self.scratch = tn_allocate(bytes))) return TENSOR_ERROR_MEMORY;
  tn_parallel_for(workers, blocks, run_blocks, &self);
  tn_free(self.scratch, bytes);
  return self.has_failed ? tn_fail(TENSOR_ERROR_MEMORY, "out of memory for a block of rows") : TENSOR_OK;
}

const tn_cpu_kernel tn_cpu_stages = {suits, run};
