#include "core/graph/trace.h"

#include <string.h>

#include "core/graph/runtime_views.h"
#include "core/tape/leaf.h"
#include "core/tape/record.h"
#include "core/tape/recording.h"
#include "core/tensor/quantized.h"

// ---- Buffers ----

tn_buffer *tn_trace_buffer(tn_tracer *trace, int64_t count, tn_dtype dtype, tensor_device_t device) {
  tn_buffer *buffer = tn_arena_take(&trace->graph->arena, sizeof *buffer);
  if (!buffer) return NULL;
  *buffer =
      (tn_buffer){trace->buffers, count, trace->graph->buffer_count++, device, dtype, .is_backward = trace->is_backward,
                  .source = -1};
  return trace->buffers = buffer;
}

// A deferred storage has its buffer as its context.
static tn_tensor *new_deferred(const tn_layout *layout, tn_dtype dtype, tensor_device_t device) {
  tn_tracer *trace = tn_trace_now();
  tn_buffer *buffer = tn_trace_buffer(trace, tn_layout_span(layout).end, dtype, device);
  tn_tensor *tensor = buffer ? tn_tensor_deferred(&trace->deferral, layout, dtype, device) : NULL;
  if (tensor) tensor->storage->memory.context = buffer;
  return tensor;
}

// ---- Stand-ins ----

// Takes over the reference. NULL is passed on.
static tn_tensor *held(tn_tracer *trace, tn_tensor *tensor) {
  tn_tensor **place = tensor ? tn_vector_push(&trace->held, sizeof(tn_tensor *)) : NULL;
  if (place) return *place = tensor;
  tn_release(tensor);
  return NULL;
}

// Takes over the reference to the model.
static tensor_status add_source(tn_tracer *trace, tn_source_kind kind, int32_t input, tn_tensor *model,
                                tn_tensor *stand_in) {
  tn_stand_in *entry = model && stand_in ? tn_vector_push(&trace->stand_ins, sizeof *entry) : NULL;
  tn_source *source = entry ? tn_vector_push(&trace->graph->sources, sizeof *source) : NULL;
  if (!source) {
    trace->stand_ins.count -= entry != NULL;
    tn_release(model);
    return tn_failure();
  }
  *entry = (tn_stand_in){stand_in, NULL};
  *source = (tn_source){
      kind, input, model, .replacements = tn_replacements(model), .new_grad = TN_NO_RESULT, .gradient = TN_NO_RESULT};
  return TENSOR_OK;
}

static tn_tensor *given_tensor(tn_tracer *trace, const tn_tensor *model) {
  if (model->block_type) {  // its buffer holds the bytes
    tn_tensor *bytes = held(trace, tn_blocks_of(model));
    if (!bytes || !(bytes = given_tensor(trace, bytes))) return NULL;
    return held(trace, tn_tensor_over_blocks(bytes, model->block_type, tn_block_axis(model)));
  }
  tn_layout layout;
  tn_layout_copy(&layout, &model->layout);
  layout.offset -= tn_layout_span(&layout).begin;
  tn_tensor *tensor = held(trace, new_deferred(&layout, model->dtype, tn_device(model)));
  if (!tensor) return NULL;
  tensor->is_conjugated = model->is_conjugated;
  tensor->is_number = tensor->storage->memory.read_only = model->is_number;
  tn_buffer *buffer = tensor->storage->memory.context;
  buffer->source = (int32_t)trace->graph->sources.count;
  buffer->origin = layout.offset;
  return tensor;
}

tn_tensor *tn_trace_source(tn_tracer *trace, tn_source_kind kind, int32_t input, const tn_tensor *model) {
  tn_tensor *tensor = given_tensor(trace, model);
  return tensor && add_source(trace, kind, input, tn_tensor_detach(tensor), tensor) == TENSOR_OK ? tensor : NULL;
}

// Makes the newest source's stand-in look to the tape as the real tensor does.
static tensor_status take_on_gradient(tn_tracer *trace, tn_tensor *real) {
  size_t i = trace->graph->sources.count - 1;
  tn_tensor *stand_in = ((tn_stand_in *)trace->stand_ins.items)[i].tensor, *grad = NULL;
  if (tn_name_of(real)) TN_TRY(tn_set_name(stand_in, tn_name_of(real)));
  if (real->is_number || real->block_type || !tn_is_inexact(real->dtype)) return TENSOR_OK;
  if (!tn_is_deferred(real)) TN_TRY(tn_get_grad(real, &grad));
  if (grad && !held(trace, grad)) return tn_failure();
  if (grad && !(grad = tn_trace_source(trace, TN_SOURCE_GRAD, 0, grad))) return tn_failure();
  tn_source *source = tn_source_at(trace->graph, i);
  source->requires_grad = tn_requires_grad(real);
  source->had_grad = grad != NULL;
  ((tn_stand_in *)trace->stand_ins.items)[i].first_grad = grad;
  return tn_make_watched_leaf(stand_in, source->requires_grad, grad);
}

static uintptr_t as_an_input(const tn_tensor *real) { return (uintptr_t)real + 1; }

tn_tensor *tn_trace_input(tn_tracer *trace, tn_tensor *model) {
  tn_tensor *input = tn_trace_source(trace, TN_SOURCE_INPUT, trace->graph->input_count, model);
  if (!input) return NULL;
  trace->graph->input_count++;
  if (trace->is_a_function) {
    void **known = tn_map_place(&trace->by_address, as_an_input(model));
    if (!known) return NULL;
    *known = input;
  }
  return take_on_gradient(trace, model) == TENSOR_OK ? input : NULL;
}

static tn_tensor *remembered(tn_tracer *trace, const void *real, tn_tensor *stand_in) {
  void **place = stand_in ? tn_map_place(&trace->by_address, (uintptr_t)real) : NULL;
  return place ? *place = stand_in : NULL;
}

// All the tensors of one real storage share one buffer, which the graph reaches through a vector of the whole.
static tn_tensor *whole_storage(tn_tracer *trace, const tn_tensor *real) {
  tn_tensor *found = tn_map_find(&trace->by_address, (uintptr_t)real->storage);
  if (found) return found;
  int64_t count = (int64_t)real->storage->memory.bytes / tn_item_bytes(real->dtype);
  tn_layout vector = {.rank = 1, .count = count, .axes = {{count, 1}}};
  tn_tensor *whole = tn_tensor_alias((tn_tensor *)real, &vector, false),
            *stand_in = whole ? given_tensor(trace, whole) : NULL;
  if (stand_in) stand_in->storage->memory.read_only = real->storage->memory.read_only;
  return add_source(trace, TN_SOURCE_CAPTURED, 0, whole, stand_in) == TENSOR_OK
             ? remembered(trace, real->storage, stand_in)
             : NULL;
}

tn_buffer *tn_buffer_of(tn_tracer *trace, const tn_tensor *tensor) {
  if (tensor->block_type) return tn_fail_null(TENSOR_ERROR_DTYPE, "%s is quantized", tn_describe(tensor).text);
  if (!tn_is_deferred(tensor) && !(tensor = whole_storage(trace, tensor))) return NULL;
  return tn_check_reachable(tensor->storage) == TENSOR_OK ? tensor->storage->memory.context : NULL;
}

static tn_tensor *captured(tn_tracer *trace, tn_tensor *tensor) {
  tn_tensor *stand_in = tn_map_find(&trace->by_address, (uintptr_t)tensor);
  if (stand_in) return stand_in;
  // The real one is held too, so that no other can take its address.
  bool is_view = tn_root(tensor) != tensor;
  tn_tensor *base = is_view ? captured(trace, tn_root(tensor)) : whole_storage(trace, tensor);
  if (!base || !held(trace, tn_retain(tensor))) return NULL;
  stand_in = held(trace, (is_view ? tn_tensor_view : tn_tensor_alias)(base, &tensor->layout, tensor->is_conjugated));
  if (!stand_in) return NULL;
  stand_in->id = tensor->id;
  tn_merge_views(tensor);
  // A view that requires no gradient is a source too, since it can still become a leaf of its own.
  bool is_source = !is_view || !tn_requires_grad(tensor);
  if (is_source && add_source(trace, TN_SOURCE_CAPTURED, 0, tn_retain(tensor), stand_in) != TENSOR_OK) return NULL;
  if (!is_view && take_on_gradient(trace, tensor) != TENSOR_OK) return NULL;
  return remembered(trace, tensor, stand_in);
}

tn_tensor *tn_stand_in_for(tn_tracer *trace, tn_tensor *tensor) {
  if (trace->runtime_views.count && tn_update_runtime_views(trace) != TENSOR_OK) return NULL;
  if (tn_is_deferred(tensor) || tensor->is_number || tensor->block_type) return tensor;
  tn_tensor *input = tn_map_find(&trace->by_address, as_an_input(tensor));
  if (!input) return captured(trace, tensor);
  tn_source_at(trace->graph, (size_t)((tn_buffer *)input->storage->memory.context)->source)->only_id = tensor->id;
  return input;
}

// ---- Beginning and ending ----

tensor_status tn_trace_begin(bool is_a_function) {
  static _Atomic(uint32_t) last_id;
  static _Thread_local tn_exit_hook exit_hook;
  if (tn_trace_now()) return tn_fail(TENSOR_ERROR_GRAPH, "this thread is building a graph already");
  tn_tracer *trace = tn_allocate(sizeof *trace);
  tn_graph *graph = trace ? tn_allocate(sizeof *graph) : NULL;
  if (!graph) return tn_free(trace, sizeof *trace), TENSOR_ERROR_MEMORY;
  *graph = (tn_graph){.references = 1,
                      .holders = 1,
                      .was_recording = tn_is_recording(tn_recording_state()),
                      .autocast = tn_autocast_now()};
  *trace = (tn_tracer){{++last_id ?: ++last_id, &tn_recorder, new_deferred}, graph, .is_a_function = is_a_function};
  tn_at_thread_exit(&exit_hook, tn_trace_drop);
  tn_exchange_deferral(&trace->deferral);
  return TENSOR_OK;
}

void tn_trace_drop(void) {
  tn_tracer *trace = (tn_tracer *)tn_exchange_deferral(NULL);
  if (!trace) return;
  tn_free_runtime_views(trace);
  for (size_t i = trace->held.count; i--;) tn_release(((tn_tensor **)trace->held.items)[i]);
  tn_vector_free(&trace->held, sizeof(tn_tensor *));
  tn_vector_free(&trace->stand_ins, sizeof(tn_stand_in));
  tn_vector_free(&trace->nodes, sizeof(tn_node *));
  tn_map_free(&trace->by_address);
  tn_graph_release(trace->graph);
  tn_free(trace, sizeof *trace);
}
