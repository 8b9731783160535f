// A filter in its direct form, with a thread for each output. The plug-in has defined Real and DEPTH.

struct Arguments {
  const char *signal, *taps;
  char *output;
  int64_t total, length, width, count, before;
  Loops<DEPTH, 3> lines;
};

// Neighbouring threads read neighbouring samples and the same tap, so the first-level cache serves nearly every load.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_fir(const Arguments arguments) {
  Index stride = (Index)gridDim.x * BLOCK_THREADS;
  for (Index position = (Index)blockIdx.x * BLOCK_THREADS + threadIdx.x; position < arguments.total;
       position += stride) {
    Index line = position / arguments.count, i = position - line * arguments.count, offsets[3] = {};
    arguments.lines.add_offsets(line, offsets);
    const Real *signal = (const Real *)(arguments.signal + offsets[0]);
    const Real *taps = (const Real *)(arguments.taps + offsets[1]);
    Index shift = i - arguments.before, end = smaller<Index>(arguments.width, arguments.length - shift);
    Real sum = 0;
    for (Index j = shift < 0 ? -shift : 0; j < end; j++) sum += signal[shift + j] * taps[j];
    ((Real *)(arguments.output + offsets[2]))[i] = sum;
  }
}
