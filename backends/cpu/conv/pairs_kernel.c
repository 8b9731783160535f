// Direct convolution on the processor's bfloat16 dot products.
#include "backends/cpu/conv/tile.inc"

#ifdef __AVX512BF16__
#define ITEM float
#define SUFFIX pairs
#include "backends/cpu/conv/epilogue.inc"
#include "backends/cpu/runtime/bfloat16.inc"

#define PRODUCT(name) TYPED(name)
#define ADD_TERM(sum, x, vector, weights) add_pair_products(sum, (pairs){0} + *(const pair *)(x), (pairs)(weights))
typedef uint32_t pair __attribute__((aligned(2)));
#include "backends/cpu/conv/table_product.inc"

const tn_conv_kernel FOR_ISA(tn_conv_pairs_kernel) = {.multiply = multiply_pairs};
#else
const tn_conv_kernel FOR_ISA(tn_conv_pairs_kernel) = {.multiply = NULL};
#endif
