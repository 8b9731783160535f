// Runs a kernel's threads one at a time. Each runs as far ahead of the others as barriers and shuffles let it.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/cuda/doubles/driver.h"
#include "tests/cuda/doubles/fiber.h"

using namespace doubles;

Position tn_double_position;

namespace {

enum class State : uint8_t { kNew, kReady, kAtBarrier, kAtShuffle, kExited };

struct Thread {
  Dimensions index;
  State state;
  int barrier_site;
  Shuffle kind;
  unsigned mask, source_lane;
  uint64_t offered, received;
};

const Launch *launch;
CUresult outcome;
Thread threads[kMaxThreads], *running;
unsigned thread_count;
alignas(16) char dynamic_shared[kMaxSharedBytesOnRequest];

uint64_t volume(Dimensions size) { return uint64_t{size.x} * size.y * size.z; }

Dimensions coordinates(uint64_t index, Dimensions size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

// The odd numbers downwards, then the even ones upwards: ... 3 1 0 2 4 ... Neither neighbour reliably goes first, and
// number 0 is neither first nor last, so reading its result and its reading of theirs both need a barrier.
template <class Integer>
Integer in_turn(Integer turn, Integer count) {
  return turn < count / 2 ? 2 * (count / 2 - turn) - 1 : 2 * (turn - count / 2);
}

void report(CUresult error, const char *cause) {
  const Dimensions &block = tn_double_position.block, &thread = tn_double_position.thread;
  fprintf(stderr, "CUDA double: %s in %s, block (%u, %u, %u), thread (%u, %u, %u)\n", cause,
          launch->function->kernel->name, block.x, block.y, block.z, thread.x, thread.y, thread.z);
  outcome = error;
}

void run_thread() { launch->function->kernel->run_thread(launch->parameters.data()); }

void run_independent_threads() {
  for (unsigned turn = 0; turn < thread_count; turn++) {
    tn_double_position.thread = threads[in_turn(turn, thread_count)].index;
    run_thread();
  }
}

void advance(unsigned index) {
  running = &threads[index];
  if (running->state > State::kReady) return;
  tn_double_position.thread = running->index;
  bool is_new = running->state == State::kNew;
  running->state = State::kExited;  // unless it stops on the way
  is_new ? fiber::start(index, run_thread) : fiber::resume(index);
}

uint64_t received_by(const Thread &thread, const Thread *warp, unsigned arrived) {
  if (thread.kind < Shuffle::kBallot) {
    return arrived >> thread.source_lane & 1 ? warp[thread.source_lane].offered : kPoison * 0x0101010101010101U;
  }
  unsigned lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; lane++) {
    if (!(arrived >> lane & 1)) continue;
    if (warp[lane].offered == (thread.kind == Shuffle::kMatch ? thread.offered : 1)) lanes |= 1U << lane;
  }
  return lanes;
}

// Completes one shuffle that all its living lanes have reached, if there is one.
bool complete_shuffle(Thread *warp, unsigned lanes) {
  for (Thread *first = warp; first < warp + lanes; first++) {
    if (first->state != State::kAtShuffle) continue;
    unsigned arrived = 0, living = 0;
    for (unsigned lane = 0; lane < lanes; lane++) {
      if (warp[lane].state != State::kExited) living |= 1U << lane;
      if (warp[lane].state == State::kAtShuffle && warp[lane].mask == first->mask) arrived |= 1U << lane;
    }
    if (arrived != (first->mask & living)) continue;
    for (unsigned lane = 0; lane < lanes; lane++) {
      if (!(arrived >> lane & 1)) continue;
      warp[lane].received = received_by(warp[lane], warp, arrived);
      warp[lane].state = State::kReady;
    }
    return true;
  }
  return false;
}

void run_warp(unsigned first) {
  unsigned lanes = std::min<unsigned>(kWarpSize, thread_count - first);
  do {
    for (unsigned turn = 0; turn < lanes && outcome == CUDA_SUCCESS; turn++) advance(first + in_turn(turn, lanes));
  } while (outcome == CUDA_SUCCESS && complete_shuffle(&threads[first], lanes));
}

void run_cooperating_threads() {
  unsigned warps = (thread_count + kWarpSize - 1) / kWarpSize;
  auto exited = [](const Thread &thread) { return thread.state == State::kExited; };
  auto arrived = [](const Thread &thread) {
    return thread.state == State::kAtBarrier && thread.barrier_site == threads[0].barrier_site;
  };
  for (State state = State::kNew;; state = State::kReady) {
    for (unsigned i = 0; i < thread_count; i++) threads[i].state = state;
    for (unsigned turn = 0; turn < warps; turn++) run_warp(in_turn(turn, warps) * kWarpSize);
    if (outcome != CUDA_SUCCESS || std::all_of(threads, threads + thread_count, exited)) return;
    if (!std::all_of(threads, threads + thread_count, arrived)) break;
  }
  report(CUDA_ERROR_LAUNCH_FAILED, "a barrier or shuffle that only some threads reach");
}

unsigned source_lane(unsigned lane, Shuffle kind, unsigned operand, unsigned width) {
  unsigned first = lane & ~(width - 1), end = first + width;
  operand %= kWarpSize;
  switch (kind) {
    case Shuffle::kIndex: return first + operand % width;
    case Shuffle::kUp: return lane >= first + operand ? lane - operand : lane;
    case Shuffle::kDown: return lane + operand < end ? lane + operand : lane;
    case Shuffle::kXor: return (lane ^ operand) < end ? lane ^ operand : lane;
    default: return lane;
  }
}

}  // namespace

void doubles::fail_kernel(CUresult error, const char *cause) {
  report(error, cause);
  fiber::yield();
  abort();  // a failed kernel is never resumed
}

CUresult doubles::run_grid(const Launch &next) {
  const Kernel &kernel = *next.function->kernel;
  launch = &next;
  outcome = CUDA_SUCCESS;
  thread_count = volume(next.block);
  for (unsigned i = 0; i < thread_count; i++) threads[i].index = coordinates(i, next.block);
  tn_double_position = {{}, {}, next.block, next.grid, dynamic_shared};
  watch_accesses(next);

  for (uint64_t turn = 0, blocks = volume(next.grid); turn < blocks && outcome == CUDA_SUCCESS; turn++) {
    tn_double_position.block = coordinates(in_turn(turn, blocks), next.grid);
    memset(kernel.shared_start, kPoison, kernel.module_end - kernel.shared_start);
    memset(dynamic_shared, kPoison, next.shared_bytes);
    next.function->cooperates ? run_cooperating_threads() : fiber::start(0, run_independent_threads);
  }
  return outcome;
}

void tn_double_barrier(int site) {
  running->state = State::kAtBarrier;
  running->barrier_site = site;
  fiber::yield();
}

unsigned long long tn_double_shuffle(unsigned mask, unsigned long long bits, Shuffle kind, unsigned operand,
                                     unsigned width) {
  unsigned lane = (running - threads) % kWarpSize;
  if (!(mask >> lane & 1) || width == 0 || kWarpSize % width != 0) {
    fail_kernel(CUDA_ERROR_LAUNCH_FAILED, "a shuffle with a bad mask or width");
  }
  running->state = State::kAtShuffle;
  running->kind = kind;
  running->mask = mask;
  running->source_lane = source_lane(lane, kind, operand, width);
  running->offered = bits;
  fiber::yield();
  return running->received;
}
