// The true elements of a mask, in order. A block takes one part of it. The plug-in has defined one of:
//   COUNTS, which counts each part's
//   LOCATES, with RANK, which gives their coordinates
//   TAKES, with Item, which gives the elements of another tensor there
#include "backends/cuda/index/prefix_sum.cuh"

enum { EACH = 16, TILE = EACH * BLOCK_THREADS };

struct Arguments {
  const uint8_t *truths;
  int64_t length, part_length;
  int64_t *counts;
  const Item *input;
  Item *output;
  int64_t room;  // in the output
  int64_t sizes[RANK];

  // A bit for each of this thread's elements of a tile.
  TN_SCALAR uint32_t own_truths(int64_t tile) const {
    const int64_t first = tile + threadIdx.x * EACH;
    uint32_t bits = 0;
    if ((uint64_t)truths % EACH || first + EACH > length) {
      for (int i = 0; i < EACH && first + i < length; i++) bits |= (uint32_t)(truths[first + i] != 0) << i;
      return bits;
    }
    const auto words = *(const Pack<uint32_t, EACH / 4> *)(truths + first);
    TN_UNROLL
    for (int i = 0; i < EACH / 4; i++) {
      const uint32_t word = words.items[i], tops = (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
      bits |= (tops >> 7) * 0x10204080 >> 28 << 4 * i;  // the product gathers the four bits at its top
    }
    return bits;
  }
};

#ifdef COUNTS

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_count_truths(const Arguments arguments) {
  const int64_t begin = blockIdx.x * arguments.part_length;
  int64_t count = 0;
  _Pragma("unroll 4") for (int64_t tile = 0; tile < arguments.part_length; tile += TILE) {
    count += __popc(arguments.own_truths(begin + tile));
  }
  count = prefix_sum(count).all;
  if (threadIdx.x == 0) arguments.counts[blockIdx.x] = count;
}

#else

// Writes out the first `count` of a tile's places.
TN_SCALAR void give(const Arguments &arguments, int64_t tile, const uint16_t *places, int count, Item *output) {
#ifdef TAKES
  constexpr int IN_FLIGHT = sizeof(Item) > 4 ? 4 : 8;
  for (int first = threadIdx.x; first < count; first += IN_FLIGHT * BLOCK_THREADS) {
    Item items[IN_FLIGHT];
    TN_UNROLL
    for (int i = 0; i < IN_FLIGHT; i++)
      items[i] = arguments.input[tile + places[smaller(first + i * BLOCK_THREADS, count - 1)]];
    TN_UNROLL
    for (int i = 0; i < IN_FLIGHT; i++) {
      if (first + i * BLOCK_THREADS < count) output[first + i * BLOCK_THREADS] = items[i];
    }
  }
#else
  for (int i = threadIdx.x; i < count; i += BLOCK_THREADS) {
    UnsignedIndex rest = (UnsignedIndex)tile + places[i];
    TN_UNROLL
    for (int axis = RANK - 1; axis > 0; axis--) {
      output[axis * arguments.room + i] = rest % (UnsignedIndex)arguments.sizes[axis];
      rest /= (UnsignedIndex)arguments.sizes[axis];
    }
    output[i] = rest;
  }
#endif
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_compress(const Arguments arguments) {
  __shared__ uint16_t places[TILE];
  const int64_t begin = blockIdx.x * arguments.part_length;
  const int64_t end = smaller(begin + arguments.part_length, arguments.length);
  uint32_t bits = arguments.own_truths(begin);
  int64_t given = 0;
  for (unsigned part = threadIdx.x; part < blockIdx.x; part += BLOCK_THREADS) given += arguments.counts[part];
  given = prefix_sum(given).all;
  for (int64_t tile = begin; tile < end && given < arguments.room; tile += TILE) {
    const uint32_t next_bits = tile + TILE < end ? arguments.own_truths(tile + TILE) : 0;
    Sums<int> sums = prefix_sum(__popc(bits));
    for (; bits; bits &= bits - 1) places[sums.before++] = (uint16_t)(threadIdx.x * EACH + __ffs(bits) - 1);
    __syncthreads();
    give(arguments, tile, places, (int)smaller<int64_t>(sums.all, arguments.room - given), arguments.output + given);
    given += sums.all;
    bits = next_bits;
  }
}

#endif
