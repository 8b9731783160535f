// The values that an entry keeps for its gradients. The library counts its own writes, so those only need checking for.
// A value that anyone else could write to is copied.
#ifndef TENUTO_CORE_TAPE_SAVED_H
#define TENUTO_CORE_TAPE_SAVED_H

#include "core/tape/entry.h"

// A copy has the same strides, but is row-major if they leave gaps, unless it `keeps_strides` even then.
tensor_status tn_save(tn_saved *saved, tn_tensor *value, bool keeps_strides);
void tn_forget_saved(tn_saved *saved);

// To be called before a tensor's address is given out. It copies whatever has been saved of those elements.
tensor_status tn_expose(tn_tensor *tensor);

// A value that is copied only if others can write to it, for noticing writes that the library cannot count. NULL with
// the error set.
tn_saved *tn_snapshot(tn_tensor *value);
void tn_free_snapshot(tn_saved *snapshot);

// The value as it was, if others may have written to it since, and otherwise NULL. The snapshot keeps the reference.
tn_tensor *tn_snapshot_copy(tn_saved *snapshot);

// Fails if one of the entry's values has been written to since it was saved.
tensor_status tn_check_unchanged(const tn_entry *entry, const tn_saved *saved);

// Fails if any is gone or has changed.
tensor_status tn_check_saved(tn_entry *entry);

// Gives references for the caller to release even if it fails, since a pass on another thread may spend the entry.
// This one spends it, unless its flags keep the values.
tensor_status tn_take_saved(tn_entry *entry, uint32_t flags, tn_saved *taken);

// The same for an entry that has dropped its values.
tensor_status tn_take_from_twin(tn_entry *entry, tn_entry *twin, uint32_t flags, tn_saved *taken);

// A saved value as it was when it was used, history and all, for a pass that is itself recorded. A temporary.
tn_tensor *tn_with_history(tn_entry *entry, const tn_saved *saved);

#endif
