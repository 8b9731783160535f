// One pass of a reduction. The plug-in has defined:
//   KEPT_DEPTH, REDUCED_DEPTH, and one of SUM, PROD, MAX, MIN, ARGMAX and ARGMIN
//   Input, Working, Output, and the casts to_working and to_output
//   OPERANDS, of which 1 is the output, and REDUCED_OPERANDS, which leaves that out if it is the last
//   compute(constants, ...), an Input of one element of each load, with CONSTANTS and EACH_INPUT(X): X(operand, type)
//   FROM_PARTIALS, if the input is an earlier pass's result
//
// A group of threads shares each output, and the grid's blocks may split the elements into parts. A group's threads are
// neighbours where the elements are adjacent in memory, and far apart where the outputs are.
#include "backends/cuda/runtime/exchange.cuh"

#if defined(ARGMAX) || defined(ARGMIN)
#define FINDS_POSITION
#endif

struct Partial {
  Working value;
#ifdef FINDS_POSITION
  int64_t position;
#endif
};

struct Arguments {
  Partial *partials;  // by part and then output, where there is more than one part
  int64_t outputs, elements, parts, part_elements;
  int64_t group, spacing;  // powers of two: the threads of a group, and how far apart they are
  char *starts[OPERANDS];
  int64_t constants[2 * CONSTANTS + 1];
  Loops<KEPT_DEPTH, OPERANDS> kept;
  Loops<REDUCED_DEPTH, REDUCED_OPERANDS> reduced;
};

#if defined(MAX) || defined(ARGMAX)
#define BEYOND >
#else
#define BEYOND <
#endif

TN_SCALAR Partial combine(Partial a, Partial b) {
#if defined(SUM)
  return {a.value + b.value};
#elif defined(PROD)
  return {a.value * b.value};
#elif !defined(FINDS_POSITION)
  return a.value BEYOND b.value || a.value != a.value ? a : b;
#else
  bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
  if (a.value == b.value || (a_is_nan && b_is_nan)) return a.position < b.position ? a : b;
  return a.value BEYOND b.value || a_is_nan ? a : b;
#endif
}

// Past the end, it gives what changes nothing: zero, one, or the last element again.
TN_SCALAR Partial element(const Arguments &arguments, const Index *kept, Index position, Index end) {
#if defined(SUM)
  if (position >= end) return {Working(0)};
#elif defined(PROD)
  if (position >= end) return {Working(1)};
#endif
  Index offsets[OPERANDS];
  TN_UNROLL
  for (int operand = 0; operand < OPERANDS; operand++) offsets[operand] = kept[operand];
  position = position < end ? position : end - 1;
  arguments.reduced.add_offsets(position, offsets);
#define LOAD(operand, Item) , *(const Item *)(arguments.starts[operand] + offsets[operand])
#if defined(FROM_PARTIALS)
  return *(const Partial *)(arguments.starts[0] + offsets[0]);
#elif defined(FINDS_POSITION)
  return {to_working(compute(arguments.constants EACH_INPUT(LOAD))), position};
#else
  return {to_working(compute(arguments.constants EACH_INPUT(LOAD)))};
#endif
}

// Eight loads are in flight at once, and are summed pairwise.
TN_SCALAR Partial eight_elements(const Arguments &arguments, const Index *kept, Index first, Index stride, Index end) {
  Partial loaded[8];
  TN_UNROLL
  for (int each = 0; each < 8; each++) loaded[each] = element(arguments, kept, first + each * stride, end);
  return combine(combine(combine(loaded[0], loaded[1]), combine(loaded[2], loaded[3])),
                 combine(combine(loaded[4], loaded[5]), combine(loaded[6], loaded[7])));
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_reduce(const Arguments arguments) {
  int thread = threadIdx.x, group = (int)arguments.group, spacing = (int)arguments.spacing;
  int member = thread / spacing % group, own_output = thread % spacing + thread / (spacing * group);
  Index outputs = (Index)arguments.outputs, per_block = BLOCK_THREADS / group;
  Index blocks = (outputs + per_block - 1) / per_block;

  for (Index task = blockIdx.x; task < blocks * (Index)arguments.parts; task += gridDim.x) {
    // A thread beyond the last output repeats it, so that it can take part in the exchanges.
    Index part = task / blocks, output = task % blocks * per_block + own_output, offsets[OPERANDS] = {};
    arguments.kept.add_offsets(output < outputs ? output : outputs - 1, offsets);
    Index begin = part * (Index)arguments.part_elements, end = begin + (Index)arguments.part_elements;
    end = end < (Index)arguments.elements ? end : (Index)arguments.elements;

    Partial result = eight_elements(arguments, offsets, begin + member, group, end);
    for (Index next = begin + member + 8 * group; next < end; next += 8 * group) {
      result = combine(result, eight_elements(arguments, offsets, next, group, end));
    }
    for (int distance = spacing; distance < spacing * group; distance *= 2) {
      result = combine(result, from_partner(result, distance));
    }

    if (member != 0 || output >= outputs) continue;
    if (arguments.parts > 1) {
      arguments.partials[part * outputs + output] = result;
      continue;
    }
#ifdef FINDS_POSITION
    *(Output *)(arguments.starts[1] + offsets[1]) = result.position;
#else
    *(Output *)(arguments.starts[1] + offsets[1]) = to_output(result.value);
#endif
  }
}
