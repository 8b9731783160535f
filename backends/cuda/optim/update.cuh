// An optimizer's step for one parameter. The plug-in has defined Stored, the type of the parameter and its gradient,
// with to_real and to_stored; what the scalar step needs; and KIND, WIDTH and HAS_ for each slot.
#include "core/scalar/optimizer.inc"

struct Arguments {
  Stored *parameter;
  REAL *velocity, *squares, *extra, *master;
  const Stored *gradient;
  int64_t count, packs;  // the elements after the packs go one by one
  REAL by[TN_COEFFICIENT_COUNT];
};

template <int width>
TN_SCALAR void update(const Arguments &arguments, Index at) {
  typedef Pack<Stored, width> Stores;
  typedef Pack<REAL, width> Reals;
  Stores parameter = *(Stores *)(arguments.parameter + at), gradient = *(const Stores *)(arguments.gradient + at);
  Reals m, v, extra, master;
  if (HAS_VELOCITY) m = *(Reals *)(arguments.velocity + at);
  if (HAS_SQUARES) v = *(Reals *)(arguments.squares + at);
  if (HAS_EXTRA) extra = *(Reals *)(arguments.extra + at);
  if (HAS_MASTER) master = *(Reals *)(arguments.master + at);
  TN_UNROLL
  for (int i = 0; i < width; i++) {
    REAL theta = to_real(parameter.items[i]);
    if (HAS_MASTER && to_stored(master.items[i]) == parameter.items[i]) theta = master.items[i];
    theta = R(optimizer_step)((tn_optimizer_kind)KIND, HAS_VELOCITY, HAS_EXTRA, arguments.by, theta,
                              to_real(gradient.items[i]), m.items, v.items, extra.items, i);
    parameter.items[i] = to_stored(theta);
    master.items[i] = theta;
  }
  *(Stores *)(arguments.parameter + at) = parameter;
  if (HAS_VELOCITY) *(Reals *)(arguments.velocity + at) = m;
  if (HAS_SQUARES) *(Reals *)(arguments.squares + at) = v;
  if (HAS_EXTRA) *(Reals *)(arguments.extra + at) = extra;
  if (HAS_MASTER) *(Reals *)(arguments.master + at) = master;
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_update(const Arguments arguments) {
  const Index first = (Index)blockIdx.x * BLOCK_THREADS + threadIdx.x, stride = (Index)gridDim.x * BLOCK_THREADS;
  for (Index pack = first; pack < arguments.packs; pack += stride) update<WIDTH>(arguments, pack * WIDTH);
  for (Index at = arguments.packs * WIDTH + first; at < arguments.count; at += stride) update<1>(arguments, at);
}
