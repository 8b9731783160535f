// Measures or clips many gradients. The plug-in has defined ELEMENT, CAPACITY, and one of these:
//   SUMS, to give each block's sum of powers, with HAS_UNIT and POWER: 1, 2, -1 for infinity, or 0 for any other
//   TOTALS, with POWER, to add those to the total
//   SCALES, CLAMPS or ZEROS
#include "backends/cuda/optim/lists.cuh"
#include "backends/cuda/runtime/all_reduce.cuh"
#include "backends/cuda/runtime/floats.cuh"

typedef ELEMENT Element;
typedef WorkingOf<Element> Working;

enum { WIDTH = 16 / sizeof(Element), PACKS = 4, CHUNK = WIDTH * PACKS * BLOCK_THREADS };

struct Gradient {
  Element *values;
  int64_t count;
};

struct Arguments {
  const void *scalar;  // the unit or the factor
  double number;       // the power or the bound
  double *partials;
  List<Gradient> list;
};

// Calls visitor.take(address, pack) for this thread's part of its block's chunk.
template <typename Visitor>
TN_SCALAR void visit_chunk(const List<Gradient> &list, Visitor &visitor) {
  const int item = list.own_item();
  const int64_t start = list.own_chunk(item) * CHUNK;
  Element *values = list.items[item].values + start;
  const int count = (int)smaller<int64_t>(CHUNK, list.items[item].count - start);
  const int packed = (uint64_t)values % 16 == 0 ? count & -WIDTH : 0;
  auto place_of = [](int pack) { return (pack * BLOCK_THREADS + (int)threadIdx.x) * WIDTH; };
  Floats<Element, WIDTH> packs[PACKS];
  EACH(i, PACKS) packs[i] = load<WIDTH>(values + place_of(i), place_of(i) < packed);
  EACH(i, PACKS) {
    if (place_of(i) < packed) visitor.template take<WIDTH>(values + place_of(i), packs[i]);
  }
  for (int at = packed + threadIdx.x; at < count; at += BLOCK_THREADS)
    visitor.template take<1>(values + at, load<1>(values + at));
}

#ifdef POWER

// A NaN stays.
TN_SCALAR double combine(double a, double b) { return POWER >= 0 ? a + b : a > b || a != a ? a : b; }

TN_SCALAR double of_block(double own) {
  double values[] = {own};
  all_reduce(values, blockDim.x, 0.0, [](double a, double b) { return combine(a, b); });
  return values[0];
}

#ifdef TOTALS

struct Partials {
  const double *partials;
  int64_t count;
  double *total;
};

extern "C" __global__ void __launch_bounds__(1024) tenuto_power_total(const Partials arguments) {
  double total = 0;
  for (int64_t i = threadIdx.x; i < arguments.count; i += blockDim.x) total = combine(total, arguments.partials[i]);
  total = of_block(total);
  if (threadIdx.x == 0) *arguments.total = combine(*arguments.total, total);
}

#else

struct Summer {
  double unit, power, sum;

  template <int N>
  TN_SCALAR void take(Element *, Floats<Element, N> pack) {
    EACH(i, N) {
      const double x = fabs(HAS_UNIT ? pack[i] / unit : (double)pack[i]);
      sum = POWER == 2 ? fma(x, x, sum) : combine(sum, POWER ? x : pow(x, power));
    }
  }
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    tenuto_power_sum(const __grid_constant__ Arguments arguments) {
  Summer summer = {HAS_UNIT ? *(const double *)arguments.scalar : 1, arguments.number, 0};
  visit_chunk(arguments.list, summer);
  const double sum = of_block(summer.sum);
  if (threadIdx.x == 0) arguments.partials[blockIdx.x] = sum;
}

#endif
#else

struct Clipper {
  Working by;

  template <int N>
  TN_SCALAR void take(Element *address, Floats<Element, N> pack) const {
#ifdef SCALES
    store<N>(address, [&](int i) { return pack[i] * by; });
#elif defined(ZEROS)
    store<N>(address, [&](int) { return (Working)0; });
#else
    store<N>(address, [&](int i) { return pack[i] > by ? by : pack[i] < -by ? -by : pack[i]; });
#endif
  }
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_clip(const __grid_constant__ Arguments arguments) {
#ifdef SCALES
  const Clipper clipper = {*(const Working *)arguments.scalar};
  if (clipper.by == 1) return;
#else
  const Clipper clipper = {(Working)arguments.number};
#endif
  visit_chunk(arguments.list, clipper);
}

#endif
