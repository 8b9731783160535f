// Plans the passes of merge.cuh. Each keeps only the entries that can still be among those wanted.
#include "backends/cuda/index/sort.h"
#include "backends/cuda/runtime/allocator.h"
#include "core/base/arithmetic.h"

// Runs this short are sorted again by the tile, which leaves fewer of them than merging in pairs would.
enum { SHORT_RUN = TN_TILE / 4 };

extern const char tn_merge_source[];

typedef struct {
  uint8_t merges, input, is_narrow;
  tn_lines_form form;
} description;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_lines_prelude(source, self->form);
  self->merges ? tn_print(source, "#define MERGES\n") : tn_print_ordering(source, self->input);
  tn_print(source, "%s%s", self->is_narrow ? "#define NARROW\n" : "", tn_merge_source);
}

typedef struct {
  const tn_sorting *sorting;
  tn_lines lines;  // from what the last pass left, to the positions
  int64_t run;     // the length of the sorted runs that it left, or 0 for elements
  char *entries;   // which hold them, or NULL before the first pass and after the last
  size_t bytes;
} progress;

static tensor_status run_pass(tn_gpu *gpu, progress *self) {
  tn_lines lines = self->lines;
  const tn_sorting *sorting = self->sorting;
  const int64_t entry_bytes = tn_entry_bytes(sorting);
  description kernel = {.merges = self->run > SHORT_RUN, .is_narrow = sorting->is_narrow};
  if (!kernel.merges) kernel.input = sorting->dtype;
  int64_t span = kernel.merges ? 2 * self->run : TN_TILE, spans = tn_divide_up(lines.length, span);
  int64_t count = tn_loops_count(&lines.nest), kept = tn_smaller(span, sorting->wanted);
  int64_t width = tn_power_of_two_for(lines.length, TN_TILE);
  tn_words arguments = {
      7, {self->run > 0, spans > 1, sorting->gives_values, span, spans, kept, sorting->descending ? -1 : 0}};

  self->run = kept;
  self->entries = NULL;
  if (spans > 1) {
    int64_t left = self->lines.length = lines.length / span * kept + tn_smaller(lines.length % span, kept);
    self->bytes = (size_t)(count * left * entry_bytes);
    if (!(self->entries = tn_take_block(gpu, self->bytes))) return tn_failure();
    tn_lay_lines_in(&lines, TN_OUTPUT, self->entries, entry_bytes, left);
    tn_lay_lines_in(&self->lines, TN_INPUT, self->entries, entry_bytes, left);
  }
  kernel.form = tn_add_lines(&arguments, &lines, width);
  int64_t blocks = kernel.merges ? count * tn_divide_up(kept, TN_TILE) : tn_divide_up(count, TN_TILE / width);
  return tn_launch(gpu, (tn_kernel){write_source, &kernel, sizeof kernel}, spans * blocks, &arguments);
}

tensor_status tn_merge_sort(tn_gpu *gpu, const tn_sorting *sorting) {
  progress self = {.sorting = sorting, .lines = sorting->lines, .run = sorting->has_entries};
  tensor_status status;
  do {
    char *read = self.entries;
    size_t read_bytes = self.bytes;
    status = run_pass(gpu, &self);
    tn_return_block(gpu, read, read_bytes);
  } while (status == TENSOR_OK && self.entries);
  tn_return_block(gpu, self.entries, self.bytes);
  return status;
}
