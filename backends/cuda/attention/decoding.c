#include "backends/cuda/attention/methods.h"
#include "backends/cuda/runtime/allocator.h"
#include "core/base/arithmetic.h"

extern const char tn_decoding_source[];

// DEPTH is how many keys a thread has in flight.
enum { THREADS = 256, DEPTH = 4, MAX_ROWS = 4, MIN_LANES = 4, MAX_SPLITS = 64, MAX_SHARED_TASKS = 1024 };

typedef struct {
  tn_attention_dtypes dtypes;
  uint8_t rows, pack, lanes;
} description;

// How many blocks have room for their registers on a multiprocessor.
static int resident_blocks(const description *self) {
  if (self->pack * tn_item_bytes(self->dtypes.key) > 16) return 1;
  return self->rows == 1 ? 3 : 2;
}

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_attention_prelude(source, self->dtypes);
  tn_print(source, "constexpr int THREADS = %d, RESIDENT = %d, DEPTH = %d, MAX_SHARED_TASKS = %d;\n", THREADS,
           resident_blocks(self), DEPTH, MAX_SHARED_TASKS);
  tn_print(source, "constexpr int ROWS = %d, PACK = %d, LANES = %d;\n%s", self->rows, self->pack, self->lanes,
           tn_decoding_source);
}

static description describe(const tn_attention_problem *problem) {
  const tn_attention_arguments *arguments = &problem->arguments;
  const int64_t width = tn_larger(arguments->width, arguments->value_width);
  const int pack = tn_is_half(problem->dtypes.key) || width > 4L * TN_WARP ? 8 : 4;
  return (description){problem->dtypes, (uint8_t)tn_smaller((int64_t)arguments->queries * arguments->heads, MAX_ROWS),
                       (uint8_t)pack, (uint8_t)tn_larger(tn_power_of_two_for(width / pack, TN_WARP), MIN_LANES)};
}

bool tn_decoding_suits(const tn_attention_problem *problem) {
  const int pack = describe(problem).pack;
  return !problem->arguments.operands[SEEDS].data && tn_attention_is_packed(problem, KEY, pack) &&
         tn_attention_is_packed(problem, VALUE, pack);
}

// As many as run at once, while each has a few chunks: merging takes about as long as two.
static int64_t splits_for(const tn_gpu *gpu, const description *self, int64_t tasks, int64_t keys) {
  const int64_t chunks = tn_divide_up(keys, (int64_t)THREADS / self->lanes * DEPTH);
  if (tasks > MAX_SHARED_TASKS || chunks <= 3) return 1;
  const int64_t room = (int64_t)gpu->multiprocessors * resident_blocks(self) / tasks;
  return tn_larger(tn_smaller(tn_smaller(room, MAX_SPLITS), chunks / 2), 1);
}

tensor_status tn_decode(tn_gpu *gpu, const tn_attention_problem *problem) {
  const description self = describe(problem);
  tn_attention_arguments arguments = problem->arguments;
  const int64_t tasks = arguments.groups * tn_divide_up((int64_t)arguments.queries * arguments.heads, self.rows);
  const int64_t splits = splits_for(gpu, &self, tasks, arguments.keys);
  const size_t bytes = (size_t)(tasks * splits * self.rows * (self.lanes * self.pack + 4)) * sizeof(float);
  char *parts = splits > 1 ? tn_take_block(gpu, bytes) : NULL;
  if (splits > 1 && !parts) return tn_failure();
  arguments.scratch = (float *)parts;
  tensor_status status = tn_launch_shaped(gpu, (tn_kernel){write_source, &self, sizeof self},
                                          (tn_launch_shape){{tasks, splits}, THREADS, 0}, &arguments, sizeof arguments);
  tn_return_block(gpu, parts, bytes);
  return status;
}
