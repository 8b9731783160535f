#include "backends/cuda/runtime/recording.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cuda/runtime/allocator.h"

_Thread_local tn_recorder *tn_recording;

// ---- Commands ----

static tn_command *add_command(tn_recorder *self, size_t bytes) {
  tn_command *command = tn_allocate(sizeof *command + bytes);
  if (!command) return NULL;
  *command = (tn_command){.bytes = bytes};
  *self->end = command;
  self->end = &command->next;
  return command;
}

void tn_free_commands(tn_command *commands) {
  for (tn_command *command; (command = commands);) {
    commands = command->next;
    if (command->captured && !tn_is_forked()) tn_nvidia.cuGraphDestroy(command->captured);
    tn_free(command, sizeof *command + command->bytes);
  }
}

tensor_status tn_record_launch(tn_recorder *self, tn_listed_kernel *kernel, const tn_launch_shape *shape,
                               const void *arguments, size_t bytes) {
  tn_command *command = add_command(self, bytes);
  if (!command) return TENSOR_ERROR_MEMORY;
  command->kernel = kernel;
  command->shape = *shape;
  memcpy(command->arguments, arguments, bytes);
  tn_want_kernel(self->gpu, kernel);
  return TENSOR_OK;
}

// ---- Captures ----

// The relaxed mode lets a step allocate, and leaves other threads free to.
static bool begin_capture(tn_gpu *gpu) {
  if (!gpu->capturing_stream && tn_nvidia.cuStreamCreate(&gpu->capturing_stream, CU_STREAM_NON_BLOCKING)) return false;
  return tn_nvidia.cuStreamBeginCapture(gpu->capturing_stream, CU_STREAM_CAPTURE_MODE_RELAXED) == CUDA_SUCCESS;
}

CUstream tn_stream(tn_gpu *gpu) {
  tn_recorder *self = tn_recording;
  if (self && !self->is_capturing && !(self->is_capturing = begin_capture(gpu))) tn_stop_recording();
  return tn_recording ? gpu->capturing_stream : gpu->own_stream;
}

// A library that was given no workspace captures allocations, and a graph that has those cannot lie in another.
static tensor_status check_nodes(CUgraph graph, size_t count) {
  CUgraphNode *nodes = tn_allocate(count * sizeof(CUgraphNode));
  if (!nodes) return TENSOR_ERROR_MEMORY;
  tensor_status status = TN_DRIVER(cuGraphGetNodes, graph, nodes, &(size_t){count});
  for (size_t i = 0; i < count && status == TENSOR_OK; i++) {
    CUgraphNodeType type;
    status = TN_DRIVER(cuGraphNodeGetType, nodes[i], &type);
    if (status == TENSOR_OK && (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE))
      status = tn_fail(TENSOR_ERROR_DEVICE, "a library allocates in a capture");
  }
  tn_free(nodes, count * sizeof(CUgraphNode));
  return status;
}

static tensor_status keep_capture(tn_recorder *self) {
  CUgraph graph;
  size_t count = 0;
  TN_TRY(TN_DRIVER(cuStreamEndCapture, self->gpu->capturing_stream, &graph));
  tensor_status status = TN_DRIVER(cuGraphGetNodes, graph, NULL, &count);
  if (status == TENSOR_OK && count) status = check_nodes(graph, count);
  if (status == TENSOR_OK && count) {
    tn_command *command = add_command(self, 0);
    if (command) return command->captured = graph, self->has_captured = true, TENSOR_OK;
    status = TENSOR_ERROR_MEMORY;
  }
  tn_nvidia.cuGraphDestroy(graph);
  return status;
}

void tn_end_capture(tn_recorder *self) {
  if (!self->is_capturing) return;
  self->is_capturing = false;
  tensor_status status = keep_capture(self);
  self->status = self->status ?: status;
}

// ---- Scratch ----

typedef struct {
  char *address;
  size_t bytes;
  bool is_taken;
} scratch_block;

char *tn_take_scratch(tn_recorder *self, size_t bytes) {
  scratch_block *blocks = self->scratch.items, *best = NULL;
  for (size_t i = 0; i < self->scratch.count; i++) {
    if (!blocks[i].is_taken && blocks[i].bytes >= bytes && (!best || blocks[i].bytes < best->bytes)) best = &blocks[i];
  }
  if (best) return best->is_taken = true, best->address;
  scratch_block *added = tn_vector_push(&self->scratch, sizeof *added);
  if (!added) return NULL;
  *added = (scratch_block){tn_take_lasting_block(self->gpu, bytes), bytes, true};
  if (!added->address) self->scratch.count--;
  return added->address;
}

bool tn_return_scratch(tn_recorder *self, const char *block) {
  scratch_block *blocks = self->scratch.items;
  for (size_t i = 0; i < self->scratch.count; i++) {
    if (blocks[i].address == block) return blocks[i].is_taken = false, true;
  }
  return false;
}

// A block that a step kept, or gave back after it had stopped, is no longer the recorder's, though steps that were
// recorded earlier may use it.
static void disown_taken_scratch(tn_recorder *self) {
  scratch_block *blocks = self->scratch.items;
  for (size_t i = self->scratch.count; i--;) {
    if (!blocks[i].is_taken) continue;
    blocks[i] = blocks[--self->scratch.count];
    self->gpu->graph_epoch++;
  }
}

void tn_free_recorder(tn_recorder *self) {
  const scratch_block *blocks = self->scratch.items;
  for (size_t i = 0; i < self->scratch.count; i++)
    tn_return_lasting_block(self->gpu, blocks[i].address, blocks[i].bytes);
  tn_vector_free(&self->scratch, sizeof *blocks);
}

// ---- A step ----

void tn_begin_recording(tn_recorder *self) {
  self->commands = NULL;
  self->end = &self->commands;
  self->status = TENSOR_OK;
  self->has_captured = self->has_stopped = false;
  tn_recording = self;
}

tensor_status tn_end_recording(tn_recorder *self, tensor_status status) {
  tn_end_capture(self);
  tn_recording = NULL;
  disown_taken_scratch(self);
  return status ?: self->status;
}

void tn_stop_recording(void) {
  tn_recorder *self = tn_recording;
  if (!self) return;
  tn_end_capture(self);
  tn_recording = NULL;
  self->has_stopped = true;
  self->status = self->status ?: self->launch(self, self->commands);
}

void tn_forget_graphs(tn_gpu *gpu) {
  if (tn_recording) tn_recording->status = tn_recording->status ?: tn_recording->launch(tn_recording, NULL);
  gpu->graph_epoch++;
}
