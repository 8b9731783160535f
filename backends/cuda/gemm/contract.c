// Contractions go to cuBLAS or to our own kernel, whichever should be faster. cuBLAS takes an operand as it is wherever
// its axes merge into a strided batch of matrices that lie by rows or by columns; any other goes through a permuted
// copy.
#include <inttypes.h>
#include <math.h>

#include "backends/cuda/gemm/cublas.h"
#include "backends/cuda/gemm/epilogue.h"
#include "backends/cuda/gemm/tiled_product.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"
#include "core/table/ids.h"

enum {
  MOST_CALLS = 32,     // that the host makes for the outer loops of a batch, rather than copy
  SHORTEST_SIDE = 16,  // of matrices that are worth batching to save a copy
};

typedef struct {
  tn_gpu *gpu;
  tn_contraction *contraction;
  int64_t counts[TN_GROUP_COUNT];
  bool batches_whole;  // one call takes the whole batch, and not only its first loop
  tn_dtype input_dtype, output_dtype;
  struct {
    char *data;
    size_t bytes;
  } copies[TN_FACTOR_COUNT];
} job;

// ---- How an operand lies ----

// Its first step within a group, in elements.
static int64_t stride_of(const job *self, int operand, int group) {
  const tn_loops *axes = &self->contraction->groups[group];
  return axes->depth ? axes->loops[0].steps[operand] / tn_item_bytes(self->contraction->operands[operand].dtype) : 0;
}

static bool steps_evenly(const job *self, int operand, int group) {
  const tn_loops *axes = &self->contraction->groups[group];
  for (const tn_loop *axis = axes->loops + 1; axis < axes->loops + axes->depth; axis++) {
    if (axis->steps[operand] != axis[-1].steps[operand] * axis[-1].size) return false;
  }
  return true;
}

// The leading dimension of a matrix whose lines have adjacent elements, or 0. A lone line needs no stride of its own.
static int leading_dimension(const job *self, int operand, int along, int across) {
  int64_t length = self->counts[along], line_stride = stride_of(self, operand, across);
  if (!steps_evenly(self, operand, along) || !steps_evenly(self, operand, across)) return 0;
  if (length > 1 && stride_of(self, operand, along) != 1) return 0;
  if (self->counts[across] == 1) return (int)length;
  return line_stride >= length && line_stride <= INT32_MAX ? (int)line_stride : 0;
}

// cuBLAS conjugates only what it also transposes, which to us is a matrix that lies by columns.
static int by_rows(const job *self, int operand) {
  if (self->contraction->operands[operand].is_conjugated) return 0;
  return leading_dimension(self, operand, tn_column_group(operand), tn_row_group(operand));
}

static int by_columns(const job *self, int operand) {
  return leading_dimension(self, operand, tn_row_group(operand), tn_column_group(operand));
}

static bool is_usable(const job *self, int operand) {
  const tn_factor *factor = &self->contraction->operands[operand];
  if (factor->dtype != (operand == TN_C ? self->output_dtype : self->input_dtype)) return false;
  if (stride_of(self, operand, TN_BATCH) < 0) return false;
  if (self->batches_whole && !steps_evenly(self, operand, TN_BATCH)) return false;
  // Kernels for complex numbers load both parts at once.
  if ((uintptr_t)factor->data % (uintptr_t)tn_item_bytes(factor->dtype)) return false;
  return by_rows(self, operand) || (operand != TN_C && by_columns(self, operand));
}

// ---- The order of the axes ----

static void count_groups(job *self) {
  for (int group = 0; group < TN_GROUP_COUNT; group++)
    self->counts[group] = tn_loops_count(&self->contraction->groups[group]);
}

// Each group follows the larger of its operands, which is then the less likely to be copied.
static void order_axes(job *self) {
  tn_loops *groups = self->contraction->groups;
  count_groups(self);
  int64_t m = self->counts[TN_M], n = self->counts[TN_N], k = self->counts[TN_K];
  const int followed[] = {
      [TN_BATCH] = TN_C, [TN_M] = k > n ? TN_A : TN_C, [TN_N] = k > m ? TN_B : TN_C, [TN_K] = m > n ? TN_A : TN_B};
  for (int group = 0; group < TN_GROUP_COUNT; group++) {
    tn_loops_sort(&groups[group], followed[group]);
    tn_loops_merge(&groups[group]);
  }
}

// An axis of m or n that does not merge with the first can be the batch, in which the other operand stands still.
static void find_batch(job *self) {
  tn_loops *groups = self->contraction->groups, *batch = &groups[TN_BATCH];
  for (int group = TN_M; group <= TN_N; group++) {
    tn_loops *axes = &groups[group];
    bool is_worth_it = axes->depth == 2 && (axes->loops[0].size >= SHORTEST_SIDE || axes->loops[1].size <= MOST_CALLS);
    if (is_worth_it && (batch->depth == 0 || tn_loops_count(batch) <= MOST_CALLS)) {
      batch->loops[batch->depth++] = axes->loops[--axes->depth];
    }
  }
  count_groups(self);
  tn_loops_pad(batch, 1);
  int longest = 0;
  for (int level = 1; level < batch->depth; level++) {
    if (batch->loops[level].size > batch->loops[longest].size) longest = level;
  }
  self->batches_whole = self->counts[TN_BATCH] / batch->loops[longest].size > MOST_CALLS;
  if (!self->batches_whole) tn_loops_move(batch, longest, 0);
}

static void arrange_for_cublas(job *self) {
  order_axes(self);
  find_batch(self);
  // A result that lies by columns is the transposed product lying by rows.
  if (!by_rows(self, TN_C) && by_columns(self, TN_C)) {
    tn_transpose_contraction(self->contraction);
    count_groups(self);
  }
}

// Undoes find_batch.
static void empty_batch(job *self) {
  tn_loops *groups = self->contraction->groups, *batch = &groups[TN_BATCH];
  int depth = batch->depth;
  batch->depth = 0;
  for (const tn_loop *loop = batch->loops; loop < batch->loops + depth; loop++) {
    tn_loops *group = &groups[!loop->steps[TN_B] ? TN_M : !loop->steps[TN_A] ? TN_N : TN_BATCH];
    if (loop->size > 1) group->loops[group->depth++] = *loop;
  }
  self->batches_whole = false;
}

// ---- Copies ----

// Gives the operand a dense block, and describes the way to it: the operands of `nest` are the block and the original.
static tensor_status move_to_block(job *self, int operand, tn_loops *nest, char **starts) {
  tn_factor *factor = &self->contraction->operands[operand];
  tn_dtype dtype = operand == TN_C ? self->output_dtype : self->input_dtype;
  const int groups[] = {tn_column_group(operand), tn_row_group(operand), TN_BATCH};
  int64_t bytes = tn_item_bytes(dtype);
  tn_loops_start(nest, 2);
  for (int side = 0; side < 3; side++) {
    tn_loops *axes = &self->contraction->groups[groups[side]];
    for (tn_loop *axis = axes->loops; axis < axes->loops + axes->depth; axis++) {
      if (groups[side] == TN_BATCH && !self->batches_whole && !axis->steps[operand]) continue;
      if (nest->depth == TENSOR_MAX_RANK || bytes > INT64_MAX / axis->size) {
        return tn_fail(TENSOR_ERROR_MEMORY, "a broadcast operand is too large to copy");
      }
      nest->loops[nest->depth++] = (tn_loop){axis->size, {bytes, axis->steps[operand]}};
      axis->steps[operand] = bytes;
      bytes *= axis->size;
    }
  }
  self->copies[operand].bytes = (size_t)bytes;
  starts[0] = self->copies[operand].data = tn_take_block(self->gpu, (size_t)bytes);
  starts[1] = factor->data;
  *factor = (tn_factor){starts[0], dtype, false};
  return starts[0] ? TENSOR_OK : tn_failure();
}

// From operand 1 of the nest to operand 0. The map gets a copy of the nest to rearrange.
static tensor_status convert(tn_gpu *gpu, tn_dtype dtype, tn_factor from, tn_loops nest, char *to) {
  tn_program program = {.length = 2,
                        .instructions = {{.kind = TN_LOAD, .dtype = from.dtype},
                                         {.kind = TN_CAST, .dtype = dtype, .operand_dtype = from.dtype}}};
  if (from.is_conjugated) {
    program.instructions[program.length++] = (tn_instruction){
        .kind = TN_COMPUTE, .dtype = dtype, .operand_dtype = dtype, .operands = {1}, .op = TN_OP_ID_CONJ};
  }
  return tn_map_loops(gpu, &program, &nest, (char *[]){to, from.data});
}

static tensor_status copy_in(job *self, int operand) {
  tn_factor original = self->contraction->operands[operand];
  tn_loops nest;
  char *starts[2] = {0};
  TN_TRY(move_to_block(self, operand, &nest, starts));
  return convert(self->gpu, self->input_dtype, original, nest, starts[0]);
}

// ---- By cuBLAS ----

static cublasOperation_t form(const job *self, int operand) {
  if (by_rows(self, operand)) return CUBLAS_OP_N;
  return self->contraction->operands[operand].is_conjugated ? CUBLAS_OP_C : CUBLAS_OP_T;
}

static int leading(const job *self, int operand) { return by_rows(self, operand) ?: by_columns(self, operand); }

static int64_t matrices_per_call(const job *self) {
  return self->batches_whole ? self->counts[TN_BATCH] : self->contraction->groups[TN_BATCH].loops[0].size;
}

static tn_gemm gemm_at(const job *self, const int64_t *offsets) {
  const tn_contraction *contraction = self->contraction;
  tn_gemm gemm = {(int)self->counts[TN_M],      (int)self->counts[TN_N],     (int)self->counts[TN_K],
                  (int)matrices_per_call(self), self->input_dtype,           self->output_dtype,
                  contraction->allows_tf32,     .alpha = contraction->alpha, contraction->beta};
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    gemm.operands[operand] =
        (tn_gemm_operand){contraction->operands[operand].data + offsets[operand], form(self, operand),
                          leading(self, operand), stride_of(self, operand, TN_BATCH)};
  }
  return gemm;
}

// The host runs the loops of the batch that one call does not take.
static tensor_status multiply_all(const job *self) {
  const tn_loops *batch = &self->contraction->groups[TN_BATCH];
  tn_loops outer;
  tn_loops_start(&outer, TN_FACTOR_COUNT);
  for (int level = 1; !self->batches_whole && level < batch->depth; level++)
    outer.loops[outer.depth++] = batch->loops[level];
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &outer, 0);
  for (int64_t left = tn_loops_count(&outer); left; left--, tn_cursor_next(&cursor, &outer)) {
    tn_gemm gemm = gemm_at(self, cursor.offsets);
    TN_TRY(tn_cublas_gemm(self->gpu, &gemm));
  }
  return TENSOR_OK;
}

static tensor_status multiply_through_copy(job *self) {
  tn_factor *c = &self->contraction->operands[TN_C], original = *c;
  tn_loops nest;
  char *starts[2] = {0};
  TN_TRY(move_to_block(self, TN_C, &nest, starts));
  if (self->contraction->beta) TN_TRY(convert(self->gpu, c->dtype, original, nest, c->data));
  TN_TRY(multiply_all(self));
  for (tn_loop *loop = nest.loops; loop < nest.loops + nest.depth; loop++) {
    *loop = (tn_loop){loop->size, {loop->steps[1], loop->steps[0]}};
  }
  return convert(self->gpu, original.dtype, *c, nest, original.data);
}

// Whether the epilogue only adds what cuBLASLt can, to a c that needs no copy.
static bool find_addends(const job *self, tn_gemm_addends *found) {
  const tn_contraction *contraction = self->contraction;
  const tn_tensor *c = contraction->tensors[TN_C], *addends[TN_MOST_ADDENDS];
  const tn_loops *rows = &contraction->groups[TN_M], *columns = &contraction->groups[TN_N];
  *found = (tn_gemm_addends){0};
  if (!contraction->epilogue || tn_is_complex(c->dtype) || !is_usable(self, TN_C)) return false;
  if (self->counts[TN_BATCH] > 1 || rows->depth > 1 || columns->depth != 1) return false;
  int count = tn_list_addends(contraction->epilogue, c, addends);
  int64_t item = tn_item_bytes(c->dtype), down = 0, across;
  for (int i = 0; i < count; i++) {
    if (rows->depth && !tn_step_along(addends[i], c, rows->loops, &down)) return false;
    if (!tn_step_along(addends[i], c, columns->loops, &across) || across != item) return false;
    int64_t leading = rows->depth ? down / item : self->counts[TN_N];
    if (!down && !found->bias) {
      found->bias = tn_data(addends[i]);
    } else if (!found->residual && !contraction->beta && leading >= self->counts[TN_N] && leading <= INT32_MAX) {
      found->residual = tn_data(addends[i]), found->residual_leading = (int)leading;
    } else {
      return false;
    }
  }
  return count > 0;
}

static tensor_status by_cublas(job *self, const tn_gemm_addends *addends) {
  int64_t largest = matrices_per_call(self);
  for (int group = TN_M; group <= TN_K; group++) largest = tn_larger(largest, self->counts[group]);
  if (largest > INT32_MAX)
    return tn_fail(TENSOR_ERROR_SHAPE, "cuBLAS takes no size above 2^31 - 1, and one is %" PRId64, largest);
  if (!is_usable(self, TN_A)) TN_TRY(copy_in(self, TN_A));
  if (!is_usable(self, TN_B)) TN_TRY(copy_in(self, TN_B));
  if (!is_usable(self, TN_C)) return multiply_through_copy(self);
  bool is_done = false;
  if (addends) {
    tn_gemm gemm = gemm_at(self, (const int64_t[TN_FACTOR_COUNT]){0});
    TN_TRY(tn_cublaslt_gemm(self->gpu, &gemm, *addends, &is_done));
  }
  if (is_done) self->contraction->epilogue = NULL;
  return is_done ? TENSOR_OK : multiply_all(self);
}

// ---- The choice ----
// Times are estimated in a multiprocessor's cycles, from an H100's figures.

enum {
  LAUNCH_CYCLES = 3000,
  CUBLAS_BYTES = 13,  // that a multiprocessor moves in a cycle
  COPY_BYTES = 10,
  TILED_BYTES = 8,
};

static bool has_tensor_cores(const job *self) {
  return tn_is_half(self->input_dtype) || (self->input_dtype == TN_F32 && self->contraction->allows_tf32);
}

// What a call costs before any work, on the host or on the device.
static double least_cublas_cycles(const job *self) { return has_tensor_cores(self) ? 4000 : 7000; }

// For each multiprocessor, and counting once what is broadcast.
static double bytes_of(const job *self, int operand) {
  const tn_contraction *contraction = self->contraction;
  double bytes = (double)tn_item_bytes(contraction->operands[operand].dtype) / self->gpu->multiprocessors;
  for (const tn_loops *group = contraction->groups; group < contraction->groups + TN_GROUP_COUNT; group++) {
    for (const tn_loop *loop = group->loops; loop < group->loops + group->depth; loop++) {
      if (loop->steps[operand]) bytes *= (double)loop->size;
    }
  }
  return bytes;
}

static double pass_cycles(const job *self, int operand) {
  return LAUNCH_CYCLES + 2 * bytes_of(self, operand) / COPY_BYTES;
}

static double bounded_by_memory(const job *self, double cycles, double bytes_per_cycle) {
  double moving = (bytes_of(self, TN_A) + bytes_of(self, TN_B) + bytes_of(self, TN_C)) / bytes_per_cycle;
  return moving > cycles ? moving : cycles;
}

static double cublas_cycles(const job *self, bool adds) {
  double products = 1.0 / self->gpu->multiprocessors;
  for (int group = 0; group < TN_GROUP_COUNT; group++) products *= (double)self->counts[group];
  int64_t calls = self->counts[TN_BATCH] / matrices_per_call(self);
  double cycles = bounded_by_memory(self, products / (has_tensor_cores(self) ? 1000 : 100), CUBLAS_BYTES);
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    if (!is_usable(self, operand)) cycles += pass_cycles(self, operand);
  }
  if (self->contraction->epilogue && !adds) cycles += pass_cycles(self, TN_C);
  return cycles + (double)calls * least_cublas_cycles(self);
}

// Our kernel reads an operand that is scattered at a fraction of the speed, so a long product first copies it.
static bool is_worth_copying(const job *self, const tn_tiling *tiling, int operand) {
  return operand != TN_C && tiling->is_scattered[operand] && tiling->cycles > 2 * pass_cycles(self, operand);
}

static double tiled_cycles(const job *self, const tn_tiling *tiling) {
  double cycles = bounded_by_memory(self, tiling->cycles, TILED_BYTES);
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    if (is_worth_copying(self, tiling, operand)) {
      cycles += pass_cycles(self, operand);
    } else if (tiling->is_scattered[operand]) {
      cycles += tiling->cycles + bytes_of(self, operand);
    }
  }
  return cycles;
}

static tensor_status by_tiles(job *self, const tn_tiling *tiling) {
  for (int operand = TN_A; operand <= TN_B; operand++) {
    if (is_worth_copying(self, tiling, operand)) TN_TRY(copy_in(self, operand));
  }
  return tn_tiled_product(self->gpu, self->contraction, tiling);
}

static tensor_status run(job *self) {
  tn_contraction *contraction = self->contraction;
  const tn_factor *operands = contraction->operands;
  tn_dtype dtype = contraction->dtype, input = operands[TN_A].dtype;
  self->input_dtype = dtype == TN_F32 && tn_is_half(input) && operands[TN_B].dtype == input ? input : dtype;
  self->output_dtype = operands[TN_C].dtype == self->input_dtype ? self->input_dtype : dtype;
  double own = INFINITY;
  if (!tn_is_complex(dtype)) {
    tn_tiling tiling = tn_arrange_tiles(self->gpu, contraction);
    own = tiled_cycles(self, &tiling);
    if (!tn_is_inexact(dtype) || own <= least_cublas_cycles(self)) return by_tiles(self, &tiling);
  }
  arrange_for_cublas(self);
  tn_gemm_addends addends;
  bool adds = find_addends(self, &addends);
  if (cublas_cycles(self, adds) <= own) return by_cublas(self, adds ? &addends : NULL);
  empty_batch(self);
  tn_tiling tiling = tn_arrange_tiles(self->gpu, contraction);
  return by_tiles(self, &tiling);
}

// An epilogue that the product's kernel has not run is a kernel of its own, in place.
tensor_status tn_cuda_contract(tn_contraction *contraction) {
  tn_gpu *gpu = tn_enter(contraction->device);
  if (!gpu) return tn_failure();
  job self = {.gpu = gpu, .contraction = contraction};
  tensor_status status = run(&self);
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    tn_return_block(gpu, self.copies[operand].data, self.copies[operand].bytes);
  }
  TN_TRY(tn_leave(gpu, status));
  return contraction->epilogue ? tn_cuda_map(contraction->epilogue, contraction->tensors[TN_C]) : TENSOR_OK;
}
