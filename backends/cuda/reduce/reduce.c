// Plans the passes of reduce.cuh. They follow from the layout alone, so a result has the same bits on any GPU.
#include <string.h>

#include "backends/cuda/map/packs.h"
#include "backends/cuda/map/program.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/kernels/moment.h"
#include "core/tensor/nests.h"

enum {
  BYTES_IN_FLIGHT = 64,  // of one thread
  MOST_LOADS = 16,
  SMALL_LOADS = 8,
  MOST_STEPS = 16,           // of one thread, each of which is summed pairwise. It bounds the rounding error.
  SHORT_STEPS = 4,           // which take less time than another launch
  MOST_PARTIAL_BYTES = 128,  // of one thread
  LINE_BYTES = 128,
  FEWEST_BETWEEN_EDGES = 16,  // packs
  SMALL_DEPTH = 2,
  INPUT = 0,
  OUTPUT = 1,
  POSITION = 1,  // in the reduced loops
};

typedef struct {
  uint8_t reduction, moment, input, working, output, kept_depth, reduced_depth, has_wide_index, reads_partials;
  uint8_t leader, leader_bytes, operands, width, loads, is_across, has_edges;
  tn_access access[TN_MAX_OPERANDS];
  tn_program_description program;  // of the elements
} description;

static void write_source(const void *described, tn_string *source) {
  static const char *const moments[] = {"", "#define MEAN\n", [TN_MOMENT_VARIANCE] = "#define VARIANCE\n",
                                        [TN_MOMENT_DEVIATION] = "#define DEVIATION\n"};
  const description *self = described;
  tn_print_prelude(source, self->has_wide_index);
  tn_print_program(source, &self->program);
  tn_print_reduction(source, self->reduction, self->input, self->working, self->output);
  tn_print(source, "#define OUTPUT_ACCESS %s\n#define EACH_INPUT(X)", tn_access_name(self->access[OUTPUT]));
  for (int i = 0, load = 0; i < self->program.length; i++) {
    if (self->program.steps[i].kind != TN_LOAD) continue;
    int operand = tn_operand_of_load(load++, self->leader);
    tn_print(source, " X(%d, %s, %s)", operand, tn_type_names[self->program.steps[i].dtype],
             tn_access_name(self->access[operand]));
  }
  tn_print(source, "\nconstexpr int OPERANDS = %d, KEPT_DEPTH = %d, REDUCED_DEPTH = %d, LEADER_BYTES = %d;\n",
           self->operands, self->kept_depth, self->reduced_depth, self->leader_bytes);
  tn_print(source, "constexpr int WIDTH = %d, LOADS = %d, IS_ACROSS = %d, HAS_EDGES = %d;\n%s%s%s", self->width,
           self->loads, self->is_across, self->has_edges, moments[self->moment],
           self->reads_partials ? "#define FROM_PARTIALS\n" : "", tn_reduce_source);
}

typedef struct {
  description kernel;
  tn_program program;
  tn_reduction_nests nests;
  double divisor;
  int64_t partial_bytes, items[TN_MAX_OPERANDS], lane_steps[TN_MAX_OPERANDS], length;
  int64_t outputs, elements, parts, part_elements, group, spacing;  // as reduce.cuh has them
} plan;

// ---- Packs ----

static bool outputs_lie_closer(const tn_reduction_nests *nests) {
  int64_t between_outputs = nests->kept.loops[0].steps[INPUT];
  int64_t between_elements = tn_magnitude(nests->reduced.loops[0].steps[INPUT]);
  return between_outputs && (!between_elements || between_elements > between_outputs);
}

// The or of the addresses at which an operand's runs of packs begin.
static int64_t address_bits(const plan *self, int operand) {
  const tn_reduction_nests *nests = &self->nests;
  bool is_across = self->kernel.is_across;
  return (intptr_t)nests->starts[operand] | tn_step_bits(&nests->kept, operand, is_across ? 0 : -1) |
         (operand == OUTPUT ? 0 : tn_step_bits(&nests->reduced, operand, is_across ? -1 : 0));
}

// The same where each run begins at the first operand's first whole pack.
static int64_t address_bits_within_edges(const plan *self, int operand) {
  const tn_reduction_nests *nests = &self->nests;
  int64_t item = self->items[operand], first_item = self->items[INPUT];
  int64_t bits = (intptr_t)nests->starts[operand] - (intptr_t)nests->starts[INPUT] / first_item * item;
  for (const tn_loop *loop = nests->kept.loops; loop < nests->kept.loops + nests->kept.depth; loop++)
    bits |= loop->steps[operand] - loop->steps[INPUT] / first_item * item;
  return bits;
}

static int64_t choose_width(plan *self, const tn_loop *packed) {
  int64_t item = self->items[INPUT], widest = TN_PACK_BYTES / item;
  int64_t width =
      tn_smaller(tn_widest_pack(packed->steps[INPUT], item, address_bits(self, INPUT)), tn_lowest_bit(packed->size));
  if (self->kernel.is_across) return tn_smaller(width, MOST_PARTIAL_BYTES / self->partial_bytes);
  self->kernel.has_edges = width < widest && packed->steps[INPUT] == item && self->nests.reduced.depth == 1 &&
                           packed->size > FEWEST_BETWEEN_EDGES * widest &&
                           (intptr_t)self->nests.starts[INPUT] % item == 0;
  return self->kernel.has_edges ? widest : width;
}

// Makes a loop step over packs, and returns the bytes that a thread reads for each.
static int64_t choose_packs(plan *self, bool is_small) {
  description *kernel = &self->kernel;
  tn_loop *packed = kernel->is_across ? self->nests.kept.loops : self->nests.reduced.loops;
  int64_t width = is_small || kernel->reads_partials ? 1 : choose_width(self, packed), bytes = 0;
  for (int operand = 0; operand < kernel->operands; operand++) {
    int64_t step = self->lane_steps[operand] = packed->steps[operand];
    if (operand != OUTPUT && (step || width == 1)) bytes += self->items[operand] * width;
    if (width == 1 || (operand == OUTPUT && !kernel->is_across)) continue;
    int64_t bits = kernel->has_edges ? address_bits_within_edges(self, operand) : address_bits(self, operand);
    kernel->access[operand] = tn_access_of(step, self->items[operand], width, bits);
  }
  for (int operand = 0; operand < kernel->operands; operand++) packed->steps[operand] *= width;
  self->length = packed->size;
  packed->size /= width;
  kernel->width = (uint8_t)width;
  kernel->is_across &= width > 1;  // single elements share one kernel
  kernel->leader_bytes = (uint8_t)self->items[INPUT];
  return bytes;
}

// ---- Threads ----

static int64_t threads_for(int64_t count) { return tn_power_of_two_for(count, TN_BLOCK_THREADS); }

static int64_t steps_of(const plan *self) { return tn_divide_up(self->elements, self->group * self->kernel.loads); }

// A group grows while there are too few threads or each has too much to do, and then the elements are cut into parts.
static void divide(plan *self, bool is_across) {
  int64_t pack_bytes = self->items[INPUT] * self->kernel.width, most = TN_BLOCK_THREADS;
  if (is_across) {  // neighbours read a line of the cache, or at least a warp's worth
    most /= tn_smaller(threads_for(self->outputs), tn_smaller(LINE_BYTES / pack_bytes, TN_WARP));
    self->group = 1;
  } else {  // and here whole sectors
    int64_t least =
        tn_larger(tn_smaller(self->elements, TN_WARP) / 4, self->kernel.width > 1 && self->elements > 1 ? 2 : 1);
    self->group = tn_power_of_two_for(tn_larger(self->elements / self->kernel.loads, least), TN_WARP);
  }
  int64_t longest = is_across ? MOST_STEPS : SHORT_STEPS;
  while (self->group < most && steps_of(self) > (self->outputs * self->group < TN_BUSY_THREADS ? 1 : longest))
    self->group *= 2;
  self->spacing = is_across ? TN_BLOCK_THREADS / self->group : 1;

  int64_t steps = steps_of(self), threads = self->outputs * self->group, run = MOST_STEPS;
  if (steps > (threads < TN_BUSY_THREADS / 4 ? SHORT_STEPS : MOST_STEPS)) {
    while (run > 1 && threads * tn_divide_up(steps, run) < (int64_t)(run > SHORT_STEPS ? 4 : 1) * TN_BUSY_THREADS / 2)
      run /= 2;
  }
  self->part_elements = self->group * self->kernel.loads * run;
  self->parts = tn_divide_up(steps, run);
}

static void plan_pass(plan *self) {
  description *kernel = &self->kernel;
  tn_reduction_nests *nests = &self->nests;
  int64_t count = tn_loops_count(&nests->kept) * tn_loops_count(&nests->reduced);
  bool is_small = count <= TN_SMALL_WORK, is_across = outputs_lie_closer(nests);
  kernel->kept_depth = (uint8_t)tn_larger(nests->kept.depth, is_small ? SMALL_DEPTH : 1);
  kernel->reduced_depth = (uint8_t)tn_larger(nests->reduced.depth, is_small ? SMALL_DEPTH : 1);
  kernel->operands = (uint8_t)nests->kept.operands;
  kernel->is_across = is_across;
  kernel->has_edges = false;
  memset(kernel->access, 0, sizeof kernel->access);
  tn_describe_program(&self->program, &kernel->program);

  int64_t bytes = choose_packs(self, is_small);
  int64_t loads = tn_power_of_two_for(BYTES_IN_FLIGHT / tn_larger(bytes, 1), MOST_LOADS);
  kernel->loads = (uint8_t)(is_small || kernel->reads_partials ? SMALL_LOADS : loads);
  self->outputs = tn_loops_count(&nests->kept);
  self->elements = tn_loops_count(&nests->reduced);
  divide(self, is_across);
  if (is_small || kernel->reads_partials) return;
  kernel->loads = (uint8_t)tn_power_of_two_for(tn_divide_up(self->elements, self->group), kernel->loads);
}

// ---- Passes ----

static tensor_status launch(tn_gpu *gpu, const plan *self, const char *partials) {
  const description *described = &self->kernel;
  tn_words arguments;
  const int64_t first[] = {(intptr_t)partials,
                           self->partial_bytes,
                           self->outputs,
                           self->elements,
                           self->parts,
                           self->part_elements,
                           __builtin_ctzll((uint64_t)self->group),
                           __builtin_ctzll((uint64_t)self->spacing),
                           self->length};
  memcpy(arguments.words, first, sizeof first);
  arguments.count = sizeof first / sizeof *first;
  tn_add_double(&arguments, self->divisor);
  for (int operand = 0; operand < described->operands; operand++)
    tn_add_address(&arguments, self->nests.starts[operand]);
  for (int operand = 0; operand < described->operands; operand++) tn_add_word(&arguments, self->lane_steps[operand]);
  tn_add_constants(&arguments, &self->program);
  tn_add_loops(&arguments, &self->nests.kept, described->kept_depth);
  tn_add_loops(&arguments, &self->nests.reduced, described->reduced_depth);
  tn_kernel kernel = {write_source, described,
                      offsetof(description, program) + tn_description_bytes(&described->program)};
  return tn_launch_all(gpu, kernel, tn_divide_up(self->outputs, TN_BLOCK_THREADS / self->group) * self->parts,
                       &arguments);
}

// The next pass reads the partials, which lie by part and then by output.
static void turn_to_partials(plan *self, char *partials) {
  tn_reduction_nests *nests = &self->nests;
  if (self->kernel.is_across) {
    nests->kept.loops[0].size = self->length;
    nests->kept.loops[0].steps[OUTPUT] = self->lane_steps[OUTPUT];
  }
  nests->kept.operands = 2;
  tn_loops_start(&nests->reduced, 2);
  int64_t *steps = tn_loops_add(&nests->reduced, self->parts);
  steps[INPUT] = tn_lay_densely(&nests->kept, INPUT, self->partial_bytes);
  steps[POSITION] = 0;
  nests->starts[INPUT] = partials;
  self->items[INPUT] = self->partial_bytes;
  self->kernel.input = self->kernel.working;
  self->kernel.reads_partials = true;
  self->kernel.leader = 0;
  self->program.length = 1;
  self->program.instructions[0] = (tn_instruction){.kind = TN_LOAD, .dtype = self->kernel.working};
}

static tensor_status run_passes(tn_gpu *gpu, plan *self) {
  plan_pass(self);
  if (self->parts == 1) return launch(gpu, self, NULL);
  int64_t outputs = self->outputs * (self->kernel.is_across ? self->kernel.width : 1);
  size_t bytes = (size_t)(self->parts * outputs * self->partial_bytes);
  char *partials = tn_take_block(gpu, bytes);
  if (!partials) return tn_failure();
  self->kernel.has_wide_index |= bytes > 1 << 29;  // for both passes, since a position has that type
  tensor_status status = launch(gpu, self, partials);
  if (status == TENSOR_OK) {
    turn_to_partials(self, partials);
    status = run_passes(gpu, self);
  }
  tn_return_block(gpu, partials, bytes);
  return status;
}

// Positions count row-major, but the elements are read in the order in which they lie.
static void add_positions(tn_loops *reduced) {
  tn_lay_densely(reduced, POSITION, 1);
  tn_loops_sort(reduced, INPUT);
}

// The plan has its program, and the kernel's reduction and moment.
static tensor_status reduce(tn_gpu *gpu, plan *self, const tn_layout *shape, tn_axis_set axes,
                            const tn_tensor *output) {
  description *kernel = &self->kernel;
  tn_reduction_nests *nests = &self->nests;
  const tn_tensor *loads[TN_MAX_OPERANDS];
  int leader, count = tn_list_loads(&self->program, loads, &leader);
  bool has_positions = tn_finds_position(kernel->reduction);
  tn_list_reduction_of(nests, loads, count, shape, axes, output, has_positions);
  nests->reduced.operands = nests->kept.operands;
  if (has_positions) add_positions(&nests->reduced);
  for (int load = 0; load < count; load++)
    self->items[tn_reduced_operand(load)] = loads[load] ? tn_item_bytes(loads[load]->dtype) : 1;
  self->items[OUTPUT] = tn_item_bytes(output->dtype);

  kernel->input = self->program.instructions[self->program.length - 1].dtype;
  kernel->working = tn_reduction_dtype(kernel->reduction, kernel->input, output->dtype);
  kernel->output = output->dtype;
  kernel->leader = (uint8_t)leader;
  kernel->reads_partials = false;
  kernel->has_wide_index =
      tn_needs_wide_index(&nests->kept) || tn_needs_wide_index(&nests->reduced) || shape->count > 1 << 30;
  self->partial_bytes = has_positions ? 16 : tn_item_bytes(kernel->working) * (kernel->moment > TN_MOMENT_MEAN ? 4 : 1);
  return run_passes(gpu, self);
}

tensor_status tn_cuda_reduce_program(tn_reduction reduction, const tn_program *program, const tn_layout *shape,
                                     tn_axis_set axes, const tn_tensor *output) {
  plan self;
  self.program = *program;
  self.kernel.reduction = reduction;
  self.kernel.moment = 0;
  self.divisor = 1;
  tn_gpu *gpu = tn_enter(tn_device(output));
  return gpu ? tn_leave(gpu, reduce(gpu, &self, shape, axes, output)) : tn_failure();
}

tensor_status tn_cuda_reduce(tn_reduction reduction, const tn_tensor *input, tn_axis_set axes,
                             const tn_tensor *output) {
  tn_program program;
  tn_program_of_load(&program, input);
  return tn_cuda_reduce_program(reduction, &program, &input->layout, axes, output);
}

static tensor_status find_moment(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_moment_settings *with = call->settings;
  plan self;
  tn_program_of_load(&self.program, call->inputs[0]);
  self.kernel.reduction = TN_REDUCE_SUM;
  self.kernel.moment = (uint8_t)with->moment;
  self.divisor = with->divisor;
  return reduce(gpu, &self, &call->inputs[0]->layout, with->axes, call->outputs[0]);
}

const tn_cuda_kernel tn_cuda_moment = {NULL, find_moment};
