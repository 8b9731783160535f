// Collectives over the GPUs' own links. The core calls them one at a time, and outside any recording of a graph.
#include <string.h>

#include "backends/cuda/runtime/device.h"
#include "core/distributed/plugin.h"

_Static_assert(sizeof(ncclUniqueId) == TN_GPU_JOB_ID_BYTES, "the core passes the id on");

static tn_gpu *gpu;
static ncclComm_t ranks;
static int32_t own_rank;
static CUstream side_stream;  // of the sums that go on beside the GPU's other work
static CUevent reached;

static tensor_status checked(const char *function, int result) {
  return result ? tn_fail(TENSOR_ERROR_DEVICE, "%s failed: %s", function, tn_nvidia.ncclGetErrorString(result))
                : TENSOR_OK;
}

static tensor_status left(tensor_status status) { return tn_pop_context(), status; }

// NCCL works on the GPU of the current context. Its calls may wait for other ranks, so they hold no lock of ours.
#define IN_CONTEXT(work) (TN_DRIVER(cuCtxPushCurrent, gpu->context) ?: left(work))
#define NCCL(function, ...) checked(#function, tn_nvidia.function(__VA_ARGS__))

static tensor_status prepare(tensor_device_t device, char *id) {
  if (!(gpu = tn_gpu_of(device))) return tn_failure();
  TN_TRY(tn_load_nccl());
  TN_TRY(IN_CONTEXT(TN_DRIVER(cuStreamCreate, &side_stream, CU_STREAM_NON_BLOCKING)));
  TN_TRY(IN_CONTEXT(TN_DRIVER(cuEventCreate, &reached, CU_EVENT_DISABLE_TIMING)));
  return id ? IN_CONTEXT(NCCL(ncclGetUniqueId, (ncclUniqueId *)id)) : TENSOR_OK;
}

static tensor_status join(const char *id, int32_t rank, int32_t size) {
  own_rank = rank;
  return IN_CONTEXT(NCCL(ncclCommInitRank, &ranks, size, *(const ncclUniqueId *)id, rank));
}

static tensor_status sum_on(CUstream stream, void *values, int64_t count, tn_dtype dtype) {
  int type = dtype == TN_F32 ? ncclFloat32 : dtype == TN_F64 ? ncclFloat64 : ncclInt64;
  return NCCL(ncclAllReduce, values, values, (size_t)count, type, ncclSum, ranks, stream);
}

static tensor_status sum(void *values, int64_t count, tn_dtype dtype) {
  return IN_CONTEXT(sum_on(gpu->own_stream, values, count, dtype));
}

static tensor_status broadcast(void *data, int64_t bytes, int32_t root) {
  return IN_CONTEXT(NCCL(ncclBroadcast, data, data, (size_t)bytes, ncclUint8, root, ranks, gpu->own_stream));
}

static tensor_status gather(void *parts, int64_t bytes_each) {
  const char *own = (char *)parts + own_rank * bytes_each;
  return IN_CONTEXT(NCCL(ncclAllGather, own, parts, (size_t)bytes_each, ncclUint8, ranks, gpu->own_stream));
}

static tensor_status follow(CUstream later, CUstream earlier) {
  return TN_DRIVER(cuEventRecord, reached, earlier) ?: TN_DRIVER(cuStreamWaitEvent, later, reached, 0);
}

static tensor_status start_sum(void *values, int64_t count, tn_dtype dtype) {
  return IN_CONTEXT(follow(side_stream, gpu->own_stream) ?: sum_on(side_stream, values, count, dtype));
}

static tensor_status finish_sums(void) { return IN_CONTEXT(follow(gpu->own_stream, side_stream)); }

__attribute__((visibility("default")))
const tn_gpu_transport tenuto_gpu_transport = {{sum, broadcast, gather, start_sum, finish_sums}, prepare, join};
