#ifndef TENUTO_CORE_OPS_RANDOM_H
#define TENUTO_CORE_OPS_RANDOM_H

#include <stdint.h>

// Starts the process's sequence of random numbers afresh. Until then the seed is 0.
void tn_manual_seed(uint64_t seed);

#endif
