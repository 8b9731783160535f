// The ways to call an operation: with named options, in place, and as an operator. Each puts the arguments in the
// ABI's order and hands them to SWIG's wrapper, with no Perl code in between.
#include "bindings/perl/native/native.h"

typedef struct {
  const pl_signature *signature;
  SV *arguments[MAX_REQUIRED + MAX_OPTIONS];
  int count;
  SV *destination;  // NULL for a new tensor
  SV *generator;    // or NULL
  bool has_dtype, requires_grad;
} call;

// Perl's stack does not own its values, so one argument's magic could free the next.
static void fetch_arguments(pTHX_ SSize_t ax, SSize_t items) {
  for (SSize_t i = 0; i < items; i++) pl_held(aTHX_ ST(i));
  for (SSize_t i = 0; i < items; i++) {
    SV *fetched = pl_fetched(aTHX_ ST(i));
    ST(i) = fetched;
  }
}

static void set_option(pTHX_ call *self, int index, SV *value) {
  bool is_absent = !SvOK(value) && self->signature->options[index].may_be_absent;
  self->arguments[self->signature->required + index] = is_absent ? ABSENT : value;
}

static void take_option(pTHX_ call *self, SV *key, SV *value) {
  const pl_signature *signature = self->signature;
  if (!SvPOK(key)) pl_refuse(aTHX_ key, signature->name, "the name of an option");
  STRLEN length;
  const char *name = SvPV_nomg_const(key, length);
  if (strlen(name) != length) pl_refuse(aTHX_ key, signature->name, "the name of an option");
  for (int option = 0; option < MAX_OPTIONS && signature->options[option].name; option++) {
    if (strNE(name, signature->options[option].name)) continue;
    set_option(aTHX_ self, option, value);
    if (strEQ(name, "dtype")) self->has_dtype = SvOK(value);
    return;
  }
  if (signature->into && strEQ(name, "out")) {
    self->destination = SvOK(value) ? value : NULL;
  } else if (signature->traits & CREATES && strEQ(name, "requires_grad")) {
    self->requires_grad = SvTRUE(value);
  } else if (signature->traits & DRAWS && strEQ(name, "generator")) {
    self->generator = SvOK(value) ? value : NULL;
  } else {
    pl_fail(aTHX_ signature->name, "unknown option \"%" SVf32 "\"", SVfARG(key));
  }
}

// Most need no new scalar.
static SV *default_of(pTHX_ NV value) {
  if (isnan(value)) return &PL_sv_undef;
  return value == 0 || value == 1 ? boolSV(value == 1) : sv_2mortal(newSVnv(value));
}

static SSize_t take_unlabelled(pTHX_ call *self, SSize_t ax) {
  for (int i = 0; i < 2; i++) {
    self->arguments[self->count++] = ST(i);
    self->arguments[self->count++] = &PL_sv_undef;
  }
  return 2;
}

// Returns how many values they took.
static SSize_t take_required(pTHX_ call *self, SSize_t ax, SSize_t items) {
  const pl_signature *signature = self->signature;
  if (signature->traits & PAIRS_AXES && items >= 2 && SvROK(ST(1))) return take_unlabelled(aTHX_ self, ax);
  bool gathers = signature->traits & (GATHERS_LIST | GATHERS_ALL);
  SSize_t fixed = signature->required - gathers, end = fixed;
  if (items < fixed) pl_fail(aTHX_ signature->name, "takes %d by position, but has %" IVdf, signature->required, items);
  for (; self->count < fixed; self->count++) self->arguments[self->count] = ST(self->count);
  if (!gathers) return fixed;

  while (end < items && (signature->traits & GATHERS_ALL || !pl_is_name(aTHX_ ST(end)))) end++;
  // Sizes end at the first reference, since operands may follow them, as in layer_norm([4], $weight).
  if (signature->traits & IS_METHOD && signature->unnamed && end > fixed + 1) {
    SSize_t first_operand = fixed + 1;
    while (!pl_array(aTHX_ ST(fixed)) && first_operand < end && !SvROK(ST(first_operand)) && SvOK(ST(first_operand))) {
      first_operand++;
    }
    end = first_operand;
  }
  bool is_whole = signature->traits & GATHERS_LIST && end == fixed + 1;
  self->arguments[self->count++] =
      is_whole ? ST(fixed) : sv_2mortal(newRV_noinc((SV *)av_make(end - fixed, &ST(fixed))));
  return end;
}

static void take_arguments(pTHX_ call *self, SSize_t ax, SSize_t items) {
  const pl_signature *signature = self->signature;
  fetch_arguments(aTHX_ ax, items);
  SSize_t i = take_required(aTHX_ self, ax, items);
  for (int option = 0; option < MAX_OPTIONS && signature->options[option].name; option++, self->count++) {
    if (i < items && option < signature->unnamed && !pl_is_name(aTHX_ ST(i))) {
      set_option(aTHX_ self, option, ST(i++));
    } else {
      set_option(aTHX_ self, option, default_of(aTHX_ signature->options[option].default_value));
    }
  }
  if (i < items && !signature->options[0].name && !signature->into && !(signature->traits & DRAWS)) {
    pl_fail(aTHX_ signature->name, "takes %d by position and no options, but has %" IVdf, signature->required, items);
  }
  if ((items - i) % 2) {
    if (i == items - 1 && pl_is_name(aTHX_ ST(i))) pl_refuse(aTHX_ ST(i), signature->name, "name => value");
    pl_fail(aTHX_ signature->name, "takes up to %d by position and then name => value pairs, but has %" IVdf " in all",
            signature->required + signature->unnamed, (IV)items);
  }
  for (; i < items; i += 2) take_option(aTHX_ self, ST(i), ST(i + 1));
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

static void leave_generator(pTHX_ void *unused PERL_UNUSED_DECL) { tensor_generator_leave(); }

// Until the XSUB's scope ends, which it also does if that croaks.
static void enter_generator(pTHX_ const call *self) {
  const char *name = self->signature->name;
  if (tensor_generator_enter(pl_to_object(aTHX_ self->generator, name, "a Tenuto::Generator"))) pl_raise_as(aTHX_ name);
  SAVEDESTRUCTOR_X(leave_generator, NULL);
}

// Calls the wrapper in place of the XSUB whose arguments start at `ax`, and leaves that XSUB's results there.
static void finish(pTHX_ const call *self, CV *cv, SSize_t ax) {
  SV *written = self->destination ? sv_mortalcopy_flags(self->destination, SV_NOSTEAL) : NULL;
  SV *given_back = self->signature->traits & GIVES_BACK ? sv_mortalcopy_flags(self->arguments[0], SV_NOSTEAL) : written;
  if (self->generator) enter_generator(aTHX_ self);
  SV **sp = PL_stack_base + ax - 1;
  PUSHMARK(SP);
  EXTEND(SP, self->count + 1);
  if (written) PUSHs(written);
  for (int i = 0; i < self->count; i++) PUSHs(self->arguments[i]);
  PUTBACK;
  (written ? self->signature->into : self->signature->call)(aTHX_ cv);
  if (self->requires_grad) ST(0) = as_leaf(aTHX_ self, ST(0));
  if (given_back) ST(0) = given_back;
  // Where one value is wanted of several it is the first, such as topk's values.
  if (given_back || (PL_stack_sp > &ST(0) && GIMME_V == G_SCALAR)) XSRETURN(1);
}

static void finish_for_assignment(pTHX_ const call *self, CV *cv, SSize_t ax) {
  bool is_indexed = self->signature->traits & GATHERS_ALL;
  if (!is_indexed) finish(aTHX_ self, cv, ax);
  ST(0) = is_indexed ? pl_selection(aTHX_ self->arguments[0], self->arguments[1]) : pl_selection(aTHX_ ST(0), NULL);
  XSRETURN(1);
}

void pl_call_function(pTHX_ CV *cv) {
  dXSARGS;
  call self = {.signature = XSANY.any_ptr};
  take_arguments(aTHX_ & self, ax, items);
  bool is_assigned_to = self.signature->traits & IS_ASSIGNABLE && pl_is_assigned_to(aTHX);
  (is_assigned_to ? finish_for_assignment : finish)(aTHX_ & self, cv, ax);
}

void pl_call_in_place(pTHX_ CV *cv) {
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

void pl_call_operator(pTHX_ CV *cv) {
  dXSARGS;
  call self = {.signature = XSANY.any_ptr};
  take_operands(aTHX_ & self, ax, items);
  finish(aTHX_ & self, cv, ax);
}

void pl_call_assignment(pTHX_ CV *cv) {
  dXSARGS;
  call self = {.signature = XSANY.any_ptr};
  take_operands(aTHX_ & self, ax, items);
  // A plain number is a value, as Perl's are. Its variable is set here, since ++ and -- ignore what is returned.
  SV *variable = self.arguments[0];
  const tensor_t *left = pl_handle(aTHX_ variable);
  self.destination = left && tensor_is_number(left) ? NULL : variable;
  finish(aTHX_ & self, cv, ax);
  if (!self.destination) sv_setsv(variable, ST(0));
}
