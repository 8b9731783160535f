// Dropout, as one launch of dropout.cuh.
#include "core/kernels/dropout.h"
#include "backends/cuda/runtime/launch.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"
#include "core/tensor/nests.h"

enum { Y, X, DRAW, OPERANDS };
enum { PACK_BYTES = 16, WORDS_OF_A_COUNT = 4, SMALL_DEPTH = 3 };

extern const char tn_dropout_source[];

typedef struct {
  uint8_t dtype, pack, depth, has_wide_index;
} description;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_prelude(source, self->has_wide_index);
  tn_print(source, "#define ELEMENT %s\nconstexpr int N = %d, DEPTH = %d;\n%s", tn_suffixes[self->dtype], self->pack,
           self->depth, tn_dropout_source);
}

// In the output's order. The last operand counts the elements in row-major order, which is that of the draws.
static void list_loops(tn_loops *nest, char **starts, const tn_fused_call *call) {
  tn_list_elementwise(nest, starts, (const tn_tensor *[]){call->outputs[0], call->inputs[0], NULL}, OPERANDS);
  tn_lay_densely(nest, DRAW, 1);
  tn_loops_sort(nest, Y);
  tn_loops_merge(nest);
  tn_loops_pad(nest, 1);
}

static bool has_packs(const tn_loops *nest, char *const *starts, int64_t item, int64_t pack) {
  const tn_loop *inner = nest->loops;
  int64_t alignment = (intptr_t)starts[Y] | (intptr_t)starts[X];
  for (const tn_loop *loop = inner + 1; loop < inner + nest->depth; loop++)
    alignment |= loop->steps[Y] | loop->steps[X];
  return inner->steps[Y] == item && inner->steps[X] == item && inner->steps[DRAW] == 1 && alignment % PACK_BYTES == 0 &&
         (nest->depth == 1 || inner->size % pack == 0);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_dropout_settings *settings = call->settings;
  const tn_tensor *x = call->inputs[0];
  const int64_t *state = (const int64_t *)tn_data(call->inputs[1]);
  const int64_t item = tn_item_bytes(x->dtype), pack = tn_larger(PACK_BYTES / item, WORDS_OF_A_COUNT);
  const bool is_small = x->layout.count <= TN_SMALL_WORK;
  tn_loops nest;
  char *starts[TN_MAX_OPERANDS];
  list_loops(&nest, starts, call);
  description self = {x->dtype, !is_small && has_packs(&nest, starts, item, pack) ? (uint8_t)pack : 1,
                      (uint8_t)tn_larger(nest.depth, is_small ? SMALL_DEPTH : 1), tn_needs_wide_index(&nest)};
  const int64_t tail = nest.loops->size % self.pack;
  nest.loops->size /= self.pack;
  for (int i = 0; i < OPERANDS; i++) nest.loops->steps[i] *= self.pack;

  tn_words arguments;
  arguments.count = 0;
  for (int i = Y; i <= X; i++) tn_add_address(&arguments, starts[i]);
  for (int i = 0; i < 2; i++) tn_add_word(&arguments, state[i]);
  tn_add_double(&arguments, settings->p);
  tn_add_double(&arguments, settings->scale);
  tn_add_word(&arguments, tn_loops_count(&nest));
  tn_add_word(&arguments, tail);
  tn_add_loops(&arguments, &nest, self.depth);
  tn_launch_shape shape = {{tn_divide_up(tn_loops_count(&nest) + tail, TN_BLOCK_THREADS)}, .threads = TN_BLOCK_THREADS};
  return tn_launch_shaped(gpu, (tn_kernel){write_source, &self, sizeof self}, shape, arguments.words,
                          (size_t)arguments.count * sizeof *arguments.words);
}

const tn_cuda_kernel tn_cuda_dropout = {.run = run};
