// Attention in float32 that never stores its scores (Dao et al., FlashAttention). Each sum has one owner, so the
// backward pass is two kernels, which both find the weights again from the statistics.
#include "backends/cuda/attention/tiles.cuh"

TN_SCALAR int tiles_of(int lines) { return (lines + KEPT - 1) / KEPT; }

// Brings each tile of keys and values that the block's rows see into shared memory, and visits it with the pairs and
// with whether `guarded`, KEY or VALUE, has an infinity or a NaN there.
template <typename Visit>
TN_SCALAR void pass_keys(const Group &group, int first_row, float *keys, float *values, int guarded, Visit visit) {
  const int reach = group.reach_of(smaller(first_row + KEPT, group.rows) - 1);
  for (int first_key = 0; first_key < reach; first_key += PASSING) {
    const Pairs<false> pairs(group, first_row, first_key);
    if (pairs.is_hidden_from_block()) continue;
    const Fetched<Key, PASSING> next_keys(group, KEY, first_key, reach), next_values(group, VALUE, first_key, reach);
    __syncthreads();
    const bool has_bad_key = next_keys.put(keys), has_bad_value = next_values.put(values);
    const bool is_careful = __syncthreads_or(guarded == KEY ? has_bad_key : has_bad_value);
    if (!pairs.is_hidden_from_warp()) visit(pairs, is_careful);
  }
}

TN_SCALAR void attend(const Group &group, int first_row, float *shared) {
  const Arguments &call = group.call;
  float *queries = shared, *keys = queries + KEPT * PITCH, *values = keys + PASSING * PITCH;
  float *exchange = values + PASSING * PITCH, peaks[KEPT_EACH], totals[KEPT_EACH] = {};
  Sums sums = {};
  EACH(i, KEPT_EACH) peaks[i] = -INFINITY;
  Fetched<Query, KEPT>(group, QUERY, first_row, group.rows).put(queries, call.scale);
  pass_keys(group, first_row, keys, values, VALUE, [&](const Pairs<false> &pairs, bool is_careful) {
    Products scores;
    multiply(scores, queries, keys, call.width);
    pairs.apply_mask(scores);
    EACH(i, KEPT_EACH) {
      float peak = peaks[i];
      EACH(j, PASSING_EACH) peak = fmaxf(peak, scores[i][j]);
      peak = across_line(peak, [](float a, float b) { return fmaxf(a, b); });
      const float fading = power_of(peaks[i], peak);
      peaks[i] = peak, totals[i] *= fading;
      EACH(k, 4 * PACKS) sums[i][k] *= fading;
      EACH(j, PASSING_EACH) totals[i] += scores[i][j] = power_of(scores[i][j], peak);
    }
    pairs.drop(scores, pairs.survivors());
    accumulate(sums, scores, exchange, values, is_careful);
  });
  EACH(i, KEPT_EACH) {
    const int row = first_row + own_kept() + 4 * i;
    const float total = line_sum(totals[i]);
    if (row < group.rows && own_passing() == 0) group.keep_statistics(row, peaks[i], total);
    totals[i] = total == 0 ? 0 : 1 / total;
  }
  write_sums<Query>(group, RESULT, first_row, group.rows, sums, [&](int i) { return totals[i]; });
}

// ---- Backward ----

// Of a row. `expected` is the mean, by the weights, of the gradient of the weights. The scratch memory has them all.
struct __align__(16) Summary {
  float peak, factor, expected;
};

TN_SCALAR Summary *summaries_of(const Group &group) {
  return (Summary *)group.call.scratch + (int64_t)group.index * group.rows;
}

// A row that nothing depends on is as good as hidden.
TN_SCALAR Summary summarise(const Group &group, int row, const float *grad) {
  float expected = 0, size = 0;
  EACH(pack, PACKS) {
    const int column = 32 * pack + 4 * own_passing();
    if (column >= group.call.value_width || row >= group.rows) break;
    const auto result = fetch<Query>(group, RESULT, row, group.rows, column);
    EACH(k, 4) expected = fmaf(result[k], grad[column + k], expected), size += fabsf(grad[column + k]);
  }
  expected = line_sum(expected);
  if (line_sum(size) == 0) return {};
  const float log_sum = group.statistic(0, row);
  if (log_sum == INFINITY) return {group.statistic(1, row), group.statistic(2, row), expected};
  return {log_sum, 1, expected};
}

// Turns the scores into the weights that dropout leaves, and the gradient of those into that of the scores.
template <bool KEEPS_KEYS, typename SummaryOf>
TN_SCALAR void find_slopes(const Pairs<KEEPS_KEYS> &pairs, Products &weights, Products &slopes, SummaryOf summary_of) {
  const uint64_t survivors = pairs.survivors();
  pairs.apply_mask(weights);
  pairs.drop(slopes, survivors);
  EACH(r, pairs.ROWS_EACH) {
    const Summary row = summary_of(r);
    EACH(k, pairs.KEYS_EACH) {
      float &weight = pairs.of(weights, r, k), &slope = pairs.of(slopes, r, k);
      weight = weight == -INFINITY || row.factor == 0 ? 0 : power_of(weight, row.peak) * row.factor;
      slope = weight == 0 ? 0 : weight * (slope - row.expected);
    }
  }
  pairs.drop(weights, survivors);
}

// Also leaves the summaries of its rows, for the keys' pass.
TN_SCALAR void find_query_gradients(const Group &group, int first_row, float *shared) {
  const Arguments &call = group.call;
  float *queries = shared, *grads = queries + KEPT * PITCH, *keys = grads + KEPT * PITCH;
  float *values = keys + PASSING * PITCH, *exchange = values + PASSING * PITCH;
  Fetched<Query, KEPT>(group, QUERY, first_row, group.rows).put(queries, call.scale);
  Fetched<Query, KEPT>(group, GRAD, first_row, group.rows).put(grads);
  __syncthreads();
  Summary rows[KEPT_EACH];
  EACH(i, KEPT_EACH) {
    const int line = own_kept() + 4 * i, row = first_row + line;
    rows[i] = summarise(group, row, grads + line * PITCH);
    if (row < group.rows && own_passing() == 0) summaries_of(group)[row] = rows[i];
  }
  if (!call.operands[QUERY_GRAD].data) return;

  Sums sums = {};
  pass_keys(group, first_row, keys, values, KEY, [&](const Pairs<false> &pairs, bool is_careful) {
    Products weights, slopes;
    multiply(weights, queries, keys, call.width);
    multiply(slopes, grads, values, call.value_width);
    find_slopes(pairs, weights, slopes, [&](int r) { return rows[r]; });
    accumulate(sums, slopes, exchange, keys, is_careful);
  });
  write_sums<Query>(group, QUERY_GRAD, first_row, group.rows, sums, [&](int) { return call.scale; });
}

TN_SCALAR void find_key_gradients(const Group &group, int first_key, float *shared) {
  const Arguments &call = group.call;
  float *keys = shared, *values = keys + KEPT * PITCH, *queries = values + KEPT * PITCH;
  float *grads = queries + PASSING * PITCH, *exchange = grads + PASSING * PITCH;
  Summary *rows = (Summary *)(exchange + KEPT * WEIGHTS_PITCH);
  Fetched<Key, KEPT>(group, KEY, first_key, call.keys).put(keys);
  Fetched<Key, KEPT>(group, VALUE, first_key, call.keys).put(values);
  Sums key_sums = {}, value_sums = {};
  const int first_query = smaller(first_key > call.diagonal ? first_key - call.diagonal : 0, call.queries);
  for (int first_row = first_query * call.heads; first_row < group.rows; first_row += PASSING) {
    const Pairs<true> pairs(group, first_row, first_key);
    if (pairs.is_hidden_from_block()) continue;
    const Fetched<Query, PASSING> next_queries(group, QUERY, first_row, group.rows),
        next_grads(group, GRAD, first_row, group.rows);
    Summary next_row = {};
    if (threadIdx.x < smaller(PASSING, group.rows - first_row)) next_row = summaries_of(group)[first_row + threadIdx.x];
    __syncthreads();
    if (threadIdx.x < PASSING) rows[threadIdx.x] = next_row;
    const bool is_careful = __syncthreads_or(next_queries.put(queries, call.scale) | next_grads.put(grads));
    if (pairs.is_hidden_from_warp()) continue;

    Products weights, slopes;
    multiply(weights, keys, queries, call.width);
    multiply(slopes, values, grads, call.value_width);
    find_slopes(pairs, weights, slopes, [&](int r) { return rows[own_passing() + 8 * r]; });
    accumulate(value_sums, weights, exchange, grads, is_careful);
    accumulate(key_sums, slopes, exchange, queries, is_careful);
  }
  write_sums<Key>(group, KEY_GRAD, first_key, call.keys, key_sums, [](int) { return 1.0F; });
  write_sums<Key>(group, VALUE_GRAD, first_key, call.keys, value_sums, [](int) { return 1.0F; });
}

// ---- The kernels. Causal tiles differ in their work, so the longest start first. ----

#if defined(FORWARD)

extern "C" __global__ void __launch_bounds__(THREADS) tenuto_attention(const __grid_constant__ Arguments call) {
  extern __shared__ __align__(16) float shared[];
  const Group group(call, blockIdx.x % call.groups);
  attend(group, (tiles_of(group.rows) - 1 - blockIdx.x / call.groups) * KEPT, shared);
}

#elif defined(QUERY_GRADIENTS)

extern "C" __global__ void __launch_bounds__(THREADS) tenuto_attention_dq(const __grid_constant__ Arguments call) {
  extern __shared__ __align__(16) float shared[];
  const Group group(call, blockIdx.x % call.groups);
  find_query_gradients(group, (tiles_of(group.rows) - 1 - blockIdx.x / call.groups) * KEPT, shared);
}

#elif defined(KEY_GRADIENTS)

extern "C" __global__ void __launch_bounds__(THREADS) tenuto_attention_dkv(const __grid_constant__ Arguments call) {
  extern __shared__ __align__(16) float shared[];
  find_key_gradients(Group(call, blockIdx.x % call.groups), blockIdx.x / call.groups * KEPT, shared);
}

#else
#include "backends/cuda/attention/repair.cuh"
#endif
