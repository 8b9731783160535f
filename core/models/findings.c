#include "core/models/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/files/faults.h"

bool tn_note(tn_findings *self, tensor_status status) {
  if (status != TENSOR_OK) self->status = status;
  return status == TENSOR_OK;
}

void tn_note_fault(tn_findings *self, const char *format, ...) {
  if (!tn_is_sound(self)) return;
  char cause[TN_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  self->status = tn_malformed("%s", cause);
}

void tn_note_unsupported(tn_findings *self, const char *format, ...) {
  char item[160] = "; ";
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(item + 2, sizeof item - 2, format, arguments);
  va_end(arguments);
  size_t used = strlen(self->unsupported), bytes = strlen(item);
  for (const char *listed = self->unsupported; (listed = strstr(listed, item)); listed++) {
    if (!listed[bytes] || listed[bytes] == ';') return;
  }
  if (used + bytes < sizeof self->unsupported) {
    memcpy(self->unsupported + used, item, bytes + 1);
  } else {
    self->unlisted++;
  }
}

void tn_note_all(tn_findings *self, const tn_findings *part) {
  tn_note(self, part->status);
  self->unlisted += part->unlisted;
  for (const char *item = part->unsupported, *next; *item; item = next) {
    next = strstr(item + 2, "; ") ?: item + strlen(item);
    tn_note_unsupported(self, "%.*s", (int)(next - item - 2), item + 2);
  }
}

tensor_status tn_verdict(const tn_findings *self) {
  if (!tn_is_sound(self) || tn_is_usable(self)) return self->status;
  if (!self->unlisted) return tn_malformed("not supported: %s", self->unsupported + 2);
  return tn_malformed("not supported: %s; and %d more", self->unsupported + 2, self->unlisted);
}
