// The kernels' side of faults.h.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_FAULTS_CUH
#define TENUTO_BACKENDS_CUDA_RUNTIME_FAULTS_CUH

// It lies in the host's memory, so each access is slow. A size is never 0, and that stands for no fault.
struct Fault {
  volatile int64_t position, size;
  Fault *volatile origin;  // if it came from another GPU

  TN_SCALAR bool is_raised() const { return size != 0; }

  // An earlier fault stays. The caller still has to define its result.
  TN_SCALAR void raise(int64_t given, int64_t of_axis) {
    if (is_raised()) return;
    position = given;
    __threadfence_system();
    size = of_axis;
  }
};

#endif
