// What this machine, its container and the environment allow.
#ifndef TENUTO_CORE_BASE_MACHINE_H
#define TENUTO_CORE_BASE_MACHINE_H

#include <stdint.h>

// The processors that the affinity mask and the cgroup's quota leave to this process.
int tn_machine_processors(void);

// The bytes of physical memory, or the cgroup's limit if that is lower.
int64_t tn_machine_memory(void);

// The bytes of the cache at level 1 (data), 2 or 3, or a usual size where the system does not say.
int64_t tn_machine_cache(int level);

// The value of an environment variable that holds a whole number of at least 0, or else `fallback`.
int64_t tn_setting(const char *variable, int64_t fallback);

#endif
