#include "backends/cuda/quant/blocks.h"

#include "backends/cuda/runtime/primitives.h"

tn_block_format tn_format_at(tn_block_type type, uintptr_t places) {
  places |= (uintptr_t)tn_block_bytes(type);
  return (tn_block_format){(uint8_t)type, (uint8_t)(places % 16 == 0 ? 16 : places % 4 == 0 ? 4 : 2 - places % 2)};
}

void tn_print_format(tn_string *source, tn_block_format format) {
  const char *name = tn_block_type_name(format.type);
  tn_print(source, "#define Block tn_%s\n#define unpack tn_unpack_%s\nconstexpr int ALIGNMENT = %d;\n", name, name,
           format.alignment);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  if (call->id == TN_FUSED_QUANTIZED_PRODUCT) return tn_multiply_blocks(gpu, call);
  const tn_tensor *values = call->outputs[0], *bytes = call->inputs[0];
  tn_loops blocks;
  tn_list_blocks(&blocks, values, bytes, tn_block_type_of(call));
  return tn_expand_blocks(gpu, tn_data(values), TN_F32, tn_data(bytes), tn_block_type_of(call), &blocks);
}

const tn_cuda_kernel tn_cuda_blocks = {NULL, run};
