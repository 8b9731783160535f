#include "backends/cpu/attention/plan.h"

#include <stdatomic.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"

enum { WIDEST = 1024, HEADS = -3, TOKENS = -2, COLUMNS = -1 };

static int64_t size_of(const tn_tensor *x, int axis) { return x->layout.axes[x->layout.rank + axis].size; }

static int64_t step_of(const tn_tensor *x, int axis) {
  return tn_broadcast_stride(&x->layout, TENSOR_MAX_RANK, TENSOR_MAX_RANK + axis) * tn_item_bytes(x->dtype);
}

static bool is_shared(int index) {
  int input = index % TN_ATTENTION_GRADS;
  return input == TN_ATTENTION_KEY || input == TN_ATTENTION_VALUE;
}

void tn_attention_find_group(const tn_attention_plan *self, int64_t index, tn_attention_group *group) {
  const tn_tensor *key = self->operands[TN_ATTENTION_KEY];
  *group = self->first;
  for (int axis = HEADS; index; axis--) {
    int64_t position = index % size_of(key, axis);
    index /= size_of(key, axis);
    for (int i = 0; i < TN_ATTENTION_OPERANDS; i++) {
      if (!self->operands[i]) continue;
      int64_t apart = axis == HEADS && !is_shared(i) ? group->heads : 1;
      group->operands[i].data += position * apart * step_of(self->operands[i], axis);
    }
  }
}

typedef struct {
  const tn_tensor *mask;
  const char *last;
  tn_loops rows;  // from the last, since later queries tend to see more
  int64_t keys;
  _Atomic(int64_t) reach;
} mask_search;

static void search_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  mask_search *self = context;
  int64_t known = self->reach, reach = known;
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &self->rows, begin);
  for (int64_t row = begin; row < end && reach < self->keys; row++, tn_cursor_next(&cursor, &self->rows)) {
    reach = tn_attention_kernels()->mask_reach(self->last + cursor.offsets[0], self->mask->dtype, reach, self->keys);
  }
  while (known < reach && !atomic_compare_exchange_weak(&self->reach, &known, reach)) continue;
}

// The end of a cache is mostly masked, and should not count as work.
static int64_t reach_of_mask(const tn_tensor *mask, int64_t keys) {
  mask_search search;
  search.mask = mask, search.last = tn_data(mask), search.keys = keys;
  atomic_init(&search.reach, 0);
  tn_loops_start(&search.rows, 1);
  for (int axis = TOKENS; axis >= -mask->layout.rank; axis--) {
    if (!step_of(mask, axis)) continue;
    *tn_loops_add(&search.rows, size_of(mask, axis)) = -step_of(mask, axis);
    search.last += (size_of(mask, axis) - 1) * step_of(mask, axis);
  }
  int64_t count = tn_loops_count(&search.rows);
  tn_parallel_for(tn_workers_for(count * keys / 8), count, search_rows, &search);
  return search.reach;
}

// A pair that had one number would reach past its row.
static bool has_pairs(const tn_attention_group *group) {
  for (int i = TN_ATTENTION_QUERY; i <= TN_ATTENTION_GRAD; i++) {
    const bool is_factor = i <= TN_ATTENTION_VALUE || (i == TN_ATTENTION_GRAD && group->operands[i].data);
    if (is_factor && group->operands[i].dtype != TN_BF16) return false;
  }
  return (group->width | group->value_width) % 2 == 0 && tn_bfloat16_panel_kernels()->multiply;
}

void tn_attention_start(tn_attention_plan *self, const tn_fused_call *call) {
  const tn_tensor *query = self->operands[TN_ATTENTION_QUERY], *key = self->operands[TN_ATTENTION_KEY];
  tn_attention_group *group = &self->first;
  for (int i = 0; i < TN_ATTENTION_OPERANDS; i++) {
    const tn_tensor *x = self->operands[i];
    if (!x) continue;
    group->operands[i] = (tn_heads){tn_data(x), step_of(x, HEADS), step_of(x, TOKENS), step_of(x, COLUMNS), x->dtype};
  }
  group->heads = size_of(query, HEADS) / size_of(key, HEADS);
  group->queries = size_of(query, TOKENS);
  group->keys = size_of(key, TOKENS);
  group->width = size_of(key, COLUMNS);
  group->value_width = size_of(self->operands[TN_ATTENTION_VALUE], COLUMNS);
  group->pitch = tn_round_up(tn_larger(group->width, group->value_width), TN_WIDEST_LANES);
  group->settings = *(const tn_attention_settings *)call->settings;
  group->pairs = has_pairs(group) ? tn_bfloat16_panel_kernels() : NULL;

  self->kernels = tn_attention_kernels();
  self->groups = key->layout.count / (group->keys * group->width);
  self->strips = tn_divide_up(group->queries * group->heads, TN_STRIP_ROWS);
  self->reach = tn_larger(tn_smaller(group->keys, group->queries + group->settings.diagonal), 0);
  if (self->operands[TN_ATTENTION_MASK]) self->reach = reach_of_mask(self->operands[TN_ATTENTION_MASK], self->reach);
  self->workers = tn_workers_for(tn_saturating_multiply(query->layout.count, self->reach));
  self->scratch_floats = tn_attention_scratch_floats(group->pitch);
}

// Enough for the workers to get equal shares of a few tasks.
static int64_t parts_for(const tn_attention_plan *self, int64_t tasks, int64_t most) {
  int64_t parts = 1;
  while (parts < most && tasks * parts < 4L * self->workers && tasks * parts % self->workers) parts++;
  return parts;
}

tensor_status tn_attention_run(tn_attention_plan *self, int64_t tasks, int64_t most_parts, tn_task *run,
                               tn_task *merge) {
  self->parts = parts_for(self, tasks, most_parts);
  self->workers = (int)tn_smaller(self->workers, tasks * self->parts);
  int64_t sums = tn_saturating_multiply(self->parts > 1 ? tasks * self->parts : self->workers, self->part_floats);
  int64_t scratch = self->workers * self->scratch_floats;
  size_t bytes = (size_t)(scratch + tn_smaller(sums, TN_MAX_COUNT)) * sizeof(float);
  if (!(self->scratch = tn_allocate(bytes))) return TENSOR_ERROR_MEMORY;
  self->sums = self->scratch + scratch;
  tn_parallel_for(self->workers, tasks * self->parts, run, self);
  if (self->parts > 1) tn_parallel_for(tn_workers_for(sums / 2), tasks, merge, self);
  tn_free(self->scratch, bytes);
  return TENSOR_OK;
}

bool tn_attention_suits(const tn_fused_call *call) {
  const tn_tensor *query = call->inputs[TN_ATTENTION_QUERY], *value = call->inputs[TN_ATTENTION_VALUE];
  const tn_tensor *mask = call->inputs[TN_ATTENTION_MASK];
  for (int i = 0; i < TN_ATTENTION_INPUTS; i++) {
    const tn_tensor *x = call->inputs[i];
    if (x && size_of(x, COLUMNS) > 1 && step_of(x, COLUMNS) != tn_item_bytes(x->dtype)) return false;
  }
  if (mask && tn_is_half(mask->dtype)) return false;
  return tn_working_dtype(query->dtype) == TN_F32 && size_of(query, COLUMNS) <= WIDEST &&
         size_of(value, COLUMNS) <= WIDEST && (!mask || size_of(mask, COLUMNS) == size_of(value, TOKENS));
}
