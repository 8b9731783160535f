// Entry points for gradient scalers.
#include "abi/objects.h"
#include "abi/optimizers.h"
#include "core/table/table.h"
#include "core/train/scaler.h"

static void release_scaler(const tn_memory *memory) { tn_scaler_release(memory->context); }

tensor_scaler_t *tensor_scaler_create(double init_scale, double growth_factor, double backoff_factor,
                                      int64_t growth_interval) {
  const double state[TN_SCALER_STATE_COUNT] = {init_scale, growth_factor, backoff_factor, (double)growth_interval};
  return tn_hand_out_object("scaler_create", tn_scaler_new(state), release_scaler);
}

tensor_status tensor_scaler_release(tensor_scaler_t *scaler) {
  return tn_release_object("scaler_release", scaler, release_scaler);
}

// One call's use of a scaler, and perhaps of a tensor or an optimizer. If the scaler is NULL, the call has failed.
typedef struct {
  tn_lists lists;
  tn_scaler *scaler;
  tn_tensor *tensor;
  tn_optimizer *optimizer;
} use;

static use begin(const char *operation, const tensor_scaler_t *handle) {
  tn_lists lists = tn_lists_open(operation);
  return (use){lists, .scaler = tn_object_of(operation, handle, release_scaler)};
}

static use begin_with_tensor(const char *operation, const tensor_scaler_t *handle, const tensor_t *tensor) {
  use self = begin(operation, handle);
  if (self.scaler && !(self.tensor = tn_operand(operation, tensor))) self.scaler = NULL;
  return self;
}

static use begin_with_optimizer(const char *operation, const tensor_scaler_t *handle, tensor_optimizer_t *optimizer) {
  use self = begin(operation, handle);
  if (self.scaler && !(self.optimizer = tn_take_optimizer(operation, optimizer))) self.scaler = NULL;
  return self;
}

static void end(use *self) {
  if (self->optimizer) tn_return_optimizer(self->optimizer);
  tn_lists_close(&self->lists);
}

static tensor_status finish(use *self, tensor_status status) {
  status = self->scaler ? tn_finish(self->lists.operation, status) : tn_failure();
  return end(self), status;
}

static tensor_t *give(use *self, tn_tensor *result) {
  tensor_t *handle = self->scaler ? tn_hand_out(self->lists.operation, tn_retain(result)) : NULL;
  return end(self), handle;
}

// These end a use, after some work with its scaler if it has one.
#define FINISH(self, work) finish(&(self), (self).scaler ? (work) : TENSOR_OK)
#define GIVE(self, result) give(&(self), (self).scaler ? (result) : NULL)

tensor_t *tensor_scaler_scale(tensor_scaler_t *scaler, const tensor_t *loss) {
  use self = begin_with_tensor("scaler_scale", scaler, loss);
  return GIVE(self, tn_scaled(self.scaler, self.tensor));
}

tensor_t *tensor_scaler_unscale(tensor_scaler_t *scaler, tensor_optimizer_t *optimizer) {
  use self = begin_with_optimizer("scaler_unscale", scaler, optimizer);
  return GIVE(self, tn_copy(tn_unscale(self.scaler, self.optimizer)));
}

tensor_status tensor_scaler_step(tensor_scaler_t *scaler, tensor_optimizer_t *optimizer) {
  use self = begin_with_optimizer("scaler_step", scaler, optimizer);
  return FINISH(self, tn_timed_step(self.optimizer, self.scaler));
}

tensor_status tensor_scaler_update(tensor_scaler_t *scaler) {
  use self = begin("scaler_update", scaler);
  return FINISH(self, tn_update_scale(self.scaler));
}

tensor_status tensor_scaler_attach(tensor_scaler_t *scaler, tensor_optimizer_t *optimizer) {
  use self = begin_with_optimizer("scaler_attach", scaler, optimizer);
  return FINISH(self, tn_attach_scaler(self.scaler, self.optimizer));
}

tensor_t *tensor_scaler_state(const tensor_scaler_t *scaler) {
  use self = begin("scaler_state", scaler);
  return GIVE(self, tn_copy(tn_scaler_state(self.scaler)));
}

tensor_status tensor_scaler_set_state(tensor_scaler_t *scaler, const tensor_t *state) {
  if (scaler && state) TN_TRY(tn_check_not_building("scaler_set_state"));
  use self = begin_with_tensor("scaler_set_state", scaler, state);
  return FINISH(self, tn_copy_into(tn_scaler_state(self.scaler), tn_checked_scaler_state(self.tensor)));
}
