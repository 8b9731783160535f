// Softmax and its gradient, or with IS_LOGARITHM those of log softmax.
#include "backends/cuda/runtime/rows.cuh"

#ifdef SOFTMAX
#include "backends/cuda/norm/exponential_sum.cuh"

enum { X, Y };

extern "C" __global__ void __launch_bounds__(BLOCK) tenuto_softmax(const Rows rows) {
  const Row row(rows, own_row());
  Share<Element> x;
  ExponentialSum sum;
  EACH_CHUNK(chunk, row) sum.add(x = row.read(X, chunk, -INFINITY));
  sum.finish();
  const Real scale = IS_LOGARITHM ? log(sum.total) : 1 / sum.total;
  EACH_CHUNK_BACKWARDS(chunk, row) {
    if (IS_WIDE) x = row.read(X, chunk);
    row.write(Y, chunk, [&](int i) {
      if (IS_LOGARITHM) return x[i] - sum.maximum - scale;
      return (IS_WIDE ? exponential<Element>(x[i] - sum.maximum) : sum.powers[i]) * scale;
    });
  }
}
#else
enum { Y, DX, DY };

extern "C" __global__ void __launch_bounds__(BLOCK) tenuto_softmax_gradient(const Rows rows) {
  const Row row(rows, own_row());
  Share<Element> y, dy;
  Real total = 0;
  EACH_CHUNK(chunk, row) {
    if (!IS_WIDE || !IS_LOGARITHM) y = row.read(Y, chunk);
    dy = row.read(DY, chunk);
    Real sum = 0;
    EACH(i, HELD) sum = IS_LOGARITHM ? sum + dy[i] : fma(y[i], dy[i], sum);
    total += sum;
  }
  total = row_sum(total);
  EACH_CHUNK_BACKWARDS(chunk, row) {
    if (IS_WIDE) y = row.read(Y, chunk), dy = row.read(DY, chunk);
    row.write(DX, chunk, [&](int i) {
      if (!IS_LOGARITHM) return y[i] * (dy[i] - total);
      return total == 0 ? dy[i] : fma(exponential<Element>(y[i]), -total, dy[i]);
    });
  }
}
#endif
