// Writes each window of LINES by TAPS as one position, whose channels are its [line, tap, channel] and then zeros. The
// plug-in has defined those two and CHANNELS. A thread writes one pack.
#include "backends/cuda/conv/images.cuh"

struct Axis {
  ImageDivisor windows;
  int positions, stride, dilation, before;

  TN_SCALAR int take_start(uint32_t &number) const { return (int)windows.take_from(number) * stride - before; }
};

struct Arguments {
  Element *result;
  const Element *x;
  int64_t strides[5];  // of x's [sample, channel, z, y, x]
  Axis down, across;
  ImageDivisor planes;
  uint32_t packs;
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_unfold(const Arguments all) {
  constexpr uint32_t COUNT = LINES * TAPS * CHANNELS, PACKS = (COUNT + PACK - 1) / PACK;
  const uint32_t pack = blockIdx.x * BLOCK_THREADS + threadIdx.x;
  if (pack >= all.packs) return;
  uint32_t rest = pack / PACKS;
  const int left = all.across.take_start(rest), top = all.down.take_start(rest);
  const uint32_t z = all.planes.take_from(rest);
  const Element *plane = all.x + rest * all.strides[0] + z * all.strides[2];
  Pack<Element, PACK> items = {};
  EACH(i, PACK) {
    const uint32_t own = pack % PACKS * PACK + i, tap = own / CHANNELS;
    const int y = top + (int)(tap / TAPS % LINES) * all.down.dilation,
              x = left + (int)(tap % TAPS) * all.across.dilation;
    if (own < COUNT && is_within(y, all.down.positions) && is_within(x, all.across.positions))
      items.items[i] = plane[own % CHANNELS * all.strides[1] + y * all.strides[3] + x * all.strides[4]];
  }
  ((Pack<Element, PACK> *)all.result)[pack] = items;
}
