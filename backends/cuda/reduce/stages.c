// Shares each row out among threads, and writes the stages as the statements of stages.cuh.
#include "core/kernels/stages.h"

#include "backends/cuda/map/packs.h"
#include "backends/cuda/map/program.h"
#include "backends/cuda/runtime/primitives.h"

extern const char tn_stages_source[];

enum {
  LEAST_BLOCK = 128,
  MOST_THREADS = 1024,
  USUAL_BYTES = 64,    // of a thread's inputs, which is enough on their way
  MOST_BYTES = 128,    // likewise, before they spill from its registers
  MOST_ELEMENTS = 32,  // of a thread
  MOST_DEPTH = 8,
};

typedef struct {
  uint16_t threads;
  uint8_t width, packs, depth, has_wide_index, input_count, operands, stage_count;
  uint8_t early;  // one bit for each input that differs from row to row, and so is worth asking for at the start
  tn_access access[TN_MAX_OPERANDS];
  tn_dtype dtypes[TN_MAX_OPERANDS];
  struct {
    uint8_t kind, reduction, dtype;
    int8_t output;
    uint8_t reads[TN_MAX_OPERANDS];  // the `op` of each load
  } stages[TN_MAX_STAGES];
  // The tn_program_description of each stage, of which only the bytes in use are there.
  alignas(tn_program_description) char programs[TN_MAX_STAGES * sizeof(tn_program_description)];
} description;

// ---- The source ----

static const tn_program_description *program_of(const description *self, int stage) {
  const char *next = self->programs;
  while (stage--) next += tn_description_bytes((const tn_program_description *)next);
  return (const tn_program_description *)next;
}

static tn_dtype term_dtype(const description *self, int stage) {
  const tn_program_description *program = program_of(self, stage);
  return program->steps[program->length - 1].dtype;
}

static tn_dtype working_dtype(const description *self, int stage) {
  return tn_reduction_dtype(self->stages[stage].reduction, term_dtype(self, stage), self->stages[stage].dtype);
}

static int count_of(const tn_program_description *program, tn_instruction_kind kind) {
  int count = 0;
  for (int i = 0; i < program->length; i++) count += program->steps[i].kind == kind;
  return count;
}

static void write_loads(const description *self, unsigned inputs, tn_string *source) {
  for (int i = 0; i < self->input_count; i++) {
    if (inputs >> i & 1)
      tn_print(source, " LOAD(v%d, %d, %s, %s)", i, i, tn_type_names[self->dtypes[i]], tn_access_name(self->access[i]));
  }
}

static void write_statement(const description *self, int index, int first_constant, tn_string *source) {
  static const char *const combiners[] = {"Add", "Multiply", "Choose<true>", "Choose<false>"};
  __auto_type stage = &self->stages[index];
  const char *type = tn_type_names[stage->dtype];
  int name = TN_FIRST_STAGE + index;
  if (stage->kind == TN_STAGE_REDUCES) {
    tn_dtype working = working_dtype(self, index);
    tn_print(source, " REDUCE(v%d, %s, %s, %s, %s, %s(", name, type, combiners[stage->reduction],
             tn_type_names[working], tn_cast_sources[working][stage->dtype].name,
             tn_cast_sources[term_dtype(self, index)][working].name);
  } else {
    tn_print(source, " %s(v%d, %s, (", stage->kind == TN_STAGE_ROWS ? "FOR_ROWS" : "FOR_ELEMENTS", name, type);
  }
  tn_print(source, "stage%d::compute(arguments.constants + %d", index, first_constant);
  for (int i = 0; i < count_of(program_of(self, index), TN_LOAD); i++)
    tn_print(source, ", v%d.at(pack, lane)", stage->reads[i]);
  tn_print(source, ")))");
  int operand = self->input_count + stage->output;
  if (stage->output != TN_NOT_STORED)
    tn_print(source, " STORE(v%d, %d, %s)", name, operand, tn_access_name(self->access[operand]));
}

static void write_functions(const description *self, int stage, tn_string *source) {
  tn_print_callees(source, program_of(self, stage));
  if (self->stages[stage].kind == TN_STAGE_REDUCES) {
    tn_dtype working = working_dtype(self, stage);
    tn_print(source, "%s%s", tn_cast_sources[term_dtype(self, stage)][working].definition,
             tn_cast_sources[working][self->stages[stage].dtype].definition);
  }
  tn_print(source, "namespace stage%d {\n", stage);
  tn_print_program(source, program_of(self, stage));
  tn_print(source, "}\n");
}

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_prelude(source, self->has_wide_index);
  for (int stage = 0; stage < self->stage_count; stage++) write_functions(self, stage, source);
  tn_print(source, "#define STAGES");
  unsigned loaded = self->early;
  int words = 0;
  write_loads(self, loaded, source);
  for (int stage = 0; stage < self->stage_count; stage++) {
    unsigned needed = 0;
    for (int i = 0; i < count_of(program_of(self, stage), TN_LOAD); i++) needed |= 1U << self->stages[stage].reads[i];
    write_loads(self, needed & ~loaded, source);
    loaded |= needed;
    write_statement(self, stage, words, source);
    words += 2 * count_of(program_of(self, stage), TN_CONSTANT) + 1;
  }
  tn_print(source, "\nconstexpr int DEPTH = %d, OPERANDS = %d, CONSTANT_WORDS = %d;\n", self->depth, self->operands,
           words);
  tn_print(source, "constexpr int THREADS = %d, PACKS = %d, WIDTH = %d, BLOCK = %d;\n%s", self->threads, self->packs,
           self->width, (int)tn_larger(self->threads, LEAST_BLOCK), tn_stages_source);
}

// ---- The launch ----

static bool varies_both_ways(const tn_stage_rows *rows, int operand) {
  return rows->column_steps[operand] && (tn_step_bits(&rows->nest, operand, -1) || tn_loops_count(&rows->nest) == 1);
}

// Those that a thread holds for each of its elements. Any stage's values take as many as a half float at the least.
static int64_t bytes_of_element(const tn_stage_rows *rows) {
  int64_t inputs = 0, widest = 2;
  for (int i = 0; i < rows->nest.operands; i++) {
    int64_t item = varies_both_ways(rows, i) ? tn_item_bytes(rows->tensors[i]->dtype) : 0;
    inputs += i < rows->input_count ? item : 0;
    widest = tn_larger(widest, item);
  }
  return tn_larger(inputs, widest);
}

static bool suits(const tn_fused_call *call) {
  const tn_stages_settings *with = call->settings;
  tn_stage_rows rows;
  tn_list_stage_rows(&rows, call);
  for (const tn_stage *stage = with->stages; stage < with->stages + with->count; stage++) {
    if (stage->kind == TN_STAGE_REDUCES && tn_is_complex(stage->dtype)) return false;
  }
  return with->columns <= MOST_THREADS * tn_smaller(MOST_BYTES / bytes_of_element(&rows), MOST_ELEMENTS) &&
         rows.nest.depth <= MOST_DEPTH &&
         (tn_has_dense_rows(&rows) || with->columns * tn_loops_count(&rows.nest) <= TN_SMALL_WORK);
}

static int64_t address_bits(const tn_stage_rows *rows, int operand) {
  return (intptr_t)tn_data(rows->tensors[operand]) | tn_step_bits(&rows->nest, operand, -1);
}

// The fewest threads that leave each no more than it can usefully hold, since then they exchange the least.
static void share_out(description *self, const tn_stage_rows *rows, int64_t columns) {
  int64_t width = tn_lowest_bit(columns | 8);
  for (int i = 0; i < rows->nest.operands; i++) {
    if (!varies_both_ways(rows, i)) continue;
    int64_t item = tn_item_bytes(rows->tensors[i]->dtype);
    width = tn_smaller(width, tn_widest_pack(rows->column_steps[i], item, address_bits(rows, i)));
  }
  int64_t elements = USUAL_BYTES / bytes_of_element(rows), packs = columns / width;
  if (columns * tn_loops_count(&rows->nest) < elements * TN_BUSY_THREADS / 8) elements = width;
  int64_t threads =
      tn_larger(tn_divide_up(packs, tn_larger(tn_smaller(elements / width, 16), 1)), tn_smaller(packs, 8) / 2);
  self->threads = (uint16_t)tn_power_of_two_for(threads, MOST_THREADS);
  self->packs = (uint8_t)tn_divide_up(packs, self->threads);
  self->width = (uint8_t)width;
  for (int i = 0; i < rows->nest.operands; i++) {
    self->dtypes[i] = rows->tensors[i]->dtype;
    self->access[i] = tn_access_of(rows->column_steps[i], tn_item_bytes(self->dtypes[i]), width, address_bits(rows, i));
    if (i < rows->input_count && varies_both_ways(rows, i)) self->early |= 1 << i;
  }
}

// Adds their constants to the arguments, and returns the bytes of the description.
static size_t describe_stages(description *self, const tn_fused_call *call, tn_words *arguments) {
  const tn_stages_settings *with = call->settings;
  char *next = self->programs;
  self->stage_count = (uint8_t)with->count;
  for (int stage = 0; stage < with->count; stage++) {
    const tn_stage *given = &with->stages[stage];
    tn_program program;
    tn_program_of_stage(&program, call, stage);
    tn_describe_program(&program, (tn_program_description *)next);
    next += tn_description_bytes((tn_program_description *)next);
    tn_add_constants(arguments, &program);
    self->stages[stage] = (__typeof__(*self->stages)){given->kind, given->reduction, given->dtype, given->output, {0}};
    for (int i = 0, load = 0; i < program.length; i++) {
      if (program.instructions[i].kind == TN_LOAD)
        self->stages[stage].reads[load++] = (uint8_t)program.instructions[i].op;
    }
  }
  return (size_t)(next - (char *)self);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  int64_t columns = ((const tn_stages_settings *)call->settings)->columns;
  tn_stage_rows rows;
  tn_list_stage_rows(&rows, call);
  description self;
  memset(&self, 0, offsetof(description, programs));
  share_out(&self, &rows, columns);
  self.depth = (uint8_t)rows.nest.depth;
  self.input_count = (uint8_t)rows.input_count;
  self.operands = (uint8_t)rows.nest.operands;
  tn_loops elements = rows.nest;
  memcpy(tn_loops_add(&elements, columns), rows.column_steps, self.operands * sizeof *rows.column_steps);
  self.has_wide_index = tn_needs_wide_index(&elements);

  tn_words arguments;
  arguments.count = 0;
  int64_t count = tn_loops_count(&rows.nest), block = tn_larger(self.threads, LEAST_BLOCK);
  for (int i = 0; i < self.operands; i++) tn_add_address(&arguments, tn_data(rows.tensors[i]));
  for (int i = 0; i < self.operands; i++) tn_add_word(&arguments, rows.column_steps[i]);
  tn_add_word(&arguments, count);
  tn_add_word(&arguments, columns / self.width);
  tn_kernel kernel = {write_source, &self, describe_stages(&self, call, &arguments)};
  tn_add_loops(&arguments, &rows.nest, self.depth);
  tn_launch_shape shape = {{tn_divide_up(count, block / self.threads)}, (int)block, 0};
  return tn_launch_shaped(gpu, kernel, shape, arguments.words, (size_t)arguments.count * sizeof *arguments.words);
}

const tn_cuda_kernel tn_cuda_stages = {suits, run};
