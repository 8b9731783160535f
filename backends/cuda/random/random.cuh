// A thread for each value of the counter. The plug-in has defined Output, and random_values for it.

struct Arguments {
  Output *output;
  int64_t count, is_normal, precision;
  uint64_t seed, counter;
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_random(const Arguments arguments) {
  constexpr int per_count = sizeof(tn_random_block) / sizeof(Output);
  int64_t stride = (int64_t)gridDim.x * BLOCK_THREADS;
  for (int64_t step = (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x; step * per_count < arguments.count;
       step += stride) {
    Output values[per_count];
    random_values(tn_philox(arguments.seed, arguments.counter + step), (int)arguments.precision,
                  (int)arguments.is_normal, values);
    TN_UNROLL
    for (int each = 0; each < per_count; each++) {
      if (step * per_count + each < arguments.count) arguments.output[step * per_count + each] = values[each];
    }
  }
}
