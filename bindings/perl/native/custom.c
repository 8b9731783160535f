// Records the operations that Perl code defines, and calls their backward subs.
#include <stdatomic.h>

#include "bindings/perl/native/native.h"

// The tape is given a number, and not the sub: it may outlast the interpreter, and a thread that joins another runs
// that one's interpreter for a while. Each interpreter finds its own subs by their numbers.
static HV *backward_subs(pTHX) { return get_hv("Tenuto::Native::BACKWARD_SUBS", GV_ADDMULTI); }

static void forget_sub(void *number) {
  dTHX;
  if (PERL_GET_INTERP && !PL_dirty) (void)hv_delete(backward_subs(aTHX), (char *)&number, sizeof number, G_DISCARD);
}

// An exception cannot unwind through the library, so it waits here for the end of the innermost pass.
static _Thread_local SV *exception;

SV *pl_catch_from_backward(pTHX) {
  SAVESPTR(exception);
  return exception = sv_newmortal();
}

typedef struct {
  void *number;
  const tensor_t *const *saved, *const *output_grads;
  const bool *needed;
  const tensor_t **input_grads;
  bool has_returned;
} backward_call;

// What is kept under a number.
enum { SUB, NAME, INPUT_COUNT, OUTPUT_COUNT, SAVED_COUNT, FIELD_COUNT };

SV *pl_array_of_tensors(pTHX_ const tensor_t *const *handles, IV count) {
  AV *array = (AV *)sv_2mortal((SV *)newAV());
  for (IV i = 0; i < count; i++) {
    bool is_none = handles[i] == tensor_none();
    av_push(array, is_none ? newSV(0) : SvREFCNT_inc(pl_from_handle(aTHX_ tensor_retain(handles[i]))));
  }
  return sv_2mortal(newRV_inc((SV *)array));
}

static SV *array_of_flags(pTHX_ const bool *flags, IV count) {
  AV *array = newAV();
  for (IV i = 0; i < count; i++) av_push(array, newSVsv(boolSV(flags[i])));
  return sv_2mortal(newRV_noinc((SV *)array));
}

// All that may croak is in this XSUB, so that one eval covers it.
XS_INTERNAL(run_backward) {
  dXSARGS;
  PERL_UNUSED_VAR(items);
  backward_call *call = XSANY.any_ptr;
  SV **entry = hv_fetch(backward_subs(aTHX), (char *)&call->number, sizeof call->number, false);
  if (!entry) pl_fail(aTHX_ "backward", "an operation was defined by another thread");
  SV **fields = AvARRAY((AV *)pl_held(aTHX_ SvRV(*entry)));
  const char *name = SvPV_nolen(fields[NAME]);
  IV input_count = SvIV(fields[INPUT_COUNT]);

  SV *given = pl_call_helper(aTHX_ fields[SUB], 3,
                             (SV *[]){pl_array_of_tensors(aTHX_ call->saved, SvIV(fields[SAVED_COUNT])),
                                      array_of_flags(aTHX_ call->needed, input_count),
                                      pl_array_of_tensors(aTHX_ call->output_grads, SvIV(fields[OUTPUT_COUNT]))});
  pl_operands grads = pl_to_operands(aTHX_ given, name, true);
  if (grads.length != input_count) {
    pl_fail(aTHX_ name, "backward gave %d gradients for %" IVdf " arguments", grads.length, input_count);
  }
  for (int32_t i = 0; i < grads.length; i++) {
    // The scope that the library has opened owns these.
    if (grads.items[i] != tensor_none()) call->input_grads[i] = tensor_retain(grads.items[i]);
  }
  call->has_returned = true;
  XSRETURN_EMPTY;
}

void pl_run_guarded(pTHX_ XSUBADDR_t body, void *context, SV *caught) {
  dSP;
  ENTER;
  SAVETMPS;
  save_scalar(PL_errgv);
  CV *runner = (CV *)sv_2mortal((SV *)newXS(NULL, body, __FILE__));
  CvXSUBANY(runner).any_ptr = context;
  PUSHSTACKi(PERLSI_MAGIC);
  PUSHMARK(SP);
  call_sv((SV *)runner, G_VOID | G_DISCARD | G_EVAL);
  POPSTACK;
  if (caught && (SvROK(ERRSV) || SvTRUE(ERRSV))) sv_setsv(caught, ERRSV);
  FREETMPS;
  LEAVE;
}

static tensor_status call_backward(void *number, const tensor_t *const *saved, const tensor_t *const *output_grads,
                                   const bool *needed, const tensor_t **input_grads) {
  dTHX;
  backward_call call = {number, saved, output_grads, needed, input_grads, false};
  pl_run_guarded(aTHX_ run_backward, &call, exception);
  return call.has_returned ? TENSOR_OK : tensor_set_error(TENSOR_ERROR_TAPE, "its backward sub died");
}

static void *new_number(void) {
  static atomic_uintptr_t last;
  return INT2PTR(void *, ++last);
}

// Keeps a backward sub under a new number.
static void *keep_sub(pTHX_ SV *sub, SV *name, IV input_count, IV output_count, IV saved_count) {
  SV *fields[FIELD_COUNT] = {
      [SUB] = sub,
      [NAME] = name,
      [INPUT_COUNT] = sv_2mortal(newSViv(input_count)),
      [OUTPUT_COUNT] = sv_2mortal(newSViv(output_count)),
      [SAVED_COUNT] = sv_2mortal(newSViv(saved_count)),
  };
  void *number = new_number();
  (void)hv_store(backward_subs(aTHX), (char *)&number, sizeof number, newRV_noinc((SV *)av_make(FIELD_COUNT, fields)),
                 0);
  return number;
}

// record($name, \@arguments, \@outputs, \@saved, $sub). Arguments that are not tensors have no gradient.
XS_INTERNAL(record) {
  dXSARGS;
  if (items != 5) croak_xs_usage(cv, "name, arguments, outputs, saved, sub");
  const char *name = SvPVutf8_nolen(sv_mortalcopy(ST(0)));
  pl_list arguments = pl_to_list(aTHX_ ST(1), name);
  const tensor_t **inputs = SCRATCH(const tensor_t *, arguments.length, name);
  for (int32_t i = 0; i < arguments.length; i++) {
    const tensor_t *handle = pl_handle(aTHX_ pl_list_item(aTHX_ arguments, i));
    inputs[i] = handle ? handle : tensor_none();
  }
  pl_operands outputs = pl_to_operands(aTHX_ ST(2), name, false), saved = pl_to_operands(aTHX_ ST(3), name, true);
  tensor_t **results = SCRATCH(tensor_t *, outputs.length, name);

  void *number = keep_sub(aTHX_ ST(4), ST(0), arguments.length, outputs.length, saved.length);
  if (tape_record(name, inputs, arguments.length, outputs.items, outputs.length, saved.items, saved.length,
                  call_backward, forget_sub, number, TAPE_THIS_THREAD, results) != TENSOR_OK) {
    forget_sub(number);
    pl_raise(aTHX);
  }
  pl_return_handles(aTHX_ ax, results, outputs.length);
}

// register_hook($tensor, $sub). The sub is called as a backward sub is.
XS_INTERNAL(register_hook) {
  dXSARGS;
  const tensor_t *tensor = items == 2 ? pl_handle(aTHX_ ST(0)) : NULL;
  if (!tensor) pl_fail(aTHX_ "register_hook", "expected a tensor and a sub");
  void *number = keep_sub(aTHX_ ST(1), newSVpvs_flags("a hook", SVs_TEMP), 1, 1, 0);
  tensor_hook_t *hook = tensor_register_hook(tensor, call_backward, forget_sub, number, TAPE_THIS_THREAD);
  ST(0) = pl_from_object(aTHX_ hook, OBJECT_CLASS);
  XSRETURN(1);
}

// ---- Checkpoints ----

typedef struct {
  void *number;
  bool has_returned;
} checkpointed_call;

XS_INTERNAL(run_checkpointed) {
  dXSARGS;
  PERL_UNUSED_VAR(items);
  checkpointed_call *call = XSANY.any_ptr;
  SV **entry = hv_fetch(backward_subs(aTHX), (char *)&call->number, sizeof call->number, false);
  if (!entry) pl_fail(aTHX_ "checkpoint", "the sub belongs to another thread");
  pl_call_helper(aTHX_ pl_held(aTHX_ * entry), 0, NULL);
  call->has_returned = true;
  XSRETURN_EMPTY;
}

static int32_t call_checkpointed(void *number, const tensor_t *const *inputs PERL_UNUSED_DECL,
                                 int32_t count PERL_UNUSED_DECL, tensor_t **outputs PERL_UNUSED_DECL,
                                 int32_t capacity PERL_UNUSED_DECL) {
  dTHX;
  checkpointed_call call = {number, false};
  pl_run_guarded(aTHX_ run_checkpointed, &call, exception);
  return call.has_returned ? 0 : (tensor_set_error(TENSOR_ERROR_TAPE, "checkpoint: the sub died"), -1);
}

// checkpoint($sub). The sub keeps its own arguments and results.
XS_INTERNAL(checkpoint) {
  dXSARGS;
  if (items != 1) croak_xs_usage(cv, "sub");
  (void)pl_tape(aTHX);
  void *number = new_number();
  (void)hv_store(backward_subs(aTHX), (char *)&number, sizeof number, newSVsv(ST(0)), 0);
  SV *caught = pl_catch_from_backward(aTHX);
  int32_t count = tape_checkpoint(call_checkpointed, forget_sub, number, TAPE_THIS_THREAD, NULL, 0, NULL, 0);
  if (SvOK(caught)) croak_sv(caught);
  if (count < 0) pl_raise(aTHX);
  XSRETURN_EMPTY;
}

void pl_define_custom(pTHX) {
  newXS("Tenuto::Native::record", record, __FILE__);
  newXS("Tenuto::Native::register_hook", register_hook, __FILE__);
  newXS("Tenuto::Native::checkpoint", checkpoint, __FILE__);
}
