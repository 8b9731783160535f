// One run of a schedule: it locks what it is given, finds memory for the rest, and takes the steps.
#include <string.h>

#include "core/dispatch/devices.h"
#include "core/dispatch/temporaries.h"
#include "core/graph/handover.h"
#include "core/graph/steps.h"
#include "core/tape/recording.h"

// The memory of one run. Its scratch waits in the schedule for the next.
typedef struct tn_workspace {
  struct tn_workspace *next;
  tn_schedule_state *state;  // the backend's, or NULL
  char **addresses;          // of each slot
  tn_tensor *holders[];      // of each slot that is not given
} workspace;

static size_t workspace_bytes(const tn_schedule *schedule) {
  return sizeof(workspace) + 2 * schedule->slots.count * sizeof(void *);
}

static bool is_scratch(const tn_slot *slot) { return !slot->given && !slot->result; }

static void free_workspace(const tn_schedule *schedule, workspace *space) {
  if (space->state) space->state->release(space->state);
  for (int32_t slot = 0; slot < (int32_t)schedule->slots.count; slot++) {
    if (is_scratch(tn_slot_at(schedule, slot))) tn_release(space->holders[slot]);
  }
  tn_free(space, workspace_bytes(schedule));
}

static tn_tensor *new_vector(int64_t count, tn_dtype dtype, tensor_device_t device) {
  tn_layout layout;
  layout.rank = 1;
  layout.offset = 0;
  layout.count = count;
  layout.axes[0] = (tn_axis){count, 1};
  return tn_tensor_new(&layout, dtype, device);
}

static workspace *take_workspace(tn_schedule *schedule) {
  tn_lock(&schedule->lock);
  workspace *space = schedule->spare_workspaces;
  if (space) schedule->spare_workspaces = space->next;
  tn_unlock(&schedule->lock);
  if (space) return space;

  if (!(space = tn_allocate(workspace_bytes(schedule)))) return NULL;
  memset(space, 0, workspace_bytes(schedule));
  space->addresses = (char **)(space->holders + schedule->slots.count);
  for (int32_t slot = 0; slot < (int32_t)schedule->slots.count; slot++) {
    const tn_slot *each = tn_slot_at(schedule, slot);
    if (!is_scratch(each)) continue;
    if (!(space->holders[slot] = new_vector(each->bytes, TN_U8, each->device)))
      return free_workspace(schedule, space), NULL;
    space->addresses[slot] = tn_data(space->holders[slot]);
  }
  return space;
}

static void return_workspace(tn_schedule *schedule, workspace *space) {
  tn_lock(&schedule->lock);
  space->next = schedule->spare_workspaces;
  schedule->spare_workspaces = space;
  tn_unlock(&schedule->lock);
}

// The first result in a slot owns it, if it has all of its elements.
static tensor_status allocate_results(const tn_schedule *schedule, workspace *space, tn_tensor **results) {
  for (size_t each = 0; each < schedule->results.count; each++) {
    const tn_result *result = tn_result_at(schedule, each);
    const tn_place *place = result->place;
    const tn_buffer *buffer = place->buffer;
    tn_tensor **holder = &space->holders[place->slot];
    bool is_first = tn_slot_at(schedule, place->slot)->result == place;
    bool owns = is_first && place->layout.count == buffer->count && buffer->count &&
                (place->is_row_major || !tn_layout_repeats(&place->layout));
    if (is_first) {
      *holder = tn_temporary(owns ? tn_tensor_new(&place->layout, buffer->dtype, buffer->device)
                                  : new_vector(buffer->count, buffer->dtype, buffer->device));
      if (!*holder) return tn_failure();
      space->addresses[place->slot] = (*holder)->storage->memory.data;
    }
    if (!(results[each] = owns ? *holder : tn_temporary(tn_tensor_alias(*holder, &place->layout, false))))
      return tn_failure();
    results[each]->is_conjugated = result->is_conjugated;
    results[each]->is_number = result->is_number;
    if (result->is_number) results[each]->storage->memory.read_only = true;
  }
  return TENSOR_OK;
}

// The nodes were ordered and fused as if no two buffers met.
static tensor_status check_apart(const tn_schedule *schedule, tn_tensor *const *given, int32_t slot) {
  for (int32_t other = 0; other < schedule->given_count; other++) {
    int32_t written = tn_slot_at(schedule, slot)->is_written ? slot : other;
    if (other == slot || !tn_slot_at(schedule, written)->is_written) continue;
    if (given[other]->storage != given[slot]->storage && !tn_may_overlap(given[other], given[slot])) continue;
    return tn_fail(TENSOR_ERROR_GRAPH,
                   "the graph writes to %s, so that cannot share a storage with %s, which it also uses; pass a copy",
                   tn_describe(given[written]).text, tn_describe(given[slot + other - written]).text);
  }
  return TENSOR_OK;
}

// Two slots in one storage show when they are locked. So only memory from outside is compared with all the rest, and a
// graph of many tensors does not pay for each pair.
static tensor_status begin_lock(const tn_schedule *schedule, tn_tensor *const *given, int32_t slot) {
  tn_storage *storage = given[slot]->storage;
  bool is_written = tn_slot_at(schedule, slot)->is_written;
  if (is_written && storage->memory.read_only) {
    return tn_fail(TENSOR_ERROR_READ_ONLY, "the graph writes to %s, which is read-only", tn_describe(given[slot]).text);
  }
  if (storage->memory.borrowed) TN_TRY(check_apart(schedule, given, slot));
  tensor_status status = (is_written ? tn_begin_write : tn_begin_read)(storage);
  if (status != TENSOR_OK) return check_apart(schedule, given, slot) ?: status;
  if ((status = tn_restore(given[slot])) != TENSOR_OK) (is_written ? tn_end_write : tn_end_read)(storage);
  return status;
}

static void end_locks(const tn_schedule *schedule, tn_tensor *const *given, int32_t count, bool has_run) {
  for (int32_t slot = 0; slot < count; slot++) {
    bool is_written = tn_slot_at(schedule, slot)->is_written;
    if (is_written && has_run) tn_count_write(given[slot]->storage);
    (is_written ? tn_end_write : tn_end_read)(given[slot]->storage);
  }
}

static tensor_status begin_locks(const tn_schedule *schedule, tn_tensor *const *given) {
  for (int32_t slot = 0; slot < schedule->given_count; slot++) {
    tensor_status status = begin_lock(schedule, given, slot);
    if (status == TENSOR_OK) continue;
    end_locks(schedule, given, slot, false);
    return status;
  }
  return TENSOR_OK;
}

static void abandon_effects(tn_node *const *nodes, int32_t count) {
  for (tn_node *const *node = nodes; node < nodes + count; node++) {
    if ((*node)->effect && (*node)->effect->effect->abandon) (*node)->effect->effect->abandon();
  }
}

static tensor_status run_in(const tn_schedule *schedule, tn_node *const *nodes, int32_t count, workspace *space,
                            tn_tensor *const *given, tn_tensor **results) {
  TN_TRY(allocate_results(schedule, space, results));
  TN_TRY(begin_locks(schedule, given));
  bool writes = false;
  for (int32_t slot = 0; slot < schedule->given_count; slot++) {
    writes |= tn_slot_at(schedule, slot)->is_written;
    space->addresses[slot] =
        tn_data(given[slot]) - tn_slot_at(schedule, slot)->given->origin * tn_item_bytes(given[slot]->dtype);
  }
  const tn_run_memory memory = {space->addresses, given, schedule->given_count};
  if (writes) tn_recording_state()->writers++;
  tensor_status status = nodes == schedule->nodes && schedule->steps ? tn_hand_over(schedule, &memory, &space->state)
                                                                     : tn_take_steps(nodes, count, &memory);
  if (status != TENSOR_OK) abandon_effects(nodes, count);
  if (writes) tn_recording_state()->writers--;
  end_locks(schedule, given, schedule->given_count, true);
  return status;
}

tensor_status tn_schedule_run(tn_schedule *schedule, tn_tensor *const *given, tn_tensor **results) {
  return tn_schedule_run_steps(schedule, schedule->nodes, schedule->node_count, given, results);
}

tensor_status tn_schedule_run_steps(tn_schedule *schedule, tn_node *const *nodes, int32_t count,
                                    tn_tensor *const *given, tn_tensor **results) {
  if (tn_deferral_now()) return tn_fail(TENSOR_ERROR_GRAPH, "a graph cannot run while another is built on its thread");
  workspace *space = take_workspace(schedule);
  if (!space) return tn_failure();
  tensor_status status = run_in(schedule, nodes, count, space, given, results);
  return_workspace(schedule, space);
  return status;
}

void tn_schedule_free(tn_schedule *schedule) {
  for (workspace *space; (space = schedule->spare_workspaces);) {
    schedule->spare_workspaces = space->next;
    free_workspace(schedule, space);
  }
  tn_vector_free(&schedule->slots, sizeof(tn_slot));
  tn_vector_free(&schedule->results, sizeof(tn_result));
}
