// Buffers whose lifetimes do not meet share a slot. The nodes are taken from the last to the first, so a result's slot,
// which each run allocates anyway, serves the buffers before it.
#include "core/base/arithmetic.h"
#include "core/graph/passes.h"

enum { SIZE_CLASSES = 64, MOST_TRIED = 8 };

typedef struct {
  tn_schedule *schedule;
  int32_t free[SIZE_CLASSES];  // by the power of two that their bytes round up to: the first of a list
} planner;

static int class_of(int64_t bytes) { return bytes <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)bytes - 1); }

static tn_slot *slot_at(const planner *self, int32_t slot) { return tn_slot_at(self->schedule, slot); }

// A result may have a new address in each run, and on a GPU each step that uses it then has to be recorded again. That
// is worth the memory that it saves only if the steps take longer.
static bool is_shared(const tn_slot *slot) {
  return !slot->result || slot->device == TENSOR_CPU || slot->bytes >= 16 << 20;
}

// Scratch can grow a little to fit, but a result has its own size.
static bool fits(const tn_slot *slot, const tn_buffer *buffer) {
  int64_t bytes = tn_buffer_bytes(buffer);
  return slot->device == buffer->device && is_shared(slot) &&
         (bytes <= slot->bytes || (!slot->result && class_of(bytes) == class_of(slot->bytes)));
}

static void occupy(planner *self, int32_t slot, tn_buffer *buffer) {
  buffer->pass.slot = slot;
  slot_at(self, slot)->bytes = tn_larger(slot_at(self, slot)->bytes, tn_buffer_bytes(buffer));
}

// A small buffer in a far larger slot would leave the next large one without it.
static tensor_status assign(planner *self, tn_buffer *buffer) {
  enum { MOST_CLASSES_ABOVE = 3 };
  int own = class_of(tn_buffer_bytes(buffer));
  for (int size_class = own; size_class <= tn_smaller(own + MOST_CLASSES_ABOVE, SIZE_CLASSES - 1); size_class++) {
    int32_t *link = &self->free[size_class];
    for (int tried = 0; *link != TN_NO_SLOT && tried < MOST_TRIED; tried++, link = &slot_at(self, *link)->next_free) {
      if (!fits(slot_at(self, *link), buffer)) continue;
      occupy(self, *link, buffer);
      *link = slot_at(self, *link)->next_free;
      return TENSOR_OK;
    }
  }
  return tn_add_slot(self->schedule, buffer) ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

// Whether a map can write over a buffer that it is the last to read: it reads each element where it writes one.
static bool can_overwrite(const planner *self, const tn_node *node, const tn_buffer *buffer) {
  const tn_buffer *written = node->output->buffer;
  bool can = node->kind == TN_NODE_MAP && tn_item_bytes(buffer->dtype) == tn_item_bytes(written->dtype) &&
             fits(slot_at(self, written->pass.slot), buffer);
  for (tn_place *const *input = node->inputs; can && input < node->inputs + node->input_count; input++) {
    can = (*input)->buffer != buffer || tn_same_elements(&(*input)->layout, &node->output->layout);
  }
  return can;
}

// A buffer that is read before it is written, as that of `empty` may be, is never let go of.
static bool begins_at(const tn_node *node, const tn_buffer *written) {
  return !written->pass.is_given && written->pass.first_write == node->index;
}

static tensor_status give_slot(planner *self, tn_place *place) {
  if (place->buffer->pass.slot == TN_NO_SLOT) TN_TRY(assign(self, place->buffer));
  place->slot = place->buffer->pass.slot;
  return TENSOR_OK;
}

static tensor_status plan_node(planner *self, tn_node *node) {
  for (int i = 0; i < node->output_count; i++) TN_TRY(give_slot(self, node->outputs[i]));
  for (tn_place **input = node->inputs; input < node->inputs + node->input_count; input++) {
    tn_buffer *buffer = (*input)->buffer;
    if (buffer->pass.slot == TN_NO_SLOT && begins_at(node, node->output->buffer) && can_overwrite(self, node, buffer)) {
      occupy(self, node->output->slot, buffer);
      node->output->buffer->pass.first_write = TN_NEVER;  // its slot has passed to the input
    }
    TN_TRY(give_slot(self, *input));
  }
  for (tn_place **output = node->outputs; output < node->outputs + node->output_count; output++) {
    if (!begins_at(node, (*output)->buffer)) continue;
    (*output)->buffer->pass.first_write = TN_NEVER;  // another output may be part of the same buffer
    if (!is_shared(slot_at(self, (*output)->slot))) continue;
    int32_t *first = &self->free[class_of(slot_at(self, (*output)->slot)->bytes)];
    slot_at(self, (*output)->slot)->next_free = *first;
    *first = (*output)->slot;
  }
  return TENSOR_OK;
}

tensor_status tn_plan_memory(tn_schedule *schedule) {
  planner self = {.schedule = schedule};
  for (int size_class = 0; size_class < SIZE_CLASSES; size_class++) self.free[size_class] = TN_NO_SLOT;
  for (int32_t index = schedule->node_count; index--;) {
    const tn_node *node = schedule->nodes[index];
    for (int i = 0; i < node->output_count; i++) node->outputs[i]->buffer->pass.first_write = node->index;
    for (int i = 0; i < node->input_count; i++) node->inputs[i]->buffer->pass.first_write = TN_NEVER;
  }
  for (int32_t index = schedule->node_count; index--;) TN_TRY(plan_node(&self, schedule->nodes[index]));
  return TENSOR_OK;
}
