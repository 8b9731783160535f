// One pass of a merge sort. The plug-in has defined:
//   MERGES, or else Input and key_of for it
//   NARROW, if a key and a position fit in 64 bits
//
// A pass turns each `span` of a line into a sorted run, of which it keeps the first entries. It either sorts a tile,
// or merges two runs of the pass before.
#include "backends/cuda/index/entries.cuh"
#include "backends/cuda/runtime/lines.cuh"
#include "core/scalar/order.h"

struct Arguments {
  int64_t reads_entries, writes_entries;  // or else it reads the input, and writes positions
  int64_t writes_values;                  // in place of the positions, if this is the only pass
  int64_t span, spans, kept;
  uint64_t flipped;  // the bits of a key, for a descending order
  Lines lines;
};

TN_SCALAR Entry beyond_all() { return entry_of(~0ULL, ~0ULL); }

TN_SCALAR void store(const Arguments &arguments, Index line, Index element, Entry entry) {
  char *address = arguments.lines.address(OUTPUT, line, element);
  if (arguments.writes_entries) {
    *(Entry *)address = entry;
    return;
  }
#ifndef MERGES
  if (arguments.writes_values) {
    *(Input *)address = *(const Input *)arguments.lines.address(INPUT, line, (Index)position_of(entry));
    return;
  }
#endif
  *(int64_t *)address = position_of(entry);
}

// The places of two sorted runs.
template <typename Integer>
struct Runs {
  Integer a, a_end, b, b_end;

  // Leaves out the `count` entries that a merge would give first. Where loads are slow, several lanes probe at once,
  // and then the first two groups of that many have to call it together.
  template <int lanes, typename Reader>
  TN_SCALAR Runs after(Integer count, Reader entry_at) const {
    Integer low = count - smaller(count, b_end - b), high = smaller(count, a_end - a);
    for (Integer reach = a_end - a; reach; reach /= lanes + 1) {
      Integer step = (high - low) / (lanes + 1) + 1, probe = low + (int)(threadIdx.x % lanes + 1) * step - 1;
      int passed = probe < high && precedes(entry_at(a + probe), entry_at(b + count - 1 - probe));
      TN_UNROLL
      for (int distance = 1; distance < lanes; distance *= 2)
        passed += __shfl_xor_sync((1U << 2 * lanes) - 1, passed, distance);
      low += passed * step;
      high = smaller(high, low + step - 1);
    }
    return {a + low, a_end, b + count - low, b_end};
  }
};

// The EACH entries that follow the first `skipped` in the merge of two runs of slots.
TN_SCALAR void merge_slots(const Entry *tile, Runs<int> runs, int skipped, Entry *items) {
  auto head = [=](int slot, int end) { return slot < end ? tile[padded(slot)] : beyond_all(); };
  runs = runs.after<1>(skipped, [=](int slot) { return tile[padded(slot)]; });
  Entry of_a = head(runs.a, runs.a_end), of_b = head(runs.b, runs.b_end);
  TN_UNROLL
  for (int each = 0; each < EACH; each++) {
    bool takes_a = precedes(of_a, of_b);
    items[each] = takes_a ? of_a : of_b;
    runs.a += takes_a, runs.b += !takes_a;
    Entry next = head(takes_a ? runs.a : runs.b, takes_a ? runs.a_end : runs.b_end);
    of_a = takes_a ? next : of_a;
    of_b = takes_a ? of_b : next;
  }
}

#ifdef MERGES

// A block gives one tile of a merged run, from just the entries that go into it.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_merge(const Arguments arguments) {
  constexpr int PROBES = 8;
  __shared__ Entry tile[PADDED_TILE];
  __shared__ Runs<Index> rests[2];  // of the runs, before and after the tile
  const Lines &lines = arguments.lines;
  Index span = (Index)arguments.span, spans = (Index)arguments.spans, kept = (Index)arguments.kept;
  Index tiles = (kept + TILE - 1) / TILE;
  int thread = threadIdx.x;

  for (Index task = blockIdx.x; task < (Index)lines.count * spans * tiles; task += gridDim.x) {
    Index line = task / tiles / spans, part = task / tiles % spans, begin = task % tiles * TILE;
    Index present = smaller<Index>(span, lines.length - part * span), middle = smaller(span / 2, present);
    Index end = smaller(smaller(kept, present), begin + TILE);
    if (begin >= end) continue;
    const Entry *entries = (const Entry *)lines.address(INPUT, line, part * span);
    if (thread < 2 * PROBES) {
      Runs<Index> runs = {0, middle, middle, present};
      runs = runs.after<PROBES>(thread < PROBES ? begin : end, [=](Index index) { return entries[index]; });
      if (thread % PROBES == 0) rests[thread / PROBES] = runs;
    }
    __syncthreads();
    int count = (int)(end - begin), from_a = (int)(rests[1].a - rests[0].a);
    Entry items[EACH];
    TN_UNROLL
    for (int turn = 0; turn < EACH; turn++) {
      int slot = smaller(turn * BLOCK_THREADS + thread, count - 1);
      items[turn] = entries[slot < from_a ? rests[0].a + slot : rests[0].b + slot - from_a];
    }
    TN_UNROLL
    for (int turn = 0; turn < EACH; turn++) tile[padded(turn * BLOCK_THREADS + thread)] = items[turn];
    __syncthreads();
    if (thread * EACH < count) merge_slots(tile, {0, from_a, from_a, count}, thread * EACH, items);
    __syncthreads();
    write_own_slots(tile, items);
    __syncthreads();
    TN_UNROLL
    for (int turn = 0; turn < EACH; turn++) {
      int slot = turn * BLOCK_THREADS + thread;
      if (slot < count) store(arguments, line, part * kept + begin + slot, tile[padded(slot)]);
    }
  }
}

#else

// Puts in order each pair of items whose places differ in the bits of `mask`.
template <int mask>
TN_SCALAR void order_pairs(Entry *items) {
  TN_UNROLL
  for (int each = 0; each < EACH; each++) {
    if (each > (each ^ mask)) continue;
    Entry a = items[each], b = items[each ^ mask];
    bool swaps = precedes(b, a);
    items[each] = swaps ? b : a;
    items[each ^ mask] = swaps ? a : b;
  }
}

// A bitonic network within each thread, and then merges. Only the first `kept` slots of a line come out right.
TN_SCALAR void sort_slots(Entry *tile, int width, int kept) {
  Entry items[EACH];
  read_own_slots(tile, items);
  if (width >= 2) order_pairs<1>(items);
  if (width >= 4) order_pairs<3>(items), order_pairs<1>(items);
  if (width >= 8) order_pairs<7>(items), order_pairs<2>(items), order_pairs<1>(items);
  write_own_slots(tile, items);
  for (int run = EACH, own_slot = threadIdx.x * EACH; run < width; run *= 2) {
    int skipped = own_slot & (2 * run - 1), a = own_slot - skipped, useful = smaller(run, kept);
    __syncthreads();
    if (skipped < kept) merge_slots(tile, {a, a + useful, a + run, a + run + useful}, skipped, items);
    __syncthreads();
    if (skipped < kept) write_own_slots(tile, items);
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_sort_tile(const Arguments arguments) {
  __shared__ Entry tile[PADDED_TILE];
  const Lines &lines = arguments.lines;
  Index bands = lines.bands();
  int kept = (int)arguments.kept;

  for (Index task = blockIdx.x; task < bands * (Index)arguments.spans; task += gridDim.x) {
    Index part = task / bands, first_line = task % bands * lines.tile_lines(), first = part * TILE;
    int present = (int)smaller<Index>(TILE, lines.length - first);
    Entry items[EACH];
    if (arguments.reads_entries) {
      lines.load(first_line, first, items);
    } else {
      Input loaded[EACH];
      lines.load(first_line, first, loaded);
      TN_UNROLL
      for (int turn = 0; turn < EACH; turn++)
        items[turn] = entry_of(key_of(loaded[turn]) ^ arguments.flipped, first + lines.place(INPUT, turn).element);
    }
    __syncthreads();
    TN_UNROLL
    for (int turn = 0; turn < EACH; turn++) {
      Place at = lines.place(INPUT, turn);
      tile[at.padded_slot] = at.element < present ? items[turn] : beyond_all();
    }
    __syncthreads();
    sort_slots(tile, lines.width(), kept);
    __syncthreads();
    TN_UNROLL
    for (int turn = 0; turn < EACH; turn++) {
      Place at = lines.place(OUTPUT, turn);
      if (first_line + at.line >= (Index)lines.count || at.element >= smaller(kept, present)) continue;
      store(arguments, first_line + at.line, part * kept + at.element, tile[at.padded_slot]);
    }
  }
}

#endif
