// Stages on rows that stay in registers. The plug-in has defined:
//   DEPTH, OPERANDS and CONSTANT_WORDS
//   THREADS for each row, each of which has PACKS packs of WIDTH elements, and BLOCK threads in all
//   STAGES, a sequence of the statements below
#include "backends/cuda/map/packs.cuh"
#include "backends/cuda/reduce/combine.cuh"
#include "backends/cuda/runtime/all_reduce.cuh"

struct Arguments {
  char *starts[OPERANDS];
  int64_t column_steps[OPERANDS];
  int64_t rows, packs;  // in a row
  int64_t constants[CONSTANT_WORDS];
  Loops<DEPTH, OPERANDS> nest;
};

// A thread's share of a row.
template <typename Item>
struct Elements {
  Pack<Item, WIDTH> packs[PACKS];
  TN_SCALAR Item at(int pack, int lane) const { return packs[pack].items[lane]; }
};

// What is the same all along a row.
template <typename Item>
struct Single {
  Item item;
  TN_SCALAR Item at(int, int) const { return item; }
};

// A thread beyond the last row, or the last pack, repeats that one and stores nothing.
struct Row {
  const Arguments &arguments;
  int member;
  bool is_inside;
  Index offsets[OPERANDS];

  TN_SCALAR bool has(int pack) const { return pack < PACKS - 1 || pack * THREADS + member < (int)arguments.packs; }

  TN_SCALAR char *address(int operand, int pack) const {
    int own = has(pack) ? pack * THREADS + member : (int)arguments.packs - 1;
    return arguments.starts[operand] + (offsets[operand] + own * WIDTH * (Index)arguments.column_steps[operand]);
  }

  template <typename Item, Access access>
  TN_SCALAR auto load(int operand) const {
    if constexpr (access == REPEATED) {
      return Single<Item>{*(const Item *)(arguments.starts[operand] + offsets[operand])};
    } else {
      Elements<Item> loaded;
      TN_UNROLL
      for (int pack = 0; pack < PACKS; pack++) {
        loaded.packs[pack] =
            load_pack<Item, WIDTH, access>(address(operand, pack), (Index)arguments.column_steps[operand]);
      }
      return loaded;
    }
  }

  template <Access access, typename Item>
  TN_SCALAR void store(int operand, const Elements<Item> &values) const {
    TN_UNROLL
    for (int pack = 0; pack < PACKS; pack++) {
      if (!is_inside || !has(pack)) continue;
      store_pack<access>(address(operand, pack), values.packs[pack], (Index)arguments.column_steps[operand]);
    }
  }

  template <Access, typename Item>
  TN_SCALAR void store(int operand, const Single<Item> &value) const {
    if (is_inside && member == 0) *(Item *)(arguments.starts[operand] + offsets[operand]) = value.item;
  }

  template <typename Combine, typename Working>
  TN_SCALAR Working reduce(Elements<Working> &terms) const {
    Working of_packs[PACKS];
    TN_UNROLL
    for (int pack = 0; pack < PACKS; pack++) {
      of_packs[pack] = unless_outside<Combine>(pairwise(terms.packs[pack].items, Combine()), has(pack));
    }
    Working total[] = {pairwise(of_packs, Combine())};
    all_reduce(total, THREADS, total[0], [](Working a, Working b) { return Combine()(a, b); });
    return total[0];
  }
};

// The last argument of three of these is an expression of other values `.at(pack, lane)`.
#define LOAD(name, operand, Item, access) const auto name = row.load<Item, access>(operand);
#define STORE(name, operand, access) row.store<access>(operand, name);
#define FOR_ELEMENTS(name, Item, ...)             \
  Elements<Item> name;                            \
  TN_UNROLL                                       \
  for (int pack = 0; pack < PACKS; pack++) {      \
    TN_UNROLL                                     \
    for (int lane = 0; lane < WIDTH; lane++) {    \
      name.packs[pack].items[lane] = __VA_ARGS__; \
    }                                             \
  }
#define FOR_ROWS(name, Item, ...) \
  Single<Item> name;              \
  {                               \
    const int pack = 0, lane = 0; \
    name.item = __VA_ARGS__;      \
  }
#define REDUCE(name, Item, Combine, Working, to_output, ...) \
  FOR_ELEMENTS(name##_terms, Working, __VA_ARGS__)           \
  const Single<Item> name = {to_output(row.reduce<Combine>(name##_terms))};

extern "C" __global__ void __launch_bounds__(BLOCK) tenuto_stages(const Arguments arguments) {
  Index own = (Index)blockIdx.x * (BLOCK / THREADS) + (Index)(threadIdx.x / THREADS), rows = (Index)arguments.rows;
  Row row = {arguments, (int)(threadIdx.x % THREADS), own < rows, {}};
  arguments.nest.add_offsets(smaller(own, rows - 1), row.offsets);
  STAGES
}
