// Converts Perl's values to the ABI's arguments.
#include "bindings/perl/native/native.h"

AV *pl_array(pTHX_ SV *value) {
  bool is_array = SvROK(value) && SvTYPE(SvRV(value)) == SVt_PVAV && !SvOBJECT(SvRV(value));
  return is_array ? (AV *)pl_held(aTHX_ SvRV(value)) : NULL;
}

SV *pl_element(pTHX_ AV *array, SSize_t place) {
  SV **element = av_fetch(array, place, false);
  return element ? pl_fetched(aTHX_ element[0]) : &PL_sv_undef;
}

tensor_t *pl_to_tensor(pTHX_ SV *value, const char *function) {
  value = pl_fetched(aTHX_ value);
  tensor_t *handle = pl_handle(aTHX_ value);
  if (!handle) pl_refuse(aTHX_ value, function, "a tensor");
  return handle;
}

static tensor_t *scalar_of(pl_number number) {
  switch (number.kind) {
    case NUMBER_INTEGER: return tensor_scalar_i64(number.value.integer);
    case NUMBER_NATURAL: return tensor_scalar_u64(number.value.natural);
    case NUMBER_REAL: return tensor_scalar_f64(number.value.parts[0]);
    default: return tensor_scalar_complex(number.value.parts[0], number.value.parts[1]);
  }
}

tensor_t *pl_to_operand(pTHX_ SV *value, const char *function) {
  pl_tape(aTHX);  // whatever takes an operand may have to be recorded
  value = pl_fetched(aTHX_ value);
  tensor_t *handle = pl_handle(aTHX_ value);
  return handle ? handle : pl_temporary(aTHX_ scalar_of(pl_to_number(aTHX_ value, function, "a tensor or a number")));
}

static pl_number to_whole_number(pTHX_ SV *value, const char *function) {
  value = pl_fetched(aTHX_ value);
  if (SvROK(value)) pl_held(aTHX_ value);
  pl_number number = pl_to_number(aTHX_ value, function, "an integer");
  if (number.kind == NUMBER_REAL && number.value.parts[0] == 0) return (pl_number){.kind = NUMBER_INTEGER};
  if (number.kind >= NUMBER_REAL) pl_refuse(aTHX_ value, function, "an integer of at most 64 bits");
  return number;
}

int64_t pl_to_int64(pTHX_ SV *value, const char *function) {
  pl_number number = to_whole_number(aTHX_ value, function);
  if (number.kind == NUMBER_NATURAL) pl_fail(aTHX_ function, "%" UVuf " does not fit int64", (UV)number.value.natural);
  return number.value.integer;
}

int32_t pl_to_int32(pTHX_ SV *value, const char *function) {
  int64_t integer = pl_to_int64(aTHX_ value, function);
  if (integer != (int32_t)integer) pl_fail(aTHX_ function, "%" IVdf " does not fit int32", (IV)integer);
  return (int32_t)integer;
}

uint64_t pl_to_seed(pTHX_ SV *value, const char *function) {
  return to_whole_number(aTHX_ value, function).value.natural;
}

int64_t pl_to_bound(pTHX_ SV *value, const char *function) {
  value = pl_fetched(aTHX_ value);
  if (!SvOK(value)) return TENSOR_NO_BOUND;
  pl_number bound = to_whole_number(aTHX_ value, function);
  if (bound.kind == NUMBER_NATURAL) return INT64_MAX;
  return bound.value.integer == TENSOR_NO_BOUND ? -INT64_MAX : bound.value.integer;
}

static int32_t to_named(pTHX_ SV *value, const char *function, int32_t (*from_name)(const char *), int32_t if_undef) {
  value = pl_fetched(aTHX_ value);
  if (!SvOK(value)) return if_undef;
  int32_t constant = from_name(pl_to_text(aTHX_ value, function));
  if (constant < 0) pl_raise_as(aTHX_ function);
  return constant;
}

tensor_dtype_t pl_to_dtype(pTHX_ SV *value, const char *function) {
  return to_named(aTHX_ value, function, tensor_dtype_from_name, TENSOR_DEFAULT_DTYPE);
}

tensor_device_t pl_to_device(pTHX_ SV *value, const char *function) {
  return to_named(aTHX_ value, function, tensor_device_from_name, TENSOR_CPU);
}

static int32_t length_within(pTHX_ AV *array, IV limit, const char *function, const char *items) {
  IV length = av_top_index(array) + 1;
  if (length < 0 || length > limit) {
    pl_fail(aTHX_ function, "%" IVdf " %s are more than the limit of %" IVdf, length, items, limit);
  }
  return (int32_t)length;
}

void pl_to_integers(pTHX_ SV *value, const char *function, pl_integers *list) {
  value = pl_fetched(aTHX_ value);
  AV *array = pl_array(aTHX_ value);
  list->length = array ? length_within(aTHX_ array, TENSOR_MAX_RANK, function, "axes") : 1;
  for (int32_t place = 0; place < list->length; place++) {
    SV *item = array ? pl_element(aTHX_ array, place) : value;
    list->items[place] = pl_to_int64(aTHX_ item, function);
  }
}

void pl_to_axes(pTHX_ SV *value, const char *function, pl_integers *list) {
  value = pl_fetched(aTHX_ value);
  list->length = TENSOR_ALL_AXES;
  if (SvOK(value)) pl_to_integers(aTHX_ value, function, list);
}

static bool is_word(SV *value, const char *word) {
  return SvPOK(value) && SvCUR(value) == strlen(word) && memEQ(SvPVX(value), word, SvCUR(value));
}

static void to_range(pTHX_ AV *range, const char *function, int64_t *item) {
  length_within(aTHX_ range, 3, function, "parts of a range");
  item[0] = TENSOR_INDEX_RANGE;
  item[1] = pl_to_bound(aTHX_ pl_element(aTHX_ range, 0), function);
  item[2] = pl_to_bound(aTHX_ pl_element(aTHX_ range, 1), function);
  SV *step = pl_element(aTHX_ range, 2);
  item[3] = SvOK(step) ? pl_to_int64(aTHX_ step, function) : 1;
}

static void to_index_item(pTHX_ SV *value, const char *function, int64_t *item) {
  AV *range = pl_array(aTHX_ value);
  Zero(item, 4, int64_t);
  if (range) {
    to_range(aTHX_ range, function, item);
  } else if (is_word(value, "...")) {
    item[0] = TENSOR_INDEX_ELLIPSIS;
  } else if (is_word(value, "new")) {
    item[0] = TENSOR_INDEX_NEW_AXIS;
  } else {
    item[0] = TENSOR_INDEX_AT;
    item[1] = pl_to_int64(aTHX_ value, function);
  }
}

void pl_to_index(pTHX_ SV *value, const char *function, pl_index *index) {
  value = pl_fetched(aTHX_ value);
  AV *items = pl_array(aTHX_ value);
  if (!items) pl_refuse(aTHX_ value, function, "an array of indices");
  index->count = length_within(aTHX_ items, C_ARRAY_LENGTH(index->items), function, "indices");
  for (int32_t place = 0; place < index->count; place++) {
    to_index_item(aTHX_ pl_element(aTHX_ items, place), function, index->items[place]);
  }
}
