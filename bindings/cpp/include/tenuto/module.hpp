// The base of every layer and network, and the members that declare its parts.
#ifndef TENUTO_MODULE_HPP
#define TENUTO_MODULE_HPP

#include <tenuto/tensor.hpp>

namespace tenuto {
namespace detail {

// Takes over the handle of an object of any kind. Given NULL, it throws the thread's last error.
template <class Object>
std::shared_ptr<Object> shared(Object *handle) {
  return {checked(handle), [](Object *last) { tensor_object_release(reinterpret_cast<tensor_object_t *>(last)); }};
}

// The names of some pairs, as C takes them. They last as long as the pairs.
template <class Pairs>
std::vector<const char *> names_of(const Pairs &pairs) {
  std::vector<const char *> names;
  names.reserve(pairs.size());
  for (const auto &pair : pairs) names.push_back(Text(pair.first).c_str() ? pair.first.c_str() : nullptr);
  return names;
}

inline Tensor number_or_absent(std::optional<double> number) {
  return number ? Tensor::adopt(tensor_scalar_f64(*number)) : Tensor();
}

}  // namespace detail

namespace nn {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/** Derive from it, declare the parts as Parameter, Buffer and Child members, and define `forward`. A copy names the
 * same module, as a Tensor's does. */
class Module {
 public:
  Module() : handle_(detail::shared(tensor_module_create())) {}
  Module(const Module &) = default;
  Module &operator=(const Module &) = delete;  // which would leave its holder with the old one

  /** For calling C. */
  tensor_module_t *handle() const noexcept { return handle_.get(); }

  /** Its own and then those of its modules. One that is shared is listed once. */
  std::vector<Tensor> parameters() const { return tensors(TENSOR_PARAMETERS); }
  NamedTensors named_parameters() const { return named(TENSOR_PARAMETERS); }
  NamedTensors named_buffers() const { return named(TENSOR_BUFFERS | TENSOR_UNSAVED_BUFFERS); }

  /** Every parameter and buffer under each of its keys. They are detached, and share its memory. */
  NamedTensors state_dict() const {
    NamedTensors state = named(TENSOR_STATE);
    for (auto &entry : state) entry.second = entry.second.detach();
    return state;
  }

  /** Copies values in, casting and moving them. Unless it is strict, keys that only one side has are left out. */
  void load_state_dict(const NamedTensors &state, bool is_strict = true) const {
    std::vector<const tensor_t *> sources;
    sources.reserve(state.size());
    for (const auto &entry : state) sources.push_back(entry.second.handle());
    detail::check(tensor_module_load_state(handle(), detail::names_of(state).data(), sources.data(),
                                           detail::length(state), is_strict));
  }

  /** Sets the mode throughout, which dropout and batch norm heed. */
  void train(bool is_training = true) const { detail::check(tensor_module_train(handle(), is_training)); }
  void eval() const { train(false); }
  bool is_training() const { return detail::checked(tensor_module_is_training(handle())); }

  /** Moves its tensors, or casts its real ones. They are replaced, so make the optimizer afterwards. */
  void to(Device device) const { detail::check(tensor_module_to(handle(), TENSOR_DEFAULT_DTYPE, id(device))); }
  void to(DType dtype) const { detail::check(tensor_module_to(handle(), id(dtype), TENSOR_SAME_DEVICE)); }

 protected:
  /** Takes over a handle. */
  explicit Module(tensor_module_t *handle) : handle_(detail::shared(handle)) {}

 private:
  std::vector<Tensor> tensors(int32_t kinds) const {
    return detail::adopt_list(
        [&](tensor_t **made, int64_t capacity) { return tensor_module_tensors(handle(), kinds, made, capacity); });
  }

  NamedTensors named(int32_t kinds) const {
    std::string keys(static_cast<size_t>(detail::checked(tensor_module_keys(handle(), kinds, nullptr, 0))), '\0');
    detail::checked(tensor_module_keys(handle(), kinds, keys.data(), keys.size() + 1));
    NamedTensors pairs;
    const char *key = keys.c_str();
    for (Tensor &tensor : tensors(kinds)) key += pairs.emplace_back(key, std::move(tensor)).first.size() + 1;
    return pairs;
  }

  std::shared_ptr<tensor_module_t> handle_;
};

/** A member for one of a module's tensors, which may be absent. It converts to the tensor that the module has now. */
template <int32_t kind>
class TensorPart {
 public:
  TensorPart(const Module *owner, Text name, const Tensor &tensor) : owner_(*owner), name_(std::move(name)) {
    *this = tensor;
  }
  TensorPart(const TensorPart &) = default;

  operator Tensor() const { return **this; }
  Tensor operator*() const { return Tensor::adopt(tensor_module_tensor(owner_.handle(), name_.c_str())); }

  /** Puts another tensor in its place, as it is: `head->weight = embed->weight` ties the two. */
  TensorPart &operator=(const Tensor &tensor) {
    detail::check(tensor.is_absent() ? tensor_module_remove(owner_.handle(), name_.c_str())
                                     : tensor_module_set_tensor(owner_.handle(), name_.c_str(), tensor.handle(), kind));
    return *this;
  }
  TensorPart &operator=(const TensorPart &other) { return *this = *other; }  // NOLINT(*-self-assignment,cert-oop54-cpp)

 private:
  Module owner_;
  Text name_;
};

/** One that is moved and saved, but not trained. */
using Buffer = TensorPart<TENSOR_BUFFERS>;

/** One that is trained. It starts as a leaf of the values' memory. */
struct Parameter : TensorPart<TENSOR_PARAMETERS> {
  Parameter(const Module *owner, Text name, const Tensor &values, bool requires_grad = true)
      : TensorPart(owner, std::move(name),
                   values.is_absent() ? values : values.detach().set_requires_grad(requires_grad)) {}
  using TensorPart::operator=;
};

/** A member for one of a module's modules, which is reached as through a pointer. */
template <class M>
class Child {
 public:
  Child(const Module *owner, Text name, const M &module) : owner_(*owner), name_(std::move(name)) { *this = module; }
  Child(const Child &) = default;

  M &operator*() const { return detail::check(tensor_module_watch(owner_.handle())), **module_; }
  M *operator->() const { return &**this; }

  /** Puts another module in its place. */
  Child &operator=(const M &module) {
    auto copy = std::make_unique<M>(module);
    detail::check(tensor_module_set_child(owner_.handle(), name_.c_str(), module.handle()));
    *module_ = std::move(copy);
    return *this;
  }
  Child &operator=(const Child &other) { return *this = *other; }  // NOLINT(*-self-assignment,cert-oop54-cpp)

 private:
  Module owner_;
  Text name_;
  std::shared_ptr<std::unique_ptr<M>> module_ = std::make_shared<std::unique_ptr<M>>();  // for the owner's copies too
};

}  // namespace nn
}  // namespace tenuto

#endif
