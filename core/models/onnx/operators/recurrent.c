// LSTM, GRU and RNN. With their usual activations they are PyTorch's cells, but for the order of the gates.
#include <math.h>
#include <strings.h>

#include "core/models/onnx/operator.h"
#include "core/ops/nn/last_axes.h"
#include "core/ops/nn/recurrence.h"
#include "core/ops/nn/shape_checks.h"

enum { X, W, R, B, SEQUENCE_LENS, INITIAL_H, INITIAL_C, P };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

// ---- Activations ----

enum {
  SIGMOID,
  TANH,
  RELU,
  SOFTSIGN,
  SOFTPLUS,
  LEAKY_RELU,
  THRESHOLDED_RELU,
  ELU,
  AFFINE,
  SCALED_TANH,
  HARD_SIGMOID,
  KINDS
};

typedef struct {
  int kind;
  double alpha, beta;
} activation;

// Those from LEAKY_RELU on take an alpha, and those from AFFINE on a beta too.
static const struct {
  const char *name;
  double alpha, beta;
} kinds[KINDS] = {{"Sigmoid", 0, 0},
                  {"Tanh", 0, 0},
                  {"Relu", 0, 0},
                  {"Softsign", 0, 0},
                  {"Softplus", 0, 0},
                  {"LeakyRelu", 0.01, 0},
                  {"ThresholdedRelu", 1, 0},
                  {"Elu", 1, 0},
                  {"Affine", 1, 0},
                  {"ScaledTanh", 1, 1},
                  {"HardSigmoid", 0.2, 0.5}};

typedef struct {
  activation by_role[3];
  double clip;
} activations;

static const activations usual = {{{SIGMOID, 0, 0}, {TANH, 0, 0}, {TANH, 0, 0}}, INFINITY};

// As in ONNX Runtime, the clip bounds each gate's input, but not the c that an LSTM's output is made from.
static tn_tensor *activate(const void *context, tn_activation_role role, tn_tensor *x) {
  const activations *all = context;
  const activation own = all->by_role[role];
  tn_tensor *alpha = tn_real_number(own.alpha), *beta = tn_real_number(own.beta);
  if (role != TN_OF_CELL && all->clip < INFINITY) x = tn_clip(x, tn_real_number(-all->clip), tn_real_number(all->clip));
  switch (own.kind) {
    case SIGMOID: return tn_sigmoid(x);
    case TANH: return tn_tanh(x);
    case RELU: return tn_relu(x);
    case SOFTSIGN: return tn_softsign(x);
    case SOFTPLUS: return tn_softplus(x);
    case LEAKY_RELU: return tn_leaky_relu(x, alpha);
    case THRESHOLDED_RELU: return tn_where(tn_greater(x, alpha), x, tn_integer(0));
    case ELU: return tn_elu(x, alpha);
    case AFFINE: return tn_add(tn_multiply(x, alpha), beta);
    case SCALED_TANH: return tn_multiply(tn_tanh(tn_multiply(x, beta)), alpha);
    default: return tn_clip(tn_add(tn_multiply(x, alpha), beta), tn_integer(0), tn_integer(1));
  }
}

static double next_of(tn_onnx_reals *left, double otherwise) { return left->length-- > 0 ? *left->items++ : otherwise; }

// ---- Attributes ----

typedef struct {
  tn_cell cell;
  int direction, direction_count;
  bool batch_first;
  activations activations[2];
} attributes;

static void read_activations(tn_onnx_call *call, attributes *read) {
  const int each = read->cell == TN_CELL_LSTM ? 3 : read->cell == TN_CELL_GRU ? 2 : 1;
  const tn_onnx_attribute *names = tn_onnx_attribute_of(call, "activations", TN_ONNX_TEXTS);
  tn_onnx_reals alphas = tn_onnx_real_list(call, "activation_alpha"),
                betas = tn_onnx_real_list(call, "activation_beta");
  if (!names || !names->count) return;
  // An RNN's default lists two, whatever its direction.
  if (names->count != each * read->direction_count && !(each == 1 && names->count == 2)) {
    return (void)tn_onnx_refuse(call, "%d activations for %d directions", names->count, read->direction_count);
  }
  for (int i = 0; i < each * read->direction_count; i++) {
    int kind = 0;
    while (kind < KINDS && strcasecmp(names->texts[i], kinds[kind].name) != 0) kind++;
    if (kind == KINDS) return (void)tn_onnx_refuse(call, "the activation %s", names->texts[i]);
    activation *own = &read->activations[i / each].by_role[each == 1 ? TN_OF_CANDIDATE : i % each];
    *own = (activation){kind, kind >= LEAKY_RELU ? next_of(&alphas, kinds[kind].alpha) : 0,
                        kind >= AFFINE ? next_of(&betas, kinds[kind].beta) : 0};
  }
}

static attributes read_attributes(tn_onnx_call *call) {
  attributes read = {(tn_cell)call->node->op->variant,
                     tn_onnx_choice(call, "direction", "forward, reverse, bidirectional"),
                     .activations = {usual, usual}};
  read.direction_count = read.direction == BIDIRECTIONAL ? 2 : 1;
  const int64_t layout = tn_onnx_integer(call, "layout", 0);
  if (layout != 0 && layout != 1) tn_onnx_refuse(call, "the layout %" PRId64, layout);
  read.batch_first = layout == 1;
  const double clip = read.activations[0].clip = read.activations[1].clip = tn_onnx_real(call, "clip", INFINITY);
  if (!(clip > 0)) tn_onnx_refuse(call, "a clip of %g", clip);
  read_activations(call, &read);
  return read;
}

static void check(tn_onnx_call *call) { read_attributes(call); }

// ---- Operands ----

static tensor_status check_shapes(tn_onnx_call *call, const attributes *read) {
  tn_tensor *const *inputs = call->inputs;
  if (inputs[X]->layout.rank != 3 || inputs[R]->layout.rank != 3 || !inputs[R]->layout.count) {
    return tn_fail(TENSOR_ERROR_SHAPE, "X %s and R %s have to have three axes, and R some elements",
                   tn_describe(inputs[X]).text, tn_describe(inputs[R]).text);
  }
  TN_TRY(tn_check_real(inputs[X], "input"));
  const int64_t count = read->direction_count, hidden = tn_size(inputs[R], 2),
                batch = tn_size(inputs[X], !read->batch_first);
  const int64_t rows = tn_gate_count(read->cell) * hidden;
  if (tn_onnx_integer(call, "hidden_size", hidden) != hidden) {
    return tn_fail(TENSOR_ERROR_SHAPE, "R %s does not have the hidden_size", tn_describe(inputs[R]).text);
  }
  const tn_list state = read->batch_first ? TN_LIST(batch, count, hidden) : TN_LIST(count, batch, hidden);
  TN_TRY(tn_check_shape("R", inputs[R], TN_LIST(count, rows, hidden)));
  TN_TRY(tn_check_shape("W", inputs[W], TN_LIST(count, rows, tn_size(inputs[X], 2))));
  TN_TRY(tn_check_shape("B", tn_onnx_optional(call, B), TN_LIST(count, 2 * rows)));
  TN_TRY(tn_check_shape("initial_h", tn_onnx_optional(call, INITIAL_H), state));
  TN_TRY(tn_check_shape("initial_c", tn_onnx_optional(call, INITIAL_C), state));
  return tn_check_shape("P", tn_onnx_optional(call, P), TN_LIST(count, 3 * hidden));
}

// Cuts x along its first axis, and joins the parts in an order.
static tn_tensor *reordered(tn_tensor *x, tn_list order) {
  if (!x || order.length == 1) return x;
  tn_tensor *parts[4];
  const int64_t size = tn_size(x, 0) / order.length;
  for (int i = 0; i < order.length; i++) {
    if (!(parts[i] = tn_range(x, 0, order.items[i] * size, (order.items[i] + 1) * size))) return NULL;
  }
  return tn_concat((tn_tensors){parts, order.length}, 0);
}

static tensor_status make_direction(tn_onnx_call *call, const attributes *read, int way, tn_direction *made) {
  tn_tensor *const *inputs = call->inputs;
  // ONNX has an LSTM's gates as i, o, f, g, and a GRU's as z, r, n.
  const tn_list order = read->cell == TN_CELL_LSTM  ? TN_LIST(0, 2, 3, 1)
                        : read->cell == TN_CELL_GRU ? TN_LIST(1, 0, 2)
                                                    : TN_LIST(0);
  *made = (tn_direction){{read->cell, way || read->direction == REVERSE},
                         reordered(tn_select(inputs[W], 0, way), order),
                         .weight_hh = reordered(tn_select(inputs[R], 0, way), order)};
  if (!made->weight_ih || !made->weight_hh) return tn_failure();
  if (inputs[B]) {
    tn_tensor *both = tn_reshape(tn_select(inputs[B], 0, way), TN_LIST(2, -1));
    if (!(made->bias_ih = reordered(tn_select(both, 0, 0), order))) return tn_failure();
    if (!(made->bias_hh = reordered(tn_select(both, 0, 1), order))) return tn_failure();
  }
  tn_cell_variant *variant = &made->variant;
  if (inputs[P] &&
      !(variant->peepholes = reordered(tn_reshape(tn_select(inputs[P], 0, way), TN_LIST(3, -1)), TN_LIST(0, 2, 1)))) {
    return tn_failure();
  }
  variant->couples_gates = read->cell == TN_CELL_LSTM && tn_onnx_integer(call, "input_forget", 0);
  variant->resets_first = read->cell == TN_CELL_GRU && !tn_onnx_integer(call, "linear_before_reset", 0);

  const activations *own = variant->context = &read->activations[way];
  if (read->cell == TN_CELL_TANH && own->by_role[TN_OF_CANDIDATE].kind == RELU) made->settings.cell = TN_CELL_RELU;
  bool is_usual = own->clip == INFINITY;
  for (int role = 0; role < 3 && made->settings.cell != TN_CELL_RELU; role++) {
    is_usual &= own->by_role[role].kind == usual.by_role[role].kind;
  }
  variant->activate = is_usual ? NULL : activate;
  return TENSOR_OK;
}

// ---- Running ----

// As in ONNX Runtime, a sequence with no steps ends in zeros.
static tn_tensor *last_state(tn_tensor *state, tn_tensor *lengths) {
  return lengths ? tn_where(tn_expand_dims(tn_greater(lengths, tn_integer(0)), TN_LIST(1)), state, tn_integer(0))
                 : state;
}

static tn_tensor *recurrent(tn_onnx_call *call) {
  const attributes read = read_attributes(call);
  const int result_count = read.cell == TN_CELL_LSTM ? 3 : 2;
  if (read.cell != TN_CELL_LSTM && call->input_count > INITIAL_C)
    return tn_onnx_refuse(call, "%d inputs", call->input_count);
  if (check_shapes(call, &read) != TENSOR_OK) return NULL;
  tn_tensor *x = read.batch_first ? tn_transpose(call->inputs[X], 0, 1) : call->inputs[X];
  tn_tensor *lengths = call->inputs[SEQUENCE_LENS], *results[3][2];
  if (!x || (lengths && !(lengths = tn_checked_lengths(lengths, x))) || !(x = tn_cleared_past(lengths, x))) return NULL;

  for (int way = 0; way < read.direction_count; way++) {
    tn_direction direction;
    tn_tensor *first[2] = {0};
    if (make_direction(call, &read, way, &direction) != TENSOR_OK) return NULL;
    for (int i = 0; i < 2; i++) {
      tn_tensor *given = call->inputs[INITIAL_H + i];
      if (given && !(first[i] = tn_select(given, read.batch_first, way))) return NULL;
    }
    tn_hidden_state state = {first[0], first[1]};
    if (!(results[0][way] = tn_run_direction(&direction, x, lengths, &state))) return NULL;
    for (int i = 1; i < result_count; i++) {
      if (!(results[i][way] = last_state(i == 1 ? state.h : state.c, lengths))) return NULL;
    }
  }
  for (int i = 0; i < result_count; i++) {
    tn_tensor *joined = read.direction_count == 1 ? tn_expand_dims(results[i][0], TN_LIST(-3))
                                                  : tn_stack((tn_tensors){results[i], 2}, -3);
    if (read.batch_first) joined = tn_moveaxis(joined, TN_LIST(-2), TN_LIST(0));
    if (!(call->outputs[i] = tn_converted(joined, x->dtype, call->device))) return NULL;
  }
  return call->outputs[0];
}

TN_ONNX_FAMILY(recurrent, {"LSTM", recurrent, .inputs = 3, .check = check, .variant = TN_CELL_LSTM},
               {"GRU", recurrent, .inputs = 3, .check = check, .variant = TN_CELL_GRU},
               {"RNN", recurrent, .inputs = 3, .check = check, .variant = TN_CELL_TANH});
