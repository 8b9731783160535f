// The time, calls and bytes of each operation, forward and backward.
#ifndef TENUTO_PROFILE_HPP
#define TENUTO_PROFILE_HPP

#include <chrono>
#include <tenuto/tensor.hpp>

namespace tenuto {

/** Times what all threads do from its making until `stop`. Meanwhile each operation waits for its GPU. */
class Profile {
 public:
  /** The calls of one operation in one direction. Its own time leaves out that of the calls inside it. */
  struct Row {
    std::string name;
    bool is_backward;
    int64_t calls;
    std::chrono::nanoseconds time, own_time;
    int64_t bytes;
  };

  Profile() : handle_(detail::checked(tensor_profile_start()), tensor_profile_release) {}

  void stop() const { detail::check(tensor_profile_stop(handle_.get())); }

  /** Those with the most time of their own come first. */
  std::vector<Row> rows() const {
    std::vector<Row> all;
    for (int64_t i = 0, count = detail::checked(tensor_profile_count(handle_.get())); i < count; i++) {
      auto figure = [&](int32_t which) { return tensor_profile_figure(handle_.get(), i, which); };
      all.push_back({tensor_profile_name(handle_.get(), i), figure(TENSOR_PROFILE_IS_BACKWARD) != 0,
                     figure(TENSOR_PROFILE_CALLS), std::chrono::nanoseconds(figure(TENSOR_PROFILE_NANOSECONDS)),
                     std::chrono::nanoseconds(figure(TENSOR_PROFILE_OWN_NANOSECONDS)), figure(TENSOR_PROFILE_BYTES)});
    }
    return all;
  }

  std::string table() const { return detail::printed(tensor_profile_format, handle_.get()); }

  /** Saves each call in a JSON file that Perfetto opens. */
  void save_trace(const Text &path) const { detail::check(tensor_profile_save_trace(handle_.get(), path.c_str())); }

 private:
  std::shared_ptr<tensor_profile_t> handle_;
};

}  // namespace tenuto

#endif
