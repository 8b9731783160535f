// What the entry points that run a backward pass share.
#ifndef TENUTO_ABI_GRADIENTS_H
#define TENUTO_ABI_GRADIENTS_H

#include "abi/entry.h"
#include "core/tape/recording.h"

// NULL, with the error set, unless it is open on this thread.
tn_tape *tn_open_tape(const char *operation, const tape_t *tape);

#endif
