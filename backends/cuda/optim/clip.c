// Launches clip.cuh for many gradients at once.
#include <math.h>

#include "backends/cuda/optim/lists.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"
#include "core/kernels/optim.h"

enum { CHUNK_BYTES = 4 * 16 * TN_BLOCK_THREADS, MOST_THREADS = 1024 };
typedef enum __attribute__((packed)) { SUMS, TOTALS, SCALES, CLAMPS, ZEROS } action;

extern const char tn_clip_source[];

typedef struct {
  uint8_t action, dtype, has_unit;
  int8_t power;
  uint16_t capacity;
} description;

static void write_source(const void *described, tn_string *source) {
  static const char *const actions[] = {"SUMS", "TOTALS", "SCALES", "CLAMPS", "ZEROS"};
  const description *self = described;
  tn_print_prelude(source, true);
  if (self->action <= TOTALS) tn_print(source, "#define POWER %d\n#define HAS_UNIT %d\n", self->power, self->has_unit);
  tn_print(source, "#define ELEMENT %s\n#define %s\nconstexpr int CAPACITY = %d;\n%s", tn_suffixes[self->dtype],
           actions[self->action], self->capacity, tn_clip_source);
}

// The start of Arguments of clip.cuh, and its Gradient.
typedef struct {
  const char *scalar;
  double number;
  char *partials;
} head;

typedef struct {
  char *values;
  int64_t count;
} gradient;

static const tn_tensor *gradient_of(const tn_fused_call *call) {
  return call->id == TN_FUSED_CLIP ? call->outputs[0] : call->inputs[0];
}

static const tn_tensor *scalar_of(const tn_fused_call *call) { return call->inputs[call->id != TN_FUSED_CLIP]; }

static bool suits(const tn_fused_call *call) {
  const tn_tensor *x = gradient_of(call), *factor = call->id == TN_FUSED_CLIP ? scalar_of(call) : NULL;
  return tn_is_dense(x) && (!factor || factor->dtype == tn_working_dtype(x->dtype));
}

static tensor_status sum_powers(tn_gpu *gpu, description kernel, tn_list_argument *argument, head *start,
                                const tn_tensor *total) {
  const size_t bytes = (size_t)argument->blocks * sizeof(double);
  if (!(start->partials = tn_take_block(gpu, bytes))) return tn_failure();
  kernel.has_unit = start->scalar != NULL;
  kernel.power = (int8_t)(start->number == 1 || start->number == 2 ? start->number : isinf(start->number) ? -1 : 0);
  const description totals = {TOTALS, TN_F64, false, (int8_t)(kernel.power < 0 ? -1 : 1), 1};
  const int64_t words[] = {(intptr_t)start->partials, argument->blocks, (intptr_t)tn_data(total)};
  const int threads = (int)tn_larger(TN_WARP, tn_power_of_two_for(argument->blocks, MOST_THREADS));
  const tensor_status status = tn_launch_list(gpu, (tn_kernel){write_source, &kernel, sizeof kernel}, argument)
                                   ?: tn_launch_shaped(gpu, (tn_kernel){write_source, &totals, sizeof totals},
                                                       (tn_launch_shape){{1}, threads, 0}, words, sizeof words);
  tn_return_block(gpu, start->partials, bytes);
  return status;
}

static tensor_status run_list(tn_gpu *gpu, const tn_call_list *list) {
  const tn_fused_call *first = list->calls[0];
  const tn_dtype dtype = gradient_of(first)->dtype;
  tn_list_argument argument;
  head *start = tn_start_list(&argument, sizeof(head), sizeof(gradient), list->count);
  if (scalar_of(first)) start->scalar = tn_data(scalar_of(first));
  if (first->settings_bytes) start->number = *(const double *)first->settings;
  for (int i = 0; i < list->count; i++) {
    const tn_tensor *x = gradient_of(list->calls[i]);
    gradient *item = tn_add_to_list(&argument, tn_divide_up(x->layout.count * tn_item_bytes(dtype), CHUNK_BYTES));
    *item = (gradient){tn_data(x), x->layout.count};
  }
  description kernel = {.action = SUMS, .dtype = dtype, .capacity = (uint16_t)argument.capacity};
  if (first->id == TN_FUSED_POWER_SUM) return sum_powers(gpu, kernel, &argument, start, first->outputs[0]);
  kernel.action = start->scalar ? SCALES : first->settings_bytes ? CLAMPS : ZEROS;
  return tn_launch_list(gpu, (tn_kernel){write_source, &kernel, sizeof kernel}, &argument);
}

static int form_of(const tn_fused_call *call) { return gradient_of(call)->dtype; }

static tensor_status run(tn_gpu *gpu, const tn_fused_call *batch) {
  return tn_run_lists(gpu, batch, form_of, run_list);
}

const tn_cuda_kernel tn_cuda_clip = {suits, run};
