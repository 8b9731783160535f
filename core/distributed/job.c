#include "core/distributed/job.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/launcher.h"
#include "core/base/memory.h"
#include "core/dispatch/devices.h"

enum { TEXT_BYTES = 240 };

// What each rank tells the others before an exchange.
typedef struct {
  uint64_t digest, hint;
  enum { IS_READY, HAS_FAILED, IS_LEAVING } state;
  tensor_status status;
  char text[TEXT_BYTES];
} notice;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static tn_job job;
static const tn_host_transport *host;
static bool is_reserved;
static pid_t member;      // the process that joined, which a child of a fork is not
static notice *notices;   // one for each rank
static int32_t departed;  // 1 more than a rank that has left, or 0

// The child of a fork lacks the thread that may have held it.
static void renew_lock(void) { pthread_mutex_init(&lock, NULL); }

__attribute__((constructor)) static void guard_against_fork(void) { pthread_atfork(NULL, NULL, renew_lock); }

static bool has_known_launcher(void) {
  return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMI_RANK") || getenv("PMIX_RANK") || getenv("TENUTO_MPI_LIBRARY");
}

static tensor_status exchange(const notice *own) {
  notices[job.rank] = *own;
  TN_TRY(job.transport->gather(notices, sizeof *own));
  for (int32_t rank = job.size; rank--;) {
    if (notices[rank].state == IS_LEAVING) departed = rank + 1;
  }
  return TENSOR_OK;
}

// A process that fails leaves without a word, for which its launcher ends the job. One that is done says so, since MPI
// would have it wait for the others while they wait for it.
static void leave_at_exit(int exit_status, void *unused) {
  (void)unused;
  if (exit_status != 0 || getpid() != member || pthread_mutex_trylock(&lock) != 0) return;
  if (!is_reserved && (departed || exchange(&(notice){.state = IS_LEAVING}) == TENSOR_OK)) host->stop();
  departed = job.rank + 1;
  pthread_mutex_unlock(&lock);
}

// Each rank would train a model of its own, and all would write the same files.
static tensor_status refuse_job_of_one(const char *variable, const char *cause) {
  return tn_fail(TENSOR_ERROR_DEVICE,
                 "%s shows that a launcher started several ranks, but %s; set TENUTO_MPI_LIBRARY to the path of the "
                 "library that works with this launcher, or use mpirun",
                 variable, cause);
}

static tensor_status join(void) {
  static const char file[] = "libtenuto_mpi.so";
  tn_job joined = {.size = 1};
  const char *sign_of_others = tn_read_launch().variable;
  if (!has_known_launcher() && sign_of_others) return refuse_job_of_one(sign_of_others, "not which MPI it belongs to");
  if (has_known_launcher()) {
    tn_transport_entry *entry = (tn_transport_entry *)tn_plugin_symbol(file, "tenuto_transport");
    if (!entry) return tn_failure();
    if (!(host = entry(TN_MPI_INTERFACE, tn_take_plugin_error))) return tn_refuse_plugin(file);
    joined.transport = &host->transport;
    TN_TRY(host->start(&joined.rank, &joined.size));
    if (joined.size == 1 && sign_of_others) return refuse_job_of_one(sign_of_others, "the MPI library found no others");
    if (!(notices = tn_allocate((size_t)joined.size * sizeof *notices))) return TENSOR_ERROR_MEMORY;
    on_exit(leave_at_exit, NULL);
    member = getpid();
  }
  job = joined;
  return TENSOR_OK;
}

const tn_job *tn_job_enter(void) {
  pthread_mutex_lock(&lock);
  if (job.size || join() == TENSOR_OK) return &job;
  pthread_mutex_unlock(&lock);
  return NULL;
}

void tn_job_leave(void) { pthread_mutex_unlock(&lock); }

tensor_status tn_find_job(tn_job *found) {
  if (!tn_job_enter()) return tn_failure();
  *found = job;
  tn_job_leave();
  return TENSOR_OK;
}

void tn_job_reserve(bool reserves) { is_reserved = reserves; }

static tensor_status check_complete(void) {
  return departed ? tn_fail(TENSOR_ERROR_DEVICE, "rank %d has left the job", departed - 1) : TENSOR_OK;
}

// Every rank finds the same fault, and so gives the same message.
static tensor_status compare_notices(void) {
  for (int32_t rank = 0; rank < job.size; rank++) {
    const notice *each = &notices[rank];
    if (each->state == HAS_FAILED) return tn_fail(each->status, "rank %d failed: %s", rank, each->text);
  }
  for (int32_t rank = 1; rank < job.size; rank++) {
    const char *first = notices[0].text, *other = notices[rank].text;
    if (strcmp(first, other) != 0) {
      return tn_fail(TENSOR_ERROR_SHAPE, "the ranks disagree: rank 0 has %s, and rank %d has %s", first, rank, other);
    }
    if (notices[rank].digest != notices[0].digest) {
      return tn_fail(TENSOR_ERROR_SHAPE, "ranks 0 and %d disagree on a shape or a dtype in %s", rank, first);
    }
  }
  return TENSOR_OK;
}

tensor_status tn_job_agree(tensor_status status, tn_proposal *proposal) {
  proposal->least_hint = proposal->greatest_hint = proposal->hint;
  if (job.size == 1) return status;
  if (getpid() != member) return tn_fail(TENSOR_ERROR_DEVICE, "the child of a fork is not part of the job");
  if (is_reserved) return tn_fail(TENSOR_ERROR_BUSY, "the ranks are averaging the gradients of a backward pass");
  TN_TRY(check_complete());
  notice own = {proposal->digest, proposal->hint, status == TENSOR_OK ? IS_READY : HAS_FAILED, status, {0}};
  snprintf(own.text, sizeof own.text, "%.*s", TEXT_BYTES - 1,
           status == TENSOR_OK ? proposal->intent : tn_error_message());
  TN_TRY(exchange(&own));
  TN_TRY(status);
  TN_TRY(check_complete());
  for (const notice *each = notices; each < notices + job.size; each++) {
    if (each->hint < proposal->least_hint) proposal->least_hint = each->hint;
    if (each->hint > proposal->greatest_hint) proposal->greatest_hint = each->hint;
  }
  return compare_notices();
}
