// How Python's values become the ABI's arguments. native/ does the work.
%{
#include "bindings/python/native/native.h"
%}

%init %{
  if (!py_add_native_parts(m)) return -1;
%}

%constant int NO_AXIS = TENSOR_NO_AXIS;
%constant long long SAME_PADDING = TENSOR_SAME_PADDING;
%constant int SAME_DEVICE = TENSOR_SAME_DEVICE;
%constant int PY_ERROR_EXCHANGE = PY_ERROR_EXCHANGE;

// tolist(), stride() and assignment take the place of these.
%ignore tensor_read_as;
%ignore tensor_stride;
%ignore tensor_write;

// ---- Tensors ----

// The conversions of one call share `_global_work`, their estimate of how long it takes.
%define PY_OPERAND(pattern, before)
%typemap(in) pattern (py_operand operand = {0}, double _global_work = 1) {
  before {
    if (!py_to_operand($input, args, "$symname", &operand)) SWIG_fail;
    $1 = operand.handle;
    _global_work *= (double)tensor_count($1);
  }
}
%typemap(freearg) pattern "py_release_operand(&operand$argnum);"
%enddef
%define PY_OPTIONAL(name)
PY_OPERAND(const tensor_t *name, if ($input == Py_None) $1 = tensor_none(); else)
%enddef
PY_OPERAND(const tensor_t *, if (true))
PY_OPTIONAL(grad)
PY_OPTIONAL(upstream)
// What is written to a number, or to the copy of a list, would be lost.
PY_OPERAND(tensor_t *, if (!py_is_tensor($input) && (py_is_list($input) || !PySequence_Check($input))) {
  py_wrong_type($input, "$symname", "a tensor to write to");
  SWIG_fail;
} else)

%define PY_TENSORS(name, count)
%typemap(in) (const tensor_t *const *name, int32_t count) (py_tensors tensors = {0}, double _global_work = 1) {
  if (!py_to_tensors($input, "$symname", false, &tensors)) SWIG_fail;
  $1 = ($1_ltype)tensors.items;
  $2 = tensors.length;
  _global_work *= py_work_of(tensors.items, tensors.length);
}
%typemap(freearg) (const tensor_t *const *name, int32_t count) "py_release_tensors(&tensors$argnum);"
%enddef

%typemap(in, numinputs=0) tape_t * {
  if (!($1 = py_tape())) SWIG_fail;
}

// Among the operands of result_type, an empty tensor stands for a dtype.
%rename("%s") tensor_result_type;
PY_TENSORS(operands, operand_count)
PY_TENSORS(tensors, tensor_count)
%typemap(in, numinputs=0) (const tensor_dtype_t *dtypes, int32_t dtype_count) "$1 = NULL, $2 = 0;"

// ---- Lists ----

%define PY_INTEGERS(pattern, before, after)
%typemap(in) pattern (py_integers list, double _global_work = 1) {
  before {
    if (!py_to_integers($input, "$symname", &list)) SWIG_fail;
    $1 = list.items;
    $2 = list.length;
    after;
  }
}
%typemap(freearg) pattern "if ($1) py_release_integers(&list$argnum);"
%enddef
%define PY_INTS(name, count)
PY_INTEGERS((const int64_t *name, int32_t count), if (true), )
%enddef
%define PY_FLOATS(name, count)
%typemap(in) (const double *name, int32_t count) (double room[TENSOR_MAX_RANK]) {
  if (!py_to_doubles($input, "$symname", $1 = room, &$2)) SWIG_fail;
}
%enddef
PY_INTEGERS((const int64_t *axes, int32_t axis_count), if ($input == Py_None) $2 = TENSOR_ALL_AXES; else, )
PY_INTEGERS((const int64_t *shape, int32_t rank), if (true),
            for (int axis = 0; axis < $2; axis++) _global_work *= (double)$1[axis])

// One key gives an index's items and its arrays.
%define PY_INDEX(pattern, after)
%typemap(in) pattern (py_index index) {
  if (!py_to_index($input, &index)) SWIG_fail;
  $1 = index.items[0];
  $2 = index.count;
  after;
}
%typemap(freearg) pattern "if ($1) py_release_index(&index$argnum);"
%enddef
PY_INDEX((const int64_t *items, int32_t item_count), )
PY_INDEX((const int64_t *items, int32_t item_count, const tensor_t *const *arrays, int32_t array_count),
         $3 = ($3_ltype)index.arrays; $4 = index.array_count; _global_work *= py_work_of(index.arrays, $4))

%define PY_BYTES(pattern, flags)
%typemap(in) pattern (Py_buffer view = {0}, double _global_work = 1) {
  if (PyObject_GetBuffer($input, &view, flags) < 0) SWIG_fail;
  $1 = view.buf;
  $2 = (size_t)view.len;
}
%typemap(freearg) pattern "PyBuffer_Release(&view$argnum);"
%enddef
PY_BYTES((const void *buffer, size_t bytes), PyBUF_SIMPLE)
PY_BYTES((void *buffer, size_t bytes), PyBUF_WRITABLE)

// ---- Single options ----

%define PY_SCALAR(pattern, type, converter)
%typemap(in) pattern {
  type value;
  if (!converter($input, "$symname", &value)) SWIG_fail;
  $1 = ($1_ltype)value;
}
%typemap(freearg) pattern ""
%enddef
%define PY_BOUND(name)
PY_SCALAR(int64_t name, int64_t, py_to_bound)
%enddef
PY_SCALAR(int64_t, int64_t, py_to_int64)
PY_SCALAR(int32_t, int64_t, py_to_int32)
PY_SCALAR(tensor_dtype_t, int64_t, py_to_dtype)
PY_SCALAR(tensor_device_t, int64_t, py_to_device)
PY_SCALAR(double, double, py_to_double)
PY_SCALAR(const char *, const char *, py_to_text)
PY_SCALAR(bool, bool, py_to_bool)

// ---- Results ----

%typemap(out) tensor_t * {
  if (!($result = py_from_handle($1))) SWIG_fail;
}
%typemap(out) tensor_status {
  if (!($result = $1 == TENSOR_OK ? Py_NewRef(Py_None) : py_raise())) SWIG_fail;
}
%typemap(out) int32_t, int64_t, tensor_dtype_t {
  if (!($result = $1 == -1 ? py_raise() : PyLong_FromLongLong($1))) SWIG_fail;
}
%typemap(out) tensor_device_t {
  if (!($result = py_from_device($1))) SWIG_fail;
}
%typemap(out) const char * {
  if (!($result = $1 ? PyUnicode_DecodeUTF8($1, (Py_ssize_t)strlen($1), "replace") : py_raise())) SWIG_fail;
}

%typemap(in, numinputs=0) tensor_t ** (py_results _global_results, int _global_count = 0) {
  $1 = &_global_results.room[_global_count++];
}
%typemap(in, numinputs=0) (tensor_t **results, int64_t capacity) (py_results _global_results) {
  *(_global_results.items = &$1) = _global_results.room;
  *(_global_results.capacity = &$2) = PY_USUAL_RESULTS;
}
%typemap(freearg) (tensor_t **results, int64_t capacity) "if ($1 != _global_results.room) PyMem_Free($1);"

// ---- The patterns of tenuto.i ----

%typemap(in) OBJECT * {
  if (!($1 = py_to_object($input, "$symname"))) SWIG_fail;
}
%typemap(out) OBJECT * {
  if (!($result = py_from_object($1))) SWIG_fail;
}

%define PY_POINTERS(pattern, converter)
%typemap(in) pattern (py_pointers list = {0}) {
  if (!converter($input, "$symname", &list)) SWIG_fail;
  $1 = ($1_ltype)list.items;
  $2 = list.length;
}
%typemap(freearg) pattern "py_release_pointers(&list$argnum);"
%enddef
PY_POINTERS((OBJECT *const *OBJECTS, int32_t COUNT), py_to_objects)
PY_POINTERS((const char *const *NAMES, int32_t COUNT), py_to_names)

%typemap(in) (const char *TEXT, size_t LENGTH) (double _global_work) {
  if (!py_to_utf8($input, "$symname", (const char **)&$1, &$2)) SWIG_fail;
  _global_work = 100.0 * (double)$2;
}
%typemap(freearg) (const char *TEXT, size_t LENGTH) ""
%typemap(in) (const char *const *TEXTS, const size_t *LENGTHS, int32_t COUNT) (py_pointers list = {0}) {
  if (!py_to_texts($input, "$symname", &list)) SWIG_fail;
  $1 = ($1_ltype)list.items;
  $2 = list.lengths;
  $3 = list.length;
}
%typemap(freearg) (const char *const *TEXTS, const size_t *LENGTHS, int32_t COUNT) "py_release_pointers(&list$argnum);"

%typemap(in) (const char *const *NAMES, const tensor_t *const *TENSORS, int32_t COUNT)
    (py_pointers names = {0}, py_tensors tensors = {0}) {
  if (!py_to_entries($input, "$symname", &names) || !py_to_tensors(names.values, "$symname", false, &tensors)) SWIG_fail;
  $1 = ($1_ltype)names.items;
  $2 = ($2_ltype)tensors.items;
  $3 = names.length;
}
%typemap(freearg) (const char *const *NAMES, const tensor_t *const *TENSORS, int32_t COUNT) {
  py_release_pointers(&names$argnum);
  py_release_tensors(&tensors$argnum);
}

%typemap(in) (const char *const *NAMES, int64_t *INTEGERS, int32_t COUNT) (py_pointers names = {0}, py_integers integers) {
  if (!py_to_entries($input, "$symname", &names) || !py_to_integers(names.values, "$symname", &integers)) SWIG_fail;
  $1 = ($1_ltype)names.items;
  $2 = integers.items;
  $3 = names.length;
}
%typemap(argout) (const char *const *NAMES, int64_t *INTEGERS, int32_t COUNT) {
  Py_DECREF($result);
  if (!($result = py_from_integers($2, $3))) SWIG_fail;
}
%typemap(freearg) (const char *const *NAMES, int64_t *INTEGERS, int32_t COUNT) {
  py_release_pointers(&names$argnum);
  if ($2) py_release_integers(&integers$argnum);
}

%typemap(in, numinputs=0) (char *text, size_t capacity) (char room[4096]) "$1 = room, $2 = sizeof room;"
%typemap(check) (char *text, size_t capacity) "with_room:;"
%typemap(argout) (char *text, size_t capacity) {
  Py_DECREF($result);
  if ((size_t)result >= $2) {
    if ($1 != room$argnum) PyMem_Free($1);
    if (($1 = PyMem_Malloc($2 = (size_t)result + 1))) goto with_room;
  }
  if (!($result = $1 ? PyUnicode_DecodeUTF8($1, result, "replace") : PyErr_NoMemory())) SWIG_fail;
}
%typemap(freearg) (char *text, size_t capacity) "if ($1 != room$argnum) PyMem_Free($1);"

// ---- Files and optimizers ----

%typemap(out) double tensor_optimizer_get {
  if (!($result = $1 < 0 ? py_raise() : PyFloat_FromDouble($1))) SWIG_fail;
}
%typemap(in) const char *path (PyObject *encoded = NULL) {
  if (!py_to_path($input, "$symname", &encoded)) SWIG_fail;
  $1 = PyBytes_AsString(encoded);
}
%typemap(freearg) const char *path "Py_XDECREF(encoded$argnum);"
PY_BYTES((const char *text, size_t text_bytes), PyBUF_SIMPLE)
%typemap(in, numinputs=0) size_t *text_bytes (size_t _global_length) "$1 = &_global_length;"
%typemap(out) const char *tensor_file_text {
  if (!($result = $1 ? PyUnicode_DecodeUTF8($1, (Py_ssize_t)_global_length, "surrogateescape") : py_raise())) SWIG_fail;
}

// ---- Calls ----

// Operations record on the thread's tape, and let other threads run while they do much work.
%define PY_WORKS(function, work)
%exception function {
  if (!py_tape()) SWIG_fail;
  PyThreadState *saved = py_begin_work(work);
  $action
  py_end_work(saved);
}
%enddef

%define PY_GIVES_SEVERAL(function, work)
PY_WORKS(function, work)
%typemap(out) tensor_status function {
  if (!($result = $1 == TENSOR_OK ? py_from_handles(_global_results.room, _global_count) : py_raise())) SWIG_fail;
}
%enddef

%define PY_GIVES_LIST(function, work)
%exception function {
  if (!py_tape()) SWIG_fail;
  for (;;) {
    PyThreadState *saved = py_begin_work(work);
    $action
    py_end_work(saved);
    if (result <= *_global_results.capacity) break;
    if (!py_make_room(&_global_results, result)) SWIG_fail;
  }
}
%typemap(out) int64_t function {
  if (!($result = $1 < 0 ? py_raise() : py_from_handles(*_global_results.items, $1))) SWIG_fail;
}
%enddef

#define GIVES_LIST(function, work) PY_GIVES_LIST(function, work)
#define GIVES_SEVERAL(function, work) PY_GIVES_SEVERAL(function, work)
#define TAKES_LONG(function) PY_WORKS(function, INFINITY)
#define TAKES_AS_LONG_AS_ITS_OPERANDS(function) PY_WORKS(function, _global_work)

PY_WORKS(tape_backward, INFINITY)
PY_WORKS(tape_backward_with, INFINITY)
PY_WORKS(tape_is_recording, 0)
PY_WORKS(tensor_synchronize, INFINITY)
PY_WORKS(tensor_optimizer_step, INFINITY)
PY_WORKS(tensor_clip_grad_norm, _global_work)
PY_WORKS(tensor_clip_grad_value, _global_work)
PY_WORKS(tensor_mpi_rank, INFINITY)
PY_WORKS(tensor_mpi_size, INFINITY)
PY_WORKS(tensor_mpi_barrier, INFINITY)
PY_WORKS(tensor_mpi_broadcast, INFINITY)
PY_WORKS(tensor_mpi_all_reduce, INFINITY)
PY_WORKS(tensor_mpi_all_gather, INFINITY)
PY_WORKS(tensor_mpi_broadcast_parameters, INFINITY)
PY_WORKS(tensor_mpi_average_gradients, INFINITY)
PY_WORKS(tensor_mpi_backward, INFINITY)
PY_WORKS(tensor_file_load_names, INFINITY)
PY_WORKS(tensor_file_load_bytes, INFINITY)
PY_WORKS(tensor_file_save, INFINITY)
PY_WORKS(tensor_create, _global_work)
PY_WORKS(tensor_fill, _global_work)
PY_WORKS(tensor_from_buffer, _global_work)
PY_WORKS(tensor_read, _global_work)
%include "bindings/python/operations.i"
