// What the files of cuDNN's double share. cudnn.cc has its entry points, and cudnn_interpreter.cc runs its graphs.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_CUDNN_H
#define TENUTO_TESTS_CUDA_DOUBLES_CUDNN_H

#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/cuda/cudnn/api.h"

namespace doubles::cudnn {

using Sizes = std::vector<int64_t>;
using Name = cudnnBackendAttributeName_t;

struct Refusal {
  cudnnStatus_t status;
  std::string cause;
};

inline void require(bool condition, const char *cause, cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM) {
  if (!condition) throw Refusal{status, cause};
}

struct Descriptor;
using Shared = std::shared_ptr<const Descriptor>;

struct Attribute {
  cudnnBackendAttributeType_t type;
  int64_t count;
  std::string bytes;
  std::vector<Shared> descriptors;  // copies, as cuDNN makes
};

// Reading an attribute that is not set, or as the wrong type, is a refusal.
struct Descriptor {
  cudnnBackendDescriptorType_t kind;
  bool is_final = false;
  std::map<Name, Attribute> attributes;
  int64_t engine = 0;  // of a configuration or an engine: its place among those that the heuristics offered

  bool has(Name name) const { return attributes.count(name); }

  const Attribute &attribute(Name name, cudnnBackendAttributeType_t type) const {
    require(has(name), "an attribute is missing");
    require(attributes.at(name).type == type, "an attribute has the wrong type");
    return attributes.at(name);
  }

  template <class T>
  std::vector<T> values(Name name, cudnnBackendAttributeType_t type) const {
    const std::string &bytes = attribute(name, type).bytes;
    std::vector<T> found(bytes.size() / sizeof(T));
    memcpy(static_cast<void *>(found.data()), bytes.data(), bytes.size());
    return found;
  }

  template <class T>
  T value(Name name, cudnnBackendAttributeType_t type) const {
    require(attribute(name, type).count == 1, "an attribute has to be one value");
    return values<T>(name, type)[0];
  }

  Sizes integers(Name name) const { return values<int64_t>(name, CUDNN_TYPE_INT64); }
  const std::vector<Shared> &children(Name name) const {
    return attribute(name, CUDNN_TYPE_BACKEND_DESCRIPTOR).descriptors;
  }
  const Descriptor &child(Name name) const { return *children(name).at(0); }
};

// A tensor's descriptor, read.
struct Tensor {
  explicit Tensor(const Descriptor &descriptor);

  int64_t id, alignment;
  cudnnDataType_t type;
  Sizes sizes, strides;
  bool is_virtual, is_by_value;

  int64_t count() const;
};

// A tensor's elements, in row-major order whatever its strides.
using Values = std::vector<double>;

// A kind of operation. `check` refuses what cuDNN's manual does. `compute` gets the values of the inputs, where an
// absent one is NULL, and fills those of the output, which start as zeros.
struct Operation {
  cudnnBackendDescriptorType_t kind;
  std::vector<Name> inputs;
  Name output;
  void (*check)(const Descriptor &operation);
  void (*compute)(const Descriptor &operation, const std::vector<const Values *> &inputs, Values &output);
};

// A file adds its operations with: const bool is_added = add_operation({...});
bool add_operation(const Operation &operation);
const Operation *operation_of(cudnnBackendDescriptorType_t kind);  // NULL for any other descriptor

// Each tensor of a graph, by its id. Refuses a graph that reads what nothing gives.
std::map<int64_t, Tensor> tensors_of(const Descriptor &graph);

// Runs as a task of the context. The pointers are by id.
CUresult interpret(const Descriptor &graph, const std::map<int64_t, char *> &pointers, CUcontext context);

// ---- Engines: made up, or the real cuDNN's where REAL_CUDNN names it (cudnn_engines.cc) ----

// The numerical notes of each, as bits.
std::vector<uint32_t> offered_engines(const Descriptor &heuristics);

// Builds the plan of one that was offered, or refuses. Returns the bytes of its workspace.
int64_t build_plan(const Descriptor &heuristics, int64_t engine);

}  // namespace doubles::cudnn

#endif
