// The sizes to which allocators round blocks, so that they can reuse them: a cache line apart up to 1 KB, and four to
// each doubling beyond.
#ifndef TENUTO_CORE_BASE_SIZE_CLASSES_H
#define TENUTO_CORE_BASE_SIZE_CLASSES_H

#include <stddef.h>

#define TN_LARGEST_BLOCK ((size_t)1 << 48)

enum { TN_LINEAR_CLASSES = 1024 / 64, TN_SIZE_CLASSES = TN_LINEAR_CLASSES + 4 * (48 - 10) };

static inline int tn_size_class(size_t bytes) {
  if (bytes <= 1024) return bytes ? (int)((bytes - 1) / 64) : 0;
  int doublings = 63 - __builtin_clzll(bytes - 1);
  return TN_LINEAR_CLASSES + 4 * (doublings - 10) + (int)((bytes - 1) >> (doublings - 2) & 3);
}

static inline size_t tn_class_bytes(int class) {
  if (class < TN_LINEAR_CLASSES) return (size_t)(class + 1) * 64;
  return (size_t)(5 + (class - TN_LINEAR_CLASSES) % 4) << (8 + (class - TN_LINEAR_CLASSES) / 4);
}

#endif
