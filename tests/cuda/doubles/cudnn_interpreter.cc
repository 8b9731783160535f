// Runs a graph of cuDNN's one operation after another, with every tensor whole and rounded to its type.
#include <cmath>
#include <numeric>
#include <set>

#include "tests/cuda/doubles/cudnn.h"
#include "tests/cuda/doubles/gemm.h"
#include "tests/cuda/doubles/services.h"

namespace doubles::cudnn {
namespace {

std::map<cudnnBackendDescriptorType_t, Operation> &operations() {
  static auto *known = new std::map<cudnnBackendDescriptorType_t, Operation>;
  return *known;
}

cudaDataType real_type(cudnnDataType_t type) {
  if (type == CUDNN_DATA_HALF) return CUDA_R_16F;
  return type == CUDNN_DATA_BFLOAT16 ? CUDA_R_16BF : type == CUDNN_DATA_DOUBLE ? CUDA_R_64F : CUDA_R_32F;
}

double read(const char *element, cudnnDataType_t type) {
  int32_t integer = 0;
  if (type != CUDNN_DATA_INT32) return load(element, real_type(type)).real();
  memcpy(&integer, element, sizeof integer);
  return integer;
}

double rounded(double x, cudnnDataType_t type) {
  if (type == CUDNN_DATA_FLOAT) return float(x);
  if (type == CUDNN_DATA_BOOLEAN || type == CUDNN_DATA_INT32)
    return type == CUDNN_DATA_BOOLEAN ? x != 0 : std::trunc(x);
  char element[sizeof(double)];
  store(element, real_type(type), x);
  return read(element, type);
}

// For each element of `sizes` in row-major order, its offset by `strides`.
Sizes offsets(const Sizes &sizes, const Sizes &strides) {
  Sizes found = {0};
  for (size_t axis = 0; axis < sizes.size(); axis++) {
    Sizes finer;
    finer.reserve(found.size() * sizes[axis]);
    for (int64_t start : found) {
      for (int64_t i = 0; i < sizes[axis]; i++) finer.push_back(start + i * strides[axis]);
    }
    found = std::move(finer);
  }
  return found;
}

// For each element of `sizes`, the one of `part` that stands for it. Neighbours share one where `part` has fewer.
Sizes shared_by(const Sizes &sizes, const Sizes &part) {
  Sizes found = {0};
  for (size_t axis = 0; axis < sizes.size(); axis++) {
    Sizes finer;
    finer.reserve(found.size() * sizes[axis]);
    for (int64_t start : found) {
      for (int64_t i = 0; i < sizes[axis]; i++) finer.push_back(start * part[axis] + i / (sizes[axis] / part[axis]));
    }
    found = std::move(finer);
  }
  return found;
}

void require_divides(const Sizes &part, const Sizes &whole) {
  require(part.size() == whole.size(), "the ranks differ");
  for (size_t axis = 0; axis < part.size(); axis++) require(whole[axis] % part[axis] == 0, "the sizes do not fit");
}

Sizes sizes_of(const Descriptor &operation, Name name) { return Tensor(operation.child(name)).sizes; }

// ---- Pointwise ----

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::vector<Name> kPointwiseInputs = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                            CUDNN_ATTR_OPERATION_POINTWISE_TDESC};

struct Formula {
  size_t inputs;
  double (*apply)(double x, double b, double t);
};

Formula formula_of(const Descriptor &operation) {
  switch (operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)
              .value<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE)) {
    case CUDNN_POINTWISE_ADD: return {2, [](double x, double b, double) { return x + b; }};
    case CUDNN_POINTWISE_SUB: return {2, [](double x, double b, double) { return x - b; }};
    case CUDNN_POINTWISE_MUL: return {2, [](double x, double b, double) { return x * b; }};
    case CUDNN_POINTWISE_DIV: return {2, [](double x, double b, double) { return x / b; }};
    case CUDNN_POINTWISE_EXP: return {1, [](double x, double, double) { return std::exp(x); }};
    case CUDNN_POINTWISE_LOG: return {1, [](double x, double, double) { return std::log(x); }};
    case CUDNN_POINTWISE_IDENTITY: return {1, [](double x, double, double) { return x; }};
    case CUDNN_POINTWISE_RELU_FWD: return {1, [](double x, double, double) { return x < 0 ? 0 : x; }};
    case CUDNN_POINTWISE_CMP_GE: return {2, [](double x, double b, double) { return double(x >= b); }};
    case CUDNN_POINTWISE_CMP_LT: return {2, [](double x, double b, double) { return double(x < b); }};
    case CUDNN_POINTWISE_LOGICAL_AND: return {2, [](double x, double b, double) { return double(x != 0 && b != 0); }};
    case CUDNN_POINTWISE_BINARY_SELECT: return {3, [](double x, double b, double t) { return t != 0 ? x : b; }};
    case CUDNN_POINTWISE_GEN_INDEX: return {1, nullptr};
  }
  throw Refusal{CUDNN_STATUS_BAD_PARAM, "no such pointwise mode"};
}

void check_pointwise(const Descriptor &operation) {
  Sizes output = sizes_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
  for (size_t i = 0; i < kPointwiseInputs.size(); i++) {
    require(operation.has(kPointwiseInputs[i]) == (i < formula_of(operation).inputs), "the mode takes other inputs");
    if (!operation.has(kPointwiseInputs[i])) continue;
    Sizes input = sizes_of(operation, kPointwiseInputs[i]);
    require_divides(input, output);
    for (size_t axis = 0; axis < input.size(); axis++) {
      require(input[axis] == output[axis] || (i && input[axis] == 1), "an input does not broadcast");
    }
  }
}

void compute_pointwise(const Descriptor &operation, const std::vector<const Values *> &inputs, Values &output) {
  Sizes sizes = sizes_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC), places[3];
  Formula formula = formula_of(operation);
  if (!formula.apply) {
    Sizes steps(sizes.size());
    steps.at(operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR).integers(CUDNN_ATTR_POINTWISE_AXIS)[0]) = 1;
    Sizes indices = offsets(sizes, steps);
    return output.assign(indices.begin(), indices.end());
  }
  for (size_t i = 1; i < formula.inputs; i++) places[i] = shared_by(sizes, sizes_of(operation, kPointwiseInputs[i]));
  for (size_t j = 0; j < output.size(); j++) {
    auto input = [&](size_t i) { return inputs[i] ? (*inputs[i])[places[i][j]] : 0; };
    output[j] = formula.apply((*inputs[0])[j], input(1), input(2));
  }
}

// ---- Reduction, product and reshape ----

void check_reduction(const Descriptor &operation) {
  require_divides(sizes_of(operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC),
                  sizes_of(operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC));
}

void compute_reduction(const Descriptor &operation, const std::vector<const Values *> &inputs, Values &output) {
  bool is_max =
      operation.child(CUDNN_ATTR_OPERATION_REDUCTION_DESC)
          .value<int>(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE) == CUDNN_REDUCE_TENSOR_MAX;
  Sizes places = shared_by(sizes_of(operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC),
                           sizes_of(operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC));
  if (is_max) output.assign(output.size(), -INFINITY);
  for (size_t i = 0; i < places.size(); i++) {
    double &total = output[places[i]];
    total = is_max ? std::fmax(total, (*inputs[0])[i]) : total + (*inputs[0])[i];
  }
}

struct Matrices {
  Matrices(const Descriptor &operation, Name name) : batch(sizes_of(operation, name)) {
    require(batch.size() >= 3, "a product needs three axes");
    columns = batch.back();
    rows = batch[batch.size() - 2];
    batch.resize(batch.size() - 2);
  }

  Sizes batch;
  int64_t rows, columns;
};

void check_matmul(const Descriptor &operation) {
  Matrices a(operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC), b(operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC),
      c(operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
  require(a.rows == c.rows && a.columns == b.rows && b.columns == c.columns, "the matrices do not fit");
  require_divides(a.batch, c.batch);
  require_divides(b.batch, c.batch);
}

void compute_matmul(const Descriptor &operation, const std::vector<const Values *> &inputs, Values &output) {
  Matrices a(operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC), b(operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC),
      c(operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
  Sizes of_a = shared_by(c.batch, a.batch), of_b = shared_by(c.batch, b.batch);
  for (int64_t row = 0; row < int64_t(of_a.size()) * c.rows; row++) {
    const double *factors = inputs[0]->data() + (of_a[row / c.rows] * a.rows + row % c.rows) * a.columns;
    const double *matrix = inputs[1]->data() + of_b[row / c.rows] * b.rows * b.columns;
    double *sums = output.data() + row * c.columns;
    for (int64_t k = 0; k < a.columns; k++) {
      for (int64_t j = 0; j < c.columns; j++) sums[j] += factors[k] * matrix[k * b.columns + j];
    }
  }
}

void check_reshape(const Descriptor &operation) {
  require(Tensor(operation.child(CUDNN_ATTR_OPERATION_RESHAPE_XDESC)).count() ==
              Tensor(operation.child(CUDNN_ATTR_OPERATION_RESHAPE_YDESC)).count(),
          "the counts differ");
}

// An offset that x does not have gives NaN.
void compute_reshape(const Descriptor &operation, const std::vector<const Values *> &inputs, Values &output) {
  Tensor x(operation.child(CUDNN_ATTR_OPERATION_RESHAPE_XDESC)), y(operation.child(CUDNN_ATTR_OPERATION_RESHAPE_YDESC));
  Sizes from = offsets(x.sizes, x.strides), to = offsets(y.sizes, y.strides);
  Values memory(std::max(from.back(), to.back()) + 1, NAN);
  for (size_t i = 0; i < from.size(); i++) memory[from[i]] = (*inputs[0])[i];
  for (size_t i = 0; i < to.size(); i++) output[i] = memory[to[i]];
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const bool is_added = add_operation({CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, kPointwiseInputs,
                                     CUDNN_ATTR_OPERATION_POINTWISE_YDESC, check_pointwise, compute_pointwise}) &&
                      add_operation({CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                                     {CUDNN_ATTR_OPERATION_REDUCTION_XDESC},
                                     CUDNN_ATTR_OPERATION_REDUCTION_YDESC,
                                     check_reduction,
                                     compute_reduction}) &&
                      add_operation({CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
                                     {CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC},
                                     CUDNN_ATTR_OPERATION_MATMUL_CDESC,
                                     check_matmul,
                                     compute_matmul}) &&
                      add_operation({CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
                                     {CUDNN_ATTR_OPERATION_RESHAPE_XDESC},
                                     CUDNN_ATTR_OPERATION_RESHAPE_YDESC,
                                     check_reshape,
                                     compute_reshape});

// Visits each element in memory, unless some lie outside the context's.
template <class Visit>
bool for_each_element(const Tensor &tensor, char *start, CUcontext context, const Visit &visit) {
  Sizes places = offsets(tensor.sizes, tensor.strides);
  int64_t item = size_of(real_type(tensor.type));
  if (!tensor.is_by_value && !reach(context, uintptr_t(start), (places.back() + 1) * item)) return false;
  for (size_t i = 0; i < places.size(); i++) visit(i, start + places[i] * item);
  return true;
}

}  // namespace

Tensor::Tensor(const Descriptor &descriptor)
    : id(descriptor.value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64)),
      alignment(descriptor.value<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64)),
      type(descriptor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE)),
      sizes(descriptor.integers(CUDNN_ATTR_TENSOR_DIMENSIONS)),
      strides(descriptor.integers(CUDNN_ATTR_TENSOR_STRIDES)),
      is_virtual(descriptor.value<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN)),
      is_by_value(descriptor.value<char>(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN)) {
  require(sizes.size() == strides.size() && sizes.size() <= 8, "a tensor has the wrong number of sizes or strides");
  for (size_t axis = 0; axis < sizes.size(); axis++) require(sizes[axis] > 0 && strides[axis] > 0, "not positive");
  require(!is_by_value || (!is_virtual && count() == 1), "only a number can be passed by value");
  require(is_virtual || type != CUDNN_DATA_BOOLEAN, "stored booleans are packed bits", CUDNN_STATUS_NOT_SUPPORTED);
}

int64_t Tensor::count() const { return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies()); }

bool add_operation(const Operation &operation) { return operations().emplace(operation.kind, operation).second; }

const Operation *operation_of(cudnnBackendDescriptorType_t kind) {
  return operations().count(kind) ? &operations().at(kind) : nullptr;
}

std::map<int64_t, Tensor> tensors_of(const Descriptor &graph) {
  std::map<int64_t, Tensor> tensors;
  for (const Shared &each : graph.children(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    const Operation *operation = operation_of(each->kind);
    require(operation, "not an operation");
    for (Name name : operation->inputs) {
      if (!each->has(name)) continue;
      Tensor input(each->child(name));
      require(!tensors.emplace(input.id, input).second || !input.is_virtual, "nothing gives a virtual tensor");
    }
    Tensor output(each->child(operation->output));
    require(tensors.emplace(output.id, output).second && !output.is_by_value, "an output is given twice, or too late");
  }
  return tensors;
}

CUresult interpret(const Descriptor &graph, const std::map<int64_t, char *> &pointers, CUcontext context) {
  std::map<int64_t, Values> known;
  for (const Shared &each : graph.children(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    const Operation &operation = *operation_of(each->kind);
    std::vector<const Values *> inputs(operation.inputs.size());
    for (size_t i = 0; i < inputs.size(); i++) {
      if (!each->has(operation.inputs[i])) continue;
      Tensor x(each->child(operation.inputs[i]));
      auto [found, is_new] = known.try_emplace(x.id, x.count());
      auto load_one = [&, values = found->second.data()](size_t j, char *at) { values[j] = read(at, x.type); };
      if (is_new && !for_each_element(x, pointers.at(x.id), context, load_one)) return CUDA_ERROR_ILLEGAL_ADDRESS;
      inputs[i] = &found->second;
    }
    Tensor y(each->child(operation.output));
    Values &output = known[y.id] = Values(y.count());
    operation.compute(*each, inputs, output);
    for (double &value : output) value = rounded(value, y.type);
    auto store_one = [&](size_t j, char *at) { store(at, real_type(y.type), output[j]); };
    if (!y.is_virtual && !for_each_element(y, pointers.at(y.id), context, store_one)) return CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  return CUDA_SUCCESS;
}

}  // namespace doubles::cudnn
