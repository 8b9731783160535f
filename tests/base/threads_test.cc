#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/support/tensors.h"

namespace {

using Threads = TensorTest;

void on_threads(int count, const std::function<void(int)> &work) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; index++) threads.emplace_back([&work, index] { Scope(), work(index); });
  for (std::thread &thread : threads) thread.join();
}

bool pool_works() {
  Scope scope;
  tensor_t *ones = tensor_ones(DIMS(300, 300), TENSOR_F32, TENSOR_CPU);
  return holds_values(tensor_sum_all(tensor_matmul(ones, ones)), {27e6});
}

TEST_F(Threads, ManyCallersShareThePool) {
  tensor_set_num_threads(4);
  on_threads(6, [](int) {
    for (int round = 0; round < 20; round++) EXPECT_TRUE(pool_works());
  });
  EXPECT_TRUE(fails(tensor_set_num_threads(0), TENSOR_ERROR_ARGUMENT, "set_num_threads: 0"));
}

TEST_F(Threads, WorkOnBothSidesOfAFork) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "the sanitizer cannot start threads after a fork";
#endif
  tensor_set_num_threads(3);
  ASSERT_TRUE(pool_works());
  pid_t child = fork();
  if (child == 0) alarm(30), _exit(!pool_works());
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(pool_works());
}

TEST_F(Threads, ATapeStaysOnItsThreadButItsEntriesServeAny) {
  Tape tape;
  tensor_t *x = leaf(vector({3})), *loss = tensor_multiply(x, x);
  on_threads(1, [&](int) {
    EXPECT_EQ(tensor_requires_grad(tensor_exp(x)), 0);
    EXPECT_TRUE(fails(tape_backward(tape, loss), TENSOR_ERROR_HANDLE, "no open tape of this thread"));
    EXPECT_OK(tape_backward(Tape(), loss));
  });
  EXPECT_TRUE(holds_values(tensor_grad(x), {6}));
}

// The flag orders nothing, so that the sanitizer sees the scope's tidying and the release as simultaneous.
TEST_F(Threads, AnotherMayReleaseAHandleWhileItsScopeIsTidied) {
  tensor_t *given = number(1);
  std::atomic<bool> is_tidied = false;
  std::thread other([&] {
    while (!is_tidied.load(std::memory_order_relaxed)) std::this_thread::yield();
    EXPECT_OK(tensor_release(given));
  });
  for (int round = 0; round < 1000; round++) tensor_release(number(2));
  is_tidied.store(true, std::memory_order_relaxed);
  other.join();
}

TEST_F(Threads, PassesAddUpInSharedLeaves) {
  Tape tape;
  tensor_t *a = leaf(vector({1, 2})), *b = leaf(vector({3, 4})), *shared = tensor_multiply(a, b);
  on_threads(4, [&](int) {
    Tape own;
    for (int round = 0; round < 500; round++) {
      EXPECT_OK(tape_backward_with(own, tensor_sum_all(shared), tensor_none(), TAPE_KEEP));
    }
  });
  EXPECT_TRUE(holds_values(tensor_grad(a), {6000, 8000}));
  EXPECT_TRUE(holds_values(tensor_grad(b), {2000, 4000}));
}

// Each write keeps all elements equal, so a torn read or a lost write would show.
TEST_F(Threads, AConflictingWriteIsAnErrorAndNotARace) {
  tensor_t *x = tensor_zeros(DIMS(20000), TENSOR_I64, device());
  std::atomic<int> writes = 0, conflicts = 0;
  on_threads(4, [&](int index) {
    while (conflicts < 100 || writes < 100) {
      Scope scope;
      tensor_t *copy = index % 2 ? tensor_copy(x) : nullptr;
      if (copy) {
        EXPECT_TRUE(holds(tensor_select(copy, 0, 0), read(tensor_select(copy, 0, -1))));
      } else if (index % 2 == 0 && tensor_add_into(x, x, tensor_scalar_i64(1)) == TENSOR_OK) {
        writes++;
      } else {
        EXPECT_TRUE(failed_with(TENSOR_ERROR_BUSY, "another thread is"));
        conflicts++;
      }
      std::this_thread::yield();
    }
  });
  EXPECT_TRUE(holds_values(x, std::vector<Value>(20000, writes.load())));
}

}  // namespace
