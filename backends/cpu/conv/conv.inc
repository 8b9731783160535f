// The kernels of direct convolution, for one type.
#include "backends/cpu/conv/epilogue.inc"

#define PRODUCT(name) TYPED(name)
#define ADD_TERM(sum, x, vector, weights) ((sum) + *(const ITEM *)(x) * (weights))
#include "backends/cpu/conv/table_product.inc"

#define PRODUCT(name) TYPED(name##_diagonal)
#define ADD_TERM(sum, x, vector, weights) ((sum) + ((const VECTOR *)(x))[vector] * (weights))
#include "backends/cpu/conv/table_product.inc"

#include "backends/cpu/conv/depthwise.inc"

static void TYPED(fold_moments)(char *offsets, char *scales, const char *means, const char *variances, double eps,
                                int64_t count) {
  INDEPENDENT
  for (int64_t i = 0; i < count; i++) {
    const double variance = ((const ITEM *)variances)[i];
    ((ITEM *)offsets)[i] -= ((const ITEM *)means)[i];
    ((ITEM *)scales)[i] = (ITEM)(((ITEM *)scales)[i] / __builtin_sqrt(variance < 0 ? variance : variance + eps));
  }
}

#undef ITEM
#undef SUFFIX
