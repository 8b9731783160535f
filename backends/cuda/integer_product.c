// Launches kernels/integer_product.cuh.
#include "backends/cuda/launch.h"
#include "backends/cuda/primitives.h"
#include "core/base/arithmetic.h"

enum { TILE_SIDE = 64, SMALL_DEPTH = 2 };

typedef struct {
  uint8_t a, b, c, working, depth;
} description;

static void write_source(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_prelude(source, true);
  tn_print_cast(source, "from_a", self->a, self->working);
  tn_print_cast(source, "from_b", self->b, self->working);
  tn_print_cast(source, "to_c", self->working, self->c);
  tn_print(source, "typedef %s A;\ntypedef %s B;\ntypedef %s C;\ntypedef %s Working;\nconstexpr int DEPTH = %d;\n%s",
           tn_type_names[self->a], tn_type_names[self->b], tn_type_names[self->c], tn_type_names[self->working],
           self->depth, tn_integer_product_source);
}

static void add_matrix(tn_words *arguments, const tn_matrix *matrix) {
  tn_add_address(arguments, matrix->data);
  tn_add_word(arguments, matrix->row_stride * tn_item_bytes(matrix->dtype));
  tn_add_word(arguments, matrix->column_stride * tn_item_bytes(matrix->dtype));
}

tensor_status tn_integer_product(tn_gpu *gpu, const tn_contraction *product) {
  tn_dtype working = tn_item_bytes(tn_contraction_dtype(product)) == 8 ? TN_U64 : TN_U32;
  description self = {product->a.dtype, product->b.dtype, product->c.dtype, working,
                      (uint8_t)tn_larger(product->batch.depth, SMALL_DEPTH)};
  int64_t tiles =
      tn_loops_count(&product->batch) * tn_divide_up(product->m, TILE_SIDE) * tn_divide_up(product->n, TILE_SIDE);
  tn_words arguments;
  arguments.count = 0;
  add_matrix(&arguments, &product->c);
  add_matrix(&arguments, &product->a);
  add_matrix(&arguments, &product->b);
  tn_add_word(&arguments, product->m);
  tn_add_word(&arguments, product->n);
  tn_add_word(&arguments, product->k);
  tn_add_word(&arguments, tiles);
  tn_add_loops(&arguments, &product->batch, self.depth);
  return tn_launch(gpu, (tn_kernel){write_source, &self, sizeof self}, tiles, &arguments);
}
