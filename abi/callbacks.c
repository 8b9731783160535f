#include "abi/callbacks.h"

#include "core/base/memory.h"
#include "core/base/serial.h"

uint64_t tn_this_thread(void) {
  static _Thread_local uint64_t serial;
  return serial ?: (serial = tn_new_serial());
}

tensor_status tn_frame_open(tn_frame *frame, size_t handle_count) {
  tn_error_set_aside(&frame->earlier);
  frame->bytes = handle_count * sizeof(tensor_t *);
  frame->handles = tn_allocate(frame->bytes);
  frame->scope = frame->handles ? tensor_scope_open() : NULL;
  return frame->scope ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

tensor_status tn_frame_close(tn_frame *frame, tensor_status status) {
  if (frame->scope && tensor_scope_close(frame->scope) != TENSOR_OK) status = tn_failure();
  tn_free(frame->handles, frame->bytes);
  if (status == TENSOR_OK) tn_error_restore(&frame->earlier);
  return status;
}
