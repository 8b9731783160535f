#ifndef TENUTO_BACKENDS_CUDA_INDEX_PREFIX_SUM_CUH
#define TENUTO_BACKENDS_CUDA_INDEX_PREFIX_SUM_CUH

template <typename Count>
struct Sums {
  Count before, all;
};

// Of the counts of a block's threads, all of which have to call it. A barrier has to come between two calls.
template <typename Count>
TN_SCALAR Sums<Count> prefix_sum(Count own) {
  __shared__ Count of_warps[BLOCK_THREADS / 32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  Count so_far = own;
  TN_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    const Count earlier = __shfl_up_sync(0xffffffff, so_far, distance);
    so_far += lane >= distance ? earlier : 0;
  }
  if (lane == 31) of_warps[warp] = so_far;
  __syncthreads();
  Sums<Count> sums = {so_far - own, 0};
  TN_UNROLL
  for (int i = 0; i < BLOCK_THREADS / 32; i++) {
    sums.before += i < warp ? of_warps[i] : 0;
    sums.all += of_warps[i];
  }
  return sums;
}

#endif
