// The host's side of packs.cuh. A pack is the elements of an operand that a thread moves together.
#ifndef TENUTO_BACKENDS_CUDA_MAP_PACKS_H
#define TENUTO_BACKENDS_CUDA_MAP_PACKS_H

#include "backends/cuda/runtime/launch.h"
#include "core/base/arithmetic.h"

enum {
  TN_PACK_BYTES = 16,         // the most that one instruction moves
  TN_BUSY_THREADS = 1 << 18,  // enough to fill the largest GPU
};

typedef enum __attribute__((packed)) {
  TN_ADJACENT,  // in one aligned piece
  TN_REPEATED,  // one element stands for all
  TN_STRIDED,   // one by one
  TN_STAGED,    // through shared memory
} tn_access;

static inline const char *tn_access_name(tn_access access) {
  return (const char *const[]){"ADJACENT", "REPEATED", "STRIDED", "STAGED"}[access];
}

static inline int64_t tn_lowest_bit(int64_t bits) { return bits & -bits; }

// An operand's steps in every loop but one, or in all if that is -1, or'ed together.
static inline int64_t tn_step_bits(const tn_loops *nest, int operand, int left_out) {
  int64_t bits = 0;
  for (int level = 0; level < nest->depth; level++) bits |= level == left_out ? 0 : nest->loops[level].steps[operand];
  return bits;
}

// For an operand that steps by `step` within a pack. `bits` has the or of the addresses at which its runs begin.
static inline tn_access tn_access_of(int64_t step, int64_t item, int64_t width, int64_t bits) {
  if (!step) return TN_REPEATED;
  return step == item && !(bits & (tn_smaller(width * item, TN_PACK_BYTES) - 1)) ? TN_ADJACENT : TN_STRIDED;
}

// The most elements that such an operand can move in one instruction.
static inline int64_t tn_widest_pack(int64_t step, int64_t item, int64_t bits) {
  return step == item ? tn_larger(tn_lowest_bit(bits | TN_PACK_BYTES) / item, 1) : 1;
}

// Launches that many blocks of TN_BLOCK_THREADS.
static inline tensor_status tn_launch_all(tn_gpu *gpu, tn_kernel kernel, int64_t blocks, const tn_words *arguments) {
  return tn_launch_shaped(gpu, kernel, (tn_launch_shape){{blocks}, TN_BLOCK_THREADS, 0}, arguments->words,
                          (size_t)arguments->count * sizeof *arguments->words);
}

#endif
