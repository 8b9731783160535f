// Cross entropy, which reads the logits once each way. The plug-in has defined IS_SMOOTHED, and IS_REDUCED if the
// losses are summed. Each block then leaves the sum of its rows' losses and that of their weights, for total_loss.cuh.
#include "backends/cuda/runtime/faults.cuh"
#include "backends/cuda/runtime/rows.cuh"

// Going back, the losses' place is their gradient's.
enum { LOGITS, DX, CLASSES, STATISTICS, LOSSES, WEIGHT };

struct Arguments {
  int64_t ignored;
  double smoothing, share;  // of each class in that
  Fault *fault;
  Real *partials;
  const Real *divisor;
  Rows rows;
};

// A weight of 0 leaves out even an infinity.
TN_SCALAR Real weighted(Real x, Real weight) { return weight == 0 ? 0 : x * weight; }

TN_SCALAR Real weight_of(const Row &row, int column) { return HAS(WEIGHT) ? *row.element<Real>(WEIGHT, column) : 1; }

TN_SCALAR int64_t class_of(const Arguments &arguments, const Row &row) {
  return row.columns ? *row.start<int64_t>(CLASSES) : arguments.ignored;
}

TN_SCALAR bool is_counted(const Arguments &arguments, int64_t number) {
  return number != arguments.ignored && (uint64_t)number < (uint64_t)arguments.rows.columns;
}

#ifdef CROSS_ENTROPY
#include "backends/cuda/norm/exponential_sum.cuh"

// For smoothing: the weighted sum of the logits less their maximum, and the sum of the weights.
struct ShiftedSum {
  Real sums[2] = {}, maximum = 0;

  TN_SCALAR void shift(Real to) { sums[0] += weighted(maximum - to, sums[1]), maximum = to; }

  TN_SCALAR void add(const Row &row, int chunk, const Share<Element> &x) {
    Real sum = 0, weights = 0;
    EACH(i, HELD) if (row.has(chunk, i)) {
      const Real weight = weight_of(row, row.column(chunk, i));
      sum += weighted(x[i] - maximum, weight), weights += weight;
    }
    sums[0] += sum, sums[1] += weights;
  }
};

extern "C" __global__ void __launch_bounds__(BLOCK) tenuto_cross_entropy(const Arguments arguments) {
  const Row row(arguments.rows, own_row());
  const int64_t number = class_of(arguments, row);
  ExponentialSum sum;
  ShiftedSum shifted;
  EACH_CHUNK(chunk, row) {
    const Share<Element> x = row.read(LOGITS, chunk, -INFINITY);
    sum.add(x);
    if (IS_SMOOTHED) shifted.shift(sum.maximum), shifted.add(row, chunk, x);
  }
  sum.finish();
  if (IS_SMOOTHED) shifted.shift(sum.maximum), row_sums(shifted.sums);

  Real loss = 0, weight = 0;
  if (row.leads()) {
    Real mass = 0;  // of the weighted and smoothed target
    if (is_counted(arguments, number)) {
      weight = weight_of(row, (int)number);
      const Real rest = (Real)(1 - arguments.smoothing) * weight, share = (Real)arguments.share;
      const Real chosen = widen(*row.element<Element>(LOGITS, (int)number)) - sum.maximum;
      mass = HAS(WEIGHT) ? fma(share, shifted.sums[1], rest) : 1;
      loss = weighted(log(sum.total), mass) - fma(share, shifted.sums[0], weighted(chosen, rest));
    } else if (number != arguments.ignored) {
      arguments.fault->raise(number, row.columns);
    }
    *row.element<Real>(STATISTICS, 0) = sum.maximum;
    *row.element<Real>(STATISTICS, 1) = sum.total;
    if (HAS(WEIGHT)) *row.element<Real>(STATISTICS, 2) = mass;
    if (!IS_REDUCED) *row.start<Real>(LOSSES) = loss;
  }
  if (!IS_REDUCED) return;
  Real totals[] = {loss, weight};
  if (ROWS > 1) all_sums(totals, BLOCK);
  if (threadIdx.x == 0) store<2>(arguments.partials + 2 * (int64_t)blockIdx.x, [&](int i) { return totals[i]; });
}
#else
extern "C" __global__ void __launch_bounds__(BLOCK) tenuto_cross_entropy_gradient(const Arguments arguments) {
  const Row row(arguments.rows, own_row());
  const int chunk = blockIdx.y * CHUNK;
  if (!row.columns) return;
  const Share<Element> x = row.read(LOGITS, chunk);
  const int64_t number = class_of(arguments, row);
  const Real shift = *row.element<Real>(STATISTICS, 0), total = *row.element<Real>(STATISTICS, 1);
  const Real mass = HAS(WEIGHT) ? *row.element<Real>(STATISTICS, 2) : 1;
  Real grad = widen(*row.start<OPERAND_4>(LOSSES));
  const Real weight = is_counted(arguments, number) ? weight_of(row, (int)number) : 0;
  if (!is_counted(arguments, number) || grad == 0 || (weight == 0 && mass == 0)) {
    return row.write(DX, chunk, [](int) { return Real(0); });
  }
  if (arguments.divisor) grad /= *arguments.divisor;
  const Real scale = grad * mass / total, offset = grad * (Real)arguments.share;
  const Real own = grad * (Real)(1 - arguments.smoothing) * weight;
  row.write(DX, chunk, [&](int i) {
    const int column = row.column(chunk, i);
    Real subtracted = column == (int)number ? own : 0;
    if (IS_SMOOTHED) subtracted = fma(offset, weight_of(row, column), subtracted);
    return fma(exponential<Element>(x[i] - shift), scale, -subtracted);
  });
}
#endif
