// heap.flags has the linker send each call of NAME to __wrap_NAME, and each of __real_NAME to NAME.
#include "tests/hardening/heap.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tenuto/tenuto.h>
#include <unistd.h>

enum { LARGEST_RATION = 1 << 20, MOST_RATIONS = 8000 };

static _Atomic(int64_t) blocks;

static _Thread_local struct {
  int64_t granted, refused;
  bool has_refused, is_rationed;
} own;

bool refuse_requests(int64_t granted, int64_t refused) {
  bool has_refused = own.has_refused;
  own.granted = granted;
  own.refused = refused;
  own.has_refused = false;
  return has_refused;
}

void ration_memory(bool is_on) { own.is_rationed = is_on; }

static bool refuses(void) {
  if (!own.refused || own.granted-- > 0) return false;
  own.refused--;
  errno = ENOMEM;
  return own.has_refused = true;
}

static bool exceeds_ration(size_t bytes) {
  return own.is_rationed && (bytes > LARGEST_RATION || blocks > MOST_RATIONS);
}

static void *counted(void *block) {
  blocks += block != NULL;
  return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAPS(name) extern __typeof__(name) __real_##name, __wrap_##name
WRAPS(malloc);
WRAPS(calloc);
WRAPS(realloc);
WRAPS(posix_memalign);
WRAPS(free);
WRAPS(duplocale);
WRAPS(mmap);
WRAPS(fsync);

void *__wrap_malloc(size_t bytes) { return refuses() ? NULL : counted(__real_malloc(bytes)); }

void *__wrap_calloc(size_t count, size_t bytes) { return refuses() ? NULL : counted(__real_calloc(count, bytes)); }

void *__wrap_realloc(void *block, size_t bytes) {
  if (!block) return __wrap_malloc(bytes);
  return refuses() ? NULL : __real_realloc(block, bytes);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t bytes) {
  int error = refuses() || exceeds_ration(bytes) ? ENOMEM : __real_posix_memalign(block, alignment, bytes);
  blocks += !error;
  return error;
}

void __wrap_free(void *block) {
  blocks -= block != NULL;
  __real_free(block);
}

char *__wrap_strdup(const char *text) {
  char *copy = __wrap_malloc(strlen(text) + 1);
  return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

char *__wrap___strdup(const char *text) { return __wrap_strdup(text); }

// What these two give is not counted.
locale_t __wrap_duplocale(locale_t locale) { return refuses() ? NULL : __real_duplocale(locale); }

void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
  return exceeds_ration(bytes) ? MAP_FAILED : __real_mmap(address, bytes, protection, flags, file, offset);
}

// Thousands of files are saved, and none has to outlast a loss of power.
int __wrap_fsync(int file) { return (void)file, 0; }
// NOLINTEND(bugprone-reserved-identifier)

typedef struct {
  void (*work)(void *context);
  void *context;
} job;

static void *do_job(void *given) {
  ((job *)given)->work(((job *)given)->context);
  return NULL;
}

// Pages of handles are never freed, so all that any work needs are made beforehand.
static void make_room_for_handles(void) {
  enum { HANDLES = 1 << 17 };
  static tensor_t *handles[HANDLES];
  if (handles[0]) return;
  for (int i = 0; i < HANDLES; i++) handles[i] = tensor_scalar_bool(true);
  for (int i = HANDLES; i--;) tensor_release(handles[i]);
}

int64_t blocks_leaked_by(void (*work)(void *context), void *context) {
  make_room_for_handles();
  tensor_trim_memory();
  int64_t before = blocks;
  pthread_t thread;
  if (pthread_create(&thread, NULL, do_job, &(job){work, context}) != 0) abort();
  pthread_join(thread, NULL);
  tensor_trim_memory();
  return blocks - before;
}
