#ifndef TENUTO_CORE_GRAPH_STEPS_H
#define TENUTO_CORE_GRAPH_STEPS_H

#include "core/graph/schedule.h"

// How many of the `left` nodes make the next step.
int32_t tn_step_length(tn_node *const *nodes, int32_t left);

// Runs nodes until one fails, given the address of each slot of their schedule.
tensor_status tn_take_steps(tn_node *const *nodes, int32_t count, char *const *slots);

#endif
