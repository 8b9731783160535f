#include "backends/cuda/gemm/epilogue.h"

#include "core/table/ids.h"

bool tn_step_along(const tn_tensor *load, const tn_tensor *c, const tn_loop *loop, int64_t *step) {
  const tn_layout *own = &load->layout, *whole = &c->layout;
  int64_t stride = loop->steps[TN_C] / tn_item_bytes(c->dtype);
  *step = 0;
  for (int64_t covered = 1; covered < loop->size;) {
    int axis = whole->rank - 1;
    while (axis >= 0 && (whole->axes[axis].size == 1 || whole->axes[axis].stride != covered * stride)) axis--;
    if (axis < 0) return false;
    int in_load = axis - (whole->rank - own->rank);
    bool stands_still = in_load < 0 || own->axes[in_load].size == 1;
    int64_t bytes = stands_still ? 0 : own->axes[in_load].stride * tn_item_bytes(load->dtype);
    if (covered == 1) *step = bytes;
    if (bytes != covered * *step || loop->size % (covered *= whole->axes[axis].size)) return false;
  }
  return true;
}

typedef struct {
  const tn_program *program;
  const tn_tensor *c, **addends;
  int count;
  bool has_c;
} sum;

// Half floats are widened for each addition, and rounded after it.
static bool add_terms(sum *self, int index) {
  const tn_instruction *each = &self->program->instructions[index];
  if (each->dtype != self->c->dtype && each->dtype != tn_working_dtype(self->c->dtype)) return false;
  if (each->kind == TN_CAST) return add_terms(self, each->operands[0]);
  if (each->kind == TN_COMPUTE) {
    return each->op == TN_OP_ID_ADD && add_terms(self, each->operands[0]) && add_terms(self, each->operands[1]);
  }
  if (each->kind != TN_LOAD || each->dtype != self->c->dtype) return false;
  if (tn_data(each->tensor) == tn_data(self->c)) return !self->has_c && (self->has_c = true);
  if (self->count == TN_MOST_ADDENDS) return false;
  self->addends[self->count++] = each->tensor;
  return true;
}

int tn_list_addends(const tn_program *epilogue, const tn_tensor *c, const tn_tensor *addends[TN_MOST_ADDENDS]) {
  sum self = {epilogue, c, .addends = addends};
  return add_terms(&self, epilogue->length - 1) && self.has_c ? self.count : 0;
}
