#include "core/graph/handover.h"
#include "core/graph/passes.h"

tn_slot *tn_add_slot(tn_schedule *schedule, tn_buffer *buffer) {
  tn_slot *slot = tn_vector_push(&schedule->slots, sizeof(tn_slot));
  if (!slot) return NULL;
  *slot = (tn_slot){.bytes = tn_buffer_bytes(buffer), .device = buffer->device};
  buffer->pass.slot = (int32_t)schedule->slots.count - 1;
  return slot;
}

// A load that stands still along an axis has size 1 there again, as it had in the operation.
static tensor_status shrink_broadcasts(tn_node *node, tn_arena *arena) {
  for (const tn_instruction *each = node->instructions; each < node->instructions + node->length; each++) {
    if (each->kind != TN_LOAD || !tn_reads_input(each) || node->kind == TN_NODE_REDUCE) continue;
    tn_place **load = &node->inputs[each->op];
    tn_layout layout;
    tn_layout_copy(&layout, &(*load)->layout);
    for (int axis = 0; axis < layout.rank; axis++)
      layout.axes[axis].size = layout.axes[axis].stride ? layout.axes[axis].size : 1;
    (void)tn_layout_count(&layout);
    if (layout.count < (*load)->layout.count && !(*load = tn_place_new(arena, (*load)->buffer, &layout)))
      return TENSOR_ERROR_MEMORY;
  }
  return TENSOR_OK;
}

static tensor_status note_if_given(tn_schedule *schedule, tn_buffer *buffer, bool is_written) {
  if (!buffer->pass.is_given) return TENSOR_OK;
  if (buffer->pass.slot == TN_NO_SLOT && !tn_add_slot(schedule, buffer)) return TENSOR_ERROR_MEMORY;
  tn_slot *slot = tn_slot_at(schedule, buffer->pass.slot);
  slot->given = buffer;
  slot->is_written |= is_written;
  return TENSOR_OK;
}

static tensor_status keep_live_nodes(tn_schedule *schedule, tn_node *const *nodes, int32_t count, tn_arena *arena) {
  if (!(schedule->nodes = tn_arena_take(arena, (size_t)count * sizeof(tn_node *)))) return TENSOR_ERROR_MEMORY;
  for (int32_t index = 0; index < count; index++) {
    tn_node *node = nodes[index];
    if (node->is_dead) continue;
    schedule->nodes[schedule->node_count++] = node;
    TN_TRY(shrink_broadcasts(node, arena));
    for (int i = 0; i < node->input_count; i++) TN_TRY(note_if_given(schedule, node->inputs[i]->buffer, false));
    for (int i = 0; i < node->output_count; i++) TN_TRY(note_if_given(schedule, node->outputs[i]->buffer, true));
    schedule->device = schedule->device ?: node->output->buffer->device;
  }
  schedule->given_count = (int32_t)schedule->slots.count;
  return TENSOR_OK;
}

static tensor_status place_results(tn_schedule *schedule) {
  for (size_t each = 0; each < schedule->results.count; each++) {
    tn_place *place = tn_result_at(schedule, each)->place;
    if (place->buffer->pass.slot == TN_NO_SLOT) {
      tn_slot *slot = tn_add_slot(schedule, place->buffer);
      if (!slot) return TENSOR_ERROR_MEMORY;
      slot->result = place;
    }
    place->slot = place->buffer->pass.slot;
  }
  return TENSOR_OK;
}

tensor_status tn_schedule_make(tn_schedule *schedule, tn_node *const *nodes, int32_t count, tn_buffer *buffers,
                               bool is_backward, tn_arena *arena) {
  for (tn_buffer *buffer = buffers; buffer; buffer = buffer->earlier) {
    buffer->pass = (__typeof__(buffer->pass)){.is_given = buffer->source >= 0 || (is_backward && !buffer->is_backward),
                                              .next_write = TN_NEVER,
                                              .first_write = TN_NEVER,
                                              .tried_by = TN_NEVER,
                                              .slot = TN_NO_SLOT};
  }
  for (size_t each = 0; each < schedule->results.count; each++)
    tn_result_at(schedule, each)->place->buffer->pass.is_result = true;
  schedule->recorded_count = count;
  TN_TRY(tn_simplify(nodes, count));
  // pruning.c could not leave an unused gradient out of a layer.
  if (!is_backward) TN_TRY(tn_fuse_convolutions(nodes, count, arena));
  TN_TRY(tn_fuse(nodes, count, arena));
  TN_TRY(keep_live_nodes(schedule, nodes, count, arena));
  TN_TRY(place_results(schedule));
  TN_TRY(tn_plan_memory(schedule));
  return tn_list_steps(schedule, arena);
}

int64_t tn_schedule_bytes(const tn_schedule *schedule, bool of_results) {
  int64_t bytes = 0;
  for (int32_t slot = schedule->given_count; slot < (int32_t)schedule->slots.count; slot++) {
    const tn_slot *each = tn_slot_at(schedule, slot);
    if ((each->result != NULL) == of_results && __builtin_add_overflow(bytes, each->bytes, &bytes)) return INT64_MAX;
  }
  return bytes;
}
