#include "backends/cuda/attention/problem.h"

#include "core/base/arithmetic.h"

_Static_assert((int)GRAD == TN_ATTENTION_GRAD && (int)QUERY_GRAD == TN_ATTENTION_INPUTS, "the orders are the same");

enum { MAX_LINES = 1 << 28 };  // so that the kernels can count in 32 bits

static const tn_tensor *operand_of(const tn_fused_call *call, int operand) {
  if (call->id == TN_FUSED_ATTENTION_GRADIENTS) {
    return operand < QUERY_GRAD ? call->inputs[operand] : call->outputs[operand - QUERY_GRAD];
  }
  return operand < RESULT ? call->inputs[operand] : operand < GRAD ? call->outputs[operand - RESULT] : NULL;
}

static int64_t size_of(const tn_tensor *x, int axis) { return x->layout.axes[x->layout.rank - AXIS_COUNT + axis].size; }

// Of an axis of the query, or 0 for an absent operand. The statistics get a layout of their own.
static int64_t stride_of(const tn_fused_call *call, int operand, int axis) {
  const tn_tensor *x = operand == STATISTICS ? NULL : operand_of(call, operand);
  return x ? tn_broadcast_stride(&x->layout, call->inputs[QUERY]->layout.rank, axis) : 0;
}

// Fills in the strides along OUTER and BATCH, and gives their sizes.
static bool merge_batch_axes(const tn_fused_call *call, tn_attention_view *views, int64_t *sizes) {
  const tn_layout *query = &call->inputs[QUERY]->layout;
  int merged = HEADS;
  sizes[OUTER] = sizes[BATCH] = 1;
  for (int axis = query->rank - 4; axis >= 0; axis--) {
    if (query->axes[axis].size == 1) continue;
    bool continues = merged < HEADS;
    for (int i = 0; continues && i < OPERAND_COUNT; i++) {
      continues = stride_of(call, i, axis) == views[i].strides[merged] * sizes[merged];
    }
    if (!continues && merged-- == OUTER) return false;
    for (int i = 0; !continues && i < OPERAND_COUNT; i++) views[i].strides[merged] = stride_of(call, i, axis);
    sizes[merged] *= query->axes[axis].size;
  }
  return true;
}

bool tn_attention_measure(const tn_fused_call *call, tn_attention_problem *problem) {
  const tn_attention_settings *settings = call->settings;
  const tn_tensor *query = call->inputs[QUERY], *key = call->inputs[KEY], *mask = call->inputs[MASK];
  const int shift = query->layout.rank - AXIS_COUNT;
  tn_attention_arguments *self = &problem->arguments;
  *problem = (tn_attention_problem){.dtypes = {query->dtype, key->dtype, mask ? mask->dtype : TN_NO_DTYPE}};
  int64_t sizes[HEADS];
  if (!merge_batch_axes(call, self->operands, sizes)) return false;
  for (int i = 0; i < OPERAND_COUNT; i++) {
    for (int axis = HEADS; axis < AXIS_COUNT; axis++)
      self->operands[i].strides[axis] = stride_of(call, i, shift + axis);
  }
  const int64_t heads = size_of(query, HEADS), shared_heads = size_of(key, HEADS);
  const int64_t queries = size_of(query, TOKENS), keys = size_of(key, TOKENS);
  const int64_t width = size_of(key, COLUMNS), value_width = size_of(call->inputs[VALUE], COLUMNS);
  const int64_t samples = sizes[OUTER] * sizes[BATCH];
  if (samples * tn_larger(heads * queries, shared_heads * keys) > MAX_LINES) return false;
  if (tn_larger(width, value_width) > MAX_LINES) return false;
  self->groups = (int32_t)(samples * shared_heads);
  self->batch = (int32_t)sizes[BATCH];
  self->shared_heads = (int32_t)shared_heads;
  self->heads = (int32_t)(heads / shared_heads);
  self->heads_shift = (uint32_t)__builtin_ctzll((uint64_t)tn_power_of_two_for(self->heads, MAX_LINES) * MAX_LINES);
  self->heads_reciprocal = (uint32_t)tn_divide_up(1LL << self->heads_shift, self->heads);
  self->queries = (int32_t)queries;
  self->keys = (int32_t)keys;
  self->width = (int32_t)width;
  self->value_width = (int32_t)value_width;
  self->diagonal = (int32_t)settings->diagonal;
  self->threshold = (uint32_t)settings->threshold;
  for (int round = 0; round < 2; round++) self->dropout_factors[round] = tn_dropout_factors[round];
  self->scale = (float)settings->scale;
  self->gain = (float)settings->gain;
  tn_attention_lay_statistics(problem);
  return true;
}

void tn_attention_lay_statistics(tn_attention_problem *problem) {
  int64_t *strides = problem->arguments.operands[STATISTICS].strides;
  strides[COLUMNS] = 1;
  for (int axis = TOKENS; axis >= OUTER; axis--) {
    strides[axis] = strides[COLUMNS];
    strides[COLUMNS] *= tn_attention_size(problem, STATISTICS, axis);
  }
}

void tn_attention_locate(const tn_fused_call *call, tn_attention_problem *problem) {
  for (int i = 0; i < OPERAND_COUNT; i++) {
    if (operand_of(call, i)) problem->arguments.operands[i].data = tn_data(operand_of(call, i));
  }
}

int64_t tn_attention_size(const tn_attention_problem *problem, int operand, int axis) {
  const tn_attention_arguments *self = &problem->arguments;
  const bool is_key = tn_is_attention_key(operand);
  switch (axis) {
    case OUTER: return self->groups / self->shared_heads / self->batch;
    case BATCH: return self->batch;
    case HEADS: return is_key ? self->shared_heads : self->shared_heads * self->heads;
    case TOKENS: return is_key ? self->keys : self->queries;
    default:
      if (operand == MASK || operand == SEEDS) return self->keys;
      return operand <= KEY || operand == QUERY_GRAD || operand == KEY_GRAD ? self->width : self->value_width;
  }
}

tn_dtype tn_attention_dtype(const tn_attention_problem *problem, int operand) {
  if (operand == MASK) return problem->dtypes.mask;
  if (operand == SEEDS || operand == STATISTICS) return operand == SEEDS ? TN_U32 : TN_F32;
  return tn_is_attention_key(operand) ? problem->dtypes.key : problem->dtypes.query;
}

bool tn_attention_has_packs(const tn_attention_problem *problem, int operand, int pack) {
  const int64_t *strides = problem->arguments.operands[operand].strides;
  int64_t bits = tn_attention_size(problem, operand, COLUMNS);
  for (int axis = 0; axis < COLUMNS; axis++) bits |= strides[axis];
  return strides[COLUMNS] == 1 && !(bits & (pack - 1));
}

bool tn_attention_is_packed(const tn_attention_problem *problem, int operand, int pack) {
  const int64_t bytes = tn_smaller(pack * tn_item_bytes(tn_attention_dtype(problem, operand)), 16);
  return tn_attention_has_packs(problem, operand, pack) &&
         (intptr_t)problem->arguments.operands[operand].data % bytes == 0;
}

void tn_print_attention_prelude(tn_string *source, tn_attention_dtypes dtypes) {
  const bool has_addends = dtypes.mask != TN_NO_DTYPE && dtypes.mask != TN_BOOL;
  tn_print_prelude(source, true);
  tn_print(source, "#define QUERY_TYPE %s\n#define KEY_TYPE %s\n#define MASK_TYPE %s\n#define HAS_MASK %d\n",
           tn_suffixes[dtypes.query], tn_suffixes[dtypes.key], has_addends ? tn_suffixes[dtypes.mask] : "uint8_t",
           dtypes.mask != TN_NO_DTYPE);
}
