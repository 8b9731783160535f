// What a step looks for: a string, or a regular expression in Oniguruma's syntax, which PCRE2 runs.
#ifndef TENUTO_CORE_MODELS_TOKENIZER_PATTERN_H
#define TENUTO_CORE_MODELS_TOKENIZER_PATTERN_H

#include "core/models/findings.h"
#include "core/models/text.h"

typedef struct {
  tn_chars literal;
  struct pcre2_real_code_8 *code;  // or NULL for a literal
  uint64_t fingerprint;            // of an expression
} tn_pattern;

uint64_t tn_fingerprint_of(tn_chars expression);

// An expression that it cannot run is noted as unsupported.
tn_pattern tn_compile_pattern(tn_findings *findings, tn_chars expression);
void tn_pattern_free(const tn_pattern *pattern);

// What one thread needs for matching. All zeros is one that has not been used.
typedef struct {
  struct pcre2_real_match_data_8 *data;
  struct pcre2_real_match_context_8 *context;
} tn_matcher;

void tn_matcher_free(const tn_matcher *matcher);

// The matches of a pattern in UTF-8 text, from the left. The rest starts as zeros.
typedef struct {
  const tn_pattern *pattern;
  tn_matcher *matcher;
  tn_chars text;
  size_t start, stop;  // of the latest, after which the search goes on
  bool has_matched;
  tensor_status status;
} tn_matches;

// Returns false at the end, or after a failure.
bool tn_next_match(tn_matches *matches);

#endif
