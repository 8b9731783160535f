// Pooling of [plane, z, y, x, channel], where a plane is a sample, or with the channels first a sample's channel.
// A maximum keeps the number of its winning tap. The gradient gathers, so it needs neither atomics nor zeros.
//
// The plug-in has defined TAKES_MAXIMUM, IS_BACKWARD, the type Choice, and LANES. For small windows it has defined
// SLIDING_Z, _Y and _X and TALL too, and then every loop is unrolled, and the loads come before their uses.
#include "backends/cuda/conv/images.cuh"

struct Axis {
  int positions, windows, taps, stride, dilation, padding;  // as in tn_pool_axis
};

struct Arguments {
  Element *result;
  Choice *choices;  // or null
  const Element *input;
  double divisor;
  Axis axes[3];
  ImageDivisor packs, cells[3];  // what one thread takes
  uint32_t threads, channels, counts_padding;
};

typedef Pack<Choice, PACK> Choices;

struct Cell {
  uint32_t plane, channel;
  int z, y, x;

  TN_SCALAR Cell(const Arguments &all, uint32_t thread) {
    channel = IS_LAST ? all.packs.take_from(thread) * PACK : 0;
    x = all.cells[2].take_from(thread), y = all.cells[1].take_from(thread);
    z = IS_FLAT ? 0 : all.cells[0].take_from(thread);
    plane = thread;
  }

  template <bool of_windows>
  TN_SCALAR int offset(const Arguments &all, int z, int y, int x) const {
    auto size = [&](int axis) { return (uint32_t)(of_windows ? all.axes[axis].windows : all.axes[axis].positions); };
    const uint32_t place = ((IS_FLAT ? plane : plane * size(0) + z) * size(1) + y) * size(2) + x;
    return (int)(IS_LAST ? place * all.channels + channel : place);
  }
};

// tn_window_of, in 32 bits.
struct Window {
  int first, count, size;

  TN_SCALAR Window(const Arguments &all, int axis, int window) {
    const Axis &own = all.axes[axis];
    if (!IS_SMALL && !own.taps) {
      first = window * own.positions / own.windows;
      size = count = ((window + 1) * own.positions + own.windows - 1) / own.windows - first;
      return;
    }
    const int dilation = IS_SMALL ? 1 : own.dilation, start = window * own.stride - own.padding;
    auto steps_in = [&](int distance) { return dilation == 1 ? distance : (distance + dilation - 1) / dilation; };
    const int skipped = start < 0 ? steps_in(-start) : 0;
    first = start + skipped * dilation;
    count = smaller(own.taps, steps_in(own.positions - start)) - skipped;
    size = all.counts_padding ? smaller(own.taps, own.positions + own.padding - start) : count;
  }
};

TN_SCALAR Working divisor_of(const Arguments &all, int z, int y, int x) {
  if (all.divisor != 0) return (Working)all.divisor;
  return (IS_FLAT ? 1 : (Working)Window(all, 0, z).size) * (Working)Window(all, 1, y).size *
         (Working)Window(all, 2, x).size;
}

// A window's taps so far.
struct Pooled {
  Working values[PACK];
  int winners[PACK];

  TN_SCALAR Pooled(int first_tap) { EACH(i, PACK) values[i] = TAKES_MAXIMUM ? -INFINITY : 0, winners[i] = first_tap; }

  TN_SCALAR void take(const Elements &x, int tap) {
    EACH(i, PACK) {
      if (!TAKES_MAXIMUM) values[i] += x[i];
      if (TAKES_MAXIMUM && (x[i] > values[i] || x[i] != x[i])) values[i] = x[i], winners[i] = tap;
    }
  }

  // Takes in what the lane at a distance has.
  TN_SCALAR void merge(int distance) {
    EACH(i, PACK) {
      const Working own = values[i], other = __shfl_xor_sync(0xffffffff, own, distance);
      const int winner = __shfl_xor_sync(0xffffffff, winners[i], distance);
      const bool wins =
          other != other ? own == own || winner > winners[i] : other > own || (other == own && winner < winners[i]);
      if (!TAKES_MAXIMUM) values[i] += other;
      if (TAKES_MAXIMUM && wins) values[i] = other, winners[i] = winner;
    }
  }

  TN_SCALAR void write(const Arguments &all, const Cell &at, int y) const {
    const int offset = at.offset<true>(all, at.z, y, at.x);
    const Working divisor = TAKES_MAXIMUM ? 1 : divisor_of(all, at.z, y, at.x);
    store<PACK>(all.result + offset, [&](int i) { return values[i] / divisor; });
    if (!TAKES_MAXIMUM || !all.choices) return;
    Choices choices;
    EACH(i, PACK) choices.items[i] = (Choice)winners[i];
    *(Choices *)(all.choices + offset) = choices;
  }
};

// What a window gives back to its taps.
struct Gradient {
  Elements dy = {};
  Choices choices = {};
  Working share = 0;

  TN_SCALAR void read(const Arguments &all, const Cell &at, int z, int y, int x) {
    const int offset = at.offset<true>(all, z, y, x);
    dy = load<PACK>(all.input + offset);
    if (TAKES_MAXIMUM) choices = *(const Choices *)(all.choices + offset);
    if (!TAKES_MAXIMUM) share = 1 / divisor_of(all, z, y, x);
  }

  TN_SCALAR void add_to(Working &sum, int tap, int i) const {
    if (!TAKES_MAXIMUM) sum = fma(dy[i], share, sum);
    if (TAKES_MAXIMUM && choices.items[i] == (Choice)tap) sum += dy[i];
  }
};

#ifdef SLIDING_X

typedef SLIDING_Z Z;
typedef SLIDING_Y Y;
typedef SLIDING_X X;

TN_SCALAR int tap_at(int z, int y, int x) { return (z * Y::TAPS + y) * X::TAPS + x; }

// A cell is TALL windows, one below the other.
TN_SCALAR void forward(const Arguments &all, const Cell &at, bool is_needed) {
  if (!is_needed) return;
  constexpr int LINES = (TALL - 1) * Y::STRIDE + Y::TAPS;
  const int front = at.z * Z::STRIDE - Z::BEFORE, top = at.y * TALL * Y::STRIDE - Y::BEFORE,
            left = at.x * X::STRIDE - X::BEFORE;
  Working padding[PACK];
  EACH(i, PACK) padding[i] = TAKES_MAXIMUM ? -INFINITY : 0;
  Elements xs[Z::TAPS][LINES][X::TAPS];
  EACH(z, Z::TAPS) EACH(y, LINES) {
    const bool is_line =
        (IS_FLAT || is_within(front + z, all.axes[0].positions)) && is_within(top + y, all.axes[1].positions);
    const Element *line = all.input + at.offset<false>(all, front + z, top + y, left);
    EACH(x, X::TAPS) {
      xs[z][y][x].set(padding);
      if (is_line && is_within(left + x, all.axes[2].positions))
        xs[z][y][x] = load<PACK>(line + x * (IS_LAST ? all.channels : 1));
    }
  }
  EACH(row, TALL) if (at.y * TALL + row < all.axes[1].windows) {
    Pooled pooled(-tap_at(smaller(front, 0), smaller(top + row * Y::STRIDE, 0), smaller(left, 0)));
    EACH(z, Z::TAPS) EACH(y, Y::TAPS) EACH(x, X::TAPS) pooled.take(xs[z][row * Y::STRIDE + y][x], tap_at(z, y, x));
    pooled.write(all, at, at.y * TALL + row);
  }
}

// The windows that cover a cell of `strides` times the stride, of which EARLIER start before the cell's own.
template <typename Along, int strides = 1>
struct Reach {
  static constexpr int SIZE = strides * Along::STRIDE, EARLIER = (Along::TAPS - 1 - Along::BEFORE) / Along::STRIDE;
  static constexpr int COUNT = EARLIER + 1 + (SIZE - 1 + Along::BEFORE) / Along::STRIDE;
  static TN_SCALAR int tap(int position, int window) {
    return position + Along::BEFORE - (window - EARLIER) * Along::STRIDE;
  }
  static TN_SCALAR bool covers(int position, int window) { return is_within(tap(position, window), Along::TAPS); }
};

// A cell is a stride of positions each way, or TALL of them downwards. JOINED neighbours in a line go in one store.
TN_SCALAR void backward(const Arguments &all, const Cell &at) {
  typedef Reach<Z> Deep;
  typedef Reach<Y, TALL> Down;
  typedef Reach<X> Across;
  Gradient windows[Deep::COUNT][Down::COUNT][Across::COUNT];
  EACH(k, Deep::COUNT) EACH(j, Down::COUNT) EACH(i, Across::COUNT) {
    const int z = at.z + k - Deep::EARLIER, y = at.y * TALL + j - Down::EARLIER, x = at.x + i - Across::EARLIER;
    if ((IS_FLAT || is_within(z, all.axes[0].windows)) && is_within(y, all.axes[1].windows) &&
        is_within(x, all.axes[2].windows))
      windows[k][j][i].read(all, at, z, y, x);
  }
  auto gathered = [&](int z, int y, int x, int own) {
    Working sum = 0;
    EACH(k, Deep::COUNT) EACH(j, Down::COUNT) EACH(i, Across::COUNT) {
      if (Deep::covers(z, k) && Down::covers(y, j) && Across::covers(x, i))
        windows[k][j][i].add_to(sum, tap_at(Deep::tap(z, k), Down::tap(y, j), Across::tap(x, i)), own);
    }
    return sum;
  };
  const int front = at.z * Deep::SIZE, top = at.y * Down::SIZE, left = at.x * Across::SIZE;
  EACH(z, Deep::SIZE) EACH(y, Down::SIZE) EACH(x, Across::SIZE / JOINED) {
    if (front + z >= all.axes[0].positions || top + y >= all.axes[1].positions ||
        left + x * JOINED >= all.axes[2].positions)
      continue;
    store<PACK * JOINED>(all.result + at.offset<false>(all, front + z, top + y, left + x * JOINED),
                         [&](int i) { return gathered(z, y, x * JOINED + i / PACK, i % PACK); });
  }
}

#else

// A cell is one window, along whose lines its LANES threads lie.
TN_SCALAR void forward(const Arguments &all, const Cell &at, bool is_needed) {
  const Window deep(all, 0, at.z), down(all, 1, at.y), across(all, 2, at.x);
  Pooled pooled(0);
  for (int z = 0; z < deep.count && is_needed; z++) {
    for (int y = 0; y < down.count; y++) {
      const int front = deep.first + z * all.axes[0].dilation, top = down.first + y * all.axes[1].dilation;
      for (int x = threadIdx.x % LANES; x < across.count; x += LANES) {
        pooled.take(load<PACK>(all.input + at.offset<false>(all, front, top, across.first + x * all.axes[2].dilation)),
                    (z * down.count + y) * across.count + x);
      }
    }
  }
  for (int distance = 1; distance < LANES; distance *= 2) pooled.merge(distance);
  if (is_needed && threadIdx.x % LANES == 0) pooled.write(all, at, at.y);
}

// Calls visit(window, tap, the window's count of taps) for each window along an axis that has a tap at a position.
template <typename Visit>
TN_SCALAR void each_covering(const Arguments &all, int axis, int position, Visit visit) {
  if (IS_FLAT && axis == 0) return visit(0, 0, 1);
  const Axis &own = all.axes[axis];
  const int padded = position + own.padding, lowest = padded - (own.taps - 1) * own.dilation;
  const int first = !own.taps ? position * own.windows / own.positions : lowest > 0 ? (lowest - 1) / own.stride + 1 : 0;
  const int last =
      !own.taps ? ((position + 1) * own.windows - 1) / own.positions : smaller(padded / own.stride, own.windows - 1);
  for (int i = first; i <= last; i++) {
    const Window window(all, axis, i);
    const int distance = position - window.first, tap = own.dilation == 1 ? distance : distance / own.dilation;
    if (tap * own.dilation == distance && is_within(tap, window.count)) visit(i, tap, window.count);
  }
}

// A cell is one position.
TN_SCALAR void backward(const Arguments &all, const Cell &at) {
  Working sums[PACK] = {};
  each_covering(all, 0, at.z, [&](int z, int deep, int) {
    each_covering(all, 1, at.y, [&](int y, int down, int lines) {
      each_covering(all, 2, at.x, [&](int x, int across, int columns) {
        Gradient window;
        window.read(all, at, z, y, x);
        EACH(i, PACK) window.add_to(sums[i], (deep * lines + down) * columns + across, i);
      });
    });
  });
  store<PACK>(all.result + at.offset<false>(all, at.z, at.y, at.x), [&](int i) { return sums[i]; });
}

#endif

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_pool(const Arguments all) {
  const uint32_t thread = blockIdx.x * (BLOCK_THREADS / LANES) + threadIdx.x / LANES;
  if (!IS_BACKWARD) forward(all, Cell(all, thread), thread < all.threads);
  if (IS_BACKWARD && thread < all.threads) backward(all, Cell(all, thread));
}
