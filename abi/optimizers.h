#ifndef TENUTO_ABI_OPTIMIZERS_H
#define TENUTO_ABI_OPTIMIZERS_H

#include "abi/lists.h"
#include "core/train/optimizer.h"

// A handle's optimizer, held by a temporary and this thread's alone until it is returned. NULL with the finished error.
tn_optimizer *tn_take_optimizer(const char *operation, const tensor_optimizer_t *handle);

static inline void tn_return_optimizer(tn_optimizer *optimizer) { tn_unlock(&optimizer->is_in_use); }

// The finished error for what would happen once while a graph is built, and not in its runs.
tensor_status tn_check_not_building(const char *operation);

// One call's use of an optimizer. If that is NULL, the call has failed.
typedef struct {
  tn_lists lists;
  tn_optimizer *optimizer;
  tn_tensor *tensor;
} tn_optimizer_use;

// The last two fail while a graph is built.
tn_optimizer_use tn_use_in_any_graph(const char *operation, const tensor_optimizer_t *handle);
tn_optimizer_use tn_use_optimizer(const char *operation, const tensor_optimizer_t *handle);
tn_optimizer_use tn_use_with_tensor(const char *operation, const tensor_optimizer_t *handle, const tensor_t *tensor);

// These take the outcome of the work, if there was any. The second hands out a temporary, or tn_absent.
tensor_status tn_end_optimizer_use(tn_optimizer_use *self, tensor_status status);
tensor_t *tn_end_with_tensor(tn_optimizer_use *self, tn_tensor *result);

// These end a use, after some work on its optimizer if it has one.
#define TN_FINISH(self, work) tn_end_optimizer_use(&(self), (self).optimizer ? (work) : TENSOR_OK)
#define TN_GIVE(self, result) tn_end_with_tensor(&(self), (self).optimizer ? (result) : NULL)

// A step as the profiler sees it. The scaler may be NULL.
tensor_status tn_timed_step(tn_optimizer *optimizer, tn_scaler *scaler);

#endif
