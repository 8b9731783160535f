// An elementwise program as the function at the heart of a kernel.
#ifndef TENUTO_BACKENDS_CUDA_MAP_PROGRAM_H
#define TENUTO_BACKENDS_CUDA_MAP_PROGRAM_H

#include "backends/cuda/runtime/launch.h"

// Ends a kernel's description. A constant's value is an argument, so one kernel serves them all.
typedef struct {
  uint16_t length;
  struct {
    uint8_t kind, dtype, operand_dtype, operands[TN_MAX_INPUTS];
    uint16_t op;
  } steps[TN_MAX_INSTRUCTIONS];
} tn_program_description;

void tn_describe_program(const tn_program *program, tn_program_description *self);

// Those that are in use.
static inline size_t tn_description_bytes(const tn_program_description *self) {
  return offsetof(tn_program_description, steps) + self->length * sizeof self->steps[0];
}

// Defines the functions that it calls, unless they are defined already.
void tn_print_callees(tn_string *source, const tn_program_description *self);

// Defines those, Result, CONSTANTS, and Result compute(constants, ...) of one element of each load.
void tn_print_program(tn_string *source, const tn_program_description *self);

// The 2 * CONSTANTS + 1 words that `constants` points to.
void tn_add_constants(tn_words *arguments, const tn_program *program);

#endif
