// Turns a trace into a graph: lists what it gives and changes, records its gradient, and makes the schedules.
#include <string.h>

#include "core/graph/channels_last.h"
#include "core/graph/runtime_views.h"
#include "core/quant/quantized.h"
#include "core/tape/backward.h"
#include "core/tape/leaf.h"
#include "core/tape/recording.h"

static tn_stand_in *stand_in_at(const tn_tracer *trace, size_t index) {
  return (tn_stand_in *)trace->stand_ins.items + index;
}

static tensor_status list_result(tn_tracer *trace, tn_schedule *schedule, tn_buffer *buffer, const tn_layout *layout,
                                 tn_result result) {
  result.place = tn_place_new(&trace->graph->arena, buffer, layout);
  tn_result *added = result.place ? tn_vector_push(&schedule->results, sizeof result) : NULL;
  if (!added) return TENSOR_ERROR_MEMORY;
  *added = result;
  return TENSOR_OK;
}

// A result is in memory of the run's own, so a tensor that the schedule is given is copied. `tensor` becomes that copy.
static tensor_status add_result(tn_tracer *trace, tn_tensor **tensor, int32_t *result) {
  tn_schedule *schedule = trace->is_backward ? &trace->graph->backward : &trace->graph->forward;
  bool is_number = (*tensor)->is_number;
  tn_buffer *buffer = tn_buffer_of(trace, *tensor);
  if (buffer && (buffer->source >= 0 || buffer->is_backward != trace->is_backward)) {
    *tensor = is_number ? tn_astype(*tensor, (*tensor)->dtype) : tn_copy(*tensor);
    buffer = *tensor ? tn_buffer_of(trace, *tensor) : NULL;
  }
  if (!buffer) return tn_failure();
  *result = (int32_t)schedule->results.count;
  return list_result(trace, schedule, buffer, &(*tensor)->layout,
                     (tn_result){.is_conjugated = (*tensor)->is_conjugated, .is_number = is_number});
}

static int32_t source_standing_as(const tn_tracer *trace, const tn_tensor *tensor) {
  for (size_t i = 0; i < trace->stand_ins.count; i++) {
    if (stand_in_at(trace, i)->tensor == tensor) return (int32_t)i;
  }
  return -1;
}

// A function that returns a tensor from outside, or a view of one, gives that and no copy. Its signature has the
// strides, which a graph's inputs may depart from. Memory that is lent may have been so only for this trace.
static tensor_status find_shared(tn_tracer *trace, tn_tensor *tensor, tn_output *output) {
  if (!trace->is_a_function || tensor->is_number || tensor->block_type || !tensor->layout.count) return TENSOR_OK;
  tn_buffer *buffer = tn_buffer_of(trace, tensor);
  if (!buffer) return tn_failure();
  if (buffer->source < 0 || tn_source_at(trace->graph, (size_t)buffer->source)->model->block_type) return TENSOR_OK;
  int32_t same = source_standing_as(trace, tensor), base = same < 0 ? source_standing_as(trace, tn_root(tensor)) : same;
  output->source = base < 0 ? buffer->source : base;
  bool is_lent = tn_source_at(trace->graph, (size_t)output->source)->model->storage->memory.borrowed;
  if (is_lent || (base < 0 && tn_requires_grad(tensor))) return TENSOR_OK;
  if (!(output->place = tn_place_new(&trace->graph->arena, buffer, &tensor->layout))) return TENSOR_ERROR_MEMORY;
  output->place->layout.offset -= stand_in_at(trace, (size_t)output->source)->tensor->layout.offset;
  output->sharing = same >= 0 ? TN_THE_SOURCE : base >= 0 ? TN_A_VIEW : TN_AN_ALIAS;
  output->is_conjugated = tensor->is_conjugated;
  return TENSOR_OK;
}

// Lists the outputs that have gradients in `differentiable`.
static tensor_status add_output(tn_tracer *trace, tn_tensor *tensor, tn_vector *differentiable) {
  tn_output *output = tn_vector_push(&trace->graph->outputs, sizeof *output);
  if (!output) return TENSOR_ERROR_MEMORY;
  bool is_literal = (tensor->is_number || tensor->block_type) && !tn_is_deferred(tensor);
  *output = (tn_output){.literal = is_literal ? tn_retain(tensor) : NULL, .block_type = tensor->block_type};
  TN_TRY(find_shared(trace, tensor, output));
  if (is_literal || output->sharing) return TENSOR_OK;
  if (tensor->block_type) {
    output->block_axis = tn_block_axis(tensor);
    if (!(tensor = tn_contiguous(tn_rows_of_blocks(tensor)))) return tn_failure();
  }
  TN_TRY(add_result(trace, &tensor, &output->result));
  output->has_gradient = trace->graph->was_recording && tn_requires_grad(tensor);
  return output->has_gradient ? tn_give(differentiable, tensor) : TENSOR_OK;
}

static int visits_to(const tn_tracer *trace, size_t index) {
  const tn_entry *entry = tn_entry_of(stand_in_at(trace, index)->tensor);
  return entry ? entry->visits : 0;
}

static tensor_status note_changes(tn_tracer *trace, size_t index, int64_t asked_for) {
  tn_source *source = tn_source_at(trace->graph, index);
  tn_stand_in stand_in = *stand_in_at(trace, index);
  const tn_entry *entry = tn_entry_of(stand_in.tensor);
  if (entry && entry->kind != TN_ENTRY_LEAF) {
    return tn_fail(
        TENSOR_ERROR_GRAPH,
        "a graph cannot give %s, which is from outside it, a history; write to it with the tape paused (no_grad)",
        tn_describe(stand_in.tensor).text);
  }
  source->switches_gradient = trace->is_a_function && source->kind <= TN_SOURCE_CAPTURED && entry &&
                              tn_requires_grad(stand_in.tensor) != source->requires_grad;
  trace->graph->switches_gradients |= source->switches_gradient;
  source->uses_grad = entry && entry->was_consulted;
  source->changes_grad = source->uses_grad && entry->grad != stand_in.first_grad;
  int visits = visits_to(trace, index);
  source->ends_a_pass = visits & TN_REACHED;
  source->must_be_leaf = visits & TN_ADDED_TO || (source->ends_a_pass && asked_for > (visits & TN_ASKED_FOR ? 1 : 0));
  if (!source->changes_grad || !entry->grad) return TENSOR_OK;
  source->must_be_leaf = true;
  tn_tensor *grad = entry->grad;
  int32_t result;
  TN_TRY(add_result(trace, &grad, &result));
  tn_source_at(trace->graph, index)->new_grad = result;
  return TENSOR_OK;
}

// ---- The graph's own gradient ----

static bool has_gradient(const tn_source *source) { return source->requires_grad || source->switches_gradient; }

// A pass that the tape refuses is an error only if someone asks for it, as it would be without a graph.
static tensor_status put_off_failure(tn_tracer *trace, size_t forward_count) {
  if (tn_error_status() != TENSOR_ERROR_TAPE) return tn_failure();
  tn_graph *graph = trace->graph;
  trace->nodes.count = forward_count;
  for (size_t i = 0; i < graph->sources.count; i++) {
    if (has_gradient(tn_source_at(graph, i))) tn_source_at(graph, i)->gradient = 0;
  }
  graph->no_gradient = tn_arena_copy(&graph->arena, tn_error_message(), strlen(tn_error_message()) + 1);
  return graph->no_gradient ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

static tensor_status record_pass(tn_tracer *trace, tn_tensors outputs, tn_tensor **upstreams, tn_tensor **leaves,
                                 tn_tensor **grads) {
  size_t forward_count = trace->nodes.count, source_count = trace->graph->sources.count;
  int32_t leaf_count = 0;
  for (size_t i = 0; i < source_count; i++) {
    tn_tensor *stand_in = stand_in_at(trace, i)->tensor;
    if (has_gradient(tn_source_at(trace->graph, i)) && tn_set_requires_grad(stand_in, true) == TENSOR_OK)
      leaves[leaf_count++] = stand_in;
  }
  if (leaf_count == 0) return TENSOR_OK;
  trace->is_backward = true;
  for (int32_t i = 0; i < outputs.length; i++) {
    tn_tensor *dense = tn_empty_like(outputs.items[i], TN_NO_DTYPE, TENSOR_SAME_DEVICE);
    if (!dense || !(upstreams[i] = tn_trace_source(trace, TN_SOURCE_UPSTREAM, i, dense))) return tn_failure();
  }
  tn_error earlier;
  tn_error_set_aside(&earlier);
  if (tn_backward_to(&(tn_pass_request){outputs, upstreams, TAPE_ALLOW_UNUSED}, (tn_tensors){leaves, leaf_count},
                     grads) != TENSOR_OK) {
    TN_TRY(put_off_failure(trace, forward_count));
  }
  tn_error_restore(&earlier);
  for (size_t i = 0, leaf = 0; i < source_count && !trace->graph->no_gradient; i++) {
    if (leaves[leaf] != stand_in_at(trace, i)->tensor || !grads[leaf++]) continue;
    int32_t result;
    TN_TRY(add_result(trace, &grads[leaf - 1], &result));
    tn_source_at(trace->graph, i)->gradient = result;
  }
  return TENSOR_OK;
}

static tensor_status differentiate(tn_tracer *trace, tn_tensors outputs) {
  if (outputs.length == 0) return TENSOR_OK;
  size_t sources = trace->graph->sources.count + 1;
  tn_tensor **upstreams =
      tn_arena_take(&trace->graph->arena, ((size_t)outputs.length + 2 * sources) * sizeof(tn_tensor *));
  tn_tape *tape = upstreams ? tn_tape_open() : NULL;
  if (!tape) return TENSOR_ERROR_MEMORY;
  tensor_status status =
      record_pass(trace, outputs, upstreams, upstreams + outputs.length, upstreams + outputs.length + sources);
  tn_tape_close(tape);
  return status;
}

// ---- Schedules ----

// The backward one comes first, since whatever it needs of the forward pass has to be a result of that.
static tensor_status make_schedules(tn_tracer *trace, int32_t forward_count) {
  tn_graph *graph = trace->graph;
  tn_node **nodes = trace->nodes.items;
  if (graph->backward.results.count) {
    TN_TRY(tn_schedule_make(&graph->backward, nodes ? nodes + forward_count : NULL,
                            (int32_t)trace->nodes.count - forward_count, trace->buffers, true, &graph->arena));
  }
  graph->first_saved = (int32_t)graph->forward.results.count;
  for (int32_t slot = 0; slot < graph->backward.given_count; slot++) {
    tn_buffer *buffer = tn_slot_at(&graph->backward, slot)->given;
    tn_layout vector = {.rank = 1, .count = buffer->count, .axes = {{buffer->count, 1}}};
    if (buffer->source < 0) TN_TRY(list_result(trace, &graph->forward, buffer, &vector, (tn_result){0}));
  }
  return tn_schedule_make(&graph->forward, nodes, forward_count, trace->buffers, false, &graph->arena);
}

static tensor_status finish(tn_tracer *trace, tn_tensors outputs, tn_vector *differentiable) {
  if (trace->lacks_a_node) return tn_fail(TENSOR_ERROR_MEMORY, "out of memory for a step of the graph");
  TN_TRY(tn_update_runtime_views(trace));
  for (int32_t i = 0; i < outputs.length; i++) TN_TRY(add_output(trace, outputs.items[i], differentiable));
  int64_t asked_for = 0;
  for (size_t i = 0; i < trace->stand_ins.count; i++) asked_for += (visits_to(trace, i) & TN_ASKED_FOR) != 0;
  for (size_t i = 0; i < trace->stand_ins.count; i++) TN_TRY(note_changes(trace, i, asked_for));
  int32_t forward_count = (int32_t)trace->nodes.count;
  TN_TRY(differentiate(trace, (tn_tensors){differentiable->items, (int32_t)differentiable->count}));
  TN_TRY(tn_put_channels_last(trace));
  return make_schedules(trace, forward_count);
}

tn_graph *tn_trace_finish(tn_tensors outputs) {
  tn_tracer *trace = tn_trace_now();
  tn_vector differentiable = {0};
  size_t watermark = tn_temporaries_watermark();
  tn_graph *graph = finish(trace, outputs, &differentiable) == TENSOR_OK ? tn_graph_retain(trace->graph) : NULL;
  tn_temporaries_release(watermark);
  tn_vector_free(&differentiable, sizeof(tn_tensor *));
  tn_trace_drop();
  return graph;
}
