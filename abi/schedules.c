// Entry points for schedules of learning rates.
#include "abi/optimizers.h"

// Ends a use, and gives the number of the schedule that its work has added.
static int32_t end_adding(tn_optimizer_use *self, tensor_status status) {
  int32_t number = self->optimizer ? (int32_t)self->optimizer->schedules.count - 1 : -1;
  return tn_end_optimizer_use(self, status) == TENSOR_OK ? number : -1;
}

static int32_t add_schedule(const char *operation, tensor_optimizer_t *optimizer, tn_rate_schedule schedule) {
  tn_optimizer_use self = tn_use_optimizer(operation, optimizer);
  return end_adding(&self, self.optimizer ? tn_add_schedule(self.optimizer, schedule) : TENSOR_OK);
}

int32_t tensor_schedule_step(tensor_optimizer_t *optimizer, int64_t step_size, double gamma) {
  return add_schedule("schedule_step", optimizer, (tn_rate_schedule){TN_STEP_SCHEDULE, step_size, .to = gamma});
}

int32_t tensor_schedule_cosine(tensor_optimizer_t *optimizer, int64_t t_max, double eta_min) {
  return add_schedule("schedule_cosine", optimizer, (tn_rate_schedule){TN_COSINE_SCHEDULE, t_max, .to = eta_min});
}

int32_t tensor_schedule_linear(tensor_optimizer_t *optimizer, double start_factor, double end_factor,
                               int64_t total_iters) {
  return add_schedule("schedule_linear", optimizer,
                      (tn_rate_schedule){TN_LINEAR_SCHEDULE, total_iters, .from = start_factor, .to = end_factor});
}

int32_t tensor_schedule_custom(tensor_optimizer_t *optimizer) {
  return add_schedule("schedule_custom", optimizer, (tn_rate_schedule){TN_CUSTOM_SCHEDULE, .period = 1});
}

tensor_status tensor_schedule_set_rate(tensor_optimizer_t *optimizer, int32_t schedule, int32_t group, double lr) {
  tn_optimizer_use self = tn_use_optimizer("schedule_set_rate", optimizer);
  return TN_FINISH(self, tn_schedule_rate(self.optimizer, schedule, group, lr));
}

tensor_status tensor_schedule_limit(tensor_optimizer_t *optimizer, int32_t schedule, int64_t first, int64_t end) {
  tn_optimizer_use self = tn_use_optimizer("schedule_limit", optimizer);
  return TN_FINISH(self, tn_limit_schedule(self.optimizer, schedule, first, end));
}

tensor_status tensor_schedule_advance(tensor_optimizer_t *optimizer, int32_t schedule) {
  tn_optimizer_use self = tn_use_optimizer("schedule_advance", optimizer);
  return TN_FINISH(self, tn_advance_schedule(self.optimizer, schedule));
}

int64_t tensor_schedule_epoch(const tensor_optimizer_t *optimizer, int32_t schedule) {
  tn_optimizer_use self = tn_use_optimizer("schedule_epoch", optimizer);
  const tn_rate_schedule *found = self.optimizer ? tn_find_schedule(self.optimizer, schedule) : NULL;
  int64_t epoch = found ? found->epoch : -1;
  return tn_end_optimizer_use(&self, found ? TENSOR_OK : TENSOR_ERROR_INDEX), epoch;
}

tensor_status tensor_schedule_set_factor(tensor_optimizer_t *optimizer, int32_t schedule, int32_t group,
                                         double factor) {
  tn_optimizer_use self = tn_use_optimizer("schedule_set_factor", optimizer);
  return TN_FINISH(self, tn_schedule_factor(self.optimizer, schedule, group, factor));
}

int32_t tensor_schedule_one_cycle(tensor_optimizer_t *optimizer, const tensor_t *max_lr, int64_t total_steps,
                                  double pct_start, const char *anneal_strategy, double base_momentum,
                                  double max_momentum, double div_factor, double final_div_factor, bool three_phase) {
  tn_optimizer_use self = tn_use_with_tensor("schedule_one_cycle", optimizer, max_lr);
  int is_linear = 0;
  bool is_valid = self.optimizer && tn_take_choice("anneal_strategy", anneal_strategy, "cos, linear", 0, &is_linear);
  const tn_cycle cycle = {pct_start, div_factor, final_div_factor, base_momentum, max_momentum, is_linear, three_phase};
  return end_adding(&self, is_valid ? tn_add_one_cycle(self.optimizer, self.tensor, total_steps, cycle) : tn_failure());
}

int32_t tensor_schedule_plateau(tensor_optimizer_t *optimizer, const char *mode, double factor, int64_t patience,
                                double threshold, const char *threshold_mode, int64_t cooldown, const tensor_t *min_lr,
                                double eps) {
  tn_optimizer_use self = tn_use_with_tensor("schedule_plateau", optimizer, min_lr);
  int maximizes = 0, is_absolute = 0;
  bool is_valid = self.optimizer && tn_take_choice("mode", mode, "min, max", 0, &maximizes) &&
                  tn_take_choice("threshold_mode", threshold_mode, "rel, abs", 0, &is_absolute);
  const tn_plateau plateau = {factor, threshold, eps, patience, cooldown, maximizes, is_absolute};
  return end_adding(&self, is_valid ? tn_add_plateau(self.optimizer, self.tensor, plateau) : tn_failure());
}

tensor_status tensor_schedule_report(tensor_optimizer_t *optimizer, int32_t schedule, double metric) {
  tn_optimizer_use self = tn_use_optimizer("schedule_report", optimizer);
  return TN_FINISH(self, tn_report_metric(self.optimizer, schedule, metric));
}

tensor_t *tensor_schedule_state(const tensor_optimizer_t *optimizer, int32_t schedule) {
  tn_optimizer_use self = tn_use_optimizer("schedule_state", optimizer);
  return TN_GIVE(self, tn_get_schedule_state(self.optimizer, schedule));
}

tensor_status tensor_schedule_set_state(tensor_optimizer_t *optimizer, int32_t schedule, const tensor_t *state) {
  tn_optimizer_use self = tn_use_with_tensor("schedule_set_state", optimizer, state);
  return TN_FINISH(self, tn_set_schedule_state(self.optimizer, schedule, self.tensor));
}
