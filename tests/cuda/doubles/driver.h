// The state of the driver's double, and what its files ask of each other. One lock guards all of it.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_DRIVER_H
#define TENUTO_TESTS_CUDA_DOUBLES_DRIVER_H

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "tests/cuda/doubles/kernel.h"
#include "tests/cuda/doubles/services.h"

namespace doubles {

constexpr int kPoison = 0xff;  // a NaN in every float type
constexpr int kWarpSize = 32;
constexpr int kMaxThreads = 1024;
constexpr int kMaxSharedBytes = 48 << 10, kMaxSharedBytesOnRequest = 99 << 10;
constexpr Dimensions kMaxBlock = {1024, 1024, 64};
constexpr Dimensions kMaxGrid = {0x7fffffff, 65535, 65535};

struct Range {
  uintptr_t start = 0;
  size_t size = 0;

  bool holds(uintptr_t address, size_t length) const { return length <= size && address - start <= size - length; }
};

// A point in a stream: its work up to this serial number.
struct Mark {
  CUstream stream = nullptr;
  uint64_t serial = 0;
};

struct Work {
  uint64_t serial;
  std::vector<Mark> after;
  Task task;
};

struct Allocation {
  CUcontext context;
  Range range;
  bool poisoned = false, accessible = false;
};

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  bool invalidated;
  std::vector<Task> tasks;  // an empty one is an allocation
};

}  // namespace doubles

struct CUstream_st {
  CUcontext context = nullptr;
  bool blocking = true;  // takes turns with the default stream
  std::deque<doubles::Work> queue;
  std::optional<doubles::Capture> capture = std::nullopt;

  doubles::Mark end() { return {this, queue.empty() ? 0 : queue.back().serial}; }
};

struct CUevent_st {
  CUcontext context;
  doubles::Mark mark;
};

// A device and its primary context.
struct CUctx_st {
  bool retained = false;
  CUresult error = CUDA_SUCCESS;
  size_t capacity = 0, used = 0;
  std::deque<CUstream_st> streams;  // the default stream comes first
  CUstream_st joined;               // waits for them all, on behalf of events
  std::set<CUcontext> peers;
};

struct CUfunc_st {
  CUcontext context;
  std::shared_ptr<void> library;
  const doubles::Kernel *kernel;
  bool cooperates;  // has barriers or shuffles
  int most_dynamic_bytes;
};

namespace doubles {

struct Driver {
  Driver();

  std::mutex mutex;
  std::deque<CUctx_st> contexts;
  std::map<CUevent, std::unique_ptr<CUevent_st>> events;
  std::map<const void *, std::shared_ptr<CUfunc_st>> modules;  // a module is its one function
  std::map<uintptr_t, Allocation, std::greater<>> allocations;
  std::map<uintptr_t, Range, std::greater<>> pinned;
  std::vector<Allocation *> accessible;
  CUresult next_launch_error = CUDA_SUCCESS, next_kernel_error = CUDA_SUCCESS;
  int captures_to_invalidate = 0;
};

// devices.cc
Driver &driver();
CUresult initialization_status();
int architecture();

struct Refusal {
  CUresult error;
};

inline void require(bool condition, CUresult error = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Refusal{error};
}

// Runs the body of an entry point under the lock, and returns what it was refused with.
template <class Body>
CUresult entry(const Body &body) {
  if (CUresult status = initialization_status()) return status;
  std::lock_guard lock(driver().mutex);
  try {
    body();
  } catch (const Refusal &refusal) {
    return refusal.error;
  }
  return CUDA_SUCCESS;
}

// contexts.cc: both refuse a context that has failed.
CUcontext usable(CUcontext context);
CUcontext current_context();

// streams.cc
CUstream current_stream(CUstream handle);  // refuses a stream of any but the current context
void enqueue(CUstream stream, Task task, Mark after = {});
void finish(CUcontext context);
void synchronize(CUcontext context);
void synchronize(Mark mark);

// graphs.cc: each ends the captures that it finds in its way, and refuses.
void refuse_if_capturing(CUstream stream);
void refuse_if_capturing(CUcontext context);
void refuse_if_unsafe_in_a_capture();  // for a call that only the relaxed mode allows

// modules.cc
Task kernel_task(const CUDA_KERNEL_NODE_PARAMS &parameters);

// memory.cc
Allocation *allocation_at(uintptr_t address, size_t size);
void hide_device_memory();

// grid.cc
struct Launch {
  std::shared_ptr<CUfunc_st> function;
  Dimensions grid, block;
  unsigned shared_bytes;
  std::vector<char> parameters;  // packed
};
CUresult run_grid(const Launch &launch);
[[noreturn]] void fail_kernel(CUresult error, const char *cause);  // from within one of its threads

// accesses.cc
void watch_accesses(const Launch &launch);

}  // namespace doubles

#endif
