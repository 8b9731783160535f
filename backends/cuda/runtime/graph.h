// A CUDA graph that runs commands one after another. All of this is for a device whose context is current.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_GRAPH_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_GRAPH_H

#include "backends/cuda/runtime/recording.h"

// All zeros is an empty one.
typedef struct {
  CUgraph graph;
  CUgraphExec runnable;  // made by the first launch, after which no command can be added
  tn_vector nodes;       // one for each command
} tn_cuda_graph;

tensor_status tn_add_commands(tn_gpu *gpu, tn_cuda_graph *self, const tn_command *commands);

// Has later launches run these commands in place of the nodes from `first` up to `end`. If they are not alike enough
// for that, it returns false, and the graph has to be made again.
bool tn_replace_commands(tn_gpu *gpu, tn_cuda_graph *self, size_t first, size_t end, const tn_command *commands);

tensor_status tn_launch_graph(tn_gpu *gpu, tn_cuda_graph *self);

// Empties it. Launches that have been queued still run.
void tn_clear_graph(tn_cuda_graph *self);

#endif
