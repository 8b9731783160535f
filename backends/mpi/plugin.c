// The plug-in's entry point, and the collectives behind it.
#include "core/distributed/plugin.h"

#include "backends/mpi/library.h"
#include "backends/mpi/requests.h"
#include "core/base/arithmetic.h"

enum { MOST_AT_ONCE = 1 << 27 };  // MPI counts in ints, and some count bytes inside

static tn_mpi_handle ranks;  // a communicator of its own, so that a program may use MPI beside it
static int size;
static bool started_mpi, may_use_thread;

// The program may have ended MPI itself, and any other call would then abort.
static bool has_ended(void) {
  int answer = 0;
  tn_mpi.Finalized(&answer);
  return answer;
}

static tensor_status check_running(void) {
  return has_ended() ? tn_fail(TENSOR_ERROR_DEVICE, "MPI has been finalized") : TENSOR_OK;
}

static tensor_status start(int32_t *rank, int32_t *count) {
  int is_started, provided;
  TN_TRY(tn_load_mpi(&tn_mpi));
  TN_TRY(check_running());
  TN_TRY(TN_MPI(Initialized, &is_started));
  if (!is_started) TN_TRY(TN_MPI(Init_thread, NULL, NULL, tn_mpi.thread_serialized, &provided));
  started_mpi |= !is_started;
  // A program that started MPI itself may call it while sums are under way.
  TN_TRY(TN_MPI(Query_thread, &provided));
  may_use_thread = provided > tn_mpi.thread_serialized || (started_mpi && provided == tn_mpi.thread_serialized);
  TN_TRY(TN_MPI(Comm_dup, tn_mpi.world, &ranks));
  TN_TRY(TN_MPI(Comm_set_errhandler, ranks, tn_mpi.errors_return));
  TN_TRY(TN_MPI(Comm_rank, ranks, rank));
  TN_TRY(TN_MPI(Comm_size, ranks, &size));
  *count = size;
  return TENSOR_OK;
}

static void stop(void) {
  if (started_mpi && !has_ended()) tn_mpi.Finalize();
}

static tensor_status add_up(void *values, int64_t count, tn_dtype dtype, bool waits) {
  tn_mpi_handle type = dtype == TN_F32 ? tn_mpi.float32 : dtype == TN_F64 ? tn_mpi.float64 : tn_mpi.int64;
  for (int64_t done = 0; done < count; done += MOST_AT_ONCE) {
    char *part = (char *)values + done * tn_item_bytes(dtype);
    int length = (int)tn_smaller(count - done, MOST_AT_ONCE);
    TN_TRY(waits ? TN_MPI(Allreduce, tn_mpi.in_place, part, length, type, tn_mpi.sum, ranks)
                 : tn_request_sum(part, length, type, ranks, may_use_thread));
  }
  return TENSOR_OK;
}

static tensor_status sum(void *values, int64_t count, tn_dtype dtype) { return add_up(values, count, dtype, true); }

static tensor_status start_sum(void *values, int64_t count, tn_dtype dtype) {
  return add_up(values, count, dtype, false);
}

static tensor_status broadcast(void *data, int64_t bytes, int32_t root) {
  for (int64_t done = 0; done < bytes; done += MOST_AT_ONCE) {
    TN_TRY(TN_MPI(Bcast, (char *)data + done, (int)tn_smaller(bytes - done, MOST_AT_ONCE), tn_mpi.byte, root, ranks));
  }
  return TENSOR_OK;
}

// Every exchange begins with one of these.
static tensor_status gather(void *parts, int64_t bytes_each) {
  TN_TRY(check_running());
  if (bytes_each == 0) return TENSOR_OK;
  if (bytes_each <= MOST_AT_ONCE / size) {
    return TN_MPI(Allgather, tn_mpi.in_place, 0, tn_mpi.byte, parts, (int)bytes_each, tn_mpi.byte, ranks);
  }
  for (int rank = 0; rank < size; rank++) TN_TRY(broadcast((char *)parts + rank * bytes_each, bytes_each, rank));
  return TENSOR_OK;
}

__attribute__((visibility("default"))) const tn_host_transport *tenuto_transport(uint64_t interface,
                                                                                 tn_error_sink *sink) {
  static const tn_host_transport transport = {{sum, broadcast, gather, start_sum, tn_finish_requests}, start, stop};
  if (interface != TN_MPI_INTERFACE) return NULL;
  tn_forward_errors(sink);
  return &transport;
}
