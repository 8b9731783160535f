// Gives cuDNN attention's operands as it wants them, and repairs what it makes of hidden keys.
#include <math.h>
#include <string.h>

#include "backends/cuda/attention/cudnn_graphs.h"
#include "backends/cuda/attention/methods.h"
#include "backends/cuda/cudnn/plans.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"

extern const char tn_survivors_source[];

enum { PACK = 8, RANK = AXIS_COUNT - BATCH, DROPOUT_STRIP = 8 };

// cuDNN's own dropout would not be that of the seeds, so it gets a stored one. That is made for as many samples at a
// time as fit in the first of these, or for one that fits in the second.
enum { USUAL_DROPOUT_BYTES = 1 << 28, MAX_DROPOUT_BYTES = 1 << 30 };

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

static int64_t dropout_bytes_of_sample(const tn_attention_arguments *self) {
  return 2L * self->shared_heads * self->heads * self->queries * tn_round_up(self->keys, PACK);
}

// The problem of as many samples as cuDNN gets at a time. They divide the batch, so that one plan serves.
static tn_attention_problem first_part(const tn_attention_problem *problem) {
  tn_attention_problem part = *problem;
  tn_attention_arguments *self = &part.arguments;
  if (!self->operands[SEEDS].data) return part;
  self->batch = (int32_t)tn_larger(tn_smaller(USUAL_DROPOUT_BYTES / dropout_bytes_of_sample(self), self->batch), 1);
  while (problem->arguments.batch % self->batch) self->batch--;
  self->groups = self->batch * self->shared_heads;
  return part;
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
  if (arguments->operands[SEEDS].data) {
    self->graph.layouts[SEEDS] = dense_layout(problem, SEEDS);
    self->staged_bytes[SEEDS] = arguments->batch * dropout_bytes_of_sample(arguments);
  }
  if (!arguments->operands[STATISTICS].data) {
    self->staged_bytes[STATISTICS] =
        3L * arguments->groups * arguments->heads * arguments->queries * (int)sizeof(float);
  }
}

static tn_cudnn_problem graph_of(const staging *self) {
  return (tn_cudnn_problem){tn_describe_cudnn_attention, &self->graph, sizeof self->graph};
}

bool tn_cudnn_attention_suits(tn_gpu *gpu, const tn_attention_problem *problem) {
  const tn_attention_arguments *arguments = &problem->arguments;
  if (!tn_is_half(problem->dtypes.query) || problem->dtypes.key != problem->dtypes.query) return false;
  if ((arguments->width | arguments->value_width) % PACK || tn_attention_size(problem, QUERY, OUTER) > 1) return false;
  if (arguments->diagonal < 0 || !(arguments->scale > 0) || arguments->gain == 0) return false;
  const tn_attention_problem part = first_part(problem);
  staging self;
  find_staging(&part, &self);
  if (self.staged_bytes[SEEDS] > MAX_DROPOUT_BYTES) return false;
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

static void write_dropout(const void *dtypes, tn_string *source) {
  tn_print_attention_prelude(source, *(const tn_attention_dtypes *)dtypes);
  tn_print(source, "constexpr int PACK = %d, STRIP = %d;\n%s", PACK, DROPOUT_STRIP, tn_survivors_source);
}

static tensor_status store_dropout(tn_gpu *gpu, const tn_attention_problem *problem, char *to) {
  const tn_attention_dtypes dtypes = {problem->dtypes.query, problem->dtypes.key, TN_NO_DTYPE};
  tn_attention_arguments self = problem->arguments;
  self.scratch = (float *)to;
  const int64_t items =
      tn_divide_up(self.queries, DROPOUT_STRIP) * tn_divide_up(self.keys, PACK) * self.groups * self.heads;
  const tn_launch_shape shape = {{tn_divide_up(items, TN_BLOCK_THREADS)}, TN_BLOCK_THREADS, 0};
  return tn_launch_shaped(gpu, (tn_kernel){write_dropout, &dtypes, sizeof dtypes}, shape, &self, sizeof self);
}

static tensor_status run_staged(tn_gpu *gpu, const tn_attention_problem *problem, const staging *self, char **blocks) {
  tn_attention_problem whole = *problem;  // with the outputs that nobody wants, which the repair reads
  tn_attention_arguments *arguments = &whole.arguments;
  float kept_share = 1 / arguments->gain;
  void *addresses[ADDRESS_COUNT] = {[SCALE] = &arguments->scale,
                                    [GAIN] = &arguments->gain,
                                    [KEPT_SHARE] = &kept_share,
                                    [QUERY_COUNT] = &arguments->queries,
                                    [KEY_COUNT] = &arguments->keys};
  for (int i = 0; i < OPERAND_COUNT; i++) {
    tn_attention_view *view = &arguments->operands[i];
    addresses[i] = blocks[i] ? blocks[i] : view->data;
    if (!blocks[i]) continue;
    if (view->data) {
      TN_TRY(i == SEEDS ? store_dropout(gpu, problem, blocks[i]) : stage(gpu, problem, self, i, blocks[i]));
    } else if (i == STATISTICS) {
      view->data = blocks[i];
      tn_attention_lay_statistics(&whole);
    } else {
      view->data = blocks[i];
      memcpy(view->strides + BATCH, self->graph.layouts[i].strides, RANK * sizeof *view->strides);
    }
  }
  TN_TRY(tn_cudnn_run(gpu, graph_of(self), addresses));
  if (self->graph.causality == TN_SEES_ALL && !is_used(problem, MASK)) return TENSOR_OK;
  return (is_backward(problem) ? tn_flash_backward : tn_flash_forward)(gpu, &whole, true);
}

static void advance(tn_attention_problem *part) {
  for (int i = 0; i < OPERAND_COUNT; i++) {
    tn_attention_view *view = &part->arguments.operands[i];
    if (view->data)
      view->data += part->arguments.batch * view->strides[BATCH] * tn_item_bytes(tn_attention_dtype(part, i));
  }
}

tensor_status tn_cudnn_attention(tn_gpu *gpu, const tn_attention_problem *problem) {
  tn_attention_problem part = first_part(problem);
  staging self;
  char *blocks[OPERAND_COUNT] = {0};
  tensor_status status = TENSOR_OK;
  find_staging(&part, &self);
  for (int i = 0; i < OPERAND_COUNT && status == TENSOR_OK; i++) {
    if (self.staged_bytes[i] && !(blocks[i] = tn_take_block(gpu, (size_t)self.staged_bytes[i]))) status = tn_failure();
  }
  for (int done = 0; done < problem->arguments.batch && status == TENSOR_OK; done += part.arguments.batch) {
    if (done) advance(&part);
    status = run_staged(gpu, &part, &self, blocks);
  }
  for (int i = 0; i < OPERAND_COUNT; i++) tn_return_block(gpu, blocks[i], (size_t)self.staged_bytes[i]);
  return status;
}
