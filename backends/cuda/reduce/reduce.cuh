// One pass of a reduction. The plug-in has defined:
//   one of SUM, PROD, MAX, MIN, ARGMAX and ARGMIN, and beside SUM perhaps MEAN, VARIANCE or DEVIATION
//   Input, Working, Output, and the casts to_working and to_output
//   KEPT_DEPTH, REDUCED_DEPTH, and OPERANDS, of which 1 is the output or, in the reduced loops, the position
//   compute(constants, ...), an Input of one element of each load, with CONSTANTS
//   EACH_INPUT(X), which is X(operand, type, access), and OUTPUT_ACCESS
//   WIDTH, the elements in a pack, and LOADS, the packs that a thread has on their way at once
//   IS_ACROSS, if a pack has one element of several outputs, and not several elements of one
//   HAS_EDGES, if an output's elements are one run that may begin or end within a pack, and LEADER_BYTES for those
//   FROM_PARTIALS, if the input is an earlier pass's result
//
// A group of threads shares each output, and the grid's blocks may split the elements into parts. A group's threads are
// neighbours where the elements are adjacent in memory, and far apart where the outputs are.
#include "backends/cuda/map/packs.cuh"
#include "backends/cuda/reduce/partials.cuh"
#include "backends/cuda/runtime/exchange.cuh"

constexpr int OUTPUTS = IS_ACROSS ? WIDTH : 1, LANES = IS_ACROSS ? 1 : WIDTH;

// The innermost of the kept loops, or of the reduced ones, steps over packs. So do the counts of those.
struct Arguments {
  char *partials;  // by part and then output, where there is more than one part
  int64_t partial_bytes, outputs, elements, parts, part_elements;
  int64_t group_bits, spacing_bits;  // the logarithms of the threads in a group, and of how far apart they are
  int64_t length;                    // of a run that has edges
  double divisor;
  char *starts[OPERANDS];
  int64_t lane_steps[OPERANDS];  // within a pack
  int64_t constants[2 * CONSTANTS + 1];
  Loops<KEPT_DEPTH, OPERANDS> kept;
  Loops<REDUCED_DEPTH, OPERANDS> reduced;
};

struct Partials {
  Partial of[OUTPUTS];

  TN_SCALAR void take_in(const Partials &other) {
    TN_UNROLL
    for (int i = 0; i < OUTPUTS; i++) of[i] = combine(of[i], other.of[i]);
  }
};

struct Offsets {
  Index of[OPERANDS];
};

template <int width>
struct Inputs {
#define DECLARE(operand, Item, access) Pack<Item, width> input##operand;
  EACH_INPUT(DECLARE)
  Index position;

  TN_SCALAR void load(const Arguments &arguments, const Offsets &at) {
#define LOAD(operand, Item, access)                                                           \
  input##operand = load_pack<Item, width, access>(arguments.starts[operand] + at.of[operand], \
                                                  (Index)arguments.lane_steps[operand]);
    EACH_INPUT(LOAD)
    position = at.of[1];
  }

  TN_SCALAR Working value(const Arguments &arguments, int lane) const {
#define LANE(operand, Item, access) , input##operand.items[lane]
    return to_working(compute(arguments.constants EACH_INPUT(LANE)));
  }
};

// Reads the elements of a thread's outputs.
struct Reader {
  const Arguments &arguments;
  Offsets start;
  Working pivots[OUTPUTS];

  TN_SCALAR void find_pivots() {
#if defined(HAS_PIVOT) && !defined(FROM_PARTIALS)
    Inputs<OUTPUTS> first;
    first.load(arguments, start);
    TN_UNROLL
    for (int i = 0; i < OUTPUTS; i++) pivots[i] = first.value(arguments, i);
#endif
  }

  template <int width>
  TN_SCALAR Term term(const Inputs<width> &inputs, int output, int lane, bool is_inside) const {
    Working value = inputs.value(arguments, output + lane);
#ifdef HAS_PIVOT
    value -= pivots[output];
#endif
    return {value, inputs.position + lane * (REDUCED_DEPTH > 1 ? (Index)arguments.lane_steps[1] : 1), is_inside};
  }

  // Past the end it reads the last pack again, so that no branch keeps the loads from being on their way at once.
  TN_SCALAR Offsets offsets_of(Index pack, Index end) const {
    Offsets at = start;
    arguments.reduced.add_offsets(smaller(pack, end - 1), at.of);
    return at;
  }

  // Those of LOADS packs that are `stride` apart.
  TN_SCALAR Partials packs(Index first, Index stride, Index end) const {
    Partials found;
#ifdef FROM_PARTIALS
    Partial loaded[LOADS];
    TN_UNROLL
    for (int i = 0; i < LOADS; i++) {
      loaded[i] = *(const Partial *)(arguments.starts[0] + offsets_of(first + i * stride, end).of[0]);
      if (first + i * stride >= end && !Combine::IGNORES_REPEATS) loaded[i] = fold({Term{}});
    }
    found.of[0] = pairwise(loaded, [](Partial a, Partial b) { return combine(a, b); });
#else
    Inputs<WIDTH> inputs[LOADS];
    TN_UNROLL
    for (int i = 0; i < LOADS; i++) inputs[i].load(arguments, offsets_of(first + i * stride, end));
    TN_UNROLL
    for (int output = 0; output < OUTPUTS; output++) {
      Term terms[LOADS * LANES];
      TN_UNROLL
      for (int i = 0; i < LOADS * LANES; i++) {
        terms[i] = term(inputs[i / LANES], output, i % LANES, first + i / LANES * stride < end);
      }
      found.of[output] = fold(terms);
    }
#endif
    return found;
  }

  TN_SCALAR Offsets along_run(Index elements) const {
    Offsets at;
    TN_UNROLL
    for (int i = 0; i < OPERANDS; i++) at.of[i] = start.of[i] + elements * (Index)arguments.lane_steps[i];
    return at;
  }

  TN_SCALAR Partial one_element(Index element) const {
    Inputs<1> inputs;
    inputs.load(arguments, along_run(element));
    return fold({term(inputs, 0, 0, true)});
  }
};

TN_SCALAR void write_results(const Arguments &arguments, const Partials &results, Index part, Index output,
                             Index offset) {
  if (arguments.parts > 1) {
    char *first = arguments.partials + (part * arguments.outputs + output) * OUTPUTS * arguments.partial_bytes;
    TN_UNROLL
    for (int i = 0; i < OUTPUTS; i++) *(Partial *)(first + i * arguments.partial_bytes) = results.of[i];
    return;
  }
  Pack<Output, OUTPUTS> finished;
  TN_UNROLL
  for (int i = 0; i < OUTPUTS; i++) finished.items[i] = finish(results.of[i], arguments.divisor);
  store_pack<OUTPUT_ACCESS>(arguments.starts[1] + offset, finished, (Index)arguments.lane_steps[1]);
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_reduce(const Arguments arguments) {
  int thread = threadIdx.x, group_bits = (int)arguments.group_bits, spacing_bits = (int)arguments.spacing_bits;
  int group = 1 << group_bits, spacing = 1 << spacing_bits, member = thread >> spacing_bits & (group - 1);
  Index outputs = (Index)arguments.outputs, per_block = BLOCK_THREADS >> group_bits, block = blockIdx.x, part = 0;
  if (arguments.parts > 1) {
    unsigned blocks = (unsigned)((outputs + per_block - 1) / per_block);
    part = blockIdx.x / blocks, block = blockIdx.x % blocks;
  }
  // A thread beyond the last output repeats it, so that it can take part in the exchanges.
  Index output = block * per_block + (thread & (spacing - 1)) + (thread >> (spacing_bits + group_bits));
  Reader reader = {arguments, {}};
  arguments.kept.add_offsets(smaller(output, outputs - 1), reader.start.of);
  Index output_offset = reader.start.of[1], packs = (Index)arguments.elements, head = 0;
  reader.start.of[1] = 0;
  reader.find_pivots();
  if constexpr (HAS_EDGES) {
    head = (Index)(-(uint64_t)(arguments.starts[0] + reader.start.of[0]) / LEADER_BYTES % WIDTH);
    packs = ((Index)arguments.length - head) / WIDTH;
    reader.start = reader.along_run(head);
  }

  Index begin = part * (Index)arguments.part_elements, end = smaller(begin + (Index)arguments.part_elements, packs);
  Partials results = reader.packs(begin + member, group, end);
  for (Index next = begin + member + LOADS * group; next < end; next += LOADS * group) {
    results.take_in(reader.packs(next, group, end));
  }
  if constexpr (HAS_EDGES) {
    for (Index edge = member; part == 0 && edge < (Index)arguments.length - packs * WIDTH; edge += group) {
      results.take_in({{reader.one_element(edge - head + (edge < head ? 0 : packs * WIDTH))}});
    }
  }
  for (int distance = spacing; distance < spacing * group; distance *= 2) {
    results.take_in(from_partner(results, distance));
  }
  if (member == 0 && output < outputs) write_results(arguments, results, part, output, output_offset);
}
