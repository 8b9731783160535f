// How a test steers and observes the double of libcudnn.so.9, which exports these functions.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_CUDNN_CONTROL_H
#define TENUTO_TESTS_CUDA_DOUBLES_CUDNN_CONTROL_H

#include <cstdint>

extern "C" {

struct tn_double_cudnn_counts {
  int64_t graphs, executions;  // so far
  int64_t descriptors;         // that are alive, plans among them
};

tn_double_cudnn_counts tn_double_cudnn_count();

// Every plan is refused with this cudnnStatus_t, until it is set to 0 again.
void tn_double_cudnn_refuse_plans(int status);
}

#endif
