#include "tests/cuda/doubles/gemm.h"

#include <cstdio>
#include <cstring>
#include <vector>

#include "tests/cuda/doubles/services.h"

namespace doubles {
namespace {

template <class T>
T read(const void *element) {
  T value;
  memcpy(&value, element, sizeof value);
  return value;
}

template <class T>
void write(void *element, T value) {
  memcpy(element, &value, sizeof value);
}

// What the tensor cores keep of an input.
double shorten(double x, cublasComputeType_t compute) {
  if (compute == CUBLAS_COMPUTE_32F_FAST_16F) return __half2float(__double2half(x));
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF) return __bfloat162float(__double2bfloat16(x));
  if (compute != CUBLAS_COMPUTE_32F_FAST_TF32 || !std::isfinite(x)) return x;
  int exponent;
  double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::rint(std::ldexp(fraction, 11)), exponent - 11);
}

char *element(const Matrix &matrix, int64_t batch, int64_t row, int64_t column) {
  int64_t index = batch * matrix.batch_stride + column * matrix.leading_dimension + row;
  return const_cast<char *>(matrix.data) + index * size_of(matrix.type);
}

bool reachable(const Matrix &matrix, int64_t batches, CUcontext context) {
  int64_t lowest = matrix.batch_stride < 0 ? batches - 1 : 0, highest = batches - 1 - lowest;
  const char *start = element(matrix, lowest, 0, 0), *end = element(matrix, highest, matrix.rows, matrix.columns - 1);
  return reach(context, reinterpret_cast<uintptr_t>(start), end - start);
}

template <class T>
T convert(Number x) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(x.real());
  } else {
    return T(x);
  }
}

// The matrix's rows or its columns, one after another.
template <class T>
std::vector<T> pack(const Matrix &matrix, int64_t batch, bool by_rows, cublasComputeType_t compute) {
  std::vector<T> packed(matrix.rows * matrix.columns);
  for (int64_t column = 0; column < matrix.columns; column++) {
    for (int64_t row = 0; row < matrix.rows; row++) {
      Number x = load(element(matrix, batch, row, column), matrix.type);
      x = {shorten(x.real(), compute), shorten(matrix.operation == CUBLAS_OP_C ? -x.imag() : x.imag(), compute)};
      packed[by_rows ? row * matrix.columns + column : column * matrix.rows + row] = convert<T>(x);
    }
  }
  return packed;
}

template <class T>
T dot(const T *a, const T *b, int64_t depth, cublasComputeType_t compute) {
  bool in_half = compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC;
  T sum = 0;
  for (int64_t i = 0; i < depth; i++) {
    sum += a[i] * b[i];
    if (in_half) sum = __half2float(__double2half(std::real(sum)));
  }
  return sum;
}

template <class T>
void multiply_as(const Gemm &gemm, Number alpha, Number beta) {
  int64_t depth = alpha == 0.0 ? 0 : gemm.depth;
  for (int64_t batch = 0; batch < gemm.batches; batch++) {
    std::vector<T> a, b;
    if (depth > 0) {
      a = pack<T>(gemm.a, batch, gemm.a.operation == CUBLAS_OP_N, gemm.compute);
      b = pack<T>(gemm.b, batch, gemm.b.operation != CUBLAS_OP_N, gemm.compute);
    }
    for (int64_t column = 0; column < gemm.c.columns; column++) {
      for (int64_t row = 0; row < gemm.c.rows; row++) {
        char *c = element(gemm.c, batch, row, column);
        T value = dot(a.data() + row * depth, b.data() + column * depth, depth, gemm.compute);
        if (alpha != 1.0) value *= convert<T>(alpha);
        const char *addend = gemm.addend.data ? element(gemm.addend, batch, row, column) : c;
        if (beta != 0.0) value += convert<T>(beta) * convert<T>(load(addend, gemm.c.type));
        if (gemm.bias) value += convert<T>(load(gemm.bias + row * size_of(gemm.c.type), gemm.c.type));
        store(c, gemm.c.type, value);
      }
    }
  }
}

}  // namespace

std::optional<cudaDataType> scale_type(cublasComputeType_t compute, cudaDataType input, cudaDataType output) {
  auto both = [&](cudaDataType real, cudaDataType complex) {
    return input == output && (input == real || input == complex) ? std::optional(input) : std::nullopt;
  };
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return both(CUDA_R_16F, CUDA_R_16F);
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
      if ((input == CUDA_R_16F || input == CUDA_R_16BF) && (output == input || output == CUDA_R_32F)) return CUDA_R_32F;
      [[fallthrough]];
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32: return both(CUDA_R_32F, CUDA_C_32F);
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: return both(CUDA_R_64F, CUDA_C_64F);
    default: return std::nullopt;
  }
}

int64_t size_of(cudaDataType type) {
  if (type == CUDA_R_16F || type == CUDA_R_16BF) return 2;
  return type == CUDA_R_32F ? 4 : type == CUDA_C_64F ? 16 : 8;
}

Number load(const void *element, cudaDataType type) {
  switch (type) {
    case CUDA_R_16F: return __half2float(read<__half_raw>(element));
    case CUDA_R_16BF: return __bfloat162float(read<__nv_bfloat16_raw>(element));
    case CUDA_R_32F: return read<float>(element);
    case CUDA_R_64F: return read<double>(element);
    case CUDA_C_32F: return {read<float2>(element).x, read<float2>(element).y};
    default: return {read<double2>(element).x, read<double2>(element).y};
  }
}

void store(void *element, cudaDataType type, Number value) {
  switch (type) {
    case CUDA_R_16F: return write(element, __double2half(value.real()));
    case CUDA_R_16BF: return write(element, __double2bfloat16(value.real()));
    case CUDA_R_32F: return write(element, static_cast<float>(value.real()));
    case CUDA_R_64F: return write(element, value.real());
    case CUDA_C_32F: return write(element, std::complex<float>(value));
    default: return write(element, value);
  }
}

CUresult multiply(const Gemm &gemm, Number alpha, Number beta, CUcontext context) {
  auto inside = [&](const Matrix &matrix) { return reachable(matrix, gemm.batches, context); };
  bool reads_inputs = gemm.depth > 0 && alpha != 0.0;
  bool has_addends = (!gemm.addend.data || inside(gemm.addend)) &&
                     (!gemm.bias || inside({gemm.bias, gemm.c.type, CUBLAS_OP_N, gemm.c.rows, 1, 0, 0}));
  if (!inside(gemm.c) || !has_addends || (reads_inputs && !(inside(gemm.a) && inside(gemm.b)))) {
    fputs("CUDA double: a gemm's matrix reaches outside its allocation\n", stderr);
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  switch (gemm.c.type) {
    case CUDA_R_64F: multiply_as<double>(gemm, alpha, beta); break;
    case CUDA_C_32F: multiply_as<std::complex<float>>(gemm, alpha, beta); break;
    case CUDA_C_64F: multiply_as<std::complex<double>>(gemm, alpha, beta); break;
    default: multiply_as<float>(gemm, alpha, beta);
  }
  return CUDA_SUCCESS;
}

}  // namespace doubles
