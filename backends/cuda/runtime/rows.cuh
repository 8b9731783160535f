// Rows along one axis. THREADS neighbours share a row, and each holds PACKS packs of N elements in registers. That much
// of a row is a chunk. The plug-in has defined those, BLOCK, DEPTH, the operands' types and which are PRESENT, and:
//   IS_WIDE    a block loops over the chunks of its row, so each pass reads the row again, mostly from the cache
//   IS_RAGGED  a row starts or ends within a pack. The strays before and after its whole packs go one to a thread.
//   IS_ACROSS  rows lie closer together than columns, so a warp takes one column of 32 rows
#include "backends/cuda/runtime/all_reduce.cuh"
#include "backends/cuda/runtime/floats.cuh"

typedef OPERAND_0 Element;
typedef WorkingOf<Element> Real;

enum { OPERANDS = 6, ROWS = BLOCK / THREADS, CHUNK = THREADS * PACKS * N, HELD = PACKS * N + IS_RAGGED };

#define HAS(operand) (PRESENT >> (operand) & 1)

// Unless the block loops over the chunks, the grid's second axis does.
#define EACH_CHUNK(chunk, row)                                                                       \
  for (int chunk = IS_WIDE ? 0 : blockIdx.y * CHUNK, turn = 0; IS_WIDE ? chunk < (row).body : !turn; \
       chunk += CHUNK, turn++)

// For a second pass, which finds the end of the row in the cache if not all of it.
#define EACH_CHUNK_BACKWARDS(chunk, row)                                                      \
  for (int chunk = IS_WIDE ? ((row).body - 1) / CHUNK * CHUNK : blockIdx.y * CHUNK, turn = 0; \
       IS_WIDE ? chunk >= 0 : !turn; chunk -= CHUNK, turn++)

struct Rows {
  struct {
    char *start;
    int64_t step;  // between columns
  } operands[OPERANDS];
  int64_t count, columns;
  Loops<DEPTH, OPERANDS> nest;
};

// The thread's row among the block's, and its rank among the row's threads.
TN_SCALAR int own_group() { return IS_ACROSS ? threadIdx.x % ROWS : threadIdx.x / THREADS; }
TN_SCALAR int own_rank() { return IS_ACROSS ? threadIdx.x / ROWS : threadIdx.x % THREADS; }
TN_SCALAR Index own_row() { return (Index)blockIdx.x * ROWS + own_group(); }

// What a thread holds of a chunk.
template <typename Item>
struct Share {
  Floats<Item, N> packs[PACKS];
  Floats<Item, 1> stray;
  TN_SCALAR Real operator[](int i) const { return i < PACKS * N ? packs[i / N][i % N] : stray[0]; }
};

// One past the last row has no columns, and its threads stay for the barriers.
struct Row {
  const Rows &rows;
  Index offsets[OPERANDS] = {};
  int columns, head, body;  // all of them, those before the packs, and those in the packs

  TN_SCALAR Row(const Rows &all, Index index) : rows(all) {
    const bool exists = index < (Index)rows.count;
    rows.nest.add_offsets(exists ? index : 0, offsets);
    columns = exists ? (int)rows.columns : 0;
    head = IS_RAGGED && exists ? (int)(-(uint64_t)start<Element>(0) % 16 / sizeof(Element)) : 0;
    body = IS_RAGGED ? (columns - head) & -N : columns;
  }

  TN_SCALAR bool leads() const { return columns && own_rank() == 0; }

  template <typename Item>
  TN_SCALAR Item *start(int operand) const {
    return (Item *)(rows.operands[operand].start + offsets[operand]);
  }

  template <typename Item>
  TN_SCALAR Item *element(int operand, int column) const {
    return (Item *)(start<char>(operand) + column * rows.operands[operand].step);
  }

  // The same of an operand that is read in packs.
  template <typename Item>
  TN_SCALAR Item *pack(int operand, int column) const {
    return N > 1 ? start<Item>(operand) + column : element<Item>(operand, column);
  }

  // Whether the row has the i-th element of the thread's share, and its column.
  TN_SCALAR bool has(int chunk, int i) const {
    return i < PACKS * N ? column(chunk, i - i % N) - head < body : chunk == 0 && own_rank() < columns - body;
  }
  TN_SCALAR int column(int chunk, int i) const {
    if (i < PACKS * N) return head + chunk + (i / N * THREADS + own_rank()) * N + i % N;
    return own_rank() < head ? own_rank() : own_rank() + body;
  }

  // Every load is issued before any is used. What the row lacks is `fill`.
  template <typename Item = Element>
  TN_SCALAR Share<Item> read(int operand, int chunk, Real fill = 0) const {
    WorkingOf<Item> fills[N];
    EACH(i, N) fills[i] = fill;
    Share<Item> share;
    EACH(p, PACKS) {
      share.packs[p].set(fills);
      if (has(chunk, p * N)) share.packs[p] = load<N>(pack<Item>(operand, column(chunk, p * N)));
    }
    share.stray.set(fills);
    if (IS_RAGGED && has(chunk, PACKS * N)) share.stray = load<1>(pack<Item>(operand, column(chunk, PACKS * N)));
    return share;
  }

  // Stores value(i) for each element of the share.
  template <typename Value>
  TN_SCALAR void write(int operand, int chunk, Value value) const {
    EACH(p, PACKS) if (has(chunk, p * N)) {
      store<N>(pack<Element>(operand, column(chunk, p * N)), [&](int i) { return value(p * N + i); });
    }
    if (IS_RAGGED && has(chunk, HELD - 1)) {
      store<1>(pack<Element>(operand, column(chunk, HELD - 1)), [&](int) { return value(HELD - 1); });
    }
  }
};

// Gives each thread what `combine` makes of the values of its row's threads. The whole block has to call it.
template <int count, typename Combine>
TN_SCALAR void reduce_row(Real (&values)[count], Real identity, Combine combine) {
  if constexpr (IS_ACROSS && THREADS > 1) {
    __shared__ Real offered[count][IS_ACROSS ? BLOCK : 1];
    __syncthreads();
    EACH(i, count) offered[i][threadIdx.x] = values[i], values[i] = identity;
    __syncthreads();
    EACH(rank, THREADS) EACH(i, count) values[i] = combine(values[i], offered[i][rank * ROWS + own_group()]);
  } else {
    all_reduce(values, THREADS, identity, combine);
  }
}

template <int count>
TN_SCALAR void row_sums(Real (&values)[count]) {
  reduce_row(values, 0, [](Real a, Real b) { return a + b; });
}

TN_SCALAR Real row_sum(Real value) {
  Real values[] = {value};
  row_sums(values);
  return values[0];
}

TN_SCALAR Real row_maximum(Real value) {
  Real values[] = {value};
  reduce_row(values, -INFINITY, [](Real a, Real b) { return fmax(a, b); });
  return values[0];
}
