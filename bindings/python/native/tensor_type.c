// The object that holds a handle, and the operators, which are too hot to go through Python code. _tensor.py adds the
// rest.
#include "bindings/python/native/native.h"

#include <structmember.h>

PyTypeObject *py_tensor_type;

PyObject *py_from_handle(tensor_t *handle) {
  if (!handle) return py_raise();
  if (handle == tensor_none()) Py_RETURN_NONE;
  PyObject *tensor = PyType_GenericAlloc(py_tensor_type, 0);
  if (tensor) {
    ((py_tensor *)tensor)->handle = tensor_unscope(handle);
  } else {
    tensor_release(handle);
  }
  return tensor;
}

static void deallocate(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  if (((py_tensor *)self)->weak_references) PyObject_ClearWeakRefs(self);
  tensor_release(py_handle(self));
  PyObject_Free(self);
  Py_DECREF(type);
}

static PyObject *refuse_construction(PyTypeObject *Py_UNUSED(type), PyObject *Py_UNUSED(arguments),
                                     PyObject *Py_UNUSED(keywords)) {
  py_fail(TENSOR_ERROR_DTYPE, "Tensor", "make one with tenuto.tensor(data)");
  return NULL;
}

// ---- Operators ----

typedef tensor_t *binary_function(const tensor_t *, const tensor_t *);
typedef tensor_status into_function(tensor_t *, const tensor_t *, const tensor_t *);

// Writes to `left` where `into` is given.
static inline PyObject *binary(PyObject *left, PyObject *right, const char *name, binary_function *function,
                               into_function *into) {
  if (!py_may_be_operand(left) || !py_may_be_operand(right)) return Py_NewRef(Py_NotImplemented);
  py_operand a = {0}, b = {0};
  PyObject *result = NULL;
  if (py_tape() && py_to_operand(left, name, &a) && py_to_operand(right, name, &b)) {
    PyThreadState *saved = py_begin_work((double)tensor_count(a.handle) * (double)tensor_count(b.handle));
    tensor_t *handle = into ? NULL : function(a.handle, b.handle);
    bool was_written = into && into(a.handle, a.handle, b.handle) == TENSOR_OK;
    py_end_work(saved);
    result = was_written ? Py_NewRef(left) : py_from_handle(handle);
  }
  py_release_operand(&a);
  py_release_operand(&b);
  return result;
}

#define OPERATOR(name)                                                                                        \
  static PyObject *name##_slot(PyObject *a, PyObject *b) { return binary(a, b, #name, tensor_##name, NULL); } \
  static PyObject *name##_in_place(PyObject *a, PyObject *b) { return binary(a, b, #name, NULL, tensor_##name##_into); }
OPERATOR(add)
OPERATOR(subtract)
OPERATOR(multiply)
OPERATOR(divide)
OPERATOR(floor_divide)
OPERATOR(remainder)
OPERATOR(matmul)
OPERATOR(pow)

static PyObject *power(PyObject *a, PyObject *b, PyObject *modulus) {
  return modulus == Py_None ? pow_slot(a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *power_in_place(PyObject *a, PyObject *b, PyObject *Py_UNUSED(modulus)) { return pow_in_place(a, b); }

static PyObject *compare(PyObject *a, PyObject *b, int how) {
  switch (how) {
    case Py_LT: return binary(a, b, "less", tensor_less, NULL);
    case Py_LE: return binary(a, b, "less_equal", tensor_less_equal, NULL);
    case Py_EQ: return binary(a, b, "equal", tensor_equal, NULL);
    case Py_NE: return binary(a, b, "not_equal", tensor_not_equal, NULL);
    case Py_GT: return binary(a, b, "greater", tensor_greater, NULL);
    default: return binary(a, b, "greater_equal", tensor_greater_equal, NULL);
  }
}

// By identity, as in PyTorch, so that parameters can key a dict.
static Py_hash_t hash(PyObject *self) { return (Py_hash_t)tensor_id(py_handle(self)); }

// ---- Indexing ----

static tensor_t *indexed(PyObject *self, PyObject *key) {
  py_index index;
  if (!py_to_index(key, &index)) return NULL;
  tensor_t *view = tensor_index(py_handle(self), index.items[0], index.count);
  if (!view) py_raise();
  return view;
}

static PyObject *get_item(PyObject *self, PyObject *key) {
  tensor_t *view = indexed(self, key);
  return view ? py_from_handle(view) : NULL;
}

static int set_item(PyObject *self, PyObject *key, PyObject *value) {
  if (!value) return py_fail(TENSOR_ERROR_DTYPE, "index", "a tensor's elements cannot be deleted") - 1;
  py_operand source = {0};
  tensor_t *view = py_tape() && py_to_operand(value, "copy", &source) ? indexed(self, key) : NULL;
  bool succeeded = false;
  if (view) {
    PyThreadState *saved = py_begin_work((double)tensor_count(view));
    succeeded = tensor_copy_into(view, source.handle) == TENSOR_OK;
    py_end_work(saved);
    if (!succeeded) py_raise();
  }
  tensor_release(view);
  py_release_operand(&source);
  return succeeded - 1;
}

// ---- Attributes ----

static PyObject *get_layout(PyObject *self, void *wants_strides) {
  int64_t values[TENSOR_MAX_RANK];
  int32_t rank =
      tensor_layout(py_handle(self), wants_strides ? NULL : values, wants_strides ? values : NULL, TENSOR_MAX_RANK);
  PyObject *tuple = rank < 0 ? py_raise() : PyTuple_New(rank);
  for (int axis = 0; tuple && axis < rank; axis++) {
    PyObject *value = PyLong_FromLongLong(values[axis]);
    if (!value || PyTuple_SetItem(tuple, axis, value) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *stride(PyObject *self, PyObject *Py_UNUSED(unused)) { return get_layout(self, self); }

static PyObject *represent(PyObject *self) {
  // Another thread may change the values, and so the length, between two calls.
  for (int64_t capacity = 4096;;) {
    char *text = PyMem_Malloc((size_t)capacity);
    if (!text) return PyErr_NoMemory();
    int64_t length = tensor_format(py_handle(self), text, (size_t)capacity);
    PyObject *result = length < 0          ? py_raise()
                       : length < capacity ? PyUnicode_DecodeUTF8(text, length, "replace")
                                           : NULL;
    PyMem_Free(text);
    if (length < capacity) return result;
    capacity = length + 1;
  }
}

PyObject *py_make_tensor_type(void) {
  static PyGetSetDef attributes[] = {{"shape", get_layout, NULL, "The size of each axis.", NULL}, {0}};
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(py_tensor, weak_references), READONLY, NULL}, {0}};
  static PyMethodDef methods[] = {
      {"stride", stride, METH_NOARGS, "The elements from one position to the next, along each axis."},
      {"tolist", py_to_lists, METH_NOARGS, "The elements as nested lists of Python numbers."},
      {0},
  };
#define SLOTS(python_name, name) \
  {Py_nb_##python_name, name##_slot}, { Py_nb_inplace_##python_name, name##_in_place }
  static PyType_Slot slots[] = {
      {Py_tp_new, refuse_construction},
      {Py_tp_dealloc, deallocate},
      {Py_tp_repr, represent},
      {Py_tp_hash, hash},
      {Py_tp_richcompare, compare},
      {Py_tp_getset, attributes},
      {Py_tp_members, members},
      {Py_tp_methods, methods},
      SLOTS(add, add),
      SLOTS(subtract, subtract),
      SLOTS(multiply, multiply),
      SLOTS(true_divide, divide),
      SLOTS(floor_divide, floor_divide),
      SLOTS(remainder, remainder),
      SLOTS(matrix_multiply, matmul),
      {Py_nb_power, power},
      {Py_nb_inplace_power, power_in_place},
      {Py_mp_subscript, get_item},
      {Py_mp_ass_subscript, set_item},
      {Py_bf_getbuffer, py_export_buffer},
      {Py_bf_releasebuffer, py_release_export},
      {0},
  };
  static PyType_Spec spec = {"tenuto.Tensor", sizeof(py_tensor), 0, Py_TPFLAGS_DEFAULT, slots};
  return PyType_FromSpec(&spec);
}
