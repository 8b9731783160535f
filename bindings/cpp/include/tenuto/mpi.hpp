// The processes that mpirun started together. Without it there is one rank. Every rank has to make the same calls in
// the same order, or they throw on all.
#ifndef TENUTO_MPI_HPP
#define TENUTO_MPI_HPP

#include <tenuto/optim.hpp>
#include <tenuto/tape.hpp>

namespace tenuto::mpi {

/** This process's number, from 0. */
inline int32_t rank() { return detail::checked(tensor_mpi_rank()); }

inline int32_t size() { return detail::checked(tensor_mpi_size()); }

/** Waits until every rank has called it. */
inline void barrier() { detail::check(tensor_mpi_barrier()); }

/** A copy of the root's x. */
inline Tensor broadcast(const Tensor &x, int32_t root = 0) {
  return Tensor::adopt(tensor_mpi_broadcast(x.handle(), root));
}

/** Each element's "sum", "mean", "prod", "max" or "min" over the ranks. */
inline Tensor all_reduce(const Tensor &x, const Text &reduction = "sum") {
  return Tensor::adopt(tensor_mpi_all_reduce(x.handle(), reduction.c_str()));
}

/** Every rank's x, stacked along a new first axis. */
inline Tensor all_gather(const Tensor &x) { return Tensor::adopt(tensor_mpi_all_gather(x.handle())); }

/** Overwrites each tensor with the root's. */
inline void broadcast_parameters(const std::vector<Tensor> &parameters, int32_t root = 0) {
  detail::check(tensor_mpi_broadcast_parameters(detail::handles(parameters).data(), detail::length(parameters), root));
}

/** Replaces each parameter's gradient with its mean over the ranks. */
inline void average_gradients(const std::vector<Tensor> &parameters) {
  detail::check(tensor_mpi_average_gradients(detail::handles(parameters).data(), detail::length(parameters)));
}

/** As tape.backward and then average_gradients, but the gradients travel while the pass still runs. */
inline void backward(const Tape &tape, const Tensor &loss, const std::vector<Tensor> &parameters) {
  detail::check(tensor_mpi_backward(tape.handle(), loss.handle(), detail::handles(parameters).data(),
                                    detail::length(parameters)));
}

/** Has each rank keep the state of only its share of the parameters. Every rank then has to save each checkpoint. */
inline void shard_optimizer(const optim::Optimizer &optimizer) {
  detail::check(tensor_mpi_shard_optimizer(optimizer.handle()));
}

}  // namespace tenuto::mpi

#endif
