#include "core/tape/hooks.h"

#include "core/quant/quantized.h"
#include "core/table/table.h"
#include "core/tape/leaf.h"
#include "core/tape/recomputation.h"
#include "core/tape/record.h"
#include "core/tape/recording.h"
#include "core/tensor/deferral.h"

// Its hook holds it until that is removed, and so does each pass that is calling it.
typedef struct {
  tn_disposal disposal;
  tn_references references;
  tn_hook_function function;
} callback;

// Held by its entry and by the caller.
struct tn_hook {
  tn_references references;
  struct tn_hook *next;
  tn_spin_lock lock;
  _Atomic(callback *) callback;  // NULL once it has been removed
};

static _Atomic(int64_t) live_hooks, watched_views;

bool tn_are_views_watched(void) { return atomic_load_explicit(&watched_views, memory_order_relaxed); }

// ---- Letting go ----

static void dispose(tn_disposal *disposal) {
  callback *self = (callback *)disposal;
  self->function.release(self->function.context);
  tn_free(self, sizeof *self);
}

static void release_callback(callback *self) {
  if (self && tn_reference_drop(&self->references)) tn_dispose(&self->disposal, dispose);
}

void tn_remove_hook(tn_hook *hook) {
  tn_lock(&hook->lock);
  callback *removed = atomic_exchange(&hook->callback, NULL);
  tn_unlock(&hook->lock);
  if (removed) live_hooks--;
  release_callback(removed);
}

void tn_hook_release(tn_hook *hook) {
  if (!tn_reference_drop(&hook->references)) return;
  tn_remove_hook(hook);
  tn_free(hook, sizeof *hook);
}

void tn_stop_watching(tn_entry *entry) {
  if (entry->kind == TN_ENTRY_VIEW) watched_views--;
  for (tn_hook *hook; (hook = entry->hooks);) {
    entry->hooks = hook->next;
    tn_remove_hook(hook);
    tn_hook_release(hook);
  }
}

// ---- Attaching ----

// A reference to the entry that a pass knows the tensor's gradient by, or NULL if it requires none.
static tensor_status find_holder(tn_tensor *tensor, tn_entry **holder) {
  tn_entry *edge;
  TN_TRY(tn_find_edge(tensor, &edge));
  *holder = edge ? tn_entry_retain(tn_holder_of(edge)) : NULL;
  tn_entry_release(edge);
  return TENSOR_OK;
}

static tn_entry *watch(tn_tensor *tensor) {
  tn_entry *holder;
  if (find_holder(tensor, &holder) != TENSOR_OK) return NULL;
  if (!holder) return tn_fail_null(TENSOR_ERROR_TAPE, "%s does not require a gradient", tn_describe(tensor).text);
  if (!atomic_exchange(&holder->is_watched, true) && holder->kind == TN_ENTRY_VIEW) watched_views++;
  return holder;
}

// Those that have been removed leave the list here.
static void append(tn_entry *holder, tn_hook *added) {
  tn_reference_add(&added->references);
  tn_lock(&holder->lock);
  tn_hook **link = &holder->hooks;
  for (tn_hook *each; (each = *link);) {
    if (each->callback) {
      link = &each->next;
    } else {
      *link = each->next;
      tn_hook_release(each);
    }
  }
  *link = added;
  tn_unlock(&holder->lock);
}

// The second run of a checkpointed function would add each hook again.
tensor_status tn_attach_hook(tn_tensor *tensor, tn_hook *hook) {
  if (tn_is_recomputing()) return tn_remove_hook(hook), TENSOR_OK;
  tn_entry *holder = watch(tensor);
  if (!holder) return tn_failure();
  bool is_source = tn_is_deferred(tensor) && holder->kind == TN_ENTRY_LEAF;
  if (!is_source) append(holder, hook);
  tn_entry_release(holder);
  if (!is_source) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_GRAPH, "a graph cannot give a hook to %s, which is a leaf in it; do so outside",
                 tn_describe(tensor).text);
}

tn_hook *tn_hook_new(tn_hook_function function) {
  callback *own = tn_allocate(sizeof *own);
  tn_hook *hook = own ? tn_allocate(sizeof *hook) : NULL;
  if (!hook) return tn_free(own, sizeof *own), function.release(function.context), NULL;
  *own = (callback){.references = 1, .function = function};
  *hook = (tn_hook){.references = 1, .callback = own};
  live_hooks++;
  return hook;
}

tensor_status tn_has_hooks(tn_tensor *tensor, bool *has_any) {
  tn_entry *holder = NULL;
  *has_any = false;
  if (atomic_load_explicit(&live_hooks, memory_order_relaxed)) TN_TRY(find_holder(tensor, &holder));
  if (!holder) return TENSOR_OK;
  tn_lock(&holder->lock);
  for (const tn_hook *each = holder->hooks; each; each = each->next) *has_any |= each->callback != NULL;
  tn_unlock(&holder->lock);
  tn_entry_release(holder);
  return TENSOR_OK;
}

// The entry then collects as a leaf's does, for as long as the tensor lives.
tensor_status tn_retain_grad(tn_tensor *tensor) {
  bool is_leaf;
  TN_TRY(tn_is_leaf(tensor, &is_leaf));
  if ((is_leaf && tn_requires_grad(tensor)) || tn_is_recomputing()) return TENSOR_OK;
  if (tn_is_deferred(tensor))
    return tn_fail(TENSOR_ERROR_GRAPH, "a graph cannot keep the gradient of %s; ask for it with grad",
                   tn_describe(tensor).text);
  tn_entry *holder = watch(tensor);
  if (!holder) return tn_failure();
  tn_lock(&holder->lock);
  holder->owner = tensor->id;
  tn_unlock(&holder->lock);
  tn_entry_release(holder);
  return TENSOR_OK;
}

tensor_status tn_retained_grad(tn_tensor *tensor, bool clears, tn_tensor **grad) {
  tn_entry *holder;
  *grad = NULL;
  TN_TRY(find_holder(tensor, &holder));
  if (holder && holder->is_watched && holder->kind != TN_ENTRY_LEAF) {
    tn_lock(&holder->lock);
    *grad = clears ? holder->grad : tn_retain(holder->grad);
    if (clears) holder->grad = NULL;
    tn_unlock(&holder->lock);
  }
  tn_entry_release(holder);
  return TENSOR_OK;
}

// ---- In a pass ----

// A hook may add and remove hooks, so those to call are listed first.
static tensor_status list_callbacks(tn_entry *entry, tn_vector *callbacks) {
  tensor_status status = TENSOR_OK;
  tn_lock(&entry->lock);
  for (tn_hook *hook = entry->hooks; hook && status == TENSOR_OK; hook = hook->next) {
    tn_lock(&hook->lock);
    callback *own = hook->callback, **listed = own ? tn_vector_push(callbacks, sizeof(callback *)) : NULL;
    if (listed) tn_reference_add(&(*listed = own)->references);
    if (own && !listed) status = TENSOR_ERROR_MEMORY;
    tn_unlock(&hook->lock);
  }
  tn_unlock(&entry->lock);
  return status;
}

static tensor_status check_result(const tn_entry *entry, const tn_tensor *grad) {
  if (!tn_same_shape(&entry->layout, &grad->layout) || grad->is_number) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the gradient is %s, but it gave %s", tn_shape_text(&entry->layout).text,
                   grad->is_number ? "a plain number" : tn_describe(grad).text);
  }
  if (grad->dtype == entry->dtype && !grad->block_type) return tn_check_same_device(entry->device, tn_device(grad));
  return tn_fail(TENSOR_ERROR_DTYPE, "the gradient is %s, but it gave %s", tn_dtype_name(entry->dtype),
                 tn_public_dtype_name(grad));
}

// It may write to the gradient, which must then be no other step's, and no caller's.
static tensor_status call(const callback *self, tn_step *step, bool records) {
  if (!tn_is_private(step->grad) || tn_layout_repeats(&step->grad->layout))
    TN_TRY(tn_set_sum(step, tn_copy(step->grad)));
  const tn_recording *state = tn_recording_state();
  tn_tape before = *state->innermost;
  tn_tensor *grad = step->grad;
  TN_TRY(self->function.run(self->function.context, &grad));
  if (!state->innermost || state->innermost->id != before.id || state->innermost->pauses != before.pauses)
    return tn_fail(TENSOR_ERROR_TAPE, "it left a tape opened, closed, paused or resumed");
  TN_TRY(check_result(step->entry, grad));
  return tn_set_sum(step, !records && tn_requires_grad(grad) ? tn_temporary(tn_tensor_detach(grad)) : grad);
}

tensor_status tn_run_hooks(tn_entry *entry, tn_step *step, bool records) {
  if (entry->kind == TN_ENTRY_VIEW && entry->edges[TN_EDGE_BASE]->has_merged_views) {
    return tn_fail(
        TENSOR_ERROR_TAPE,
        "a view has a hook or keeps its gradient, but a compiled function has captured or returned a view of "
        "the same tensor, whose uses cannot be told apart; use a copy");
  }
  tn_vector callbacks = {0};
  tensor_status status = list_callbacks(entry, &callbacks);
  callback **listed = callbacks.items;
  for (size_t i = 0; i < callbacks.count; i++) {
    size_t watermark = tn_temporaries_watermark();
    if (status == TENSOR_OK) status = call(listed[i], step, records);
    tn_temporaries_release(watermark);
    release_callback(listed[i]);
  }
  tn_vector_free(&callbacks, sizeof(callback *));
  return status == TENSOR_OK ? TENSOR_OK : tn_blame("a hook");
}
