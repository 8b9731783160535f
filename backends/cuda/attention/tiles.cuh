// The parts of tiled attention. A block keeps KEPT lines in shared memory, and walks over the others PASSING at a time.
// The lines that it keeps are rows, but for the gradients of keys and values. A thread has the products of KEPT_EACH by
// PASSING_EACH lines in registers, and eight lanes of a warp share each kept line.
#include "backends/cuda/attention/groups.cuh"

constexpr int THREADS = 32 * WARPS, KEPT = 4 * KEPT_EACH * WARPS, PASSING = 8 * PASSING_EACH, PACKS = WIDTH / 32;
// These put the lines that a warp reads at once in different banks.
constexpr int PITCH = WIDTH + 4, WEIGHTS_PITCH = PASSING + 8;

typedef float Products[KEPT_EACH][PASSING_EACH];
typedef float Sums[KEPT_EACH][4 * PACKS];

// A thread's first lines. The next are 4 and 8 further. Shared memory serves 16 bytes to each lane twice as fast when
// it has the address of the lane 1 or 2 away, so these take turns with the bits of the lane.
TN_SCALAR int own_kept() { return threadIdx.x / 32 * 4 * KEPT_EACH + (threadIdx.x >> 1 & 1) + (threadIdx.x >> 3 & 2); }
TN_SCALAR int own_passing() { return (threadIdx.x & 1) + (threadIdx.x >> 1 & 6); }

template <typename Combine>
TN_SCALAR float across_line(float x, Combine combine) {
  EACH(i, 3) x = combine(x, __shfl_xor_sync(WHOLE_WARP, x, i ? 2 << i : 1));
  return x;
}

TN_SCALAR float line_sum(float x) {
  return across_line(x, [](float a, float b) { return a + b; });
}

// ---- Memory ----

TN_SCALAR int width_of(const Group &group, int operand) {
  return operand <= KEY || operand == QUERY_GRAD || operand == KEY_GRAD ? group.call.width : group.call.value_width;
}

// Four columns of a line. Beyond the operand's edges it gives elements from inside, which spares a branch for each
// load, and only a pack that straddles the last column is padded with zeros.
template <typename Element>
TN_SCALAR Floats<Element, 4> fetch(const Group &group, int operand, int line, int lines, int column) {
  const Element *start = group.line<Element>(operand, smaller(line, lines - 1));
  const int width = width_of(group, operand);
  if (IS_PACKED) return load<4>(start + smaller(column, width - 4));
  float values[4];
  EACH(i, 4) {
    const float value = widen(start[smaller(column + i, width - 1) * group.column_stride(operand)]);
    values[i] = column + i < width ? value : 0;
  }
  Floats<Element, 4> pack;
  pack.set(values);
  return pack;
}

// A tile on its way to shared memory, so that all its loads are in flight at once.
template <typename Element, int LINES>
struct Fetched {
  static constexpr int COUNT = LINES * WIDTH / 4 / THREADS;
  Floats<Element, 4> packs[COUNT];

  static TN_SCALAR int line_of(int i) { return (i * THREADS + threadIdx.x) / (WIDTH / 4); }
  static TN_SCALAR int column_of(int i) { return (i * THREADS + threadIdx.x) % (WIDTH / 4) * 4; }

  TN_SCALAR Fetched(const Group &group, int operand, int first, int lines) {
    EACH(i, COUNT) packs[i] = fetch<Element>(group, operand, first + line_of(i), lines, column_of(i));
  }

  // Returns whether any of this thread's elements is infinite or NaN.
  TN_SCALAR bool put(float *tile, float factor = 1) const {
    float zero = 0;
    EACH(i, COUNT) {
      store<4>(tile + line_of(i) * PITCH + column_of(i), [&](int j) {
        float value = packs[i][j] * factor;
        zero = fmaf(value, 0, zero);
        return value;
      });
    }
    return zero != 0;
  }
};

template <typename Element, typename Factor>
TN_SCALAR void write_sums(const Group &group, int operand, int first, int lines, const Sums &sums, Factor factor) {
  EACH(i, KEPT_EACH) {
    const int line = first + own_kept() + 4 * i;
    const int width = line < lines && group.call.operands[operand].data ? width_of(group, operand) : 0;
    Element *start = group.line<Element>(operand, line);
    EACH(pack, PACKS) {
      const int column = 32 * pack + 4 * own_passing();
      auto value = [&](int j) { return sums[i][4 * pack + j] * factor(i); };
      if (IS_PACKED && column < width) store<4>(start + column, value);
      EACH(j, 4) {
        if (!IS_PACKED && column + j < width) narrow(value(j), start[(column + j) * group.column_stride(operand)]);
      }
    }
  }
}

// ---- Arithmetic ----

// The dot products of the kept lines with the passing ones.
TN_SCALAR void multiply(Products &products, const float *kept, const float *passing, int width) {
  EACH(i, KEPT_EACH) EACH(j, PASSING_EACH) products[i][j] = 0;
  kept += own_kept() * PITCH, passing += own_passing() * PITCH;
  _Pragma("unroll 2") for (int column = 0; column < width; column += 4) {
    Four x[KEPT_EACH];
    EACH(i, KEPT_EACH) x[i] = load<4>(kept + 4 * i * PITCH + column);
    EACH(j, PASSING_EACH) {
      const Four y = load<4>(passing + 8 * j * PITCH + column);
      EACH(k, 4) EACH(i, KEPT_EACH) products[i][j] = fmaf(x[i][k], y[k], products[i][j]);
    }
  }
}

template <bool IS_CAREFUL>
TN_SCALAR void add_four_lines(Sums &sums, const float *weights, const float *lines) {
  Four w[KEPT_EACH];
  EACH(i, KEPT_EACH) w[i] = load<4>(weights + 4 * i * WEIGHTS_PITCH);
  EACH(j, 4) EACH(pack, PACKS) {
    const Four y = load<4>(lines + j * PITCH + 32 * pack);
    EACH(i, KEPT_EACH) EACH(k, 4) {
      if (!IS_CAREFUL || w[i][j] != 0) sums[i][4 * pack + k] = fmaf(w[i][j], y[k], sums[i][4 * pack + k]);
    }
  }
}

// Adds the passing lines, each times its weight. Where they may be infinite or NaN, it `is_careful` to skip a weight
// of 0. The weights reach the other lanes through `exchange`.
TN_SCALAR void accumulate(Sums &sums, const Products &weights, float *exchange, const float *passing, bool is_careful) {
  exchange += own_kept() * WEIGHTS_PITCH, passing += 4 * own_passing();
  __syncwarp();
  EACH(i, KEPT_EACH) EACH(j, PASSING_EACH) exchange[4 * i * WEIGHTS_PITCH + own_passing() + 8 * j] = weights[i][j];
  __syncwarp();
  if (is_careful) {
    _Pragma("unroll 1") for (int j = 0; j < PASSING; j += 4) {
      add_four_lines<true>(sums, exchange + j, passing + j * PITCH);
    }
  } else {
    _Pragma("unroll 2") for (int j = 0; j < PASSING; j += 4) {
      add_four_lines<false>(sums, exchange + j, passing + j * PITCH);
    }
  }
}

// ---- Masks and dropout ----

// A thread's pairs of a row and a key in one tile. A set of them has a bit for each product.
template <bool KEEPS_KEYS>
struct Pairs {
  static constexpr int ROWS_EACH = KEEPS_KEYS ? PASSING_EACH : KEPT_EACH;
  static constexpr int KEYS_EACH = KEEPS_KEYS ? KEPT_EACH : PASSING_EACH;
  const Group &group;
  const int first_row, first_key;
  bool is_plain;  // every pair of the tile is seen, and has no addend
  uint64_t seen;

  TN_SCALAR int row(int r) const { return first_row + (KEEPS_KEYS ? own_passing() + 8 * r : own_kept() + 4 * r); }
  TN_SCALAR int key(int k) const { return first_key + (KEEPS_KEYS ? own_kept() + 4 * k : own_passing() + 8 * k); }
  static TN_SCALAR uint64_t bit(int r, int k) { return 1ULL << (r * KEYS_EACH + k); }
  static TN_SCALAR float &of(Products &products, int r, int k) { return KEEPS_KEYS ? products[k][r] : products[r][k]; }

  TN_SCALAR float addend(const Mask *mask, int k) const { return addend_of(mask[key(k) * group.column_stride(MASK)]); }

  TN_SCALAR Pairs(const Group &pairs_group, int row_0, int key_0)
      : group(pairs_group), first_row(row_0), first_key(key_0) {
    is_plain = !HAS_MASK && first_row + (KEEPS_KEYS ? PASSING : KEPT) <= group.rows &&
               first_key + (KEEPS_KEYS ? KEPT : PASSING) <= group.reach_of(first_row);
    seen = is_plain ? ~0ULL : 0;
    if (is_plain) return;
    EACH(r, ROWS_EACH) {
      const int reach = row(r) < group.rows ? group.reach_of(row(r)) : 0;
      const Mask *mask = group.line<Mask>(MASK, row(r));
      EACH(k, KEYS_EACH) {
        const float added = key(k) >= reach ? -INFINITY : HAS_MASK ? addend(mask, k) : 0;
        seen |= added == -INFINITY ? 0 : bit(r, k);
      }
    }
  }

  // The whole block has to ask. It is also a barrier.
  TN_SCALAR bool is_hidden_from_block() const { return HAS_MASK && !__syncthreads_or(seen != 0); }
  TN_SCALAR bool is_hidden_from_warp() const { return !is_plain && !__any_sync(WHOLE_WARP, seen != 0); }

  TN_SCALAR void apply_mask(Products &scores) const {
    if (is_plain) return;
    EACH(r, ROWS_EACH) {
      const Mask *mask = group.line<Mask>(MASK, row(r));
      EACH(k, KEYS_EACH) {
        const float added = HAS_MASK && sizeof(Mask) > 1 && seen & bit(r, k) ? addend(mask, k) : 0;
        of(scores, r, k) = seen & bit(r, k) ? of(scores, r, k) + added : -INFINITY;
      }
    }
  }

  // Those that dropout keeps.
  TN_SCALAR uint64_t survivors() const {
    uint64_t kept = 0;
    if (!DROPS) return kept;
    EACH(r, ROWS_EACH) {
      const int own_row = smaller(row(r), group.rows - 1);
      const uint32_t *seeds = group.line<uint32_t>(SEEDS, own_row);
      const uint32_t own = seeds[group.query_of(own_row) * group.column_stride(SEEDS)];
      EACH(k, KEYS_EACH) kept |= group.survives(own + group.key_seed(seeds, key(k))) ? bit(r, k) : 0;
    }
    return kept;
  }

  TN_SCALAR void drop(Products &x, uint64_t kept) const {
    if (!DROPS) return;
    EACH(r, ROWS_EACH) { EACH(k, KEYS_EACH) of(x, r, k) = kept & bit(r, k) ? of(x, r, k) * group.call.gain : 0; }
  }
};
