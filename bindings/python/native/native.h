// The hand-written part of the extension. A function that returns false or NULL has set a Python exception.
// `function` is the name of the C function whose argument is being converted, for the message.
#ifndef TENUTO_BINDINGS_PYTHON_NATIVE_H
#define TENUTO_BINDINGS_PYTHON_NATIVE_H

#include <Python.h>
#include <string.h>
#include <tenuto/tenuto.h>

// ---- module.c ----

bool py_add_native_parts(PyObject *module);

// Raises the library's last error. Returns NULL.
PyObject *py_raise(void);

// Raises the class of a status, with a message in the format of PyUnicode_FromFormat. Returns false.
bool py_fail(tensor_status status, const char *function, const char *format, ...);

// The thread's tape, which is opened on first use.
tape_t *py_tape(void);

// `work` is the product of the operands' sizes, which bounds that of any operation. Taking the GIL back can cost a
// whole time slice, so it is let go only for work that may be long.
static inline PyThreadState *py_begin_work(double work) { return work >= 1 << 18 ? PyEval_SaveThread() : NULL; }

static inline void py_end_work(PyThreadState *saved) {
  if (saved) PyEval_RestoreThread(saved);
}

// ---- tensor_type.c ----

typedef struct {
  PyObject_HEAD tensor_t *handle;
  PyObject *weak_references;
} py_tensor;

extern PyTypeObject *py_tensor_type;

PyObject *py_make_tensor_type(void);

// Takes over the handle. NULL raises the last error, and tensor_none() gives None.
PyObject *py_from_handle(tensor_t *handle);

static inline bool py_is_tensor(PyObject *object) { return Py_IS_TYPE(object, py_tensor_type); }

static inline tensor_t *py_handle(PyObject *tensor) { return ((py_tensor *)tensor)->handle; }

// ---- arguments.c ----

// A tensor's own handle, or a temporary one for a number or an array.
typedef struct {
  tensor_t *handle;
  bool is_temporary;
} py_operand;

bool py_may_be_operand(PyObject *object);
bool py_to_operand(PyObject *object, const char *function, py_operand *operand);

static inline void py_release_operand(const py_operand *operand) {
  if (operand->is_temporary) tensor_release(operand->handle);
}

typedef struct {
  int64_t items[TENSOR_MAX_RANK];
  int32_t length;
} py_integers;

// From one integer, or a sequence of them.
bool py_to_integers(PyObject *object, const char *function, py_integers *list);

typedef struct {
  int64_t items[2 * TENSOR_MAX_RANK + 1][4];
  int32_t count;
} py_index;

bool py_to_index(PyObject *object, py_index *index);

bool py_to_int64(PyObject *object, const char *function, int64_t *value);
bool py_to_int32(PyObject *object, const char *function, int64_t *value);
bool py_to_bound(PyObject *object, const char *function, int64_t *value);
bool py_to_dtype(PyObject *object, const char *function, int64_t *value);
bool py_to_device(PyObject *object, const char *function, int64_t *value);

// ---- numbers.c ----

static inline bool py_is_number(PyObject *object) {
  return PyFloat_Check(object) || PyLong_Check(object) || PyComplex_Check(object);
}

tensor_t *py_scalar(PyObject *number, const char *function);

// The module's from_lists(data, dtype, device), and the method tolist().
PyObject *py_from_lists(PyObject *module, PyObject *arguments);
PyObject *py_to_lists(PyObject *tensor, PyObject *unused);

// ---- buffers.c ----

// A tensor over the memory of an object with the buffer protocol.
tensor_t *py_wrap_buffer(PyObject *object, const char *function);

int py_export_buffer(PyObject *tensor, Py_buffer *view, int flags);
void py_release_export(PyObject *tensor, Py_buffer *view);

#endif
