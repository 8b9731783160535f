// What a device has to provide: a few primitives, of which every operation is made.
//
// The core has checked shapes, dtypes and devices before it calls one. An output has at least one element, names no
// element twice, and overlaps no input, except that a map may read each element just before it writes it.
// A primitive that fails has written nothing.
#ifndef TENUTO_CORE_BACKEND_H
#define TENUTO_CORE_BACKEND_H

#include <stdalign.h>

#include "core/tensor/loops.h"
#include "core/tensor/tensor.h"

// ---- Elementwise programs ----

enum { TN_MAX_INPUTS = 3, TN_MAX_INSTRUCTIONS = 48 };

typedef enum __attribute__((packed)) {
  TN_LOAD,      // the stored elements of a tensor, broadcast to the output's shape
  TN_CONSTANT,  // the same value everywhere
  TN_CAST,
  TN_COMPUTE,  // a kernel of the operation table
} tn_instruction_kind;

// Instruction i gives register i its one value, from registers before it.
typedef struct {
  tn_instruction_kind kind;
  tn_dtype dtype;          // of the value
  tn_dtype operand_dtype;  // which of the kernels to use
  uint8_t operands[TN_MAX_INPUTS];
  uint16_t op;
  union {
    const tn_tensor *tensor;
    alignas(8) char constant[TN_LARGEST_ITEM];
  };
} tn_instruction;

// Has fewer than TN_MAX_OPERANDS loads. Its last instruction is its result, and has the output's dtype.
typedef struct {
  int length;
  int cost;  // of one element, in the units of tn_workers_for
  tn_instruction instructions[TN_MAX_INSTRUCTIONS];
} tn_program;

// ---- The other primitives' arguments ----

// The random bytes that one value of the counter gives.
enum { TN_BYTES_PER_COUNT = 16 };

typedef enum { TN_REDUCE_SUM, TN_REDUCE_MAX, TN_REDUCE_ARGMAX, TN_REDUCTION_COUNT } tn_reduction;

typedef struct {
  bool is_normal;  // or else uniform in [0, 1)
  int precision;   // the random bits in a uniform float32
  uint64_t seed, counter;
} tn_draw;

typedef struct {
  char *data;
  int64_t row_stride, column_stride;  // in elements
  tn_dtype dtype;
  bool is_conjugated;
} tn_matrix;

// c[m, n] = a[m, k] b[k, n] at each place of the batch, whose operands are c, a and b in that order.
// The sum is taken in c's working dtype, and k is at least 1.
typedef struct {
  tensor_device_t device;
  int64_t m, n, k;
  tn_matrix a, b, c;
  tn_loops batch;
} tn_contraction;

// What a tuned kernel returns for a case that it leaves to the operation's composite definition.
enum { TN_DECLINED = -1 };

// ---- A backend ----

typedef struct {
  // A tensor of uninitialised elements. The layout's span begins at offset 0.
  tn_tensor *(*allocate)(const tn_layout *layout, tn_dtype dtype, tensor_device_t device);

  tensor_status (*map)(const tn_program *program, const tn_tensor *output);

  // The output has the input's other axes, with or without axes of size 1 for those reduced. Sums and maxima are
  // taken in the output's working dtype. Argmax counts row-major over the reduced axes, and gives the first of equals.
  // The input has at least one element.
  tensor_status (*reduce)(tn_reduction reduction, const tn_tensor *input, tn_axis_set axes, const tn_tensor *output);

  // Fills a row-major float32 or float64 output.
  tensor_status (*random)(const tn_draw *draw, const tn_tensor *output);

  tensor_status (*contract)(const tn_contraction *contraction);

  // Tuned kernels, which may be NULL.
  tensor_status (*softmax)(const tn_tensor *input, int axis, bool logarithm, const tn_tensor *output);
} tn_backend;

// Defined by backends/cpu, which every build links.
extern const tn_backend tn_cpu_backend;

// Fails, with the reason, for a device that cannot be used.
tensor_status tn_device_check(tensor_device_t device);

tn_text tn_device_text(tensor_device_t device);

static inline tensor_status tn_check_same_device(tensor_device_t a, tensor_device_t b) {
  if (a == b) return TENSOR_OK;
  tn_fail(TENSOR_ERROR_DEVICE, "devices differ: %s and %s", tn_device_text(a).text, tn_device_text(b).text);
  return TENSOR_ERROR_DEVICE;
}

// For a device that has passed tn_device_check.
static inline const tn_backend *tn_backend_of(tensor_device_t device) {
  (void)device;
  return &tn_cpu_backend;
}

static inline tn_tensor *tn_tensor_new(const tn_layout *layout, tn_dtype dtype, tensor_device_t device) {
  return tn_backend_of(device)->allocate(layout, dtype, device);
}

#endif
