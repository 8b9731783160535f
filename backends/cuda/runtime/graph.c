#include "backends/cuda/runtime/graph.h"

#include "backends/cuda/runtime/allocator.h"

static CUgraphNode *nodes_of(const tn_cuda_graph *self) { return self->nodes.items; }

static tensor_status add_node(tn_gpu *gpu, CUgraph graph, const tn_command *command, const CUgraphNode *before,
                              CUgraphNode *node) {
  if (command->captured)
    return TN_DRIVER(cuGraphAddChildGraphNode, node, graph, before, before != NULL, command->captured);
  CUDA_KERNEL_NODE_PARAMS launch;
  TN_TRY(tn_prepare_launch(gpu, command->kernel, &command->shape, &launch));
  launch.kernelParams = (void *[]){(void *)command->arguments};
  return TN_DRIVER(cuGraphAddKernelNode, node, graph, before, before != NULL, &launch);
}

tensor_status tn_add_commands(tn_gpu *gpu, tn_cuda_graph *self, const tn_command *commands) {
  if (commands && !self->graph) TN_TRY(TN_DRIVER(cuGraphCreate, &self->graph, 0));
  for (const tn_command *command = commands; command; command = command->next) {
    CUgraphNode *node = tn_vector_push(&self->nodes, sizeof(CUgraphNode));
    if (!node) return TENSOR_ERROR_MEMORY;
    TN_TRY(TN_MAKING_ROOM(gpu, add_node(gpu, self->graph, command, node == nodes_of(self) ? NULL : node - 1, node)));
  }
  return TENSOR_OK;
}

// The driver refuses a node of the other kind, and a capture of another form.
static bool replace_node(tn_gpu *gpu, CUgraphExec runnable, CUgraphNode node, const tn_command *command) {
  if (command->captured)
    return tn_nvidia.cuGraphExecChildGraphNodeSetParams(runnable, node, command->captured) == CUDA_SUCCESS;
  CUDA_KERNEL_NODE_PARAMS launch;
  if (tn_prepare_launch(gpu, command->kernel, &command->shape, &launch) != TENSOR_OK) return false;
  launch.kernelParams = (void *[]){(void *)command->arguments};
  return tn_nvidia.cuGraphExecKernelNodeSetParams(runnable, node, &launch) == CUDA_SUCCESS;
}

bool tn_replace_commands(tn_gpu *gpu, tn_cuda_graph *self, size_t first, size_t end, const tn_command *commands) {
  for (; commands && first < end; commands = commands->next, first++) {
    if (!replace_node(gpu, self->runnable, nodes_of(self)[first], commands)) return false;
  }
  return !commands && first == end;
}

static tensor_status launch(tn_gpu *gpu, tn_cuda_graph *self) {
  if (!self->runnable) {
    CUgraphExec runnable;
    TN_TRY(TN_DRIVER(cuGraphInstantiate, &runnable, self->graph, 0));
    self->runnable = runnable;
  }
  return TN_DRIVER(cuGraphLaunch, self->runnable, gpu->own_stream);
}

tensor_status tn_launch_graph(tn_gpu *gpu, tn_cuda_graph *self) {
  return self->graph ? TN_MAKING_ROOM(gpu, launch(gpu, self)) : TENSOR_OK;
}

void tn_clear_graph(tn_cuda_graph *self) {
  if (self->runnable && !tn_is_forked()) tn_nvidia.cuGraphExecDestroy(self->runnable);
  if (self->graph && !tn_is_forked()) tn_nvidia.cuGraphDestroy(self->graph);
  tn_vector_free(&self->nodes, sizeof(CUgraphNode));
  *self = (tn_cuda_graph){0};
}
