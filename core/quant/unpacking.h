// The values of the blocks of formats.h, for the CPU and CUDA. tn_unpack_TYPE gives a run, which is the 32 elements
// from 32 * index of a row of blocks, as small integers with their scales. It works on four bytes at a time.
#ifndef TENUTO_CORE_QUANT_UNPACKING_H
#define TENUTO_CORE_QUANT_UNPACKING_H

#include "core/quant/formats.h"
#include "core/scalar/bits.h"

enum { TN_RUN_LENGTH = 32, TN_RUN_WORDS = 8 };

typedef struct {
  uint32_t levels[TN_RUN_WORDS];  // signed bytes
  float scales[2], offsets[2];    // of each half
  // The rest depends only on the type.
  int bias;
  bool has_offsets, halves_differ;
} tn_run;

// Every product here but that of tn_q8_k is exact, so it makes no difference where a compiler fuses one.
TN_SCALAR float tn_value_of_level(int level, int bias, float scale, float offset) {
  return scale * (float)(level - bias) - offset;
}

// The first two are subnormal.
TN_SCALAR float tn_mxfp4_scale(uint32_t exponent) {
  return tn_from_bits_f32(exponent == TN_MXFP4_NAN ? 0x7fc00000
                          : exponent < 2           ? 0x200000U << exponent
                                                   : (exponent - 1) << 23);
}

// A GPU keeps the words in registers only if the loop is unrolled, and GCC vectorises it only if it is not. A GPU's
// kernel also has its own ways to read them, from a field that is aligned as its block is, and to look levels up.
#ifdef __CUDACC__
#define TN_EACH_WORD(count) TN_UNROLL for (int i = 0; i < (count); i++)
#else
#define TN_EACH_WORD(count) _Pragma("GCC unroll 1") for (int i = 0; i < (count); i++)

TN_SCALAR void tn_read_words(uint32_t *words, const void *bytes, int count) {
  __builtin_memcpy(words, bytes, (size_t)count * sizeof *words);
}

// Replaces each byte of a run's words by that one of 16 levels.
TN_SCALAR void tn_look_up(uint32_t *words, const int8_t *levels) {
#ifdef __clang__  // which has no shuffle by variable indices
  for (int i = 0; i < TN_RUN_LENGTH; i++) ((int8_t *)words)[i] = levels[((uint8_t *)words)[i]];
#else
  typedef int8_t sixteen __attribute__((vector_size(16), aligned(1), may_alias));
  sixteen *halves = (sixteen *)words;
  for (int i = 0; i < 2; i++) halves[i] = __builtin_shuffle(*(const sixteen *)levels, halves[i]);
#endif
}
#endif

#define TN_UNPACKER(type) \
  TN_SCALAR void tn_unpack_##type(const tn_##type *block, unsigned index, tn_run *__restrict run)

TN_SCALAR void tn_start_run(tn_run *run, int bias, float scale) {
  TN_EACH_WORD(TN_RUN_WORDS) run->levels[i] = 0;
  run->scales[0] = run->scales[1] = scale;
  run->offsets[0] = run->offsets[1] = 0;
  run->bias = bias;
  run->has_offsets = run->halves_differ = false;
}

TN_SCALAR void tn_give_offsets(tn_run *run, float first, float second) {
  run->offsets[0] = first, run->offsets[1] = second;
  run->has_offsets = true;
}

TN_SCALAR void tn_scale_halves(tn_run *run, int first, int second) {
  run->scales[0] *= (float)first, run->scales[1] *= (float)second;
  run->halves_differ = true;
}

// Each level gets `count` bits at bit `to`, from bit `from` of its one of 32 bytes.
TN_SCALAR void tn_take_bits(tn_run *run, const void *bytes, unsigned from, int count, int to) {
  uint32_t words[TN_RUN_WORDS];
  tn_read_words(words, bytes, TN_RUN_WORDS);
  TN_EACH_WORD(TN_RUN_WORDS) run->levels[i] |= (words[i] >> from & ((1U << count) - 1) * 0x01010101) << to;
}

// ---- Blocks of 32 ----

TN_SCALAR void tn_take_nibbles(tn_run *run, const uint8_t *nibbles) {
  uint32_t words[4];
  tn_read_words(words, nibbles, 4);
  TN_EACH_WORD(4) run->levels[i] = words[i] & 0x0f0f0f0f, run->levels[4 + i] = words[i] >> 4 & 0x0f0f0f0f;
}

// The product puts each of four bits in a byte of its own.
TN_SCALAR void tn_take_fifth_bits(tn_run *run, const uint8_t *bits) {
  uint32_t word;
  tn_read_words(&word, bits, 1);
  TN_EACH_WORD(4) {
    run->levels[i] |= (word >> 4 * i & 15) * 0x02040810 & 0x10101010;
    run->levels[4 + i] |= (word >> (16 + 4 * i) & 15) * 0x02040810 & 0x10101010;
  }
}

TN_SCALAR void tn_start_run_from_minimum(tn_run *run, const void *block) {
  uint32_t word;
  tn_read_words(&word, block, 1);
  float minimum = tn_widen_f16((uint16_t)(word >> 16));
  tn_start_run(run, 0, tn_widen_f16((uint16_t)word));
  tn_give_offsets(run, -minimum, -minimum);
}

TN_UNPACKER(q4_0) {
  tn_start_run(run, 8, tn_widen_f16(block[index].scale));
  tn_take_nibbles(run, block[index].nibbles);
}

TN_UNPACKER(q4_1) {
  tn_start_run_from_minimum(run, block + index);
  tn_take_nibbles(run, block[index].nibbles);
}

TN_UNPACKER(q5_0) {
  tn_start_run(run, 16, tn_widen_f16(block[index].scale));
  tn_take_nibbles(run, block[index].nibbles);
  tn_take_fifth_bits(run, block[index].fifth_bits);
}

TN_UNPACKER(q5_1) {
  tn_start_run_from_minimum(run, block + index);
  tn_take_nibbles(run, block[index].nibbles);
  tn_take_fifth_bits(run, block[index].fifth_bits);
}

TN_UNPACKER(q8_0) {
  tn_start_run(run, 0, tn_widen_f16(block[index].scale));
  tn_take_bits(run, block[index].values, 0, 8, 0);
}

TN_UNPACKER(q8_1) {
  tn_start_run(run, 0, tn_widen_f16(block[index].scale));
  tn_take_bits(run, block[index].values, 0, 8, 0);
}

// ---- Blocks of 256 ----

// Moves on to the block that holds the run.
#define TN_FIND_RUN() (block += index / 8, index %= 8)

TN_SCALAR void tn_take_pairs(tn_run *run, const uint8_t *pairs, unsigned index, int to) {
  tn_take_bits(run, pairs + index / 4 * 32U, index % 4 * 2, 2, to);
}

// tn_q4_k and tn_q5_k begin alike, with two scales and then three words of groups.
TN_SCALAR void tn_start_run_from_six_bits(tn_run *run, const void *block, unsigned index) {
  uint32_t head[4];
  tn_read_words(head, block, 4);
  uint32_t shift = index % 4 * 8, scales = head[1] >> shift, offsets = head[2] >> shift, lows = head[3] >> shift;
  int scale = (int)(index < 4 ? scales & 63 : (lows & 15) | (scales >> 2 & 48));
  int offset = (int)(index < 4 ? offsets & 63 : (lows >> 4 & 15) | (offsets >> 2 & 48));
  float whole_offset = tn_widen_f16((uint16_t)(head[0] >> 16)) * (float)offset;
  tn_start_run(run, 0, tn_widen_f16((uint16_t)head[0]) * (float)scale);
  tn_give_offsets(run, whole_offset, whole_offset);
}

TN_UNPACKER(q2_k) {
  TN_FIND_RUN();
  int first = block->groups[index + index], second = block->groups[index + index + 1];
  float offset_scale = tn_widen_f16(block->offset_scale);
  tn_start_run(run, 0, tn_widen_f16(block->scale));
  tn_scale_halves(run, first & 15, second & 15);
  tn_give_offsets(run, offset_scale * (float)(first >> 4), offset_scale * (float)(second >> 4));
  tn_take_pairs(run, block->pairs, index, 0);
}

TN_SCALAR int tn_q3_k_group(const uint8_t *groups, unsigned group) {
  return (groups[group % 8] >> group / 8 * 4 & 15) + 16 * (groups[8 + group % 4] >> group / 4 * 2 & 3) - 32;
}

TN_UNPACKER(q3_k) {
  TN_FIND_RUN();
  tn_start_run(run, 4, tn_widen_f16(block->scale));
  tn_scale_halves(run, tn_q3_k_group(block->groups, 2 * index), tn_q3_k_group(block->groups, 2 * index + 1));
  tn_take_pairs(run, block->pairs, index, 0);
  tn_take_bits(run, block->third_bits, index, 1, 2);
}

TN_UNPACKER(q4_k) {
  TN_FIND_RUN();
  tn_start_run_from_six_bits(run, block, index);
  tn_take_bits(run, block->nibbles + index / 2 * 32U, index % 2 * 4, 4, 0);
}

TN_UNPACKER(q5_k) {
  TN_FIND_RUN();
  tn_start_run_from_six_bits(run, block, index);
  tn_take_bits(run, block->nibbles + index / 2 * 32U, index % 2 * 4, 4, 0);
  tn_take_bits(run, block->fifth_bits, index, 1, 4);
}

TN_UNPACKER(q6_k) {
  TN_FIND_RUN();
  tn_start_run(run, 32, tn_widen_f16(block->scale));
  tn_scale_halves(run, block->groups[index + index], block->groups[index + index + 1]);
  tn_take_bits(run, block->nibbles + (index / 4 * 64 + index % 2 * 32), index / 2 % 2 * 4, 4, 0);
  tn_take_pairs(run, block->pairs, index, 4);
}

TN_UNPACKER(q8_k) {
  TN_FIND_RUN();
  tn_start_run(run, 0, block->scale);
  tn_take_bits(run, block->values + index * 32U, 0, 8, 0);
}

// ---- Blocks of indices ----

TN_SCALAR void tn_take_iq4(tn_run *run, float scale, const uint8_t *nibbles) {
  const int8_t levels[] = {TN_IQ4_LEVELS};
  tn_start_run(run, 0, scale);
  tn_take_nibbles(run, nibbles);
  tn_look_up(run->levels, levels);
}

TN_UNPACKER(iq4_nl) { tn_take_iq4(run, tn_widen_f16(block[index].scale), block[index].nibbles); }

TN_UNPACKER(iq4_xs) {
  TN_FIND_RUN();
  int high = block->groups[index / 4] >> index % 4 * 2 & 3, low = block->groups[2 + index / 2] >> index % 2 * 4 & 15;
  tn_take_iq4(run, tn_widen_f16(block->scale) * (float)(16 * high + low - 32), block->nibbles[index]);
}

TN_UNPACKER(mxfp4) {
  const int8_t levels[] = {TN_FP4_LEVELS};
  tn_start_run(run, 0, tn_mxfp4_scale(block[index].scale));
  tn_take_nibbles(run, block[index].nibbles);
  tn_look_up(run->levels, levels);
}

#undef TN_FIND_RUN
#undef TN_UNPACKER
#undef TN_EACH_WORD

#endif
