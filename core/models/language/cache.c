#include "core/models/language/cache.h"

#include "core/base/arithmetic.h"
#include "core/dispatch/operands.h"

enum {
  SMALLEST_GROWTH = 128,
  // Less saves little, and would let unrelated prompts change each other's rounding.
  LEAST_REUSED = 32,
};

static size_t bytes_for(tn_cache_form form) { return sizeof(tn_cache) + 2 * (size_t)form.depth * sizeof(tn_tensor *); }

tn_cache *tn_cache_new(tn_cache_form form) {
  tn_cache *self = tn_allocate(bytes_for(form));
  if (self) ((tn_cache *)memset(self, 0, bytes_for(form)))->form = form;
  return self;
}

static void empty(tn_cache *self) {
  for (int i = 0; i < 2 * self->form.depth; i++) {
    tn_release(self->states[i]);
    self->states[i] = NULL;
  }
  tn_free(self->ids, (size_t)self->capacity * sizeof *self->ids);
  self->ids = NULL;
  self->length = self->capacity = 0;
}

void tn_cache_free(tn_cache *self) {
  if (!self) return;
  empty(self);
  tn_free(self, bytes_for(self->form));
}

// ---- Room ----

// Four steps to each doubling.
static int64_t capacity_for(int64_t count) {
  int64_t step = SMALLEST_GROWTH;
  while (8 * step <= count) step *= 2;
  return tn_round_up(count, step);
}

static tensor_status copy_state(tn_cache *self, int i, tn_tensor *from, int64_t length, int64_t capacity) {
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *state =
      tn_zeros(TN_LIST(self->form.heads, capacity, self->form.width), self->form.dtype, self->form.device);
  tensor_status status = !state   ? tn_failure()
                         : length ? tn_copy_into(tn_range(state, 1, 0, length), tn_range(from, 1, 0, length))
                                  : TENSOR_OK;
  tn_tensor *earlier = self->states[i];
  self->states[i] = tn_retain(state);
  tn_temporaries_release(watermark);
  tn_release(earlier);
  // Nothing asks for a block of the old size again, and together those would come to several caches.
  if (earlier) tn_memory_trim();
  return status;
}

// Gives it the first tokens of a cache, which may be itself.
static tensor_status fill(tn_cache *self, const tn_cache *from, int64_t length, int64_t capacity) {
  int32_t *ids = tn_allocate((size_t)capacity * sizeof *ids);
  tensor_status status = ids ? TENSOR_OK : TENSOR_ERROR_MEMORY;
  if (ids && length) memcpy(ids, from->ids, (size_t)length * sizeof *ids);
  tn_free(self->ids, (size_t)self->capacity * sizeof *ids);
  self->ids = ids;
  self->length = length;
  self->capacity = capacity;
  for (int i = 0; i < 2 * self->form.depth && status == TENSOR_OK; i++)
    status = copy_state(self, i, from->states[i], length, capacity);
  if (status != TENSOR_OK) empty(self);
  return status;
}

tensor_status tn_cache_fit(tn_cache *self, int64_t count) {
  return capacity_for(count) == self->capacity ? TENSOR_OK : fill(self, self, self->length, capacity_for(count));
}

// ---- The idle ones ----

// A list that was being changed at a fork may hold a cache twice, so the child starts a new one.
static void lock(tn_idle_caches *idle) {
  if (tn_lock(&idle->lock)) memset((void *)idle->caches, 0, sizeof idle->caches);
}

// NULL if none is of use.
static tn_cache *take_likest(tn_idle_caches *idle, tn_ids ids, int64_t *shared) {
  int best = -1;
  *shared = LEAST_REUSED - 1;
  lock(idle);
  for (int i = 0; i < TN_IDLE_CACHES && idle->caches[i]; i++) {
    int64_t count = 0, most = tn_smaller(idle->caches[i]->length, (int64_t)ids.count - 1);
    while (count < most && idle->caches[i]->ids[count] == ids.items[count]) count++;
    if (count > *shared) best = i, *shared = count;
  }
  tn_cache *taken = best < 0 ? NULL : idle->caches[best];
  for (int i = best; taken && i < TN_IDLE_CACHES; i++)
    idle->caches[i] = i + 1 < TN_IDLE_CACHES ? idle->caches[i + 1] : NULL;
  tn_unlock(&idle->lock);
  return taken;
}

tn_cache *tn_take_cache(tn_idle_caches *idle, tn_cache_form form, tn_ids ids) {
  int64_t shared, count = (int64_t)ids.count;
  tn_cache *likest = take_likest(idle, ids, &shared);
  // One that is mostly about something else is only copied from.
  bool goes_on = likest && 2 * shared >= likest->length;
  tn_cache *self = goes_on ? likest : tn_cache_new(form);
  if (goes_on) self->length = shared;
  tensor_status status = !self                ? TENSOR_ERROR_MEMORY
                         : likest && !goes_on ? fill(self, likest, shared, capacity_for(count))
                                              : tn_cache_fit(self, count);
  if (!goes_on) tn_return_cache(idle, likest, INT64_MAX);
  return status == TENSOR_OK ? self : (tn_cache_free(self), NULL);
}

void tn_return_cache(tn_idle_caches *idle, tn_cache *cache, int64_t most_tokens) {
  if (!cache || cache->length < LEAST_REUSED) return tn_cache_free(cache);
  tn_cache *all[TN_IDLE_CACHES + 1] = {cache};
  lock(idle);
  memcpy((void *)(all + 1), (void *)idle->caches, sizeof idle->caches);
  for (int i = 0; i < TN_IDLE_CACHES; i++) {
    bool stays = all[i] && (most_tokens -= all[i]->length) >= 0;
    idle->caches[i] = stays ? all[i] : NULL;
    if (stays) all[i] = NULL;
  }
  tn_unlock(&idle->lock);
  for (int i = 0; i <= TN_IDLE_CACHES; i++) tn_cache_free(all[i]);
}

void tn_drop_idle_caches(tn_idle_caches *idle) {
  tn_cache *all[TN_IDLE_CACHES];
  lock(idle);
  memcpy((void *)all, (void *)idle->caches, sizeof all);
  memset((void *)idle->caches, 0, sizeof all);
  tn_unlock(&idle->lock);
  for (int i = 0; i < TN_IDLE_CACHES; i++) tn_cache_free(all[i]);
}
