#include "backends/cuda/gemm/tiled_product.h"

#include <math.h>
#include <string.h>

#include "backends/cuda/gemm/epilogue.h"
#include "backends/cuda/map/program.h"
#include "core/base/arithmetic.h"

extern const char tn_tiled_product_source[];

enum {
  USUAL_DEPTH = 4,  // few depths make for few kernels to compile
  SHORT_SUM = 32,
  FEW_TILES = 64,
  LONGEST_PIECE = 8,
  WIDEST_GRID = 1 << 30,
};

typedef struct {
  uint8_t dtypes[TN_FACTOR_COUNT], working, depths[TN_GROUP_COUNT];
  uint8_t tile_m, tile_n, a_is_along_k, b_is_along_k, has_wide_index;
  uint8_t loads[TN_MAX_OPERANDS];  // the operand that each of the epilogue's loads is
  tn_program_description epilogue;
} description;

// Each thread loads eight elements of the longer side, and each slice of k has at least four steps.
static int tile_k_for(int m, int n) { return (int)tn_larger(2048 / tn_larger(m, n), 64 * TN_BLOCK_THREADS / (m * n)); }

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  const uint8_t *dtypes = self->dtypes, *depths = self->depths, *load = self->loads;
  tn_print_prelude(source, self->has_wide_index);
  tn_print_cast(source, "from_a", dtypes[TN_A], self->working);
  tn_print_cast(source, "from_b", dtypes[TN_B], self->working);
  tn_print_cast(source, "from_c", dtypes[TN_C], self->working);
  tn_print_cast(source, "to_c", self->working, dtypes[TN_C]);
  tn_print_program(source, &self->epilogue);
  int operands = TN_FACTOR_COUNT;
  tn_print(source, "#define LOADS ");
  for (int i = 0; i < self->epilogue.length; i++) {
    if (self->epilogue.steps[i].kind != TN_LOAD) continue;
    if (*load++ == TN_C) {
      tn_print(source, ", element");
    } else {
      tn_print(source, ", LOAD(%d, %s)", operands++, tn_type_names[self->epilogue.steps[i].dtype]);
    }
  }
  tn_print(source, "\ntypedef %s A;\ntypedef %s B;\ntypedef %s C;\ntypedef %s Working;\n", tn_type_names[dtypes[TN_A]],
           tn_type_names[dtypes[TN_B]], tn_type_names[dtypes[TN_C]], tn_type_names[self->working]);
  tn_print(source, "constexpr int OPERANDS = %d, BATCH_DEPTH = %d, M_DEPTH = %d, N_DEPTH = %d, K_DEPTH = %d;\n",
           operands, depths[TN_BATCH], depths[TN_M], depths[TN_N], depths[TN_K]);
  tn_print(source, "constexpr int TILE_M = %d, TILE_N = %d, TILE_K = %d, A_IS_ALONG_K = %d, B_IS_ALONG_K = %d;\n%s",
           self->tile_m, self->tile_n, tile_k_for(self->tile_m, self->tile_n), self->a_is_along_k, self->b_is_along_k,
           tn_tiled_product_source);
}

// ---- The arrangement ----

static tn_tiling choose_tile(const tn_gpu *gpu, const int64_t *counts, tn_dtype dtype) {
  // What a multiprocessor does in a cycle, and the cycles that a block waits for a pair of panels.
  const double products = tn_item_bytes(dtype) == 8 ? 32 : 64, loads = 16, stores = 8, start = 300, wait = 700;
  static const uint8_t sides[][2] = {{16, 16}, {32, 32}, {64, 64}, {128, 32}, {32, 128}, {4, 16}, {16, 4}};
  tn_tiling best = {.cycles = INFINITY};
  for (size_t i = 0; i < sizeof sides / sizeof *sides && best.cycles > wait; i++) {
    int m = sides[i][0], n = sides[i][1];
    int64_t tiles = counts[TN_BATCH] * tn_divide_up(counts[TN_M], m) * tn_divide_up(counts[TN_N], n);
    double each = (m * n / products + (m + n) / loads) * (double)counts[TN_K] + m * n / stores + start;
    double working = each * (double)tn_divide_up(tiles, gpu->multiprocessors);
    double waiting = wait * (double)tn_divide_up(counts[TN_K], tile_k_for(m, n));
    double cycles = working > waiting ? working : waiting;
    if (cycles < best.cycles) best = (tn_tiling){m, n, .cycles = cycles};
  }
  return best;
}

typedef struct {
  int group, level;
  int64_t step;
} place;

// The loop along which an operand's elements are closest. Its group is TN_GROUP_COUNT if there is only one element.
static place run_of(const tn_loops *groups, int operand) {
  place best = {TN_GROUP_COUNT, 0, INT64_MAX};
  for (int group = 0; group < TN_GROUP_COUNT; group++) {
    for (int level = 0; level < groups[group].depth; level++) {
      int64_t step = tn_magnitude(groups[group].loops[level].steps[operand]);
      if (step && step < best.step) best = (place){group, level, step};
    }
  }
  return best;
}

// c runs along the first loop of n, and b along another. If that one follows a short piece of the first, a tile has
// runs of both.
static bool interleave(tn_loops *loops, int level) {
  int64_t size = loops->loops[0].size, piece = size <= LONGEST_PIECE ? size : LONGEST_PIECE;
  while (size % piece) piece--;
  if (piece < LONGEST_PIECE / 2 && piece < size) return false;
  tn_loops_move(loops, level, 1);
  if (piece == size) return true;
  loops->loops[loops->depth++] = loops->loops[0];
  tn_loops_move(loops, loops->depth - 1, 2);
  tn_loops_block(loops, 2, piece);
  loops->loops[0].size = piece;
  return true;
}

tn_tiling tn_arrange_tiles(const tn_gpu *gpu, tn_contraction *contraction) {
  tn_loops *groups = contraction->groups;
  if (run_of(groups, TN_C).group == TN_M) tn_transpose_contraction(contraction);
  int64_t counts[TN_GROUP_COUNT];
  for (int group = 0; group < TN_GROUP_COUNT; group++) counts[group] = tn_loops_count(&groups[group]);
  // An operand that is much smaller than c has no say in the order.
  bool a_counts = counts[TN_K] >= counts[TN_N] / 4, b_counts = counts[TN_K] >= counts[TN_M] / 4;
  int a_group = run_of(groups, TN_A).group, b_group = run_of(groups, TN_B).group;
  bool k_follows_a = b_group != TN_K || (a_group == TN_K && counts[TN_M] > counts[TN_N]);
  const int followed[] = {TN_C, a_counts && a_group == TN_M ? TN_A : TN_C, TN_C, k_follows_a ? TN_A : TN_B};
  for (int group = 0; group < TN_GROUP_COUNT; group++) {
    tn_loops_sort(&groups[group], followed[group]);
    tn_loops_merge(&groups[group]);
  }
  tn_tiling tiling = choose_tile(gpu, counts, contraction->dtype);
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    place run = run_of(groups, operand);
    bool is_scattered = run.group == TN_BATCH || run.level > 0;
    if (is_scattered && operand == TN_B && b_counts && run.group == TN_N)
      is_scattered = !interleave(&groups[TN_N], run.level);
    tiling.is_scattered[operand] = is_scattered;
  }
  return tiling;
}

// ---- The launch ----

// Makes the epilogue's loads further operands of c's loops, unless they are too many or do not step evenly there.
static bool add_loads(tn_contraction *contraction, description *self, tn_words *arguments) {
  const tn_program *program = contraction->epilogue;
  const tn_tensor *c = contraction->tensors[TN_C];
  tn_loops *groups = contraction->groups;
  int operands = TN_FACTOR_COUNT, loads = 0;
  for (const tn_instruction *each = program->instructions; each < program->instructions + program->length; each++) {
    if (each->kind != TN_LOAD) continue;
    bool is_c = tn_data(each->tensor) == tn_data(c);
    self->loads[loads++] = (uint8_t)(is_c ? TN_C : operands);
    if (is_c) continue;
    if (operands == TN_MAX_OPERANDS) return false;
    for (tn_loops *group = groups; group < groups + TN_K; group++) {
      if (group->depth > USUAL_DEPTH) return false;
      for (tn_loop *loop = group->loops; loop < group->loops + group->depth; loop++) {
        if (!tn_step_along(each->tensor, c, loop, &loop->steps[operands])) return false;
      }
    }
    arguments->words[operands++] = (intptr_t)tn_data(each->tensor);
  }
  for (int group = 0; group < TN_K; group++) groups[group].operands = arguments->count = operands;
  return true;
}

static bool is_along_k(const tn_contraction *contraction, int operand, int group) {
  const tn_loops *steps = &contraction->groups[TN_K], *lines = &contraction->groups[group];
  if (!steps->depth || !lines->depth) return true;
  int64_t across = tn_magnitude(lines->loops[0].steps[operand]);
  if (lines->depth > 1) across = tn_smaller(across, tn_magnitude(lines->loops[1].steps[operand]));
  return tn_magnitude(steps->loops[0].steps[operand]) <= across;
}

static void add_coefficient(tn_words *arguments, const void *value, tn_dtype dtype, int64_t absent) {
  union {
    int64_t word;
    float narrow;
    double wide;
  } bits = {absent};
  if (dtype == TN_F32) bits.narrow = (float)absent;
  if (dtype == TN_F64) bits.wide = (double)absent;
  if (value) memcpy(&bits, value, (size_t)tn_item_bytes(dtype));
  tn_add_word(arguments, bits.word);
}

tensor_status tn_tiled_product(tn_gpu *gpu, tn_contraction *contraction, const tn_tiling *tile) {
  const tn_loops *groups = contraction->groups;
  tn_dtype dtype = contraction->dtype;
  description self;
  tn_words arguments;
  memset(&self, 0, offsetof(description, epilogue));
  arguments.count = 0;
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    self.dtypes[operand] = contraction->operands[operand].dtype;
    tn_add_address(&arguments, contraction->operands[operand].data);
  }
  tn_program plain;
  const tn_program *epilogue = contraction->epilogue;
  if (epilogue && add_loads(contraction, &self, &arguments)) {
    contraction->epilogue = NULL;
  } else {
    tn_program_of_load(&plain, contraction->tensors[TN_C]);
    epilogue = &plain;
    memset(self.loads, TN_C, sizeof self.loads);
  }
  tn_describe_program(epilogue, &self.epilogue);

  int64_t counts[TN_GROUP_COUNT], deepest = 0;
  for (int group = 0; group < TN_GROUP_COUNT; group++) {
    counts[group] = tn_loops_count(&groups[group]);
    self.has_wide_index |= tn_needs_wide_index(&groups[group]);
    if (group != TN_K) deepest = tn_larger(deepest, groups[group].depth);
  }
  int64_t tiles = counts[TN_BATCH] * tn_divide_up(counts[TN_M], tile->m) * tn_divide_up(counts[TN_N], tile->n);
  self.working = tn_is_inexact(dtype) ? dtype : tn_item_bytes(dtype) == 8 ? TN_U64 : TN_U32;
  self.tile_m = (uint8_t)tile->m, self.tile_n = (uint8_t)tile->n;
  // The least work shares one kernel for all layouts.
  bool is_small =
      counts[TN_M] <= tile->m && counts[TN_N] <= tile->n && counts[TN_BATCH] <= FEW_TILES && counts[TN_K] <= SHORT_SUM;
  self.a_is_along_k = is_small || is_along_k(contraction, TN_A, TN_M);
  self.b_is_along_k = is_small || is_along_k(contraction, TN_B, TN_N);

  add_coefficient(&arguments, contraction->alpha, dtype, 1);
  add_coefficient(&arguments, contraction->beta, dtype, 0);
  for (int group = TN_M; group <= TN_K; group++) tn_add_word(&arguments, counts[group]);
  tn_add_word(&arguments, tiles);
  tn_add_constants(&arguments, epilogue);
  for (int group = 0; group < TN_GROUP_COUNT; group++) {
    int depth = groups[group].depth;
    bool is_flat = group == TN_K ? depth <= 1 : deepest <= 1 && !is_small;
    self.depths[group] = (uint8_t)(is_flat ? 1 : tn_larger(depth, USUAL_DEPTH));
    tn_add_loops(&arguments, &groups[group], self.depths[group]);
  }
  tn_kernel kernel = {write_source, &self, offsetof(description, epilogue) + tn_description_bytes(&self.epilogue)};
  tn_launch_shape shape = {{tn_smaller(tiles, WIDEST_GRID), tn_divide_up(tiles, WIDEST_GRID)},
                           .threads = TN_BLOCK_THREADS};
  return tn_launch_shaped(gpu, kernel, shape, arguments.words, (size_t)arguments.count * sizeof *arguments.words);
}
