// A finished graph: where its tensors come from, what it runs, and what it gives.
#ifndef TENUTO_CORE_GRAPH_GRAPH_H
#define TENUTO_CORE_GRAPH_GRAPH_H

#include "core/dispatch/op.h"
#include "core/graph/guard.h"
#include "core/graph/schedule.h"
#include "core/tape/autocast.h"

typedef enum __attribute__((packed)) {
  TN_SOURCE_INPUT,
  TN_SOURCE_CAPTURED,  // a tensor from outside that was used: the graph holds it, and reads it afresh in each run
  TN_SOURCE_GRAD,      // the gradient that the source before it has when a run begins
  TN_SOURCE_UPSTREAM,  // the gradient of an output
} tn_source_kind;

enum { TN_NO_RESULT = -1 };

typedef struct {
  tn_source_kind kind;
  int32_t input;     // which input, or which of the outputs that have gradients
  tn_tensor *model;  // the captured tensor, or a deferred one that is laid out as each run's has to be
  bool requires_grad, switches_gradient;  // at the start, and whether a run leaves that the other way
  uint64_t only_id;  // of the one tensor that an input can be, since the body also reached that by another way, or 0
  uint8_t replacements;  // that a captured tensor had

  // Its own gradient, if that was read, set or added to while the graph was built.
  bool uses_grad, had_grad, changes_grad;
  int32_t new_grad;  // a result of the forward schedule, or none to clear it

  // A pass inside the graph ended here. That is right only for a tensor that is no other source and, unless it is the
  // only one that was asked for, has no history.
  bool ends_a_pass, must_be_leaf;

  int32_t gradient;  // the result of the backward schedule that goes to it, if any
} tn_source;

typedef enum __attribute__((packed)) { TN_NOTHING_SHARED, TN_THE_SOURCE, TN_A_VIEW, TN_AN_ALIAS } tn_sharing;

// It is a literal, or lies in a source's memory, or is a result.
typedef struct {
  tn_tensor *literal;  // a plain number or a captured quantized tensor

  tn_sharing sharing;
  bool is_conjugated;
  int32_t source;
  tn_place *place;  // whose offset counts from that of the source

  int32_t result;  // one of the forward schedule's
  bool has_gradient;
  tn_block_type block_type;  // if it is quantized, and the result is its rows of blocks
  int32_t block_axis;
} tn_output;

typedef struct {
  tn_references references;  // of those who may run it
  tn_references holders;     // one for all of those, and one for each run on a tape
  tn_arena arena;
  tn_vector sources, outputs;
  tn_guards guards;
  int32_t input_count, buffer_count;
  bool switches_gradients;     // of any source
  bool was_recording;          // so it has whatever gradient there is
  tn_autocast_state autocast;  // that it was begun in
  tn_schedule forward, backward;
  int32_t first_saved;      // the forward results from here on are the buffers that the backward schedule is given
  const char *no_gradient;  // why there is no backward schedule, where one is missing
} tn_graph;

static inline tn_source *tn_source_at(const tn_graph *graph, size_t index) {
  return (tn_source *)graph->sources.items + index;
}

static inline tn_output *tn_output_at(const tn_graph *graph, size_t index) {
  return (tn_output *)graph->outputs.items + index;
}

static inline tn_graph *tn_graph_retain(tn_graph *graph) {
  tn_reference_add(&graph->references);
  return graph;
}

void tn_graph_release(tn_graph *graph);

// For a holder. It keeps only the backward schedule alive, since a captured tensor could have that run in its history.
void tn_graph_let_go(tn_graph *graph);

// Whether building it again, for these inputs and as things are now, would make the same graph.
bool tn_graph_suits(const tn_graph *graph, tn_tensors inputs);

// The tensor itself if it lies as the source of a given slot has to, and else a temporary copy that does.
// For a quantized one, it is the same of its bytes.
tn_tensor *tn_laid_out_for(const tn_graph *graph, const tn_slot *slot, tn_tensor *tensor);

// Gives a temporary for each output, and records their gradient. An input that is laid out otherwise is copied.
tensor_status tn_graph_run(tn_graph *graph, tn_tensors inputs, tn_tensor **outputs);

#endif
