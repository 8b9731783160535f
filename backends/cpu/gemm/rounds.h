// A long product is done in rounds, between which the calling thread may be asked whether to go on.
#ifndef TENUTO_BACKENDS_CPU_GEMM_ROUNDS_H
#define TENUTO_BACKENDS_CPU_GEMM_ROUNDS_H

#include "core/base/pool.h"
#include "core/kernels/backend.h"

// A failure stops the product, with part of it written.
typedef tensor_status tn_product_watcher(int64_t done, int64_t total);

// For all threads.
void tn_watch_products(tn_product_watcher *watcher);

// How many rounds of a tenth of a second or so it takes on that many workers.
int64_t tn_rounds_of(const tn_contraction *contraction, int workers);

// As tn_parallel_for, for the tasks of a contraction.
tensor_status tn_run_in_rounds(const tn_contraction *contraction, int workers, int64_t count, tn_task *task,
                               void *context);

#endif
