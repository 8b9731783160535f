// Finds or makes the kernel for a description, and launches it.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_LAUNCH_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_LAUNCH_H

#include "backends/cuda/runtime/device.h"
#include "backends/cuda/runtime/sources.h"

enum {
  TN_WARP = 32,
  TN_BLOCK_THREADS = 256,  // BLOCK_THREADS of loops.cuh
  // Up to this many elements, a launch takes longer than the work. Such work shares kernels of a few loops, since each
  // new kernel costs a compilation.
  TN_SMALL_WORK = 4096,
};

// The description is all that the source depends on. Its bytes are compared, so it has no padding left unset.
typedef struct {
  void (*write)(const void *description, tn_string *source);
  const void *description;
  size_t bytes;
} tn_kernel;

// A kernel's one argument is a struct of 64-bit words.
typedef struct {
  int count;
  int64_t words[500];
} tn_words;

static inline void tn_add_word(tn_words *arguments, int64_t word) { arguments->words[arguments->count++] = word; }

static inline void tn_add_address(tn_words *arguments, const void *address) {
  tn_add_word(arguments, (intptr_t)address);
}

static inline void tn_add_double(tn_words *arguments, double number) {
  __builtin_memcpy(&arguments->words[arguments->count++], &number, sizeof number);
}

// The multiplier, and above it the shift, with which a kernel divides by a size: Granlund and Montgomery's method.
int64_t tn_divider_of(int64_t size);

// A Loops<depth, operands> of loops.cuh, padded with loops of size 1.
void tn_add_loops(tn_words *arguments, const tn_loops *nest, int depth);

// The smallest power of two that is at least `count`, up to the power of two `most`.
static inline int64_t tn_power_of_two_for(int64_t count, int64_t most) {
  int64_t power = 1;
  while (power < count && power < most) power *= 2;
  return power;
}

// Gives an operand the steps of items that lie side by side in the nest's order. Returns the bytes of them all.
int64_t tn_lay_densely(tn_loops *nest, int operand, int64_t item);

// Whether a count or an offset of the nest could overflow 32 bits, leaving room for a grid's stride and a second nest.
bool tn_needs_wide_index(const tn_loops *nest);

typedef struct {
  int64_t blocks[3];  // along x, y and z, where 0 stands for 1
  int threads;
  int shared_bytes;  // of the kernel's `extern __shared__` array, up to the GPU's shared_bytes
} tn_launch_shape;

// Launches exactly that grid. The kernel's one argument is a struct of `bytes`, up to 32,764.
tensor_status tn_launch_shaped(tn_gpu *gpu, tn_kernel kernel, tn_launch_shape shape, const void *arguments,
                               size_t bytes);

// For kernels of TN_BLOCK_THREADS that loop over their blocks, so that the grid may have fewer than `blocks`.
tensor_status tn_launch(tn_gpu *gpu, tn_kernel kernel, int64_t blocks, const tn_words *arguments);

#endif
