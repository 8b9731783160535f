// Plans the launches of scan.cuh and scan_packs.cuh. They follow from the layout alone, and no block waits for another,
// so a result has the same bits on any GPU.
#include "backends/cuda/map/packs.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/lines.h"
#include "backends/cuda/runtime/primitives.h"

extern const char tn_scan_packs_source[];

enum {
  ENOUGH_BANDS = 256,  // of lines, for blocks to walk whole: parts cost a second reading of the input
  BUSY_BLOCKS = 2048,
  FEWEST_STEPS = 2,      // of a part
  THREAD_ELEMENTS = 16,  // in each step over packs
  MOST_LINES = 4,        // of a thread
};

typedef struct {
  uint8_t reduction, input, working, output;
  uint8_t width, is_across;  // of packs, and 1 for tiles
  tn_lines_form form;
} description;

static int loads_of(const description *self) { return THREAD_ELEMENTS / (int)tn_larger(self->width, 4); }

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_lines_prelude(source, self->form);
  tn_print_reduction(source, self->reduction, self->input, self->working, self->output);
  if (self->width > 1) {
    tn_print(source, "constexpr int WIDTH = %d, LOADS = %d, IS_ACROSS = %d;\n", self->width, loads_of(self),
             self->is_across);
  }
  tn_print(source, "%s", self->width > 1 ? tn_scan_packs_source : tn_scan_source);
}

static void choose_packs(description *self, const tn_lines *lines) {
  const tn_loops *nest = &lines->nest;
  bool is_across = tn_goes_across(lines, TN_INPUT);
  int64_t width = tn_lowest_bit(is_across ? nest->loops[0].size | MOST_LINES : lines->length | 8);
  for (int side = TN_INPUT; side <= TN_OUTPUT; side++) {
    int64_t bits = (intptr_t)lines->starts[side] | tn_step_bits(nest, side, is_across ? 0 : -1);
    int64_t step = is_across ? nest->loops[0].steps[side] : lines->steps[side];
    int64_t item = tn_item_bytes(side == TN_INPUT ? self->input : self->output);
    width = tn_smaller(width, tn_widest_pack(step, item, bits | (is_across ? lines->steps[side] : 0)));
  }
  self->width = (uint8_t)(tn_loops_count(nest) * lines->length > TN_SMALL_WORK ? width : 1);
  self->is_across = is_across && self->width > 1;
}

// A block takes a band of lines, and walks along a part of them. With packs, the counts are of those.
typedef struct {
  int64_t count, length;
  int64_t step;  // how far a block goes at once
  int64_t bands, parts, part_length;
} division;

// A group grows while there are too few threads. Across lines, neighbours read a line of the cache.
static int64_t group_for(const description *self, const division *work) {
  int64_t wanted = tn_divide_up(work->length, loads_of(self));
  int64_t most = TN_BLOCK_THREADS / (self->is_across ? tn_power_of_two_for(work->count, 8) : 1);
  int64_t group = self->is_across ? 1 : tn_power_of_two_for(tn_larger(wanted, tn_smaller(work->length, 2)), TN_WARP);
  while (group < tn_smaller(most, wanted) && work->count * group < 2 * (int64_t)TN_BUSY_THREADS) group *= 2;
  return group;
}

static division divide(const description *kernel, const tn_lines *lines) {
  division self = {.count = tn_loops_count(&lines->nest), .length = lines->length};
  if (kernel->width > 1) {
    *(kernel->is_across ? &self.count : &self.length) /= kernel->width;
    int64_t group = group_for(kernel, &self);
    self.step = group * loads_of(kernel);
    self.bands = tn_divide_up(self.count, TN_BLOCK_THREADS / group);
  } else {
    bool goes_across = tn_goes_across(lines, TN_INPUT) || tn_goes_across(lines, TN_OUTPUT);
    self.step =
        tn_power_of_two_for(self.length, TN_TILE / (goes_across ? tn_power_of_two_for(self.count, TN_WARP) : 1));
    self.bands = tn_divide_up(self.count, TN_TILE / self.step);
  }
  int64_t steps = tn_divide_up(self.length, self.step);
  if (self.bands < ENOUGH_BANDS) steps = tn_larger(steps * self.bands / BUSY_BLOCKS, FEWEST_STEPS);
  self.part_length = steps * self.step;
  self.parts = tn_divide_up(self.length, self.part_length);
  return self;
}

static tn_lines_form add_packs(tn_words *arguments, const description *self, const tn_lines *lines, division work) {
  int group_bits = __builtin_ctzll((uint64_t)(work.step / loads_of(self)));
  tn_loops nest = lines->nest;
  if (self->is_across) tn_loops_block(&nest, 0, self->width);
  tn_add_word(arguments, work.count);
  tn_add_word(arguments, work.length);
  tn_add_word(arguments, group_bits);
  tn_add_word(arguments, self->is_across ? __builtin_ctz(TN_BLOCK_THREADS) - group_bits : 0);
  for (int side = TN_INPUT; side <= TN_OUTPUT; side++) tn_add_address(arguments, lines->starts[side]);
  for (int side = TN_INPUT; side <= TN_OUTPUT; side++)
    tn_add_word(arguments, lines->steps[side] * (self->is_across ? 1 : self->width));
  tn_add_loops(arguments, &nest, nest.depth);
  return (tn_lines_form){(uint8_t)nest.depth, tn_lines_need_wide_index(lines)};
}

static tensor_status launch(tn_gpu *gpu, description self, const tn_lines *lines, division work, char *totals,
                            bool finds_totals) {
  tn_words arguments = {4, {(intptr_t)totals, finds_totals, work.parts, work.part_length}};
  self.form = self.width > 1 ? add_packs(&arguments, &self, lines, work) : tn_add_lines(&arguments, lines, work.step);
  return tn_launch_all(gpu, (tn_kernel){write_source, &self, sizeof self}, work.bands * work.parts, &arguments);
}

static tensor_status scan(tn_gpu *gpu, description self, const tn_lines *lines) {
  choose_packs(&self, lines);
  division work = divide(&self, lines);
  if (work.parts == 1) return launch(gpu, self, lines, work, NULL, false);

  int64_t item = tn_item_bytes(self.working), count = tn_loops_count(&lines->nest);
  size_t bytes = (size_t)(count * work.parts * item);
  char *totals = tn_take_block(gpu, bytes);
  if (!totals) return tn_failure();
  tn_lines of_parts = {.nest = {.depth = 1, .operands = 2, .loops = {{.size = count}}}, .length = work.parts};
  for (int side = TN_INPUT; side <= TN_OUTPUT; side++) tn_lay_lines_in(&of_parts, side, totals, item, work.parts);
  description in_place = self;
  in_place.input = in_place.output = self.working;

  tensor_status status = launch(gpu, self, lines, work, totals, true);
  if (status == TENSOR_OK) status = scan(gpu, in_place, &of_parts);
  if (status == TENSOR_OK) status = launch(gpu, self, lines, work, totals, false);
  tn_return_block(gpu, totals, bytes);
  return status;
}

tensor_status tn_cuda_scan(tn_reduction reduction, const tn_tensor *input, int axis, const tn_tensor *output) {
  tn_lines lines;
  tn_list_lines(&lines, input, axis, output);
  description self = {
      .reduction = reduction, .input = input->dtype, .working = tn_scan_dtype(output->dtype), .output = output->dtype};
  tn_gpu *gpu = tn_enter(tn_device(output));
  return gpu ? tn_leave(gpu, scan(gpu, self, &lines)) : tn_failure();
}
