#include "backends/cuda/optim/lists.h"

#include <string.h>

tensor_status tn_run_lists(tn_gpu *gpu, const tn_fused_call *batch, int (*form_of)(const tn_fused_call *call),
                           tensor_status (*run)(tn_gpu *gpu, const tn_call_list *list)) {
  const tn_fused_call *end = batch + batch->more + 1;
  bool is_done[TN_FORM_COUNT] = {0};
  tn_call_list list;
  for (const tn_fused_call *first = batch; first < end; first++) {
    const int form = form_of(first);
    if (is_done[form]) continue;
    is_done[form] = true;
    list.count = 0;
    for (const tn_fused_call *call = first; call < end; call++) {
      if (form_of(call) != form) continue;
      if (list.count == TN_LONG_LIST) {
        TN_TRY(run(gpu, &list));
        list.count = 0;
      }
      list.calls[list.count++] = call;
    }
    TN_TRY(run(gpu, &list));
  }
  return TENSOR_OK;
}

static size_t bytes_of(const tn_list_argument *self) {
  return (size_t)(self->items - (const char *)self->words) + (size_t)self->capacity * self->item_bytes;
}

void *tn_start_list(tn_list_argument *self, size_t head_bytes, size_t item_bytes, int count) {
  self->count = 0;
  self->capacity = tn_capacity_for(count);
  self->blocks = 0;
  self->item_bytes = item_bytes;
  self->first_blocks = (int32_t *)((char *)self->words + head_bytes);
  self->items = (char *)(self->first_blocks + self->capacity);
  memset(self->words, 0, bytes_of(self));
  for (int i = count; i < self->capacity; i++) self->first_blocks[i] = INT32_MAX;
  return self->words;
}

void *tn_add_to_list(tn_list_argument *self, int64_t blocks) {
  self->first_blocks[self->count] = (int32_t)self->blocks;
  self->blocks += blocks;
  return self->items + (size_t)self->count++ * self->item_bytes;
}

tensor_status tn_launch_list(tn_gpu *gpu, tn_kernel kernel, const tn_list_argument *self) {
  return tn_launch_shaped(gpu, kernel, (tn_launch_shape){{self->blocks}, TN_BLOCK_THREADS, 0}, self->words,
                          bytes_of(self));
}
