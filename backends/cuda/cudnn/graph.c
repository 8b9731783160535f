#include "backends/cuda/cudnn/graph.h"

static bool has_room(tn_cudnn_graph *graph, int count, int capacity) {
  if (!graph->status && count == capacity) graph->status = CUDNN_STATUS_NOT_SUPPORTED;
  return !graph->status;
}

cudnnBackendDescriptor_t tn_cudnn_create(tn_cudnn_graph *graph, cudnnBackendDescriptorType_t kind) {
  cudnnBackendDescriptor_t made = NULL;
  if (!has_room(graph, graph->descriptor_count, TN_CUDNN_MAX_DESCRIPTORS)) return NULL;
  graph->status = tn_nvidia.cudnnBackendCreateDescriptor(kind, &made);
  return graph->status ? NULL : (graph->descriptors[graph->descriptor_count++] = made);
}

void tn_cudnn_set(tn_cudnn_graph *graph, cudnnBackendDescriptor_t target, cudnnBackendAttributeName_t name,
                  cudnnBackendAttributeType_t type, int64_t count, const void *values) {
  if (!graph->status) graph->status = tn_nvidia.cudnnBackendSetAttribute(target, name, type, count, values);
}

void tn_cudnn_finalize(tn_cudnn_graph *graph, cudnnBackendDescriptor_t descriptor) {
  if (!graph->status) graph->status = tn_nvidia.cudnnBackendFinalize(descriptor);
}

void tn_cudnn_link(tn_cudnn_graph *graph, cudnnBackendDescriptor_t target, cudnnBackendAttributeName_t name,
                   cudnnBackendDescriptor_t other) {
  if (other) tn_cudnn_set(graph, target, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (const void *)&other);
}

void tn_cudnn_add_operation(tn_cudnn_graph *graph, cudnnBackendDescriptor_t operation) {
  tn_cudnn_finalize(graph, operation);
  if (has_room(graph, graph->operation_count, TN_CUDNN_MAX_OPERATIONS)) {
    graph->operations[graph->operation_count++] = operation;
  }
}

void tn_cudnn_keep_descriptors(tn_cudnn_graph *graph, int count) {
  while (graph->descriptor_count > count) {
    tn_nvidia.cudnnBackendDestroyDescriptor(graph->descriptors[--graph->descriptor_count]);
  }
}

// ---- Tensors ----

cudnnDataType_t tn_cudnn_type(tn_dtype dtype) {
  switch (dtype) {
    case TN_BOOL: return CUDNN_DATA_BOOLEAN;
    case TN_I32: return CUDNN_DATA_INT32;
    case TN_F16: return CUDNN_DATA_HALF;
    case TN_BF16: return CUDNN_DATA_BFLOAT16;
    case TN_F64: return CUDNN_DATA_DOUBLE;
    default: return CUDNN_DATA_FLOAT;
  }
}

// Without a binding it is virtual.
static tn_cudnn_tensor declare(tn_cudnn_graph *graph, tn_dtype dtype, tn_cudnn_layout layout,
                               const tn_cudnn_binding *binding) {
  cudnnBackendDescriptor_t tensor = TN_CUDNN_CREATE(graph, TENSOR);
  bool is_by_value = binding && (binding->role == TN_CUDNN_ARGUMENT || binding->role == TN_CUDNN_CONSTANT);
  int64_t id = graph->descriptor_count, last = 0;
  TN_CUDNN_SET(graph, tensor, TENSOR_UNIQUE_ID, INT64, 1, &id);
  TN_CUDNN_SET(graph, tensor, TENSOR_DATA_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){tn_cudnn_type(dtype)});
  TN_CUDNN_SET(graph, tensor, TENSOR_DIMENSIONS, INT64, layout.rank, layout.sizes);
  TN_CUDNN_SET(graph, tensor, TENSOR_STRIDES, INT64, layout.rank, layout.strides);
  TN_CUDNN_SET(graph, tensor, TENSOR_BYTE_ALIGNMENT, INT64, 1, &(int64_t){is_by_value ? 4 : TN_CUDNN_ALIGNMENT});
  TN_CUDNN_SET(graph, tensor, TENSOR_IS_VIRTUAL, BOOLEAN, 1, &(bool){!binding});
  TN_CUDNN_SET(graph, tensor, TENSOR_IS_BY_VALUE, BOOLEAN, 1, &is_by_value);
  tn_cudnn_finalize(graph, tensor);
  if (binding && has_room(graph, graph->binding_count, TN_CUDNN_MAX_BINDINGS)) {
    for (int axis = 0; axis < layout.rank; axis++) last += (layout.sizes[axis] - 1) * layout.strides[axis];
    graph->bindings[graph->binding_count++] =
        (tn_cudnn_binding){binding->role, binding->index, id, (last + 1) * tn_item_bytes(dtype), binding->constant};
  }
  return (tn_cudnn_tensor){tensor, layout};
}

static tn_cudnn_layout one_element(int rank) { return (tn_cudnn_layout){rank, {1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}}; }

tn_cudnn_tensor tn_cudnn_input(tn_cudnn_graph *graph, int index, tn_dtype dtype, tn_cudnn_layout layout) {
  return declare(graph, dtype, layout, &(tn_cudnn_binding){TN_CUDNN_INPUT, .index = index});
}

tn_cudnn_tensor tn_cudnn_output(tn_cudnn_graph *graph, int index, tn_dtype dtype, tn_cudnn_layout layout) {
  return declare(graph, dtype, layout, &(tn_cudnn_binding){TN_CUDNN_OUTPUT, .index = index});
}

tn_cudnn_tensor tn_cudnn_argument(tn_cudnn_graph *graph, int index, tn_dtype dtype, int rank) {
  return declare(graph, dtype, one_element(rank), &(tn_cudnn_binding){TN_CUDNN_ARGUMENT, .index = index});
}

tn_cudnn_tensor tn_cudnn_constant(tn_cudnn_graph *graph, float value, int rank) {
  return declare(graph, TN_F32, one_element(rank), &(tn_cudnn_binding){TN_CUDNN_CONSTANT, .constant = value});
}

tn_cudnn_tensor tn_cudnn_scratch(tn_cudnn_graph *graph, tn_dtype dtype, tn_cudnn_layout layout) {
  return declare(graph, dtype, layout, &(tn_cudnn_binding){.role = TN_CUDNN_SCRATCH});
}

tn_cudnn_tensor tn_cudnn_virtual(tn_cudnn_graph *graph, tn_dtype dtype, tn_cudnn_layout layout) {
  return declare(graph, dtype, layout, NULL);
}

// ---- Operations ----

tn_cudnn_tensor tn_cudnn_pointwise(tn_cudnn_graph *graph, tn_cudnn_formula formula, tn_cudnn_tensor y) {
  cudnnBackendDescriptor_t settings = TN_CUDNN_CREATE(graph, POINTWISE);
  cudnnBackendDescriptor_t operation = TN_CUDNN_CREATE(graph, OPERATION_POINTWISE);
  TN_CUDNN_SET(graph, settings, POINTWISE_MODE, POINTWISE_MODE, 1, &formula.mode);
  TN_CUDNN_SET(graph, settings, POINTWISE_MATH_PREC, DATA_TYPE, 1,
               &(cudnnDataType_t){tn_cudnn_type(formula.precision)});
  if (formula.mode == CUDNN_POINTWISE_GEN_INDEX) TN_CUDNN_SET(graph, settings, POINTWISE_AXIS, INT64, 1, &formula.axis);
  tn_cudnn_finalize(graph, settings);
  TN_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_PW_DESCRIPTOR, settings);
  TN_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_XDESC, formula.x.descriptor);
  TN_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_BDESC, formula.b.descriptor);
  TN_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_TDESC, formula.condition.descriptor);
  TN_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_YDESC, y.descriptor);
  tn_cudnn_add_operation(graph, operation);
  return y;
}

tn_cudnn_tensor tn_cudnn_reduce(tn_cudnn_graph *graph, cudnnReduceTensorOp_t kind, tn_cudnn_tensor x,
                                tn_cudnn_tensor y) {
  cudnnBackendDescriptor_t settings = TN_CUDNN_CREATE(graph, REDUCTION);
  cudnnBackendDescriptor_t operation = TN_CUDNN_CREATE(graph, OPERATION_REDUCTION);
  TN_CUDNN_SET(graph, settings, REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, 1, &kind);
  TN_CUDNN_SET(graph, settings, REDUCTION_COMP_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
  tn_cudnn_finalize(graph, settings);
  TN_CUDNN_LINK(graph, operation, OPERATION_REDUCTION_DESC, settings);
  TN_CUDNN_LINK(graph, operation, OPERATION_REDUCTION_XDESC, x.descriptor);
  TN_CUDNN_LINK(graph, operation, OPERATION_REDUCTION_YDESC, y.descriptor);
  tn_cudnn_add_operation(graph, operation);
  return y;
}

tn_cudnn_tensor tn_cudnn_matmul(tn_cudnn_graph *graph, tn_cudnn_tensor a, tn_cudnn_tensor b, tn_cudnn_tensor c) {
  cudnnBackendDescriptor_t settings = TN_CUDNN_CREATE(graph, MATMUL);
  cudnnBackendDescriptor_t operation = TN_CUDNN_CREATE(graph, OPERATION_MATMUL);
  TN_CUDNN_SET(graph, settings, MATMUL_COMP_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
  tn_cudnn_finalize(graph, settings);
  TN_CUDNN_LINK(graph, operation, OPERATION_MATMUL_DESC, settings);
  TN_CUDNN_LINK(graph, operation, OPERATION_MATMUL_ADESC, a.descriptor);
  TN_CUDNN_LINK(graph, operation, OPERATION_MATMUL_BDESC, b.descriptor);
  TN_CUDNN_LINK(graph, operation, OPERATION_MATMUL_CDESC, c.descriptor);
  tn_cudnn_add_operation(graph, operation);
  return c;
}

tn_cudnn_tensor tn_cudnn_reshape(tn_cudnn_graph *graph, tn_cudnn_tensor x, tn_cudnn_tensor y) {
  cudnnBackendDescriptor_t operation = TN_CUDNN_CREATE(graph, OPERATION_RESHAPE);
  TN_CUDNN_LINK(graph, operation, OPERATION_RESHAPE_XDESC, x.descriptor);
  TN_CUDNN_LINK(graph, operation, OPERATION_RESHAPE_YDESC, y.descriptor);
  tn_cudnn_add_operation(graph, operation);
  return y;
}
