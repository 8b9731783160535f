// Functions that run before and after a module's forward.
#ifndef TENUTO_HOOKS_HPP
#define TENUTO_HOOKS_HPP

#include <functional>
#include <map>
#include <tenuto/module.hpp>

namespace tenuto::nn {

/** The module M, with the same keys, whose forward of one tensor runs hooks. A copy has the same hooks. A hook that
 * returns an absent tensor changes nothing, and any other takes the place of the input or the output. */
template <class M>
class Hooked : public M {
 public:
  explicit Hooked(const M &module) : M(module) {}

  /** These two return a number, for remove_hook. */
  int64_t register_forward_pre_hook(std::function<Tensor(const Tensor &input)> hook) const {
    return add(hooks_->before, std::move(hook));
  }
  int64_t register_forward_hook(std::function<Tensor(const Tensor &input, const Tensor &output)> hook) const {
    return add(hooks_->after, std::move(hook));
  }

  void remove_hook(int64_t number) const {
    if (hooks_->before.erase(number) + hooks_->after.erase(number)) mark_changed();
  }

  Tensor forward(Tensor input) const {
    detail::check(tensor_module_watch(this->handle()));
    const Hooks hooks = *hooks_;  // since one may remove itself
    for (const auto &each : hooks.before) replace(input, each.second(input));
    Tensor output = M::forward(input);
    for (const auto &each : hooks.after) replace(output, each.second(input, output));
    return output;
  }

 private:
  struct Hooks {
    std::map<int64_t, std::function<Tensor(const Tensor &)>> before;
    std::map<int64_t, std::function<Tensor(const Tensor &, const Tensor &)>> after;
    int64_t count = 0;
  };

  static void replace(Tensor &tensor, const Tensor &other) {
    if (!other.is_absent()) tensor = other;
  }

  void mark_changed() const { detail::check(tensor_module_mark_changed(this->handle())); }

  template <class Hook>
  int64_t add(std::map<int64_t, Hook> &hooks, Hook hook) const {
    hooks.emplace(hooks_->count, std::move(hook));
    mark_changed();
    return hooks_->count++;
  }

  std::shared_ptr<Hooks> hooks_ = std::make_shared<Hooks>();
};

}  // namespace tenuto::nn

#endif
