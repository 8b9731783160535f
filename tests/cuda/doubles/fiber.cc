#include "tests/cuda/doubles/fiber.h"

#include <sys/mman.h>
#include <ucontext.h>

namespace doubles::fiber {
namespace {

constexpr size_t kStackSize = 256 << 10, kGuardSize = 64 << 10;

// For the compiler's own setjmp, which unlike swapcontext makes no system call.
struct Point {
  void *words[5];
};

struct Fiber {
  bool created;
  Point beginning, paused;
};

Fiber fibers[kMaxThreads], *running;
Point scheduler;
void (*next_body)();

[[noreturn, gnu::noinline]] void jump(Point &to) { __builtin_longjmp(to.words, 1); }

[[gnu::noinline]] void switch_to(Point &to, Point &from) {
  if (!__builtin_setjmp(from.words)) jump(to);
}

void fiber_main() {
  __builtin_setjmp(running->beginning.words);
  next_body();
  jump(scheduler);
}

char *region() {
  static void *pages =
      mmap(nullptr, kMaxThreads * kStackSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return static_cast<char *>(pages);
}

[[noreturn, gnu::noinline]] void create(size_t index) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = region() + index * kStackSize + kGuardSize;
  if (mprotect(context.uc_stack.ss_sp, kStackSize - kGuardSize, PROT_READ | PROT_WRITE) != 0) abort();
  context.uc_stack.ss_size = kStackSize - kGuardSize - index % 128 * 320;  // spreads the stacks over the cache's sets
  context.uc_link = nullptr;
  makecontext(&context, fiber_main, 0);
  fibers[index].created = true;
  setcontext(&context);
  abort();
}

}  // namespace

void start(unsigned index, void (*body)()) {
  running = &fibers[index];
  next_body = body;
  if (__builtin_setjmp(scheduler.words)) return;
  if (!running->created) create(index);
  jump(running->beginning);
}

void resume(unsigned index) {
  running = &fibers[index];
  switch_to(running->paused, scheduler);
}

void yield() { switch_to(scheduler, running->paused); }

Range stacks() { return {reinterpret_cast<uintptr_t>(region()), kMaxThreads * kStackSize}; }

}  // namespace doubles::fiber
