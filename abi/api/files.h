/* ---- Files ---- */

#include "core/files/constants.h"

/** Makes what a file is to hold: named tensors and metadata, both in order. The handle belongs to no scope, and keeps
 * no file open. Several threads may read from it at once, but none may use it while another adds to it. Names and keys
 * are UTF-8, and text that it returns lasts as long as it does. */
tensor_file_t *tensor_file_new(void);

/** The same, filled from a safetensors file, the index of a sharded one, or a GGUF, npy or npz file, as its content
 * tells. The tensors are read into memory of their own, and do not depend on the file afterwards. A lone tensor, as in
 * npy, has the name "". `flags` has TENSOR_LOAD constants. */
tensor_file_t *tensor_file_load(const char *path, tensor_device_t device, uint32_t flags);

/** The same with only these tensors, in this order, whatever else the file holds. `name_count` may be TENSOR_ALL_NAMES.
 * It is what an error that speaks of names= asks for. Since version 2. */
tensor_file_t *tensor_file_load_names(const char *path, const char *const *names, int32_t name_count,
                                      tensor_device_t device, uint32_t flags);

/** The same for a file that is in memory, which it copies from. Since version 2. */
tensor_file_t *tensor_file_load_bytes(const void *buffer, size_t bytes, const char *const *names, int32_t name_count,
                                      tensor_device_t device, uint32_t flags);

/** Writes it, and replaces an existing file only once the new one is whole. `format` is "safetensors", "sharded",
 * "gguf", "npy" or "npz", or NULL to go by the suffix. `version` is GGUF's or npy's, and `shard_bytes` the size that a
 * shard of several tensors keeps within; 0 gives the usual one. `flags` has TENSOR_SAVE constants. */
tensor_status tensor_file_save(const tensor_file_t *file, const char *path, const char *format, int32_t version,
                               int64_t shard_bytes, uint32_t flags);

/** After a TENSOR_ERROR_FILE on this thread, the errno behind it, or 0 if the file's content was at fault. */
int32_t tensor_file_errno(void);

/** Frees a file's handle. The tensors that came from it live on. NULL is ignored. */
tensor_status tensor_file_release(tensor_file_t *file);

/** How many tensors it has. */
int64_t tensor_file_count(const tensor_file_t *file);

/** The name of one, counting from 0. */
const char *tensor_file_name(const tensor_file_t *file, int64_t place);

/** A new handle to the tensor of that name. */
tensor_t *tensor_file_tensor(const tensor_file_t *file, const char *name);

/** For a file that was loaded with TENSOR_LOAD_LIST_ONLY: the name of the dtype of one tensor, counting from 0. It is
 * the file's own word, such as "F6_E2M3", where the library has no such dtype. Since version 2. */
const char *tensor_file_listed_dtype(const tensor_file_t *file, int64_t place);

/** Likewise its sizes, as a new vector of int64. Since version 2. */
tensor_t *tensor_file_listed_shape(const tensor_file_t *file, int64_t place);

/** Likewise 1 if it can be loaded, and 0 if not. Since version 2. */
int32_t tensor_file_is_loadable(const tensor_file_t *file, int64_t place);

/** Adds a tensor under a new name. It may be any view, on any device, and is read when the file is saved. */
tensor_status tensor_file_add(tensor_file_t *file, const char *name, const tensor_t *tensor);

/** How many keys its metadata has. */
int64_t tensor_file_key_count(const tensor_file_t *file);

/** One of them, counting from 0. */
const char *tensor_file_key(const tensor_file_t *file, int64_t place);

/** The number by which the functions below know a key's value. Given -1, they fail as if given a NULL tensor. */
int64_t tensor_file_value(const tensor_file_t *file, const char *key);

/** The same for a new key, whose value is empty text until it is set. */
int64_t tensor_file_add_key(tensor_file_t *file, const char *key);

/** One of the TENSOR_VALUE constants. */
int32_t tensor_file_kind(const tensor_file_t *file, int64_t value);

/** A value's text. It ends with a NUL, but may hold others, so `text_bytes`, unless it is NULL, gets its length. */
const char *tensor_file_text(const tensor_file_t *file, int64_t value, size_t *text_bytes);

/** A new tensor of a value's numbers, in their own dtype: of rank 0 for one alone, and of rank 1 for an array. */
tensor_t *tensor_file_numbers(const tensor_file_t *file, int64_t value);

/** How many items a list has. */
int64_t tensor_file_item_count(const tensor_file_t *file, int64_t value);

/** The value that is a list's first item. The others have the numbers that follow. */
int64_t tensor_file_first_item(const tensor_file_t *file, int64_t value);

/** Makes a value a copy of some text. */
tensor_status tensor_file_set_text(tensor_file_t *file, int64_t value, const char *text, size_t text_bytes);

/** Makes a value a copy of a tensor of rank 0 or 1. With `is_plain` they get the dtype that readers of GGUF expect, if
 * it holds them: float32 for reals, uint32 for one integer, and int32 for a negative one or an array. */
tensor_status tensor_file_set_numbers(tensor_file_t *file, int64_t value, const tensor_t *numbers, bool is_plain);

/** Makes a value a list of new values, and returns its first item. */
int64_t tensor_file_set_list(tensor_file_t *file, int64_t value, int32_t count);
