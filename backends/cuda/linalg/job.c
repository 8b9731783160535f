#include "backends/cuda/linalg/job.h"

#include <string.h>

#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/faults.h"
#include "backends/cuda/runtime/launch.h"
#include "backends/cuda/runtime/primitives.h"

extern const char tn_arrange_source[], tn_householder_source[];

// ---- The libraries ----

void tn_note_library_status(tn_linalg_job *self, const char *function, int status) {
  bool is_cublas = strncmp(function, "cublas", strlen("cublas")) == 0;
  if (status == (is_cublas ? (int)CUBLAS_STATUS_ALLOC_FAILED : (int)CUSOLVER_STATUS_ALLOC_FAILED)) {
    self->status = tn_fail(TENSOR_ERROR_MEMORY, "%s failed: out of memory", function);
  } else if (status) {
    self->status = tn_fail(TENSOR_ERROR_DEVICE, "%s failed (status %d)", function, status);
  }
}

void tn_need_cusolver(tn_linalg_job *self) {
  tn_gpu *gpu = self->gpu;
  self->status = self->status ?: tn_load_cusolver();
  if (!self->status && !gpu->cusolver) {
    tn_empty_cache(gpu);  // a handle takes device memory of its own
    TN_CALL(self, cusolverDnCreate, &self->solver);
    if (!self->status) gpu->cusolver = self->solver;
  }
  if (!gpu->cusolver_parameters) {
    TN_CALL(self, cusolverDnSetStream, gpu->cusolver, gpu->own_stream);
    TN_CALL(self, cusolverDnCreateParams, &gpu->cusolver_parameters);
  }
  self->solver = gpu->cusolver, self->parameters = gpu->cusolver_parameters;
}

void tn_need_cublas(tn_linalg_job *self) { self->status = self->status ?: tn_start_cublas(self->gpu); }

// ---- Memory ----

void *tn_job_block(tn_linalg_job *self, int64_t bytes) {
  if (self->status || bytes == 0) return NULL;
  char *block = tn_take_block(self->gpu, (size_t)bytes);
  if (!block) return self->status = tn_failure(), NULL;
  self->blocks[self->block_count].bytes = (size_t)bytes;
  return self->blocks[self->block_count++].data = block;
}

void tn_take_work(tn_linalg_job *self) {
  self->work.device = tn_job_block(self, (int64_t)self->work.device_bytes);
  if (self->status || !self->work.host_bytes || self->work.host) return;
  if (!(self->work.host = tn_allocate(self->work.host_bytes))) self->status = tn_failure();
}

tn_stack tn_new_stack(tn_linalg_job *self, tn_dtype dtype, int64_t rows, int64_t columns) {
  int64_t item = tn_item_bytes(dtype), step = tn_saturating_multiply(rows * columns, item);
  return (tn_stack){tn_job_block(self, tn_saturating_multiply(step, self->sizes.batch)), step, item, rows * item};
}

tn_stack tn_input_stack(const tn_linalg_job *self, int input) {
  const tn_tensor *x = self->call->inputs[input];
  const tn_axis *axes = x->layout.axes;
  int64_t item = tn_item_bytes(x->dtype);
  return (tn_stack){tn_data(x), axes[0].stride * item, axes[1].stride * item, axes[2].stride * item};
}

tn_stack tn_output_stack(const tn_linalg_job *self, int output) {
  const tn_tensor *x = self->call->outputs[output];
  int64_t item = tn_item_bytes(x->dtype), columns = x->layout.axes[x->layout.rank - 1].size;
  return (tn_stack){tn_data(x), x->layout.count / self->sizes.batch * item, columns * item, item};
}

// ---- Steps ----

static void write_source(const void *dtype, tn_string *source) {
  tn_print_prelude(source, true);
  tn_print(source, "typedef %s Real;\n%s", tn_type_names[*(const tn_dtype *)dtype], tn_arrange_source);
}

void tn_take_step(tn_linalg_job *self, tn_step step) {
  if (self->status) return;
  step.parts = step.parts ?: tn_is_complex(self->dtype) ? 2 : 1;
  step.batch = self->sizes.batch, step.info = self->info, step.is_bad = self->is_bad;
  step.rows = step.rows ?: 1, step.columns = step.columns ?: 1;
  tn_words arguments = {.count = sizeof step / sizeof(int64_t)};
  memcpy(arguments.words, &step, sizeof step);
  tn_dtype real = tn_real_dtype(self->dtype) == TN_F64 ? TN_F64 : TN_F32;
  int64_t blocks = tn_divide_up(step.batch * step.rows * step.columns, TN_BLOCK_THREADS);
  self->status = tn_launch(self->gpu, (tn_kernel){write_source, &real, sizeof real}, blocks, &arguments);
}

void *tn_addresses_of(tn_linalg_job *self, tn_stack x) {
  tn_stack addresses = tn_new_stack(self, TN_I64, 1, 1);
  tn_take_step(self, (tn_step){TN_STEP_LIST, .to = addresses, x});
  return addresses.data;
}

static void write_householder(const void *described, tn_string *source) {
  tn_dtype dtype = *(const tn_dtype *)described;
  tn_print_prelude(source, true);
  tn_print(source, "typedef %s Real;\ntypedef %s Scalar;\n%s", tn_type_names[tn_real_dtype(dtype)],
           tn_type_names[dtype], tn_householder_source);
}

void tn_reflect_stack(tn_linalg_job *self, tn_stack a, tn_stack tau, int64_t columns, bool forms_q) {
  if (self->status) return;
  const int64_t arguments[] = {
      (intptr_t)a.data, (intptr_t)tau.data, a.step / a.row_step, self->sizes.m, columns, self->sizes.r, forms_q};
  int warps = (int)tn_power_of_two_for(columns / 4, TN_BLOCK_THREADS / TN_WARP);
  self->status =
      tn_launch_shaped(self->gpu, (tn_kernel){write_householder, &self->dtype, sizeof self->dtype},
                       (tn_launch_shape){{self->sizes.batch}, .threads = warps * TN_WARP}, arguments, sizeof arguments);
}

// ---- The job ----

void tn_start_job(tn_linalg_job *self, tn_gpu *gpu, const tn_fused_call *call) {
  *self = (tn_linalg_job){gpu, call, *(const tn_linalg_settings *)call->settings, tn_linalg_sizes_of(call),
                          .dtype = call->inputs[0]->dtype};
  self->info = (int32_t *)tn_new_stack(self, TN_I32, 1, 2).data;
  self->is_bad = self->info ? self->info + self->sizes.batch : NULL;
  tn_take_step(self, (tn_step){.step = TN_STEP_CLEAR});
}

static tensor_status hear_of_failures(const tn_linalg_job *self) {
  size_t bytes = (size_t)self->sizes.batch * sizeof(int32_t);
  int32_t *info = tn_allocate(bytes);
  if (!info) return tn_failure();
  tensor_status status = TN_DRIVER(cuMemcpyDtoHAsync, info, (CUdeviceptr)self->info, bytes, self->gpu->own_stream);
  status = status ?: tn_wait_and_report(self->gpu);
  for (int64_t i = 0; !status && i < self->sizes.batch; i++)
    status = info[i] ? tn_linalg_failure(self->call, i) : TENSOR_OK;
  tn_free(info, bytes);
  return status;
}

tensor_status tn_finish_job(tn_linalg_job *self, bool may_fail) {
  tensor_status status = self->status ?: may_fail ? hear_of_failures(self) : TENSOR_OK;
  if (self->work.host) tn_nvidia.cuStreamSynchronize(self->gpu->own_stream);  // queued work may still use it
  tn_free(self->work.host, self->work.host_bytes);
  for (int i = 0; i < self->block_count; i++) tn_return_block(self->gpu, self->blocks[i].data, self->blocks[i].bytes);
  return status;
}
