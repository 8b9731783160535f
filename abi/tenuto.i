// The one interface of every binding. SWIG makes the Python and Perl wrappers from it, and its parse tree makes Rust's
// declarations.
%module tenuto

%{
#include <tenuto/tenuto.h>
%}

%include <stdint.i>

// Rust takes the whole header as it is.
#ifndef TENUTO_PARSE_TREE

// A binding frees its own handles, turns errors into exceptions, and keeps one tape open on each thread.
%ignore tensor_release;
%ignore tensor_retain;
%rename("$ignore", regextarget=1) "^tensor_(object_retain|.*_release)$";
%ignore tensor_none;
%ignore tensor_scope_open;
%ignore tensor_scope_close;
%ignore tensor_keep;
%ignore tensor_unscope;
%ignore tensor_last_status;
%ignore tensor_last_error;
%ignore tensor_clear_error;
%ignore tape_open;
%ignore tape_close;

// Its own numbers, strings and arrays take the place of these.
%rename("$ignore", regextarget=1) "^tensor_scalar_";
%ignore tensor_from_numbers;
%ignore tensor_wrap;
%ignore tensor_sole_context;
%ignore tensor_data;
%ignore tensor_stream;
%ignore tensor_layout;
%ignore tensor_format;
%ignore tensor_device_name;

// These take arrays, callbacks or raw memory, which each binding converts by hand.
%ignore tensor_set_error;
%ignore tensor_finfo;
%ignore tensor_iinfo;
%ignore tensor_result_type;
%ignore tensor_broadcast_shapes;
%ignore tensor_borrow;
%ignore tensor_end_borrow;
%rename("$ignore", regextarget=1) "^tensor_.*_dlpack";
%ignore tape_backward_many;
%ignore tape_grad;
%ignore tape_record;
%ignore tape_checkpoint;
%ignore tensor_register_hook;
%ignore tensor_set_progress;
%rename("$ignore", regextarget=1) "^tensor_(graph_(?!figure|format)|function_|compile$|call$)";

// One load serves with names and without.
%ignore tensor_file_load;
%rename(tensor_file_load) tensor_file_load_names;

#if defined(SWIGPYTHON)
%include "bindings/python/typemaps.i"
#elif defined(SWIGPERL)
%include "bindings/perl/typemaps.i"
#endif

// ---- Objects ----

// A kind of object needs only its lines here. Each language's typemaps.i has the patterns in capitals: its value owns
// the handle and frees it, a failure raises the last error, names with values are a dict or pairs, and
// `(char *text, size_t capacity)` is a string that is returned.
%apply OBJECT * { tensor_batches_t *, tensor_file_t *, tensor_graph_t *, tensor_module_t *, tensor_optimizer_t * };
%apply OBJECT * { tensor_generator_t *, tensor_hook_t *, tensor_profile_t *, tensor_scaler_t * };
%apply OBJECT * { tensor_embedder_t *, tensor_model_t *, tensor_tokenizer_t * };
%apply OBJECT * { tensor_generation_t *, tensor_language_model_t * };
%apply (OBJECT *const *OBJECTS, int32_t COUNT) { (tensor_optimizer_t *const *optimizers, int32_t optimizer_count) };
// With no list at all, the count is TENSOR_ALL_NAMES.
%apply (const char *const *NAMES, int32_t COUNT) { (const char *const *names, int32_t name_count) };
%apply (const char *const *NAMES, const tensor_t *const *TENSORS, int32_t COUNT) {
  (const char *const *names, const tensor_t *const *tensors, int32_t tensor_count),
  (const char *const *names, tensor_t *const *tensors, int32_t tensor_count),
  (const char *const *source_names, const tensor_t *const *sources, int32_t source_count)
};
// The values that they have after the call are returned.
%apply (const char *const *NAMES, int64_t *INTEGERS, int32_t COUNT) {
  (const char *const *counter_names, int64_t *counters, int32_t counter_count),
  (const char *const *counter_names, const int64_t *counters, int32_t counter_count)
};

%apply (const tensor_t *const *tensors, int32_t tensor_count) {
  (const tensor_t *const *inputs, int32_t input_count),
  (const tensor_t *const *tangents, int32_t tangent_count)
};

// A real number for which -1 is a failure.
%apply double tensor_optimizer_get { double tensor_init_calculate_gain };

// It may be absent.
%apply const tensor_t *grad { const tensor_t *kept };

%apply const char *path { const char *source, const char *file };
// Text of any characters, NULs too.
%apply (const char *TEXT, size_t LENGTH) { (const char *utf8, size_t utf8_bytes) };
%apply (const char *const *TEXTS, const size_t *LENGTHS, int32_t COUNT) {
  (const char *const *texts, const size_t *text_lengths, int32_t text_count)
};

// These return their out-parameters.
GIVES_SEVERAL(tensor_tokenizer_encode_batch, INFINITY)

// These return `(tensor_t **results, int64_t capacity)` as a list.
GIVES_LIST(tensor_module_tensors, 0)
GIVES_LIST(tensor_optimizer_parameters, 0)
GIVES_LIST(tensor_batches_at, INFINITY)
GIVES_LIST(tensor_model_run, INFINITY)
GIVES_LIST(tensor_model_call, INFINITY)
GIVES_LIST(tape_jacobian, INFINITY)
GIVES_LIST(tape_hessian, INFINITY)

// Other threads may run during these.
TAKES_LONG(tensor_checkpoint_save)
TAKES_LONG(tensor_checkpoint_load)
TAKES_LONG(tape_jvp)
TAKES_LONG(tensor_lbfgs_continue)
TAKES_LONG(tensor_optimizer_load_state_dict)
TAKES_LONG(tensor_scaler_step)
TAKES_LONG(tensor_scaler_unscale)
TAKES_AS_LONG_AS_ITS_OPERANDS(tensor_scaler_scale)
TAKES_LONG(tensor_load_state)
TAKES_LONG(tensor_profile_save_trace)
TAKES_LONG(tensor_module_to)
TAKES_LONG(tensor_module_load_state)
TAKES_LONG(tensor_module_save_checkpoint)
TAKES_LONG(tensor_module_load_checkpoint)
TAKES_LONG(tensor_model_load)
TAKES_LONG(tensor_model_save)
TAKES_LONG(tensor_tokenizer_load)
TAKES_LONG(tensor_embedder_load)
TAKES_LONG(tensor_embedder_embed)
TAKES_AS_LONG_AS_ITS_OPERANDS(tensor_tokenizer_encode)
TAKES_LONG(tensor_language_model_load)
TAKES_LONG(tensor_language_model_save)
TAKES_LONG(tensor_language_model_logits)
TAKES_LONG(tensor_generation_step)
TAKES_LONG(tensor_generation_run)
TAKES_AS_LONG_AS_ITS_OPERANDS(tensor_generation_add_text)

#endif

%include <tenuto/tenuto.h>
