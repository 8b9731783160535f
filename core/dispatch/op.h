// What an operation has to provide, and the one path that runs it. The TOML files under core/ops list the operations.
//
// A primitive is what the tape records: it has any number of inputs and results, and one `backward`, which finds the
// gradients of all its inputs together. It computes in one of two ways. A `rule` describes one result and `run` fills
// it, so that it can also be written to an existing tensor. Or `forward` makes the results, as layer_norm.c shows.
#ifndef TENUTO_CORE_DISPATCH_OP_H
#define TENUTO_CORE_DISPATCH_OP_H

#include "core/base/memory.h"
#include "core/dispatch/devices.h"

typedef struct tn_op tn_op;

// An argument that is a list of tensors. Only an operation that is made of others can have one.
typedef struct {
  tn_tensor *const *items;
  int32_t length;
} tn_tensors;

// Likewise, a list of real numbers.
typedef struct {
  const double *items;
  int32_t length;
} tn_floats;

// An elementwise operation has at most TN_MAX_INPUTS. Only a foreign one has more than these.
enum { TN_MAX_OP_INPUTS = 8, TN_MAX_RESULTS = 5, TN_MAX_KEPT = 3 };

// One application of an operation.
typedef struct {
  const tn_op *op;
  tn_tensor *inputs[TN_MAX_OP_INPUTS];  // an optional one may be tn_absent, or for `forward` NULL
  const void *options;  // the arguments that are not tensors, in the struct that is generated for the op's rule
  // Apply finds the inputs' device; the rule of an operation without inputs sets it.
  tensor_device_t device;
  // The rule describes the result.
  tn_dtype dtype;
  tn_dtype operand_dtype;  // what an elementwise operation's operands are promoted to
  bool is_conjugated;      // of a view
  tn_layout layout;
} tn_call;

// What `forward` fills with temporaries.
typedef struct {
  bool is_recorded;  // so there may be a backward step
  tn_tensor *results[TN_MAX_RESULTS];
  tn_tensor *kept[TN_MAX_KEPT];  // whatever else `backward` wants, such as statistics. It may be a result.
} tn_outputs;

// The values that a gradient can use are numbered: the inputs, the results, and the first result's gradient.
enum { TN_VALUE_RESULT = TN_MAX_OP_INPUTS, TN_VALUE_GRAD = TN_VALUE_RESULT + TN_MAX_RESULTS };

// One backward step. Of the inputs and the results, only those that the table says it needs are there.
typedef struct {
  const tn_op *op;
  const void *options;
  tn_dtype operand_dtype;
  tn_tensor **inputs, **results, **kept;
  tn_tensor **grads;         // of each result, or NULL for one that was not used. At least one was.
  tn_tensor *result, *grad;  // the first of each
  const bool *is_needed;     // for each input
  // For it to fill with temporaries, which the tape sums over broadcast axes and casts. A plain number is repeated, and
  // NULL means that no gradient flows.
  tn_tensor **input_grads;
  // Holds the first input's gradient so far, or NULL. A step that can add that to its own in the same pass over memory
  // does so, and clears it.
  tn_tensor **addend;
  const tn_layout *input_layout;  // for the gradient of one input, that input's
  const struct tn_entry *entry;
} tn_backward_call;

// An elementwise expression, in which each term uses earlier ones and the last is the answer.
typedef struct {
  enum { TN_TERM_VALUE, TN_TERM_INTEGER, TN_TERM_REAL, TN_TERM_OP } kind;
  int index;  // of the value, or of the op
  uint8_t operands[TN_MAX_INPUTS];
  double number;
} tn_term;

// The gradient of one input: a formula, or a function that returns a temporary.
typedef struct {
  const tn_term *formula;
  int formula_length;
  tn_tensor *(*function)(const tn_backward_call *call);
} tn_gradient;

// The `backward` of an operation that has one of those for each input.
tensor_status tn_backward_by_input(const tn_backward_call *call);

typedef enum {
  TN_OP_PRIMITIVE,  // runs on a backend, and has a backward function or no gradient
  TN_OP_VIEW,       // has only a rule; its gradient goes to the elements of the base
  TN_OP_COMPOSITE,  // is made of other operations, and gets its gradient from theirs
  TN_OP_UPDATE,     // likewise, and is defined as a change to its first input, which apply makes to a copy
  TN_OP_PROCEDURE,  // likewise, and changes an input in place of giving a result
} tn_op_kind;

// How an elementwise operation's dtypes follow from its operands' common dtype.
typedef enum {
  TN_TYPING_SAME,
  TN_TYPING_INEXACT,    // integers become float32
  TN_TYPING_COMPARE,    // the result is bool
  TN_TYPING_MAGNITUDE,  // a complex result is real
  TN_TYPING_COMPLEX,    // real operands give a complex result
  TN_TYPING_LOGICAL,    // every operand becomes a bool
  TN_TYPING_SELECT,     // the first operand is a bool, and takes no part
} tn_typing;

struct tn_op {
  const char *name;
  tn_op_kind kind;
  int input_count, result_count;
  tn_dtype_set dtypes;
  int options_bytes, list_count, text_count;  // an options struct begins with its lists, and then its texts

  // Checks the call and describes its result, before anything is written.
  tensor_status (*rule)(tn_call *call);
  // Writes the result, which has at least one element unless the op is pointwise. Operations that it calls are not
  // recorded.
  tensor_status (*run)(const tn_call *call, tn_tensor *result);
  // In place of those two. It runs unrecorded, with its inputs locked.
  tensor_status (*forward)(const tn_call *call, tn_outputs *outputs);
  // An operation that is made of others has one of these three.
  tn_tensor *(*compose)(const tn_call *call);                       // returns a temporary
  tensor_status (*gives)(const tn_call *call, tn_vector *results);  // passes each of several results to tn_give
  tensor_status (*write)(const tn_call *call);

  // A pass that is itself recorded records this too, so one that is made of operations has derivatives of any order.
  tensor_status (*backward)(const tn_backward_call *call);
  // Where `backward` runs fused kernels, such a pass differentiates this instead: the one result, made of operations.
  tn_tensor *(*define)(tn_tensor *const *inputs, const void *options);
  uint8_t differentiable;            // one bit for each input that has a gradient
  uint16_t needs[TN_MAX_OP_INPUTS];  // for each of those, one bit for each value that has to be saved
  tn_gradient gradients[TN_MAX_INPUTS];

  // A foreign primitive is a caller's, or a run of a graph. It is computed elsewhere and given to tn_record. Every
  // input has a gradient, only what it keeps is saved, and no lock is held while its `backward` runs.
  bool is_foreign;
  tensor_status (*check)(const void *options);  // or NULL. It can refuse a pass before any step has run.
  void (*release)(void *options);               // or NULL. The tape calls it when it frees its copy.

  // Each element of the result comes from the same place of the inputs, so `run` takes any destination: one that is
  // larger, conjugated, of another dtype, or the input itself.
  bool is_pointwise;
  bool reads_conjugates;  // for any other op, apply resolves the flag
  bool reads_blocks;      // for any other op, apply expands a quantized input
  bool casts_freely;      // its result may go to a destination of a lower kind, and its inputs be on any devices
  bool updates_first;     // `run` changes some elements of a result that already holds the first input

  tn_typing typing;
  bool keeps_halves;             // half floats have kernels of their own, and are not widened
  tn_dtype_set identity_dtypes;  // for which the kernel returns its operand
  int cost;
};

// Returns a new reference, or NULL with the error set. The message does not name the operation: an entry point does.
tn_tensor *tn_apply(const tn_op *op, tn_tensor *const *inputs, const void *options);

// Writes the result to an existing tensor. If it fails, nothing has changed.
tensor_status tn_apply_into(const tn_op *op, tn_tensor *destination, tn_tensor *const *inputs, const void *options);

// Whether an operation that was applied to x now would be recorded.
bool tn_is_recorded(tn_tensor *x);

// For an op with several results. It adds them to `results` as temporaries.
tensor_status tn_apply_several(const tn_op *op, tn_tensor *const *inputs, const void *options, tn_vector *results);

// The same where the table says how many there are. If it fails, they are NULL.
tensor_status tn_apply_to_array(const tn_op *op, tn_tensor *const *inputs, const void *options, tn_tensor **results);

tensor_status tn_apply_procedure(const tn_op *op, tn_tensor *const *inputs, const void *options);

#endif
