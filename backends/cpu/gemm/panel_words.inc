// Vectors of the words of panel_kernel.h.
#include <string.h>

#include "backends/cpu/gemm/panel_kernel.h"
#include "backends/cpu/runtime/floats.inc"
#include "backends/cpu/runtime/short_copy.h"

typedef VECTOR_OF(uint32_t, VECTOR_BYTES) words;

INLINE words spread(const char *word) {
  uint32_t bits;
  memcpy(&bits, word, sizeof bits);
  return bits + (words){0};
}
