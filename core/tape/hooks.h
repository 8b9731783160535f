// What a caller attaches to the gradient of a tensor: hooks, and the wish to keep it although it is no leaf's. Both
// belong to the entry, and so to the tensor as it is now.
#ifndef TENUTO_CORE_TAPE_HOOKS_H
#define TENUTO_CORE_TAPE_HOOKS_H

#include "core/tape/plan.h"

typedef struct {
  tensor_status (*run)(void *context, tn_tensor **grad);  // which may put a temporary in the gradient's place
  void (*release)(void *context);
  void *context;
} tn_hook_function;

typedef struct tn_hook tn_hook;

// Gives a reference, or NULL with the error set. It takes over the context, even if it fails.
tn_hook *tn_hook_new(tn_hook_function function);
tensor_status tn_attach_hook(tn_tensor *tensor, tn_hook *hook);
void tn_remove_hook(tn_hook *hook);
void tn_hook_release(tn_hook *hook);

tensor_status tn_has_hooks(tn_tensor *tensor, bool *has_any);

tensor_status tn_retain_grad(tn_tensor *tensor);

// Gives a reference to what a tensor that is no leaf has kept, or NULL.
tensor_status tn_retained_grad(tn_tensor *tensor, bool clears, tn_tensor **grad);

// ---- For the tape ----

// Whether a pass has to take the gradient of each view through the view that it was made of.
bool tn_are_views_watched(void);

// These two are for an entry that `is_watched`. The first is for a step that has all of its gradient.
tensor_status tn_run_hooks(tn_entry *entry, tn_step *step, bool records);
void tn_stop_watching(tn_entry *entry);

#endif
