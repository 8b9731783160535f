#include "abi/handles.h"

#include <pthread.h>
#include <string.h>

#include "core/base/memory.h"

_Static_assert(sizeof(void *) == 8, "a handle holds a slot and a generation");

enum {
  PAGE_SLOTS = 4096,
  PAGES = 1 << 16,
  INDEX_BITS = 30,
  BATCH = 128,  // slots that move between a thread and the shared list at once
};

typedef struct {
  _Atomic(uint32_t) generation;  // odd while the slot is in use
  uint32_t next_free;
  tn_tensor *tensor;
} slot;

// Slot 0 is never used, and ends a list.
typedef struct {
  uint32_t first, count;
} free_list;

// Pages are never freed or moved, so looking up a handle needs no lock.
static _Atomic(slot *) pages[PAGES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t page_count;
static free_list shared;

typedef struct {
  free_list spare;
  tn_exit_hook exit_hook;
} thread_slots;

static _Thread_local thread_slots own;

static void lock_table(void) { pthread_mutex_lock(&lock); }
static void unlock_table(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void guard_against_fork(void) {
  pthread_atfork(lock_table, unlock_table, unlock_table);
}

static inline slot *slot_at(uint32_t index) { return &pages[index / PAGE_SLOTS][index % PAGE_SLOTS]; }

static inline void push(free_list *list, uint32_t index) {
  slot_at(index)->next_free = list->first;
  *list = (free_list){index, list->count + 1};
}

static inline uint32_t pop(free_list *list) {
  uint32_t index = list->first;
  *list = (free_list){slot_at(index)->next_free, list->count - 1};
  return index;
}

static void give_back(uint32_t count) {
  lock_table();
  while (count--) push(&shared, pop(&own.spare));
  unlock_table();
}

static void give_all_back(void) { give_back(own.spare.count); }

// A page is allocated outside the lock, so that this lock and the allocator's are never held together.
static tensor_status add_page(void) {
  slot *page = tn_allocate(PAGE_SLOTS * sizeof(slot));
  if (!page) return TENSOR_ERROR_MEMORY;
  memset(page, 0, PAGE_SLOTS * sizeof(slot));
  lock_table();
  bool has_room = page_count < PAGES;
  if (has_room) {
    pages[page_count++] = page;
    for (uint32_t index = page_count * PAGE_SLOTS; index-- > (page_count - 1) * PAGE_SLOTS && index;) {
      push(&shared, index);
    }
  }
  unlock_table();
  if (has_room) return TENSOR_OK;
  tn_free(page, PAGE_SLOTS * sizeof(slot));
  return tn_fail(TENSOR_ERROR_MEMORY, "all %d handles are in use", PAGES * PAGE_SLOTS);
}

static tensor_status take_batch(void) {
  tn_at_thread_exit(&own.exit_hook, give_all_back);
  for (;;) {
    lock_table();
    while (shared.count && own.spare.count < BATCH) push(&own.spare, pop(&shared));
    unlock_table();
    if (own.spare.count) return TENSOR_OK;
    TN_TRY(add_page());
  }
}

tensor_t *tn_handle_new(tn_tensor *tensor) {
  free_list *spare = TN_THREAD_LOCAL(own.spare);
  if (!spare->count && take_batch() != TENSOR_OK) return NULL;
  uint32_t index = pop(spare);
  slot *place = slot_at(index);
  uint32_t generation = atomic_load_explicit(&place->generation, memory_order_relaxed) + 1;
  place->tensor = tensor;
  atomic_store_explicit(&place->generation, generation, memory_order_release);
  return tn_tagged((uint64_t)generation << INDEX_BITS | index, TN_TENSOR_TAG);
}

static inline uint32_t index_of(const tensor_t *handle) {
  return tn_untagged(handle, TN_TENSOR_TAG) & ((1 << INDEX_BITS) - 1);
}

static inline uint32_t generation_of(const tensor_t *handle) {
  return (uint32_t)(tn_untagged(handle, TN_TENSOR_TAG) >> INDEX_BITS);
}

static inline slot *live_slot(const tensor_t *handle) {
  uint32_t index = index_of(handle), generation = generation_of(handle);
  if (generation % 2 == 0 || index / PAGE_SLOTS >= PAGES || !pages[index / PAGE_SLOTS]) return NULL;
  slot *place = slot_at(index);
  return atomic_load_explicit(&place->generation, memory_order_acquire) == generation ? place : NULL;
}

tn_tensor *tn_handle_find(const tensor_t *handle) {
  slot *place = live_slot(handle);
  return place ? place->tensor : NULL;
}

bool tn_handle_is_live(const tensor_t *handle) { return live_slot(handle) != NULL; }

bool tn_handle_free(tensor_t *handle) {
  slot *place = live_slot(handle);
  uint32_t generation = generation_of(handle);
  if (!place || !atomic_compare_exchange_strong(&place->generation, &generation, generation + 1)) return false;
  tn_tensor *tensor = place->tensor;
  place->tensor = NULL;
  // A slot whose generations are used up is retired, so that no handle ever comes back to life.
  if (generation != UINT32_MAX) {
    thread_slots *mine = TN_THREAD_LOCAL(own);
    if (!mine->exit_hook.clean_up) tn_at_thread_exit(&mine->exit_hook, give_all_back);
    push(&mine->spare, index_of(handle));
    if (mine->spare.count > 2 * BATCH) give_back(BATCH);
  }
  tn_release(tensor);
  return true;
}

int64_t tn_handle_count(void) {
  int64_t count = 0;
  for (uint32_t index = 0; index / PAGE_SLOTS < PAGES && pages[index / PAGE_SLOTS]; index++) {
    count += slot_at(index)->generation % 2;
  }
  return count;
}
