// Packs the panels of panel_kernel.h.

// How elements get from a block into a panel.
typedef struct {
  int from_bytes, to_bytes;  // of an element: they are equal, or bytes become 16 bits
  int group;
  bool is_signed;  // for bytes that become 16 bits
  uint32_t flips;  // the bits to invert in each word
} packing;

typedef VECTOR_OF(uint16_t, VECTOR_BYTES / 2) half_words;

// ---- From rows that are adjacent elements ----

INLINE uint32_t element_at(const packing how, const char *row, int column) {
  if (how.from_bytes == 2) return ((const uint16_t *)row)[column];
  return how.to_bytes == 2 && how.is_signed ? (uint16_t)((const int8_t *)row)[column] : ((const uint8_t *)row)[column];
}

INLINE void interleave(const packing how, char *restrict to, const char *const *rows) {
  if (how.group == 1) return (void)memcpy(to, rows[0], (size_t)how.to_bytes * PANEL);
  INDEPENDENT
  for (int column = 0; column < PANEL; column++) {
    uint32_t word = how.flips;
    EACH(i, how.group) word ^= element_at(how, rows[i], column) << 8 * how.to_bytes * i;
    ((uint32_t *)to)[column] = word;
  }
}

INLINE void pack_rows(const packing how, tn_panels to, tn_block from, int64_t k, int64_t n) {
  alignas(TN_CACHE_LINE) char padded[4][PANEL * TN_WORD_BYTES];
  EACH(i, how.group) memset(padded[i], 0, (size_t)how.from_bytes * PANEL);
  for (int64_t first = 0; first < k; first += how.group, to.data += to.row_step) {
    const bool is_short = first + how.group > k;
    char *panel = to.data;
    for (int64_t column = 0; column < n; column += PANEL, panel += to.panel_step) {
      const char *rows[4];
      EACH(i, how.group) rows[i] = from.data + (first + i) * from.row_step + column * how.from_bytes;
      if (is_short || column + PANEL > n) EACH(i, how.group) {
          if (is_short) memset(padded[i], 0, (size_t)how.from_bytes * PANEL);
          if (first + i < k) tn_copy_bytes(padded[i], rows[i], tn_smaller(n - column, PANEL) * how.from_bytes);
          rows[i] = padded[i];
        }
      interleave(how, panel, rows);
    }
  }
}

// ---- From columns that are adjacent elements ----

#define FOUR_LANES(F, first, size) F(first, size), F((first) + 1, size), F((first) + 2, size), F((first) + 3, size)
#if VECTOR_BYTES == 64
#define EACH_LANE(F, size) \
  FOUR_LANES(F, 0, size), FOUR_LANES(F, 4, size), FOUR_LANES(F, 8, size), FOUR_LANES(F, 12, size)
#elif VECTOR_BYTES == 32
#define EACH_LANE(F, size) FOUR_LANES(F, 0, size), FOUR_LANES(F, 4, size)
#else
#define EACH_LANE(F, size) FOUR_LANES(F, 0, size)
#endif
#define UPPER_LANE(lane, size) ((lane) & (size) ? LANES + (lane) - (size) : (lane))
#define LOWER_LANE(lane, size) ((lane) & (size) ? LANES + (lane) : (lane) + (size))

// Exchanges the squares of that size that lie off the diagonal of each square of twice the size.
#define EXCHANGE_SQUARES(lines, size)                                                            \
  EACH(line, LANES) {                                                                            \
    if (line & (size)) continue;                                                                 \
    const words upper = (lines)[line], lower = (lines)[line + (size)];                           \
    (lines)[line] = __builtin_shufflevector(upper, lower, EACH_LANE(UPPER_LANE, size));          \
    (lines)[line + (size)] = __builtin_shufflevector(upper, lower, EACH_LANE(LOWER_LANE, size)); \
  }

INLINE words load_words(const packing how, const char *from) {
  typedef VECTOR_OF(int8_t, VECTOR_BYTES / 2) signed_bytes;
  typedef VECTOR_OF(uint8_t, VECTOR_BYTES / 2) unsigned_bytes;
  typedef VECTOR_OF(int16_t, VECTOR_BYTES) shorts;
  if (how.from_bytes == how.to_bytes) return *(const words *)from ^ how.flips;
  return how.is_signed ? (words) __builtin_convertvector(*(const signed_bytes *)from, shorts)
                       : (words) __builtin_convertvector(*(const unsigned_bytes *)from, shorts);
}

// A vector of words from each of LANES columns, of which the first `count` are stored. Where a row of a panel has only
// half a word for each column, a word goes to two.
INLINE void transpose_square(const packing how, char *to, int64_t to_step, const char *from, int64_t from_step,
                             int64_t count) {
  words lines[LANES];
  EACH(line, LANES) lines[line] = load_words(how, from + line * from_step);
  EXCHANGE_SQUARES(lines, 1)
  EXCHANGE_SQUARES(lines, 2)
#if VECTOR_BYTES >= 32
  EXCHANGE_SQUARES(lines, 4)
#endif
#if VECTOR_BYTES == 64
  EXCHANGE_SQUARES(lines, 8)
#endif
  EACH(line, LANES) {
    if (line >= count) return;
    if (how.group * how.to_bytes == TN_WORD_BYTES) {
      *(words *)(to + line * to_step) = lines[line];
    } else {
      *(half_words *)(to + 2 * line * to_step) = __builtin_convertvector(lines[line], half_words);
      *(half_words *)(to + (2 * line + 1) * to_step) = __builtin_convertvector(lines[line] >> 16, half_words);
    }
  }
}

INLINE void pack_columns(const packing how, tn_panels to, tn_block from, int64_t k, int64_t n) {
  const int64_t per_word = TN_WORD_BYTES / how.to_bytes, depth = LANES * per_word;
  for (int64_t column = 0; column < tn_round_up(n, LANES); column += LANES) {
    char *rows = to.data + column / PANEL * to.panel_step + column % PANEL * how.group * how.to_bytes;
    for (int64_t first = 0; first < k; first += depth, rows += depth / how.group * to.row_step) {
      const char *source = from.data + column * from.column_step + first * how.from_bytes;
      int64_t source_step = from.column_step, left = tn_smaller(k - first, depth);
      words padded[LANES];
      if (left < depth || column + LANES > n) {
        EACH(line, LANES) padded[line] = (words){0};
        for (int64_t line = 0; line < tn_smaller(n - column, LANES); line++) {
          tn_copy_bytes((char *)&padded[line], source + line * source_step, left * how.from_bytes);
        }
        source = (const char *)padded, source_step = sizeof(words);
      }
      transpose_square(how, rows, to.row_step, source, source_step, tn_divide_up(left, per_word));
    }
  }
}

INLINE void pack(const packing how, tn_panels to, tn_block from, int64_t k, int64_t n) {
  from.column_step == how.from_bytes ? pack_rows(how, to, from, k, n) : pack_columns(how, to, from, k, n);
}
