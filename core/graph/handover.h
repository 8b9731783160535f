// Hands a whole run of a schedule to its device's backend, as core/kernels/schedule.h describes.
#ifndef TENUTO_CORE_GRAPH_HANDOVER_H
#define TENUTO_CORE_GRAPH_HANDOVER_H

#include "core/graph/steps.h"

// Lists the steps of a schedule whose memory has been planned, if its backend takes whole runs.
tensor_status tn_list_steps(tn_schedule *schedule, tn_arena *arena);

// For one that has those steps, given what the backend kept of the last run.
tensor_status tn_hand_over(const tn_schedule *schedule, const tn_run_memory *memory, tn_schedule_state **state);

#endif
