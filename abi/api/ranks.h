/* ---- Ranks ----
 *
 * The processes that mpirun started together; without a launcher there is one. Under a launcher whose MPI is not known,
 * each call fails until TENUTO_MPI_LIBRARY names it. Every rank has to make the same calls in the same order. If they
 * do not, or one rank's arguments are wrong, the call fails on all. No tape records them, and a graph may hold all but
 * the barrier. */

/** This process's number, from 0. */
int32_t tensor_mpi_rank(void);

/** How many ranks there are. */
int32_t tensor_mpi_size(void);

/** Waits until every rank has called it. */
tensor_status tensor_mpi_barrier(void);

/** A copy of the root's x. The other ranks' x only gives the shape, dtype and device. */
tensor_t *tensor_mpi_broadcast(const tensor_t *x, int32_t root);

/** Each element's "sum", "mean", "prod", "max" or "min" over the ranks. NULL is the sum. */
tensor_t *tensor_mpi_all_reduce(const tensor_t *x, const char *reduction);

/** Every rank's x, stacked along a new first axis. */
tensor_t *tensor_mpi_all_gather(const tensor_t *x);

/** Overwrites each tensor with the root's. */
tensor_status tensor_mpi_broadcast_parameters(const tensor_t *const *tensors, int32_t tensor_count, int32_t root);

/** Replaces each parameter's gradient with its mean over the ranks. A missing gradient counts as zeros, unless it is
 * missing on every rank, and then it stays so. The first call for a list of parameters fails if their values differ
 * among the ranks. */
tensor_status tensor_mpi_average_gradients(const tensor_t *const *tensors, int32_t tensor_count);

/** As tape_backward and then tensor_mpi_average_gradients, but the gradients travel while the pass still runs. List the
 * parameters in the order in which the model uses them. Since version 2. */
tensor_status tensor_mpi_backward(tape_t *tape, const tensor_t *loss, const tensor_t *const *tensors,
                                  int32_t tensor_count);

/** Has each rank keep the state of only its share of the parameters. Every rank then has to take each step, save each
 * checkpoint and ask for each state dict. Rank 0 writes the checkpoint, which any number of ranks can load. Since
 * version 2. */
tensor_status tensor_mpi_shard_optimizer(tensor_optimizer_t *optimizer);
