// What the calls in generate.py are made of. An argument is mostly tame, so that the call gets far, and now and then
// wild. Only memory is never lied about: an array is NULL or as long as its length says.
#ifndef TENUTO_TESTS_HARDENING_ARGUMENTS_H
#define TENUTO_TESTS_HARDENING_ARGUMENTS_H

#include <tenuto/tenuto.h>

#include "tests/hardening/calls.h"

enum {
  MOST_ELEMENTS = 4096,  // of a tensor that is used again. Work on a huge broadcast rightly takes for ever.
  LONGEST_ARRAY = 1 << 16,
  MOST_WATCHED = 8,
};

// The call whose arguments are being chosen, or that is running.
typedef struct frame {
  struct frame *outer;  // the call that a callback has interrupted
  const exported_function *function;
  int wildness, usual_rank;
  bool is_ordinary;  // nearly all its arguments are the usual ones, so that a wild one is the only thing wrong
  bool is_wild_next;
  int allocations;  // that succeed before one fails, or -1
  const tensor_t *last_operand;
  bool has_bad_handle, has_called_back, has_run_out, is_differentiating;
  struct argument_block *blocks;
  int watched_count;
  struct {
    const tensor_t *handle;
    uint64_t digest;
  } watched[MOST_WATCHED];
} frame;

// ---- calls.c ----

extern sequence *running;
extern frame *now;

// A number below the count, which is at most 256. Once the bytes have run out it is 0.
int choose(int count);
bool is_wild(void);
bool is_usual(void);

#define ONE_OF(type, ...) ((type[]){__VA_ARGS__})[choose(sizeof((type[]){__VA_ARGS__}) / sizeof(type))]

// A call that has STOPPED has failed, and may have made some of its writes.
typedef enum { FAILED, STOPPED, SUCCEEDED, UNTOLD } outcome_kind;
void begin_call(void);
void end_call(outcome_kind outcome);

// These callbacks make calls of their own.
void any_release(void *context);
tensor_status any_backward(void *context, const tensor_t *const *saved, const tensor_t *const *output_grads,
                           const bool *needed, const tensor_t **input_grads);
int32_t any_body(void *context, const tensor_t *const *inputs, int32_t input_count, tensor_t **outputs,
                 int32_t capacity);

// ---- values.c ----

int32_t any_int32(void);
int64_t any_int64(void);
double any_double(void);
tensor_dtype_t any_dtype(void);
tensor_device_t any_device(void);

// The lengths of an array that is read, of one that is filled, and of a buffer.
int32_t any_length(void);
int32_t any_room(void);
size_t any_bytes(void);

// These last until free_arguments, so that a sanitizer sees a later use. An array starts as zeros.
void *any_array(int64_t length, size_t item_bytes);
int64_t *any_shape(void);
char *any_text(const char *words);  // which have | between them
char *any_labels(void);
char *any_path(void);
char *any_source(void);
char *model_folder(void);
char *language_model_folder(void);
void free_arguments(void);

// These outlast the sequence. The data has room for MOST_ELEMENTS on either side.
void *any_data(void);
void *any_context(void);
struct DLManagedTensorVersioned *any_versioned_dlpack(void);
struct DLManagedTensor *any_legacy_dlpack(void);

// ---- handles.c ----

typedef enum {
  TENSORS,
  SCOPES,
  TAPES,
  GRAPHS,
  FUNCTIONS,
  OPTIMIZERS,
  GENERATORS,
  SCALERS,
  FILES,
  MODULES,
  BATCHES,
  PROFILES,
  HOOKS,
  TOKENIZERS,
  EMBEDDERS,
  MODELS,
  LANGUAGE_MODELS,
  GENERATIONS,
  OBJECTS,
  HANDLE_KINDS
} handle_kind;

// A recent one or a new one; or NULL, a stale one, one of another kind, or no handle at all.
void *any_handle(handle_kind kind);

tensor_t *usual_tensor(tensor_dtype_t dtype);

// Takes over a handle, and makes it the latest of its kind. NULL is ignored.
void keep_handle(handle_kind kind, void *handle);

// A new one if there is none.
void *latest_handle(handle_kind kind);

void release_a_tensor(void);
void release_all_handles(void);

#endif
