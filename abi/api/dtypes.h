/* ---- Dtypes and devices ---- */

/** A dtype's name, such as "float32". */
const char *tensor_dtype_name(tensor_dtype_t dtype);

/** The dtype of that name. */
tensor_dtype_t tensor_dtype_from_name(const char *name);

/** The bytes of one element, or of one block of a quantized dtype. */
int32_t tensor_dtype_bytes(tensor_dtype_t dtype);

/** The elements in those bytes: 32 or 256 for a quantized dtype, and otherwise 1. */
int32_t tensor_dtype_block_length(tensor_dtype_t dtype);

/** One of the TENSOR_KIND constants. Here, and in promotion, a quantized dtype counts as float32. */
int32_t tensor_dtype_kind(tensor_dtype_t dtype);

/** 1 if it is of that kind, else 0. The kinds are "bool", "signed integer", "unsigned integer", "integral",
 * "real floating", "complex floating", "numeric", and for the block types, which are of no other, "quantized". */
int32_t tensor_isdtype(tensor_dtype_t dtype, const char *kind);

/** The limits of a floating-point dtype, or of a complex one's parts. Returns the real dtype that they describe, whose
 * lowest value is -max. Any of the pointers may be NULL. */
tensor_dtype_t tensor_finfo(tensor_dtype_t dtype, double *eps, double *max, double *smallest_normal);

/** The limits of an integer dtype. Either pointer may be NULL. */
tensor_status tensor_iinfo(tensor_dtype_t dtype, int64_t *min, uint64_t *max);

/** 1 if promoting the two gives `to`, else 0. */
int32_t tensor_can_cast(tensor_dtype_t from, tensor_dtype_t to);

/** The dtype to which some tensors, plain numbers and dtypes are promoted together. */
tensor_dtype_t tensor_result_type(const tensor_t *const *operands, int32_t operand_count, const tensor_dtype_t *dtypes,
                                  int32_t dtype_count);

/** Fills `sizes`, which has room for `capacity` axes, with the shape that `count` shapes broadcast to, and returns its
 * rank. */
int32_t tensor_broadcast_shapes(const int64_t *const *shapes, const int32_t *ranks, int32_t count, int64_t *sizes,
                                int32_t capacity);

/** The device that stands for a CUDA GPU, whether or not there is one. */
tensor_device_t tensor_cuda(int32_t ordinal);

/** The device named "cpu", "cuda" or "cuda:N". */
tensor_device_t tensor_device_from_name(const char *name);

/** 1 if the name is meant as a device's, and so not as a dtype's, else 0. Since version 2. */
int32_t tensor_is_device_name(const char *name);

/** Prints a device's name. Like snprintf, it writes what fits and returns the whole length. */
int64_t tensor_device_name(tensor_device_t device, char *text, size_t capacity);

/** How many GPUs can be used. If none, the last error says which is missing: the plug-in, the driver or a device. */
int32_t tensor_cuda_device_count(void);

/** Waits for the work that a device has been given, and reports any failure of it. The CPU has none waiting. */
tensor_status tensor_synchronize(tensor_device_t device);

/** The CUstream that a GPU's work goes to, in its primary context, for running kernels of your own in order with it. */
void *tensor_stream(tensor_device_t device);

/** Lets a GPU round the float32 operands of matrix products to TF32, which is faster. It is off until asked for. */
void tensor_set_allow_tf32(bool allow);

/** 1 if that is on, else 0. */
int32_t tensor_is_tf32_allowed(void);

/** Sets this thread's mixed precision, for the CPU or else for all GPUs. With TENSOR_BF16 or TENSOR_F16, products,
 * convolutions and attention cast their operands to that, and operations such as the losses cast theirs to float32.
 * TENSOR_F32 switches it off. Since version 2. */
tensor_status tensor_set_autocast(tensor_device_t device, tensor_dtype_t dtype);

/** What that was last given on this thread, which at first is TENSOR_F32. Since version 2. */
tensor_dtype_t tensor_autocast_dtype(tensor_device_t device);
