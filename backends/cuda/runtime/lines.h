// The host's side of lines.cuh, which scans and sorts share.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_LINES_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_LINES_H

#include "backends/cuda/runtime/launch.h"

enum { TN_TILE = 2048, TN_INPUT = 0, TN_OUTPUT = 1 };

typedef struct {
  tn_loops nest;  // over the lines
  char *starts[2];
  int64_t steps[2];  // between a line's elements
  int64_t length;    // in the input; it is no greater in the output
} tn_lines;

void tn_list_lines(tn_lines *lines, const tn_tensor *input, int axis, const tn_tensor *output);

// Turns one side to a block that holds each line's `length` items, one line after another.
void tn_lay_lines_in(tn_lines *lines, int side, char *block, int64_t item, int64_t length);

// Whether lines lie closer together on one side than their elements do.
bool tn_goes_across(const tn_lines *lines, int side);

bool tn_lines_need_wide_index(const tn_lines *lines);

// What a kernel's source depends on.
typedef struct {
  uint8_t depth, has_wide_index;
} tn_lines_form;

// Adds a Lines whose tiles have `width` elements of each, a power of two.
tn_lines_form tn_add_lines(tn_words *arguments, const tn_lines *lines, int64_t width);

void tn_print_lines_prelude(tn_string *source, tn_lines_form form);

#endif
