#include "core/tape/recomputation.h"

#include "core/base/map.h"
#include "core/base/serial.h"
#include "core/dispatch/operands.h"
#include "core/table/table.h"
#include "core/tape/autocast.h"
#include "core/tape/leaf.h"
#include "core/tape/recording.h"
#include "core/tape/saved.h"
#include "core/tensor/deferral.h"

// Whether the function will write to a tensor is not known until it has. So it may write only to small ones, such as
// running statistics, which are cheap to copy beforehand.
enum { MOST_COPIED_BYTES = 64 << 10 };

// A storage that was there before the function ran.
typedef struct {
  tn_tensor *tensor;  // the first that was used, without its history
  uint64_t version;   // or that of `before`, once the first run has written to it
  tn_tensor *before;  // all of it as it was, or NULL
  bool is_missed;     // the first run used it, and the second has not yet
} outsider;

// A tensor as a run first met it, without its history.
typedef struct {
  tn_tensor *tensor;
  uint64_t version;
  tn_saved *snapshot;  // taken by the first run, in case it is written through an address that was given out
} sighting;

typedef enum { FIRST_RUN, WAITING, SECOND_RUN, DONE, FAILED } stage;

typedef struct tn_recomputation {
  tn_disposal disposal;
  tn_references references;
  _Atomic(stage) stage;
  tn_repeatable function;
  uint32_t graph;                  // that was being built, or 0
  struct tn_recomputation *outer;  // while it runs
  uint64_t first_id, second_id;    // below those of the tensors that each run makes
  tn_autocast_state autocast;
  bool lacks_a_draw;
  int32_t entry_count;
  tn_map storages;  // to the number of their outsider from 1 or, for one that the function made, to MADE_INSIDE
  tn_map sighted_ids;
  tn_vector snapshots, strangers;  // of sighting: by the first run, and by the second alone
  tn_vector outsiders, twins, stand_ins;
  tn_vector draws;
  size_t repeated_draws;
} recomputation;

enum { MADE_INSIDE = -1 };

_Atomic(int32_t) tn_observers;

// The innermost that is running on this thread. Only the outermost can be in its second run.
static _Thread_local recomputation *running;

static uint32_t graph_now(void) { return tn_deferral_now() ? tn_deferral_now()->id : 0; }

// A graph that is built inside the function is no part of it, though a run of that graph is.
static recomputation *in_this_graph(recomputation *self) { return self && self->graph == graph_now() ? self : NULL; }

static recomputation *repeating(void) {
  recomputation *self = in_this_graph(running);
  while (self && in_this_graph(self->outer)) self = self->outer;
  return self && self->stage == SECOND_RUN ? self : NULL;
}

bool tn_is_recomputing(void) { return tn_is_observed() && repeating(); }

static outsider *outsider_at(const recomputation *self, size_t i) { return (outsider *)self->outsiders.items + i; }

static tn_entry **twins_of(const recomputation *self) { return self->twins.items; }

// ---- Letting go ----

static void forget_sightings(tn_vector *list) {
  sighting *items = list->items;
  for (size_t i = 0; i < list->count; i++) {
    tn_free_snapshot(items[i].snapshot);
    tn_release(items[i].tensor);
  }
  tn_vector_free(list, sizeof *items);
}

// Of all that only a second run needs.
static void forget_function(recomputation *self) {
  for (size_t i = 0; i < self->outsiders.count; i++) {
    tn_release(outsider_at(self, i)->tensor);
    tn_release(outsider_at(self, i)->before);
  }
  for (size_t i = 0; i < self->stand_ins.count; i++) tn_release(((tn_tensor **)self->stand_ins.items)[i]);
  forget_sightings(&self->snapshots);
  forget_sightings(&self->strangers);
  tn_map_free(&self->sighted_ids);
  tn_vector_free(&self->outsiders, sizeof(outsider));
  tn_vector_free(&self->stand_ins, sizeof(tn_tensor *));
  for (size_t i = 0; i < self->draws.count; i++) tn_release(((tn_noted_draw *)self->draws.items)[i].state);
  tn_vector_free(&self->draws, sizeof(tn_noted_draw));
  tn_map_free(&self->storages);
  self->function.release(self->function.context);
}

static void dispose(tn_disposal *disposal) {
  recomputation *self = (recomputation *)disposal;
  if (self->stage < DONE) forget_function(self);
  for (size_t i = 0; i < self->twins.count; i++) tn_entry_release(twins_of(self)[i]);
  tn_vector_free(&self->twins, sizeof(tn_entry *));
  tn_free(self, sizeof *self);
}

void tn_recomputation_release(recomputation *self) {
  if (tn_reference_drop(&self->references)) tn_dispose(&self->disposal, dispose);
}

// ---- Tensors from outside ----

static tn_tensor *copy_of_storage(tn_tensor *tensor) {
  size_t watermark = tn_temporaries_watermark();
  int64_t count = (int64_t)tensor->storage->memory.bytes / tn_item_bytes(tensor->dtype);
  tn_layout whole = {.rank = 1, .count = count, .axes = {{count, 1}}};
  tn_tensor *copy = tn_retain(tn_copy(tn_temporary(tn_tensor_alias(tensor, &whole, false))));
  tn_temporaries_release(watermark);
  return copy;
}

static tensor_status add_sighting(recomputation *self, tn_tensor *tensor) {
  void **seen = tn_map_place(&self->sighted_ids, (uintptr_t)tensor->id);
  if (!seen || *seen) return seen ? TENSOR_OK : TENSOR_ERROR_MEMORY;
  *seen = self;
  sighting made = {tn_tensor_detach(tensor), tn_storage_version(tensor->storage), NULL};
  bool is_stranger = self->stage == SECOND_RUN;
  bool is_ready = made.tensor && (is_stranger || (made.snapshot = tn_snapshot(tensor)));
  sighting *added = is_ready ? tn_vector_push(is_stranger ? &self->strangers : &self->snapshots, sizeof *added) : NULL;
  if (added) return *added = made, TENSOR_OK;
  tn_free_snapshot(made.snapshot);
  tn_release(made.tensor);
  return TENSOR_ERROR_MEMORY;
}

static tensor_status watch(recomputation *self, tn_tensor *tensor) {
  if (tensor->id < self->first_id) TN_TRY(add_sighting(self, tensor));
  void **number = tn_map_place(&self->storages, (uintptr_t)tensor->storage);
  if (number && (intptr_t)*number > 0) outsider_at(self, (size_t)*number - 1)->is_missed = true;
  if (number && *number) return TENSOR_OK;
  outsider *added = number ? tn_vector_push(&self->outsiders, sizeof *added) : NULL;
  if (!added) return TENSOR_ERROR_MEMORY;
  *added = (outsider){tn_tensor_detach(tensor), tn_storage_version(tensor->storage), NULL, true};
  if (!added->tensor) return self->outsiders.count--, TENSOR_ERROR_MEMORY;
  *number = (void *)self->outsiders.count;  // NOLINT(performance-no-int-to-ptr)
  const tn_memory *memory = &tensor->storage->memory;
  bool is_copied = memory->bytes <= MOST_COPIED_BYTES && !memory->read_only && !memory->borrowed &&
                   !tensor->block_type && !tn_requires_grad(tensor);
  return !is_copied || (added->before = copy_of_storage(tensor)) ? TENSOR_OK : tn_failure();
}

static tensor_status refuse_stranger(const tn_tensor *tensor) {
  return tn_fail(TENSOR_ERROR_TAPE,
                 "a checkpointed function used %s only when it ran again; pass what varies as an argument",
                 tn_describe(tensor).text);
}

// For a tensor that the first run did not use. One that was made between the runs may be the function's own state, such
// as a cache, unless it is a weight.
static tensor_status check_stranger(const recomputation *self, tn_tensor *tensor) {
  if (tensor->id > self->second_id) return TENSOR_OK;
  bool is_weight = false;
  if (tn_requires_grad(tensor)) TN_TRY(tn_is_leaf(tensor, &is_weight));
  if (tensor->id > self->first_id && !is_weight) return TENSOR_OK;
  return refuse_stranger(tensor);
}

static tn_tensor *as_it_was(recomputation *self, tn_tensor *tensor) {
  intptr_t number = (intptr_t)tn_map_find(&self->storages, (uintptr_t)tensor->storage);
  if (!number && check_stranger(self, tensor) != TENSOR_OK) return NULL;
  outsider *known = number > 0 ? outsider_at(self, (size_t)number - 1) : NULL;
  if (known) known->is_missed = false;
  if (!known && tensor->id < self->second_id && add_sighting(self, tensor) != TENSOR_OK) return NULL;
  tn_tensor *before = known ? known->before : NULL;
  if (!before) return tensor;
  tn_tensor **held = tn_vector_push(&self->stand_ins, sizeof(tn_tensor *));
  if (!held || !(*held = tn_tensor_alias(before, &tensor->layout, tensor->is_conjugated))) return NULL;
  (*held)->dtype = tensor->dtype;
  return *held;
}

static tn_tensor *operand_for(recomputation *self, tn_tensor *tensor) {
  if (!in_this_graph(self) || tensor->is_number || !tensor->layout.count) return tensor;
  if (self->stage == SECOND_RUN) return as_it_was(self, tensor);
  tensor = operand_for(self->outer, tensor);
  return tensor && watch(self, tensor) == TENSOR_OK ? tensor : NULL;
}

tn_tensor *tn_recomputation_operand(tn_tensor *tensor) { return operand_for(running, tensor); }

tensor_status tn_recomputation_result(const tn_tensor *tensor) {
  for (recomputation *self = running; in_this_graph(self) && self->stage == FIRST_RUN; self = self->outer) {
    if (tensor->id < self->first_id) continue;  // another handle to a tensor from outside
    void **number = tn_map_place(&self->storages, (uintptr_t)tensor->storage);
    if (!number) return TENSOR_ERROR_MEMORY;
    if (!*number) *number = (void *)MADE_INSIDE;  // NOLINT(performance-no-int-to-ptr)
  }
  return TENSOR_OK;
}

static bool has_changed(const outsider *each) { return each->version != tn_storage_version(each->tensor->storage); }

// After the first run, it keeps the copies of just those that were written to.
static tensor_status settle_outsiders(recomputation *self) {
  for (size_t i = 0; i < self->outsiders.count; i++) {
    outsider *each = outsider_at(self, i);
    if (!has_changed(each)) {
      tn_release(each->before);
      each->before = NULL;
    } else if (each->before) {
      each->version = tn_storage_version(each->before->storage);
    } else if (self->entry_count) {
      return tn_fail(TENSOR_ERROR_TAPE,
                     "the function wrote to %s, from outside it, and so cannot run again; use a copy",
                     tn_describe(each->tensor).text);
    }
  }
  return TENSOR_OK;
}

// ---- Draws ----

bool tn_repeat_draw(tn_noted_draw *draw) {
  recomputation *self = repeating();
  if (!self) return false;
  const tn_noted_draw *draws = self->draws.items;
  *draw = self->repeated_draws < self->draws.count ? draws[self->repeated_draws] : (tn_noted_draw){0};
  self->repeated_draws++;
  return true;
}

void tn_note_draw(tn_noted_draw draw) {
  for (recomputation *self = running; in_this_graph(self) && self->stage == FIRST_RUN; self = self->outer) {
    tn_noted_draw *noted = tn_vector_push(&self->draws, sizeof *noted);
    if (noted) *noted = draw, tn_retain(draw.state);
    self->lacks_a_draw |= !noted;
  }
}

// ---- Entries ----

uint64_t tn_fingerprint(const tn_tensor *value) {
  uint64_t mixed = (uint64_t)tn_device(value) << 16 | (uint64_t)value->block_type << 8 | value->dtype;
  for (int axis = 0; axis < value->layout.rank; axis++)
    mixed = (mixed + (uint64_t)value->layout.axes[axis].size) * 0x9e3779b97f4a7c15;
  return mixed;
}

tensor_status tn_enlist_entry(tn_entry *entry) {
  recomputation *self = in_this_graph(running);
  if (!self) return TENSOR_OK;
  if (self->stage == FIRST_RUN) {
    tn_reference_add(&self->references);
    entry->recomputation = self;
    entry->twin = self->entry_count++;
    return TENSOR_OK;
  }
  tn_entry **listed = tn_vector_push(&self->twins, sizeof(tn_entry *));
  if (listed) *listed = tn_entry_retain(entry);
  return listed ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

static tensor_status refuse_stage(stage now) {
  return tn_fail(TENSOR_ERROR_TAPE, "checkpoint: %s",
                 now == FIRST_RUN    ? "a backward pass cannot run inside the function"
                 : now == SECOND_RUN ? "another pass is running the function again"
                                     : "the function has failed, so its values cannot be found again");
}

static tensor_status refuse_write(const tn_tensor *tensor) {
  return tn_fail(TENSOR_ERROR_TAPE, "%s, which a checkpointed function used, has been written to since",
                 tn_describe(tensor).text);
}

static tensor_status check_snapshot(const sighting *each) {
  tn_tensor *copy = tn_snapshot_copy(each->snapshot);
  if (!copy || each->version != tn_storage_version(each->tensor->storage)) return TENSOR_OK;
  size_t watermark = tn_temporaries_watermark();
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  bool is_same = false;
  tn_tensor *answer = tn_allclose(copy, each->tensor, 0, 0, true);
  tensor_status status = answer ? tn_value_of(answer, TN_BOOL, &is_same) : tn_failure();
  tn_exchange_deferral(deferral);
  tn_temporaries_release(watermark);
  return status ?: is_same ? TENSOR_OK : refuse_write(each->tensor);
}

static tensor_status check_outsiders(const recomputation *self) {
  TN_TRY(self->function.check(self->function.context));
  for (size_t i = 0; i < self->outsiders.count; i++) {
    const outsider *each = outsider_at(self, i);
    if (!each->before && has_changed(each)) return refuse_write(each->tensor);
  }
  for (size_t i = 0; i < self->snapshots.count; i++) TN_TRY(check_snapshot((sighting *)self->snapshots.items + i));
  return TENSOR_OK;
}

// Changing its stage keeps other threads out. The first entry speaks for all that follow it.
tensor_status tn_check_recomputable(const tn_entry *entry) {
  recomputation *self = entry->recomputation;
  stage now = self->stage;
  if (now == WAITING && entry->twin) return TENSOR_OK;
  if (now != WAITING || !atomic_compare_exchange_strong(&self->stage, &now, SECOND_RUN))
    return now == DONE ? TENSOR_OK : refuse_stage(now);
  tensor_status status = check_outsiders(self);
  self->stage = WAITING;
  return status;
}

// ---- The two runs ----

static tensor_status run_inside(recomputation *self, recomputation *outer, tn_tensors inputs) {
  recomputation *interrupted = running;
  self->outer = outer;
  running = self;
  tn_observers++;
  tensor_status status = TENSOR_OK;
  for (int32_t i = 0; i < inputs.length && status == TENSOR_OK; i++)
    status = tn_recomputation_operand(inputs.items[i]) ? TENSOR_OK : tn_blame("checkpoint");
  for (size_t i = 0; self->stage == FIRST_RUN && i < self->outsiders.count; i++)
    outsider_at(self, i)->is_missed = false;
  status = status ?: self->function.run(self->function.context, self->stage == SECOND_RUN);
  tn_observers--;
  running = interrupted;
  return status;
}

static tensor_status run_first(recomputation *self, tn_tensors inputs) {
  TN_TRY(run_inside(self, running, inputs));
  if (self->lacks_a_draw) return tn_fail(TENSOR_ERROR_MEMORY, "checkpoint: out of memory");
  return settle_outsiders(self) == TENSOR_OK ? TENSOR_OK : tn_blame("checkpoint");
}

tensor_status tn_run_checkpointed(tn_repeatable function, tn_tensors inputs) {
  bool is_recording = tn_is_recording(tn_recording_state());
  recomputation *self = is_recording ? tn_allocate(sizeof *self) : NULL;
  if (!self) {
    tensor_status status = is_recording ? tn_blame("checkpoint") : function.run(function.context, false);
    return function.release(function.context), status;
  }
  *self = (recomputation){.references = 1,
                          .function = function,
                          .graph = graph_now(),
                          .first_id = tn_new_serial(),
                          .autocast = tn_autocast_now()};
  tensor_status status = run_first(self, inputs);
  if (status != TENSOR_OK) forget_function(self);
  self->stage = status == TENSOR_OK ? WAITING : FAILED;
  tn_recomputation_release(self);
  return status;
}

static tensor_status differs(void) {
  return tn_fail(TENSOR_ERROR_TAPE, "checkpoint: the function did something else when it ran again");
}

// The pass has a tape, and that is the one that a function may pause and resume.
static tensor_status run_second(recomputation *self) {
  tn_tape *tape = tn_recording_state()->innermost, before = *tape;
  tape->pauses = 0;
  tn_autocast_state autocast = tn_autocast_now();
  tn_set_autocast(self->autocast);
  tensor_status status = run_inside(self, NULL, (tn_tensors){0});
  tn_set_autocast(autocast);
  if ((tape = tn_tape_find(before.id))) tape->pauses = before.pauses;
  TN_TRY(status);
  bool is_alike = self->twins.count == (size_t)self->entry_count && tn_recording_state()->innermost == tape && tape;
  return is_alike && self->repeated_draws == self->draws.count ? TENSOR_OK : differs();
}

// The second run has to write where the first did and nowhere else, and take no new tensor in place of an old one.
static tensor_status check_second_run(const recomputation *self) {
  const tn_tensor *stranger = NULL;
  for (size_t i = 0; i < self->strangers.count; i++) {
    const sighting *each = (sighting *)self->strangers.items + i;
    stranger = each->tensor;
    if (each->version != tn_storage_version(stranger->storage)) return differs();
  }
  for (size_t i = 0; i < self->outsiders.count; i++) {
    const outsider *each = outsider_at(self, i);
    if (each->before ? each->version == tn_storage_version(each->before->storage) : has_changed(each)) return differs();
    if (stranger && each->is_missed) return refuse_stranger(stranger);
  }
  return TENSOR_OK;
}

static tensor_status recompute(recomputation *self) {
  stage now = WAITING;
  if (!atomic_compare_exchange_strong(&self->stage, &now, SECOND_RUN))
    return now == DONE ? TENSOR_OK : refuse_stage(now);
  tensor_status status = check_outsiders(self);
  if (status != TENSOR_OK) {
    self->stage = WAITING;
    return status;
  }
  self->second_id = tn_new_serial();
  status = run_second(self) ?: check_second_run(self);
  forget_function(self);
  self->stage = status == TENSOR_OK ? DONE : FAILED;
  return status;
}

// What an earlier pass has taken of the twin is not looked at.
static bool is_twin(const tn_entry *entry, tn_entry *twin) {
  tn_lock(&twin->lock);
  bool is_same = twin->op == entry->op && twin->saved_count == entry->saved_count;
  for (int32_t i = 0; is_same && i < entry->saved_count; i++) {
    const tn_saved *own = &entry->saved[i], *other = &twin->saved[i];
    is_same = own->position == other->position && (!other->tensor || own->version == tn_fingerprint(other->tensor));
  }
  tn_unlock(&twin->lock);
  return is_same;
}

tn_entry *tn_twin_of(const tn_entry *entry) {
  if (recompute(entry->recomputation) != TENSOR_OK) return NULL;
  tn_entry *twin = twins_of(entry->recomputation)[entry->twin];
  return is_twin(entry, twin) ? twin : (differs(), NULL);
}
