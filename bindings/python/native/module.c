// The module's state, and its functions beyond those that SWIG wraps.
#include "bindings/python/native/native.h"

static PyObject *error_classes;  // a dict by status

static PyObject *error_class(tensor_status status) {
  PyObject *key = PyLong_FromLong(status);
  PyObject *found = key && error_classes ? PyDict_GetItem(error_classes, key) : NULL;
  Py_XDECREF(key);
  return found ? found : PyExc_RuntimeError;
}

PyObject *py_raise(void) {
  if (PyErr_Occurred()) return NULL;
  PyObject *class = error_class(tensor_last_status());
  if (tensor_last_status() != TENSOR_ERROR_FILE) return PyErr_Format(class, "%s", tensor_last_error());
  // As with OSError, the errno chooses the class.
  int number = tensor_file_errno();
  PyObject *error = PyObject_CallFunction(class, "iN", number, PyUnicode_FromFormat("%s", tensor_last_error()));
  if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return NULL;
}

bool py_fail(tensor_status status, const char *function, const char *format, ...) {
  // An argument that has no value yet is the better explanation of why it could not be converted.
  if (PyErr_Occurred() && PyErr_ExceptionMatches(error_class(TENSOR_ERROR_GRAPH))) return false;
  PyErr_Clear();
  va_list arguments;
  va_start(arguments, format);
  PyObject *cause = PyUnicode_FromFormatV(format, arguments);
  va_end(arguments);
  if (strncmp(function, "tensor_", strlen("tensor_")) == 0) function += strlen("tensor_");
  if (strncmp(function, "file_load", strlen("file_load")) == 0 || strcmp(function, "file_save") == 0)
    function += strlen("file_");
  if (cause) PyErr_Format(error_class(status), "%s: %U", function, cause);
  Py_XDECREF(cause);
  return false;
}

bool py_wrong_type(PyObject *object, const char *function, const char *expected) {
  return py_fail(TENSOR_ERROR_DTYPE, function, "expected %s, not %R", expected, (PyObject *)Py_TYPE(object));
}

tape_t *py_tape(void) {
  static _Thread_local tape_t *tape;
  if (tape) return tape;
  tensor_set_progress(py_report_progress, NULL);
  if (!(tape = tape_open())) py_raise();
  return tape;
}

static PyObject *set_error_classes(PyObject *Py_UNUSED(module), PyObject *classes) {
  error_classes = PyDict_Copy(classes);
  return error_classes ? Py_NewRef(Py_None) : NULL;
}

static PyObject *from_buffer(PyObject *Py_UNUSED(module), PyObject *object) {
  return py_from_handle(py_wrap_buffer(object, "from_numpy"));
}

static PyObject *from_lists(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *data, *dtype_object, *device_object;
  int64_t dtype, device;
  if (!PyArg_ParseTuple(arguments, "OOO", &data, &dtype_object, &device_object)) return NULL;
  if (!py_to_dtype(dtype_object, "tensor", &dtype) || !py_to_device(device_object, "tensor", &device)) return NULL;
  return py_from_handle(py_from_lists(data, (tensor_dtype_t)dtype, (tensor_device_t)device, false));
}

bool py_add_native_parts(PyObject *module) {
  static PyMethodDef functions[] = {
      {"set_error_classes", set_error_classes, METH_O, NULL},
      {"from_buffer", from_buffer, METH_O, NULL},
      {"as_pytorchs_pair", py_as_pytorchs_pair, METH_O, NULL},
      {"exchange_progress", py_exchange_progress, METH_O, NULL},
      {"from_lists", from_lists, METH_VARARGS, NULL},
      {NULL, NULL, 0, NULL},
  };
  py_tensor_type = (PyTypeObject *)py_make_tensor_type();
  py_dtype_constants = PyDict_New();
  return py_tensor_type && py_dtype_constants && py_add_mode(module) &&
         PyModule_AddObjectRef(module, "Tensor", (PyObject *)py_tensor_type) == 0 &&
         PyModule_AddFunctions(module, functions) == 0 && PyModule_AddFunctions(module, py_dlpack_functions) == 0 &&
         PyModule_AddFunctions(module, py_gradient_functions) == 0 &&
         PyModule_AddFunctions(module, py_inspection_functions) == 0 && py_add_compiled(module);
}
