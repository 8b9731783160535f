// Entry points for the profiler.
#include <inttypes.h>

#include "abi/lists.h"
#include "abi/objects.h"
#include "core/train/profile_reports.h"

static void free_profile(const tn_memory *memory) { tn_profile_free(memory->context); }

tensor_profile_t *tensor_profile_start(void) {
  return tn_hand_out_object("profile_start", tn_profile_start(), free_profile);
}

tensor_status tensor_profile_release(tensor_profile_t *profile) {
  return tn_release_object("profile_release", profile, free_profile);
}

tensor_status tensor_profile_stop(tensor_profile_t *profile) {
  tn_lists lists = tn_lists_open("profile_stop");
  tn_profile *found = tn_object_of(lists.operation, profile, free_profile);
  tensor_status status = found ? tn_finish(lists.operation, tn_profile_stop(found)) : tn_failure();
  tn_lists_close(&lists);
  return status;
}

// These two give NULL with the finished error.

static const tn_profile *stopped(const tn_lists *lists, const tensor_profile_t *profile) {
  const tn_profile *found = tn_object_of(lists->operation, profile, free_profile);
  if (!found || found->has_stopped) return found;
  return tn_fail_null(TENSOR_ERROR_BUSY, "%s: the profile is still running", lists->operation);
}

static const tn_profile_row *row_of(const tn_lists *lists, const tensor_profile_t *profile, int64_t row) {
  const tn_profile *found = stopped(lists, profile);
  if (!found) return NULL;
  if (row >= 0 && (size_t)row < found->rows.count) return tn_profile_row_at(found, (size_t)row);
  return tn_fail_null(TENSOR_ERROR_INDEX, "%s: row %" PRId64 " is out of range for %zu rows", lists->operation, row,
                      found->rows.count);
}

int64_t tensor_profile_count(const tensor_profile_t *profile) {
  tn_lists lists = tn_lists_open("profile_count");
  const tn_profile *found = stopped(&lists, profile);
  int64_t count = found ? (int64_t)found->rows.count : -1;
  tn_lists_close(&lists);
  return count;
}

const char *tensor_profile_name(const tensor_profile_t *profile, int64_t row) {
  tn_lists lists = tn_lists_open("profile_name");
  const tn_profile_row *found = row_of(&lists, profile, row);
  const char *name = found ? found->name : NULL;
  tn_lists_close(&lists);
  return name;
}

static int64_t figure_of(const tn_profile_row *row, int32_t figure) {
  switch (figure) {
    case TENSOR_PROFILE_IS_BACKWARD: return row->is_backward;
    case TENSOR_PROFILE_CALLS: return row->calls;
    case TENSOR_PROFILE_NANOSECONDS: return row->nanoseconds;
    case TENSOR_PROFILE_OWN_NANOSECONDS: return row->own_nanoseconds;
    case TENSOR_PROFILE_BYTES: return row->bytes;
    default: return tn_fail(TENSOR_ERROR_ARGUMENT, "profile_figure: there is no figure %d", figure), -1;
  }
}

int64_t tensor_profile_figure(const tensor_profile_t *profile, int64_t row, int32_t figure) {
  tn_lists lists = tn_lists_open("profile_figure");
  const tn_profile_row *found = row_of(&lists, profile, row);
  int64_t value = found ? figure_of(found, figure) : -1;
  tn_lists_close(&lists);
  return value;
}

int64_t tensor_profile_format(const tensor_profile_t *profile, char *text, size_t capacity) {
  tn_lists lists = tn_lists_open("profile_format");
  const tn_profile *found = stopped(&lists, profile);
  int64_t length = found ? tn_profile_format(found, text, text ? capacity : 0) : -1;
  tn_lists_close(&lists);
  return length;
}

tensor_status tensor_profile_save_trace(const tensor_profile_t *profile, const char *path) {
  tn_lists lists = tn_lists_open("profile_save_trace");
  const tn_profile *found = stopped(&lists, profile);
  tensor_status status = tn_failure();
  if (found)
    status = tn_finish(lists.operation, tn_take_text("path", path) ? tn_profile_save_trace(found, path) : tn_failure());
  tn_lists_close(&lists);
  return status;
}
