// Floating-point products, through cuBLAS. It takes matrices that lie by rows or by columns as they are; any other
// operand goes through a dense copy.
#include <inttypes.h>

#include "backends/cuda/allocator.h"
#include "backends/cuda/primitives.h"
#include "core/base/arithmetic.h"
#include "core/ops/ids.h"

enum { C, A, B, OPERANDS };

typedef struct {
  tn_matrix matrix;
  int64_t rows, columns;
  char *block;  // of its copy, if it has one
  size_t block_bytes;
} operand;

typedef struct {
  tn_gpu *gpu;
  operand operands[OPERANDS];
  tn_loops batch;
  bool allows_tf32;
} job;

static tensor_status cublas_status(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return TENSOR_OK;
  return tn_fail(status == CUBLAS_STATUS_ALLOC_FAILED ? TENSOR_ERROR_MEMORY : TENSOR_ERROR_DEVICE, "cuBLAS failed: %s",
                 tn_nvidia.cublasGetStatusString(status));
}

static tensor_status start_cublas(tn_gpu *gpu) {
  if (gpu->has_cublas) return TENSOR_OK;
  TN_TRY(tn_load_cublas());
  cublasHandle_t handle = gpu->cublas;
  // It reports a full device under more than one status.
  if (!handle && tn_nvidia.cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) {
    tn_empty_cache(gpu);
    TN_TRY(cublas_status(tn_nvidia.cublasCreate(&handle)));
  }
  gpu->cublas = handle;
  TN_TRY(cublas_status(tn_nvidia.cublasSetStream(handle, gpu->stream)));
  // Half floats are summed in float32 all the way.
  TN_TRY(cublas_status(tn_nvidia.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)));
  gpu->has_cublas = true;
  return TENSOR_OK;
}

// ---- How an operand lies ----

// The leading dimension of a matrix whose lines have adjacent elements, or 0. A lone line needs no stride of its own.
static int leading_dimension(int64_t lines, int64_t line_stride, int64_t length, int64_t stride) {
  if (length > 1 && stride != 1) return 0;
  if (lines == 1) return (int)length;
  return line_stride >= length && line_stride <= INT32_MAX ? (int)line_stride : 0;
}

// cuBLAS conjugates only what it also transposes, which to us is a matrix that lies by columns.
static int by_rows(const operand *one) {
  if (one->matrix.is_conjugated) return 0;
  return leading_dimension(one->rows, one->matrix.row_stride, one->columns, one->matrix.column_stride);
}

static int by_columns(const operand *one) {
  return leading_dimension(one->columns, one->matrix.column_stride, one->rows, one->matrix.row_stride);
}

static bool is_usable(const job *self, int which) {
  const operand *one = &self->operands[which];
  if (self->batch.loops[0].steps[which] < 0 || one->matrix.dtype != self->operands[C].matrix.dtype) return false;
  // Kernels for complex numbers load both parts at once.
  if ((uintptr_t)one->matrix.data % (uintptr_t)tn_item_bytes(one->matrix.dtype)) return false;
  return by_rows(one) || (which != C && by_columns(one));
}

static operand transposed(operand one) {
  return (operand){
      {one.matrix.data, one.matrix.column_stride, one.matrix.row_stride, one.matrix.dtype, one.matrix.is_conjugated},
      .rows = one.columns,
      .columns = one.rows};
}

// A result that lies by columns is the transposed product lying by rows.
static void transpose_product(job *self) {
  operand a = self->operands[A];
  self->operands[A] = transposed(self->operands[B]);
  self->operands[B] = transposed(a);
  self->operands[C] = transposed(self->operands[C]);
  for (tn_loop *loop = self->batch.loops; loop < self->batch.loops + self->batch.depth; loop++) {
    int64_t step = loop->steps[A];
    loop->steps[A] = loop->steps[B];
    loop->steps[B] = step;
  }
}

// ---- Copies ----

// Gives the operand a dense block, and describes the way to it: the operands of `nest` are the block and the original.
static tensor_status move_to_block(job *self, int which, tn_loops *nest, char **starts) {
  operand *one = &self->operands[which];
  tn_dtype dtype = self->operands[C].matrix.dtype;
  int64_t item = tn_item_bytes(one->matrix.dtype), bytes = tn_item_bytes(dtype);
  tn_loops_start(nest, 2);
  nest->loops[nest->depth++] = (tn_loop){one->columns, {bytes, one->matrix.column_stride * item}};
  nest->loops[nest->depth++] = (tn_loop){one->rows, {bytes * one->columns, one->matrix.row_stride * item}};
  bytes *= one->columns * one->rows;
  for (tn_loop *loop = self->batch.loops; loop < self->batch.loops + self->batch.depth; loop++) {
    if (!loop->steps[which]) continue;
    nest->loops[nest->depth++] = (tn_loop){loop->size, {bytes, loop->steps[which]}};
    loop->steps[which] = bytes;
    bytes *= loop->size;
  }
  one->block_bytes = (size_t)bytes;
  starts[0] = one->block = tn_take_block(self->gpu, one->block_bytes);
  starts[1] = one->matrix.data;
  one->matrix = (tn_matrix){one->block, one->columns, 1, dtype, false};
  return one->block ? TENSOR_OK : tn_failure();
}

static tensor_status copy_in(job *self, int which) {
  tn_matrix original = self->operands[which].matrix;
  tn_dtype dtype = self->operands[C].matrix.dtype;
  tn_program program = {.length = 2,
                        .instructions = {{.kind = TN_LOAD, .dtype = original.dtype},
                                         {.kind = TN_CAST, .dtype = dtype, .operand_dtype = original.dtype}}};
  if (original.is_conjugated) {
    program.instructions[program.length++] = (tn_instruction){
        .kind = TN_COMPUTE, .dtype = dtype, .operand_dtype = dtype, .operands = {1}, .op = TN_OP_ID_CONJ};
  }
  tn_loops nest;
  char *starts[2];
  TN_TRY(move_to_block(self, which, &nest, starts));
  return tn_map_loops(self->gpu, &program, &nest, starts);
}

static tensor_status copy_out(job *self, tn_loops *nest, char *const *starts) {
  for (tn_loop *loop = nest->loops; loop < nest->loops + nest->depth; loop++) {
    *loop = (tn_loop){loop->size, {loop->steps[1], loop->steps[0]}};
  }
  tn_program program = {.length = 1, .instructions = {{.kind = TN_LOAD, .dtype = self->operands[C].matrix.dtype}}};
  return tn_map_loops(self->gpu, &program, nest, (char *[]){starts[1], starts[0]});
}

// ---- The product ----

static cublasOperation_t form(const operand *one) {
  return by_rows(one) ? CUBLAS_OP_N : one->matrix.is_conjugated ? CUBLAS_OP_C : CUBLAS_OP_T;
}

static int leading(const operand *one) { return by_rows(one) ?: by_columns(one); }

// cuBLAS is column-major, so it is asked for the transpose of c, which is that of b times that of a.
static tensor_status multiply(const job *self, const int64_t *offsets) {
  static const cudaDataType types[TN_DTYPE_COUNT] = {[TN_F16] = CUDA_R_16F, [TN_BF16] = CUDA_R_16BF,
                                                     [TN_F32] = CUDA_R_32F, [TN_F64] = CUDA_R_64F,
                                                     [TN_C64] = CUDA_C_32F, [TN_C128] = CUDA_C_64F};
  static const alignas(16) float narrow_one[2] = {1};
  static const alignas(16) double wide_one[2] = {1}, zero[2] = {0};
  const operand *a = &self->operands[A], *b = &self->operands[B], *c = &self->operands[C];
  tn_dtype dtype = c->matrix.dtype;
  bool is_wide = tn_real_dtype(dtype) == TN_F64, is_tf32 = self->allows_tf32 && tn_real_dtype(dtype) == TN_F32;
  cublasComputeType_t compute = is_wide   ? CUBLAS_COMPUTE_64F
                                : is_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                          : CUBLAS_COMPUTE_32F;
  const void *one = is_wide ? (const void *)wide_one : narrow_one;
  cudaDataType type = types[dtype];
  char *of_a = a->matrix.data + offsets[A], *of_b = b->matrix.data + offsets[B], *of_c = c->matrix.data + offsets[C];
  int m = (int)c->rows, n = (int)c->columns, k = (int)a->columns;
  const tn_loop *batch = self->batch.loops;
  int64_t item = tn_item_bytes(dtype);

  if (batch->size == 1) {
    return cublas_status(tn_nvidia.cublasGemmEx(self->gpu->cublas, form(b), form(a), n, m, k, one, of_b, type,
                                                leading(b), of_a, type, leading(a), zero, of_c, type, leading(c),
                                                compute, CUBLAS_GEMM_DEFAULT));
  }
  return cublas_status(tn_nvidia.cublasGemmStridedBatchedEx(
      self->gpu->cublas, form(b), form(a), n, m, k, one, of_b, type, leading(b), batch->steps[B] / item, of_a, type,
      leading(a), batch->steps[A] / item, zero, of_c, type, leading(c), batch->steps[C] / item, (int)batch->size,
      compute, CUBLAS_GEMM_DEFAULT));
}

// One call takes the first loop of the batch, and the host runs the others.
static tensor_status multiply_all(const job *self) {
  tn_loops outer;
  tn_loops_start(&outer, OPERANDS);
  for (int level = 1; level < self->batch.depth; level++) outer.loops[outer.depth++] = self->batch.loops[level];
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &outer, 0);
  for (int64_t left = tn_loops_count(&outer); left; left--, tn_cursor_next(&cursor, &outer)) {
    TN_TRY(TN_MAKING_ROOM(self->gpu, multiply(self, cursor.offsets)));
  }
  return TENSOR_OK;
}

static tensor_status run(job *self) {
  const operand *a = &self->operands[A], *c = &self->operands[C];
  tn_loops_pad(&self->batch, 1);
  for (int level = 1; level < self->batch.depth; level++) {
    if (self->batch.loops[level].size > self->batch.loops[0].size) tn_loops_move(&self->batch, level, 0);
  }
  int64_t largest = tn_larger(tn_larger(c->rows, c->columns), tn_larger(a->columns, self->batch.loops[0].size));
  if (largest > INT32_MAX)
    return tn_fail(TENSOR_ERROR_SHAPE, "cuBLAS takes no size above 2^31 - 1, and one is %" PRId64, largest);
  TN_TRY(start_cublas(self->gpu));

  if (!by_rows(c) && by_columns(c)) transpose_product(self);
  if (!is_usable(self, A)) TN_TRY(copy_in(self, A));
  if (!is_usable(self, B)) TN_TRY(copy_in(self, B));
  if (is_usable(self, C)) return multiply_all(self);
  tn_loops nest;
  char *starts[2];
  TN_TRY(move_to_block(self, C, &nest, starts));
  TN_TRY(multiply_all(self));
  return copy_out(self, &nest, starts);
}

tensor_status tn_cuda_contract(const tn_contraction *product) {
  tn_gpu *gpu = tn_enter(product->device);
  if (!gpu) return tn_failure();
  if (!tn_is_inexact(product->c.dtype)) return tn_leave(gpu, tn_integer_product(gpu, product));
  job self;
  self.gpu = gpu;
  self.operands[C] = (operand){product->c, .rows = product->m, .columns = product->n};
  self.operands[A] = (operand){product->a, .rows = product->m, .columns = product->k};
  self.operands[B] = (operand){product->b, .rows = product->k, .columns = product->n};
  self.allows_tf32 = product->allows_tf32;
  tn_loops_start(&self.batch, OPERANDS);
  while (self.batch.depth < product->batch.depth) {
    self.batch.loops[self.batch.depth] = product->batch.loops[self.batch.depth];
    self.batch.depth++;
  }
  tensor_status status = run(&self);
  for (int which = 0; which < OPERANDS; which++)
    tn_return_block(gpu, self.operands[which].block, self.operands[which].block_bytes);
  return tn_leave(gpu, status);
}
