// Entry points for hooks on gradients, and the way back to a caller's function.
#include "core/tape/hooks.h"

#include "abi/callbacks.h"
#include "abi/lists.h"
#include "abi/objects.h"
#include "core/dispatch/temporaries.h"

typedef struct {
  tape_backward_function function;
  void (*release)(void *context);
  void *context;
  uint64_t thread;  // the only one that may call them, or 0
} caller;

static bool is_callable_here(const caller *self) { return !self->thread || self->thread == tn_this_thread(); }

static void release_context(void *context) {
  caller *self = context;
  if (self->release && is_callable_here(self)) tn_call_keeping_error(self->release, self->context);
  tn_free(self, sizeof *self);
}

static tensor_status call_with_handle(const caller *self, tn_tensor **grad) {
  const tensor_t *given = tn_hand_out("the gradient", tn_retain(*grad)), *returned = TN_NONE;
  if (!given) return tn_failure();
  tensor_status status = self->function(self->context, &given, &given, &(bool){true}, &returned);
  if (status != TENSOR_OK) return tensor_set_error(status, tn_error_status() ? tn_error_message() : "it failed");
  if (returned != TN_NONE) *grad = tn_temporary(tn_retain(tn_operand("its result", returned)));
  return *grad ? TENSOR_OK : tn_failure();
}

static tensor_status run(void *context, tn_tensor **grad) {
  if (!is_callable_here(context)) return tn_fail(TENSOR_ERROR_TAPE, "it can run only on the thread that registered it");
  tn_frame frame;
  return tn_frame_close(&frame, tn_frame_open(&frame, 0) ?: call_with_handle(context, grad));
}

static void release_hook(const tn_memory *memory) { tn_hook_release(memory->context); }

static caller *new_caller(caller wanted, uint32_t flags) {
  if (!wanted.function) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the function cannot be NULL");
  if (flags & ~(uint32_t)TAPE_THIS_THREAD) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "unknown flags %#x", flags);
  caller *made = tn_allocate(sizeof *made);
  if (made) *made = wanted;
  return made;
}

// The hook has its handle before the tensor has the hook, so a failure leaves none behind.
tensor_hook_t *tensor_register_hook(const tensor_t *t, tape_backward_function function, void (*release)(void *context),
                                    void *context, uint32_t flags) {
  tn_tensor *tensor = tn_operand("register_hook", t);
  caller wanted = {function, release, context, flags & TAPE_THIS_THREAD ? tn_this_thread() : 0};
  caller *own = tensor ? new_caller(wanted, flags) : NULL;
  if (!own && release) tn_call_keeping_error(release, context);
  if (!tensor) return NULL;
  tn_hook *made = own ? tn_hook_new((tn_hook_function){run, release_context, own}) : NULL;
  tensor_hook_t *handle = tn_hand_out_object("register_hook", made, release_hook);
  if (!handle || tn_finish("register_hook", tn_attach_hook(tensor, made)) == TENSOR_OK) return handle;
  tensor_hook_release(handle);
  return NULL;
}

tensor_status tensor_hook_remove(tensor_hook_t *hook) {
  tn_lists lists = tn_lists_open("hook_remove");
  tn_hook *found = tn_object_of(lists.operation, hook, release_hook);
  if (found) tn_remove_hook(found);
  tn_lists_close(&lists);
  return found ? TENSOR_OK : tn_failure();
}

tensor_status tensor_hook_release(tensor_hook_t *hook) { return tn_release_object("hook_release", hook, release_hook); }

tensor_status tensor_retain_grad(tensor_t *t) {
  tn_tensor *tensor = tn_operand("retain_grad", t);
  return tensor ? tn_finish("retain_grad", tn_retain_grad(tensor)) : tn_error_status();
}
