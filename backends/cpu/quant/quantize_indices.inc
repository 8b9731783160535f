// Chooses the scale of 32 finite values, and for each its index into a list of uneven levels.

static const float iq4_levels[] = {TN_IQ4_LEVELS}, fp4_levels[] = {TN_FP4_LEVELS};

INLINE bool is_past(float x, const float *levels, int index) { return x > 0.5F * (levels[index] + levels[index + 1]); }

static void find_iq4_indices(uint8_t *restrict indices, const float *restrict x, float scale) {
  float inverse = inverse_of(scale);
  for (int i = 0; i < SHORT; i++) {
    int index = 0;
    TN_UNROLL for (int below = 0; below < 15; below++) index += is_past(x[i] * inverse, iq4_levels, below);
    indices[i] = (uint8_t)index;
  }
}

// As for the groups of a long block, it tries several spacings, and weighs large values more. The tries are the lanes
// of the vectors, so that every sum is taken in one order. Most put the peak near the lowest level, and some near the
// highest.
static float search_iq4_scale(const float *x) {
  enum { TRIES = 16 };
  static const float spacings[TRIES] = {-139, -136, -133, -131, -129, -127, -125, -123,
                                        -121, -118, -115, 107,  111,  115,  119,  123};
  float peak = peak_of(x, SHORT), inverse = inverse_of(peak), value_level[TRIES] = {0}, level_level[TRIES] = {0};
  for (int i = 0; i < SHORT; i++) {
    float value = x[i] * inverse;
    _Pragma("GCC unroll 1") for (int try = 0; try < TRIES; try++) {
      float level = iq4_levels[0];
      TN_UNROLL for (int below = 0; below < 15; below++) {
        level = is_past(value * spacings[try], iq4_levels, below) ? iq4_levels[below + 1] : level;
      }
      value_level[try] += value * value * level * value;
      level_level[try] += value * value * level * level;
    }
  }
  float best = 0, most = 0;
  for (int try = 0; try < TRIES; try++) {
    float scale = value_level[try] * inverse_of(level_level[try]), gain = scale * value_level[try];
    if (gain > most) best = scale, most = gain;
  }
  return best * peak;
}

// The standard's choice of scale, which gives the peak the top exponent of the small floats. Ties go toward 0.
static uint8_t round_to_fp4(uint8_t *restrict indices, const float *restrict x) {
  uint32_t top = tn_bits_f32(fabsf(peak_of(x, SHORT))) >> 23, exponent = top > 2 ? top - 2 : 0;
  float scale = tn_mxfp4_scale(exponent);
  for (int i = 0; i < SHORT; i++) {
    int index = 0;
    TN_UNROLL for (int below = 0; below < 7; below++) index += is_past(fabsf(x[i]) / scale, fp4_levels, below);
    indices[i] = (uint8_t)(index && x[i] < 0 ? index + 8 : index);
  }
  return (uint8_t)exponent;
}
