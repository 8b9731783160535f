#ifndef TENUTO_CORE_OPS_RANDOM_RANDOM_H
#define TENUTO_CORE_OPS_RANDOM_RANDOM_H

#include "core/dispatch/op.h"

// Where the process's sequence of random numbers is. The system seeds it, and again in the child of a fork, unless
// the program has.
typedef struct {
  uint64_t seed, counter;
} tn_random_state;

tn_random_state tn_get_random_state(void);
void tn_set_random_state(tn_random_state state);

// Gives the state, and moves the sequence on by that many counts.
tn_random_state tn_take_counts(uint64_t counts);

// The same for a checkpoint's state. Ranks that were not seeded go on drawing different numbers, though all load one
// file.
void tn_resume_random_state(tn_random_state state);

// The state as a temporary vector of two int64 on the CPU, and back.
tn_tensor *tn_random_state_tensor(void);
tensor_status tn_read_random_state(tn_tensor *tensor, tn_random_state *state);

// The same as tn_take_counts, for a fused kernel that draws: it takes this temporary as an input, so that each run of a
// graph gives it new numbers.
tn_tensor *tn_reserve_counts(uint64_t counts);

// While a graph is built, these become steps of it, as tn_random_state_tensor does.
void tn_seed(uint64_t seed);
tensor_status tn_go_on_from(tn_tensor *state);

// Fills the output from the sequence, and says in `draw` where that was. A graph takes its numbers when it runs.
tensor_status tn_draw_next(tn_draw *draw, const tn_tensor *output);

#endif
