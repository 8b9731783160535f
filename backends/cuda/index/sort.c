// Chooses how to sort.
#include "backends/cuda/index/sort.h"

#include "backends/cuda/runtime/primitives.h"
#include "core/kernels/sort.h"

// From about this many elements on, their traffic costs more than the launches.
enum { LARGE_WORK = 1 << 19 };

// A radix sort has a pass of two or three launches for each byte of a key. A merge sort has one launch for each
// doubling of a tile, and drops early what is not wanted.
static bool is_for_radix(tn_dtype dtype, int64_t count, int64_t length, int64_t wanted) {
  const int64_t bytes = tn_item_bytes(dtype), most_merges = count >= LARGE_WORK ? bytes / 3 : 3 * bytes / 2 - 1;
  return wanted > TN_TILE / 4 && length > (int64_t)TN_TILE << most_merges && length <= TN_LONGEST_RADIX_LINE;
}

tensor_status tn_sort_lines(tn_gpu *gpu, const tn_sorting *self) {
  const int64_t length = self->lines.length, count = tn_loops_count(&self->lines.nest) * length;
  if (count >= LARGE_WORK && self->wanted <= length / TN_TOPK_RATIO) return tn_topk_by_groups(gpu, self);
  return (is_for_radix(self->dtype, count, length, self->wanted) ? tn_radix_sort : tn_merge_sort)(gpu, self);
}

static void start(tn_sorting *self, const tn_tensor *input, int axis, bool descending, const tn_tensor *output) {
  tn_list_lines(&self->lines, input, axis, output);
  tn_start_sorting(self, input->dtype, descending, output->layout.axes[axis].size);
}

tensor_status tn_cuda_sort(const tn_tensor *input, int axis, bool descending, const tn_tensor *positions) {
  tn_sorting self;
  start(&self, input, axis, descending, positions);
  tn_gpu *gpu = tn_enter(tn_device(positions));
  return gpu ? tn_leave(gpu, tn_sort_lines(gpu, &self)) : tn_failure();
}

// ---- Values ----

static bool suits(const tn_fused_call *call) {
  const tn_tensor *x = call->inputs[0];
  const int64_t length = x->layout.axes[((const tn_sort_settings *)call->settings)->axis].size;
  return length <= TN_TILE || is_for_radix(x->dtype, x->layout.count, length, length);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_sort_settings *settings = call->settings;
  tn_sorting self;
  start(&self, call->inputs[0], settings->axis, settings->descending, call->outputs[0]);
  self.gives_values = true;
  return tn_sort_lines(gpu, &self);
}

const tn_cuda_kernel tn_cuda_sorted_values = {suits, run};
