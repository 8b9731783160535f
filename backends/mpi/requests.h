// Sums that are under way. Most MPIs move them on only while they are being called, so a thread asks after them.
#ifndef TENUTO_BACKENDS_MPI_REQUESTS_H
#define TENUTO_BACKENDS_MPI_REQUESTS_H

#include <stdbool.h>

#include "backends/mpi/library.h"

tensor_status tn_request_sum(void *values, int count, tn_mpi_handle type, tn_mpi_handle ranks, bool may_use_thread);

// Waits for all, and ends the thread.
tensor_status tn_finish_requests(void);

#endif
