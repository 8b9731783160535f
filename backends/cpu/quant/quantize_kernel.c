// Packs the levels and scales that the included files choose into the blocks of core/quant/formats.h.
#include "backends/cpu/quant/blocks_kernel.h"
#include "backends/cpu/runtime/isa.h"
#include "core/quant/unpacking.h"

#include "backends/cpu/quant/quantize_fits.inc"
#include "backends/cpu/quant/quantize_indices.inc"

// Byte i gets `bits` bits, from bit `shift` up, of the levels i, i + count, i + 2 * count and so on, until it is full.
INLINE void pack(uint8_t *restrict bytes, ptrdiff_t count, const uint8_t *restrict levels, int bits, int shift) {
  for (ptrdiff_t i = 0; i < count; i++) {
    int byte = 0;
    for (int field = 0; field < 8 / bits; field++)
      byte |= (levels[i + field * count] >> shift & ((1 << bits) - 1)) << field * bits;
    bytes[i] = (uint8_t)byte;
  }
}

// ---- Blocks of 32 ----

static void pack_fifth_bits(uint8_t *bytes, const uint8_t *levels) {
  uint32_t bits = 0;
  for (int i = 0; i < SHORT; i++) bits |= (uint32_t)(levels[i] >> 4) << i;
  memcpy(bytes, &bits, sizeof bits);
}

static void quantize_q4_0(tn_q4_0 *block, const float *x) {
  uint8_t levels[SHORT];
  block->scale = round_around_zero(levels, x, 8);
  pack(block->nibbles, 16, levels, 4, 0);
}

static void quantize_q4_1(tn_q4_1 *block, const float *x) {
  uint8_t levels[SHORT];
  block->scale = round_from_minimum(levels, &block->minimum, x, 15);
  pack(block->nibbles, 16, levels, 4, 0);
}

static void quantize_q5_0(tn_q5_0 *block, const float *x) {
  uint8_t levels[SHORT];
  block->scale = round_around_zero(levels, x, 16);
  pack(block->nibbles, 16, levels, 4, 0);
  pack_fifth_bits(block->fifth_bits, levels);
}

static void quantize_q5_1(tn_q5_1 *block, const float *x) {
  uint8_t levels[SHORT];
  block->scale = round_from_minimum(levels, &block->minimum, x, 31);
  pack(block->nibbles, 16, levels, 4, 0);
  pack_fifth_bits(block->fifth_bits, levels);
}

INLINE int sum_of(const int8_t *values, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) sum += values[i];
  return sum;
}

static float round_short_bytes(int8_t *values, const float *x) {
  float scale = fabsf(peak_of(x, SHORT)) / 127;
  round_to_bytes(values, x, SHORT, scale);
  return scale;
}

static void quantize_q8_0(tn_q8_0 *block, const float *x) {
  block->scale = half_or_nan(round_short_bytes(block->values, x));
}

static void quantize_q8_1(tn_q8_1 *block, const float *x) {
  float scale = round_short_bytes(block->values, x);
  block->scale = half_or_nan(scale);
  block->sum = tn_narrow_f16(within_half(scale * (float)sum_of(block->values, SHORT)));
}

// ---- Blocks of 256 ----

INLINE void pack_pairs(uint8_t *pairs, const uint8_t *levels, int shift) {
  for (ptrdiff_t half = 0; half < 2; half++) pack(pairs + 32 * half, 32, levels + 128 * half, 2, shift);
}

static void pack_long_nibbles(uint8_t *nibbles, const uint8_t *levels) {
  for (ptrdiff_t quarter = 0; quarter < 4; quarter++) pack(nibbles + 32 * quarter, 32, levels + 64 * quarter, 4, 0);
}

static void pack_six_bits(uint8_t *groups, const fit *found) {
  for (int group = 0; group < 4; group++) {
    int later_scale = found->scales[group + 4], later_offset = found->offsets[group + 4];
    groups[group] = (uint8_t)(found->scales[group] | later_scale >> 4 << 6);
    groups[group + 4] = (uint8_t)(found->offsets[group] | later_offset >> 4 << 6);
    groups[group + 8] = (uint8_t)((later_scale & 15) | (later_offset & 15) << 4);
  }
}

static void quantize_q2_k(tn_q2_k *block, const float *x) {
  fit found;
  fit_with_offsets(&found, x, &(search){.length = 16, .top_level = 3, .top_scale = 15, .first = -0.5F, .tries = 16});
  block->scale = found.scale;
  block->offset_scale = found.offset_scale;
  for (int group = 0; group < 16; group++)
    block->groups[group] = (uint8_t)(found.scales[group] | found.offsets[group] << 4);
  pack_pairs(block->pairs, found.levels, 0);
}

static void quantize_q3_k(tn_q3_k *block, const float *x) {
  fit found;
  fit_around_zero(&found, x, &(search){.length = 16, .top_level = 3, .top_scale = 31, .first = -0.4F, .tries = 9});
  block->scale = found.scale;
  uint8_t scales[16];
  for (int group = 0; group < 16; group++) scales[group] = (uint8_t)(found.scales[group] + 32);
  pack(block->groups, 8, scales, 4, 0);
  pack(block->groups + 8, 4, scales, 2, 4);
  pack_pairs(block->pairs, found.levels, 0);
  pack(block->third_bits, 32, found.levels, 1, 2);
}

static void quantize_q4_k(tn_q4_k *block, const float *x) {
  fit found;
  fit_with_offsets(&found, x, &(search){.length = 32, .top_level = 15, .top_scale = 63, .first = -1, .tries = 21});
  block->scale = found.scale;
  block->offset_scale = found.offset_scale;
  pack_six_bits(block->groups, &found);
  pack_long_nibbles(block->nibbles, found.levels);
}

static void quantize_q5_k(tn_q5_k *block, const float *x) {
  fit found;
  fit_with_offsets(&found, x, &(search){.length = 32, .top_level = 31, .top_scale = 63, .first = -0.5F, .tries = 16});
  block->scale = found.scale;
  block->offset_scale = found.offset_scale;
  pack_six_bits(block->groups, &found);
  pack_long_nibbles(block->nibbles, found.levels);
  pack(block->fifth_bits, 32, found.levels, 1, 4);
}

static void quantize_q6_k(tn_q6_k *block, const float *x) {
  fit found;
  fit_around_zero(&found, x, &(search){.length = 16, .top_level = 31, .top_scale = 127, .first = -0.9F, .tries = 19});
  block->scale = found.scale;
  for (int group = 0; group < 16; group++) block->groups[group] = (int8_t)found.scales[group];
  for (ptrdiff_t half = 0; half < 2; half++) pack(block->nibbles + 64 * half, 64, found.levels + 128 * half, 4, 0);
  pack_pairs(block->pairs, found.levels, 4);
}

static void quantize_q8_k(tn_q8_k *block, const float *x) {
  block->scale = peak_of(x, LONG) / -127;
  round_to_bytes(block->values, x, LONG, block->scale);
  for (ptrdiff_t part = 0; part < 16; part++) block->sums[part] = (int16_t)sum_of(block->values + 16 * part, 16);
}

// ---- Blocks of indices ----

static void pack_iq4(uint8_t *nibbles, const float *x, float scale) {
  uint8_t indices[SHORT];
  find_iq4_indices(indices, x, scale);
  pack(nibbles, 16, indices, 4, 0);
}

static void quantize_iq4_nl(tn_iq4_nl *block, const float *x) {
  block->scale = half_or_nan(search_iq4_scale(x));
  pack_iq4(block->nibbles, x, tn_widen_f16(block->scale));
}

static void quantize_iq4_xs(tn_iq4_xs *block, const float *x) {
  enum { GROUPS = LONG / SHORT };
  float scales[GROUPS];
  for (ptrdiff_t group = 0; group < GROUPS; group++) scales[group] = search_iq4_scale(x + group * SHORT);
  float inverse = round_common_scale(&block->scale, peak_of(scales, GROUPS), -32);
  uint64_t bits = 0;
  for (ptrdiff_t group = 0; group < GROUPS; group++) {
    float scale = nearest_within(scales[group] * inverse, -32, 31);
    uint64_t stored = (uint64_t)(scale + 32);
    bits |= stored >> 4 << 2 * group | (stored & 15) << (16 + 4 * group);
    pack_iq4(block->nibbles[group], x + group * SHORT, scale * tn_widen_f16(block->scale));
  }
  memcpy(block->groups, &bits, sizeof block->groups);
}

static void quantize_mxfp4(tn_mxfp4 *block, const float *x) {
  uint8_t indices[SHORT];
  block->scale = round_to_fp4(indices, x);
  pack(block->nibbles, 16, indices, 4, 0);
}

// ---- The kernels ----

// Only the scales of Q8_K and MXFP4 have the range of a float32. The others can hold less than this, whose square is
// still finite.
#define LIMIT(constant) ((constant) == TENSOR_Q8_K || (constant) == TENSOR_MXFP4 ? 3.4e38F : 1e10F)

// Returns whether they all were.
static bool make_finite(float *restrict to, const float *restrict from, int count, float limit) {
  int others = 0;
  for (int i = 0; i < count; i++) {
    to[i] = from[i] == from[i] ? clamped(from[i], -limit, limit) : 0;
    others |= !(fabsf(from[i]) < INFINITY);
  }
  return !others;
}

#define DEFINE_KERNEL(type, constant, length, bytes)                                                               \
  static void quantize_all_##type(void *blocks, const void *values, int64_t count) {                               \
    for (int64_t i = 0; i < count; i++) {                                                                          \
      float x[length];                                                                                             \
      tn_##type *block = (tn_##type *)blocks + i;                                                                  \
      bool is_finite = make_finite(x, (const float *)values + i * (length), length, LIMIT(constant));              \
      quantize_##type(block, x);                                                                                   \
      if (!is_finite) block->scale = _Generic(block->scale, float: NAN, uint8_t: TN_MXFP4_NAN, default: HALF_NAN); \
    }                                                                                                              \
  }
TN_EACH_BLOCK_TYPE(DEFINE_KERNEL)

#define LIST_KERNEL(type, constant, ...) [constant] = quantize_all_##type,
const tn_block_table FOR_ISA(tn_quantize_kernels) = {{TN_EACH_BLOCK_TYPE(LIST_KERNEL)}};
