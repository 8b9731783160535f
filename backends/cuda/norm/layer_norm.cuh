// Layer norm and its gradients, or unless IS_CENTRED those of RMS norm.
#include "backends/cuda/runtime/rows.cuh"

// Going back, the output is dx and the other operand dy.
enum { X, OUTPUT, WEIGHT, BIAS, ADDEND, STATISTICS, DY = BIAS };
typedef OPERAND_2 Weight;

// Deviations below LIMIT have squares in range. So do those above it, once multiplied by SMALL_UNIT.
constexpr Real LIMIT = sizeof(Real) == 8 ? 0x1p480 : 0x1p40, SMALL_UNIT = sizeof(Real) == 8 ? 0x1p-560 : 0x1p-88;

// Of x times `unit`, which is 1 unless the row is huge.
struct Moments {
  Real unit, mean, rstd;
  TN_SCALAR Real deviation(Real x) const { return fma(x, unit, -mean); }
  TN_SCALAR Real normal(Real x) const { return deviation(x) * rstd; }
};

#ifdef NORM
struct Arguments {
  double eps;
  Rows rows;
};

// The mean of the deviations, or of their squares.
template <bool squares>
TN_SCALAR Real mean_of(const Row &row, Share<Element> &x, Moments moments) {
  Real total = 0;
  EACH_CHUNK(chunk, row) {
    if (IS_WIDE) x = row.read(X, chunk);
    Real sum = 0;
    EACH(p, PACKS) if (row.has(chunk, p * N)) EACH(i, N) {
      const Real deviation = moments.deviation(x[p * N + i]);
      sum = squares ? fma(deviation, deviation, sum) : sum + deviation;
    }
    total += sum;
  }
  return row_sum(total) / (Real)(int)row.rows.columns;
}

// A row that overflows, or whose mean swamps its deviations, is summed again from its first element, so that equal
// elements have exactly that mean. If it still overflows it is scaled. Rows that share a warp go round together.
TN_SCALAR Moments moments_of(const Row &row, Share<Element> &x, Real eps) {
  Real unit = 1, origin = 0;
  for (int attempt = 0;; attempt++) {
    Moments moments = {unit, origin, 0};
    if (IS_CENTRED) moments.mean += mean_of<false>(row, x, moments);
    moments.rstd = 1 / sqrt(mean_of<true>(row, x, moments) + eps * unit * unit);
    const bool is_swamped = attempt == 0 && !(fabs(moments.mean * moments.rstd) < 1000);
    const bool again = row.columns && attempt < 2 && (is_swamped || !(moments.rstd > 0));
    if (!(THREADS < 64 ? __any_sync(0xffffffff, again) : again)) return moments;
    if (again && attempt) unit = SMALL_UNIT;
    if (again && IS_CENTRED) origin = widen(*row.start<Element>(X)) * unit;
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK) tenuto_norm(const Arguments arguments) {
  const Row row(arguments.rows, own_row());
  Share<Element> x;
  if (!IS_WIDE) x = row.read(X, 0);
  const Moments moments = moments_of(row, x, (Real)arguments.eps);
  if (HAS(STATISTICS) && row.leads()) {
    *row.element<Real>(STATISTICS, 0) = moments.mean * (moments.unit == 1 ? 1 : 1 / SMALL_UNIT);
    *row.element<Real>(STATISTICS, 1) = moments.rstd * moments.unit;
  }
  EACH_CHUNK_BACKWARDS(chunk, row) {
    if (IS_WIDE) x = row.read(X, chunk);
    EACH(p, PACKS) if (row.has(chunk, p * N)) {
      const int column = row.column(chunk, p * N);
      const auto weight = load<N>(row.pack<Weight>(WEIGHT, column), HAS(WEIGHT));
      const auto bias = load<N>(row.pack<OPERAND_3>(BIAS, column), HAS(BIAS));
      store<N>(row.pack<Element>(OUTPUT, column), [&](int i) {
        const Real normal = moments.normal(x[p * N + i]), factor = HAS(WEIGHT) ? (Real)weight[i] : 1;
        return HAS(BIAS) ? fma(normal, factor, (Real)bias[i]) : normal * factor;
      });
    }
  }
}
#else
// For the gradients of the weight and the bias, the grid is only as large as runs at once. A thread keeps its columns
// from row to row, and sums in registers. Each block leaves one row of each in `partials`, so the order is fixed.
struct Arguments {
  Real *partials[2];
  Rows rows;
};

constexpr bool SUMS = SUMS_WEIGHT || SUMS_BIAS;

struct Fetched {
  Share<Element> x, dy, addend;
  Real mean, rstd;
};

TN_SCALAR Fetched fetch(const Row &row, int chunk) {
  return {row.read(X, chunk), row.read(DY, chunk),
          HAS(ADDEND) && HAS(OUTPUT) ? row.read(ADDEND, chunk) : Share<Element>(),
          load<1>(row.element<Real>(STATISTICS, 0), row.columns)[0],
          load<1>(row.element<Real>(STATISTICS, 1), row.columns)[0]};
}

TN_SCALAR void find_gradients(const Row &row, Fetched now, Real (&sums)[2][HELD]) {
  const bool is_huge = now.rstd < 1 / LIMIT;
  const Real unit = is_huge ? SMALL_UNIT : 1;
  const Moments moments = {unit, now.mean * unit, now.rstd * (is_huge ? 1 / SMALL_UNIT : 1)};
  const Real rstd = now.rstd, share = 1 / (Real)(int)row.rows.columns;
  auto weights = [&](int chunk, int p) {
    return load<N>(row.pack<Weight>(WEIGHT, row.column(chunk, p * N)), HAS(WEIGHT));
  };
  Real totals[2] = {};  // of the weighted dy: along the normalised x, and plain
  if (HAS(OUTPUT)) {
    EACH_CHUNK(chunk, row) {
      if (IS_WIDE && chunk) now = fetch(row, chunk);
      Real along = 0, plain = 0;
      EACH(p, PACKS) if (row.has(chunk, p * N)) {
        const auto weight = weights(chunk, p);
        EACH(i, N) {
          const Real weighted = now.dy[p * N + i] * (HAS(WEIGHT) ? (Real)weight[i] : 1);
          along = fma(weighted, moments.normal(now.x[p * N + i]), along), plain += weighted;
        }
      }
      totals[0] += along, totals[1] += plain;
    }
    if (IS_CENTRED) row_sums(totals);
    if (!IS_CENTRED) totals[0] = row_sum(totals[0]), totals[1] = 0;
  }
  const Real along = totals[0] * share, plain = totals[1] * share;
  EACH_CHUNK_BACKWARDS(chunk, row) {
    if (IS_WIDE && turn) now = fetch(row, chunk);
    EACH(p, PACKS) if (row.has(chunk, p * N)) {
      const auto weight = weights(chunk, p);
      Real dx[N];
      EACH(i, N) {
        const int held = p * N + i;
        const Real dy = now.dy[held], normal = moments.normal(now.x[held]);
        if (SUMS_WEIGHT) sums[0][held] = fma(dy, normal, sums[0][held]);
        if (SUMS_BIAS) sums[1][held] += dy;
        dx[i] = fma(normal, -along, dy * (HAS(WEIGHT) ? (Real)weight[i] : 1) - plain) * rstd;
      }
      Floats<Element, N> rounded;
      rounded.set(dx);
      if (HAS(ADDEND)) EACH(i, N) dx[i] = rounded[i] + now.addend[p * N + i];
      if (HAS(OUTPUT)) store<N>(row.pack<Element>(OUTPUT, row.column(chunk, p * N)), [&](int i) { return dx[i]; });
    }
  }
}

// Adds up the sums of the block's groups.
TN_SCALAR void write_partials(Real *partials, const Real (&sums)[HELD], int columns) {
  constexpr int SPAN = THREADS * N;
  __shared__ __align__(16) Real staged[SUMS ? ROWS * SPAN : N];
  EACH(p, PACKS) {
    const int first = blockIdx.y * CHUNK + p * SPAN;
    __syncthreads();
    store<N>(staged + threadIdx.x * N, [&](int i) { return sums[p * N + i]; });
    __syncthreads();
#pragma unroll 1
    for (int column = threadIdx.x; column < smaller(SPAN, columns - first); column += BLOCK) {
      Real sum = 0;
#pragma unroll 8
      for (int group = 0; group < ROWS; group++) sum += staged[group * SPAN + column];
      partials[(int64_t)blockIdx.x * columns + first + column] = sum;
    }
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK) tenuto_norm_gradients(const Arguments arguments) {
  const Rows &rows = arguments.rows;
  const int chunk = blockIdx.y * CHUNK;
  Real sums[2][HELD] = {};
  Fetched next = fetch(Row(rows, own_row()), chunk);
  if (!SUMS) return find_gradients(Row(rows, own_row()), next, sums);
  // Few warps fit, so each fetches its next row early.
  const Index step = (Index)gridDim.x * ROWS;
  for (Index index = own_row(); index - own_group() < (Index)rows.count; index += step) {
    const Fetched now = next;
    next = fetch(Row(rows, index + step), chunk);
    find_gradients(Row(rows, index), now, sums);
  }
  if (SUMS_WEIGHT) write_partials(arguments.partials[0], sums[0], (int)rows.columns);
  if (SUMS_BIAS) write_partials(arguments.partials[1], sums[1], (int)rows.columns);
}
#endif
