// The quantized blocks, bit for bit as ggml lays them out. Each uint16 is a float16. An element is computed in float32.
// CUDA compiles this file too.
#ifndef TENUTO_CORE_QUANT_FORMATS_H
#define TENUTO_CORE_QUANT_FORMATS_H

#include <stdint.h>

// ---- Blocks of 32 ----
// Byte i of `nibbles` has four bits of element i in its low half, and of element i + 16 in its high half.
// Bit i of `fifth_bits`, counted from the low end of the first byte, is the fifth of element i.

// scale * (q - 8)
typedef struct {
  uint16_t scale;
  uint8_t nibbles[16];
} tn_q4_0;

// scale * q + minimum
typedef struct {
  uint16_t scale, minimum;
  uint8_t nibbles[16];
} tn_q4_1;

// scale * (q - 16)
typedef struct {
  uint16_t scale;
  uint8_t fifth_bits[4], nibbles[16];
} tn_q5_0;

// scale * q + minimum
typedef struct {
  uint16_t scale, minimum;
  uint8_t fifth_bits[4], nibbles[16];
} tn_q5_1;

// scale * q
typedef struct {
  uint16_t scale;
  int8_t values[32];
} tn_q8_0;

// scale * q
typedef struct {
  uint16_t scale, sum;  // of the elements
  int8_t values[32];
} tn_q8_1;

// ---- Blocks of 256, in groups of 16 or 32 that have small scales of their own ----
// Think of eight runs of 32 elements. Element i of run r has its bits in:
//   pairs[32 * (r / 4) + i], from bit 2 * (r % 4)
//   nibbles[32 * (r / 2) + i], from bit 4 * (r % 2), except in tn_q6_k
//   third_bits[i] or fifth_bits[i], at bit r

// scale * group_scale * q - offset_scale * group_offset, in groups of 16
typedef struct {
  uint8_t groups[16];  // the scale in the low half, and the offset in the high
  uint8_t pairs[64];
  uint16_t scale, offset_scale;
} tn_q2_k;

// scale * (group_scale - 32) * (q - 4), in groups of 16
typedef struct {
  uint8_t third_bits[32], pairs[64];
  // Group g has its low four bits in byte g % 8 from bit 4 * (g / 8), and its high two in byte 8 + g % 4 from bit
  // 2 * (g / 4).
  uint8_t groups[12];
  uint16_t scale;
} tn_q3_k;

// scale * group_scale * q - offset_scale * group_offset, in groups of 32
typedef struct {
  uint16_t scale, offset_scale;
  // Group g < 4 has its scale in the low six bits of byte g, and its offset in those of byte g + 4. Group g + 4 has the
  // low four bits of its scale and then of its offset in byte g + 8, and their high two at the top of bytes g and g
  // + 4.
  uint8_t groups[12];
  uint8_t nibbles[128];
} tn_q4_k;

// The same, with a fifth bit.
typedef struct {
  uint16_t scale, offset_scale;
  uint8_t groups[12];
  uint8_t fifth_bits[32], nibbles[128];
} tn_q5_k;

// scale * group_scale * (q - 32), in groups of 16
typedef struct {
  uint8_t nibbles[128];  // run r has the bytes from 64 * (r / 4) + 32 * (r % 2), from bit 4 * (r / 2 % 2)
  uint8_t pairs[64];     // the high two bits
  int8_t groups[16];
  uint16_t scale;
} tn_q6_k;

// scale * q
typedef struct {
  float scale;
  int8_t values[256];
  int16_t sums[16];  // of each 16 values
} tn_q8_k;

// ---- Blocks whose nibbles, laid out as in those of 32, are indices into a list of levels ----

#define TN_IQ4_LEVELS -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113

// Twice the values of a float with a sign, two bits of exponent and one of fraction.
#define TN_FP4_LEVELS 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12

// scale * level
typedef struct {
  uint16_t scale;
  uint8_t nibbles[16];
} tn_iq4_nl;

// scale * (group_scale - 32) * level, in groups of 32
typedef struct {
  uint16_t scale;
  // Group g has its high two bits from bit 2 * g of the first two bytes, and its low four from bit 4 * g of the others.
  uint8_t groups[6];
  uint8_t nibbles[8][16];
} tn_iq4_xs;

enum { TN_MXFP4_NAN = 255 };  // as the microscaling standard has it; ggml never writes this scale

// 2^(scale - 128) * level
typedef struct {
  uint8_t scale, nibbles[16];
} tn_mxfp4;

#endif
