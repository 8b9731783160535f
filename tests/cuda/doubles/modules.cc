// Loading modules, and queueing their kernels.
#include <dlfcn.h>

#include <algorithm>
#include <utility>

#include "tests/cuda/doubles/driver.h"
#include "tests/cuda/doubles/image.h"
#include "tests/cuda/doubles/temporary_folder.h"

using namespace doubles;

namespace {

Image runnable_image(const char *data) {
  std::optional<Image> image = Image::decode(data);
  if (!image)
    throw Refusal{Image::starts_with(data, Image::kPtxMagic) ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_INVALID_IMAGE};
  // PTX runs on every later architecture, a cubin only within its major version.
  require(image->architecture <= architecture(), image->is_ptx ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU);
  require(image->is_ptx || image->architecture / 10 == architecture() / 10, CUDA_ERROR_NO_BINARY_FOR_GPU);
  return *image;
}

std::shared_ptr<void> load(const std::string &library) {
  static uint64_t loads = 0;  // the loader takes a name that it has seen for the same library
  TemporaryFolder folder;
  void *handle = dlopen(folder.write(std::to_string(loads++) + ".so", library).c_str(), RTLD_NOW);
  if (!handle) fprintf(stderr, "CUDA double: %s\n", dlerror());
  require(handle, CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
  return {handle, dlclose};
}

const std::shared_ptr<CUfunc_st> &in_current_context(const void *handle) {
  CUcontext context = current_context();
  auto found = driver().modules.find(handle);
  require(found != driver().modules.end() && found->second->context == context, CUDA_ERROR_INVALID_HANDLE);
  return found->second;
}

// Less the module's padding.
int static_bytes(const Kernel &kernel) { return std::max<int>(kernel.module_end - kernel.shared_start - 64, 0); }

bool within(Dimensions size, Dimensions limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

std::vector<char> pack(const Kernel &kernel, void **parameters) {
  std::vector<char> packed;
  for (int i = 0; kernel.parameter_sizes[i]; i++) {
    require(parameters && parameters[i]);
    const char *bytes = static_cast<const char *>(parameters[i]);
    packed.insert(packed.end(), bytes, bytes + kernel.parameter_sizes[i]);
  }
  return packed;
}

}  // namespace

CUresult cuModuleLoadData(CUmodule *module, const void *data) {
  return entry([&] {
    CUcontext context = current_context();
    require(module && data);
    Image image = runnable_image(static_cast<const char *>(data));
    std::shared_ptr<void> library = load(image.library);
    const auto *kernel = static_cast<const Kernel *>(dlsym(library.get(), "tn_double_kernel"));
    require(static_bytes(*kernel) <= kMaxSharedBytes, CUDA_ERROR_INVALID_PTX);
    auto imports = [&](const char *name) { return image.library.find(name) != std::string::npos; };
    bool cooperates = imports("tn_double_barrier") || imports("tn_double_shuffle");
    auto function = std::make_shared<CUfunc_st>(
        CUfunc_st{context, library, kernel, cooperates, kMaxSharedBytes - static_bytes(*kernel)});
    driver().modules[function.get()] = function;
    *module = reinterpret_cast<CUmodule>(function.get());
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return entry([&] { driver().modules.erase(in_current_context(module).get()); });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return entry([&] {
    CUfunction found = in_current_context(module).get();
    require(function && name);
    // The symbol is missing if the kernel's name was mangled.
    require(runs_nothing() || (std::string_view(name) == found->kernel->name && dlsym(found->library.get(), name)),
            CUDA_ERROR_NOT_FOUND);
    *function = found;
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return entry([&] {
    require(in_current_context(function) && attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    require(value >= 0 && value + static_bytes(*function->kernel) <= kMaxSharedBytesOnRequest);
    function->most_dynamic_bytes = value;
  });
}

Task doubles::kernel_task(const CUDA_KERNEL_NODE_PARAMS &with) {
  Launch launch = {in_current_context(with.func),
                   {with.gridDimX, with.gridDimY, with.gridDimZ},
                   {with.blockDimX, with.blockDimY, with.blockDimZ},
                   with.sharedMemBytes,
                   {}};
  require(within(launch.grid, kMaxGrid) && within(launch.block, kMaxBlock));
  require(with.blockDimX * with.blockDimY * with.blockDimZ <=
          std::min<unsigned>(kMaxThreads, with.func->kernel->max_threads));
  require(with.sharedMemBytes <= static_cast<unsigned>(with.func->most_dynamic_bytes));
  require(!(with.kernelParams && with.extra));
  require(!with.extra, CUDA_ERROR_NOT_SUPPORTED);
  launch.parameters = pack(*with.func->kernel, with.kernelParams);
  return [launch = std::move(launch)] { return run_grid(launch); };
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream handle, void **parameters,
                        void **extra) {
  return entry([&] {
    CUstream stream = current_stream(handle);
    Task task = kernel_task({function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, parameters,
                             extra, nullptr, nullptr});
    CUresult now = std::exchange(driver().next_launch_error, CUDA_SUCCESS);
    require(now == CUDA_SUCCESS, now);
    if (CUresult later = std::exchange(driver().next_kernel_error, CUDA_SUCCESS)) task = [later] { return later; };
    if (!stream->capture) count(TN_DOUBLE_LAUNCHES);
    enqueue(stream, std::move(task));
  });
}
