// The little of NCCL's interface that is used, which is the same in all of version 2. So the build needs no header of
// its.
#ifndef TENUTO_BACKENDS_CUDA_NCCL_API_H
#define TENUTO_BACKENDS_CUDA_NCCL_API_H

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming)
typedef struct ncclComm *ncclComm_t;
typedef struct {
  char internal[128];
} ncclUniqueId;

enum { NCCL_MAJOR = 2, ncclSum = 0, ncclUint8 = 1, ncclInt64 = 4, ncclFloat32 = 7, ncclFloat64 = 8 };

// Each returns 0 for success.
int ncclGetUniqueId(ncclUniqueId *id);
int ncclCommInitRank(ncclComm_t *ranks, int size, ncclUniqueId id, int rank);
int ncclAllReduce(const void *from, void *to, size_t count, int type, int operation, ncclComm_t ranks, CUstream stream);
int ncclBroadcast(const void *from, void *to, size_t count, int type, int root, ncclComm_t ranks, CUstream stream);
int ncclAllGather(const void *from, void *to, size_t count, int type, ncclComm_t ranks, CUstream stream);
const char *ncclGetErrorString(int result);
// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif
