// Sums and maxima over neighbouring threads of a block, in a fixed order.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_ALL_REDUCE_CUH
#define TENUTO_BACKENDS_CUDA_RUNTIME_ALL_REDUCE_CUH

template <typename Value, int count, typename Combine>
TN_SCALAR void reduce_lanes(Value (&values)[count], int lanes, Combine combine) {
  TN_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    if (distance >= lanes) break;
    TN_UNROLL
    for (int i = 0; i < count; i++) values[i] = combine(values[i], __shfl_xor_sync(0xffffffff, values[i], distance));
  }
}

// Gives each thread what `combine` makes of the values of its group of `threads` neighbours, which is a power of two or
// a multiple of 32. The block has one dimension and whole warps and groups, and all of it has to call this.
template <typename Value, int count, typename Combine>
TN_SCALAR void all_reduce(Value (&values)[count], int threads, Value identity, Combine combine) {
  __shared__ Value of_warps[count][32];
  reduce_lanes(values, threads, combine);
  if (threads <= 32) return;
  const int warps = threads / 32, warp = threadIdx.x / 32, first = warp - warp % warps;
  const int lanes = warps > 16 ? 32 : warps > 8 ? 16 : warps > 4 ? 8 : warps > 2 ? 4 : 2;
  const int lane = threadIdx.x & (lanes - 1);
  __syncthreads();  // an earlier call may still be reading
  TN_UNROLL
  for (int i = 0; i < count; i++) {
    if (threadIdx.x % 32 == 0) of_warps[i][warp] = values[i];
  }
  __syncthreads();
  TN_UNROLL
  for (int i = 0; i < count; i++) values[i] = lane < warps ? of_warps[i][first + lane] : identity;
  reduce_lanes(values, lanes, combine);
}

template <typename Value, int count>
TN_SCALAR void all_sums(Value (&values)[count], int threads) {
  all_reduce(values, threads, Value(0), [](Value a, Value b) { return a + b; });
}

template <typename Value>
TN_SCALAR Value all_sum(Value value, int threads) {
  Value values[] = {value};
  all_sums(values, threads);
  return values[0];
}

// It passes over NaN.
template <typename Value>
TN_SCALAR Value all_maximum(Value value, int threads) {
  Value values[] = {value};
  all_reduce(values, threads, Value(-INFINITY), [](Value a, Value b) { return fmax(a, b); });
  return values[0];
}

#endif
