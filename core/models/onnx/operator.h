// An ONNX operator is a small function of ordinary operations. operators/ has a table of them for each family.
//
//   static tn_tensor *softmax(tn_onnx_call *call) {
//     return tn_softmax(call->inputs[0], tn_onnx_integer(call, "axis", -1));
//   }
//   TN_ONNX_FAMILY(activations, {"Softmax", softmax, .inputs = 1, .first_opset = 13});
//
// The same function runs eagerly, while a graph is built, and to fold constants. So it never writes to an input, and
// never looks at an input's memory but through tn_onnx_values and its kin. Where those, or an operation such as
// tn_argwhere, need values that the graph does not have yet, they fail. The interpreter then ends the compiled part,
// and calls the function again with real tensors. All tensors are temporaries, and NULL is passed on.
//
// Files are untrusted: an input may have any rank and dtype, and an attribute any value.
#ifndef TENUTO_CORE_MODELS_ONNX_OPERATOR_H
#define TENUTO_CORE_MODELS_ONNX_OPERATOR_H

#include "core/dispatch/operands.h"
#include "core/models/findings.h"
#include "core/models/onnx/graph.h"

// `inputs` and `outputs` can always be indexed this far.
enum { TN_ONNX_ROOM = 16 };

// One run of a node.
typedef struct {
  const tn_onnx_node *node;
  int32_t opset;
  int32_t input_count, output_count;  // as the node lists them
  tn_tensor **inputs;                 // on `device`, and never plain numbers. One that is left out is NULL.
  tn_tensor **outputs;                // for the function to fill from the second on, if the node wants them
  tensor_device_t device;             // where new tensors belong
  tn_findings *findings;  // The getters note a bad attribute here, and give their default. The node then fails.

  tn_tensor **originals;  // the inputs where they were before, which for a folded one is the CPU
  struct tn_onnx_run *run;
} tn_onnx_call;

struct tn_onnx_operator {
  const char *name;
  // Returns the first output, or NULL with the error set. The message need not name the node. An output may be an
  // input, or a view of one.
  tn_tensor *(*run)(tn_onnx_call *call);
  int32_t inputs;                   // how many of the first are required, and so are not NULL
  int32_t first_opset, last_opset;  // 0 for no bound
  // Or NULL. It runs at load with no inputs, and only reads attributes, so that the load's one error lists those that
  // are not supported. Give one to each operator that uses tn_onnx_choice, tn_onnx_dtype or tn_onnx_refuse.
  void (*check)(tn_onnx_call *call);
  const char *domain;  // NULL for the default one
  int variant;         // these two are for a function that several operators share: see call->node->op
  const void *data;
  uint32_t shape_only;  // one bit for each input of which only the shape and the dtype matter
  uint32_t settings;    // one bit for each input that is no weight to train, such as Resize's scales
  bool is_random;       // so it is never folded
};

typedef struct {
  const tn_onnx_operator *operators;
  size_t count;
} tn_onnx_family;

// Defines a family, which also needs its line in operators/families.h.
#define TN_ONNX_FAMILY(name, ...)                                   \
  static const tn_onnx_operator name##_operators[] = {__VA_ARGS__}; \
  const tn_onnx_family tn_onnx_##name##_family = {name##_operators, sizeof name##_operators / sizeof *name##_operators}

// NULL if there is none. The default domain is "".
const tn_onnx_operator *tn_onnx_find_operator(const char *domain, const char *name, int32_t opset);

// ---- Inputs and outputs ----

// For an operation's optional operand.
static inline tn_tensor *tn_onnx_optional(const tn_onnx_call *call, int input) {
  return call->inputs[input] ?: &tn_absent;
}

static inline bool tn_onnx_wants(const tn_onnx_call *call, int output) {
  return output < call->output_count && call->node->outputs.items[output] != TN_ONNX_NO_VALUE;
}

// An input's values in that dtype, row-major on the CPU, for tn_data. They carry no gradient.
tn_tensor *tn_onnx_values(tn_onnx_call *call, int input, tn_dtype dtype);

typedef struct {
  const double *items;
  int32_t length;
} tn_onnx_reals;

// These read an input of any rank. If it is left out they change nothing, so set the default first.
tensor_status tn_onnx_read_integers(tn_onnx_call *call, int input, tn_list *integers);
tensor_status tn_onnx_read_reals(tn_onnx_call *call, int input, tn_onnx_reals *reals);

// The same, for one that has to have one element.
tensor_status tn_onnx_read_integer(tn_onnx_call *call, int input, int64_t *integer);
tensor_status tn_onnx_read_real(tn_onnx_call *call, int input, double *real);

// A tensor on call->device of row-major elements that the function has computed, such as a table of positions. It has
// its values even while a graph is built, which a tensor from tn_empty has not.
tn_tensor *tn_onnx_tensor_of(const tn_onnx_call *call, const void *elements, tn_list shape, tn_dtype dtype);

// Uninitialised host memory that lasts until the function returns, or NULL with the error set.
void *tn_onnx_scratch(int64_t count, size_t item_bytes);

// ---- Attributes ----

// NULL if the node has none of that name.
const tn_onnx_attribute *tn_onnx_find_attribute(const tn_onnx_node *node, const char *name);

static inline bool tn_onnx_has(const tn_onnx_call *call, const char *name) {
  return tn_onnx_find_attribute(call->node, name);
}

// NULL if it is absent, and also, with a fault noted, if it is of another kind.
const tn_onnx_attribute *tn_onnx_attribute_of(tn_onnx_call *call, const char *name, tn_onnx_attribute_kind kind);

// Notes a fault if it is absent.
bool tn_onnx_require(tn_onnx_call *call, const char *name);

int64_t tn_onnx_integer(tn_onnx_call *call, const char *name, int64_t usual);
double tn_onnx_real(tn_onnx_call *call, const char *name, double usual);
const char *tn_onnx_text(tn_onnx_call *call, const char *name, const char *usual);

// An absent list is empty, and its items are NULL.
tn_list tn_onnx_integers(tn_onnx_call *call, const char *name);
tn_onnx_reals tn_onnx_real_list(tn_onnx_call *call, const char *name);

// On call->device. NULL if it is absent, with no error.
tn_tensor *tn_onnx_tensor(tn_onnx_call *call, const char *name);

// The position of a text among `choices`, which has the form "constant, reflect, edge". The first is the default, and
// any other text is not supported.
int tn_onnx_choice(tn_onnx_call *call, const char *name, const char *choices);

// An attribute that is a TensorProto.DataType. One that Tenuto lacks is not supported.
tn_dtype tn_onnx_dtype(tn_onnx_call *call, const char *name, tn_dtype usual);

// Notes that "OPERATOR with ..." is not supported. Returns NULL.
tn_tensor *tn_onnx_refuse(tn_onnx_call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
