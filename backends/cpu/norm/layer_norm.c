// Layer norm and RMS norm. The gradients of the weight and the bias are summed in parts that the shape decides.
#include <string.h>

#include "backends/cpu/norm/row_kernels.h"
#include "backends/cpu/runtime/fused.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"

enum { COST = 2, ROWS_OF_A_PART = 32, MOST_PARTS = 256 };

static int64_t columns_of(const tn_tensor *x) { return x->layout.axes[x->layout.rank - 1].size; }

static bool suits(const tn_fused_call *call) {
  return !call->inputs[TN_NORM_ADDEND] && columns_of(call->inputs[TN_NORM_X]) <= TN_LONGEST_ROW;
}

static tensor_status run(const tn_fused_call *call) {
  return tn_run_rows(call, (tn_row_job){tn_norm_kernels()->forward, -1, .cost = COST});
}

// The sums have a spare row after those of the parts.
static void write_total(const tn_tensor *output, char *sums, int64_t parts, tn_dtype dtype) {
  int64_t columns = output->layout.count;
  tn_block rows = tn_dense_block(sums, columns, dtype), total = tn_block_at(rows, parts, 0);
  tn_kernels()->reduce[TN_REDUCE_SUM][dtype].each_column((tn_partials){total.data, NULL}, &rows, parts, columns, 0);
  tn_block to = {tn_data(output), 0, output->layout.axes[0].stride * tn_item_bytes(output->dtype)};
  tn_convert(to, output->dtype, total, dtype, 1, columns);
}

static tensor_status run_gradients(const tn_fused_call *call) {
  const tn_tensor *x = call->inputs[TN_NORM_X], *dweight = call->outputs[TN_NORM_WEIGHT];
  const tn_tensor *dbias = call->outputs[TN_NORM_BIAS];
  tn_norm_sums sums = {.settings = *(const tn_norm_settings *)call->settings};
  tn_fused_call by_rows = *call;
  by_rows.settings = &sums;
  by_rows.outputs[TN_NORM_WEIGHT] = NULL;
  tn_row_job job = {tn_norm_kernels()->backward, -1, .cost = 2 * COST};
  if (!dweight && !dbias) return tn_run_rows(&by_rows, job);

  tn_dtype dtype = tn_working_dtype(x->dtype);
  job.parts = tn_smaller(tn_divide_up(x->layout.count / columns_of(x), ROWS_OF_A_PART), MOST_PARTS);
  size_t each = (size_t)((job.parts + 1) * columns_of(x) * tn_item_bytes(dtype));
  size_t bytes = dweight && dbias ? 2 * each : each;
  char *scratch = tn_allocate(bytes);
  if (!scratch) return TENSOR_ERROR_MEMORY;
  memset(scratch, 0, bytes);
  if (dweight) sums.weight_sums = scratch;
  if (dbias) sums.bias_sums = scratch + bytes - each;
  tensor_status status = tn_run_rows(&by_rows, job);
  if (status == TENSOR_OK && dweight) write_total(dweight, sums.weight_sums, job.parts, dtype);
  if (status == TENSOR_OK && dbias) write_total(dbias, sums.bias_sums, job.parts, dtype);
  tn_free(scratch, bytes);
  return status;
}

const tn_cpu_kernel tn_cpu_norm = {suits, run}, tn_cpu_norm_gradients = {suits, run_gradients};
