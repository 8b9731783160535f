// How a test steers and observes the doubles. Their libcuda.so.1 exports these functions, which need no context.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_CONTROL_H
#define TENUTO_TESTS_CUDA_DOUBLES_CONTROL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {                 // NOLINT(performance-enum-size): this is C
  TN_DOUBLE_LAUNCHES,          // of kernels, outside any capture or graph
  TN_DOUBLE_SYNCHRONIZATIONS,  // every wait of the host, with those inside frees and copies to pageable memory
  TN_DOUBLE_ALLOCATIONS,       // cuMemAlloc calls that succeeded
  TN_DOUBLE_FREES,             // cuMemFree calls that succeeded
  TN_DOUBLE_COMPILATIONS,
  TN_DOUBLE_CONCURRENT_COMPILATIONS,  // those that began during another
  TN_DOUBLE_GEMMS,
  TN_DOUBLE_CONTEXT_PUSHES,
  TN_DOUBLE_BYTES_ALLOCATED,  // now, on all devices
  TN_DOUBLE_FFT_PLANS,        // likewise
  TN_DOUBLE_GRAPHS,           // likewise, with executable ones
  TN_DOUBLE_CAPTURES,
  TN_DOUBLE_GRAPH_INSTANTIATIONS,
  TN_DOUBLE_GRAPH_UPDATES,  // of one node of an executable graph
  TN_DOUBLE_GRAPH_LAUNCHES,
  TN_DOUBLE_GRAPH_TASKS,  // the kernels and calls of libraries that those launches ran
  TN_DOUBLE_COUNTERS
} tn_double_counter;

int64_t tn_double_count(tn_double_counter counter);

// The next cuLaunchKernel or cuGraphLaunch returns `error`, a CUresult, and leaves its context usable.
void tn_double_fail_next_launch(int error);

// The next cuLaunchKernel succeeds, and its kernel then fails with `error`, which sticks to the context.
void tn_double_fail_next_kernel(int error);

// The next `count` captures are lost as soon as they begin, as they are when another thread waits for the whole device.
void tn_double_invalidate_next_captures(int count);

// Drops the work of failed contexts and clears their errors. With a real driver, that takes a new process.
void tn_double_recover(void);

// Returns the capacity that the device had, or -1 if there is no such device.
int64_t tn_double_set_capacity(int device, int64_t bytes);

#ifdef __cplusplus
}
#endif

#endif
