// Convolution, pooling and their norms on a GPU, and the storages that they reorder.
#include "tests/cuda/image_layers.h"

namespace {

using namespace images;
using Images = TensorTest;

TEST_F(Images, OurKernelsAgreeWithTheCpu) {
  for (const Layer &layer : own_layers()) EXPECT_TRUE(agrees_with_the_cpu(layer));
}

TEST_F(Images, ConvolutionsAgreeWithTheCpu) {
  for (tensor_dtype_t dtype : {TENSOR_BF16, TENSOR_F32}) {
    for (const Layer &layer : cudnn_layers(dtype)) EXPECT_TRUE(agrees_with_the_cpu(layer)) << dtype;
  }
  EXPECT_TRUE(agrees_with_the_cpu(
      {"uneven padding", {{2, 8, 5, 6}, {8, 8, 2, 4}}, TENSOR_BF16, false, conv2d({1}, {TENSOR_SAME_PADDING})}));
}

std::vector<Shape> network_shapes() { return {{3, 8, 6, 6}, {8, 8, 3, 3}, {8}, {8}, {8, 1, 3, 3}}; }

tensor_t *network(const Tensors &x) {
  tensor_t *h = tensor_tanh(batch_norm({conv2d({1}, {1})({x[0], x[1]}), x[2], x[3]}));
  h = tensor_add(h, conv2d({1}, {1}, {1}, 8)({h, x[4]}));
  h = tensor_avg_pool2d(h, DIMS(2), DIMS(2), DIMS(0), false, true, TENSOR_NO_BOUND);
  return tensor_tanh(tensor_view(h, DIMS(3, -1)));
}

TEST_F(Images, ANetworkAgreesWithTheCpu) {
  EXPECT_TRUE(agrees_with_the_cpu({"network", network_shapes(), TENSOR_F16, false, network}, 8));
}

TEST_F(Images, ANetworkInAGraphAgreesWithTheCpu) {
  auto in_a_graph = [](const Tensors &x) {
    tensor_graph_begin();
    Tensors inputs;
    for (tensor_t *each : x) inputs.push_back(tensor_graph_input(each));
    tensor_t *y = network(inputs);
    tensor_graph_t *graph = tensor_graph_end(&y, 1);
    EXPECT_EQ(tensor_graph_run(graph, LIST(x), &y, 1, 0), 1) << tensor_last_error();
    tensor_graph_release(graph);
    return y;
  };
  EXPECT_TRUE(agrees_with_the_cpu({"network", network_shapes(), TENSOR_F16, false, in_a_graph}, 8));
}

TEST_F(Images, RunningStatisticsMoveAsOnTheCpu) {
  auto statistics = [](tensor_device_t on, bool share_a_storage) {
    tensor_t *x = tensor_to_device(make(sample({9, 3, 4}, TENSOR_F32, 1)), on);
    tensor_t *both = tensor_ones(DIMS(3, 2), TENSOR_F64, on), *mean = tensor_select(both, 1, 0);
    tensor_t *variance = share_a_storage ? tensor_select(both, 1, 1) : tensor_ones(DIMS(3), TENSOR_F32, on);
    for (bool trains : {true, true, false})
      x = tensor_batch_norm(x, mean, variance, tensor_none(), tensor_none(), trains, 0.25, 1);
    return Tensors{x, mean, variance};
  };
  for (bool share_a_storage : {false, true}) {
    Tensors found = statistics(device(), share_a_storage), wanted = statistics(TENSOR_CPU, share_a_storage);
    for (size_t i = 0; i < found.size(); i++) EXPECT_TRUE(holds(found[i], read(wanted[i]), 1e-6)) << i;
  }
}

TEST_F(Images, MovingTheRunningStatisticsCountsAsAWrite) {
  Tape tape;
  tensor_t *mean = vector({1, 2}), *product = tensor_sum_all(tensor_multiply(leaf(vector({3, 4})), mean));
  ASSERT_NE(tensor_batch_norm(make(sample({4, 2}, TENSOR_F32, 1)), mean, vector({1, 1}), tensor_none(), tensor_none(),
                              true, 0.5, 1),
            nullptr);
  EXPECT_TRUE(fails(tape_backward(tape, product), TENSOR_ERROR_TAPE, "has been written to since"));
}

// Channel 0 has a large mean, 1 a first element that lies far out, and 2 a variance that overflows.
TEST_F(Images, ANormKeepsItsDigitsAtAnyScale) {
  Array x = tabulate({1, 4, 20000}, [](const Shape &at) {
    const Real noise = Real(at[2] * 37 % 64) / 64 - 0.5L,
               values[] = {noise + 65536, at[2] ? noise : 4096, noise * 0x1p128L, noise};
    return values[at[1]];
  });
  auto normalised = [](tensor_t *input) { return batch_norm({input, tensor_none(), tensor_none()}); };
  Array wanted = read(normalised(tensor_to_device(make(x, TENSOR_F64), TENSOR_CPU)));
  EXPECT_TRUE(holds(normalised(make(x)), wanted, 1e-5));
  EXPECT_TRUE(holds(normalised(with_channels_last(make(x))), wanted, 1e-5));
}

TEST_F(Images, TheFirstOfEqualMaximaOrTheLastNanGetsTheGradient) {
  for (int64_t size : {3, 40}) {
    Array x = tabulate({1, 1, 3 * size}, [&](const Shape &at) {
      const int64_t tap = at[2] % size;
      return at[2] < size ? Real(tap > 0) : at[2] >= 2 * size ? -INFINITY : tap == size - 1 ? 5 : NAN;
    });
    Tape tape;
    tensor_t *input = leaf(make(x));
    ASSERT_OK(
        tape_backward(tape, tensor_sum_all(tensor_max_pool1d(input, &size, 1, &size, 1, DIMS(0), DIMS(1), false))));
    EXPECT_TRUE(holds(tensor_grad(input), tabulate(x.shape, [&](const Shape &at) {
                        return at[2] == 1 || at[2] == (2 * size) - 2 || at[2] == 2 * size;
                      })));
  }
}

TEST_F(Images, AConvolutionUsesTf32OnlyWhileItIsAllowed) {
  constexpr Real fine = 1 + 0x1p-16L;  // TF32 has ten bits after the point
  tensor_t *x = tensor_full(DIMS(2, 32, 8, 8), number(fine), TENSOR_F32, device());
  tensor_t *w = make(tabulate({32, 32, 1, 1}, [](const Shape &at) { return at[0] == at[1]; }));
  tensor_set_allow_tf32(true);
  EXPECT_TRUE(holds_values(tensor_min_all(conv2d({1}, {0})({x, w})), {1}, 0x1p-15));
  ASSERT_OK(tensor_graph_begin());
  tensor_t *y = tensor_min_all(conv2d({1}, {0})({tensor_graph_input(x), w}));
  tensor_graph_t *graph = tensor_graph_end(&y, 1);
  tensor_set_allow_tf32(false);
  EXPECT_EQ(tensor_graph_run(graph, &x, 1, &y, 1, 0), 1) << tensor_last_error();
  EXPECT_TRUE(holds_values(y, {fine}));
  tensor_graph_release(graph);
}

// ---- Reordered storages ----

Shape image_shape() { return {2, 8, 3, 4}; }

Array counting() {
  return tabulate(image_shape(), [](const Shape &at) { return (at[0] * 96) + (at[1] * 12) + (at[2] * 4) + at[3]; });
}

// The same values, from a convolution that leaves them as they are.
tensor_t *reordered() {
  tensor_t *identity = make(tabulate({8, 8, 1, 1}, [](const Shape &at) { return at[0] == at[1]; }), TENSOR_F16);
  return conv2d({1}, {0})({make(counting(), TENSOR_F16), identity});
}

tensor_t *flat(tensor_t *x) { return tensor_view(x, DIMS(-1)); }

tensor_t *through_a_graph(tensor_t *x) {
  tensor_graph_begin();
  tensor_t *y = tensor_negative(tensor_graph_input(x));
  tensor_graph_t *graph = tensor_graph_end(&y, 1);
  EXPECT_EQ(tensor_graph_run(graph, &x, 1, &y, 1, 0), 1) << tensor_last_error();
  tensor_graph_release(graph);
  return y;
}

tensor_t *by_its_address(tensor_t *x) {
  return tensor_wrap(TENSOR_F16, tensor_data(x), image_shape().data(), nullptr, 4, device(), true, nullptr, nullptr);
}

tensor_t *after_a_step(tensor_t *x) {
  tensor_t *parameter = leaf(tensor_negative(x));
  const tensor_t *parameters[] = {parameter};
  tensor_optimizer_t *optimizer = tensor_optimizer_create("sgd");
  EXPECT_EQ(tensor_optimizer_add_group(optimizer, parameters, 1), 0);
  EXPECT_OK(tensor_set_grad(parameter, tensor_multiply(x, x)));
  EXPECT_OK(tensor_optimizer_step(optimizer));
  tensor_optimizer_release(optimizer);
  return parameter;
}

TEST_F(Images, NothingThatReadsOrWritesAConvolutionsResultSeesItsOrder) {
  tensor_t *plain = make(counting(), TENSOR_F16), *at = vector({1, 0, 1}, TENSOR_I64);
  auto written = [](tensor_status status, tensor_t *x) { return status == TENSOR_OK ? x : nullptr; };
  const std::function<tensor_t *(tensor_t *)> uses[] = {
      [&](tensor_t *x) { return x; },
      [&](tensor_t *x) { return flat(x); },
      [&](tensor_t *x) { return tensor_add(tensor_astype(x, TENSOR_F32), plain); },
      [&](tensor_t *x) {
        return tensor_add(x, tensor_flip(tensor_slice(tensor_select(x, 0, 1), 0, 3, 4, 1), DIMS(1, 2)));
      },
      [&](tensor_t *x) {
        return tensor_add(tensor_select(tensor_select(x, 0, 1), 0, 2), tensor_slice(flat(x), 0, 10, 14, 1));
      },
      [&](tensor_t *x) { return tensor_copy(tensor_diagonal(tensor_view(x, DIMS(2, 8, 12)), 1, 1, 2)); },
      [&](tensor_t *x) { return tensor_max(x, DIMS(0, 2), false); },
      [&](tensor_t *x) { return tensor_cumulative_sum(x, 2, false, TENSOR_F32); },
      [&](tensor_t *x) { return tensor_sort(x, 1, true); },
      [&](tensor_t *x) { return tensor_take(x, at, 1); },
      [&](tensor_t *x) { return tensor_argwhere(tensor_less(x, number(20))); },
      [&](tensor_t *x) { return tensor_matmul(x, tensor_ones(DIMS(4), TENSOR_F16, device())); },
      [&](tensor_t *x) { return tensor_softmax(x, 1); },
      [&](tensor_t *x) { return written(tensor_add_into(x, x, tensor_flip(x, DIMS(1))), x); },
      [&](tensor_t *x) { return written(tensor_fill(tensor_slice(x, 1, 2, 5, 2), -1), x); },
      [&](tensor_t *x) { return written(tensor_fill(tensor_slice(flat(x), 0, 5, 30, 1), -1), x); },
      [&](tensor_t *x) {
        return written(tensor_copy_into(x, tensor_to_device(tensor_negative(plain), TENSOR_CPU)), x);
      },
      through_a_graph,
      by_its_address,
      after_a_step,
  };
  for (const auto &use : uses) EXPECT_TRUE(holds(use(reordered()), read(use(tensor_copy(plain))))) << &use - uses;
}

TEST_F(Images, MemoryWhoseAddressIsKnownKeepsItsOrder) {
  tensor_t *x = tensor_zeros(LIST(image_shape()), TENSOR_F16, device()), *outside = by_its_address(x);
  ASSERT_OK(tensor_copy_into(x, reordered()));
  EXPECT_TRUE(holds(outside, counting()));
  tensor_release(outside);
}

}  // namespace
