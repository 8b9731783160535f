// The module's state, and its functions beyond those that SWIG wraps.
#include "bindings/python/native/native.h"

static PyObject *error_classes;  // a dict by status

static PyObject *error_class(tensor_status status) {
  PyObject *key = PyLong_FromLong(status);
  PyObject *found = key && error_classes ? PyDict_GetItem(error_classes, key) : NULL;
  Py_XDECREF(key);
  return found ? found : PyExc_RuntimeError;
}

PyObject *py_raise(void) { return PyErr_Format(error_class(tensor_last_status()), "%s", tensor_last_error()); }

bool py_fail(tensor_status status, const char *function, const char *format, ...) {
  PyErr_Clear();
  va_list arguments;
  va_start(arguments, format);
  PyObject *cause = PyUnicode_FromFormatV(format, arguments);
  va_end(arguments);
  if (strncmp(function, "tensor_", strlen("tensor_")) == 0) function += strlen("tensor_");
  if (cause) PyErr_Format(error_class(status), "%s: %U", function, cause);
  Py_XDECREF(cause);
  return false;
}

tape_t *py_tape(void) {
  static _Thread_local tape_t *tape;
  if (!tape && !(tape = tape_open())) py_raise();
  return tape;
}

static PyObject *set_error_classes(PyObject *Py_UNUSED(module), PyObject *classes) {
  error_classes = PyDict_Copy(classes);
  return error_classes ? Py_NewRef(Py_None) : NULL;
}

static PyObject *from_buffer(PyObject *Py_UNUSED(module), PyObject *object) {
  tensor_t *handle = py_wrap_buffer(object, "from_numpy");
  return handle ? py_from_handle(handle) : NULL;
}

static PyObject *device_name(PyObject *Py_UNUSED(module), PyObject *device) {
  int64_t value;
  char name[32];
  if (!py_to_device(device, "device_name", &value)) return NULL;
  return tensor_device_name((tensor_device_t)value, name, sizeof name) < 0 ? py_raise() : PyUnicode_FromString(name);
}

bool py_add_native_parts(PyObject *module) {
  static PyMethodDef functions[] = {
      {"set_error_classes", set_error_classes, METH_O, NULL},
      {"from_buffer", from_buffer, METH_O, NULL},
      {"from_lists", py_from_lists, METH_VARARGS, NULL},
      {"device_name", device_name, METH_O, NULL},
      {NULL, NULL, 0, NULL},
  };
  py_tensor_type = (PyTypeObject *)py_make_tensor_type();
  return py_tensor_type && PyModule_AddObjectRef(module, "Tensor", (PyObject *)py_tensor_type) == 0 &&
         PyModule_AddFunctions(module, functions) == 0;
}
