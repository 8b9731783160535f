// An ONNX graph as it is once read. Functions are inlined, and each value has a number that is unique in the model.
#ifndef TENUTO_CORE_MODELS_ONNX_GRAPH_H
#define TENUTO_CORE_MODELS_ONNX_GRAPH_H

#include "core/tensor/tensor.h"

typedef struct tn_onnx_graph tn_onnx_graph;
typedef struct tn_onnx_operator tn_onnx_operator;

// The newest opset of the default domain that the operators were written for.
enum { TN_ONNX_FIRST_OPSET = 11, TN_ONNX_LAST_OPSET = 29 };

// As AttributeProto numbers them.
typedef enum {
  TN_ONNX_REAL = 1,
  TN_ONNX_INTEGER,
  TN_ONNX_TEXT,
  TN_ONNX_TENSOR,
  TN_ONNX_GRAPH,
  TN_ONNX_REALS,
  TN_ONNX_INTEGERS,
  TN_ONNX_TEXTS,
} tn_onnx_attribute_kind;

// A single number or text is held as a list of one.
typedef struct {
  const char *name;
  tn_onnx_attribute_kind kind;
  int32_t count;
  union {
    const double *reals;
    const int64_t *integers;
    const char *const *texts;
    tn_tensor *tensor;  // on the CPU
    tn_onnx_graph *graph;
  };
} tn_onnx_attribute;

enum { TN_ONNX_NO_VALUE = -1 };

// The numbers of some values. An optional one that is left out is TN_ONNX_NO_VALUE.
typedef struct {
  int32_t *items;
  int32_t count;
} tn_onnx_ids;

typedef struct {
  const char *name, *type;
  const tn_onnx_operator *op;
  int32_t opset;  // of its domain
  int32_t attribute_count;
  const tn_onnx_attribute *attributes;
  tn_onnx_ids inputs, outputs;
  tn_onnx_ids captures;        // what its subgraphs use of the graphs around them
  tn_onnx_ids last_uses;       // the values of its graph that no later node needs
  tn_onnx_graph *spelled_out;  // of a fused node, the nodes that it stands for

  // These change while the model runs.
  _Atomic(bool) needs_values;  // so no compiled part can hold it
  struct tn_onnx_site *site;   // the compiled parts that begin here
} tn_onnx_node;

// An input or an output, as the file declares it.
typedef struct {
  const char *name;
  tn_dtype dtype;        // TN_NO_DTYPE if it is not declared
  int32_t rank;          // or TENSOR_MODEL_UNKNOWN
  int64_t *sizes;        // each may be that too
  const char **symbols;  // each may be ""
} tn_onnx_port;

// Each node comes after those whose outputs it uses.
struct tn_onnx_graph {
  tn_onnx_node *nodes;
  int32_t node_count;
  tn_onnx_ids inputs, outputs;
  tn_onnx_port *declared;          // of a subgraph, for each output
  int32_t first_value, end_value;  // its own and its subgraphs'. Lower numbers belong to the graphs around it.
};

// The dtype of a TensorProto.DataType, or TN_NO_DTYPE if Tenuto has none.
tn_dtype tn_onnx_dtype_of(int64_t data_type);

// ONNX's name for any of them, in lower case.
const char *tn_onnx_type_name(int64_t data_type);

int64_t tn_onnx_data_type(tn_dtype dtype);

#endif
