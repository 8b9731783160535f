// Chooses the arguments that are not handles.
#include <math.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/interop/dlpack_format.h"
#include "tests/hardening/arguments.h"
#include "tests/support/tiny_model.h"

// ---- Numbers ----

// Powers of two and their neighbours.
static int64_t extreme(int bits) {
  int power = choose(2) ? bits - 1 - choose(8) : choose(bits);
  uint64_t value = (1ULL << power) + (uint64_t)ONE_OF(int, 0, -1, 1);
  return (int64_t)(choose(3) == 2 ? -value : value);
}

static int tame_integer(void) { return ONE_OF(int, 1, 0, 2, 1, 0, -1, 1, 2, 0, 3, 4, -2); }

int32_t any_int32(void) { return is_wild() ? (int32_t)extreme(32) : tame_integer(); }

int64_t any_int64(void) { return is_wild() ? extreme(choose(4) ? 64 : 32) : tame_integer(); }

double any_double(void) {
  if (!is_wild()) return ONE_OF(double, 0.5, 1, 0, 0.1, 2);
  return ONE_OF(double, NAN, INFINITY, -INFINITY, -1, -0.0, 1e308, -1e308, 5e-324, 0x1p63, -0x1p63, 0x1p64, 0x1p31);
}

tensor_dtype_t any_dtype(void) {
  if (is_wild()) return choose(2) ? (int32_t)extreme(32) : choose(TENSOR_C128 + 3) - 1;
  if (choose(2) == 0) return TENSOR_F32;
  return choose(2) ? TENSOR_BOOL + choose(TENSOR_C128 - TENSOR_BOOL + 1)
                   : ONE_OF(int, TENSOR_I64, TENSOR_I64, TENSOR_BOOL, TENSOR_DEFAULT_DTYPE, TENSOR_Q8_0, TENSOR_Q4_0);
}

tensor_device_t any_device(void) { return is_wild() ? any_int32() : TENSOR_CPU; }

// ---- Arrays ----

int32_t any_length(void) {
  if (!is_wild()) return ONE_OF(int, 1, 1, 2, 1, 2, 0, 3, 4);
  return ONE_OF(int, -1, -2, INT32_MIN, INT32_MAX, 1 << 29, 5, 6, 8, 31, 32, 33, 64, 65, 66);
}

int32_t any_room(void) { return is_wild() ? any_length() : TENSOR_MAX_RANK; }

size_t any_bytes(void) {
  if (is_wild()) return (size_t)extreme(64);
  size_t count = now->last_operand ? (size_t)tensor_count(now->last_operand) : (size_t)ONE_OF(int, 1, 2, 4, 34);
  return count * (size_t)ONE_OF(int, 4, 4, 1, 8, 2, 16);
}

typedef struct argument_block {
  struct argument_block *earlier;
  alignas(16) char items[];
} block;

static void *new_array(size_t bytes) {
  block *added = calloc(1, sizeof *added + bytes);
  if (!added) abort();
  added->earlier = now->blocks;
  now->blocks = added;
  return added->items;
}

void free_arguments(void) {
  for (block *each; (each = now->blocks);) {
    now->blocks = each->earlier;
    free(each);
  }
}

void *any_array(int64_t length, size_t item_bytes) {
  if (length > LONGEST_ARRAY || (is_wild() && choose(4) == 3)) return NULL;
  return new_array(length < 0 ? 0 : (size_t)length * item_bytes);
}

int64_t *any_shape(void) {
  int64_t *sizes = any_array(TENSOR_MAX_RANK, sizeof *sizes);
  for (int axis = 0; sizes && axis < 4; axis++) sizes[axis] = any_int64();
  return sizes;
}

// ---- Text ----

static char *copy_of(const char *text, size_t bytes) { return memcpy(new_array(bytes + 1), text, bytes); }

static char *wild_text(void) {
  if (choose(3) == 0) return NULL;
  size_t bytes = (size_t)ONE_OF(int, 0, 1, 2, 3, 32, 33, 300, 5000);
  const char *pattern = ONE_OF(const char *, "ij", "ii", "%n", "\xff\x80", "\"\\", "..", "->", ",,");
  char *text = new_array(bytes + 1);
  for (size_t i = 0; i < bytes; i++) text[i] = pattern[i % 2];
  return text;
}

static char *one_word_of(const char *words) {
  int count = 1;
  for (const char *next = words; *next; next++) count += *next == '|';
  for (int skipped = choose(count); skipped; skipped--) words += strcspn(words, "|") + 1;
  return copy_of(words, strcspn(words, "|"));
}

char *any_text(const char *words) { return is_wild() ? wild_text() : one_word_of(words); }

char *any_labels(void) {
  if (is_wild()) return wild_text();
  const char *letters = ONE_OF(const char *, "abcdefghijklmnopqrstuvwxyzABCDEF", "bacdefghijklmnopqrstuvwxyzABCDEF",
                               "bcdefghijklmnopqrstuvwxyzABCDEFG", "aabcdefghijklmnopqrstuvwxyzABCDE");
  int32_t rank = tensor_rank(now->last_operand);
  return copy_of(letters, rank < 0 ? 0 : (size_t)rank);
}

// Even a wild one is within the folder.
char *any_path(void) {
  const char *name = any_text("a.safetensors|a.safetensors|a.gguf|a.npy|a.npz|a.json|missing/a.gguf");
  if (!name) return NULL;
  size_t bytes = strlen(running->folder) + strlen(name) + sizeof "/_";
  char *path = new_array(bytes);
  snprintf(path, bytes, "%s/_%s", running->folder, name);
  return path;
}

static char *written(const char *name, void (*write)(const char *folder)) {
  size_t bytes = strlen(running->folder) + strlen(name) + sizeof "/";
  char *path = new_array(bytes);
  snprintf(path, bytes, "%s/%s", running->folder, name);
  write(path);
  return path;
}

char *model_folder(void) { return written("model", write_tiny_model); }
char *language_model_folder(void) { return written("language", write_tiny_language_model); }

char *any_source(void) {
  return choose(4) < 3 ? (strstr(now->function->name, "language") ? language_model_folder : model_folder)()
                       : any_path();
}

// ---- Lent memory ----

void *any_data(void) {
  enum { REACH = 16 * (MOST_ELEMENTS + 1) };
  static alignas(16) char memory[2 * REACH];
  return is_wild() ? ONE_OF(char *, NULL, memory + REACH + 1) : memory + REACH;
}

void *any_context(void) { return running; }

// The library reads this part only while it imports it.
static tn_dl_tensor any_description(void) {
  tn_dl_tensor described = {
      any_data(), {is_wild() ? any_int32() : TN_DL_CPU, 0}, any_length(), {TN_DL_FLOAT, 32, 1}, .shape = any_shape()};
  if (is_wild()) described.dtype = (tn_dl_dtype){choose(8), ONE_OF(int, 8, 16, 64, 128, 0), ONE_OF(int, 1, 1, 0, 2)};
  if (choose(2)) described.strides = any_shape();
  if (is_wild()) described.byte_offset = ONE_OF(uint64_t, 1, 8, 1ULL << 63, UINT64_MAX);
  return described;
}

static void delete_versioned(tn_dl_versioned *self) { any_release(self); }

static void delete_legacy(tn_dl_legacy *self) { any_release(self); }

tn_dl_versioned *any_versioned_dlpack(void) {
  static tn_dl_versioned managed = {.deleter = delete_versioned};
  managed.major = is_wild() ? (uint32_t)any_int32() : TN_DL_MAJOR;
  managed.flags = (uint64_t)any_int64();
  managed.tensor = any_description();
  return is_wild() ? NULL : &managed;
}

tn_dl_legacy *any_legacy_dlpack(void) {
  static tn_dl_legacy managed = {.deleter = delete_legacy};
  managed.tensor = any_description();
  return is_wild() ? NULL : &managed;
}
