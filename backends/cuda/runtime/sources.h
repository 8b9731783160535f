// The text that kernels are made of, and a string to put it together in.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_SOURCES_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_SOURCES_H

#include "core/kernels/backend.h"
#include "core/table/ids.h"

// A definition may be given twice, and is empty for a function of core/scalar.
typedef struct {
  const char *name;
  int operand_count;
  const char *definition;
} tn_function_source;

// Generated. The pieces of core/scalar, with dialect.cuh. Those without a name go into every kernel.
extern const tn_function_source tn_scalar_sources[];
extern const int tn_scalar_source_count;

// Generated, from the files of kernels/ and the operation table.
extern const char tn_loops_source[], tn_map_source[], tn_reduce_source[], tn_scan_source[], tn_search_source[],
    tn_gather_source[], tn_random_source[];
extern const char *const tn_type_names[TN_DTYPE_COUNT], *const tn_suffixes[TN_DTYPE_COUNT];
extern const tn_function_source tn_op_sources[TN_ELEMENTWISE_COUNT][TN_DTYPE_COUNT];
extern const tn_function_source tn_cast_sources[TN_DTYPE_COUNT][TN_DTYPE_COUNT];

// Bytes on the heap. All zeros is empty, and the owner frees `data`.
typedef struct {
  char *data;
  size_t length;
  bool has_failed;  // for want of memory, after which nothing more is added
} tn_string;

void tn_print(tn_string *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Begins a kernel whose Index has 32 bits or 64.
void tn_print_prelude(tn_string *text, bool has_wide_index);

// Puts before a kernel as much of core/scalar as it uses. Reading all of that would take longer than the rest.
void tn_prepend_scalar_functions(tn_string *text);

// Defines a cast, under the name `alias`.
void tn_print_cast(tn_string *text, const char *alias, tn_dtype from, tn_dtype to);

// Defines the reduction's name, the types Input, Working and Output, and the casts to_working and to_output.
void tn_print_reduction(tn_string *text, tn_reduction reduction, tn_dtype input, tn_dtype working, tn_dtype output);

// Defines the type Input of an ordering dtype, and key_of for it.
void tn_print_ordering(tn_string *text, tn_dtype input);

uint64_t tn_hash(const void *bytes, size_t count);

#endif
