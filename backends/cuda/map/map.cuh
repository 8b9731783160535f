// An elementwise program. The plug-in has defined:
//   DEPTH, OPERANDS, CONSTANTS           operand 0 is the output
//   Result compute(constants, ...)       the program, of one element of each input
//   EACH_INPUT(X)                        X(operand, type, access)
//   WIDTH                                the elements in a pack
//   PACKS                                how many a thread takes, so that enough bytes are on their way
//
// Or, if an input runs along the second loop:
//   TILED, COLUMNS, ROWS                 a tile of the two innermost loops
//   STAGED_WIDTH                         the elements in a pack of such an input
#include "backends/cuda/map/packs.cuh"

struct Arguments {
  char *starts[OPERANDS];
  int64_t count;  // of packs, or of tiles along the innermost loop
  int64_t rest;   // elements after the last whole pack, where there is only one loop; or tiles along the second
  int64_t constants[2 * CONSTANTS + 1];
  Loops<DEPTH, OPERANDS> nest;
};

#ifndef TILED

template <int width>
struct Inputs {
#define DECLARE(operand, Item, access) Pack<Item, width> input##operand;
  EACH_INPUT(DECLARE)
  Index output_offset;

  TN_SCALAR void load(const Arguments &arguments, const Index *offsets) {
#define LOAD(operand, Item, access) \
  input##operand = load_pack<Item, width, access>(arguments.starts[operand] + offsets[operand]);
    EACH_INPUT(LOAD)
    output_offset = offsets[0];
  }

  TN_SCALAR void compute_and_store(const Arguments &arguments) const {
#define LANE(operand, Item, access) , input##operand.items[lane]
    Pack<Result, width> results;
    TN_UNROLL
    for (int lane = 0; lane < width; lane++) results.items[lane] = compute(arguments.constants EACH_INPUT(LANE));
    store_pack<ADJACENT>(arguments.starts[0] + output_offset, results);
  }
};

// The innermost loop steps over packs.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_map(const Arguments arguments) {
  Index first = (Index)blockIdx.x * (PACKS * BLOCK_THREADS) + (Index)threadIdx.x, count = (Index)arguments.count;
  Inputs<WIDTH> packs[PACKS];
  TN_UNROLL
  for (int i = 0; i < PACKS; i++) {
    if (first + i * BLOCK_THREADS >= count) break;
    Index offsets[OPERANDS] = {};
    arguments.nest.add_offsets(first + i * BLOCK_THREADS, offsets);
    packs[i].load(arguments, offsets);
  }
  TN_UNROLL
  for (int i = 0; i < PACKS; i++) {
    if (first + i * BLOCK_THREADS < count) packs[i].compute_and_store(arguments);
  }
  if (WIDTH > 1 && DEPTH == 1 && first < (Index)arguments.rest) {
    Index offsets[OPERANDS];
    TN_UNROLL
    for (int operand = 0; operand < OPERANDS; operand++) {
      offsets[operand] = (count * WIDTH + first) * ((Index)arguments.nest.loops[0].steps[operand] / WIDTH);
    }
    Inputs<1> one;
    one.load(arguments, offsets);
    one.compute_and_store(arguments);
  }
}

#else

// A block takes a tile. A staged input is read along the second loop and used along the first, through shared memory,
// so that every access to global memory is coalesced.
constexpr int TURNS = (COLUMNS * ROWS / WIDTH - 1) / BLOCK_THREADS + 1;
constexpr int STAGED_TURNS = (COLUMNS * ROWS / STAGED_WIDTH - 1) / BLOCK_THREADS + 1;

struct Place {
  int row, column;
};

TN_SCALAR Place place_along_rows(int turn) {
  int element = (turn * BLOCK_THREADS + threadIdx.x) * WIDTH;
  return {(int)((unsigned)element / COLUMNS), element & (COLUMNS - 1)};
}

TN_SCALAR Place place_along_columns(int turn) {
  int element = (turn * BLOCK_THREADS + threadIdx.x) * STAGED_WIDTH;
  return {element & (ROWS - 1), (int)((unsigned)element / ROWS)};
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_map(const Arguments arguments) {
  const auto &inner = arguments.nest.loops[0], &outer = arguments.nest.loops[1];
  unsigned across = (unsigned)arguments.count, down = (unsigned)arguments.rest, band = blockIdx.x / across;
  Index first_column = (Index)(blockIdx.x % across) * COLUMNS, first_row = (Index)(band % down) * ROWS;
  int columns = (int)smaller<Index>((Index)inner.size - first_column, COLUMNS);
  int rows = (int)smaller<Index>((Index)outer.size - first_row, ROWS);
  Index offsets[OPERANDS] = {};
  arguments.nest.add_offsets(band / down, offsets, 2);

#define AT(operand)                                                                                     \
  (arguments.starts[operand] + (offsets[operand] + (first_row + at.row) * (Index)outer.steps[operand] + \
                                (first_column + at.column) * (Index)inner.steps[operand]))
#define EACH_TURN(count, place)              \
  TN_UNROLL                                  \
  for (int turn = 0; turn < (count); turn++) \
    if (Place at = place(turn); at.row < rows && at.column < columns)

  // A word more for each column puts the elements of a row in different banks.
#define LOAD(operand, Item, access)                                                                                  \
  __shared__ Item tile##operand[access == STAGED ? COLUMNS : 1][access == STAGED ? ROWS + 3 / sizeof(Item) + 1 : 1]; \
  Pack<Item, STAGED_WIDTH> staged##operand[STAGED_TURNS];                                                            \
  Pack<Item, WIDTH> input##operand[TURNS];                                                                           \
  if constexpr (access == STAGED) {                                                                                  \
    EACH_TURN(STAGED_TURNS, place_along_columns)                                                                     \
    staged##operand[turn] = load_pack<Item, STAGED_WIDTH, ADJACENT>(AT(operand));                                    \
  } else {                                                                                                           \
    EACH_TURN(TURNS, place_along_rows) input##operand[turn] = load_pack<Item, WIDTH, access>(AT(operand));           \
  }
#define STAGE(operand, Item, access)                                                 \
  if constexpr (access == STAGED) {                                                  \
    EACH_TURN(STAGED_TURNS, place_along_columns) {                                   \
      TN_UNROLL                                                                      \
      for (int lane = 0; lane < STAGED_WIDTH; lane++)                                \
        tile##operand[at.column][at.row + lane] = staged##operand[turn].items[lane]; \
    }                                                                                \
  }
#define LANE(operand, Item, access) \
  , access == STAGED ? tile##operand[at.column + lane][at.row] : input##operand[turn].items[lane]

  EACH_INPUT(LOAD)
  EACH_INPUT(STAGE)
  __syncthreads();
  EACH_TURN(TURNS, place_along_rows) {
    Pack<Result, WIDTH> results;
    TN_UNROLL
    for (int lane = 0; lane < WIDTH; lane++) results.items[lane] = compute(arguments.constants EACH_INPUT(LANE));
    store_pack<ADJACENT>(AT(0), results);
  }
}

#endif
