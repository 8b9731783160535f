// Joins reductions along the same axes, and the maps before and after them, into one fused kernel of stages.
//
// Each node, from the last to the first, takes in the nodes whose values it reads, and theirs, the latest first. They
// then run when it does, and a value is stored only if something else reads it.
#include "core/dispatch/fused_call.h"
#include "core/graph/passes.h"
#include "core/kernels/stages.h"

typedef struct {
  const tn_node *reduction;  // whose shape and axes all the members share
  int count;
  tn_node *members[TN_MAX_STAGES];  // the latest first
} group;

// ---- Layouts as rows ----

// Whether the axes of `layout` are those of the reduction, with or without the reduced ones and those of size 1. If so,
// `rows` has the others and then the reduced ones as one.
static bool matches(const tn_node *reduction, const tn_layout *layout, bool has_reduced, tn_layout *rows) {
  tn_axis row = {1, 0};
  const tn_axis *own = layout->axes, *end = layout->axes + layout->rank;
  rows->rank = 0;
  rows->offset = layout->offset;
  rows->count = reduction->shape->count;
  for (int axis = 0; axis < reduction->shape->rank; axis++) {
    tn_axis next = {reduction->shape->axes[axis].size, 0};
    bool is_reduced = reduction->settings.axes >> axis & 1;
    if (next.size == 1) continue;
    if (has_reduced || !is_reduced) {
      while (own < end && own->size == 1) own++;
      if (own == end || own->size != next.size) return false;
      next = *own++;
    }
    if (is_reduced && row.size > 1 && row.stride != next.size * next.stride) return false;
    if (is_reduced) row = (tn_axis){row.size * next.size, next.stride};
    if (!is_reduced) rows->axes[rows->rank++] = next;
  }
  while (own < end && own->size == 1) own++;
  if (row.size > 1) rows->axes[rows->rank++] = row;
  return own == end && row.size > 1;
}

static bool as_rows(const group *self, const tn_place *place, tn_place *rows) {
  rows->buffer = place->buffer;
  rows->until = place->until;
  rows->is_row_major = false;
  return matches(self->reduction, &place->layout, place->layout.count == self->reduction->shape->count, &rows->layout);
}

// The reduced axes among those that are longer than 1.
static tn_axis_set long_axes_reduced(const tn_node *node) {
  tn_axis_set axes = 0;
  for (int axis = 0; axis < node->shape->rank; axis++) {
    if (node->shape->axes[axis].size > 1) axes = axes << 1 | (node->settings.axes >> axis & 1);
  }
  return axes;
}

static bool has_the_shape(const group *self, const tn_node *node) {
  tn_layout shape, rows;
  tn_layout_copy(&shape, node->shape);
  for (int axis = 0; axis < shape.rank; axis++) shape.axes[axis].stride = 0;
  return node->kind == TN_NODE_MAP || (matches(self->reduction, &shape, true, &rows) &&
                                       long_axes_reduced(node) == long_axes_reduced(self->reduction));
}

// ---- The kernel's call ----

typedef struct {
  tn_stages_settings settings;
  int length, input_count, number_count, output_count;
  tn_place inputs[TN_MAX_FUSED_INPUTS], outputs[TN_MAX_FUSED_OUTPUTS];
  tn_place *numbers[TN_MAX_FUSED_INPUTS];
} kernel;

static const tn_node *node_of_stage(const group *self, int stage) { return self->members[self->count - 1 - stage]; }

static int32_t reads_within(const group *self, const tn_buffer *buffer) {
  int32_t reads = 0;
  for (tn_node *const *member = self->members; member < self->members + self->count; member++) {
    for (int i = 0; i < (*member)->input_count; i++) reads += (*member)->inputs[i]->buffer == buffer;
  }
  return reads;
}

// Gives a load its `op`. A stage's values have to be read where they were written.
static bool add_load(const group *self, kernel *made, const tn_place *input, uint16_t *op) {
  tn_place rows, written;
  if (!as_rows(self, input, &rows)) return false;
  for (int stage = 0; stage < made->settings.count; stage++) {
    const tn_place *output = node_of_stage(self, stage)->output;
    *op = (uint16_t)(TN_FIRST_STAGE + stage);
    if (output->buffer == input->buffer)
      return as_rows(self, output, &written) && tn_same_elements(&rows.layout, &written.layout);
  }
  for (*op = 0; *op < made->input_count; ++*op) {
    if (tn_same_place(&made->inputs[*op], &rows)) return true;
  }
  return made->input_count < TN_MAX_FUSED_INPUTS && as_rows(self, input, &made->inputs[made->input_count++]);
}

// Its `op` counts among the numbers, until the other inputs are known.
static bool add_number(const group *self, kernel *made, tn_place *number, tn_instruction *instruction) {
  tn_dtype from = number->buffer->dtype, to = instruction->dtype;
  if ((from != TN_I64 && from != TN_F64) || (to != TN_F32 && to != TN_F64) || instruction->operand_dtype != to ||
      number->layout.rank || made->number_count == TN_MAX_FUSED_INPUTS) {
    return false;
  }
  for (int i = 0; i < self->count; i++) {
    if (self->members[i]->output->buffer == number->buffer) return false;
  }
  instruction->op = (uint16_t)made->number_count;
  made->numbers[made->number_count++] = number;
  return true;
}

static bool add_output(const group *self, kernel *made, const tn_place *output, tn_stage *stage) {
  const tn_buffer *buffer = output->buffer;
  tn_place unstored;
  bool is_stored =
      buffer->pass.is_result || buffer->pass.reads > reads_within(self, buffer) || output == self->members[0]->output;
  if (is_stored && made->output_count == TN_MAX_FUSED_OUTPUTS) return false;
  stage->output = (int8_t)(is_stored ? made->output_count++ : TN_NOT_STORED);
  tn_place *rows = is_stored ? &made->outputs[stage->output] : &unstored;
  if (!as_rows(self, output, rows)) return false;
  tn_axis *row = &rows->layout.axes[rows->layout.rank - 1];
  made->settings.columns = row->size;
  if (stage->kind != TN_STAGE_ELEMENTS) row->size = 1, rows->layout.count = output->layout.count;
  return true;
}

static bool add_stage(const group *self, kernel *made, const tn_node *node) {
  if (!has_the_shape(self, node) || made->length + node->length > TN_MAX_STAGED_INSTRUCTIONS) return false;
  tn_stage_kind kind = node->kind == TN_NODE_REDUCE                          ? TN_STAGE_REDUCES
                       : node->shape->count == self->reduction->shape->count ? TN_STAGE_ELEMENTS
                                                                             : TN_STAGE_ROWS;
  tn_stage *stage = &made->settings.stages[made->settings.count];
  *stage = (tn_stage){kind,
                      (uint8_t)node->settings.reduction,
                      node->output->buffer->dtype,
                      .first = (uint16_t)made->length,
                      (uint16_t)node->length,
                      node->cost};
  for (int i = 0; i < node->length; i++) {
    tn_instruction *each = &made->settings.instructions[made->length++];
    *each = node->instructions[i];
    if (each->kind == TN_LOAD && !add_load(self, made, node->inputs[each->op], &each->op)) return false;
    if (each->kind == TN_RUNTIME_SCALAR && !add_number(self, made, node->inputs[each->op], each)) return false;
  }
  made->settings.count++;
  return add_output(self, made, node->output, stage);
}

// Returns false if the members cannot be one kernel.
static bool describe(const group *self, kernel *made) {
  memset(&made->settings, 0, offsetof(tn_stages_settings, instructions));
  made->length = made->input_count = made->number_count = made->output_count = 0;
  for (int stage = 0; stage < self->count; stage++) {
    if (!add_stage(self, made, node_of_stage(self, stage))) return false;
  }
  for (tn_instruction *each = made->settings.instructions; each < made->settings.instructions + made->length; each++) {
    if (each->kind == TN_RUNTIME_SCALAR) each->op += made->input_count;
  }
  return made->input_count + made->number_count <= TN_MAX_FUSED_INPUTS &&
         made->input_count + made->output_count <= TN_MAX_OPERANDS;
}

static size_t settings_bytes(const kernel *made) {
  return offsetof(tn_stages_settings, instructions) + (size_t)made->length * sizeof(tn_instruction);
}

static bool suits(const kernel *made) {
  tn_stack_tensor temporaries[TN_MAX_FUSED_INPUTS + TN_MAX_FUSED_OUTPUTS], *next = temporaries;
  tn_fused_call call = {TN_FUSED_STAGES, .settings = &made->settings, settings_bytes(made)};
  for (int i = 0; i < made->input_count + made->number_count; i++)
    call.inputs[i] =
        tn_tensor_at(next++, NULL, i < made->input_count ? &made->inputs[i] : made->numbers[i - made->input_count]);
  for (int i = 0; i < made->output_count; i++) call.outputs[i] = tn_tensor_at(next++, NULL, &made->outputs[i]);
  return tn_fused_suits(&call);
}

static tn_place *kept(const tn_place *place, tn_arena *arena) {
  tn_place *copy = tn_place_new(arena, place->buffer, &place->layout);
  if (copy) copy->until = place->until;
  return copy;
}

// The latest member becomes the kernel's node.
static tensor_status replace_members(const group *self, const kernel *made, tn_arena *arena) {
  int input_count = made->input_count + made->number_count;
  tn_fused_settings *fused = tn_arena_take(arena, sizeof *fused + settings_bytes(made));
  tn_node node = {TN_NODE_FUSED, .index = self->members[0]->index, .fused = fused, .input_count = input_count,
                  .output_count = made->output_count};
  node.inputs = tn_arena_take(arena, (size_t)input_count * sizeof(tn_place *));
  if (!fused || !node.inputs) return TENSOR_ERROR_MEMORY;
  *fused = (tn_fused_settings){TN_FUSED_STAGES, (uint32_t)settings_bytes(made), (1U << input_count) - 1,
                               (1U << made->output_count) - 1};
  memcpy(fused->settings, &made->settings, settings_bytes(made));
  for (int i = 0; i < input_count; i++) {
    node.inputs[i] = i < made->input_count ? kept(&made->inputs[i], arena) : made->numbers[i - made->input_count];
    if (!node.inputs[i]) return TENSOR_ERROR_MEMORY;
  }
  for (int i = 0; i < made->output_count; i++) {
    if (!(node.outputs[i] = kept(&made->outputs[i], arena))) return TENSOR_ERROR_MEMORY;
    node.outputs[i]->buffer->producer = self->members[0];
  }
  node.shape = &node.output->layout;
  for (int i = 1; i < self->count; i++) self->members[i]->is_dead = true;
  *self->members[0] = node;
  return TENSOR_OK;
}

// ---- Choosing the members ----

// Whether a node could be a stage that runs when `last` does.
static bool can_run_with(const tn_node *node, const tn_node *last) {
  const tn_buffer *written = node->output->buffer;
  bool can = node->kind <= TN_NODE_REDUCE && !tn_finds_position(node->settings.reduction) && tn_is_value(written) &&
             written->device == last->output->buffer->device;
  for (int i = 0; can && i < node->input_count; i++) can = node->inputs[i]->until > last->index;
  return can;
}

// The latest node before `index` whose value the members read, and nothing else does before they run.
static tn_node *next_candidate(const group *self, int32_t index) {
  tn_node *latest = NULL;
  for (tn_node *const *member = self->members; member < self->members + self->count; member++) {
    for (int i = 0; i < (*member)->input_count; i++) {
      const tn_buffer *buffer = (*member)->inputs[i]->buffer;
      tn_node *node = tn_is_value(buffer) ? buffer->producer : NULL;
      if (node && node->index < index && (!latest || node->index > latest->index) &&
          can_run_with(node, self->members[0]) &&
          reads_within(self, buffer) + buffer->pass.later_reads == buffer->pass.reads) {
        latest = node;
      }
    }
  }
  return latest;
}

static const tn_node *nearest_reduction(tn_node *last) {
  group trial = {.count = 1, .members = {last}};
  tn_node *node = last;
  while (node && node->kind != TN_NODE_REDUCE) {
    if (trial.count == TN_MAX_STAGES) return NULL;
    node = next_candidate(&trial, node->index);
    trial.members[trial.count++] = node;
  }
  return node;
}

// Leaves only the last node unless they are to be one kernel.
static bool gather(group *self, kernel *made) {
  tn_node *last = self->members[0];
  if (!can_run_with(last, last) || !(self->reduction = nearest_reduction(last)) || !describe(self, made)) return false;
  bool reduces = last->kind == TN_NODE_REDUCE;
  for (tn_node *node = last; self->count < TN_MAX_STAGES && (node = next_candidate(self, node->index));) {
    self->members[self->count++] = node;
    if (describe(self, made)) {
      reduces |= node->kind == TN_NODE_REDUCE;
    } else {
      self->count--;
    }
  }
  if (self->count > 1 && reduces && describe(self, made) && suits(made)) return true;
  self->count = 1;
  return false;
}

// pruning.c has to see into the programs of a backward pass where some gradients may be missing and others not.
static bool reads_several_gradients(tn_node *const *nodes, int32_t count) {
  const tn_buffer *seen = NULL;
  for (int32_t index = 0; index < count; index++) {
    for (int i = 0; !nodes[index]->is_dead && i < nodes[index]->input_count; i++) {
      const tn_buffer *buffer = nodes[index]->inputs[i]->buffer;
      if (buffer->source < 0 || !buffer->is_backward) continue;
      if (seen && seen != buffer) return true;
      seen = buffer;
    }
  }
  return false;
}

tensor_status tn_fuse_rows(tn_node *const *nodes, int32_t count, tn_arena *arena) {
  if (reads_several_gradients(nodes, count)) return TENSOR_OK;
  kernel made;
  for (int32_t index = count; index--;) {
    if (nodes[index]->is_dead) continue;
    group self = {.count = 1, .members = {nodes[index]}};
    bool is_kernel = gather(&self, &made);
    for (tn_node **member = self.members; member < self.members + self.count; member++) {
      for (int i = 0; i < (*member)->input_count; i++) (*member)->inputs[i]->buffer->pass.later_reads++;
    }
    if (is_kernel) TN_TRY(replace_members(&self, &made, arena));
  }
  return TENSOR_OK;
}
