// Entry points for a model's state: checkpoints, state dicts and replaced tensors.
#include "abi/files.h"
#include "abi/modules.h"
#include "abi/optimizers.h"
#include "core/train/checkpoint.h"
#include "core/train/state.h"

// A caller's arguments. `run` still lacks its tensors and optimizers.
typedef struct {
  const char *path;
  const tensor_t *const *tensors;
  int32_t tensor_count;
  tensor_optimizer_t *const *optimizers;
  tn_checkpoint run;
} request;

typedef tensor_status transfer(const char *path, const tn_checkpoint *run);

static bool take_names(const char *what, const char *const *names, int32_t count) {
  bool are_valid = tn_check_array(what, names, count);
  for (int32_t i = 0; are_valid && i < count; i++) are_valid = tn_take_text("name", names[i]);
  return are_valid;
}

static tensor_status with_optimizers(const char *operation, request *self, transfer *work) {
  int32_t count = self->run.optimizer_count, held = 0;
  size_t bytes = ((size_t)count + 1) * sizeof(tn_optimizer *);
  tn_optimizer **optimizers = tn_allocate(bytes);
  if (!optimizers) return tn_blame(operation);
  while (held < count && (optimizers[held] = tn_take_optimizer(operation, self->optimizers[held]))) held++;
  self->run.optimizers = optimizers;
  tensor_status status = held < count ? tn_failure() : tn_finish(operation, work(self->path, &self->run));
  while (held--) tn_return_optimizer(optimizers[held]);
  tn_free(optimizers, bytes);
  return status;
}

static tensor_status serve(const char *operation, request self, transfer *work) {
  TN_TRY(tn_check_not_building(operation));
  tn_checkpoint *run = &self.run;
  bool is_valid = tn_take_text("path", self.path) && take_names("names", run->names, self.tensor_count) &&
                  tn_check_array("optimizers", self.optimizers, run->optimizer_count) &&
                  take_names("counter_names", run->counter_names, run->counter_count) &&
                  tn_check_array("counters", run->counters, run->counter_count);
  if (!is_valid) return tn_blame(operation);
  tn_lists lists = tn_lists_open(operation);
  tensor_status status =
      run->listing ? TENSOR_OK
                   : tn_hold_tensors(&lists, "tensors", self.tensors, self.tensor_count, false, &run->tensors);
  if (status == TENSOR_OK) status = with_optimizers(operation, &self, work);
  tn_lists_close(&lists);
  return status;
}

tensor_status tensor_checkpoint_save(const char *path, const char *const *names, const tensor_t *const *tensors,
                                     int32_t tensor_count, tensor_optimizer_t *const *optimizers,
                                     int32_t optimizer_count, const char *const *counter_names, const int64_t *counters,
                                     int32_t counter_count) {
  tn_checkpoint run = {names, .counter_names = counter_names, (int64_t *)counters, optimizer_count, counter_count,
                       NULL};
  return serve("checkpoint_save", (request){path, tensors, tensor_count, optimizers, run}, tn_checkpoint_save);
}

tensor_status tensor_checkpoint_load(const char *path, const char *const *names, tensor_t *const *tensors,
                                     int32_t tensor_count, tensor_optimizer_t *const *optimizers,
                                     int32_t optimizer_count, const char *const *counter_names, int64_t *counters,
                                     int32_t counter_count) {
  tn_checkpoint run = {names, .counter_names = counter_names, counters, optimizer_count, counter_count, NULL};
  return serve("checkpoint_load", (request){path, (const tensor_t *const *)tensors, tensor_count, optimizers, run},
               tn_checkpoint_load);
}

static tensor_status serve_module(const char *operation, const tensor_module_t *module, request self, transfer *work) {
  tn_module_use use = tn_use_module(operation, module, TENSOR_STATE);
  self.run.names = use.state.names;
  self.run.tensors = use.state.tensors;
  self.run.listing = &use.listing;
  return tn_end_module_use(&use, use.module ? serve(operation, self, work) : tn_failure());
}

tensor_status tensor_module_save_checkpoint(const tensor_module_t *module, const char *path,
                                            tensor_optimizer_t *const *optimizers, int32_t optimizer_count,
                                            const char *const *counter_names, const int64_t *counters,
                                            int32_t counter_count) {
  tn_checkpoint run = {.counter_names = counter_names, (int64_t *)counters, optimizer_count, counter_count, NULL};
  return serve_module("checkpoint_save", module, (request){path, .optimizers = optimizers, run}, tn_checkpoint_save);
}

tensor_status tensor_module_load_checkpoint(tensor_module_t *module, const char *path,
                                            tensor_optimizer_t *const *optimizers, int32_t optimizer_count,
                                            const char *const *counter_names, int64_t *counters,
                                            int32_t counter_count) {
  tn_checkpoint run = {.counter_names = counter_names, counters, optimizer_count, counter_count, NULL};
  return serve_module("checkpoint_load", module, (request){path, .optimizers = optimizers, run}, tn_checkpoint_load);
}

// ---- State dicts ----

static tensor_status take_state(tn_lists *lists, const char *what, const char *const *names,
                                const tensor_t *const *tensors, int32_t count, tn_state *state) {
  TN_TRY(tn_check_not_building(lists->operation));
  state->names = names;
  if (!take_names("names", names, count)) return tn_blame(lists->operation);
  return tn_hold_tensors(lists, what, tensors, count, false, &state->tensors);
}

tensor_status tensor_load_state(const char *const *names, tensor_t *const *tensors, int32_t tensor_count,
                                const char *const *source_names, const tensor_t *const *sources, int32_t source_count) {
  tn_lists lists = tn_lists_open("load_state");
  tn_state own = {0}, given = {0};
  tensor_status status = take_state(&lists, "tensors", names, (const tensor_t *const *)tensors, tensor_count, &own);
  if (status == TENSOR_OK) status = take_state(&lists, "sources", source_names, sources, source_count, &given);
  if (status == TENSOR_OK) status = tn_finish(lists.operation, tn_load_state(own, given, true));
  tn_lists_close(&lists);
  return status;
}

tensor_status tensor_module_load_state(tensor_module_t *module, const char *const *source_names,
                                       const tensor_t *const *sources, int32_t source_count, bool is_strict) {
  tn_module_use use = tn_use_module("load_state", module, TENSOR_STATE);
  tn_state given = {0};
  tensor_status status =
      use.module ? take_state(&use.lists, "sources", source_names, sources, source_count, &given) : tn_failure();
  return tn_end_module_use(&use, status ?: tn_finish("load_state", tn_load_state(use.state, given, is_strict)));
}

tensor_file_t *tensor_optimizer_state_dict(const tensor_optimizer_t *optimizer) {
  tn_optimizer_use self = tn_use_optimizer("optimizer_state_dict", optimizer);
  tensor_file_t *file = self.optimizer ? tn_hand_out_file(self.lists.operation, tn_state_dict(self.optimizer)) : NULL;
  return tn_end_optimizer_use(&self, TENSOR_OK), file;
}

tensor_status tensor_optimizer_load_state_dict(tensor_optimizer_t *optimizer, const char *const *source_names,
                                               const tensor_t *const *sources, int32_t source_count) {
  tn_optimizer_use self = tn_use_optimizer("optimizer_load_state_dict", optimizer);
  tn_state given = {0};
  if (self.optimizer && take_state(&self.lists, "sources", source_names, sources, source_count, &given) != TENSOR_OK) {
    return tn_end_optimizer_use(&self, TENSOR_OK), tn_failure();
  }
  return TN_FINISH(self, tn_load_state_dict(self.optimizer, given));
}

tensor_status tensor_mark_replaced(tensor_t *t) {
  tn_tensor *tensor = tn_real_operand("mark_replaced", t);
  if (!tensor) return tn_failure();
  atomic_fetch_add_explicit(&tensor->replacements, 1, memory_order_relaxed);
  return TENSOR_OK;
}
