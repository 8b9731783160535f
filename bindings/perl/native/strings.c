// Perl's strings: text, and elements packed as bytes.
#include "bindings/perl/native/native.h"

// ---- Text ----

const char *pl_to_utf8(pTHX_ SV *value, const char *function, size_t *bytes) {
  value = pl_fetched(aTHX_ value);
  if (!SvOK(value) || SvROK(value)) pl_refuse(aTHX_ value, function, "text");
  SV *copy = sv_newmortal();
  sv_copypv_nomg(copy, value);
  *bytes = sv_utf8_upgrade(copy);
  return SvPVX(copy);
}

const char *pl_to_text(pTHX_ SV *value, const char *function) {
  value = pl_fetched(aTHX_ value);
  if (!SvOK(value)) return NULL;
  size_t bytes;
  const char *text = pl_to_utf8(aTHX_ value, function, &bytes);
  if (strlen(text) != bytes) pl_fail(aTHX_ function, "text cannot hold a NUL");
  return text;
}

const char *pl_to_path(pTHX_ SV *value, const char *function) {
  value = pl_fetched(aTHX_ value);
  if (!SvOK(value) || (SvROK(value) && (!SvAMAGIC(value) || pl_handle(aTHX_ value)))) {
    pl_refuse(aTHX_ value, function, "a path");
  }
  SV *copy = sv_newmortal();
  sv_copypv_nomg(copy, value);
  if (strlen(SvPVX(copy)) != SvCUR(copy)) pl_fail(aTHX_ function, "a path cannot hold a NUL");
  return SvPVX(copy);
}

// is_number($value): whether it was made as a number or a truth value, and not as a string.
XS_INTERNAL(is_number) {
  dXSARGS;
  if (items != 1) croak_xs_usage(cv, "value");
  SV *value = pl_fetched(aTHX_ ST(0));
  ST(0) = boolSV(pl_is_boolean(aTHX_ value) || (SvNIOK(value) && !SvPOK(value)));
  XSRETURN(1);
}

SV *pl_from_text(pTHX_ const char *text) {
  if (!text) pl_raise(aTHX);
  SV *value = sv_2mortal(newSVpv(text, 0));
  sv_utf8_decode(value);
  return value;
}

SV *pl_from_device(pTHX_ tensor_device_t device) {
  char name[32];
  return pl_from_text(aTHX_ device < 0 || tensor_device_name(device, name, sizeof name) < 0 ? NULL : name);
}

XS_INTERNAL(to_string) {
  dXSARGS;
  if (items != 1) pl_fail(aTHX_ "to_string", "takes no arguments");
  const tensor_t *tensor = pl_to_tensor(aTHX_ ST(0), "to_string");
  SV *text = sv_2mortal(newSV(256));
  int64_t length;
  while ((length = tensor_format(tensor, SvPVX(text), SvLEN(text))) >= (int64_t)SvLEN(text)) {
    SvGROW(text, (size_t)length + 1);
  }
  ST(0) = pl_from_text(aTHX_ length < 0 ? NULL : SvPVX(text));
  XSRETURN(1);
}

// ---- Packed elements ----

const char *pl_to_bytes(pTHX_ SV *value, const char *function, size_t *length) {
  value = pl_fetched(aTHX_ value);
  if (!SvOK(value) || SvROK(value)) pl_refuse(aTHX_ value, function, "a packed string");
  if (SvUTF8(value)) {
    value = sv_mortalcopy_flags(value, SV_NOSTEAL);
    if (!sv_utf8_downgrade(value, true)) pl_fail(aTHX_ function, "the string has characters that are not bytes");
  }
  return SvPV_nomg_const(value, *length);
}

XS_INTERNAL(from_packed) {
  dXSARGS;
  PERL_UNUSED_VAR(items);
  pl_integers shape;
  pl_to_integers(aTHX_ ST(1), "from_packed", &shape);
  tensor_dtype_t dtype = SvOK(ST(2)) ? pl_to_dtype(aTHX_ ST(2), "from_packed") : TENSOR_F32;
  tensor_device_t device = pl_to_device(aTHX_ ST(3), "from_packed");
  size_t length;
  const char *bytes = pl_to_bytes(aTHX_ ST(0), "from_packed", &length);
  tensor_t *handle = tensor_from_buffer(dtype, bytes, length, shape.items, shape.length, dtype, device);
  if (!handle) pl_raise_as(aTHX_ "from_packed");
  ST(0) = pl_from_handle(aTHX_ handle);
  XSRETURN(1);
}

XS_INTERNAL(to_packed) {
  dXSARGS;
  if (items != 1) pl_fail(aTHX_ "to_packed", "takes no arguments");
  const tensor_t *tensor = pl_to_tensor(aTHX_ ST(0), "to_packed");
  tensor_dtype_t dtype = tensor_dtype(tensor);
  size_t length = (size_t)(tensor_count(tensor) / tensor_dtype_block_length(dtype)) * (size_t)tensor_dtype_bytes(dtype);
  char *bytes = pl_allocate(aTHX_(double) length, "to_packed");
  bytes[length] = '\0';
  ST(0) = sv_newmortal();
  sv_usepvn_flags(ST(0), bytes, length, SV_HAS_TRAILING_NUL);
  if (tensor_read(tensor, SvPVX(ST(0)), length) != TENSOR_OK) pl_raise_as(aTHX_ "to_packed");
  XSRETURN(1);
}

XS_INTERNAL(write_packed) {
  dXSARGS;
  if (items != 2) pl_fail(aTHX_ "write_packed", "takes one argument");
  SV *packed = pl_held(aTHX_ ST(1));
  tensor_t *tensor = pl_to_tensor(aTHX_ ST(0), "write_packed");
  size_t length;
  const char *bytes = pl_to_bytes(aTHX_ packed, "write_packed", &length);
  pl_tape(aTHX);
  if (tensor_write(tensor, bytes, length) != TENSOR_OK) pl_raise_as(aTHX_ "write_packed");
  XSRETURN_EMPTY;
}

void pl_define_strings(pTHX) {
  static const pl_signature unpacking = {
      .name = "from_packed",
      .call = from_packed,
      .required = 2,
      .options = {{"dtype", NO_DEFAULT, false}, {"device", NO_DEFAULT, false}},
      .traits = CREATES,
  };
  pl_define(aTHX_ & unpacking, 1);
  newXS("Tenuto::Native::is_number", is_number, __FILE__);
  newXS(TENSOR_CLASS "::to_packed", to_packed, __FILE__);
  newXS(TENSOR_CLASS "::write_packed", write_packed, __FILE__);
  newXS(TENSOR_CLASS "::to_string", to_string, __FILE__);
}
