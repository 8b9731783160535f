// Initialisation, and what the devices say of themselves.
#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "tests/cuda/doubles/driver.h"

using namespace doubles;

namespace {

std::atomic<pid_t> initialized_process;

size_t setting(const char *name, size_t otherwise) {
  const char *text = getenv(name);
  return text && *text ? strtoul(text, nullptr, 10) : otherwise;
}

void require_device(CUdevice device) {
  require(static_cast<size_t>(device) < driver().contexts.size(), CUDA_ERROR_INVALID_DEVICE);
}

unsigned attribute_value(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return architecture() / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return architecture() % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return setting("TENUTO_DOUBLE_MULTIPROCESSORS", 2);
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMaxThreads;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2 * kMaxThreads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return kMaxBlock.x;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return kMaxBlock.y;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return kMaxBlock.z;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return kMaxGrid.x;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return kMaxGrid.y;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return kMaxGrid.z;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kMaxSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return kMaxSharedBytesOnRequest;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK: return 65536;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
    default: throw Refusal{CUDA_ERROR_INVALID_VALUE};
  }
}

}  // namespace

Driver::Driver() : contexts(setting("TENUTO_DOUBLE_DEVICES", 2)) {
  for (CUctx_st &context : contexts) {
    context.capacity = setting("TENUTO_DOUBLE_MEMORY_MB", 1024) << 20;
    context.streams.emplace_back().context = &context;
  }
}

// Never destroyed, since other libraries' exit handlers may still call.
Driver &doubles::driver() {
  static auto *instance = new Driver;
  return *instance;
}

int doubles::architecture() { return static_cast<int>(setting("TENUTO_DOUBLE_ARCHITECTURE", 80)); }

bool doubles::runs_nothing() {
  static const bool is_set = setting("TENUTO_DOUBLE_RUNS_NOTHING", 0);
  return is_set;
}

// Takes no lock, which a forked child may have inherited shut.
CUresult doubles::initialization_status() {
  return initialized_process == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuInit(unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (driver().contexts.empty()) return CUDA_ERROR_NO_DEVICE;
  pid_t none = 0;
  initialized_process.compare_exchange_strong(none, getpid());
  return initialization_status();
}

CUresult cuDriverGetVersion(int *version) {
  if (!version) return CUDA_ERROR_INVALID_VALUE;
  *version = static_cast<int>(setting("TENUTO_DOUBLE_DRIVER_VERSION", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  return entry([&] {
    require(count);
    *count = static_cast<int>(driver().contexts.size());
  });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return entry([&] {
    require(device);
    require_device(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  return entry([&] {
    require(name && length > 0);
    require_device(device);
    snprintf(name, length, "Emulated device %d", device);
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return entry([&] {
    require(value);
    require_device(device);
    *value = static_cast<int>(attribute_value(attribute));
  });
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  return entry([&] {
    require(can);
    require_device(device);
    require_device(peer);
    *can = device != peer;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return entry([&] {
    require(flags == 0);
    require(usable(peer) != current_context(), CUDA_ERROR_INVALID_DEVICE);
    require(current_context()->peers.insert(peer).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return entry([&] {
    require(context);
    require_device(device);
    *context = &driver().contexts[device];
    (*context)->retained = true;
  });
}
