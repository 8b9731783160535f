#include "backends/mpi/requests.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

// A blocking call would spin on a processor that the backward pass needs, so the thread sleeps between its calls.
enum { MOST_REQUESTS = 256, PAUSE_NANOSECONDS = 200000, TESTS_AT_ONCE = 4 };

typedef int64_t mpi_status[8];  // more room than any library's takes

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // of the next four, and of MPI
static tn_mpi_handle requests[MOST_REQUESTS];
static uint64_t oldest, next;
static int failure;
static bool has_thread;
static pthread_t thread;

static void wait_for_oldest(void) {
  mpi_status ignored;
  int code = tn_mpi.Wait(&requests[oldest++ % MOST_REQUESTS], ignored);
  failure = failure ?: code;
}

static void test_oldest(void) {
  mpi_status ignored;
  int is_done = 0, code = tn_mpi.Test(&requests[oldest % MOST_REQUESTS], &is_done, ignored);
  oldest += is_done || code;
  failure = failure ?: code;
}

static void *make_progress(void *unused) {
  pthread_mutex_lock(&lock);
  while (has_thread) {
    for (int i = 0; i < TESTS_AT_ONCE && oldest < next; i++) test_oldest();
    pthread_mutex_unlock(&lock);
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    pthread_mutex_lock(&lock);
  }
  pthread_mutex_unlock(&lock);
  return unused;
}

// Signals are the program's to handle. Without the thread the sums only take longer.
static void start_thread(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  has_thread = pthread_create(&thread, NULL, make_progress, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

tensor_status tn_request_sum(void *values, int count, tn_mpi_handle type, tn_mpi_handle ranks, bool may_use_thread) {
  pthread_mutex_lock(&lock);
  if (next - oldest == MOST_REQUESTS) wait_for_oldest();
  tensor_status status =
      TN_MPI(Iallreduce, tn_mpi.in_place, values, count, type, tn_mpi.sum, ranks, &requests[next % MOST_REQUESTS]);
  next += status == TENSOR_OK;
  if (may_use_thread && !has_thread) start_thread();
  pthread_mutex_unlock(&lock);
  return status;
}

tensor_status tn_finish_requests(void) {
  pthread_mutex_lock(&lock);
  const bool had_thread = has_thread;
  has_thread = false;
  while (oldest < next) wait_for_oldest();
  const int code = failure;
  failure = 0;
  pthread_mutex_unlock(&lock);
  if (had_thread) pthread_join(thread, NULL);
  return tn_mpi_status("Iallreduce", code);
}
