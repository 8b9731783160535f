/* ---- Profiles ---- */

/** Starts to time the operations that any thread asks for, the steps of backward passes, runs of graphs and steps of
 * optimizers. Each waits for its GPU before it returns, so that the time is its own. One profile runs at a time. It
 * belongs to no scope. Since version 2. */
tensor_profile_t *tensor_profile_start(void);

/** Stops it, after which it can be read. To stop it again does nothing. Since version 2. */
tensor_status tensor_profile_stop(tensor_profile_t *profile);

/** How many rows it has: one for each operation and direction, with the most time of its own first. Since version 2. */
int64_t tensor_profile_count(const tensor_profile_t *profile);

/** The name of a row's operation. The text lasts as long as the profile. Since version 2. */
const char *tensor_profile_name(const tensor_profile_t *profile, int64_t row);

enum {
  TENSOR_PROFILE_IS_BACKWARD = 0,
  TENSOR_PROFILE_CALLS = 1,
  TENSOR_PROFILE_NANOSECONDS = 2,
  TENSOR_PROFILE_OWN_NANOSECONDS = 3, /* without those of the calls inside, as in a backward function of your own */
  TENSOR_PROFILE_BYTES = 4            /* of the operands and the results */
};

/** One of those figures of a row, summed over its calls. Since version 2. */
int64_t tensor_profile_figure(const tensor_profile_t *profile, int64_t row, int32_t figure);

/** Prints its rows as a table, as snprintf would, and returns the length of all the text. Since version 2. */
int64_t tensor_profile_format(const tensor_profile_t *profile, char *text, size_t capacity);

/** Saves its first 4,194,304 calls as a trace in JSON, which Perfetto and Chrome open. Since version 2. */
tensor_status tensor_profile_save_trace(const tensor_profile_t *profile, const char *path);

/** Frees a profile's handle, and with the last one stops it. NULL is ignored. Since version 2. */
tensor_status tensor_profile_release(tensor_profile_t *profile);
