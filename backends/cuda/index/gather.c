// Launches gather.cuh. Elements are moved as bytes, so a few kernels serve every dtype.
#include "backends/cuda/runtime/faults.h"
#include "backends/cuda/runtime/launch.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"
#include "core/tensor/nests.h"

enum { DENSE, TABLE, CHOOSER };
enum { WIDEST_UNIT = 16, IN_FLIGHT = 4, SMALL_DEPTH = 4 };
typedef enum __attribute__((packed)) { GATHER, WRITE, ADD, ADD_TRUTHS } action;

typedef struct {
  uint8_t action, unit_bytes, is_real, axes, depth, has_wide_index;
} description;

static void write_source(const void *described, tn_string *source) {
  static const char *const actions[] = {"GATHER", "WRITE", "ADD", "ADD_TRUTHS"};
  const description *self = described;
  tn_print_prelude(source, self->has_wide_index);
  if (self->is_real) {
    tn_print(source, "typedef %s Unit;\n", self->unit_bytes == 4 ? "float" : "double");
  } else if (self->unit_bytes == WIDEST_UNIT) {
    tn_print(source, "struct __align__(16) Unit { uint64_t low, high; };\n");
  } else {
    tn_print(source, "typedef uint%d_t Unit;\n", 8 * self->unit_bytes);
  }
  tn_print(source, "constexpr int DEPTH = %d, AXES = %d;\n#define %s\n%s", self->depth, self->axes,
           actions[self->action], tn_gather_source);
}

static int64_t step_along(const tn_tensor *tensor, int axis) {
  return tensor->layout.axes[axis].stride * tn_item_bytes(tensor->dtype);
}

// The most bytes that one aligned instruction can move, where the innermost loop is over bytes.
static int64_t widest_unit(const tn_loops *nest, const tn_tensor *table, int axes, const tn_tensor *dense) {
  int64_t alignment = WIDEST_UNIT | nest->loops[0].size | (intptr_t)tn_data(table) | (intptr_t)tn_data(dense);
  for (int axis = 0; axis < axes; axis++) alignment |= step_along(table, axis);
  for (int level = 1; level < nest->depth; level++)
    alignment |= nest->loops[level].steps[DENSE] | nest->loops[level].steps[TABLE];
  return alignment & -alignment;
}

// Makes a nest over elements one over units, and returns their size. An addition takes one real number or integer.
static int64_t choose_units(tn_loops *nest, action what, const tn_tensor *table, int axes, const tn_tensor *dense) {
  int64_t item = tn_item_bytes(table->dtype);
  tn_loop *inner = nest->loops;
  if (inner->steps[DENSE] != item || inner->steps[TABLE] != item || inner->steps[CHOOSER]) {
    tn_loops_add(nest, 1);
    tn_loops_move(nest, nest->depth - 1, 0);
  }
  *inner = (tn_loop){inner->size * item, {[DENSE] = 1, [TABLE] = 1}};
  int64_t unit = what >= ADD ? tn_item_bytes(tn_real_dtype(table->dtype)) : widest_unit(nest, table, axes, dense);
  tn_loops_block(nest, 0, unit);
  tn_loops_merge(nest);
  return unit;
}

static tensor_status move(tn_gpu *gpu, action what, const tn_tensor *table, const tn_tensor *coordinates,
                          const tn_tensor *dense) {
  struct tn_fault *fault = tn_fault_to_raise(gpu);
  if (!fault) return tn_failure();
  int axes = (int)coordinates->layout.axes[0].size;
  tn_layout chooser;
  tn_layout_without_first(&chooser, &coordinates->layout, 1);
  tn_loops nest;
  tn_list_selection(&nest, dense, table, axes, &chooser);
  int64_t unit = choose_units(&nest, what, table, axes, dense), count = tn_loops_count(&nest);
  description self = {.action = what,
                      .unit_bytes = (uint8_t)unit,
                      .is_real = what == ADD && tn_is_inexact(table->dtype),
                      .axes = (uint8_t)axes,
                      .depth = (uint8_t)tn_larger(nest.depth, count <= TN_SMALL_WORK ? SMALL_DEPTH : 1),
                      .has_wide_index = tn_needs_wide_index(&nest)};

  tn_words arguments = {6,
                        {(intptr_t)tn_data(dense), (intptr_t)tn_data(table), (intptr_t)tn_data(coordinates),
                         (intptr_t)fault, count, step_along(coordinates, 0)}};
  for (int axis = 0; axis < axes; axis++) {
    tn_add_word(&arguments, table->layout.axes[axis].size);
    tn_add_word(&arguments, step_along(table, axis));
  }
  tn_add_loops(&arguments, &nest, self.depth);
  int64_t blocks = tn_divide_up(count, (int64_t)IN_FLIGHT * TN_BLOCK_THREADS);
  return tn_launch(gpu, (tn_kernel){write_source, &self, sizeof self}, blocks, &arguments);
}

tensor_status tn_cuda_gather(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *output) {
  tn_gpu *gpu = tn_enter(tn_device(table));
  return gpu ? tn_leave(gpu, move(gpu, GATHER, table, coordinates, output)) : tn_failure();
}

tensor_status tn_cuda_scatter(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *values,
                              bool accumulates) {
  action what = !accumulates ? WRITE : table->dtype == TN_BOOL ? ADD_TRUTHS : ADD;
  tn_gpu *gpu = tn_enter(tn_device(table));
  return gpu ? tn_leave(gpu, move(gpu, what, table, coordinates, values)) : tn_failure();
}
