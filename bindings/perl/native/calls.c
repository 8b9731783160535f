// The ways to call an operation: with named options, in place, and as an operator. Each puts the arguments in the
// ABI's order and hands them to SWIG's wrapper, with no Perl code in between.
#include "bindings/perl/native/native.h"

typedef struct {
  const pl_signature *signature;
  SV *arguments[MAX_REQUIRED + MAX_OPTIONS];
  int count;
  SV *destination;  // NULL for a new tensor
  bool has_dtype, requires_grad;
} call;

// Perl's stack does not own its values, so one argument's magic could free the next.
static void fetch_arguments(pTHX_ SSize_t ax, SSize_t items) {
  for (SSize_t place = 0; place < items; place++) pl_held(aTHX_ ST(place));
  for (SSize_t place = 0; place < items; place++) {
    SV *fetched = pl_fetched(aTHX_ ST(place));
    ST(place) = fetched;
  }
}

static void take_option(pTHX_ call *self, SV *key, SV *value) {
  const pl_signature *signature = self->signature;
  if (!SvPOK(key)) pl_refuse(aTHX_ key, signature->name, "the name of an option");
  STRLEN length;
  const char *name = SvPV_nomg_const(key, length);
  if (strlen(name) != length) pl_refuse(aTHX_ key, signature->name, "the name of an option");
  for (int option = 0; option < MAX_OPTIONS && signature->options[option].name; option++) {
    if (strNE(name, signature->options[option].name)) continue;
    self->arguments[signature->required + option] = value;
    if (strEQ(name, "dtype")) self->has_dtype = SvOK(value);
    return;
  }
  if (signature->into && strEQ(name, "out")) {
    self->destination = SvOK(value) ? value : NULL;
  } else if (signature->traits & CREATES && strEQ(name, "requires_grad")) {
    self->requires_grad = SvTRUE(value);
  } else {
    pl_fail(aTHX_ signature->name, "unknown option \"%" SVf32 "\"", SVfARG(key));
  }
}

static bool gathers(const pl_signature *signature, SSize_t items) {
  return items > 0 && (signature->traits & GATHERS_ITEMS || (signature->traits & GATHERS_SIZES && items != 2));
}

static void take_arguments(pTHX_ call *self, SSize_t ax, SSize_t items) {
  const pl_signature *signature = self->signature;
  fetch_arguments(aTHX_ ax, items);
  if (gathers(signature, items)) {
    self->arguments[self->count++] = ST(0);
    self->arguments[self->count++] = sv_2mortal(newRV_noinc((SV *)av_make(items - 1, &ST(1))));
    return;
  }
  if (items < signature->required || (items - signature->required) % 2) {
    pl_fail(aTHX_ signature->name, "takes %d by position and then name => value pairs, but has %" IVdf " in all",
            signature->required, (IV)items);
  }
  for (; self->count < signature->required; self->count++) self->arguments[self->count] = ST(self->count);
  for (int option = 0; option < MAX_OPTIONS && signature->options[option].name; option++) {
    IV value = signature->options[option].default_value;
    self->arguments[self->count++] = value == NO_DEFAULT ? &PL_sv_undef : sv_2mortal(newSViv(value));
  }
  for (SSize_t place = signature->required; place < items; place += 2)
    take_option(aTHX_ self, ST(place), ST(place + 1));
}

// Whole numbers that are to have a gradient were meant as floats, which Perl has no way to say.
static SV *as_leaf(pTHX_ const call *self, SV *result) {
  tensor_t *handle = pl_handle(aTHX_ result);
  if (!self->has_dtype && pl_kind_of_tensor(handle) < NUMBER_REAL) {
    result = pl_from_handle(aTHX_ tensor_astype(handle, TENSOR_F32));
    handle = pl_handle(aTHX_ result);
  }
  if (tensor_set_requires_grad(handle, true) != TENSOR_OK) pl_raise_as(aTHX_ self->signature->name);
  return result;
}

// Calls the wrapper in place of the XSUB whose arguments start at `ax`, and leaves that XSUB's result there.
static void finish(pTHX_ const call *self, CV *cv, SSize_t ax) {
  SV *written = self->destination ? sv_mortalcopy_flags(self->destination, SV_NOSTEAL) : NULL;
  SV **sp = PL_stack_base + ax - 1;
  PUSHMARK(SP);
  EXTEND(SP, self->count + 1);
  if (written) PUSHs(written);
  for (int place = 0; place < self->count; place++) PUSHs(self->arguments[place]);
  PUTBACK;
  (written ? self->signature->into : self->signature->call)(aTHX_ cv);
  if (written) ST(0) = written;
  if (self->requires_grad) ST(0) = as_leaf(aTHX_ self, ST(0));
  XSRETURN(1);
}

XS_INTERNAL(call_function) {
  dXSARGS;
  call self = {.signature = XSANY.any_ptr};
  take_arguments(aTHX_ & self, ax, items);
  finish(aTHX_ & self, cv, ax);
}

XS_INTERNAL(call_in_place) {
  dXSARGS;
  call self = {.signature = XSANY.any_ptr};
  take_arguments(aTHX_ & self, ax, items);
  if (self.destination) pl_fail(aTHX_ self.signature->name, "the in-place form has no option \"out\"");
  self.destination = self.arguments[0];
  finish(aTHX_ & self, cv, ax);
}

// Perl gives an overload the object, the other operand, and whether the two were written the other way round.
static void take_operands(pTHX_ call *self, SSize_t ax, SSize_t items) {
  if (items < 3) pl_fail(aTHX_ self->signature->name, "an overload takes three arguments");
  bool is_swapped = SvTRUE(ST(2));
  self->arguments[is_swapped] = pl_held(aTHX_ ST(0));
  self->arguments[!is_swapped] = pl_held(aTHX_ ST(1));
  self->count = self->signature->required;
}

XS_INTERNAL(call_operator) {
  dXSARGS;
  call self = {.signature = XSANY.any_ptr};
  take_operands(aTHX_ & self, ax, items);
  finish(aTHX_ & self, cv, ax);
}

XS_INTERNAL(call_assignment) {
  dXSARGS;
  call self = {.signature = XSANY.any_ptr};
  take_operands(aTHX_ & self, ax, items);
  self.destination = self.arguments[0];
  finish(aTHX_ & self, cv, ax);
}

static SV *new_sub(pTHX_ const char *name, XSUBADDR_t body, const pl_signature *signature) {
  CV *sub = newXS(name, body, __FILE__);
  CvXSUBANY(sub).any_ptr = (void *)signature;
  return (SV *)sub;
}

static void add_operator(pTHX_ const char *key, XSUBADDR_t body, const pl_signature *signature) {
  HV *operators = get_hv("Tenuto::Native::OPERATORS", GV_ADDMULTI);
  (void)hv_store(operators, key, (I32)strlen(key), newRV_noinc(new_sub(aTHX_ NULL, body, signature)), 0);
}

void pl_define(pTHX_ const pl_signature *signatures, size_t count) {
  for (const pl_signature *each = signatures; each < signatures + count; each++) {
    if (each->required > MAX_REQUIRED) pl_fail(aTHX_ each->name, "has more arguments than the binding has room for");
    av_push(get_av("Tenuto::Native::FUNCTIONS", GV_ADDMULTI), newSVpv(each->name, 0));
    new_sub(aTHX_ Perl_form(aTHX_ "Tenuto::%s", each->name), call_function, each);
    if (each->traits & IS_METHOD) new_sub(aTHX_ Perl_form(aTHX_ TENSOR_CLASS "::%s", each->name), call_function, each);
    if (each->traits & HAS_IN_PLACE)
      new_sub(aTHX_ Perl_form(aTHX_ TENSOR_CLASS "::%s_", each->name), call_in_place, each);
    if (each->overload) add_operator(aTHX_ each->overload, call_operator, each);
    if (each->traits & HAS_ASSIGNMENT)
      add_operator(aTHX_ Perl_form(aTHX_ "%s=", each->overload), call_assignment, each);
  }
}
