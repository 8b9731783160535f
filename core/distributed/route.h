// Which transport carries an exchange: the GPUs' own if every rank's values lie on the GPU that it serves, and
// otherwise the host's. The caller has entered the job.
#ifndef TENUTO_CORE_DISTRIBUTED_ROUTE_H
#define TENUTO_CORE_DISTRIBUTED_ROUTE_H

#include "core/dispatch/devices.h"
#include "core/distributed/job.h"

typedef struct {
  const tn_transport *transport;
  tensor_device_t device;  // where the values have to lie
  bool has_detour;         // some rank's lie elsewhere
  tn_tensor *room;         // there, for those of this rank if they lie elsewhere. The caller releases it.
} tn_route;

// Agrees on an exchange of row-major values, which are NULL after a failure. It uses the proposal's hint itself.
tensor_status tn_agree_on_route(const tn_job *job, const tn_tensor *values, tn_proposal proposal, tn_route *route);

// A reference to row-major room for such values, or NULL with the error set.
tn_tensor *tn_room_for(const tn_tensor *values, tensor_device_t device);

// Copies between such room and a GPU's values, in either direction.
static inline tensor_status tn_move_values(const tn_tensor *to, const tn_tensor *from) {
  return to->layout.count ? tn_cuda_backend->transfer(to, from) : TENSOR_OK;
}

#endif
