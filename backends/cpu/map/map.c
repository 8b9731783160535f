// Cuts the two innermost loops of an elementwise program into blocks, for the evaluator and for threads.
#include "backends/cpu/map/evaluator.h"
#include "backends/cpu/map/folding.h"
#include "backends/cpu/runtime/primitives.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/machine.h"
#include "core/base/pool.h"
#include "core/tensor/nests.h"

enum {
  TINY_COUNT = 16,         // the registers of this many elements fit on the stack
  DIRECT_BYTES = 2048,     // of the registers of more elements, above which a plan repays its cost
  BLOCK_BYTES = 64 << 10,  // of a block that is transposed, or that stages nothing
  TRANSPOSED_ROW_BYTES = 1024,
  LARGE_COUNT = 1 << 18,  // fewer elements fit any last-level cache
  OUTPUT = 0,
};

typedef struct {
  bool is_copy;  // nothing is computed, and there is no evaluator
  int64_t items[TN_MAX_OPERANDS];
  tn_evaluator evaluator;
  tn_block operands[TN_MAX_OPERANDS];  // at the start of the loops
  tn_loops blocks;
  int64_t rows, columns, block_rows, block_columns;
  tn_folds folds;
  tn_block unfolded[TN_MAX_OPERANDS];  // what the evaluator sees of the operands: of an uneven one, its dense copy
  int64_t copies[TN_MAX_OPERANDS], scratch_bytes;  // where those are in a worker's scratch, and its size
  char *scratch;
} plan;

// Needs no plan, which for a few elements would cost more than the work. Returns false, with nothing written, unless
// the operands are dense and any registers fit on the stack.
static bool run_directly(const tn_program *program, const tn_tensor *output) {
  alignas(TN_CACHE_LINE) char storage[TN_MAX_INSTRUCTIONS * TINY_COUNT * TN_LARGEST_ITEM];
  char *registers[TN_MAX_INSTRUCTIONS];
  const tn_kernel_set *kernels = tn_kernels();
  int64_t count = output->layout.count, used = 0;
  int last = program->length - 1;
  if (!output->is_row_major || program->instructions[last].kind == TN_LOAD) return false;

  for (int i = 0; i <= last; i++) {
    const tn_instruction *step = &program->instructions[i];
    bool is_whole = step->kind == TN_LOAD && step->tensor->is_row_major && step->tensor->layout.count == count;
    registers[i] = is_whole ? tn_data(step->tensor) : i == last ? tn_data(output) : storage + used;
    if (is_whole || i == last) continue;
    tn_reserve(&used, count * tn_item_bytes(step->dtype));
    if ((count > TINY_COUNT && used > DIRECT_BYTES) || (step->kind == TN_LOAD && step->tensor->layout.count != 1))
      return false;
    if (step->kind >= TN_CAST) continue;
    tn_fill_register(kernels, registers[i], step->kind == TN_LOAD ? tn_data(step->tensor) : step->constant, step->dtype,
                     count);
  }
  const tn_instruction *result = &program->instructions[last];
  if (result->kind == TN_CONSTANT) tn_fill_register(kernels, registers[last], result->constant, result->dtype, count);
  for (int i = 0; i <= last; i++) tn_execute_one(kernels, program, i, registers, count);
  return true;
}

// ---- Planning ----

static bool is_uneven(const plan *self, int operand) { return self->folds.uneven >> operand & 1; }

// Returns whether an input is transposed.
static bool list_operands(plan *self, const tn_program *program, const tn_tensor *output) {
  const tn_tensor *tensors[TN_MAX_OPERANDS] = {output};
  char *starts[TN_MAX_OPERANDS];
  int count = 1, last = program->length - 1;
  self->items[OUTPUT] = tn_item_bytes(output->dtype);
  for (int i = self->is_copy ? last : 0; i <= last; i++) {
    const tn_instruction *step = &program->instructions[i];
    if (step->kind != TN_LOAD && !self->is_copy) continue;
    tensors[count] = step->kind == TN_LOAD ? step->tensor : NULL;
    self->items[count] = tn_item_bytes(step->dtype);
    starts[count++] = (char *)step->constant;
  }
  tn_loops *nest = &self->blocks;
  tn_list_elementwise(nest, starts, tensors, count);
  bool transposes = tn_order_elementwise(nest, starts);
  tn_fold_loops(&self->folds, nest);
  tn_loops_pad(nest, 2);
  self->columns = nest->loops[0].size;
  self->rows = nest->loops[1].size;
  for (int each = 0; each < count; each++) {
    self->operands[each] = (tn_block){starts[each], nest->loops[1].steps[each], nest->loops[0].steps[each]};
    tn_block dense = {NULL, self->columns * self->items[each], self->items[each]};
    self->unfolded[each] = is_uneven(self, each) ? dense : self->operands[each];
  }
  return transposes && !self->folds.uneven;
}

bool tn_outgrows_cache(int64_t bytes) {
  static _Atomic(int64_t) cache_bytes;
  if (!cache_bytes) cache_bytes = tn_machine_cache(3);
  return bytes > cache_bytes;
}

// Data that will not fit the last cache is gone from it before anyone reads it.
static bool outgrows_cache(const plan *self, int64_t count) {
  if (count < LARGE_COUNT) return false;
  int64_t bytes = 0;
  for (int each = 0; each < self->blocks.operands; each++) {
    const tn_block *one = &self->operands[each];
    if (each != OUTPUT && one->data == self->operands[OUTPUT].data) return false;
    if (one->column_step && (one->row_step || self->rows == 1)) bytes += self->items[each];
  }
  return tn_outgrows_cache(tn_saturating_multiply(count, bytes));
}

static void choose_blocks(plan *self, int64_t widest, bool stages, bool transposes) {
  int64_t block_items = ((stages || self->folds.uneven) && !transposes ? TN_TILE_BYTES : BLOCK_BYTES) / widest;
  int64_t row_items = transposes ? tn_larger(TRANSPOSED_ROW_BYTES / widest, block_items / self->rows) : block_items;
  self->block_columns = tn_smaller(self->columns, row_items);
  self->block_rows = tn_smaller(self->rows, block_items / self->block_columns);
  tn_loops_block(&self->blocks, 0, self->block_columns);
  tn_loops_block(&self->blocks, 1, self->block_rows);
}

// ---- Running ----

static tn_block copy_of(const plan *self, int operand, char *scratch) {
  // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a plan with a copy has scratch
  return (tn_block){scratch + self->copies[operand], self->unfolded[operand].row_step, self->items[operand]};
}

// Puts their dense copies in place of the uneven operands' blocks.
static void unfold(const plan *self, tn_block *blocks, int64_t rows, char *scratch) {
  for (int each = 0; each < self->blocks.operands; each++) {
    if (!is_uneven(self, each)) continue;
    tn_block dense = copy_of(self, each, scratch);
    if (each != OUTPUT) tn_move_folded(self->folds.offsets[each], blocks[each], dense, rows, self->columns, true);
    blocks[each] = dense;
  }
}

static void run_blocks(void *context, int64_t begin, int64_t end, int worker) {
  const plan *self = context;
  const tn_copy_kernels *copy = tn_kernels()->copy;
  char *scratch = self->scratch_bytes ? self->scratch + worker * self->scratch_bytes : NULL;
  tn_evaluation evaluation;
  if (!self->is_copy) tn_evaluation_start(&evaluation, &self->evaluator, scratch);
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &self->blocks, begin);
  for (int64_t block = begin; block < end; block++, tn_cursor_next(&cursor, &self->blocks)) {
    int64_t columns = tn_smaller(self->block_columns, self->columns - cursor.indices[0] * self->block_columns);
    int64_t rows = tn_smaller(self->block_rows, self->rows - cursor.indices[1] * self->block_rows);
    tn_block blocks[TN_MAX_OPERANDS], output = self->operands[OUTPUT];
    output.data += cursor.offsets[OUTPUT];
    for (int each = 0; each < self->blocks.operands; each++) {
      blocks[each] = self->operands[each];
      blocks[each].data += cursor.offsets[each];
    }
    if (self->folds.uneven) unfold(self, blocks, rows, scratch);
    if (self->is_copy) {
      copy->by_item_bytes[self->items[OUTPUT]](&blocks[OUTPUT], &blocks[1], rows, columns);
    } else {
      tn_evaluate(&evaluation, blocks, rows, columns);
    }
    if (is_uneven(self, OUTPUT))
      tn_move_folded(self->folds.offsets[OUTPUT], output, copy_of(self, OUTPUT, scratch), rows, columns, false);
  }
  if (!self->is_copy && self->evaluator.streams) copy->end_streaming();
}

static __attribute__((noinline)) tensor_status run_planned(const tn_program *program, const tn_tensor *output,
                                                           int workers, bool streams) {
  plan self;
  self.is_copy = program->instructions[program->length - 1].kind < TN_CAST;
  bool transposes = list_operands(&self, program, output);
  self.scratch_bytes = 0;
  if (self.is_copy) {
    choose_blocks(&self, self.items[OUTPUT], false, transposes);
  } else {
    tn_evaluator *evaluator = &self.evaluator;
    tn_evaluator_start(evaluator, program, self.unfolded, self.rows, self.columns, false);
    evaluator->streams = !evaluator->operands[OUTPUT].is_staged && !self.folds.uneven &&
                         (streams || outgrows_cache(&self, output->layout.count));
    choose_blocks(&self, evaluator->widest, evaluator->stages, transposes);
    tn_evaluator_reserve(evaluator, self.block_rows, self.block_columns);
    self.scratch_bytes = evaluator->scratch_bytes;
  }
  for (int each = 0; self.folds.uneven >> each; each++) {
    self.copies[each] =
        tn_reserve(&self.scratch_bytes, self.block_rows * self.unfolded[each].row_step * is_uneven(&self, each));
  }
  size_t bytes = (size_t)(workers * self.scratch_bytes);
  self.scratch = bytes ? tn_allocate(bytes) : NULL;
  if (bytes && !self.scratch) return TENSOR_ERROR_MEMORY;
  tn_parallel_for(workers, tn_loops_count(&self.blocks), run_blocks, &self);
  tn_free(self.scratch, bytes);
  return TENSOR_OK;
}

tensor_status tn_cpu_map(const tn_program *program, const tn_tensor *output) {
  int64_t count = output->layout.count;
  int64_t cost = tn_larger(program->cost, 1) * tn_larger(tn_item_bytes(output->dtype) / 4, 1);
  int workers = count <= TINY_COUNT ? 1 : tn_workers_for(tn_saturating_multiply(count, cost));
  if (workers == 1 && count < LARGE_COUNT && run_directly(program, output)) return TENSOR_OK;
  return run_planned(program, output, workers, false);
}

tensor_status tn_cpu_map_past_caches(const tn_program *program, const tn_tensor *output) {
  return run_planned(program, output, 1, true);
}
