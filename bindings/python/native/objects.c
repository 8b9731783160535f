// The handles of everything but tensors, as capsules that free them, and the lists that their functions take.
#include "bindings/python/native/native.h"

static const char capsule_name[] = "tenuto.object";

static void release_object(PyObject *capsule) { tensor_object_release(PyCapsule_GetPointer(capsule, capsule_name)); }

PyObject *py_from_object(void *handle) {
  PyObject *capsule = handle ? PyCapsule_New(handle, capsule_name, release_object) : py_raise();
  if (!capsule) tensor_object_release(handle);
  return capsule;
}

// The library itself refuses one of another kind.
void *py_to_object(PyObject *object, const char *function) {
  if (PyCapsule_IsValid(object, capsule_name)) return PyCapsule_GetPointer(object, capsule_name);
  return py_wrong_type(object, function, "a handle of the library"), NULL;
}

// ---- Lists ----

static bool start_list(PyObject *iterable, const char *function, py_pointers *list) {
  if (!(list->held = PySequence_Tuple(iterable))) return false;
  Py_ssize_t length = PyTuple_Size(list->held);
  list->items = length <= INT32_MAX ? (const void **)PyMem_Calloc((size_t)length + 1, sizeof(void *)) : NULL;
  list->length = (int32_t)length;
  return list->items || py_fail(TENSOR_ERROR_MEMORY, function, "out of memory for a list of %zd", length);
}

bool py_to_objects(PyObject *objects, const char *function, py_pointers *list) {
  if (!start_list(objects, function, list)) return false;
  for (int32_t i = 0; i < list->length; i++) {
    if (!(list->items[i] = py_to_object(PyTuple_GetItem(list->held, i), function))) return false;
  }
  return true;
}

bool py_to_names(PyObject *names, const char *function, py_pointers *list) {
  list->length = TENSOR_ALL_NAMES;
  if (names == Py_None) return true;
  if (!start_list(names, function, list)) return false;
  for (int32_t i = 0; i < list->length; i++) {
    if (!py_to_text(PyTuple_GetItem(list->held, i), function, (const char **)&list->items[i])) return false;
  }
  return true;
}

bool py_to_utf8(PyObject *object, const char *function, const char **text, size_t *bytes) {
  if (!PyUnicode_Check(object)) return py_wrong_type(object, function, "a string");
  Py_ssize_t length = 0;
  *text = PyUnicode_AsUTF8AndSize(object, &length);
  *bytes = (size_t)length;
  if (*text || !PyErr_ExceptionMatches(PyExc_UnicodeError)) return *text;
  return py_fail(TENSOR_ERROR_ARGUMENT, function, "%.80R holds half of a surrogate pair", object);
}

bool py_to_texts(PyObject *texts, const char *function, py_pointers *list) {
  if (PyUnicode_Check(texts))
    return py_fail(TENSOR_ERROR_DTYPE, function, "expected a list of strings, not one string");
  if (!start_list(texts, function, list)) return false;
  if (!(list->lengths = PyMem_Calloc((size_t)list->length + 1, sizeof(size_t)))) return PyErr_NoMemory();
  for (int32_t i = 0; i < list->length; i++) {
    if (!py_to_utf8(PyTuple_GetItem(list->held, i), function, (const char **)&list->items[i], &list->lengths[i]))
      return false;
  }
  return true;
}

bool py_to_entries(PyObject *dict, const char *function, py_pointers *names) {
  if (!PyDict_Check(dict)) return py_wrong_type(dict, function, "a dict");
  PyObject *copy = PyDict_Copy(dict);  // whose keys and values no other code can put out of step
  bool converted = copy && (names->values = PyDict_Values(copy)) && py_to_names(copy, function, names);
  Py_XDECREF(copy);
  return converted;
}

void py_release_pointers(const py_pointers *list) {
  Py_XDECREF(list->held);
  Py_XDECREF(list->values);
  PyMem_Free((void *)list->items);
  PyMem_Free(list->lengths);
}
