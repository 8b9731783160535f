// Entry points for generators, and for what goes with the random operations.
#include "core/ops/random/random.h"

#include "abi/lists.h"
#include "abi/objects.h"
#include "core/dispatch/temporaries.h"
#include "core/ops/nn/init.h"

static void free_generator(const tn_memory *memory) { tn_release(memory->context); }

tensor_generator_t *tensor_generator_create(void) {
  return tn_hand_out_object("generator_create", tn_generator_new(), free_generator);
}

tensor_generator_t *tensor_generator_default(void) {
  return tn_hand_out_object("generator_default", tn_default_generator(), free_generator);
}

tensor_status tensor_generator_release(tensor_generator_t *generator) {
  return tn_release_object("generator_release", generator, free_generator);
}

// These two give a temporary, or NULL with the finished error.
static tn_tensor *generator_of(const tn_lists *lists, const tensor_generator_t *handle) {
  return tn_object_of(lists->operation, handle, free_generator);
}

static tn_tensor *generator_of_process(const tn_lists *lists) {
  return tn_temporary(tn_default_generator()) ?: (tn_blame(lists->operation), NULL);
}

// Ends a call, after some work on its generator if it has one.
#define FINISH(lists, generator, work) closed(&(lists), (generator) ? tn_finish((lists).operation, work) : tn_failure())

static tensor_status closed(tn_lists *lists, tensor_status status) { return tn_lists_close(lists), status; }

tensor_status tensor_generator_seed(tensor_generator_t *generator, uint64_t seed) {
  tn_lists lists = tn_lists_open("generator_seed");
  const tn_tensor *found = generator_of(&lists, generator);
  return FINISH(lists, found, tn_seed(found, seed));
}

tensor_status tensor_generator_enter(tensor_generator_t *generator) {
  tn_lists lists = tn_lists_open("generator_enter");
  tn_tensor *found = generator_of(&lists, generator);
  return FINISH(lists, found, tn_enter_generator(found));
}

tensor_status tensor_generator_leave(void) { return tn_finish("generator_leave", tn_leave_generator()); }

// ---- The state ----

static tensor_t *get_state(tn_lists *lists, const tn_tensor *generator) {
  tensor_t *state = generator ? tn_hand_out(lists->operation, tn_retain(tn_random_state_tensor(generator))) : NULL;
  return tn_lists_close(lists), state;
}

static tensor_status set_state(tn_lists *lists, const tn_tensor *generator, const tensor_t *state) {
  tn_tensor *tensor = generator ? tn_operand(lists->operation, state) : NULL;
  return FINISH(*lists, tensor, tn_go_on_from(generator, tensor));
}

tensor_t *tensor_get_rng_state(void) {
  tn_lists lists = tn_lists_open("get_rng_state");
  return get_state(&lists, generator_of_process(&lists));
}

tensor_t *tensor_generator_state(const tensor_generator_t *generator) {
  tn_lists lists = tn_lists_open("generator_state");
  return get_state(&lists, generator_of(&lists, generator));
}

tensor_status tensor_set_rng_state(const tensor_t *state) {
  tn_lists lists = tn_lists_open("set_rng_state");
  return set_state(&lists, generator_of_process(&lists), state);
}

tensor_status tensor_generator_set_state(tensor_generator_t *generator, const tensor_t *state) {
  tn_lists lists = tn_lists_open("generator_set_state");
  return set_state(&lists, generator_of(&lists, generator), state);
}

double tensor_init_calculate_gain(const char *nonlinearity, double slope) {
  double gain = -1;
  tn_finish("calculate_gain",
            tn_take_text("nonlinearity", nonlinearity) ? tn_gain_for(nonlinearity, slope, &gain) : tn_failure());
  return gain;
}
