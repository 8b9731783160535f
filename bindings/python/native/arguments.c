// Converts Python's values to the ABI's arguments.
#include "bindings/python/native/native.h"

static bool wrong_type(PyObject *object, const char *function, const char *expected) {
  return py_fail(TENSOR_ERROR_DTYPE, function, "expected %s, not %R", expected, (PyObject *)Py_TYPE(object));
}

bool py_may_be_operand(PyObject *object) {
  return py_is_tensor(object) || py_is_number(object) ||
         (PyObject_CheckBuffer(object) && !PyBytes_Check(object) && !PyByteArray_Check(object));
}

// NumPy's scalars count as plain numbers.
static tensor_t *array_operand(PyObject *array, const char *function) {
  if (PySequence_Check(array)) return py_wrap_buffer(array, function);
  PyObject *number = PyObject_CallMethod(array, "item", NULL);
  tensor_t *handle = number && py_is_number(number) ? py_scalar(number, function) : NULL;
  if (!handle) wrong_type(array, function, "a tensor or a number");
  Py_XDECREF(number);
  return handle;
}

bool py_to_operand(PyObject *object, const char *function, py_operand *operand) {
  if (py_is_tensor(object)) {
    operand->handle = py_handle(object);
    return true;
  }
  if (!py_may_be_operand(object)) return wrong_type(object, function, "a tensor or a number");
  operand->handle = py_is_number(object) ? py_scalar(object, function) : array_operand(object, function);
  operand->is_temporary = operand->handle != NULL;
  return operand->is_temporary;
}

bool py_to_int64(PyObject *object, const char *function, int64_t *value) {
  int overflow;
  *value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow) return py_fail(TENSOR_ERROR_OVERFLOW, function, "%R does not fit int64", object);
  return *value != -1 || !PyErr_Occurred() || wrong_type(object, function, "an integer");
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
  return *value != -1 || !PyErr_Occurred() || wrong_type(object, function, "an integer or None");
}

bool py_to_integers(PyObject *object, const char *function, py_integers *list) {
  list->length = 1;
  if (!PyTuple_Check(object) && !PyList_Check(object) && !Py_IS_TYPE(object, &PyRange_Type)) {
    return py_to_int64(object, function, list->items);
  }
  Py_ssize_t length = PySequence_Size(object);
  if (length < 0 || length > TENSOR_MAX_RANK) {
    return py_fail(TENSOR_ERROR_SHAPE, function, "%zd axes are more than the limit of %d", length, TENSOR_MAX_RANK);
  }
  list->length = (int32_t)length;
  for (Py_ssize_t place = 0; place < length; place++) {
    PyObject *item = PySequence_GetItem(object, place);
    bool converted = item && py_to_int64(item, function, &list->items[place]);
    Py_XDECREF(item);
    if (!converted) return false;
  }
  return true;
}

static bool to_index_item(PyObject *object, int64_t *item) {
  if (PySlice_Check(object)) {
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(object, &start, &stop, &step) < 0) {
      bool is_zero = PyErr_ExceptionMatches(PyExc_ValueError);
      return py_fail(is_zero ? TENSOR_ERROR_ARGUMENT : TENSOR_ERROR_DTYPE, "index",
                     is_zero ? "the step is 0" : "a slice's bounds have to be integers or None");
    }
    item[0] = TENSOR_INDEX_RANGE;
    item[1] = start == TENSOR_NO_BOUND ? -INT64_MAX : start;
    item[2] = stop == TENSOR_NO_BOUND ? -INT64_MAX : stop;
    item[3] = step;
    return true;
  }
  item[0] = object == Py_None ? TENSOR_INDEX_NEW_AXIS : object == Py_Ellipsis ? TENSOR_INDEX_ELLIPSIS : TENSOR_INDEX_AT;
  if (item[0] != TENSOR_INDEX_AT) return true;
  if (!PyBool_Check(object) && py_to_bound(object, "index", &item[1])) return true;
  return wrong_type(object, "index", "an integer, a slice, None or an ellipsis");
}

bool py_to_index(PyObject *object, py_index *index) {
  index->count = 1;
  if (!PyTuple_Check(object)) return to_index_item(object, index->items[0]);
  Py_ssize_t count = PyTuple_Size(object);
  if (count > (Py_ssize_t)(sizeof index->items / sizeof index->items[0])) {
    return py_fail(TENSOR_ERROR_INDEX, "index", "%zd indices are too many", count);
  }
  index->count = (int32_t)count;
  for (Py_ssize_t place = 0; place < count; place++) {
    if (!to_index_item(PyTuple_GetItem(object, place), index->items[place])) return false;
  }
  return true;
}

// A constant, or anything that prints as a name: a string, or one of NumPy's dtypes.
static bool to_named(PyObject *object, const char *function, int32_t (*from_name)(const char *), int64_t *value) {
  if (PyLong_Check(object)) return py_to_int32(object, function, value);
  PyObject *name = PyType_Check(object) ? PyType_GetName((PyTypeObject *)object) : PyObject_Str(object);
  const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
  *value = text ? from_name(text) : -1;
  if (text && *value < 0) py_fail(tensor_last_status(), function, "%s", strchr(tensor_last_error(), ' ') + 1);
  Py_XDECREF(name);
  return *value >= 0;
}

bool py_to_dtype(PyObject *object, const char *function, int64_t *value) {
  *value = TENSOR_DEFAULT_DTYPE;
  return object == Py_None || to_named(object, function, tensor_dtype_from_name, value);
}

bool py_to_device(PyObject *object, const char *function, int64_t *value) {
  *value = TENSOR_CPU;
  return object == Py_None || to_named(object, function, tensor_device_from_name, value);
}
