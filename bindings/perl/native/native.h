// The hand-written part of the extension. Any function here may croak, and so may the Perl code behind a tied or
// overloaded value. So whatever a call holds is put on Perl's save stack, which frees it however the call ends.
// `function` is the name of the function whose argument is being converted, for the message.
#ifndef TENUTO_BINDINGS_PERL_NATIVE_H
#define TENUTO_BINDINGS_PERL_NATIVE_H

#include <tenuto/tenuto.h>

// clang-format off
#define PERL_NO_GET_CONTEXT
#include <EXTERN.h>
#include <perl.h>
#include <XSUB.h>
// clang-format on

_Static_assert(sizeof(IV) == sizeof(int64_t), "Tenuto needs a Perl with 64-bit integers");

// Older Perls have the function, but not its short name.
#ifndef sv_mortalcopy_flags
#define sv_mortalcopy_flags(value, flags) Perl_sv_mortalcopy_flags(aTHX_ value, flags)
#endif

#define TENSOR_CLASS "Tenuto::Tensor"
#define OBJECT_CLASS "Tenuto::Native::Object"

// An optional argument that was not given, or was undef. Each converter has the ABI's own value for it.
#define ABSENT (&PL_sv_placeholder)

// Keeps a value alive until the call ends, whatever Perl code runs meanwhile.
static inline SV *pl_held(pTHX_ SV *value) {
  SAVEFREESV(SvREFCNT_inc_simple_NN(value));
  return value;
}

// The value with its magic run once, so that its flags can be trusted.
static inline SV *pl_fetched(pTHX_ SV *value) { return SvGMAGICAL(value) ? sv_mortalcopy(value) : value; }

// Perls before 5.36 do not tell their truth values from other numbers.
static inline bool pl_is_boolean(pTHX_ SV *value PERL_UNUSED_DECL) {
#ifdef SvIsBOOL
  return SvIsBOOL(value);
#else
  return false;
#endif
}

// Whether a fetched value is a word, such as the name of an option or a dtype.
static inline bool pl_is_name(pTHX_ SV *value) {
  return SvPOK(value) && isIDFIRST(*SvPVX(value)) && !looks_like_number(value);
}

// Each adds the subs of its file.
void pl_define_arrays(pTHX);
void pl_define_compiled(pTHX);
void pl_define_custom(pTHX);
void pl_define_dtypes(pTHX);
void pl_define_errors(pTHX);
void pl_define_gradients(pTHX);
void pl_define_graphs(pTHX);
void pl_define_layouts(pTHX);
void pl_define_objects(pTHX);
void pl_define_progress(pTHX);
void pl_define_sharing(pTHX);
void pl_define_strings(pTHX);

// ---- errors.c ----

// Croaks at the line that called into Tenuto. `format` is that of Perl's sprintf.
_Noreturn void pl_fail(pTHX_ const char *function, const char *format, ...);

// The same with the library's last error, under the library's name for the function or under another.
_Noreturn void pl_raise(pTHX);
_Noreturn void pl_raise_as(pTHX_ const char *function);

// The same for a value of the wrong kind.
_Noreturn void pl_refuse(pTHX_ SV *value, const char *function, const char *expected);

// Memory for Safefree. Where Perl's own allocation would end the process, this croaks.
void *pl_allocate(pTHX_ double bytes, const char *function);

// The same, freed when the call ends.
void *pl_scratch(pTHX_ double bytes, const char *function);
#define SCRATCH(type, count, function) ((type *)pl_scratch(aTHX_(double)(count) * sizeof(type), function))

// ---- objects.c ----

// A mortal object that takes over the handle. NULL raises the last error, and tensor_none() gives undef.
SV *pl_from_handle(pTHX_ tensor_t *handle);

// The handle of a fetched value, or NULL if it is no tensor.
tensor_t *pl_handle(pTHX_ SV *value);

// The same for every other kind of handle. The library itself refuses one of the wrong kind.
SV *pl_from_object(pTHX_ void *handle, const char *class_name);
void *pl_to_object(pTHX_ SV *value, const char *function, const char *expected);

// Without it, `local` would hand a handle to a second scalar, which would release it.
int pl_withhold_from_local(pTHX_ SV *copy, MAGIC *magic);

// The role of a handle whose memory the holder uses.
extern const MGVTBL pl_shared_memory;

// Gives a handle to a scalar until that is freed, in place of any of the same role. NULL raises the last error.
void pl_attach(pTHX_ SV *holder, tensor_t *handle, const MGVTBL *role);
tensor_t *pl_attached(pTHX_ SV *holder, const MGVTBL *role);

// Releases a handle when the call ends. NULL raises the last error.
tensor_t *pl_temporary(pTHX_ tensor_t *handle);

// The thread's tape, which is opened on first use.
tape_t *pl_tape(pTHX);

// ---- numbers.c ----

// Each can hold those before it, but for negative integers in a natural.
typedef enum { NUMBER_INTEGER, NUMBER_NATURAL, NUMBER_REAL, NUMBER_COMPLEX } pl_number_kind;

typedef union {
  int64_t integer;
  uint64_t natural;
  double parts[2];
} pl_number_value;

typedef struct {
  pl_number_kind kind;
  pl_number_value value;
} pl_number;

// From a fetched value. `expected` is what the message asks for if that is no number.
pl_number pl_to_number(pTHX_ SV *value, const char *function, const char *expected);

// The number as a wider kind.
pl_number_value pl_widened(pl_number number, pl_number_kind kind);

// A new scalar, which is not mortal.
SV *pl_from_number(pTHX_ pl_number number);

// The dtype whose elements are laid out as that kind's values, and the kind that holds a tensor's elements.
tensor_dtype_t pl_dtype_of_kind(pl_number_kind kind);
pl_number_kind pl_kind_of_tensor(const tensor_t *tensor);

// The element of a tensor that has only one.
pl_number pl_item(pTHX_ const tensor_t *tensor, const char *function);

// ---- arguments.c ----

// Calls a sub for one value, on a stack of its own as Perl calls magic.
SV *pl_call_helper(pTHX_ SV *sub, int count, SV *const *arguments);

// As pl_handle, for a PDL ndarray too; and for nested arrays as well.
tensor_t *pl_handle_or_ndarray(pTHX_ SV *value);
tensor_t *pl_tensor_like(pTHX_ SV *value, const char *function);

tensor_t *pl_to_tensor(pTHX_ SV *value, const char *function);
tensor_t *pl_to_operand(pTHX_ SV *value, const char *function);
int64_t pl_to_int64(pTHX_ SV *value, const char *function);
int32_t pl_to_int32(pTHX_ SV *value, const char *function);
double pl_to_double(pTHX_ SV *value, const char *function);
uint64_t pl_to_seed(pTHX_ SV *value, const char *function);
int64_t pl_to_bound(pTHX_ SV *value, const char *function);
tensor_dtype_t pl_to_dtype(pTHX_ SV *value, const char *function);
tensor_device_t pl_to_device(pTHX_ SV *value, const char *function);

// ---- lists.c ----

// An array of values, or one that stands alone.
typedef struct {
  AV *array;
  SV *only;
  int32_t length;
} pl_list;

typedef struct {
  int64_t *items;
  int32_t length;
  int64_t room[TENSOR_MAX_RANK];  // spares a short list the allocation
} pl_integers;

typedef struct {
  const tensor_t **items;
  int32_t length;
} pl_operands;

// The array behind a fetched, unblessed reference, held for the call, or NULL.
AV *pl_array(pTHX_ SV *value);

// An element, fetched. One that is missing is undef.
SV *pl_element(pTHX_ AV *array, SSize_t index);

pl_list pl_to_list(pTHX_ SV *value, const char *function);
SV *pl_list_item(pTHX_ pl_list list, int32_t index);

// For axes, undef is all of them. Among operands that may be undef, it is tensor_none().
void pl_to_integers(pTHX_ SV *value, const char *function, pl_integers *integers);
void pl_to_axes(pTHX_ SV *value, const char *function, pl_integers *integers);

// Integers, "same" or "valid".
void pl_to_padding(pTHX_ SV *value, const char *function, pl_integers *integers);
pl_operands pl_to_operands(pTHX_ SV *value, const char *function, bool may_be_undef);

// Set the results of the XSUB whose arguments start at `ax`. Objects take over the handles.
void pl_return_integers(pTHX_ SSize_t ax, const int64_t *integers, SSize_t count);
void pl_return_handles(pTHX_ SSize_t ax, tensor_t *const *handles, SSize_t count);

// ---- subscripts.c ----

enum { MAX_INDEX_ITEMS = 2 * TENSOR_MAX_RANK + 1 };

typedef struct {
  int64_t items[MAX_INDEX_ITEMS][4];
  const tensor_t *arrays[MAX_INDEX_ITEMS];
  int32_t count, array_count;
} pl_index;

void pl_to_index(pTHX_ SV *value, const char *function, pl_index *index);

// The wrapper of index, which in Perl takes masks and arrays too.
void pl_index_or_take(pTHX_ CV *cv);

// Whether the call that is running stands on the left of an assignment.
bool pl_is_assigned_to(pTHX);

// A mortal scalar that stands for the elements that an index chooses, or with NULL for all of them.
SV *pl_selection(pTHX_ SV *tensor, SV *items);

// ---- arrays.c ----

// A new handle of nested arrays. The default dtype is one that rounds none of their numbers.
tensor_t *pl_from_arrays(pTHX_ SV *data, tensor_dtype_t dtype, const char *function);

// ---- strings.c ----

// Text is UTF-8 in the library, and undef is NULL. The Perl values are mortal, and NULL raises the last error.
const char *pl_to_text(pTHX_ SV *value, const char *function);
const char *pl_to_utf8(pTHX_ SV *value, const char *function, size_t *bytes);  // which takes NULs, and not undef
SV *pl_from_text(pTHX_ const char *text);
SV *pl_from_device(pTHX_ tensor_device_t device);

// The bytes that Perl's open would use. An object such as a File::Temp gives its string.
const char *pl_to_path(pTHX_ SV *value, const char *function);

// The bytes are the caller's own, so no Perl code may run between this and their use.
const char *pl_to_bytes(pTHX_ SV *value, const char *function, size_t *length);

// ---- custom.c ----

// A mortal scalar that gets the exception of any backward sub that dies before the call ends.
SV *pl_catch_from_backward(pTHX);

// Runs an XSUB, whose XSANY is `context`, from inside the library. An exception goes to `caught`, if that is not NULL.
void pl_run_guarded(pTHX_ XSUBADDR_t body, void *context, SV *caught);

// A mortal reference to an array of objects with new handles.
SV *pl_array_of_tensors(pTHX_ const tensor_t *const *handles, IV count);

// ---- progress.c ----

// Croaks with the exception that has cancelled a call, if there is one.
void pl_raise_interruption(pTHX);

// ---- graphs.c ----

// A mortal object that takes over the handle. `models` are what its inputs are like, if that is known.
SV *pl_from_graph(pTHX_ tensor_graph_t *handle, pl_operands models);

// What the object behind a fetched reference keeps in magic of this role, held for the call.
void *pl_owned_by(pTHX_ SV *value, const MGVTBL *role, const char *function, const char *expected);

// As pl_return_handles, with plain numbers as Perl's. A count of -1 raises the last error.
void pl_return_outputs(pTHX_ SSize_t ax, tensor_t *const *handles, int32_t count);

// ---- guards.c and outside.c: the places outside a compiled sub that it uses. Tenuto::Tracing has these numbers too.
// ----

// A package variable is reached through its glob, since `local` puts another variable there.
typedef enum {
  SLOT_SCALAR,
  SLOT_PACKAGE_SCALAR,
  SLOT_ELEMENT,  // of a hash
  SLOT_ARRAY,
  SLOT_HASH,
  SLOT_GLOB_ARRAY,
  SLOT_GLOB_HASH,
  SLOT_GLOB_CODE,
  SLOT_CLASS,  // of an object
} pl_slot_kind;

// A slot is an array of these. The holder is a reference, and the value is what pl_slot_value first gave.
enum { SLOT_KIND, SLOT_HOLDER, SLOT_KEY, SLOT_BEFORE, SLOT_USES };
enum { IS_READ = 1, IS_COUNTED = 2 };  // the latter by ++ or += 1, or for an array by push

// A new scalar: a copy of the value, \undef for a missing one, or a reference to a copy of an array or a hash.
SV *pl_slot_value(pTHX_ pl_slot_kind kind, SV *holder, SV *key);

// Lets the trace that the caller may start see each op, until the caller's scope ends.
void pl_prepare_to_follow(pTHX);

void pl_define_guards(pTHX);
void pl_define_following(pTHX);

// ---- calls.c ----

#define NO_DEFAULT NAN  // the option is undef unless it is given
enum { MAX_REQUIRED = 8, MAX_OPTIONS = 12 };

enum {
  IS_METHOD = 1,
  HAS_IN_PLACE = 2,    // add_
  HAS_ASSIGNMENT = 4,  // +=
  CREATES = 8,         // it takes the option requires_grad
  GATHERS_LIST = 16,   // view(2, 3) is view([2, 3])
  GATHERS_ALL = 32,    // index(2, [3]) passes on [2, [3]]
  IS_ASSIGNABLE = 64,  // select(0, 1) = 5
  PAIRS_AXES = 128,    // dot($a, $b) is dot($a, undef, $b, undef)
  DRAWS = 256,         // it takes the option generator
  GIVES_BACK = 512,    // normal_ returns its first argument
};

typedef struct {
  const char *name;
  const char *package;  // NULL for Tenuto
  XSUBADDR_t call;      // takes the required arguments and then every option, by position
  XSUBADDR_t into;      // takes a destination before those; NULL if there is no option `out`
  int required;
  int unnamed;  // how many of the options may go by position
  struct {
    const char *name;
    NV default_value;
    bool may_be_absent;
  } options[MAX_OPTIONS];
  unsigned traits;
  const char *overload;  // its key in `use overload`, or NULL
} pl_signature;

// The bodies of subs whose XSANY is a signature.
void pl_call_function(pTHX_ CV *cv);
void pl_call_in_place(pTHX_ CV *cv);
void pl_call_operator(pTHX_ CV *cv);
void pl_call_assignment(pTHX_ CV *cv);

// ---- definitions.c ----

// Makes the functions, methods and operators of signatures that last as long as the process. It lists the functions
// in @Tenuto::Native::FUNCTIONS and the operators in %Tenuto::Native::OPERATORS.
void pl_define(pTHX_ const pl_signature *signatures, size_t count);

#endif
