// Entry points that build graphs and run them.
#include "abi/graphs.h"

#include "abi/objects.h"
#include "core/base/pool.h"
#include "core/dispatch/temporaries.h"
#include "core/graph/printing.h"
#include "core/graph/trace.h"

static void release_graph(const tn_memory *memory) { tn_graph_release(memory->context); }

tensor_graph_t *tn_hand_out_graph(const char *operation, tn_graph *graph) {
  return tn_hand_out_object(operation, graph, release_graph);
}

tensor_status tensor_graph_release(tensor_graph_t *graph) {
  return tn_release_object("graph_release", graph, release_graph);
}

// ---- Building ----

tensor_status tensor_graph_begin(void) { return tn_finish("graph_begin", tn_trace_begin(false)); }

int32_t tensor_is_building(void) { return tn_trace_now() != NULL; }

int32_t tensor_is_traced(const tensor_t *t) {
  const tn_tensor *tensor = tn_real_operand("is_traced", t);
  return tensor ? tn_is_deferred(tensor) : -1;
}

// NULL with the finished error.
static tn_tracer *own_trace(const char *operation) {
  tn_tracer *trace = tn_trace_now();
  if (trace && !trace->is_a_function) return trace;
  return tn_fail_null(TENSOR_ERROR_GRAPH, "%s: this thread has begun no graph", operation);
}

tensor_t *tensor_graph_input(const tensor_t *like) {
  tn_tensor *model = tn_real_operand("graph_input", like);
  tn_tracer *trace = model ? own_trace("graph_input") : NULL;
  return trace ? tn_hand_out("graph_input", tn_retain(tn_trace_input(trace, model))) : NULL;
}

tensor_graph_t *tensor_graph_end(const tensor_t *const *outputs, int32_t output_count) {
  if (!own_trace("graph_end")) return NULL;
  tn_lists lists = tn_lists_open("graph_end");
  tn_tensors listed;
  bool has_outputs = tn_hold_tensors(&lists, "outputs", outputs, output_count, false, &listed) == TENSOR_OK;
  tensor_graph_t *graph = has_outputs ? tn_hand_out_graph("graph_end", tn_trace_finish(listed)) : NULL;
  tn_trace_drop();
  tn_lists_close(&lists);
  return graph;
}

tensor_status tensor_graph_cancel(void) {
  if (!own_trace("graph_cancel")) return TENSOR_ERROR_GRAPH;
  tn_trace_drop();
  return TENSOR_OK;
}

// ---- Running ----

tensor_status tn_run_and_hand_out(tn_lists *lists, tn_graph *graph, tn_tensors inputs, tensor_t **outputs,
                                  int32_t capacity) {
  int32_t count = (int32_t)graph->outputs.count;
  if (count > (outputs ? capacity : 0)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "%s: there is room for %d outputs, and the graph has %d", lists->operation,
                   outputs ? capacity : 0, count);
  }
  tn_tensor **results = tn_new_tensors(lists, count);
  if (!results) return TENSOR_ERROR_MEMORY;
  tn_timing timing;
  tn_begin_timed(&timing);
  tensor_status status = tn_finish(lists->operation, tn_graph_run(graph, inputs, results));
  if (status == TENSOR_OK) status = tn_hand_out_all(lists->operation, (tn_tensors){results, count}, outputs);
  tn_end_timed(&timing, "a graph", false);
  return status;
}

int32_t tensor_graph_run(const tensor_graph_t *graph, const tensor_t *const *inputs, int32_t input_count,
                         tensor_t **outputs, int32_t capacity, int32_t threads) {
  if (threads < 0 || threads > TN_MAX_THREADS) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "graph_run: %d threads are not from 0 to %d", threads, TN_MAX_THREADS), -1;
  }
  tn_lists lists = tn_lists_open("graph_run");
  tn_graph *found = tn_object_of("graph_run", graph, release_graph);
  tn_tensors listed;
  int earlier = tn_exchange_own_thread_count(threads);
  bool has_run = found && tn_hold_tensors(&lists, "inputs", inputs, input_count, false, &listed) == TENSOR_OK &&
                 tn_run_and_hand_out(&lists, found, listed, outputs, capacity) == TENSOR_OK;
  int32_t count = has_run ? (int32_t)found->outputs.count : -1;
  tn_exchange_own_thread_count(earlier);
  tn_lists_close(&lists);
  return count;
}

// ---- Looking inside ----

static int64_t figure_of(const tn_graph *graph, int32_t figure) {
  const int64_t figures[] = {
      [TENSOR_GRAPH_INPUTS] = graph->input_count,
      [TENSOR_GRAPH_OUTPUTS] = (int64_t)graph->outputs.count,
      [TENSOR_GRAPH_NODES] = graph->forward.recorded_count,
      [TENSOR_GRAPH_STEPS] = graph->forward.node_count,
      [TENSOR_GRAPH_SCRATCH_BYTES] = tn_schedule_bytes(&graph->forward, false),
      [TENSOR_GRAPH_RESULT_BYTES] = tn_schedule_bytes(&graph->forward, true),
  };
  if (figure >= 0 && figure < (int32_t)(sizeof figures / sizeof *figures)) return figures[figure];
  return tn_fail(TENSOR_ERROR_ARGUMENT, "graph_figure: %d is no figure of a graph", figure), -1;
}

int64_t tensor_graph_figure(const tensor_graph_t *graph, int32_t figure) {
  size_t watermark = tn_temporaries_watermark();
  const tn_graph *found = tn_object_of("graph_figure", graph, release_graph);
  int64_t value = found ? figure_of(found, figure) : -1;
  tn_temporaries_release(watermark);
  return value;
}

int64_t tensor_graph_format(const tensor_graph_t *graph, bool as_dot, char *text, size_t capacity) {
  size_t watermark = tn_temporaries_watermark();
  const tn_graph *found = tn_object_of("graph_format", graph, release_graph);
  int64_t length = found ? tn_graph_format(found, as_dot, text, text ? capacity : 0) : -1;
  tn_temporaries_release(watermark);
  return length;
}
