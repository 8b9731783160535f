#include "core/interop/borrows.h"

#include "core/interop/host.h"
#include "core/tape/record.h"
#include "core/tape/recording.h"

// Borrows that are never ended must not make the count of readers overflow.
enum { MOST_SHARED = TN_WRITER / 2 };

static tensor_status begin_shared(tn_storage *storage) {
  if (storage->borrows >= MOST_SHARED) return tn_fail(TENSOR_ERROR_BUSY, "the storage has too many borrows");
  TN_TRY(tn_begin_read(storage));
  storage->borrows++;
  tn_forget_packed(storage);
  return TENSOR_OK;
}

static tensor_status begin_exclusive(tn_tensor *tensor) {
  tn_storage *storage = tensor->storage;
  if (!tn_is_writable(tensor)) {
    return tn_fail(TENSOR_ERROR_READ_ONLY, "%s %s", tn_describe(tensor).text,
                   storage->memory.read_only ? "is read-only" : "repeats its elements, as a broadcast does");
  }
  TN_TRY(tn_begin_write(storage));
  if (tn_is_recording(tn_recording_state()) && tn_requires_grad(tensor) &&
      tn_check_recorded_write(tensor) != TENSOR_OK) {
    tn_end_write(storage);
    return tn_failure();
  }
  tn_count_write(storage);
  storage->borrows = TN_EXCLUSIVE;
  return TENSOR_OK;
}

tensor_status tn_begin_borrow(tn_tensor *tensor, bool is_exclusive) {
  if (tn_device(tensor) != TENSOR_CPU) {
    return tn_fail(TENSOR_ERROR_DEVICE, "%s is on %s, not the CPU", tn_describe(tensor).text,
                   tn_device_text(tn_device(tensor)).text);
  }
  TN_TRY(tn_check_addressable(tensor));
  return is_exclusive ? begin_exclusive(tensor) : begin_shared(tensor->storage);
}

tensor_status tn_end_borrow(tn_tensor *tensor, bool is_exclusive) {
  tn_storage *storage = tensor->storage;
  tn_bring_into_era(storage);
  int32_t borrows = storage->borrows;
  do {
    if (is_exclusive ? borrows != TN_EXCLUSIVE : borrows <= 0) {
      return tn_fail(TENSOR_ERROR_ARGUMENT, "%s has no %s borrow", tn_describe(tensor).text,
                     is_exclusive ? "exclusive" : "shared");
    }
  } while (!atomic_compare_exchange_weak(&storage->borrows, &borrows, is_exclusive ? 0 : borrows - 1));
  if (is_exclusive) {
    tn_count_write(storage);  // again, for whatever was saved meanwhile
    tn_end_write(storage);
  } else {
    tn_end_read(storage);
  }
  return TENSOR_OK;
}
