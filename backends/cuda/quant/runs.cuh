// Reads the blocks of core/quant. The plug-in has defined Block, its unpack, and the ALIGNMENT of every block.
#include "backends/cuda/runtime/floats.cuh"

// Where blocks are aligned to under 4 bytes, it reads the aligned words that hold any of the bytes, and shifts them.
TN_SCALAR void tn_read_words(uint32_t *words, const void *bytes, int count) {
  if (ALIGNMENT == 16 && count % 4 == 0) {
    EACH(i, count / 4) {
      Pack<uint32_t, 4> pack = ((const Pack<uint32_t, 4> *)bytes)[i];
      EACH(j, 4) words[4 * i + j] = pack.items[j];
    }
  } else if (ALIGNMENT >= 4) {
    EACH(i, count) words[i] = ((const uint32_t *)bytes)[i];
  } else {
    uint32_t excess = (uint32_t)(uint64_t)bytes & (ALIGNMENT == 2 ? 2 : 3);
    const uint32_t *aligned = (const uint32_t *)((const char *)bytes - excess);
    uint32_t low = aligned[0];
    EACH(i, count) {
      uint32_t high = i + 1 < count || excess ? aligned[i + 1] : 0;
      words[i] = __byte_perm(low, high, 0x3210 + 0x1111 * excess);
      low = high;
    }
  }
}

// A permutation chooses among 8 bytes, so the top bit of an index chooses between two of them.
TN_SCALAR void tn_look_up(uint32_t *words, const int8_t *levels) {
  uint32_t list[4] = {};
  EACH(i, 16) list[i / 4] |= (uint32_t)(uint8_t)levels[i] << i % 4 * 8;
  EACH(i, 8) {
    uint32_t indices = __byte_perm(words[i] | words[i] >> 4, 0, 0x4420), within = indices & 0x7777;
    words[i] = __byte_perm(__byte_perm(list[0], list[1], within), __byte_perm(list[2], list[3], within),
                           0x3210 | (indices & 0x8888) >> 1);
  }
}

#include "core/quant/unpacking.h"
