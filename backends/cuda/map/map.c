// Chooses how map.cuh reads and writes, and launches it.
#include <string.h>

#include "backends/cuda/map/packs.h"
#include "backends/cuda/map/program.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/tensor/nests.h"

enum {
  SMALL_DEPTH = 4,
  BYTES_IN_FLIGHT = 32,  // of one thread, which keeps the memory busy
  MOST_PACKS = 8,
  MOST_STAGED = 2,
};

typedef struct {
  uint16_t tile_columns, tile_rows;  // or 0
  uint8_t depth, width, packs, staged_width, has_wide_index, unused;
  tn_access access[TN_MAX_OPERANDS];
  tn_program_description program;
} description;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_prelude(source, self->has_wide_index);
  tn_print_program(source, &self->program);
  int operands = 1;
  tn_print(source, "#define EACH_INPUT(X)");
  for (int i = 0; i < self->program.length; i++) {
    if (self->program.steps[i].kind != TN_LOAD) continue;
    tn_print(source, " X(%d, %s, %s)", operands, tn_type_names[self->program.steps[i].dtype],
             tn_access_name(self->access[operands]));
    operands++;
  }
  tn_print(source, "\nconstexpr int DEPTH = %d, OPERANDS = %d, WIDTH = %d, PACKS = %d;\n", self->depth, operands,
           self->width, self->packs);
  if (self->tile_rows) {
    tn_print(source, "#define TILED\nconstexpr int COLUMNS = %d, ROWS = %d, STAGED_WIDTH = %d;\n", self->tile_columns,
             self->tile_rows, self->staged_width);
  }
  tn_print(source, "%s", tn_map_source);
}

// Gives the item size of each operand.
static void describe(const tn_program *program, description *self, int64_t *items) {
  memset(self, 0, offsetof(description, program));
  tn_describe_program(program, &self->program);
  int64_t result_item = tn_item_bytes(program->instructions[program->length - 1].dtype);
  for (int operand = 0; operand < TN_MAX_OPERANDS; operand++) items[operand] = result_item;
  for (const tn_instruction *step = program->instructions; step < program->instructions + program->length; step++) {
    if (step->kind == TN_LOAD) *++items = tn_item_bytes(step->dtype);
  }
}

// The most elements along a loop that the staged operands, or else the others, can each move at once or repeat.
static int64_t pack_width(const description *self, const tn_loops *nest, char *const *starts, const int64_t *items,
                          bool of_staged) {
  int level = of_staged ? 1 : 0;
  int64_t width = nest->depth > 1 ? tn_lowest_bit(nest->loops[level].size | TN_PACK_BYTES) : TN_PACK_BYTES;
  for (int operand = 0; operand < nest->operands; operand++) {
    int64_t step = nest->loops[level].steps[operand];
    if (!step || (self->access[operand] == TN_STAGED) != of_staged) continue;
    int64_t bits = (intptr_t)starts[operand] | tn_step_bits(nest, operand, level);
    width = tn_smaller(width, tn_widest_pack(step, items[operand], bits));
  }
  return width;
}

static void choose_width(description *self, const tn_loops *nest, char *const *starts, const int64_t *items) {
  self->width = (uint8_t)pack_width(self, nest, starts, items, false);
  for (int input = 1; input < nest->operands && self->width > 1; input++) {
    if (!nest->loops[0].steps[input]) self->access[input] = TN_REPEATED;
  }
}

// A tile is square unless one of the loops is short. Returns false, and chooses nothing, if they are too short.
static bool choose_tiles(description *self, const tn_loops *nest, char *const *starts, const int64_t *items) {
  const tn_loop *inner = &nest->loops[0], *outer = &nest->loops[1];
  if (inner->size < 8 || outer->size < 4 || inner->size * outer->size < TN_BLOCK_THREADS) return false;
  int64_t side = 64, staged = 0;
  for (int input = 1; input < nest->operands; input++) {
    int64_t down = tn_magnitude(outer->steps[input]);
    if (items[input] > 4) side = 32;
    if (staged == MOST_STAGED || !down || down >= tn_magnitude(inner->steps[input])) continue;
    self->access[input] = TN_STAGED;
    staged++;
  }
  if (!staged) return false;
  self->tile_columns = (uint16_t)tn_power_of_two_for(inner->size, side * side / tn_power_of_two_for(outer->size, side));
  self->tile_rows = (uint16_t)tn_power_of_two_for(outer->size, side * side / self->tile_columns);
  self->staged_width = (uint8_t)pack_width(self, nest, starts, items, true);
  choose_width(self, nest, starts, items);
  return true;
}

// Makes the innermost loop step over packs, and returns how many elements are left over.
static int64_t choose_packs(description *self, tn_loops *nest, char *const *starts, const int64_t *items) {
  tn_loop *inner = nest->loops;
  choose_width(self, nest, starts, items);
  int64_t bytes = 0, rest = inner->size % self->width;
  for (int operand = 0; operand < nest->operands; operand++) {
    bool is_new_each_time = operand && inner->steps[operand] && nest->loops[nest->depth - 1].steps[operand];
    bytes += is_new_each_time ? items[operand] * self->width : 0;
    inner->steps[operand] *= self->width;
  }
  inner->size /= self->width;
  int64_t wanted = tn_divide_up(BYTES_IN_FLIGHT, bytes ?: items[0] * self->width);
  if (tn_loops_count(nest) > TN_BUSY_THREADS) self->packs = (uint8_t)tn_power_of_two_for(wanted, MOST_PACKS);
  return rest;
}

tensor_status tn_map_loops(tn_gpu *gpu, const tn_program *program, tn_loops *nest, char **starts) {
  description self;
  int64_t items[TN_MAX_OPERANDS], count = tn_loops_count(nest), rest = 0, blocks;
  describe(program, &self, items);
  bool is_transposed = tn_order_elementwise(nest, starts), is_small = count <= TN_SMALL_WORK;
  self.has_wide_index = tn_needs_wide_index(nest);
  self.width = self.packs = 1;
  self.depth = (uint8_t)(is_small ? tn_larger(nest->depth, SMALL_DEPTH) : nest->depth);
  if (!is_small && is_transposed && choose_tiles(&self, nest, starts, items)) {
    int64_t columns = nest->loops[0].size, rows = nest->loops[1].size, matrices = count / (columns * rows);
    count = tn_divide_up(columns, self.tile_columns);
    rest = tn_divide_up(rows, self.tile_rows);
    blocks = matrices * count * rest;
  } else {
    if (!is_small) rest = choose_packs(&self, nest, starts, items);
    count = tn_loops_count(nest);
    blocks = tn_divide_up(count, (int64_t)self.packs * TN_BLOCK_THREADS);
  }

  tn_words arguments;
  arguments.count = 0;
  for (int operand = 0; operand < nest->operands; operand++) tn_add_address(&arguments, starts[operand]);
  tn_add_word(&arguments, count);
  tn_add_word(&arguments, rest);
  tn_add_constants(&arguments, program);
  tn_add_loops(&arguments, nest, self.depth);
  tn_kernel kernel = {write_source, &self, offsetof(description, program) + tn_description_bytes(&self.program)};
  return tn_launch_all(gpu, kernel, blocks, &arguments);
}

tensor_status tn_cuda_map(const tn_program *program, const tn_tensor *output) {
  const tn_tensor *tensors[TN_MAX_OPERANDS] = {output};
  int count = 1;
  for (const tn_instruction *step = program->instructions; step < program->instructions + program->length; step++) {
    if (step->kind == TN_LOAD) tensors[count++] = step->tensor;
  }
  tn_loops nest;
  char *starts[TN_MAX_OPERANDS];
  tn_list_elementwise(&nest, starts, tensors, count);
  tn_gpu *gpu = tn_enter(tn_device(output));
  return gpu ? tn_leave(gpu, tn_map_loops(gpu, program, &nest, starts)) : tn_failure();
}
