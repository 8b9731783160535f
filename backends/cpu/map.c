// Runs an elementwise program tile by tile, with its registers in L1.
//
// The two innermost loops are cut into blocks. An operand whose elements are adjacent is used where it lies; any other
// is staged: copied to or from a dense block in scratch memory. Kernels thus see only adjacent elements.
#include "backends/cpu/primitives.h"
#include "backends/cpu/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/machine.h"
#include "core/base/pool.h"
#include "core/tensor/nests.h"

enum {
  TINY_COUNT = 16,         // the registers of this many elements fit on the stack
  TILE_BYTES = 4096,       // of one register
  BLOCK_BYTES = 64 << 10,  // of a block that is transposed, or that needs no registers
  NARROW_BYTES = 256,      // rows up to this long are joined, rather than given a call each
  TRANSPOSED_ROW_BYTES = 1024,
  LARGE_COUNT = 1 << 18,  // fewer elements fit any last-level cache
  OUTPUT = 0,
};

typedef struct {
  tn_block block;  // at the start of the loops
  int64_t item;
  int register_index;
  bool is_staged;
  int64_t staging;  // its offset in a worker's scratch
} operand;

typedef struct {
  const tn_program *program;
  const tn_kernel_set *kernels;
  operand operands[TN_MAX_OPERANDS];
  tn_loops blocks;
  int64_t rows, columns, block_rows, block_columns, tile;
  bool joins_rows;  // a block counts as one long row
  bool is_copy;     // nothing is computed
  bool streams;     // the output goes past the caches
  int64_t registers[TN_MAX_INSTRUCTIONS], scratch_bytes;
  char *scratch;
} plan;

static inline void execute(const tn_kernel_set *kernels, const tn_program *program, char *const *registers,
                           int64_t count) {
  for (int place = 0; place < program->length; place++) {
    const tn_instruction *step = &program->instructions[place];
    if (step->kind < TN_CAST) continue;
    tn_map_kernel *kernel = step->kind == TN_CAST ? kernels->casts[step->operand_dtype][step->dtype]
                                                  : kernels->ops[step->op][step->operand_dtype];
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): every register has its place by now
    kernel(count, registers[place], registers[step->operands[0]], registers[step->operands[1]],
           registers[step->operands[2]]);
  }
}

static void fill(const tn_kernel_set *kernels, char *to, const char *value, tn_dtype dtype, int64_t count) {
  tn_block target = tn_dense_block(to, count, dtype), source = {(char *)value, 0, 0};
  kernels->copy->by_item_bytes[tn_item_bytes(dtype)](&target, &source, 1, count);
}

// Needs no plan, which for a few elements would cost more than the work. Returns false, with nothing written, unless
// the operands are dense and any registers fit on the stack.
static bool run_directly(const tn_program *program, const tn_tensor *output) {
  alignas(TN_CACHE_LINE) char storage[TN_MAX_INSTRUCTIONS][TINY_COUNT * TN_LARGEST_ITEM];
  char *registers[TN_MAX_INSTRUCTIONS];
  const tn_kernel_set *kernels = tn_kernels();
  int64_t count = output->layout.count;
  int last = program->length - 1;
  if (!output->is_row_major || program->instructions[last].kind == TN_LOAD) return false;

  for (int place = 0; place <= last; place++) {
    const tn_instruction *step = &program->instructions[place];
    bool is_whole = step->kind == TN_LOAD && step->tensor->is_row_major && step->tensor->layout.count == count;
    registers[place] = is_whole ? tn_data(step->tensor) : place == last ? tn_data(output) : storage[place];
    if (is_whole || place == last) continue;
    if (count > TINY_COUNT || (step->kind == TN_LOAD && step->tensor->layout.count != 1)) return false;
    if (step->kind >= TN_CAST) continue;
    fill(kernels, storage[place], step->kind == TN_LOAD ? tn_data(step->tensor) : step->constant, step->dtype, count);
  }
  const tn_instruction *result = &program->instructions[last];
  if (result->kind == TN_CONSTANT) fill(kernels, registers[last], result->constant, result->dtype, count);
  execute(kernels, program, registers, count);
  return true;
}

// ---- Planning ----

// Returns whether an input is transposed.
static bool list_operands(plan *self, const tn_tensor *output) {
  const tn_program *program = self->program;
  const tn_tensor *tensors[TN_MAX_OPERANDS] = {output};
  char *starts[TN_MAX_OPERANDS];
  int count = 1, last = program->length - 1;
  self->operands[OUTPUT] = (operand){.item = tn_item_bytes(output->dtype), .register_index = last};
  for (int place = self->is_copy ? last : 0; place <= last; place++) {
    const tn_instruction *step = &program->instructions[place];
    if (step->kind != TN_LOAD && !self->is_copy) continue;
    tensors[count] = step->kind == TN_LOAD ? step->tensor : NULL;
    starts[count] = (char *)step->constant;
    self->operands[count++] = (operand){.item = tn_item_bytes(step->dtype), .register_index = place};
  }
  tn_list_elementwise(&self->blocks, starts, tensors, count);
  bool transposes = tn_order_elementwise(&self->blocks, starts);
  for (int each = 0; each < count; each++) self->operands[each].block.data = starts[each];
  return transposes;
}

static int64_t widest_item(const tn_program *program) {
  int64_t widest = 1;
  for (int place = 0; place < program->length; place++) {
    widest = tn_larger(widest, tn_item_bytes(program->instructions[place].dtype));
  }
  return widest;
}

// Data that will not fit the last cache is gone from it before anyone reads it.
static bool outgrows_cache(const plan *self, int64_t count) {
  static _Atomic(int64_t) cache_bytes;
  if (count < LARGE_COUNT) return false;
  if (!cache_bytes) cache_bytes = tn_machine_cache(3);
  int64_t bytes = 0;
  for (int each = 0; each < self->blocks.operands; each++) {
    const operand *one = &self->operands[each];
    if (each != OUTPUT && one->block.data == self->operands[OUTPUT].block.data) return false;
    if (one->block.column_step && (one->block.row_step || self->rows == 1)) bytes += one->item;
  }
  return count * bytes > cache_bytes;
}

static void choose_blocks(plan *self, int64_t count, bool transposes) {
  tn_loops *nest = &self->blocks;
  tn_loops_pad(nest, 2);
  self->columns = nest->loops[0].size;
  self->rows = nest->loops[1].size;
  int64_t widest = widest_item(self->program);
  self->joins_rows = self->rows > 1 && self->columns * widest <= NARROW_BYTES;

  bool stages = false;
  for (int each = 0; each < nest->operands; each++) {
    operand *one = &self->operands[each];
    one->block.column_step = nest->loops[0].steps[each];
    one->block.row_step = nest->loops[1].steps[each];
    bool has_gaps = self->joins_rows && one->block.row_step != self->columns * one->item;
    one->is_staged = !self->is_copy && (one->block.column_step != one->item || has_gaps);
    stages |= one->is_staged;
  }
  const operand *output = &self->operands[OUTPUT];
  self->streams = !self->is_copy && !output->is_staged && outgrows_cache(self, count);

  int64_t block_items = (stages && !transposes ? TILE_BYTES : BLOCK_BYTES) / widest;
  int64_t row_items = transposes ? tn_larger(TRANSPOSED_ROW_BYTES / widest, block_items / self->rows) : block_items;
  self->block_columns = tn_smaller(self->columns, row_items);
  self->block_rows = tn_smaller(self->rows, block_items / self->block_columns);
  self->tile = tn_smaller(TILE_BYTES / widest, self->block_rows * self->block_columns);
  tn_loops_block(nest, 0, self->block_columns);
  tn_loops_block(nest, 1, self->block_rows);
}

static void lay_out_scratch(plan *self) {
  self->scratch_bytes = 0;
  if (self->is_copy) return;
  for (int place = 0; place < self->program->length; place++) {
    const tn_instruction *step = &self->program->instructions[place];
    int64_t bytes = step->kind == TN_LOAD ? 0 : self->tile * tn_item_bytes(step->dtype);
    self->registers[place] = tn_reserve(&self->scratch_bytes, bytes);
  }
  for (operand *one = self->operands; one < self->operands + self->blocks.operands; one++) {
    if (one->is_staged)
      one->staging = tn_reserve(&self->scratch_bytes, self->block_rows * self->block_columns * one->item);
  }
}

// ---- Running ----

typedef struct {
  char *scratch, *registers[TN_MAX_INSTRUCTIONS];
  struct {
    const char *data;
    int64_t rows, columns;
  } staged[TN_MAX_OPERANDS];  // what each staging block holds, so that a broadcast is staged once
} workspace;

static void run_rows(const plan *self, workspace *space, const tn_block *blocks, int64_t rows, int64_t columns) {
  const operand *output = &self->operands[OUTPUT];
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < columns; column += self->tile) {
      int64_t count = tn_smaller(self->tile, columns - column);
      for (int each = self->streams; each < self->blocks.operands; each++) {
        space->registers[self->operands[each].register_index] = tn_block_at(blocks[each], row, column).data;
      }
      execute(self->kernels, self->program, space->registers, count);
      if (!self->streams) continue;
      self->kernels->copy->stream(tn_block_at(blocks[OUTPUT], row, column).data,
                                  space->registers[output->register_index], count * output->item);
    }
  }
}

static void run_block(const plan *self, workspace *space, tn_block *blocks, int64_t rows, int64_t columns) {
  tn_copy_kernel *const *copy = self->kernels->copy->by_item_bytes;
  tn_block output = blocks[OUTPUT];
  for (int each = 0; each < self->blocks.operands; each++) {
    const operand *one = &self->operands[each];
    if (!one->is_staged) continue;
    tn_block source = blocks[each];
    blocks[each] = (tn_block){space->scratch + one->staging, columns * one->item, one->item};
    __auto_type held = &space->staged[each];
    if (each == OUTPUT || (held->data == source.data && held->columns == columns && held->rows >= rows)) continue;
    copy[one->item](&blocks[each], &source, rows, columns);
    held->data = source.data;
    held->rows = rows;
    held->columns = columns;
  }
  run_rows(self, space, blocks, self->joins_rows ? 1 : rows, self->joins_rows ? rows * columns : columns);
  if (self->operands[OUTPUT].is_staged) copy[self->operands[OUTPUT].item](&output, &blocks[OUTPUT], rows, columns);
}

static void prepare(const plan *self, workspace *space, int worker) {
  space->scratch = self->scratch + worker * self->scratch_bytes;
  for (int each = 0; each < self->blocks.operands; each++) space->staged[each].data = NULL;
  for (int place = 0; place < self->program->length; place++) {
    const tn_instruction *step = &self->program->instructions[place];
    space->registers[place] = space->scratch + self->registers[place];
    if (step->kind == TN_CONSTANT)
      fill(self->kernels, space->registers[place], step->constant, step->dtype, self->tile);
  }
}

static void run_blocks(void *context, int64_t begin, int64_t end, int worker) {
  const plan *self = context;
  workspace space;
  if (!self->is_copy) prepare(self, &space, worker);
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &self->blocks, begin);
  for (int64_t block = begin; block < end; block++, tn_cursor_next(&cursor, &self->blocks)) {
    int64_t columns = tn_smaller(self->block_columns, self->columns - cursor.indices[0] * self->block_columns);
    int64_t rows = tn_smaller(self->block_rows, self->rows - cursor.indices[1] * self->block_rows);
    tn_block blocks[TN_MAX_OPERANDS];
    for (int each = 0; each < self->blocks.operands; each++) {
      blocks[each] = self->operands[each].block;
      blocks[each].data += cursor.offsets[each];
    }
    if (self->is_copy) {
      self->kernels->copy->by_item_bytes[self->operands[OUTPUT].item](&blocks[OUTPUT], &blocks[1], rows, columns);
    } else {
      run_block(self, &space, blocks, rows, columns);
    }
  }
  if (self->streams) self->kernels->copy->end_streaming();
}

static __attribute__((noinline)) tensor_status run_planned(const tn_program *program, const tn_tensor *output,
                                                           int workers) {
  plan self;
  self.program = program;
  self.kernels = tn_kernels();
  self.is_copy = program->instructions[program->length - 1].kind < TN_CAST;
  choose_blocks(&self, output->layout.count, list_operands(&self, output));
  lay_out_scratch(&self);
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
  return run_planned(program, output, workers);
}
