// What the plug-ins provide for a job: libtenuto_mpi.so the collectives over the host's memory, and libtenuto_cuda.so
// those over a GPU's. One thread calls them at a time.
#ifndef TENUTO_CORE_DISTRIBUTED_PLUGIN_H
#define TENUTO_CORE_DISTRIBUTED_PLUGIN_H

#include "core/base/dtype.h"
#include "core/base/error.h"

enum { TN_MPI_INTERFACE = 2, TN_GPU_JOB_ID_BYTES = 128 };

// All work in place. `dtype` is float32, float64 or int64. On a GPU they take their turn with its other work.
typedef struct {
  tensor_status (*sum)(void *values, int64_t count, tn_dtype dtype);
  tensor_status (*broadcast)(void *data, int64_t bytes, int32_t root);
  tensor_status (*gather)(void *parts, int64_t bytes_each);  // each rank's own part is there already
  // Sums that go on beside other work. Until they are finished their values are left alone, and no other collective
  // runs.
  tensor_status (*start_sum)(void *values, int64_t count, tn_dtype dtype);
  tensor_status (*finish_sums)(void);
} tn_transport;

typedef struct {
  tn_transport transport;
  tensor_status (*start)(int32_t *rank, int32_t *size);
  void (*stop)(void);
} tn_host_transport;

// The plug-in exports this as tenuto_transport. It returns NULL for another interface than its own, and otherwise has
// its errors passed to `sink`.
typedef const tn_host_transport *tn_transport_entry(uint64_t interface, tn_error_sink *sink);

// The plug-in exports one of these as tenuto_gpu_transport. It serves one GPU of each rank.
typedef struct {
  tn_transport transport;
  // Does all that needs no other rank. Rank 0 gives `id`, which it fills in for the others.
  tensor_status (*prepare)(tensor_device_t device, char *id);
  tensor_status (*join)(const char *id, int32_t rank, int32_t size);
} tn_gpu_transport;

#endif
