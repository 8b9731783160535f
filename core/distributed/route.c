#include "core/distributed/route.h"

// Where a rank's values lie.
enum { ON_HOST, ON_OTHER_GPU, ON_JOBS_GPU };

static bool has_tried_gpus;
static const tn_gpu_transport *gpus;  // or NULL if the ranks could not join with it
static tensor_device_t jobs_gpu;

// Gives whether any rank has.
static tensor_status share_failure(const tn_job *job, bool *has_failed) {
  int64_t count = *has_failed;
  TN_TRY(job->transport->sum(&count, 1, TN_I64));
  *has_failed = count;
  return TENSOR_OK;
}

// It is no error if they cannot: a rank may lack the library, or two may share a GPU.
static tensor_status join_gpus(const tn_job *job, tensor_device_t device) {
  has_tried_gpus = true;
  char id[TN_GPU_JOB_ID_BYTES] = {0};
  const tn_gpu_transport *found = tn_plugin_symbol("libtenuto_cuda.so", "tenuto_gpu_transport");
  bool has_failed = !found || found->prepare(device, job->rank ? NULL : id) != TENSOR_OK;
  TN_TRY(share_failure(job, &has_failed));
  if (has_failed || !found) return TENSOR_OK;
  TN_TRY(job->transport->broadcast(id, sizeof id, 0));
  has_failed = found->join(id, job->rank, job->size) != TENSOR_OK;
  TN_TRY(share_failure(job, &has_failed));
  if (!has_failed) gpus = found, jobs_gpu = device;
  return TENSOR_OK;
}

tn_tensor *tn_room_for(const tn_tensor *values, tensor_device_t device) {
  tn_layout layout;
  tn_layout_row_major_like(&layout, &values->layout);
  return tn_tensor_new(&layout, values->dtype, device);
}

tensor_status tn_agree_on_route(const tn_job *job, const tn_tensor *values, tn_proposal proposal, tn_route *route) {
  const tensor_device_t device = values ? tn_device(values) : TENSOR_CPU;
  *route = (tn_route){job->transport, .device = TENSOR_CPU};
  proposal.hint = device == TENSOR_CPU ? ON_HOST : !has_tried_gpus || device == jobs_gpu ? ON_JOBS_GPU : ON_OTHER_GPU;
  TN_TRY(tn_job_agree(values ? TENSOR_OK : tn_failure(), &proposal));
  if (proposal.greatest_hint == ON_HOST) return TENSOR_OK;
  if (proposal.least_hint == ON_JOBS_GPU && !has_tried_gpus) TN_TRY(join_gpus(job, device));
  if (proposal.least_hint == ON_JOBS_GPU && gpus)
    return *route = (tn_route){&gpus->transport, .device = device}, TENSOR_OK;
  route->has_detour = true;
  bool has_room = device == TENSOR_CPU || (route->room = tn_room_for(values, TENSOR_CPU));
  return tn_job_agree(has_room ? TENSOR_OK : tn_failure(), &proposal);
}
