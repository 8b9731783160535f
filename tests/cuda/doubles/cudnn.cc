// The entry points of cuDNN's backend API, and their rules.
#include "tests/cuda/doubles/cudnn.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "tests/cuda/doubles/cudnn_control.h"
#include "tests/cuda/doubles/services.h"

using namespace doubles::cudnn;

struct cudnnContext {
  CUcontext context;
  CUstream stream = nullptr;
};

namespace {

// Never destroyed, since calls may come during exit.
struct State {
  std::mutex mutex;
  std::set<cudnnHandle_t> handles;
  std::set<const void *> descriptors;
  std::string last_cause;
  tn_double_cudnn_counts counts = {};
  cudnnStatus_t plan_refusal = CUDNN_STATUS_SUCCESS;
} &state = *new State;  // NOLINT(bugprone-throwing-static-initialization)

template <class Body>
cudnnStatus_t entry(const Body &body) {
  std::lock_guard lock(state.mutex);
  try {
    body();
  } catch (const Refusal &refusal) {
    state.last_cause = refusal.cause;
    return refusal.status;
  }
  return CUDNN_STATUS_SUCCESS;
}

Descriptor &live(cudnnBackendDescriptor_t descriptor) {
  require(state.descriptors.count(descriptor), "no such descriptor");
  return *static_cast<Descriptor *>(descriptor);
}

Descriptor &finalized(cudnnBackendDescriptor_t descriptor) {
  require(live(descriptor).is_final, "a descriptor is not finalized", CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
  return live(descriptor);
}

cudnnContext &current(cudnnHandle_t handle) {
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  require(state.handles.count(handle) && handle->context == context, "the handle is not of the current context");
  return *handle;
}

size_t size_of(cudnnBackendAttributeType_t type) {
  switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR: return 1;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR: return 8;
    default: return 4;
  }
}

template <class T>
Attribute attribute_of(cudnnBackendAttributeType_t type, const std::vector<T> &values) {
  return {type, int64_t(values.size()), {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)}, {}};
}

// A configuration keeps the heuristics that offered it, under this name, and its engine's notes.
constexpr Name kOfferedBy = CUDNN_ATTR_ENGINEHEUR_RESULTS;

int64_t fill_configurations(const Descriptor &heuristics, int64_t capacity, cudnnBackendDescriptor_t *configurations) {
  std::vector<uint32_t> engines = offered_engines(heuristics);
  auto count = int64_t(engines.size());
  for (int64_t i = 0; i < std::min(count, capacity); i++) {
    Descriptor &each = live(configurations[i]);
    require(each.kind == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, "not a configuration");
    std::vector<int> notes;
    for (int note = 0; note < 32; note++) {
      if (engines[i] >> note & 1) notes.push_back(note);
    }
    each.attributes[kOfferedBy] = {CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, "", {std::make_shared<Descriptor>(heuristics)}};
    each.attributes[CUDNN_ATTR_ENGINE_NUMERICAL_NOTE] = attribute_of(CUDNN_TYPE_NUMERICAL_NOTE, notes);
    each.engine = i;
    each.is_final = true;
  }
  return capacity ? std::min(count, capacity) : count;
}

void finalize_plan(Descriptor &plan) {
  current(plan.value<cudnnHandle_t>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE));
  require(!state.plan_refusal, "the test said so", state.plan_refusal);
  const Descriptor &configuration = plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  Sizes bytes = {build_plan(configuration.child(kOfferedBy), configuration.engine)};
  plan.attributes[CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE] = attribute_of(CUDNN_TYPE_INT64, bytes);
}

void finalize(Descriptor &self) {
  if (const Operation *operation = operation_of(self.kind)) operation->check(self);
  if (self.kind == CUDNN_BACKEND_TENSOR_DESCRIPTOR) std::ignore = Tensor(self);
  if (self.kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) finalize_plan(self);
  if (self.kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
    current(self.value<cudnnHandle_t>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE));
    tensors_of(self);
    state.counts.graphs++;
  }
  self.is_final = true;
}

// Tensors that are passed by value are read now, and the others when the task runs.
doubles::Task task_of(const Descriptor &plan, const Descriptor &pack, CUcontext context) {
  Shared graph = plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
                     .child(kOfferedBy)
                     .children(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)[0];
  Sizes ids = pack.integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  auto given = pack.values<char *>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR);
  auto *workspace = pack.value<char *>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR);
  int64_t bytes = plan.integers(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)[0];
  require(ids.size() == given.size() && (workspace || !bytes), "the variant pack is incomplete");
  std::map<int64_t, char *> pointers;
  auto numbers = std::make_shared<std::map<int64_t, int32_t>>();
  for (const auto &[id, tensor] : tensors_of(*graph)) {
    if (tensor.is_virtual) continue;
    size_t i = std::find(ids.begin(), ids.end(), id) - ids.begin();
    require(i < ids.size() && given[i], "a tensor has no pointer");
    require(uintptr_t(given[i]) % tensor.alignment == 0, "misaligned", CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER);
    pointers[id] = tensor.is_by_value ? static_cast<char *>(memcpy(&(*numbers)[id], given[i], 4)) : given[i];
  }
  require(pointers.size() == ids.size(), "the variant pack has a tensor that the graph lacks");
  return [=, kept = numbers] {
    if (bytes && !doubles::reach(context, uintptr_t(workspace), bytes)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (bytes) memset(workspace, 0xff, bytes);
    return interpret(*graph, pointers, context);
  };
}

}  // namespace

tn_double_cudnn_counts tn_double_cudnn_count() {
  std::lock_guard lock(state.mutex);
  state.counts.descriptors = int64_t(state.descriptors.size());
  return state.counts;
}

void tn_double_cudnn_refuse_plans(int status) {
  entry([&] { state.plan_refusal = static_cast<cudnnStatus_t>(status); });
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
  static const char *const categories[] = {"CUDNN_STATUS_SUCCESS",        "CUDNN_STATUS_NOT_INITIALIZED",
                                           "CUDNN_STATUS_BAD_PARAM",      "CUDNN_STATUS_NOT_SUPPORTED",
                                           "CUDNN_STATUS_INTERNAL_ERROR", "CUDNN_STATUS_EXECUTION_FAILED"};
  return categories[status / 1000];
}

void cudnnGetLastErrorString(char *message, size_t capacity) {
  entry([&] { snprintf(message, capacity, "%s", state.last_cause.c_str()); });
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  return entry([&] {
    CUcontext context = nullptr;
    require(cuCtxGetCurrent(&context) == CUDA_SUCCESS && context, "no context", CUDNN_STATUS_NOT_INITIALIZED);
    state.handles.insert(*handle = new cudnnContext{context});
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, CUstream stream) {
  return entry([&] { current(handle).stream = stream; });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, cudnnBackendDescriptor_t *descriptor) {
  return entry([&] { state.descriptors.insert(*descriptor = new Descriptor{kind, false, {}}); });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return entry([&] {
    std::unique_ptr<Descriptor> owned(&live(descriptor));
    state.descriptors.erase(descriptor);
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return entry([&] {
    require(!live(descriptor).is_final, "a descriptor is finalized twice");
    finalize(live(descriptor));
  });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, Name name, cudnnBackendAttributeType_t type,
                                       int64_t count, const void *values) {
  return entry([&] {
    require(!live(descriptor).is_final, "a finalized descriptor cannot change", CUDNN_STATUS_NOT_INITIALIZED);
    require(count > 0 && values, "an attribute has no values");
    Attribute attribute = {type, count, {static_cast<const char *>(values), count * size_of(type)}, {}};
    for (int64_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++) {
      attribute.descriptors.push_back(std::make_shared<Descriptor>(finalized(static_cast<void *const *>(values)[i])));
    }
    live(descriptor).attributes[name] = attribute;
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, Name name, cudnnBackendAttributeType_t type,
                                       int64_t capacity, int64_t *count, void *values) {
  return entry([&] {
    const Descriptor &self = finalized(descriptor);
    auto *descriptors = static_cast<cudnnBackendDescriptor_t *>(values);
    if (self.kind == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR && name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
      *count = fill_configurations(self, capacity, descriptors);
    } else if (self.kind == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR && name == CUDNN_ATTR_ENGINECFG_ENGINE) {
      require(capacity == 1 && live(*descriptors).kind == CUDNN_BACKEND_ENGINE_DESCRIPTOR, "not an engine");
      live(*descriptors) = {CUDNN_BACKEND_ENGINE_DESCRIPTOR, true, self.attributes, self.engine};
      *count = 1;
    } else {
      const Attribute &attribute = self.attribute(name, type);
      *count = attribute.count;
      memcpy(values, attribute.bytes.data(), std::min(capacity, *count) * size_of(type));
    }
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
  return entry([&] {
    doubles::Task task = task_of(finalized(plan), finalized(pack), current(handle).context);
    require(doubles::submit(handle->stream, task) == CUDA_SUCCESS, "the stream", CUDNN_STATUS_EXECUTION_FAILED);
    doubles::count(TN_DOUBLE_LAUNCHES);
    state.counts.executions++;
  });
}
