// What the driver's double offers to the other two. Nothing here throws.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_SERVICES_H
#define TENUTO_TESTS_CUDA_DOUBLES_SERVICES_H

#include <cuda.h>

#include <functional>

#include "tests/cuda/doubles/control.h"

namespace doubles {

// Something that a device does later. An error sticks to its context.
using Task = std::function<CUresult()>;

void count(tn_double_counter counter, int64_t amount = 1);

// With TENUTO_DOUBLE_RUNS_NOTHING set, work is checked and counted, and then dropped.
bool runs_nothing();

// Queues a task on a stream of the current context.
CUresult submit(CUstream stream, const Task &task);

// For a library that has no workspace: if the stream is capturing, its graph gets an allocation.
void allocate_in_order(CUstream stream);

// For tasks only: tells whether the range lies in one allocation of the context, and if so makes it accessible.
bool reach(CUcontext context, uintptr_t address, size_t size);

}  // namespace doubles

#endif
