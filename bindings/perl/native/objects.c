// Who owns a handle. An object keeps its own in magic, where Perl code can neither forge nor copy it.
#include "bindings/perl/native/native.h"

static int release_with_object(pTHX_ SV *object PERL_UNUSED_DECL, MAGIC *magic) {
  tensor_release((tensor_t *)magic->mg_ptr);
  return 0;
}

// A new thread's copy of the object gets a handle of its own, to the same tensor.
static int retain_for_thread(pTHX_ MAGIC *magic, CLONE_PARAMS *parameters PERL_UNUSED_DECL) {
  magic->mg_ptr = (char *)tensor_unscope(tensor_retain((tensor_t *)magic->mg_ptr));
  return 0;
}

// Otherwise `local` would hand the handle to a second scalar, which would release it.
static int withhold_from_local(pTHX_ SV *copy PERL_UNUSED_DECL, MAGIC *magic PERL_UNUSED_DECL) { return 0; }

static const MGVTBL ownership = {
    .svt_free = release_with_object,
    .svt_dup = retain_for_thread,
    .svt_local = withhold_from_local,
};

SV *pl_from_handle(pTHX_ tensor_t *handle) {
  if (!handle) pl_raise(aTHX);
  if (handle == tensor_none()) return &PL_sv_undef;
  SV *object = newSV_type(SVt_PVMG);
  MAGIC *magic = sv_magicext(object, NULL, PERL_MAGIC_ext, &ownership, (const char *)tensor_unscope(handle), 0);
  magic->mg_flags |= MGf_DUP | MGf_LOCAL;
  return sv_bless(sv_2mortal(newRV_noinc(object)), gv_stashpvs(TENSOR_CLASS, GV_ADD));
}

tensor_t *pl_handle(pTHX_ SV *value) {
  if (!SvROK(value) || SvTYPE(SvRV(value)) < SVt_PVMG) return NULL;
  const MAGIC *magic = mg_findext(SvRV(value), PERL_MAGIC_ext, &ownership);
  if (!magic) return NULL;
  pl_held(aTHX_ SvRV(value));
  return (tensor_t *)magic->mg_ptr;
}

static void release_temporary(pTHX_ void *handle) { tensor_release(handle); }

tensor_t *pl_temporary(pTHX_ tensor_t *handle) {
  if (!handle) pl_raise(aTHX);
  SAVEDESTRUCTOR_X(release_temporary, handle);
  return handle;
}

tape_t *pl_tape(pTHX) {
  static _Thread_local tape_t *tape;
  if (!tape && !(tape = tape_open())) pl_raise(aTHX);
  return tape;
}
