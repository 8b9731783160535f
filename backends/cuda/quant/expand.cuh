// Expands quantized blocks. The plug-in has defined Value, DEPTH, the RUNS of a block, and IS_PACKED if 16 bytes of
// values can be stored at once.
#include "backends/cuda/quant/runs.cuh"

struct Arguments {
  char *values;
  const char *bytes;
  int64_t count;  // of threads
  Loops<DEPTH, 2> blocks;
};

// Several threads unpack the same run, and each stores a share of it, so that a warp's stores are adjacent.
constexpr int WIDTH = 16 / sizeof(Value), SHARES = TN_RUN_LENGTH / WIDTH;

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_expand(const Arguments arguments) {
  UnsignedIndex thread = (UnsignedIndex)blockIdx.x * BLOCK_THREADS + threadIdx.x;
  if (thread >= (UnsignedIndex)arguments.count) return;
  unsigned place = thread % (RUNS * SHARES), share = place % SHARES;
  Index offsets[2] = {};
  arguments.blocks.add_offsets(thread / (RUNS * SHARES), offsets);
  tn_run run;
  unpack((const Block *)(arguments.bytes + offsets[1]), place / SHARES, &run);
  uint32_t words[WIDTH / 4] = {};
  EACH(each, SHARES) EACH(i, WIDTH / 4) words[i] = each == share ? run.levels[each * WIDTH / 4 + i] : words[i];
  bool is_second = share >= SHARES / 2;
  auto value = [&](int i) {
    return tn_value_of_level((int8_t)(words[i / 4] >> i % 4 * 8), run.bias, is_second ? run.scales[1] : run.scales[0],
                             is_second ? run.offsets[1] : run.offsets[0]);
  };
  Value *to = (Value *)(arguments.values + offsets[0]) + WIDTH * place;
  if (IS_PACKED) return store<WIDTH>(to, value);
  EACH(i, WIDTH) narrow(value(i), to[i]);
}
