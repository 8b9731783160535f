// NVRTC's entry points.
#include <nvrtc.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>

#include "tests/cuda/doubles/host_compiler.h"
#include "tests/cuda/doubles/image.h"
#include "tests/cuda/doubles/services.h"

using namespace doubles;

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier)
  std::string source, name, log, cubin, ptx;
};

namespace {

constexpr int kArchitectures[] = {75, 80, 86, 87, 89, 90, 100, 120};

std::mutex mutex;

// Never destroyed, since calls may come during exit.
std::set<nvrtcProgram> &programs() {
  static auto *live = new std::set<nvrtcProgram>;
  return *live;
}

bool exists(nvrtcProgram program) {
  std::lock_guard lock(mutex);
  return programs().count(program);
}

struct Target {
  int architecture = kArchitectures[0];
  bool is_virtual = true;
};

bool apply_option(const std::string &option, Target &target) {
  for (const char *known : {"--std=c++17", "-std=c++17", "--fmad=false", "-fmad=false", "-default-device",
                            "--device-as-default-execution-space"}) {
    if (option == known) return true;
  }
  for (int architecture : kArchitectures) {
    for (const char *prefix :
         {"--gpu-architecture=sm_", "--gpu-architecture=compute_", "-arch=sm_", "-arch=compute_"}) {
      if (option != prefix + std::to_string(architecture)) continue;
      target = {architecture, option.find("compute_") != std::string::npos};
      return true;
    }
  }
  return false;
}

nvrtcResult get_size(nvrtcProgram program, std::string _nvrtcProgram::*output, size_t *size) {
  if (!exists(program)) return NVRTC_ERROR_INVALID_PROGRAM;
  if (!size) return NVRTC_ERROR_INVALID_INPUT;
  *size = (program->*output).size();
  return NVRTC_SUCCESS;
}

nvrtcResult get_bytes(nvrtcProgram program, std::string _nvrtcProgram::*output, char *bytes) {
  if (!exists(program)) return NVRTC_ERROR_INVALID_PROGRAM;
  if (!bytes) return NVRTC_ERROR_INVALID_INPUT;
  (program->*output).copy(bytes, std::string::npos);
  return NVRTC_SUCCESS;
}

}  // namespace

nvrtcResult nvrtcVersion(int *major, int *minor) {
  if (!major || !minor) return NVRTC_ERROR_INVALID_INPUT;
  *major = CUDA_VERSION / 1000;
  *minor = CUDA_VERSION % 1000 / 10;
  return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
  switch (result) {
    case NVRTC_SUCCESS: return "NVRTC_SUCCESS";
    case NVRTC_ERROR_INVALID_INPUT: return "NVRTC_ERROR_INVALID_INPUT";
    case NVRTC_ERROR_INVALID_PROGRAM: return "NVRTC_ERROR_INVALID_PROGRAM";
    case NVRTC_ERROR_INVALID_OPTION: return "NVRTC_ERROR_INVALID_OPTION";
    case NVRTC_ERROR_COMPILATION: return "NVRTC_ERROR_COMPILATION";
    default: return "NVRTC_ERROR unknown";
  }
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
  if (!count) return NVRTC_ERROR_INVALID_INPUT;
  *count = std::size(kArchitectures);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures) {
  if (!architectures) return NVRTC_ERROR_INVALID_INPUT;
  std::copy(std::begin(kArchitectures), std::end(kArchitectures), architectures);
  return NVRTC_SUCCESS;
}

// Sources have to be whole: headers are refused.
nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *, const char *const *) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  if (!source || header_count != 0) return NVRTC_ERROR_INVALID_INPUT;
  *program = new _nvrtcProgram{source, name && *name ? name : "default_program", {'\0'}, {}, {}};
  std::lock_guard lock(mutex);
  programs().insert(*program);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
  std::lock_guard lock(mutex);
  if (!program || !programs().erase(*program)) return NVRTC_ERROR_INVALID_PROGRAM;
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options) {
  if (!exists(program)) return NVRTC_ERROR_INVALID_PROGRAM;
  if (option_count < 0 || (option_count > 0 && !options)) return NVRTC_ERROR_INVALID_INPUT;
  program->cubin = program->ptx = "";
  Target target;
  for (int i = 0; i < option_count; i++) {
    if (!options[i]) return NVRTC_ERROR_INVALID_INPUT;
    if (apply_option(options[i], target)) continue;
    program->log = std::string("nvrtc: error: unrecognized option ") + options[i] + '\0';
    return NVRTC_ERROR_INVALID_OPTION;
  }

  static std::atomic<int> running = 0;
  count(TN_DOUBLE_COMPILATIONS);
  count(TN_DOUBLE_CONCURRENT_COMPILATIONS, running++ > 0);
  auto empty_kernel = [] {
    static const Compilation once =
        compile_for_host("__global__ void nothing(char) {}", "nothing.cu", kArchitectures[0]);
    return once;
  };
  Compilation compilation =
      runs_nothing() ? empty_kernel() : compile_for_host(program->source, program->name, target.architecture);
  running--;
  program->log = compilation.log + '\0';
  if (compilation.library.empty()) return NVRTC_ERROR_COMPILATION;
  program->ptx = Image{true, target.architecture, compilation.library}.encode();
  if (!target.is_virtual) program->cubin = Image{false, target.architecture, compilation.library}.encode();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) {
  return get_size(program, &_nvrtcProgram::log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) { return get_bytes(program, &_nvrtcProgram::log, log); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
  return get_size(program, &_nvrtcProgram::cubin, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin) {
  return get_bytes(program, &_nvrtcProgram::cubin, cubin);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size) { return get_size(program, &_nvrtcProgram::ptx, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *ptx) { return get_bytes(program, &_nvrtcProgram::ptx, ptx); }
