#include "core/tape/gradients.h"

#include "core/ops/formula.h"
#include "core/ops/table.h"

static tensor_status spent(const tn_entry *entry) {
  return tn_fail(TENSOR_ERROR_TAPE,
                 "an earlier pass freed the values that %s saved; keep them for another (retain_graph)",
                 entry->op->name);
}

static tensor_status check_unchanged(const tn_entry *entry, const tn_saved *saved) {
  if (!saved->tensor || saved->version == tn_storage_version(saved->tensor->storage)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_TAPE, "%s, which %s saved for its gradient, has been written to since",
                 tn_describe(saved->tensor).text, entry->op->name);
}

tensor_status tn_check_saved(tn_entry *entry) {
  tn_lock(&entry->lock);
  tensor_status status = entry->is_spent ? spent(entry) : TENSOR_OK;
  for (int place = 0; place < TN_MAX_SAVED && status == TENSOR_OK; place++) {
    status = check_unchanged(entry, &entry->saved[place]);
  }
  tn_unlock(&entry->lock);
  return status;
}

// Gives references of our own, since a pass on another thread may spend the entry.
static tensor_status take_saved(tn_entry *entry, bool keep, tn_saved *taken) {
  tn_lock(&entry->lock);
  bool was_spent = entry->is_spent;
  for (int place = 0; place < TN_MAX_SAVED; place++) {
    taken[place] = entry->saved[place];
    if (!taken[place].tensor) continue;
    if (keep) {
      tn_retain(taken[place].tensor);
    } else {
      entry->saved[place].tensor = NULL;
      entry->is_spent = true;
    }
  }
  tn_unlock(&entry->lock);
  return was_spent ? spent(entry) : TENSOR_OK;
}

// A saved value as it was when it was used, history and all, for a pass that is itself recorded.
static tn_tensor *with_history(tn_tensor *saved, tn_entry *history) {
  if (!history) return saved;
  tn_tensor *value = tn_temporary(tn_tensor_detach(saved));
  if (!value) return NULL;
  tn_entry_attach(tn_entry_retain(history), value);
  // The gradients of its views could not tell repeated elements apart.
  return tn_layout_repeats(&value->layout) ? tn_copy(value) : value;
}

static tensor_status run_with(tn_entry *entry, const tn_saved *saved, tn_tensor *grad, bool records,
                              tn_tensor **by_edge) {
  tn_backward_call call = {entry->op, entry->options, entry->operand_dtype, .grad = grad};
  for (int place = 0; place < TN_MAX_SAVED; place++) {
    tn_tensor *value = saved[place].tensor;
    if (!value) continue;
    TN_TRY(check_unchanged(entry, &saved[place]));
    if (records) value = with_history(value, place == TN_VALUE_RESULT ? entry : entry->edges[place]);
    if (!value) return tn_failure();
    call.values[place] = value;
  }
  for (int place = 0; place < TN_MAX_INPUTS; place++) {
    if (!entry->edges[place]) continue;
    const tn_gradient *gradient = &entry->op->gradients[place];
    call.input_layout = &entry->edges[place]->layout;
    by_edge[place] = gradient->function ? gradient->function(&call)
                     : records          ? tn_formula_stepwise(gradient, &call)
                                        : tn_formula_fused(gradient, &call);
    if (!by_edge[place]) return tn_blame(entry->op->name);
  }
  return TENSOR_OK;
}

tensor_status tn_run_gradients(tn_entry *entry, tn_tensor *grad, uint32_t flags, tn_tensor **by_edge) {
  tn_saved saved[TN_MAX_SAVED];
  tensor_status status = take_saved(entry, flags & (TAPE_KEEP | TAPE_RECORD), saved);
  int marked = 0;
  for (; marked < TN_MAX_SAVED && status == TENSOR_OK; marked += status == TENSOR_OK) {
    if (saved[marked].tensor) status = tn_begin_read(saved[marked].tensor->storage);
  }
  if (status == TENSOR_OK) status = run_with(entry, saved, grad, flags & TAPE_RECORD, by_edge);
  for (int place = 0; place < TN_MAX_SAVED; place++) {
    if (!saved[place].tensor) continue;
    if (place < marked) tn_end_read(saved[place].tensor->storage);
    tn_release(saved[place].tensor);
  }
  return status;
}

static tn_tensor *summed_to(tn_tensor *grad, const tn_layout *layout) {
  int64_t axes[TENSOR_MAX_RANK], sizes[TENSOR_MAX_RANK];
  int32_t count = 0, added = grad->layout.rank - layout->rank;
  bool keeps_axes = false;
  for (int axis = 0; axis < grad->layout.rank; axis++) {
    if (axis >= added) sizes[axis - added] = layout->axes[axis - added].size;
    if (axis >= added && sizes[axis - added] == grad->layout.axes[axis].size) continue;
    keeps_axes |= axis >= added;
    axes[count++] = axis;
  }
  tn_tensor *sum = tn_sum(grad, (tn_list){axes, count}, keeps_axes);
  return keeps_axes && added ? tn_view(sum, (tn_list){sizes, layout->rank}) : sum;
}

tn_tensor *tn_fit_gradient(tn_tensor *grad, const tn_entry *entry) {
  if (grad && !tn_same_shape(&grad->layout, &entry->layout)) grad = summed_to(grad, &entry->layout);
  if (grad && grad->dtype != entry->dtype) grad = tn_astype(grad, entry->dtype);
  if (grad && tn_device(grad) != entry->device) grad = tn_to_device(grad, entry->device);
  return grad;
}
