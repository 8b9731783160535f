// Rounds x once for all the blocks of a product. A block takes a chunk, and the grid's y the groups of rows.
#include "backends/cuda/quant/rounding.cuh"

struct Arguments {
  Rows rows;
  Chunk *rounded;
};

extern "C" __global__ void __launch_bounds__(CHUNK_THREADS) tenuto_round_rows(const Arguments arguments) {
  round_chunk(arguments.rounded + (int64_t)blockIdx.y * gridDim.x, arguments.rows, blockIdx.y,
              blockIdx.x * CHUNK_THREADS + threadIdx.x);
}
