// What the kernels of convolution, pooling and their norms share. images.h has the host's side, and has defined
// ELEMENT, IS_LAST (the channels are), PACK (the elements that move at once) and STRIP.
#include "backends/cuda/runtime/all_reduce.cuh"
#include "backends/cuda/runtime/floats.cuh"

typedef ELEMENT Element;
typedef WorkingOf<Element> Working;
typedef Floats<Element, PACK> Elements;

// The channels that one thread takes.
constexpr int OWN = IS_LAST ? PACK : 1;

template <int taps, int stride, int dilation, int before>
struct Sliding {
  static constexpr int TAPS = taps, STRIDE = stride, DILATION = dilation, BEFORE = before;
};

TN_SCALAR bool is_within(int place, int size) { return (uint32_t)place < (uint32_t)size; }

struct ImageDivisor {
  uint32_t value, multiplier, shift;

  // Takes the last digit, in this base, off a number below 2^31.
  TN_SCALAR uint32_t take_from(uint32_t &number) const {
    const uint32_t quotient = (__umulhi(number, multiplier) + number) >> shift, digit = number - quotient * value;
    number = quotient;
    return digit;
  }
};

// A few numbers for each channel are not worth a kernel for each of their dtypes.
struct ChannelVector {
  char *data;
  int64_t stride, dtype;

  template <typename Item>
  TN_SCALAR Item &at(int64_t i) const {
    return ((Item *)data)[i * stride];
  }

  template <typename Real>
  TN_SCALAR Real get(int64_t i, Real otherwise) const {
    if (!data) return otherwise;
    if (dtype == F16 || dtype == BF16) return dtype == F16 ? widen(at<f16>(i)) : widen(at<bf16>(i));
    return dtype == F32 ? (Real)at<f32>(i) : (Real)at<f64>(i);
  }

  TN_SCALAR void set(int64_t i, double value) const {
    if (!data) return;
    if (dtype == F16) return narrow(tn_toward_half(value), at<f16>(i));
    if (dtype == BF16) return narrow(tn_toward_half(value), at<bf16>(i));
    if (dtype == F32) return narrow((float)value, at<f32>(i));
    at<f64>(i) = value;
  }
};

struct Strips {
  uint32_t channels, items, down_shift;
  ImageDivisor strips, parts;
};

// A block takes a strip of up to STRIP channels. Its threads lie `across` those and `down` their items, and
// neighbouring threads follow the memory.
struct StripThread {
  uint32_t down, across, row, column;
  uint32_t owner, part, first_channel, channel;
  uint32_t items;  // none, past the last channel

  TN_SCALAR StripThread(const Strips &all, uint32_t block) {
    down = 1U << all.down_shift, across = BLOCK_THREADS >> all.down_shift;
    row = IS_LAST ? threadIdx.x >> (8 - all.down_shift) : threadIdx.x & (down - 1);
    column = IS_LAST ? threadIdx.x & (across - 1) : threadIdx.x >> all.down_shift;
    first_channel = all.strips.take_from(block) * across * OWN;
    part = all.parts.take_from(block), owner = block;
    channel = first_channel + column * OWN;
    items = channel < all.channels ? all.items : 0;
  }

  // Adds up `count` values of each channel over the block. A thread offers value_of(which of them, which of its
  // channels), and one thread calls emit(channel, which, total) for each. The whole block has to call it.
  template <int count, typename ValueOf, typename Emit>
  TN_SCALAR void total(ValueOf value_of, Emit emit) const {
    typedef decltype(value_of(0, 0)) Value;
    if constexpr (!IS_LAST) {
      Value values[count];
      EACH(i, count) values[i] = value_of(i, 0);
      all_sums(values, down);
      if (row == 0 && items) EACH(i, count) emit(channel, i, values[i]);
    } else {
      constexpr int ALL = count * OWN, AT_ONCE = ALL < 128 / sizeof(Value) ? ALL : 128 / sizeof(Value);
      __shared__ Value staged[AT_ONCE][BLOCK_THREADS + 8];  // the padding keeps the rows in different banks
      EACH(round, (ALL + AT_ONCE - 1) / AT_ONCE) {
        if (round) __syncthreads();
        EACH(i, AT_ONCE) if (const int which = round * AT_ONCE + i; which < ALL) {
          staged[i][threadIdx.x] = value_of(which % count, which / count);
        }
        __syncthreads();
        for (int i = row; i < AT_ONCE && round * AT_ONCE + i < ALL && items; i += down) {
          Value sums[4] = {};
          for (uint32_t other = column; other < BLOCK_THREADS; other += 4 * across) {
            EACH(j, 4) sums[j] += staged[i][other + j * across];
          }
          const int which = round * AT_ONCE + i;
          emit(channel + which / count, which % count, (sums[0] + sums[1]) + (sums[2] + sums[3]));
        }
      }
    }
  }
};
