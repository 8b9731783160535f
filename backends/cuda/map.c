// Prints an elementwise program as the function at the heart of kernels/map.cuh.
#include <string.h>

#include "backends/cuda/launch.h"
#include "backends/cuda/primitives.h"
#include "core/base/arithmetic.h"
#include "core/tensor/nests.h"

enum { SMALL_DEPTH = 4, PACK_BYTES = 16, WIDEST_PACK = 8, TILE_SIDE = 32, MOST_STAGED = 2 };
enum { ADJACENT, REPEATED, STAGED };

// A constant's value is an argument, so one kernel serves them all.
typedef struct {
  uint8_t depth, width, is_tiled, has_wide_index, length, access[TN_MAX_OPERANDS], unused;
  struct {
    uint8_t kind, dtype, operand_dtype, operands[TN_MAX_INPUTS];
    uint16_t op;
  } steps[TN_MAX_INSTRUCTIONS];
} description;

static const tn_function_source *function_of(const description *self, int place) {
  __auto_type step = &self->steps[place];
  if (step->kind == TN_CAST) return &tn_cast_sources[step->operand_dtype][step->dtype];
  return step->kind == TN_COMPUTE ? &tn_op_sources[step->op][step->operand_dtype] : NULL;
}

// Returns how many constants it has.
static int write_body(const description *self, tn_string *source) {
  int constants = 0;
  for (int place = 0; place < self->length; place++) {
    const char *type = tn_type_names[self->steps[place].dtype];
    const tn_function_source *function = function_of(self, place);
    if (self->steps[place].kind == TN_CONSTANT) {
      tn_print(source, "  %s r%d;\n  memcpy(&r%d, constants + %d, sizeof(%s));\n", type, place, place, 2 * constants++,
               type);
    }
    if (!function) continue;
    tn_print(source, "  %s r%d = %s(", type, place, function->name);
    for (int each = 0; each < function->operand_count; each++) {
      tn_print(source, "%sr%d", each ? ", " : "", self->steps[place].operands[each]);
    }
    tn_print(source, ");\n");
  }
  tn_print(source, "  return r%d;\n}\n", self->length - 1);
  return constants;
}

static void write_source(const void *described, tn_string *source) {
  static const char *const accesses[] = {"ADJACENT", "REPEATED", "STAGED"};
  const description *self = described;
  tn_print_prelude(source, self->has_wide_index);
  for (int place = 0; place < self->length; place++) {
    if (function_of(self, place)) tn_print(source, "%s", function_of(self, place)->definition);
  }
  int operands = 1;
  tn_print(source, "#define EACH_INPUT(X)");
  for (int place = 0; place < self->length; place++) {
    if (self->steps[place].kind != TN_LOAD) continue;
    tn_print(source, " X(%d, %s, %s)", operands, tn_type_names[self->steps[place].dtype],
             accesses[self->access[operands]]);
    operands++;
  }
  tn_print(source, "\ntypedef %s Result;\nTN_SCALAR Result compute(const int64_t *constants",
           tn_type_names[self->steps[self->length - 1].dtype]);
  for (int place = 0; place < self->length; place++) {
    if (self->steps[place].kind == TN_LOAD)
      tn_print(source, ", %s r%d", tn_type_names[self->steps[place].dtype], place);
  }
  tn_print(source, ") {\n");
  int constants = write_body(self, source);
  tn_print(source, "constexpr int DEPTH = %d, OPERANDS = %d, CONSTANTS = %d, WIDTH = %d;\n%s%s", self->depth, operands,
           constants, self->width, self->is_tiled ? "#define TILED\n" : "", tn_map_source);
}

// Gives the item size of each operand.
static void describe_program(const tn_program *program, description *self, int64_t *items) {
  memset(self, 0, offsetof(description, steps) + (size_t)program->length * sizeof self->steps[0]);
  self->length = (uint8_t)program->length;
  int64_t result_item = tn_item_bytes(program->instructions[program->length - 1].dtype);
  for (int operand = 0; operand < TN_MAX_OPERANDS; operand++) items[operand] = result_item;
  for (int place = 0; place < program->length; place++) {
    const tn_instruction *step = &program->instructions[place];
    self->steps[place].kind = step->kind;
    self->steps[place].dtype = step->dtype;
    if (step->kind == TN_LOAD) *++items = tn_item_bytes(step->dtype);
    if (step->kind < TN_CAST) continue;
    self->steps[place].operand_dtype = step->operand_dtype;
    self->steps[place].op = step->op;
    memcpy(self->steps[place].operands, step->operands, sizeof step->operands);
  }
}

static bool choose_tiles(description *self, const tn_loops *nest) {
  if (nest->loops[0].size < TILE_SIDE / 2 || nest->loops[1].size < TILE_SIDE / 2) return false;
  int staged = 0;
  for (int input = 1; input < nest->operands && staged < MOST_STAGED; input++) {
    int64_t down = tn_magnitude(nest->loops[1].steps[input]);
    if (!down || down >= tn_magnitude(nest->loops[0].steps[input])) continue;
    self->access[input] = STAGED;
    staged++;
  }
  return staged > 0;
}

// The most elements that every operand can move in one aligned instruction, or repeats.
static int pack_width(const tn_loops *nest, char *const *starts, const int64_t *items) {
  int64_t width = WIDEST_PACK;
  for (int operand = 0; operand < nest->operands; operand++) {
    int64_t step = nest->loops[0].steps[operand], alignment = PACK_BYTES | (intptr_t)starts[operand];
    if (step && step != items[operand]) return 1;
    for (int level = 1; level < nest->depth; level++) alignment |= nest->loops[level].steps[operand];
    width = tn_smaller(width, (step ? alignment & -alignment : PACK_BYTES) / items[operand]);
  }
  int64_t size = nest->loops[0].size;
  return (int)tn_larger(nest->depth > 1 ? tn_smaller(width, size & -size) : width, 1);
}

// Makes the innermost loop step over packs, and returns how many elements are left over.
static int64_t choose_packs(description *self, tn_loops *nest, char *const *starts, const int64_t *items) {
  tn_loop *inner = nest->loops;
  self->width = (uint8_t)pack_width(nest, starts, items);
  for (int operand = 0; operand < nest->operands && self->width > 1; operand++) {
    self->access[operand] = inner->steps[operand] ? ADJACENT : REPEATED;
    inner->steps[operand] *= self->width;
  }
  int64_t tail = inner->size % self->width;
  inner->size /= self->width;
  return tail;
}

tensor_status tn_map_loops(tn_gpu *gpu, const tn_program *program, tn_loops *nest, char **starts) {
  description self;
  int64_t items[TN_MAX_OPERANDS], count = tn_loops_count(nest), tail = 0;
  describe_program(program, &self, items);
  bool is_transposed = tn_order_elementwise(nest, starts);
  self.has_wide_index = tn_needs_wide_index(nest);
  self.width = 1;
  self.depth = (uint8_t)(count <= TN_SMALL_WORK ? tn_larger(nest->depth, SMALL_DEPTH) : nest->depth);
  self.is_tiled = count > TN_SMALL_WORK && is_transposed && choose_tiles(&self, nest);
  if (self.is_tiled) {
    int64_t columns = nest->loops[0].size, rows = nest->loops[1].size;
    count = count / (columns * rows) * tn_divide_up(columns, TILE_SIDE) * tn_divide_up(rows, TILE_SIDE);
  } else if (count > TN_SMALL_WORK) {
    tail = choose_packs(&self, nest, starts, items);
    count = tn_loops_count(nest);
  }

  tn_words arguments;
  arguments.count = 0;
  for (int operand = 0; operand < nest->operands; operand++) tn_add_address(&arguments, starts[operand]);
  tn_add_word(&arguments, count);
  tn_add_word(&arguments, tail);
  for (const tn_instruction *step = program->instructions; step < program->instructions + program->length; step++) {
    if (step->kind != TN_CONSTANT) continue;
    memcpy(arguments.words + arguments.count, step->constant, sizeof step->constant);
    arguments.count += 2;
  }
  tn_add_word(&arguments, 0);  // an array of no constants would not be C++
  tn_add_loops(&arguments, nest, self.depth);
  tn_kernel kernel = {write_source, &self, offsetof(description, steps) + self.length * sizeof self.steps[0]};
  return tn_launch(gpu, kernel, self.is_tiled ? count : tn_divide_up(count, TN_BLOCK_THREADS), &arguments);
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
