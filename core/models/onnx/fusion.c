// Finds the layers that exporters spell out in several nodes, and puts one of fused.h in their place. A pattern is
// matched from its last node backwards, and counts only if nothing else uses what its other nodes give.
#include <math.h>

#include "core/interop/host.h"
#include "core/models/onnx/fused.h"
#include "core/models/onnx/loader.h"

enum { MOST_NODES = 24, MOST_NUMBERS = 3, MOST_FACTORS = 3 };

// It is copied to try an alternative.
typedef struct {
  const tn_onnx_model *model;
  tn_onnx_graph *graph;
  const bool *is_known;  // for each value: whether it is sure to follow from constants and shapes
  int node_count, number_count;
  tn_onnx_node *nodes[MOST_NODES];
  int32_t inputs[TN_ONNX_MOST_FUSED_INPUTS];
  const char *names[MOST_NUMBERS];  // of the fused node's attributes
  double numbers[MOST_NUMBERS];
} match;

// ---- Pieces of patterns ----

static tn_onnx_node *producer(const match *self, int32_t id) {
  const tn_onnx_value *value = id < self->graph->first_value ? NULL : tn_onnx_value_at(self->model, id);
  return value && !value->is_given ? &self->graph->nodes[value->producer] : NULL;
}

// If a value comes from such an operator, adds that node to the match and returns its inputs.
static const int32_t *take(match *self, int32_t id, const char *type) {
  tn_onnx_node *node = producer(self, id);
  if (!tn_onnx_is(node, type) || node->outputs.count != 1 || self->node_count == MOST_NODES) return NULL;
  self->nodes[self->node_count++] = node;
  return node->inputs.items;
}

static void set_number(match *self, const char *name, double number) {
  self->names[self->number_count] = name;
  self->numbers[self->number_count++] = number;
}

// An integer attribute of the node that gives a value. It is NaN if it is of another kind.
static double attribute(const match *self, int32_t id, const char *name, double usual) {
  const tn_onnx_attribute *found = tn_onnx_find_attribute(producer(self, id), name);
  if (!found) return usual;
  return (found->kind == TN_ONNX_INTEGER || found->kind == TN_ONNX_INTEGERS) && found->count == 1
             ? (double)found->integers[0]
             : NAN;
}

// The value of a constant that is one number and adds no axis to a vector, or else NaN.
static double number(const match *self, int32_t id) {
  tn_tensor *x = id < 0 ? NULL : tn_onnx_value_at(self->model, id)->constant;
  double value = NAN;
  if (x && x->layout.count == 1 && x->layout.rank <= 1 && !tn_is_complex(x->dtype))
    tn_read(x, TN_F64, &value, sizeof value);
  return value;
}

// Some models give such constants to five digits.
static bool is_near(double value, double wanted) { return fabs(value - wanted) <= 2e-5 * fabs(wanted); }

static bool is_stored(const match *self, int32_t id) {
  if (tn_onnx_is(producer(self, id), "Identity")) id = producer(self, id)->inputs.items[0];
  return (size_t)id < self->model->initializers.count || tn_onnx_value_at(self->model, id)->constant;
}

// Steps from the result of a commutative operator that has one stored operand to the other operand. Returns the
// stored one, or TN_ONNX_NO_VALUE.
static int32_t take_stored(match *self, int32_t *id, const char *type) {
  const tn_onnx_node *node = producer(self, *id);
  for (int i = 0; tn_onnx_is(node, type) && i < 2; i++) {
    if (is_stored(self, node->inputs.items[i]) && take(self, *id, type))
      return *id = node->inputs.items[!i], node->inputs.items[i];
  }
  return TN_ONNX_NO_VALUE;
}

// A coefficient times some values.
typedef struct {
  double coefficient;
  int count;
  int32_t factors[MOST_FACTORS];
} product;

// Takes apart products, quotients by numbers and small powers, but for the value `whole` and those that others use.
static bool multiply(match *self, product *result, int32_t id, int32_t whole, int depth) {
  const tn_onnx_node *node =
      id == whole || depth > 3 || (depth && tn_onnx_value_at(self->model, id)->uses > 1) ? NULL : producer(self, id);
  double last = node && node->inputs.count == 2 ? number(self, node->inputs.items[1]) : NAN;
  const int32_t *operands = node ? take(self, id, "Mul") : NULL;
  if (operands)
    return multiply(self, result, operands[0], whole, depth + 1) &&
           multiply(self, result, operands[1], whole, depth + 1);
  if (!isnan(last) && (operands = take(self, id, "Div")))
    return result->coefficient /= last, multiply(self, result, operands[0], whole, depth + 1);
  if (!isnan(number(self, id))) return result->coefficient *= number(self, id), true;
  int times = 1;
  if ((last == 2 || last == 3) && (operands = take(self, id, "Pow"))) times = (int)last, id = operands[0];
  while (times && result->count < MOST_FACTORS) result->factors[result->count++] = id, times--;
  return !times;
}

static bool is_power(match *self, int32_t id, double coefficient, int32_t x, int exponent) {
  product found = {.coefficient = 1};
  bool is_it = multiply(self, &found, id, x, 0) && found.count == exponent && is_near(found.coefficient, coefficient);
  for (int i = 0; i < found.count; i++) is_it &= found.factors[i] == x;
  return is_it;
}

// ---- x W + b ----

static const tn_onnx_operator *match_linear(match *self, int32_t id) {
  const int32_t *operands = (self->inputs[2] = take_stored(self, &id, "Add")) >= 0 ? take(self, id, "MatMul") : NULL;
  if (!operands || !is_stored(self, operands[1])) return NULL;
  memcpy(self->inputs, operands, 2 * sizeof *operands);
  return &tn_onnx_fused_linear;
}

// ---- Norms ----

// Steps from a mean along one axis, which is kept, to its operand. Returns the axis, or NaN.
static double take_mean(match *self, int32_t *id) {
  int32_t mean = *id;
  const int32_t *operands = take(self, mean, "ReduceMean");
  if (!operands || attribute(self, mean, "keepdims", 1) != 1) return NAN;
  *id = operands[0];
  return producer(self, mean)->inputs.count > 1 ? number(self, operands[1]) : attribute(self, mean, "axes", NAN);
}

// For x / sqrt(mean(x^2) + epsilon), given the divisor. Returns the axis, or NaN.
static double take_root_mean_square(match *self, int32_t divisor, int32_t x) {
  const int32_t *root = take(self, divisor, "Sqrt");
  int32_t id = root ? root[0] : TN_ONNX_NO_VALUE;
  double epsilon = number(self, take_stored(self, &id, "Add")), axis = epsilon >= 0 ? take_mean(self, &id) : NAN;
  if (isnan(axis) || !is_power(self, id, 1, x, 2)) return NAN;
  set_number(self, "epsilon", epsilon);
  set_number(self, "axis", axis);
  return axis;
}

// For a quotient, or a product with a reciprocal. Steps to the dividend, and returns the divisor.
static int32_t take_quotient(match *self, int32_t *id) {
  const int32_t *operands = take(self, *id, "Div");
  if (operands) return *id = operands[0], operands[1];
  operands = take(self, *id, "Mul");
  for (int i = 0; operands && i < 2; i++) {
    const tn_onnx_node *node = producer(self, operands[i]);
    bool is_quotient = tn_onnx_is(node, "Div") && number(self, node->inputs.items[0]) == 1;
    if (take(self, operands[i], is_quotient ? "Div" : "Reciprocal"))
      return *id = operands[!i], node->inputs.items[is_quotient];
  }
  return TN_ONNX_NO_VALUE;
}

// Steps from a scaled norm to what is normalised. Returns the axis, or NaN.
static double take_norm(match *self, int32_t *id) {
  self->inputs[1] = take_stored(self, id, "Mul");
  int32_t divisor = take_quotient(self, id);
  return take_root_mean_square(self, divisor, *id);
}

static const tn_onnx_operator *match_layer_norm(match *self, int32_t id) {
  self->inputs[2] = take_stored(self, &id, "Add");
  double axis = take_norm(self, &id);
  const int32_t *difference = isnan(axis) ? NULL : take(self, id, "Sub");
  if (!difference) return NULL;
  id = difference[1];
  return take_mean(self, &id) == axis && (self->inputs[0] = id) == difference[0] ? &tn_onnx_fused_layer_norm : NULL;
}

static const tn_onnx_operator *match_rms_norm(match *self, int32_t id) {
  return isnan(take_norm(self, &id)) ? NULL : (self->inputs[0] = id, &tn_onnx_fused_rms_norm);
}

// ---- GELU: x (1 + gate) / 2 ----

// For sqrt(2 / pi) (x + 0.044715 x^3).
static bool is_cubic(match *self, int32_t id, int32_t x) {
  product scaled = {.coefficient = 1};
  if (!multiply(self, &scaled, id, x, 0) || scaled.count != 1 || !is_near(scaled.coefficient, sqrt(2 / M_PI)))
    return false;
  const int32_t *terms = take(self, scaled.factors[0], "Add");
  return terms && (terms[0] == x || terms[1] == x) && is_power(self, terms[terms[0] == x], 0.044715, x, 3);
}

static const tn_onnx_operator *take_gate(match *self, int32_t id, int32_t x) {
  if (number(self, take_stored(self, &id, "Add")) != 1) return NULL;
  self->inputs[0] = x;
  const int32_t *operands = take(self, id, "Erf");
  if (operands) return is_power(self, operands[0], M_SQRT1_2, x, 1) ? &tn_onnx_fused_gelu : NULL;
  return (operands = take(self, id, "Tanh")) && is_cubic(self, operands[0], x) ? &tn_onnx_fused_gelu_tanh : NULL;
}

static const tn_onnx_operator *match_gelu(match *self, int32_t id) {
  product whole = {.coefficient = 1};
  if (!multiply(self, &whole, id, TN_ONNX_NO_VALUE, 0) || whole.count != 2 || whole.coefficient != 0.5) return NULL;
  match before = *self;
  return take_gate(self, whole.factors[0], whole.factors[1])
             ?: (*self = before, take_gate(self, whole.factors[1], whole.factors[0]));
}

// ---- atan2: where(x < 0, where(y > 0, a + pi, a - pi), a), for a = atan(y / x) ----

static bool takes_with(match *self, int32_t id, const char *type, int32_t first, double second) {
  const int32_t *operands = take(self, id, type);
  return operands && operands[0] == first && is_near(number(self, operands[1]), second);
}

static const tn_onnx_operator *match_atan2(match *self, int32_t id) {
  const int32_t *outer = take(self, id, "Where"), *inner = outer ? take(self, outer[1], "Where") : NULL;
  const int32_t *slope = inner ? take(self, outer[2], "Atan") : NULL,
                *sides = slope ? take(self, slope[0], "Div") : NULL;
  if (!sides) return NULL;
  memcpy(self->inputs, sides, 2 * sizeof *sides);
  bool is_it = takes_with(self, outer[0], "Less", sides[1], 0) && takes_with(self, inner[0], "Greater", sides[0], 0) &&
               takes_with(self, inner[1], "Add", outer[2], M_PI) && takes_with(self, inner[2], "Sub", outer[2], M_PI);
  return is_it ? &tn_onnx_fused_atan2 : NULL;
}

// ---- Attention ----

// Steps over a product with what may be a scale, which is often computed from a shape.
static int32_t take_scale(match *self, int32_t *id, const char *type) {
  const tn_onnx_node *node = producer(self, *id);
  for (int i = *type == 'D'; tn_onnx_is(node, type) && i < 2; i++) {
    const int32_t *operands = node->inputs.items;
    bool is_shared = tn_onnx_value_at(self->model, *id)->uses > 1;
    if (self->is_known[operands[i]] && !is_shared && take(self, *id, type)) return *id = operands[!i], operands[i];
  }
  return TN_ONNX_NO_VALUE;
}

static bool take_product(match *self, int32_t id) {
  int32_t *inputs = self->inputs;
  inputs[TN_ONNX_DIVISOR] = take_scale(self, &id, "Div");
  inputs[TN_ONNX_SCALE] = take_scale(self, &id, "Mul");
  const int32_t *operands = take(self, id, "MatMul");
  if (!operands) return false;
  memcpy(inputs, operands, 2 * sizeof *operands);
  inputs[TN_ONNX_QUERY_SCALE] = take_scale(self, &inputs[TN_ONNX_QUERY], "Mul");
  inputs[TN_ONNX_KEY_SCALE] = take_scale(self, &inputs[TN_ONNX_TRANSPOSED_KEY], "Mul");
  return true;
}

static bool take_filled(match *self, int32_t id) {
  const int32_t *choice = take(self, id, "Where");
  if (!choice) return take_product(self, id);
  bool keeps = self->is_known[choice[2]];
  self->inputs[TN_ONNX_CONDITION] = choice[0];
  self->inputs[TN_ONNX_FILLER] = choice[1 + keeps];
  set_number(self, "keeps", keeps);
  return self->is_known[choice[1 + keeps]] && take_product(self, choice[2 - keeps]);
}

static bool take_masked(match *self, int32_t id) {
  const int32_t *terms = take(self, id, "Add");
  if (!terms) return take_filled(self, id);
  match before = *self;
  for (int i = 0; i < 2; i++, *self = before) {
    self->inputs[TN_ONNX_ADDEND] = terms[!i];
    if (take_filled(self, terms[i])) return true;
  }
  return false;
}

// Steps over casts, which all have to be to the dtype that the query turns out to have.
static void take_casts(match *self, int32_t *id, double *type) {
  while (tn_onnx_is(producer(self, *id), "Cast")) {
    double to = attribute(self, *id, "to", NAN);
    const int32_t *operands = to == *type || *type == 0 ? take(self, *id, "Cast") : NULL;
    if (!operands) return;
    *type = to;
    *id = operands[0];
  }
}

// PyTorch puts zeros in the place of the NaNs of a row that is all masked, as the fused kernel does.
static void take_repair(match *self, int32_t *id) {
  const int32_t *choice = take(self, *id, "Where"), *tested = choice ? take(self, choice[0], "IsNaN") : NULL;
  if (tested && tested[0] == choice[2] && number(self, choice[1]) == 0) *id = choice[2];
}

static const tn_onnx_operator *match_attention(match *self, int32_t id) {
  const int32_t *operands = take(self, id, "MatMul");
  if (!operands) return NULL;
  self->inputs[TN_ONNX_VALUE] = operands[1];
  double type = 0;
  id = operands[0];
  take_casts(self, &id, &type);
  take_repair(self, &id);
  if (!(operands = take(self, id, "Softmax"))) return NULL;
  set_number(self, "axis", attribute(self, id, "axis", producer(self, id)->opset < 13 ? 1 : -1));
  id = operands[0];
  take_casts(self, &id, &type);
  if (type != 0) set_number(self, "to", type);
  return take_masked(self, id) ? &tn_onnx_fused_attention : NULL;
}

// ---- Replacing ----

// Also sorts the nodes, and drops those that were taken twice.
static bool is_closed(match *self) {
  int count = 0;
  for (int i = 0; i < self->node_count; i++) {
    tn_onnx_node *node = self->nodes[i];
    int at = 0;
    while (at < count && self->nodes[at] < node) at++;
    if (at < count && self->nodes[at] == node) continue;
    memmove(self->nodes + at + 1, self->nodes + at, (size_t)(count++ - at) * sizeof(tn_onnx_node *));
    self->nodes[at] = node;
  }
  self->node_count = count;
  for (int i = 0; i < count - 1; i++) {
    int32_t id = self->nodes[i]->outputs.items[0], uses = tn_onnx_value_at(self->model, id)->uses;
    for (int j = i + 1; j < count; j++) {
      for (int32_t k = 0; k < self->nodes[j]->inputs.count; k++) uses -= self->nodes[j]->inputs.items[k] == id;
    }
    for (int k = 0; k < TN_ONNX_MOST_FUSED_INPUTS; k++) uses += self->inputs[k] == id;
    if (uses) return false;
  }
  return true;
}

static void replace(tn_onnx_loader *loader, const match *self, const tn_onnx_operator *op) {
  tn_onnx_graph *spelled_out = tn_onnx_take(loader, 1, sizeof *spelled_out);
  tn_onnx_node *nodes = tn_onnx_take(loader, self->node_count, sizeof *nodes),
               *last = self->nodes[self->node_count - 1];
  tn_onnx_attribute *attributes = tn_onnx_take(loader, self->number_count, sizeof *attributes);
  double *numbers = tn_onnx_take(loader, 1, sizeof self->numbers);
  int32_t *inputs = tn_onnx_take(loader, 1, sizeof self->inputs);
  if (!inputs) return;
  memcpy(numbers, self->numbers, sizeof self->numbers);
  for (int i = 0; i < self->number_count; i++)
    attributes[i] = (tn_onnx_attribute){self->names[i], TN_ONNX_REAL, 1, .reals = &numbers[i]};
  for (int i = 0; i < self->node_count; i++) {
    memcpy(&nodes[i], self->nodes[i], sizeof *nodes);
    self->nodes[i]->op = NULL;  // so that no other pattern takes it before it is dropped
  }
  *spelled_out = (tn_onnx_graph){nodes, .node_count = self->node_count};
  last->type = op->name;
  last->op = op;
  last->attributes = attributes;
  last->attribute_count = self->number_count;
  last->inputs = (tn_onnx_ids){memcpy(inputs, self->inputs, sizeof self->inputs), TN_ONNX_MOST_FUSED_INPUTS};
  last->spelled_out = spelled_out;
}

typedef struct {
  tn_onnx_loader *loader;
  bool *is_known;
} fuser;

static void find_known(const fuser *self, const tn_onnx_graph *graph) {
  for (const tn_onnx_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    bool is_known = !node->op->is_random && !node->captures.count;
    for (int32_t i = 0; i < node->inputs.count; i++)
      is_known &= node->inputs.items[i] < 0 || self->is_known[node->inputs.items[i]] ||
                  (i < 32 && node->op->shape_only >> i & 1);
    for (int32_t i = 0; i < node->outputs.count; i++) {
      if (node->outputs.items[i] >= 0) self->is_known[node->outputs.items[i]] = is_known;
    }
  }
}

static void fuse_in(void *context, tn_onnx_graph *graph) {
  static const tn_onnx_operator *(*const patterns[])(match *, int32_t) = {
      match_attention, match_layer_norm, match_rms_norm, match_gelu, match_linear, match_atan2};
  const fuser *self = context;
  if (!tn_onnx_is_sound(self->loader)) return;
  find_known(self, graph);
  for (int32_t at = graph->node_count; at--;) {
    const tn_onnx_node *last = &graph->nodes[at];
    for (size_t i = 0;
         last->op && !last->spelled_out && last->outputs.count == 1 && i < sizeof patterns / sizeof *patterns; i++) {
      match found = {self->loader->model, graph, .is_known = self->is_known};
      memset(found.inputs, -1, sizeof found.inputs);
      const tn_onnx_operator *op = patterns[i](&found, last->outputs.items[0]);
      if (op && is_closed(&found)) replace(self->loader, &found, op);
    }
  }
  tn_onnx_order(self->loader, graph);
}

void tn_onnx_fuse(tn_onnx_loader *self) {
  size_t count = self->model->values.count;
  bool *is_known = tn_onnx_is_sound(self) ? tn_onnx_noted(self, tn_arena_take(&self->transient, count)) : NULL;
  if (!is_known) return;
  for (size_t id = 0; id < count; id++) is_known[id] = tn_onnx_value_at(self->model, (int32_t)id)->constant;
  tn_onnx_count_uses(self);
  tn_onnx_each_graph(&self->model->graph, fuse_in, &(fuser){self, is_known});
}
