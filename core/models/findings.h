// What a load has found wrong with a model. It goes on past what is only unsupported, so that one error lists it all.
#ifndef TENUTO_CORE_MODELS_FINDINGS_H
#define TENUTO_CORE_MODELS_FINDINGS_H

#include <stdbool.h>

#include "core/base/error.h"

// All zeros is a clean record.
typedef struct {
  tensor_status status;   // of the first fault, whose error is set
  char unsupported[480];  // each with "; " before it
  int unlisted;           // how many more there was no room for
} tn_findings;

static inline bool tn_is_sound(const tn_findings *self) { return self->status == TENSOR_OK; }
static inline bool tn_is_usable(const tn_findings *self) { return tn_is_sound(self) && !self->unsupported[0]; }

// Keeps the status of a call. Returns whether that succeeded.
bool tn_note(tn_findings *self, tensor_status status);

// A fault of the file's contents. Only the first is kept.
void tn_note_fault(tn_findings *self, const char *format, ...) __attribute__((format(printf, 2, 3)));

void tn_note_unsupported(tn_findings *self, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Adds what a part of the load has found apart.
void tn_note_all(tn_findings *self, const tn_findings *part);

// The fault if there was one, or else the error that lists what is unsupported.
tensor_status tn_verdict(const tn_findings *self);

#endif
