// Steers the doubles that the plug-in has loaded.
#ifndef TENUTO_TESTS_CUDA_EMULATION_H
#define TENUTO_TESTS_CUDA_EMULATION_H

#include <cuda.h>
#include <dlfcn.h>

#include "tests/cuda/doubles/control.h"
#include "tests/support/tensors.h"

#define QUOTED(name) #name
#define FUNCTION_IN(file, name) reinterpret_cast<decltype(&name)>(dlsym(dlopen(file, RTLD_NOW), QUOTED(name)))
#define DOUBLE(name) FUNCTION_IN("libcuda.so.1", name)

// How far one of the doubles' counters rises during `work`.
inline int64_t counted(tn_double_counter counter, const std::function<void()> &work) {
  int64_t before = DOUBLE(tn_double_count)(counter);
  work();
  return DOUBLE(tn_double_count)(counter) - before;
}

#endif
