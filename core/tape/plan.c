#include "core/tape/plan.h"

#include <string.h>

#include "core/tape/saved.h"

// ---- Finding an entry's step ----

typedef struct tn_sighting {
  const tn_entry *key;
  int64_t step;
} sighting;

static sighting *slot_for(sighting *slots, size_t capacity, const tn_entry *key) {
  size_t i = (uintptr_t)key * 0x9e3779b97f4a7c15 >> 32;
  for (;; i++) {
    sighting *slot = &slots[i & (capacity - 1)];
    if (!slot->key || slot->key == key) return slot;
  }
}

static tensor_status make_room(tn_plan *plan) {
  if (2 * plan->seen.count < plan->seen.capacity) return TENSOR_OK;
  size_t capacity = plan->seen.capacity ? 4 * plan->seen.capacity : 32;
  sighting *slots = tn_allocate(capacity * sizeof(sighting));
  if (!slots) return TENSOR_ERROR_MEMORY;
  memset(slots, 0, capacity * sizeof(sighting));
  for (size_t i = 0; i < plan->seen.capacity; i++) {
    sighting each = plan->seen.slots[i];
    if (each.key) *slot_for(slots, capacity, each.key) = each;
  }
  tn_free(plan->seen.slots, plan->seen.capacity * sizeof(sighting));
  plan->seen.slots = slots;
  plan->seen.capacity = capacity;
  return TENSOR_OK;
}

tn_step *tn_plan_find(const tn_plan *plan, const tn_entry *entry) {
  const sighting *slot = plan->seen.count ? slot_for(plan->seen.slots, plan->seen.capacity, tn_holder_of(entry)) : NULL;
  return slot && slot->key ? tn_step_at(plan, slot->step) : NULL;
}

tensor_status tn_plan_add(tn_plan *plan, tn_entry *entry, int64_t *place) {
  *place = (int64_t)plan->steps.count;
  // Most entries have one holder, and so cannot be met twice.
  if (entry->kind == TN_ENTRY_RESULT || !tn_reference_is_only(&entry->references)) {
    TN_TRY(make_room(plan));
    sighting *slot = slot_for(plan->seen.slots, plan->seen.capacity, tn_holder_of(entry));
    if (slot->key) {
      *place = slot->step;
      return TENSOR_OK;
    }
    *slot = (sighting){tn_holder_of(entry), *place};
    plan->seen.count++;
  }
  tn_step *step = tn_vector_push(&plan->steps, sizeof(tn_step));
  if (!step) return TENSOR_ERROR_MEMORY;
  *step = (tn_step){.entry = entry, .runs = true};
  return TENSOR_OK;
}

// ---- Links and order ----

static tensor_status follow_edges(tn_plan *plan, int64_t from) {
  const tn_entry *entry = tn_step_at(plan, from)->entry;
  bool has_many = entry->edge_count > TN_MAX_INPUTS;
  if (has_many) tn_step_at(plan, from)->links[0] = (int64_t)plan->more_links.count;
  int32_t skipped = -1;
  if (entry->kind == TN_ENTRY_VIEW)
    skipped = plan->follows_parents && entry->edges[TN_EDGE_PARENT] ? TN_EDGE_BASE : TN_EDGE_PARENT;
  for (int32_t i = 0; i < entry->edge_count; i++) {
    int64_t to = TN_NO_STEP;
    if (entry->edges[i] && i != skipped) {
      TN_TRY(tn_plan_add(plan, entry->edges[i], &to));
      tn_step_at(plan, to)->waiting++;
    }
    int64_t *link = has_many ? tn_vector_push(&plan->more_links, sizeof to) : &tn_step_at(plan, from)->links[i];
    if (!link) return TENSOR_ERROR_MEMORY;
    *link = to;
  }
  return TENSOR_OK;
}

static void insert_step(tn_plan *plan, int64_t index, int64_t *before) {
  tn_step_at(plan, index)->next = *before;
  *before = index;
}

static bool ends_soon(const tn_entry *entry) {
  return (entry->kind == TN_ENTRY_VIEW ? entry->edges[TN_EDGE_BASE] : entry)->kind == TN_ENTRY_LEAF;
}

// A step follows at once on the last that leads to it, so that few gradients are alive together. Leaves come first, so
// that whoever waits for their gradients does not wait for a whole branch.
static void put_in_order(tn_plan *plan) {
  plan->first = plan->last = TN_NO_STEP;
  for (int64_t i = (int64_t)plan->steps.count; i--;) {
    if (!tn_step_at(plan, i)->waiting) insert_step(plan, i, &plan->first);
  }
  for (int64_t at = plan->first; at != TN_NO_STEP; at = tn_step_at(plan, at)->next) {
    tn_step *step = tn_step_at(plan, at);
    step->previous = plan->last;
    plan->last = at;
    const int64_t *links = tn_links_of(plan, step);
    int64_t *after_leaves = &step->next;
    for (int32_t i = 0, count = step->entry->edge_count; i < count; i++) {
      int64_t to = links[i];
      if (to == TN_NO_STEP || --tn_step_at(plan, to)->waiting) continue;
      insert_step(plan, to, after_leaves);
      if (ends_soon(tn_step_at(plan, to)->entry)) after_leaves = &tn_step_at(plan, to)->next;
    }
  }
}

tensor_status tn_plan_follow(tn_plan *plan) {
  for (size_t from = 0; from < plan->steps.count; from++) TN_TRY(follow_edges(plan, (int64_t)from));
  put_in_order(plan);
  return TENSOR_OK;
}

// ---- What runs ----

static tensor_status check_can_run(tn_entry *entry) {
  if (entry->kind == TN_ENTRY_MISSING) {
    return tn_fail(TENSOR_ERROR_TAPE, "the history of %s is missing: it was used after a write that no tape recorded",
                   tn_shape_text(&entry->layout).text);
  }
  if (entry->op && entry->op->check) TN_TRY(entry->op->check(entry->options));
  return tn_check_saved(entry);
}

void tn_plan_prune(tn_plan *plan) {
  for (int64_t at = plan->last; at != TN_NO_STEP; at = tn_step_at(plan, at)->previous) {
    tn_step *step = tn_step_at(plan, at);
    step->runs = false;
    for (int32_t i = 0; !step->runs && i < step->entry->edge_count; i++) {
      step->runs = tn_wanted_target(plan, step, i) != NULL;
    }
  }
}

tensor_status tn_plan_check(const tn_plan *plan) {
  for (int64_t at = plan->first; at != TN_NO_STEP; at = tn_step_at(plan, at)->next) {
    if (tn_step_at(plan, at)->runs) TN_TRY(check_can_run(tn_step_at(plan, at)->entry));
  }
  return TENSOR_OK;
}

void tn_plan_free(tn_plan *plan) {
  for (size_t i = 0; i < plan->steps.count; i++) {
    tn_tensor *grad = tn_step_at(plan, (int64_t)i)->grad;
    if (grad) tn_release(grad);
  }
  tn_vector_free(&plan->steps, sizeof(tn_step));
  tn_vector_free(&plan->more_links, sizeof(int64_t));
  tn_free(plan->seen.slots, plan->seen.capacity * sizeof(sighting));
}
