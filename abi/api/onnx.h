/* ---- ONNX models ----
 * A model's weights are in a module, through which it is trained, moved and checkpointed. Any number of threads may
 * run it at once, while none changes that module. `side` is TENSOR_MODEL_INPUTS or TENSOR_MODEL_OUTPUTS, and `index`
 * counts from 0. */

/** Loads an ONNX file, or one in a folder or of a Hugging Face name. There `file` is its path inside, or "" for
 * model.onnx, onnx/model.onnx or a folder's only one. `weights` is the dtype of its matrices, which may be a quantized
 * one; TENSOR_DEFAULT_DTYPE keeps them as they are stored. Since version 2. */
tensor_model_t *tensor_model_load(const char *source, const char *file, tensor_device_t device, tensor_dtype_t weights);

/** Frees a model's handle. NULL is ignored. Since version 2. */
tensor_status tensor_model_release(tensor_model_t *model);

/** A new handle to the module of its weights, whose keys are their names in the file. Its parameters require gradients.
 * Since version 2. */
tensor_module_t *tensor_model_module(const tensor_model_t *model);

/** Runs it on inputs that are given by name, and moves those to its device. Returns how many outputs it has, and runs
 * only if `results` has room for all. They are new tensors, in the file's order. Since version 2. */
int64_t tensor_model_run(const tensor_model_t *model, const char *const *names, const tensor_t *const *tensors,
                         int32_t tensor_count, tensor_t **results, int64_t capacity);

/** The same for inputs in the file's order. Since version 2. */
int64_t tensor_model_call(const tensor_model_t *model, const tensor_t *const *inputs, int32_t input_count,
                          tensor_t **results, int64_t capacity);

/** Writes it as an ONNX file with the weights that it has now, in the dtypes of the file that it came from. The file at
 * `path` is replaced only once all is written. With `external_data`, or if they pass 2 GiB, the weights go to a new
 * file beside it. Since version 2. */
tensor_status tensor_model_save(const tensor_model_t *model, const char *path, bool external_data);

/** How many inputs or outputs it has. Since version 2. */
int32_t tensor_model_count(const tensor_model_t *model, int32_t side);

/** The name of one, which lasts as long as the model. Since version 2. */
const char *tensor_model_name(const tensor_model_t *model, int32_t side, int32_t index);

/** Its dtype, or TENSOR_DEFAULT_DTYPE if the file does not say. Since version 2. */
tensor_dtype_t tensor_model_dtype(const tensor_model_t *model, int32_t side, int32_t index);

/** Its rank, or TENSOR_MODEL_UNKNOWN. Since version 2. */
int32_t tensor_model_rank(const tensor_model_t *model, int32_t side, int32_t index);

/** Its size along an axis, or TENSOR_MODEL_UNKNOWN if that may vary. Since version 2. */
int64_t tensor_model_size(const tensor_model_t *model, int32_t side, int32_t index, int64_t axis);

/** The file's name for a size that may vary, such as "batch", or else "". It lasts as long as the model.
 * Since version 2. */
const char *tensor_model_symbol(const tensor_model_t *model, int32_t side, int32_t index, int64_t axis);
