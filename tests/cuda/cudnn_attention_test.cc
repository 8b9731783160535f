// Each kind of graph that attention gives cuDNN, and what becomes of a refusal.
#include "backends/cuda/cudnn/api.h"
#include "tests/cuda/attention_trial.h"
#include "tests/cuda/doubles/cudnn_control.h"
#include "tests/cuda/emulation.h"

namespace {

#define CUDNN_DOUBLE(name) FUNCTION_IN("libcudnn.so.9", name)

using CudnnAttention = TensorTest;
using Trial = AttentionTrial;

// How often cuDNN ran.
int64_t executions(const Trial &trial) {
  int64_t before = CUDNN_DOUBLE(tn_double_cudnn_count)().executions;
  EXPECT_TRUE(trial.matches_cpu());
  return CUDNN_DOUBLE(tn_double_cudnn_count)().executions - before;
}

TEST_F(CudnnAttention, TakesEachDiagonalAndSharedHeads) {
  for (const char *alignment : {static_cast<const char *>(nullptr), "upper_left", "lower_right"}) {
    Trial trial(TENSOR_BF16, {2, 2, 101, 64}, alignment ? 1 : 2, 170);
    trial.causal_alignment = alignment;
    trial.lay_out = Trial::tokens_first;
    EXPECT_EQ(executions(trial), 2) << (alignment ? alignment : "");
  }
}

TEST_F(CudnnAttention, TakesEachKindOfMask) {
  Trial trial(TENSOR_F16, {2, 2, 101, 64}, 2, 170);
  trial.mask = Trial::random_mask({2, 1, 1, 170});
  EXPECT_EQ(executions(trial), 2);
  trial.mask = tensor_randn(DIMS(2, 101, 170), TENSOR_F32, TENSOR_CPU);
  trial.causal_alignment = "upper_left";
  EXPECT_EQ(executions(trial), 2);
}

TEST_F(CudnnAttention, DropsWhatTheSeedsSay) {
  Trial trial(TENSOR_BF16, {2, 2, 101, 64}, 1, 170);
  trial.dropout = 0.25;
  EXPECT_EQ(executions(trial), 2);
}

TEST_F(CudnnAttention, GetsCopiesOfWhatLiesBadlyAndRoomForWhatIsNotWanted) {
  Trial trial(TENSOR_BF16, {1, 2, 128, 128}, 2, 128);
  trial.wanted = {1};
  for (auto *lay_out : {Trial::scattered, Trial::misaligned}) {
    trial.lay_out = lay_out;
    EXPECT_EQ(executions(trial), 2);
  }
}

TEST_F(CudnnAttention, KeepsItsPlansAndNothingElse) {
  Trial trial(TENSOR_BF16, {1, 2, 128, 128}, 2, 128);
  trial.run(device());
  tn_double_cudnn_counts before = CUDNN_DOUBLE(tn_double_cudnn_count)();
  EXPECT_EQ(counted(TN_DOUBLE_LAUNCHES, [&] { trial.run(device()); }), 2);
  EXPECT_EQ(CUDNN_DOUBLE(tn_double_cudnn_count)().graphs, before.graphs);
  EXPECT_EQ(CUDNN_DOUBLE(tn_double_cudnn_count)().descriptors, before.descriptors);
}

TEST_F(CudnnAttention, FallsBackOnTilesAndRemembersOnlyARefusal) {
  for (cudnnStatus_t status : {CUDNN_STATUS_NOT_SUPPORTED, CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED}) {
    bool is_refusal = status == CUDNN_STATUS_NOT_SUPPORTED;
    Trial trial(TENSOR_BF16, {1, 2, 128, 128}, 2, is_refusal ? 129 : 130);
    trial.grad = nullptr;
    CUDNN_DOUBLE(tn_double_cudnn_refuse_plans)(status);
    EXPECT_EQ(executions(trial), 0);
    CUDNN_DOUBLE(tn_double_cudnn_refuse_plans)(0);
    EXPECT_EQ(executions(trial), is_refusal ? 0 : 1);
  }
}

TEST_F(CudnnAttention, IsNotAskedToDecode) {
  Trial trial(TENSOR_BF16, {1, 4, 1, 256}, 1, 4100);
  trial.grad = nullptr;
  int64_t graphs = CUDNN_DOUBLE(tn_double_cudnn_count)().graphs;
  EXPECT_EQ(counted(TN_DOUBLE_LAUNCHES, [&] { EXPECT_TRUE(trial.matches_cpu()); }), 1);
  EXPECT_EQ(CUDNN_DOUBLE(tn_double_cudnn_count)().graphs, graphs);
}

}  // namespace
