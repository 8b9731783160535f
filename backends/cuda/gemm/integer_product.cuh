// Contractions of integers, which cuBLAS does not do. The plug-in has defined:
//   BATCH_DEPTH, M_DEPTH, N_DEPTH and K_DEPTH, of each group's loops
//   A, B, C and the unsigned Working, with the casts from_a, from_b, from_c and to_c

struct Arguments {
  char *c, *a, *b;
  int64_t alpha, beta, m, n, k, count;  // of tiles
  Loops<BATCH_DEPTH, 3> batch;
  Loops<M_DEPTH, 3> rows;
  Loops<N_DEPTH, 3> columns;
  Loops<K_DEPTH, 3> steps;
};

enum { IN_C, IN_A, IN_B };

// A block makes a square of c, and each thread a small square within it.
enum { THREADS_ACROSS = 16, EACH = 4, SIDE = THREADS_ACROSS * EACH, TILE_DEPTH = 16 };

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_integer_product(const Arguments arguments) {
  __shared__ Working of_a[SIDE][TILE_DEPTH + 1], of_b[TILE_DEPTH][SIDE];
  int64_t m = arguments.m, n = arguments.n, across = (n + SIDE - 1) / SIDE, down = (m + SIDE - 1) / SIDE;
  int x = threadIdx.x % THREADS_ACROSS, y = threadIdx.x / THREADS_ACROSS;

  for (int64_t tile = blockIdx.x; tile < arguments.count; tile += gridDim.x) {
    int64_t row = tile / across % down * SIDE + y, column = tile % across * SIDE + x;
    Index batch[3] = {}, rows[EACH][3] = {}, columns[EACH][3] = {};
    arguments.batch.add_offsets(tile / across / down, batch);
    TN_UNROLL
    for (int each = 0; each < EACH; each++) {
      if (row + each * THREADS_ACROSS < m) arguments.rows.add_offsets(row + each * THREADS_ACROSS, rows[each]);
      if (column + each * THREADS_ACROSS < n)
        arguments.columns.add_offsets(column + each * THREADS_ACROSS, columns[each]);
    }
    Working sums[EACH][EACH] = {};

    for (int64_t start = 0; start < arguments.k; start += TILE_DEPTH) {
      Index at_x[3] = {}, at_y[3] = {};
      if (start + x < arguments.k) arguments.steps.add_offsets(start + x, at_x);
      if (start + y < arguments.k) arguments.steps.add_offsets(start + y, at_y);
      const char *a = arguments.a + batch[IN_A] + at_x[IN_A], *b = arguments.b + batch[IN_B] + at_y[IN_B];
      TN_UNROLL
      for (int each = 0; each < EACH; each++) {
        int shift = each * THREADS_ACROSS;
        bool in_a = row + shift < m && start + x < arguments.k, in_b = column + shift < n && start + y < arguments.k;
        of_a[y + shift][x] = in_a ? from_a(*(const A *)(a + rows[each][IN_A])) : 0;
        of_b[y][x + shift] = in_b ? from_b(*(const B *)(b + columns[each][IN_B])) : 0;
      }
      __syncthreads();
      for (int step = 0; step < TILE_DEPTH && start + step < arguments.k && row < m && column < n; step++) {
        TN_UNROLL
        for (int each = 0; each < EACH * EACH; each++) {
          sums[each / EACH][each % EACH] +=
              of_a[y + each / EACH * THREADS_ACROSS][step] * of_b[step][x + each % EACH * THREADS_ACROSS];
        }
      }
      __syncthreads();
    }
    TN_UNROLL
    for (int each = 0; each < EACH * EACH; each++) {
      int down_by = each / EACH, across_by = each % EACH;
      if (row + down_by * THREADS_ACROSS >= m || column + across_by * THREADS_ACROSS >= n) continue;
      C *c = (C *)(arguments.c + batch[IN_C] + rows[down_by][IN_C] + columns[across_by][IN_C]);
      Working sum = (Working)arguments.alpha * sums[down_by][across_by];
      *c = to_c(arguments.beta ? sum + (Working)arguments.beta * from_c(*c) : sum);
    }
  }
}
