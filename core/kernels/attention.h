// Attention is dropout(softmax(scale query key^T + mask)) value. A key is hidden from a query by the diagonal, or by a
// mask that is false or minus infinity. Then neither reaches the other's result or gradient, even if it is infinite or
// NaN, and nor does the key's value. A query that sees no key gives zeros.
//
// The result and each gradient have their operand's dtype. The key and the value may be half floats when the query is
// not. A mask of addends has a half float dtype, or the query's working dtype.
//
// TN_FUSED_ATTENTION takes the inputs up to the seeds. Its outputs are the result and, if wanted, the statistics.
// TN_FUSED_ATTENTION_GRADIENTS takes them all, and has an optional output for each of the first three.
// The operands have any layout, but that the statistics are dense.
#ifndef TENUTO_CORE_KERNELS_ATTENTION_H
#define TENUTO_CORE_KERNELS_ATTENTION_H

#include "core/kernels/fused.h"

// All but the mask have the same axes before these. Neighbouring heads share a head of the keys and the values.
enum {
  TN_ATTENTION_QUERY,       // [heads, queries, width]
  TN_ATTENTION_KEY,         // [shared heads, keys, width]
  TN_ATTENTION_VALUE,       // [shared heads, keys, value width]
  TN_ATTENTION_MASK,        // optional: booleans or addends, which broadcast to [heads, queries, keys]
  TN_ATTENTION_SEEDS,       // for dropout: uint32 [heads, 1, queries + keys]
  TN_ATTENTION_RESULT,      // [heads, queries, value width]
  TN_ATTENTION_STATISTICS,  // float32 [heads, queries, 3]: whatever lets the device find the weights again
  TN_ATTENTION_GRAD,        // of the result
  TN_ATTENTION_INPUTS,
};

typedef struct {
  double scale;
  int64_t diagonal;  // query i sees the keys up to i + diagonal
  int64_t threshold;
  double gain;  // of the weights that dropout keeps
} tn_attention_settings;

// Dropout is a function of the seeds, so that it can be repeated for any tile. The sum of a query's seed and a key's
// becomes (x ^ x >> 16) * factor for each of these, and the weight stays if that reaches the threshold.
static const uint32_t tn_dropout_factors[2] = {0x9e3779b1, 0x85ebca6b};

#endif
