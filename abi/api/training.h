/* ---- Training ---- */

/** Scales the gradients of these leaves so that together they have a norm of at most `max_norm`, and returns the norm
 * that they had. `norm_type` is above 0, and may be INFINITY. */
tensor_t *tensor_clip_grad_norm(const tensor_t *const *tensors, int32_t tensor_count, double max_norm,
                                double norm_type);

/** Holds each element of their gradients between -clip_value and clip_value. */
tensor_status tensor_clip_grad_value(const tensor_t *const *tensors, int32_t tensor_count, double clip_value);

/** An optimizer of the kind "sgd", "adam", "adamw", "rmsprop" or "lbfgs", with PyTorch's settings and no parameters
 * yet, or of the kind "custom", whose step you write. It
 * belongs to no scope. Any thread may use it, but while one does, another gets TENSOR_ERROR_BUSY. */
tensor_optimizer_t *tensor_optimizer_create(const char *kind);

/** Frees an optimizer's handle. NULL is ignored. */
tensor_status tensor_optimizer_release(tensor_optimizer_t *optimizer);

/** Gives it a group of parameters, which are real leaves that it does not have yet, and returns the group's number,
 * from 0. The group starts with the settings of TENSOR_ALL_GROUPS. */
int32_t tensor_optimizer_add_group(tensor_optimizer_t *optimizer, const tensor_t *const *tensors, int32_t tensor_count);

/** Changes a setting, such as "lr", of one group, or with TENSOR_ALL_GROUPS of all and of those to come. A switch is 0
 * or 1. */
tensor_status tensor_optimizer_set(tensor_optimizer_t *optimizer, int32_t group, const char *name, double value);

/** A setting of one group, or with TENSOR_ALL_GROUPS of those to come. "initial_lr" is the rate that the
 * schedules start from. No setting is negative, so -1 is a failure. */
double tensor_optimizer_get(const tensor_optimizer_t *optimizer, int32_t group, const char *name);

/** The name of its setting of that number, from 0, or "" after the last. */
const char *tensor_optimizer_setting_name(const tensor_optimizer_t *optimizer, int32_t number);

/** Updates each parameter that has a gradient. No tape records this, and a graph may hold it. */
tensor_status tensor_optimizer_step(tensor_optimizer_t *optimizer);

/** Clears the gradient of each parameter. */
tensor_status tensor_optimizer_zero_grad(tensor_optimizer_t *optimizer);

/** Gives each parameter that has a gradient a new one of zeros. Since version 2. */
tensor_status tensor_optimizer_set_grads_to_zeros(tensor_optimizer_t *optimizer);

/** How many groups it has. Since version 2. */
int32_t tensor_optimizer_group_count(const tensor_optimizer_t *optimizer);

/** The parameters of a group, or of TENSOR_ALL_GROUPS, in which order they are numbered from 0. Since version 2. */
int64_t tensor_optimizer_parameters(const tensor_optimizer_t *optimizer, int32_t group, tensor_t **results,
                                    int64_t capacity);

/** A setting, such as "lr", as a plain number. A graph may hold this, and reads it in each run. Since version 2. */
tensor_t *tensor_optimizer_number(const tensor_optimizer_t *optimizer, int32_t group, const char *name);

/** Keeps a tensor or a plain number under a name, for one parameter or for TENSOR_ALL_PARAMETERS. Checkpoints and state
 * dicts hold it, and load a tensor in place. `kept` is optional, and without it the name is dropped. Since version 2.
 */
tensor_status tensor_optimizer_set_state(tensor_optimizer_t *optimizer, int32_t parameter, const char *name,
                                         const tensor_t *kept);

/** What is kept under a name, or tensor_none(). The library's own steps have PyTorch's names, such as "step" and
 * "exp_avg", and of their state it gives a copy. Since version 2. */
tensor_t *tensor_optimizer_state(const tensor_optimizer_t *optimizer, int32_t parameter, const char *name);

/** The name of that number, from 0, or "" after the last. It lasts as long as the optimizer. Since version 2. */
const char *tensor_optimizer_state_name(const tensor_optimizer_t *optimizer, int32_t parameter, int32_t number);

/** Copies of all that a checkpoint has of an optimizer, as named tensors. Since version 2. */
tensor_file_t *tensor_optimizer_state_dict(const tensor_optimizer_t *optimizer);

/** Restores those or, if it fails, none. Parameters are matched in their order. Since version 2. */
tensor_status tensor_optimizer_load_state_dict(tensor_optimizer_t *optimizer, const char *const *source_names,
                                               const tensor_t *const *sources, int32_t source_count);

/** Begins or goes on with a step of "lbfgs", given the loss at the parameters as they are, with their gradients set.
 * Returns 1 if it has moved them and wants to be called again, and 0 once the step is over. A failure to use the loss
 * cancels the step. Since version 2. */
int32_t tensor_lbfgs_continue(tensor_optimizer_t *optimizer, const tensor_t *loss);

/** Ends the step that is under way, if any, at the last point that it accepted. Since version 2. */
tensor_status tensor_lbfgs_cancel(tensor_optimizer_t *optimizer);

/** Schedules an optimizer's learning rates to be multiplied by `gamma` once in every `step_size` epochs. Like the next
 * two, it sets the rates for epoch 0, and returns the schedule's number, from 0. Several schedules apply in turn,
 * but a cosine that has ended, or any that has come down to 0, gives way to a new one. */
int32_t tensor_schedule_step(tensor_optimizer_t *optimizer, int64_t step_size, double gamma);

/** Schedules them to fall along half a cosine, to `eta_min` at epoch `t_max`. */
int32_t tensor_schedule_cosine(tensor_optimizer_t *optimizer, int64_t t_max, double eta_min);

/** Schedules a factor that goes in a line from `start_factor` to `end_factor` at epoch `total_iters`, as a warm-up
 * does, and stays there. */
int32_t tensor_schedule_linear(tensor_optimizer_t *optimizer, double start_factor, double end_factor,
                               int64_t total_iters);

/** Schedules the rates to rise from max_lr / div_factor to `max_lr` in the first `pct_start` of `total_steps` epochs,
 * and then to fall to their start over `final_div_factor`, where they stay. `max_lr` is a number, or has one for each
 * group. The momentum, or beta1, falls from `max_momentum` to `base_momentum` and comes back, unless both are 0.
 * `anneal_strategy` is one of cos, linear. With `three_phase` the rates come back to their start as fast as they rose.
 * Since version 2. */
int32_t tensor_schedule_one_cycle(tensor_optimizer_t *optimizer, const tensor_t *max_lr, int64_t total_steps,
                                  double pct_start, const char *anneal_strategy, double base_momentum,
                                  double max_momentum, double div_factor, double final_div_factor, bool three_phase);

/** Schedules them to be multiplied by `factor` once a metric has not improved on its best by `threshold` for more than
 * `patience` epochs, and then left for `cooldown` epochs. They stay at or above `min_lr`, which is a number or has one
 * for each group, and a change of `eps` or less is left out. `mode` is one of min, max. `threshold_mode` is one of rel,
 * abs. Since version 2. */
int32_t tensor_schedule_plateau(tensor_optimizer_t *optimizer, const char *mode, double factor, int64_t patience,
                                double threshold, const char *threshold_mode, int64_t cooldown, const tensor_t *min_lr,
                                double eps);

/** Takes such a schedule to its next epoch, given the metric of the last. TENSOR_ALL_SCHEDULES leaves it for this.
 * Since version 2. */
tensor_status tensor_schedule_report(tensor_optimizer_t *optimizer, int32_t schedule, double metric);

/** Adds a schedule whose rates you work out, and give to tensor_schedule_set_rate in each epoch. Its epoch is kept in
 * checkpoints as any other's is. Since version 2. */
int32_t tensor_schedule_custom(tensor_optimizer_t *optimizer);

/** Makes a custom schedule give a group this learning rate. It leaves the initial rate alone, and does nothing in an
 * epoch in which the schedule does not apply. Since version 2. */
tensor_status tensor_schedule_set_rate(tensor_optimizer_t *optimizer, int32_t schedule, int32_t group, double lr);

/** Makes a custom schedule multiply the rate of a group, or of TENSOR_ALL_GROUPS, by a factor, in turn with any other
 * schedules. Since version 2. */
tensor_status tensor_schedule_set_factor(tensor_optimizer_t *optimizer, int32_t schedule, int32_t group, double factor);

/** Makes a schedule apply only from epoch `first`, which it takes for its 0, up to but excluding `end`, which may be
 * INT64_MAX. So one schedule can follow another. */
tensor_status tensor_schedule_limit(tensor_optimizer_t *optimizer, int32_t schedule, int64_t first, int64_t end);

/** Takes one schedule, or TENSOR_ALL_SCHEDULES, to its next epoch, and sets the learning rates. */
tensor_status tensor_schedule_advance(tensor_optimizer_t *optimizer, int32_t schedule);

/** How often a schedule has advanced. */
int64_t tensor_schedule_epoch(const tensor_optimizer_t *optimizer, int32_t schedule);

/** Float64 numbers: its kind, its epoch, whether it has given way to another, and then a custom one's factors, or a
 * plateau's best metric, bad epochs and remaining cooldown. Since version 2. */
tensor_t *tensor_schedule_state(const tensor_optimizer_t *optimizer, int32_t schedule);

/** Goes on from such a state, and sets the learning rates. Since version 2. */
tensor_status tensor_schedule_set_state(tensor_optimizer_t *optimizer, int32_t schedule, const tensor_t *state);

/** Copies each source to the tensor of its name, unrecorded, casting and moving it. The two lists have to have the same
 * names and shapes, in any order. If it fails, no tensor changes. */
tensor_status tensor_load_state(const char *const *names, tensor_t *const *tensors, int32_t tensor_count,
                                const char *const *source_names, const tensor_t *const *sources, int32_t source_count);

/** Says that another tensor has taken this one's place, as when a model moves to a device. An optimizer or a graph that
 * holds it already then fails to run, and a compiled function calls its body again. */
tensor_status tensor_mark_replaced(tensor_t *t);

/** Writes one safetensors file with a model's named tensors, its optimizers with their schedules, the random state and
 * some named counters. Any of the lists may be empty. If it fails, an earlier file of that name stays. */
tensor_status tensor_checkpoint_save(const char *path, const char *const *names, const tensor_t *const *tensors,
                                     int32_t tensor_count, tensor_optimizer_t *const *optimizers,
                                     int32_t optimizer_count, const char *const *counter_names, const int64_t *counters,
                                     int32_t counter_count);

/** Restores all of those or, if it fails, none. The tensors, which are written in place and unrecorded, have to be
 * just the file's, by name, shape and dtype. The optimizers need the groups and schedules of the saved ones. A
 * parameter gets the state that was saved for its name, in any order. The file may have more optimizers and counters
 * than are asked for, and is refused if its checksum is wrong. Format 1 has neither names for state nor a checksum. */
tensor_status tensor_checkpoint_load(const char *path, const char *const *names, tensor_t *const *tensors,
                                     int32_t tensor_count, tensor_optimizer_t *const *optimizers,
                                     int32_t optimizer_count, const char *const *counter_names, int64_t *counters,
                                     int32_t counter_count);
