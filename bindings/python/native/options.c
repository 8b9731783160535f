// Converts the arguments that are not tensors.
#include "bindings/python/native/native.h"

bool py_to_int64(PyObject *object, const char *function, int64_t *value) {
  int overflow;
  *value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow) return py_fail(TENSOR_ERROR_OVERFLOW, function, "%R does not fit int64", object);
  return *value != -1 || !PyErr_Occurred() || py_wrong_type(object, function, "an integer");
}

bool py_to_int32(PyObject *object, const char *function, int64_t *value) {
  if (!py_to_int64(object, function, value)) return false;
  return *value == (int32_t)*value || py_fail(TENSOR_ERROR_OVERFLOW, function, "%R does not fit int32", object);
}

// A bound of any size is clipped, as in a list's slices.
bool py_to_bound(PyObject *object, const char *function, int64_t *value) {
  *value = TENSOR_NO_BOUND;
  if (object == Py_None) return true;
  int overflow;
  *value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow || *value == TENSOR_NO_BOUND) *value = overflow > 0 ? INT64_MAX : -INT64_MAX;
  return *value != -1 || !PyErr_Occurred() || py_wrong_type(object, function, "an integer or None");
}

bool py_to_double(PyObject *object, const char *function, double *value) {
  *value = PyFloat_AsDouble(object);
  return *value != -1 || !PyErr_Occurred() || py_wrong_type(object, function, "a real number");
}

bool py_to_doubles(PyObject *object, const char *function, double *items, int32_t *count) {
  *count = 1;
  if (!py_is_list(object)) return py_to_double(object, function, items);
  Py_ssize_t length = PySequence_Size(object);
  if (length < 0 || length > TENSOR_MAX_RANK) return py_fail(TENSOR_ERROR_ARGUMENT, function, "a list is too long");
  for (*count = 0; *count < length; ++*count) {
    PyObject *item = PySequence_GetItem(object, *count);
    bool converted = item && py_to_double(item, function, &items[*count]);
    Py_XDECREF(item);
    if (!converted) return false;
  }
  return true;
}

static bool is_numpys_bool(PyObject *object) {
  PyObject *name = PyType_GetName(Py_TYPE(object));
  bool is_one =
      name && (!PyUnicode_CompareWithASCIIString(name, "bool") || !PyUnicode_CompareWithASCIIString(name, "bool_"));
  Py_XDECREF(name);
  return is_one;
}

// Anything has a truth value, but an axis or a dtype in the place of a switch is a mistake: x.sum(0, 1).
bool py_to_bool(PyObject *object, const char *function, bool *value) {
  if (!PyBool_Check(object) && !is_numpys_bool(object)) return py_wrong_type(object, function, "True or False");
  *value = PyObject_IsTrue(object) == 1;
  return true;
}

static bool sequence_to_integers(PyObject *sequence, const char *function, py_integers *list) {
  Py_ssize_t length = PySequence_Size(sequence);
  if (length < 0 || length > INT32_MAX) return py_fail(TENSOR_ERROR_SHAPE, function, "a list is too long");
  if (length > TENSOR_MAX_RANK && !(list->items = PyMem_Malloc((size_t)length * sizeof(int64_t)))) {
    return py_fail(TENSOR_ERROR_MEMORY, function, "out of memory for %zd integers", length);
  }
  list->length = (int32_t)length;
  for (Py_ssize_t i = 0; i < length; i++) {
    PyObject *item = PySequence_GetItem(sequence, i);
    bool converted = item && py_to_int64(item, function, &list->items[i]);
    Py_XDECREF(item);
    if (!converted) return py_release_integers(list), false;
  }
  return true;
}

bool py_to_integers(PyObject *object, const char *function, py_integers *list) {
  list->items = list->room;
  list->length = 1;
  // PyTorch's x.var(False) is not along axis 0.
  if (PyBool_Check(object)) return py_wrong_type(object, function, "an integer");
  bool is_array = !PyLong_Check(object) && !py_is_list(object) && PyObject_HasAttrString(object, "tolist");
  PyObject *plain = is_array ? PyObject_CallMethod(object, "tolist", NULL) : Py_NewRef(object);
  if (!plain) return false;
  bool converted =
      py_is_list(plain) ? sequence_to_integers(plain, function, list) : py_to_int64(plain, function, list->items);
  Py_DECREF(plain);
  return converted;
}

PyObject *py_from_integers(const int64_t *items, int32_t count) {
  PyObject *tuple = count < 0 ? py_raise() : PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++) {
    PyObject *value = PyLong_FromLongLong(items[i]);
    if (!value || PyTuple_SetItem(tuple, i, value) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

bool py_to_text(PyObject *object, const char *function, const char **text) {
  *text = NULL;
  if (object == Py_None) return true;
  Py_ssize_t length = PyBytes_Check(object) ? PyBytes_Size(object) : 0;
  *text = PyBytes_Check(object) ? PyBytes_AsString(object) : PyUnicode_AsUTF8AndSize(object, &length);
  if (!*text) return py_wrong_type(object, function, "a string");
  return strlen(*text) == (size_t)length || py_fail(TENSOR_ERROR_ARGUMENT, function, "%.80R holds a NUL", object);
}

bool py_to_path(PyObject *object, const char *function, PyObject **encoded) {
  if (PyUnicode_FSConverter(object, encoded)) return true;
  if (PyErr_ExceptionMatches(PyExc_TypeError)) return py_wrong_type(object, function, "a path");
  return py_fail(TENSOR_ERROR_ARGUMENT, function, "%.200R is not a path", object);
}

// Anything that prints as a name: a string, or one of NumPy's dtypes.
static bool to_named(PyObject *object, const char *function, int32_t (*from_name)(const char *), int64_t *value) {
  PyObject *name = PyType_Check(object) ? PyType_GetName((PyTypeObject *)object) : PyObject_Str(object);
  const char *text;
  bool is_text = name && py_to_text(name, function, &text);
  *value = is_text ? from_name(text) : -1;
  if (is_text && *value < 0) py_fail(tensor_last_status(), function, "%s", strchr(tensor_last_error(), ' ') + 1);
  Py_XDECREF(name);
  return *value >= 0;
}

PyObject *py_dtype_constants;

// An int is not taken for one, since it is more likely a size in the wrong place.
bool py_to_dtype(PyObject *object, const char *function, int64_t *value) {
  *value = TENSOR_DEFAULT_DTYPE;
  if (object == Py_None) return true;
  PyObject *constant = PyDict_GetItem(py_dtype_constants, object);
  if (constant) return py_to_int32(constant, function, value);
  if (object == (PyObject *)&PyLong_Type) *value = TENSOR_I64;
  if (object == (PyObject *)&PyFloat_Type) *value = TENSOR_F64;
  if (object == (PyObject *)&PyComplex_Type) *value = TENSOR_C128;
  return *value != TENSOR_DEFAULT_DTYPE || to_named(object, function, tensor_dtype_from_name, value);
}

// The ABI's numbers are not taken: 0 is the CPU there, and the first GPU in PyTorch.
bool py_to_device(PyObject *object, const char *function, int64_t *value) {
  *value = TENSOR_CPU;
  if (object == Py_None) return true;
  if (PyLong_Check(object) && py_to_bound(object, function, value) && *value == TENSOR_SAME_DEVICE) return true;
  return to_named(object, function, tensor_device_from_name, value);
}

PyObject *py_from_device(tensor_device_t device) {
  char name[32];
  return device == -1 || tensor_device_name(device, name, sizeof name) < 0 ? py_raise() : PyUnicode_FromString(name);
}
