// Mixed precision. While a thread has it on, the entry points of some operations first cast their operands, as the
// table's field `autocast` says. The operations that one is made of are left alone, and so are gradients.
#ifndef TENUTO_CORE_TAPE_AUTOCAST_H
#define TENUTO_CORE_TAPE_AUTOCAST_H

#include "core/dispatch/op.h"

// The dtype of products on each kind of device: a half float, or float32 where it is off.
typedef struct {
  tn_dtype cpu, cuda;
} tn_autocast_state;

// This thread's.
tn_autocast_state tn_autocast_now(void);

// Switching it off on both frees the casts that were kept.
void tn_set_autocast(tn_autocast_state state);

static inline bool tn_same_autocast(tn_autocast_state a, tn_autocast_state b) {
  return a.cpu == b.cpu && a.cuda == b.cuda;
}

typedef enum { TN_AUTOCAST_HALF, TN_AUTOCAST_FLOAT32, TN_AUTOCAST_FLOAT32_ON_CUDA } tn_autocast_policy;

// Replaces operands with temporaries. If one is NULL already it does nothing. Returns false with the error set.
bool tn_autocast(tn_autocast_policy policy, tn_tensor **operands, int32_t count);

#endif
