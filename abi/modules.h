#ifndef TENUTO_ABI_MODULES_H
#define TENUTO_ABI_MODULES_H

#include "abi/lists.h"
#include "core/train/module.h"
#include "core/train/state.h"

// Takes over the reference, which is NULL after a failure. Returns NULL with the finished error.
tensor_module_t *tn_hand_out_module(const char *operation, tn_module *module);

// One call's use of a module. If that is NULL, the call has failed with the finished error.
typedef struct {
  tn_lists lists;
  tn_module *module;
  tn_listing listing;
  tn_state state;  // the keys and tensors of the listing
} tn_module_use;

// Lists the parts of these kinds, if there are any.
tn_module_use tn_use_module(const char *operation, const tensor_module_t *handle, int32_t kinds);

// Takes the status of the work, with the finished error.
tensor_status tn_end_module_use(tn_module_use *self, tensor_status status);

#endif
