#include "core/graph/handover.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/dispatch/devices.h"
#include "core/ops/contract/matmul.h"

// The most bytes of an operand on the CPU that count as numbers.
enum { MOST_NUMBER_BYTES = 1024 };

typedef struct {
  tn_schedule_call call;
  const tn_schedule *schedule;
  const tn_run_memory *memory;
} run;

static int operand_count(const tn_node *node) { return node->input_count + node->output_count; }

static const tn_place *operand_at(const tn_node *node, int i) {
  return i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
}

// In bytes, from the start of its slot.
static tn_span span_of(const tn_place *place) {
  tn_span span = tn_layout_span(&place->layout);
  int64_t item = tn_item_bytes(place->buffer->dtype);
  return (tn_span){span.begin * item, span.end * item};
}

static int64_t bytes_of(tn_span span) { return span.end - span.begin; }

static tn_step_kind kind_of(const tn_node *node, tensor_device_t device) {
  bool is_queued = node->kind != TN_NODE_TRANSFER && !node->effect, is_of_numbers = is_queued;
  for (int i = 0; i < operand_count(node); i++) {
    const tn_place *place = operand_at(node, i);
    bool are_numbers = place->buffer->device == TENSOR_CPU && place->layout.count <= MOST_NUMBER_BYTES &&
                       bytes_of(span_of(place)) <= MOST_NUMBER_BYTES;
    is_of_numbers &= are_numbers;
    is_queued &= place->buffer->device == device || (are_numbers && i < node->input_count);
  }
  return is_queued ? TN_STEP_QUEUED : is_of_numbers ? TN_STEP_OF_NUMBERS : TN_STEP_OTHER;
}

// Returns how many words the key of a queued step has, and writes them if it is given slots.
static int32_t fill_key(tn_node *const *nodes, int32_t count, char *const *slots, uint64_t *key) {
  int64_t words = 1;
  if (slots) key[0] = tn_allows_tf32;
  for (tn_node *const *node = nodes; node < nodes + count; node++) {
    for (int i = 0; i < operand_count(*node); i++) {
      const tn_place *place = operand_at(*node, i);
      if (place->buffer->device != TENSOR_CPU) {
        if (slots) key[words] = (uintptr_t)slots[place->slot];
        words++;
        continue;
      }
      tn_span span = span_of(place);
      int64_t first = words;
      words += tn_divide_up(bytes_of(span), sizeof *key);
      if (!slots || words == first) continue;
      key[words - 1] = 0;
      memcpy(key + first, slots[place->slot] + span.begin, (size_t)bytes_of(span));
    }
  }
  return (int32_t)words;
}

tensor_status tn_list_steps(tn_schedule *schedule, tn_arena *arena) {
  if (!tn_device_backend(schedule->device)->run_schedule) return TENSOR_OK;
  if (!(schedule->steps = tn_arena_take(arena, (size_t)schedule->node_count * sizeof(tn_planned_step))))
    return TENSOR_ERROR_MEMORY;
  for (int32_t first = 0, count; first < schedule->node_count; first += count) {
    tn_node *const *nodes = schedule->nodes + first;
    count = tn_step_length(nodes, schedule->node_count - first);
    tn_step_kind kind = kind_of(nodes[0], schedule->device);
    for (int32_t i = 1; i < count; i++) kind = kind_of(nodes[i], schedule->device) == kind ? kind : TN_STEP_OTHER;
    bool has_key = kind == TN_STEP_QUEUED && nodes[0]->kind != TN_NODE_RANDOM;
    schedule->steps[schedule->step_count++] =
        (tn_planned_step){kind, has_key ? fill_key(nodes, count, NULL, NULL) : 0, first, count};
  }
  return TENSOR_OK;
}

static void write_key(const tn_schedule_call *call, int32_t index, uint64_t *key) {
  const run *self = (const run *)call;
  fill_key(self->schedule->nodes + call->steps[index].first_node, call->steps[index].node_count,
           self->memory->addresses, key);
}

static tensor_status take_step(const tn_schedule_call *call, int32_t index) {
  const run *self = (const run *)call;
  return tn_take_steps(self->schedule->nodes + call->steps[index].first_node, call->steps[index].node_count,
                       self->memory);
}

tensor_status tn_hand_over(const tn_schedule *schedule, const tn_run_memory *memory, tn_schedule_state **state) {
  run self = {{schedule->device, schedule->steps, schedule->step_count, state, write_key, take_step}, schedule, memory};
  return tn_device_backend(schedule->device)->run_schedule(&self.call);
}
