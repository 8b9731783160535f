// The hand-written part of the extension. A function that returns false or NULL has set a Python exception.
// `function` is the name of the C function whose argument is being converted, for the message.
#ifndef TENUTO_BINDINGS_PYTHON_NATIVE_H
#define TENUTO_BINDINGS_PYTHON_NATIVE_H

#include <Python.h>
#include <math.h>
#include <string.h>
#include <tenuto/tenuto.h>

// Since Python 3.12 these take no reference, which 3.11 still needs.
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED

// ---- module.c ----

bool py_add_native_parts(PyObject *module);

// Stands beside the library's statuses, for memory that cannot be shared as it was asked for.
enum { PY_ERROR_EXCHANGE = -1 };

// Raises the library's last error, unless that came from an exception, which is still set. Returns NULL.
PyObject *py_raise(void);

// Raises the class of a status, with a message in the format of PyUnicode_FromFormat. Returns false.
bool py_fail(tensor_status status, const char *function, const char *format, ...);

bool py_wrong_type(PyObject *object, const char *function, const char *expected);

// The thread's tape, which is opened on first use. From then on, the thread's long calls can be interrupted.
tape_t *py_tape(void);

// `work` is the product of the operands' sizes, which bounds that of most operations. Taking the GIL back can cost a
// whole time slice, so it is let go only for work that may be long.
static inline PyThreadState *py_begin_work(double work) { return work >= 1 << 18 ? PyEval_SaveThread() : NULL; }

static inline void py_end_work(PyThreadState *saved) {
  if (saved) PyEval_RestoreThread(saved);
}

// ---- tensor_type.c ----

typedef struct {
  PyObject_HEAD tensor_t *handle;
  PyObject *weak_references;
  bool is_pair_in_pytorch;  // as max(dim=1) is, so that [0] and unpacking are ambiguous
} py_tensor;

extern PyTypeObject *py_tensor_type;

PyObject *py_make_tensor_type(void);

// Takes over the handle. NULL raises the last error, and tensor_none() gives None.
PyObject *py_from_handle(tensor_t *handle);

static inline bool py_is_tensor(PyObject *object) { return Py_IS_TYPE(object, py_tensor_type); }

static inline tensor_t *py_handle(PyObject *tensor) { return ((py_tensor *)tensor)->handle; }

// ---- operands.c ----

// A tensor's own handle, or a temporary one for a number, a list or an array.
typedef struct {
  tensor_t *handle;
  bool is_temporary;
} py_operand;

bool py_may_be_operand(PyObject *object);

// `beside` is the other operand, or a tuple of the call's arguments.
bool py_to_operand(PyObject *object, PyObject *beside, const char *function, py_operand *operand);

static inline void py_release_operand(const py_operand *operand) {
  if (operand->is_temporary) tensor_release(operand->handle);
}

// A new handle for any operand.
tensor_t *py_new_handle(PyObject *object, const char *function);

// The handles are the list's own, since another thread may change the Python list while the GIL is let go.
typedef struct {
  const tensor_t **items;
  int32_t length;
} py_tensors;

// `list` starts as zeros, and is released even after a failure. Its items stand beside each other, unless `beside` is
// given.
bool py_to_tensors_beside(PyObject *object, PyObject *beside, const char *function, bool may_be_absent,
                          py_tensors *list);

static inline bool py_to_tensors(PyObject *object, const char *function, bool may_be_absent, py_tensors *list) {
  return py_to_tensors_beside(object, NULL, function, may_be_absent, list);
}

void py_release_tensors(const py_tensors *list);

double py_work_of(const tensor_t *const *handles, int32_t count);

// A tuple, which takes over the handles even if it fails.
PyObject *py_tuple_of(tensor_t *const *handles, int64_t count, PyObject *(*convert)(tensor_t *));

static inline PyObject *py_from_handles(tensor_t *const *handles, int64_t count) {
  return py_tuple_of(handles, count, py_from_handle);
}

// A tuple of tensors with handles of their own.
PyObject *py_lent_tensors(const tensor_t *const *handles, int32_t count);

// The last two arguments of a function that gives a list, and the room that they start with.
enum { PY_USUAL_RESULTS = 32 };
typedef struct {
  tensor_t ***items;
  int64_t *capacity;
  tensor_t *room[PY_USUAL_RESULTS];
} py_results;

bool py_make_room(py_results *results, int64_t count);

// ---- operators.c ----

enum { PY_OPERATOR_SLOTS = 31 };
extern const PyType_Slot py_operator_slots[PY_OPERATOR_SLOTS];

// ---- indexing.c ----

enum { PY_MOST_INDEX_ITEMS = 2 * TENSOR_MAX_RANK + 1 };
typedef struct {
  int32_t count, array_count;
  int64_t items[PY_MOST_INDEX_ITEMS][4];
  const tensor_t *arrays[PY_MOST_INDEX_ITEMS];
} py_index;

// Only after a success is there anything to release.
bool py_to_index(PyObject *key, py_index *index);
void py_release_index(const py_index *index);

// Sets is_pair_in_pytorch, and returns the tensor.
PyObject *py_as_pytorchs_pair(PyObject *module, PyObject *tensor);

PyObject *py_get_item(PyObject *self, PyObject *key);
int py_set_item(PyObject *self, PyObject *key, PyObject *value);

// ---- options.c ----

typedef struct {
  int64_t *items;
  int32_t length;
  int64_t room[TENSOR_MAX_RANK];
} py_integers;

// From one integer, or a sequence of them. Only after a success is there anything to release.
bool py_to_integers(PyObject *object, const char *function, py_integers *list);

static inline void py_release_integers(const py_integers *list) {
  if (list->items != list->room) PyMem_Free(list->items);
}

// From one real number, or a list of up to TENSOR_MAX_RANK.
bool py_to_doubles(PyObject *object, const char *function, double *items, int32_t *count);

PyObject *py_from_integers(const int64_t *items, int32_t count);

bool py_to_int64(PyObject *object, const char *function, int64_t *value);
bool py_to_int32(PyObject *object, const char *function, int64_t *value);
bool py_to_bound(PyObject *object, const char *function, int64_t *value);
bool py_to_dtype(PyObject *object, const char *function, int64_t *value);
bool py_to_device(PyObject *object, const char *function, int64_t *value);
bool py_to_double(PyObject *object, const char *function, double *value);
bool py_to_bool(PyObject *object, const char *function, bool *value);

// A dict from each DType to its constant.
extern PyObject *py_dtype_constants;

// None gives NULL. The text lasts as long as the object.
bool py_to_text(PyObject *object, const char *function, const char **text);

// A new reference to the bytes of a path.
bool py_to_path(PyObject *object, const char *function, PyObject **encoded);

PyObject *py_from_device(tensor_device_t device);

// ---- numbers.c ----

static inline bool py_is_number(PyObject *object) {
  return PyFloat_Check(object) || PyLong_Check(object) || PyComplex_Check(object);
}

static inline bool py_is_list(PyObject *object) {
  return PyTuple_Check(object) || PyList_Check(object) || Py_IS_TYPE(object, &PyRange_Type);
}

tensor_t *py_scalar(PyObject *number, const char *function);

tensor_t *py_from_lists(PyObject *data, tensor_dtype_t dtype, tensor_device_t device, bool is_assigned);

// Whether a tensor or an array, or any in a list or a tuple, is float64 or complex128.
bool py_has_doubles(PyObject *operands);

// A list as an operand, whose plain reals may count as float64.
tensor_t *py_list_operand(PyObject *data, bool keeps_doubles);

// The method tolist().
PyObject *py_to_lists(PyObject *tensor, PyObject *unused);

// ---- progress.c ----

bool py_report_progress(void *context, const char *task, int64_t done, int64_t total);

// Sets the thread's own function, which may be None, and returns the one before.
PyObject *py_exchange_progress(PyObject *module, PyObject *function);

// ---- recording.c ----

bool py_add_mode(PyObject *module);

// ---- buffers.c ----

// A tensor over the memory of an object with the buffer protocol.
tensor_t *py_wrap_buffer(PyObject *object, const char *function);

int py_export_buffer(PyObject *tensor, Py_buffer *view, int flags);
void py_release_export(PyObject *tensor, Py_buffer *view);

// ---- compiled.c ----

bool py_add_compiled(PyObject *module);

// ---- guards.c ----

bool py_add_guards(PyObject *module);

// The place of the first that does not hold, or -1.
Py_ssize_t py_first_failure(PyObject *guards);

// For hash and repr, which would tell a number's stand-in from the number.
void py_note_showing(PyObject *tensor);

// ---- objects.c ----

// Takes over the handle of an object of any kind. Given NULL, it raises the last error.
PyObject *py_from_object(void *handle);
void *py_to_object(PyObject *object, const char *function);

// It starts as zeros, and is released even after a failure.
typedef struct {
  const void **items;
  int32_t length;
  PyObject *held, *values;
  size_t *lengths;  // of texts
} py_pointers;

bool py_to_objects(PyObject *objects, const char *function, py_pointers *list);
bool py_to_names(PyObject *names, const char *function, py_pointers *list);

// Strings that may hold NULs. Their bytes last as long as they do.
bool py_to_utf8(PyObject *object, const char *function, const char **text, size_t *bytes);
bool py_to_texts(PyObject *texts, const char *function, py_pointers *list);

// A dict's keys as names, with a list of its `values`.
bool py_to_entries(PyObject *dict, const char *function, py_pointers *names);
void py_release_pointers(const py_pointers *list);

// ---- The module's functions, from the file of each name ----

extern PyMethodDef py_dlpack_functions[], py_gradient_functions[], py_inspection_functions[];

#endif
