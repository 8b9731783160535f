// Has the real cuDNN build plans with no GPU, for an H100 described in JSON. A plan shows that cuDNN accepts a graph
// and has an engine for it. None is run, so it shows nothing about results or speed.
//
// Its standard input is a socket from cuDNN's double. Each request is a line with the number of an engine and a
// descriptor of heuristics. The answer is a status, and then the cause of a refusal, the bytes of that engine's
// workspace, or for engine -1 the numerical notes of each.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <sstream>
#include <vector>

#include "backends/cuda/cudnn/api.h"

namespace {

void *library;
#define CALL(function, ...) reinterpret_cast<decltype(&function)>(dlsym(library, #function))(__VA_ARGS__)

void check(cudnnStatus_t status) {
  if (status) throw status;
}

std::vector<cudnnBackendDescriptor_t> made;  // for the request in hand

cudnnBackendDescriptor_t create(int kind) {
  check(CALL(cudnnBackendCreateDescriptor, static_cast<cudnnBackendDescriptorType_t>(kind), &made.emplace_back()));
  return made.back();
}

void link(cudnnBackendDescriptor_t target, cudnnBackendAttributeName_t name, cudnnBackendDescriptor_t other) {
  check(CALL(cudnnBackendSetAttribute, target, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &other));
}

template <class T>
std::vector<T> get(cudnnBackendDescriptor_t source, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                   std::vector<T> values) {
  int64_t count = 0;
  check(CALL(cudnnBackendGetAttribute, source, name, type, int64_t(values.size()), &count, values.data()));
  values.resize(std::min<size_t>(count, values.size()));
  return values;
}

cudnnBackendDescriptor_t describe_h100() {
  static const char json[] = R"({"deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "driverVer": 13000,
      "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1, "multiProcessorCount": 132,
      "warpSize": 32, "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64], "maxCtasPerSM": 32,
      "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "regsPerBlock": 65536, "maxRegistersPerSM": 65536,
      "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
      "l2CacheSize": 52428800, "totalGlobalMem": 85000000000, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000})";
  cudnnBackendDescriptor_t gpu = create(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  check(CALL(cudnnBackendSetAttribute, gpu, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, sizeof json,
             json));
  check(CALL(cudnnBackendFinalize, gpu));
  return gpu;
}

int next(std::istream &request) {
  int number = -1;
  request >> number;
  return number;
}

// A kind, and attributes up to a name of -1. Each is a name, a type, a count, and descriptors or counted bytes.
cudnnBackendDescriptor_t read_descriptor(std::istream &request, cudnnBackendDescriptor_t gpu) {
  int kind = next(request);
  cudnnBackendDescriptor_t self = create(kind);
  for (int name; (name = next(request)) >= 0;) {
    auto type = static_cast<cudnnBackendAttributeType_t>(next(request));
    int count = next(request);
    bool has_children = type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    std::vector<cudnnBackendDescriptor_t> children(has_children ? count : 0);
    std::vector<char> bytes(has_children ? 0 : next(request));
    for (cudnnBackendDescriptor_t &child : children) child = read_descriptor(request, gpu);
    for (char &byte : bytes) byte = char(next(request));
    check(CALL(cudnnBackendSetAttribute, self, static_cast<cudnnBackendAttributeName_t>(name), type, count,
               has_children ? static_cast<void *>(children.data()) : bytes.data()));
  }
  if (kind == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) link(self, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, gpu);
  check(CALL(cudnnBackendFinalize, self));
  return self;
}

std::string notes_of(cudnnBackendDescriptor_t configuration) {
  auto engine = get(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                    std::vector{create(CUDNN_BACKEND_ENGINE_DESCRIPTOR)});
  uint32_t bits = 0;
  for (int note : get(engine[0], CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, std::vector<int>(32))) {
    bits |= 1U << note;
  }
  return " " + std::to_string(bits);
}

std::string answer(std::istream &request) {
  int engine = next(request);
  cudnnBackendDescriptor_t gpu = describe_h100(), heuristics = read_descriptor(request, gpu);
  std::vector<cudnnBackendDescriptor_t> engines(64);
  for (cudnnBackendDescriptor_t &each : engines) each = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  engines = get(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, engines);
  if (engines.empty()) throw CUDNN_STATUS_NOT_SUPPORTED;
  std::string text = "0";
  if (engine < 0) {
    for (cudnnBackendDescriptor_t each : engines) text += notes_of(each);
    return text;
  }
  cudnnBackendDescriptor_t plan = create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  link(plan, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, gpu);
  link(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engines.at(engine));
  check(CALL(cudnnBackendFinalize, plan));
  auto bytes = get(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, std::vector<int64_t>(1));
  return text + " " + std::to_string(bytes.at(0));
}

}  // namespace

int main() {
  library = dlopen("libcudnn.so.9", RTLD_NOW);
  if (!library) return fprintf(stderr, "%s\n", dlerror()), 1;
  char *text = nullptr;
  for (size_t capacity = 0; getline(&text, &capacity, stdin) > 0;) {
    std::istringstream request(text);
    std::string line;
    try {
      line = answer(request);
    } catch (cudnnStatus_t status) {
      char cause[1000] = "";
      CALL(cudnnGetLastErrorString, cause, sizeof cause);
      line = std::to_string(status) + " " + cause;
      std::replace(line.begin(), line.end(), '\n', ' ');
    }
    for (; !made.empty(); made.pop_back()) CALL(cudnnBackendDestroyDescriptor, made.back());
    line += '\n';
    if (write(STDIN_FILENO, line.data(), line.size()) < 0) break;
  }
  free(text);
}
