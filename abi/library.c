// Entry points for the library as a whole.
#include <stdio.h>

#include "abi/entry.h"
#include "backends/cpu/runtime/processor.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/dispatch/devices.h"
#include "core/ops/random/random.h"

int32_t tensor_abi_version(void) { return TENSOR_ABI_VERSION; }

tensor_status tensor_last_status(void) { return tn_error_status(); }

const char *tensor_last_error(void) { return tn_error_message(); }

void tensor_clear_error(void) { tn_error_clear(); }

tensor_status tensor_set_error(tensor_status status, const char *message) {
  char text[TN_MESSAGE_BYTES];  // the message may be the last error's own
  snprintf(text, sizeof text, "%s", message ? message : "");
  return tn_fail(status > TENSOR_OK ? status : TENSOR_ERROR_ARGUMENT, "%s", text);
}

int32_t tensor_num_threads(void) { return tn_thread_count(); }

tensor_status tensor_set_num_threads(int32_t count) {
  if (count < 1 || count > TN_MAX_THREADS) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "set_num_threads: %d is not from 1 to %d", count, TN_MAX_THREADS);
  }
  tn_set_thread_count(count);
  return TENSOR_OK;
}

const char *tensor_instruction_set(void) { return tn_this_processor()->instruction_set; }

void tensor_manual_seed(uint64_t seed) { tn_seed_process(seed); }

void tensor_trim_memory(void) {
  if (tn_cuda_backend) tn_cuda_backend->trim();
  tn_cpu_backend.trim();
  tn_memory_trim();
}
