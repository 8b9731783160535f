// Takes an image whose channels are first to a buffer in which they are last, or back. It moves whole cache lines, so
// it does not mind planes that all fall in one set of the cache, as those of the usual sizes do.
#ifndef TENUTO_BACKENDS_CPU_CONV_TRANSPOSE_KERNEL_H
#define TENUTO_BACKENDS_CPU_CONV_TRANSPOSE_KERNEL_H

#include "backends/cpu/runtime/kernels.h"

// What the tensor holds. The buffer has float32, or for the last the same pairs.
typedef enum {
  TN_READ_F32,
  TN_WRITE_F32,
  TN_READ_BF16,
  TN_WRITE_BF16,
  TN_READ_F16,
  TN_READ_PAIRS,  // a line is two lines of bfloat16, half a step apart
  TN_TRANSPOSITIONS,
} tn_transposition;

// The tensor has `lines` of `length` adjacent items, and the buffer the reverse.
typedef struct {
  char *tensor, *buffer;
  int64_t tensor_step, buffer_step;
  int64_t lines, length;
  int64_t ahead;  // the way to the part of the tensor that comes next, which is fetched meanwhile
} tn_lines;

typedef struct {
  int64_t fewest;  // lines, and items in each
  void (*by_kind[TN_TRANSPOSITIONS])(const tn_lines *lines);
} tn_transpose_kernel;

TN_DECLARE_FOR_EACH_ISA(tn_transpose_kernel, tn_transpose_kernels)

#endif
