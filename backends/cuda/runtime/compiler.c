#include "backends/cuda/runtime/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/runtime/disk_cache.h"

#define LANGUAGE "--std=c++17"
// Only the source decides where a multiplication and an addition fuse, as on the CPU.
#define ARITHMETIC "--fmad=false"

typedef struct {
  bool is_exact;  // a cubin for this very GPU, or else PTX for the driver to finish
  char option[48];
} target;

static tensor_status nvrtc_status(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return TENSOR_OK;
  return tn_fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? TENSOR_ERROR_MEMORY : TENSOR_ERROR_DEVICE, "NVRTC failed: %s",
                 tn_nvidia.nvrtcGetErrorString(result));
}

static tensor_status no_host_memory(void) { return tn_fail(TENSOR_ERROR_MEMORY, "out of memory to compile a kernel"); }

// A GPU that is newer than the toolkit runs the PTX of the newest architecture that the toolkit knows.
static void choose_target(const tn_gpu *gpu, target *chosen) {
  chosen->is_exact = gpu->target == gpu->architecture;
  snprintf(chosen->option, sizeof chosen->option, "--gpu-architecture=%s_%d", chosen->is_exact ? "sm" : "compute",
           gpu->target);
}

static tensor_status report_log(nvrtcProgram program) {
  size_t bytes = 0;
  tn_nvidia.nvrtcGetProgramLogSize(program, &bytes);
  char *log = calloc(bytes + 1, 1);
  if (log) tn_nvidia.nvrtcGetProgramLog(program, log);
  tn_fail(TENSOR_ERROR_DEVICE, "NVRTC could not compile a kernel: %s", log ? log : "");
  free(log);
  return TENSOR_ERROR_DEVICE;
}

static tensor_status build(nvrtcProgram program, const target *chosen, tn_string *image) {
  const char *options[] = {chosen->option, LANGUAGE, ARITHMETIC};
  if (tn_nvidia.nvrtcCompileProgram(program, sizeof options / sizeof *options, options) != NVRTC_SUCCESS) {
    return report_log(program);
  }
  TN_TRY(nvrtc_status(
      (chosen->is_exact ? tn_nvidia.nvrtcGetCUBINSize : tn_nvidia.nvrtcGetPTXSize)(program, &image->length)));
  image->data = malloc(image->length);
  if (!image->data) return no_host_memory();
  return nvrtc_status((chosen->is_exact ? tn_nvidia.nvrtcGetCUBIN : tn_nvidia.nvrtcGetPTX)(program, image->data));
}

static tensor_status compile_and_load(const tn_string *source, const target *chosen, CUmodule *module) {
  nvrtcProgram program;
  TN_TRY(nvrtc_status(tn_nvidia.nvrtcCreateProgram(&program, source->data, "tenuto.cu", 0, NULL, NULL)));
  tn_string image = {0};
  tensor_status status = build(program, chosen, &image);
  tn_nvidia.nvrtcDestroyProgram(&program);
  if (status == TENSOR_OK) status = TN_DRIVER(cuModuleLoadData, module, image.data);
  if (status == TENSOR_OK) tn_cache_write(source, &image);
  free(image.data);
  return status;
}

// A source may spell out several kernels, of which its macros leave one.
static tensor_status find_function(CUmodule module, const tn_string *source, CUfunction *function) {
  CUresult result = CUDA_ERROR_NOT_FOUND;
  for (const char *at = source->data; result == CUDA_ERROR_NOT_FOUND && (at = strstr(at + 1, "tenuto_"));) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(at, "( \n"), at);
    result = tn_nvidia.cuModuleGetFunction(function, module, name);
  }
  return tn_driver_status("cuModuleGetFunction", result);
}

tensor_status tn_compile(tn_gpu *gpu, tn_string *source, CUfunction *function) {
  target chosen;
  int major, minor;
  TN_TRY(nvrtc_status(tn_nvidia.nvrtcVersion(&major, &minor)));
  choose_target(gpu, &chosen);
  tn_print(source, "// NVRTC %d.%d %s " LANGUAGE " " ARITHMETIC "\n", major, minor, chosen.option);
  if (source->has_failed) return no_host_memory();

  CUmodule module = NULL;
  tn_string cached = {0};
  bool is_loaded = tn_cache_read(source, &cached) && tn_nvidia.cuModuleLoadData(&module, cached.data) == CUDA_SUCCESS;
  free(cached.data);
  if (!is_loaded) TN_TRY(compile_and_load(source, &chosen, &module));
  return find_function(module, source, function);
}
