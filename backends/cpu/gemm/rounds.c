#include "backends/cpu/gemm/rounds.h"

#include "core/base/arithmetic.h"

// Of a worker in one round: its multiply-adds, times the bytes of each.
#define ROUND_WORK (INT64_C(1) << 35)

static _Atomic(tn_product_watcher *) products_watcher;

void tn_watch_products(tn_product_watcher *watcher) { products_watcher = watcher; }

int64_t tn_rounds_of(const tn_contraction *contraction, int workers) {
  int64_t work = tn_item_bytes(contraction->dtype) * (tn_is_complex(contraction->dtype) ? 2 : 1);
  for (int group = 0; group < TN_GROUP_COUNT; group++) {
    work = tn_saturating_multiply(work, tn_loops_count(&contraction->groups[group]));
  }
  return work < 2 * ROUND_WORK ? 1 : tn_larger(work / ROUND_WORK / workers, 1);
}

typedef struct {
  tn_task *task;
  void *context;
  int64_t first;
} round_of_tasks;

static void run_round(void *context, int64_t begin, int64_t end, int worker) {
  const round_of_tasks *self = context;
  self->task(self->context, self->first + begin, self->first + end, worker);
}

tensor_status tn_run_in_rounds(const tn_contraction *contraction, int workers, int64_t count, tn_task *task,
                               void *context) {
  tn_product_watcher *watcher = products_watcher;
  const int64_t rounds = watcher ? tn_rounds_of(contraction, workers) : 1;
  if (rounds == 1) return tn_parallel_for(workers, count, task, context), TENSOR_OK;
  const int64_t length = tn_round_up(tn_divide_up(count, rounds), workers);
  for (round_of_tasks self = {task, context, 0}; self.first < count; self.first += length) {
    TN_TRY(watcher(self.first, count));
    tn_parallel_for(workers, tn_smaller(length, count - self.first), run_round, &self);
  }
  return watcher(count, count);
}
