// Sums the partial gradients of a norm's weight and bias, one for each place along the grid's second axis. The plug-in
// has defined Real, and the types FIRST and SECOND of the results.
#include "backends/cuda/runtime/floats.cuh"

enum { WARPS = BLOCK_THREADS / 32, IN_FLIGHT = 20 };

struct Arguments {
  int64_t rows, columns;
  struct {
    const Real *partials;
    char *result;
    int64_t step;
  } sums[2];
};

// A block takes 32 columns, and its warps share the rows. So many loads in flight cover a usual grid in one turn.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_column_sums(const Arguments arguments) {
  __shared__ Real staged[WARPS][32];
  const auto own = blockIdx.y ? arguments.sums[1] : arguments.sums[0];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, column = blockIdx.x * 32 + lane,
            rows = (int)arguments.rows;
  Real sum = 0, terms[IN_FLIGHT];
  for (int first = warp; first < rows && column < arguments.columns; first += IN_FLIGHT * WARPS) {
    EACH(i, IN_FLIGHT) {
      const int row = first + i * WARPS;
      terms[i] = load<1>(own.partials + row * arguments.columns + column, row < rows)[0];
    }
    EACH(i, IN_FLIGHT) sum += terms[i];
  }
  staged[warp][lane] = sum;
  __syncthreads();
  if (warp || column >= arguments.columns) return;
  EACH(other, WARPS - 1) sum += staged[other + 1][lane];
  char *result = own.result + column * own.step;
  if (blockIdx.y == 0) store<1>((FIRST *)result, [&](int) { return (WorkingOf<FIRST>)sum; });
  if (blockIdx.y == 1) store<1>((SECOND *)result, [&](int) { return (WorkingOf<SECOND>)sum; });
}
