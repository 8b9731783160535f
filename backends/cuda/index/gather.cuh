// Gather and scatter. The plug-in has defined:
//   DEPTH, AXES, and one of GATHER, WRITE, ADD and ADD_TRUTHS
//   Unit, what a thread moves at once: an element, a part of one, or several in a row
#include "backends/cuda/runtime/faults.cuh"

enum { DENSE, TABLE, CHOOSER, IN_FLIGHT = 4 };

struct Arguments {
  char *starts[3];
  Fault *fault;
  int64_t count, coordinate_step;
  struct {
    int64_t size, step;
  } axes[AXES];
  Loops<DEPTH, 3> nest;
};

#if defined(ADD_TRUTHS)
TN_SCALAR void put(Unit *target, Unit value) {
  if (value) *target = 1;
}
#elif defined(ADD)
template <typename Number>
TN_SCALAR void put(Number *target, Number value) {
  if constexpr (sizeof value >= 4) {
    atomicAdd(target, value);
  } else {
    // Atomics take whole words. The carry is kept out of the neighbours.
    int within = (int)((uint64_t)target % 4);
    uint32_t *word = (uint32_t *)((char *)target - within), mask = (uint32_t)(Number)~0U << 8 * within;
    uint32_t added = (uint32_t)value << 8 * within, seen = *word, assumed;
    do {
      assumed = seen;
      seen = atomicCAS(word, assumed, (assumed & ~mask) | ((assumed + added) & mask));
    } while (seen != assumed);
  }
}
#else
TN_SCALAR void put(Unit *target, Unit value) { *target = value; }
#endif

// Positions, and then units, are loaded with no branch between them: one that is skipped loads some other instead.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_gather(const Arguments arguments) {
  constexpr int PER_BLOCK = IN_FLIGHT * BLOCK_THREADS;
  Index count = (Index)arguments.count, stride = (Index)gridDim.x * PER_BLOCK;
  for (Index first = (Index)blockIdx.x * PER_BLOCK + (Index)threadIdx.x; first < count; first += stride) {
    Unit *targets[IN_FLIGHT], units[IN_FLIGHT];
    int64_t bad_position = 0, bad_size = 0;
    TN_UNROLL
    for (int turn = 0; turn < IN_FLIGHT; turn++) {
      Index own = first + turn * BLOCK_THREADS, offsets[3] = {};
      bool is_wanted = own < count, is_found = true;
      arguments.nest.add_offsets(is_wanted ? own : first, offsets);
      char *dense = arguments.starts[DENSE] + offsets[DENSE], *chosen = arguments.starts[TABLE] + offsets[TABLE];
      TN_UNROLL
      for (int axis = 0; axis < AXES; axis++) {
        int64_t given =
            *(const int64_t *)(arguments.starts[CHOOSER] + offsets[CHOOSER] + axis * arguments.coordinate_step);
        int64_t size = arguments.axes[axis].size, position = given + (given < 0 ? size : 0);
        bool is_inside = (uint64_t)position < (uint64_t)size;
        chosen += (is_inside ? position : 0) * arguments.axes[axis].step;
        bad_position = is_inside ? bad_position : given;
        bad_size = is_inside ? bad_size : size;
        is_found &= is_inside;
      }
#ifdef GATHER
      const Unit loaded = *(const Unit *)chosen;
      units[turn] = is_found ? loaded : Unit{};
      targets[turn] = is_wanted ? (Unit *)dense : nullptr;
#else
      units[turn] = *(const Unit *)dense;
      targets[turn] = is_wanted && is_found ? (Unit *)chosen : nullptr;
#endif
    }
    TN_UNROLL
    for (int turn = 0; turn < IN_FLIGHT; turn++) {
      if (targets[turn]) put(targets[turn], units[turn]);
    }
    if (bad_size) arguments.fault->raise(bad_position, bad_size);
  }
}
