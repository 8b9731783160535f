// Lets signals and a thread's own function interrupt long work on a model.
#include "bindings/python/native/native.h"

static _Thread_local PyObject *listener;

// An exception is left set, and is what py_raise then finds.
bool py_report_progress(void *Py_UNUSED(context), const char *task, int64_t done, int64_t total) {
  PyGILState_STATE state = PyGILState_Ensure();
  if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && listener) {
    PyObject *function = Py_NewRef(listener);
    Py_XDECREF(PyObject_CallFunction(function, "sLL", task, (long long)done, (long long)total));
    Py_DECREF(function);
  }
  bool goes_on = !PyErr_Occurred();
  PyGILState_Release(state);
  return goes_on;
}

PyObject *py_exchange_progress(PyObject *Py_UNUSED(module), PyObject *function) {
  PyObject *earlier = listener ? listener : Py_NewRef(Py_None);
  listener = function == Py_None ? NULL : Py_NewRef(function);
  return earlier;
}
