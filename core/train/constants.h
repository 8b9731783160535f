// The constants of modules and optimizers that the core shares with its callers. The public header holds a copy, under
// the same guard.
#ifndef TENUTO_MODULE_CONSTANTS
#define TENUTO_MODULE_CONSTANTS

/** The kinds of a module's parts. A function that lists parts takes a sum of them. */
enum {
  TENSOR_PARAMETERS = 1,      /* tensors that an optimizer is given, frozen ones too */
  TENSOR_BUFFERS = 2,         /* tensors that are only moved and saved */
  TENSOR_UNSAVED_BUFFERS = 4, /* tensors that are only moved */
  TENSOR_MODULES = 8,
  TENSOR_EVERY_KEY = 16, /* list a shared part under each of its keys, and not only the first */
  TENSOR_STATE = 19      /* what a state dict holds: parameters and buffers, under every key */
};

/** In place of the number of one of an optimizer's parameters, for state that belongs to them all. */
enum { TENSOR_ALL_PARAMETERS = -2 };

#endif
