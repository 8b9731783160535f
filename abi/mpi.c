// Entry points for the ranks of an MPI job. A rank whose arguments are wrong still takes part, to tell the others.
#include "abi/gradients.h"
#include "abi/optimizers.h"
#include "core/dispatch/temporaries.h"
#include "core/distributed/collectives.h"
#include "core/distributed/gradients.h"
#include "core/distributed/job.h"

static tn_job job_for(const char *operation) {
  tn_job job;
  return tn_finish(operation, tn_find_job(&job)) == TENSOR_OK ? job : (tn_job){-1, -1, NULL};
}

int32_t tensor_mpi_rank(void) { return job_for("mpi_rank").rank; }

int32_t tensor_mpi_size(void) { return job_for("mpi_size").size; }

tensor_status tensor_mpi_barrier(void) { return tn_finish("mpi_barrier", tn_agree_on(TENSOR_OK, "a barrier")); }

// `is_valid` is whether the arguments were, and so whether a failure still has to get its name.
static tensor_t *hand_out(const char *operation, size_t watermark, bool is_valid, tn_tensor *result) {
  tensor_t *handle = is_valid ? tn_hand_out(operation, tn_retain(result)) : NULL;
  tn_temporaries_release(watermark);
  return handle;
}

tensor_t *tensor_mpi_broadcast(const tensor_t *x, int32_t root) {
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *operand = tn_operand("mpi_broadcast", x);
  return hand_out("mpi_broadcast", watermark, operand, tn_broadcast_from(operand, root));
}

tensor_t *tensor_mpi_all_reduce(const tensor_t *x, const char *reduction) {
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *operand = tn_operand("mpi_all_reduce", x);
  int choice = TN_ALL_SUM;
  bool is_known = operand && tn_take_choice("reduction", reduction, TN_ALL_REDUCTIONS, TN_ALL_SUM, &choice);
  return hand_out("mpi_all_reduce", watermark, operand,
                  tn_all_reduce(is_known ? operand : NULL, (tn_all_reduction)choice));
}

tensor_t *tensor_mpi_all_gather(const tensor_t *x) {
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *operand = tn_operand("mpi_all_gather", x);
  return hand_out("mpi_all_gather", watermark, operand, tn_all_gather(operand));
}

// Its length is negative after a failure.
static tn_tensors parameters_of(tn_lists *lists, const tensor_t *const *handles, int32_t count) {
  tn_tensors parameters;
  return tn_hold_tensors(lists, "parameters", handles, count, false, &parameters) == TENSOR_OK ? parameters
                                                                                               : (tn_tensors){NULL, -1};
}

static tensor_status finish(tn_lists *lists, tn_tensors parameters, tensor_status status) {
  tn_lists_close(lists);
  return parameters.length < 0 ? status : tn_finish(lists->operation, status);
}

tensor_status tensor_mpi_broadcast_parameters(const tensor_t *const *tensors, int32_t tensor_count, int32_t root) {
  tn_lists lists = tn_lists_open("mpi_broadcast_parameters");
  tn_tensors parameters = parameters_of(&lists, tensors, tensor_count);
  return finish(&lists, parameters, tn_broadcast_parameters(parameters, root));
}

tensor_status tensor_mpi_average_gradients(const tensor_t *const *tensors, int32_t tensor_count) {
  tn_lists lists = tn_lists_open("mpi_average_gradients");
  tn_tensors parameters = parameters_of(&lists, tensors, tensor_count);
  return finish(&lists, parameters, tn_average_gradients(parameters, NULL));
}

tensor_status tensor_mpi_backward(tape_t *tape, const tensor_t *loss, const tensor_t *const *tensors,
                                  int32_t tensor_count) {
  tn_lists lists = tn_lists_open("mpi_backward");
  tn_tensor *output = tn_open_tape(lists.operation, tape) ? tn_operand(lists.operation, loss) : NULL, *upstream = NULL;
  tn_tensors parameters = output ? parameters_of(&lists, tensors, tensor_count) : (tn_tensors){NULL, -1};
  return finish(&lists, parameters,
                tn_average_gradients(parameters, &(tn_pass_request){{&output, 1}, .upstreams = &upstream}));
}

tensor_status tensor_mpi_shard_optimizer(tensor_optimizer_t *optimizer) {
  tn_optimizer_use self = tn_use_optimizer("mpi_shard_optimizer", optimizer);
  return TN_FINISH(self, tn_shard_optimizer(self.optimizer));
}
