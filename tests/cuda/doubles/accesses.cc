// Checks a kernel's loads and stores, to the byte. The prelude routes them here.
#include <cstring>

#include "tests/cuda/doubles/driver.h"
#include "tests/cuda/doubles/fiber.h"

using namespace doubles;

namespace {

CUcontext context;
std::vector<Range> *allowed;  // never destroyed, since kernels may run during exit

[[gnu::noinline]] void admit(uintptr_t address, size_t size) {
  auto pinned = driver().pinned.lower_bound(address);
  if (pinned != driver().pinned.end() && pinned->second.holds(address, size)) return allowed->push_back(pinned->second);
  if (!reach(context, address, size)) fail_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside the device's memory");
  allowed->push_back(allocation_at(address, size)->range);
}

[[gnu::always_inline]] inline void check(const void *pointer, size_t size) {
  auto address = reinterpret_cast<uintptr_t>(pointer);
  for (const Range &range : *allowed) {
    if (range.holds(address, size)) return;
  }
  if (size > 0) admit(address, size);
}

// The compiler does not report the store of a large structure that a function returns. So that it works all the same,
// whatever a parameter may point to is accessible from the start.
void reach_pointees(const char *parameter, const unsigned *sizes) {
  for (; *sizes; parameter += *sizes++) {
    for (size_t offset = 0; offset + sizeof(uintptr_t) <= *sizes; offset += sizeof(uintptr_t)) {
      uintptr_t word;
      memcpy(&word, parameter + offset, sizeof word);
      reach(context, word, 0);
    }
  }
}

}  // namespace

void doubles::watch_accesses(const Launch &launch) {
  const Kernel &kernel = *launch.function->kernel;
  auto module_size = static_cast<size_t>(kernel.module_end - kernel.module_start);
  context = launch.function->context;
  reach_pointees(launch.parameters.data(), kernel.parameter_sizes);
  if (!allowed) allowed = new std::vector<Range>;
  *allowed = {fiber::stacks(),
              {reinterpret_cast<uintptr_t>(kernel.module_start), module_size},
              {reinterpret_cast<uintptr_t>(launch.parameters.data()), launch.parameters.size()},
              {reinterpret_cast<uintptr_t>(tn_double_position.shared), launch.shared_bytes},
              {reinterpret_cast<uintptr_t>(&tn_double_position), sizeof tn_double_position}};
}

extern "C" {

void tn_double_access1(const void *pointer) { check(pointer, 1); }
void tn_double_access2(const void *pointer) { check(pointer, 2); }
void tn_double_access4(const void *pointer) { check(pointer, 4); }
void tn_double_access8(const void *pointer) { check(pointer, 8); }
void tn_double_access16(const void *pointer) { check(pointer, 16); }
void tn_double_accessN(const void *pointer, size_t size) { check(pointer, size); }

void *tn_double_memcpy(void *to, const void *from, size_t size) {
  check(to, size);
  check(from, size);
  return memcpy(to, from, size);
}

void *tn_double_memset(void *to, int byte, size_t size) {
  check(to, size);
  return memset(to, byte, size);
}

void tn_double_misaligned() { fail_kernel(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access"); }
void tn_double_bad_subscript() { fail_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "a subscript outside its array"); }
void tn_double_ignore() {}
}
