#include "backends/cpu/runtime/packed_weights.h"

#include <pthread.h>
#include <stdalign.h>
#include <string.h>

#include "core/base/memory.h"

enum {
  LEAST_REQUESTS =
      4,              // a backward pass may ask three times for one activation, as the input of attention's projections
  MOST_SETBACKS = 3,  // each of which multiplies that by four
  MOST_RIVALS = 8,    // requests for other copies, after which a storage gives up counting those for one
  MOST_KEY_WORDS = 160,
};

// All that a copy depends on.
typedef struct {
  size_t bytes;
  uint64_t words[MOST_KEY_WORDS];
} copy_key;

typedef struct tn_packed {
  struct tn_packed *next_of_storage, *next, **link;  // `link` leads to it in the list of all
  tn_storage *storage;
  tn_references references;  // one for being listed, and one for each use
  uint64_t version;
  const char *begin, *end;  // of the weight's memory
  size_t bytes;
  bool was_used;  // since a rival last wanted its place
  copy_key key;
  alignas(TN_CACHE_LINE) char data[];
} packed;

// The lock guards each storage's part too. Nothing is allocated or freed under it.
static struct {
  pthread_mutex_t lock;
  packed *first;
  size_t bytes;
} all = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) { pthread_mutex_lock(&all.lock); }
static void unlock(void) { pthread_mutex_unlock(&all.lock); }

// ---- Forgetting ----

static void release(packed *copy) {
  if (tn_reference_drop(&copy->references)) tn_free(copy, copy->bytes);
}

// Moves it to a list of the caller's. Its storage may be freed as soon as that has no copies.
static void unlist(packed *copy, packed **unlisted) {
  if ((*copy->link = copy->next)) copy->next->link = copy->link;
  all.bytes -= copy->bytes;
  copy->next = *unlisted;
  *unlisted = copy;
  packed *before = copy->storage->packing.copies;
  if (before == copy) {
    copy->storage->packing.copies = copy->next_of_storage;
    return;
  }
  while (before->next_of_storage != copy) before = before->next_of_storage;
  before->next_of_storage = copy->next_of_storage;
}

static void unlock_and_release(packed *unlisted) {
  unlock();
  for (packed *next; unlisted; unlisted = next) next = unlisted->next, release(unlisted);
}

static void set_back(tn_storage *storage, packed **unlisted) {
  if (storage->packing.copies && storage->packing.setbacks < MOST_SETBACKS) storage->packing.setbacks++;
  while (storage->packing.copies) unlist(storage->packing.copies, unlisted);
}

static void forget_those_of(tn_storage *storage) {
  packed *unlisted = NULL;
  lock();
  set_back(storage, &unlisted);
  unlock_and_release(unlisted);
}

static void forget_all(void) {
  packed *unlisted = NULL;
  lock();
  while (all.first) unlist(all.first, &unlisted);
  unlock_and_release(unlisted);
}

__attribute__((constructor)) static void start(void) {
  tn_forget_packed_copies = forget_those_of;
  tn_trim_packed_copies = forget_all;
  pthread_atfork(lock, unlock, unlock);
}

// ---- Finding ----

// The storage whose writes are all seen, and which is locked against them now, or NULL. An operation's own temporaries
// have no lock, and their writes are not counted.
static tn_storage *watched_storage(const tn_tensor *weight) {
  tn_storage *storage = tn_real_storage(weight->storage);
  bool is_watched =
      storage && storage->users > 0 && !storage->borrows && !storage->memory.borrowed && !storage->packing.was_exposed;
  return is_watched ? storage : NULL;
}

static bool describe(const tn_packing *packing, copy_key *key) {
  const tn_tensor *weight = packing->weight;
  const uint64_t head[] = {(uintptr_t)packing->pack, (uintptr_t)tn_data(weight),   packing->bytes, weight->dtype,
                           weight->is_conjugated,    (uint64_t)weight->layout.rank};
  const size_t axes_bytes = (size_t)weight->layout.rank * sizeof(tn_axis);
  key->bytes = (sizeof head + axes_bytes + packing->settings_bytes + 7) & -8u;
  if (key->bytes > sizeof key->words) return false;
  char *to = (char *)key->words;
  key->words[key->bytes / 8 - 1] = 0;
  memcpy(to, head, sizeof head);
  memcpy(to + sizeof head, weight->layout.axes, axes_bytes);
  if (packing->settings_bytes) memcpy(to + sizeof head + axes_bytes, packing->settings, packing->settings_bytes);
  return true;
}

static packed *find(tn_storage *storage, const copy_key *key) {
  packed *copy = storage->packing.copies;
  while (copy && (copy->key.bytes != key->bytes || memcmp(copy->key.words, key->words, key->bytes) != 0)) {
    copy = copy->next_of_storage;
  }
  return copy;
}

// Counts a request, and says whether there have been enough like it.
static bool is_ripe(tn_storage *storage, const copy_key *key) {
  uint64_t mixed = tn_storage_version(storage);
  for (size_t i = 0; i < key->bytes / 8; i++) mixed = (mixed ^ mixed >> 29 ^ key->words[i]) * 0x9e3779b97f4a7c15u;
  const uint16_t hash = (uint16_t)(mixed >> 48);
  __auto_type self = &storage->packing;
  if (self->candidate != hash) {
    if (self->requests && ++self->rivals < MOST_RIVALS) return false;
    self->candidate = hash;
    self->requests = 0;
  }
  self->rivals = 0;
  if (++self->requests < LEAST_REQUESTS << 2 * self->setbacks) return false;
  self->requests = 0;
  return true;
}

// Drops the other copies of that memory, unless they are still in use. It returns whether there is room for a new one.
static bool make_room(const packed *wanted, packed **unlisted) {
  bool is_free = true;
  for (packed *copy = wanted->storage->packing.copies, *next; copy; copy = next) {
    next = copy->next_of_storage;
    if (copy->end <= wanted->begin || wanted->end <= copy->begin) continue;
    if (copy->was_used) {
      copy->was_used = is_free = false;
    } else {
      unlist(copy, unlisted);
    }
  }
  return is_free && all.bytes + wanted->bytes <= tn_memory_cache_limit();
}

// ---- Making ----

// Another thread may have listed a copy meanwhile. Then this one serves a single use.
static void offer(packed *copy) {
  packed *unlisted = NULL;
  lock();
  if (make_room(copy, &unlisted)) {
    tn_reference_add(&copy->references);
    all.bytes += copy->bytes;
    if ((copy->next = all.first)) copy->next->link = &copy->next;
    *(copy->link = &all.first) = copy;
    copy->next_of_storage = copy->storage->packing.copies;
    copy->storage->packing.copies = copy;
  }
  unlock_and_release(unlisted);
}

static const void *try_to_make(const tn_packing *packing, const packed *wanted) {
  packed *copy = tn_allocate(wanted->bytes);
  if (!copy) return NULL;
  memcpy(copy, wanted, sizeof *copy);
  atomic_init(&copy->references, 1);
  if (packing->pack(copy->data, packing->context) != TENSOR_OK) return release(copy), NULL;
  offer(copy);
  return copy->data;
}

// A failure here is not the caller's.
static const void *make(const tn_packing *packing, const packed *wanted) {
  tn_error earlier;
  tn_error_set_aside(&earlier);
  const void *copy = try_to_make(packing, wanted);
  tn_error_restore(&earlier);
  return copy;
}

const void *tn_take_packed(const tn_packing *packing) {
  const tn_tensor *weight = packing->weight;
  packed wanted, *unlisted = NULL;
  tn_storage *storage = wanted.storage = watched_storage(weight);
  if (!storage || !describe(packing, &wanted.key)) return NULL;
  const tn_span span = tn_layout_span(&weight->layout);
  wanted.begin = weight->storage->memory.data + span.begin * tn_item_bytes(weight->dtype);
  wanted.end = weight->storage->memory.data + span.end * tn_item_bytes(weight->dtype);
  wanted.version = tn_storage_version(storage);
  wanted.bytes = sizeof wanted + packing->bytes;
  wanted.was_used = true;

  lock();
  const packed *newest = storage->packing.copies;
  if (newest && newest->version != wanted.version) set_back(storage, &unlisted);
  packed *copy = find(storage, &wanted.key);
  if (copy) copy->was_used = true, tn_reference_add(&copy->references);
  const bool is_due = !copy && is_ripe(storage, &wanted.key) && make_room(&wanted, &unlisted);
  unlock_and_release(unlisted);
  return copy ? copy->data : is_due ? make(packing, &wanted) : NULL;
}

void tn_return_packed(const void *copy) {
  if (copy) release((packed *)((char *)copy - offsetof(packed, data)));
}
