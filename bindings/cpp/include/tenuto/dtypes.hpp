// Dtypes and devices, and the C++ type of each dtype's elements.
#ifndef TENUTO_DTYPES_HPP
#define TENUTO_DTYPES_HPP

#include <complex>
#include <tenuto/error.hpp>

namespace tenuto {

enum class DType : tensor_dtype_t {};
inline constexpr DType default_dtype{TENSOR_DEFAULT_DTYPE}, boolean{TENSOR_BOOL};
inline constexpr DType int8{TENSOR_I8}, int16{TENSOR_I16}, int32{TENSOR_I32}, int64{TENSOR_I64};
inline constexpr DType uint8{TENSOR_U8}, uint16{TENSOR_U16}, uint32{TENSOR_U32}, uint64{TENSOR_U64};
inline constexpr DType float16{TENSOR_F16}, bfloat16{TENSOR_BF16}, float32{TENSOR_F32}, float64{TENSOR_F64};
inline constexpr DType complex64{TENSOR_C64}, complex128{TENSOR_C128};
inline constexpr DType q4_0{TENSOR_Q4_0}, q4_1{TENSOR_Q4_1}, q5_0{TENSOR_Q5_0}, q5_1{TENSOR_Q5_1};
inline constexpr DType q8_0{TENSOR_Q8_0}, q8_1{TENSOR_Q8_1}, q2_k{TENSOR_Q2_K}, q3_k{TENSOR_Q3_K};
inline constexpr DType q4_k{TENSOR_Q4_K}, q5_k{TENSOR_Q5_K}, q6_k{TENSOR_Q6_K}, q8_k{TENSOR_Q8_K};
inline constexpr DType iq4_nl{TENSOR_IQ4_NL}, iq4_xs{TENSOR_IQ4_XS}, mxfp4{TENSOR_MXFP4};

enum class Device : tensor_device_t {};
inline constexpr Device cpu{TENSOR_CPU};
inline Device cuda(int32_t ordinal = 0) { return Device{detail::checked(tensor_cuda(ordinal))}; }

/** What the C ABI calls it. */
constexpr tensor_dtype_t id(DType dtype) { return static_cast<tensor_dtype_t>(dtype); }
constexpr tensor_device_t id(Device device) { return static_cast<tensor_device_t>(device); }

inline std::string to_string(DType dtype) { return detail::checked(tensor_dtype_name(id(dtype))); }
inline std::string to_string(Device device) { return detail::printed(tensor_device_name, id(device)); }

/** An element of 16 bits. Each conversion is a call to the library, so convert many at once with a tensor. */
template <DType Format>
struct Half {
  uint16_t bits;

  Half() = default;
  Half(double value) { convert(float64, &value, Format, &bits, sizeof bits); }
  operator float() const {
    float value = 0;
    convert(Format, &bits, float32, &value, sizeof value);
    return value;
  }

 private:
  static void convert(DType from, const void *source, DType to, void *target, size_t bytes) {
    tensor_t *element =
        tensor_wrap(id(from), const_cast<void *>(source), nullptr, nullptr, 0, TENSOR_CPU, true, nullptr, nullptr);
    tensor_status status = tensor_read_as(element, id(to), target, bytes);
    tensor_release(element);
    detail::check(status);
  }
};
using Float16 = Half<float16>;
using BFloat16 = Half<bfloat16>;

namespace detail {

// The default dtype stands for none.
template <class T>
constexpr DType find_dtype() {
  if constexpr (std::is_same_v<T, bool>) {
    return boolean;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else if constexpr (std::is_integral_v<T>) {
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  } else {
    return std::is_same_v<T, Float16>                ? float16
           : std::is_same_v<T, BFloat16>             ? bfloat16
           : std::is_same_v<T, float>                ? float32
           : std::is_same_v<T, double>               ? float64
           : std::is_same_v<T, std::complex<float>>  ? complex64
           : std::is_same_v<T, std::complex<double>> ? complex128
                                                     : default_dtype;
  }
}

template <class T>
inline constexpr bool is_element = find_dtype<T>() != default_dtype && sizeof(T) <= (std::is_integral_v<T> ? 8 : 16);

}  // namespace detail

/** The dtype whose elements are of a C++ type. */
template <class T>
constexpr DType dtype_of() {
  static_assert(detail::is_element<std::remove_const_t<T>>, "no dtype has elements of this type");
  return detail::find_dtype<std::remove_const_t<T>>();
}

}  // namespace tenuto

#endif
