// The types of elements, and how two of them combine.
#ifndef TENUTO_CORE_BASE_DTYPE_H
#define TENUTO_CORE_BASE_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/base/constants.h"

// The public constants less TENSOR_BOOL, so that they can index tables.
typedef enum __attribute__((packed)) {
  TN_BOOL,
  TN_I8,
  TN_I16,
  TN_I32,
  TN_I64,
  TN_U8,
  TN_U16,
  TN_U32,
  TN_U64,
  TN_F16,
  TN_BF16,
  TN_F32,
  TN_F64,
  TN_C64,
  TN_C128,
  TN_DTYPE_COUNT,
  TN_NO_DTYPE = TN_DTYPE_COUNT,
} tn_dtype;

enum { TN_LARGEST_ITEM = 16 };

// One bit for each dtype.
typedef uint32_t tn_dtype_set;

static inline bool tn_dtype_in(tn_dtype dtype, tn_dtype_set set) { return set >> dtype & 1; }

static inline int64_t tn_item_bytes(tn_dtype dtype) {
  static const uint8_t bytes[TN_DTYPE_COUNT] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return bytes[dtype];
}

static inline bool tn_is_signed(tn_dtype dtype) { return dtype >= TN_I8 && dtype <= TN_I64; }
static inline bool tn_is_unsigned(tn_dtype dtype) { return dtype >= TN_U8 && dtype <= TN_U64; }
static inline bool tn_is_half(tn_dtype dtype) { return dtype == TN_F16 || dtype == TN_BF16; }
static inline bool tn_is_inexact(tn_dtype dtype) { return dtype >= TN_F16; }
static inline bool tn_is_complex(tn_dtype dtype) { return dtype >= TN_C64; }

// Booleans, integers, reals and complex numbers, in that order: each can hold the kinds below it.
static inline int tn_dtype_level(tn_dtype dtype) {
  return (dtype > TN_BOOL) + tn_is_inexact(dtype) + tn_is_complex(dtype);
}

// The dtype in which arithmetic on `dtype` is done.
static inline tn_dtype tn_working_dtype(tn_dtype dtype) { return tn_is_half(dtype) ? TN_F32 : dtype; }

// The dtype of a complex dtype's parts, and any other dtype itself.
static inline tn_dtype tn_real_dtype(tn_dtype dtype) {
  return dtype == TN_C64 ? TN_F32 : dtype == TN_C128 ? TN_F64 : dtype;
}

const char *tn_dtype_name(tn_dtype dtype);

// One of the TENSOR_KIND constants.
int32_t tn_dtype_kind(tn_dtype dtype);

static inline tensor_dtype_t tn_dtype_id(tn_dtype dtype) { return TENSOR_BOOL + (tensor_dtype_t)dtype; }

// TENSOR_DEFAULT_DTYPE gives TN_NO_DTYPE where `may_default` is set.
tensor_status tn_dtype_from_id(tensor_dtype_t id, bool may_default, tn_dtype *dtype);

// The dtype that holds both. There is none for uint64 with a signed integer.
tensor_status tn_promote(tn_dtype a, tn_dtype b, tn_dtype *common);

// The dtype that a plain number, held in `number`, has on its own.
tn_dtype tn_default_dtype(tn_dtype number);

// The dtype of a tensor combined with a plain number: the tensor's, unless the number's kind is higher.
tn_dtype tn_promote_with_number(tn_dtype tensor, tn_dtype number);

#endif
