// Rounds rows of float32 to 8 bits, with a scale for each run of 32, as the CPU does. The plug-in has defined ROWS.
#include "backends/cuda/runtime/floats.cuh"

struct Rows {
  const float *x;
  int64_t stride, m, runs, is_aligned;  // to 16 bytes
};

struct __align__(8) Summary {
  float scale;
  int16_t sums[2];  // of each half's levels
};

// The 32 runs of a row that a warp takes at a time, laid out so that its loads are adjacent. A group of ROWS rows has
// their first chunks, then their second ones, and so on.
struct Chunk {
  Pack<uint32_t, 4> halves[2][32];
  Summary summaries[32];
};

enum { CHUNK_THREADS = 128 };  // each of which takes 8 elements

// Whole warps have to call it. What lies beyond x is 0, and a run that is not finite has a scale of NaN.
TN_SCALAR void round_chunk(Chunk *chunks, const Rows &rows, int group, unsigned thread) {
  unsigned index = thread / CHUNK_THREADS, lane = thread % CHUNK_THREADS / 4, quarter = thread % 4;
  int64_t row = (int64_t)group * ROWS + index % ROWS, run = index / ROWS * 32 + lane;
  const float *from = rows.x + row * rows.stride + 32 * run + 8 * quarter;
  float values[8] = {};
  if (row < rows.m && run < rows.runs) {
    if (rows.is_aligned) {
      Floats<float, 8> pack = load<8>(from);
      EACH(i, 8) values[i] = pack[i];
    } else {
      EACH(i, 8) values[i] = from[i];
    }
  }
  uint32_t largest = 0;
  auto raise = [&](uint32_t bits) { largest = bits > largest ? bits : largest; };
  EACH(i, 8) raise(tn_bits_f32(values[i]) & 0x7fffffff);
  EACH(step, 2) raise(__shfl_xor_sync(0xffffffff, largest, 1 << step));
  float scale = largest < 0x7f800000 ? tn_from_bits_f32(largest) * (1.0F / 127) : NAN;
  float inverse = scale > 1e-38F ? 1 / scale : 0;
  Pack<uint32_t, 2> words = {};
  // The addition leaves the nearest integer in the low bits.
  EACH(i, 8) words.items[i / 4] |= (tn_bits_f32(fmaf(values[i], inverse, 0x1.8p23F)) & 255) << i % 4 * 8;
  int sum = __dp4a((int)words.items[0], 0x01010101, __dp4a((int)words.items[1], 0x01010101, 0));
  sum += __shfl_xor_sync(0xffffffff, sum, 1);
  Chunk &chunk = chunks[index];
  ((Pack<uint32_t, 2> *)&chunk.halves[quarter / 2][lane])[quarter % 2] = words;
  if (quarter == 0) chunk.summaries[lane].scale = scale;
  if (quarter % 2 == 0) chunk.summaries[lane].sums[quarter / 2] = (int16_t)sum;
}
