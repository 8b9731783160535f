// Croaking at the caller's line.
#include "bindings/perl/native/native.h"

static bool is_inside_tenuto(pTHX_ const COP *statement) {
  const char *package = CopSTASHPV(statement);
  return package && (strEQ(package, "Tenuto") || strnEQ(package, "Tenuto::", strlen("Tenuto::")));
}

static _Noreturn void croak_at_caller(pTHX_ SV *message) {
  const COP *statement = PL_curcop;
  const PERL_CONTEXT *frame;
  for (I32 level = 0; is_inside_tenuto(aTHX_ statement) && (frame = caller_cx(level, NULL)); level++) {
    statement = frame->blk_oldcop;
  }
  sv_catpvf(message, " at %s line %" UVuf ".\n", CopFILE(statement), (UV)CopLINE(statement));
  croak_sv(message);
}

// The name that a Perl caller knows: tensor_add_into is add.
static SV *operation_name(pTHX_ const char *function) {
  if (strnEQ(function, "tensor_", strlen("tensor_"))) function += strlen("tensor_");
  if (strnEQ(function, "file_load", strlen("file_load")) || strEQ(function, "file_save")) function += strlen("file_");
  const char *suffix = strstr(function, "_into");
  return newSVpvn_flags(function, suffix ? (size_t)(suffix - function) : strlen(function), SVs_TEMP);
}

void pl_fail(pTHX_ const char *function, const char *format, ...) {
  SV *message = operation_name(aTHX_ function);
  sv_catpvs(message, ": ");
  va_list arguments;
  va_start(arguments, format);
  sv_vcatpvf(message, format, &arguments);
  va_end(arguments);
  croak_at_caller(aTHX_ message);
}

void pl_raise(pTHX) {
  if (tensor_last_status() == TENSOR_ERROR_CANCELLED) pl_raise_interruption(aTHX);
  if (tensor_last_status() == TENSOR_ERROR_FILE) errno = tensor_file_errno();
  croak_at_caller(aTHX_ pl_from_text(aTHX_ tensor_last_error()));
}

void pl_raise_as(pTHX_ const char *function) {
  const char *message = tensor_last_error(), *separator = strstr(message, ": ");
  pl_fail(aTHX_ function, "%" SVf, SVfARG(pl_from_text(aTHX_ separator ? separator + strlen(": ") : message)));
}

// A reference is named and not printed, since printing could run an overload that fails in turn.
void pl_refuse(pTHX_ SV *value, const char *function, const char *expected) {
  if (!SvOK(value)) pl_fail(aTHX_ function, "expected %s, not undef", expected);
  if (!SvROK(value)) pl_fail(aTHX_ function, "expected %s, not \"%" SVf32 "\"", expected, SVfARG(value));
  pl_fail(aTHX_ function, "expected %s, not a reference to %s", expected, sv_reftype(SvRV(value), true));
}

void *pl_allocate(pTHX_ double bytes, const char *function) {
  bool may_fail = PL_nomemok;
  PL_nomemok = true;
  void *memory = bytes < (double)SSize_t_MAX ? safemalloc((size_t)bytes + 1) : NULL;
  PL_nomemok = may_fail;
  if (!memory) pl_fail(aTHX_ function, "out of memory for %.0" NVff " bytes", (NV)bytes);
  return memory;
}

void *pl_scratch(pTHX_ double bytes, const char *function) {
  void *memory = pl_allocate(aTHX_ bytes, function);
  SAVEFREEPV(memory);
  return memory;
}

// fail($function, $cause) is pl_fail for the modules.
XS_INTERNAL(fail) {
  dXSARGS;
  if (items != 2) croak_xs_usage(cv, "function, cause");
  pl_fail(aTHX_ SvPV_nolen(ST(0)), "%" SVf, SVfARG(ST(1)));
}

void pl_define_errors(pTHX) { newXS("Tenuto::Native::fail", fail, __FILE__); }
