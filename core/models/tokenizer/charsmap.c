// The map is the size in bytes of a double-array trie in the layout of Darts-clone, that trie, and the replacements
// that its leaves point into, each ending with a NUL.
#include "core/files/dictionary.h"
#include "core/models/tokenizer/steps.h"

enum { LONGEST_WHOLE_GRAPHEME = 5 };

typedef struct {
  const uint32_t *units;
  size_t unit_count;
  tn_chars replacements;
} charsmap;

static charsmap parts_of(tn_chars map) {
  const uint32_t *words = (const uint32_t *)map.at;
  return (charsmap){words + 1, words[0] / sizeof *words, tn_after(map, sizeof *words + words[0])};
}

bool tn_is_charsmap(tn_chars map) {
  uint32_t trie_bytes = map.bytes < sizeof trie_bytes ? 0 : *(const uint32_t *)map.at;
  if (trie_bytes < sizeof trie_bytes || trie_bytes > map.bytes - sizeof trie_bytes) return false;
  tn_chars replacements = parts_of(map).replacements;
  return tn_is_utf8(replacements.at, replacements.bytes);
}

static uint32_t offset_of(uint32_t unit) { return unit >> 10 << (unit & 1U << 9 ? 8 : 0); }
static uint32_t label_of(uint32_t unit) { return unit & (1U << 31 | 0xff); }
static bool has_leaf(uint32_t unit) { return unit & 1U << 8; }

// The replacement for the shortest start of the text that has one, or NULL.
static inline const char *find(const charsmap *map, tn_chars text) {
  size_t node = offset_of(map->units[0]);
  for (size_t i = 0; i < text.bytes && text.at[i]; i++) {
    node ^= (uint8_t)text.at[i];
    if (node >= map->unit_count || label_of(map->units[node]) != (uint8_t)text.at[i]) return NULL;
    uint32_t unit = map->units[node];
    node ^= offset_of(unit);
    if (!has_leaf(unit)) continue;
    size_t start = node < map->unit_count ? map->units[node] & INT32_MAX : SIZE_MAX;
    bool is_sound = start < map->replacements.bytes && !tn_continues_character(map->replacements.at[start]);
    return is_sound ? map->replacements.at + start : NULL;
  }
  return NULL;
}

static void append_replacement(const charsmap *map, const char *replacement, tn_bytes *out) {
  size_t room = map->replacements.bytes - (size_t)(replacement - map->replacements.at);
  tn_append(out, replacement, strnlen(replacement, room));
}

// As in the tokenizers package, a short grapheme is replaced as a whole, and any other character by character.
static void append_grapheme(const charsmap *map, tn_chars grapheme, tn_bytes *out) {
  const char *whole = grapheme.bytes <= LONGEST_WHOLE_GRAPHEME ? find(map, grapheme) : NULL;
  if (whole) return append_replacement(map, whole, out);
  for (tn_chars rest = grapheme, character; rest.bytes; rest = tn_after(rest, character.bytes)) {
    character = tn_between(rest, 0, tn_character_bytes(*rest.at));
    const char *replacement = find(map, character);
    replacement ? append_replacement(map, replacement, out) : tn_append_chars(out, character);
  }
}

// No character below U+0300 joins the one before it, but for a line feed. Nor does an ideograph.
static bool is_plain(uint32_t code) { return (code < 0x300 && code != '\r') || code - 0x4e00 <= 0x9fff - 0x4e00; }

tensor_status tn_rewrite_by_charsmap(const tn_rewriting *call) {
  charsmap map = parts_of(call->step->content);
  tn_chars text = call->text;
  size_t copied = 0;
  for (size_t start = 0, stop = 0; start < text.bytes; start = stop) {
    bool is_alone = is_plain(tn_next_character(text, &stop)) &&
                    (stop == text.bytes || is_plain(tn_next_character(text, &(size_t){stop})));
    if (is_alone && !find(&map, tn_between(text, start, stop))) continue;
    if (!is_alone) {
      tn_matches graphemes = {&call->step->pattern, call->matcher, .text = tn_after(text, start)};
      if (!tn_next_match(&graphemes)) return graphemes.status;
      stop = start + graphemes.stop;
    }
    tn_append_chars(call->out, tn_between(text, copied, start));
    append_grapheme(&map, tn_between(text, start, stop), call->out);
    copied = stop;
  }
  tn_append_chars(call->out, tn_after(text, copied));
  return TENSOR_OK;
}
