// An optimizer's step, in one pass over memory. It cannot fail.
#include "backends/cpu/optim/update_kernel.h"

#include <string.h>

#include "backends/cpu/runtime/fused.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/scalar/coefficients.h"

enum { BLOCK_ITEMS = 1024, COST = 8 };  // the cost is an element's, for tn_workers_for

// One parameter's step.
typedef struct {
  const tn_fused_call *call;
  double coefficients[TN_COEFFICIENT_COUNT];
} job;

static bool suits(const tn_fused_call *call) {
  return tn_same_strides(&call->inputs[0]->layout, &call->outputs[TN_SLOT_PARAMETER]->layout);
}

static tn_optimizer_kind kind_of(const tn_fused_call *call) { return *(const tn_optimizer_kind *)call->settings; }

static int64_t count_of(const tn_fused_call *call) { return call->inputs[0]->layout.count; }

static void *element_of(const tn_tensor *x, int64_t index) {
  return x ? tn_data(x) + index * tn_item_bytes(x->dtype) : NULL;
}

static void refresh_master(float *master, const uint16_t *halves, tn_dtype dtype, int64_t count) {
  alignas(TN_CACHE_LINE) uint16_t rounded[BLOCK_ITEMS];
  tn_kernels()->casts[TN_F32][dtype](count, rounded, master, NULL, NULL);
  if (memcmp(rounded, halves, (size_t)count * sizeof *halves) == 0) return;
  alignas(TN_CACHE_LINE) float wide[BLOCK_ITEMS];
  tn_kernels()->casts[dtype][TN_F32](count, wide, halves, NULL, NULL);
  for (int64_t i = 0; i < count; i++) master[i] = rounded[i] == halves[i] ? master[i] : wide[i];
}

static void update_halves(const tn_fused_call *call, const double *coefficients, const void *gradients, void **slots,
                          int64_t count) {
  alignas(TN_CACHE_LINE) float wide[BLOCK_ITEMS];
  const tn_dtype dtype = call->inputs[0]->dtype;
  void *halves = slots[TN_SLOT_PARAMETER], *master = slots[TN_SLOT_PARAMETER] = slots[TN_SLOT_MASTER];
  refresh_master(master, halves, dtype, count);
  tn_kernels()->casts[dtype][TN_F32](count, wide, gradients, NULL, NULL);
  tn_update_kernels()->by_dtype[TN_F32](kind_of(call), coefficients, wide, slots, count);
  tn_kernels()->casts[TN_F32][dtype](count, halves, master, NULL, NULL);
}

static void run_blocks(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const tn_fused_call *call = ((const job *)context)->call;
  const tn_tensor *gradient = call->inputs[0];
  const double *coefficients = ((const job *)context)->coefficients;
  const int64_t last = tn_smaller(end * BLOCK_ITEMS, gradient->layout.count);
  for (int64_t first = begin * BLOCK_ITEMS, count; first < last; first += count) {
    void *slots[TN_SLOT_COUNT], *gradients = element_of(gradient, first);
    for (int slot = 0; slot < TN_SLOT_COUNT; slot++) slots[slot] = element_of(call->outputs[slot], first);
    if (tn_is_half(gradient->dtype)) {
      update_halves(call, coefficients, gradients, slots, count = tn_smaller(last - first, BLOCK_ITEMS));
    } else {
      tn_update_kernels()->by_dtype[gradient->dtype](kind_of(call), coefficients, gradients, slots,
                                                     count = last - first);
    }
  }
}

static void update(const tn_fused_call *call, bool has_threads) {
  job self;
  self.call = call;
  int64_t *steps = (int64_t *)tn_data(call->outputs[TN_STEPS_OUTPUT]);
  *steps = tn_find_coefficients(kind_of(call), (const double *)tn_data(call->inputs[1]), *steps, self.coefficients);
  const int64_t blocks = tn_divide_up(count_of(call), BLOCK_ITEMS);
  has_threads ? tn_parallel_for(tn_workers_for(count_of(call) * COST), blocks, run_blocks, &self)
              : run_blocks(&self, 0, blocks, 0);
}

typedef struct {
  const tn_fused_call *calls;
  int64_t largest;  // of the parameters that one thread takes whole
} batch;

static void update_whole(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const batch *self = context;
  for (const tn_fused_call *call = self->calls + begin; call < self->calls + end; call++) {
    if (count_of(call) <= self->largest) update(call, false);
  }
}

// Threads take whole parameters, but for those so large that one thread would hold up the rest.
static tensor_status run(const tn_fused_call *calls) {
  if (calls->inputs[2] && *tn_data(calls->inputs[2])) return TENSOR_OK;
  const tn_fused_call *end = calls + calls->more + 1;
  int64_t total = 0, shared = 0;
  for (const tn_fused_call *call = calls; call < end; call++) total += count_of(call);
  batch self = {calls, total / 4 / tn_thread_count()};
  for (const tn_fused_call *call = calls; call < end; call++) {
    if (count_of(call) <= self.largest) {
      shared += count_of(call);
    } else {
      update(call, true);
    }
  }
  if (shared) tn_parallel_for(tn_workers_for(shared * COST), end - calls, update_whole, &self);
  return TENSOR_OK;
}

const tn_cpu_kernel tn_cpu_update = {suits, run};
