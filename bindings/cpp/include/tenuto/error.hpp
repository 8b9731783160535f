// The C ABI's failures, as exceptions.
#ifndef TENUTO_ERROR_HPP
#define TENUTO_ERROR_HPP

#include <tenuto/tenuto.h>

#include <stdexcept>
#include <string>
#include <type_traits>

namespace tenuto {

/** Its message names the operation and the cause. */
class Error : public std::runtime_error {
 public:
  Error(tensor_status status, const std::string &message) : std::runtime_error(message), status_(status) {}

  /** One of the TENSOR_ERROR constants. */
  tensor_status status() const noexcept { return status_; }

 private:
  tensor_status status_;
};

namespace detail {

[[noreturn]] inline void throw_last_error() { throw Error(tensor_last_status(), tensor_last_error()); }

inline void check(tensor_status status) {
  if (status != TENSOR_OK) throw_last_error();
}

// The answer to a query, which fails with NULL or -1.
template <class Answer>
Answer checked(Answer answer) {
  if constexpr (std::is_pointer_v<Answer>) {
    if (!answer) throw_last_error();
  } else {
    if (answer == -1) throw_last_error();
  }
  return answer;
}

// Calls a function that prints as snprintf does.
template <class Print, class... Arguments>
std::string printed(Print print, Arguments... arguments) {
  std::string text;
  for (;;) {
    auto length = static_cast<size_t>(checked(print(arguments..., text.data(), text.size() + 1)));
    bool did_fit = length <= text.size();
    text.resize(length);
    if (did_fit) return text;
  }
}

}  // namespace detail
}  // namespace tenuto

#endif
