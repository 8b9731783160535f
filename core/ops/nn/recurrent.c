// Recurrent networks and their cells, as PyTorch arranges their operands.
#include "core/dispatch/promotion.h"
#include "core/ops/nn/recurrence.h"
#include "core/ops/nn/recurrent_weights.h"
#include "core/ops/nn/shape_checks.h"
#include "core/quant/quantized.h"

typedef struct {
  tn_cell cell;
  tn_tensor *x, *h, *c, *lengths;  // all but x may be absent
  tn_tensors weights;
  tn_recurrent_sizes sizes;
  bool batch_first, is_training;
  double dropout;
  tn_dtype dtype;  // of the results
  tensor_device_t device;
} network;

static tn_tensor *or_null(tn_tensor *x) { return x == &tn_absent ? NULL : x; }

// ---- Checks ----

static tensor_status find_sizes(network *net) {
  tn_recurrent_sizes *sizes = &net->sizes;
  const int64_t directions = (sizes->layers ?: 1) * sizes->directions, each = net->weights.length / directions;
  if (net->weights.length % directions || each < 2 || each > 5 || (each % 2 && net->cell != TN_CELL_LSTM)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT,
                   "%d weights do not suit %" PRId64 " layers in %" PRId64
                   " directions, of which each has 2, or 4 with biases",
                   net->weights.length, sizes->layers, sizes->directions);
  }
  const tn_tensor *weight_ih = net->weights.items[0], *weight_hh = net->weights.items[1];
  sizes->gates = tn_gate_count(net->cell);
  if (weight_ih->layout.rank != 2 || weight_hh->layout.rank != 2 || tn_size(weight_hh, 0) % sizes->gates ||
      !weight_hh->layout.count) {
    return tn_fail(TENSOR_ERROR_SHAPE, "weight_ih %s and weight_hh %s are not matrices with rows for %" PRId64 " gates",
                   tn_describe(weight_ih).text, tn_describe(weight_hh).text, sizes->gates);
  }
  sizes->has_bias = each >= 4;
  sizes->proj_size = each % 2 ? tn_size(weight_hh, 1) : 0;
  sizes->input_size = tn_size(weight_ih, 1);
  sizes->hidden_size = tn_size(weight_hh, 0) / sizes->gates;
  return TENSOR_OK;
}

// Apply expands quantized operands, but not those in a list.
static tensor_status expand_weights(network *net) {
  int32_t first = 0;
  while (first < net->weights.length && !net->weights.items[first]->block_type) first++;
  if (first == net->weights.length) return TENSOR_OK;
  tn_tensor *room = tn_temporary(tn_tensor_on_host(
      &(tn_layout){.rank = 1, .count = net->weights.length, .axes = {{net->weights.length, 1}}}, TN_I64));
  if (!room) return tn_failure();
  tn_tensor **items = (tn_tensor **)tn_data(room);
  for (int32_t i = 0; i < net->weights.length; i++) {
    if (!(items[i] = tn_expanded(net->weights.items[i]))) return tn_failure();
  }
  net->weights.items = items;
  return TENSOR_OK;
}

static tensor_status check_weights(const network *net) {
  for (int32_t i = 0; i < net->weights.length; i++) {
    const tn_shape shape = tn_shape_of_weight(&net->sizes, i);
    if (tn_has_shape(net->weights.items[i], tn_sizes(&shape))) continue;
    char key[48];
    tn_print_weight_key(&net->sizes, i, &(tn_printer){key, sizeof key, 0});
    return tn_check_shape(key, net->weights.items[i], tn_sizes(&shape));
  }
  return TENSOR_OK;
}

// A cell's x and states have no axis of steps or layers.
static tensor_status check_input_and_states(const network *net) {
  const tn_recurrent_sizes *sizes = &net->sizes;
  const int least_rank = sizes->layers ? 2 : 1, rank = net->x->layout.rank;
  if (rank < least_rank || rank > least_rank + 1 || tn_size(net->x, rank - 1) != sizes->input_size) {
    return tn_fail(TENSOR_ERROR_SHAPE,
                   "the input %s has to have %d or %d axes, and %" PRId64 " features along the last",
                   tn_describe(net->x).text, least_rank, least_rank + 1, sizes->input_size);
  }
  tn_shape shape = {sizes->layers > 0, {sizes->layers * sizes->directions}};
  if (rank > least_rank) shape.sizes[shape.rank++] = tn_size(net->x, sizes->layers && !net->batch_first);
  shape.sizes[shape.rank++] = tn_state_size(sizes);
  TN_TRY(tn_check_shape("hx", net->h, tn_sizes(&shape)));
  shape.sizes[shape.rank - 1] = sizes->hidden_size;
  return tn_check_shape("cx", net->c, tn_sizes(&shape));
}

static tensor_status check(const tn_op *op, network *net) {
  TN_TRY(find_sizes(net));
  TN_TRY(check_weights(net) ?: expand_weights(net));
  TN_TRY(check_input_and_states(net));
  if (!(net->dropout >= 0 && net->dropout <= 1)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "dropout is %g, not from 0 to 1", net->dropout);
  }
  TN_TRY(tn_common_type(net->weights, &net->dtype, &net->device));
  for (tn_tensor *const *each = (tn_tensor *[]){net->x, net->h, net->c, NULL}; *each; each++) {
    if (*each == &tn_absent) continue;
    TN_TRY(tn_check_same_device(net->device, tn_device(*each)));
    TN_TRY(tn_promote(net->dtype, (*each)->dtype, &net->dtype));
  }
  return tn_check_dtype(op, net->dtype);
}

// ---- Running ----

// `index` counts the directions of all the layers.
static tn_direction direction_at(const network *net, int64_t index) {
  const int64_t each = tn_weights_per_direction(&net->sizes);
  tn_tensor *by_role[TN_WEIGHT_ROLES] = {0};
  for (int64_t i = index * each; i < (index + 1) * each; i++) {
    by_role[tn_role_of_weight(&net->sizes, i)] = net->weights.items[i];
  }
  return (tn_direction){{net->cell, (int32_t)(index % net->sizes.directions)},
                        by_role[TN_WEIGHT_IH],
                        by_role[TN_WEIGHT_HH],
                        by_role[TN_BIAS_IH],
                        by_role[TN_BIAS_HH],
                        {.weight_hr = by_role[TN_WEIGHT_HR]}};
}

// The states of every direction, as [directions, batch, size].
typedef struct {
  int count;  // 2 for an LSTM
  tn_tensor *first[2], *last[2];
} all_states;

static tensor_status start_states(const network *net, int64_t batch, all_states *states) {
  const tn_recurrent_sizes *sizes = &net->sizes;
  *states = (all_states){net->cell == TN_CELL_LSTM ? 2 : 1, {or_null(net->h), or_null(net->c)}, {0}};
  for (int i = 0; i < states->count; i++) {
    const tn_list shape =
        TN_LIST(sizes->layers * sizes->directions, batch, i ? sizes->hidden_size : tn_state_size(sizes));
    if (states->first[i] && !(states->first[i] = tn_reshape(states->first[i], shape))) return tn_failure();
    if (!(states->last[i] = tn_empty(shape, net->dtype, net->device))) return tn_failure();
  }
  return TENSOR_OK;
}

static tn_tensor *run_layer(const network *net, int64_t layer, tn_tensor *x, tn_tensor *lengths,
                            const all_states *states) {
  tn_tensor *outputs[2] = {0};
  for (int64_t way = 0; way < net->sizes.directions; way++) {
    const int64_t index = layer * net->sizes.directions + way;
    const tn_direction direction = direction_at(net, index);
    tn_hidden_state state = {0};
    if (states->first[0] && !(state.h = tn_select(states->first[0], 0, index))) return NULL;
    if (states->first[1] && !(state.c = tn_select(states->first[1], 0, index))) return NULL;
    outputs[way] = tn_converted(tn_run_direction(&direction, x, lengths, &state), net->dtype, net->device);
    if (!outputs[way]) return NULL;
    for (int i = 0; i < states->count; i++) {
      if (tn_copy_into(tn_select(states->last[i], 0, index), i ? state.c : state.h) != TENSOR_OK) return NULL;
    }
  }
  return outputs[1] ? tn_concat((tn_tensors){outputs, 2}, 2) : outputs[0];
}

static tensor_status run_network(const tn_op *op, network net, tn_vector *results) {
  TN_TRY(tn_check_layer_count(net.sizes.layers));
  TN_TRY(check(op, &net));
  const bool has_batch = net.x->layout.rank == 3;
  tn_tensor *x = tn_converted(net.x, net.dtype, net.device), *lengths = or_null(net.lengths);
  x = !has_batch ? tn_expand_dims(x, TN_LIST(1)) : net.batch_first ? tn_transpose(x, 0, 1) : x;
  if (!x || (lengths && !(lengths = tn_checked_lengths(lengths, x)))) return tn_failure();
  all_states states;
  TN_TRY(start_states(&net, tn_size(x, 1), &states));
  x = tn_cleared_past(lengths, x);
  for (int64_t layer = 0; layer < net.sizes.layers && x; layer++) {
    x = run_layer(&net, layer, layer ? tn_dropout(x, net.dropout, net.is_training) : x, lengths, &states);
  }
  TN_TRY(tn_give(results, !has_batch ? tn_select(x, 1, 0) : net.batch_first ? tn_transpose(x, 0, 1) : x));
  for (int i = 0; i < states.count; i++) {
    TN_TRY(tn_give(results, has_batch ? states.last[i] : tn_select(states.last[i], 1, 0)));
  }
  return TENSOR_OK;
}

// The options that the three operations have alike.
#define NETWORK(kind, options, ...)                                                                              \
  (network) {                                                                                                    \
    kind, __VA_ARGS__, (options)->weights,                                                                       \
        {.layers = (options)->num_layers, .directions = 1 + (options)->bidirectional},                           \
        .batch_first = (options)->batch_first, .is_training = (options)->training, .dropout = (options)->dropout \
  }

tensor_status tn_lstm_gives(const tn_call *call, tn_vector *results) {
  const tn_lstm_options *options = call->options;
  tn_tensor *const *inputs = call->inputs;
  return run_network(call->op, NETWORK(TN_CELL_LSTM, options, inputs[0], inputs[1], inputs[2], inputs[3]), results);
}

tensor_status tn_gru_gives(const tn_call *call, tn_vector *results) {
  const tn_gru_options *options = call->options;
  tn_tensor *const *inputs = call->inputs;
  return run_network(call->op, NETWORK(TN_CELL_GRU, options, inputs[0], inputs[1], &tn_absent, inputs[2]), results);
}

tensor_status tn_rnn_gives(const tn_call *call, tn_vector *results) {
  const tn_rnn_options *options = call->options;
  tn_tensor *const *inputs = call->inputs;
  const tn_cell cell = options->nonlinearity == TN_RNN_NONLINEARITY_RELU ? TN_CELL_RELU : TN_CELL_TANH;
  return run_network(call->op, NETWORK(cell, options, inputs[0], inputs[1], &tn_absent, inputs[2]), results);
}

// ---- Cells ----

// After a failure, h is NULL.
static tn_hidden_state run_cell(const tn_call *call, tn_cell cell) {
  enum { X, WEIGHTS, BIAS_IH = 3, BIAS_HH, H, C };
  tn_tensor *const *inputs = call->inputs;
  const bool has_bias = inputs[BIAS_IH] != &tn_absent, has_c = cell == TN_CELL_LSTM;
  if (has_bias != (inputs[BIAS_HH] != &tn_absent)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "give both bias_ih and bias_hh, or neither"), (tn_hidden_state){0};
  }
  network net = {cell,
                 inputs[X],
                 inputs[H],
                 has_c ? inputs[C] : &tn_absent,
                 &tn_absent,
                 {inputs + WEIGHTS, has_bias ? 4 : 2},
                 .sizes.directions = 1};
  if (check(call->op, &net) != TENSOR_OK) return (tn_hidden_state){0};

  const bool has_batch = net.x->layout.rank == 2;
  tn_tensor *states[] = {or_null(net.h), or_null(net.c)};
  for (int i = 0; i < 2 && !has_batch; i++) {
    if (states[i] && !(states[i] = tn_expand_dims(states[i], TN_LIST(0)))) return (tn_hidden_state){0};
  }
  const tn_direction direction = direction_at(&net, 0);
  tn_hidden_state state = {states[0], states[1]};
  tn_tensor *x = tn_expand_dims(tn_converted(net.x, net.dtype, net.device), has_batch ? TN_LIST(0) : TN_LIST(0, 1));
  if (!tn_run_direction(&direction, x, NULL, &state)) return (tn_hidden_state){0};
  // As copies, so that a write to one is none to the other.
  for (int i = 0; i <= has_c; i++) {
    tn_tensor *next = i ? state.c : state.h;
    states[i] = tn_astype(has_batch ? next : tn_select(next, 0, 0), net.dtype);
  }
  return (tn_hidden_state){states[0], states[1]};
}

tensor_status tn_lstm_cell_gives(const tn_call *call, tn_vector *results) {
  const tn_hidden_state state = run_cell(call, TN_CELL_LSTM);
  return tn_give(results, state.h) ?: tn_give(results, state.c);
}

tn_tensor *tn_gru_cell_compose(const tn_call *call) { return run_cell(call, TN_CELL_GRU).h; }

tn_tensor *tn_rnn_cell_compose(const tn_call *call) {
  const bool is_relu = ((const tn_rnn_cell_options *)call->options)->nonlinearity == TN_RNN_CELL_NONLINEARITY_RELU;
  return run_cell(call, is_relu ? TN_CELL_RELU : TN_CELL_TANH).h;
}
