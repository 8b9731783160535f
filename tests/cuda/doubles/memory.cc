// Device and pinned memory. An allocation's pages are accessible only while queued work that uses them is running.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "tests/cuda/doubles/driver.h"

using namespace doubles;

namespace {

// An allocation starts this far into its pages, so that it is aligned as promised and no better.
constexpr size_t kAlignment = 256;

char *pages_of(const Allocation &allocation) {
  return reinterpret_cast<char *>(allocation.range.start - kAlignment);  // NOLINT(performance-no-int-to-ptr)
}

void set_accessible(Allocation &allocation, bool accessible) {
  int protection = accessible ? PROT_READ | PROT_WRITE : PROT_NONE;
  if (mprotect(pages_of(allocation), kAlignment + allocation.range.size, protection) != 0) abort();
  allocation.accessible = accessible;
}

void *map_pages(size_t size, int protection) {
  void *pages = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return pages;
}

size_t free_bytes(CUcontext context) { return context->capacity - std::min(context->used, context->capacity); }

}  // namespace

Allocation *doubles::allocation_at(uintptr_t address, size_t size) {
  auto below = driver().allocations.lower_bound(address);
  return below != driver().allocations.end() && below->second.range.holds(address, size) ? &below->second : nullptr;
}

bool doubles::reach(CUcontext context, uintptr_t address, size_t size) {
  Allocation *allocation = allocation_at(address, size);
  if (!allocation || allocation->context != context) return false;
  if (!allocation->accessible) {
    set_accessible(*allocation, true);
    driver().accessible.push_back(allocation);
  }
  // Poisoning at first use keeps memory that is never used free of cost.
  if (!allocation->poisoned) memset(pages_of(*allocation) + kAlignment, kPoison, allocation->range.size);
  allocation->poisoned = true;
  return true;
}

void doubles::hide_device_memory() {
  for (Allocation *allocation : driver().accessible) set_accessible(*allocation, false);
  driver().accessible.clear();
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  return entry([&] {
    CUcontext context = current_context();
    refuse_if_unsafe_in_a_capture();
    require(address && size > 0);
    require(size <= free_bytes(context), CUDA_ERROR_OUT_OF_MEMORY);
    uintptr_t start = reinterpret_cast<uintptr_t>(map_pages(kAlignment + size, PROT_NONE)) + kAlignment;
    driver().allocations[start] = {context, {start, size}};
    context->used += size;
    count(TN_DOUBLE_ALLOCATIONS);
    count(TN_DOUBLE_BYTES_ALLOCATED, static_cast<int64_t>(size));
    *address = start;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return entry([&] {
    current_context();
    refuse_if_unsafe_in_a_capture();
    if (!address) return;
    require(driver().allocations.count(address));
    Allocation allocation = driver().allocations[address];
    synchronize(allocation.context);
    munmap(pages_of(allocation), kAlignment + allocation.range.size);
    driver().allocations.erase(address);
    allocation.context->used -= allocation.range.size;
    count(TN_DOUBLE_FREES);
    count(TN_DOUBLE_BYTES_ALLOCATED, -static_cast<int64_t>(allocation.range.size));
  });
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  return entry([&] {
    CUcontext context = current_context();
    if (free) *free = free_bytes(context);
    if (total) *total = context->capacity;
  });
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
  return entry([&] {
    current_context();
    require(pointer && size > 0);
    require(flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
    *pointer = memset(map_pages(size, PROT_READ | PROT_WRITE), kPoison, size);
    auto start = reinterpret_cast<uintptr_t>(*pointer);
    driver().pinned[start] = {start, size};
  });
}

CUresult cuMemFreeHost(void *pointer) {
  return entry([&] {
    CUcontext context = current_context();
    auto pinned = driver().pinned.find(reinterpret_cast<uintptr_t>(pointer));
    require(pinned != driver().pinned.end());
    synchronize(context);
    munmap(pointer, pinned->second.size);
    driver().pinned.erase(pinned);
  });
}
