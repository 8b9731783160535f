// The keys and values of a sequence's tokens so far, and the caches that a model keeps for conversations that go on.
#ifndef TENUTO_CORE_MODELS_LANGUAGE_CACHE_H
#define TENUTO_CORE_MODELS_LANGUAGE_CACHE_H

#include "core/models/tokenizer/tokenizer.h"

typedef struct {
  int32_t depth, heads, width;
  tn_dtype dtype;
  tensor_device_t device;
} tn_cache_form;

typedef struct {
  tn_cache_form form;
  int64_t length, capacity;
  int32_t *ids;
  tn_tensor *states[];  // each layer's keys and then its values, as [heads, capacity, width]
} tn_cache;

// With no room. NULL with the error set.
tn_cache *tn_cache_new(tn_cache_form form);

// NULL is ignored.
void tn_cache_free(tn_cache *self);

// The capacity depends only on `count`, which is at least its length, and takes few values: each needs a graph, and
// sums in an order of its own. After a failure the cache is empty.
tensor_status tn_cache_fit(tn_cache *self, int64_t count);

enum { TN_IDLE_CACHES = 4 };

// All zeros is an empty one.
typedef struct {
  tn_spin_lock lock;
  tn_cache *caches[TN_IDLE_CACHES];  // the latest first
} tn_idle_caches;

// A cache that fits the ids, and holds as many of them as any idle one does, but never the last. NULL with the error
// set.
tn_cache *tn_take_cache(tn_idle_caches *idle, tn_cache_form form, tn_ids ids);

// Takes it over. The oldest go once all together hold more than `most_tokens`. NULL is ignored.
void tn_return_cache(tn_idle_caches *idle, tn_cache *cache, int64_t most_tokens);

void tn_drop_idle_caches(tn_idle_caches *idle);

#endif
