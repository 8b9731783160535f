// Layers and networks, with PyTorch's names, defaults and keys, and the batches and checkpoints to train them.
#ifndef TENUTO_NN_HPP
#define TENUTO_NN_HPP

#include <deque>
#include <functional>
#include <map>
#include <tenuto/layers.hpp>
#include <tenuto/optim.hpp>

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

/** Projects queries, keys and values, attends in each head, and mixes the heads. */
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(int64_t embed_dim, int64_t num_heads, double dropout = 0, bool bias = true,
                     bool batch_first = false)
      : in_proj_weight(this, "in_proj_weight", xavier_weight({thrice(embed_dim), embed_dim})),
        in_proj_bias(this, "in_proj_bias", bias ? zeros({thrice(embed_dim)}) : Tensor()),
        out_proj(this, "out_proj", Linear(embed_dim, embed_dim, false)),
        num_heads_(num_heads),
        dropout_(dropout),
        batch_first_(batch_first) {
    if (bias) out_proj->bias = zeros({embed_dim}).set_requires_grad();
  }

  /** A mask is true where attending is barred, or adds to the scores. */
  Tensor forward(const Tensor &query, const Tensor &key, const Tensor &value, const Tensor &key_padding_mask = {},
                 const Tensor &attn_mask = {}, bool is_causal = false) const {
    return out_proj->forward(multi_head_attention(query, key, value, num_heads_, in_proj_weight, in_proj_bias,
                                                  key_padding_mask, attn_mask, is_training() ? dropout_ : 0, is_causal,
                                                  batch_first_));
  }

  /** Self-attention with no mask. */
  Tensor forward(const Tensor &input) const { return forward(input, input, input); }

  Parameter in_proj_weight, in_proj_bias;
  Child<Linear> out_proj;

 private:
  // A width that would overflow is one for the library to refuse.
  static int64_t thrice(int64_t width) { return width < 0 || width > INT64_MAX / 3 ? width : 3 * width; }

  int64_t num_heads_;
  double dropout_;
  bool batch_first_;
};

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
