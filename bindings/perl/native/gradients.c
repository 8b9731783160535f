// Backward passes, and pausing the tape.
#include "bindings/perl/native/native.h"

typedef struct {
  pl_operands outputs;
  const tensor_t **upstreams;  // NULL if none were given
  uint32_t flags;
} request;

// `options` is the place of the upstream gradients, which retain_graph and create_graph follow.
static request to_request(pTHX_ SSize_t ax, SSize_t options, const char *function) {
  request self = {.outputs = pl_to_operands(aTHX_ ST(0), function, false)};
  if (SvTRUE(ST(options + 1))) self.flags |= TAPE_KEEP;
  if (SvTRUE(ST(options + 2))) self.flags |= TAPE_RECORD;
  if (!SvOK(ST(options))) return self;

  // Beside a single output, an array is the elements of its gradient.
  SV *listed = pl_array(aTHX_ ST(0)) ? ST(options) : sv_2mortal(newRV_noinc((SV *)av_make(1, &ST(options))));
  pl_operands upstreams = pl_to_operands(aTHX_ listed, function, true);
  if (upstreams.length != self.outputs.length) {
    pl_fail(aTHX_ function, "%d outputs cannot have %d gradients", self.outputs.length, upstreams.length);
  }
  self.upstreams = upstreams.items;
  return self;
}

static void check_pass(pTHX_ tensor_status status, SV *exception) {
  if (SvOK(exception)) croak_sv(exception);
  if (status != TENSOR_OK) pl_raise(aTHX);
}

XS_INTERNAL(backward) {
  dXSARGS;
  PERL_UNUSED_VAR(items);
  request self = to_request(aTHX_ ax, 1, "backward");
  tape_t *tape = pl_tape(aTHX);
  SV *exception = pl_catch_from_backward(aTHX);
  check_pass(aTHX_ tape_backward_many(tape, self.outputs.items, self.upstreams, self.outputs.length, self.flags),
             exception);
  XSRETURN_EMPTY;
}

XS_INTERNAL(mpi_backward) {
  dXSARGS;
  if (items != 2) croak_xs_usage(cv, "loss, parameters");
  const tensor_t *loss = pl_to_operand(aTHX_ ST(0), "mpi_backward");
  pl_operands parameters = pl_to_operands(aTHX_ ST(1), "mpi_backward", false);
  tape_t *tape = pl_tape(aTHX);
  SV *exception = pl_catch_from_backward(aTHX);
  check_pass(aTHX_ tensor_mpi_backward(tape, loss, parameters.items, parameters.length), exception);
  XSRETURN_EMPTY;
}

XS_INTERNAL(grad) {
  dXSARGS;
  PERL_UNUSED_VAR(items);
  request self = to_request(aTHX_ ax, 2, "grad");
  if (SvTRUE(ST(5))) self.flags |= TAPE_ALLOW_UNUSED;
  pl_operands inputs = pl_to_operands(aTHX_ ST(1), "grad", false);
  tensor_t **grads = SCRATCH(tensor_t *, inputs.length, "grad");
  tape_t *tape = pl_tape(aTHX);
  SV *exception = pl_catch_from_backward(aTHX);
  check_pass(aTHX_ tape_grad(tape, self.outputs.items, self.upstreams, self.outputs.length, inputs.items, inputs.length,
                             self.flags, grads),
             exception);
  pl_return_handles(aTHX_ ax, grads, inputs.length);
}

static void resume(pTHX_ void *tape) { tape_resume(tape); }

// Pauses the tape until the caller's block ends. A DESTROY would not do: a signal's handler could die in it, unheard.
XS_INTERNAL(pause_in_scope) {
  dXSARGS;
  PERL_UNUSED_VAR(items);
  tape_t *tape = pl_tape(aTHX);
  tape_pause(tape);
  LEAVE;  // this call's own scope
  SAVEDESTRUCTOR_X(resume, tape);
  ENTER;
  XSRETURN_EMPTY;
}

static void restore_on_cpu(pTHX_ void *dtype) { tensor_set_autocast(TENSOR_CPU, (tensor_dtype_t)PTR2IV(dtype)); }
static void restore_on_cuda(pTHX_ void *dtype) { tensor_set_autocast(tensor_cuda(0), (tensor_dtype_t)PTR2IV(dtype)); }

// Likewise for mixed precision.
XS_INTERNAL(autocast_in_scope) {
  dXSARGS;
  if (items != 2) croak_xs_usage(cv, "device, dtype");
  tensor_device_t device = pl_to_device(aTHX_ ST(0), "autocast");
  tensor_dtype_t dtype = pl_to_dtype(aTHX_ ST(1), "autocast"), outer = tensor_autocast_dtype(device);
  if (tensor_set_autocast(device, dtype) != TENSOR_OK) pl_raise(aTHX);
  LEAVE;
  SAVEDESTRUCTOR_X(device == TENSOR_CPU ? restore_on_cpu : restore_on_cuda, INT2PTR(void *, (IV)outer));
  ENTER;
  XSRETURN_EMPTY;
}

void pl_define_gradients(pTHX) {
  static const pl_signature passes[] = {
      {
          .name = "backward",
          .call = backward,
          .required = 1,
          .options = {{"gradient", NO_DEFAULT, false}, {"retain_graph", 0, false}, {"create_graph", 0, false}},
          .traits = IS_METHOD,
      },
      {
          .name = "grad",
          .call = grad,
          .required = 2,
          .options = {{"grad_outputs", NO_DEFAULT, false},
                      {"retain_graph", 0, false},
                      {"create_graph", 0, false},
                      {"allow_unused", 0, false}},
      },
  };
  pl_define(aTHX_ passes, C_ARRAY_LENGTH(passes));
  newXS("Tenuto::Native::mpi_backward", mpi_backward, __FILE__);
  CvNODEBUG_on(newXS("Tenuto::Native::pause_in_scope", pause_in_scope, __FILE__));  // the debugger adds a scope
  CvNODEBUG_on(newXS("Tenuto::Native::autocast_in_scope", autocast_in_scope, __FILE__));
}
