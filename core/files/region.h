// Memory that the tensors of a file share: one block, so that it can lie in huge pages, or the file's mapping.
#ifndef TENUTO_CORE_FILES_REGION_H
#define TENUTO_CORE_FILES_REGION_H

#include "core/tensor/tensor.h"

typedef struct {
  tn_references references;
  char *data;
  size_t bytes;
  bool is_mapped;
  _Atomic(int32_t) users[];  // of a block: how many tensors lie in each huge page
} tn_file_region;

// A new reference, or NULL with the error set.
tn_file_region *tn_region_new(size_t bytes);

// The same. Writes go to private copies of their pages.
tn_file_region *tn_region_map(int descriptor, size_t bytes);

// NULL is ignored.
void tn_region_release(tn_file_region *region);

// A new tensor that holds the region. A block's pages go back to the system as their last tensors go, so make all the
// tensors before any is handed out.
tn_tensor *tn_region_tensor(tn_file_region *region, size_t offset, const tn_layout *layout, tn_dtype dtype);

#endif
