// One call of TN_FUSED_LINALG on a device that has been entered: its memory, and its status. After a failure, every
// function here does nothing, so a routine is a plain list of its steps.
#ifndef TENUTO_BACKENDS_CUDA_LINALG_JOB_H
#define TENUTO_BACKENDS_CUDA_LINALG_JOB_H

#include "backends/cuda/runtime/device.h"
#include "core/kernels/linalg.h"

// After the integer types.
#include "backends/cuda/linalg/steps.h"

enum { TN_MOST_JOB_BLOCKS = 16 };

typedef struct {
  tn_gpu *gpu;
  const tn_fused_call *call;
  tn_linalg_settings settings;
  tn_linalg_sizes sizes;
  tn_dtype dtype;
  tensor_status status;
  cusolverDnHandle_t solver;
  cusolverDnParams_t parameters;
  int32_t *info, *is_bad;  // on the device, for each matrix
  struct {
    void *device, *host;
    size_t device_bytes, host_bytes;
  } work;
  int block_count;
  struct {
    char *data;
    size_t bytes;
  } blocks[TN_MOST_JOB_BLOCKS];
} tn_linalg_job;

void tn_start_job(tn_linalg_job *self, tn_gpu *gpu, const tn_fused_call *call);

// Frees its memory and returns its status. If a matrix `may_fail`, it first waits to hear whether one has.
tensor_status tn_finish_job(tn_linalg_job *self, bool may_fail);

// Each loads its library on first use.
void tn_need_cusolver(tn_linalg_job *self);
void tn_need_cublas(tn_linalg_job *self);

void tn_note_library_status(tn_linalg_job *self, const char *function, int status);

// Calls a function of either library, unless the job has failed.
#define TN_CALL(self, function, ...) \
  ((self)->status ? (void)0 : tn_note_library_status(self, #function, tn_nvidia.function(__VA_ARGS__)))

// The same for the one of four that takes the job's dtype.
#define TN_CALL_TYPED(self, s, d, c, z, ...)                 \
  ((self)->dtype == TN_F32   ? TN_CALL(self, s, __VA_ARGS__) \
   : (self)->dtype == TN_F64 ? TN_CALL(self, d, __VA_ARGS__) \
   : (self)->dtype == TN_C64 ? TN_CALL(self, c, __VA_ARGS__) \
                             : TN_CALL(self, z, __VA_ARGS__))

void *tn_job_block(tn_linalg_job *self, int64_t bytes);

// Takes the workspaces whose sizes a library has put in `work`.
void tn_take_work(tn_linalg_job *self);

// A dense column-major matrix for each of the batch.
tn_stack tn_new_stack(tn_linalg_job *self, tn_dtype dtype, int64_t rows, int64_t columns);

// An input's matrices, or an output's, where a vector is one row.
tn_stack tn_input_stack(const tn_linalg_job *self, int input);
tn_stack tn_output_stack(const tn_linalg_job *self, int output);

static inline void *tn_matrix_at(tn_stack x, int64_t index) { return x.data ? x.data + index * x.step : NULL; }
static inline tn_stack tn_transposed_stack(tn_stack x) { return (tn_stack){x.data, x.step, x.column_step, x.row_step}; }

// It fills in what the job knows. `parts` is by default that of the job's dtype.
void tn_take_step(tn_linalg_job *self, tn_step step);

static inline void tn_copy_stack(tn_linalg_job *self, tn_stack to, tn_stack from, int64_t rows, int64_t columns,
                                 int flags) {
  tn_take_step(self, (tn_step){TN_STEP_COPY, flags, .rows = rows, columns, columns, to, from});
}

// The matrices' addresses on the device, as the batched routines take them.
void *tn_addresses_of(tn_linalg_job *self, tn_stack x);

// geqrf of a's first `columns` or, `forms_q`, orgqr of them, for the whole batch at once.
void tn_reflect_stack(tn_linalg_job *self, tn_stack a, tn_stack tau, int64_t columns, bool forms_q);

#endif
