// Gather and scatter. The coordinates are checked first, so a bad one changes nothing.
#include <inttypes.h>

#include "backends/cpu/runtime/kernels.h"
#include "backends/cpu/runtime/primitives.h"
#include "backends/cpu/runtime/short_copy.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/kernels/positions.h"
#include "core/table/kernels.h"
#include "core/tensor/nests.h"

enum { DENSE, TABLE, OFFSETS };
enum { COST = 4, SHORT_ROW_BYTES = 64, PREFETCHED_ROWS = 4, PREFETCHED_BYTES = 512 };

// ---- Offsets ----

// How a number chooses a place in the table. Offsets need no more than a step of 1.
typedef struct {
  int64_t size, step;
  uint64_t last;
} choice;

// Lent memory may change after it is checked, so this keeps to the table whatever the position.
static inline int64_t offset_of(choice by, const char *number) {
  uint64_t position = *(const uint64_t *)number;
  if (__builtin_expect(position > by.last, false)) position = position + by.size <= by.last ? position + by.size : 0;
  return (int64_t)position * by.step;
}

typedef struct {
  const uint64_t *positions;
  uint64_t size;
  _Atomic(bool) has_stray;
} range_check;

static void check_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  range_check *self = context;
  typedef uint64_t pair __attribute__((vector_size(16), aligned(8)));
  const uint64_t *positions = self->positions + begin, size = self->size;
  const int64_t count = end - begin;
#define MARGINS(position) (((position) + size) | (size - 1 - (position)))  // of which one is negative, out of range
  pair signs = {MARGINS(positions[count - 1])};
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < count / 2; i++) signs |= MARGINS(((const pair *)positions)[i]);
#undef MARGINS
  if ((int64_t)(signs[0] | signs[1]) < 0) self->has_stray = true;
}

// Positions along one axis can serve as they lie, once they are known to be in range.
static bool can_choose_directly(const tn_tensor *table, const tn_tensor *coordinates) {
  if (coordinates->layout.axes[0].size != 1 || !coordinates->is_row_major) return false;
  range_check check = {(const uint64_t *)tn_data(coordinates), table->layout.axes[0].size, false};
  const int64_t count = coordinates->layout.count;
  tn_parallel_for(tn_workers_for(tn_saturating_multiply(count, COST)), count, check_range, &check);
  return !check.has_stray;
}

// Adds the bytes to the positions of one coordinate, which start at `positions`.
static tensor_status add_offsets(int64_t *offsets, const tn_loops *nest, const char *positions, tn_axis axis,
                                 int64_t item) {
  int64_t length = nest->loops[0].size, step = nest->loops[0].steps[0];
  tn_loops rows = *nest;
  tn_loops_block(&rows, 0, length);
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &rows, 0);
  for (int64_t left = tn_loops_count(&rows); left--; offsets += length, tn_cursor_next(&cursor, &rows)) {
    for (int64_t i = 0; i < length; i++) {
      int64_t given = *(const int64_t *)(positions + cursor.offsets[0] + i * step),
              position = given + (given < 0 ? axis.size : 0);
      if ((uint64_t)position >= (uint64_t)axis.size) {
        if (tn_meaning_of_position(given)) return tn_fail(TENSOR_ERROR_ARGUMENT, "%s", tn_meaning_of_position(given));
        return tn_fail(TENSOR_ERROR_INDEX, "position %" PRId64 " is out of range for an axis of size %" PRId64, given,
                       axis.size);
      }
      offsets[i] += position * axis.stride * item;
    }
  }
  return TENSOR_OK;
}

// A row-major tensor of the bytes from the table's start to each choice. Where the coordinates repeat, it has size 1.
static tn_tensor *offsets_for(const tn_tensor *table, const tn_tensor *coordinates) {
  tn_layout layout;
  tn_layout_without_first(&layout, &coordinates->layout, 1);
  tn_loops nest;
  tn_loops_start(&nest, 1);
  for (tn_axis *axis = layout.axes + layout.rank; axis-- > layout.axes;) {
    if (axis->stride == 0) axis->size = 1;
    *tn_loops_add(&nest, axis->size) = axis->stride * tn_item_bytes(TN_I64);
  }
  tn_loops_merge(&nest);
  tn_loops_pad(&nest, 1);
  (void)tn_layout_row_major(&layout);
  tn_tensor *offsets = tn_tensor_on_host(&layout, TN_I64);
  if (!offsets) return NULL;
  int64_t *items = memset(tn_data(offsets), 0, (size_t)layout.count * sizeof(int64_t));
  for (int axis = 0; axis < coordinates->layout.axes[0].size; axis++) {
    const char *positions = tn_data(coordinates) + axis * coordinates->layout.axes[0].stride * tn_item_bytes(TN_I64);
    if (add_offsets(items, &nest, positions, table->layout.axes[axis], tn_item_bytes(table->dtype)) == TENSOR_OK)
      continue;
    tn_release(offsets);
    return NULL;
  }
  return offsets;
}

// ---- Moving elements ----

// Runs two loops, the inner first, from the operands' addresses in `at`.
typedef void kernel(char *const *at, const tn_loop *loops, choice by);

#define DEFINE_KERNEL(name, item, statement)                                                                           \
  static void name(char *const *at, const tn_loop *loops, choice by) {                                                 \
    const tn_loop inner = loops[0], outer = loops[1];                                                                  \
    const bool is_plain = inner.steps[DENSE] == sizeof(item) && !inner.steps[TABLE] && inner.steps[OFFSETS] == 8;      \
    const int64_t plain_count = is_plain ? inner.size : 0;                                                             \
    for (int64_t row = 0; row < outer.size; row++) {                                                                   \
      char *dense = at[DENSE] + row * outer.steps[DENSE], *table = at[TABLE] + row * outer.steps[TABLE];               \
      const char *offset = at[OFFSETS] + row * outer.steps[OFFSETS];                                                   \
      _Pragma("GCC unroll 4") for (int64_t i = 0; i < plain_count; i++) {                                              \
        __typeof__(item) *own = (__typeof__(own))dense + i, *chosen = (void *)(table + offset_of(by, offset + 8 * i)); \
        statement;                                                                                                     \
      }                                                                                                                \
      for (int64_t left = inner.size - plain_count; left--;) {                                                         \
        __typeof__(item) *own = (void *)dense, *chosen = (void *)(table + offset_of(by, offset));                      \
        statement;                                                                                                     \
        dense += inner.steps[DENSE], table += inner.steps[TABLE], offset += inner.steps[OFFSETS];                      \
      }                                                                                                                \
    }                                                                                                                  \
  }

#define DEFINE_MOVES(bytes)                                   \
  typedef struct {                                            \
    char item[bytes];                                         \
  } item_##bytes;                                             \
  DEFINE_KERNEL(gather_##bytes, item_##bytes, *own = *chosen) \
  DEFINE_KERNEL(scatter_##bytes, item_##bytes, *chosen = *own)
DEFINE_MOVES(1)
DEFINE_MOVES(2)
DEFINE_MOVES(4)
DEFINE_MOVES(8)
DEFINE_MOVES(16)
#define BY_ITEM_BYTES(name) {[1] = name##_1, [2] = name##_2, [4] = name##_4, [8] = name##_8, [16] = name##_16}

#define DEFINE_ADDITION(suffix, item) DEFINE_KERNEL(add_##suffix, item, *chosen = tn_add_##suffix(*chosen, *own))
DEFINE_ADDITION(bool, uint8_t)
DEFINE_ADDITION(u8, uint8_t)
DEFINE_ADDITION(u16, uint16_t)
DEFINE_ADDITION(u32, uint32_t)
DEFINE_ADDITION(u64, uint64_t)
DEFINE_ADDITION(f32, float)
DEFINE_ADDITION(f64, double)
DEFINE_ADDITION(c64, tn_c64)
DEFINE_ADDITION(c128, tn_c128)

typedef struct {
  kernel *by_elements;
  tn_map_kernel *add;  // for whole rows, or NULL to copy them
  bool gathers;
  choice by;
  int64_t item;
  tn_loops nest;
  int split;      // the loop that threads share
  int64_t share;  // and how much of it each takes: finer shares would cut a scatter's rows to pieces
  char *starts[3];
} plan;

static void move_rows(const plan *self, char *const *at, const tn_loop *loops) {
  const tn_loop rows = loops[1];
  const choice by = self->by;
  const bool gathers = self->gathers;
  tn_map_kernel *add = self->add;
  const int64_t bytes = loops[0].size * self->item, prefetched = bytes < SHORT_ROW_BYTES ? 0 : PREFETCHED_BYTES;
  char *dense = at[DENSE], *table = at[TABLE], *numbers = at[OFFSETS];
#define CHOSEN(row) (table + (row) * rows.steps[TABLE] + offset_of(by, numbers + (row) * rows.steps[OFFSETS]))
  for (int64_t row = 0; row < rows.size; row++, dense += rows.steps[DENSE]) {
    for (int64_t line = 0; line < tn_smaller(bytes, prefetched); line += TN_CACHE_LINE) {
      __builtin_prefetch(CHOSEN(tn_smaller(row + PREFETCHED_ROWS, rows.size - 1)) + line);
    }
    char *chosen = CHOSEN(row);
    if (add) {
      add(loops[0].size, chosen, chosen, dense, NULL);
    } else {
      tn_copy_bytes(gathers ? dense : chosen, gathers ? chosen : dense, bytes);
    }
  }
#undef CHOSEN
}

static void move_shares(void *context, int64_t first_share, int64_t end_share, int worker) {
  (void)worker;
  const plan *self = context;
  tn_loops nest;
  tn_loops_start(&nest, self->nest.operands);
  memcpy(nest.loops, self->nest.loops, (size_t)(nest.depth = self->nest.depth) * sizeof *nest.loops);
  int64_t begin = first_share * self->share;
  nest.loops[self->split].size = tn_smaller(end_share * self->share, nest.loops[self->split].size) - begin;
  const tn_loop inner[] = {nest.loops[0], nest.loops[1]};
  bool has_rows = inner->steps[OFFSETS] == 0 && inner->steps[DENSE] == self->item &&
                  inner->steps[TABLE] == self->item && inner->size * self->item >= (self->add ? SHORT_ROW_BYTES : 2);
  nest.loops[0].size = nest.loops[1].size = 1;
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &nest, 0);
  for (int64_t left = tn_loops_count(&nest); left--; tn_cursor_next(&cursor, &nest)) {
    char *at[3];
    for (int each = DENSE; each <= OFFSETS; each++) {
      at[each] = self->starts[each] + begin * nest.loops[self->split].steps[each] + cursor.offsets[each];
    }
    has_rows ? move_rows(self, at, inner) : self->by_elements(at, inner, self->by);
  }
}

// Threads share the outermost loop that is long enough, or else the longest. For a scatter it has to be one that moves
// through the table, so that no two write to one element and the order of each element's values stays.
static int loop_to_split(const plan *self, int workers) {
  int best = -1;
  for (int level = self->nest.depth; level-- && (best < 0 || self->nest.loops[best].size < 4 * (int64_t)workers);) {
    const tn_loop *loop = &self->nest.loops[level];
    if ((self->gathers || loop->steps[TABLE]) && (best < 0 || loop->size > self->nest.loops[best].size)) best = level;
  }
  return best;
}

static tensor_status move(plan *self, const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *dense) {
  const tn_axis first = table->layout.axes[0];
  self->item = tn_item_bytes(table->dtype);
  self->by = (choice){first.size, first.stride * self->item, first.size - 1};
  tn_tensor *offsets = NULL;
  tn_layout chooser;
  tn_layout_without_first(&chooser, &coordinates->layout, 1);
  if (!can_choose_directly(table, coordinates)) {
    if (!(offsets = offsets_for(table, coordinates))) return tn_failure();
    self->by = (choice){0, 1, UINT64_MAX};
  }
  tn_list_selection(&self->nest, dense, table, (int)coordinates->layout.axes[0].size,
                    offsets ? &offsets->layout : &chooser);
  self->starts[DENSE] = tn_data(dense);
  self->starts[TABLE] = tn_data(table);
  self->starts[OFFSETS] = tn_data(offsets ?: coordinates);
  int workers = tn_workers_for(tn_saturating_multiply(dense->layout.count, COST)), split = loop_to_split(self, workers);
  self->split = (int)tn_larger(split, 0);
  int64_t size = self->nest.loops[self->split].size;
  self->share = split < 0 ? size : tn_divide_up(size, workers);
  tn_parallel_for(workers, tn_divide_up(size, self->share), move_shares, self);
  tn_release(offsets);
  return TENSOR_OK;
}

tensor_status tn_cpu_gather(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *output) {
  static kernel *const kernels[] = BY_ITEM_BYTES(gather);
  plan self;
  self.by_elements = kernels[tn_item_bytes(table->dtype)];
  self.add = NULL;
  self.gathers = true;
  return move(&self, table, coordinates, output);
}

tensor_status tn_cpu_scatter(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *values,
                             bool accumulates) {
  static kernel *const writes[] = BY_ITEM_BYTES(scatter);
  static kernel *const additions[TN_DTYPE_COUNT] = {
      [TN_BOOL] = add_bool, [TN_I8] = add_u8,   [TN_U8] = add_u8,     [TN_I16] = add_u16, [TN_U16] = add_u16,
      [TN_I32] = add_u32,   [TN_U32] = add_u32, [TN_I64] = add_u64,   [TN_U64] = add_u64, [TN_F32] = add_f32,
      [TN_F64] = add_f64,   [TN_C64] = add_c64, [TN_C128] = add_c128,
  };
  plan self;
  self.by_elements = accumulates ? additions[table->dtype] : writes[tn_item_bytes(table->dtype)];
  self.add = accumulates ? tn_kernels()->ops[TN_OP_ID_ADD][table->dtype] : NULL;
  self.gathers = false;
  return move(&self, table, coordinates, values);
}
