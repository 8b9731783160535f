// Dropout. The plug-in has defined ELEMENT, DEPTH and N, the elements that a thread takes, which are adjacent in memory
// and in the order of the draws. N is 1, or a multiple of the 4 words of a count.
#include "backends/cuda/runtime/floats.cuh"

typedef WorkingOf<ELEMENT> Real;
enum { Y, X, DRAW };

struct Arguments {
  char *y;
  const char *x;
  uint64_t seed, counter;
  double p, scale;
  int64_t count, tail;  // of packs, and of the elements after them
  Loops<DEPTH, 3> nest;
};

template <int count>
TN_SCALAR void drop(const Arguments &arguments, const Index *offsets) {
  const auto x = load<count>((const ELEMENT *)(arguments.x + offsets[X]));
  const UnsignedIndex first = offsets[DRAW];
  tn_random_block bits;
  store<count>((ELEMENT *)(arguments.y + offsets[Y]), [&](int i) {
    if (i % 4 == 0) bits = tn_philox(arguments.seed, arguments.counter + (first + i) / 4);
    uint32_t word = bits.words[i % 4];
    if (count == 1) EACH(each, 4) word = first % 4 == each ? bits.words[each] : word;
    return (tn_uniform_f32(word, 24) >= (float)arguments.p ? (Real)arguments.scale : 0) * x[i];
  });
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_dropout(const Arguments arguments) {
  const Index own = (Index)blockIdx.x * BLOCK_THREADS + threadIdx.x, count = (Index)arguments.count;
  Index offsets[3] = {};
  arguments.nest.add_offsets(smaller(own, count), offsets);
  if (own < count) return drop<N>(arguments, offsets);
  const Index after = own - count;
  if (N == 1 || after >= (Index)arguments.tail) return;
  offsets[Y] += after * (Index)sizeof(ELEMENT), offsets[X] += after * (Index)sizeof(ELEMENT), offsets[DRAW] += after;
  drop<1>(arguments, offsets);
}
