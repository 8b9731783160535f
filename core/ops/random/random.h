// Sequences of random numbers. A generator is a tensor that nobody else sees, whose memory holds a sequence's state, so
// a graph keeps one as it does any other tensor. Where a function takes a generator, NULL is the one that the thread
// uses when the work is done: the last that it has entered, or else the process's.
#ifndef TENUTO_CORE_OPS_RANDOM_RANDOM_H
#define TENUTO_CORE_OPS_RANDOM_RANDOM_H

#include "core/dispatch/op.h"

// Where a sequence is. The system seeds each at first, and the process's again in the child of a fork, unless the
// program has.
typedef struct {
  uint64_t seed, counter;
} tn_random_state;

// These give a new reference, or NULL with the error set.
tn_tensor *tn_generator_new(void);
tn_tensor *tn_default_generator(void);

// Has this thread draw from a generator until it leaves that. They nest.
tensor_status tn_enter_generator(tn_tensor *generator);
tensor_status tn_leave_generator(void);

// ---- Now, even while a graph is built ----

// Gives the state, and moves the sequence on by that many counts.
tn_random_state tn_take_counts(const tn_tensor *generator, uint64_t counts);
void tn_set_random_state(const tn_tensor *generator, tn_random_state state);

// Sets the process's state from a checkpoint's. Ranks that were not seeded go on drawing different numbers, though all
// load one file.
void tn_resume_random_state(tn_random_state state);

// Of a vector of two int64.
tensor_status tn_read_random_state(tn_tensor *tensor, tn_random_state *state);

// ---- While a graph is built, these become steps of it ----

// The state, as a temporary vector of two int64 on the CPU, and back.
tn_tensor *tn_random_state_tensor(const tn_tensor *generator);
tensor_status tn_go_on_from(const tn_tensor *generator, tn_tensor *state);

tensor_status tn_seed(const tn_tensor *generator, uint64_t seed);

// The same for the process's sequence. A failure is left for the end of the graph to report.
void tn_seed_process(uint64_t seed);

// The same as tn_take_counts, for a kernel that draws: it takes this temporary as an input, so that each run of a graph
// gives it new numbers.
tn_tensor *tn_reserve_counts(uint64_t counts);

// Fills the output with the next numbers, and says in `draw` where those were.
tensor_status tn_draw_next(tn_draw *draw, const tn_tensor *output);

// Puts the sequence back after a failure, unless another thread has drawn since. Returns the status.
tensor_status tn_undraw_unless_ok(tensor_status status, const tn_draw *draw, const tn_tensor *output);

#endif
