// The tensor that owns a handle, and the operands that operations take.
#ifndef TENUTO_TENSOR_HPP
#define TENUTO_TENSOR_HPP

#include <memory>
#include <ostream>
#include <tenuto/arguments.hpp>
#include <tenuto/dtypes.hpp>

namespace tenuto {

class Operand;

/** A copy names the same tensor, as a shared_ptr does, so `const` does not protect the elements. */
class Tensor {
 public:
  /** The absent tensor, which is also what a move leaves. */
  Tensor() noexcept : handle_(tensor_none()) {}
  Tensor(const Tensor &other) : Tensor(other.is_absent() ? Tensor() : adopt(tensor_retain(other.handle_))) {}
  Tensor(Tensor &&other) noexcept : handle_(other.release()) {}
  ~Tensor() {
    if (!is_absent()) tensor_release(handle_);
  }

  /** A variable comes to name another tensor. */
  Tensor &operator=(Tensor other) & noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }

  /** A view has its elements written: `x[0] = 1`. To drop a fraction or an imaginary part is an error. */
  void operator=(const Operand &values) &&;

  /** Takes over what a C function returned, out of any scope. Given NULL, it throws the thread's last error. */
  static Tensor adopt(tensor_t *handle) {
    Tensor tensor;
    if (handle != tensor.handle_) tensor.handle_ = detail::checked(tensor_unscope(handle));
    return tensor;
  }

  /** For calling C. */
  tensor_t *handle() const noexcept { return handle_; }

  /** Gives up the handle, for the caller to free. */
  [[nodiscard]] tensor_t *release() noexcept { return std::exchange(handle_, tensor_none()); }

  bool is_absent() const noexcept { return handle_ == tensor_none(); }
  int64_t id() const { return detail::checked(tensor_id(handle_)); }
  DType dtype() const { return DType{detail::checked(tensor_dtype(handle_))}; }
  int32_t block_axis() const { return detail::checked(tensor_block_axis(handle_)); }
  Device device() const { return Device{detail::checked(tensor_device(handle_))}; }
  int32_t rank() const { return detail::checked(tensor_rank(handle_)); }
  int64_t count() const { return detail::checked(tensor_count(handle_)); }
  int64_t size(int32_t axis) const { return detail::checked(tensor_size(handle_, axis)); }
  bool is_contiguous() const { return detail::checked(tensor_is_contiguous(handle_)); }
  bool is_writable() const { return detail::checked(tensor_is_writable(handle_)); }
  std::string name() const { return detail::checked(tensor_name(handle_)); }
  void set_name(const std::string &name) const { detail::check(tensor_set_name(handle_, name.c_str())); }

  Shape shape() const {
    Shape sizes(static_cast<size_t>(rank()));
    tensor_layout(handle_, sizes.data(), nullptr, detail::length(sizes));
    return sizes;
  }

  /** In elements. */
  std::vector<int64_t> strides() const {
    std::vector<int64_t> steps(static_cast<size_t>(rank()));
    tensor_layout(handle_, nullptr, steps.data(), detail::length(steps));
    return steps;
  }

  /** A view: `x[0]`, or `x[{range(1), new_axis, -1}]`. */
  Tensor operator[](std::initializer_list<Index> items) const {
    return adopt(tensor_index(handle_, Index::fields(items), detail::length(items)));
  }
  Tensor operator[](Index item) const { return (*this)[{item}]; }

  /** The one element, converted as astype would. It throws rather than drop an imaginary part. */
  template <class T = double>
  T item() const {
    T value{};
    read(&value, 1);
    return value;
  }

  /** The elements in row-major order, converted likewise. */
  template <class T = double>
  std::vector<T> to_vector() const {
    auto elements = static_cast<size_t>(count());
    if constexpr (std::is_same_v<T, bool>) {  // whose vector holds bits
      auto values = std::make_unique<bool[]>(elements);
      read(values.get(), elements);
      return std::vector<bool>(values.get(), values.get() + elements);
    } else {
      std::vector<T> values(elements);
      read(values.data(), elements);
      return values;
    }
  }

  /** The address of the element whose indices are all 0. T is its type, and const for read-only memory. */
  template <class T>
  T *data() const {
    if (dtype() != dtype_of<T>()) {
      throw Error(TENSOR_ERROR_DTYPE,
                  "data: the elements are " + to_string(dtype()) + ", not " + to_string(dtype_of<T>()));
    }
    if (!std::is_const_v<T> && !is_writable()) throw Error(TENSOR_ERROR_READ_ONLY, "data: the elements are read-only");
    return static_cast<T *>(detail::checked(tensor_data(handle_)));
  }

  /** Lends the memory through DLPack, until the struct's deleter is called. On a GPU, the consumer's stream is made to
   * wait for the work given so far. */
  [[nodiscard]] DLManagedTensorVersioned *to_dlpack(int64_t stream = TENSOR_STREAM_DEFAULT) const {
    return detail::checked(tensor_to_dlpack(handle_, tenuto::id(device()), false, stream));
  }

  bool is_leaf() const { return detail::checked(tensor_is_leaf(handle_)); }
  bool requires_grad() const { return detail::checked(tensor_requires_grad(handle_)); }

  /** Makes it a leaf, in which backward passes collect a gradient, or stops that. */
  Tensor set_requires_grad(bool requires_grad = true) const {
    detail::check(tensor_set_requires_grad(handle_, requires_grad));
    return *this;
  }

  /** A leaf's gradient, which is absent until a backward pass reaches it. */
  Tensor grad() const { return adopt(tensor_grad(handle_)); }
  void set_grad(const Tensor &grad) const { detail::check(tensor_set_grad(handle_, grad.handle_)); }
  void clear_grad() const { detail::check(tensor_clear_grad(handle_)); }

  /** Has backward passes collect its gradient although it is no leaf. */
  void retain_grad() const { detail::check(tensor_retain_grad(handle_)); }

  /** A tensor of the same memory, through which no gradient flows. */
  Tensor detach() const { return adopt(tensor_detach(handle_)); }

 private:
  template <class T>
  void read(T *values, size_t elements) const {
    detail::check(tensor_read_as(handle_, tenuto::id(dtype_of<T>()), values, elements * sizeof(T)));
  }

  tensor_t *handle_;
};

inline std::string to_string(const Tensor &x) { return detail::printed(tensor_format, x.handle()); }
inline std::ostream &operator<<(std::ostream &stream, const Tensor &x) { return stream << to_string(x); }

/** An argument of an operation: a tensor, anything that converts to one, or a plain number. It borrows a tensor, so
 * it is only for parameters. */
class Operand {
 public:
  Operand(const Tensor &tensor) : handle_(tensor.handle()) {}

  template <class T, std::enable_if_t<detail::is_element<T> || std::is_convertible_v<T, Tensor>, int> = 0>
  Operand(const T &value) : owned_(made_of(value)), handle_(owned_.handle()) {}

  Operand(const Operand &) = delete;

  tensor_t *handle() const noexcept { return handle_; }

 private:
  template <class T>
  static Tensor made_of(const T &value) {
    if constexpr (!detail::is_element<T>) {
      return value;
    } else if constexpr (std::is_same_v<T, bool>) {
      return Tensor::adopt(tensor_scalar_bool(value));
    } else if constexpr (std::is_unsigned_v<T>) {
      return Tensor::adopt(tensor_scalar_u64(value));
    } else if constexpr (std::is_integral_v<T>) {
      return Tensor::adopt(tensor_scalar_i64(value));
    } else if constexpr (std::is_convertible_v<T, double>) {
      return Tensor::adopt(tensor_scalar_f64(value));
    } else {
      return Tensor::adopt(tensor_scalar_complex(value.real(), value.imag()));
    }
  }

  Tensor owned_;
  tensor_t *handle_;
};

inline void Tensor::operator=(const Operand &values) && {
  detail::check(tensor_index_put_into(handle_, handle_, nullptr, 0, nullptr, 0, values.handle(), false));
}

namespace detail {

// An operator needs a tensor on one side, so that it never competes for other types.
template <class A, class B>
using IfOperands = std::enable_if_t<(std::is_same_v<A, Tensor> && std::is_convertible_v<B, const Operand &>) ||
                                        (std::is_same_v<B, Tensor> && std::is_convertible_v<A, const Operand &>),
                                    int>;

inline std::vector<const tensor_t *> handles(const std::vector<Tensor> &tensors) {
  std::vector<const tensor_t *> list;
  list.reserve(tensors.size());
  for (const Tensor &each : tensors) list.push_back(each.handle());
  return list;
}

// Calls a function that returns how many results it has, and gives them only if there is room for all.
template <class Call>
std::vector<Tensor> adopt_list(Call call) {
  std::vector<Tensor> tensors;
  for (int64_t capacity = 16;;) {
    std::vector<tensor_t *> made(static_cast<size_t>(capacity));
    tensors.reserve(made.size());
    int64_t count = checked(call(made.data(), capacity));
    if (count > std::exchange(capacity, count)) continue;
    made.resize(static_cast<size_t>(count));
    for (tensor_t *handle : made) tensors.push_back(Tensor::adopt(handle));
    return tensors;
  }
}

}  // namespace detail

/** A copy of row-major values, by default in their own dtype. */
template <class T>
Tensor tensor(const std::vector<T> &values, const Shape &shape, DType dtype = dtype_of<T>(), Device device = cpu) {
  if constexpr (std::is_same_v<T, bool>) {
    return tensor(std::vector<uint8_t>(values.begin(), values.end()), shape, dtype == default_dtype ? boolean : dtype,
                  device);
  } else {
    return Tensor::adopt(tensor_from_buffer(id(dtype_of<T>()), values.data(), values.size() * sizeof(T), shape.data(),
                                            detail::length(shape), id(dtype), id(device)));
  }
}

/** A tensor over memory that has to outlast it, and is read-only if T is const. No strides mean row-major. */
template <class T>
Tensor wrap(T *data, const Shape &shape, const std::vector<int64_t> &strides = {}, Device device = cpu) {
  if (!strides.empty() && strides.size() != shape.size()) {
    throw Error(TENSOR_ERROR_SHAPE,
                "wrap: " + std::to_string(strides.size()) + " strides for " + std::to_string(shape.size()) + " axes");
  }
  return Tensor::adopt(tensor_wrap(id(dtype_of<T>()), const_cast<std::remove_const_t<T> *>(data), shape.data(),
                                   strides.empty() ? nullptr : strides.data(), detail::length(shape), id(device),
                                   std::is_const_v<T>, nullptr, nullptr));
}

/** A tensor over another library's memory. It takes over the struct, unless it throws. */
inline Tensor from_dlpack(DLManagedTensorVersioned *managed) { return Tensor::adopt(tensor_from_dlpack(managed)); }

}  // namespace tenuto

#endif
