// Plans an optimizer's step, with a thread for each parameter. It changes nothing, so that a step whose second launch
// fails has not begun. The plug-in has defined KIND, REAL, CAPACITY and GROUPS.
#include "backends/cuda/optim/plan.cuh"
#include "backends/cuda/runtime/faults.cuh"
#include "core/scalar/coefficients.h"

struct Arguments {
  const Fault *fault;
  Plan *plans;
  const uint8_t *has_overflowed;  // or null
  struct {
    int64_t *steps, group;
  } parameters[CAPACITY];
  double settings[GROUPS][TN_SETTING_COUNT];
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    tenuto_coefficients(const __grid_constant__ Arguments arguments) {
  __shared__ bool is_skipped;  // read once, since the host may clear the fault meanwhile
  const auto own = arguments.parameters[threadIdx.x];
  const int64_t taken = *own.steps;
  const bool is_raised =
      threadIdx.x == 0 && (arguments.fault->is_raised() || (arguments.has_overflowed && *arguments.has_overflowed));
  double by[TN_COEFFICIENT_COUNT];
  Plan plan;
  plan.new_steps = tn_find_coefficients((tn_optimizer_kind)KIND, arguments.settings[own.group], taken, by);
  TN_UNROLL
  for (int i = 0; i < TN_COEFFICIENT_COUNT; i++) plan.by[i] = (REAL)by[i];
  if (threadIdx.x == 0) is_skipped = is_raised;
  __syncthreads();
  plan.steps = is_skipped ? nullptr : own.steps;
  arguments.plans[threadIdx.x] = plan;
}
