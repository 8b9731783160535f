// Entry points for clipping gradients.
#include "abi/lists.h"
#include "abi/optimizers.h"
#include "core/dispatch/temporaries.h"
#include "core/train/clipping.h"

tensor_t *tensor_clip_grad_norm(const tensor_t *const *tensors, int32_t tensor_count, double max_norm,
                                double norm_type) {
  tn_lists lists = tn_lists_open("clip_grad_norm");
  tn_tensors leaves;
  tensor_t *norm = NULL;
  if (tn_hold_tensors(&lists, "tensors", tensors, tensor_count, false, &leaves) == TENSOR_OK) {
    norm = tn_hand_out(lists.operation, tn_retain(tn_clip_grad_norm(leaves, max_norm, norm_type)));
  }
  tn_lists_close(&lists);
  return norm;
}

tensor_status tensor_clip_grad_value(const tensor_t *const *tensors, int32_t tensor_count, double clip_value) {
  tn_lists lists = tn_lists_open("clip_grad_value");
  tn_tensors leaves;
  tensor_status status = tn_hold_tensors(&lists, "tensors", tensors, tensor_count, false, &leaves);
  if (status == TENSOR_OK) status = tn_finish(lists.operation, tn_clip_grad_value(leaves, clip_value));
  tn_lists_close(&lists);
  return status;
}
