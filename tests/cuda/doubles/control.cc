#include <atomic>
#include <utility>

#include "tests/cuda/doubles/driver.h"

using namespace doubles;

static std::atomic<int64_t> counters[TN_DOUBLE_COUNTERS];

void doubles::count(tn_double_counter counter, int64_t amount) { counters[counter] += amount; }

int64_t tn_double_count(tn_double_counter counter) { return counters[counter]; }

void tn_double_fail_next_launch(int error) {
  std::lock_guard lock(driver().mutex);
  driver().next_launch_error = static_cast<CUresult>(error);
}

void tn_double_fail_next_kernel(int error) {
  std::lock_guard lock(driver().mutex);
  driver().next_kernel_error = static_cast<CUresult>(error);
}

void tn_double_invalidate_next_captures(int count) {
  std::lock_guard lock(driver().mutex);
  driver().captures_to_invalidate = count;
}

void tn_double_recover(void) {
  std::lock_guard lock(driver().mutex);
  for (CUctx_st &context : driver().contexts) {
    if (context.error != CUDA_SUCCESS) finish(&context);
    context.error = CUDA_SUCCESS;
  }
}

int64_t tn_double_set_capacity(int device, int64_t bytes) {
  std::lock_guard lock(driver().mutex);
  if (static_cast<size_t>(device) >= driver().contexts.size()) return -1;
  return static_cast<int64_t>(std::exchange(driver().contexts[device].capacity, bytes));
}
