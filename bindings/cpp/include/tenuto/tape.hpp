// Guards that switch recording and mixed precision on and off. Each stays on its thread.
#ifndef TENUTO_TAPE_HPP
#define TENUTO_TAPE_HPP

#include <functional>
#include <tenuto/tensor.hpp>

namespace tenuto {

/** What a backward pass leaves behind. */
enum class Pass : uint32_t {
  free = 0,             // it frees the values that were saved for it
  keep = TAPE_KEEP,     // it keeps them, for another pass
  record = TAPE_RECORD  // it is itself recorded, for higher derivatives
};

/** While it lives, this thread records the operations on tensors that require a gradient. */
class Tape {
 public:
  /** While it lives, the tape records nothing, and a leaf can be written to. */
  class Pause {
   public:
    explicit Pause(const Tape &tape) : handle_(tape.handle_) { detail::check(tape_pause(handle_)); }
    Pause(const Pause &) = delete;
    Pause &operator=(const Pause &) = delete;
    ~Pause() { tape_resume(handle_); }

   private:
    tape_t *handle_;
  };

  Tape() : handle_(detail::checked(tape_open())) {}
  Tape(const Tape &) = delete;
  Tape &operator=(const Tape &) = delete;
  ~Tape() { tape_close(handle_); }

  [[nodiscard]] Pause pause() const { return Pause(*this); }

  /** Adds to the `grad` of each leaf that the output depends on. One of several elements needs its own gradient. */
  void backward(const Tensor &output, const Tensor &upstream = {}, Pass pass = Pass::free) const {
    detail::check(tape_backward_with(handle_, output.handle(), upstream.handle(), static_cast<uint32_t>(pass)));
  }

  /** The gradient for each input, which need not be a leaf. It changes no leaf's `grad`. */
  std::vector<Tensor> grad(const Tensor &output, const std::vector<Tensor> &inputs, const Tensor &upstream = {},
                           Pass pass = Pass::free) const {
    const tensor_t *from = output.handle(), *seed = upstream.handle();
    std::vector<tensor_t *> made(inputs.size());
    std::vector<Tensor> grads(inputs.size());
    detail::check(tape_grad(handle_, &from, &seed, 1, detail::handles(inputs).data(), detail::length(inputs),
                            static_cast<uint32_t>(pass), made.data()));
    for (size_t i = 0; i < made.size(); i++) grads[i] = Tensor::adopt(made[i]);
    return grads;
  }

  /** The derivative of a real output by each input, with the output's axes and then the input's. It takes a pass for
   * each element of the output, and frees no saved value. An input that the output does not depend on gets zeros. */
  std::vector<Tensor> jacobian(const Tensor &output, const std::vector<Tensor> &inputs, Pass pass = Pass::keep) const {
    return blocks(tape_jacobian, output, inputs, pass);
  }

  /** The second derivatives of one number: a tensor for each pair of inputs, row by row. */
  std::vector<Tensor> hessian(const Tensor &output, const std::vector<Tensor> &inputs, Pass pass = Pass::keep) const {
    return blocks(tape_hessian, output, inputs, pass);
  }

  /** How fast the output changes as each input moves along its tangent. */
  Tensor jvp(const Tensor &output, const std::vector<Tensor> &inputs, const std::vector<Tensor> &tangents,
             Pass pass = Pass::keep) const {
    return Tensor::adopt(tape_jvp(handle_, output.handle(), detail::handles(inputs).data(), detail::length(inputs),
                                  detail::handles(tangents).data(), detail::length(tangents), with_unused(pass)));
  }

  /** For calling C. */
  tape_t *handle() const noexcept { return handle_; }

 private:
  static uint32_t with_unused(Pass pass) { return static_cast<uint32_t>(pass) | TAPE_ALLOW_UNUSED; }

  std::vector<Tensor> blocks(decltype(tape_jacobian) *function, const Tensor &output, const std::vector<Tensor> &inputs,
                             Pass pass) const {
    return detail::adopt_list([&](tensor_t **made, int64_t capacity) {
      return function(handle_, output.handle(), detail::handles(inputs).data(), detail::length(inputs),
                      with_unused(pass), made, capacity);
    });
  }

  tape_t *handle_;
};

/** While it lives, this thread takes products, convolutions and attention in `dtype`, and the losses in float32, for
 * tensors on the CPU or else on any GPU. float32 switches that off. */
class Autocast {
 public:
  Autocast(Device device, DType dtype) : device_(id(device)), outer_(tensor_autocast_dtype(device_)) {
    detail::check(tensor_set_autocast(device_, id(dtype)));
  }
  Autocast(const Autocast &) = delete;
  Autocast &operator=(const Autocast &) = delete;
  ~Autocast() { tensor_set_autocast(device_, outer_); }

 private:
  tensor_device_t device_;
  tensor_dtype_t outer_;
};

/** Has each pass call a function once it has a tensor's gradient. A tensor that the function returns, unless it is
 * absent, takes the gradient's place. If it throws, the pass throws an Error. The hook outlasts this handle. */
class GradientHook {
 public:
  using Function = std::function<Tensor(const Tensor &)>;

  GradientHook(const Tensor &tensor, Function function)
      : handle_(detail::checked(tensor_register_hook(
                    tensor.handle(), run, [](void *held) { delete static_cast<Function *>(held); },
                    new Function(std::move(function)), 0)),
                tensor_hook_release) {}

  void remove() const { detail::check(tensor_hook_remove(handle_.get())); }

 private:
  static tensor_status run(void *function, const tensor_t *const *, const tensor_t *const *grads, const bool *,
                           const tensor_t **results) noexcept {
    try {
      *results = tensor_retain((*static_cast<Function *>(function))(Tensor::adopt(tensor_retain(*grads))).handle());
      return TENSOR_OK;
    } catch (const std::exception &error) {
      return tensor_set_error(TENSOR_ERROR_ARGUMENT, error.what());
    } catch (...) {
      return TENSOR_ERROR_ARGUMENT;
    }
  }

  std::shared_ptr<tensor_hook_t> handle_;
};

}  // namespace tenuto

#endif
