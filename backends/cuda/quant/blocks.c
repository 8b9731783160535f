// The fused kernels for quantized blocks: expand.cuh and quantized_product.cuh.
#include "core/kernels/quant.h"

#include "backends/cuda/runtime/launch.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"

extern const char tn_expand_source[], tn_quantized_product_source[];

enum {
  PART_LENGTH = 16,  // TN_PART_LENGTH of core/quant/unpacking.h
  SMALL_DEPTH = 2,
  WARP_ROWS = 8,
  MOST_ROWS = 64,  // for more, it costs less to expand w and leave the product to cuBLAS
};

typedef struct {
  tn_block_type type;
  uint8_t depth;  // of the loops of an expansion, or 0 for a product
} description;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  const char *name = tn_block_type_name(self->type);
  tn_print_prelude(source, true);
  tn_print(source,
           "#define Block tn_%s\n#define unpack tn_unpack_%s\n#define PARTS %d\n#define DEPTH %d\n#define ROWS %d\n%s",
           name, name, (int)tn_block_length(self->type) / PART_LENGTH, self->depth, WARP_ROWS,
           self->depth ? tn_expand_source : tn_quantized_product_source);
}

static tensor_status expand(tn_gpu *gpu, const tn_tensor *values, const tn_tensor *bytes, tn_block_type type) {
  tn_loops blocks;
  tn_list_blocks(&blocks, values, bytes, type);
  description self = {type, (uint8_t)tn_larger(blocks.depth, SMALL_DEPTH)};
  int64_t parts = values->layout.count / PART_LENGTH;
  tn_words arguments = {3, {(intptr_t)tn_data(values), (intptr_t)tn_data(bytes), parts}};
  tn_add_loops(&arguments, &blocks, self.depth);
  return tn_launch(gpu, (tn_kernel){write_source, &self, sizeof self}, tn_divide_up(parts, TN_BLOCK_THREADS),
                   &arguments);
}

static tensor_status multiply(tn_gpu *gpu, const tn_tensor *out, const tn_tensor *w, const tn_tensor *x,
                              tn_block_type type) {
  description self = {type, 0};
  int64_t m = x->layout.axes[0].size, n = w->layout.axes[0].size;
  tn_words arguments = {
      9,
      {(intptr_t)tn_data(out), (intptr_t)tn_data(w), (intptr_t)tn_data(x), out->layout.axes[0].stride,
       w->layout.axes[0].stride, x->layout.axes[0].stride, m, n, x->layout.axes[1].size / PART_LENGTH}};
  int64_t warps = tn_divide_up(m, WARP_ROWS) * n;
  return tn_launch(gpu, (tn_kernel){write_source, &self, sizeof self}, tn_divide_up(warps, TN_BLOCK_THREADS / TN_WARP),
                   &arguments);
}

static bool suits(const tn_fused_call *call) {
  return call->id == TN_FUSED_EXPAND || call->inputs[1]->layout.axes[0].size <= MOST_ROWS;
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_tensor *output = call->outputs[0], *bytes = call->inputs[0];
  tn_block_type type = tn_block_type_of(call);
  return call->id == TN_FUSED_EXPAND ? expand(gpu, output, bytes, type)
                                     : multiply(gpu, output, bytes, call->inputs[1], type);
}

const tn_cuda_kernel tn_cuda_blocks = {suits, run};
