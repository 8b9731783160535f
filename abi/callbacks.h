// What a caller's code runs in: a backward function, or the body of a compiled one.
#ifndef TENUTO_ABI_CALLBACKS_H
#define TENUTO_ABI_CALLBACKS_H

#include "abi/entry.h"

// A number for this thread. Unlike a pthread_t, it is never used again.
uint64_t tn_this_thread(void);

// A scope of its own, room for its handles, and no error at first, so that an old message is not taken for its own.
typedef struct {
  tensor_t **handles;
  size_t bytes;
  tensor_scope_t *scope;
  tn_error earlier;
} tn_frame;

// The frame has to be closed, even after a failure.
tensor_status tn_frame_open(tn_frame *frame, size_t handle_count);

// Takes the status of the work, and returns that of the whole. If all went well, the earlier error is back.
tensor_status tn_frame_close(tn_frame *frame, tensor_status status);

#endif
