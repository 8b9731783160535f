// Products of integers, which cuBLAS does not do. The plug-in has defined:
//   DEPTH, of the batch
//   A, B, C and the unsigned Working, with the casts from_a, from_b and to_c

struct Matrix {
  char *data;
  int64_t row_step, column_step;
};

struct Arguments {
  Matrix c, a, b;
  int64_t m, n, k, count;  // of tiles
  Loops<DEPTH, 3> batch;
};

// A block makes a square of c, and each thread a small square within it.
enum { THREADS_ACROSS = 16, EACH = 4, SIDE = THREADS_ACROSS * EACH, TILE_DEPTH = 16 };

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_kernel(const Arguments arguments) {
#define AT(Item, matrix, operand, row, column)                                             \
  *(Item *)(arguments.matrix.data + offsets[operand] + (row) * arguments.matrix.row_step + \
            (column) * arguments.matrix.column_step)
  __shared__ Working of_a[SIDE][TILE_DEPTH + 1], of_b[TILE_DEPTH][SIDE];
  int64_t m = arguments.m, n = arguments.n, across = (n + SIDE - 1) / SIDE, down = (m + SIDE - 1) / SIDE;
  int x = threadIdx.x % THREADS_ACROSS, y = threadIdx.x / THREADS_ACROSS;

  for (int64_t tile = blockIdx.x; tile < arguments.count; tile += gridDim.x) {
    int64_t row = tile / across % down * SIDE + y, column = tile % across * SIDE + x;
    Index offsets[3] = {};
    arguments.batch.add_offsets(tile / across / down, offsets);
    Working sums[EACH][EACH] = {};

    for (int64_t start = 0; start < arguments.k; start += TILE_DEPTH) {
      TN_UNROLL
      for (int shift = 0; shift < SIDE; shift += THREADS_ACROSS) {
        bool in_a = row + shift < m && start + x < arguments.k, in_b = column + shift < n && start + y < arguments.k;
        of_a[y + shift][x] = in_a ? from_a(AT(A, a, 1, row + shift, start + x)) : 0;
        of_b[y][x + shift] = in_b ? from_b(AT(B, b, 2, start + y, column + shift)) : 0;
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
      int64_t own_row = row + each / EACH * THREADS_ACROSS, own_column = column + each % EACH * THREADS_ACROSS;
      if (own_row < m && own_column < n) AT(C, c, 0, own_row, own_column) = to_c(sums[each / EACH][each % EACH]);
    }
  }
}
