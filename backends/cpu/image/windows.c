// Unfolding and folding, whose threads share out the channels, and the positions of maxima, whose threads share out
// rows.
#include "backends/cpu/image/windows_kernel.h"

#include "backends/cpu/runtime/fused.h"
#include "core/base/memory.h"
#include "core/base/pool.h"

enum { MOVE_COST = 4, TAP_COST = 16 };

static void move_channels(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const tn_fused_call *call = context;
  const tn_pool_settings *settings = call->settings;
  const bool folds = call->id == TN_FUSED_FOLD;
  const tn_tensor *x = folds ? call->outputs[0] : call->inputs[0],
                  *columns = folds ? call->inputs[0] : call->outputs[0];
  const tn_window_counts all = tn_count_windows(settings);
  for (const int64_t item = tn_item_bytes(x->dtype); begin < end; begin++) {
    tn_windows_kernels()->by_dtype[x->dtype].move(settings->axes, tn_data(x) + begin * all.positions * item,
                                                  tn_data(columns) + begin * all.taps * all.windows * item, folds);
  }
}

static tensor_status move(const tn_fused_call *call) {
  const tn_layout *from = &call->inputs[0]->layout, *to = &call->outputs[0]->layout;
  tn_parallel_for(tn_workers_for(MOVE_COST * (from->count + to->count)), from->axes[0].size * from->axes[1].size,
                  move_channels, (void *)call);
  return TENSOR_OK;
}

typedef struct {
  tn_pooled_rows rows;
  tn_dtype dtype;
} pooling;

static void pool_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pooling *self = context;
  tn_windows_kernels()->by_dtype[self->dtype].find_maxima(&self->rows, begin, end);
}

static tensor_status pool(const tn_fused_call *call) {
  const tn_pool_settings *settings = call->settings;
  const tn_pool_axis *axes = settings->axes;
  const tn_tensor *x = call->inputs[0], *y = call->outputs[0];
  const size_t bytes = (size_t)(axes[0].windows + axes[1].windows + axes[2].windows) * sizeof(tn_window);
  tn_window *windows = tn_allocate(bytes), *next = windows;
  if (!windows) return TENSOR_ERROR_MEMORY;
  const int64_t channels = tn_layout_is_row_major(&x->layout) ? 1 : x->layout.axes[1].size;
  pooling self = {{axes, {0}, channels, tn_data(x), tn_data(y), (int64_t *)tn_data(call->outputs[1])}, x->dtype};
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    self.rows.windows[axis] = next;
    for (int64_t i = 0; i < axes[axis].windows; i++) *next++ = tn_window_of(settings, axis, i);
  }
  tn_parallel_for(tn_workers_for(TAP_COST * (x->layout.count + y->layout.count)),
                  y->layout.count / axes[2].windows / channels, pool_rows, &self);
  tn_free(windows, bytes);
  return TENSOR_OK;
}

// The kernel counts positions in 32 bits.
static bool suits(const tn_fused_call *call) {
  return tn_windows_kernels()->by_dtype[call->inputs[0]->dtype].move &&
         tn_count_windows(call->settings).positions <= INT32_MAX;
}

const tn_cpu_kernel tn_cpu_unfold = {suits, move};
const tn_cpu_kernel tn_cpu_pool_indices = {suits, pool};
