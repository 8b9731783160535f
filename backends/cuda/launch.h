// Finds or makes the kernel for a description, and launches it.
#ifndef TENUTO_BACKENDS_CUDA_LAUNCH_H
#define TENUTO_BACKENDS_CUDA_LAUNCH_H

#include "backends/cuda/device.h"
#include "backends/cuda/sources.h"

enum {
  TN_BLOCK_THREADS = 256,  // BLOCK_THREADS of kernels/loops.cuh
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

// A Loops<depth, operands> of kernels/loops.cuh, padded with loops of size 1.
void tn_add_loops(tn_words *arguments, const tn_loops *nest, int depth);

// Whether a count or an offset of the nest could overflow 32 bits, leaving room for a grid's stride and a second nest.
bool tn_needs_wide_index(const tn_loops *nest);

// Kernels loop over their blocks, so the grid may have fewer than `blocks`.
tensor_status tn_launch(tn_gpu *gpu, tn_kernel kernel, int64_t blocks, const tn_words *arguments);

#endif
