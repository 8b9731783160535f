// scan.cuh for an input and an output that lie alike, in whole packs. The plug-in has also defined:
//   WIDTH, the elements in a pack, and LOADS, the packs that a thread takes in each step
//   IS_ACROSS, if a pack has one element of several lines, and not several elements of one
//
// A group of threads shares each line, as in reduce.cuh. In a step each thread scans a few short runs in its registers,
// and the group exchanges their totals.
#include "backends/cuda/reduce/scan_terms.cuh"
#include "backends/cuda/runtime/exchange.cuh"

constexpr int RUNS = IS_ACROSS ? WIDTH : LOADS, EACH = IS_ACROSS ? LOADS : WIDTH, LINES = IS_ACROSS ? WIDTH : 1;

// Either the lines or their elements are counted in packs.
struct Arguments {
  Working *totals;
  int64_t finds_totals, parts, part_length;
  int64_t count, length, group_bits, spacing_bits;
  char *starts[2];
  int64_t steps[2];
  Loops<DEPTH, 2> nest;
};

struct Totals {
  Working of[RUNS];
};

// `before` becomes what comes before each of this thread's runs, and `carry` what comes after the step.
TN_SCALAR void exchange(Totals total, int spacing, int group, Working *carry, Working *before) {
  TN_UNROLL
  for (int run = 0; run < RUNS; run++) before[run] = neutral();
  for (int distance = spacing; distance < spacing * group; distance *= 2) {
    Totals other = from_partner(total, distance);
    TN_UNROLL
    for (int run = 0; run < RUNS; run++) {
      if (threadIdx.x & distance) before[run] = combine(before[run], other.of[run]);
      total.of[run] = combine(total.of[run], other.of[run]);
    }
  }
  TN_UNROLL
  for (int run = 0; run < RUNS; run++) {
    before[run] = combine(carry[run % LINES], before[run]);
    carry[run % LINES] = combine(carry[run % LINES], total.of[run]);
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_scan_packs(const Arguments arguments) {
  int thread = threadIdx.x, group_bits = (int)arguments.group_bits, spacing_bits = (int)arguments.spacing_bits;
  int group = 1 << group_bits, spacing = 1 << spacing_bits, member = thread >> spacing_bits & (group - 1);
  Index count = (Index)arguments.count, parts = (Index)arguments.parts, per_block = BLOCK_THREADS >> group_bits;
  // The totals are found from the end, so that the scan begins with what is still in the cache.
  unsigned bands = gridDim.x / (unsigned)parts, task = arguments.finds_totals ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  Index part = task / bands, offsets[2] = {};
  Index own = (Index)(task % bands) * per_block + (thread & (spacing - 1)) + (thread >> (spacing_bits + group_bits));
  Index line = smaller(own, count - 1), begin = part * (Index)arguments.part_length;
  Index end = smaller<Index>(begin + arguments.part_length, arguments.length);
  arguments.nest.add_offsets(line, offsets);
  Working carry[LINES];
  TN_UNROLL
  for (int i = 0; i < LINES; i++)
    carry[i] = part && !arguments.finds_totals ? arguments.totals[(line * LINES + i) * parts + part - 1] : neutral();

  auto pack_at = [&](Index first, int i) { return first + (IS_ACROSS ? member * LOADS + i : i * group + member); };
  auto address = [&](int side, Index pack) {
    return arguments.starts[side] + (offsets[side] + pack * (Index)arguments.steps[side]);
  };
  Pack<Input, WIDTH> loaded[LOADS];
  auto load = [&](Index first) {
    TN_UNROLL
    for (int i = 0; i < LOADS; i++)
      loaded[i] = *(const Pack<Input, WIDTH> *)address(0, smaller(pack_at(first, i), end - 1));
  };

  load(begin);
  for (Index first = begin; first < end; first += group * LOADS) {
    Working items[RUNS][EACH], before[RUNS];
    Totals total;
    TN_UNROLL
    for (int run = 0; run < RUNS; run++) {
      TN_UNROLL
      for (int i = 0; i < EACH; i++) {
        Working item = to_working(IS_ACROSS ? loaded[i].items[run] : loaded[run].items[i]);
        total.of[run] = items[run][i] = i ? combine(total.of[run], item) : item;
      }
    }
    if (first + group * LOADS < end) load(first + group * LOADS);  // which is on its way during the exchange
    exchange(total, spacing, group, carry, before);
    TN_UNROLL
    for (int i = 0; i < LOADS; i++) {
      if (arguments.finds_totals || own >= count || pack_at(first, i) >= end) continue;
      Pack<Output, WIDTH> results;
      TN_UNROLL
      for (int lane = 0; lane < WIDTH; lane++) {
        int run = IS_ACROSS ? lane : i;
        results.items[lane] = to_output(combine(before[run], items[run][IS_ACROSS ? i : lane]));
      }
      *(Pack<Output, WIDTH> *)address(1, pack_at(first, i)) = results;
    }
  }
  if (!arguments.finds_totals || own >= count || member) return;
  TN_UNROLL
  for (int i = 0; i < LINES; i++) arguments.totals[(line * LINES + i) * parts + part] = carry[i];
}
