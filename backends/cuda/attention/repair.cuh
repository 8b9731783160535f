// cuDNN multiplies what is hidden by a weight of 0, which spreads an infinity or a NaN, and its statistics cannot
// describe a row whose every score is hidden or huge. These kernels follow it. They read the few elements that would
// show any of that, and do the spoiled part again.

// For the threads that are `first` among `threads`.
template <typename Element>
TN_SCALAR bool is_spoiled(const Group &group, int operand, int line, int first, int threads) {
  const Element *start = group.line<Element>(operand, line);
  bool is_found = false;
  for (int i = first; i < width_of(group, operand); i += threads) is_found |= !is_finite(widen(start[i]));
  return is_found;
}

#if defined(FORWARD_REPAIR)

// A value that spoils a row's column spoils that of the later rows too, since they meet at least the same keys. A mask
// may also spoil the weights of a single row, and so all its columns.
TN_SCALAR bool needs_repair(const Group &group, int first_row, int lane, int lanes) {
  const int end = smaller(first_row + KEPT, group.rows);
  bool is_found = is_spoiled<Query>(group, RESULT, end - 1, lane, lanes);
  _Pragma("unroll 8") for (int row = first_row + lane; HAS_MASK && row < end; row += lanes) {
    is_found |=
        !(fabsf(group.statistic(0, row)) <= LARGEST_LOG_SUM) | !is_finite(widen(*group.line<Query>(RESULT, row)));
  }
  return is_found;
}

// A block looks at several tiles at once.
extern "C" __global__ void __launch_bounds__(THREADS) tenuto_attention_repair(const __grid_constant__ Arguments call) {
  extern __shared__ __align__(16) float shared[];
  constexpr int LANES = 16, AT_ONCE = THREADS / LANES;
  const int tiles = call.groups * tiles_of(call.queries * call.heads), own = threadIdx.x / LANES;
  for (int first = blockIdx.x; first < tiles; first += AT_ONCE * gridDim.x) {
    int tile = first + own * gridDim.x;
    const bool is_found = tile < tiles && needs_repair(Group(call, tile % call.groups), tile / call.groups * KEPT,
                                                       threadIdx.x % LANES, LANES);
    if (!__syncthreads_or(is_found)) continue;
    for (int i = 0; i < AT_ONCE; i++) {
      tile = first + i * gridDim.x;
      if (!__syncthreads_or(is_found && i == own)) continue;
      attend(Group(call, tile % call.groups), tile / call.groups * KEPT, shared);
    }
  }
}

#else

TN_SCALAR bool has_gradient(const Group &group, int row) {
  const Query *grad = group.line<Query>(GRAD, row);
  bool is_found = false;
  for (int i = 0; i < group.call.value_width; i++) is_found |= widen(grad[i * group.column_stride(GRAD)]) != 0;
  return is_found;
}

// The last row meets every key and value, and the first key every row. cuDNN takes a row whose statistics lie apart to
// have no weights. A block has a whole group, since the others could not wait for its verdict.
extern "C" __global__ void __launch_bounds__(THREADS)
    tenuto_attention_grad_repair(const __grid_constant__ Arguments call) {
  extern __shared__ __align__(16) float shared[];
  const Group group(call, blockIdx.x);
  bool is_found = is_spoiled<Query>(group, QUERY_GRAD, group.rows - 1, threadIdx.x, THREADS) |
                  is_spoiled<Key>(group, KEY_GRAD, 0, threadIdx.x, THREADS);
  for (int row = threadIdx.x; HAS_MASK && row < group.rows; row += THREADS) {
    if (group.statistic(0, row) == INFINITY && group.statistic(2, row) != 0) is_found |= has_gradient(group, row);
  }
  if (!__syncthreads_or(is_found)) return;
  for (int row = 0; row < group.rows; row += KEPT) {
    find_query_gradients(group, row, shared);
    __syncthreads();
  }
  for (int key = 0; key < call.keys; key += KEPT) {
    find_key_gradients(group, key, shared);
    __syncthreads();
  }
}

#endif
