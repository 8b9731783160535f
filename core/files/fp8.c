#include "core/files/fp8.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "core/scalar/bits.h"

struct tn_fp8 {
  const char *name;
  int fraction_bits, bias;
  enum { NAN_AT_TOP, AS_IEEE, NAN_AT_NEGATIVE_ZERO, POWER_OF_TWO } kind;
};

const tn_fp8 *tn_fp8_named(const char *name) {
  static const tn_fp8 formats[] = {
      {"F8_E4M3", 3, 7, NAN_AT_TOP},
      {"F8_E5M2", 2, 15, AS_IEEE},
      {"F8_E4M3FNUZ", 3, 8, NAN_AT_NEGATIVE_ZERO},
      {"F8_E5M2FNUZ", 2, 16, NAN_AT_NEGATIVE_ZERO},
      {"F8_E8M0", 0, 127, POWER_OF_TWO},
  };
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    if (strcmp(formats[i].name, name) == 0) return &formats[i];
  }
  return NULL;
}

static float value_of(const tn_fp8 *format, int byte) {
  if (format->kind == POWER_OF_TWO) return byte == 255 ? NAN : ldexpf(1, byte - format->bias);
  int bits = byte & 127, one = 1 << format->fraction_bits, exponent = bits / one, fraction = bits % one;
  if (format->kind == NAN_AT_TOP ? bits == 127 : format->kind == NAN_AT_NEGATIVE_ZERO && byte == 128) return NAN;
  float size =
      ldexpf((float)(exponent ? one + fraction : 2 * fraction), exponent - format->bias - format->fraction_bits);
  if (format->kind == AS_IEEE && exponent == 127 / one) size = fraction ? NAN : INFINITY;
  return byte & 128 ? -size : size;
}

void tn_widen_fp8(const tn_fp8 *format, char *items, int64_t count) {
  uint16_t values[256], *widened = (uint16_t *)items;
  for (int byte = 0; byte < 256; byte++) values[byte] = tn_narrow_bf16(value_of(format, byte));
  for (int64_t i = 0; i < count; i++) widened[i] = values[(uint8_t)items[count + i]];
}
