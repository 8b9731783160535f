// Which kernel a product takes, and what is copied for it.
#include "tests/cuda/emulation.h"

namespace {

using EmulatedProduct = TensorTest;
using Calls = std::pair<int64_t, int64_t>;  // to our own kernels, and to cuBLAS or cuBLASLt

Calls calls_of(const std::function<tensor_t *()> &work) {
  int64_t gemms = 0;
  int64_t launches = counted(TN_DOUBLE_LAUNCHES, [&] {
    gemms = counted(TN_DOUBLE_GEMMS, [&] { EXPECT_NE(work(), nullptr) << tensor_last_error(); });
  });
  return {launches, gemms};
}

Calls calls_of_graph(const std::function<tensor_t *()> &work) {
  EXPECT_OK(tensor_graph_begin());
  tensor_t *result = work();
  tensor_graph_t *graph = tensor_graph_end(&result, 1);
  Calls calls = calls_of([&] { return tensor_graph_run(graph, nullptr, 0, &result, 1, 0) == 1 ? result : nullptr; });
  tensor_graph_release(graph);
  return calls;
}

tensor_t *ones(const Shape &shape, tensor_dtype_t dtype = TENSOR_F32) {
  return tensor_ones(LIST(shape), dtype, device());
}

tensor_t *einsum(const char *equation, tensor_t *a, tensor_t *b) {
  return tensor_einsum(equation, std::vector{a, b}.data(), 2);
}

TEST_F(EmulatedProduct, TransposedAndBatchedProductsAreOneCallWithNoCopy) {
  for (tensor_dtype_t dtype : {TENSOR_F16, TENSOR_BF16, TENSOR_F32, TENSOR_F64, TENSOR_C64, TENSOR_C128}) {
    tensor_t *x = ones({3, 96, 96}, dtype), *adjoint = tensor_conj_view(tensor_transpose(x, 1, 2));
    EXPECT_EQ(calls_of([&] { return tensor_matmul(x, adjoint); }), Calls(0, 1));
    EXPECT_EQ(calls_of([&] { return tensor_matmul(adjoint, tensor_select(x, 0, 0)); }), Calls(0, 1));
  }
}

TEST_F(EmulatedProduct, CopiesOnlyTheOperandsThatAreNoBatchOfMatrices) {
  tensor_t *x = ones({16, 16, 16}, TENSOR_C64);
  for (const auto &[equation, copies] :
       {std::pair{"ikl,jkl->ji", 0}, {"bki,jkb->bij", 1}, {"bik,jbk->ibj", 0}, {"kil,ljk->ij", 2}}) {
    EXPECT_EQ(calls_of([&, text = equation] { return einsum(text, x, x); }), Calls(copies, 1)) << equation;
  }
  // An axis of one operand alone can be the batch.
  EXPECT_EQ(calls_of([&] { return tensor_contract(x, "akb", tensor_select(x, 0, 0), "jk", "ajb", nullptr, 0); }),
            Calls(0, 1));
}

TEST_F(EmulatedProduct, AShortSumIsWrittenStraightToAPermutedResult) {
  tensor_t *a = ones({8, 6, 6, 6}), *b = ones({6, 6, 6, 6});
  EXPECT_EQ(calls_of([&] { return einsum("aedg,cbfg->fedcba", a, b); }), Calls(1, 0));
}

TEST_F(EmulatedProduct, ASmallOneIsOneLaunchWithItsEpilogue) {
  tensor_t *x = ones({16, 64}), *w = ones({32, 64}, TENSOR_F16), *bias = ones({32});
  EXPECT_EQ(calls_of([&] { return tensor_linear(x, w, bias); }), Calls(1, 0));
  EXPECT_EQ(calls_of_graph([&] { return tensor_tanh(tensor_linear(x, w, bias)); }), Calls(1, 0));
}

TEST_F(EmulatedProduct, ALargeOneAddsABiasAndAResidualInItsOneCall) {
  for (tensor_dtype_t dtype : {TENSOR_BF16, TENSOR_F32}) {
    tensor_t *x = ones({2, 64, 128}, dtype), *w = ones({128, 128}, dtype), *bias = ones({128}, dtype);
    EXPECT_EQ(calls_of([&] { return tensor_linear(x, w, bias); }), Calls(0, 1));
    EXPECT_EQ(calls_of_graph([&] { return tensor_add(x, tensor_matmul(x, w)); }), Calls(0, 1));
    EXPECT_EQ(calls_of_graph([&] { return tensor_add(tensor_linear(x, w, bias), x); }), Calls(0, 1));
  }
}

}  // namespace
