// What a device has to provide: a few primitives, of which every operation is made.
//
// The core has checked shapes, dtypes and devices before it calls one. An output has at least one element, names no
// element twice, and overlaps no input, except that a map may read each element just before it writes it.
// A primitive that fails has written nothing.
#ifndef TENUTO_CORE_KERNELS_BACKEND_H
#define TENUTO_CORE_KERNELS_BACKEND_H

#include <stdalign.h>

#include "core/tensor/loops.h"
#include "core/tensor/tensor.h"

// ---- Elementwise programs ----

enum { TN_MAX_INPUTS = 3, TN_MAX_INSTRUCTIONS = 48 };

typedef enum __attribute__((packed)) {
  TN_LOAD,      // the stored elements of a tensor, broadcast to the output's shape
  TN_CONSTANT,  // the same value everywhere
  TN_CAST,
  TN_COMPUTE,         // a kernel of the operation table
  TN_RUNTIME_SCALAR,  // a plain number that a graph's run makes a constant, before any device sees it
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
    void *source;  // in place of that, while a graph builds the program
    alignas(8) char constant[TN_LARGEST_ITEM];
  };
} tn_instruction;

// Has fewer than TN_MAX_OPERANDS loads. Its last instruction is its result, and has the output's dtype.
typedef struct {
  int length;
  int cost;  // of one element, in the units of tn_workers_for
  tn_instruction instructions[TN_MAX_INSTRUCTIONS];
} tn_program;

static inline void tn_program_of_load(tn_program *program, const tn_tensor *tensor) {
  program->length = 1;
  program->cost = 0;
  program->instructions[0] = (tn_instruction){.kind = TN_LOAD, .dtype = tensor->dtype, .tensor = tensor};
}

// Lists a program's loads, or one NULL if it has none, and returns how many. The one that reaches the most elements
// changes places with the first, and `leader` is where it was.
static inline int tn_list_loads(const tn_program *program, const tn_tensor **loads, int *leader) {
  int count = *leader = 0;
  int64_t most = 0;
  loads[0] = NULL;
  for (const tn_instruction *each = program->instructions; each < program->instructions + program->length; each++) {
    if (each->kind != TN_LOAD) continue;
    tn_span span = tn_layout_span(&each->tensor->layout);
    if (span.end - span.begin > most) most = span.end - span.begin, *leader = count;
    loads[count++] = each->tensor;
  }
  const tn_tensor *first = loads[0];
  loads[0] = loads[*leader];
  loads[*leader] = first;
  return count ? count : 1;
}

// ---- The other primitives' arguments ----

// The random bytes that one value of the counter gives.
enum { TN_BYTES_PER_COUNT = 16 };

typedef enum {
  TN_REDUCE_SUM,
  TN_REDUCE_PROD,
  TN_REDUCE_MAX,
  TN_REDUCE_MIN,
  TN_REDUCE_ARGMAX,
  TN_REDUCE_ARGMIN,
  TN_REDUCTION_COUNT
} tn_reduction;

static inline bool tn_finds_position(tn_reduction reduction) { return reduction >= TN_REDUCE_ARGMAX; }

// The dtype in which a reduction combines its elements. Sums and products of integers wrap alike in any.
static inline tn_dtype tn_reduction_dtype(tn_reduction reduction, tn_dtype input, tn_dtype output) {
  tn_dtype dtype = tn_working_dtype(tn_finds_position(reduction) ? input : output);
  if (reduction <= TN_REDUCE_PROD && !tn_is_inexact(dtype)) return TN_U64;
  return dtype == TN_BOOL ? TN_U8 : dtype;
}

// The dtype in which a scan keeps its totals. With 64 bits, float32 loses nothing to the order they are taken in.
static inline tn_dtype tn_scan_dtype(tn_dtype output) {
  return tn_is_complex(output) ? TN_C128 : tn_is_inexact(output) ? TN_F64 : TN_U64;
}

// The dtype that stands for another in sorting and searching: int32, int64, uint64, float32 or float64.
static inline tn_dtype tn_ordering_dtype(tn_dtype dtype) {
  if (tn_is_inexact(dtype) || tn_item_bytes(dtype) == 8) return tn_working_dtype(dtype);
  return dtype == TN_U32 ? TN_I64 : TN_I32;
}

typedef struct {
  bool is_normal;  // or else uniform in [0, 1)
  int precision;   // the random bits in a uniform float32
  uint64_t seed, counter;
} tn_draw;

// The operands of a contraction, and the groups of its axes: a has those of m and k, b those of k and n, c those of m
// and n, and all three those of the batch.
enum { TN_C, TN_A, TN_B, TN_FACTOR_COUNT };
enum { TN_BATCH, TN_M, TN_N, TN_K, TN_GROUP_COUNT };

typedef struct {
  char *data;
  tn_dtype dtype;
  bool is_conjugated;  // never c
} tn_factor;

// c[m, n] = alpha a[m, k] b[k, n] + beta c[m, n] at each place of the batch. A group has any number of loops, in any
// order and none of size 1, in which the operand that lacks the group stands still.
typedef struct {
  tensor_device_t device;
  bool allows_tf32;
  tn_dtype dtype;  // of the sums: float32, float64, complex, or an integer of 32 or 64 bits
  // In that dtype. A NULL alpha is 1. A NULL beta is 0, and then c is not read.
  const void *alpha, *beta;
  tn_factor operands[TN_FACTOR_COUNT];
  const tn_tensor *tensors[TN_FACTOR_COUNT];  // whose elements those are
  tn_loops groups[TN_GROUP_COUNT];
  // NULL, or a map that then replaces c. Of c's memory it loads only c itself, and it may fail after c is written.
  const tn_program *epilogue;
} tn_contraction;

// The groups along an operand's rows and columns.
static inline int tn_row_group(int operand) { return operand == TN_B ? TN_K : TN_M; }
static inline int tn_column_group(int operand) { return operand == TN_A ? TN_K : TN_N; }

// Makes it the product of b's transpose and a's, which is c's transpose.
static inline void tn_transpose_contraction(tn_contraction *contraction) {
  tn_factor a = contraction->operands[TN_A];
  contraction->operands[TN_A] = contraction->operands[TN_B];
  contraction->operands[TN_B] = a;
  tn_loops_exchange(&contraction->groups[TN_M], &contraction->groups[TN_N]);
  for (tn_loops *group = contraction->groups; group < contraction->groups + TN_GROUP_COUNT; group++) {
    for (tn_loop *loop = group->loops; loop < group->loops + group->depth; loop++) {
      int64_t step = loop->steps[TN_A];
      loop->steps[TN_A] = loop->steps[TN_B];
      loop->steps[TN_B] = step;
    }
  }
}

typedef struct tn_fused_call tn_fused_call;
typedef struct tn_schedule_call tn_schedule_call;

// ---- A backend ----

typedef struct {
  // A backend whose memory is not the host's has these. Its primitives only queue their work, in one order for each
  // device, and a failure of that work is reported by whichever call next waits for it.
  int32_t (*device_count)(void);
  tensor_status (*start)(tensor_device_t device);
  tensor_status (*synchronize)(tensor_device_t device);
  void (*wait)(tensor_device_t device);  // the same for a caller that cannot fail, which leaves the report to the next
  void *(*stream)(tensor_device_t device);
  tensor_status (*make_wait)(tensor_device_t device, void *stream);  // another's stream, for the work given so far
  void (*wait_for_others)(tensor_device_t device);  // has later work wait for what other libraries have given so far
  tensor_status (*allocate)(tn_memory *memory);     // of the bytes and device that it names
  void (*trim)(void);
  // Between row-major tensors of one dtype and count on two devices. When it returns, it is done with the host's side.
  tensor_status (*transfer)(const tn_tensor *to, const tn_tensor *from);

  tensor_status (*map)(const tn_program *program, const tn_tensor *output);

  // The output has the input's other axes, with or without axes of size 1 for those reduced.
  // Positions count row-major over the reduced axes, and are those of the first of equals.
  // The input has at least one element.
  tensor_status (*reduce)(tn_reduction reduction, const tn_tensor *input, tn_axis_set axes, const tn_tensor *output);

  // The same of a program's values over a shape, which are never stored. It has room for one more instruction.
  tensor_status (*reduce_program)(tn_reduction reduction, const tn_program *program, const tn_layout *shape,
                                  tn_axis_set axes, const tn_tensor *output);

  // Running sums or products, into an output of the input's shape and any dtype.
  tensor_status (*scan)(tn_reduction reduction, const tn_tensor *input, int axis, const tn_tensor *output);

  // These two order by core/scalar/order.h, and fill a row-major int64 output.
  // Sort gives the first positions of the stable order along an axis, as many as the output has room for. Its input
  // has any dtype but a complex one.
  tensor_status (*sort)(const tn_tensor *input, int axis, bool descending, const tn_tensor *positions);
  // Counts the elements of a vector that are below each value or, `is_right`, not above it. Both are row-major and of
  // an ordering dtype, and the vector may be empty.
  tensor_status (*search)(const tn_tensor *sorted, const tn_tensor *values, bool is_right, const tn_tensor *positions);

  // The int64 coordinates[i] are positions along axis i of the table, and negative ones count from the end. The other
  // axes of both broadcast to the shape of the third tensor, which has elements, and the table's dtype.
  // A position out of range fails. A GPU gathers 0 or scatters nothing there, and fails the next call that waits.
  tensor_status (*gather)(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *output);
  // It never `accumulates` half floats. Of values for one element, the CPU writes the last, and a GPU any.
  tensor_status (*scatter)(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *values,
                           bool accumulates);

  // Fills a row-major float32 or float64 output, or a uint64 one with random bits.
  tensor_status (*random)(const tn_draw *draw, const tn_tensor *output);

  // It may rearrange its argument.
  tensor_status (*contract)(tn_contraction *contraction);

  // These may be NULL, but for the last. core/kernels/fused.h describes the first two.
  bool (*fused_suits)(const tn_fused_call *call);
  tensor_status (*run_fused)(const tn_fused_call *call);
  // Whether a convolution, a pooling or a channel norm is faster if its result has its channels last in memory.
  bool (*prefers_channels_last)(const tn_fused_call *call);
  // Has to leave what taking the steps in turn would, up to the first that fails. core/kernels/schedule.h has the rest.
  tensor_status (*run_schedule)(const tn_schedule_call *call);
  // Fills a row-major [rank, count] with the coordinates of the `count` true elements of a row-major tensor.
  tensor_status (*locate)(const tn_tensor *truths, const tn_tensor *coordinates);
} tn_backend;

// Defined by backends/cpu, which every build links.
extern const tn_backend tn_cpu_backend;

#endif
