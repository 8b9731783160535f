#include "core/base/sync.h"

#include <pthread.h>

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool has_key;
static _Thread_local tn_exit_hook *hooks;

// One module's clean-up may use another, which then registers again.
static void run_hooks(void *unused) {
  (void)unused;
  while (hooks) {
    tn_exit_hook *hook = hooks;
    void (*clean_up)(void) = hook->clean_up;
    hooks = hook->next;
    hook->clean_up = NULL;
    clean_up();
  }
}

static void create_key(void) { has_key = pthread_key_create(&key, run_hooks) == 0; }

void tn_at_thread_exit(tn_exit_hook *hook, void (*clean_up)(void)) {
  if (hook->clean_up) return;
  *hook = (tn_exit_hook){clean_up, hooks};
  hooks = hook;
  pthread_once(&key_once, create_key);
  if (has_key) pthread_setspecific(key, hook);
}
