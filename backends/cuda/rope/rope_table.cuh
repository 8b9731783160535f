// The cosines and sines of rope's angles, a thread for each. The plug-in has defined Real, and `power`, `cosine` and
// `sine` for float64.

struct Arguments {
  Real *cosines, *sines;
  const double *positions, *frequencies;  // or null
  int64_t count, pairs;
  double base;
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_rope_table(const Arguments arguments) {
  const Index pairs = arguments.pairs, stride = (Index)gridDim.x * BLOCK_THREADS;
  for (Index i = (Index)blockIdx.x * BLOCK_THREADS + threadIdx.x; i < arguments.count; i += stride) {
    const Index token = i / pairs, pair = i % pairs;
    const double frequency =
        arguments.frequencies ? arguments.frequencies[pair] : power(arguments.base, (double)pair / (double)-pairs);
    const double angle = (arguments.positions ? arguments.positions[token] : (double)token) * frequency;
    arguments.cosines[i] = (Real)cosine(angle);
    arguments.sines[i] = (Real)sine(angle);
  }
}
