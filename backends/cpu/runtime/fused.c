#include "backends/cpu/runtime/fused.h"

#include "backends/cpu/runtime/primitives.h"

// Each line has a tn_fused_id and its driver.
#define EACH_KERNEL(F)                                            \
  F(TN_FUSED_QUANTIZED_PRODUCT, tn_cpu_quantized_product)         \
  F(TN_FUSED_QUANTIZE, tn_cpu_blocks)                             \
  F(TN_FUSED_EXPAND, tn_cpu_blocks)                               \
  F(TN_FUSED_LINALG, tn_cpu_linalg)                               \
  F(TN_FUSED_SOFTMAX, tn_cpu_softmax)                             \
  F(TN_FUSED_SOFTMAX_GRADIENT, tn_cpu_softmax_gradient)           \
  F(TN_FUSED_SORT, tn_cpu_sorted_values)                          \
  F(TN_FUSED_SELECT, tn_cpu_select)                               \
  F(TN_FUSED_RUNNING_EXTREME, tn_cpu_running_extreme)             \
  F(TN_FUSED_NORM, tn_cpu_norm)                                   \
  F(TN_FUSED_NORM_GRADIENTS, tn_cpu_norm_gradients)               \
  F(TN_FUSED_RECURRENCE, tn_cpu_recurrence)                       \
  F(TN_FUSED_RECURRENCE_GRADIENTS, tn_cpu_recurrence)             \
  F(TN_FUSED_ROPE, tn_cpu_rope)                                   \
  F(TN_FUSED_ATTENTION, tn_cpu_attention)                         \
  F(TN_FUSED_ATTENTION_GRADIENTS, tn_cpu_attention_gradients)     \
  F(TN_FUSED_CROSS_ENTROPY, tn_cpu_cross_entropy)                 \
  F(TN_FUSED_CROSS_ENTROPY_GRADIENT, tn_cpu_cross_entropy)        \
  F(TN_FUSED_UPDATE, tn_cpu_update)                               \
  F(TN_FUSED_CONV, tn_cpu_conv)                                   \
  F(TN_FUSED_CONV_LAYER, tn_cpu_conv_layer)                       \
  F(TN_FUSED_CONV_WEIGHT_GRADIENT, tn_cpu_conv_weight_gradient)   \
  F(TN_FUSED_STAGES, tn_cpu_stages)                               \
  F(TN_FUSED_FFT, tn_cpu_fft)                                     \
  F(TN_FUSED_FIR, tn_cpu_fir)                                     \
  F(TN_FUSED_POOL, tn_cpu_pool)                                   \
  F(TN_FUSED_POOL_GRADIENT, tn_cpu_pool_gradient)                 \
  F(TN_FUSED_POOL_INDICES, tn_cpu_pool_indices)                   \
  F(TN_FUSED_UNFOLD, tn_cpu_unfold)                               \
  F(TN_FUSED_FOLD, tn_cpu_unfold)                                 \
  F(TN_FUSED_RESAMPLE, tn_cpu_resample)                           \
  F(TN_FUSED_GRID_SAMPLE, tn_cpu_grid_sample)                     \
  F(TN_FUSED_GRID_SAMPLE_GRADIENTS, tn_cpu_grid_sample_gradients) \
  F(TN_FUSED_CHANNEL_MOMENTS, tn_cpu_channel_moments)             \
  F(TN_FUSED_CHANNEL_NORM, tn_cpu_channel_norm)                   \
  F(TN_FUSED_CHANNEL_NORM_GRADIENT, tn_cpu_channel_norm_gradient)

#define DECLARE(id, driver) extern const tn_cpu_kernel driver;
#define LIST(id, driver) [id] = &(driver),
EACH_KERNEL(DECLARE)
static const tn_cpu_kernel *const kernels[TN_FUSED_COUNT] = {EACH_KERNEL(LIST)};

bool tn_cpu_fused_suits(const tn_fused_call *call) { return kernels[call->id] && kernels[call->id]->suits(call); }

tensor_status tn_cpu_run_fused(const tn_fused_call *call) { return kernels[call->id]->run(call); }
