// Sequences of random numbers.
#ifndef TENUTO_RANDOM_HPP
#define TENUTO_RANDOM_HPP

#include <tenuto/module.hpp>
#include <tenuto/operations.hpp>

namespace tenuto {

/** A sequence of random numbers, for every device. A copy names the same one. */
class Generator {
 public:
  /** A sequence of its own, which the system seeds. */
  Generator() : handle_(detail::shared(tensor_generator_create())) {}
  explicit Generator(uint64_t seed) : Generator() { manual_seed(seed); }

  /** The sequence that operations use by default. */
  static Generator of_process() { return Generator(detail::shared(tensor_generator_default())); }

  /** For calling C. */
  tensor_generator_t *handle() const noexcept { return handle_.get(); }

  void manual_seed(uint64_t seed) const { detail::check(tensor_generator_seed(handle(), seed)); }

  /** Two int64: the seed, and how far the sequence has come. */
  Tensor state() const { return Tensor::adopt(tensor_generator_state(handle())); }
  void set_state(const Tensor &state) const { detail::check(tensor_generator_set_state(handle(), state.handle())); }

  /** Gives `function()`, for which all that this thread draws comes from this generator. */
  template <class Function>
  decltype(auto) run(Function &&function) const {
    detail::check(tensor_generator_enter(handle()));
    auto leave = [](tensor_generator_t *) { tensor_generator_leave(); };
    const std::unique_ptr<tensor_generator_t, decltype(leave)> entered(handle(), leave);
    return std::forward<Function>(function)();
  }

 private:
  explicit Generator(std::shared_ptr<tensor_generator_t> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<tensor_generator_t> handle_;
};

namespace init {

/** The factor for initial weights that suits a nonlinearity. Only "leaky_relu" has a slope. */
inline double calculate_gain(const Text &nonlinearity, double slope = 0.01) {
  return detail::checked(tensor_init_calculate_gain(nonlinearity.c_str(), slope));
}

}  // namespace init

namespace nn {
namespace init = tenuto::init;  // NOLINT(misc-unused-alias-decls)
}

}  // namespace tenuto

#endif
