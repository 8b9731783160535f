// The FFT on lengths and batches that reach each of its methods, its plans, and convolve's methods.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "tests/backends/sweep.h"
#include "tests/graph/compiled.h"
#include "tests/ops/fft/dft.h"

namespace {

constexpr int64_t unset = TENSOR_NO_BOUND;

enum Kind : uint8_t { forward, inverse, from_real, to_real, kinds };

tensor_t *fft(tensor_t *x) { return tensor_fft_fft(x, unset, -1, "backward"); }

// The norm of the difference over that of `expected`.
Real distance(const Values &actual, const Values &expected) {
  Real error = 0, norm = 0;
  for (size_t i = 0; i < expected.size(); i++)
    error += std::norm(actual.at(i) - expected[i]), norm += std::norm(expected[i]);
  return actual.size() != expected.size() ? 1 : error == 0 ? 0 : std::sqrt(error / norm);
}

class Fourier : public Sweep {
 protected:
  // Checks some elements of the first line, the last and one more, against the size of a typical element.
  void expect_accurate(Kind kind, bool is_wide, Shape shape, int axis, bool has_any_layout) {
    Scope scope;
    int64_t n = shape[axis];
    if (kind == to_real) shape[axis] = n / 2 + 1;
    tensor_dtype_t dtype = kind == from_real ? is_wide ? TENSOR_F64 : TENSOR_F32 : is_wide ? TENSOR_C128 : TENSOR_C64;
    tensor_t *x = has_any_layout ? draw_view(shape, dtype, true) : sampled(shape, random(), dtype);
    auto transform = std::array{tensor_fft_fft, tensor_fft_ifft, tensor_fft_rfft, tensor_fft_irfft}[kind];
    tensor_t *y = transform(x, n, axis, "ortho");
    ASSERT_NE(y, nullptr) << tensor_last_error();
    auto lines_of = [&](tensor_t *tensor) {
      return tensor_reshape(tensor_moveaxis(tensor, DIMS(axis), DIMS(-1)), DIMS(-1, shape_of(tensor)[axis]));
    };
    const Array inputs = read(lines_of(x)), outputs = read(lines_of(y));
    const Values roots = roots_of_unity(n, kind % 2 ? 1 : -1);
    int64_t count = inputs.shape[0], results = outputs.shape[1];
    for (int64_t line : {int64_t{0}, count - 1, int64_t(random() % count)}) {
      Values input(&inputs.values[line * shape[axis]], &inputs.values[line * shape[axis]] + shape[axis]);
      if (kind == to_real) input = whole_spectrum(input, n);
      Real typical = 0;
      for (Value value : input) typical += std::norm(value) / n;
      for (int64_t k :
           {int64_t{0}, results / 2, results - 1, int64_t(random() % results), int64_t(random() % results)}) {
        Value expected = dft_at(input, k, roots) / std::sqrt(Real(n));
        if (kind == to_real) expected.imag(0);
        ASSERT_LE(std::abs(outputs[{line, k}] - expected),
                  12 * epsilon_of(dtype) * (std::sqrt(typical) + std::abs(expected)))
            << "kind " << int{kind} << ", element " << k << " of line " << line << " of " << n << describe(x);
      }
    }
  }
};

TEST_F(Fourier, EveryShortLengthIsAccurateAloneAndInBatches) {
  for (int64_t n = 1; n <= 140 && !HasFailure(); n += is_brief() ? 23 : 1) {
    for (int kind = 0; kind < kinds; kind++) {
      expect_accurate(Kind(kind), random() % 2, {n}, 0, false);
      expect_accurate(Kind(kind), random() % 2, one_of<Shape>({{19, n}, {3, n, 6}, {2, n, 17}}), 1, false);
    }
  }
}

TEST_F(Fourier, LongLinesAreAccurateWhateverTheirFactors) {
  const Shape lengths = is_brief() ? Shape{1000, 1009} : Shape{1000, 1009, 2018, 3721, 4096, 4288, 4757, 10007, 15015};
  for (int64_t n : lengths) {
    for (int kind = 0; kind < kinds; kind++) {
      tensor_set_num_threads(1 + kind % 3);
      for (bool is_wide : {false, true}) expect_accurate(Kind(kind), is_wide, {n}, 0, is_wide == kind % 2);
      if (n < 4500) expect_accurate(Kind(kind), kind / 2, kind % 2 ? Shape{9, n} : Shape{1, n, 9}, 1, false);
    }
  }
}

TEST_F(Fourier, LongColumnsAreAccurate) {
  for (int kind = 0; kind < kinds && !is_brief(); kind++) {
    tensor_set_num_threads(1 + kind);
    expect_accurate(Kind(kind), kind % 2, {kind < from_real ? 8400 : 16800, 11}, 0, false);
  }
}

TEST_F(Fourier, AnyLayoutIsAccurate) {
  for (int round = 0; round < (is_brief() ? 8 : 150) && !HasFailure(); round++) {
    tensor_set_num_threads(1 + round % 3);
    Shape shape = draw_shape(1 + round % 3, is_brief() ? 600 : 12000);
    expect_accurate(Kind(round % kinds), random() % 2, shape, int(random() % shape.size()), true);
  }
}

TEST_F(Fourier, SeveralAxesAreOneAfterAnotherAndLeaveTheOperandAlone) {
  for (const Shape &shape : {Shape{3, 18, 20}, Shape{2, 134}, Shape{130, 3}, Shape{3, 70, 1}, Shape{2, 3, 2, 3, 4}}) {
    tensor_t *x = sampled(shape, 1, TENSOR_F64), *half = tensor_fft_rfft(x, unset, -1, "backward");
    for (size_t axis = 0; axis + 1 < shape.size(); axis++) half = tensor_fft_fft(half, unset, int(axis), "backward");
    const Array before = read(half);
    EXPECT_LT(distance(read(tensor_fft_rfftn(x, nullptr, 0, nullptr, TENSOR_ALL_AXES, nullptr)).values, before.values),
              1e-15);
    EXPECT_TRUE(holds(tensor_fft_irfftn(half, LIST(shape), nullptr, TENSOR_ALL_AXES, nullptr), read(x), 1e-14));
    EXPECT_TRUE(holds(tensor_real(tensor_fft_ifft(fft(x), unset, -1, nullptr)), read(x), 1e-14));
    EXPECT_NE(tensor_fft_irfft(half, shape.back(), -1, nullptr), nullptr);
    EXPECT_TRUE(holds(half, before));
  }
}

TEST_F(Fourier, ALineIsUntouchedByItsNeighbours) {
  for (int64_t n : {15, 16, 67}) {
    tensor_t *x = sampled({20, n}), *clean = tensor_fft_rfft(x, unset, -1, nullptr);
    ASSERT_OK(tensor_copy_into(tensor_slice(x, 0, 0, 20, 2), number(NAN)));
    tensor_t *y = tensor_fft_rfft(x, unset, -1, nullptr);
    EXPECT_TRUE(holds(tensor_slice(y, 0, 1, 20, 2), read(tensor_slice(clean, 0, 1, 20, 2))));
    EXPECT_TRUE(holds_values(tensor_all_all(tensor_isnan(tensor_slice(y, 0, 0, 20, 2))), {1}));
  }
}

TEST_F(Fourier, GraphsGiveWhatCallsDo) {
  Body body = [](const Tensors &x) -> Tensors {
    tensor_t *window = tensor_fft_hann_window(16, true, TENSOR_F64, device());
    tensor_t *frames = tensor_fft_stft(x[0], 16, 4, unset, window, true, "reflect", false, true);
    tensor_t *back = tensor_fft_istft(tensor_square(frames), 16, 4, unset, window, true, false, unset, false);
    tensor_t *smooth = tensor_fft_convolve(tensor_fft_convolve(back, window, "same", "direct"), window, "valid", "fft");
    return {tensor_abs(tensor_fft_fft2(smooth, nullptr, 0, nullptr, TENSOR_ALL_AXES, "ortho"))};
  };
  Compiled compiled(body);
  for (uint32_t seed : {1, 2}) {
    Tape tape;
    tensor_t *x = leaf(sampled({2, 40}, seed, TENSOR_F64)), *slopes[2];
    tensor_t *losses[] = {tensor_sum_all(compiled({x})[0]), tensor_sum_all(body({x})[0])};
    for (int i = 0; i < 2; i++) ASSERT_OK(tape_grad(tape, &losses[i], nullptr, 1, &x, 1, 0, &slopes[i]));
    EXPECT_TRUE(holds(losses[0], read(losses[1]), 1e-12));
    EXPECT_TRUE(holds(slopes[0], read(slopes[1]), 1e-10));
  }
  EXPECT_EQ(compiled.traces(), 1);
}

TEST_F(Fourier, SamplesThatNoWindowCoversAreRefusedOrInAGraphNaN) {
  Body body = [](const Tensors &x) -> Tensors {
    return {tensor_fft_istft(x[0], 4, 4, unset, x[1], false, false, unset, false)};
  };
  const Tensors inputs = {tensor_ones(DIMS(3, 1), TENSOR_C64, device()), vector({1, 1, 0, 1})};
  EXPECT_TRUE(fails(body(inputs)[0], TENSOR_ERROR_ARGUMENT, "fft_istft: windows that are 4 apart leave some samples"));
  EXPECT_TRUE(holds_values(Compiled(body)(inputs)[0], {1, 0, NAN, 0}, 1e-6));
}

TEST_F(Fourier, BadArgumentsAreRefusedWithTheirCause) {
  tensor_t *x = sampled({2, 6}), *none = tensor_none(), *whole = sampled({3}, 0, TENSOR_I32);
  auto refuses = [](tensor_t *result, tensor_status status, const char *text) {
    EXPECT_TRUE(fails(result, status, text));
  };
  refuses(tensor_fft_fft(x, 0, -1, nullptr), TENSOR_ERROR_SHAPE, "fft_fft: a transform along axis 1");
  refuses(tensor_fft_irfft(sampled({1}), unset, 0, nullptr), TENSOR_ERROR_SHAPE, "cannot have length 0");
  refuses(tensor_fft_fft(x, INT64_MAX, 0, nullptr), TENSOR_ERROR_SHAPE, "cannot have length");
  refuses(tensor_fft_fft(x, unset, 2, nullptr), TENSOR_ERROR_INDEX, "axis 2");
  refuses(tensor_fft_fftn(x, DIMS(4), DIMS(0, 1), nullptr), TENSOR_ERROR_ARGUMENT, "not one for each of 2 axes");
  refuses(tensor_fft_fft2(whole, nullptr, 0, nullptr, TENSOR_ALL_AXES, nullptr), TENSOR_ERROR_INDEX, "not have 2 axes");
  refuses(tensor_fft_rfftn(x, nullptr, 0, nullptr, 0, nullptr), TENSOR_ERROR_ARGUMENT, "needs an axis");
  refuses(tensor_fft_fftfreq(4, 0, TENSOR_F32, device()), TENSOR_ERROR_ARGUMENT, "cannot be 0 apart");
  refuses(tensor_fft_hann_window(-1, true, TENSOR_F32, device()), TENSOR_ERROR_SHAPE, "cannot have length -1");
  refuses(tensor_fft_kaiser_window(4, true, NAN, TENSOR_F32, device()), TENSOR_ERROR_ARGUMENT, "beta is nan");
  refuses(tensor_fft_stft(x, 8, unset, unset, none, false, nullptr, false, true), TENSOR_ERROR_SHAPE, "no frame of 8");
  refuses(tensor_fft_stft(x, 4, 0, unset, none, true, nullptr, false, true), TENSOR_ERROR_ARGUMENT, "hop_length");
  refuses(tensor_fft_stft(x, 2, 1, unset, whole, true, nullptr, false, true), TENSOR_ERROR_SHAPE, "a window of 3");
  refuses(tensor_fft_istft(x, 8, unset, unset, none, true, false, unset, false), TENSOR_ERROR_SHAPE, "n_fft of 8");
  refuses(tensor_fft_convolve(x, sampled({3, 2}), nullptr, nullptr), TENSOR_ERROR_SHAPE, "do not broadcast");
  refuses(tensor_fft_convolve(x, sampled({0}), nullptr, nullptr), TENSOR_ERROR_SHAPE, "has no elements");
  refuses(tensor_fft_convolve(whole, whole, nullptr, "fft"), TENSOR_ERROR_DTYPE, "would round int32");
}

TEST_F(Fourier, EachMethodOfConvolveAgreesWithTheSums) {
  const std::vector<std::array<Shape, 2>> shapes = {
      {{{3, 150}, {3, 9}}}, {{{140}, {2, 201}}}, {{{2, is_brief() ? 1100 : 8300}, {6}}}};
  for (size_t round = 0; round < 3 * shapes.size(); round++) {
    tensor_dtype_t dtype = std::array{TENSOR_F32, TENSOR_F64, TENSOR_C128}[(round + round / 3) % 3];
    tensor_t *a = draw_view(shapes[round / 3][0], dtype, false), *b = draw_view(shapes[round / 3][1], dtype, false);
    const Array expected = convolved(read(a), read(b), int64_t(round % 3));
    for (const char *method : {"auto", "direct", "fft"}) {
      tensor_t *result = tensor_fft_convolve(a, b, std::array{"full", "same", "valid"}[round % 3], method);
      ASSERT_EQ(shape_of(result), expected.shape) << tensor_last_error();
      EXPECT_LT(distance(read(result).values, expected.values), 4 * epsilon_of(dtype)) << method << describe(a);
    }
  }
}

TEST_F(Fourier, ANaNSpoilsOnlyTheResultsOfConvolveThatItIsPartOf) {
  for (int round = 0; round < 6; round++) {
    std::array<Array, 2> operands = {sample({2, 90}, TENSOR_F64, 1), sample({2, 8}, TENSOR_F64, 2)};
    operands[round % 2].values[5] = NAN;
    for (const char *method : {"direct", "fft"}) {
      tensor_t *result = tensor_fft_convolve(make(operands[0], TENSOR_F64), make(operands[1], TENSOR_F64),
                                             std::array{"full", "same", "valid"}[round / 2], method);
      Array expected = convolved(operands[0], operands[1], round / 2);
      for (Value &value : expected.values) value.imag(0);
      EXPECT_TRUE(holds(result, expected, 1e-13)) << method << " in round " << round;
    }
  }
}

class FourierPlans : public Fourier {
 protected:
  void SetUp() override {
    Fourier::SetUp();
    if (device() != TENSOR_CPU) GTEST_SKIP() << "these are the CPU's";
  }

  // More lengths than the cache holds. The transform of ones is n, and then zeros.
  static bool transforms_many_lengths(int64_t first) {
    for (int64_t n = first; n < first + 150; n++) {
      Scope scope;
      Values expected(n);
      expected[0] = n;
      if (!holds_values(fft(tensor_ones(&n, 1, TENSOR_C128, TENSOR_CPU)), expected, 1e-12)) return false;
    }
    return true;
  }
};

TEST_F(FourierPlans, TheNumberOfThreadsChangesNoBit) {
  for (const Shape &shape : {Shape{1, 30011}, Shape{3, 16384}, Shape{150, 300}}) {
    tensor_t *x = sampled(shape);
    tensor_set_num_threads(1);
    const Array alone = read(tensor_fft_rfft2(x, nullptr, 0, nullptr, TENSOR_ALL_AXES, nullptr));
    for (int threads : {2, 3}) {
      tensor_set_num_threads(threads);
      EXPECT_TRUE(holds(tensor_fft_rfft2(x, nullptr, 0, nullptr, TENSOR_ALL_AXES, nullptr), alone));
    }
  }
}

TEST_F(FourierPlans, AreSharedByThreadsWhileTheyAreDroppedAndInTheChildOfAFork) {
  std::vector<std::thread> threads;
  for (int64_t first : {1, 1, 40}) threads.emplace_back([=] { EXPECT_TRUE(transforms_many_lengths(first)); });
  for (int i = 0; i < 3; i++) {
    tensor_trim_memory();
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    continue;  // the sanitizer's own locks do not survive a fork
#endif
    pid_t child = fork();
    if (child == 0) _exit(!transforms_many_lengths(20));
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
  for (std::thread &thread : threads) thread.join();
}

}  // namespace
