// A contraction of real operands as they lie, with its epilogue. The plug-in has defined:
//   A, B, C and Working, with the casts from_a, from_b, from_c and to_c
//   BATCH_DEPTH, M_DEPTH, N_DEPTH and K_DEPTH, of each group's loops
//   TILE_M, TILE_N and TILE_K, and A_IS_ALONG_K and B_IS_ALONG_K, which say where adjacent threads load
//   OPERANDS                         c, a, b, and then the epilogue's other loads
//   compute(constants LOADS)         the epilogue, where LOADS uses `element` and LOAD(operand, type)
#include "backends/cuda/runtime/floats.cuh"

struct Arguments {
  char *starts[OPERANDS];
  int64_t alpha, beta;     // as Working
  int64_t m, n, k, count;  // of tiles
  int64_t constants[2 * CONSTANTS + 1];
  Loops<BATCH_DEPTH, OPERANDS> batch;
  Loops<M_DEPTH, OPERANDS> rows;
  Loops<N_DEPTH, OPERANDS> columns;
  Loops<K_DEPTH, 3> steps;
};

enum { IN_C, IN_A, IN_B };

// A block makes a tile of c, and a thread a square of 4 by 4. Where a tile has fewer squares than the block has
// threads, the rest take further slices of k.
constexpr int SQUARES = TILE_M * TILE_N / 16, SLICES = BLOCK_THREADS / SQUARES;

TN_SCALAR float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
TN_SCALAR double multiply_add(double a, double b, double c) { return fma(a, b, c); }
TN_SCALAR uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) { return a * b + c; }
TN_SCALAR uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c) { return a * b + c; }

// The SIDE lines of a or b that a tile needs, for TILE_K steps of k. It lies in shared memory as it does in global
// memory. The padding, and the lines that a thread takes, keep neighbours in different banks.
template <int SIDE, bool IS_ALONG_K>
struct Panel {
  static constexpr int THREADS = SIDE / 4, LOADS_EACH = SIDE * TILE_K / BLOCK_THREADS;
  static constexpr int LENGTH = IS_ALONG_K ? TILE_K : SIDE;
  Pack<Working, 4> quads[IS_ALONG_K ? SIDE : TILE_K][LENGTH / 4 + IS_ALONG_K];

  static TN_SCALAR int thread_of(unsigned line) { return IS_ALONG_K ? line % THREADS : line / 4; }
  static TN_SCALAR int place_of(unsigned line) { return IS_ALONG_K ? line / THREADS : line % 4; }

  // What lies beyond k is 0.
  template <typename Item>
  static TN_SCALAR void fetch(Item *items, const Arguments &arguments, int operand, const char *start,
                              const Index *lines, Index first) {
    EACH(i, LOADS_EACH) {
      int along = threadIdx.x % LENGTH, across = threadIdx.x / LENGTH + i * (BLOCK_THREADS / LENGTH);
      Index step = first + (IS_ALONG_K ? along : across), offsets[3] = {};
      items[i] = 0;
      if (step >= (Index)arguments.k) continue;
      arguments.steps.add_offsets(step, offsets);
      items[i] = *(const Item *)(start + (lines[IS_ALONG_K ? across : along] + offsets[operand]));
    }
  }

  TN_SCALAR void put(int i, Working value) {
    int along = threadIdx.x % LENGTH;
    quads[threadIdx.x / LENGTH + i * (BLOCK_THREADS / LENGTH)][along / 4].items[along % 4] = value;
  }

  // A thread's four lines, at four steps of k.
  TN_SCALAR void get(Working (&values)[4][4], int thread, int quad) const {
    EACH(i, 4) {
      Pack<Working, 4> pack = IS_ALONG_K ? quads[thread + i * THREADS][quad] : quads[4 * quad + i][thread];
      EACH(j, 4)(IS_ALONG_K ? values[i][j] : values[j][i]) = pack.items[j];
    }
  }
};

typedef Panel<TILE_M, A_IS_ALONG_K> PanelA;
typedef Panel<TILE_N, B_IS_ALONG_K> PanelB;

struct Shared {
  union {
    struct {
      PanelA a;
      PanelB b;
    } panels;
    Working sums[16][BLOCK_THREADS + 8];
  };
  Index rows[OPERANDS][TILE_M], columns[OPERANDS][TILE_N];  // offsets
};

// Beyond the end, the last line stands in.
template <typename Nest, int SIDE>
TN_SCALAR void list_offsets(Index (&table)[OPERANDS][SIDE], int thread, const Nest &nest, Index first, Index count) {
  if (thread < 0 || thread >= SIDE) return;
  Index offsets[OPERANDS] = {};
  nest.add_offsets(smaller(first + thread, count - 1), offsets);
  EACH(operand, OPERANDS) table[operand][thread] = offsets[operand];
}

// The next panels are on their way while these are multiplied.
TN_SCALAR void multiply(Shared &shared, const Arguments &arguments, const char *a_start, const char *b_start) {
  int slice = threadIdx.x / SQUARES, y = threadIdx.x % SQUARES / PanelB::THREADS, x = threadIdx.x % PanelB::THREADS;
  Index k = (Index)arguments.k;
  Working sums[4][4] = {};
  A next_a[PanelA::LOADS_EACH];
  B next_b[PanelB::LOADS_EACH];
  auto fetch = [&](Index first) {
    PanelA::fetch(next_a, arguments, IN_A, a_start, shared.rows[IN_A], first);
    PanelB::fetch(next_b, arguments, IN_B, b_start, shared.columns[IN_B], first);
  };
  fetch(0);
  for (Index first = 0; first < k; first += TILE_K) {
    EACH(i, PanelA::LOADS_EACH) shared.panels.a.put(i, from_a(next_a[i]));
    EACH(i, PanelB::LOADS_EACH) shared.panels.b.put(i, from_b(next_b[i]));
    __syncthreads();
    if (first + TILE_K < k) fetch(first + TILE_K);
    EACH(turn, TILE_K / 4 / SLICES) {
      int quad = slice + turn * SLICES;
      if (first + 4 * quad >= k) break;
      Working a[4][4], b[4][4];
      shared.panels.a.get(a, y, quad);
      shared.panels.b.get(b, x, quad);
      EACH(step, 4) EACH(i, 4) EACH(j, 4) sums[i][j] = multiply_add(a[i][step], b[j][step], sums[i][j]);
    }
    __syncthreads();
  }
  EACH(i, 16) shared.sums[i][threadIdx.x] = sums[i / 4][i % 4];
}

// Adjacent threads take adjacent columns.
TN_SCALAR void finish(const Shared &shared, const Arguments &arguments, const Index *batch, Index rows, Index columns) {
  Working alpha, beta;
  memcpy(&alpha, &arguments.alpha, sizeof alpha);
  memcpy(&beta, &arguments.beta, sizeof beta);
  int column = threadIdx.x % TILE_N;
  if (column >= columns) return;
  char *starts[OPERANDS];
  EACH(operand, OPERANDS) {
    starts[operand] = arguments.starts[operand] + (batch[operand] + shared.columns[operand][column]);
  }
#define LOAD(operand, Item) (*(Item *)(starts[operand] + shared.rows[operand][row]))
  EACH(turn, (16 + SLICES - 1) / SLICES) {
    int row = threadIdx.x / TILE_N + turn * (BLOCK_THREADS / TILE_N);
    if (row >= rows) break;
    const Working *parts = &shared.sums[4 * PanelA::place_of(row) + PanelB::place_of(column)]
                                       [PanelA::thread_of(row) * PanelB::THREADS + PanelB::thread_of(column)];
    Working sum = parts[0];
    EACH(slice, SLICES - 1) sum += parts[(slice + 1) * SQUARES];
    C element = to_c(beta != 0 ? alpha * sum + beta * from_c(LOAD(IN_C, C)) : alpha * sum);
    LOAD(IN_C, C) = compute(arguments.constants LOADS);
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_tiled_product(const Arguments arguments) {
  __shared__ Shared shared;
  Index m = (Index)arguments.m, n = (Index)arguments.n, batch[OPERANDS] = {};
  UnsignedIndex across = (n + TILE_N - 1) / TILE_N, down = (m + TILE_M - 1) / TILE_M;
  UnsignedIndex tile = (UnsignedIndex)blockIdx.y * gridDim.x + blockIdx.x;
  if (tile >= (UnsignedIndex)arguments.count) return;
  Index row = tile / across % down * TILE_M, column = tile % across * TILE_N;
  arguments.batch.add_offsets(tile / across / down, batch);
  list_offsets(shared.rows, (int)threadIdx.x, arguments.rows, row, m);
  list_offsets(shared.columns, (int)threadIdx.x - BLOCK_THREADS / 2, arguments.columns, column, n);
  __syncthreads();
  multiply(shared, arguments, arguments.starts[IN_A] + batch[IN_A], arguments.starts[IN_B] + batch[IN_B]);
  __syncthreads();
  finish(shared, arguments, batch, smaller<Index>(m - row, TILE_M), smaller<Index>(n - column, TILE_N));
}
