// While a thread records a step of a schedule, what the step gives the device is written down and not queued. Our own
// launches are just noted. The work of a library is captured, from a stream that serves for nothing else, so the
// device's own stream stays open to other threads and libraries.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_RECORDING_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_RECORDING_H

#include "backends/cuda/runtime/kernels.h"

// A launch, or else what was captured.
typedef struct tn_command {
  struct tn_command *next;
  CUgraph captured;
  tn_listed_kernel *kernel;
  tn_launch_shape shape;
  size_t bytes;
  alignas(16) char arguments[];
} tn_command;

// For a device whose context is current. After a fork it frees only what is the host's.
void tn_free_commands(tn_command *commands);

// One serves all the steps of a schedule. They share its scratch, which no one else gets while it lives.
typedef struct tn_recorder {
  tn_gpu *gpu;
  tn_vector scratch;
  bool may_fault;  // a kernel that it has recorded
  // Launches the steps that were recorded before this one, and then `commands`.
  tensor_status (*launch)(struct tn_recorder *recorder, const tn_command *commands);

  // Of the step that is being recorded, or was last.
  tn_command *commands, **end;
  tensor_status status;
  bool is_capturing, has_captured;
  bool has_stopped;  // and so its work has been queued
} tn_recorder;

// The recorder of the step that this thread is in, or NULL.
extern _Thread_local tn_recorder *tn_recording;

// For a device that stays entered between the two. The caller takes the recorder's commands, also after a failure.
void tn_begin_recording(tn_recorder *self);
tensor_status tn_end_recording(tn_recorder *self, tensor_status status);

// Not while it is capturing, since a launch then has to take its place among the library's.
tensor_status tn_record_launch(tn_recorder *self, tn_listed_kernel *kernel, const tn_launch_shape *shape,
                               const void *arguments, size_t bytes);

// Makes a command of what has been captured, if anything has. A failure comes from tn_end_recording.
void tn_end_capture(tn_recorder *self);

// What tn_take_block and tn_return_block do while a step is recorded. The second is false for another's block.
char *tn_take_scratch(tn_recorder *self, size_t bytes);
bool tn_return_scratch(tn_recorder *self, const char *block);

void tn_free_recorder(tn_recorder *self);

#endif
