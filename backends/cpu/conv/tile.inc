// What the kernels share: a tile of sums in registers, of `rows` by `vectors`. Those are constants where it is inlined.
#include "backends/cpu/conv/conv_kernel.h"
#include "backends/cpu/runtime/floats.inc"

enum { TILE_VECTORS = VECTOR_REGISTERS / 8 };

#define VECTOR TYPED(vector)
#define EACH_ROW TN_UNROLL for (int row = 0; row < rows; row++)
#define EACH_VECTOR TN_UNROLL for (int vector = 0; vector < vectors; vector++)

// A tile that has only `count` rows repeats the last.
#define OWN_ROW (first_row + (row < count ? row : count - 1))
