/* ---- Modules ---- */

#include "core/train/constants.h"

/** Makes a module: a node in a network's tree, which holds named tensors and other modules in order, and is training
 * or not. A key such as "blocks.0.weight" leads through the modules. The handle belongs to no scope. Several threads
 * may read a tree at once, but none may use it while another changes it. A compiled function that read a module is
 * traced again after that changes. Since version 2. */
tensor_module_t *tensor_module_create(void);

/** Frees a module's handle. The module lasts while another holds it. NULL is ignored. Since version 2. */
tensor_status tensor_module_release(tensor_module_t *module);

/** A number that no other module has. Since version 2. */
int64_t tensor_module_id(const tensor_module_t *module);

/** Puts a tensor under a key, in the place of any part that is there, and makes the modules on the way that are
 * missing. `kind` is TENSOR_PARAMETERS, TENSOR_BUFFERS or TENSOR_UNSAVED_BUFFERS. Whether it requires a gradient stays
 * as it is. Since version 2. */
tensor_status tensor_module_set_tensor(tensor_module_t *module, const char *key, const tensor_t *t, int32_t kind);

/** The same for a module, which may be held elsewhere too, but may not come to hold itself. Since version 2. */
tensor_status tensor_module_set_child(tensor_module_t *module, const char *key, const tensor_module_t *child);

/** Takes away the part under a key, if there is one. Since version 2. */
tensor_status tensor_module_remove(tensor_module_t *module, const char *key);

/** A new handle to the tensor under a key, or tensor_none() if there is none. Since version 2. */
tensor_t *tensor_module_tensor(const tensor_module_t *module, const char *key);

/** A new handle to the module under a key. Since version 2. */
tensor_module_t *tensor_module_child(const tensor_module_t *module, const char *key);

/** Writes the keys of the parts of some kinds, each with a NUL after it. They are in PyTorch's order: a module's
 * parameters, its buffers, and then each of its modules with all that is in that. Like snprintf, it writes what fits
 * and returns the whole length. Modules may nest 256 deep, and their keys take 256 MiB. Since version 2. */
int64_t tensor_module_keys(const tensor_module_t *module, int32_t kinds, char *text, size_t capacity);

/** The tensors of those keys. With TENSOR_PARAMETERS they are what an optimizer is given. Since version 2. */
int64_t tensor_module_tensors(const tensor_module_t *module, int32_t kinds, tensor_t **results, int64_t capacity);

/** Sets the mode of a module and of all that are in it. They start as training. Since version 2. */
tensor_status tensor_module_train(tensor_module_t *module, bool is_training);

/** 1 if it is training, else 0. Since version 2. */
int32_t tensor_module_is_training(const tensor_module_t *module);

/** Replaces its real tensors with ones of a dtype, unless that is TENSOR_DEFAULT_DTYPE, and all its tensors with ones
 * on a device, unless that is TENSOR_SAME_DEVICE. Tied ones stay tied, gradients go along, and the old ones are marked
 * as replaced. Since version 2. */
tensor_status tensor_module_to(tensor_module_t *module, tensor_dtype_t dtype, tensor_device_t new_device);

/** For state of your own that belongs with a module: makes the compiled function that this thread is tracing, if any,
 * depend on the module. Since version 2. */
tensor_status tensor_module_watch(const tensor_module_t *module);

/** Says that such state has changed, so that those functions are traced again. Any thread may call this and the last at
 * any time. Since version 2. */
tensor_status tensor_module_mark_changed(tensor_module_t *module);

/** Lets a checkpoint of format 1 lack the whole part under a key, as Python's then lacked lists and compiled modules.
 * Since version 2. */
tensor_status tensor_module_mark_optional(tensor_module_t *module, const char *key);

/** tensor_load_state for its TENSOR_STATE. Unless it is strict, keys that only one side has are left out.
 * Since version 2. */
tensor_status tensor_module_load_state(tensor_module_t *module, const char *const *source_names,
                                       const tensor_t *const *sources, int32_t source_count, bool is_strict);

/** tensor_checkpoint_save for its TENSOR_STATE. Since version 2. */
tensor_status tensor_module_save_checkpoint(const tensor_module_t *module, const char *path,
                                            tensor_optimizer_t *const *optimizers, int32_t optimizer_count,
                                            const char *const *counter_names, const int64_t *counters,
                                            int32_t counter_count);

/** tensor_checkpoint_load for its TENSOR_STATE. In format 1 it also allows for the order in which the saving language
 * listed the module's parameters. Since version 2. */
tensor_status tensor_module_load_checkpoint(tensor_module_t *module, const char *path,
                                            tensor_optimizer_t *const *optimizers, int32_t optimizer_count,
                                            const char *const *counter_names, int64_t *counters, int32_t counter_count);

/** Writes PyTorch's keys for the weights of tensor_lstm, tensor_gru and tensor_rnn, in their order and as
 * tensor_module_keys does. Since version 2. */
int64_t tensor_recurrent_keys(int64_t num_layers, bool bias, bool bidirectional, int64_t proj_size, char *text,
                              size_t capacity);

/* ---- Batches ---- */

/** Cuts tensors of one length along their first axis, into batches of `size` examples. The last of an epoch may be
 * smaller, or be dropped. The seed and the epoch alone decide a shuffled order. Rank `part` of `parts` gets an equal
 * share of every batch, and an epoch leaves out the examples that do not divide. The handle belongs to no scope, and
 * any number of threads may use it. Since version 2. */
tensor_batches_t *tensor_batches_create(const tensor_t *const *tensors, int32_t tensor_count, int64_t size,
                                        bool shuffle, int64_t seed, bool drop_last, int64_t part, int64_t parts);

/** Frees their handle. NULL is ignored. Since version 2. */
tensor_status tensor_batches_release(tensor_batches_t *batches);

/** How many batches an epoch has. Since version 2. */
int64_t tensor_batches_count(const tensor_batches_t *batches);

/** The batch of a step, which counts from 0 through all the epochs: a part of each tensor. Since version 2. */
int64_t tensor_batches_at(const tensor_batches_t *batches, int64_t step, tensor_t **results, int64_t capacity);
