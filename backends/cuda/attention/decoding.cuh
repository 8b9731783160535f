// Attention for a few rows, at the speed at which keys and values can be read. A block has ROWS rows, and every so many
// of the chunks of keys, so that the filled part of a masked cache is shared too. LANES neighbours make a team, which
// reads a key as one pack each.
#include "backends/cuda/attention/groups.cuh"
#include "backends/cuda/runtime/all_reduce.cuh"

constexpr int WIDTH = LANES * PACK, TEAMS = THREADS / LANES, CHUNK = TEAMS * DEPTH;

// What some keys have given a row: the sums of values times exp(score - peak), and the total of those factors.
struct __align__(16) Part {
  float sums[WIDTH], peak, total;
};

// For each task that several blocks share, how many have finished. The last to do so makes it 0 again.
__device__ unsigned arrivals[MAX_SHARED_TASKS] = {};

// Merges parts of ROWS rows each. `keep` gets a row and a column, the peak and the total, and four sums.
template <typename Keep>
TN_SCALAR void merge(const Part *parts, int count, Keep keep) {
  for (int item = threadIdx.x; item < ROWS * WIDTH / 4; item += THREADS) {
    const int row = item / (WIDTH / 4), column = item % (WIDTH / 4) * 4;
    float peak = -INFINITY, total = 0, sums[4] = {};
    _Pragma("unroll 8") for (int i = 0; i < count; i++) {
      const Part &part = parts[i * ROWS + row];
      const Four terms = load<4>(part.sums + column);
      const float higher = fmaxf(peak, part.peak);
      const float fading = power_of(peak, higher), factor = power_of(part.peak, higher);
      peak = higher, total = fmaf(part.total, factor, total * fading);
      EACH(k, 4) sums[k] = fmaf(terms[k], factor, sums[k] * fading);
    }
    keep(row, column, peak, total, sums);
  }
}

TN_SCALAR void attend(const Group &group, int first_row, Part *parts) {
  const Arguments &call = group.call;
  const int team = threadIdx.x / LANES, column = threadIdx.x % LANES * PACK;
  const Mask *masks[ROWS];
  int reaches[ROWS];
  float queries[ROWS][PACK], sums[ROWS][PACK] = {}, peaks[ROWS], totals[ROWS] = {};
  EACH(r, ROWS) {
    const int row = smaller(first_row + r, group.rows - 1);
    const Query *query = group.line<Query>(QUERY, row);
    masks[r] = group.line<Mask>(MASK, row), reaches[r] = group.reach_of(row), peaks[r] = -INFINITY;
    EACH(k, PACK) {
      queries[r][k] = column < call.width ? widen(query[(column + k) * group.column_stride(QUERY)]) * call.scale : 0;
    }
  }
  const Key *first_key = group.line<Key>(KEY, 0) + column, *first_value = group.line<Key>(VALUE, 0) + column;
  for (int first = blockIdx.y * CHUNK; first < reaches[ROWS - 1]; first += gridDim.y * CHUNK) {
    float scores[DEPTH][ROWS], products[DEPTH * ROWS];
    Floats<Key, PACK> keys[DEPTH], values[DEPTH];
    bool is_any_seen = false;
    EACH(d, DEPTH) EACH(r, ROWS) {
      const int key = first + d * TEAMS + team;
      scores[d][r] = key >= reaches[r] ? -INFINITY
                     : HAS_MASK        ? addend_of(masks[r][key * group.column_stride(MASK)])
                                       : 0;
    }
    EACH(d, DEPTH) {
      const int key = first + d * TEAMS + team;
      bool is_seen = false;
      EACH(r, ROWS) is_seen |= scores[d][r] != -INFINITY;
      keys[d] = load<PACK>(first_key + key * call.operands[KEY].strides[TOKENS], is_seen && column < call.width);
      values[d] =
          load<PACK>(first_value + key * call.operands[VALUE].strides[TOKENS], is_seen && column < call.value_width);
      is_any_seen |= is_seen;
    }
    if (HAS_MASK && !__any_sync(WHOLE_WARP, is_any_seen)) continue;

    EACH(d, DEPTH) EACH(r, ROWS) {
      float &product = products[d * ROWS + r] = 0;
      EACH(k, PACK) product = fmaf(queries[r][k], keys[d][k], product);
    }
    reduce_lanes(products, LANES, [](float a, float b) { return a + b; });
    EACH(r, ROWS) {
      float peak = peaks[r];
      EACH(d, DEPTH) {
        if (scores[d][r] != -INFINITY) scores[d][r] += products[d * ROWS + r];
        peak = fmaxf(peak, scores[d][r]);
      }
      const float fading = power_of(peaks[r], peak);
      peaks[r] = peak, totals[r] *= fading;
      EACH(k, PACK) sums[r][k] *= fading;
      EACH(d, DEPTH) {
        const float power = power_of(scores[d][r], peak);
        totals[r] += power;
        EACH(k, PACK) {
          if (power != 0) sums[r][k] = fmaf(power, values[d][k], sums[r][k]);
        }
      }
    }
  }
  EACH(r, ROWS) {
    Part &part = parts[team * ROWS + r];
    store<PACK>(part.sums + column, [&](int k) { return sums[r][k]; });
    if (column == 0) part.peak = peaks[r], part.total = totals[r];
  }
}

// The grid has tasks along x, and the blocks that share one along y.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    tenuto_decoding(const __grid_constant__ Arguments call) {
  __shared__ Part of_teams[TEAMS * ROWS];
  const int strips = (call.queries * call.heads + ROWS - 1) / ROWS, first_row = blockIdx.x % strips * ROWS;
  const Group group(call, blockIdx.x / strips);
  auto finish = [&](int r, int column, float peak, float total, const float *sums) {
    const int row = first_row + r;
    if (row >= group.rows || column >= call.value_width) return;
    Query *result = group.line<Query>(RESULT, row);
    EACH(k, 4) narrow(total == 0 ? 0 : sums[k] / total, result[(column + k) * group.column_stride(RESULT)]);
    if (column == 0) group.keep_statistics(row, peak, total);
  };
  attend(group, first_row, of_teams);
  __syncthreads();
  if (gridDim.y == 1) return merge(of_teams, TEAMS, finish);

  Part *of_blocks = (Part *)call.scratch + (int64_t)blockIdx.x * gridDim.y * ROWS;
  merge(of_teams, TEAMS, [&](int r, int column, float peak, float total, const float *sums) {
    Part &part = of_blocks[blockIdx.y * ROWS + r];
    store<4>(part.sums + column, [&](int k) { return sums[k]; });
    if (column == 0) part.peak = peak, part.total = total;
  });
  __threadfence();
  __syncthreads();
  if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(arrivals + blockIdx.x, gridDim.y - 1) == gridDim.y - 1)) return;
  __threadfence();
  merge(of_blocks, gridDim.y, finish);
}
