// Launches expand.cuh.
#include "backends/cuda/quant/blocks.h"
#include "core/base/arithmetic.h"

extern const char tn_expand_source[];

enum { PACK_BYTES = 16 };

typedef struct {
  tn_block_format format;
  uint8_t dtype, depth, is_packed, has_wide_index;
} description;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_prelude(source, self->has_wide_index);
  tn_print_format(source, self->format);
  tn_print(source, "#define Value %s\nconstexpr int DEPTH = %d, RUNS = %d, IS_PACKED = %d;\n%s",
           tn_suffixes[self->dtype], self->depth, (int)tn_block_length(self->format.type) / TN_RUN_LENGTH,
           self->is_packed, tn_expand_source);
}

tensor_status tn_expand_blocks(tn_gpu *gpu, char *values, tn_dtype dtype, const char *bytes, tn_block_type type,
                               const tn_loops *blocks) {
  uintptr_t places[] = {[TN_OF_VALUES] = (uintptr_t)values, [TN_OF_BYTES] = (uintptr_t)bytes};
  for (const tn_loop *loop = blocks->loops; loop < blocks->loops + blocks->depth; loop++) {
    for (int operand = 0; operand < 2; operand++) places[operand] |= (uintptr_t)loop->steps[operand];
  }
  description self = {tn_format_at(type, places[TN_OF_BYTES]), dtype, (uint8_t)blocks->depth,
                      places[TN_OF_VALUES] % PACK_BYTES == 0, tn_needs_wide_index(blocks)};
  int64_t threads = tn_loops_count(blocks) * tn_block_length(type) * tn_item_bytes(dtype) / PACK_BYTES;
  tn_words arguments;
  arguments.count = 0;
  tn_add_address(&arguments, values);
  tn_add_address(&arguments, bytes);
  tn_add_word(&arguments, threads);
  tn_add_loops(&arguments, blocks, self.depth);
  tn_launch_shape shape = {{tn_divide_up(threads, TN_BLOCK_THREADS)}, .threads = TN_BLOCK_THREADS};
  return tn_launch_shaped(gpu, (tn_kernel){write_source, &self, sizeof self}, shape, arguments.words,
                          (size_t)arguments.count * sizeof *arguments.words);
}
