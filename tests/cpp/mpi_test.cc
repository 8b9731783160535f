#include "tests/cpp/support.h"

namespace {

using Ranks = CppTest;

TEST_F(Ranks, AreOneWithoutALauncher) {
  EXPECT_EQ(tn::mpi::rank(), 0);
  EXPECT_EQ(tn::mpi::size(), 1);
  tn::mpi::barrier();
  tn::Tape tape;
  tn::Tensor weight = (tn::ones({2}) * 3.0).set_requires_grad();
  tn::mpi::broadcast_parameters({weight});
  tn::mpi::backward(tape, sum(square(weight)), {weight});
  tn::mpi::average_gradients({weight});
  EXPECT_EQ(tn::mpi::all_reduce(weight.grad(), "mean").to_vector(), (Doubles{6, 6}));
  EXPECT_EQ(tn::mpi::all_gather(weight).to_vector(), (Doubles{3, 3}));
  EXPECT_TRUE(throws([&] { tn::mpi::broadcast(weight, 1); }, TENSOR_ERROR_INDEX, "the root 1"));
}

}  // namespace
