#include <unistd.h>

#include "tests/cpp/support.h"
#include "tests/support/tiny_model.h"

namespace {

using Floats = std::vector<float>;

class CppOnnx : public CppTest {
 protected:
  CppOnnx() { write_tiny_onnx(path.c_str()); }
  ~CppOnnx() override { unlink(path.c_str()); }

  const std::string path = testing::TempDir() + "tenuto-cpp-" + std::to_string(getpid()) + ".onnx";
};

TEST_F(CppOnnx, AModelDescribesItselfAndRuns) {
  tn::Model model = tn::Model::load(path);
  tn::Tensor x = tn::ones({1, 2});
  tn::Port input = model.inputs().at(0);
  EXPECT_EQ(input.name + input.symbols.at(0), "arows");
  EXPECT_EQ(input.dtype, tn::float32);
  EXPECT_EQ(input.shape, (std::vector<int64_t>{TENSOR_MODEL_UNKNOWN, 2}));
  EXPECT_FALSE(model.outputs().at(1).shape);
  EXPECT_EQ(model(x).at(0).to_vector<float>(), (Floats{4.5, 0}));
  auto [name, count] = model.run({{"a", x}}).at(1);
  EXPECT_EQ(name, "k");
  EXPECT_EQ(count.to_vector<int64_t>(), std::vector<int64_t>{2});
  EXPECT_ERROR(model.run({{"b", x}}), ARGUMENT, "no input \"b\"");
  EXPECT_ERROR(model.run({{"a", x}, {"a", x}}), ARGUMENT, "given twice");
  EXPECT_ERROR(model(tn::ones({3})), SHAPE, "has to be [rows, 2]");
}

TEST_F(CppOnnx, AModelIsAModuleThatIsSavedWithItsWeights) {
  tn::Model model = tn::Model::load(path);
  tn::Tensor x = tn::ones({1, 2});
  EXPECT_EQ(model.named_parameters().at(1).first, "b");
  model.load_state_dict({{"b", tn::ones({2})}}, false);
  model.to(tn::float64);
  model.save(path);
  EXPECT_EQ(tn::Model::load(path)(x).at(0).to_vector<float>(), (Floats{5, 0}));
}

TEST_F(CppOnnx, InCNothingRunsWithoutRoomForAllOutputs) {
  tn::Model model = tn::Model::load(path);
  tn::Tensor x = tn::ones({1, 2});
  const tensor_t *input = x.handle();
  tensor_t *results[2] = {};
  EXPECT_EQ(tensor_model_call(model.model(), &input, 1, results, 1), 2);
  EXPECT_EQ(results[0], nullptr);
  EXPECT_EQ(tensor_model_name(model.model(), TENSOR_MODEL_INPUTS, 1), nullptr);
  EXPECT_EQ(tensor_model_size(model.model(), TENSOR_MODEL_OUTPUTS, 1, 0), -1);
  EXPECT_EQ(tensor_model_size(model.model(), TENSOR_MODEL_OUTPUTS, 0, -1), 2);
  EXPECT_EQ(tensor_model_count(model.model(), 2), -1);
}

}  // namespace
