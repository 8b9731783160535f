// Rope. A thread rotates N pairs at a time, which are neighbours if IS_INTERLEAVED.
#include "backends/cuda/runtime/rows.cuh"

enum { X, Y, COSINES, SINES };

struct Arguments {
  int64_t pairs, is_inverse;
  Rows rows;
};

extern "C" __global__ void __launch_bounds__(BLOCK) tenuto_rope(const Arguments arguments) {
  const Row row(arguments.rows, own_row());
  const int pairs = row.columns ? (int)arguments.pairs : 0;
  const Real sign = arguments.is_inverse ? -1 : 1;
  for (int pair = own_rank() * N; pair < pairs; pair += THREADS * N) {
    const int columns[] = {IS_INTERLEAVED ? 2 * pair : pair, IS_INTERLEAVED ? 2 * pair + N : pair + pairs};
    const Floats<Element, N> x[] = {load<N>(row.pack<Element>(X, columns[0])),
                                    load<N>(row.pack<Element>(X, columns[1]))};
    const auto cosines = load<N>(row.pack<Real>(COSINES, pair)), sines = load<N>(row.pack<Real>(SINES, pair));
    Real y[2 * N];
    EACH(i, N) {
      const int first = IS_INTERLEAVED ? 2 * i : i, second = IS_INTERLEAVED ? 2 * i + 1 : i + N;
      const Real a = x[first / N][first % N], b = x[second / N][second % N], sine = sign * sines[i];
      y[first] = fma(a, cosines[i], -b * sine), y[second] = fma(b, cosines[i], a * sine);
    }
    EACH(half, 2) store<N>(row.pack<Element>(Y, columns[half]), [&](int i) { return y[half * N + i]; });
  }
  for (int column = 2 * pairs + own_rank() * N; column < row.columns; column += THREADS * N) {
    *(Floats<Element, N> *)row.pack<Element>(Y, column) = load<N>(row.pack<Element>(X, column));
  }
}
