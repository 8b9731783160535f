// Reads the blocks of core/quant. The plug-in has defined Block, its unpack, and the ALIGNMENT of every block.
#include "backends/cuda/runtime/floats.cuh"

// Where blocks are aligned to only 2 bytes, it reads the aligned words that hold any of the bytes, and shifts them.
TN_SCALAR void tn_read_words(uint32_t *words, const void *bytes, int count) {
  if (ALIGNMENT == 16 && count % 4 == 0) {
    EACH(i, count / 4) {
      Pack<uint32_t, 4> pack = ((const Pack<uint32_t, 4> *)bytes)[i];
      EACH(j, 4) words[4 * i + j] = pack.items[j];
    }
  } else if (ALIGNMENT >= 4) {
    EACH(i, count) words[i] = ((const uint32_t *)bytes)[i];
  } else {
    uint32_t excess = (uint32_t)(uint64_t)bytes & 2;
    const uint32_t *aligned = (const uint32_t *)((const char *)bytes - excess);
    uint32_t low = aligned[0];
    EACH(i, count) {
      uint32_t high = i + 1 < count || excess ? aligned[i + 1] : 0;
      words[i] = __byte_perm(low, high, excess ? 0x5432 : 0x3210);
      low = high;
    }
  }
}

#include "core/quant/unpacking.h"
