// Tensors travel in buckets, since an exchange costs more than a small copy.
#ifndef TENUTO_CORE_DISTRIBUTED_BUCKETS_H
#define TENUTO_CORE_DISTRIBUTED_BUCKETS_H

#include "core/dispatch/operands.h"

enum { TN_LARGEST_BUCKET = 32 << 20 };

// Neighbours in a list that have one dtype. A large tensor has a bucket to itself.
typedef struct {
  tn_tensors tensors;
  int64_t count;  // of their elements
} tn_bucket;

static inline tn_bucket tn_bucket_at(tn_tensors list, int32_t first, int64_t most_bytes) {
  tn_bucket self = {.tensors.items = list.items + first};
  tn_dtype dtype = list.items[first]->dtype;
  for (tn_tensor *const *next = self.tensors.items; next < list.items + list.length; next++, self.tensors.length++) {
    int64_t count = self.count + (*next)->layout.count;
    if (self.tensors.length && ((*next)->dtype != dtype || count > most_bytes / tn_item_bytes(dtype))) break;
    self.count = count;
  }
  return self;
}

// A view of the vector that holds a tensor's elements from `*offset`, which it moves on.
static inline tn_tensor *tn_next_part(tn_tensor *values, int64_t *offset, const tn_tensor *tensor) {
  tn_shape shape = tn_shape_of(&tensor->layout);
  *offset += tensor->layout.count;
  return tn_reshape(tn_range(values, 0, *offset - tensor->layout.count, *offset), tn_sizes(&shape));
}

// The bucket's elements in a new vector, or NULL with the error set.
static inline tn_tensor *tn_filled_bucket(tn_bucket bucket, tensor_device_t device) {
  tn_tensor *values = tn_empty(TN_LIST(bucket.count), bucket.tensors.items[0]->dtype, device);
  int64_t offset = 0;
  for (tn_tensor *const *each = bucket.tensors.items; each < bucket.tensors.items + bucket.tensors.length; each++) {
    if (tn_copy_into(tn_next_part(values, &offset, *each), *each) != TENSOR_OK) return NULL;
  }
  return values;
}

#endif
