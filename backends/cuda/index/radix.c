// Plans the passes of radix.cuh, from the keys' lowest byte to their highest.
#include "backends/cuda/index/sort.h"
#include "backends/cuda/runtime/allocator.h"
#include "core/base/arithmetic.h"

enum { DIGITS = 256, BLOCKS_PER_MULTIPROCESSOR = 12, SCANNED_ITEMS = 8, ALIGNMENT = 256 };
// A block adds up this many parts' counts itself, and a scan has room for that many.
enum { FEW_PARTS = 16, MOST_PARTS = SCANNED_ITEMS * TN_BLOCK_THREADS - 1 };
typedef enum __attribute__((packed)) { COUNTS, SCANS, MOVES } action;

extern const char tn_radix_source[];

typedef struct {
  uint8_t action, input, has_positions;
  tn_lines_form form;
} description;

static int items_for(tn_dtype dtype) { return tn_item_bytes(dtype) == 8 ? 8 : 16; }

static void write_source(const void *described, tn_string *source) {
  static const char *const actions[] = {"COUNTS", "SCANS", "MOVES"};
  const description *self = described;
  tn_print_lines_prelude(source, self->form);
  tn_print_ordering(source, self->input);
  tn_print(source, "constexpr int ITEMS = %d;\n#define HAS_POSITIONS %d\n#define %s\n%s",
           self->action == SCANS ? SCANNED_ITEMS : items_for(self->input), self->has_positions, actions[self->action],
           tn_radix_source);
}

typedef struct {
  const tn_sorting *sorting;
  int64_t lines, parts, part_length, passes;
  char *counts, *values[2], *positions[2];  // the passes but the last write to the two in turn
} plan;

static tensor_status launch(tn_gpu *gpu, description kernel, int64_t blocks, const tn_words *arguments) {
  return tn_launch_shaped(gpu, (tn_kernel){write_source, &kernel, sizeof kernel},
                          (tn_launch_shape){{blocks}, TN_BLOCK_THREADS, 0}, arguments->words,
                          (size_t)arguments->count * sizeof *arguments->words);
}

static tensor_status run_pass(tn_gpu *gpu, const plan *self, int64_t pass) {
  const tn_sorting *sorting = self->sorting;
  const bool is_last = pass == self->passes - 1, is_scanned = self->parts > FEW_PARTS;
  const int64_t item = tn_item_bytes(sorting->dtype), blocks = self->lines * self->parts;
  tn_lines lines = sorting->lines;
  if (pass) tn_lay_lines_in(&lines, TN_INPUT, self->values[(pass - 1) % 2], item, lines.length);
  if (!is_last) tn_lay_lines_in(&lines, TN_OUTPUT, self->values[pass % 2], item, lines.length);
  tn_words arguments = {
      6, {(intptr_t)self->counts, self->parts, self->part_length, is_scanned, 8 * pass, sorting->descending ? -1 : 0}};
  tn_add_address(&arguments, pass ? self->positions[(pass - 1) % 2] : NULL);
  tn_add_address(&arguments, is_last ? NULL : self->positions[pass % 2]);
  tn_add_word(&arguments, sorting->wanted);
  const tn_lines_form form = tn_add_lines(&arguments, &lines, 1);
  TN_TRY(launch(gpu, (description){COUNTS, sorting->dtype, false, form}, blocks, &arguments));
  if (is_scanned) {
    TN_TRY(launch(gpu, (description){SCANS, TN_U8, false, {1, false}}, self->lines * DIGITS,
                  &(tn_words){2, {(intptr_t)self->counts, self->parts}}));
  }
  return launch(gpu, (description){MOVES, sorting->dtype, !sorting->gives_values, form}, blocks, &arguments);
}

tensor_status tn_radix_sort(tn_gpu *gpu, const tn_sorting *sorting) {
  plan self = {
      .sorting = sorting, .lines = tn_loops_count(&sorting->lines.nest), .passes = tn_item_bytes(sorting->dtype)};
  const int64_t length = sorting->lines.length, count = self.lines * length;
  const int64_t most_parts = (int64_t)gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR / self.lines;
  self.part_length = tn_round_up(tn_divide_up(length, tn_larger(tn_smaller(most_parts, MOST_PARTS), 1)),
                                 (int64_t)items_for(sorting->dtype) * TN_BLOCK_THREADS);
  self.parts = tn_divide_up(length, self.part_length);

  const int64_t count_bytes = self.lines * (self.parts + 1) * DIGITS * 4, copies = tn_smaller(self.passes - 1, 2);
  const int64_t value_bytes = tn_round_up(count * tn_item_bytes(sorting->dtype), ALIGNMENT);
  const int64_t copy_bytes = value_bytes + (sorting->gives_values ? 0 : tn_round_up(count * 4, ALIGNMENT));
  const size_t bytes = (size_t)(count_bytes + copies * copy_bytes);
  if (!(self.counts = tn_take_block(gpu, bytes))) return tn_failure();
  for (int i = 0; i < copies; i++) {
    self.values[i] = self.counts + count_bytes + i * copy_bytes;
    self.positions[i] = self.values[i] + value_bytes;
  }
  tensor_status status = TENSOR_OK;
  for (int64_t pass = 0; pass < self.passes && status == TENSOR_OK; pass++) status = run_pass(gpu, &self, pass);
  tn_return_block(gpu, self.counts, bytes);
  return status;
}
