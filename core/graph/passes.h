// What turns a list of nodes into a schedule, in this order. Each pass takes time in proportion to the nodes.
#ifndef TENUTO_CORE_GRAPH_PASSES_H
#define TENUTO_CORE_GRAPH_PASSES_H

#include "core/graph/schedule.h"

// Marks as dead each node whose output nothing needs, or that computes what an earlier one has. It leaves every input's
// `until` and every buffer's `reads` set.
tensor_status tn_simplify(tn_node *const *nodes, int32_t count);

// Takes the steps that follow a convolution in a network into its kernel, where its backend has one for layers.
tensor_status tn_fuse_convolutions(tn_node *const *nodes, int32_t count, tn_arena *arena);

// Takes maps into the programs of the maps and reductions that read them, and into the contractions that they read.
tensor_status tn_fuse(tn_node *const *nodes, int32_t count, tn_arena *arena);

// Ends that pass: joins reductions and the maps around them into kernels of stages, where their backend has one.
tensor_status tn_fuse_rows(tn_node *const *nodes, int32_t count, tn_arena *arena);

// Gives each buffer and place of the schedule its slot. Given buffers and results have theirs already.
tensor_status tn_plan_memory(tn_schedule *schedule);

#endif
