// A whole run of a compiled graph, for a backend that would rather repeat its work than be asked for it again.
//
// Every run of a schedule takes the same steps, on the same shapes and in the same order. All else that a step depends
// on is in its key: the addresses of its operands on the device, and the values of those on the CPU, which are the
// numbers that change between runs. With a key that it has had before, a step asks for just what it did then.
#ifndef TENUTO_CORE_KERNELS_SCHEDULE_H
#define TENUTO_CORE_KERNELS_SCHEDULE_H

#include "core/kernels/backend.h"

typedef enum {
  TN_STEP_QUEUED,      // does nothing but give the device work
  TN_STEP_OF_NUMBERS,  // a little work on the CPU, which need not wait for the steps of the device before it
  TN_STEP_OTHER,       // a transfer, another device's work, or much of the CPU's
} tn_step_kind;

typedef struct {
  tn_step_kind kind;
  int32_t key_words;  // or 0 if no two runs are alike, as for one that draws
  int32_t first_node, node_count;
} tn_planned_step;

// What a backend keeps between runs begins with this. Only one thread uses it at a time.
typedef struct tn_schedule_state {
  void (*release)(struct tn_schedule_state *state);
} tn_schedule_state;

struct tn_schedule_call {
  tensor_device_t device;
  const tn_planned_step *steps;
  int32_t step_count;
  tn_schedule_state **state;  // NULL until the backend sets it
  void (*write_key)(const tn_schedule_call *call, int32_t step, uint64_t *key);
  tensor_status (*take_step)(const tn_schedule_call *call, int32_t step);  // calls the step's primitive
};

#endif
