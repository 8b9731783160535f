// A convolution in which each channel has one filter of its own. It is bound by memory, so tensor cores have nothing to
// give. A thread takes tiles of TALL lines, and loads each line that they reach once for each column of taps.
// The plug-in has defined SLIDING_Y, SLIDING_X, TALL, and one of OUTPUT, INPUT, WEIGHT and WEIGHT_TOTAL: what to find.
#include "backends/cuda/conv/images.cuh"

typedef SLIDING_Y Y;
typedef SLIDING_X X;
constexpr int TAPS = Y::TAPS * X::TAPS;

struct Plane {
  Element *data;
  int height, width;
};

struct Arguments {
  Plane tiled, other;  // the tiles are of the result or, for the weight's gradient, of dy
  Element *weight;
  int64_t channel_stride, line_stride, column_stride;  // of the weight
  ChannelVector bias;
  Working *sums;  // [channel, tap, part]
  Strips strips;  // an item is a tile
  ImageDivisor columns, bands;
};

TN_SCALAR Element &weight_at(const Arguments &all, uint32_t channel, int tap) {
  return all.weight[channel * all.channel_stride + tap / X::TAPS * all.line_stride + tap % X::TAPS * all.column_stride];
}

struct Tile {
  uint32_t sample, channel, channels;
  int band, column;

  TN_SCALAR Tile(const Arguments &all, const StripThread &at, uint32_t item)
      : channel(at.channel), channels(all.strips.channels) {
    column = all.columns.take_from(item), band = all.bands.take_from(item), sample = item;
  }

  TN_SCALAR Element *address(const Plane &of, int y, int x) const {
    const uint32_t place = ((IS_LAST ? sample : sample * channels + channel) * of.height + y) * of.width + x;
    return of.data + (int)(IS_LAST ? place * channels + channel : place);
  }

  // `count` lines of a column, with zeros beyond the edges. Those that are not used are not loaded.
  template <int count>
  TN_SCALAR void read(Elements (&lines)[count], const Plane &of, int top, int x) const {
    const Element *first = address(of, top, x);
    const int step = IS_LAST ? of.width * channels : of.width;
    EACH(y, count) lines[y] = load<PACK>(first + y * step, is_within(x, of.width) && is_within(top + y, of.height));
  }
};

// The lines of x that TALL windows reach.
constexpr int X_LINES = (TALL - 1) * Y::STRIDE + (Y::TAPS - 1) * Y::DILATION + 1;

#if defined(OUTPUT) || defined(INPUT)

constexpr __device__ int divided_down(int a, int b) { return (a - (a % b + b) % b) / b; }

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_depthwise(const Arguments all) {
  __shared__ __align__(16) Working weights[TAPS + 1][STRIP];  // the bias comes last
  const StripThread at(all.strips, blockIdx.x);
  const uint32_t channels = smaller(at.across * OWN, all.strips.channels - at.first_channel);
  for (uint32_t i = threadIdx.x; i < channels * TAPS; i += BLOCK_THREADS)
    weights[i % TAPS][i / TAPS] = widen(weight_at(all, at.first_channel + i / TAPS, i % TAPS));
  if (threadIdx.x < channels) weights[TAPS][threadIdx.x] = all.bias.get(at.first_channel + threadIdx.x, Working(0));
  __syncthreads();
  auto own = [&](int tap) { return load<PACK>(&weights[tap][at.column * OWN]); };

  for (uint32_t item = at.part * at.down + at.row; item < at.items; item += all.strips.parts.value * at.down) {
    const Tile tile(all, at, item);
#ifdef OUTPUT
    constexpr int WIDE = 1;
#else
    constexpr int WIDE = X::STRIDE;  // and TALL is a multiple of the stride, so all tiles meet their taps alike
#endif
    Working sums[TALL][WIDE][PACK];
    EACH(y, TALL) EACH(x, WIDE) EACH(i, PACK) sums[y][x][i] = own(TAPS)[i];
    EACH(across, X::TAPS) {
#ifdef OUTPUT
      Elements lines[X_LINES];
      tile.read(lines, all.other, tile.band * TALL * Y::STRIDE - Y::BEFORE,
                tile.column * X::STRIDE - X::BEFORE + across * X::DILATION);
      EACH(down, Y::TAPS) {
        const auto w = own(down * X::TAPS + across);
        EACH(y, TALL)
        EACH(i, PACK) sums[y][0][i] = fma(lines[y * Y::STRIDE + down * Y::DILATION][i], w[i], sums[y][0][i]);
      }
#else
      constexpr int FIRST = divided_down(Y::BEFORE - (Y::TAPS - 1) * Y::DILATION, Y::STRIDE);
      const int shift = across * X::DILATION - X::BEFORE, windows = divided_down(shift, WIDE),
                x = shift - windows * WIDE;
      Elements lines[divided_down(TALL - 1 + Y::BEFORE, Y::STRIDE) - FIRST + 1];
      tile.read(lines, all.other, tile.band * (TALL / Y::STRIDE) + FIRST, tile.column - windows);
      EACH(down, Y::TAPS) {
        const auto w = own(down * X::TAPS + across);
        EACH(y, TALL) if (const int place = y + Y::BEFORE - down * Y::DILATION; place % Y::STRIDE == 0) {
          EACH(i, PACK) sums[y][x][i] = fma(lines[place / Y::STRIDE - FIRST][i], w[i], sums[y][x][i]);
        }
      }
#endif
    }
    EACH(y, TALL) EACH(x, WIDE) {
      const int line = tile.band * TALL + y, column = tile.column * WIDE + x;
      if (line < all.tiled.height && column < all.tiled.width)
        store<PACK>(tile.address(all.tiled, line, column), [&](int i) { return sums[y][x][i]; });
    }
  }
}

#elif defined(WEIGHT)

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_depthwise_weight(const Arguments all) {
  const StripThread at(all.strips, blockIdx.x);
  Working sums[TAPS][PACK] = {};
  for (uint32_t item = at.part * at.down + at.row; item < at.items; item += all.strips.parts.value * at.down) {
    const Tile tile(all, at, item);
    Elements dy[TALL];
    tile.read(dy, all.tiled, tile.band * TALL, tile.column);
    EACH(across, X::TAPS) {
      Elements lines[X_LINES];
      tile.read(lines, all.other, tile.band * TALL * Y::STRIDE - Y::BEFORE,
                tile.column * X::STRIDE - X::BEFORE + across * X::DILATION);
      EACH(y, TALL) if (tile.band * TALL + y < all.tiled.height) {  // or an infinite x would meet a dy of 0
        EACH(down, Y::TAPS) EACH(i, PACK) {
          Working &sum = sums[down * X::TAPS + across][i];
          sum = fma(lines[y * Y::STRIDE + down * Y::DILATION][i], dy[y][i], sum);
        }
      }
    }
  }
  auto sum_of = [&](int tap, int i) { return sums[tap][i]; };
  at.total<TAPS>(sum_of, [&](uint32_t channel, int tap, Working total) {
    all.sums[((uint64_t)channel * TAPS + tap) * all.strips.parts.value + at.part] = total;
  });
}

#else

// A warp for each element of the weight.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_depthwise_weight_total(const Arguments all) {
  const uint32_t i = blockIdx.x * (BLOCK_THREADS / 32) + threadIdx.x / 32, parts = all.strips.parts.value;
  const bool is_needed = i < all.strips.channels * TAPS;
  Working sum = 0;
  for (uint32_t part = threadIdx.x % 32; part < parts && is_needed; part += 32)
    sum += all.sums[(uint64_t)i * parts + part];
  sum = all_sum(sum, 32);
  if (is_needed && threadIdx.x % 32 == 0) narrow(sum, weight_at(all, i / TAPS, i % TAPS));
}

#endif
