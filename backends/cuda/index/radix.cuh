// One pass of a radix sort, which orders each line by one byte of its keys and is stable. The plug-in has defined
// Input, key_of for it, ITEMS for each thread, and one of:
//   COUNTS, which counts each digit in each part of a line
//   SCANS, which turns those into the counts of the earlier parts, and puts the totals after the last
//   MOVES, with HAS_POSITIONS
// The elements themselves move, so a zero keeps its sign and a NaN its payload.
#include "backends/cuda/index/prefix_sum.cuh"
#include "backends/cuda/runtime/lines.cuh"
#include "core/scalar/order.h"

enum { DIGITS = BLOCK_THREADS, DIGIT_BITS = 8, WARPS = BLOCK_THREADS / 32, SLOTS = ITEMS * BLOCK_THREADS };

#ifdef SCANS

struct Arguments {
  uint32_t *counts;
  int64_t parts;
};

// A block takes one digit of one line.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_radix_scan(const Arguments arguments) {
  const int parts = (int)arguments.parts, first = threadIdx.x * ITEMS;
  uint32_t *counts = arguments.counts + blockIdx.x / DIGITS * (parts + 1) * DIGITS + blockIdx.x % DIGITS;
  uint32_t own[ITEMS], sum = 0;
  TN_UNROLL
  for (int i = 0; i < ITEMS; i++) sum += own[i] = first + i < parts ? counts[(first + i) * DIGITS] : 0;
  sum = prefix_sum(sum).before;
  TN_UNROLL
  for (int i = 0; i < ITEMS; i++) {
    if (first + i <= parts) counts[(first + i) * DIGITS] = sum;
    sum += own[i];
  }
}

#else

struct Arguments {
  uint32_t *counts;  // [line, part, digit], with one more part
  int64_t parts, part_length, is_scanned;
  int64_t shift, flipped;
  const uint32_t *positions;  // or null in the first pass
  uint32_t *moved_positions;  // or null in the last, whose output is then the first `wanted` positions
  int64_t wanted;
  Lines lines;

  TN_SCALAR int digit_of(Input x) const { return ((int)(key_of(x) >> (int)shift) ^ (int)flipped) & (DIGITS - 1); }
};

// What a block takes. Neighbours take the same part, in case their lines share sectors.
struct Part {
  Index line;
  int number, begin, end;
  uint32_t *counts;  // of this thread's digit in the line's first part

  TN_SCALAR explicit Part(const Arguments &arguments) {
    line = blockIdx.x % (unsigned)arguments.lines.count;
    number = blockIdx.x / (unsigned)arguments.lines.count;
    begin = number * (int)arguments.part_length;
    end = (int)smaller(arguments.lines.length, begin + arguments.part_length);
    counts = arguments.counts + line * (arguments.parts + 1) * DIGITS + threadIdx.x;
  }
};

// Each warp has a stretch of a tile.
TN_SCALAR int place_of(int item) { return threadIdx.x / 32 * 32 * ITEMS + item * 32 + threadIdx.x % 32; }

template <typename Item>
TN_SCALAR void load_tile(const char *start, Index step, int present, Item *items) {
  if (present == SLOTS && step == sizeof(Item)) {
    TN_UNROLL
    for (int i = 0; i < ITEMS; i++) items[i] = ((const Item *)start + place_of(0))[32 * i];
  } else {
    TN_UNROLL
    for (int i = 0; i < ITEMS; i++) items[i] = *(const Item *)(start + smaller(place_of(i), present - 1) * step);
  }
}

#ifdef COUNTS

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_radix_count(const Arguments arguments) {
  __shared__ uint32_t counts[DIGITS];
  const Part part(arguments);
  const char *input = arguments.lines.address(INPUT, part.line, 0);
  const Index step = (Index)arguments.lines.sides[INPUT].step;
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int first = part.begin; first < part.end; first += SLOTS) {
    const int present = smaller<int>(SLOTS, part.end - first);
    Input items[ITEMS];
    load_tile(input + first * step, step, present, items);
    TN_UNROLL
    for (int i = 0; i < ITEMS; i++) {
      if (place_of(i) < present) atomicAdd(&counts[arguments.digit_of(items[i])], 1U);
    }
  }
  __syncthreads();
  part.counts[part.number * DIGITS] = counts[threadIdx.x];
}

#else

// Where the part's first element with this thread's digit goes.
TN_SCALAR int first_place(const Arguments &arguments, const Part &part) {
  uint32_t earlier = 0, total = 0;
  if (arguments.is_scanned) {
    earlier = part.counts[part.number * DIGITS], total = part.counts[arguments.parts * DIGITS];
  } else {
    _Pragma("unroll 8") for (int i = 0; i < (int)arguments.parts; i++) {
      const uint32_t count = part.counts[i * DIGITS];
      earlier += i < part.number ? count : 0;
      total += count;
    }
  }
  return prefix_sum((int)total).before + (int)earlier;
}

// How many of the warp's items so far have had this digit. Eight votes are quicker than __match_any_sync.
TN_SCALAR int rank_of(int digit, int *counts) {
  const int lane = threadIdx.x % 32;
  uint32_t peers = 0xffffffff;
  TN_UNROLL
  for (int bit = 0; bit < DIGIT_BITS; bit++) {
    const bool is_set = digit & 1 << bit;
    peers &= __ballot_sync(0xffffffff, is_set) ^ (is_set ? 0 : 0xffffffff);
  }
  const int leader = 31 - __clz(peers), below = __popc(peers & ((1U << lane) - 1));
  int before = 0;
  if (lane == leader) before = atomicAdd(&counts[digit], below + 1);
  return __shfl_sync(0xffffffff, before, leader) + below;
}

// A tile is put in order in shared memory, so that each digit's elements are stored side by side.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, HAS_POSITIONS ? 3 : 4)
    tenuto_radix_move(const Arguments arguments) {
  __shared__ Input tile[SLOTS];
  __shared__ uint32_t tile_positions[HAS_POSITIONS ? SLOTS : 1];
  __shared__ int counts[WARPS][DIGITS], distances[DIGITS];  // the latter from a digit's slots to its places
  const Part part(arguments);
  const Lines &lines = arguments.lines;
  const char *input = lines.address(INPUT, part.line, 0);
  char *output = lines.address(OUTPUT, part.line, 0);
  const Index step = (Index)lines.sides[INPUT].step, output_step = (Index)lines.sides[OUTPUT].step;
  const int64_t line_start = part.line * lines.length;
  int *own_counts = counts[threadIdx.x / 32], next = first_place(arguments, part);

  for (int first = part.begin; first < part.end; first += SLOTS) {
    const int present = smaller<int>(SLOTS, part.end - first);
    Input items[ITEMS];
    load_tile(input + first * step, step, present, items);
    TN_UNROLL
    for (int i = 0; i < DIGITS; i += 32) own_counts[i + threadIdx.x % 32] = 0;
    __syncwarp();
    int ranks[ITEMS];  // above their digits
    TN_UNROLL
    for (int i = 0; i < ITEMS; i++) {
      const int digit = place_of(i) < present ? arguments.digit_of(items[i]) : DIGITS - 1;
      ranks[i] = rank_of(digit, own_counts) << DIGIT_BITS | digit;
    }
    uint32_t positions[ITEMS];
    if (HAS_POSITIONS && arguments.positions) {
      load_tile((const char *)(arguments.positions + line_start + first), sizeof *positions, present, positions);
    } else {
      TN_UNROLL
      for (int i = 0; i < ITEMS; i++) positions[i] = first + place_of(i);
    }
    __syncthreads();

    int total = 0;
    TN_UNROLL
    for (int warp = 0; warp < WARPS; warp++) total += counts[warp][threadIdx.x];
    int slot = prefix_sum(total).before;
    distances[threadIdx.x] = next - slot;
    next += total;
    TN_UNROLL
    for (int warp = 0; warp < WARPS; warp++) {
      const int count = counts[warp][threadIdx.x];
      counts[warp][threadIdx.x] = slot;
      slot += count;
    }
    __syncthreads();

    TN_UNROLL
    for (int i = 0; i < ITEMS; i++) {
      slot = own_counts[ranks[i] & (DIGITS - 1)] + (ranks[i] >> DIGIT_BITS);
      tile[slot] = items[i];
      if (HAS_POSITIONS) tile_positions[slot] = positions[i];
    }
    __syncthreads();

    TN_UNROLL
    for (int i = 0; i < ITEMS; i++) {
      slot = i * BLOCK_THREADS + threadIdx.x;
      const Input item = tile[slot];
      const int place = distances[arguments.digit_of(item)] + slot;
      if (slot >= present) continue;
      if (HAS_POSITIONS && !arguments.moved_positions) {
        if (place < (int)arguments.wanted) *(int64_t *)(output + place * output_step) = tile_positions[slot];
      } else {
        *(Input *)(output + place * output_step) = item;
        if (HAS_POSITIONS) arguments.moved_positions[line_start + place] = tile_positions[slot];
      }
    }
  }
}

#endif
#endif
