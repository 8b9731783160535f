// Instance norm is group norm with a group for each channel. Its running statistics are the means over the batch of
// those that batch norm would keep for each sample alone.
#include <inttypes.h>

#include "core/dispatch/pointwise.h"
#include "core/ops/nn/spatial.h"
#include "core/quant/quantized.h"

static tn_tensor *for_each_sample(tn_tensor *vector, int64_t samples) {
  return vector == &tn_absent ? vector : tn_tile(tn_widened(vector), TN_LIST(samples));
}

static tn_tensor *with_update(tn_tensor *x, tn_tensor *const *vectors, const tn_instance_norm_options *options) {
  static const char *const names[] = {"running mean", "running variance", "weight", "bias"};
  const tn_shape shape = tn_shape_of(&x->layout);
  const int64_t samples = shape.sizes[0], channels = shape.sizes[1];
  tn_tensor *tiled[4];
  for (int i = 0; i < 4; i++) {
    if (tn_check_per_channel(names[i], vectors[i], channels) != TENSOR_OK) return NULL;
    if (i < 2 && tn_check_writable(vectors[i]) != TENSOR_OK) return NULL;
    tiled[i] = for_each_sample(i < 2 ? tn_temporary(tn_tensor_detach(vectors[i])) : vectors[i], samples);
  }
  tn_tensor *y = tn_batch_norm(tn_reshape(x, TN_LIST(1, samples * channels, -1)), tiled[0], tiled[1], tiled[2],
                               tiled[3], true, options->momentum, options->eps);
  y = tn_reshape(y, tn_sizes(&shape));
  for (int i = 0; y && i < 2; i++) {
    if (!(tiled[i] = tn_mean(tn_reshape(tiled[i], TN_LIST(samples, channels)), TN_LIST(0), false))) return NULL;
  }
  for (int i = 0; y && i < 2; i++) {
    if (tn_copy_into(tn_temporary(tn_tensor_detach(vectors[i])), tiled[i]) != TENSOR_OK) return NULL;
  }
  return y;
}

static tn_tensor *normalised(tn_tensor *x, tn_tensor *const *vectors, const tn_instance_norm_options *options) {
  const bool has_running = vectors[0] != &tn_absent;
  if (has_running != (vectors[1] != &tn_absent) || (!has_running && !options->use_input_stats)) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "it needs both running statistics, or with use_input_stats neither");
  }
  if (!options->use_input_stats) {
    return tn_batch_norm(x, vectors[0], vectors[1], vectors[2], vectors[3], false, options->momentum, options->eps);
  }
  if (x->layout.count && x->layout.count == tn_size(x, 0) * tn_size(x, 1)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the input %s has one value for each channel, and its statistics need more",
                        tn_describe(x).text);
  }
  if (has_running && x->layout.count) return with_update(x, vectors, options);
  return tn_group_norm(x, tn_larger(tn_size(x, 1), 1), vectors[2], vectors[3], options->eps);
}

tn_tensor *tn_instance_norm_compose(const tn_call *call) {
  const tn_instance_norm_options *options = call->options;
  const int64_t count = options->spatial_rank;
  tn_tensor *x = tn_expanded(call->inputs[0]);
  if (!x) return NULL;
  if (count != TENSOR_NO_BOUND && (count < 1 || count > TENSOR_MAX_RANK - 2)) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "there cannot be %" PRId64 " spatial axes", count);
  }
  if (count == TENSOR_NO_BOUND && x->layout.rank < 3) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the input %s needs a batch, channels and a spatial axis",
                        tn_describe(x).text);
  }
  tn_tensor *batch = count == TENSOR_NO_BOUND ? x : tn_batched(x, (int)count);
  return batch ? tn_batched_like(normalised(batch, call->inputs + 1, options), x) : NULL;
}
