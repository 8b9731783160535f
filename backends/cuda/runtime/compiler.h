#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_COMPILER_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_COMPILER_H

#include "backends/cuda/runtime/device.h"
#include "backends/cuda/runtime/sources.h"

// Loads a source's kernel, from the disk cache or else through NVRTC. It adds the compiler's version and options to the
// source, which makes that the cache's key. The kernel's name begins with "tenuto_", and is what profilers show.
tensor_status tn_compile(tn_gpu *gpu, tn_string *source, CUfunction *function);

#endif
