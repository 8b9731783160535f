/* ---- Graphs ---- */

/** Starts building a graph on this thread. Until that ends, operations, writes and backward passes are checked and
 * added to the graph, and compute nothing. Their results have no values, and no use outside. A tensor from outside is
 * left as it is: the graph holds it, and each run reads it, writes to it and changes its gradient afresh. */
tensor_status tensor_graph_begin(void);

/** 1 if this thread is building a graph, else 0. */
int32_t tensor_is_building(void);

/** 1 if it was made while a graph was built, and so has no values, else 0. Since version 2. */
int32_t tensor_is_traced(const tensor_t *t);

/** The graph's next input, for which each run is given a tensor of the shape, dtype and device of `like`, or a plain
 * number of its kind. It requires a gradient if `like` does. `like` needs no values. */
tensor_t *tensor_graph_input(const tensor_t *like);

/** Ends the building, even if it fails, and plans the graph that gives these outputs. If a tape was recording at its
 * beginning, their gradient is planned too. The graph belongs to no scope. */
tensor_graph_t *tensor_graph_end(const tensor_t *const *outputs, int32_t output_count);

/** Ends the building with no graph. */
tensor_status tensor_graph_cancel(void);

/** Runs it, fills `outputs` with new handles, and returns how many. Any number of threads may run one graph at once.
 * `threads` holds for this run in place of tensor_num_threads, unless it is 0. If a step fails, as for a position out
 * of range, the writes of those before it stay. */
int32_t tensor_graph_run(const tensor_graph_t *graph, const tensor_t *const *inputs, int32_t input_count,
                         tensor_t **outputs, int32_t capacity, int32_t threads);

/** One of the TENSOR_GRAPH figures. */
int64_t tensor_graph_figure(const tensor_graph_t *graph, int32_t figure);

/** Prints its steps, what each has fused, and its memory, as text or as Graphviz DOT. Like snprintf, it writes what
 * fits and returns the whole length. */
int64_t tensor_graph_format(const tensor_graph_t *graph, bool as_dot, char *text, size_t capacity);

/** Frees a graph's handle. NULL is ignored. */
tensor_status tensor_graph_release(tensor_graph_t *graph);

/** The code of a compiled function. It fills `outputs` with at most `capacity` handles that are live when it returns,
 * and returns how many; or it returns -1, and the thread's last error is the call's. It runs in a scope of its own,
 * while a graph is built. An output may be a plain number, which every call with that graph then gives. */
typedef int32_t (*tensor_body)(void *context, const tensor_t *const *inputs, int32_t input_count, tensor_t **outputs,
                               int32_t capacity);

/** A function that builds a graph of its body for each signature, and keeps the `most_graphs` that it last used, or
 * for 0 sixteen. It belongs to no scope. A call does what the body would do to tensors, gradients and the random state,
 * and builds again once a module that the body ran has changed. The library cannot see the body's own state, such as
 * its context, a global or the time: give each state that matters a `variant` of its own in tensor_call. */
tensor_function_t *tensor_compile(tensor_body body, int32_t most_graphs);

/** Runs the graph for this signature, as tensor_graph_run does, after calling the body with `context` if there is none.
 * A signature is the inputs' shapes, strides, dtypes and devices, what requires a gradient or has one, whether a tape
 * records, and `variant`, which stands for whatever else the body depends on. A plain number's value is no part of it.
 * Any number of threads may call at once. While another graph is built, the body becomes part of that. */
int32_t tensor_call(const tensor_function_t *function, void *context, int64_t variant, const tensor_t *const *inputs,
                    int32_t input_count, tensor_t **outputs, int32_t capacity);

/** A new handle to the graph that it last used. */
tensor_graph_t *tensor_function_graph(const tensor_function_t *function);

/** Frees the graphs of a variant, so that the next call with it builds one again. Since version 2. */
tensor_status tensor_function_forget(const tensor_function_t *function, int64_t variant);

/** Frees a function's handle. NULL is ignored. */
tensor_status tensor_function_release(tensor_function_t *function);

/** Activation checkpointing: calls `body` with the inputs, and fills `outputs` with new handles for its results.
 * Returns their count. None of the values that their gradient needs is kept. The first backward pass that needs one
 * calls `body` again, on its own thread, and that call has to do the same. It draws the same random numbers.
 * The body may use tensors from outside, and they get their gradients, but the pass fails if one has been written to
 * since. The body itself may write only to those of up to 64 KB that require no gradient, such as running statistics,
 * and its second call leaves them as they are. Each call runs in a scope of its own.
 * Once nothing can call `body` any more, which may be at once and is so after a failure, `release`, unless it is NULL,
 * is called with `context`. `flags` is 0 or TAPE_THIS_THREAD, as for tape_record. Since version 2. */
int32_t tape_checkpoint(tensor_body body, void (*release)(void *context), void *context, uint32_t flags,
                        const tensor_t *const *inputs, int32_t input_count, tensor_t **outputs, int32_t capacity);
