#include "core/tape/autocast.h"

#include "core/table/table.h"
#include "core/tape/leaf.h"
#include "core/tape/saved.h"
#include "core/tensor/deferral.h"

// The cast of a leaf, which serves until that is written to. It holds a reference to both.
typedef struct {
  tn_tensor *leaf, *cast;
  uint64_t version, cast_version;
  const tn_history *history;  // the leaf's, or NULL if the cast was not recorded
  tn_saved *snapshot;         // since the leaf may be exported, written to and given back between two uses
} kept_cast;

static _Thread_local struct {
  tn_autocast_state state;
  tn_vector kept;
  tn_exit_hook exit_hook;
} own = {.state = {TN_F32, TN_F32}};

static bool is_off(void) { return own.state.cpu == TN_F32 && own.state.cuda == TN_F32; }

// ---- The casts that are kept ----

static kept_cast *kept_at(size_t index) { return (kept_cast *)own.kept.items + index; }

// It leaves the list first, since a release may reach a callback that applies operations.
static void drop(size_t index) {
  kept_cast dropped = *kept_at(index);
  *kept_at(index) = *kept_at(--own.kept.count);
  tn_free_snapshot(dropped.snapshot);
  tn_release(dropped.cast);
  tn_release(dropped.leaf);
}

static void drop_all(void) {
  while (own.kept.count) drop(own.kept.count - 1);
  tn_vector_free(&own.kept, sizeof(kept_cast));
  own.kept = (tn_vector){0};
}

// Any earlier cast of that leaf, and those of leaves that nobody else has any more.
static void drop_useless(const tn_tensor *leaf) {
  for (size_t i = 0; i < own.kept.count;) {
    if (kept_at(i)->leaf == leaf || tn_reference_is_only(&kept_at(i)->leaf->references)) {
      drop(i);
    } else {
      i++;
    }
  }
}

// Writes from outside the library are not counted. A graph merges equal casts itself.
static bool may_keep(tn_tensor *x) {
  bool is_leaf = false;
  return x == tn_root(x) && tn_requires_grad(x) && !x->storage->memory.borrowed && !x->storage->exposures &&
         !tn_deferral_now() && tn_is_leaf(x, &is_leaf) == TENSOR_OK && is_leaf;
}

// einsum may give a view of its operand.
static bool is_untouched(const kept_cast *kept) {
  return tn_storage_version(kept->cast->storage) == kept->cast_version && !kept->cast->storage->exposures &&
         !tn_snapshot_copy(kept->snapshot);
}

static tn_tensor *cast_of_leaf(tn_tensor *leaf, tn_dtype dtype) {
  kept_cast wanted = {leaf, NULL, tn_storage_version(leaf->storage), 0, tn_is_recorded(leaf) ? leaf->history : NULL,
                      NULL};
  for (size_t i = 0; i < own.kept.count; i++) {
    const kept_cast *each = kept_at(i);
    if (each->leaf != leaf || each->version != wanted.version || each->history != wanted.history) continue;
    if (each->cast->dtype == dtype && is_untouched(each)) return tn_temporary(tn_retain(each->cast));
  }
  drop_useless(leaf);
  if (!(wanted.cast = tn_astype(leaf, dtype)) || !(wanted.snapshot = tn_snapshot(leaf))) return NULL;
  kept_cast *place = tn_vector_push(&own.kept, sizeof *place);
  if (!place) return tn_free_snapshot(wanted.snapshot), NULL;
  tn_at_thread_exit(&own.exit_hook, drop_all);
  wanted.cast_version = tn_storage_version(wanted.cast->storage);
  *place = wanted;
  tn_retain(leaf);
  return tn_retain(wanted.cast);
}

// ---- The state ----

tn_autocast_state tn_autocast_now(void) { return own.state; }

void tn_set_autocast(tn_autocast_state state) {
  own.state = state;
  if (is_off()) drop_all();
}

// ---- Operands ----

static bool is_narrow_float(const tn_tensor *x) { return !x->is_number && tn_working_dtype(x->dtype) == TN_F32; }

// Beside such an operand the product is not taken in half floats, so rounding the others would gain nothing.
static bool is_wider(const tn_tensor *x) {
  return x->block_type || (!x->is_number && tn_is_inexact(x->dtype) && !is_narrow_float(x));
}

bool tn_autocast(tn_autocast_policy policy, tn_tensor **operands, int32_t count) {
  if (is_off()) return true;
  for (int32_t i = 0; i < count; i++) {
    if (!operands[i] || (policy == TN_AUTOCAST_HALF && is_wider(operands[i]))) return true;
  }
  for (tn_tensor **x = operands; x < operands + count; x++) {
    if (!is_narrow_float(*x)) continue;
    bool is_on_cpu = tn_device(*x) == TENSOR_CPU;
    tn_dtype half = is_on_cpu ? own.state.cpu : own.state.cuda, dtype = policy == TN_AUTOCAST_HALF ? half : TN_F32;
    if (half == TN_F32 || (*x)->dtype == dtype || (is_on_cpu && policy == TN_AUTOCAST_FLOAT32_ON_CUDA)) continue;
    if (!(*x = policy == TN_AUTOCAST_HALF && may_keep(*x) ? cast_of_leaf(*x, dtype) : tn_astype(*x, dtype)))
      return false;
  }
  return true;
}
