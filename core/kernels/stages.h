// TN_FUSED_STAGES runs several elementwise programs and reductions on one row after another, so that each row is read
// from memory once. A graph makes one of a softmax or a norm that is written out. This is x / sqrt(sum(x * x)):
//
//   stage 0, a sum            multiply(input 0, input 0)
//   stage 1, for each row     sqrt(stage 0)
//   stage 2, for each element divide(input 0, stage 1), which is output 0
//
// Rows run along the last axis. The operands have one shape, except that an output with a value for each row has size 1
// there, and a run-time scalar is one int64 or float64 on the CPU. There are at most TN_MAX_OPERANDS of the others.
// The outputs are new, so a kernel may fail after it has written some.
#ifndef TENUTO_CORE_KERNELS_STAGES_H
#define TENUTO_CORE_KERNELS_STAGES_H

#include <string.h>

#include "core/kernels/fused.h"

enum { TN_MAX_STAGES = 12, TN_MAX_STAGED_INSTRUCTIONS = 128, TN_NOT_STORED = -1 };

// The `op` of a load or a run-time scalar is which input it reads, or this plus an earlier stage.
enum { TN_FIRST_STAGE = TN_MAX_FUSED_INPUTS };

typedef enum __attribute__((packed)) { TN_STAGE_ELEMENTS, TN_STAGE_ROWS, TN_STAGE_REDUCES } tn_stage_kind;

typedef struct {
  tn_stage_kind kind;
  uint8_t reduction;  // one that finds no position
  tn_dtype dtype;     // of its values
  int8_t output;
  uint16_t first, length;  // of its program, among the instructions
  int32_t cost;
} tn_stage;

typedef struct {
  int64_t columns;
  int64_t count;
  tn_stage stages[TN_MAX_STAGES];
  tn_instruction instructions[TN_MAX_STAGED_INSTRUCTIONS];  // only those in use are there
} tn_stages_settings;

// A stage's program with constants for its run-time scalars, which are float32 or float64. Its loads have no tensors.
static inline void tn_program_of_stage(tn_program *program, const tn_fused_call *call, int stage) {
  const tn_stages_settings *with = call->settings;
  program->length = with->stages[stage].length;
  program->cost = with->stages[stage].cost;
  for (int i = 0; i < program->length; i++) {
    tn_instruction *each = &program->instructions[i];
    *each = with->instructions[with->stages[stage].first + i];
    if (each->kind != TN_RUNTIME_SCALAR) continue;
    const tn_tensor *number = call->inputs[each->op];
    const int64_t *integer = number->dtype == TN_I64 ? (const void *)tn_data(number) : NULL;
    double wide = integer ? (double)*integer : *(const double *)tn_data(number);
    float narrow = integer ? (float)*integer : (float)wide;
    each->kind = TN_CONSTANT;
    memcpy(each->constant, each->dtype == TN_F32 ? (void *)&narrow : &wide, (size_t)tn_item_bytes(each->dtype));
  }
}

// The operands that are not run-time scalars, and the loops over their rows.
typedef struct {
  tn_loops nest;
  const tn_tensor *tensors[TN_MAX_OPERANDS];
  int64_t column_steps[TN_MAX_OPERANDS];  // in bytes
  int input_count;                        // they come first, in the call as here, and then the outputs
} tn_stage_rows;

static inline void tn_list_stage_rows(tn_stage_rows *rows, const tn_fused_call *call) {
  const tn_layout *shape = &call->outputs[0]->layout;
  int count = 0;
  for (int i = 0; i < TN_MAX_FUSED_INPUTS && call->inputs[i] && call->inputs[i]->layout.rank; i++)
    rows->tensors[count++] = call->inputs[i];
  rows->input_count = count;
  for (int i = 0; i < TN_MAX_FUSED_OUTPUTS && call->outputs[i]; i++) rows->tensors[count++] = call->outputs[i];
  tn_loops_start(&rows->nest, count);
  for (int axis = shape->rank; axis--;) {
    int64_t *steps = axis == shape->rank - 1 ? rows->column_steps : tn_loops_add(&rows->nest, shape->axes[axis].size);
    for (int i = 0; i < count; i++)
      steps[i] =
          tn_broadcast_stride(&rows->tensors[i]->layout, shape->rank, axis) * tn_item_bytes(rows->tensors[i]->dtype);
  }
  tn_loops_sort(&rows->nest, rows->input_count);
  tn_loops_merge(&rows->nest);
  tn_loops_pad(&rows->nest, 1);
}

// Whether each operand that has more than one row has its elements side by side, or only one of them in a row.
static inline bool tn_has_dense_rows(const tn_stage_rows *rows) {
  for (int i = 0; i < rows->nest.operands; i++) {
    int64_t step = rows->column_steps[i];
    if (step && step != tn_item_bytes(rows->tensors[i]->dtype) && rows->nest.loops[0].steps[i]) return false;
  }
  return true;
}

#endif
