// cuDNN finds the pattern only with these operations, in these types.
#include "backends/cuda/attention/cudnn_graphs.h"

#include <math.h>

#include "backends/cuda/runtime/sources.h"

typedef tn_cudnn_tensor tensor;
typedef tn_cudnn_layout layout;

enum { RANK = 4, ROW_AXIS = 2, COLUMN_AXIS = 3 };

typedef struct {
  tn_cudnn_graph *graph;
  const tn_cudnn_attention_description *is;
  layout scores, rows;
  tensor query, transposed_key, scale;
} builder;

static const tensor absent;

// With the batch and the heads of the query.
static layout dense(const builder *self, int64_t rows, int64_t columns) {
  const int64_t *sizes = self->is->layouts[QUERY].sizes;
  return (layout){RANK, {sizes[0], sizes[1], rows, columns}, {sizes[1] * rows * columns, rows * columns, columns, 1}};
}

static layout transposed(layout x) {
  return (layout){
      RANK, {x.sizes[0], x.sizes[1], x.sizes[3], x.sizes[2]}, {x.strides[0], x.strides[1], x.strides[3], x.strides[2]}};
}

static tensor input(const builder *self, int operand) {
  return tn_cudnn_input(self->graph, operand, self->is->dtype, self->is->layouts[operand]);
}

static tensor transposed_input(const builder *self, int operand) {
  return tn_cudnn_input(self->graph, operand, self->is->dtype, transposed(self->is->layouts[operand]));
}

static tensor output(const builder *self, int operand) {
  return tn_cudnn_output(self->graph, operand, self->is->dtype, self->is->layouts[operand]);
}

static tensor floats(const builder *self, layout shape) { return tn_cudnn_virtual(self->graph, TN_F32, shape); }

static tensor into(const builder *self, tensor y, cudnnPointwiseMode_t mode, tensor x, tensor b) {
  return tn_cudnn_pointwise(self->graph, (tn_cudnn_formula){mode, TN_F32, .x = x, .b = b}, y);
}

static tensor typed(const builder *self, tn_dtype dtype, cudnnPointwiseMode_t mode, tensor x, tensor b) {
  tensor y = tn_cudnn_virtual(self->graph, dtype, x.layout);
  return tn_cudnn_pointwise(self->graph, (tn_cudnn_formula){mode, dtype, .x = x, .b = b}, y);
}

static tensor apply(const builder *self, cudnnPointwiseMode_t mode, tensor x, tensor b) {
  return typed(self, TN_F32, mode, x, b);
}

static tensor times(const builder *self, tensor x, tensor factor) {
  return factor.descriptor ? apply(self, CUDNN_POINTWISE_MUL, x, factor) : x;
}

static tensor transpose(const builder *self, tensor x, tn_dtype dtype) {
  return tn_cudnn_reshape(self->graph, x, tn_cudnn_virtual(self->graph, dtype, transposed(x.layout)));
}

static tensor positions(const builder *self, tensor scores, int64_t axis) {
  tensor y = tn_cudnn_virtual(self->graph, TN_I32, scores.layout);
  return tn_cudnn_pointwise(self->graph,
                            (tn_cudnn_formula){CUDNN_POINTWISE_GEN_INDEX, TN_F32, .x = scores, .axis = axis}, y);
}

static tensor hide_future(const builder *self, tensor scores) {
  if (self->is->causality == TN_SEES_ALL) return scores;
  tensor row = positions(self, scores, ROW_AXIS), column = positions(self, scores, COLUMN_AXIS);
  if (self->is->causality == TN_LOWER_RIGHT) {
    row = typed(self, TN_I32, CUDNN_POINTWISE_ADD, row, tn_cudnn_argument(self->graph, KEY_COUNT, TN_I32, RANK));
    row = typed(self, TN_I32, CUDNN_POINTWISE_SUB, row, tn_cudnn_argument(self->graph, QUERY_COUNT, TN_I32, RANK));
  }
  tensor is_seen = typed(self, TN_BOOL, CUDNN_POINTWISE_CMP_GE, row, column);
  tensor hidden = tn_cudnn_constant(self->graph, -INFINITY, RANK);
  return tn_cudnn_pointwise(self->graph,
                            (tn_cudnn_formula){CUDNN_POINTWISE_BINARY_SELECT, TN_F32, scores, hidden, is_seen, 0},
                            floats(self, scores.layout));
}

// Shared heads need nothing more than a smaller second axis of the key and the value.
static tensor biased_scores(const builder *self) {
  tensor scores = tn_cudnn_matmul(self->graph, self->query, self->transposed_key, floats(self, self->scores));
  scores = apply(self, CUDNN_POINTWISE_MUL, scores, self->scale);
  if (!self->is->layouts[MASK].rank) return scores;
  return apply(self, CUDNN_POINTWISE_ADD, scores,
               tn_cudnn_input(self->graph, MASK, self->is->mask_dtype, self->is->layouts[MASK]));
}

static bool drops(const builder *self) { return self->is->layouts[SEEDS].rank; }

static tensor number(const builder *self, int index) { return tn_cudnn_argument(self->graph, index, TN_F32, RANK); }

static void describe_forward(const builder *self) {
  tn_cudnn_graph *graph = self->graph;
  tensor scores = hide_future(self, biased_scores(self));
  tensor peaks = tn_cudnn_reduce(graph, CUDNN_REDUCE_TENSOR_MAX, scores, floats(self, self->rows));
  tensor powers = apply(self, CUDNN_POINTWISE_EXP, apply(self, CUDNN_POINTWISE_SUB, scores, peaks), absent);
  tensor totals = tn_cudnn_reduce(graph, CUDNN_REDUCE_TENSOR_ADD, powers, floats(self, self->rows));
  tensor logarithms = apply(self, CUDNN_POINTWISE_LOG, totals, absent);
  into(self, tn_cudnn_output(graph, STATISTICS, TN_F32, self->rows), CUDNN_POINTWISE_ADD, peaks, logarithms);
  tensor weights = tn_cudnn_virtual(graph, self->is->dtype, self->scores);
  if (drops(self)) {
    tensor all = apply(self, CUDNN_POINTWISE_DIV, powers, totals);
    tensor kept = apply(self, CUDNN_POINTWISE_MUL, all, input(self, SEEDS));
    into(self, weights, CUDNN_POINTWISE_MUL, kept, number(self, GAIN));
  } else {
    into(self, weights, CUDNN_POINTWISE_DIV, powers, totals);
  }
  tensor value = input(self, VALUE);
  tn_cudnn_matmul(graph, weights, value, output(self, RESULT));
}

// The transpose of `scores` times `rows`, summed over the heads that share a key.
static void gather_into_keys(const builder *self, tensor scores, tensor rows, int operand) {
  tensor flipped = transpose(self, scores, self->is->dtype), gradient = output(self, operand);
  const int64_t *sizes = gradient.layout.sizes;
  if (sizes[1] == scores.layout.sizes[1]) {
    tn_cudnn_matmul(self->graph, flipped, rows, gradient);
    return;
  }
  tensor by_head = tn_cudnn_virtual(self->graph, self->is->dtype, dense(self, sizes[ROW_AXIS], sizes[COLUMN_AXIS]));
  tn_cudnn_reduce(self->graph, CUDNN_REDUCE_TENSOR_ADD, tn_cudnn_matmul(self->graph, flipped, rows, by_head), gradient);
}

static void describe_backward(const builder *self) {
  tn_cudnn_graph *graph = self->graph;
  const int64_t queries = self->scores.sizes[ROW_AXIS];
  tensor result = input(self, RESULT), grad = input(self, GRAD);
  tensor products = floats(self, dense(self, queries, result.layout.sizes[COLUMN_AXIS]));
  into(self, products, CUDNN_POINTWISE_MUL, grad, result);
  tensor sums = tn_cudnn_reduce(graph, CUDNN_REDUCE_TENSOR_ADD, products, floats(self, self->rows));
  tensor expected = tn_cudnn_scratch(graph, TN_F32, self->rows);
  into(self, expected, CUDNN_POINTWISE_MUL, sums, number(self, KEPT_SHARE));

  tensor scores = biased_scores(self);
  scores = apply(self, CUDNN_POINTWISE_SUB, scores, tn_cudnn_input(graph, STATISTICS, TN_F32, self->rows));
  tensor weights = apply(self, CUDNN_POINTWISE_EXP, hide_future(self, scores), absent);
  tensor survivors = drops(self) ? input(self, SEEDS) : absent, gain = drops(self) ? number(self, GAIN) : absent;
  gather_into_keys(self, times(self, times(self, weights, survivors), gain), grad, VALUE_GRAD);

  tensor transposed_value = transposed_input(self, VALUE);
  tensor pulls = tn_cudnn_matmul(graph, grad, transposed_value, floats(self, self->scores));
  tensor slopes = apply(self, CUDNN_POINTWISE_SUB, times(self, pulls, survivors), expected);
  slopes = times(self, times(self, times(self, slopes, weights), gain), self->scale);
  gather_into_keys(self, slopes, self->query, KEY_GRAD);

  // Atomic additions fill this. For a fixed order, cuDNN would store all the slopes: a gigabyte for 128 heads of 2,048.
  tensor key = transpose(self, self->transposed_key, TN_F32);
  tensor wide = tn_cudnn_scratch(graph, TN_F32, dense(self, queries, self->query.layout.sizes[COLUMN_AXIS]));
  tn_cudnn_matmul(graph, slopes, key, wide);
  into(self, output(self, QUERY_GRAD), CUDNN_POINTWISE_IDENTITY, wide, absent);
  graph->refused_notes &= ~(1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
}

// All that decides the kernel, and none of the lengths.
static uint64_t family_of(const tn_cudnn_attention_description *is) {
  const layout *layouts = is->layouts;
  int64_t traits[] = {
      is->dtype,
      is->causality,
      layouts[SEEDS].rank,
      layouts[MASK].rank ? is->mask_dtype : TN_NO_DTYPE,
      (layouts[MASK].sizes[0] > 1) + 2 * (layouts[MASK].sizes[1] > 1) + 4 * (layouts[MASK].sizes[2] > 1),
      layouts[QUERY].sizes[1],
      layouts[KEY].sizes[1],
      layouts[KEY].sizes[COLUMN_AXIS],
      layouts[VALUE].sizes[COLUMN_AXIS]};
  return tn_hash(traits, sizeof traits) | 1;
}

void tn_describe_cudnn_attention(const void *description, tn_cudnn_graph *graph) {
  builder self = {graph, .is = description};
  const int64_t queries = self.is->layouts[QUERY].sizes[ROW_AXIS];
  self.scores = dense(&self, queries, self.is->layouts[KEY].sizes[ROW_AXIS]);
  self.rows = dense(&self, queries, 1);
  self.query = input(&self, QUERY);
  self.transposed_key = transposed_input(&self, KEY);
  self.scale = number(&self, SCALE);
  if (self.is->is_backward) {
    describe_backward(&self);
  } else {
    describe_forward(&self);
    graph->family = family_of(self.is);
  }
}
