// Adds rows into a table in a fixed order. Their positions are sorted, so that those of one row of the table make a
// run, and each thread sums WIDTH columns over a chunk of that order. The plug-in has defined ELEMENT, Key, and one of:
//   KEYS, which makes the keys to sort. A position out of range gets the one after the last row's.
//   SUMS, which adds the runs that lie within a chunk, and keeps the sums of those that cross its ends
//   JOINS, which adds those
#include "backends/cuda/runtime/faults.cuh"
#include "backends/cuda/runtime/floats.cuh"

typedef ELEMENT Element;
typedef WorkingOf<Element> Working;

enum { IN_FLIGHT = 4 };
enum End { HEAD, TAIL };  // a run that began in an earlier chunk, and one that begins here and goes on

struct Matrix {
  Element *start;
  int64_t row_stride, column_stride;

  TN_SCALAR Element *at(int64_t row, int64_t column) const { return start + row * row_stride + column * column_stride; }
};

struct Arguments {
  Matrix table, values;
  const int64_t *positions;
  int64_t position_stride, count, rows, columns, chunk_length, chunks;
  Fault *fault;
  Key *keys;
  const int64_t *order;
  Working *partials;  // [chunk, end, column]

  // That of the sorted order, or -1 outside it.
  TN_SCALAR int64_t key_at(int64_t i) const { return i >= 0 && i < count ? (int64_t)keys[order[i]] : -1; }

  TN_SCALAR Working *partial(int64_t chunk, End end, int64_t column) const {
    return partials + (2 * chunk + end) * columns + column;
  }
};

#if defined(KEYS)

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_row_keys(const Arguments arguments) {
  const int64_t i = (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x, rows = arguments.rows;
  if (i >= arguments.count) return;
  const int64_t given = arguments.positions[i * arguments.position_stride], row = given + (given < 0 ? rows : 0);
  const bool is_inside = (uint64_t)row < (uint64_t)rows;
  arguments.keys[i] = (Key)(is_inside ? row : rows);
  if (!is_inside) arguments.fault->raise(given, rows);
}

#else

struct Task {
  int64_t chunk, column, begin, end;

  TN_SCALAR explicit Task(const Arguments &arguments) {
    const int64_t task = (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x, packs = arguments.columns / WIDTH;
    chunk = task / packs;
    column = task % packs * WIDTH;
    begin = chunk * arguments.chunk_length;
    end = smaller(begin + arguments.chunk_length, arguments.count);
  }
};

#ifdef SUMS

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_add_rows(const Arguments arguments) {
  const Task own(arguments);
  if (own.chunk >= arguments.chunks) return;
  const int64_t earlier_key = arguments.key_at(own.begin - 1);
  Working sums[WIDTH] = {};
  for (int64_t first = own.begin; first < own.end; first += IN_FLIGHT) {
    int64_t sources[IN_FLIGHT + 1], keys[IN_FLIGHT + 1];
    Floats<Element, WIDTH> values[IN_FLIGHT], olds[IN_FLIGHT];
    EACH(i, IN_FLIGHT + 1) sources[i] = arguments.order[smaller(first + i, arguments.count - 1)];
    EACH(i, IN_FLIGHT) values[i] = load<WIDTH>(arguments.values.at(sources[i], own.column));
    EACH(i, IN_FLIGHT + 1) keys[i] = arguments.keys[sources[i]];
    EACH(i, IN_FLIGHT + 1) keys[i] = first + i < arguments.count ? keys[i] : arguments.rows;
    auto adds = [&](int i) { return keys[i] != keys[i + 1] && keys[i] != earlier_key; };
    EACH(i, IN_FLIGHT) olds[i] = load<WIDTH>(arguments.table.at(keys[i], own.column), adds(i));
    EACH(i, IN_FLIGHT) {
      if (keys[i] == arguments.rows) return;
      EACH(j, WIDTH) sums[j] += values[i][j];
      if (adds(i)) {
        store<WIDTH>(arguments.table.at(keys[i], own.column), [&](int j) { return olds[i][j] + sums[j]; });
      } else if (keys[i] != keys[i + 1] || first + i + 1 == own.end) {
        store<WIDTH>(arguments.partial(own.chunk, keys[i] == earlier_key ? HEAD : TAIL, own.column),
                     [&](int j) { return sums[j]; });
      }
      EACH(j, WIDTH) sums[j] = keys[i] == keys[i + 1] ? sums[j] : 0;
    }
  }
}

#else

// The chunk in which a run begins adds up the others' parts of it.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_join_rows(const Arguments arguments) {
  const Task own(arguments);
  if (own.chunk >= arguments.chunks - 1) return;
  const int64_t key = arguments.key_at(own.end - 1), next_key = arguments.key_at(own.end);
  if (arguments.key_at(own.begin - 1) == key || next_key != key || key == arguments.rows) return;
  auto reaches = [&](int64_t chunk) { return arguments.key_at(chunk * arguments.chunk_length) == key; };
  int64_t last = own.chunk + 1, leap = 1;
  for (; reaches(last + leap); leap *= 2) last += leap;
  while (leap /= 2) last += reaches(last + leap) ? leap : 0;

  Element *target = arguments.table.at(key, own.column);
  const auto old = load<WIDTH>(target);
  const auto tail = load<WIDTH>(arguments.partial(own.chunk, TAIL, own.column));
  Working sums[WIDTH];
  EACH(j, WIDTH) sums[j] = tail[j];
  for (int64_t first = own.chunk + 1; first <= last; first += 2 * IN_FLIGHT) {
    Floats<Working, WIDTH> heads[2 * IN_FLIGHT];
    EACH(i, 2 * IN_FLIGHT) heads[i] = load<WIDTH>(arguments.partial(first + i, HEAD, own.column), first + i <= last);
    EACH(i, 2 * IN_FLIGHT) EACH(j, WIDTH) sums[j] += heads[i][j];
  }
  store<WIDTH>(target, [&](int j) { return old[j] + sums[j]; });
}

#endif
#endif
