// An optimizer's step for many parameters. The plug-in has defined Stored, the type of a parameter and its gradient,
// with to_real and to_stored; what the scalar step needs; and KIND, CAPACITY and HAS_ for each slot.
#include "backends/cuda/optim/lists.cuh"
#include "backends/cuda/optim/plan.cuh"
#include "core/scalar/optimizer.inc"

enum { WIDTH = 4, CHUNK = WIDTH * BLOCK_THREADS };

struct Parameter {
  Stored *values;
  REAL *velocity, *squares, *extra, *master;
  const Stored *gradient;
  int64_t count;
  // Of a gradient that is laid out otherwise: three loops in the parameter's order. Or else the first size is 0.
  uint32_t sizes[2];
  int32_t strides[3];
  int32_t is_aligned;

  TN_SCALAR Stored gradient_at(uint32_t i) const {
    const uint32_t middle = i / sizes[0], outer = middle / sizes[1];
    return gradient[(int)(i - middle * sizes[0]) * strides[0] + (int)(middle - outer * sizes[1]) * strides[1] +
                    (int)outer * strides[2]];
  }
};

struct Arguments {
  const Plan *plans;
  List<Parameter> list;
};

template <int width>
TN_SCALAR void update(const Parameter &own, const Plan &plan, int64_t at) {
  typedef Pack<Stored, width> Stores;
  typedef Pack<REAL, width> Reals;
  Stores values = *(Stores *)(own.values + at), gradient;
  Reals m, v, extra, master;
  if (HAS_VELOCITY) m = *(Reals *)(own.velocity + at);
  if (HAS_SQUARES) v = *(Reals *)(own.squares + at);
  if (HAS_EXTRA) extra = *(Reals *)(own.extra + at);
  if (HAS_MASTER) master = *(Reals *)(own.master + at);
  if (own.sizes[0]) {
    TN_UNROLL
    for (int i = 0; i < width; i++) gradient.items[i] = own.gradient_at((uint32_t)at + i);
  } else {
    gradient = *(const Stores *)(own.gradient + at);
  }
  if (!plan.steps) return;  // only now, so that the loads do not wait for the plan's
  TN_UNROLL
  for (int i = 0; i < width; i++) {
    REAL theta = to_real(values.items[i]);
    if (HAS_MASTER && to_stored(master.items[i]) == values.items[i]) theta = master.items[i];
    theta = R(optimizer_step)((tn_optimizer_kind)KIND, HAS_VELOCITY, HAS_EXTRA, plan.by, theta,
                              to_real(gradient.items[i]), m.items, v.items, extra.items, i);
    values.items[i] = to_stored(theta);
    master.items[i] = theta;
  }
  *(Stores *)(own.values + at) = values;
  if (HAS_VELOCITY) *(Reals *)(own.velocity + at) = m;
  if (HAS_SQUARES) *(Reals *)(own.squares + at) = v;
  if (HAS_EXTRA) *(Reals *)(own.extra + at) = extra;
  if (HAS_MASTER) *(Reals *)(own.master + at) = master;
  if (at == 0) *plan.steps = plan.new_steps;
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_update(const __grid_constant__ Arguments arguments) {
  const int item = arguments.list.own_item();
  const Parameter &own = arguments.list.items[item];
  const Plan plan = arguments.plans[item];
  const int64_t start = arguments.list.own_chunk(item) * CHUNK, end = smaller<int64_t>(start + CHUNK, own.count);
  // The elements after the last whole pack go one by one.
  const int packed = own.is_aligned ? (int)(end - start) & -WIDTH : 0;
  if ((int)threadIdx.x * WIDTH < packed) update<WIDTH>(own, plan, start + threadIdx.x * WIDTH);
  for (int64_t at = start + packed + threadIdx.x; at < end; at += BLOCK_THREADS) update<1>(own, plan, at);
}
