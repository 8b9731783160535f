#ifndef TENUTO_CORE_GRAPH_STEPS_H
#define TENUTO_CORE_GRAPH_STEPS_H

#include "core/graph/schedule.h"

// How many of the `left` nodes make the next step.
int32_t tn_step_length(tn_node *const *nodes, int32_t left);

// Where the slots of a schedule lie in one run.
typedef struct {
  char *const *addresses;
  tn_tensor *const *given;  // which hold the first slots
  int32_t given_count;
} tn_run_memory;

// Runs nodes until one fails.
tensor_status tn_take_steps(tn_node *const *nodes, int32_t count, const tn_run_memory *memory);

#endif
