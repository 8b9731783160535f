// Describes a graph of operations to cuDNN's backend API. The first failure sticks to the graph and makes the calls
// after it do nothing, so a description checks nothing.
#ifndef TENUTO_BACKENDS_CUDA_CUDNN_GRAPH_H
#define TENUTO_BACKENDS_CUDA_CUDNN_GRAPH_H

#include "backends/cuda/runtime/device.h"

enum {
  TN_CUDNN_MAX_RANK = 5,
  TN_CUDNN_ALIGNMENT = 16,  // in bytes, of every operand
  TN_CUDNN_MAX_BINDINGS = 24,
  TN_CUDNN_MAX_OPERATIONS = 64,
  TN_CUDNN_MAX_DESCRIPTORS = 384,
};

// Strides count elements. It has no padding, so it can be part of a problem.
typedef struct {
  int64_t rank, sizes[TN_CUDNN_MAX_RANK], strides[TN_CUDNN_MAX_RANK];
} tn_cudnn_layout;

// All zeros is an absent one.
typedef struct {
  cudnnBackendDescriptor_t descriptor;
  tn_cudnn_layout layout;
} tn_cudnn_tensor;

typedef enum { TN_CUDNN_INPUT, TN_CUDNN_OUTPUT, TN_CUDNN_ARGUMENT, TN_CUDNN_CONSTANT, TN_CUDNN_SCRATCH } tn_cudnn_role;

// Where a run finds a tensor that has memory.
typedef struct {
  tn_cudnn_role role;
  int index;  // among the run's addresses
  int64_t id, bytes;
  float constant;
} tn_cudnn_binding;

typedef struct {
  // A description may change these three. By default, an engine has to keep its inputs' precision and give the same
  // bits on every run. Note that for float32, an engine that uses tensor cores is one that uses TF32.
  uint32_t refused_notes;  // one bit for each cudnnBackendNumericalNote_t
  int64_t max_workspace_bytes;
  // Unless it is 0, graphs with the same one differ only in sizes and strides, and share their compiled kernels.
  uint64_t family;

  cudnnStatus_t status;
  int descriptor_count, operation_count, binding_count;
  cudnnBackendDescriptor_t descriptors[TN_CUDNN_MAX_DESCRIPTORS], operations[TN_CUDNN_MAX_OPERATIONS];
  tn_cudnn_binding bindings[TN_CUDNN_MAX_BINDINGS];
} tn_cudnn_graph;

// ---- Descriptors, which the graph owns ----

cudnnBackendDescriptor_t tn_cudnn_create(tn_cudnn_graph *graph, cudnnBackendDescriptorType_t kind);
void tn_cudnn_set(tn_cudnn_graph *graph, cudnnBackendDescriptor_t target, cudnnBackendAttributeName_t name,
                  cudnnBackendAttributeType_t type, int64_t count, const void *values);
void tn_cudnn_finalize(tn_cudnn_graph *graph, cudnnBackendDescriptor_t descriptor);

// Sets an attribute to another descriptor, unless that is NULL.
void tn_cudnn_link(tn_cudnn_graph *graph, cudnnBackendDescriptor_t target, cudnnBackendAttributeName_t name,
                   cudnnBackendDescriptor_t other);

#define TN_CUDNN_CREATE(graph, kind) tn_cudnn_create(graph, CUDNN_BACKEND_##kind##_DESCRIPTOR)
#define TN_CUDNN_SET(graph, target, name, type, count, ...) \
  tn_cudnn_set(graph, target, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, __VA_ARGS__)
#define TN_CUDNN_LINK(graph, target, name, other) tn_cudnn_link(graph, target, CUDNN_ATTR_##name, other)

// Finalizes an operation's descriptor, and adds it.
void tn_cudnn_add_operation(tn_cudnn_graph *graph, cudnnBackendDescriptor_t operation);

// Destroys the descriptors that were made after the first `count`.
void tn_cudnn_keep_descriptors(tn_cudnn_graph *graph, int count);

// ---- Tensors, of booleans, int32 or a real dtype ----

cudnnDataType_t tn_cudnn_type(tn_dtype dtype);

// These are at the run's address of that index.
tn_cudnn_tensor tn_cudnn_input(tn_cudnn_graph *graph, int index, tn_dtype dtype, tn_cudnn_layout layout);
tn_cudnn_tensor tn_cudnn_output(tn_cudnn_graph *graph, int index, tn_dtype dtype, tn_cudnn_layout layout);

// One float32 or int32 with `rank` axes. Its address is the host's, and its value is no part of the plan.
tn_cudnn_tensor tn_cudnn_argument(tn_cudnn_graph *graph, int index, tn_dtype dtype, int rank);
tn_cudnn_tensor tn_cudnn_constant(tn_cudnn_graph *graph, float value, int rank);

// Memory that lasts for one run.
tn_cudnn_tensor tn_cudnn_scratch(tn_cudnn_graph *graph, tn_dtype dtype, tn_cudnn_layout layout);

// It lives only inside a kernel.
tn_cudnn_tensor tn_cudnn_virtual(tn_cudnn_graph *graph, tn_dtype dtype, tn_cudnn_layout layout);

// ---- Operations, each of which returns its output ----

typedef struct {
  cudnnPointwiseMode_t mode;
  tn_dtype precision;
  tn_cudnn_tensor x, b, condition;
  int64_t axis;  // of CUDNN_POINTWISE_GEN_INDEX
} tn_cudnn_formula;

tn_cudnn_tensor tn_cudnn_pointwise(tn_cudnn_graph *graph, tn_cudnn_formula formula, tn_cudnn_tensor y);

// Over the axes where y has size 1, in float32.
tn_cudnn_tensor tn_cudnn_reduce(tn_cudnn_graph *graph, cudnnReduceTensorOp_t kind, tn_cudnn_tensor x,
                                tn_cudnn_tensor y);

// c = a b over the last two axes, in float32.
tn_cudnn_tensor tn_cudnn_matmul(tn_cudnn_graph *graph, tn_cudnn_tensor a, tn_cudnn_tensor b, tn_cudnn_tensor c);

// y sees x's elements through its own strides.
tn_cudnn_tensor tn_cudnn_reshape(tn_cudnn_graph *graph, tn_cudnn_tensor x, tn_cudnn_tensor y);

#endif
