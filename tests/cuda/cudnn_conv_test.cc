// The graphs of convolution that cuDNN is given, and the launches around them.
#include "tests/cuda/doubles/cudnn_control.h"
#include "tests/cuda/emulation.h"
#include "tests/cuda/image_layers.h"

namespace {

using namespace images;
using CudnnConvolution = TensorTest;

constexpr int kNotSupported = 3000;  // as a cudnnStatus_t

tn_double_cudnn_counts counts() { return FUNCTION_IN("libcudnn.so.9", tn_double_cudnn_count)(); }

TEST_F(CudnnConvolution, HasAPlanForEachKindInEachDirection) {
  for (auto [dtype, allows_tf32] : {std::pair{TENSOR_BF16, false},
                                    {TENSOR_F16, false},
                                    {TENSOR_F32, false},
                                    {TENSOR_F32, true},
                                    {TENSOR_F64, false}}) {
    tensor_set_allow_tf32(allows_tf32);
    for (const Layer &layer : cudnn_layers(dtype)) {
      const int64_t before = counts().executions;
      EXPECT_TRUE(agrees_with_the_cpu(layer)) << dtype;
      EXPECT_EQ(counts().executions - before, 3) << layer.name << ", dtype " << dtype;
    }
  }
}

TEST_F(CudnnConvolution, IsMadeOfItsPartsWhereCudnnRefuses) {
  FUNCTION_IN("libcudnn.so.9", tn_double_cudnn_refuse_plans)(kNotSupported);
  const int64_t before = counts().executions;
  EXPECT_TRUE(agrees_with_the_cpu({"refused", {{1, 2, 5, 5}, {3, 2, 3, 3}, {3}}, TENSOR_F32, false, conv2d({2}, {1})}));
  EXPECT_EQ(counts().executions, before);
  FUNCTION_IN("libcudnn.so.9", tn_double_cudnn_refuse_plans)(0);
}

TEST_F(CudnnConvolution, KeepsTheChannelsLastFromLayerToLayer) {
  auto halves = [](const Shape &shape) { return make(sample(shape, TENSOR_BF16, 1), TENSOR_BF16); };
  tensor_t *w = with_channels_last(halves({8, 8, 3, 3})), *h = conv2d({1}, {1})({halves({2, 8, 6, 6}), w});
  tensor_t *mean = halves({8}), *variance = halves({8});
  auto launches = [&](const std::function<tensor_t *()> &layer) {
    return counted(TN_DOUBLE_LAUNCHES, [&] { EXPECT_NE(h = layer(), nullptr) << tensor_last_error(); });
  };
  EXPECT_EQ(launches([&] { return tensor_batch_norm(h, mean, variance, tensor_none(), tensor_none(), true, 0.1, 1); }),
            3);
  EXPECT_EQ(launches([&] { return tensor_add(tensor_relu(h), h); }), 2);
  EXPECT_EQ(launches([&] { return max_pool2d(3, 2)({h}); }), 1);
  EXPECT_EQ(launches([&] { return conv2d({1}, {1})({h, w}); }), 1);
}

TEST_F(CudnnConvolution, KeepsThemLastInAGraph) {
  tensor_t *w = with_channels_last(make(sample({8, 8, 3, 3}, TENSOR_BF16, 1), TENSOR_BF16));
  tensor_t *x = make(sample({2, 8, 6, 6}, TENSOR_BF16, 2), TENSOR_BF16);
  auto launches = [&](int layers) {
    EXPECT_OK(tensor_graph_begin());
    tensor_t *h = tensor_graph_input(x);
    for (int i = 0; i < layers; i++) h = tensor_relu(conv2d({1}, {1})({h, w}));
    tensor_graph_t *graph = tensor_graph_end(&h, 1);
    int64_t count = counted(TN_DOUBLE_GRAPH_TASKS, [&] { EXPECT_EQ(tensor_graph_run(graph, &x, 1, &h, 1, 0), 1); });
    tensor_graph_release(graph);
    return count;
  };
  EXPECT_EQ(launches(3) - launches(2), 2);
}

}  // namespace
