// Running totals. The plug-in has defined:
//   SUM or PROD
//   Input, Working, Output, and the casts to_working and to_output
//
// A block walks along a part of some lines, carrying their totals from tile to tile. Where there are several parts, a
// first launch only finds the total of each.
#include "backends/cuda/reduce/scan_terms.cuh"
#include "backends/cuda/runtime/exchange.cuh"
#include "backends/cuda/runtime/lines.cuh"

struct Arguments {
  Working *totals;  // by line and then part: of each part to be found, or else through each part
  int64_t finds_totals, parts, part_length;
  Lines lines;
};

// Scans the slots in place. `carry` is the total before this thread's line, and becomes the total after it.
TN_SCALAR void scan_tile(Working *tile, int width, Working &carry) {
  Working items[EACH];
  read_own_slots(tile, items);
  TN_UNROLL
  for (int each = 1; each < EACH; each++) {
    if (each & (width - 1)) items[each] = combine(items[each - 1], items[each]);
  }
  Working before = carry, total = items[EACH - 1];
  for (int distance = 1; distance < width / EACH; distance *= 2) {
    Working other = from_partner(total, distance);
    if (threadIdx.x & distance) before = combine(before, other);
    total = combine(total, other);
  }
  carry = combine(carry, total);
  TN_UNROLL
  for (int each = 0; each < EACH; each++) items[each] = combine(before, items[each]);
  write_own_slots(tile, items);
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_scan(const Arguments arguments) {
  __shared__ Working tile[PADDED_TILE];
  const Lines &lines = arguments.lines;
  Index bands = lines.bands(), parts = (Index)arguments.parts, count = (Index)lines.count;
  int own_slot = threadIdx.x * EACH, width = lines.width();

  for (Index task = blockIdx.x; task < bands * parts; task += gridDim.x) {
    Index part = task / bands, first_line = task % bands * lines.tile_lines(), own_line = first_line + own_slot / width;
    Index begin = part * (Index)arguments.part_length,
          end = smaller<Index>(begin + arguments.part_length, lines.length);
    bool continues = part && own_line < count && !arguments.finds_totals;
    Working carry = continues ? arguments.totals[own_line * parts + part - 1] : neutral();

    for (Index first = begin; first < end; first += width) {
      Input loaded[EACH];
      lines.load(first_line, first, loaded);
      __syncthreads();
      TN_UNROLL
      for (int turn = 0; turn < EACH; turn++) tile[lines.place(INPUT, turn).padded_slot] = to_working(loaded[turn]);
      __syncthreads();
      scan_tile(tile, width, carry);
      if (arguments.finds_totals) continue;
      __syncthreads();
      TN_UNROLL
      for (int turn = 0; turn < EACH; turn++) {
        Place at = lines.place(OUTPUT, turn);
        if (first_line + at.line >= count || first + at.element >= end) continue;
        *(Output *)lines.address(OUTPUT, first_line + at.line, first + at.element) = to_output(tile[at.padded_slot]);
      }
    }
    if (arguments.finds_totals && own_line < count && own_slot % width == 0) {
      arguments.totals[own_line * parts + part] = carry;
    }
  }
}
