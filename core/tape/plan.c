#include "core/tape/plan.h"

#include <string.h>

#include "core/tape/gradients.h"

// A hash table from entries to their steps.
typedef struct {
  const tn_entry *entry;
  int64_t step;
} sighting;

typedef struct {
  sighting *slots;
  size_t count, capacity;
} sightings;

static sighting *slot_for(const sightings *seen, const tn_entry *entry) {
  size_t place = (uintptr_t)entry * 0x9e3779b97f4a7c15 >> 32;
  for (;; place++) {
    sighting *slot = &seen->slots[place & (seen->capacity - 1)];
    if (!slot->entry || slot->entry == entry) return slot;
  }
}

static tensor_status make_room(sightings *seen) {
  if (2 * seen->count < seen->capacity) return TENSOR_OK;
  sightings grown = {.count = seen->count, .capacity = seen->capacity ? 4 * seen->capacity : 32};
  grown.slots = tn_allocate(grown.capacity * sizeof(sighting));
  if (!grown.slots) return TENSOR_ERROR_MEMORY;
  memset(grown.slots, 0, grown.capacity * sizeof(sighting));
  for (size_t place = 0; place < seen->capacity; place++) {
    if (seen->slots[place].entry) *slot_for(&grown, seen->slots[place].entry) = seen->slots[place];
  }
  tn_free(seen->slots, seen->capacity * sizeof(sighting));
  *seen = grown;
  return TENSOR_OK;
}

static tensor_status add_step(tn_vector *steps, tn_entry *entry) {
  if (entry->kind == TN_ENTRY_MISSING) {
    return tn_fail(TENSOR_ERROR_TAPE, "the history of %s is missing: it was used after a write that no tape recorded",
                   tn_shape_text(&entry->layout).text);
  }
  if (entry->kind == TN_ENTRY_OP) TN_TRY(tn_check_saved(entry));
  tn_step *step = tn_vector_push(steps, sizeof(tn_step));
  if (!step) return TENSOR_ERROR_MEMORY;
  *step = (tn_step){.entry = entry, .next_ready = TN_NO_STEP};
  return TENSOR_OK;
}

static tensor_status find_step(tn_vector *steps, sightings *seen, tn_entry *entry, int64_t *step) {
  *step = (int64_t)steps->count;
  // Most entries have one holder, and so cannot be met twice.
  if (tn_reference_is_only(&entry->references)) return add_step(steps, entry);
  TN_TRY(make_room(seen));
  sighting *slot = slot_for(seen, entry);
  if (slot->entry) {
    *step = slot->step;
    return TENSOR_OK;
  }
  *slot = (sighting){entry, *step};
  seen->count++;
  return add_step(steps, entry);
}

static tensor_status follow_edges(tn_vector *steps, sightings *seen) {
  for (size_t from = 0; from < steps->count; from++) {
    for (int place = 0; place < TN_MAX_INPUTS; place++) {
      tn_entry *edge = ((tn_step *)steps->items)[from].entry->edges[place];
      if (!edge) continue;
      int64_t to;
      TN_TRY(find_step(steps, seen, edge, &to));
      ((tn_step *)steps->items)[from].edges[place] = to;
      ((tn_step *)steps->items)[to].waiting++;
    }
  }
  return TENSOR_OK;
}

tensor_status tn_plan_backward(tn_entry *first, tn_vector *steps) {
  TN_TRY(add_step(steps, first));
  sightings seen = {0};
  tensor_status status = follow_edges(steps, &seen);
  tn_free(seen.slots, seen.capacity * sizeof(sighting));
  return status;
}
