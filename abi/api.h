/* Tenuto: strided tensors and their gradients.
 *
 * Handles.  A function that returns a tensor gives a new handle, which the caller frees with tensor_release or by
 *   closing a scope. A handle that has been freed is refused with an error. Any thread may use a handle, but none may
 *   free it while a call that was given it is still running.
 * Errors.  A function that fails changes nothing, and returns NULL, -1, or a status other than TENSOR_OK. Given NULL
 *   for a tensor, it fails and keeps the thread's last error, so calls nest and one check at the end is enough. The
 *   message then also names the first call that was given NULL. No constant that stands for a dtype, a device, a group
 *   or a schedule is -1, so a failed query is refused too. The library never aborts, exits or prints.
 * Shapes.  They are row-major, outermost first. A negative axis counts from the end.
 * Writes.  A function ending in _into writes its result to an existing tensor, which may be an operand. A write
 *   whose source overlaps its destination acts as if the source were read first.
 * Options.  An optional tensor may be tensor_none(), and a choice among names may be NULL for its default, the first.
 * Several results.  Each goes to an out-parameter, which may be NULL, and is set to NULL on failure. Where the call
 *   decides how many there are, the function returns that count, and fills `results` only if it has room for all.
 */
#ifndef TENUTO_TENUTO_H
#define TENUTO_TENUTO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The version of this header. Later versions only add. */
#define TENSOR_ABI_VERSION 2

typedef struct tensor_t tensor_t;
typedef struct tensor_scope_t tensor_scope_t;
typedef struct tape_t tape_t;
typedef struct tensor_graph_t tensor_graph_t;
typedef struct tensor_function_t tensor_function_t;
typedef struct tensor_optimizer_t tensor_optimizer_t;
typedef struct tensor_generator_t tensor_generator_t;
typedef struct tensor_scaler_t tensor_scaler_t;
typedef struct tensor_file_t tensor_file_t;
typedef struct tensor_module_t tensor_module_t;
typedef struct tensor_batches_t tensor_batches_t;
typedef struct tensor_profile_t tensor_profile_t;
typedef struct tensor_hook_t tensor_hook_t;
typedef struct tensor_tokenizer_t tensor_tokenizer_t;
typedef struct tensor_embedder_t tensor_embedder_t;
typedef struct tensor_model_t tensor_model_t;
typedef struct tensor_language_model_t tensor_language_model_t;
typedef struct tensor_generation_t tensor_generation_t;
typedef struct tensor_object_t tensor_object_t;

/* DLPack's own header defines these. */
struct DLManagedTensorVersioned;
struct DLManagedTensor;

#include "core/base/constants.h"

#include "abi/api/library.h"

#include "abi/api/dtypes.h"

#include "abi/api/handles.h"

#include "abi/api/creation.h"

#include "abi/api/queries.h"

#include "abi/api/data.h"

#include "abi/api/sharing.h"

#include "abi/api/files.h"

#include "abi/api/gradients.h"

#include "abi/api/graphs.h"

#include "abi/api/random.h"

#include "abi/api/training.h"

#include "abi/api/scalers.h"

#include "abi/api/modules.h"

#include "abi/api/models.h"

#include "abi/api/onnx.h"

#include "abi/api/language.h"

#include "abi/api/ranks.h"

#include "abi/api/profiles.h"

#include "abi/operations.h"

#ifdef __cplusplus
}
#endif

#endif
