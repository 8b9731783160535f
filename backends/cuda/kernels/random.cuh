// A thread for each value of the counter. The plug-in has defined WIDE for float64.

struct Arguments {
  void *output;
  int64_t count, is_normal, precision;
  uint64_t seed, counter;
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_kernel(const Arguments arguments) {
#ifdef WIDE
  double values[2], *output = (double *)arguments.output;
#else
  float values[4], *output = (float *)arguments.output;
#endif
  constexpr int per_count = sizeof values / sizeof values[0];
  int64_t stride = (int64_t)gridDim.x * BLOCK_THREADS;
  for (int64_t step = (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x; step * per_count < arguments.count;
       step += stride) {
    tn_random_block bits = tn_philox(arguments.seed, arguments.counter + step);
#ifdef WIDE
    values[0] = tn_uniform_f64(bits.words[0], bits.words[1]);
    values[1] = tn_uniform_f64(bits.words[2], bits.words[3]);
    if (arguments.is_normal) tn_normal_pair_f64(values);
#else
    TN_UNROLL
    for (int word = 0; word < 4; word++) values[word] = tn_uniform_f32(bits.words[word], (int)arguments.precision);
    if (arguments.is_normal) tn_normal_pair_f32(values), tn_normal_pair_f32(values + 2);
#endif
    TN_UNROLL
    for (int each = 0; each < per_count; each++) {
      if (step * per_count + each < arguments.count) output[step * per_count + each] = values[each];
    }
  }
}
