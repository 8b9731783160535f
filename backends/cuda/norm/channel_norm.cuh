// Batch and group norm, in three steps: SUM finds two sums for each channel, FINISH makes each set's moments of them,
// or going back its part of the gradient, and APPLY writes the result. An owner is a sample or the whole batch, and a
// set is an owner's group. The plug-in has defined one of those steps, IS_BACKWARD, HAS_GIVEN_MOMENTS and AT_ONCE.
#include "backends/cuda/conv/images.cuh"

struct Arguments {
  Element *result;
  const Element *x, *dy;
  double *sums;  // [owner, channel, part, 2]: of a and of a (x - centre), where a is x - centre or, going back, dy
  float *means, *stds;
  float *shares;  // [set, 2]: the means of dy weight, and of that times the standardized x
  ChannelVector weight, bias;
  ChannelVector outputs[2];     // the running mean and variance, or the gradients of the weight and the bias
  double eps, momentum, count;  // of a set's elements
  Strips strips;                // an item is a pack
  ImageDivisor run;             // the packs of a sample's channel, with the channels first
  ImageDivisor members;
  uint32_t owners, groups, positions, set_threads;
};

TN_SCALAR uint32_t set_of(const Arguments &all, uint32_t owner, uint32_t channel) {
  all.members.take_from(channel);
  return owner * all.groups + channel;
}

TN_SCALAR uint32_t offset_of(const Arguments &all, uint32_t owner, uint32_t channel, uint32_t item) {
  if (IS_LAST) return (owner * all.strips.items + item) * all.strips.channels + channel;
  const uint32_t pack = all.run.take_from(item);
  return ((owner + item) * all.strips.channels + channel) * all.positions + pack * PACK;
}

TN_SCALAR bool is_finite(float x) { return fabsf(x) < INFINITY; }

// Going forward it is the set's first element, so that a large mean does not swamp the variance.
TN_SCALAR float centre_of(const Arguments &all, uint32_t owner, uint32_t channel) {
  if (IS_BACKWARD) return all.means[set_of(all, owner, channel)];
  uint32_t group = channel;
  const float first = widen(all.x[offset_of(all, owner, channel - all.members.take_from(group), 0)]);
  return is_finite(first) ? first : 0;
}

TN_SCALAR double rstd_of(const Arguments &all, uint32_t set) {
  const double std = all.stds[set];
  return rsqrt(std * std + all.eps);
}

#ifdef SUM

// Going forward, a thread sums in float32 around the first element that it reads. So its sums cannot cancel by more
// than their count, however far out that element lies. It moves them to the set's centre in float64.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, IS_BACKWARD &&IS_LAST ? 3 : 4)
    tenuto_channel_sums(const Arguments all) {
  const StripThread at(all.strips, blockIdx.x);
  const uint32_t start = at.part * AT_ONCE * at.down + at.row, step = all.strips.parts.value * AT_ONCE * at.down;
  float centres[OWN] = {}, sums[OWN] = {}, products[OWN] = {};
  if (start < at.items) {
    const Elements first = load<PACK>(all.x + offset_of(all, at.owner, at.channel, start), !IS_BACKWARD);
    EACH(i, OWN) centres[i] = IS_BACKWARD ? centre_of(all, at.owner, at.channel + i) : first[i];
  }
  auto add = [&](int own, float deviation, float dy) {
    const float a = IS_BACKWARD ? dy : deviation;
    sums[own] += a, products[own] = fmaf(a, deviation, products[own]);
  };
  uint32_t taken = 0;
  for (uint32_t first = start; first < at.items; first += step) {
    Elements xs[AT_ONCE], dys[AT_ONCE];
    EACH(p, AT_ONCE) {
      const uint32_t item = first + p * at.down, offset = offset_of(all, at.owner, at.channel, item);
      xs[p] = load<PACK>(all.x + offset, item < at.items);
      dys[p] = load<PACK>(all.dy + offset, IS_BACKWARD && item < at.items);
    }
    EACH(p, AT_ONCE) if (first + p * at.down < at.items) {
      taken += PACK / OWN;
      EACH(i, PACK) add(i % OWN, xs[p][i] - centres[i % OWN], dys[p][i]);
    }
  }

  // A channel that overflowed is taken again in smaller units.
  constexpr float UNIT = 0x1p-80F;
  uint32_t rescaled = 0;
  EACH(i, OWN) if (!is_finite(products[i])) {
    rescaled |= 1U << i, sums[i] = products[i] = 0;
    if (!IS_BACKWARD && !is_finite(centres[i])) centres[i] = 0;
  }
  for (uint32_t first = start; rescaled && first < at.items; first += step) {
    _Pragma("unroll 1") for (uint32_t item = first; item < smaller(first + AT_ONCE * at.down, at.items);
                             item += at.down) {
      const uint32_t offset = offset_of(all, at.owner, at.channel, item);
      const Elements x = load<PACK>(all.x + offset), dy = load<PACK>(all.dy + offset, IS_BACKWARD);
      EACH(i, PACK) if (rescaled >> i % OWN & 1) add(i % OWN, x[i] * UNIT - centres[i % OWN] * UNIT, dy[i]);
    }
  }

  float set_centres[OWN];
  EACH(i, OWN) set_centres[i] = IS_BACKWARD || !taken ? centres[i] : centre_of(all, at.owner, at.channel + i);
  auto widened = [&](int which, int i) {
    const double scale = rescaled >> i & 1 ? 1 / (double)UNIT : 1, shift = (double)centres[i] - set_centres[i];
    if (IS_BACKWARD) return which ? products[i] * scale : (double)sums[i];
    const double own = sums[i] * scale, moved = fma(shift, (double)taken, own);
    return which ? fma(shift, moved + own, products[i] * scale * scale) : moved;
  };
  at.total<2>(widened, [&](uint32_t channel, int which, double total) {
    const uint64_t pair = (uint64_t)(at.owner * all.strips.channels + channel) * all.strips.parts.value + at.part;
    all.sums[2 * pair + which] = total;
  });
}

#elif defined(FINISH)

// set_threads take each set, and going back as many more each channel. Their terms are pairs of sums.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_channel_statistics(const Arguments all) {
  const uint32_t set = blockIdx.x * (BLOCK_THREADS / all.set_threads) + threadIdx.x / all.set_threads;
  const uint32_t lane = threadIdx.x % all.set_threads, sets = all.owners * all.groups, channels = all.strips.channels;
  const uint32_t parts = all.strips.parts.value, members = all.members.value;
  const bool is_set = set < sets, is_channel = IS_BACKWARD && !is_set && set - sets < channels;
  const uint32_t first_channel = is_set ? set % all.groups * members : set - sets;
  const uint32_t terms = (is_set ? members : is_channel ? all.owners : 0) * parts;
  double sums[2] = {};
  for (uint32_t term = lane; term < terms; term += all.set_threads) {
    uint32_t other = term;
    const uint32_t part = all.strips.parts.take_from(other),
                   own = is_set ? set * members + other : other * channels + first_channel;
    const Pack<double, 2> pair = ((const Pack<double, 2> *)all.sums)[(uint64_t)own * parts + part];
    const double weight = IS_BACKWARD && is_set ? all.weight.get(first_channel + other, 1.0) : 1;
    const double rstd = IS_BACKWARD ? rstd_of(all, is_set ? set : set_of(all, other, first_channel)) : 1;
    sums[0] += pair.items[0] * weight, sums[1] += pair.items[1] * weight * rstd;
  }
  const double centre = !IS_BACKWARD && is_set ? centre_of(all, set / all.groups, first_channel) : 0;
  all_sums(sums, all.set_threads);
  if (lane == 0 && is_channel) all.outputs[0].set(first_channel, sums[1]), all.outputs[1].set(first_channel, sums[0]);
  if (lane || !is_set) return;
  const double count = all.count, shift = sums[0] / count;
  if (IS_BACKWARD) {
    all.shares[2 * (uint64_t)set] = (float)shift, all.shares[2 * (uint64_t)set + 1] = (float)(sums[1] / count);
    return;
  }
  const double spread = sums[1] / count - shift * shift, variance = spread < 0 ? 0 : spread;
  all.means[set] = (float)(centre + shift), all.stds[set] = (float)sqrt(variance);
  const double moments[] = {centre + shift, variance * count / (count - 1)};
  EACH(i, 2) all.outputs[i].set(set, all.outputs[i].get(set, 0.0) * (1 - all.momentum) + moments[i] * all.momentum);
}

#else

// The blocks start from the end, which the sums have just left in L2. Halves of x and the mean cannot overflow when
// they are subtracted.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_channel_norm(const Arguments all) {
  constexpr bool READS_X = !IS_BACKWARD || !HAS_GIVEN_MOMENTS;
  enum { HALF_MEAN, TWO_RSTD, SLOPE, SHIFT, GAIN, COEFFICIENTS };
  __shared__ __align__(16) float coefficients[COEFFICIENTS][STRIP];
  const StripThread at(all.strips, gridDim.x - 1 - blockIdx.x);
  const uint32_t first = at.part * AT_ONCE * at.down + at.row;
  Elements xs[AT_ONCE], dys[AT_ONCE];
  uint32_t offsets[AT_ONCE];
  EACH(p, AT_ONCE) {
    const uint32_t item = first + p * at.down;
    offsets[p] = offset_of(all, at.owner, at.channel, item);
    xs[p] = load<PACK>(all.x + offsets[p], READS_X && item < at.items);
    dys[p] = load<PACK>(all.dy + offsets[p], IS_BACKWARD && item < at.items);
  }
  if (const uint32_t i = threadIdx.x, channel = at.first_channel + i;
      i < at.across * OWN && channel < all.strips.channels) {
    const uint32_t set = set_of(all, at.owner, channel);
    const float weight = all.weight.get(channel, 1.0F), bias = IS_BACKWARD ? 0 : all.bias.get(channel, 0.0F);
    const float mean = all.means[set], rstd = (float)rstd_of(all, set);
    constexpr bool HAS_SHARES = IS_BACKWARD && !HAS_GIVEN_MOMENTS;
    coefficients[HALF_MEAN][i] = mean / 2, coefficients[TWO_RSTD][i] = 2 * rstd, coefficients[GAIN][i] = rstd * weight;
    coefficients[SLOPE][i] = HAS_SHARES ? -rstd * all.shares[2 * (uint64_t)set + 1] : weight;
    coefficients[SHIFT][i] = HAS_SHARES ? -rstd * all.shares[2 * (uint64_t)set] : bias;
  }
  __syncthreads();
  Floats<float, OWN> by[COEFFICIENTS];
  EACH(which, COEFFICIENTS) by[which] = load<OWN>(&coefficients[which][at.column * OWN]);
  EACH(p, AT_ONCE) if (first + p * at.down < at.items) {
    store<PACK>(all.result + offsets[p], [&](int i) {
      const float standardized = fmaf(xs[p][i], 0.5F, -by[HALF_MEAN][i % OWN]) * by[TWO_RSTD][i % OWN];
      const float result = READS_X ? fmaf(standardized, by[SLOPE][i % OWN], by[SHIFT][i % OWN]) : 0;
      return IS_BACKWARD ? fmaf(dys[p][i], by[GAIN][i % OWN], result) : result;
    });
  }
}

#endif
