#include "core/tape/record.h"

#include <string.h>

#include "core/table/table.h"
#include "core/tape/recomputation.h"
#include "core/tape/recording.h"
#include "core/tape/saved.h"

static bool is_out_of_date(const tn_tensor *root) {
  const tn_entry *entry = tn_entry_of(root);
  return entry->kind != TN_ENTRY_LEAF && entry->version != tn_storage_version(root->storage);
}

static tn_entry *derived_from(tn_entry *base, tn_entry_kind kind, const tn_tensor *tensor, size_t options_bytes) {
  tn_entry *entry = tn_entry_new(kind, tensor, (tn_entry_room){.edges = 2, .options_bytes = options_bytes});
  if (entry) entry->edges[TN_EDGE_BASE] = tn_entry_retain(base);
  return entry;
}

// All the uses of a view share one entry, until a write gives the base another history.
static tn_entry *entry_of_view(tn_tensor *view, tn_entry *base) {
  tn_lock(&base->views_lock);
  tn_entry *entry = (tn_entry *)view->view_history, *stale = NULL;
  if (!entry || entry->edges[TN_EDGE_BASE] != base || entry->version != tn_storage_version(view->storage)) {
    stale = entry;
    view->view_history = (tn_history *)(entry = derived_from(base, TN_ENTRY_VIEW, view, 0));
  }
  if (entry) tn_entry_retain(entry);
  tn_unlock(&base->views_lock);
  if (stale) tn_forget_history(&stale->history, view);
  return entry;
}

// A new reference to the entry that takes the gradient of a tensor that requires one, or NULL with the error set.
static inline tn_entry *edge_to(tn_tensor *tensor) {
  tn_tensor *root = tn_root(tensor);
  if (is_out_of_date(root)) return derived_from(tn_entry_of(root), TN_ENTRY_MISSING, tensor, 0);
  return root == tensor ? tn_entry_retain(tn_entry_of(root)) : entry_of_view(tensor, tn_entry_of(root));
}

tensor_status tn_find_edge(tn_tensor *tensor, tn_entry **edge) {
  TN_TRY(tn_begin_read(tensor->storage));
  bool has_one = tn_requires_grad(tensor);
  *edge = has_one ? edge_to(tensor) : NULL;
  tn_end_read(tensor->storage);
  return has_one && !*edge ? TENSOR_ERROR_MEMORY : TENSOR_OK;
}

// ---- Options ----

static const char **texts_of(const tn_op *op, const void *options) {
  return (const char **)((const tn_list *)options + op->list_count);
}

static size_t bytes_with_lists(const tn_op *op, const void *options) {
  if (!options) return 0;
  size_t bytes = ((size_t)op->options_bytes + 7) & ~(size_t)7;
  for (const tn_list *list = options; list < (const tn_list *)options + op->list_count; list++) {
    if (list->length > 0) bytes += (size_t)list->length * sizeof(int64_t);
  }
  for (const char **text = texts_of(op, options); text < texts_of(op, options) + op->text_count; text++) {
    if (*text) bytes += strlen(*text) + 1;
  }
  return bytes;
}

static void set_operation(tn_entry *entry, const tn_op *op, const void *options) {
  entry->op = op;
  if (!options) return;
  void *copy = entry->options;
  memcpy(copy, options, (size_t)op->options_bytes);
  int64_t *items = (int64_t *)copy + (op->options_bytes + 7) / 8;
  for (tn_list *list = copy; list < (tn_list *)copy + op->list_count; list++) {
    if (list->length <= 0) continue;
    list->items = memcpy(items, list->items, (size_t)list->length * sizeof(int64_t));
    items += list->length;
  }
  char *bytes = (char *)items;
  for (const char **text = texts_of(op, copy); text < texts_of(op, copy) + op->text_count; text++) {
    if (!*text) continue;
    *text = memcpy(bytes, *text, strlen(*text) + 1);
    bytes += strlen(bytes) + 1;
  }
}

// ---- Primitives ----

// One bit for each input of a table's operation whose gradient is to be found. Another thread may freeze or thaw one,
// so this is decided once, for the edges and the saved values alike.
static inline unsigned inputs_with_gradients(const tn_op *op, tn_tensor *const *inputs) {
  unsigned found = 0;
  for (int i = 0; i < op->input_count; i++) found |= (unsigned)(inputs[i] && tn_requires_grad(inputs[i])) << i;
  return found & op->differentiable;
}

static inline unsigned values_needed(const tn_op *op, unsigned inputs) {
  unsigned values = 0;
  for (; inputs; inputs &= inputs - 1) values |= op->needs[__builtin_ctz(inputs)];
  return values;
}

unsigned tn_values_to_save(const tn_call *call) {
  return values_needed(call->op, inputs_with_gradients(call->op, call->inputs));
}

static inline int32_t bits_in(unsigned values) {
  int32_t count = 0;
  for (; values; values &= values - 1) count++;
  return count;
}

static inline tensor_status save(tn_entry *entry, tn_tensor *value, int32_t position, int32_t result) {
  if (!value) return TENSOR_OK;
  tn_saved *saved = &entry->saved[entry->saved_count++];
  saved->position = position;
  saved->result = result;
  if (entry->recomputation) return saved->version = tn_fingerprint(value), TENSOR_OK;
  return tn_save(saved, value, entry->op->is_foreign);
}

// With its edges, and the inputs and results that the table says it needs. There is room for `kept` more.
static inline tn_entry *new_primitive(const tn_application *done, int32_t kept) {
  const tn_op *op = done->op;
  tn_tensor *const *inputs = done->inputs.items;
  unsigned wanted = inputs_with_gradients(op, inputs), values = values_needed(op, wanted);
  tn_entry_room room = {done->inputs.length, done->result_count > 1 ? done->result_count : 0, bits_in(values) + kept,
                        bytes_with_lists(op, done->options)};
  tn_entry *entry = tn_entry_new(TN_ENTRY_OP, done->results[0], room);
  if (!entry) return NULL;
  set_operation(entry, op, done->options);
  tensor_status status = room.saved && tn_is_observed() ? tn_enlist_entry(entry) : TENSOR_OK;
  for (; wanted && status == TENSOR_OK; wanted &= wanted - 1) {
    if (!(entry->edges[__builtin_ctz(wanted)] = edge_to(inputs[__builtin_ctz(wanted)]))) status = TENSOR_ERROR_MEMORY;
  }
  for (; values && status == TENSOR_OK; values &= values - 1) {
    int32_t value = __builtin_ctz(values), result = value - TN_VALUE_RESULT;
    status = result < 0 ? save(entry, inputs[value], value, -1)
                        : save(entry, done->results[result], room.edges + result, result);
  }
  if (status == TENSOR_OK) return entry;
  tn_entry_release(entry);
  return NULL;
}

tensor_status tn_record_call(const tn_call *call, tn_tensor *result) {
  tn_application done = {call->op, call->options, {call->inputs, call->op->input_count}, &result, 1, {0}};
  tn_entry *entry = new_primitive(&done, 0);
  if (!entry) return tn_failure();
  entry->operand_dtype = call->operand_dtype;
  tn_entry_attach(entry, result);
  return TENSOR_OK;
}

static int32_t position_in(tn_tensor *const *tensors, int32_t count, const tn_tensor *tensor) {
  while (count-- && tensors[count] != tensor) continue;
  return count;
}

static tensor_status keep(tn_entry *entry, const tn_application *done, int32_t i) {
  tn_tensor *value = done->kept.items[i];
  if (!value) return TENSOR_OK;
  int32_t result = position_in(done->results, done->result_count, value);
  if (result >= 0 && position_in(done->inputs.items, done->inputs.length, value) >= 0) result = -1;
  TN_TRY(save(entry, value, done->inputs.length + done->result_count + i, result));
  return result < 0 && done->op->is_foreign ? tn_find_edge(value, &entry->saved[entry->saved_count - 1].history)
                                            : TENSOR_OK;
}

static bool can_have_gradient(const tn_tensor *result) { return tn_is_inexact(result->dtype) && !result->block_type; }

// Neither a plain number nor a broadcast can be the base of views that have gradients.
static tn_tensor *own_handle(tn_tensor *result, bool is_recorded) {
  result = tn_temporary(tn_tensor_detach(result));
  if (!result || !is_recorded || !can_have_gradient(result)) return result;
  return result->is_number || tn_layout_repeats(&result->layout) ? tn_copy(result) : result;
}

static tensor_status give_history(tn_entry *entry, int32_t i, tn_tensor *result) {
  if (!can_have_gradient(result)) return TENSOR_OK;
  if (!entry->result_count) return tn_entry_attach(tn_entry_retain(entry), result), TENSOR_OK;
  entry->results[i] = tn_entry_new(TN_ENTRY_RESULT, result, (tn_entry_room){0});
  tn_entry *own = entry->results[i] ? tn_entry_for_result(entry, i, result) : NULL;
  if (own) tn_entry_attach(own, result);
  return own ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

static bool has_gradient_to_record(const tn_application *done) {
  bool has_input = false, has_result = false;
  for (int32_t i = 0; i < done->inputs.length && !has_input; i++) {
    has_input = done->inputs.items[i] && tn_requires_grad(done->inputs.items[i]);
  }
  for (int32_t i = 0; i < done->result_count && !has_result; i++) has_result = can_have_gradient(done->results[i]);
  return has_input && has_result && tn_is_recording(tn_recording_state());
}

// `first` is the first result's own handle, which the entry describes.
static tensor_status fill_primitive(tn_entry *entry, const tn_application *done, tn_tensor *first) {
  for (int32_t i = 0; done->op->is_foreign && i < done->inputs.length; i++) {
    if (done->inputs.items[i]) TN_TRY(tn_find_edge(done->inputs.items[i], &entry->edges[i]));
  }
  entry->kept_count = done->kept.length;
  for (int32_t i = 0; i < done->kept.length; i++) TN_TRY(keep(entry, done, i));
  for (int32_t i = 0; i < done->result_count; i++) {
    if (!(done->results[i] = i ? own_handle(done->results[i], true) : first)) return tn_failure();
    TN_TRY(give_history(entry, i, done->results[i]));
  }
  return TENSOR_OK;
}

tensor_status tn_record(const tn_application *done, void **options) {
  if (options) *options = NULL;
  if (!has_gradient_to_record(done)) {
    for (int32_t i = 0; i < done->result_count; i++) {
      if (!(done->results[i] = own_handle(done->results[i], false))) return tn_failure();
    }
    return TENSOR_OK;
  }
  tn_tensor *given = done->results[0], *first = done->results[0] = own_handle(given, true);
  tn_entry *entry = first ? new_primitive(done, done->kept.length) : NULL;
  done->results[0] = given;
  if (!entry) return tn_failure();
  tensor_status status = fill_primitive(entry, done, first);
  if (options && status == TENSOR_OK) *options = entry->options;
  tn_entry_release(entry);
  return status;
}

// ---- Views and writes ----

static tensor_status link_to_parent(const tn_call *call, tn_tensor *view) {
  tn_tensor *root = tn_root(view);
  if (!root->requires_grad || is_out_of_date(root)) return TENSOR_OK;
  tn_entry *entry = derived_from(tn_entry_of(root), TN_ENTRY_VIEW, view, bytes_with_lists(call->op, call->options));
  if (!entry) return TENSOR_ERROR_MEMORY;
  set_operation(entry, call->op, call->options);
  view->view_history = &entry->history;
  return (entry->edges[TN_EDGE_PARENT] = edge_to(call->inputs[0])) ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

tensor_status tn_record_view(const tn_call *call, tn_tensor *view) {
  if (tn_is_deferred(view)) return link_to_parent(call, view);  // which no other thread can use
  if (!tn_try_read(view->storage)) return TENSOR_OK;            // the write would end the link anyway
  tensor_status status = link_to_parent(call, view);
  tn_end_read(view->storage);
  return status;
}

void tn_merge_views(tn_tensor *view) {
  if (view == tn_root(view) || !tn_try_read(view->storage)) return;
  if (tn_requires_grad(view)) tn_entry_of(tn_root(view))->has_merged_views = true;
  tn_end_read(view->storage);
}

tensor_status tn_check_recorded_write(tn_tensor *destination) {
  const tn_tensor *root = tn_root(destination);
  if (root->requires_grad && tn_entry_of(root)->kind == TN_ENTRY_LEAF) {
    return tn_fail(TENSOR_ERROR_TAPE, "%s is a leaf that requires a gradient; change it with the tape paused (no_grad)",
                   tn_describe(root).text);
  }
  if (tn_layout_repeats(&root->layout)) {
    return tn_fail(TENSOR_ERROR_TAPE, "the base %s repeats its elements, so it cannot have a gradient",
                   tn_describe(root).text);
  }
  return TENSOR_OK;
}

tn_entry *tn_entry_for_write(tn_tensor *destination, tn_tensor *value) {
  tn_tensor *root = tn_root(destination);
  size_t region_bytes = offsetof(tn_region, layout) + tn_layout_bytes(destination->layout.rank);
  tn_entry *entry = tn_entry_new(TN_ENTRY_WRITE, root, (tn_entry_room){.edges = 2, .options_bytes = region_bytes});
  if (!entry) return NULL;
  tn_region *region = entry->options;
  region->flips_conjugation = destination->is_conjugated != root->is_conjugated;
  tn_layout_copy(&region->layout, &destination->layout);

  // Overwriting every element ends the old history, or a reused buffer would hold every step that it has seen.
  bool keeps_before = root->requires_grad && destination->layout.count < root->layout.count;
  if ((keeps_before && !(entry->edges[TN_EDGE_BEFORE] = edge_to(root))) ||
      (tn_requires_grad(value) && !(entry->edges[TN_EDGE_WRITTEN] = edge_to(value)))) {
    tn_entry_release(entry);
    return NULL;
  }
  return entry;
}
