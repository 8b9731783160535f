/* ---- Random numbers ---- */

/** The state of the process's random numbers, as two int64 on the CPU: the seed, and how far the sequence has come. */
tensor_t *tensor_get_rng_state(void);

/** Goes on from such a state. */
tensor_status tensor_set_rng_state(const tensor_t *state);

/** A sequence of random numbers of its own, for every device, which the system seeds. It belongs to no scope, and any
 * thread may use it at any time. Since version 2. */
tensor_generator_t *tensor_generator_create(void);

/** A new handle to the process's sequence, which tensor_manual_seed starts. Since version 2. */
tensor_generator_t *tensor_generator_default(void);

/** Frees a generator's handle. NULL is ignored. Since version 2. */
tensor_status tensor_generator_release(tensor_generator_t *generator);

/** Starts it afresh. One seed gives the same numbers in any generator. Since version 2. */
tensor_status tensor_generator_seed(tensor_generator_t *generator, uint64_t seed);

/** Its state, in the form of tensor_get_rng_state. Since version 2. */
tensor_t *tensor_generator_state(const tensor_generator_t *generator);

/** Goes on from such a state. Since version 2. */
tensor_status tensor_generator_set_state(tensor_generator_t *generator, const tensor_t *state);

/** Has every random operation on this thread draw from it, until tensor_generator_leave. Such pairs nest. A graph keeps
 * a generator that is entered while it is built, and otherwise draws from the one that each run finds.
 * Since version 2. */
tensor_status tensor_generator_enter(tensor_generator_t *generator);

/** Goes back to the generator that this thread used before it entered the last. Since version 2. */
tensor_status tensor_generator_leave(void);

/** The factor for initial weights that suits a nonlinearity: "linear", a convolution such as "conv2d", "sigmoid",
 * "tanh", "relu", "selu", or "leaky_relu" with that slope. -1 is a failure. Since version 2. */
double tensor_init_calculate_gain(const char *nonlinearity, double slope);
