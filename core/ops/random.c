#include "core/ops/random.h"

#include "core/base/arithmetic.h"
#include "core/ops/table.h"

static _Atomic(uint64_t) current_seed, counter;

void tn_manual_seed(uint64_t seed) {
  current_seed = seed;
  counter = 0;
}

static tensor_status draw_into(tn_tensor *result, bool is_normal) {
  tn_dtype dtype = result->dtype;
  tn_tensor *drawn = result;
  if (tn_is_half(dtype)) drawn = tn_temporary(tn_tensor_new(&result->layout, TN_F32, tn_device(result)));
  if (!drawn) return TENSOR_ERROR_MEMORY;

  // A uniform half float has only the bits that it can hold, or it could round up to 1.
  int precision = is_normal ? 24 : dtype == TN_F16 ? 11 : dtype == TN_BF16 ? 8 : 24;
  uint64_t counts = (uint64_t)tn_divide_up(drawn->layout.count * tn_item_bytes(drawn->dtype), TN_BYTES_PER_COUNT);
  tn_draw draw = {is_normal, precision, current_seed, atomic_fetch_add(&counter, counts)};
  tensor_status status = tn_backend_of(tn_device(result))->random(&draw, drawn);
  if (status == TENSOR_OK && drawn != result) status = tn_copy_into(result, drawn);
  // A failed draw leaves the sequence where it was, unless another thread has drawn since.
  if (status != TENSOR_OK) atomic_compare_exchange_strong(&counter, &(uint64_t){draw.counter + counts}, draw.counter);
  return status;
}

tensor_status tn_rand_run(const tn_call *call, tn_tensor *result) {
  (void)call;
  return draw_into(result, false);
}

tensor_status tn_randn_run(const tn_call *call, tn_tensor *result) {
  (void)call;
  return draw_into(result, true);
}
