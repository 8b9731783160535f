// Host memory. Small blocks are reused by the thread that freed them, with no lock; large ones go to one bounded
// cache, since a fresh block costs a page fault for every page.
#ifndef TENUTO_CORE_BASE_MEMORY_H
#define TENUTO_CORE_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TN_CACHE_LINE = 64 };

// A block aligned to a cache line, or NULL with the error set.
void *tn_allocate(size_t bytes);

// `bytes` is what the block was allocated with. NULL is ignored.
void tn_free(void *block, size_t bytes);

// Gives the packed copies of weights, the shared cache and this thread's blocks back to the system.
void tn_memory_trim(void);
extern void (*tn_trim_packed_copies)(void);  // which the CPU's backend sets

// The most bytes that the shared cache holds. The packed copies may have as many again.
size_t tn_memory_cache_limit(void);

// For tests: lets `count` of this thread's allocations succeed and fails the next; a negative count calls that off.
// Returns whether an earlier failure was still to come.
bool tn_memory_fail_after(int64_t count);

// An array that grows. All zeros is an empty one.
typedef struct {
  void *items;
  size_t count, capacity;
} tn_vector;

// Adds an item and returns it uninitialised, or NULL with the error set.
void *tn_vector_push(tn_vector *vector, size_t item_bytes);
void tn_vector_free(tn_vector *vector, size_t item_bytes);

#endif
