// The two kernels of topk.c. A line's elements are dealt out to its groups in turn, so that threads which each walk one
// group read side by side. The plug-in has defined Input, key_of for it, and LEADERS or MEMBERS.
#include "backends/cuda/index/entries.cuh"
#include "backends/cuda/runtime/lines.cuh"
#include "core/scalar/order.h"

struct Arguments {
  int64_t groups, group_size, wanted;
  uint64_t flipped;       // the bits of a key, for a descending order
  const int64_t *chosen;  // [line, wanted]: the positions of the first leaders
  Lines lines;
};

#ifdef LEADERS

// Gives the first entry of each group.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_topk_leaders(const Arguments arguments) {
  constexpr int IN_FLIGHT = 8;
  const Lines &lines = arguments.lines;
  const Index groups = (Index)arguments.groups, count = (Index)lines.count, length = (Index)lines.length;
  const Index step = (Index)lines.sides[INPUT].step, stride = (Index)gridDim.x * BLOCK_THREADS;
  for (Index task = (Index)blockIdx.x * BLOCK_THREADS + threadIdx.x; task < count * groups; task += stride) {
    const bool goes_across = lines.sides[INPUT].goes_across;
    const Index line = goes_across ? task % count : task / groups, group = goes_across ? task / count : task % groups;
    const char *input = lines.address(INPUT, line, 0);
    typedef decltype(key_of(Input())) Key;
    Key least = (Key)~0ULL;
    Index found = group;
    for (Index first = group; first < length; first += IN_FLIGHT * groups) {
      // Beyond the line it loads `first` again, which cannot win twice.
      auto position_at = [=](int i) { return first + i * groups < length ? first + i * groups : first; };
      Input items[IN_FLIGHT];
      TN_UNROLL
      for (int i = 0; i < IN_FLIGHT; i++) items[i] = *(const Input *)(input + position_at(i) * step);
      TN_UNROLL
      for (int i = 0; i < IN_FLIGHT; i++) {
        const Key key = key_of(items[i]) ^ (Key)arguments.flipped;
        if (key < least) least = key, found = position_at(i);
      }
    }
    *(Entry *)lines.address(OUTPUT, line, group) = entry_of(least, found);
  }
}

#else

// Gives every entry of the chosen leaders' groups. A short group is filled up with one that follows all the line's.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_topk_members(const Arguments arguments) {
  const Lines &lines = arguments.lines;
  const Index groups = (Index)arguments.groups, size = (Index)arguments.group_size;
  const Index members = size * (Index)arguments.wanted, stride = (Index)gridDim.x * BLOCK_THREADS;
  for (Index task = (Index)blockIdx.x * BLOCK_THREADS + threadIdx.x; task < (Index)lines.count * members;
       task += stride) {
    const Index line = task / members, position = (Index)arguments.chosen[task / size] % groups + task % size * groups;
    uint64_t key = ~0ULL;
    if (position < lines.length) key = key_of(*(const Input *)lines.address(INPUT, line, position)) ^ arguments.flipped;
    *(Entry *)lines.address(OUTPUT, line, task % members) = entry_of(key, position);
  }
}

#endif
