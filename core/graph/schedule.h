// The nodes that are left after the passes, and where each buffer lives while they run.
#ifndef TENUTO_CORE_GRAPH_SCHEDULE_H
#define TENUTO_CORE_GRAPH_SCHEDULE_H

#include "core/base/memory.h"
#include "core/graph/nodes.h"
#include "core/kernels/schedule.h"

// Memory for one buffer after another. A run is given it, allocates it for a result, or keeps it as scratch.
typedef struct {
  int64_t bytes;
  tensor_device_t device;
  int32_t next_free;
  tn_buffer *given;
  bool is_written;         // if it is given
  const tn_place *result;  // the first that lies in it
} tn_slot;

typedef struct {
  tn_place *place;
  bool is_conjugated, is_number;
} tn_result;

// All zeros is an empty one. Once it is made, any number of threads may run it at once.
typedef struct {
  tn_node **nodes;
  int32_t node_count, recorded_count, given_count;
  tensor_device_t device;  // the first other than the CPU that it writes to, if any
  tn_planned_step *steps;  // NULL unless that device's backend takes whole runs
  int32_t step_count;
  tn_vector slots;  // those that are given come first
  tn_vector results;
  tn_spin_lock lock;
  struct tn_workspace *spare_workspaces;
} tn_schedule;

static inline tn_slot *tn_slot_at(const tn_schedule *schedule, int32_t slot) {
  return (tn_slot *)schedule->slots.items + slot;
}

static inline tn_result *tn_result_at(const tn_schedule *schedule, size_t index) {
  return (tn_result *)schedule->results.items + index;
}

// A new one for the buffer, or NULL with the error set.
tn_slot *tn_add_slot(tn_schedule *schedule, tn_buffer *buffer);

// Makes a schedule, whose results are listed, of the nodes that were recorded. `buffers` is the list of all. If it
// `is_backward`, it is given those of the forward pass.
tensor_status tn_schedule_make(tn_schedule *schedule, tn_node *const *nodes, int32_t count, tn_buffer *buffers,
                               bool is_backward, tn_arena *arena);

// The bytes that it keeps between runs, or that each run allocates for results.
int64_t tn_schedule_bytes(const tn_schedule *schedule, bool of_results);

// Takes a tensor for each given slot, and gives a temporary for each result.
tensor_status tn_schedule_run(tn_schedule *schedule, tn_tensor *const *given, tn_tensor **results);

// The same with other steps, which use its buffers at the times when its own do.
tensor_status tn_schedule_run_steps(tn_schedule *schedule, tn_node *const *nodes, int32_t count,
                                    tn_tensor *const *given, tn_tensor **results);

void tn_schedule_free(tn_schedule *schedule);

#endif
