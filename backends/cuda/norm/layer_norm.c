// Layer norm and RMS norm: one launch of layer_norm.cuh each way, and one that adds up the blocks' partial gradients.
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "backends/cuda/runtime/rows.h"
#include "core/base/arithmetic.h"
#include "core/kernels/norm.h"

// As in layer_norm.cuh.
enum { X, OUTPUT, WEIGHT, BIAS, ADDEND, STATISTICS, DY = BIAS };

static const tn_row_limits plain_limits = {.packs = 4, .threads = 512};

extern const char tn_layer_norm_source[], tn_column_sums_source[];

static bool suits(const tn_fused_call *call) { return tn_rows_suit(call->inputs[TN_NORM_X], -1); }

static void list_rows(tn_rows *rows, const tn_fused_call *call, const tn_tensor *statistics) {
  const tn_tensor *const *inputs = call->inputs;
  const tn_tensor *operands[TN_ROW_OPERANDS] = {inputs[TN_NORM_X],    call->outputs[TN_NORM_X], inputs[TN_NORM_WEIGHT],
                                                inputs[TN_NORM_BIAS], inputs[TN_NORM_ADDEND],   statistics};
  tn_list_rows(rows, operands, -1);
}

static tensor_status normalise(tn_gpu *gpu, tn_rows *rows, const tn_norm_settings *settings) {
  TN_TRY(tn_stage_rows(gpu, rows, X));
  tn_pack_rows(rows, STATISTICS, false);
  tn_share_rows(rows, plain_limits);
  tn_words arguments;
  arguments.count = 0;
  tn_add_double(&arguments, settings->eps);
  tn_row_kernel kernel = {tn_layer_norm_source, "NORM", .flags = {{"IS_CENTRED", settings->is_centred}}};
  return tn_launch_rows(gpu, rows, &kernel, &arguments);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  tn_rows rows;
  list_rows(&rows, call, call->outputs[1]);
  return tn_unstage_rows(gpu, &rows, normalise(gpu, &rows, call->settings));
}

// ---- The gradients ----

// Of the weight and of the bias, where they are wanted.
typedef struct {
  const tn_tensor *results[2];
  char *partials[2];
  int64_t blocks;
} column_sums;

static tensor_status launch_gradients(tn_gpu *gpu, const tn_rows *rows, bool is_centred, const column_sums *sums) {
  tn_words arguments;
  arguments.count = 0;
  for (int i = 0; i < 2; i++) tn_add_address(&arguments, sums->partials[i]);
  tn_row_kernel kernel = {
      tn_layer_norm_source,
      "GRADIENTS",
      {{"IS_CENTRED", is_centred}, {"SUMS_WEIGHT", !!sums->results[0]}, {"SUMS_BIAS", !!sums->results[1]}},
      .splits_rows = !rows->operands[OUTPUT],
      .blocks = sums->blocks};
  return tn_launch_rows(gpu, rows, &kernel, &arguments);
}

static void write_column_sums(const void *described, tn_string *source) {
  const tn_dtype *dtypes = described;
  tn_print_prelude(source, false);
  tn_print(source, "typedef %s Real;\n#define FIRST %s\n#define SECOND %s\n%s", tn_type_names[dtypes[0]],
           tn_suffixes[dtypes[1]], tn_suffixes[dtypes[2]], tn_column_sums_source);
}

static tensor_status add_partials(tn_gpu *gpu, const column_sums *sums, tn_dtype real, int64_t columns) {
  tn_dtype dtypes[] = {real, real, real};
  int64_t words[8] = {sums->blocks, columns}, *next = words + 2, count = 0;
  for (int i = 0; i < 2; i++) {
    const tn_tensor *result = sums->results[i];
    if (!result) continue;
    dtypes[++count] = result->dtype;
    *next++ = (intptr_t)sums->partials[i];
    *next++ = (intptr_t)tn_data(result);
    *next++ = result->layout.axes[0].stride * tn_item_bytes(result->dtype);
  }
  tn_launch_shape shape = {{tn_divide_up(columns, TN_WARP), count}, .threads = TN_BLOCK_THREADS};
  return tn_launch_shaped(gpu, (tn_kernel){write_column_sums, dtypes, sizeof dtypes}, shape, words, sizeof words);
}

static tensor_status find_with_sums(tn_gpu *gpu, const tn_rows *rows, bool is_centred, column_sums *sums) {
  const tn_dtype real = tn_working_dtype(rows->operands[X]->dtype);
  sums->blocks = tn_smaller(tn_row_blocks(rows), tn_larger(gpu->multiprocessors / tn_row_chunks(rows), 1));
  const size_t each = (size_t)(sums->blocks * rows->columns * tn_item_bytes(real));
  const size_t bytes = sums->results[0] && sums->results[1] ? 2 * each : each;
  char *scratch = tn_take_block(gpu, bytes);
  if (!scratch) return tn_failure();
  sums->partials[0] = scratch;
  sums->partials[1] = scratch + bytes - each;
  tensor_status status = launch_gradients(gpu, rows, is_centred, sums);
  if (status == TENSOR_OK) status = add_partials(gpu, sums, real, rows->columns);
  tn_return_block(gpu, scratch, bytes);
  return status;
}

// Sums take several times the registers for a pack. Four packs of half floats would spill.
static void share_for_sums(tn_rows *rows) {
  tn_share_rows(rows, (tn_row_limits){.packs = 2, .threads = 512, .block = 512});
  if (!rows->form.is_wide || !rows->operands[OUTPUT] || rows->form.pack == 1 || tn_is_half(rows->operands[X]->dtype))
    return;
  tn_share_rows(rows, (tn_row_limits){.packs = 4, .threads = 512, .block = 512});
}

// A row too wide for registers takes one launch for dx, and another for the sums, in which blocks share out the
// columns.
static tensor_status find_gradients(tn_gpu *gpu, tn_rows *rows, const tn_fused_call *call) {
  const bool is_centred = ((const tn_norm_settings *)call->settings)->is_centred;
  column_sums sums = {.results = {call->outputs[TN_NORM_WEIGHT], call->outputs[TN_NORM_BIAS]}};
  const bool has_sums = sums.results[0] || sums.results[1];
  TN_TRY(tn_stage_rows(gpu, rows, X));
  TN_TRY(tn_stage_rows(gpu, rows, DY));
  tn_pack_rows(rows, STATISTICS, false);
  share_for_sums(rows);
  if (rows->operands[OUTPUT] && (!has_sums || rows->form.is_wide)) {
    tn_share_rows(rows, plain_limits);
    TN_TRY(launch_gradients(gpu, rows, is_centred, &(column_sums){0}));
    rows->operands[OUTPUT] = NULL;
    share_for_sums(rows);
  }
  return has_sums ? find_with_sums(gpu, rows, is_centred, &sums) : TENSOR_OK;
}

static tensor_status run_gradients(tn_gpu *gpu, const tn_fused_call *call) {
  tn_rows rows;
  list_rows(&rows, call, call->inputs[TN_NORM_STATISTICS]);
  return tn_unstage_rows(gpu, &rows, find_gradients(gpu, &rows, call));
}

// A wider row leaves no registers for an addend.
static bool suits_gradients(const tn_fused_call *call) {
  const tn_tensor *addend = call->inputs[TN_NORM_ADDEND];
  if (!addend) return suits(call);
  const int64_t columns = addend->layout.axes[addend->layout.rank - 1].size;
  return addend->is_row_major && columns * tn_item_bytes(addend->dtype) <= 16384;
}

const tn_cuda_kernel tn_cuda_norm = {.suits = suits, .run = run};
const tn_cuda_kernel tn_cuda_norm_gradients = {.suits = suits_gradients, .run = run_gradients};
