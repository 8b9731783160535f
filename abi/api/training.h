/* ---- Training ---- */

/** Scales the gradients of these leaves so that together they have a norm of at most `max_norm`, and returns the norm
 * that they had. `norm_type` is above 0, and may be INFINITY. */
tensor_t *tensor_clip_grad_norm(const tensor_t *const *tensors, int32_t tensor_count, double max_norm,
                                double norm_type);

/** Holds each element of their gradients between -clip_value and clip_value. */
tensor_status tensor_clip_grad_value(const tensor_t *const *tensors, int32_t tensor_count, double clip_value);

/** An optimizer of the kind "sgd", "adam", "adamw" or "rmsprop", with PyTorch's settings and no parameters yet. It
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

/** Adds a schedule whose rates you work out, and give to tensor_schedule_set_rate in each epoch. Its epoch is kept in
 * checkpoints as any other's is. Since version 2. */
int32_t tensor_schedule_custom(tensor_optimizer_t *optimizer);

/** Makes a custom schedule give a group this learning rate. It leaves the initial rate alone, and does nothing in an
 * epoch in which the schedule does not apply. Since version 2. */
tensor_status tensor_schedule_set_rate(tensor_optimizer_t *optimizer, int32_t schedule, int32_t group, double lr);

/** Makes a schedule apply only from epoch `first`, which it takes for its 0, up to but excluding `end`, which may be
 * INT64_MAX. So one schedule can follow another. */
tensor_status tensor_schedule_limit(tensor_optimizer_t *optimizer, int32_t schedule, int64_t first, int64_t end);

/** Takes one schedule, or TENSOR_ALL_SCHEDULES, to its next epoch, and sets the learning rates. */
tensor_status tensor_schedule_advance(tensor_optimizer_t *optimizer, int32_t schedule);

/** How often a schedule has advanced. */
int64_t tensor_schedule_epoch(const tensor_optimizer_t *optimizer, int32_t schedule);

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
