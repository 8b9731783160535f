// Gives cuDNN attention's operands as it wants them, and repairs what it makes of hidden keys.
#include <math.h>
#include <string.h>

#include "backends/cuda/attention/cudnn_graphs.h"
#include "backends/cuda/attention/methods.h"
#include "backends/cuda/cudnn/plans.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"

enum { PACK = 8, RANK = AXIS_COUNT - BATCH };

typedef struct {
  tn_cudnn_attention_description graph;
  int64_t staged_bytes[OPERAND_COUNT];  // of the dense tensor that stands for an operand, or 0 if it serves as it is
} staging;

static bool is_backward(const tn_attention_problem *problem) { return problem->arguments.operands[GRAD].data; }

static bool is_used(const tn_attention_problem *problem, int operand) {
  if (operand == MASK) return problem->dtypes.mask != TN_NO_DTYPE;
  return operand != SEEDS && operand != STATISTICS && (operand < GRAD || is_backward(problem));
}

// Only a mask may be broadcast, and not along its keys.
static tn_cudnn_layout dense_layout(const tn_attention_problem *problem, int operand) {
  const int64_t *strides = problem->arguments.operands[operand].strides;
  tn_cudnn_layout layout = {.rank = RANK};
  for (int64_t axis = COLUMNS, stride = 1; axis >= BATCH; axis--) {
    const bool is_broadcast = operand == MASK && axis != COLUMNS && !strides[axis];
    layout.sizes[axis - BATCH] = is_broadcast ? 1 : tn_attention_size(problem, operand, (int)axis);
    layout.strides[axis - BATCH] = stride;
    stride = tn_round_up(stride * layout.sizes[axis - BATCH], PACK);
  }
  return layout;
}

// Takes the operand's own strides, if cuDNN does.
static bool lies_well(const tn_attention_problem *problem, int operand, tn_cudnn_layout *layout) {
  const int64_t *strides = problem->arguments.operands[operand].strides;
  tn_cudnn_layout own = *layout;
  if (!tn_attention_has_packs(problem, operand, PACK)) return false;
  for (int axis = 0; axis < RANK; axis++) {
    if (own.sizes[axis] > 1 && (own.strides[axis] = strides[axis + BATCH]) <= 0) return false;
  }
  *layout = own;
  return true;
}

static void find_staging(const tn_attention_problem *problem, staging *self) {
  const tn_attention_arguments *arguments = &problem->arguments;
  const tn_attention_dtypes dtypes = problem->dtypes;
  *self = (staging){.graph = {.dtype = dtypes.query, .is_backward = is_backward(problem)}};
  self->graph.mask_dtype = dtypes.mask == TN_BOOL || dtypes.mask == dtypes.query ? dtypes.query : TN_F32;
  if (arguments->diagonal + 1 < arguments->keys) {
    self->graph.causality = arguments->diagonal ? TN_LOWER_RIGHT : TN_UPPER_LEFT;
  }
  for (int i = 0; i < OPERAND_COUNT; i++) {
    if (!is_used(problem, i)) continue;
    const tn_dtype dtype = i == MASK ? self->graph.mask_dtype : dtypes.query;
    tn_cudnn_layout *layout = &self->graph.layouts[i];
    *layout = dense_layout(problem, i);
    if (dtype == tn_attention_dtype(problem, i) && lies_well(problem, i, layout)) continue;
    self->staged_bytes[i] = layout->sizes[0] * layout->strides[0] * tn_item_bytes(dtype);
  }
  if (!arguments->operands[STATISTICS].data) {
    self->staged_bytes[STATISTICS] =
        3L * arguments->groups * arguments->heads * arguments->queries * (int)sizeof(float);
  }
}

static tn_cudnn_problem graph_of(const staging *self) {
  return (tn_cudnn_problem){tn_describe_cudnn_attention, &self->graph, sizeof self->graph};
}

// cuDNN's dropout would not be the seeds'.
bool tn_cudnn_attention_suits(tn_gpu *gpu, const tn_attention_problem *problem) {
  const tn_attention_arguments *arguments = &problem->arguments;
  if (!tn_is_half(problem->dtypes.query) || problem->dtypes.key != problem->dtypes.query) return false;
  if ((arguments->width | arguments->value_width) % PACK || tn_attention_size(problem, QUERY, OUTER) > 1) return false;
  if (arguments->operands[SEEDS].data || arguments->diagonal < 0 || !(arguments->scale > 0)) return false;
  staging self;
  find_staging(problem, &self);
  for (int i = RESULT; i < OPERAND_COUNT; i++) {
    if (i != GRAD && arguments->operands[i].data && self.staged_bytes[i]) return false;
  }
  return tn_cudnn_accepts(gpu, graph_of(&self));
}

// Booleans become addends.
static void write_conversion(tn_program *program, tn_dtype from, tn_dtype to) {
  tn_instruction *steps = program->instructions;
  steps[0] = (tn_instruction){.kind = TN_LOAD, .dtype = from};
  uint8_t last = 0;
  if (from == TN_BOOL) {
    steps[1] = steps[2] = (tn_instruction){.kind = TN_CONSTANT, .dtype = TN_F32, .constant = {0}};
    memcpy(steps[2].constant, &(float){-INFINITY}, sizeof(float));
    steps[last = 3] = (tn_instruction){TN_COMPUTE, TN_F32, TN_F32, {0, 1, 2}, .op = TN_OP_ID_WHERE};
  }
  steps[last + 1] = (tn_instruction){TN_CAST, to, steps[last].dtype, .operands = {last}};
  program->length = last + 1 + (from != to);
  program->cost = 0;
}

static tensor_status stage(tn_gpu *gpu, const tn_attention_problem *problem, const staging *self, int operand,
                           char *to) {
  const tn_attention_view *from = &problem->arguments.operands[operand];
  const tn_cudnn_layout *layout = &self->graph.layouts[operand];
  const tn_dtype given = tn_attention_dtype(problem, operand),
                 wanted = operand == MASK ? self->graph.mask_dtype : given;
  tn_loops nest;
  tn_loops_start(&nest, 2);
  for (int axis = RANK; axis--;) {
    int64_t *steps = tn_loops_add(&nest, layout->sizes[axis]);
    steps[0] = layout->strides[axis] * tn_item_bytes(wanted);
    steps[1] = from->strides[axis + BATCH] * tn_item_bytes(given);
  }
  tn_program program;
  write_conversion(&program, given, wanted);
  return tn_map_loops(gpu, &program, &nest, (char *[]){to, from->data});
}

static tensor_status run_staged(tn_gpu *gpu, const tn_attention_problem *problem, const staging *self, char **blocks) {
  tn_attention_problem whole = *problem;  // with the outputs that nobody wants, which the repair reads
  tn_attention_arguments *arguments = &whole.arguments;
  void *addresses[ADDRESS_COUNT] = {
      [SCALE] = &arguments->scale, [QUERY_COUNT] = &arguments->queries, [KEY_COUNT] = &arguments->keys};
  for (int i = 0; i < OPERAND_COUNT; i++) {
    tn_attention_view *view = &arguments->operands[i];
    addresses[i] = view->data;
    if (!self->staged_bytes[i]) continue;
    if (!(addresses[i] = blocks[i] = tn_take_block(gpu, (size_t)self->staged_bytes[i]))) return tn_failure();
    if (view->data) {
      TN_TRY(stage(gpu, problem, self, i, blocks[i]));
    } else {
      view->data = blocks[i];
      memcpy(view->strides + BATCH, self->graph.layouts[i].strides, RANK * sizeof *view->strides);
    }
  }
  TN_TRY(tn_cudnn_run(gpu, graph_of(self), addresses));
  if (self->graph.causality == TN_SEES_ALL && !is_used(problem, MASK)) return TENSOR_OK;
  return (is_backward(problem) ? tn_flash_backward : tn_flash_forward)(gpu, &whole, true);
}

tensor_status tn_cudnn_attention(tn_gpu *gpu, const tn_attention_problem *problem) {
  staging self;
  char *blocks[OPERAND_COUNT] = {0};
  find_staging(problem, &self);
  tensor_status status = run_staged(gpu, problem, &self, blocks);
  for (int i = 0; i < OPERAND_COUNT; i++) tn_return_block(gpu, blocks[i], (size_t)self.staged_bytes[i]);
  return status;
}
