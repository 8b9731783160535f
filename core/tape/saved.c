#include "core/tape/saved.h"

#include "core/table/table.h"
#include "core/tape/recomputation.h"

// ---- Each storage's list ----

// A fork that cuts a change short leaves a list that cannot be trusted. From then on all that is saved there is copied.
static tn_saved broken;

static inline void lock_list(tn_storage *storage) {
  if (tn_lock(&storage->saved_lock)) storage->saved = &broken;
}

// Returns false if others can write to the storage.
static inline bool add_to_list(tn_saved *saved, tn_storage *storage) {
  lock_list(storage);
  bool is_safe = !storage->memory.borrowed && !storage->exposures && storage->saved != &broken;
  if (is_safe) {
    if ((saved->next = storage->saved)) saved->next->link = &saved->next;
    *(saved->link = &storage->saved) = saved;
  }
  tn_unlock(&storage->saved_lock);
  return saved->is_listed = is_safe;
}

// Returns its copy, if it has one.
static inline tn_tensor *leave_list(tn_saved *saved) {
  if (!saved->is_listed) return NULL;
  tn_storage *storage = saved->tensor->storage;
  lock_list(storage);
  if (storage->saved != &broken && (*saved->link = saved->next)) saved->next->link = saved->link;
  tn_unlock(&storage->saved_lock);
  saved->is_listed = false;
  return saved->copy;
}

static tn_tensor *copy_with_strides(tn_tensor *value) {
  tn_span span = tn_layout_span(&value->layout);
  tn_layout layout = {
      .rank = 1, .count = span.end - span.begin, .offset = span.begin, .axes = {{span.end - span.begin, 1}}};
  tn_tensor *all = tn_copy(tn_temporary(tn_tensor_alias(value, &layout, false)));
  tn_layout_copy(&layout, &value->layout);
  layout.offset -= span.begin;
  return all ? tn_temporary(tn_tensor_alias(all, &layout, value->is_conjugated)) : NULL;
}

// Returns a reference.
static tn_tensor *copy_of(const tn_saved *saved) {
  size_t watermark = tn_temporaries_watermark();
  tn_deferral *deferral = tn_exchange_deferral(NULL);  // a copy in a graph would have no memory
  tn_span span = tn_layout_span(&saved->tensor->layout);
  bool has_gaps = span.end - span.begin > saved->tensor->layout.count;
  tn_tensor *copy = tn_retain((saved->keeps_strides || !has_gaps ? copy_with_strides : tn_copy)(saved->tensor));
  tn_exchange_deferral(deferral);
  tn_temporaries_release(watermark);
  return copy;
}

static tensor_status count_exposure(tn_tensor *tensor) {
  tn_storage *storage = tensor->storage;
  if (tensor->is_exposed || storage->memory.read_only) return TENSOR_OK;
  storage->packing.was_exposed = true;
  tn_forget_packed(storage);
  tensor_status status = TENSOR_OK;
  lock_list(storage);
  // With a writer at work, the pass will refuse all that has been saved.
  if (storage->saved && storage->saved != &broken && tn_try_read(storage)) {
    for (tn_saved *each = storage->saved; each && status == TENSOR_OK; each = each->next) {
      if (each->copy || each->version != tn_storage_version(storage) || !tn_may_overlap(each->tensor, tensor)) continue;
      if (!(each->copy = copy_of(each))) status = tn_failure();
    }
    tn_end_read(storage);
  }
  if (status == TENSOR_OK && !atomic_exchange(&tensor->is_exposed, true)) storage->exposures++;
  tn_unlock(&storage->saved_lock);
  return status;
}

tensor_status tn_expose(tn_tensor *tensor) { return count_exposure(tensor) ?: tn_restore_for_good(tensor->storage); }

// ---- Saving and taking ----

tensor_status tn_save(tn_saved *saved, tn_tensor *value, bool keeps_strides) {
  saved->keeps_strides = keeps_strides;
  saved->version = tn_storage_version(value->storage);
  if (!(saved->tensor = tn_tensor_detach(value))) return TENSOR_ERROR_MEMORY;
  bool is_fixed = value->is_number || value->block_type || tn_is_deferred(value) || !value->layout.count;
  if (!is_fixed && !add_to_list(saved, value->storage)) {
    tn_tensor *copy = copy_of(saved);
    tn_release(saved->tensor);
    if (!(saved->tensor = copy)) return tn_failure();
    saved->version = tn_storage_version(copy->storage);
    saved->is_copied = true;
  }
  return value->name && tn_name_of(value) ? tn_set_name(saved->tensor, tn_name_of(value)) : TENSOR_OK;
}

void tn_forget_saved(tn_saved *saved) {
  tn_tensor *copy = leave_list(saved);
  if (copy) tn_release(copy);
  tn_release(saved->tensor);
}

tn_saved *tn_snapshot(tn_tensor *value) {
  tn_saved *snapshot = tn_allocate(sizeof *snapshot);
  if (!snapshot) return NULL;
  *snapshot = (tn_saved){0};
  return tn_save(snapshot, value, false) == TENSOR_OK ? snapshot : (tn_free_snapshot(snapshot), NULL);
}

void tn_free_snapshot(tn_saved *snapshot) {
  if (!snapshot) return;
  tn_forget_saved(snapshot);
  tn_free(snapshot, sizeof *snapshot);
}

tn_tensor *tn_snapshot_copy(tn_saved *snapshot) {
  if (!snapshot->is_listed) return snapshot->is_copied ? snapshot->tensor : NULL;
  lock_list(snapshot->tensor->storage);
  tn_tensor *copy = snapshot->copy;
  tn_unlock(&snapshot->tensor->storage->saved_lock);
  return copy;
}

static tensor_status spent(const tn_entry *entry) {
  return tn_fail(TENSOR_ERROR_TAPE,
                 "an earlier pass freed the values that %s saved; keep them for another (retain_graph)",
                 tn_entry_name(entry));
}

tensor_status tn_check_unchanged(const tn_entry *entry, const tn_saved *saved) {
  if (saved->version == tn_storage_version(saved->tensor->storage)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_TAPE, "%s, which %s saved for its gradient, has been written to since",
                 tn_describe(saved->tensor).text, tn_entry_name(entry));
}

tensor_status tn_check_saved(tn_entry *entry) {
  if (!entry->saved_count) return TENSOR_OK;
  if (entry->recomputation) TN_TRY(tn_check_recomputable(entry));
  tn_lock(&entry->lock);
  tensor_status status = entry->is_spent ? spent(entry) : TENSOR_OK;
  for (int i = 0; i < entry->saved_count && status == TENSOR_OK; i++) {
    if (entry->saved[i].tensor) status = tn_check_unchanged(entry, &entry->saved[i]);
  }
  tn_unlock(&entry->lock);
  return status;
}

// The entry is locked.
static inline tn_saved take(tn_entry *entry, tn_saved *saved, bool spends) {
  tn_saved taken = {saved->tensor,   saved->version, .is_copied = saved->is_copied,
                    saved->position, saved->result,  saved->history};
  if (!taken.tensor) return taken;
  if (spends) {
    entry->is_spent = true;  // first, in case a fork comes between the two
    taken.copy = leave_list(saved);
    saved->tensor = NULL;
    return taken;
  }
  tn_storage *storage = tn_retain(taken.tensor)->storage;
  if (saved->is_listed) (lock_list(storage), taken.copy = tn_retain(saved->copy), tn_unlock(&storage->saved_lock));
  return taken;
}

tensor_status tn_take_saved(tn_entry *entry, uint32_t flags, tn_saved *taken) {
  if (!entry->saved_count) return TENSOR_OK;
  tn_lock(&entry->lock);
  bool was_spent = entry->is_spent;
  for (int i = 0; i < entry->saved_count; i++)
    taken[i] = take(entry, &entry->saved[i], !(flags & (TAPE_KEEP | TAPE_RECORD)));
  tn_unlock(&entry->lock);
  for (tn_saved *each = taken; each < taken + entry->saved_count; each++) {
    if (!each->copy) continue;
    tn_release(each->tensor);
    each->tensor = each->copy;
    each->is_copied = true;
    each->version = tn_storage_version(each->copy->storage);
  }
  return was_spent ? spent(entry) : TENSOR_OK;
}

tensor_status tn_take_from_twin(tn_entry *entry, tn_entry *twin, uint32_t flags, tn_saved *taken) {
  tensor_status status = tn_take_saved(twin, flags, taken);
  for (int i = 0; i < entry->saved_count; i++) taken[i].history = entry->saved[i].history;
  tn_lock(&entry->lock);
  entry->is_spent |= !(flags & (TAPE_KEEP | TAPE_RECORD));
  tn_unlock(&entry->lock);
  return status;
}

// A copy has a layout and a version of its own, so it needs an entry of its own. Takes over the reference.
static tn_entry *standing_for(tn_entry *original, const tn_tensor *copy) {
  tn_entry *entry = tn_entry_new(TN_ENTRY_OP, copy, (tn_entry_room){.edges = 1});
  if (!entry) return tn_entry_release(original), NULL;
  entry->op = &tn_ops[TN_OP_ID_COPY];
  entry->edges[0] = original;
  return entry;
}

tn_tensor *tn_with_history(tn_entry *entry, const tn_saved *saved) {
  tn_tensor *value = tn_temporary(tn_tensor_detach(saved->tensor));
  if (!value) return NULL;
  tn_entry *history = saved->position < entry->edge_count ? entry->edges[saved->position] : saved->history;
  if (saved->result >= 0 && !entry->result_count) history = entry;
  if (history) tn_entry_retain(history);
  if (saved->result >= 0 && entry->result_count && entry->results[saved->result]) {
    if (!(history = tn_entry_for_result(entry, saved->result, value))) return NULL;
  }
  if (!history) return value;
  if (saved->is_copied) history = standing_for(history, value);
  if (!history) return NULL;
  tn_entry_attach(history, value);
  // The gradients of its views could not tell repeated elements apart.
  return tn_layout_repeats(&value->layout) ? tn_copy(value) : value;
}
