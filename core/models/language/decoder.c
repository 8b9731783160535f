// One pass through the layers. The tokens of several sequences are the rows of one matrix, and only attention tells
// them apart. A pass of one token is a graph, whose positions and cache are inputs.
#include "core/models/language/decoder.h"

#include <math.h>

#include "core/base/arithmetic.h"
#include "core/dispatch/program.h"
#include "core/graph/trace.h"
#include "core/kernels/rope.h"

enum { IDS, POSITIONS, FIRST_STATE };  // the inputs of the graph

typedef struct {
  const tn_decoder *model;
  const tn_segment *segments;
  int count;
  tn_tensor *positions;
  tn_tensor *cosines[TN_REACHES], *sines[TN_REACHES];
  // Only in a graph.
  tn_tensor *const *states;
  tn_tensor *masks[TN_REACHES];
} pass;

// ---- Parts ----

static tn_tensor *captured(tn_tensor *weight) {
  return weight != &tn_absent && tn_trace_now() ? tn_stand_in_for(tn_trace_now(), weight) : weight;
}

static tn_tensor *linear(const tn_decoder_layer *layer, tn_part part, tn_tensor *x) {
  return tn_linear(x, captured(layer->parts[part].weight), captured(layer->parts[part].bias));
}

// Where the layer has no such norm, it is x.
static tn_tensor *normed(const tn_decoder *model, const tn_decoder_layer *layer, tn_part part, tn_tensor *x) {
  tn_linear_layer norm = layer->parts[part];
  if (!norm.weight) return x;
  int64_t width = tn_size(norm.weight, 0);
  if (model->family == TN_GPT2)
    return tn_layer_norm(x, TN_LIST(width), captured(norm.weight), captured(norm.bias), model->epsilon);
  return tn_rms_norm(x, TN_LIST(width), captured(norm.weight), tn_real_number(model->epsilon));
}

static tn_tensor *rows_of(tn_tensor *table, tn_tensor *ids) {
  return tn_converted(tn_take(captured(table), ids, 0), TN_F32, tn_device(table));
}

static tn_tensor *embedded(const pass *self, tn_tensor *ids) {
  const tn_decoder *model = self->model;
  tn_tensor *x = rows_of(model->ends.parts[TN_PART_TOKENS].weight, ids);
  if (model->family == TN_GEMMA3) return tn_multiply(x, tn_real_number(sqrt(model->width)));
  return model->family == TN_GPT2 ? tn_add(x, rows_of(model->ends.parts[TN_PART_POSITIONS].weight, self->positions))
                                  : x;
}

static tn_tensor *fed_forward(const tn_decoder *model, const tn_decoder_layer *layer, tn_tensor *x) {
  tn_tensor *up = linear(layer, TN_PART_UP, x);
  if (model->family == TN_GPT2) return linear(layer, TN_PART_DOWN, tn_gelu_tanh(up));
  tn_builder builder;
  tn_program_start(&builder);
  tn_value gate = tn_program_input(&builder, linear(layer, TN_PART_GATE, x));
  const tn_op *activation = &tn_ops[model->family == TN_GEMMA3 ? TN_OP_ID_GELU_TANH : TN_OP_ID_SILU];
  tn_value factors[] = {tn_program_apply(&builder, activation, &gate), tn_program_input(&builder, up)};
  tn_value product = tn_program_apply(&builder, &tn_ops[TN_OP_ID_MULTIPLY], factors);
  return up && tn_apply_program(&builder, product, up) == TENSOR_OK ? linear(layer, TN_PART_DOWN, up) : NULL;
}

// ---- Attention ----

// The query, the key or the value, as [tokens, heads, width]. `joined` has all three, or is absent.
static tn_tensor *projected(const pass *self, const tn_decoder_layer *layer, tn_part part, tn_tensor *x,
                            tn_tensor *joined) {
  const tn_decoder *model = self->model;
  int64_t start = (int64_t)(part - TN_PART_QUERY) * model->width;
  x = joined == &tn_absent ? linear(layer, part, x) : tn_range(joined, 1, start, start + model->width);
  x = tn_view(x, TN_LIST(-1, part == TN_PART_QUERY ? model->heads : model->key_heads, model->head_width));
  if (part == TN_PART_VALUE || !model->rope_width) return x;
  x = normed(model, layer, part == TN_PART_QUERY ? TN_PART_QUERY_NORM : TN_PART_KEY_NORM, x);
  tn_rope_settings settings = {model->rope_width / 2, model->interleaves_rope, false};
  return tn_rope(x, self->cosines[layer->reach], self->sines[layer->reach], &settings);
}

// The keys or the values of a segment's layer.
static tn_tensor *state_of(const pass *self, int segment, int index) {
  return self->states ? self->states[index] : self->segments[segment].cache->states[index];
}

static tensor_status remember(const pass *self, int index, tn_tensor *rows) {
  if (self->states) {
    tn_tensor *by_position = tn_transpose(self->states[index], 0, 1);
    return tn_index_put_into(by_position, by_position, TN_LIST(TENSOR_INDEX_ARRAY, 0, 0, 0),
                             (tn_tensors){&self->positions, 1}, rows, false);
  }
  for (int64_t i = 0, row = 0; i < self->count; row += self->segments[i++].count) {
    int64_t start = self->segments[i].cache->length, count = self->segments[i].count;
    tn_tensor *room = tn_range(state_of(self, (int)i, index), 1, start, start + count);
    TN_TRY(tn_copy_into(room, tn_transpose(tn_range(rows, 0, row, row + count), 0, 1)));
  }
  return TENSOR_OK;
}

// Which of the first `keys` each position sees, as [positions, keys].
static tn_tensor *mask_of(const tn_decoder *model, tn_layer_reach reach, tn_tensor *positions, int64_t keys) {
  tn_tensor *own = tn_expand_dims(positions, TN_LIST(1)), *others = tn_counting(keys, model->device);
  tn_tensor *is_earlier = tn_less_equal(others, own);
  if (reach == TN_SEES_ALL) return is_earlier;
  return tn_logical_and(is_earlier, tn_greater(others, tn_subtract(own, tn_integer(model->window))));
}

// A graph's shapes are fixed, so it is given the whole cache and a mask. Otherwise only the keys in reach are read.
static tn_tensor *attended_by_segment(const pass *self, int number, int segment, int64_t row, tn_tensor *query) {
  const tn_decoder *model = self->model;
  tn_layer_reach reach = model->layers[number].reach;
  tn_tensor *keys = state_of(self, segment, 2 * number), *values = state_of(self, segment, 2 * number + 1);
  tn_tensor *mask = self->states ? self->masks[reach] : &tn_absent;
  int64_t count = self->segments[segment].count;
  if (!self->states) {
    int64_t length = self->segments[segment].cache->length, stop = length + count;
    int64_t start = reach == TN_SEES_ALL ? 0 : tn_larger(length + 1 - model->window, 0);
    keys = tn_range(keys, 1, start, stop);
    values = tn_range(values, 1, start, stop);
    if (reach == TN_SEES_WINDOW && stop - start > model->window) {
      tn_tensor *positions = tn_subtract(tn_range(self->positions, 0, row, row + count), tn_integer(start));
      mask = mask_of(model, reach, positions, stop - start);
    }
  }
  tn_tensor *heads = tn_scaled_dot_product_attention(
      tn_transpose(tn_range(query, 0, row, row + count), 0, 1), keys, values, mask, 0, !self->states,
      tn_real_number(model->attention_scale), true, TN_ATTENTION_CAUSAL_ALIGNMENT_LOWER_RIGHT);
  return tn_reshape(tn_transpose(heads, 0, 1), TN_LIST(count, -1));
}

static tn_tensor *attended(const pass *self, int number, tn_tensor *query) {
  tn_tensor *parts[TN_PASS_TOKENS];
  for (int64_t i = 0, row = 0; i < self->count; row += self->segments[i++].count) {
    if (!(parts[i] = attended_by_segment(self, number, (int)i, row, query))) return NULL;
  }
  return self->count == 1 ? *parts : tn_concat((tn_tensors){parts, self->count}, 0);
}

// ---- The whole ----

// With `only_remembers`, x comes back as it is.
static tn_tensor *after_layer(const pass *self, int number, tn_tensor *x, bool only_remembers) {
  const tn_decoder *model = self->model;
  const tn_decoder_layer *layer = &model->layers[number];
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *h = normed(model, layer, TN_PART_ATTENTION_NORM, x);
  tn_tensor *joined = layer->parts[TN_PART_QKV].weight ? linear(layer, TN_PART_QKV, h) : &tn_absent;
  if (remember(self, 2 * number, projected(self, layer, TN_PART_KEY, h, joined)) != TENSOR_OK ||
      remember(self, 2 * number + 1, projected(self, layer, TN_PART_VALUE, h, joined)) != TENSOR_OK) {
    return NULL;
  }
  if (only_remembers) return x;
  h = linear(layer, TN_PART_ATTENTION_OUT, attended(self, number, projected(self, layer, TN_PART_QUERY, h, joined)));
  x = tn_keep_only(watermark, tn_add(x, normed(model, layer, TN_PART_AFTER_ATTENTION_NORM, h)));
  h = fed_forward(model, layer, normed(model, layer, TN_PART_FEED_NORM, x));
  return tn_add(x, normed(model, layer, TN_PART_AFTER_FEED_NORM, h));
}

// What all the layers of one reach share.
static tensor_status prepare(pass *self, tn_layer_reach reach) {
  const tn_decoder *model = self->model;
  if (reach == TN_SEES_WINDOW && !model->window) return TENSOR_OK;
  if (self->states && !(self->masks[reach] = mask_of(model, reach, self->positions, tn_size(*self->states, 1))))
    return tn_failure();
  if (!model->rope_width) return TENSOR_OK;
  tn_tensor *angles = tn_multiply(tn_view(tn_astype(self->positions, TN_F64), TN_LIST(-1, 1, 1)),
                                  captured(model->ropes[reach].frequencies));
  self->cosines[reach] = tn_astype(tn_cos(angles), TN_F32);
  self->sines[reach] = tn_astype(tn_sin(angles), TN_F32);
  return self->cosines[reach] && self->sines[reach] ? TENSOR_OK : tn_failure();
}

static tensor_status run_pass(pass *self, tn_tensor *ids, tn_tensor **logits) {
  const tn_decoder *model = self->model;
  TN_TRY(prepare(self, TN_SEES_ALL) ?: prepare(self, TN_SEES_WINDOW));
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *x = embedded(self, ids);
  for (int i = 0; x && i < model->depth; i++)
    x = tn_keep_only(watermark, after_layer(self, i, x, !logits && i + 1 == model->depth));
  if (x && logits)
    x = *logits = linear(&model->ends, TN_PART_OUTPUT, normed(model, &model->ends, TN_PART_LAST_NORM, x));
  return x ? TENSOR_OK : tn_failure();
}

static tensor_status trace_step(void *context, tn_tensors inputs, tn_vector *outputs) {
  pass *self = context;
  self->positions = inputs.items[POSITIONS];
  self->states = inputs.items + FIRST_STATE;
  tn_tensor *logits = NULL;
  return run_pass(self, inputs.items[IDS], &logits) ?: tn_give(outputs, logits);
}

static tensor_status run_step(pass *self, tn_tensor *ids, tn_tensor **logits) {
  tn_tensor *inputs[FIRST_STATE + 2 * TN_MOST_LAYERS] = {[IDS] = ids, [POSITIONS] = self->positions};
  int32_t count = FIRST_STATE + 2 * self->model->depth;
  for (int i = FIRST_STATE; i < count; i++) inputs[i] = self->segments->cache->states[i - FIRST_STATE];
  tn_graph *graph = tn_function_graph_for(self->model->step, 0, inputs, count, trace_step, self);
  if (!graph) return tn_failure();
  tensor_status status = tn_graph_run(graph, (tn_tensors){inputs, count}, logits);
  tn_graph_release(graph);
  return status;
}

static tn_tensor *on_device(const tn_decoder *self, tn_tensor *x) {
  return self->device == TENSOR_CPU ? x : tn_to_device(x, self->device);
}

tensor_status tn_decoder_run(const tn_decoder *self, const tn_segment *segments, int count, tn_tensor **logits) {
  int64_t rows = 0;
  for (int i = 0; i < count; i++) rows += segments[i].count;
  tn_tensor *ids = tn_empty(TN_LIST(rows), TN_I64, TENSOR_CPU),
            *positions = tn_empty(TN_LIST(rows), TN_I64, TENSOR_CPU);
  if (!ids || !positions) return tn_failure();
  for (int64_t i = 0, row = 0; i < count; i++) {
    tn_cache *cache = segments[i].cache;
    for (int64_t j = 0; j < segments[i].count; j++, row++) {
      ((int64_t *)tn_data(ids))[row] = cache->ids[cache->length + j] = segments[i].ids[j];
      ((int64_t *)tn_data(positions))[row] = cache->length + j;
    }
  }
  pass state = {self, segments, count, .positions = on_device(self, positions)};
  if (!state.positions || !(ids = on_device(self, ids))) return tn_failure();
  TN_TRY(rows == 1 && logits ? run_step(&state, ids, logits) : run_pass(&state, ids, logits));
  for (int i = 0; i < count; i++) segments[i].cache->length += segments[i].count;
  return TENSOR_OK;
}
