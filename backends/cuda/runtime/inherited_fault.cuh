// Raises on one GPU the fault of another, whose values it is being sent.
#include "backends/cuda/runtime/faults.cuh"

struct Arguments {
  Fault *own, *other;
};

extern "C" __global__ void __launch_bounds__(1) tenuto_inherit_fault(const Arguments arguments) {
  const int64_t size = arguments.other->size;
  if (!size || arguments.own->is_raised()) return;
  Fault *origin = arguments.other->origin;
  arguments.own->origin = origin ? origin : arguments.other;
  arguments.own->raise(arguments.other->position, size);
}
