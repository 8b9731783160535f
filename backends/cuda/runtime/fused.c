#include "core/kernels/fused.h"

#include "backends/cuda/runtime/primitives.h"

// Each line has a tn_fused_id and its driver.
#define EACH_KERNEL(F)                                      \
  F(TN_FUSED_EXPAND, tn_cuda_blocks)                        \
  F(TN_FUSED_UPDATE, tn_cuda_update)                        \
  F(TN_FUSED_POWER_SUM, tn_cuda_clip)                       \
  F(TN_FUSED_CLIP, tn_cuda_clip)                            \
  F(TN_FUSED_SORT, tn_cuda_sorted_values)                   \
  F(TN_FUSED_COMPRESS, tn_cuda_compress)                    \
  F(TN_FUSED_ADD_ROWS, tn_cuda_add_rows)                    \
  F(TN_FUSED_QUANTIZED_PRODUCT, tn_cuda_blocks)             \
  F(TN_FUSED_SOFTMAX, tn_cuda_softmax)                      \
  F(TN_FUSED_SOFTMAX_GRADIENT, tn_cuda_softmax)             \
  F(TN_FUSED_NORM, tn_cuda_norm)                            \
  F(TN_FUSED_NORM_GRADIENTS, tn_cuda_norm_gradients)        \
  F(TN_FUSED_CROSS_ENTROPY, tn_cuda_cross_entropy)          \
  F(TN_FUSED_CROSS_ENTROPY_GRADIENT, tn_cuda_cross_entropy) \
  F(TN_FUSED_ROPE, tn_cuda_rope)                            \
  F(TN_FUSED_ROPE_TABLE, tn_cuda_rope_table)                \
  F(TN_FUSED_DROPOUT, tn_cuda_dropout)                      \
  F(TN_FUSED_ATTENTION, tn_cuda_attention)                  \
  F(TN_FUSED_ATTENTION_GRADIENTS, tn_cuda_attention)        \
  F(TN_FUSED_CONV, tn_cuda_conv)                            \
  F(TN_FUSED_CONV_INPUT_GRADIENT, tn_cuda_conv)             \
  F(TN_FUSED_CONV_WEIGHT_GRADIENT, tn_cuda_conv)            \
  F(TN_FUSED_POOL, tn_cuda_pool)                            \
  F(TN_FUSED_POOL_GRADIENT, tn_cuda_pool)                   \
  F(TN_FUSED_CHANNEL_MOMENTS, tn_cuda_channel_norm)         \
  F(TN_FUSED_CHANNEL_NORM, tn_cuda_channel_norm)            \
  F(TN_FUSED_CHANNEL_NORM_GRADIENT, tn_cuda_channel_norm)   \
  F(TN_FUSED_MOMENT, tn_cuda_moment)                        \
  F(TN_FUSED_STAGES, tn_cuda_stages)                        \
  F(TN_FUSED_LINALG, tn_cuda_linalg)                        \
  F(TN_FUSED_FFT, tn_cuda_fft)                              \
  F(TN_FUSED_FIR, tn_cuda_fir)

#define DECLARE(id, driver) extern const tn_cuda_kernel driver;
#define LIST(id, driver) [id] = &(driver),
EACH_KERNEL(DECLARE)
static const tn_cuda_kernel *const kernels[TN_FUSED_COUNT] = {EACH_KERNEL(LIST)};

bool tn_cuda_fused_suits(const tn_fused_call *call) {
  const tn_cuda_kernel *kernel = kernels[call->id];
  return kernel && (!kernel->suits || kernel->suits(call));
}

tensor_status tn_cuda_run_fused(const tn_fused_call *call) {
  tn_gpu *gpu = tn_enter(tn_device(tn_first_output(call)));
  return gpu ? tn_leave(gpu, kernels[call->id]->run(gpu, call)) : tn_failure();
}
