// Activation checkpointing. While a function runs for the first time, its entries are recorded as usual but save no
// values. The first backward step that needs one runs the function again, and each entry then takes its values from
// its twin: the one that the second run recorded in its place.
//
// So the second run has to see what the first saw. Its draws are given the same counters. A tensor from outside that
// has changed since is an error, unless the function itself changed it: then the second run gets a copy of what it was.
#ifndef TENUTO_CORE_TAPE_RECOMPUTATION_H
#define TENUTO_CORE_TAPE_RECOMPUTATION_H

#include "core/tape/entry.h"
#include "core/tape/observers.h"

// The caller's function. Its context is released once the second run is over or nothing can ask for one.
typedef struct {
  tensor_status (*run)(void *context, bool is_again);
  tensor_status (*check)(const void *context);  // whether this thread may run it
  void (*release)(void *context);
  void *context;
} tn_repeatable;

// Makes the first run. It takes over the context, even if it fails.
tensor_status tn_run_checkpointed(tn_repeatable function, tn_tensors inputs);

// Whether this thread is in a second run.
bool tn_is_recomputing(void);

// ---- For the tape ----

// For a new entry that is about to save values, which it does only if it gets no recomputation here.
tensor_status tn_enlist_entry(tn_entry *entry);

// What stands in a saved value's `version` where the value is dropped.
uint64_t tn_fingerprint(const tn_tensor *value);

// These three are for an entry that has a recomputation. The twin lives as long as the entry, and is NULL, with the
// error set, if the second run fails.
tensor_status tn_check_recomputable(const tn_entry *entry);
tn_entry *tn_twin_of(const tn_entry *entry);
void tn_recomputation_release(struct tn_recomputation *recomputation);

// ---- While tn_is_observed ----

// The tensor to use for one that a caller passed in, or NULL with the error set.
tn_tensor *tn_recomputation_operand(tn_tensor *tensor);
tensor_status tn_recomputation_result(const tn_tensor *tensor);

// Where a generator was. In a graph that is not known until a run, and a tensor stands for it.
typedef struct {
  uint64_t seed, counter;
  tn_tensor *state;
} tn_noted_draw;

// The first gives false unless this thread is in a second run, and zeros for a draw that the first run did not make.
bool tn_repeat_draw(tn_noted_draw *draw);
void tn_note_draw(tn_noted_draw draw);

#endif
