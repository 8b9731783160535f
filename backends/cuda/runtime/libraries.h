// NVIDIA's libraries. They are loaded when first needed, so that a missing one is an error with its name.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_LIBRARIES_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_LIBRARIES_H

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <nvrtc.h>

#include "backends/cuda/cudnn/api.h"
#include "backends/cuda/nccl/api.h"
#include "core/base/error.h"

// clang-format off
#define TN_EACH_TYPE(X, prefix, name) X(prefix##S##name) X(prefix##D##name) X(prefix##C##name) X(prefix##Z##name)
#define TN_WITH_SIZE(X, name) X(cusolverDn##name) X(cusolverDn##name##_bufferSize)
#define TN_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetAttribute) \
  X(cuDevicePrimaryCtxRetain) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
  X(cuStreamCreate) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuEventCreate) X(cuEventRecord) X(cuEventSynchronize) \
  X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyPeerAsync) \
  X(cuDriverGetVersion) X(cuCtxSynchronize) X(cuEventQuery) X(cuEventDestroy) X(cuMemFreeHost) X(cuMemcpyDtoDAsync) \
  X(cuDeviceCanAccessPeer) X(cuCtxEnablePeerAccess) \
  X(cuModuleLoadData) X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernel) \
  X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphGetNodes) \
  X(cuGraphNodeGetType) X(cuGraphAddKernelNode) X(cuGraphAddChildGraphNode) X(cuGraphInstantiate) X(cuGraphLaunch) \
  X(cuGraphExecKernelNodeSetParams) X(cuGraphExecChildGraphNodeSetParams) X(cuGraphExecDestroy)
#define TN_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
  X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) \
  X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)
// cuBLAS brings the cuBLASLt that it was built with.
#define TN_CUBLAS_FUNCTIONS(X) \
  X(cublasCreate) X(cublasSetStream) X(cublasSetMathMode) X(cublasGetStatusString) X(cublasGemmEx) \
  X(cublasGemmStridedBatchedEx) X(cublasSetWorkspace) \
  X(cublasLtCreate) X(cublasLtMatmul) X(cublasLtMatmulAlgoGetHeuristic) \
  X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescDestroy) X(cublasLtMatmulDescSetAttribute) \
  X(cublasLtMatmulPreferenceCreate) X(cublasLtMatmulPreferenceDestroy) X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutDestroy) \
  TN_EACH_TYPE(X, cublas, getrfBatched) TN_EACH_TYPE(X, cublas, trsm_v2) TN_EACH_TYPE(X, cublas, trsmBatched)
#define TN_CUFFT_FUNCTIONS(X) \
  X(cufftCreate) X(cufftDestroy) X(cufftSetAutoAllocation) X(cufftMakePlanMany64) X(cufftSetStream) X(cufftSetWorkArea) \
  X(cufftExecC2C) X(cufftExecZ2Z) X(cufftExecR2C) X(cufftExecD2Z) X(cufftExecC2R) X(cufftExecZ2D)
#define TN_CUSOLVER_FUNCTIONS(X) \
  X(cusolverDnCreate) X(cusolverDnSetStream) X(cusolverDnCreateParams) \
  X(cusolverDnCreateGesvdjInfo) X(cusolverDnDestroyGesvdjInfo) \
  TN_WITH_SIZE(X, Xpotrf) TN_WITH_SIZE(X, Xgetrf) TN_WITH_SIZE(X, Xgeqrf) TN_WITH_SIZE(X, Xsyevd) \
  TN_WITH_SIZE(X, XsyevBatched) TN_WITH_SIZE(X, Xgesvd) TN_WITH_SIZE(X, Xgeev) \
  TN_WITH_SIZE(X, Sorgqr) TN_WITH_SIZE(X, Dorgqr) TN_WITH_SIZE(X, Cungqr) TN_WITH_SIZE(X, Zungqr) \
  TN_EACH_TYPE(X, cusolverDn, potrfBatched) TN_EACH_TYPE(X, cusolverDn, gesvdjBatched) \
  TN_EACH_TYPE(X, cusolverDn, gesvdjBatched_bufferSize)
#define TN_CUDNN_FUNCTIONS(X) \
  X(cudnnCreate) X(cudnnSetStream) X(cudnnGetErrorString) X(cudnnGetLastErrorString) X(cudnnBackendCreateDescriptor) \
  X(cudnnBackendDestroyDescriptor) X(cudnnBackendSetAttribute) X(cudnnBackendGetAttribute) X(cudnnBackendFinalize) \
  X(cudnnBackendExecute)
#define TN_NCCL_FUNCTIONS(X) \
  X(ncclGetUniqueId) X(ncclCommInitRank) X(ncclAllReduce) X(ncclBroadcast) X(ncclAllGather) X(ncclGetErrorString)
// clang-format on

// The headers' macros turn each name into that of its current version, here and at each use.
#define TN_POINTER_TO(function) __typeof__(function) *function;
typedef struct {
  TN_DRIVER_FUNCTIONS(TN_POINTER_TO)
  TN_NVRTC_FUNCTIONS(TN_POINTER_TO)
  TN_CUBLAS_FUNCTIONS(TN_POINTER_TO)
  TN_CUFFT_FUNCTIONS(TN_POINTER_TO)
  TN_CUSOLVER_FUNCTIONS(TN_POINTER_TO)
  TN_CUDNN_FUNCTIONS(TN_POINTER_TO)
  TN_NCCL_FUNCTIONS(TN_POINTER_TO)
  CUresult (*cuCtxRecordEvent)(CUcontext context, CUevent event);  // NULL before CUDA 12.5
} tn_nvidia_functions;

extern tn_nvidia_functions tn_nvidia;

// Each fills in its part of tn_nvidia, once. The driver comes first, and then NVRTC, which settles between CUDA 12
// and 13.
tensor_status tn_load_driver(void);
tensor_status tn_load_nvrtc(void);
tensor_status tn_load_cublas(void);
tensor_status tn_load_cufft(void);
tensor_status tn_load_cusolver(void);
tensor_status tn_load_cudnn(void);
tensor_status tn_load_nccl(void);

// The newest architecture that NVRTC knows and that GPU runs, such as 90.
tensor_status tn_find_target(int ordinal, int *target);

tensor_status tn_driver_failure(const char *function, CUresult result) __attribute__((cold));

static inline tensor_status tn_driver_status(const char *function, CUresult result) {
  return result == CUDA_SUCCESS ? TENSOR_OK : tn_driver_failure(function, result);
}

// Calls the driver, and gives a tensor_status.
#define TN_DRIVER(function, ...) tn_driver_status(#function, tn_nvidia.function(__VA_ARGS__))

#endif
