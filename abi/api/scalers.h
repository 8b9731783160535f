/* ---- Gradient scalers ---- */

/** A scaler for training in float16: it multiplies a loss by a scale, so that small gradients do not vanish. The scale
 * is multiplied by `backoff_factor` after an overflow, and by `growth_factor` after `growth_interval` updates with
 * none. PyTorch has 65536, 2, 0.5 and 2000. None of its functions waits for a GPU, and a graph may hold all but
 * tensor_scaler_set_state. It belongs to no scope. Since version 2. */
tensor_scaler_t *tensor_scaler_create(double init_scale, double growth_factor, double backoff_factor,
                                      int64_t growth_interval);

/** Frees a scaler's handle. NULL is ignored. Since version 2. */
tensor_status tensor_scaler_release(tensor_scaler_t *scaler);

/** The loss times the scale, from which to start the backward pass. Since version 2. */
tensor_t *tensor_scaler_scale(tensor_scaler_t *scaler, const tensor_t *loss);

/** Divides the gradients of an optimizer's parameters by the scale, as clipping needs, unless that has been done since
 * the last step, update or tensor_optimizer_zero_grad. Returns a bool: whether one of them is not finite.
 * Since version 2. */
tensor_t *tensor_scaler_unscale(tensor_scaler_t *scaler, tensor_optimizer_t *optimizer);

/** Does that, and then the optimizer's step, which skips itself if a gradient is not finite. Since version 2. */
tensor_status tensor_scaler_step(tensor_scaler_t *scaler, tensor_optimizer_t *optimizer);

/** Moves the scale, once all the optimizers have stepped. Since version 2. */
tensor_status tensor_scaler_update(tensor_scaler_t *scaler);

/** Makes it part of an optimizer's checkpoints and state dict, as unscaling also does. Call it before you load one.
 * Since version 2. */
tensor_status tensor_scaler_attach(tensor_scaler_t *scaler, tensor_optimizer_t *optimizer);

/** Six float64: the scale, growth_factor, backoff_factor, growth_interval, the updates since the scale changed, and 1
 * if a gradient has overflowed since the last. Since version 2. */
tensor_t *tensor_scaler_state(const tensor_scaler_t *scaler);

/** Goes on from such a state. Since version 2. */
tensor_status tensor_scaler_set_state(tensor_scaler_t *scaler, const tensor_t *state);
