#include "backends/cuda/runtime/lines.h"

#include "core/base/arithmetic.h"
#include "core/tensor/nests.h"

enum { SMALL_DEPTH = 2 };

void tn_list_lines(tn_lines *lines, const tn_tensor *input, int axis, const tn_tensor *output) {
  tn_reduction_nests nests;
  tn_list_reduction(&nests, input, 1U << axis, output, true);
  lines->nest = nests.kept;
  lines->length = input->layout.axes[axis].size;
  const tn_tensor *sides[] = {input, output};
  for (int side = TN_INPUT; side <= TN_OUTPUT; side++) {
    lines->starts[side] = nests.starts[side];
    lines->steps[side] = sides[side]->layout.axes[axis].stride * tn_item_bytes(sides[side]->dtype);
  }
}

void tn_lay_lines_in(tn_lines *lines, int side, char *block, int64_t item, int64_t length) {
  lines->starts[side] = block;
  lines->steps[side] = item;
  tn_lay_densely(&lines->nest, side, item * length);
}

bool tn_goes_across(const tn_lines *lines, int side) {
  int64_t between_lines = tn_magnitude(lines->nest.loops[0].steps[side]);
  return between_lines && between_lines < tn_magnitude(lines->steps[side]);
}

bool tn_lines_need_wide_index(const tn_lines *lines) {
  tn_loops elements = lines->nest;
  int64_t *steps = tn_loops_add(&elements, lines->length);
  for (int side = TN_INPUT; side <= TN_OUTPUT; side++) steps[side] = lines->steps[side];
  return tn_needs_wide_index(&elements);
}

tn_lines_form tn_add_lines(tn_words *arguments, const tn_lines *lines, int64_t width) {
  int64_t count = tn_loops_count(&lines->nest);
  for (int side = TN_INPUT; side <= TN_OUTPUT; side++) {
    tn_add_address(arguments, lines->starts[side]);
    tn_add_word(arguments, lines->steps[side]);
    tn_add_word(arguments, tn_goes_across(lines, side));
  }
  tn_add_word(arguments, count);
  tn_add_word(arguments, lines->length);
  tn_add_word(arguments, __builtin_ctzll((uint64_t)width));
  int depth = (int)tn_larger(lines->nest.depth, count * lines->length <= TN_SMALL_WORK ? SMALL_DEPTH : 1);
  tn_add_loops(arguments, &lines->nest, depth);
  return (tn_lines_form){(uint8_t)depth, tn_lines_need_wide_index(lines)};
}

void tn_print_lines_prelude(tn_string *source, tn_lines_form form) {
  tn_print_prelude(source, form.has_wide_index);
  tn_print(source, "constexpr int DEPTH = %d;\n", form.depth);
}
