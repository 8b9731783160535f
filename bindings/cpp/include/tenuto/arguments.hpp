// The arguments that are not tensors: shapes, axes, indices and texts.
#ifndef TENUTO_ARGUMENTS_HPP
#define TENUTO_ARGUMENTS_HPP

#include <optional>
#include <string_view>
#include <tenuto/error.hpp>
#include <utility>
#include <vector>

namespace tenuto {
namespace detail {

// A list too long to count is still too long for the library.
template <class List>
int32_t length(const List &list) {
  return list.size() > INT32_MAX ? INT32_MAX : static_cast<int32_t>(list.size());
}

// A value that is none of an enumeration's is named by its number, for the library to refuse.
inline std::string name_among(std::initializer_list<const char *> names, size_t index) {
  return index < names.size() ? names.begin()[index] : std::to_string(index);
}

}  // namespace detail

/** Sizes, outermost first. */
using Shape = std::vector<int64_t>;

inline constexpr struct AllAxes {
} all_axes;

/** One number, or a list of them. */
template <class Item>
class Numbers {
 public:
  Numbers(Item item) : items_{item} {}
  Numbers(std::initializer_list<Item> items) : items_(items) {}
  Numbers(std::vector<Item> items) : items_(std::move(items)) {}

  const Item *data() const { return items_.data(); }
  size_t size() const { return items_.size(); }

 private:
  std::vector<Item> items_;
};

using Ints = Numbers<int64_t>;
using Floats = Numbers<double>;

/** One axis, a list of them, or `all_axes`. */
class Axes : public Ints {
 public:
  using Ints::Ints;
  Axes(AllAxes) : Ints{}, is_all_(true) {}

  int32_t length() const { return is_all_ ? TENSOR_ALL_AXES : detail::length(*this); }

 private:
  bool is_all_ = false;
};

/** Any kind of string, or `{}` for the default. */
class Text {
 public:
  Text() = default;
  Text(const char *text) {
    if (text) text_ = text;
  }
  Text(const std::string &text) : Text(std::string_view(text)) {}
  Text(std::string_view text) : text_(text) {
    if (text.find('\0') != text.npos) throw Error(TENSOR_ERROR_ARGUMENT, "a text cannot hold a zero byte");
  }

  const char *c_str() const { return text_ ? text_->c_str() : nullptr; }

 private:
  std::optional<std::string> text_;
};

/** A slice's start or stop. Without a value, it is as far as the axis goes. */
using Bound = std::optional<int64_t>;

/** An item of an index: a position, a `range`, `new_axis` or `ellipsis`. */
class Index {
 public:
  constexpr Index(int64_t position) : Index(TENSOR_INDEX_AT, position, 0, 0) {}
  explicit constexpr Index(int64_t kind, int64_t start, int64_t stop, int64_t step)
      : fields_{kind, start, stop, step} {}

  /** A list of items, as the C ABI takes it. */
  template <class List>
  static const int64_t *fields(const List &items) {
    return items.size() ? items.begin()->fields_ : nullptr;
  }

 private:
  int64_t fields_[4];
};

inline constexpr Index new_axis(TENSOR_INDEX_NEW_AXIS, 0, 0, 0), ellipsis(TENSOR_INDEX_ELLIPSIS, 0, 0, 0);

/** For index_take and index_put: the next of their arrays of positions, or masks. */
inline constexpr Index next_array(TENSOR_INDEX_ARRAY, 0, 0, 0);

/** By Python's rules: `range()` is `:`, and `range({}, {}, -1)` is `::-1`. */
constexpr Index range(Bound start = {}, Bound stop = {}, int64_t step = 1) {
  return Index(TENSOR_INDEX_RANGE, start.value_or(TENSOR_NO_BOUND), stop.value_or(TENSOR_NO_BOUND), step);
}

}  // namespace tenuto

#endif
