#include "backends/cuda/attention/methods.h"
#include "backends/cuda/runtime/allocator.h"
#include "core/base/arithmetic.h"

extern const char tn_flash_attention_source[];

typedef enum { FORWARD, FORWARD_REPAIR, QUERY_GRADIENTS, KEY_GRADIENTS, GRADIENTS_REPAIR } pass;

enum { MAX_WIDTH = 256, SUMMARY_BYTES = 16 };

// As in tiles.cuh.
typedef struct {
  uint8_t warps, kept_each, passing_each;
} tiling;

typedef struct {
  uint16_t width;
  tn_attention_dtypes dtypes;
  tiling tiles;
  uint8_t pass;
  bool is_packed, drops, unused;
} description;

static void write_source(const void *described, tn_string *source) {
  static const char *const passes[] = {"FORWARD", "FORWARD_REPAIR", "QUERY_GRADIENTS", "KEY_GRADIENTS",
                                       "GRADIENTS_REPAIR"};
  const description *self = described;
  tn_print_attention_prelude(source, self->dtypes);
  tn_print(source, "#define %s\nconstexpr int WIDTH = %d, WARPS = %d, KEPT_EACH = %d, PASSING_EACH = %d;\n",
           passes[self->pass], self->width, self->tiles.warps, self->tiles.kept_each, self->tiles.passing_each);
  tn_print(source, "constexpr bool IS_PACKED = %d, DROPS = %d;\n%s", self->is_packed, self->drops,
           tn_flash_attention_source);
}

static int padded_width(const tn_attention_problem *problem) {
  return (int)tn_round_up(tn_larger(problem->arguments.width, problem->arguments.value_width), 32);
}

static int kept_lines(tiling tiles) { return 4 * tiles.kept_each * tiles.warps; }

static int shared_bytes(tiling tiles, pass which, int width) {
  const int kept = kept_lines(tiles), passing = 8 * tiles.passing_each, is_backward = which >= QUERY_GRADIENTS;
  const int floats = ((1 + is_backward) * kept + 2 * passing) * (width + 4) + kept * (passing + 8);
  return floats * (int)sizeof(float) + is_backward * passing * SUMMARY_BYTES;
}

// The largest whose sums fit in registers, and of which two fit in shared memory. No warps if even one does not fit.
// Repairs are rare, and small tiles compile in a third of the time.
static tiling tiling_for(const tn_gpu *gpu, pass which, int width) {
  static const tiling choices[] = {{4, 8, 8}, {4, 4, 8}, {4, 4, 4}, {4, 2, 4}, {2, 2, 2}};
  const int sums = which >= KEY_GRADIENTS ? 2 : 1, products = which >= QUERY_GRADIENTS ? 2 : 1;
  const int most_registers = which == FORWARD_REPAIR || which == GRADIENTS_REPAIR ? 48 : 160;
  for (int blocks = 2; blocks; blocks--) {
    for (const tiling *each = choices; each < choices + sizeof choices / sizeof *choices; each++) {
      const int registers = each->kept_each * (sums * width / 8 + products * each->passing_each);
      const bool has_registers = registers <= most_registers || each->kept_each == 2;
      if (has_registers && blocks * shared_bytes(*each, which, width) <= gpu->shared_bytes) return *each;
    }
  }
  return (tiling){0};
}

bool tn_flash_fits(const tn_gpu *gpu, const tn_attention_problem *problem) {
  return padded_width(problem) <= MAX_WIDTH && tiling_for(gpu, GRADIENTS_REPAIR, padded_width(problem)).warps;
}

static int64_t rows_of(const tn_attention_arguments *arguments) {
  return (int64_t)arguments->queries * arguments->heads;
}

bool tn_flash_fills(const tn_gpu *gpu, const tn_attention_problem *problem) {
  const int64_t rows = rows_of(&problem->arguments), kept = kept_lines(tiling_for(gpu, FORWARD, padded_width(problem)));
  return 4 * rows > kept && 3 * rows * problem->arguments.groups > kept * gpu->multiprocessors;
}

static tensor_status launch(tn_gpu *gpu, const tn_attention_problem *problem, pass which) {
  const tn_attention_arguments *arguments = &problem->arguments;
  const int width = padded_width(problem);
  description self = {(uint16_t)width, problem->dtypes,   tiling_for(gpu, which, width),
                      (uint8_t)which,  .is_packed = true, .drops = arguments->operands[SEEDS].data != NULL};
  for (int i = 0; i < OPERAND_COUNT; i++) {
    if (!arguments->operands[i].data || i == MASK || i == SEEDS || i == STATISTICS) continue;
    self.is_packed &= tn_attention_is_packed(problem, i, 4);
  }
  const int threads = TN_WARP * self.tiles.warps;
  const int64_t lines = which == KEY_GRADIENTS ? arguments->keys : rows_of(arguments);
  int64_t blocks = arguments->groups * (which == GRADIENTS_REPAIR ? 1 : tn_divide_up(lines, kept_lines(self.tiles)));
  if (which == FORWARD_REPAIR) blocks = tn_smaller(blocks, 2L * gpu->multiprocessors);
  tn_launch_shape shape = {{blocks}, threads, shared_bytes(self.tiles, which, width)};
  return tn_launch_shaped(gpu, (tn_kernel){write_source, &self, sizeof self}, shape, arguments, sizeof *arguments);
}

tensor_status tn_flash_forward(tn_gpu *gpu, const tn_attention_problem *problem, bool repairs) {
  return launch(gpu, problem, repairs ? FORWARD_REPAIR : FORWARD);
}

tensor_status tn_flash_backward(tn_gpu *gpu, const tn_attention_problem *problem, bool repairs) {
  tn_attention_problem self = *problem;
  const tn_attention_view *operands = self.arguments.operands;
  const size_t bytes = (size_t)(self.arguments.groups * rows_of(&self.arguments)) * SUMMARY_BYTES;
  char *summaries = tn_take_block(gpu, bytes);
  if (!summaries) return tn_failure();
  self.arguments.scratch = (float *)summaries;
  tensor_status status = launch(gpu, &self, repairs ? GRADIENTS_REPAIR : QUERY_GRADIENTS);
  if (status == TENSOR_OK && !repairs && (operands[KEY_GRAD].data || operands[VALUE_GRAD].data)) {
    status = launch(gpu, &self, KEY_GRADIENTS);
  }
  tn_return_block(gpu, summaries, bytes);
  return status;
}
