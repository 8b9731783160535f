// out = x w^T, for a w of quantized blocks and a few rows of x. The plug-in has defined:
//   THREADS, and the BLOCKS of them that should fit a multiprocessor
//   ROWS and COLUMNS, of out for each warp, and the DEPTH of chunks that it asks for at once
//   ROUNDS, if each block rounds x for itself
// The grid's x takes the groups of rows, so those that read the same weights run together.
#include "backends/cuda/quant/rounding.cuh"
#include "backends/cuda/quant/runs.cuh"

struct Arguments {
  Rows rows;
  const Chunk *rounded;
  float *out;
  const char *w;
  int64_t w_stride, row_bytes, n;
};

TN_SCALAR void prefetch(const char *address) {
#ifdef __CUDACC_VER_MAJOR__
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#endif
}

TN_SCALAR float add_product(float sum, const tn_run &run, const Pack<uint32_t, 4> *halves, Summary summary) {
  int parts = run.halves_differ ? 2 : 1;
  EACH(part, 2) {
    if (part == parts) break;
    int total = parts == 2 ? summary.sums[part] : summary.sums[0] + summary.sums[1], dot = -run.bias * total;
    EACH(i, 8) {
      if (parts == 1 || i / 4 == part) dot = __dp4a((int)run.levels[i], (int)halves[i / 4].items[i % 4], dot);
    }
    sum = fmaf(run.scales[part] * summary.scale, (float)dot, sum);
    if (run.has_offsets) sum = fmaf(-run.offsets[part], summary.scale * (float)total, sum);
  }
  return sum;
}

// A lane takes a run of each chunk. Beyond the end it takes the last one again, where x is 0.
template <int depth>
TN_SCALAR void add_chunks(float *sums, const Block *const *blocks, const Chunk *chunks, unsigned first,
                          unsigned last_run) {
  unsigned lane = threadIdx.x % 32;
  tn_run runs[depth][COLUMNS];
  EACH(d, depth) EACH(c, COLUMNS) unpack(blocks[c], smaller(32 * (first + d) + lane, last_run), &runs[d][c]);
  EACH(d, depth) EACH(row, ROWS) {
    const Chunk &chunk = chunks[(first + d) * ROWS + row];
    Pack<uint32_t, 4> halves[] = {chunk.halves[0][lane], chunk.halves[1][lane]};
    Summary summary = chunk.summaries[lane];
    EACH(c, COLUMNS) sums[row * COLUMNS + c] = add_product(sums[row * COLUMNS + c], runs[d][c], halves, summary);
  }
}

// Adds up `count` values across a warp, and leaves sum i in lane i * 32 / count. Each exchange halves what a lane
// holds, so 32 sums take 31 shuffles and not 160.
template <int count, int distance = 16>
TN_SCALAR float scatter_sums(float *sums) {
  bool is_upper = threadIdx.x & distance;
  if (count == 1) sums[0] += __shfl_xor_sync(0xffffffff, sums[0], distance);
  EACH(i, count / 2) {
    float low = sums[i], high = sums[i + count / 2];
    sums[i] = (is_upper ? high : low) + __shfl_xor_sync(0xffffffff, is_upper ? low : high, distance);
  }
  if constexpr (distance > 1) {
    return scatter_sums<(count + 1) / 2, distance / 2>(sums);
  } else {
    return sums[0];
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) tenuto_quantized_product(const Arguments arguments) {
  constexpr int SUMS = ROWS * COLUMNS, LANES_EACH = 32 / SUMS;
  unsigned lane = threadIdx.x % 32, runs = (unsigned)arguments.rows.runs, count = (runs + 31) / 32;
  int64_t n = arguments.n, first = (int64_t)(blockIdx.y * (THREADS / 32) + threadIdx.x / 32) * COLUMNS;
  auto column_at = [&](int c) { return arguments.w + smaller(first + c, n - 1) * arguments.w_stride; };
#if ROUNDS
  // The first weights are on their way meanwhile.
  EACH(c, COLUMNS) {
    if (128 * lane < arguments.row_bytes && first + c < n) prefetch(column_at(c) + 128 * lane);
  }
  extern __shared__ Chunk chunks[];
  for (unsigned thread = threadIdx.x; thread < count * ROWS * CHUNK_THREADS; thread += THREADS) {
    round_chunk(chunks, arguments.rows, blockIdx.x, thread);
  }
  __syncthreads();
#else
  const Chunk *chunks = arguments.rounded + (int64_t)blockIdx.x * count * ROWS;
#endif
  for (; first < n; first += gridDim.y * (THREADS / 32 * COLUMNS)) {
    const Block *blocks[COLUMNS];  // of each column
    EACH(c, COLUMNS) blocks[c] = (const Block *)column_at(c);
    float sums[SUMS] = {};
    unsigned chunk = 0;
#pragma unroll 1
    for (; chunk + DEPTH <= count; chunk += DEPTH) add_chunks<DEPTH>(sums, blocks, chunks, chunk, runs - 1);
#pragma unroll 1
    for (; DEPTH > 1 && chunk < count; chunk++) add_chunks<1>(sums, blocks, chunks, chunk, runs - 1);
    float sum = scatter_sums<SUMS>(sums);
    int64_t row = (int64_t)blockIdx.x * ROWS + lane / LANES_EACH / COLUMNS,
            column = first + lane / LANES_EACH % COLUMNS;
    if (lane % LANES_EACH == 0 && row < arguments.rows.m && column < n) arguments.out[row * n + column] = sum;
  }
}
