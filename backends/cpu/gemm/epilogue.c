#include "backends/cpu/gemm/epilogue.h"

#include <string.h>

#include "backends/cpu/runtime/primitives.h"
#include "core/tensor/composition.h"

// Adds loops to a view of c, unless they would be too many.
static bool add_axes(tn_layout *view, const tn_loops *loops, int operand, const tn_tensor *c) {
  if (view->rank + loops->depth > TENSOR_MAX_RANK) return false;
  for (const tn_loop *loop = loops->loops + loops->depth; loop-- > loops->loops;) {
    view->axes[view->rank++] = (tn_axis){loop->size, loop->steps[operand] / tn_item_bytes(c->dtype)};
  }
  return tn_layout_count(view) == TENSOR_OK;
}

static void start_view(tn_layout *view, const tn_tensor *c, const char *start) {
  view->rank = 0;
  view->offset = (start - c->storage->memory.data) / tn_item_bytes(c->dtype);
}

static bool suits_tiles(const tn_contraction *contraction) {
  const tn_tensor *c = contraction->tensors[TN_C];
  const tn_program *program = contraction->epilogue;
  tn_span span = tn_layout_span(&c->layout);
  tn_layout whole, composed;
  start_view(&whole, c, contraction->operands[TN_C].data);
  bool suits = span.end - span.begin == c->layout.count;
  for (int group = 0; suits && group < TN_GROUP_COUNT; group++) {
    suits = group == TN_K || add_axes(&whole, &contraction->groups[group], TN_C, c);
  }
  for (const tn_instruction *each = program->instructions; suits && each < program->instructions + program->length;
       each++) {
    suits = each->kind != TN_LOAD || tn_through_view(&c->layout, &whole, &each->tensor->layout, &composed);
  }
  return suits;
}

tn_epilogue *tn_take_epilogue(tn_epilogue *epilogue, tn_contraction *contraction) {
  if (!contraction->epilogue || !suits_tiles(contraction)) return NULL;
  *epilogue = (tn_epilogue){contraction->epilogue, contraction->tensors[TN_C], TENSOR_OK};
  contraction->epilogue = NULL;
  return epilogue;
}

tensor_status tn_end_epilogue(const tn_epilogue *epilogue) {
  return epilogue && epilogue->status != TENSOR_OK ? tn_fail(epilogue->status, "out of memory") : TENSOR_OK;
}

// The elements of a tensor that go with a view of c.
static const tn_tensor *part_of(tn_tensor *part, const tn_tensor *tensor, const tn_tensor *c, const tn_layout *view) {
  memset(part, 0, offsetof(tn_tensor, layout));
  part->storage = tensor->storage;
  part->dtype = tensor->dtype;
  tn_through_view(&c->layout, view, &tensor->layout, &part->layout);
  part->is_row_major = tn_layout_is_row_major(&part->layout);
  return part;
}

void tn_run_epilogue(tn_epilogue *epilogue, const tn_loops *tile, const char *start) {
  const tn_tensor *c = epilogue->c;
  tn_layout view;
  start_view(&view, c, start);
  add_axes(&view, tile, 0, c);
  tn_tensor parts[TN_MAX_OPERANDS], *next = parts;
  tn_program program = *epilogue->program;
  for (tn_instruction *each = program.instructions; each < program.instructions + program.length; each++) {
    if (each->kind == TN_LOAD) each->tensor = part_of(next++, each->tensor, c, &view);
  }
  tensor_status status = tn_cpu_map(&program, part_of(next, c, c, &view));
  if (status != TENSOR_OK) epilogue->status = status;
}
