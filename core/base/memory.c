#include "core/base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/base/arithmetic.h"
#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/base/size_classes.h"
#include "core/base/sync.h"

enum {
  SMALL_CLASSES = TN_LINEAR_CLASSES + 4 * 6,  // up to 64 KB
  THREAD_BYTES_PER_CLASS = 256 << 10,
  HUGE_PAGE = 2 << 20,
};

#ifdef __SANITIZE_ADDRESS__
enum { CACHING = false };  // reuse would hide a use after free
#else
enum { CACHING = true };
#endif

// ---- The system ----

static void *system_allocate(size_t bytes) {
  if (bytes < HUGE_PAGE || !CACHING) {
    void *block;
    return posix_memalign(&block, TN_CACHE_LINE, bytes) == 0 ? block : NULL;
  }
  char *mapped = mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  size_t before = -(uintptr_t)mapped % HUGE_PAGE;
  if (before) munmap(mapped, before);
  munmap(mapped + before + bytes, HUGE_PAGE - before);
  madvise(mapped + before, bytes, MADV_HUGEPAGE);
  return mapped + before;
}

static void system_free(void *block, size_t bytes) {
  if (bytes < HUGE_PAGE || !CACHING) {
    free(block);
  } else {
    munmap(block, bytes);
  }
}

// ---- The shared cache of large blocks ----

typedef struct ring {
  struct ring *older, *newer;
} ring;

typedef struct {
  ring by_age, by_class;
  int class;
} large_block;

static struct {
  pthread_mutex_t lock;
  ring by_age, by_class[TN_SIZE_CLASSES];
  size_t bytes, limit;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_shared(void) { pthread_mutex_lock(&shared.lock); }
static void unlock_shared(void) { pthread_mutex_unlock(&shared.lock); }

__attribute__((constructor)) static void guard_against_fork(void) {
  pthread_atfork(lock_shared, unlock_shared, unlock_shared);
}

static void ring_add(ring *head, ring *link) {
  if (!head->older) *head = (ring){head, head};
  *link = (ring){head->older, head};
  head->older->newer = link;
  head->older = link;
}

static void ring_remove(ring *link) {
  link->older->newer = link->newer;
  link->newer->older = link->older;
}

static large_block *unlisted(large_block *block) {
  ring_remove(&block->by_age);
  ring_remove(&block->by_class);
  shared.bytes -= tn_class_bytes(block->class);
  return block;
}

static void *take_large(int class) {
  lock_shared();
  ring *head = &shared.by_class[class], *newest = head->older;
  void *block = NULL;
  if (newest && newest != head) block = unlisted((large_block *)((char *)newest - offsetof(large_block, by_class)));
  unlock_shared();
  return block;
}

// Called with the lock, which it gives up.
static void shrink_and_unlock(size_t limit) {
  while (shared.bytes > limit) {
    large_block *oldest = unlisted((large_block *)shared.by_age.newer);
    unlock_shared();
    system_free(oldest, tn_class_bytes(oldest->class));
    lock_shared();
  }
  unlock_shared();
}

static void read_limit(void) {
  int64_t megabytes = tn_setting("TENUTO_CACHE_MB", tn_smaller(tn_machine_memory() >> 23, 2048));
  shared.limit = (size_t)tn_saturating_multiply(megabytes, 1 << 20);
}

size_t tn_memory_cache_limit(void) {
  static pthread_once_t limit_once = PTHREAD_ONCE_INIT;
  pthread_once(&limit_once, read_limit);
  return shared.limit;
}

static bool keep_large(large_block *block, int class) {
  if (tn_class_bytes(class) > tn_memory_cache_limit()) return false;
  block->class = class;
  lock_shared();
  ring_add(&shared.by_age, &block->by_age);
  ring_add(&shared.by_class[class], &block->by_class);
  shared.bytes += tn_class_bytes(class);
  shrink_and_unlock(shared.limit);
  return true;
}

// ---- Each thread's small blocks ----

typedef struct small_block {
  struct small_block *next;
  size_t list_bytes;  // of this block and those after it
} small_block;

typedef struct {
  small_block *lists[SMALL_CLASSES];
  int64_t until_failure;  // 0 where no failure is planned
  tn_exit_hook exit_hook;
} thread_cache;

static _Thread_local thread_cache own;

static void free_small_blocks(void) {
  for (int class = 0; class < SMALL_CLASSES; class++) {
    for (small_block *block; (block = own.lists[class]);) {
      own.lists[class] = block->next;
      free(block);
    }
  }
}

static inline bool keep_small(small_block *block, int class) {
  thread_cache *cache = TN_THREAD_LOCAL(own);
  small_block *first = cache->lists[class];
  size_t list_bytes = tn_class_bytes(class) + (first ? first->list_bytes : 0);
  if (list_bytes > THREAD_BYTES_PER_CLASS) return false;
  if (!cache->exit_hook.clean_up) tn_at_thread_exit(&cache->exit_hook, free_small_blocks);
  *block = (small_block){first, list_bytes};
  cache->lists[class] = block;
  return true;
}

// ---- Allocation ----

static void *out_of_memory(size_t bytes) {
  return tn_fail_null(TENSOR_ERROR_MEMORY, "out of memory for %zu bytes", bytes);
}

static void *allocate_uncached(size_t bytes) {
  if (bytes > TN_LARGEST_BLOCK) return out_of_memory(bytes);
  if (!CACHING) return system_allocate(bytes) ?: out_of_memory(bytes);
  int class = tn_size_class(bytes);
  void *block = class >= SMALL_CLASSES ? take_large(class) : NULL;
  if (!block) block = system_allocate(tn_class_bytes(class));
  if (block) return block;
  tn_memory_trim();
  return system_allocate(tn_class_bytes(class)) ?: out_of_memory(bytes);
}

void *tn_allocate(size_t bytes) {
  thread_cache *cache = TN_THREAD_LOCAL(own);
  if (cache->until_failure && --cache->until_failure == 0) return out_of_memory(bytes);
  int class = tn_size_class(bytes);
  small_block *block = class < SMALL_CLASSES ? cache->lists[class] : NULL;
  if (!block) return allocate_uncached(bytes);
  cache->lists[class] = block->next;
  return block;
}

void tn_free(void *block, size_t bytes) {
  if (!block) return;
  int class = tn_size_class(bytes);
  if (CACHING && (class < SMALL_CLASSES ? keep_small(block, class) : keep_large(block, class))) return;
  system_free(block, tn_class_bytes(class));
}

void (*tn_trim_packed_copies)(void);

void tn_memory_trim(void) {
  if (tn_trim_packed_copies) tn_trim_packed_copies();
  free_small_blocks();
  lock_shared();
  shrink_and_unlock(0);
}

bool tn_memory_fail_after(int64_t count) {
  bool was_pending = own.until_failure != 0;
  own.until_failure = count < 0 ? 0 : count + 1;
  return was_pending;
}

void *tn_vector_push(tn_vector *vector, size_t item_bytes) {
  if (vector->count == vector->capacity) {
    size_t capacity = vector->capacity ? 2 * vector->capacity : 16;
    void *items = tn_allocate(capacity * item_bytes);
    if (!items) return NULL;
    if (vector->count) memcpy(items, vector->items, vector->count * item_bytes);
    tn_free(vector->items, vector->capacity * item_bytes);
    vector->items = items;
    vector->capacity = capacity;
  }
  return (char *)vector->items + vector->count++ * item_bytes;
}

void tn_vector_free(tn_vector *vector, size_t item_bytes) {
  tn_free(vector->items, vector->capacity * item_bytes);
  *vector = (tn_vector){0};
}
