// The GPU's three ways to attend. attention.c chooses among them.
#ifndef TENUTO_BACKENDS_CUDA_ATTENTION_METHODS_H
#define TENUTO_BACKENDS_CUDA_ATTENTION_METHODS_H

#include "backends/cuda/attention/problem.h"

// ---- Tiles in float32, for any problem whose lines fit in shared memory ----

bool tn_flash_fits(const tn_gpu *gpu, const tn_attention_problem *problem);

// Whether the forward pass would keep most of the GPU busy.
bool tn_flash_fills(const tn_gpu *gpu, const tn_attention_problem *problem);

// With `repairs`, cuDNN has already written the outputs, and only what it got wrong is done again.
tensor_status tn_flash_forward(tn_gpu *gpu, const tn_attention_problem *problem, bool repairs);
tensor_status tn_flash_backward(tn_gpu *gpu, const tn_attention_problem *problem, bool repairs);

// ---- Split keys, for the forward pass of a few rows ----

bool tn_decoding_suits(const tn_attention_problem *problem);
tensor_status tn_decode(tn_gpu *gpu, const tn_attention_problem *problem);

// ---- cuDNN, for half floats. A problem that has the result's gradient is one of the backward pass. ----

bool tn_cudnn_attention_suits(tn_gpu *gpu, const tn_attention_problem *problem);
tensor_status tn_cudnn_attention(tn_gpu *gpu, const tn_attention_problem *problem);

#endif
