// Each map or reduction, from the last to the first, takes in the maps that only it reads. It tries the latest first,
// so a value with several readers comes in once they all have.
#include "core/graph/node_program.h"
#include "core/graph/passes.h"
#include "core/tensor/composition.h"

// ---- Maps into their readers ----

typedef struct {
  tn_node *node;  // that takes the others in
  tn_builder builder;
  tn_arena *arena;
  tensor_status status;
} group;

// Whether a read can wait until the group's node runs. A map may read each element just before it writes it.
static bool can_wait(const tn_node *node, const tn_place *input) {
  if (input->until != node->index) return input->until > node->index;
  return node->kind == TN_NODE_MAP && tn_same_elements(&input->layout, &node->output->layout);
}

// What an input of the producer becomes where its output is read through `view`, or NULL if it cannot be read there.
static tn_place *moved_input(group *self, const tn_node *producer, const tn_instruction *reading,
                             const tn_place *view) {
  tn_place *input = producer->inputs[reading->op];
  if (reading->kind == TN_LOAD && !tn_same_elements(&view->layout, &producer->output->layout)) {
    tn_layout layout;
    if (!tn_through_view(&producer->output->layout, &view->layout, &input->layout, &layout)) return NULL;
    int32_t until = input->until;
    if (!(input = tn_place_new(self->arena, input->buffer, &layout))) return self->status = TENSOR_ERROR_MEMORY, NULL;
    input->until = until;
  }
  return can_wait(self->node, input) ? input : NULL;
}

// Adds the producer's program in place of one load. Returns its result's register.
static uint8_t add_producer(group *self, tn_builder *builder, const tn_node *producer, const tn_place *view) {
  uint8_t registers[TN_MAX_INSTRUCTIONS] = {0};
  for (int i = 0; i < producer->length && !builder->overflows; i++) {
    const tn_instruction *each = &producer->instructions[i];
    tn_place *input = tn_reads_input(each) ? moved_input(self, producer, each, view) : NULL;
    builder->overflows = tn_reads_input(each) && !input;
    if (!builder->overflows) registers[i] = tn_program_merge(builder, each, registers, input);
  }
  return registers[producer->length - 1];
}

// What an instruction of the group reads, or NULL.
static tn_place *input_of(const group *self, int i) { return tn_place_read_by(&self->builder.program.instructions[i]); }

static void count_reads(const group *self, int change) {
  for (int i = 0; i < self->builder.program.length; i++) {
    if (input_of(self, i)) input_of(self, i)->buffer->pass.reads += change;
  }
}

static void forget_reads(const tn_node *node) {
  for (int i = 0; i < node->input_count; i++) node->inputs[i]->buffer->pass.reads--;
}

// A map comes in if that does no work twice: it is a fill, or all that is read of it is read here, and once.
static bool is_worth_taking(const group *self, const tn_buffer *buffer) {
  const tn_node *producer = buffer->producer;
  if (producer->length == 1 && producer->instructions->kind != TN_LOAD) return true;
  int64_t reads = 0, elements = 0;
  for (int i = 0; i < self->builder.program.length; i++) {
    const tn_place *input = input_of(self, i);
    if (input && input->buffer == buffer) reads++, elements += input->layout.count;
  }
  return !buffer->pass.is_result && reads == buffer->pass.reads && elements <= buffer->count;
}

// Returns whether it did.
static bool take_in(group *self, tn_buffer *buffer) {
  const tn_program *program = &self->builder.program;
  tn_builder merged;
  uint8_t registers[TN_MAX_INSTRUCTIONS] = {0};
  tn_program_start(&merged);
  for (int i = 0; i < program->length && !merged.overflows; i++) {
    const tn_instruction *each = &program->instructions[i];
    tn_place *input = input_of(self, i);
    registers[i] = each->kind == TN_LOAD && input->buffer == buffer
                       ? add_producer(self, &merged, buffer->producer, input)
                       : tn_program_merge(&merged, each, registers, input);
  }
  tn_program_prune(&merged, registers[program->length - 1]);
  if (merged.overflows) return false;
  count_reads(self, -1);
  self->builder = merged;
  count_reads(self, 1);
  if (buffer->pass.reads == 0 && !buffer->pass.is_result) {
    buffer->producer->is_dead = true;
    forget_reads(buffer->producer);
  }
  return true;
}

// The latest value of that kind that the group loads, and has not tried.
static tn_buffer *next_candidate(const group *self, tn_node_kind kind) {
  tn_buffer *latest = NULL;
  for (int i = 0; i < self->builder.program.length; i++) {
    tn_buffer *buffer = self->builder.program.instructions[i].kind == TN_LOAD ? input_of(self, i)->buffer : NULL;
    if (!buffer || !tn_is_value(buffer) || buffer->producer->kind != kind || buffer->pass.tried_by == self->node->index)
      continue;
    if (!latest || buffer->producer->index > latest->producer->index) latest = buffer;
  }
  if (latest) latest->pass.tried_by = self->node->index;
  return latest;
}

// ---- A map as a contraction's epilogue ----

// The sums go straight to the map's output, so they have to lie alike there, and nothing else may be read from it.
static bool can_follow(const group *self, const tn_buffer *sums) {
  const tn_node *node = self->node, *product = sums->producer;
  const tn_layout *output = &node->output->layout, *written = &product->output->layout;
  bool fits = !sums->pass.is_result && sums->pass.reads == 1 && !product->length &&
              sums->dtype == node->output->buffer->dtype && tn_same_shape(output, written) &&
              tn_same_strides(output, written) && product->inputs[0]->until > node->index &&
              product->inputs[1]->until > node->index;
  for (int i = 0; fits && i < self->builder.program.length; i++) {
    const tn_place *input = input_of(self, i);
    if (input) fits = input->buffer == sums ? tn_same_elements(&input->layout, written) : input->until > node->index;
  }
  return fits;
}

static tensor_status follow(group *self, tn_buffer *sums) {
  tn_program *epilogue = &self->builder.program;
  for (int i = 0; i < epilogue->length; i++) {
    if (input_of(self, i) && input_of(self, i)->buffer == sums) epilogue->instructions[i].source = NULL;
  }
  tn_node *node = self->node, *product = sums->producer;
  product->is_dead = true;
  node->kind = TN_NODE_CONTRACT;
  node->product = product->product;
  node->inputs = product->inputs;
  node->input_count = product->input_count;
  node->length = 0;
  bool is_only_a_copy = epilogue->length == 1;
  return is_only_a_copy ? TENSOR_OK : tn_give_program(node, epilogue, product->input_count, self->arena);
}

static tensor_status fuse_into(tn_node *node, tn_arena *arena) {
  group self;
  self.node = node;
  self.arena = arena;
  self.status = TENSOR_OK;
  tn_program_start(&self.builder);
  uint8_t registers[TN_MAX_INSTRUCTIONS] = {0};
  for (int i = 0; i < node->length; i++) {  // this merges the loads that have become equal
    const tn_instruction *each = &node->instructions[i];
    registers[i] =
        tn_program_merge(&self.builder, each, registers, tn_reads_input(each) ? node->inputs[each->op] : NULL);
  }
  tn_program_prune(&self.builder, registers[node->length - 1]);
  forget_reads(node);
  count_reads(&self, 1);
  bool has_changed = self.builder.program.length != node->length;
  for (tn_buffer *buffer; (buffer = next_candidate(&self, TN_NODE_MAP));)
    has_changed |= is_worth_taking(&self, buffer) && take_in(&self, buffer);
  TN_TRY(self.status);
  for (tn_buffer *sums; node->kind == TN_NODE_MAP && (sums = next_candidate(&self, TN_NODE_CONTRACT));) {
    if (can_follow(&self, sums)) return follow(&self, sums);
  }
  return has_changed ? tn_give_program(node, &self.builder.program, 0, arena) : TENSOR_OK;
}

tensor_status tn_fuse(tn_node *const *nodes, int32_t count, tn_arena *arena) {
  for (int32_t index = count; index--;) {
    tn_node *node = nodes[index];
    if (!node->is_dead && node->kind <= TN_NODE_REDUCE) TN_TRY(fuse_into(node, arena));
  }
  return tn_fuse_rows(nodes, count, arena);
}
