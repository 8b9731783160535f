// The first k of a long line, with one read of it. The line is split into groups, whose leaders are their first
// entries in sorted order. The first k entries all belong to the groups of the first k leaders, so only the leaders,
// and then those groups, have to be put in order.
#include "backends/cuda/index/sort.h"
#include "backends/cuda/runtime/allocator.h"
#include "core/base/arithmetic.h"

enum { LARGEST_GROUP = 64, SECTOR_ITEMS = 8 };

extern const char tn_topk_source[];

typedef struct {
  uint8_t lists_members, input, is_narrow;
  tn_lines_form form;
} description;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_lines_prelude(source, self->form);
  tn_print_ordering(source, self->input);
  tn_print(source, "#define %s\n%s%s", self->lists_members ? "MEMBERS" : "LEADERS",
           self->is_narrow ? "#define NARROW\n" : "", tn_topk_source);
}

typedef struct {
  const tn_sorting *sorting;
  int64_t groups, group_size;
  char *entries, *chosen;
} plan;

// Lists `length` entries of each line, and then finds the first positions among them.
static tensor_status run_round(tn_gpu *gpu, const plan *self, bool lists_members, int64_t length) {
  tn_sorting among = *self->sorting;
  tn_lines lines = among.lines;
  tn_lay_lines_in(&lines, TN_OUTPUT, self->entries, tn_entry_bytes(&among), length);
  tn_words arguments = {
      5, {self->groups, self->group_size, among.wanted, among.descending ? -1 : 0, (intptr_t)self->chosen}};
  const description kernel = {lists_members, among.dtype, among.is_narrow, tn_add_lines(&arguments, &lines, 1)};
  TN_TRY(tn_launch(gpu, (tn_kernel){write_source, &kernel, sizeof kernel},
                   tn_divide_up(tn_loops_count(&lines.nest) * length, TN_BLOCK_THREADS), &arguments));
  among.has_entries = true;
  among.lines.length = length;
  tn_lay_lines_in(&among.lines, TN_INPUT, self->entries, tn_entry_bytes(&among), length);
  if (!lists_members) tn_lay_lines_in(&among.lines, TN_OUTPUT, self->chosen, sizeof(int64_t), among.wanted);
  return tn_merge_sort(gpu, &among);
}

// It makes the leaders about as many as the members, but keeps those within a tile where that costs little.
static int64_t group_size_for(int64_t length, int64_t wanted) {
  int64_t size = 1;
  while (size < LARGEST_GROUP && (size + 1) * (size + 1) * wanted <= length) size++;
  return 2 * (TN_TILE / wanted) >= size ? tn_smaller(size, TN_TILE / wanted) : size;
}

tensor_status tn_topk_by_groups(tn_gpu *gpu, const tn_sorting *sorting) {
  const int64_t length = sorting->lines.length, lines = tn_loops_count(&sorting->lines.nest), wanted = sorting->wanted;
  plan self = {.sorting = sorting,
               .groups = tn_round_up(tn_divide_up(length, group_size_for(length, wanted)), SECTOR_ITEMS)};
  self.group_size = tn_divide_up(length, self.groups);
  const int64_t members = self.group_size * wanted;
  const int64_t entry_bytes = lines * tn_larger(self.groups, members) * tn_entry_bytes(sorting);
  const size_t bytes = (size_t)entry_bytes + (size_t)(lines * wanted) * sizeof(int64_t);
  if (!(self.entries = tn_take_block(gpu, bytes))) return tn_failure();
  self.chosen = self.entries + entry_bytes;
  const tensor_status status = run_round(gpu, &self, false, self.groups) ?: run_round(gpu, &self, true, members);
  tn_return_block(gpu, self.entries, bytes);
  return status;
}
