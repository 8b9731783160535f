// An elementwise program. The plug-in has defined:
//   DEPTH, OPERANDS, CONSTANTS, WIDTH    operand 0 is the output
//   Result compute(constants, ...)       the program, of one element of each input
//   EACH_INPUT(X)                        X(operand, type, access)
//   TILED, if an input runs along the second loop

enum Access { ADJACENT, REPEATED, STAGED };

struct Arguments {
  char *starts[OPERANDS];
  int64_t count;  // of packs, or of tiles
  int64_t tail;   // elements after the last whole pack, where there is only one loop
  int64_t constants[2 * CONSTANTS + 1];
  Loops<DEPTH, OPERANDS> nest;
};

#ifndef TILED

template <typename Item, int width, Access access>
TN_SCALAR Pack<Item, width> load(const char *address) {
  if (access == ADJACENT) return *(const Pack<Item, width> *)address;
  Pack<Item, width> pack;
  Item item = *(const Item *)address;
  TN_UNROLL
  for (int lane = 0; lane < width; lane++) pack.items[lane] = item;
  return pack;
}

template <int width>
TN_SCALAR void run_pack(const Arguments &arguments, const Index *offsets) {
#define LOAD(operand, Item, access) \
  Pack<Item, width> input##operand = load<Item, width, access>(arguments.starts[operand] + offsets[operand]);
#define LANE(operand, Item, access) , input##operand.items[lane]
  EACH_INPUT(LOAD)
  Pack<Result, width> results;
  TN_UNROLL
  for (int lane = 0; lane < width; lane++) results.items[lane] = compute(arguments.constants EACH_INPUT(LANE));
  *(Pack<Result, width> *)(arguments.starts[0] + offsets[0]) = results;
}

// The innermost loop steps over packs.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_map(const Arguments arguments) {
  Index first = (Index)blockIdx.x * BLOCK_THREADS + (Index)threadIdx.x, count = (Index)arguments.count;
  for (Index pack = first; pack < count; pack += (Index)gridDim.x * BLOCK_THREADS) {
    Index offsets[OPERANDS] = {};
    arguments.nest.add_offsets(pack, offsets);
    run_pack<WIDTH>(arguments, offsets);
  }
  if (WIDTH > 1 && DEPTH == 1 && first < (Index)arguments.tail) {
    Index offsets[OPERANDS];
    TN_UNROLL
    for (int operand = 0; operand < OPERANDS; operand++) {
      offsets[operand] = (count * WIDTH + first) * ((Index)arguments.nest.loops[0].steps[operand] / WIDTH);
    }
    run_pack<1>(arguments, offsets);
  }
}

#else

// A block takes a square of the two innermost loops. A staged input is read along the second and used along the first,
// through shared memory, so that every access to global memory is coalesced.
enum { SIDE = 32, ROWS_AT_ONCE = BLOCK_THREADS / SIDE };

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_map(const Arguments arguments) {
  // The extra column puts the elements of a column in different banks.
#define DECLARE(operand, Item, access) __shared__ Item tile##operand[access == STAGED ? SIDE : 1][SIDE + 1];
#define AT(operand, Item, row, column)                                            \
  *(Item *)(arguments.starts[operand] + offsets[operand] +                        \
            (first_row + (row)) * (Index)arguments.nest.loops[1].steps[operand] + \
            (first_column + (column)) * (Index)arguments.nest.loops[0].steps[operand])
#define STAGE(operand, Item, access) \
  if (access == STAGED) tile##operand[access == STAGED ? line : 0][lane] = AT(operand, Item, lane, line);
#define ELEMENT(operand, Item, access) \
  , access == STAGED ? tile##operand[access == STAGED ? lane : 0][line] : AT(operand, Item, line, lane)
  EACH_INPUT(DECLARE)
  Index columns = (Index)arguments.nest.loops[0].size, rows = (Index)arguments.nest.loops[1].size;
  Index across = (columns + SIDE - 1) / SIDE, down = (rows + SIDE - 1) / SIDE;
  int lane = threadIdx.x % SIDE;

  for (Index tile = blockIdx.x; tile < (Index)arguments.count; tile += gridDim.x) {
    Index first_column = tile % across * SIDE, first_row = tile / across % down * SIDE, offsets[OPERANDS] = {};
    arguments.nest.add_offsets(tile / across / down, offsets, 2);
    TN_UNROLL
    for (int turn = 0; turn < SIDE / ROWS_AT_ONCE; turn++) {
      int line = threadIdx.x / SIDE + turn * ROWS_AT_ONCE;
      if (first_row + lane < rows && first_column + line < columns) {
        EACH_INPUT(STAGE)
      }
    }
    __syncthreads();
    TN_UNROLL
    for (int turn = 0; turn < SIDE / ROWS_AT_ONCE; turn++) {
      int line = threadIdx.x / SIDE + turn * ROWS_AT_ONCE;
      if (first_row + line >= rows || first_column + lane >= columns) continue;
      AT(0, Result, line, lane) = compute(arguments.constants EACH_INPUT(ELEMENT));
    }
    __syncthreads();
  }
}

#endif
