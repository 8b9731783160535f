// Layers and networks, with PyTorch's names, defaults and keys, and the batches and checkpoints to train them.
#ifndef TENUTO_NN_HPP
#define TENUTO_NN_HPP

#include <deque>
#include <functional>
#include <map>
#include <tenuto/hooks.hpp>
#include <tenuto/optim.hpp>
#include <tenuto/transformer_layers.hpp>

namespace tenuto::nn {

/** Modules of one type, whose keys are their positions. */
template <class M>
class ModuleList : public Module {
 public:
  ModuleList(std::initializer_list<M> modules = {}) {
    for (const M &module : modules) push_back(module);
  }

  void push_back(const M &module) { items_->emplace_back(this, std::to_string(size()), module); }
  size_t size() const { return detail::check(tensor_module_watch(handle())), items_->size(); }
  Child<M> &operator[](size_t index) const { return items_->at(index); }
  auto begin() const { return items_->begin(); }
  auto end() const { return begin() + static_cast<std::ptrdiff_t>(size()); }

 private:
  std::shared_ptr<std::deque<Child<M>>> items_ = std::make_shared<std::deque<Child<M>>>();
};

/** Gives each module the result of the one before. */
class Sequential : public Module {
 public:
  Sequential() = default;

  /** Their keys are their positions. */
  template <class First, class... Rest>
  explicit Sequential(const First &first, const Rest &...rest) {
    (then(first), ..., then(rest));
  }

  template <class M>
  Sequential &then(const M &module) {
    return then(std::to_string(steps_->size()), module);
  }

  /** Adds one under a key that it does not have yet. */
  template <class M>
  Sequential &then(const std::string &key, const M &module) {
    for (const Step &step : *steps_) {
      if (step.first == key) throw Error(TENSOR_ERROR_ARGUMENT, "Sequential: it has the key \"" + key + "\" already");
    }
    Step step(key, [module](const Tensor &input) { return module.forward(input); });
    steps_->reserve(steps_->size() + 1);
    detail::check(tensor_module_set_child(handle(), Text(key).c_str(), module.handle()));
    steps_->push_back(std::move(step));
    return *this;
  }

  Tensor forward(Tensor input) const {
    detail::check(tensor_module_watch(handle()));
    for (const Step &step : *steps_) input = step.second(input);
    return input;
  }

 private:
  using Step = std::pair<std::string, std::function<Tensor(const Tensor &)>>;
  std::shared_ptr<std::vector<Step>> steps_ = std::make_shared<std::vector<Step>>();
};

/** Transformer layers one after another, and then a norm if there is one. */
template <class Layer>
class TransformerStack : public Module {
 public:
  /** `make` gives a new layer each time. */
  TransformerStack(const std::function<Layer()> &make, int64_t num_layers, const std::optional<LayerNorm> &last = {})
      : layers(this, "layers", ModuleList<Layer>()) {
    for (int64_t i = 0; i < num_layers; i++) layers->push_back(make());
    if (last) norm.emplace(this, "norm", *last);
  }

  /** Each layer gets the arguments that follow the input. */
  template <class... Rest>
  Tensor forward(Tensor input, const Rest &...rest) const {
    for (const Child<Layer> &layer : *layers) input = layer->forward(input, rest...);
    return norm ? (*norm)->forward(input) : input;
  }

  Child<ModuleList<Layer>> layers;
  std::optional<Child<LayerNorm>> norm;
};

using TransformerEncoder = TransformerStack<TransformerEncoderLayer>;
using TransformerDecoder = TransformerStack<TransformerDecoderLayer>;

// ---- Batches ----

/** As tensor_batches_create takes them. */
struct BatchOptions {
  bool shuffle = true;
  int64_t seed = 0;
  bool drop_last = false;
  int64_t rank = 0, ranks = 1;
};

/** Cuts tensors along their first axis. The seed and the epoch alone decide the order. */
class Batches {
 public:
  Batches(const std::vector<Tensor> &tensors, int64_t size, const BatchOptions &options = {})
      : handle_(detail::shared(tensor_batches_create(detail::handles(tensors).data(), detail::length(tensors), size,
                                                     options.shuffle, options.seed, options.drop_last, options.rank,
                                                     options.ranks))) {}

  /** The batches of a whole epoch. */
  int64_t count() const { return detail::checked(tensor_batches_count(handle_.get())); }

  /** A part of each tensor. The step counts through all the epochs, so it is all that a checkpoint needs. */
  std::vector<Tensor> at(int64_t step) const {
    return detail::adopt_list(
        [&](tensor_t **made, int64_t capacity) { return tensor_batches_at(handle_.get(), step, made, capacity); });
  }

 private:
  std::shared_ptr<tensor_batches_t> handle_;
};

// ---- Checkpoints ----

using Counters = std::map<std::string, int64_t>;

}  // namespace tenuto::nn

namespace tenuto::detail {

template <class Transfer>
nn::Counters transfer(Transfer function, const Text &path, const nn::Module &model,
                      const std::vector<optim::Optimizer> &optimizers, nn::Counters counters) {
  std::vector<tensor_optimizer_t *> handles(optimizers.size());
  for (size_t i = 0; i < handles.size(); i++) handles[i] = optimizers[i].handle();
  std::vector<int64_t> values;
  for (const auto &counter : counters) values.push_back(counter.second);
  check(function(model.handle(), path.c_str(), handles.data(), length(handles), names_of(counters).data(),
                 values.data(), length(values)));
  auto value = values.begin();
  for (auto &counter : counters) counter.second = *value++;
  return counters;
}

inline nn::Module holding(const nn::NamedTensors &tensors) {
  nn::Module holder;
  for (const auto &[key, tensor] : tensors) {
    check(tensor_module_set_tensor(holder.handle(), key.c_str(), tensor.handle(), TENSOR_BUFFERS));
  }
  return holder;
}

}  // namespace tenuto::detail

namespace tenuto::nn {

/** Writes one safetensors file with the model, the optimizers and their schedules, the random state and the counters.
 */
inline void save_checkpoint(const Text &path, const Module &model, const std::vector<optim::Optimizer> &optimizers = {},
                            const Counters &counters = {}) {
  detail::transfer(tensor_module_save_checkpoint, path, model, optimizers, counters);
}

/** Restores all that or, if it throws, nothing, and returns the counters that are named. */
inline Counters load_checkpoint(const Text &path, const Module &model,
                                const std::vector<optim::Optimizer> &optimizers = {},
                                const std::vector<std::string> &counter_names = {}) {
  Counters counters;
  for (const std::string &name : counter_names) counters[name] = 0;
  return detail::transfer(tensor_module_load_checkpoint, path, model, optimizers, std::move(counters));
}

/** The same two for only some of a model's tensors, such as its adapters. */
inline void save_checkpoint(const Text &path, const NamedTensors &chosen,
                            const std::vector<optim::Optimizer> &optimizers = {}, const Counters &counters = {}) {
  save_checkpoint(path, detail::holding(chosen), optimizers, counters);
}

inline Counters load_checkpoint(const Text &path, const NamedTensors &chosen,
                                const std::vector<optim::Optimizer> &optimizers = {},
                                const std::vector<std::string> &counter_names = {}) {
  return load_checkpoint(path, detail::holding(chosen), optimizers, counter_names);
}

}  // namespace tenuto::nn

#endif
