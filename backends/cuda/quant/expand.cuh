// Expands quantized blocks, sixteen values to a thread. The plug-in has defined Block, its unpack and PARTS, and DEPTH.
#include "core/quant/unpacking.h"

struct Arguments {
  char *values;
  const char *bytes;
  int64_t count;  // of parts
  Loops<DEPTH, 2> blocks;
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_expand(const Arguments arguments) {
  Index stride = (Index)gridDim.x * BLOCK_THREADS;
  for (Index i = (Index)blockIdx.x * BLOCK_THREADS + threadIdx.x; i < arguments.count; i += stride) {
    Index offsets[2] = {};
    arguments.blocks.add_offsets(i / PARTS, offsets);
    int part = (int)(i % PARTS);
    unpack((const Block *)(arguments.bytes + offsets[1]), part,
           (float *)(arguments.values + offsets[0]) + TN_PART_LENGTH * part);
  }
}
