#include "core/tensor/storage.h"

void (*tn_forget_packed_copies)(tn_storage *storage);

void tn_forget_lost_users(tn_storage *storage) {
  static tn_spin_lock lock;
  tn_lock(&lock);
  if (storage->era != tn_era && !storage->deferred_by) {
    if (storage->users < 0) tn_count_write(storage);  // part of it may have been made
    storage->users = storage->borrows == TN_EXCLUSIVE ? -TN_WRITER : storage->borrows;
  }
  storage->era = tn_era;
  tn_unlock(&lock);
}

tensor_status tn_refuse_read(tn_storage *storage) {
  if (storage->deferred_by && tn_check_reachable(storage) == TENSOR_OK) return TENSOR_OK;
  tn_end_read(storage);
  if (storage->deferred_by) return TENSOR_ERROR_GRAPH;
  return tn_fail(TENSOR_ERROR_BUSY, storage->borrows == TN_EXCLUSIVE
                                        ? "an operand's storage is borrowed exclusively"
                                        : "another thread is writing to an operand's storage");
}

tensor_status tn_refuse_write(tn_storage *storage) {
  if (!storage->deferred_by) {
    return tn_fail(TENSOR_ERROR_BUSY, storage->borrows ? "the destination's storage is borrowed"
                                                       : "another thread is using the destination's storage");
  }
  TN_TRY(tn_check_reachable(storage));
  storage->users -= TN_WRITER;
  return TENSOR_OK;
}
