// A graph while its thread builds it.
//
// No real tensor is touched meanwhile. Each that a caller passes in is exchanged for its stand-in: a deferred tensor
// with the same layout, which is a leaf if the real one requires a gradient.
#ifndef TENUTO_CORE_GRAPH_TRACE_H
#define TENUTO_CORE_GRAPH_TRACE_H

#include "core/base/map.h"
#include "core/graph/graph.h"

// The stand-in of a source, and that of its gradient at the start. Either may be NULL.
typedef struct {
  tn_tensor *tensor, *first_grad;
} tn_stand_in;

typedef struct {
  tn_deferral deferral;
  tn_graph *graph;
  tn_vector nodes;
  tn_buffer *buffers;
  tn_vector stand_ins;  // one for each source
  tn_vector held;       // references that last as long as the trace
  tn_map by_address;    // from real tensors and storages to their stand-ins
  tn_vector runtime_views;
  bool lacks_a_node;   // for a call that has no way to fail
  bool is_backward;    // the graph's own gradient is being recorded
  bool is_a_function;  // it ends when that returns, and not before
} tn_tracer;

// This thread's, or NULL.
static inline tn_tracer *tn_trace_now(void) { return (tn_tracer *)tn_deferral_now(); }

// The thread must have none yet.
tensor_status tn_trace_begin(bool is_a_function);

// Plans the graph that gives the outputs, and ends the trace even if that fails. Returns a reference, or NULL.
tn_graph *tn_trace_finish(tn_tensors outputs);

// Ends it with no graph.
void tn_trace_drop(void);

// These return tensors that the trace holds, or NULL with the error set.

// The stand-in for the next input, which each run is given a tensor like `model` for.
tn_tensor *tn_trace_input(tn_tracer *trace, tn_tensor *model);

// A deferred tensor, a plain number and a quantized tensor stand for themselves: the last is used only through its
// bytes.
tn_tensor *tn_stand_in_for(tn_tracer *trace, tn_tensor *tensor);

// A source with a new buffer, like `model` but for any gradient.
tn_tensor *tn_trace_source(tn_tracer *trace, tn_source_kind kind, int32_t input, const tn_tensor *model);

// Adds a random node. Its inputs are dense, on the CPU, and the generator may be NULL.
tensor_status tn_record_random(tn_settings how, const tn_tensor *input, const tn_tensor *generator,
                               const tn_tensor *output);

// Runs the effect on a tensor that is not empty or, while a graph is built, adds a node that will.
tensor_status tn_apply_effect(const tn_effect *effect, const void *settings, size_t bytes, const tn_tensor *values);

// ---- For the recorder ----

extern const tn_backend tn_recorder;

// NULL with the error set.
tn_buffer *tn_trace_buffer(tn_tracer *trace, int64_t count, tn_dtype dtype, tensor_device_t device);

// The buffer that holds a tensor's elements now, or NULL with the error set.
tn_buffer *tn_buffer_of(tn_tracer *trace, const tn_tensor *tensor);

#endif
