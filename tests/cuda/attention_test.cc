// Attention on each of a GPU's paths, against the CPU. Half floats with over four million products go to cuDNN.
#include "tests/cuda/attention_trial.h"

namespace {

using CudaAttention = TensorTest;
using Trial = AttentionTrial;

TEST_F(CudaAttention, TilesFollowTheDiagonal) {
  for (const char *alignment : {static_cast<const char *>(nullptr), "upper_left", "lower_right"}) {
    for (auto [queries, keys] : {std::pair{70, 140}, {75, 40}}) {
      Trial trial(TENSOR_F32, {1, 2, queries, 8}, 1, keys, 12);
      trial.causal_alignment = alignment;
      trial.lay_out = Trial::tokens_first;
      EXPECT_TRUE(trial.matches_cpu()) << queries;
    }
  }
}

TEST_F(CudaAttention, TilesTakeAnyLayoutAndDropWhatTheCpuDrops) {
  Trial trial(TENSOR_F32, {2, 2, 19, 37}, 1, 70, 5);
  trial.key = tensor_astype(trial.key, TENSOR_F16);
  trial.value = tensor_astype(trial.value, TENSOR_F16);
  trial.mask = tensor_astype(tensor_randn(DIMS(2, 1, 19, 70), TENSOR_F32, TENSOR_CPU), TENSOR_BF16);
  trial.lay_out = Trial::scattered;
  trial.dropout = 0.25;
  for (const std::vector<int> &wanted : {std::vector{0, 1, 2}, {0}, {2}}) {
    trial.wanted = wanted;
    EXPECT_TRUE(trial.matches_cpu()) << wanted.size();
  }
}

TEST_F(CudaAttention, AxesOfTheBatchNeedNotMerge) {
  Trial trial(TENSOR_F32, {6, 1, 33, 4}, 1, 9);
  for (tensor_t **each : {&trial.query, &trial.key, &trial.value, &trial.grad}) {
    *each = tensor_reshape(*each, DIMS(2, 3, 1, -1, 4));
  }
  trial.mask = Trial::random_mask({3, 1, 1, 9});
  EXPECT_TRUE(trial.matches_cpu());
}

TEST_F(CudaAttention, DecodingReadsOnlyTheFilledPartOfACache) {
  for (auto [heads, queries, width] : {std::tuple{1, 1, 128}, {3, 2, 40}}) {
    Trial trial(TENSOR_F32, {1, heads, queries, width}, 1, 900);
    for (tensor_t **each : {&trial.key, &trial.value}) {
      *each = tensor_astype(*each, TENSOR_BF16);
      EXPECT_OK(tensor_fill(Trial::tokens(*each, 611, 900), NAN));
    }
    trial.grad = nullptr;
    trial.mask = tensor_tril(tensor_ones(DIMS(queries, 900), TENSOR_BOOL, TENSOR_CPU), 611 - queries);
    EXPECT_TRUE(trial.matches_cpu()) << heads;
    EXPECT_TRUE(trial.matches_cpu()) << "with the counters that the last launch left";
  }
}

TEST_F(CudaAttention, DecodingKeepsWhatTheGradientsNeed) {
  Trial trial(TENSOR_F32, {1, 2, 2, 8}, 1, 1100);
  trial.causal_alignment = "lower_right";
  trial.query = tensor_multiply(trial.query, number(12));
  EXPECT_TRUE(trial.matches_cpu());
}

TEST_F(CudaAttention, HalfFloatsKeepALaterNanFromEarlierTokens) {
  Trial trial(TENSOR_BF16, {1, 4, 192, 32}, 2, 192);
  trial.causal_alignment = "upper_left";
  trial.lay_out = Trial::tokens_first;
  trial.dropout = 0.1;
  EXPECT_TRUE(trial.matches_cpu());
  EXPECT_OK(tensor_fill(Trial::tokens(tensor_slice(trial.value, 1, 1, 2, 1), 150, 151), NAN));
  EXPECT_OK(tensor_fill(Trial::tokens(trial.grad, 150, 192), 0));
  EXPECT_TRUE(trial.matches_cpu());
}

TEST_F(CudaAttention, HalfFloatsTakeRowsThatSeeNothingOrOnlyHugeAddends) {
  Trial trial(TENSOR_F16, {1, 4, 130, 32}, 4, 253);
  tensor_t *is_seen = Trial::random_mask({1, 1, 130, 253});
  EXPECT_OK(tensor_fill(Trial::tokens(is_seen, 3, 4), 0));
  trial.mask = tensor_where(is_seen, number(0.5), number(-INFINITY));
  EXPECT_TRUE(trial.matches_cpu());
  EXPECT_OK(tensor_fill(Trial::tokens(trial.mask, 129, 130), -1e30));
  EXPECT_TRUE(trial.matches_cpu());
}

}  // namespace
