// The normal forms follow Unicode's annex 15.
#include "core/models/tokenizer/unicode.h"

size_t tn_end_of_spaces(tn_chars text, size_t offset) {
  for (size_t next = offset; next < text.bytes && tn_has_trait(tn_next_character(text, &next), TN_IS_SPACE);)
    offset = next;
  return offset;
}

size_t tn_start_of_spaces(tn_chars text, size_t offset, size_t floor) {
  for (size_t next = offset; next > floor && tn_has_trait(tn_previous_character(text, &next), TN_IS_SPACE);)
    offset = next;
  return offset;
}

// A Hangul syllable is a leading consonant, a vowel, and a trailing consonant unless that is number 0.
enum {
  FIRST_SYLLABLE = 0xac00,
  FIRST_LEAD = 0x1100,
  FIRST_VOWEL = 0x1161,
  FIRST_TRAIL = 0x11a7,
  LEADS = 19,
  VOWELS = 21,
  TRAILS = 28,
};

static bool is_syllable(uint32_t code) { return code - FIRST_SYLLABLE < LEADS * VOWELS * TRAILS; }

static int class_of(uint32_t code) { return tn_facts_of(code)->combining_class; }

static void push(tn_bytes *codes, uint32_t code) { tn_append(codes, &code, sizeof code); }

static void decompose(uint32_t code, uint16_t mapping, tn_bytes *codes) {
  if (is_syllable(code)) {
    uint32_t number = code - FIRST_SYLLABLE;
    push(codes, FIRST_LEAD + number / (VOWELS * TRAILS));
    push(codes, FIRST_VOWEL + number / TRAILS % VOWELS);
    if (number % TRAILS) push(codes, FIRST_TRAIL + number % TRAILS);
  } else if (mapping) {
    for (const uint32_t *part = tn_unicode_mappings + mapping; *part; part++) push(codes, *part);
  } else {
    push(codes, code);
  }
}

// A stable sort of marks by class, in a pass for each class that they have. `spare` has room for them.
static void sort_marks(uint32_t *marks, size_t count, uint32_t *spare) {
  memcpy(spare, marks, count * sizeof *marks);
  for (int class = 0, next; count && class <= UINT8_MAX; class = next) {
    next = UINT8_MAX + 1;
    for (size_t i = 0; i < count; i++) {
      int own = class_of(spare[i]);
      if (own == class) *marks++ = spare[i];
      if (own > class && own < next) next = own;
    }
  }
}

// 0 if they make nothing.
static uint32_t composed(uint32_t first, uint32_t second) {
  if (!tn_has_trait(second, TN_COMPOSES_BACK)) return 0;
  if (first - FIRST_LEAD < LEADS && second - FIRST_VOWEL < VOWELS) {
    return FIRST_SYLLABLE + ((first - FIRST_LEAD) * VOWELS + second - FIRST_VOWEL) * TRAILS;
  }
  if (is_syllable(first) && (first - FIRST_SYLLABLE) % TRAILS == 0 && second - FIRST_TRAIL < TRAILS) {
    return first + second - FIRST_TRAIL;
  }
  for (size_t low = 0, high = tn_unicode_composition_count; low < high;) {
    size_t middle = (low + high) / 2;
    const uint32_t *pair = tn_unicode_compositions[middle];
    if (pair[0] == first && pair[1] == second) return pair[2];
    if (pair[0] < first || (pair[0] == first && pair[1] < second)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return 0;
}

// Returns how many are left.
static size_t compose(uint32_t *codes, size_t count) {
  uint32_t *starter = NULL, *end = codes;
  for (size_t i = 0; i < count; i++) {
    int class = class_of(codes[i]);
    bool reaches_starter = starter && (end - 1 == starter || class_of(end[-1]) < class);
    uint32_t both = reaches_starter ? composed(*starter, codes[i]) : 0;
    if (both) {
      *starter = both;
      continue;
    }
    if (!class) starter = end;
    *end++ = codes[i];
  }
  return (size_t)(end - codes);
}

static void finish_run(tn_bytes *work, bool composes, tn_bytes *out) {
  size_t count = work->bytes / sizeof(uint32_t);
  if (!count || !tn_extend(work, work->bytes)) return;
  uint32_t *codes = (uint32_t *)work->data;
  for (size_t start = 0, stop = 0; start < count; start = ++stop) {
    while (stop < count && class_of(codes[stop])) stop++;
    if (stop - start > 1) sort_marks(codes + start, stop - start, codes + count);
  }
  if (composes) count = compose(codes, count);
  for (size_t i = 0; i < count; i++) tn_append_character(out, codes[i]);
}

static uint16_t mapping_of(uint32_t code, tn_normal_form form) {
  return form >= TN_NFKD ? tn_facts_of(code)->compatible : tn_facts_of(code)->canonical;
}

// It stays as it is, and does nothing to those before it.
static bool is_inert(uint32_t code, tn_normal_form form) {
  return code < 0x80 ||
         !(mapping_of(code, form) || class_of(code) || tn_has_trait(code, TN_COMPOSES_BACK) || is_syllable(code));
}

tensor_status tn_to_normal_form(tn_normal_form form, tn_chars text, tn_bytes *out, tn_bytes *work) {
  size_t copied = 0;
  for (size_t offset = 0, previous = 0; offset < text.bytes;) {
    size_t start = offset;
    if (is_inert(tn_next_character(text, &offset), form)) {
      previous = start;
      continue;
    }
    // A run takes in the inert character before it, which its marks may compose with.
    tn_append_chars(out, tn_between(text, copied, previous));
    tn_emptied(work);
    for (offset = copied = previous; offset < text.bytes; copied = offset) {
      uint32_t code = tn_next_character(text, &offset);
      if (copied > start && is_inert(code, form)) break;
      decompose(code, mapping_of(code, form), work);
    }
    finish_run(work, form == TN_NFC || form == TN_NFKC, out);
    offset = previous = copied;
  }
  tn_append_chars(out, tn_after(text, copied));
  return work->status ?: out->status;
}
