#include "core/models/progress.h"

#include <time.h>

#include "core/tensor/deferral.h"

// Python has to take its lock for each report, which can cost a time slice.
enum { QUIET_MILLISECONDS = 50 };

static _Thread_local struct {
  tensor_progress_function function;
  void *context;
  int64_t next_report;
  bool is_reporting;
} watcher;

static int64_t milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void tn_set_progress(tensor_progress_function function, void *context) {
  watcher.function = function;
  watcher.context = context;
}

tensor_status tn_report_progress(const char *task, int64_t done, int64_t total) {
  if (!watcher.function || watcher.is_reporting) return TENSOR_OK;
  if (done > 0 && done < total && milliseconds() < watcher.next_report) return TENSOR_OK;
  tn_error earlier;
  tn_error_set_aside(&earlier);
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  watcher.is_reporting = true;
  bool goes_on = watcher.function(watcher.context, task, done, total);
  watcher.is_reporting = false;
  tn_exchange_deferral(deferral);
  tn_error_restore(&earlier);
  watcher.next_report = milliseconds() + QUIET_MILLISECONDS;
  return goes_on ? TENSOR_OK : tn_fail(TENSOR_ERROR_CANCELLED, "it was cancelled");
}
