#include "core/train/profile_reports.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/printer.h"
#include "core/files/sink.h"

static const char *direction_of(const tn_profile_row *row) { return row->is_backward ? "backward" : "forward"; }

// In whole numbers, since a locale may have another decimal point.
static void print_decimal(tn_printer *out, int width, int64_t value, int64_t unit) {
  tn_printer_add(out, "%*" PRId64 ".%03" PRId64, width - 4, value / unit, value % unit / (unit / 1000));
}

int64_t tn_profile_format(const tn_profile *self, char *text, size_t capacity) {
  enum { MILLION = 1000000 };
  tn_printer out = {text, capacity, 0};
  int64_t total = 0, width = (int64_t)strlen("Operation");
  for (size_t i = 0; i < self->rows.count; i++) {
    total += tn_profile_row_at(self, i)->own_nanoseconds;
    width = tn_larger(width, (int64_t)strlen(tn_profile_row_at(self, i)->name));
  }
  tn_printer_add(&out, "%-*s  %-8s%10s%12s%7s%12s%14s\n", (int)width, "Operation", "Pass", "Calls", "Own ms", "Share",
                 "Total ms", "MB");
  for (size_t i = 0; i < self->rows.count; i++) {
    const tn_profile_row *row = tn_profile_row_at(self, i);
    tn_printer_add(&out, "%-*s  %-8s%10" PRId64, (int)width, row->name, direction_of(row), row->calls);
    print_decimal(&out, 12, row->own_nanoseconds, MILLION);
    tn_printer_add(&out, "%6.0f%%", 100 * (double)row->own_nanoseconds / (double)tn_larger(total, 1));
    print_decimal(&out, 12, row->nanoseconds, MILLION);
    print_decimal(&out, 14, row->bytes, MILLION);
    tn_printer_add(&out, "\n");
  }
  return (int64_t)out.length;
}

static void put_microseconds(tn_output *sink, const char *key, int64_t nanoseconds) {
  tn_put_format(sink, ",\"%s\":%" PRId64 ".%03" PRId64, key, nanoseconds / 1000, nanoseconds % 1000);
}

tensor_status tn_profile_save_trace(const tn_profile *self, const char *path) {
  tn_output *sink = tn_sink_open(path);
  if (!sink) return tn_failure();
  tn_put_text(sink, "{\"traceEvents\":[");
  const tn_profile_event *events = self->events.items;
  for (size_t i = 0; i < self->events.count; i++) {
    const tn_profile_row *row = tn_profile_row_at(self, (size_t)events[i].row);
    tn_put_text(sink, i ? ",\n{\"name\":" : "\n{\"name\":");
    tn_put_json_string(sink, row->name, strlen(row->name));
    tn_put_format(sink, ",\"cat\":\"%s\",\"ph\":\"X\",\"pid\":1,\"tid\":%" PRId32, direction_of(row), events[i].thread);
    put_microseconds(sink, "ts", events[i].start);
    put_microseconds(sink, "dur", events[i].nanoseconds);
    tn_put_format(sink, ",\"args\":{\"bytes\":%" PRId64 "}}", events[i].bytes);
  }
  tn_put_text(sink, "\n]}\n");
  return tn_sink_close(sink, TENSOR_OK);
}
