// Passes from several outputs, and operations whose backward is written in Python.
#include "bindings/python/native/native.h"

static tensor_t **new_handles(int32_t count, const char *function) {
  tensor_t **handles = PyMem_Calloc((size_t)count, sizeof(tensor_t *));
  if (!handles) py_fail(TENSOR_ERROR_MEMORY, function, "out of memory for %d tensors", count);
  return handles;
}

// ---- Passes ----

// With no `inputs`, it adds to the leaves and gives an empty tuple.
static PyObject *run_pass(const py_tensors *outputs, const py_tensors *upstreams, const py_tensors *inputs,
                          uint32_t flags, const char *function) {
  if (upstreams->length != outputs->length) {
    py_fail(TENSOR_ERROR_ARGUMENT, function, "%d outputs have %d gradients", outputs->length, upstreams->length);
    return NULL;
  }
  int32_t count = inputs ? inputs->length : 0;
  tape_t *tape = py_tape();
  tensor_t **grads = tape ? new_handles(count, function) : NULL;
  if (!grads) return NULL;
  PyThreadState *saved = py_begin_work(INFINITY);
  tensor_status status =
      inputs ? tape_grad(tape, outputs->items, upstreams->items, outputs->length, inputs->items, count, flags, grads)
             : tape_backward_many(tape, outputs->items, upstreams->items, outputs->length, flags);
  py_end_work(saved);
  PyObject *result = status == TENSOR_OK ? py_from_handles(grads, count) : py_raise();
  PyMem_Free(grads);
  return result;
}

static PyObject *differentiate(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *output_list, *upstream_list, *input_list, *result = NULL;
  unsigned flags;
  if (!PyArg_ParseTuple(arguments, "OOOI", &output_list, &upstream_list, &input_list, &flags)) return NULL;
  bool has_inputs = input_list != Py_None;
  const char *function = has_inputs ? "grad" : "backward";
  py_tensors outputs = {0}, upstreams = {0}, inputs = {0};
  if (py_to_tensors(output_list, function, false, &outputs) &&
      py_to_tensors_beside(upstream_list, output_list, function, true, &upstreams) &&
      (!has_inputs || py_to_tensors(input_list, function, false, &inputs))) {
    result = run_pass(&outputs, &upstreams, has_inputs ? &inputs : NULL, flags, function);
  }
  py_release_tensors(&outputs);
  py_release_tensors(&upstreams);
  py_release_tensors(&inputs);
  return result;
}

// ---- Operations of one's own ----

typedef struct {
  PyObject *backward;  // takes the saved values, the outputs' gradients and which inputs need one; gives a tuple
  int32_t saved_count, output_count, input_count;
} operation;

static PyObject *call_backward(const operation *self, const tensor_t *const *saved, const tensor_t *const *output_grads,
                               const bool *needed) {
  PyObject *values = py_lent_tensors(saved, self->saved_count);
  PyObject *grads = values ? py_lent_tensors(output_grads, self->output_count) : NULL;
  PyObject *flags = grads ? PyBytes_FromStringAndSize((const char *)needed, self->input_count) : NULL;
  PyObject *returned = flags ? PyObject_CallFunctionObjArgs(self->backward, values, grads, flags, NULL) : NULL;
  Py_XDECREF(values);
  Py_XDECREF(grads);
  Py_XDECREF(flags);
  return returned;
}

// A pass stays on its caller's thread, so an exception is left set, and is what py_raise then finds.
static tensor_status backward(void *context, const tensor_t *const *saved, const tensor_t *const *output_grads,
                              const bool *needed, const tensor_t **input_grads) {
  const operation *self = context;
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *returned = call_backward(self, saved, output_grads, needed);
  bool succeeded = returned;
  for (int32_t i = 0; succeeded && i < self->input_count; i++) {
    PyObject *grad = PyTuple_GetItem(returned, i);
    succeeded = grad && (grad == Py_None || !needed[i] || (input_grads[i] = py_new_handle(grad, "backward")));
  }
  Py_XDECREF(returned);
  PyGILState_Release(state);
  return succeeded ? TENSOR_OK : TENSOR_ERROR_ARGUMENT;  // a graph would put off TENSOR_ERROR_TAPE until a later pass
}

// The last tensor may go on any thread, with or without the GIL.
static void release(void *context) {
  if (!Py_IsInitialized()) return;
  PyGILState_STATE state = PyGILState_Ensure();
  Py_DECREF(((operation *)context)->backward);
  PyMem_Free(context);
  PyGILState_Release(state);
}

static PyObject *record_lists(const char *name, const py_tensors *inputs, const py_tensors *outputs,
                              const py_tensors *saved, PyObject *function) {
  operation *self = PyMem_Malloc(sizeof *self);
  if (!self) return py_fail(TENSOR_ERROR_MEMORY, name, "out of memory"), NULL;
  *self = (operation){Py_NewRef(function), saved->length, outputs->length, inputs->length};
  tensor_t **results = new_handles(outputs->length, name);
  bool is_recorded =
      results && tape_record(name, inputs->items, inputs->length, outputs->items, outputs->length, saved->items,
                             saved->length, backward, release, self, 0, results) == TENSOR_OK;
  PyObject *tuple = is_recorded ? py_from_handles(results, outputs->length) : py_raise();
  if (!is_recorded) release(self);
  PyMem_Free(results);
  return tuple;
}

static PyObject *record(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *name;
  PyObject *input_list, *output_list, *saved_list, *function, *result = NULL;
  if (!PyArg_ParseTuple(arguments, "sOOOO", &name, &input_list, &output_list, &saved_list, &function)) return NULL;
  py_tensors inputs = {0}, outputs = {0}, saved = {0};
  if (py_tape() && py_to_tensors(input_list, name, true, &inputs) &&
      py_to_tensors(output_list, name, false, &outputs) && py_to_tensors(saved_list, name, true, &saved)) {
    result = record_lists(name, &inputs, &outputs, &saved, function);
  }
  py_release_tensors(&inputs);
  py_release_tensors(&outputs);
  py_release_tensors(&saved);
  return result;
}

// The function is called as the backward function of an operation is.
static PyObject *register_hook(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *tensor, *function;
  if (!PyArg_ParseTuple(arguments, "OO", &tensor, &function)) return NULL;
  if (!py_is_tensor(tensor)) return py_fail(TENSOR_ERROR_ARGUMENT, "register_hook", "expected a tensor"), NULL;
  operation *self = PyMem_Malloc(sizeof *self);
  if (!self) return py_fail(TENSOR_ERROR_MEMORY, "register_hook", "out of memory"), NULL;
  *self = (operation){Py_NewRef(function), 0, 1, 1};
  return py_from_object(tensor_register_hook(py_handle(tensor), backward, release, self, 0));
}

// ---- Checkpoints ----

static int32_t run_checkpointed(void *function, const tensor_t *const *Py_UNUSED(inputs), int32_t Py_UNUSED(count),
                                tensor_t **Py_UNUSED(outputs), int32_t Py_UNUSED(capacity)) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *returned = PyObject_CallNoArgs(function);
  Py_XDECREF(returned);
  PyGILState_Release(state);
  return returned ? 0 : (tensor_set_error(TENSOR_ERROR_ARGUMENT, "checkpoint: the function raised an exception"), -1);
}

static void release_function(void *function) {
  if (!Py_IsInitialized()) return;
  PyGILState_STATE state = PyGILState_Ensure();
  Py_DECREF((PyObject *)function);
  PyGILState_Release(state);
}

// The function keeps its own arguments and results.
static PyObject *checkpoint(PyObject *Py_UNUSED(module), PyObject *function) {
  if (!py_tape()) return NULL;
  int32_t count = tape_checkpoint(run_checkpointed, release_function, Py_NewRef(function), 0, NULL, 0, NULL, 0);
  return count < 0 ? py_raise() : Py_NewRef(Py_None);
}

PyMethodDef py_gradient_functions[] = {
    {"checkpoint", checkpoint, METH_O, NULL},
    {"differentiate", differentiate, METH_VARARGS, NULL},
    {"record", record, METH_VARARGS, NULL},
    {"register_hook", register_hook, METH_VARARGS, NULL},
    {0},
};
