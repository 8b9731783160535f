// A stack for each thread of a block, and switches between them that cost a few instructions. Only the holder of the
// driver's lock may use them.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_FIBER_H
#define TENUTO_TESTS_CUDA_DOUBLES_FIBER_H

#include "tests/cuda/doubles/driver.h"

namespace doubles::fiber {

// Both return when the fiber yields or its body ends. Starting a fiber abandons whatever it was doing.
void start(unsigned index, void (*body)());
void resume(unsigned index);

void yield();

Range stacks();

}  // namespace doubles::fiber

#endif
