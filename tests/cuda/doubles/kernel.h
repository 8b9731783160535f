// What a compiled kernel and the driver's double know of each other. Every kernel starts with this text, so it includes
// nothing.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_KERNEL_H
#define TENUTO_TESTS_CUDA_DOUBLES_KERNEL_H

namespace doubles {

struct Dimensions {
  unsigned x, y, z;
};

struct Position {
  Dimensions thread, block, block_size, grid_size;
  char *shared;  // the dynamic shared memory
};

// Each module exports one, as tn_double_kernel.
struct Kernel {
  const char *name;
  void (*run_thread)(const char *packed_parameters);
  const unsigned *parameter_sizes;  // ends with 0
  unsigned max_threads;
  char *module_start, *shared_start, *module_end;  // shared memory is the module's zero-filled tail
};

enum class Shuffle : unsigned char { kIndex, kUp, kDown, kXor, kBallot, kMatch };

}  // namespace doubles

extern "C" {
extern doubles::Position tn_double_position;
void tn_double_barrier(int site);
unsigned long long tn_double_shuffle(unsigned mask, unsigned long long bits, doubles::Shuffle kind, unsigned operand,
                                     unsigned width);
}

#endif
