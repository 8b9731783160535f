// An optimizer's step, as two launches for many parameters: coefficients.cuh plans it, and update.cuh takes it.
#include <string.h>

#include "backends/cuda/optim/lists.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/faults.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"
#include "core/kernels/optim.h"

enum { WIDTH = 4, CHUNK = WIDTH * TN_BLOCK_THREADS, FEW_GROUPS = 4, GRADIENT_DEPTH = 3 };
enum { PLAN_BYTES = (TN_COEFFICIENT_COUNT + 2) * 8 };  // at most

extern const char tn_coefficients_source[], tn_update_source[];

typedef struct {
  uint8_t kind, dtype;
  uint16_t capacity;
  union {
    uint16_t groups;  // that the first kernel has room for
    uint16_t slots;   // that the second updates, with a bit for each after the parameter
  };
} description;

static void print_shared(const description *self, tn_string *source) {
  tn_print_prelude(source, true);
  tn_print(source, "#define REAL %s\nconstexpr int KIND = %d, CAPACITY = %d;\n",
           tn_type_names[tn_working_dtype(self->dtype)], self->kind, self->capacity);
}

// ---- Planning ----

static void write_coefficients(const void *described, tn_string *source) {
  const description *self = described;
  print_shared(self, source);
  tn_print(source, "constexpr int GROUPS = %d;\n%s", self->groups, tn_coefficients_source);
}

// The settings are read from the CPU's memory at each launch, so a graph sees a new learning rate.
static tensor_status plan(tn_gpu *gpu, const tn_call_list *list, description kernel, char *plans) {
  const struct tn_fault *fault = tn_fault_to_read(gpu);
  if (!fault) return tn_failure();
  int64_t words[3 + TN_LONG_LIST * (2 + TN_SETTING_COUNT)];
  words[0] = (intptr_t)fault;
  words[1] = (intptr_t)plans;
  words[2] = list->calls[0]->inputs[2] ? (intptr_t)tn_data(list->calls[0]->inputs[2]) : 0;
  int64_t (*parameters)[2] = (void *)(words + 3);
  int64_t (*settings)[TN_SETTING_COUNT] = (void *)(parameters + kernel.capacity);
  int groups = 0;
  const char *latest = NULL;
  for (int i = 0; i < list->count; i++) {
    const char *given = tn_data(list->calls[i]->inputs[1]);
    if (given != latest) memcpy(settings[groups++], latest = given, sizeof *settings);
    parameters[i][0] = (intptr_t)tn_data(list->calls[i]->outputs[TN_STEPS_OUTPUT]);
    parameters[i][1] = groups - 1;
  }
  kernel.dtype = tn_working_dtype(kernel.dtype);
  kernel.groups = groups <= FEW_GROUPS ? FEW_GROUPS : kernel.capacity;
  memset(parameters + list->count, 0, (size_t)(kernel.capacity - list->count) * sizeof *parameters);
  memset(settings + groups, 0, (size_t)(kernel.groups - groups) * sizeof *settings);
  return tn_launch_shaped(gpu, (tn_kernel){write_coefficients, &kernel, sizeof kernel},
                          (tn_launch_shape){{1}, list->count, 0}, words,
                          (size_t)((char *)(settings + kernel.groups) - (char *)words));
}

// ---- Updating ----

static void write_update(const void *described, tn_string *source) {
  static const char *const slot_names[TN_SLOT_COUNT - 1] = {"VELOCITY", "SQUARES", "EXTRA", "MASTER"};
  const description *self = described;
  const tn_dtype real = tn_working_dtype(self->dtype);
  print_shared(self, source);
  tn_print_cast(source, "to_real", self->dtype, real);
  tn_print_cast(source, "to_stored", real, self->dtype);
  tn_print(source, "typedef %s Stored;\n#define R(name) name\n#define LIBM(name) name%s\n", tn_type_names[self->dtype],
           real == TN_F32 ? "##f" : "");
  for (int i = 0; i < TN_SLOT_COUNT - 1; i++)
    tn_print(source, "#define HAS_%s %d\n", slot_names[i], self->slots >> i & 1);
  tn_print(source, "%s", tn_update_source);
}

// Parameter of update.cuh.
typedef struct {
  char *slots[TN_SLOT_COUNT], *gradient;
  int64_t count;
  uint32_t sizes[GRADIENT_DEPTH - 1];
  int32_t strides[GRADIENT_DEPTH], is_aligned;
} parameter;
_Static_assert(8 + TN_LONG_LIST * (4 + sizeof(parameter)) <= sizeof((tn_list_argument *)0)->words, "a list fits");

static bool is_laid_out_alike(const tn_fused_call *call) {
  const tn_tensor *gradient = call->inputs[0], *values = call->outputs[TN_SLOT_PARAMETER];
  return (gradient->is_row_major && values->is_row_major) || tn_same_strides(&gradient->layout, &values->layout);
}

// The gradient's strides, in the order of the parameter's elements.
static void list_gradient(const tn_fused_call *call, tn_loops *nest) {
  const tn_layout *gradient = &call->inputs[0]->layout;
  int order[TENSOR_MAX_RANK];
  tn_layout_order(&call->outputs[TN_SLOT_PARAMETER]->layout, order);
  tn_loops_start(nest, 1);
  for (int i = 0; i < gradient->rank; i++)
    *tn_loops_add(nest, gradient->axes[order[i]].size) = gradient->axes[order[i]].stride;
  tn_loops_merge(nest);
}

// Channels last and first suit each other. A large transpose is quicker copied first.
static bool suits(const tn_fused_call *call) {
  enum { NEAR = 64, SMALL = 1 << 16 };
  if (is_laid_out_alike(call)) return true;
  tn_loops nest;
  list_gradient(call, &nest);
  return nest.depth <= GRADIENT_DEPTH && !tn_needs_wide_index(&nest) &&
         (tn_loops_count(&nest) <= SMALL || tn_smaller(nest.loops->size, tn_magnitude(*nest.loops->steps)) <= NEAR);
}

static bool is_aligned(const tn_tensor *x) {
  return ((intptr_t)tn_data(x) & (WIDTH * tn_item_bytes(x->dtype) - 1)) == 0;
}

static void add_parameter(tn_list_argument *argument, const tn_fused_call *call) {
  const tn_tensor *gradient = call->inputs[0];
  parameter *item = tn_add_to_list(argument, tn_divide_up(gradient->layout.count, CHUNK));
  item->gradient = tn_data(gradient);
  item->count = gradient->layout.count;
  item->is_aligned = is_aligned(gradient);
  for (int slot = 0; slot < TN_SLOT_COUNT; slot++) {
    if (!call->outputs[slot]) continue;
    item->slots[slot] = tn_data(call->outputs[slot]);
    item->is_aligned &= is_aligned(call->outputs[slot]);
  }
  if (is_laid_out_alike(call)) return;
  tn_loops nest;
  list_gradient(call, &nest);
  while (nest.depth < GRADIENT_DEPTH) *tn_loops_add(&nest, 1) = 0;
  for (int i = 0; i < GRADIENT_DEPTH; i++) item->strides[i] = (int32_t)*nest.loops[i].steps;
  for (int i = 0; i < GRADIENT_DEPTH - 1; i++) item->sizes[i] = (uint32_t)nest.loops[i].size;
}

static int slots_of(const tn_fused_call *call) {
  int slots = 0;
  for (int slot = 1; slot < TN_SLOT_COUNT; slot++) slots |= (call->outputs[slot] != NULL) << (slot - 1);
  return slots;
}

static tensor_status update(tn_gpu *gpu, const tn_call_list *list, description kernel, char *plans) {
  tn_list_argument argument;
  *(char **)tn_start_list(&argument, sizeof plans, sizeof(parameter), list->count) = plans;
  for (int i = 0; i < list->count; i++) add_parameter(&argument, list->calls[i]);
  kernel.slots = (uint16_t)slots_of(list->calls[0]);
  return tn_launch_list(gpu, (tn_kernel){write_update, &kernel, sizeof kernel}, &argument);
}

static tensor_status run_list(tn_gpu *gpu, const tn_call_list *list) {
  const description kernel = {.kind = (uint8_t)*(const tn_optimizer_kind *)list->calls[0]->settings,
                              .dtype = list->calls[0]->inputs[0]->dtype,
                              .capacity = (uint16_t)tn_capacity_for(list->count)};
  const size_t bytes = (size_t)list->count * PLAN_BYTES;
  char *plans = tn_take_block(gpu, bytes);
  if (!plans) return tn_failure();
  const tensor_status status = plan(gpu, list, kernel, plans) ?: update(gpu, list, kernel, plans);
  tn_return_block(gpu, plans, bytes);
  return status;
}

static int form_of(const tn_fused_call *call) { return call->inputs[0]->dtype << (TN_SLOT_COUNT - 1) | slots_of(call); }

static tensor_status run(tn_gpu *gpu, const tn_fused_call *batch) {
  return tn_run_lists(gpu, batch, form_of, run_list);
}

const tn_cuda_kernel tn_cuda_update = {suits, run};
