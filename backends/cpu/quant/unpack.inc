// Unpacks one block of LANES rows, for each type of core/quant/formats.h.
#ifndef TENUTO_BACKENDS_CPU_QUANT_UNPACK_INC
#define TENUTO_BACKENDS_CPU_QUANT_UNPACK_INC

#include "backends/cpu/quant/groups.inc"
#include "core/quant/formats.h"

// The bits, the bias, the parts of a group, and whether there are offsets. Five bits always take a bias, which keeps
// their sums within 16 bits.
#define FORM_q4_0 4, 8, 1, false
#define FORM_q4_1 4, 0, 1, true
#define FORM_q5_0 5, 16, 1, false
#define FORM_q5_1 5, 16, 1, true
#define FORM_q8_0 8, BYTE_BIAS, 1, false
#define FORM_q8_1 FORM_q8_0
#define FORM_q2_k 2, 0, 2, true
#define FORM_q3_k 3, 4, 2, false
#define FORM_q4_k FORM_q4_1
#define FORM_q5_k FORM_q5_1
#define FORM_q6_k 6, 32, 2, false
#define FORM_q8_k FORM_q8_0
#define FORM_iq4_nl FORM_q8_0
#define FORM_iq4_xs FORM_q8_0
#define FORM_mxfp4 FORM_q5_0
#define FORM(name) ((form){FORM_##name})

enum { EACH_BYTE = 0x01010101, BLOCK_GROUPS = 8 };

#define EACH_WORD TN_UNROLL for (int word = 0; word < GROUP_WORDS; word++)

// Declares an array of vectors that holds a field of the blocks.
#define READ_FIELD(type, field)                \
  words field[sizeof(((type *)0)->field) / 4]; \
  read_words(field, block, offsetof(type, field), sizeof(((type *)0)->field))

#define F16(type, field) read_f16(block, offsetof(type, field))

// The `count` bits of each byte that begin at bit `from`, moved to bit `to`.
INLINE words bits_of(words bytes, int from, const int count, const int to) {
  return (from > to ? bytes >> (from - to) : bytes << (to - from)) & ((1U << count) - 1) * EACH_BYTE << to;
}

INLINE floats signed_byte(const words *bytes, int index) {
  return to_floats((integers)(bytes[index / 4] << (24 - index % 4 * 8)) >> 24);
}

// ---- Blocks of 32 ----

INLINE words swap_bits(words bits, uint32_t lower, int distance) {
  words differing = (bits ^ bits >> distance) & lower;
  return bits ^ differing ^ differing << distance;
}

// `fifth_bits` is NULL for four bits.
INLINE void deliver_nibbles(const form kind, consumer *to, const words *nibbles, const words *fifth_bits, floats scale,
                            floats minimum) {
  words bytes[GROUP_WORDS];
  EACH_WORD bytes[word] = bits_of(nibbles[word % 4], word / 4 * 4, 4, 0);
  if (fifth_bits) {
    // Brings each bit to the byte that its element has in a word.
    words spread = swap_bits(swap_bits(*fifth_bits, 0x00aa00aa, 7), 0x0000cccc, 14);
    EACH_WORD bytes[word] |= bits_of(spread, word % 2 * 4 + word / 2, 1, 4);
    minimum += 16 * scale;
  }
  deliver(kind, to, bytes, &scale, &minimum);
}

INLINE void unpack_q4_0(consumer *to, rows block) {
  READ_FIELD(tn_q4_0, nibbles);
  deliver_nibbles(FORM(q4_0), to, nibbles, NULL, F16(tn_q4_0, scale), (floats){0});
}

INLINE void unpack_q4_1(consumer *to, rows block) {
  READ_FIELD(tn_q4_1, nibbles);
  deliver_nibbles(FORM(q4_1), to, nibbles, NULL, F16(tn_q4_1, scale), F16(tn_q4_1, minimum));
}

INLINE void unpack_q5_0(consumer *to, rows block) {
  READ_FIELD(tn_q5_0, nibbles);
  words fifth_bits = read_word(block, offsetof(tn_q5_0, fifth_bits));
  deliver_nibbles(FORM(q5_0), to, nibbles, &fifth_bits, F16(tn_q5_0, scale), (floats){0});
}

INLINE void unpack_q5_1(consumer *to, rows block) {
  READ_FIELD(tn_q5_1, nibbles);
  words fifth_bits = read_word(block, offsetof(tn_q5_1, fifth_bits));
  deliver_nibbles(FORM(q5_1), to, nibbles, &fifth_bits, F16(tn_q5_1, scale), F16(tn_q5_1, minimum));
}

INLINE void deliver_bytes(consumer *to, rows block, size_t offset, floats scale) {
  words bytes[GROUP_WORDS];
  read_words(bytes, block, offset, TN_GROUP_LENGTH);
  EACH_WORD bytes[word] ^= (uint32_t)BYTE_BIAS * EACH_BYTE;
  deliver(FORM(q8_0), to, bytes, &scale, NULL);
}

INLINE void unpack_q8_0(consumer *to, rows block) {
  deliver_bytes(to, block, offsetof(tn_q8_0, values), F16(tn_q8_0, scale));
}

INLINE void unpack_q8_1(consumer *to, rows block) {
  deliver_bytes(to, block, offsetof(tn_q8_1, values), F16(tn_q8_1, scale));
}

// ---- Blocks of 256 ----

INLINE void unpack_q8_k(consumer *to, rows block) {
  floats scale = (floats)read_word(block, offsetof(tn_q8_k, scale));
  for (size_t first = 0; first < 256; first += TN_GROUP_LENGTH) {
    deliver_bytes(to, block, offsetof(tn_q8_k, values) + first, scale);
  }
}

INLINE void unpack_q2_k(consumer *to, rows block) {
  READ_FIELD(tn_q2_k, groups);
  READ_FIELD(tn_q2_k, pairs);
  words bytes[GROUP_WORDS];
  floats scale = F16(tn_q2_k, scale), offset_scale = -F16(tn_q2_k, offset_scale);
  for (int group = 0; group < BLOCK_GROUPS; group++) {
    floats scales[2], offsets[2];
    for (int part = 0; part < 2; part++) {
      integers both = (integers)(groups[group / 2] >> (group % 2 * 16 + part * 8));
      scales[part] = scale * to_floats(both & 15);
      offsets[part] = offset_scale * to_floats(both >> 4 & 15);
    }
    EACH_WORD bytes[word] = bits_of(pairs[group / 4 * GROUP_WORDS + word], group % 4 * 2, 2, 0);
    deliver(FORM(q2_k), to, bytes, scales, offsets);
  }
}

INLINE void unpack_q3_k(consumer *to, rows block) {
  READ_FIELD(tn_q3_k, third_bits);
  READ_FIELD(tn_q3_k, pairs);
  words packed[4], groups[4], bytes[GROUP_WORDS];
  read_words(packed, block, offsetof(tn_q3_k, groups) - 4, 16);
  for (int i = 0; i < 4; i++) groups[i] = bits_of(packed[1 + i % 2], i / 2 * 4, 4, 0) | bits_of(packed[3], 2 * i, 2, 4);
  floats scale = F16(tn_q3_k, scale);
  for (int group = 0; group < BLOCK_GROUPS; group++) {
    floats scales[2];
    for (int part = 0; part < 2; part++) scales[part] = scale * (signed_byte(groups, 2 * group + part) - 32);
    EACH_WORD {
      bytes[word] = bits_of(pairs[group / 4 * GROUP_WORDS + word], group % 4 * 2, 2, 0) |
                    bits_of(third_bits[word], group, 1, 0) << 2;
    }
    deliver(FORM(q3_k), to, bytes, scales, NULL);
  }
}

// Q4_K, or with `fifth_bits` Q5_K, which begins in the same way.
INLINE void deliver_k_nibbles(const form kind, consumer *to, rows block, size_t offset, const words *fifth_bits) {
  words head[4], nibbles[GROUP_WORDS], bytes[GROUP_WORDS];
  read_words(head, block, 0, 16);
  floats block_scale = F16(tn_q4_k, scale), offset_scale = -F16(tn_q4_k, offset_scale);
  words scales[] = {bits_of(head[1], 0, 6, 0), bits_of(head[3], 0, 4, 0) | bits_of(head[1], 6, 2, 4)};
  words offsets[] = {bits_of(head[2], 0, 6, 0), bits_of(head[3], 4, 4, 0) | bits_of(head[2], 6, 2, 4)};
  for (int pair = 0; pair < BLOCK_GROUPS / 2; pair++, offset += TN_GROUP_LENGTH) {
    read_words(nibbles, block, offset, TN_GROUP_LENGTH);
    TN_UNROLL
    for (int side = 0; side < 2; side++) {
      int group = 2 * pair + side;
      floats scale = block_scale * signed_byte(scales, group), minimum = offset_scale * signed_byte(offsets, group);
      EACH_WORD bytes[word] = bits_of(nibbles[word], 4 * side, 4, 0);
      if (fifth_bits) {
        EACH_WORD bytes[word] |= bits_of(fifth_bits[word], group, 1, 0) << 4;
        minimum += 16 * scale;
      }
      deliver(kind, to, bytes, &scale, &minimum);
    }
  }
}

INLINE void unpack_q4_k(consumer *to, rows block) {
  deliver_k_nibbles(FORM(q4_k), to, block, offsetof(tn_q4_k, nibbles), NULL);
}

INLINE void unpack_q5_k(consumer *to, rows block) {
  READ_FIELD(tn_q5_k, fifth_bits);
  deliver_k_nibbles(FORM(q5_k), to, block, offsetof(tn_q5_k, nibbles), fifth_bits);
}

INLINE void unpack_q6_k(consumer *to, rows block) {
  READ_FIELD(tn_q6_k, groups);
  floats scale = F16(tn_q6_k, scale);
  for (int half = 0; half < 2; half++) {
    words nibbles[2 * GROUP_WORDS], pairs[GROUP_WORDS], bytes[GROUP_WORDS];
    read_words(nibbles, block, offsetof(tn_q6_k, nibbles) + half * 64, 64);
    read_words(pairs, block, offsetof(tn_q6_k, pairs) + half * 32, 32);
    TN_UNROLL
    for (int group = 0; group < BLOCK_GROUPS / 2; group++) {
      floats scales[2];
      for (int part = 0; part < 2; part++) scales[part] = scale * signed_byte(groups + 2 * half, 2 * group + part);
      EACH_WORD {
        bytes[word] = bits_of(nibbles[group % 2 * GROUP_WORDS + word], group / 2 * 4, 4, 0) |
                      bits_of(pairs[word], 2 * group, 2, 4);
      }
      deliver(FORM(q6_k), to, bytes, scales, NULL);
    }
  }
}

// ---- Blocks of indices ----

// The levels have the form's bias.
INLINE void deliver_levels(const form kind, consumer *to, rows block, size_t offset, sixteen_levels levels,
                           floats scale) {
  words nibbles[4], bytes[GROUP_WORDS];
  read_words(nibbles, block, offset, 16);
  EACH_WORD bytes[word] = look_up(levels, bits_of(nibbles[word % 4], word / 4 * 4, 4, 0));
  deliver(kind, to, bytes, &scale, NULL);
}

#define IQ4_LEVELS ((sixteen_levels){TN_IQ4_LEVELS} ^ (int8_t)BYTE_BIAS)

INLINE void unpack_iq4_nl(consumer *to, rows block) {
  deliver_levels(FORM(iq4_nl), to, block, offsetof(tn_iq4_nl, nibbles), IQ4_LEVELS, F16(tn_iq4_nl, scale));
}

INLINE void unpack_iq4_xs(consumer *to, rows block) {
  words highs = read_word(block, offsetof(tn_iq4_xs, groups)), lows = read_word(block, offsetof(tn_iq4_xs, groups) + 2);
  floats scale = F16(tn_iq4_xs, scale);
  for (size_t group = 0; group < BLOCK_GROUPS; group++, highs >>= 2, lows >>= 4) {
    floats own = scale * to_floats((integers)((highs & 3) << 4 | (lows & 15)) - 32);
    deliver_levels(FORM(iq4_xs), to, block, offsetof(tn_iq4_xs, nibbles) + 16 * group, IQ4_LEVELS, own);
  }
}

INLINE void unpack_mxfp4(consumer *to, rows block) {
  // With the exponent in its place, 0 is no power of two and 255 is an infinity.
  words exponent = read_word(block, offsetof(tn_mxfp4, scale)) & 255;
  floats twice = (floats)(exponent << 23 | (words)((exponent == 0) | (exponent == TN_MXFP4_NAN)) >> 31 << 22);
  deliver_levels(FORM(mxfp4), to, block, offsetof(tn_mxfp4, nibbles), (sixteen_levels){TN_FP4_LEVELS} + 16,
                 0.5F * twice);
}

#endif
