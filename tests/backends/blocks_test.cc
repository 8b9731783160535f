// Quantized blocks, on each instruction set and device. Python's tests have the rules for views, gradients and graphs.
#include <cmath>
#include <cstring>
#include <random>

#include "tests/support/brevity.h"
#include "tests/support/tensors.h"

namespace {

struct Type {
  tensor_dtype_t id;
  double error;     // the most that normal values may lose, as a share of their deviation
  uint32_t digest;  // of what the gguf package makes of `noise`, or for Q8_1 and Q8_K, which it lacks, NumPy
};

void PrintTo(const Type &type, std::ostream *stream) { *stream << tensor_dtype_name(type.id); }

std::vector<uint8_t> noise(size_t count) {
  std::vector<uint8_t> bytes(count);
  uint32_t state = 1;
  for (uint8_t &byte : bytes) byte = (state = state * 1664525 + 1013904223) >> 24;
  return bytes;
}

uint32_t digest_of(const std::vector<float> &values) {
  uint32_t digest = 0;
  for (float value : values) {
    uint32_t bits = 0;
    if (!std::isnan(value)) std::memcpy(&bits, &value, sizeof bits);
    digest = (digest ^ bits) * 16777619 + (digest >> 15);
  }
  return digest;
}

std::vector<float> floats_of(const tensor_t *x) {
  std::vector<float> values(std::max<int64_t>(tensor_count(x), 0));
  EXPECT_OK(tensor_read_as(x, TENSOR_F32, values.data(), values.size() * sizeof(float)));
  return values;
}

tensor_t *tensor_of(const std::vector<float> &values, const Shape &shape, tensor_dtype_t dtype) {
  return tensor_from_buffer(TENSOR_F32, values.data(), values.size() * sizeof(float), LIST(shape), dtype, device());
}

tensor_t *normal(const Shape &shape, tensor_dtype_t dtype = TENSOR_F32) {
  std::mt19937 engine(count_of(shape));
  std::normal_distribution<float> draw;
  std::vector<float> values(count_of(shape));
  for (float &value : values) value = draw(engine);
  return tensor_of(values, shape, dtype);
}

// The norm of the difference, as a share of that of `expected`.
double distance(const tensor_t *x, const tensor_t *expected) {
  EXPECT_EQ(shape_of(x), shape_of(expected));
  std::vector<float> ours = floats_of(x), right = floats_of(expected);
  double errors = 0, squares = 0;
  for (size_t i = 0; i < right.size(); i++) {
    errors += std::pow(double{ours.at(i)} - right[i], 2);
    squares += std::pow(right[i], 2);
  }
  return std::sqrt(errors / squares);
}

tensor_t *expanded(const tensor_t *x) { return tensor_astype(x, TENSOR_F32); }

class Blocks : public TensorTest, public testing::WithParamInterface<Type> {
 protected:
  const tensor_dtype_t type = GetParam().id;
  const int64_t length = tensor_dtype_block_length(type), bytes = tensor_dtype_bytes(type);
};

TEST_P(Blocks, OfAnyBytesHaveTheFormatsValues) {
  std::vector<uint8_t> given = noise(24 * bytes), taken(given.size());
  tensor_t *x = tensor_from_buffer(type, given.data(), given.size(), DIMS(4, 6 * length), type, device());
  EXPECT_EQ(digest_of(floats_of(x)), GetParam().digest);
  ASSERT_OK(tensor_read(x, taken.data(), taken.size()));
  EXPECT_EQ(taken, given);
}

TEST_P(Blocks, LoseLittle) {
  tensor_t *x = normal({32, 512}), *blocks = tensor_astype(x, type);
  EXPECT_EQ(tensor_dtype(blocks), type);
  EXPECT_EQ(tensor_device(blocks), device());
  EXPECT_LT(distance(blocks, x), GetParam().error);
}

TEST_P(Blocks, AreNearTheirValuesOrNaN) {
  for (float size : {0.0F, 1e-44F, 1e-37F, 1e-25F, 1e-7F, 1e6F, 1e20F, 3.4028e38F, INFINITY, NAN}) {
    std::vector<float> values(1024, size);
    for (size_t i = 0; i < 256; i++) {
      values[i] = -size;
      values[256 + i] = size * std::sin(static_cast<float>(i + 1));
      values[512 + i] = i == 77 ? size : 0;
    }
    std::vector<float> expanded = floats_of(tensor_of(values, {1024}, type));
    for (size_t i = 0; i < values.size(); i++) {
      bool is_near = std::fabs(double{expanded[i]} - values[i]) <= (size < 1 ? 3 : 0.7) * (std::isnan(size) ? 0 : size);
      ASSERT_TRUE(std::isfinite(values[i]) ? is_near || (!(size < 65504) && std::isnan(expanded[i]))
                                           : std::isnan(expanded[i]))
          << size << " at " << i;
    }
  }
}

TEST_P(Blocks, KeepAConstant) {
  for (float value : {-3.0F, 0.5F}) {
    std::vector<float> values(256, value);
    EXPECT_LT(distance(tensor_of(values, {256}, type), tensor_of(values, {256}, TENSOR_F32)), 2e-3) << value;
  }
}

TEST_P(Blocks, AreViewedAndTakenAsTheirValuesAre) {
  tensor_t *x = normal({5, 3, 2 * length}, type), *rows = vector({4, -5, 4}, TENSOR_I64);
  auto rearranged = [&](const tensor_t *of) {
    tensor_t *part = tensor_slice(tensor_flip(of, DIMS(0)), 2, length, 2 * length, 1);
    return tensor_permute_dims(part, DIMS(2, 0, 1));
  };
  EXPECT_EQ(tensor_block_axis(rearranged(x)), 0);
  EXPECT_EQ(floats_of(rearranged(x)), floats_of(rearranged(expanded(x))));
  EXPECT_EQ(floats_of(tensor_take(rearranged(x), rows, 1)), floats_of(tensor_take(rearranged(expanded(x)), rows, 1)));
}

// The product rounds the other operand to eight bits.
TEST_P(Blocks, MultiplyAsTheirValuesDo) {
  tensor_t *w = normal({11, 768}, type);
  for (int64_t rows : {1, 10, 65}) {
    if (rows > 1 && is_brief() && device() != TENSOR_CPU && type != TENSOR_Q4_0) break;
    tensor_t *x = normal({rows, 768});
    EXPECT_LT(
        distance(tensor_matmul(x, tensor_matrix_transpose(w)), tensor_matmul(x, tensor_matrix_transpose(expanded(w)))),
        0.02);
  }
  tensor_t *x = normal({3, 11});
  EXPECT_LT(distance(tensor_matmul(x, w), tensor_matmul(x, expanded(w))), 1e-5);
}

// Values that rounding to 8 bits keeps: each 32 are whole multiples of a power of two, and one is 127 times it.
tensor_t *of_eight_bits(const Shape &shape) {
  std::vector<uint8_t> bytes = noise(count_of(shape));
  std::vector<float> values(bytes.size());
  for (size_t i = 0; i < values.size(); i++) {
    int whole = i % 32 == i / 32 % 32 ? -127 : bytes[i] % 255 - 127;
    values[i] = std::ldexp(static_cast<float>(whole), static_cast<int>(i / 32 % 5));
  }
  return tensor_of(values, shape, TENSOR_F32);
}

tensor_t *times_rows(const tensor_t *x, const tensor_t *w) { return tensor_matmul(x, tensor_matrix_transpose(w)); }

tensor_t *part(const tensor_t *x, int64_t rows, int64_t columns) {
  return tensor_slice(tensor_slice(x, 0, 0, rows, 1), 1, 0, columns, 1);
}

TEST_P(Blocks, MultiplyEightBitsOfAnyShapeAndStrides) {
  bool is_emulated = is_brief() && device() != TENSOR_CPU;
  tensor_t *all_w = normal({67, 1024 + length}, type), *all_x = of_eight_bits({15, 1024 + length});
  for (int64_t depth : {length, 1024 + length}) {
    for (int64_t columns : {1, 7, 32, 67}) {
      for (int64_t rows : {1, 2, 6, 15}) {
        if (is_emulated && (depth == length ? rows != 1 || columns != 7 : rows != 6 || columns != 32)) continue;
        Scope scope;
        tensor_t *w = part(all_w, columns, depth), *x = part(all_x, rows, depth);
        if (columns == 32 || rows == 15) w = tensor_flip(w, DIMS(0)), x = tensor_flip(x, DIMS(0));
        ASSERT_LT(distance(times_rows(x, w), times_rows(x, expanded(w))), 1e-5)
            << rows << " " << columns << " " << depth;
      }
    }
  }
}

// Some instruction sets sum in 16 bits, which these weights fill from either end.
TEST_P(Blocks, MultiplyTheirExtremeLevels) {
  if (is_brief() && device() != TENSOR_CPU) GTEST_SKIP() << "a GPU sums in 32 bits";
  std::vector<float> values(size_t{32} * 256, 1);
  for (size_t i = 0; i < values.size() / 2; i += 16) values[i] = -1.01F;
  tensor_t *w = tensor_of(values, {32, 256}, type);
  for (float value : {-127.0F, 127.0F}) {
    tensor_t *x = tensor_of(std::vector<float>(256, value), {1, 256}, TENSOR_F32);
    EXPECT_LT(distance(times_rows(x, w), times_rows(x, expanded(w))), 1e-5) << value;
  }
}

TEST_P(Blocks, GiveARowTheSameBitsAloneOrAmongOthersOnAnyThreads) {
  if (device() != TENSOR_CPU) GTEST_SKIP() << "a GPU chooses its method by the number of rows";
  tensor_t *w = normal({259, 1024}, type), *x = normal({9, 1024});
  tensor_set_num_threads(1);
  std::vector<float> together = floats_of(times_rows(x, w));
  for (int threads : {1, 2, 7}) {
    tensor_set_num_threads(threads);
    EXPECT_EQ(floats_of(times_rows(x, w)), together);
    EXPECT_EQ(floats_of(times_rows(part(x, 1, 1024), w)), std::vector<float>(together.begin(), together.begin() + 259));
  }
}

TEST_P(Blocks, GiveNaNForARowThatIsNotFinite) {
  if (device() != TENSOR_CPU && type != TENSOR_Q4_1) GTEST_SKIP() << "a GPU rounds alike for every type";
  std::vector<float> values(size_t{5} * 256);
  values[3] = NAN, values[256 + 100] = INFINITY, values[512 + 255] = -INFINITY, values[768] = 1e-44F;
  std::vector<float> results = floats_of(times_rows(tensor_of(values, {5, 256}, TENSOR_F32), normal({33, 256}, type)));
  ASSERT_EQ(results.size(), 5 * 33);
  for (size_t i = 0; i < results.size(); i++) {
    ASSERT_TRUE(i / 33 < 3 ? std::isnan(results[i]) : results[i] == 0) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Blocks,
                         testing::Values(Type{TENSOR_Q4_0, 0.088, 0xe5dd34a1}, Type{TENSOR_Q4_1, 0.08, 0xe1172cbd},
                                         Type{TENSOR_Q5_0, 0.044, 0x8722dbde}, Type{TENSOR_Q5_1, 0.039, 0xc5d27099},
                                         Type{TENSOR_Q8_0, 0.0055, 0x26b92a4d}, Type{TENSOR_Q8_1, 0.0055, 0x80aff725},
                                         Type{TENSOR_Q2_K, 0.28, 0x7f74c755}, Type{TENSOR_Q3_K, 0.154, 0xe9438376},
                                         Type{TENSOR_Q4_K, 0.073, 0xdbf072a1}, Type{TENSOR_Q5_K, 0.037, 0x2bb4fd84},
                                         Type{TENSOR_Q6_K, 0.018, 0x45dffe88}, Type{TENSOR_Q8_K, 0.0072, 0xbf0563fa},
                                         Type{TENSOR_IQ4_NL, 0.079, 0xcc534b7d}, Type{TENSOR_IQ4_XS, 0.08, 0x6c688a9c},
                                         Type{TENSOR_MXFP4, 0.118, 0xe874fc54}),
                         testing::PrintToStringParamName());

using QuantizedProduct = TensorTest;

TEST_F(QuantizedProduct, TakesMoreRowsThanItRoundsAtOnce) {
  if (device() != TENSOR_CPU) GTEST_SKIP() << "a GPU expands the weights for so many";
  tensor_t *w = normal({3, 4096}, TENSOR_Q8_0), *x = tensor_tile(of_eight_bits({7, 4096}), DIMS(190, 1));
  EXPECT_LT(distance(times_rows(x, w), times_rows(x, expanded(w))), 1e-5);
}

TEST_F(QuantizedProduct, TakesLongRowsAndOnesThatAreNotAligned) {
  tensor_t *w = normal({13, 17 * 1024}, TENSOR_Q4_K), *x = of_eight_bits({3, 17 * 1024});
  tensor_t *shifted = tensor_slice(tensor_zeros(DIMS(3, 17 * 1024 + 1), TENSOR_F32, device()), 1, 1, 17 * 1024 + 1, 1);
  ASSERT_OK(tensor_copy_into(shifted, x));
  tensor_t *expected = times_rows(x, expanded(w));
  for (int64_t rows : {1, 2, 3}) {
    EXPECT_LT(distance(times_rows(part(shifted, rows, 17 * 1024), w), part(expected, rows, 13)), 1e-5) << rows;
  }
}

// A GPU expands a slab of the weights at a time, and rounds both operands to bfloat16.
TEST_F(QuantizedProduct, TakesManyRowsOrSumsOverThoseOfTheWeights) {
  auto on_cpu = [](const tensor_t *x) { return tensor_to_device(x, TENSOR_CPU); };
  for (auto [m, n] : {std::pair{34, 530}, {530, 9}}) {
    tensor_t *blocks = normal({n, 1024}, TENSOR_Q5_0), *x = normal({m, 1024}), *gradient = normal({m, n});
    tensor_t *w = tensor_flip(blocks, DIMS(0)), *values = tensor_flip(expanded(on_cpu(blocks)), DIMS(0));
    EXPECT_LT(distance(times_rows(x, w), times_rows(on_cpu(x), values)), 0.007) << m;
    EXPECT_LT(distance(tensor_matmul(gradient, w), tensor_matmul(on_cpu(gradient), values)), 0.003) << m;
  }
}

using QuantizedMemory = TensorTest;

TEST_F(QuantizedMemory, IsWrappedUntilItsLastUse) {
  alignas(2) uint8_t block[35] = {0x00, 0x3c, 1, 2, 0xfd};
  int releases = 0;
  auto count = [](void *context) { ++*static_cast<int *>(context); };
  auto wrap = [&](uint8_t *data, int64_t length) {
    return tensor_wrap(TENSOR_Q8_0, data, &length, nullptr, 1, TENSOR_CPU, false, count, &releases);
  };
  EXPECT_TRUE(fails(wrap(block + 1, 32), TENSOR_ERROR_ARGUMENT, "wrap: the data is not aligned for q8_0"));
  EXPECT_TRUE(
      fails(wrap(block, 31), TENSOR_ERROR_SHAPE, "wrap: the rows of [31] do not divide into q8_0 blocks of 32"));
  tensor_t *x = wrap(block, 32), *bytes = tensor_to_blocks(x);
  EXPECT_TRUE(holds_values(tensor_slice(expanded(x), 0, 0, 4, 1), {1, 2, -3, 0}));
  ASSERT_OK(tensor_release(x));
  EXPECT_EQ(tensor_data(bytes), block);
  EXPECT_EQ(releases, 0);
  ASSERT_OK(tensor_release(bytes));
  EXPECT_EQ(releases, 1);
}

TEST_F(QuantizedMemory, IsNeverTakenForFloats) {
  tensor_t *x = tensor_to_device(normal({2, 32}, TENSOR_Q4_0), TENSOR_CPU);
  float values[64] = {};
  EXPECT_TRUE(fails(tensor_data(x), TENSOR_ERROR_DTYPE, "data: [2, 32] is quantized"));
  EXPECT_TRUE(fails(tensor_borrow(x, false), TENSOR_ERROR_DTYPE, "borrow: [2, 32] is quantized"));
  EXPECT_TRUE(fails(tensor_read(x, values, sizeof values), TENSOR_ERROR_SHAPE, "takes 36 bytes, not 256"));
  EXPECT_TRUE(fails(tensor_read(tensor_matrix_transpose(x), values, 36), TENSOR_ERROR_SHAPE, "lie along axis 0"));
  EXPECT_TRUE(fails(tensor_write(x, values, 36), TENSOR_ERROR_READ_ONLY, "is quantized, and so read-only"));
  EXPECT_TRUE(
      fails(tensor_create(TENSOR_Q4_0, DIMS(32), TENSOR_CPU), TENSOR_ERROR_DTYPE, "use float32, and then astype"));
  EXPECT_EQ(tensor_block_axis(expanded(x)), -1);
  EXPECT_TRUE(failed_with(TENSOR_ERROR_DTYPE, "block_axis: [2, 32] is not quantized"));
}

TEST_F(QuantizedMemory, IsCheckedWhenAGraphIsGivenIt) {
  tensor_t *w = normal({32, 32}, TENSOR_Q8_0), *result = nullptr;
  ASSERT_OK(tensor_graph_begin());
  tensor_t *output = expanded(tensor_graph_input(w));
  tensor_graph_t *graph = tensor_graph_end(&output, 1);
  auto run = [&](const tensor_t *input) {
    return tensor_graph_run(graph, &input, 1, &result, 1, 0) == 1 ? result : nullptr;
  };
  EXPECT_EQ(floats_of(run(tensor_flip(w, DIMS(0)))), floats_of(tensor_flip(w, DIMS(0))));
  EXPECT_TRUE(fails(run(tensor_matrix_transpose(w)), TENSOR_ERROR_GRAPH, "the strides of [32, 32] are not those"));
  EXPECT_TRUE(fails(run(expanded(w)), TENSOR_ERROR_DTYPE, "was built for [32, 32] of q8_0"));
  EXPECT_OK(tensor_graph_release(graph));
}

}  // namespace
