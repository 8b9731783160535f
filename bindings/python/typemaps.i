// How Python's values become the ABI's arguments. native/ does the work.
%{
#include "bindings/python/native/native.h"
%}

%init %{
  if (!py_add_native_parts(m)) return -1;
%}

// Python reads and writes through tolist() and the buffer protocol.
%ignore tensor_from_buffer;
%ignore tensor_read;
%ignore tensor_read_as;
%ignore tensor_write;

// The conversions of one call share `_global_work`, their estimate of how long it takes.
%typemap(in) const tensor_t * (py_operand operand = {0}, double _global_work = 1),
             tensor_t * (py_operand operand = {0}, double _global_work = 1) {
  if (!py_to_operand($input, "$symname", &operand)) SWIG_fail;
  $1 = operand.handle;
  _global_work *= (double)tensor_count($1);
}
%typemap(freearg) const tensor_t *, tensor_t * "py_release_operand(&operand$argnum);"

%typemap(in) const tensor_t *grad (py_operand operand = {0}), const tensor_t *upstream (py_operand operand = {0}) {
  if ($input != Py_None && !py_to_operand($input, "$symname", &operand)) SWIG_fail;
  $1 = $input == Py_None ? tensor_none() : operand.handle;
}

%typemap(in, numinputs=0) tape_t * {
  if (!($1 = py_tape())) SWIG_fail;
}

%typemap(in) (const int64_t *shape, int32_t rank) (py_integers list, double _global_work = 1) {
  if (!py_to_integers($input, "$symname", &list)) SWIG_fail;
  $1 = list.items;
  $2 = list.length;
  for (int axis = 0; axis < list.length; axis++) _global_work *= (double)list.items[axis];
}

%typemap(in) (const int64_t *axes, int32_t axis_count) (py_integers list) {
  if ($input != Py_None && !py_to_integers($input, "$symname", &list)) SWIG_fail;
  $1 = list.items;
  $2 = $input == Py_None ? TENSOR_ALL_AXES : list.length;
}

%typemap(in) (const int64_t *items, int32_t item_count) (py_index index) {
  if (!py_to_index($input, &index)) SWIG_fail;
  $1 = index.items[0];
  $2 = index.count;
}

%define PY_SCALAR(type, converter)
%typemap(in) type {
  int64_t value;
  if (!converter($input, "$symname", &value)) SWIG_fail;
  $1 = ($1_ltype)value;
}
%enddef
PY_SCALAR(int64_t, py_to_int64)
PY_SCALAR(int32_t, py_to_int32)
PY_SCALAR(int64_t start, py_to_bound)
PY_SCALAR(int64_t stop, py_to_bound)
PY_SCALAR(tensor_dtype_t, py_to_dtype)
PY_SCALAR(tensor_device_t, py_to_device)

%typemap(in) bool {
  int truth = PyObject_IsTrue($input);
  if (truth < 0) SWIG_fail;
  $1 = truth;
}

%typemap(out) tensor_t * {
  if (!($result = py_from_handle($1))) SWIG_fail;
}
%typemap(out) tensor_status {
  if (!($result = $1 == TENSOR_OK ? Py_NewRef(Py_None) : py_raise())) SWIG_fail;
}
%typemap(out) int32_t, int64_t, tensor_dtype_t, tensor_device_t {
  if (!($result = $1 == -1 ? py_raise() : PyLong_FromLongLong($1))) SWIG_fail;
}
%typemap(out) const char * {
  if (!($result = $1 ? PyUnicode_DecodeUTF8($1, (Py_ssize_t)strlen($1), "replace") : py_raise())) SWIG_fail;
}
%ignore tensor_stride;

// Operations record on the thread's tape, and let other threads run while they do much work.
%define PY_WORKS(function, work)
%exception function {
  if (!py_tape()) SWIG_fail;
  PyThreadState *saved = py_begin_work(work);
  $action
  py_end_work(saved);
}
%enddef
PY_WORKS(tape_backward, INFINITY)
PY_WORKS(tape_backward_with, INFINITY)
PY_WORKS(tensor_create, _global_work)
PY_WORKS(tensor_fill, _global_work)
%include "bindings/python/operations.i"
