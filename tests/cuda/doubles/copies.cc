// Copies. Those of pinned memory touch it only when they run; pageable memory is done with when the call returns.
#include <cstring>

#include "tests/cuda/doubles/driver.h"

using namespace doubles;

namespace {

enum class Kind : uint8_t { kDevice, kPinned, kPageable };

// One end of a copy.
struct Place {
  Kind kind;
  uintptr_t address;
  CUcontext context = nullptr;

  void *pointer() const { return reinterpret_cast<void *>(address); }  // NOLINT(performance-no-int-to-ptr)
};

bool is_pinned(uintptr_t address, size_t size) {
  auto below = driver().pinned.lower_bound(address);
  return below != driver().pinned.end() && below->second.holds(address, size);
}

Place on_device(CUcontext context, CUdeviceptr address, size_t size) {
  Allocation *allocation = allocation_at(address, size);
  require(allocation && allocation->context == context);
  return {Kind::kDevice, address, context};
}

Place on_host(const void *pointer, size_t size) {
  auto address = reinterpret_cast<uintptr_t>(pointer);
  require(pointer && !allocation_at(address, 1) && is_pinned(address, 1) == is_pinned(address, size));
  return {is_pinned(address, size) ? Kind::kPinned : Kind::kPageable, address};
}

// Memory may have been freed since the copy was queued.
bool still_there(const Place &place, size_t size) {
  if (place.kind == Kind::kDevice) return reach(place.context, place.address, size);
  return place.kind == Kind::kPageable || is_pinned(place.address, size);
}

void copy(CUstream stream, Place to, Place from, size_t size) {
  require(to.address + size <= from.address || from.address + size <= to.address);
  // A capture would keep the address of pageable memory, and read or write it at each launch.
  if (from.kind == Kind::kPageable || to.kind == Kind::kPageable) refuse_if_capturing(stream);
  std::vector<char> staged(from.kind == Kind::kPageable ? size : 0);
  if (!staged.empty()) memcpy(staged.data(), from.pointer(), size);
  enqueue(stream, [to, from, size, staged = std::move(staged)] {
    if (!still_there(to, size) || !still_there(from, size)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    memcpy(to.pointer(), staged.empty() ? from.pointer() : staged.data(), size);
    return CUDA_SUCCESS;
  });
  if (to.kind == Kind::kPageable) synchronize(stream->end());
}

}  // namespace

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream handle) {
  return entry([&] {
    CUstream stream = current_stream(handle);
    if (size > 0) copy(stream, on_device(stream->context, to, size), on_host(from, size), size);
  });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream handle) {
  return entry([&] {
    CUstream stream = current_stream(handle);
    if (size > 0) copy(stream, on_host(to, size), on_device(stream->context, from, size), size);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream handle) {
  return entry([&] {
    CUstream stream = current_stream(handle);
    if (size > 0) copy(stream, on_device(stream->context, to, size), on_device(stream->context, from, size), size);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size,
                           CUstream handle) {
  return entry([&] {
    CUstream stream = current_stream(handle);
    usable(to_context);
    usable(from_context);
    if (size > 0) copy(stream, on_device(to_context, to, size), on_device(from_context, from, size), size);
  });
}
