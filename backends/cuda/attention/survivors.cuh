// Stores attention's dropout for cuDNN: 1 or 0 for each weight, as [groups, heads, queries, keys in whole packs]. A
// thread has a pack of keys for a few queries.
#include "backends/cuda/attention/groups.cuh"

extern "C" __global__ void tenuto_attention_dropout(const __grid_constant__ Arguments call) {
  const unsigned packs = (call.keys + PACK - 1) / PACK, strips = (call.queries + STRIP - 1) / STRIP;
  const unsigned item = blockIdx.x * blockDim.x + threadIdx.x, head = item / packs / strips;
  if (head >= call.groups * call.heads) return;
  const int first_key = item % packs * PACK, first_query = item / packs % strips * STRIP;
  const Group group(call, head / call.heads);
  const uint32_t *seeds = group.line<uint32_t>(SEEDS, head % call.heads);
  uint32_t of_keys[PACK], of_queries[STRIP];
  EACH(k, PACK) of_keys[k] = group.key_seed(seeds, first_key + k);
  EACH(i, STRIP) of_queries[i] = seeds[smaller(first_query + i, call.queries - 1) * group.column_stride(SEEDS)];
  EACH(i, STRIP) {
    if (first_query + i >= call.queries) return;
    Query *row = (Query *)call.scratch + ((int64_t)head * call.queries + first_query + i) * packs * PACK;
    store<PACK>(row + first_key, [&](int k) { return group.survives(of_queries[i] + of_keys[k]) ? 1.0F : 0.0F; });
  }
}
