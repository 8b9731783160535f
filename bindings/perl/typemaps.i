// How Perl's values become the ABI's arguments. native/ does the work.
%{
#include "bindings/perl/native/native.h"
%}

%init %{
  XS_APIVERSION_BOOTCHECK;
  pl_define_arrays(aTHX);
  pl_define_compiled(aTHX);
  pl_define_custom(aTHX);
  pl_define_dtypes(aTHX);
  pl_define_errors(aTHX);
  pl_define_gradients(aTHX);
  pl_define_graphs(aTHX);
  pl_define_layouts(aTHX);
  pl_define_objects(aTHX);
  pl_define_progress(aTHX);
  pl_define_sharing(aTHX);
  pl_define_strings(aTHX);
%}

// Perl reads and writes through arrays and packed strings.
%ignore tensor_from_buffer;
%ignore tensor_read;
%ignore tensor_read_as;
%ignore tensor_write;
%ignore tensor_stride;

// native/ has subs of its own for these.
%ignore tensor_index;
%ignore tensor_isdtype;
%ignore tensor_can_cast;
%rename("$ignore", regextarget=1) "^tape_(backward|pause|resume)";

// An operand may be a number, but not the tensor that is written to or asked about.
%typemap(in) const tensor_t * "$1 = pl_to_operand(aTHX_ $input, \"$symname\");"
%typemap(in) tensor_t *, const tensor_t *t "$1 = pl_to_tensor(aTHX_ $input, \"$symname\");"
%typemap(in) const tensor_t *grad {
  SV *given = pl_fetched(aTHX_ $input);
  $1 = SvOK(given) ? pl_to_operand(aTHX_ given, "$symname") : tensor_none();
}

// Like the other passes, it passes on what a hook dies with.
%ignore tensor_mpi_backward;

%typemap(in, numinputs=0) tape_t * "$1 = pl_tape(aTHX);"

%define LIST_ARGUMENT(parameters, converter)
%typemap(in) parameters (pl_integers list) {
  converter(aTHX_ $input, "$symname", &list);
  $1 = list.items;
  $2 = list.length;
}
%enddef
// operations.i applies these to each list of the table.
LIST_ARGUMENT((const int64_t *INTEGERS, int32_t COUNT), pl_to_integers)
LIST_ARGUMENT((const int64_t *PADDING, int32_t COUNT), pl_to_padding)
LIST_ARGUMENT((const int64_t *AXES, int32_t COUNT), pl_to_axes)
%typemap(in) (const double *FLOATS, int32_t COUNT) {
  pl_list list = pl_to_list(aTHX_ $input, "$symname");
  $1 = SCRATCH(double, $2 = list.length, "$symname");
  for (int32_t i = 0; i < $2; i++) $1[i] = pl_to_double(aTHX_ pl_list_item(aTHX_ list, i), "$symname");
}
%typemap(in) (const tensor_t *const *OPERANDS, int32_t COUNT) {
  pl_operands operands = pl_to_operands(aTHX_ $input, "$symname", false);
  $1 = ($1_ltype)operands.items;
  $2 = operands.length;
}
%apply (const tensor_t *const *OPERANDS, int32_t COUNT) { (const tensor_t *const *tensors, int32_t tensor_count) };

%typemap(in) (const int64_t *items, int32_t item_count, const tensor_t *const *arrays, int32_t array_count)
    (pl_index index) {
  pl_to_index(aTHX_ $input, "$symname", &index);
  $1 = index.items[0];
  $2 = index.count;
  $3 = ($3_ltype)index.arrays;
  $4 = index.array_count;
}

// Several results are a list. SWIG would take an array of operands for one of them, but for its empty typemap.
%typemap(in, numinputs=0) tensor_t ** (tensor_t *handle) "$1 = &handle;"
%typemap(argout) tensor_t ** "pl_return_handles(aTHX_ ax + argvi++, $1, 1);"
%typemap(argout) const tensor_t *const *, tensor_t *const * ""

%typemap(in, numinputs=0) (tensor_t **results, int64_t capacity) (tensor_t *room[64]) {
  $1 = room;
  $2 = C_ARRAY_LENGTH(room);
}
%typemap(check) (tensor_t **results, int64_t capacity) "with_room:;"
%typemap(argout) (tensor_t **results, int64_t capacity) {
  if (result > $2) {
    $1 = SCRATCH(tensor_t *, result, "$symname");
    $2 = result;
    goto with_room;
  }
  pl_return_handles(aTHX_ ax, $1, result);
  argvi = (int)result;
}

%define SCALAR_ARGUMENT(type, converter)
%typemap(in) type {
  $1 = ($1_ltype)converter(aTHX_ $input, "$symname");
}
%enddef
SCALAR_ARGUMENT(int64_t, pl_to_int64)
SCALAR_ARGUMENT(int32_t, pl_to_int32)
SCALAR_ARGUMENT(double, pl_to_double)
SCALAR_ARGUMENT(uint64_t seed, pl_to_seed)
SCALAR_ARGUMENT(int64_t start, pl_to_bound)
SCALAR_ARGUMENT(int64_t stop, pl_to_bound)
SCALAR_ARGUMENT(tensor_dtype_t, pl_to_dtype)
SCALAR_ARGUMENT(tensor_device_t, pl_to_device)
%typemap(in) tensor_device_t new_device "$1 = pl_to_device(aTHX_ SvOK($input) ? $input : ABSENT, \"$symname\");"
SCALAR_ARGUMENT(const char *, pl_to_text)
%typemap(freearg) const char * ""
%typemap(in) bool "$1 = SvTRUE($input);"

%typemap(out) tensor_t * "$result = pl_from_handle(aTHX_ $1); argvi++;"
%typemap(out) tensor_status "if ($1 != TENSOR_OK) pl_raise(aTHX);"
%typemap(out) const char * "$result = pl_from_text(aTHX_ $1); argvi++;"
%typemap(out) tensor_dtype_t "$result = pl_from_text(aTHX_ $1 == -1 ? NULL : tensor_dtype_name($1)); argvi++;"
%typemap(out) tensor_device_t "$result = pl_from_device(aTHX_ $1); argvi++;"
%typemap(out) int32_t, int64_t {
  if ($1 == -1) pl_raise(aTHX);
  $result = sv_2mortal(newSViv($1));
  argvi++;
}

%apply (const tensor_t *const *OPERANDS, int32_t COUNT) {(const tensor_t *const *tensors, int32_t tensor_count)}
%typemap(out) double tensor_optimizer_get {
  if ($1 < 0) pl_raise(aTHX);
  $result = sv_2mortal(newSVnv($1));
  argvi++;
}

// A file's text is bytes.
SCALAR_ARGUMENT(const char *path, pl_to_path)
%typemap(in) (const char *text, size_t text_bytes) "$1 = ($1_ltype)pl_to_bytes(aTHX_ $input, \"$symname\", &$2);"
%typemap(in) (const void *buffer, size_t bytes) "$1 = ($1_ltype)pl_to_bytes(aTHX_ $input, \"load_bytes\", &$2);"
%typemap(in, numinputs=0) size_t *text_bytes (size_t _global_length) "$1 = &_global_length;"
%typemap(out) const char *tensor_file_text {
  if (!$1) pl_raise(aTHX);
  $result = newSVpvn_flags($1, _global_length, SVs_TEMP);
  argvi++;
}

// ---- The patterns of tenuto.i ----

// Perl has no lock to let go, and knows a list of results by its arguments.
#define GIVES_LIST(function, work)
#define GIVES_SEVERAL(function, work)
#define TAKES_LONG(function)
#define TAKES_AS_LONG_AS_ITS_OPERANDS(function)

%typemap(in) OBJECT * "$1 = pl_to_object(aTHX_ $input, \"$symname\", \"a handle of the library\");"
%typemap(out) OBJECT * "$result = pl_from_object(aTHX_ $1, OBJECT_CLASS); argvi++;"

%define POINTERS_ARGUMENT(pattern, converted, count_of_undef)
%typemap(in) pattern {
  SV *given = pl_fetched(aTHX_ $input);
  pl_list list = pl_to_list(aTHX_ SvOK(given) ? given : ABSENT, "$symname");
  const void **items = SCRATCH(const void *, list.length, "$symname");
  for (int32_t i = 0; i < list.length; i++) items[i] = converted;
  $1 = ($1_ltype)items;
  $2 = SvOK(given) ? list.length : count_of_undef;
}
%enddef
POINTERS_ARGUMENT((OBJECT *const *OBJECTS, int32_t COUNT),
                  pl_to_object(aTHX_ pl_list_item(aTHX_ list, i), "$symname", "a handle of the library"), 0)
POINTERS_ARGUMENT((const char *const *NAMES, int32_t COUNT),
                  pl_to_text(aTHX_ pl_list_item(aTHX_ list, i), "$symname"), TENSOR_ALL_NAMES)

%typemap(in) (const char *TEXT, size_t LENGTH) "$1 = ($1_ltype)pl_to_utf8(aTHX_ $input, \"$symname\", &$2);"
%typemap(freearg) (const char *TEXT, size_t LENGTH) ""
%typemap(in) (const char *const *TEXTS, const size_t *LENGTHS, int32_t COUNT) {
  SV *given = pl_fetched(aTHX_ $input);
  if (!pl_array(aTHX_ given)) pl_refuse(aTHX_ given, "$symname", "a reference to an array of texts");
  pl_list list = pl_to_list(aTHX_ given, "$symname");
  const char **texts = SCRATCH(const char *, $3 = list.length, "$symname");
  $1 = ($1_ltype)texts;
  $2 = SCRATCH(size_t, $3, "$symname");
  for (int32_t i = 0; i < $3; i++) texts[i] = pl_to_utf8(aTHX_ pl_list_item(aTHX_ list, i), "$symname", &$2[i]);
}

%define PAIRS_ARGUMENT(pattern, type, converter)
%typemap(in) pattern {
  pl_list pairs = pl_to_list(aTHX_ $input, "$symname");
  if (pairs.length & 1) pl_fail(aTHX_ "$symname", "expected name => value pairs");
  const char **names = SCRATCH(const char *, $3 = pairs.length / 2, "$symname");
  type *values = SCRATCH(type, $3, "$symname");
  for (int32_t i = 0; i < $3; i++) {
    names[i] = pl_to_text(aTHX_ pl_list_item(aTHX_ pairs, 2 * i), "$symname");
    values[i] = converter(aTHX_ pl_list_item(aTHX_ pairs, 2 * i + 1), "$symname");
  }
  $1 = ($1_ltype)names;
  $2 = values;
}
%enddef
PAIRS_ARGUMENT((const char *const *NAMES, const tensor_t *const *TENSORS, int32_t COUNT), tensor_t *, pl_to_operand)
PAIRS_ARGUMENT((const char *const *NAMES, int64_t *INTEGERS, int32_t COUNT), int64_t, pl_to_int64)
%typemap(argout) (const char *const *NAMES, int64_t *INTEGERS, int32_t COUNT) {
  pl_return_integers(aTHX_ ax, $2, argvi = $3);
}

%typemap(in, numinputs=0) (char *text, size_t capacity) (char room[4096]) "$1 = room, $2 = sizeof room;"
%typemap(freearg) (char *text, size_t capacity) ""
%typemap(check) (char *text, size_t capacity) "with_room:;"
%typemap(argout) (char *text, size_t capacity) {
  argvi = 0;
  if ((size_t)result >= $2) {
    $1 = SCRATCH(char, $2 = (size_t)result + 1, "$symname");
    goto with_room;
  }
  ST(argvi) = newSVpvn_flags($1, (size_t)result, SVs_TEMP);
  sv_utf8_decode(ST(argvi++));
}

%include "bindings/perl/operations.i"
