// The operators that ONNX Runtime's quantizer writes beside the standard ones, and that are made of those.
#include "core/models/onnx/operators/operands.h"

// Runs a standard operator with the node's attributes. `inputs` and `outputs` have TN_ONNX_ROOM places.
static tn_tensor *standard(const tn_onnx_call *call, const char *name, tn_tensor **inputs, tn_tensor **outputs) {
  const tn_onnx_node *own = call->node;
  tn_onnx_node node = {own->name,
                       own->type,
                       tn_onnx_find_operator("", name, TN_ONNX_LAST_OPSET),
                       TN_ONNX_LAST_OPSET,
                       own->attribute_count,
                       own->attributes,
                       .outputs = own->outputs};
  tn_onnx_call inner = {&node,        node.opset,     node.op->inputs, call->output_count, inputs, outputs,
                        call->device, call->findings, inputs,          call->run};
  if (!inputs) return node.op->check(&inner), NULL;
  for (int32_t i = 0; i < node.op->inputs; i++) {
    if (!inputs[i]) return NULL;
  }
  return node.op->run(&inner);
}

typedef tn_tensor *room[TN_ONNX_ROOM];

static tensor_status require(const tn_onnx_call *call, uint32_t inputs) {
  for (int i = 0; i < TN_ONNX_ROOM; i++) {
    if (inputs >> i & 1 && !call->inputs[i]) return tn_fail(TENSOR_ERROR_ARGUMENT, "input %d is missing", i);
  }
  return TENSOR_OK;
}

// ---- Operators from integers to integers. Each operand is followed by its scale and its zero point. ----

static tn_tensor *real_operand(const tn_onnx_call *call, int input) {
  tn_tensor *x = tn_astype(call->inputs[input], TN_F32);
  return tn_multiply(call->inputs[input + 2] ? tn_subtract(x, tn_onnx_scalar(call, input + 2)) : x,
                     tn_onnx_scalar(call, input + 1));
}

static tn_tensor *quantized_result(const tn_onnx_call *call, tn_tensor *y, int scale) {
  y = tn_round(tn_divide(y, tn_onnx_scalar(call, scale)));
  return tn_astype(call->inputs[scale + 1] ? tn_add(y, tn_onnx_scalar(call, scale + 1)) : y, call->inputs[0]->dtype);
}

static tn_tensor *binary(tn_onnx_call *call) {
  TN_TRY_NULL(require(call, 1 << 3 | 1 << 4 | 1 << 6));
  return quantized_result(
      call, (call->node->op->variant ? tn_multiply : tn_add)(real_operand(call, 0), real_operand(call, 3)), 6);
}

static tn_tensor *sigmoid(tn_onnx_call *call) {
  TN_TRY_NULL(require(call, 1 << 3));
  return quantized_result(call, tn_sigmoid(real_operand(call, 0)), 3);
}

static tn_tensor *global_average(tn_onnx_call *call) {
  TN_TRY_NULL(tn_onnx_check_rank(call->inputs[0], "input", 3, TENSOR_MAX_RANK));
  tn_axes_room axes;
  tn_list spatial =
      tn_axes_from(tn_onnx_integer(call, "channels_last", 0) ? 1 : 2, call->inputs[0]->layout.rank - 2, axes);
  return quantized_result(call, tn_mean(real_operand(call, 0), spatial, true), 3);
}

// ---- Products of integers that give floats ----

// From A, B, their scales, their zero points and a bias.
static tn_tensor *scaled_product(const tn_onnx_call *call, tn_tensor *const *inputs) {
  tn_tensor *sums = standard(call, "MatMulInteger", (room){inputs[0], inputs[1], inputs[4], inputs[5]}, (room){0});
  tn_tensor *y = tn_multiply(tn_astype(sums, inputs[3]->dtype), tn_multiply(inputs[2], inputs[3]));
  return inputs[6] ? tn_add(y, inputs[6]) : y;
}

static tn_tensor *matmul_to_float(tn_onnx_call *call) { return scaled_product(call, call->inputs); }

static tn_tensor *dynamic_matmul(tn_onnx_call *call) {
  tn_tensor **given = call->inputs;
  room found = {0};
  tn_tensor *a = standard(call, "DynamicQuantizeLinear", (room){given[0]}, found);
  return a ? scaled_product(call, (room){a, given[1], found[1], given[2], found[2], given[3], given[4]}) : NULL;
}

// ---- LSTM. Only its weights are rounded here, where ONNX Runtime also rounds each step's inputs. ----

enum { LSTM_INPUTS = 8 };

// They are [directions, inputs, gates], with a scale and a zero point for each direction or each gate.
static tn_tensor *lstm_weights(const tn_onnx_call *call, int input) {
  tn_tensor *weights = call->inputs[input], *const *settings = call->inputs + LSTM_INPUTS + 2 * (input - 1);
  TN_TRY_NULL(tn_onnx_check_rank(weights, "weights", 3, 3));
  tn_list shape = TN_LIST(tn_size(weights, 0), -1, 1);
  return tn_multiply(tn_subtract(tn_astype(tn_matrix_transpose(weights), TN_F32), tn_reshape(settings[1], shape)),
                     tn_reshape(settings[0], shape));
}

static void check_lstm(tn_onnx_call *call) { standard(call, "LSTM", NULL, NULL); }

static tn_tensor *lstm(tn_onnx_call *call) {
  TN_TRY_NULL(require(call, 0xf << LSTM_INPUTS));
  room inputs = {call->inputs[0], lstm_weights(call, 1), lstm_weights(call, 2)};
  for (int i = 3; i < LSTM_INPUTS; i++) inputs[i] = call->inputs[i];
  return standard(call, "LSTM", inputs, call->outputs);
}

#define MICROSOFT .domain = "com.microsoft", .settings = ~0U

// clang-format off
TN_ONNX_FAMILY(microsoft_quantized,
  {"DynamicQuantizeLSTM", lstm, .inputs = 3, .check = check_lstm, MICROSOFT},
  {"DynamicQuantizeMatMul", dynamic_matmul, .inputs = 3, MICROSOFT},
  {"MatMulIntegerToFloat", matmul_to_float, .inputs = 4, MICROSOFT},
  {"QLinearAdd", binary, .inputs = 2, MICROSOFT, .variant = false},
  {"QLinearGlobalAveragePool", global_average, .inputs = 5, MICROSOFT},
  {"QLinearMul", binary, .inputs = 2, MICROSOFT, .variant = true},
  {"QLinearSigmoid", sigmoid, .inputs = 2, MICROSOFT},
);
// clang-format on
