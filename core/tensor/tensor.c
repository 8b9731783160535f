#include "core/tensor/tensor.h"

#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/serial.h"

// Up to here, storage, tensor and elements are one allocation.
enum { EMBEDDED_DATA_BYTES = 4096 };

typedef struct tn_name {
  struct tn_name *earlier;
  char text[];
} tn_name;

static tn_storage no_storage;
tn_tensor tn_absent = {.references = 1, .storage = &no_storage, .is_number = true};

static size_t tensor_bytes(int32_t rank) { return offsetof(tn_tensor, layout) + tn_layout_bytes(rank); }

static inline tn_tensor *initialise(tn_tensor *tensor, tn_storage *storage, const tn_layout *layout, tn_dtype dtype) {
  memset(tensor, 0, offsetof(tn_tensor, layout));
  atomic_init(&tensor->references, 1);
  tensor->id = tn_new_serial();
  tensor->storage = storage;
  tensor->dtype = dtype;
  tensor->is_row_major = tn_layout_is_row_major(layout);
  tn_layout_copy(&tensor->layout, layout);
  return tensor;
}

// The storage's memory is `data_bytes` at the end of the block.
static inline tn_tensor *with_storage(const tn_layout *layout, tn_dtype dtype, size_t data_bytes) {
  size_t header_bytes = (sizeof(tn_storage) + tensor_bytes(layout->rank) + TN_CACHE_LINE - 1) & -TN_CACHE_LINE;
  tn_storage *storage = tn_allocate(header_bytes + data_bytes);
  if (!storage) return NULL;
  atomic_init(&storage->references, 1);
  atomic_init(&storage->version, 0);
  atomic_init(&storage->users, 0);
  atomic_init(&storage->borrows, 0);
  atomic_init(&storage->era, tn_era);
  atomic_init(&storage->saved_lock, 0);
  atomic_init(&storage->exposures, 0);
  atomic_init(&storage->order.channels, 0);
  atomic_init(&storage->order.positions, 0);
  memset(&storage->packing, 0, sizeof storage->packing);
  storage->saved = NULL;
  storage->deferred_by = 0;
  storage->block_bytes = (uint16_t)(header_bytes + data_bytes);
  storage->memory = (tn_memory){.data = (char *)storage + header_bytes, .bytes = data_bytes};
  return initialise((tn_tensor *)(storage + 1), storage, layout, dtype);
}

static bool is_in_its_storages_block(const tn_tensor *tensor) {
  return tensor == (const tn_tensor *)(tensor->storage + 1);
}

tn_tensor *tn_tensor_over(const tn_memory *memory, const tn_layout *layout, tn_dtype dtype) {
  tn_tensor *tensor = with_storage(layout, dtype, 0);
  if (tensor) tensor->storage->memory = *memory;
  return tensor;
}

static void free_host_memory(const tn_memory *memory) { tn_free(memory->data, memory->bytes); }

tn_tensor *tn_tensor_on_host(const tn_layout *layout, tn_dtype dtype) {
  size_t bytes = (size_t)(tn_layout_span(layout).end * tn_item_bytes(dtype));
  if (bytes <= EMBEDDED_DATA_BYTES) return with_storage(layout, dtype, bytes);
  tn_memory memory = {.data = tn_allocate(bytes), .bytes = bytes, .release = free_host_memory};
  tn_tensor *tensor = memory.data ? tn_tensor_over(&memory, layout, dtype) : NULL;
  if (!tensor) free_host_memory(&memory);
  return tensor;
}

tn_tensor *tn_tensor_number(tn_dtype dtype, const void *value) {
  static const tn_layout one_element = {.count = 1};
  tn_tensor *number = with_storage(&one_element, dtype, TN_LARGEST_ITEM);
  if (!number) return NULL;
  memcpy(number->storage->memory.data, value, (size_t)tn_item_bytes(dtype));
  number->storage->memory.read_only = true;
  number->is_number = true;
  return number;
}

static tn_tensor *sharing_storage(const tn_tensor *tensor, const tn_layout *layout, bool is_conjugated) {
  tn_tensor *other = tn_allocate(tensor_bytes(layout->rank));
  if (!other) return NULL;
  initialise(other, tensor->storage, layout, tensor->dtype);
  other->block_type = tensor->block_type;
  other->is_conjugated = is_conjugated;
  other->is_number = tensor->is_number && layout->rank == 0 && !is_conjugated;
  return other;
}

tn_tensor *tn_tensor_view(tn_tensor *tensor, const tn_layout *layout, bool is_conjugated) {
  tn_tensor *view = sharing_storage(tensor, layout, is_conjugated);
  if (!view) return NULL;
  view->base = tn_retain(tn_root(tensor));
  atomic_init(&view->follows_base, true);
  return view;
}

tn_tensor *tn_tensor_alias(tn_tensor *tensor, const tn_layout *layout, bool is_conjugated) {
  tn_tensor *alias = sharing_storage(tensor, layout, is_conjugated);
  if (alias) tn_reference_add(&tensor->storage->references);
  return alias;
}

_Static_assert(sizeof(tn_disposal) <= offsetof(tn_storage, users), "it lies over counts that are no longer needed");

static void give_back_to_lender(tn_disposal *disposal) {
  tn_storage *storage = (tn_storage *)disposal;
  tn_call_keeping_error(storage->memory.on_release, storage->memory.context);
  tn_free(storage, storage->block_bytes);
}

void tn_storage_destroy(tn_storage *storage) {
  const tn_memory *memory = &storage->memory;
  tn_forget_packed(storage);
  if (memory->release) memory->release(memory);
  if (memory->on_release) {
    tn_dispose((tn_disposal *)storage, give_back_to_lender);
  } else {
    tn_free(storage, storage->block_bytes);
  }
}

static size_t name_bytes(const char *text) { return sizeof(tn_name) + strlen(text) + 1; }

static void free_names(tn_name *name) {
  for (tn_name *earlier; name; name = earlier) {
    earlier = name->earlier;
    tn_free(name, name_bytes(name->text));
  }
}

void tn_release(tn_tensor *tensor) {
  while (tensor && tn_reference_drop(&tensor->references)) {
    tn_history *history = tensor->history;
    tn_storage *storage = tensor->storage;
    tn_tensor *base = tensor->base;
    if (history) history->forget(history, tensor);
    if (tensor->view_history) tensor->view_history->forget(tensor->view_history, tensor);
    if (atomic_load_explicit(&tensor->is_exposed, memory_order_relaxed)) storage->exposures--;
    free_names(tensor->name);
    if (!is_in_its_storages_block(tensor)) tn_free(tensor, tensor_bytes(tensor->layout.rank));
    if (!base) tn_storage_release(storage);
    tensor = base;
  }
}

bool tn_is_sole_user(tn_tensor *tensor) {
  for (; tensor->base; tensor = tensor->base) {
    if (!tn_reference_is_only(&tensor->references)) return false;
  }
  return tn_reference_is_only(&tensor->references) && tn_reference_is_only(&tensor->storage->references);
}

bool tn_is_private(tn_tensor *tensor) {
  return tn_is_sole_user(tensor) && !tensor->storage->memory.borrowed && !tensor->storage->memory.read_only;
}

static tn_span address_span(const tn_tensor *tensor) {
  tn_span span = tn_layout_span(&tensor->layout);
  int64_t start = (int64_t)(uintptr_t)tensor->storage->memory.data, item = tn_item_bytes(tensor->dtype);
  return (tn_span){start + span.begin * item, start + span.end * item};
}

bool tn_may_overlap(const tn_tensor *a, const tn_tensor *b) {
  if (a->storage != b->storage && !a->storage->memory.borrowed && !b->storage->memory.borrowed) return false;
  if (a->block_type || b->block_type) return false;  // nothing may write to blocks
  if (tn_device(a) != tn_device(b) || a->layout.count == 0 || b->layout.count == 0) return false;
  tn_span first = address_span(a), second = address_span(b);
  return first.begin < second.end && second.begin < first.end;
}

tensor_status tn_check_writable(const tn_tensor *destination) {
  if (destination->storage->memory.read_only) {
    return tn_fail(TENSOR_ERROR_READ_ONLY, "the destination %s is %sread-only", tn_describe(destination).text,
                   destination->block_type ? "quantized, and so " : "");
  }
  if (destination->is_row_major || !tn_layout_repeats(&destination->layout)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_READ_ONLY, "the destination %s repeats its elements, as a broadcast does",
                 tn_describe(destination).text);
}

const char *tn_name_of(const tn_tensor *tensor) {
  const tn_name *name = tensor->name;
  return name && name->text[0] ? name->text : NULL;
}

tensor_status tn_set_name(tn_tensor *tensor, const char *text) {
  if (strcmp(text, tn_name_of(tensor) ?: "") == 0) return TENSOR_OK;  // each name is kept as long as the tensor
  tn_name *name = tn_allocate(name_bytes(text));
  if (!name) return TENSOR_ERROR_MEMORY;
  memcpy(name->text, text, strlen(text) + 1);
  name->earlier = tensor->name;
  while (!atomic_compare_exchange_weak(&tensor->name, &name->earlier, name)) continue;
  return TENSOR_OK;
}

tn_text tn_describe(const tn_tensor *tensor) {
  tn_text result = tn_shape_text(&tensor->layout);
  size_t length = strlen(result.text);
  const char *name = tn_name_of(tensor);
  if (name) snprintf(result.text + length, sizeof result.text - length, " (\"%.96s\")", name);
  return result;
}
