// What only the CPU does, or can show.
#include "tests/backends/sweep.h"

namespace {

using Cpu = Sweep;

// The other tests trust reading, so this one finds each element by its address.
TEST_F(Cpu, CopiesAnyViewOfAnyItemSize) {
  for (int round = 0; round < 200; round++) {
    Scope scope;
    auto dtype = one_of<tensor_dtype_t>({TENSOR_I8, TENSOR_I16, TENSOR_F32, TENSOR_C64, TENSOR_C128});
    Shape shape = draw_shape(1 + round % 6, 20000);
    tensor_t *view = draw_view(shape, dtype, true);
    int64_t item = tensor_dtype_bytes(dtype);
    Shape strides(shape.size());
    tensor_layout(view, nullptr, strides.data(), tensor_rank(view));
    std::vector<char> actual(count_of(shape) * item), expected;
    ASSERT_OK(tensor_read(view, actual.data(), actual.size()));
    const char *data = static_cast<const char *>(tensor_data(view));
    for_each_index(shape, [&](const Shape &index) {
      const char *element = data + item * std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
      expected.insert(expected.end(), element, element + item);
    });
    ASSERT_TRUE(actual == expected) << describe(view);
  }
}

TEST_F(Cpu, SumsHaveTheSameBitsForAnyThreadCount) {
  for (const Shape &shape : {Shape{700001, 1}, Shape{250001, 3}, Shape{3, 250001}, Shape{1501, 517}}) {
    tensor_t *x = tensor_randn(LIST(shape), TENSOR_F32, device());
    for (const Shape &axes : {Shape{0}, Shape{1}, Shape{0, 1}}) {
      tensor_set_num_threads(1);
      Array alone = read(tensor_sum(x, LIST(axes), false, TENSOR_DEFAULT_DTYPE));
      for (int threads : {2, 3, 7}) {
        tensor_set_num_threads(threads);
        EXPECT_TRUE(holds(tensor_sum(x, LIST(axes), false, TENSOR_DEFAULT_DTYPE), alone));
      }
    }
  }
}

TEST_F(Cpu, MultipliesAVectorByRowsOfHalfFloats) {
  for (tensor_dtype_t dtype : {TENSOR_F16, TENSOR_BF16}) {
    for (const Shape &shape : {Shape{64, 64}, Shape{67, 1003}, Shape{1001, 77}}) {
      tensor_t *rows = tensor_flip(tensor_randn(LIST(shape), dtype, device()), DIMS(0));
      tensor_t *x = tensor_randn(DIMS(shape[1]), TENSOR_F32, device());
      Array expected = read(tensor_matmul(tensor_astype(rows, TENSOR_F64), x));
      EXPECT_TRUE(holds(tensor_matmul(rows, x), expected, 1e-4));
      EXPECT_TRUE(holds(tensor_matmul(x, tensor_matrix_transpose(rows)), expected, 1e-4));
    }
  }
}

// Each case is for another method. Sums of small integers are exact in all of them, and float64 takes the plainest.
TEST_F(Cpu, ConvolutionsOfSmallIntegersAreExact) {
  const auto integers = [](const Shape &shape) {
    return tensor_moveaxis(tensor_round(tensor_randn(LIST(shape), TENSOR_F32, device())), DIMS(-1), DIMS(1));
  };
  // The channels, the filters, the kernel's size, the stride and the groups.
  for (const Shape &of : {Shape{19, 24, 3, 1, 1}, Shape{34, 80, 3, 2, 1}, Shape{300, 48, 1, 1, 1},
                          Shape{52, 52, 5, 2, 52}, Shape{20, 40, 3, 1, 20}}) {
    tensor_t *x = integers({2, 9, 11, of[0]}), *w = integers({of[1], of[2], of[2], of[0] / of[4]}), *dy = nullptr;
    const auto found_in = [&](tensor_dtype_t dtype) {
      Tape tape;
      tensor_t *operands[] = {leaf(tensor_astype(x, dtype)), leaf(tensor_astype(w, dtype))};
      tensor_t *y =
          tensor_conv2d(operands[0], operands[1], tensor_none(), DIMS(of[3]), DIMS(of[2] / 2), DIMS(1), of[4]);
      if (!dy) dy = tensor_detach(tensor_sign(y));
      EXPECT_OK(tape_backward(tape, tensor_sum_all(tensor_multiply(y, tensor_astype(dy, dtype)))));
      return std::vector<tensor_t *>{tensor_detach(y), tensor_grad(operands[0]), tensor_grad(operands[1])};
    };
    const auto expected = found_in(TENSOR_F64);
    for (tensor_dtype_t dtype : {TENSOR_F32, TENSOR_BF16}) {
      const auto found = found_in(dtype);
      for (size_t i = 0; i < found.size(); i++)
        EXPECT_TRUE(holds(found[i], read(tensor_astype(expected[i], dtype)))) << of[0] << " channels, result " << i;
    }
  }
}

TEST_F(Cpu, APositionOutOfRangeChangesNothing) {
  for (int64_t bad : {int64_t{3}, int64_t{-4}, int64_t{1} << 32, INT64_MAX, INT64_MIN}) {
    for (int64_t i : {0, 49999}) {
      Array positions{{2, 50000}, std::vector<Value>(100000)}, before = sample({5, 3}, TENSOR_F32, 1);
      positions.values[50000 + i] = bad;
      tensor_t *x = make(before), *at = make(positions, TENSOR_I64);
      tensor_t *taken = tensor_full(DIMS(50000), number(9), TENSOR_F32, TENSOR_CPU);
      std::string message = "position " + std::to_string(bad) + " is out of range for an axis of size 3";
      EXPECT_TRUE(fails(tensor_take_at_into(taken, x, at), TENSOR_ERROR_INDEX, message));
      EXPECT_TRUE(holds_values(tensor_min_all(taken), {9}));
      for (bool accumulates : {false, true})
        EXPECT_TRUE(fails(tensor_put_at_into(x, x, at, taken, accumulates), TENSOR_ERROR_INDEX, message));
      EXPECT_TRUE(holds(x, before));
    }
  }
}

// Large enough to be written past any cache, and offset so that it starts and ends within a cache line.
TEST_F(Cpu, StreamsALargeResult) {
  constexpr int64_t count = (1 << 25) + 5;
  std::vector<int32_t> values(count), results(count);
  std::iota(values.begin(), values.end(), 0);
  tensor_t *x =
      tensor_wrap(TENSOR_I32, values.data(), Shape{count - 4}.data(), nullptr, 1, TENSOR_CPU, true, nullptr, nullptr);
  tensor_t *y =
      tensor_wrap(TENSOR_I32, &results[3], Shape{count - 4}.data(), nullptr, 1, TENSOR_CPU, false, nullptr, nullptr);
  ASSERT_OK(tensor_add_into(y, x, tensor_scalar_i64(3)));
  values[1] = values[2] = values.back() = 0;
  EXPECT_TRUE(results == values);
}

}  // namespace
