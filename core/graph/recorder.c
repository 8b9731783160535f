// The backend of a thread that builds a graph. It adds a node for each primitive.
#include <string.h>

#include "core/graph/node_program.h"
#include "core/graph/trace.h"
#include "core/tape/recomputation.h"

static tn_place *input_at(tn_tracer *trace, const tn_tensor *tensor, const tn_layout *layout) {
  tn_buffer *buffer = tn_buffer_of(trace, tensor);
  if (buffer) buffer->is_used = true;
  return buffer ? tn_place_new(&trace->graph->arena, buffer, layout) : NULL;
}

static bool replaces(const tn_node *node, const tn_place *output) {
  return output->buffer->source < 0 && output->layout.count == output->buffer->count && !node->reads_output;
}

static tensor_status list_output(tn_tracer *trace, tn_node *node, const tn_tensor *tensor) {
  tn_buffer *buffer = tn_buffer_of(trace, tensor);
  tn_place *output = buffer ? tn_place_new(&trace->graph->arena, buffer, &tensor->layout) : NULL;
  if (!output) return tn_failure();
  if (replaces(node, output) && (buffer->is_used || buffer->is_backward != trace->is_backward)) {
    if (!(output->buffer = tn_trace_buffer(trace, buffer->count, buffer->dtype, buffer->device))) return tn_failure();
  }
  node->outputs[node->output_count++] = output;
  return TENSOR_OK;
}

// Nothing has changed if it fails. The inputs have been placed, so they are still those from before the write.
static tensor_status add_node(tn_tracer *trace, const tn_node *described, const tn_tensor *const *outputs, int count) {
  if (trace->nodes.count >= TN_NEVER - 1) return tn_fail(TENSOR_ERROR_GRAPH, "the graph has too many nodes");
  tn_node *node = tn_arena_copy(&trace->graph->arena, described, sizeof *node);
  if (!node) return TENSOR_ERROR_MEMORY;
  for (int i = 0; i < count; i++) TN_TRY(list_output(trace, node, outputs[i]));
  tn_node **listed = tn_vector_push(&trace->nodes, sizeof(tn_node *));
  if (!listed) return TENSOR_ERROR_MEMORY;
  *listed = node;
  node->is_recomputed = tn_is_recomputing();
  if (!node->shape) node->shape = &node->output->layout;
  for (int i = 0; i < count; i++) {
    tn_buffer *buffer = node->outputs[i]->buffer;
    if (replaces(node, node->outputs[i])) {
      outputs[i]->storage->memory.context = buffer;
      buffer->producer = node;
    } else {
      buffer->is_changed = true;
    }
    buffer->is_used = true;
  }
  return TENSOR_OK;
}

// For a primitive of up to two inputs.
static tensor_status record(tn_node node, const tn_tensor *first, const tn_tensor *second, const tn_tensor *output) {
  tn_tracer *trace = tn_trace_now();
  const tn_tensor *tensors[] = {first, second};
  if (!(node.inputs = tn_arena_take(&trace->graph->arena, 2 * sizeof(tn_place *)))) return TENSOR_ERROR_MEMORY;
  for (; node.input_count < 2 && tensors[node.input_count]; node.input_count++) {
    const tn_tensor *input = tensors[node.input_count];
    if (!(node.inputs[node.input_count] = input_at(trace, input, &input->layout))) return tn_failure();
  }
  return add_node(trace, &node, &output, 1);
}

static tensor_status record_program(tn_node node, const tn_program *program, const tn_layout *shape,
                                    const tn_tensor *output) {
  tn_tracer *trace = tn_trace_now();
  tn_builder builder;
  uint8_t registers[TN_MAX_INSTRUCTIONS] = {0};
  tn_program_start(&builder);
  for (int i = 0; i < program->length; i++) {
    const tn_instruction *each = &program->instructions[i];
    tn_place *input = NULL;
    if (each->kind == TN_LOAD || each->kind == TN_RUNTIME_SCALAR) {
      tn_layout layout;
      tn_layout_copy(&layout, each->kind == TN_LOAD ? shape : &each->tensor->layout);
      layout.offset = each->tensor->layout.offset;
      for (int axis = 0; axis < layout.rank; axis++)
        layout.axes[axis].stride = tn_broadcast_stride(&each->tensor->layout, layout.rank, axis);
      if (!(input = input_at(trace, each->tensor, &layout))) return tn_failure();
    }
    registers[i] = tn_program_merge(&builder, each, registers, input);
  }
  tn_program_prune(&builder, registers[program->length - 1]);
  if (builder.overflows) return tn_fail(TENSOR_ERROR_GRAPH, "an expression is too long for a graph");
  if (node.kind == TN_NODE_REDUCE &&
      !(node.shape = tn_arena_copy(&trace->graph->arena, shape, tn_layout_bytes(shape->rank)))) {
    return TENSOR_ERROR_MEMORY;
  }
  TN_TRY(tn_give_program(&node, &builder.program, 0, &trace->graph->arena));
  return add_node(trace, &node, &output, 1);
}

static tensor_status map(const tn_program *program, const tn_tensor *output) {
  return record_program((tn_node){.kind = TN_NODE_MAP}, program, &output->layout, output);
}

static tensor_status reduce_program(tn_reduction reduction, const tn_program *program, const tn_layout *shape,
                                    tn_axis_set axes, const tn_tensor *output) {
  return record_program((tn_node){TN_NODE_REDUCE, .settings = {.reduction = reduction, .axes = axes}}, program, shape,
                        output);
}

static tensor_status reduce(tn_reduction reduction, const tn_tensor *input, tn_axis_set axes, const tn_tensor *output) {
  tn_program program;
  tn_program_of_load(&program, input);
  return reduce_program(reduction, &program, &input->layout, axes, output);
}

static tensor_status contract(tn_contraction *contraction) {
  int16_t depths[TN_GROUP_COUNT];
  for (int group = 0; group < TN_GROUP_COUNT; group++) depths[group] = (int16_t)contraction->groups[group].depth;
  tn_product_settings *product = tn_arena_take(&tn_trace_now()->graph->arena, tn_product_settings_bytes(depths));
  if (!product) return TENSOR_ERROR_MEMORY;
  product->dtype = contraction->dtype;
  size_t item = (size_t)tn_item_bytes(contraction->dtype);
  if ((product->has_alpha = contraction->alpha != NULL)) memcpy(product->alpha, contraction->alpha, item);
  if ((product->has_beta = contraction->beta != NULL)) memcpy(product->beta, contraction->beta, item);
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++)
    product->conjugates[operand] = contraction->operands[operand].is_conjugated;
  __auto_type loop = product->loops;
  for (int group = 0; group < TN_GROUP_COUNT; group++) {
    product->depths[group] = depths[group];
    for (int level = 0; level < depths[group]; level++, loop++) {
      loop->size = contraction->groups[group].loops[level].size;
      memcpy(loop->steps, contraction->groups[group].loops[level].steps, sizeof loop->steps);
    }
  }
  const tn_tensor *const *tensors = contraction->tensors;
  TN_TRY(record((tn_node){TN_NODE_CONTRACT, .reads_output = product->has_beta, .product = product}, tensors[TN_A],
                tensors[TN_B], tensors[TN_C]));
  return contraction->epilogue ? map(contraction->epilogue, tensors[TN_C]) : TENSOR_OK;  // which fusion joins again
}

static tensor_status scan(tn_reduction reduction, const tn_tensor *input, int axis, const tn_tensor *output) {
  return record((tn_node){TN_NODE_SCAN, .settings = {.reduction = reduction, .axis = axis}}, input, NULL, output);
}

static tensor_status sort(const tn_tensor *input, int axis, bool descending, const tn_tensor *positions) {
  return record((tn_node){TN_NODE_SORT, .settings = {.axis = axis, .flag = descending}}, input, NULL, positions);
}

static tensor_status search(const tn_tensor *sorted, const tn_tensor *values, bool is_right,
                            const tn_tensor *positions) {
  return record((tn_node){TN_NODE_SEARCH, .settings.flag = is_right}, sorted, values, positions);
}

static tensor_status gather(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *output) {
  return record((tn_node){.kind = TN_NODE_GATHER}, table, coordinates, output);
}

static tensor_status scatter(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *values,
                             bool accumulates) {
  return record((tn_node){TN_NODE_SCATTER, .reads_output = true, .settings.flag = accumulates}, coordinates, values,
                table);
}

static tensor_status list_input(tn_node *node, const tn_tensor *input) {
  node->inputs[node->input_count] = input_at(tn_trace_now(), input, &input->layout);
  return node->inputs[node->input_count++] ? TENSOR_OK : tn_failure();
}

static tensor_status record_fused(const tn_fused_call *call, int32_t batch) {
  tn_arena *arena = &tn_trace_now()->graph->arena;
  tn_fused_settings *fused = tn_arena_take(arena, sizeof *fused + call->settings_bytes);
  tn_node node = {TN_NODE_FUSED, .reads_output = call->updates, .batch = batch, .fused = fused};
  node.inputs = tn_arena_take(arena, TN_MAX_FUSED_INPUTS * sizeof(tn_place *));
  if (!fused || !node.inputs) return TENSOR_ERROR_MEMORY;
  *fused = (tn_fused_settings){call->id, (uint32_t)call->settings_bytes, 0, 0};
  if (call->settings_bytes) memcpy(fused->settings, call->settings, call->settings_bytes);
  for (int i = 0; i < TN_MAX_FUSED_INPUTS; i++) {
    if (call->inputs[i]) TN_TRY(list_input(&node, call->inputs[i]));
    fused->inputs |= (call->inputs[i] != NULL) << i;
  }
  const tn_tensor *outputs[TN_MAX_FUSED_OUTPUTS];
  int count = 0;
  for (int i = 0; i < TN_MAX_FUSED_OUTPUTS; i++) {
    if (call->outputs[i]) outputs[count++] = call->outputs[i];
    fused->outputs |= (call->outputs[i] != NULL) << i;
  }
  return add_node(tn_trace_now(), &node, outputs, count);
}

static tensor_status run_fused(const tn_fused_call *call) {
  const int32_t batch = call->more ? (int32_t)tn_trace_now()->nodes.count + 1 : 0;
  for (int32_t i = 0; i <= call->more; i++) TN_TRY(record_fused(call + i, batch));
  return TENSOR_OK;
}

tensor_status tn_record_random(tn_settings how, const tn_tensor *input, const tn_tensor *generator,
                               const tn_tensor *output) {
  return record((tn_node){TN_NODE_RANDOM, .settings = how}, input, generator, output);
}

tensor_status tn_apply_effect(const tn_effect *effect, const void *settings, size_t bytes, const tn_tensor *values) {
  if (!tn_trace_now()) return tn_restore(values) ?: effect->run(settings, values);
  tn_effect_settings *kept = tn_arena_take(&tn_trace_now()->graph->arena, sizeof *kept + bytes);
  if (!kept) return TENSOR_ERROR_MEMORY;
  kept->effect = effect;
  memcpy(kept->settings, settings, bytes);
  return record((tn_node){TN_NODE_EFFECT, .reads_output = true, .effect = kept}, NULL, NULL, values);
}

static tensor_status transfer(const tn_tensor *to, const tn_tensor *from) {
  return record((tn_node){.kind = TN_NODE_TRANSFER}, from, NULL, to);
}

const tn_backend tn_recorder = {
    .transfer = transfer,
    .map = map,
    .reduce = reduce,
    .reduce_program = reduce_program,
    .scan = scan,
    .sort = sort,
    .search = search,
    .gather = gather,
    .scatter = scatter,
    .contract = contract,
    .run_fused = run_fused,
};
