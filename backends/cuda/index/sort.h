// The ways to put lines in order, for a device that has been entered. sort.c chooses among them.
#ifndef TENUTO_BACKENDS_CUDA_INDEX_SORT_H
#define TENUTO_BACKENDS_CUDA_INDEX_SORT_H

#include "backends/cuda/runtime/lines.h"

typedef struct {
  tn_lines lines;
  tn_dtype dtype;
  bool descending;
  bool gives_values;  // all of them, in place of int64 positions
  bool has_entries;   // of entries.cuh as its input, in place of elements. Only a merge sort takes those.
  bool is_narrow;     // a key and a position fit in 64 bits
  int64_t wanted;     // of each line's first positions
} tn_sorting;

// For lines that have been listed.
static inline void tn_start_sorting(tn_sorting *self, tn_dtype dtype, bool descending, int64_t wanted) {
  self->dtype = dtype;
  self->descending = descending;
  self->gives_values = self->has_entries = false;
  self->is_narrow = tn_item_bytes(dtype) <= 4 && self->lines.length <= INT32_MAX;
  self->wanted = wanted;
}

static inline int64_t tn_entry_bytes(const tn_sorting *self) { return self->is_narrow ? 8 : 16; }

tensor_status tn_sort_lines(tn_gpu *gpu, const tn_sorting *self);

// It gives values only of lines that fit a tile.
tensor_status tn_merge_sort(tn_gpu *gpu, const tn_sorting *self);

// For lines of up to TN_LONGEST_RADIX_LINE elements.
enum { TN_LONGEST_RADIX_LINE = INT32_MAX - (1 << 24) };
tensor_status tn_radix_sort(tn_gpu *gpu, const tn_sorting *self);

// For positions, at most one for every TN_TOPK_RATIO elements.
enum { TN_TOPK_RATIO = 25 };
tensor_status tn_topk_by_groups(tn_gpu *gpu, const tn_sorting *self);

#endif
