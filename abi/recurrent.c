// The entry point that names a recurrent layer's weights.
#include "abi/entry.h"
#include "core/ops/nn/recurrent_weights.h"

int64_t tensor_recurrent_keys(int64_t num_layers, bool bias, bool bidirectional, int64_t proj_size, char *text,
                              size_t capacity) {
  if (tn_finish("recurrent_keys", tn_check_layer_count(num_layers)) != TENSOR_OK) return -1;
  const tn_recurrent_sizes sizes = {num_layers, 1 + bidirectional, bias, proj_size, 0, 0, 0};
  tn_printer printer = {text, text ? capacity : 0, 0};
  for (int64_t i = 0; i < num_layers * sizes.directions * tn_weights_per_direction(&sizes); i++) {
    tn_print_weight_key(&sizes, i, &printer);
    tn_printer_add(&printer, "%c", '\0');
  }
  return (int64_t)printer.length;
}
