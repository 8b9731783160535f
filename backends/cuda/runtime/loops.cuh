// A nest of loops as a kernel gets it. The plug-in has defined Index as a 32-bit or a 64-bit integer.
#include "backends/cuda/runtime/halves.cuh"
#include "backends/cuda/runtime/quick.cuh"

enum { BLOCK_THREADS = 256 };

template <typename Integer>
TN_SCALAR Integer smaller(Integer a, Integer b) {
  return a < b ? a : b;
}

// Elements that move in one instruction, or in several of 16 bytes.
template <typename Item, int width>
struct __align__(width == 1                  ? alignof(Item)
                 : sizeof(Item) * width < 16 ? sizeof(Item) * width
                                             : 16) Pack {
  Item items[width];
};

// The innermost loop comes first. Steps are in bytes.
template <int depth, int operands>
struct Loops {
  struct {
    int64_t size;
    uint32_t multiplier, shift;  // which divide a 31-bit number by the size
    int64_t steps[operands];

    TN_SCALAR Index quotient_of(Index position) const {
      if (sizeof(Index) > 4) return (Index)((UnsignedIndex)position / (UnsignedIndex)size);
      return (Index)((__umulhi((uint32_t)position, multiplier) + (uint32_t)position) >> shift);
    }
  } loops[depth];

  // Adds the operands' offsets at a position among the loops from `first` outwards.
  __device__ __forceinline__ void add_offsets(Index position, Index *offsets, int first = 0) const {
    TN_UNROLL
    for (int level = first; level < depth; level++) {
      Index size = (Index)loops[level].size, outer = level == depth - 1 ? 0 : loops[level].quotient_of(position);
      TN_UNROLL
      for (int operand = 0; operand < operands; operand++) {
        offsets[operand] += (position - outer * size) * (Index)loops[level].steps[operand];
      }
      position = outer;
    }
  }
};
