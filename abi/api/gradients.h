/* ---- Gradients ---- */

/** 1 if gradients flow to it or through it, else 0. */
int32_t tensor_requires_grad(const tensor_t *t);

/** 1 if it is a leaf or requires no gradient, and 0 if it comes from tensors that do. */
int32_t tensor_is_leaf(const tensor_t *t);

/** Makes a floating-point tensor a leaf, in which backward passes collect a gradient, or stops that. */
tensor_status tensor_set_requires_grad(tensor_t *t, bool requires_grad);

/** A leaf's gradient, or that which another tensor has kept, or tensor_none() if it has none. */
tensor_t *tensor_grad(const tensor_t *t);

/** Gives a leaf a gradient of its own shape, dtype and device. tensor_none() clears it. */
tensor_status tensor_set_grad(tensor_t *t, const tensor_t *grad);

/** Clears a leaf's gradient. */
tensor_status tensor_clear_grad(tensor_t *t);

/** Has a tensor that is no leaf keep its gradient as a leaf does. Since version 2. */
tensor_status tensor_retain_grad(tensor_t *t);

/** A tensor of the same memory, through which no gradient flows. */
tensor_t *tensor_detach(const tensor_t *t);

/** Starts recording on this thread. Tapes nest, and the innermost decides. What is recorded belongs to the tensors, so
 * it outlasts the tape and serves any thread. */
tape_t *tape_open(void);

/** Closes a tape of this thread. */
tensor_status tape_close(tape_t *tape);

/** Stops recording until a matching tape_resume. Views that are made meanwhile are detached. */
tensor_status tape_pause(tape_t *tape);

/** Undoes one tape_pause. */
tensor_status tape_resume(tape_t *tape);

/** 1 if this thread has a tape open and the innermost is not paused, else 0. */
int32_t tape_is_recording(void);

/** Adds the gradient of a loss of one element to each leaf that it depends on, and frees the values that were saved
 * for that. If memory runs out, no gradient changes, but some of those values may be gone. */
tensor_status tape_backward(tape_t *tape, const tensor_t *loss);

/** The same for any output, given its own gradient, or tensor_none() for 1. `flags` is 0, TAPE_KEEP or TAPE_RECORD. */
tensor_status tape_backward_with(tape_t *tape, const tensor_t *output, const tensor_t *upstream, uint32_t flags);

/** The same for several outputs in one pass. NULL for `upstreams` stands for a tensor_none() each. */
tensor_status tape_backward_many(tape_t *tape, const tensor_t *const *outputs, const tensor_t *const *upstreams,
                                 int32_t output_count, uint32_t flags);

/** Fills `grads` with a new handle for the gradient of each input, or with NULL if it fails, and changes no leaf. An
 * input is any tensor that requires a gradient. Only what lies between them and the outputs runs. One that went into no
 * output is an error, or with TAPE_ALLOW_UNUSED gets tensor_none(). */
tensor_status tape_grad(tape_t *tape, const tensor_t *const *outputs, const tensor_t *const *upstreams,
                        int32_t output_count, const tensor_t *const *inputs, int32_t input_count, uint32_t flags,
                        tensor_t **grads);

/** The Jacobian of a real output: for each input, a tensor with the output's axes and then the input's. It takes a pass
 * for each element of the output, changes no leaf, and frees no saved value. Returns how many results there are, and
 * does nothing more unless there is room for all. `flags` may have TAPE_RECORD, and TAPE_ALLOW_UNUSED for zeros where
 * the output does not depend on an input. Since version 2. */
int64_t tape_jacobian(tape_t *tape, const tensor_t *output, const tensor_t *const *inputs, int32_t input_count,
                      uint32_t flags, tensor_t **results, int64_t capacity);

/** The same for the second derivatives of an output of one element: a result for each pair of inputs, row by row, with
 * the axes of the first and then those of the second. Since version 2. */
int64_t tape_hessian(tape_t *tape, const tensor_t *output, const tensor_t *const *inputs, int32_t input_count,
                     uint32_t flags, tensor_t **results, int64_t capacity);

/** The Jacobian times one tangent for each input: how fast the output changes as the inputs move that way. It takes two
 * passes, and has the flags of tape_jacobian. Since version 2. */
tensor_t *tape_jvp(tape_t *tape, const tensor_t *output, const tensor_t *const *inputs, int32_t input_count,
                   const tensor_t *const *tangents, int32_t tangent_count, uint32_t flags);

/** The gradients of an operation of your own. It runs on the thread of the pass, with no lock held, and may call any
 * function. The innermost tape is paused meanwhile, unless the pass is recorded, and has to be left as it was found.
 * It runs in a scope of its own, which owns the handles that it is given and those that it makes.
 * `output_grads`, which are its own to change, has zeros for an output that was not used, and tensor_none() for one of
 * integers or bools. It sets `input_grads` wherever `needed` is true, to handles that are live when it returns; one
 * that it leaves as tensor_none() means zeros. A gradient is summed over broadcast axes, and cast, to fit its input.
 * To fail, it returns a status, and the thread's last error gives the message. */
typedef tensor_status (*tape_backward_function)(void *context, const tensor_t *const *saved,
                                                const tensor_t *const *output_grads, const bool *needed,
                                                const tensor_t **input_grads);

/** Records an operation of your own, whose outputs you have computed, best with the tape paused. Fills `results` with
 * a new tensor of each output's memory, whose gradient goes through `backward`, or with NULL if it fails. Nothing is
 * recorded unless this thread is recording and an input requires a gradient. An input or a saved value may be
 * tensor_none(). Saved values are checked for writes, and have their history in a recorded pass. `context` must not
 * hold a result, which would hold it in turn: save the output instead.
 * Once nothing can call `backward` any more, which may be at once, `release`, unless it is NULL, is called with
 * `context`, on whichever thread that happens. If tape_record fails, it is not called. `flags` is 0 or
 * TAPE_THIS_THREAD, with which a pass on another thread fails, and a release there is skipped. */
tensor_status tape_record(const char *name, const tensor_t *const *inputs, int32_t input_count,
                          const tensor_t *const *outputs, int32_t output_count, const tensor_t *const *saved,
                          int32_t saved_count, tape_backward_function backward, void (*release)(void *context),
                          void *context, uint32_t flags, tensor_t **results);

/** Has each pass call `function` once it has the whole gradient of the tensor as it is now, after earlier hooks. It is
 * called as for an operation of one input, one output and nothing saved. A gradient that it gives takes the place of
 * the one that it got, and has its shape, dtype and device; tensor_none() leaves that. The hook stays until it is
 * removed, or the tensor and all that came of it have gone. Then, or if this fails, `release`, unless it is NULL, is
 * called with `context`. `flags` is as for tape_record. The handle belongs to no scope. Since version 2. */
tensor_hook_t *tensor_register_hook(const tensor_t *t, tape_backward_function function, void (*release)(void *context),
                                    void *context, uint32_t flags);

/** Removes a hook. To remove it again does nothing. Since version 2. */
tensor_status tensor_hook_remove(tensor_hook_t *hook);

/** Frees a hook's handle, and leaves the hook where it is. NULL is ignored. Since version 2. */
tensor_status tensor_hook_release(tensor_hook_t *hook);
