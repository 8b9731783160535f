#include "backends/cuda/runtime/rows.h"

#include <string.h>

#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"

enum {
  PACK_BYTES = 16,
  USUAL_DEPTH = 3,
  SMALL_PACKS = 4,
  STRAY_THREADS = 16,  // enough for the elements before and after a ragged row's packs
  ACROSS_PACKS = 16,
  ACROSS_THREADS = 16,
  FEWEST_ACROSS = 8,
  FEWEST_STAGED = 1 << 17,                               // elements
  MOST_COLUMNS = 65535 * ACROSS_THREADS * ACROSS_PACKS,  // so that the shortest chunks fit the second axis of a grid
};

static int64_t item_of(const tn_rows *rows, int operand) { return tn_item_bytes(rows->operands[operand]->dtype); }

bool tn_rows_suit(const tn_tensor *x, int axis) {
  const tn_axis row = x->layout.axes[x->layout.rank + axis];
  const int64_t of_a_block = row.size * (row.stride == 1 ? 1 : TN_WARP);
  return row.size <= MOST_COLUMNS && (of_a_block <= 1 << 18 || x->layout.count / of_a_block >= 32);
}

void tn_list_rows(tn_rows *rows, const tn_tensor *const operands[TN_ROW_OPERANDS], int axis) {
  const tn_layout *shape = &operands[0]->layout;
  tn_loops_start(&rows->nest, TN_ROW_OPERANDS);
  for (int each = shape->rank; each--;) {
    const bool is_columns = each == shape->rank + axis;
    int64_t *steps = is_columns ? rows->steps : tn_loops_add(&rows->nest, shape->axes[each].size);
    for (int i = 0; i < TN_ROW_OPERANDS; i++) {
      const tn_tensor *x = operands[i];
      steps[i] = x ? tn_broadcast_stride(&x->layout, shape->rank, each) * tn_item_bytes(x->dtype) : 0;
    }
  }
  for (int i = 0; i < TN_ROW_OPERANDS; i++) {
    rows->operands[i] = operands[i];
    rows->starts[i] = operands[i] ? tn_data(operands[i]) : NULL;
    rows->staged[i] = NULL;
  }
  tn_loops_sort(&rows->nest, 0);
  tn_loops_merge(&rows->nest);
  tn_loops_pad(&rows->nest, 1);
  rows->count = tn_loops_count(&rows->nest);
  rows->columns = shape->axes[shape->rank + axis].size;
}

// ---- Staging ----

static size_t bytes_of(const tn_rows *rows, int operand) {
  return (size_t)(rows->count * rows->columns * item_of(rows, operand));
}

tensor_status tn_stage_rows(tn_gpu *gpu, tn_rows *rows, int operand) {
  const int64_t item = item_of(rows, operand);
  if (rows->steps[operand] == item || rows->columns == 1 || rows->count * rows->columns < FEWEST_STAGED) {
    return TENSOR_OK;
  }
  char *block = rows->staged[operand] = tn_take_block(gpu, bytes_of(rows, operand));
  if (!block) return tn_failure();
  tn_loops copy;
  tn_loops_start(&copy, 2);
  tn_loops_add(&copy, rows->columns)[1] = rows->steps[operand];
  for (const tn_loop *loop = rows->nest.loops; loop < rows->nest.loops + rows->nest.depth; loop++) {
    tn_loops_add(&copy, loop->size)[1] = loop->steps[operand];
  }
  tn_lay_densely(&copy, 0, item);
  tn_program program;
  tn_program_of_load(&program, rows->operands[operand]);
  TN_TRY(tn_map_loops(gpu, &program, &copy, (char *[TN_MAX_OPERANDS]){block, rows->starts[operand]}));
  rows->starts[operand] = block;
  rows->steps[operand] = item;
  tn_lay_densely(&rows->nest, operand, item * rows->columns);
  return TENSOR_OK;
}

tensor_status tn_unstage_rows(tn_gpu *gpu, const tn_rows *rows, tensor_status status) {
  for (int i = 0; i < TN_ROW_OPERANDS; i++) {
    if (rows->staged[i]) tn_return_block(gpu, rows->staged[i], bytes_of(rows, i));
  }
  return status;
}

// ---- The form ----

// Small work has one form, since each costs a compilation.
static bool is_small(const tn_rows *rows) {
  return rows->count * rows->columns <= TN_SMALL_WORK && rows->columns <= (int64_t)TN_WARP * SMALL_PACKS;
}

// Whether each of an operand's rows starts as far into a pack as that of `model`, or with none at the start of one.
static bool lies_like(const tn_rows *rows, int operand, int model) {
  int64_t difference = (intptr_t)rows->starts[operand] - (model < 0 ? 0 : (intptr_t)rows->starts[model]);
  for (const tn_loop *loop = rows->nest.loops; loop < rows->nest.loops + rows->nest.depth; loop++) {
    difference |= loop->steps[operand] - (model < 0 ? 0 : loop->steps[model]);
  }
  return difference % PACK_BYTES == 0 && rows->steps[operand] == item_of(rows, operand);
}

static bool all_lie_like(const tn_rows *rows, int count, int model) {
  for (int i = 0; i < count; i++) {
    if (rows->operands[i] && !lies_like(rows, i, model)) return false;
  }
  return true;
}

void tn_pack_rows(tn_rows *rows, int count, bool any_layout) {
  tn_rows_form *form = memset(&rows->form, 0, sizeof rows->form);
  const int64_t pack = PACK_BYTES / item_of(rows, 0);
  const tn_loop *inner = rows->nest.loops;
  form->pack = 1;
  if (is_small(rows)) return;
  if (rows->columns % pack == 0 && all_lie_like(rows, count, -1)) {
    form->pack = (uint8_t)pack;
  } else if (any_layout && rows->columns >= STRAY_THREADS * pack && all_lie_like(rows, count, 0)) {
    form->pack = (uint8_t)pack;
    form->is_ragged = true;
  } else if (any_layout) {
    form->is_across = inner->size >= FEWEST_ACROSS && tn_magnitude(inner->steps[0]) < tn_magnitude(rows->steps[0]);
  }
}

// The rule is the fewest threads that leave none more than its packs. But neighbours should fill whole sectors.
void tn_share_rows(tn_rows *rows, tn_row_limits limits) {
  tn_rows_form *form = &rows->form;
  const int64_t packs = rows->columns / form->pack;
  int64_t fewest = form->is_ragged ? STRAY_THREADS : tn_power_of_two_for(tn_divide_up(packs, 2), 4);
  if (form->pack == 1) limits.packs *= 2;
  if (form->is_across) fewest = 1, limits.packs = ACROSS_PACKS, limits.threads = ACROSS_THREADS;
  int64_t threads = tn_larger(tn_power_of_two_for(tn_divide_up(packs, limits.packs), limits.threads), fewest);
  int64_t held = tn_smaller(tn_divide_up(packs, threads), limits.packs);
  if (form->pack == 1) held = tn_power_of_two_for(held, limits.packs);
  if (is_small(rows)) threads = TN_WARP, held = SMALL_PACKS;
  form->threads = (uint16_t)threads;
  form->packs = (uint8_t)held;
  form->is_wide = packs > threads * held;
  if (form->is_across) threads = tn_larger(threads, 4) * TN_WARP;
  form->block = (uint16_t)(limits.block ? tn_larger(threads, limits.block) : threads > TN_WARP ? threads : 4 * TN_WARP);
}

int64_t tn_row_blocks(const tn_rows *rows) { return tn_divide_up(rows->count, rows->form.block / rows->form.threads); }

int64_t tn_row_chunks(const tn_rows *rows) {
  return tn_divide_up(rows->columns / rows->form.pack, (int64_t)rows->form.threads * rows->form.packs);
}

// ---- Launching ----

typedef struct {
  const char *source, *selector, *flag_names[3];
  tn_rows_form form;
  uint8_t flags[3], dtypes[TN_ROW_OPERANDS], present, depth, has_wide_index;
} description;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  const tn_rows_form *form = &self->form;
  tn_print_prelude(source, self->has_wide_index);
  tn_print(source, "constexpr int N = %d, PACKS = %d, THREADS = %d, BLOCK = %d, DEPTH = %d, PRESENT = %d;\n",
           form->pack, form->packs, form->threads, form->block, self->depth, self->present);
  tn_print(source, "constexpr bool IS_WIDE = %d, IS_RAGGED = %d, IS_ACROSS = %d;\n", form->is_wide, form->is_ragged,
           form->is_across);
  for (int i = 0; i < 3 && self->flag_names[i]; i++) {
    tn_print(source, "constexpr bool %s = %d;\n", self->flag_names[i], self->flags[i]);
  }
  for (int i = 0; i < TN_ROW_OPERANDS; i++)
    tn_print(source, "#define OPERAND_%d %s\n", i, tn_suffixes[self->dtypes[i]]);
  tn_print(source, "#define %s\n%s", self->selector, self->source);
}

tensor_status tn_launch_rows(tn_gpu *gpu, const tn_rows *rows, const tn_row_kernel *kernel, tn_words *arguments) {
  description self;
  memset(&self, 0, sizeof self);
  self.source = kernel->source;
  self.selector = kernel->selector;
  memcpy(&self.form, &rows->form, sizeof self.form);
  self.form.is_wide &= !kernel->splits_rows;
  for (int i = 0; i < 3; i++) self.flag_names[i] = kernel->flags[i].name, self.flags[i] = kernel->flags[i].value != 0;
  for (int i = 0; i < TN_ROW_OPERANDS; i++) {
    self.dtypes[i] = rows->operands[i] ? rows->operands[i]->dtype : TN_F32;
    self.present |= (rows->operands[i] != NULL) << i;
    tn_add_address(arguments, rows->starts[i]);
    tn_add_word(arguments, rows->steps[i]);
  }
  self.depth = (uint8_t)(rows->nest.depth == 1 && !is_small(rows) ? 1 : tn_larger(rows->nest.depth, USUAL_DEPTH));
  self.has_wide_index = tn_needs_wide_index(&rows->nest);
  tn_add_word(arguments, rows->count);
  tn_add_word(arguments, rows->columns);
  tn_add_loops(arguments, &rows->nest, self.depth);
  tn_launch_shape shape = {{kernel->blocks ?: tn_row_blocks(rows), kernel->splits_rows ? tn_row_chunks(rows) : 1},
                           .threads = rows->form.block};
  return tn_launch_shaped(gpu, (tn_kernel){write_source, &self, sizeof self}, shape, arguments->words,
                          (size_t)arguments->count * sizeof *arguments->words);
}
