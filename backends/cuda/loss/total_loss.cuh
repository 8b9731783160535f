// One block adds up pairs of a loss and a weight. The plug-in has defined ELEMENT, the type of the result.
#include "backends/cuda/runtime/all_reduce.cuh"
#include "backends/cuda/runtime/floats.cuh"

typedef WorkingOf<ELEMENT> Real;
enum { IN_FLIGHT = 8 };

struct Arguments {
  const Real *partials;
  int64_t count;
  ELEMENT *loss;
  Real *divisor;  // for a mean
};

extern "C" __global__ void __launch_bounds__(1024) tenuto_total_loss(const Arguments arguments) {
  double totals[2] = {};
  for (int64_t first = threadIdx.x; first < arguments.count; first += IN_FLIGHT * blockDim.x) {
    Floats<Real, 2> pairs[IN_FLIGHT];
    EACH(i, IN_FLIGHT) {
      const int64_t at = first + i * blockDim.x;
      pairs[i] = load<2>(arguments.partials + 2 * at, at < arguments.count);
    }
    EACH(i, IN_FLIGHT) totals[0] += pairs[i][0], totals[1] += pairs[i][1];
  }
  all_sums(totals, blockDim.x);
  if (threadIdx.x) return;
  if (arguments.divisor) *arguments.divisor = (Real)totals[1], totals[0] /= totals[1];
  narrow((Real)totals[0], *arguments.loss);
}
