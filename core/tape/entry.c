#include "core/tape/entry.h"

#include <string.h>

#include "core/base/memory.h"
#include "core/tape/hooks.h"
#include "core/tape/recomputation.h"
#include "core/tape/recording.h"
#include "core/tape/saved.h"

// A gradient can be a leaf in its turn, to any depth, so it leaves its own to the enclosing call rather than recursing.
static void release_gradient(tn_tensor *grad) {
  static _Thread_local tn_tensor **handed_back;
  if (handed_back && !*handed_back) {
    *handed_back = grad;
    return;
  }
  tn_tensor **enclosing = handed_back, *next = NULL;
  handed_back = &next;
  for (; grad; grad = next, next = NULL) tn_release(grad);
  handed_back = enclosing;
}

// Nobody can ask for the gradient of a leaf that has gone. A recorded gradient may also hold its own leaf's entry.
static void forget(tn_history *history, const tn_tensor *tensor) {
  tn_entry *entry = (tn_entry *)history, *holder = tn_holder_of(entry);
  if (holder->kind == TN_ENTRY_LEAF || holder->is_watched) {
    tn_tensor *grad = NULL;
    tn_lock(&holder->lock);
    if (holder->owner == tensor->id) {
      grad = holder->grad;
      holder->grad = NULL;
      holder->owner = 0;
    }
    tn_unlock(&holder->lock);
    if (grad) release_gradient(grad);
  }
  tn_entry_release(entry);
}

tn_entry *tn_entry_new(tn_entry_kind kind, const tn_tensor *tensor, tn_entry_room room) {
  size_t own_bytes = offsetof(tn_entry, layout) + tn_layout_bytes(tensor->layout.rank);
  size_t list_bytes =
      ((size_t)room.edges + (size_t)room.results) * sizeof(tn_entry *) + (size_t)room.saved * sizeof(tn_saved);
  size_t bytes = own_bytes + list_bytes + room.options_bytes;
  tn_entry *entry = tn_allocate(bytes);
  if (!entry) return NULL;
  memset(entry, 0, offsetof(tn_entry, version));
  entry->history.forget = forget;
  atomic_init(&entry->references, 1);
  entry->edges = memset((char *)entry + own_bytes, 0, list_bytes);
  entry->results = entry->edges + room.edges;
  entry->saved = (tn_saved *)(entry->results + room.results);
  entry->options = entry->saved + room.saved;
  entry->edge_count = room.edges;
  entry->result_count = room.results;
  entry->bytes = bytes;
  entry->kind = kind;
  entry->version = tn_storage_version(tensor->storage);
  entry->device = tn_device(tensor);
  entry->dtype = tensor->dtype;
  entry->is_conjugated = tensor->is_conjugated;
  tn_layout_copy(&entry->layout, &tensor->layout);
  return entry;
}

tn_entry *tn_entry_for_result(tn_entry *primitive, int32_t result, const tn_tensor *tensor) {
  tn_entry *entry = tn_entry_new(TN_ENTRY_RESULT, tensor, (tn_entry_room){.edges = 1, .options_bytes = sizeof result});
  if (!entry) return NULL;
  *(int32_t *)entry->options = result;
  entry->edges[0] = tn_entry_retain(primitive);
  return entry;
}

// Returns the list of entries to free, with this one added if that was its last reference.
static inline tn_entry *drop(tn_entry *entry, tn_entry *to_free) {
  if (!entry || !tn_reference_drop(&entry->references)) return to_free;
  entry->next_to_free = to_free;
  return entry;
}

_Static_assert(sizeof(tn_disposal) <= offsetof(tn_entry, next_to_free), "it lies over what is no longer needed");

static void release_options(tn_disposal *disposal) {
  tn_entry *entry = (tn_entry *)disposal;
  entry->op->release(entry->options);
  tn_free(entry, entry->bytes);
}

// A chain can be millions long, so this keeps a list rather than recursing.
void tn_entry_release(tn_entry *entry) {
  for (entry = drop(entry, NULL); entry;) {
    tn_entry *next = entry->next_to_free;
    for (int32_t i = 0; i < entry->edge_count; i++) next = drop(entry->edges[i], next);
    for (int32_t i = 0; i < entry->result_count; i++) next = drop(entry->results[i], next);
    for (int32_t i = 0; i < entry->saved_count; i++) {
      next = drop(entry->saved[i].history, next);
      if (entry->saved[i].tensor) tn_forget_saved(&entry->saved[i]);
    }
    if (entry->is_watched) tn_stop_watching(entry);
    if (entry->recomputation) tn_recomputation_release(entry->recomputation);
    if (entry->op && entry->op->release) {
      tn_dispose((tn_disposal *)entry, release_options);
    } else {
      tn_free(entry, entry->bytes);
    }
    entry = next;
  }
}

void tn_forget_history(tn_history *history, const tn_tensor *tensor) {
  // This may reach a release callback, whose operations are no part of the one under way and take their own locks.
  tn_recording *state = tn_recording_state();
  bool was_locked = state->is_locked;
  state->is_locked = false;
  history->forget(history, tensor);
  state->is_locked = was_locked;
}

void tn_entry_attach(tn_entry *entry, tn_tensor *root) {
  tn_history *earlier = atomic_load_explicit(&root->history, memory_order_relaxed);
  const tn_entry *before = earlier ? tn_holder_of((tn_entry *)earlier) : NULL;
  if (before && before->is_watched && before->owner == root->id) {  // it goes on keeping its gradient after a write
    entry->owner = root->id;
    entry->is_watched = true;
  }
  atomic_store_explicit(&root->history, &entry->history, memory_order_release);
  atomic_store_explicit(&root->requires_grad, true, memory_order_release);
  if (earlier) tn_forget_history(earlier, root);
}
