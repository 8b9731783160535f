#include "core/dispatch/reordering.h"

#include <pthread.h>

#include "core/base/arithmetic.h"
#include "core/dispatch/devices.h"

// A reader may restore a storage. So from looking at an order to queueing the work that counts on it, a lock is held.
static tn_spin_lock *lock_of(const tn_storage *storage) {
  static tn_spin_lock locks[16];
  return &locks[(size_t)storage->memory.device % sizeof locks];
}

static bool is_reordered(const tn_tensor *tensor) { return tensor && tensor->storage->order.channels; }

static tn_image_order order_of(const tn_storage *storage) {
  return (tn_image_order){storage->order.channels, storage->order.positions};
}

// ---- Layouts ----

bool tn_reorder_layout(const tn_layout *layout, tn_image_order by, tn_layout *result) {
  const int64_t sample = by.channels * by.positions, sizes[] = {by.positions, by.channels};
  int64_t lowest[] = {layout->offset % by.positions, layout->offset % sample / by.positions};
  int64_t highest[] = {lowest[0], lowest[1]};
  tn_layout_copy(result, layout);
  result->offset = layout->offset / sample * sample + lowest[0] * by.channels + lowest[1];
  for (tn_axis *axis = result->axes; axis < result->axes + result->rank; axis++) {
    if (axis->stride % sample == 0) continue;
    const bool is_channel = axis->stride % by.positions == 0;
    const int64_t step = is_channel ? axis->stride / by.positions : axis->stride;
    (step < 0 ? lowest : highest)[is_channel] += step * tn_larger(axis->size - 1, 0);
    if (lowest[is_channel] < 0 || highest[is_channel] >= sizes[is_channel]) return false;
    axis->stride = is_channel ? step : step % sample * by.channels;
  }
  return true;
}

int tn_channel_axes_of(tn_fused_id id) {
  switch (id) {
    case TN_FUSED_CONV:
    case TN_FUSED_CONV_INPUT_GRADIENT: return 2;
    case TN_FUSED_POOL:
    case TN_FUSED_POOL_GRADIENT:
    case TN_FUSED_CHANNEL_NORM:
    case TN_FUSED_CHANNEL_NORM_GRADIENT: return 1;
    case TN_FUSED_CONV_WEIGHT_GRADIENT:
    case TN_FUSED_MOMENT:
    case TN_FUSED_CHANNEL_MOMENTS: return 0;
    default: return -1;
  }
}

tn_image_order tn_order_of_image(const tn_layout *layout, int channel_axes) {
  tn_image_order order = {1, 1};
  for (int axis = 1; axis < layout->rank; axis++)
    *(axis <= channel_axes ? &order.channels : &order.positions) *= layout->axes[axis].size;
  return order;
}

static bool stand_in(tn_tensor *result, const tn_tensor *tensor, tn_image_order by) {
  *result = (tn_tensor){.storage = tensor->storage, .dtype = tensor->dtype, .is_conjugated = tensor->is_conjugated};
  return tn_reorder_layout(&tensor->layout, by, &result->layout);
}

static bool stand_in_as_it_lies(tn_tensor *result, const tn_tensor *tensor) {
  return tn_item_bytes(tensor->dtype) == tn_item_bytes(tensor->storage->order.dtype) &&
         stand_in(result, tensor, order_of(tensor->storage));
}

static bool is_whole(const tn_tensor *tensor) {
  return tensor->is_row_major &&
         (size_t)(tensor->layout.count * tn_item_bytes(tensor->dtype)) == tensor->storage->memory.bytes;
}

// ---- Restoring ----

static tensor_status copy(const tn_tensor *to, const tn_tensor *from) {
  tn_program program;
  tn_program_of_load(&program, from);
  return tn_cuda_backend->map(&program, to);
}

// A row-major copy, or NULL with the error set.
static tn_tensor *gathered(const tn_tensor *as_it_lies) {
  tn_layout layout;
  tn_layout_row_major_like(&layout, &as_it_lies->layout);
  tn_tensor *result = tn_tensor_on_device(&layout, as_it_lies->dtype, tn_device(as_it_lies));
  return !result || copy(result, as_it_lies) == TENSOR_OK ? result : (tn_release(result), NULL);
}

static tensor_status restore_locked(tn_storage *storage) {
  const tn_image_order by = order_of(storage);
  if (!by.channels) return TENSOR_OK;
  tn_tensor whole = {.storage = storage, .dtype = storage->order.dtype, .is_row_major = true}, as_it_lies;
  const int64_t samples = (int64_t)storage->memory.bytes / tn_item_bytes(whole.dtype) / by.channels / by.positions;
  TN_TRY(tn_layout_of_shape(&whole.layout, TN_LIST(samples, by.channels, by.positions)));
  stand_in(&as_it_lies, &whole, by);
  tn_tensor *restored = gathered(&as_it_lies);
  tensor_status status = restored ? copy(&whole, restored) : tn_failure();
  tn_release(restored);
  if (status == TENSOR_OK) storage->order.channels = 0;
  return status;
}

tensor_status tn_restore_storage(tn_storage *storage) {
  tn_lock(lock_of(storage));
  tensor_status status = restore_locked(storage);
  tn_unlock(lock_of(storage));
  return status;
}

tensor_status tn_restore_for_good(tn_storage *storage) {
  if (storage->memory.device == TENSOR_CPU) return TENSOR_OK;
  TN_TRY(tn_restore_storage(storage));
  if (storage->order.positions) tn_cuda_backend->wait(storage->memory.device);
  storage->order.positions = 0;
  return TENSOR_OK;
}

static tensor_status restore_all(const tn_tensor *const *tensors, int count) {
  for (int i = 0; i < count; i++) TN_TRY(tn_restore(tensors[i]));
  return TENSOR_OK;
}

#define RESTORE(...) \
  TN_TRY(restore_all((const tn_tensor *[]){__VA_ARGS__}, sizeof((const tn_tensor *[]){__VA_ARGS__}) / sizeof(void *)))

// ---- Primitives that take memory as it lies ----

enum { MOST_OPERANDS = TN_MAX_FUSED_INPUTS + TN_MAX_FUSED_OUTPUTS + TN_MAX_OPERANDS };

// The places, in a copy of a primitive's arguments, that name its tensors.
typedef struct {
  int count;
  const tn_tensor **places[MOST_OPERANDS];
  tn_tensor stand_ins[MOST_OPERANDS];
  tn_image_order results_order;
  int result_count;
  const tn_tensor *results[2];  // which get that order if the primitive succeeds
  tn_spin_lock *lock;
} operands;

static void start(operands *self, const tn_tensor *output) {
  self->count = self->result_count = 0;
  tn_lock(self->lock = lock_of(output->storage));
}

static void list(operands *self, const tn_tensor **place) {
  if (*place) self->places[self->count++] = place;
}

static void list_loads(operands *self, tn_program *program) {
  for (int i = 0; i < program->length; i++) {
    if (program->instructions[i].kind == TN_LOAD) list(self, &program->instructions[i].tensor);
  }
}

// Two operands may share a storage, so none is replaced before all that have to be are restored.
static tensor_status replace_by_stand_ins(operands *self) {
  for (int i = 0; i < self->count; i++) {
    const tn_tensor *tensor = *self->places[i];
    if (is_reordered(tensor) && !stand_in_as_it_lies(&self->stand_ins[i], tensor))
      TN_TRY(restore_locked(tensor->storage));
  }
  for (int i = 0; i < self->count; i++) {
    if (is_reordered(*self->places[i])) *self->places[i] = &self->stand_ins[i];
  }
  return TENSOR_OK;
}

// Has a listed output written in an order, if it replaces all of a storage that nobody else can see.
static void reorder(operands *self, const tn_tensor **place, tn_image_order by) {
  const tn_tensor *output = *place;
  if (!output || !is_whole(output) || is_reordered(output) || output->storage->memory.borrowed ||
      output->storage->exposures || !tn_is_worth_reordering(by)) {
    return;
  }
  tn_tensor *replacement = NULL;
  for (int i = 0; i < self->count; i++) {
    if (self->places[i] == place) replacement = &self->stand_ins[i];
    if (self->places[i] != place && (*self->places[i])->storage == output->storage) return;
  }
  if (!replacement || !stand_in(replacement, output, by)) return;
  *place = replacement;
  self->results[self->result_count++] = output;
  self->results_order = by;
}

static tensor_status finish(operands *self, tensor_status status) {
  for (int i = 0; i < self->result_count && status == TENSOR_OK; i++) {
    tn_storage *storage = self->results[i]->storage;
    storage->order.dtype = self->results[i]->dtype;
    storage->order.positions = (int32_t)self->results_order.positions;
    storage->order.channels = (int32_t)self->results_order.channels;
  }
  tn_unlock(self->lock);
  return status;
}

static bool loads_reordered(const tn_program *program) {
  for (int i = 0; i < program->length; i++) {
    if (program->instructions[i].kind == TN_LOAD && is_reordered(program->instructions[i].tensor)) return true;
  }
  return false;
}

static __attribute__((noinline)) tensor_status map_as_they_lie(const tn_program *given, const tn_tensor *output) {
  tn_program program = *given;
  operands self;
  start(&self, output);
  list_loads(&self, &program);
  const tn_tensor *model = NULL;
  for (int i = self.count; i--;) {
    const tn_tensor *load = *self.places[i];
    if (is_reordered(load) && is_whole(load) && load->layout.count == output->layout.count) model = load;
  }
  list(&self, &output);
  tensor_status status = replace_by_stand_ins(&self);
  if (model) reorder(&self, &output, order_of(model->storage));
  return finish(&self, status ?: tn_cuda_backend->map(&program, output));
}

static tensor_status map(const tn_program *program, const tn_tensor *output) {
  return (is_reordered(output) || loads_reordered(program) ? map_as_they_lie : tn_cuda_backend->map)(program, output);
}

static tensor_status reduce(tn_reduction reduction, const tn_tensor *input, tn_axis_set axes, const tn_tensor *output) {
  RESTORE(output);
  if (!is_reordered(input)) return tn_cuda_backend->reduce(reduction, input, axes, output);
  operands self;
  start(&self, output);
  list(&self, &input);
  return finish(&self, replace_by_stand_ins(&self) ?: tn_cuda_backend->reduce(reduction, input, axes, output));
}

static tensor_status reduce_program(tn_reduction reduction, const tn_program *given, const tn_layout *shape,
                                    tn_axis_set axes, const tn_tensor *output) {
  RESTORE(output);
  if (!loads_reordered(given)) return tn_cuda_backend->reduce_program(reduction, given, shape, axes, output);
  tn_program program = *given;
  operands self;
  start(&self, output);
  list_loads(&self, &program);
  return finish(
      &self, replace_by_stand_ins(&self) ?: tn_cuda_backend->reduce_program(reduction, &program, shape, axes, output));
}

static tensor_status run_as_they_lie(tn_fused_call call, int channel_axes) {
  operands self;
  start(&self, tn_first_output(&call));
  for (int i = 0; i < TN_MAX_FUSED_INPUTS; i++) list(&self, &call.inputs[i]);
  for (int i = 0; i < TN_MAX_FUSED_OUTPUTS; i++) list(&self, &call.outputs[i]);
  tensor_status status = replace_by_stand_ins(&self);
  const tn_tensor *result = call.outputs[0];
  if (channel_axes && result && tn_cuda_backend->prefers_channels_last(&call)) {
    const tn_image_order by = tn_order_of_image(&result->layout, channel_axes);
    reorder(&self, &call.outputs[0], by);
    if (call.id == TN_FUSED_POOL) reorder(&self, &call.outputs[1], by);
  }
  return finish(&self, status ?: tn_cuda_backend->run_fused(&call));
}

static tensor_status run_fused(const tn_fused_call *call) {
  if (tn_channel_axes_of(call->id) >= 0) return run_as_they_lie(*call, tn_channel_axes_of(call->id));
  for (const tn_fused_call *each = call; each <= call + call->more; each++) {
    TN_TRY(restore_all(each->inputs, TN_MAX_FUSED_INPUTS));
    TN_TRY(restore_all(each->outputs, TN_MAX_FUSED_OUTPUTS));
  }
  return tn_cuda_backend->run_fused(call);
}

// It reads from a copy, so that looking at a tensor does not change the order in which later sums take its elements.
static tensor_status transfer(const tn_tensor *to, const tn_tensor *from) {
  RESTORE(to);
  if (!is_reordered(from)) return tn_cuda_backend->transfer(to, from);
  operands self;
  start(&self, from);
  list(&self, &from);
  tn_tensor *sent = replace_by_stand_ins(&self) == TENSOR_OK ? gathered(from) : NULL;
  tensor_status status = finish(&self, sent ? TENSOR_OK : tn_failure()) ?: tn_cuda_backend->transfer(to, sent);
  tn_release(sent);
  return status;
}

// ---- The others ----

static tensor_status scan(tn_reduction reduction, const tn_tensor *input, int axis, const tn_tensor *output) {
  RESTORE(input, output);
  return tn_cuda_backend->scan(reduction, input, axis, output);
}

static tensor_status sort(const tn_tensor *input, int axis, bool descending, const tn_tensor *positions) {
  RESTORE(input, positions);
  return tn_cuda_backend->sort(input, axis, descending, positions);
}

static tensor_status search(const tn_tensor *sorted, const tn_tensor *values, bool is_right,
                            const tn_tensor *positions) {
  RESTORE(sorted, values, positions);
  return tn_cuda_backend->search(sorted, values, is_right, positions);
}

static tensor_status gather(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *output) {
  RESTORE(table, coordinates, output);
  return tn_cuda_backend->gather(table, coordinates, output);
}

static tensor_status scatter(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *values,
                             bool accumulates) {
  RESTORE(table, coordinates, values);
  return tn_cuda_backend->scatter(table, coordinates, values, accumulates);
}

static tensor_status draw(const tn_draw *wanted, const tn_tensor *output) {
  RESTORE(output);
  return tn_cuda_backend->random(wanted, output);
}

static tensor_status contract(tn_contraction *contraction) {
  TN_TRY(restore_all(contraction->tensors, TN_FACTOR_COUNT));
  const tn_program *epilogue = contraction->epilogue;
  for (int i = 0; epilogue && i < epilogue->length; i++) {
    if (epilogue->instructions[i].kind == TN_LOAD) RESTORE(epilogue->instructions[i].tensor);
  }
  return tn_cuda_backend->contract(contraction);
}

static tensor_status locate(const tn_tensor *truths, const tn_tensor *coordinates) {
  RESTORE(truths, coordinates);
  return tn_cuda_backend->locate(truths, coordinates);
}

tn_backend tn_reordering_backend;

_Static_assert(sizeof(tn_backend) == 25 * sizeof(void *), "a new function that takes tensors has to restore them");

static void fill_table(void) {
  tn_backend *own = &tn_reordering_backend;
  *own = *tn_cuda_backend;
  if (!own->prefers_channels_last) return;
  own->transfer = transfer, own->map = map, own->reduce = reduce, own->reduce_program = reduce_program;
  own->scan = scan, own->sort = sort, own->search = search, own->gather = gather, own->scatter = scatter;
  own->random = draw, own->contract = contract, own->run_fused = run_fused, own->locate = own->locate ? locate : NULL;
}

void tn_start_reordering(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_table);
}
