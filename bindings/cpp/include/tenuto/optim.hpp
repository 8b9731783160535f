// Optimizers, schedules and clipping, with PyTorch's defaults and arithmetic.
#ifndef TENUTO_OPTIM_HPP
#define TENUTO_OPTIM_HPP

#include <functional>
#include <tenuto/module.hpp>

namespace tenuto::optim {

/** Such as `{{"lr", 0.1}, {"momentum", 0.9}}`. They are set in this order, and a switch is 0 or 1. */
using Settings = std::vector<std::pair<std::string, double>>;

/** Updates parameters from their gradients. A copy names the same optimizer. */
class Optimizer {
 public:
  /** The kind is "sgd", "adam", "adamw", "rmsprop" or "lbfgs", or "custom" for one whose step you write. */
  Optimizer(const Text &kind, const std::vector<Tensor> &parameters, const Settings &settings = {})
      : handle_(detail::shared(tensor_optimizer_create(kind.c_str()))) {
    for (const auto &[name, value] : settings) set(name, value);
    add_group(parameters);
  }

  /** For calling C. */
  tensor_optimizer_t *handle() const noexcept { return handle_.get(); }

  /** Gives it more parameters, which may have settings of their own, and returns their group's number. */
  int32_t add_group(const std::vector<Tensor> &parameters) const {
    return detail::checked(
        tensor_optimizer_add_group(handle(), detail::handles(parameters).data(), detail::length(parameters)));
  }

  void set(const Text &name, double value, int32_t group = TENSOR_ALL_GROUPS) const {
    detail::check(tensor_optimizer_set(handle(), group, name.c_str(), value));
  }

  double get(const Text &name, int32_t group = 0) const {
    return detail::checked(tensor_optimizer_get(handle(), group, name.c_str()));
  }

  /** Updates each parameter that has a gradient. */
  void step() const { detail::check(tensor_optimizer_step(handle())); }
  void zero_grad() const { detail::check(tensor_optimizer_zero_grad(handle())); }

  /** Gives each parameter that has a gradient a new one of zeros. */
  void set_grads_to_zeros() const { detail::check(tensor_optimizer_set_grads_to_zeros(handle())); }

  /** A step of L-BFGS, which returns the first loss. It calls the closure at several points, and each call has to clear
   * the gradients, find them again and return the loss. */
  Tensor minimize(const std::function<Tensor()> &closure) const {
    Tensor first = closure();
    try {
      for (Tensor loss = first; detail::checked(tensor_lbfgs_continue(handle(), loss.handle()));) loss = closure();
    } catch (...) {
      tensor_lbfgs_cancel(handle());
      throw;
    }
    return first;
  }

  int32_t group_count() const { return detail::checked(tensor_optimizer_group_count(handle())); }

  /** Those of all the groups are numbered in their order, from 0. */
  std::vector<Tensor> parameters(int32_t group = TENSOR_ALL_GROUPS) const {
    return detail::adopt_list([&](tensor_t **made, int64_t capacity) {
      return tensor_optimizer_parameters(handle(), group, made, capacity);
    });
  }

  /** A setting as a plain number, which a graph reads in each run. */
  Tensor number(const Text &name, int32_t group = 0) const {
    return Tensor::adopt(tensor_optimizer_number(handle(), group, name.c_str()));
  }

  /** What is kept under a name for one parameter or TENSOR_ALL_PARAMETERS, or an absent tensor. The library's own steps
   * have PyTorch's names, such as "exp_avg", and give copies. */
  Tensor state(int32_t parameter, const Text &name) const {
    return Tensor::adopt(tensor_optimizer_state(handle(), parameter, name.c_str()));
  }

  /** Keeps a tensor there, or with an absent one drops the name. Checkpoints hold it, and load it in place. */
  void set_state(int32_t parameter, const Text &name, const Operand &state) const {
    detail::check(tensor_optimizer_set_state(handle(), parameter, name.c_str(), state.handle()));
  }

  /** Copies of all that a checkpoint has of it, its schedules too. */
  nn::NamedTensors state_dict() const {
    const auto file = detail::shared(tensor_optimizer_state_dict(handle()));
    nn::NamedTensors state;
    for (int64_t i = 0; i < tensor_file_count(file.get()); i++) {
      const char *name = detail::checked(tensor_file_name(file.get(), i));
      state.emplace_back(name, Tensor::adopt(tensor_file_tensor(file.get(), name)));
    }
    return state;
  }

  /** Restores those or, if it throws, none. */
  void load_state_dict(const nn::NamedTensors &state) const {
    std::vector<const tensor_t *> sources(state.size());
    for (size_t i = 0; i < state.size(); i++) sources[i] = state[i].second.handle();
    detail::check(tensor_optimizer_load_state_dict(handle(), detail::names_of(state).data(), sources.data(),
                                                   detail::length(state)));
  }

 private:
  std::shared_ptr<tensor_optimizer_t> handle_;
};

/** One of an optimizer's schedules. It lives in the optimizer, and so in its checkpoints. */
class Schedule {
 public:
  /** Gives what to multiply a group's rate by in an epoch. */
  using Factor = std::function<double(int64_t epoch, int32_t group)>;

  /** Takes what one of the tensor_schedule functions returned. */
  Schedule(Optimizer optimizer, int32_t number) : optimizer_(std::move(optimizer)), number_(detail::checked(number)) {}

  /** A schedule of your own. */
  Schedule(const Optimizer &optimizer, Factor factor)
      : Schedule(optimizer, tensor_schedule_custom(optimizer.handle())) {
    own_ = std::make_shared<Own>(Own{std::move(factor), 0, INT64_MAX});
    follow();
  }

  /** Makes it apply only from epoch `first`, which it takes for its 0, up to but excluding `end`. */
  Schedule during(int64_t first, int64_t end = INT64_MAX) const {
    detail::check(tensor_schedule_limit(optimizer_.handle(), number_, first, end));
    if (own_) own_->first = first, own_->end = end;
    follow();
    return *this;
  }

  /** Goes on to the next epoch, and sets the learning rates for it. */
  void step() const {
    detail::check(tensor_schedule_advance(optimizer_.handle(), number_));
    follow();
  }

  /** The same for a plateau, given the metric of the epoch that has ended. */
  void step(double metric) const { detail::check(tensor_schedule_report(optimizer_.handle(), number_, metric)); }

  int64_t epoch() const { return detail::checked(tensor_schedule_epoch(optimizer_.handle(), number_)); }

 private:
  struct Own {
    Factor factor;
    int64_t first, end;
  };

  void follow() const {
    if (!own_ || epoch() < own_->first || epoch() >= own_->end) return;
    for (int32_t group = 0; group < optimizer_.group_count(); group++) {
      const double factor = own_->factor(epoch() - own_->first, group);
      detail::check(tensor_schedule_set_factor(optimizer_.handle(), number_, group, factor));
    }
  }

  Optimizer optimizer_;
  int32_t number_;
  std::shared_ptr<Own> own_;
};

/** Multiplies the rates by `gamma` once in every `step_size` epochs. */
inline Schedule schedule_step(const Optimizer &optimizer, int64_t step_size, double gamma = 0.1) {
  return {optimizer, tensor_schedule_step(optimizer.handle(), step_size, gamma)};
}

/** Lowers them along half a cosine, to `eta_min` at epoch `t_max`. */
inline Schedule schedule_cosine(const Optimizer &optimizer, int64_t t_max, double eta_min = 0) {
  return {optimizer, tensor_schedule_cosine(optimizer.handle(), t_max, eta_min)};
}

/** A warm-up: multiplies them by a factor that goes in a line to `end_factor` at epoch `total_iters`. */
inline Schedule schedule_linear(const Optimizer &optimizer, double start_factor = 1.0 / 3, double end_factor = 1,
                                int64_t total_iters = 5) {
  return {optimizer, tensor_schedule_linear(optimizer.handle(), start_factor, end_factor, total_iters)};
}

/** Multiplies them by a function of the epoch and the group. */
inline Schedule schedule_lambda(const Optimizer &optimizer, Schedule::Factor factor) {
  return {optimizer, std::move(factor)};
}

/** Raises them to `max_lr`, a number or a tensor with one for each group, and then lowers them far below their start.
 * The momentum does the opposite, unless both its bounds are 0. */
inline Schedule schedule_one_cycle(const Optimizer &optimizer, const Operand &max_lr, int64_t total_steps,
                                   double pct_start = 0.3, const Text &anneal_strategy = "cos",
                                   double base_momentum = 0.85, double max_momentum = 0.95, double div_factor = 25,
                                   double final_div_factor = 1e4, bool three_phase = false) {
  return {optimizer, tensor_schedule_one_cycle(optimizer.handle(), max_lr.handle(), total_steps, pct_start,
                                               anneal_strategy.c_str(), base_momentum, max_momentum, div_factor,
                                               final_div_factor, three_phase)};
}

/** Multiplies them by `factor` once the metric of its steps has not improved for more than `patience` epochs. */
inline Schedule schedule_plateau(const Optimizer &optimizer, const Text &mode = "min", double factor = 0.1,
                                 int64_t patience = 10, double threshold = 1e-4, const Text &threshold_mode = "rel",
                                 int64_t cooldown = 0, const Operand &min_lr = 0, double eps = 1e-8) {
  return {optimizer, tensor_schedule_plateau(optimizer.handle(), mode.c_str(), factor, patience, threshold,
                                             threshold_mode.c_str(), cooldown, min_lr.handle(), eps)};
}

/** Multiplies a loss by a scale, so that small float16 gradients do not vanish, and skips the steps that overflow. It
 * never waits for a GPU. A copy names the same scaler. */
class GradScaler {
 public:
  explicit GradScaler(double init_scale = 65536, double growth_factor = 2, double backoff_factor = 0.5,
                      int64_t growth_interval = 2000)
      : handle_(detail::shared(tensor_scaler_create(init_scale, growth_factor, backoff_factor, growth_interval))) {}

  /** For calling C. */
  tensor_scaler_t *handle() const noexcept { return handle_.get(); }

  Tensor scale(const Tensor &loss) const { return Tensor::adopt(tensor_scaler_scale(handle(), loss.handle())); }

  /** Divides the gradients by the scale before the step does, as clipping and a step of your own need. It returns a
   * bool: whether one of them is not finite. */
  Tensor unscale(const Optimizer &optimizer) const {
    return Tensor::adopt(tensor_scaler_unscale(handle(), optimizer.handle()));
  }

  /** Does that if it has not been done, and takes the step unless a gradient is not finite. */
  void step(const Optimizer &optimizer) const { detail::check(tensor_scaler_step(handle(), optimizer.handle())); }

  /** Moves the scale, once all the optimizers have stepped. */
  void update() const { detail::check(tensor_scaler_update(handle())); }

  /** Makes it part of the optimizer's checkpoints, as a step also does. Call it before you load one. */
  void attach(const Optimizer &optimizer) const { detail::check(tensor_scaler_attach(handle(), optimizer.handle())); }

  /** Six float64, of which the first is the scale. */
  Tensor state() const { return Tensor::adopt(tensor_scaler_state(handle())); }
  void set_state(const Tensor &state) const { detail::check(tensor_scaler_set_state(handle(), state.handle())); }

 private:
  std::shared_ptr<tensor_scaler_t> handle_;
};

/** Scales the gradients so that together they have a norm of at most `max_norm`, and returns the norm that they had. */
inline Tensor clip_grad_norm(const std::vector<Tensor> &parameters, double max_norm, double norm_type = 2) {
  return Tensor::adopt(
      tensor_clip_grad_norm(detail::handles(parameters).data(), detail::length(parameters), max_norm, norm_type));
}

/** Holds each element of the gradients between `-limit` and `limit`. */
inline void clip_grad_value(const std::vector<Tensor> &parameters, double limit) {
  detail::check(tensor_clip_grad_value(detail::handles(parameters).data(), detail::length(parameters), limit));
}

}  // namespace tenuto::optim

#endif
