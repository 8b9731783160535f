// How two values of a reduction become one.

struct Add {
  static constexpr bool IGNORES_REPEATS = false;
  static constexpr int NEUTRAL = 0;
  template <typename Value>
  TN_SCALAR Value operator()(Value a, Value b) const {
    return a + b;
  }
};

struct Multiply {
  static constexpr bool IGNORES_REPEATS = false;
  static constexpr int NEUTRAL = 1;
  template <typename Value>
  TN_SCALAR Value operator()(Value a, Value b) const {
    return a * b;
  }
};

// A NaN wins.
template <bool is_largest>
struct Choose {
  static constexpr bool IGNORES_REPEATS = true;
  static constexpr int NEUTRAL = 0;  // not used

  // Whether `later` takes the place of `earlier`.
  template <typename Value>
  static TN_SCALAR bool displaces(Value earlier, Value later) {
    return !(is_largest ? later <= earlier : later >= earlier) && earlier == earlier;
  }

  template <typename Value>
  TN_SCALAR Value operator()(Value a, Value b) const {
    return displaces(a, b) ? b : a;
  }
};

// Combines neighbours, then neighbouring pairs, and so on. It changes the values.
template <int count, typename Value, typename Combine>
TN_SCALAR Value pairwise(Value (&values)[count], Combine combine) {
  TN_UNROLL
  for (int distance = 1; distance < count; distance *= 2) {
    TN_UNROLL
    for (int i = 0; i < count; i++) {
      if (i % (2 * distance) == 0 && i + distance < count) values[i] = combine(values[i], values[i + distance]);
    }
  }
  return values[0];
}

// What a reduction makes of a place past the end, which holds a repeat of the last element.
template <typename Combine, typename Value>
TN_SCALAR Value unless_outside(Value value, bool is_inside) {
  return is_inside || Combine::IGNORES_REPEATS ? value : Value(Combine::NEUTRAL);
}
