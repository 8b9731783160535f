// A binary search for each value. The plug-in has defined Input, and key_of for it.
#include "core/scalar/order.h"

struct Arguments {
  const Input *sorted, *values;
  int64_t *positions;
  int64_t length, count, is_right;
};

// Every search takes the same steps, so a warp stays together.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_search(const Arguments arguments) {
  Index stride = (Index)gridDim.x * BLOCK_THREADS;
  for (Index i = (Index)blockIdx.x * BLOCK_THREADS + threadIdx.x; i < arguments.count; i += stride) {
    auto wanted = key_of(arguments.values[i]);
    Index found = 0;
    for (Index left = arguments.length; left; left >>= 1) {
      auto key = key_of(arguments.sorted[found + ((left - 1) >> 1)]);
      found += (arguments.is_right ? key <= wanted : key < wanted) ? (left + 1) >> 1 : 0;
    }
    arguments.positions[i] = found;
  }
}
