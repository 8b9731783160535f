// Prints the start of a text's embedding: embed TEXT [MODEL [DEVICE]]
#include <stdio.h>
#include <tenuto/tenuto.h>

int main(int count, char **arguments) {
  if (count < 2) return fprintf(stderr, "usage: embed TEXT [MODEL [DEVICE]]\n"), 2;
  const char *text = arguments[1], *model = count > 2 ? arguments[2] : "sentence-transformers/all-MiniLM-L6-v2";
  tensor_device_t device = tensor_device_from_name(count > 3 ? arguments[3] : "cpu");

  tensor_scope_t *scope = tensor_scope_open();
  tensor_embedder_t *embedder = tensor_embedder_load(model, device, TENSOR_DEFAULT_DTYPE);
  tensor_t *vectors = tensor_embedder_embed(embedder, &text, NULL, 1);
  float start[3];
  tensor_status status = tensor_read(tensor_slice(vectors, 1, 0, 3, 1), start, sizeof start);
  if (status == TENSOR_OK) {
    printf("%d numbers: %.4f %.4f %.4f ...\n", (int)tensor_embedder_width(embedder), start[0], start[1], start[2]);
  } else {
    fprintf(stderr, "%s\n", tensor_last_error());
  }
  tensor_embedder_release(embedder);
  tensor_scope_close(scope);
  return status != TENSOR_OK;
}
