#include "core/models/text.h"

#include <stdlib.h>

enum { FIRST_BYTES = 256 };

tensor_status tn_refuse_growth(void) {
  return tn_fail(TENSOR_ERROR_ARGUMENT, "the text grows to hundreds of times its length");
}

bool tn_bytes_grow(tn_bytes *self, size_t more) {
  if (self->status != TENSOR_OK) return false;
  size_t needed = self->bytes + more, capacity = self->capacity ? 2 * self->capacity : FIRST_BYTES;
  if (self->limit && needed > self->limit) {
    self->status = tn_refuse_growth();
    return false;
  }
  if (capacity < needed) capacity = needed;
  // Not tn_allocate, whose freed blocks would stay with the pool's threads.
  char *data = realloc(self->data, capacity);
  if (!data) return self->status = tn_fail(TENSOR_ERROR_MEMORY, "out of memory for %zu bytes", capacity), false;
  self->data = data;
  self->capacity = capacity;
  return true;
}

void tn_bytes_free(tn_bytes *self) {
  free(self->data);
  *self = (tn_bytes){0};
}
