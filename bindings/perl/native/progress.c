// Lets signal handlers and a thread's own sub interrupt long work on a model.
#include "bindings/perl/native/native.h"

typedef struct {
  const char *task;
  int64_t done, total;
  bool has_returned;
} report;

static SV *listener(pTHX) { return get_sv("Tenuto::Native::PROGRESS", GV_ADDMULTI); }

// An exception cannot unwind through the library, so it waits here.
static SV *interruption(pTHX) { return get_sv("Tenuto::Native::INTERRUPTION", GV_ADDMULTI); }

XS_INTERNAL(run_report) {
  dXSARGS;
  PERL_UNUSED_VAR(items);
  report *self = XSANY.any_ptr;
  PERL_ASYNC_CHECK();
  if (SvOK(listener(aTHX))) {
    SV *arguments[] = {pl_from_text(aTHX_ self->task), sv_2mortal(newSViv(self->done)),
                       sv_2mortal(newSViv(self->total))};
    pl_call_helper(aTHX_ sv_mortalcopy(listener(aTHX)), 3, arguments);
  }
  self->has_returned = true;
  XSRETURN_EMPTY;
}

static bool report_progress(void *context PERL_UNUSED_DECL, const char *task, int64_t done, int64_t total) {
  dTHX;
  if (!PERL_GET_INTERP || (!PL_sig_pending && !SvOK(listener(aTHX)))) return true;
  report self = {task, done, total, false};
  pl_run_guarded(aTHX_ run_report, &self, interruption(aTHX));
  return self.has_returned;
}

void pl_raise_interruption(pTHX) {
  if (!SvOK(interruption(aTHX))) return;
  SV *exception = sv_mortalcopy(interruption(aTHX));
  sv_setsv(interruption(aTHX), &PL_sv_undef);
  croak_sv(exception);
}

// For a thread other than the one that loaded the extension.
XS_INTERNAL(watch_progress) {
  dXSARGS;
  PERL_UNUSED_VAR(items);
  tensor_set_progress(report_progress, NULL);
  XSRETURN_EMPTY;
}

void pl_define_progress(pTHX) {
  newXS("Tenuto::Native::watch_progress", watch_progress, __FILE__);
  tensor_set_progress(report_progress, NULL);
}
