// Guards that switch recording and mixed precision on and off. Each stays on its thread.
#ifndef TENUTO_TAPE_HPP
#define TENUTO_TAPE_HPP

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

  /** For calling C. */
  tape_t *handle() const noexcept { return handle_; }

 private:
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

}  // namespace tenuto

#endif
