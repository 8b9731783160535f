// Rotary position embedding. TN_FUSED_ROPE takes each pair (a, b) along the last axis of x to
// (a cos - b sin, b cos + a sin), and copies the elements after the pairs.
//
// x and the output have one real dtype. The cosines and the sines have its working dtype and an element for each pair,
// and their other axes broadcast to those of x. The layouts are any.
//
// TN_FUSED_ROPE_TABLE takes positions [...] and frequencies [pairs] to the cosines and the sines [..., pairs] of their
// products. All are row-major, and the inputs are float64 and optional: the positions otherwise count from 0, and
// frequency i is base^(-i / pairs). The settings are that base, a double.
#ifndef TENUTO_CORE_KERNELS_ROPE_H
#define TENUTO_CORE_KERNELS_ROPE_H

#include "core/kernels/fused.h"

enum { TN_ROPE_X, TN_ROPE_COSINES, TN_ROPE_SINES, TN_ROPE_INPUTS };

typedef struct {
  int64_t pairs;
  int32_t is_interleaved;  // a pair is two neighbours, and not the elements i and i + pairs
  int32_t is_inverse;      // the sines are negated, which gives the gradient
} tn_rope_settings;

#endif
