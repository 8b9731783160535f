// The constants that the core shares with its callers. The public header holds a copy, under the same guard.
#ifndef TENUTO_CONSTANTS
#define TENUTO_CONSTANTS

#include <stdint.h>

/* ---- Constants ---- */

/** What a call came to. Anything but TENSOR_OK has its message in tensor_last_error(). */
typedef int32_t tensor_status;
enum {
  TENSOR_OK = 0,
  TENSOR_ERROR_ARGUMENT = 1,  /* a value that the function has no meaning for */
  TENSOR_ERROR_SHAPE = 2,     /* sizes that do not agree, or that overflow */
  TENSOR_ERROR_DTYPE = 3,     /* a dtype that is unknown, or that the operation does not take */
  TENSOR_ERROR_INDEX = 4,     /* an axis or index out of range */
  TENSOR_ERROR_OVERFLOW = 5,  /* a number that does not fit its dtype */
  TENSOR_ERROR_DEVICE = 6,    /* a device that is missing or failed, or operands on different devices */
  TENSOR_ERROR_HANDLE = 7,    /* a handle that is released, of another kind, or was never given out */
  TENSOR_ERROR_MEMORY = 8,    /* an allocation failed */
  TENSOR_ERROR_READ_ONLY = 9, /* a write to read-only memory, or through a broadcast */
  TENSOR_ERROR_BUSY = 10,     /* a use of a storage that conflicts with a borrow, or with another thread's */
  TENSOR_ERROR_TAPE = 11,     /* a gradient that cannot be recorded or computed */
  TENSOR_ERROR_GRAPH = 12,    /* something that a graph cannot hold, or a value that is read while one is built */
  TENSOR_ERROR_FILE = 13      /* a file that cannot be opened, read or written, or whose content is wrong */
};

/** The type of a tensor's elements. Values below 128 are quantized blocks, which have ggml's ids and layouts. */
typedef int32_t tensor_dtype_t;
enum {
  TENSOR_DEFAULT_DTYPE = -2, /* as an argument: float32 or int64, whichever suits the values */
  TENSOR_Q4_0 = 2,           /* blocks of 32 elements */
  TENSOR_Q4_1 = 3,
  TENSOR_Q5_0 = 6,
  TENSOR_Q5_1 = 7,
  TENSOR_Q8_0 = 8,
  TENSOR_Q8_1 = 9,
  TENSOR_Q2_K = 10, /* blocks of 256 */
  TENSOR_Q3_K = 11,
  TENSOR_Q4_K = 12,
  TENSOR_Q5_K = 13,
  TENSOR_Q6_K = 14,
  TENSOR_Q8_K = 15,
  TENSOR_IQ4_NL = 20, /* blocks of 32. Since version 2, as are the next two. */
  TENSOR_IQ4_XS = 23, /* blocks of 256 */
  TENSOR_MXFP4 = 39,  /* blocks of 32 */
  TENSOR_BOOL = 128,  /* one byte */
  TENSOR_I8 = 129,
  TENSOR_I16 = 130,
  TENSOR_I32 = 131,
  TENSOR_I64 = 132,
  TENSOR_U8 = 133,
  TENSOR_U16 = 134,
  TENSOR_U32 = 135,
  TENSOR_U64 = 136,
  TENSOR_F16 = 137,
  TENSOR_BF16 = 138,
  TENSOR_F32 = 139,
  TENSOR_F64 = 140,
  TENSOR_C64 = 141, /* two float32: the real part, then the imaginary */
  TENSOR_C128 = 142
};

/** What a dtype's elements are. */
enum {
  TENSOR_KIND_BOOL = 0,
  TENSOR_KIND_SIGNED = 1,
  TENSOR_KIND_UNSIGNED = 2,
  TENSOR_KIND_REAL = 3,
  TENSOR_KIND_COMPLEX = 4
};

/** Where a tensor's elements are: TENSOR_CPU, or tensor_cuda(n). */
typedef int32_t tensor_device_t;
enum { TENSOR_CPU = 0 };

enum {
  TENSOR_MAX_RANK = 32,
  TENSOR_ALL_AXES = -1 /* as the length of a list of axes: every axis */
};

/** An item of tensor_index is four int64: one of these kinds, then start, stop and step. */
enum {
  TENSOR_INDEX_AT = 0,       /* the position `start`; the axis goes */
  TENSOR_INDEX_RANGE = 1,    /* from `start` up to but excluding `stop`, by `step` */
  TENSOR_INDEX_NEW_AXIS = 2, /* a new axis of size 1 */
  TENSOR_INDEX_ELLIPSIS = 3, /* all the axes that the other items leave over */
  TENSOR_INDEX_ARRAY = 4     /* the next of the positions or masks given to tensor_index_take or tensor_index_put */
};

/** As a slice's start or stop: as far as the axis goes in that direction. */
#define TENSOR_NO_BOUND INT64_MIN

/** As an axis, where the operation then works on the flattened tensor. */
#define TENSOR_NO_AXIS INT32_MIN

/** As a convolution's padding: as much as keeps the size of the axis. */
#define TENSOR_SAME_PADDING INT64_MIN

/** As the device of an operation whose name ends in _like: that of its operand. */
#define TENSOR_SAME_DEVICE INT32_MIN

/** What tensor_graph_figure can say of a graph. */
enum {
  TENSOR_GRAPH_INPUTS = 0,
  TENSOR_GRAPH_OUTPUTS = 1,
  TENSOR_GRAPH_NODES = 2,         /* as they were added */
  TENSOR_GRAPH_STEPS = 3,         /* that are left to run, after fusion */
  TENSOR_GRAPH_SCRATCH_BYTES = 4, /* that it keeps between runs, for each thread that has run it at once */
  TENSOR_GRAPH_RESULT_BYTES = 5   /* that each run allocates: its outputs, and what their gradient needs */
};

/** Flags of a backward pass, and of tape_record. */
enum {
  TAPE_KEEP = 1,         /* keep the saved values, for another pass */
  TAPE_RECORD = 2,       /* record the pass itself, for higher derivatives; this keeps the saved values too */
  TAPE_ALLOW_UNUSED = 4, /* tape_grad: an input that went into no output is not an error */
  TAPE_THIS_THREAD = 8   /* tape_record: no other thread may run the callbacks */
};

/** In place of the number of one of an optimizer's groups or schedules. */
enum { TENSOR_ALL_GROUPS = -2, TENSOR_ALL_SCHEDULES = -2 };

/** The stream of a DLPack consumer is one of these, or a CUstream as an integer. */
enum {
  TENSOR_STREAM_NO_WAIT = -1, /* the consumer sees to the order itself */
  TENSOR_STREAM_DEFAULT = 0,  /* Python's None: none on the CPU, and the legacy default stream on a GPU */
  TENSOR_STREAM_LEGACY = 1,
  TENSOR_STREAM_PER_THREAD = 2
};

#endif
