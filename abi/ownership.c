// Who frees a handle: the caller, or a scope.
#include <string.h>

#include "abi/entry.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/base/serial.h"
#include "core/tape/recomputation.h"

// A scope owns the thread's handles from `start` up to the next scope's.
typedef struct scope {
  struct scope *outer;
  uint64_t id;
  size_t start;
} scope;

typedef struct {
  scope *innermost;
  tn_vector handles;
  size_t tidy_at;
  tn_exit_hook exit_hook;
} thread_scopes;

static _Thread_local thread_scopes own;

static tensor_t **handles(void) { return own.handles.items; }

// Forgets handles that were released by hand, so that a long loop inside one scope does not grow.
static __attribute__((noinline)) void tidy(void) {
  size_t kept = own.handles.count, place = kept;
  for (scope *level = own.innermost; level; level = level->outer) {
    while (place > level->start) {
      if (tn_handle_is_live(handles()[--place])) handles()[--kept] = handles()[place];
    }
    level->start = kept;
  }
  own.handles.count -= kept;
  memmove(handles(), handles() + kept, own.handles.count * sizeof(tensor_t *));
  for (scope *level = own.innermost; level; level = level->outer) level->start -= kept;
  own.tidy_at = 2 * own.handles.count;
}

// The place for a handle that is about to be made.
static tensor_t **place_in_scope(thread_scopes *mine) {
  if (mine->handles.count >= (size_t)tn_larger((int64_t)mine->tidy_at, 256)) tidy();
  return tn_vector_push(&mine->handles, sizeof(tensor_t *));
}

tensor_t *tn_hand_out(const char *operation, tn_tensor *tensor) {
  tensor_t *handle = NULL;
  if (tn_is_observed() && tensor) {
    tn_count_in_profile(tensor);
    if (tn_recomputation_result(tensor) != TENSOR_OK) (tn_release(tensor), tensor = NULL);
  }
  thread_scopes *mine = TN_THREAD_LOCAL(own);
  if (tensor && !mine->innermost) {
    handle = tn_handle_new(tensor);
  } else if (tensor) {
    tensor_t **place = place_in_scope(mine);
    if (place) handle = *place = tn_handle_new(tensor);
  }
  if (handle) return handle;
  tn_blame(operation);
  tn_release(tensor);
  return NULL;
}

tensor_status tensor_release(tensor_t *t) {
  if (!t || t == TN_NONE || tn_handle_free(t)) return TENSOR_OK;
  tn_refuse_handle(t);
  return tn_blame("release");
}

tensor_t *tensor_retain(const tensor_t *t) {
  if (t == TN_NONE) return TN_NONE;
  tn_tensor *tensor = tn_real_operand("retain", t);
  return tensor ? tn_hand_out("retain", tn_retain(tensor)) : NULL;
}

tensor_t *tensor_none(void) { return TN_NONE; }

int64_t tensor_live_handles(void) { return tn_handle_count(); }

// Closes the scope of that id and all later ones. Freeing a handle may call a release callback, which may open and
// close scopes too, so nothing is remembered across that.
static void close_from(uint64_t id) {
  for (scope *closing; (closing = own.innermost) && closing->id >= id;) {
    if (own.handles.count > closing->start) {
      tn_handle_free(handles()[--own.handles.count]);
    } else {
      own.innermost = closing->outer;
      tn_free(closing, sizeof *closing);
    }
  }
  if (own.innermost) return;
  tn_vector_free(&own.handles, sizeof(tensor_t *));
  own.tidy_at = 0;
}

static void close_all(void) { close_from(0); }

tensor_scope_t *tensor_scope_open(void) {
  scope *opened = tn_allocate(sizeof *opened);
  if (!opened) return tn_blame("scope_open"), NULL;
  *opened = (scope){own.innermost, tn_new_serial(), own.handles.count};
  own.innermost = opened;
  tn_at_thread_exit(&own.exit_hook, close_all);
  return tn_tagged(opened->id, TN_SCOPE_TAG);
}

tensor_status tensor_scope_close(tensor_scope_t *handle) {
  if (!handle) return tn_given_null("scope_close");
  const scope *found = own.innermost;
  while (found && found->id != tn_untagged(handle, TN_SCOPE_TAG)) found = found->outer;
  if (!found) return tn_fail(TENSOR_ERROR_HANDLE, "scope_close: that is no open scope of this thread");
  close_from(found->id);
  return TENSOR_OK;
}

// Searches from the newest handle, down to the start of `level`.
static tensor_t **find_in(const scope *level, const tensor_t *t) {
  for (size_t i = own.handles.count; i-- > level->start;) {
    if (handles()[i] == t) return &handles()[i];
  }
  return NULL;
}

// These two wrap a call whose failure they only pass on, so its message does not name them.
tensor_t *tensor_keep(tensor_t *t) {
  if (!t && tn_error_status()) return NULL;
  if (t != TN_NONE && !tn_real_operand("keep", t)) return NULL;
  tensor_t **place = own.innermost ? find_in(own.innermost, t) : NULL;
  if (!place) return t;
  tensor_t **first = &handles()[own.innermost->start++];
  *place = *first;
  *first = t;
  return t;
}

tensor_t *tensor_unscope(tensor_t *t) {
  if (!t && tn_error_status()) return NULL;
  if (t != TN_NONE && !tn_real_operand("unscope", t)) return NULL;
  tensor_t **place = own.innermost ? find_in(&(scope){0}, t) : NULL;
  if (place) *place = NULL;
  return t;
}
