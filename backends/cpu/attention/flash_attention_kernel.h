// Attention works on groups: the heads of the queries that share one head of keys and values. A group's rows are its
// queries, head by head within each token, and a strip is a few of those.
#ifndef TENUTO_BACKENDS_CPU_ATTENTION_FLASH_ATTENTION_KERNEL_H
#define TENUTO_BACKENDS_CPU_ATTENTION_FLASH_ATTENTION_KERNEL_H

#include "backends/cpu/gemm/panel_kernel.h"
#include "core/base/arithmetic.h"
#include "core/kernels/attention.h"

enum { TN_STRIP_ROWS = 32, TN_TILE_KEYS = 96, TN_WIDEST_LANES = 16, TN_WIDEST_PANEL = 64 };

// The gradients of the query, the key and the value come after the inputs.
enum { TN_ATTENTION_GRADS = TN_ATTENTION_INPUTS, TN_ATTENTION_OPERANDS = TN_ATTENTION_GRADS + 3 };

// One group's part of an operand. Steps are in bytes, and an operand that is absent has no data.
typedef struct {
  char *data;
  int64_t head_step, row_step, column_step;
  tn_dtype dtype;
} tn_heads;

typedef struct {
  tn_heads operands[TN_ATTENTION_OPERANDS];
  int64_t heads, queries, keys, width, value_width;
  int64_t pitch;  // of rows in scratch memory: both widths fit, in whole vectors
  tn_attention_settings settings;
  const tn_panel_kernels *pairs;  // the processor's dot products of bfloat16, if they suit the operands
} tn_attention_group;

typedef struct {
  const tn_attention_group *group;
  int64_t index;
} tn_strip_place;

// A strip, some keys, and the strip that comes next, which is fetched meanwhile.
typedef struct {
  tn_strip_place own, next;
  int64_t first_key, end_key;
  float *scratch;
} tn_attention_task;

// What a strip has made of some keys. The sums are of values, each times exp(score - peak), and the totals of those
// factors.
typedef struct {
  float peaks[TN_STRIP_ROWS], totals[TN_STRIP_ROWS];
  float sums[];  // TN_STRIP_ROWS rows, by the pitch
} tn_attended;

static inline int64_t tn_attention_scratch_floats(int64_t pitch) {
  return (5 * TN_STRIP_ROWS + 2 * TN_TILE_KEYS) * pitch +
         (3 * TN_TILE_KEYS + tn_round_up(pitch, TN_WIDEST_PANEL)) * TN_STRIP_ROWS;
}

typedef struct {
  void (*attend)(const tn_attention_task *task, tn_attended *attended);
  // Writes a strip's result from its parts, which are `step` floats apart, and which it changes.
  void (*finish)(tn_strip_place place, tn_attended *parts, int64_t count, int64_t step);

  // Writes the gradient of the strip's queries. It adds to those of the keys and the values, which follow each other in
  // `sums` by the pitch.
  void (*find_gradients)(const tn_attention_task *task, float *sums);
  // Writes those two from their parts, likewise.
  void (*finish_gradients)(const tn_attention_group *group, float *parts, int64_t count, int64_t step);

  // The end of the keys that a row of a mask lets through, or `least` if that is more.
  int64_t (*mask_reach)(const char *row, tn_dtype dtype, int64_t least, int64_t keys);
} tn_attention_table;

TN_DECLARE_FOR_EACH_ISA(tn_attention_table, tn_attention_kernels)

#endif
