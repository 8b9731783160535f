// Rope and its table, each as one launch.
#include "core/kernels/rope.h"
#include "backends/cuda/runtime/primitives.h"
#include "backends/cuda/runtime/rows.h"
#include "core/base/arithmetic.h"

enum { X, PACKED_OPERANDS = 4 };

extern const char tn_rope_source[], tn_rope_table_source[];

static bool suits(const tn_fused_call *call) { return tn_rows_suit(call->inputs[TN_ROPE_X], -1); }

static tensor_status rotate(tn_gpu *gpu, tn_rows *rows, const tn_rope_settings *settings) {
  TN_TRY(tn_stage_rows(gpu, rows, X));
  tn_pack_rows(rows, PACKED_OPERANDS, false);
  if (settings->pairs % rows->form.pack) rows->form.pack = 1;
  tn_share_rows(rows, (tn_row_limits){.packs = 2, .threads = TN_BLOCK_THREADS, .block = TN_BLOCK_THREADS});
  tn_words arguments;
  arguments.count = 0;
  tn_add_word(&arguments, settings->pairs);
  tn_add_word(&arguments, settings->is_inverse);
  tn_row_kernel kernel = {tn_rope_source, "ROPE", .flags = {{"IS_INTERLEAVED", settings->is_interleaved}}};
  return tn_launch_rows(gpu, rows, &kernel, &arguments);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_tensor *operands[TN_ROW_OPERANDS] = {call->inputs[TN_ROPE_X], call->outputs[0],
                                                call->inputs[TN_ROPE_COSINES], call->inputs[TN_ROPE_SINES]};
  tn_rows rows;
  tn_list_rows(&rows, operands, -1);
  return tn_unstage_rows(gpu, &rows, rotate(gpu, &rows, call->settings));
}

const tn_cuda_kernel tn_cuda_rope = {.suits = suits, .run = run};

// ---- The table ----

static void print_function(tn_string *source, const char *alias, int op) {
  tn_print(source, "%s#define %s %s\n", tn_op_sources[op][TN_F64].definition, alias, tn_op_sources[op][TN_F64].name);
}

static void write_table(const void *described, tn_string *source) {
  tn_print_prelude(source, true);
  print_function(source, "power", TN_OP_ID_POW);
  print_function(source, "cosine", TN_OP_ID_COS);
  print_function(source, "sine", TN_OP_ID_SIN);
  tn_print(source, "typedef %s Real;\n%s", tn_type_names[*(const tn_dtype *)described], tn_rope_table_source);
}

static tensor_status run_table(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_tensor *cosines = call->outputs[0];
  tn_words arguments;
  arguments.count = 0;
  for (int i = 0; i < 2; i++) tn_add_address(&arguments, tn_data(call->outputs[i]));
  for (int i = 0; i < 2; i++) tn_add_address(&arguments, call->inputs[i] ? tn_data(call->inputs[i]) : NULL);
  tn_add_word(&arguments, cosines->layout.count);
  tn_add_word(&arguments, cosines->layout.axes[cosines->layout.rank - 1].size);
  tn_add_double(&arguments, *(const double *)call->settings);
  return tn_launch(gpu, (tn_kernel){write_table, &cosines->dtype, sizeof cosines->dtype},
                   tn_divide_up(cosines->layout.count, TN_BLOCK_THREADS), &arguments);
}

const tn_cuda_kernel tn_cuda_rope_table = {.run = run_table};
