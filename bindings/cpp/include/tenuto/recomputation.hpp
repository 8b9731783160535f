// Activation checkpointing.
#ifndef TENUTO_RECOMPUTATION_HPP
#define TENUTO_RECOMPUTATION_HPP

#include <exception>
#include <optional>
#include <tenuto/tensor.hpp>

namespace tenuto {
namespace detail {

template <class Call>
struct Checkpointed {
  struct Outcome {
    std::optional<std::invoke_result_t<Call &>> result;
    std::exception_ptr exception;
  };

  Call call;
  Outcome *first;  // until the first run

  static int32_t run(void *context, const tensor_t *const *, int32_t, tensor_t **, int32_t) noexcept {
    auto *self = static_cast<Checkpointed *>(context);
    Outcome later, &outcome = *(self->first ? std::exchange(self->first, nullptr) : &later);
    try {
      outcome.result.emplace(self->call());
      return 0;
    } catch (const Error &error) {
      outcome.exception = std::current_exception();
      tensor_set_error(error.status(), error.what());
    } catch (const std::exception &error) {
      outcome.exception = std::current_exception();
      tensor_set_error(TENSOR_ERROR_ARGUMENT, error.what());
    } catch (...) {
      outcome.exception = std::current_exception();
    }
    return -1;
  }

  static void release(void *context) noexcept { delete static_cast<Checkpointed *>(context); }
};

}  // namespace detail

/** Gives `function(arguments...)`, and keeps none of the values that its gradient needs. The backward pass calls a copy
 * of the function again, with copies of the arguments, so what it holds by reference has to last until then. That call
 * draws the same random numbers, and moves no running statistics. If it throws, the pass throws an Error. */
template <class Function, class... Arguments>
auto checkpoint(Function function, const Arguments &...arguments) {
  // NOLINTNEXTLINE(bugprone-exception-escape): moving it copies its captures, and is allowed to throw
  auto call = [=]() mutable { return function(arguments...); };
  using Held = detail::Checkpointed<decltype(call)>;
  typename Held::Outcome outcome;
  int32_t count =
      tape_checkpoint(Held::run, Held::release, new Held{std::move(call), &outcome}, 0, nullptr, 0, nullptr, 0);
  if (outcome.exception) std::rethrow_exception(outcome.exception);
  detail::checked(count);
  return std::move(*outcome.result);  // NOLINT(bugprone-unchecked-optional-access): the run succeeded
}

}  // namespace tenuto

#endif
