#include "core/files/region.h"

#include <string.h>
#include <sys/mman.h>

#include "core/base/memory.h"
#include "core/files/faults.h"

enum { HUGE_PAGE = 2 << 20 };

static size_t size_of_region(size_t bytes, bool is_mapped) {
  return sizeof(tn_file_region) + (is_mapped ? 0 : (bytes / HUGE_PAGE + 1) * sizeof(int32_t));
}

static void free_data(char *data, size_t bytes, bool is_mapped) {
  if (is_mapped) {
    munmap(data, bytes);
  } else {
    tn_free(data, bytes);
  }
}

static tn_file_region *region_of(char *data, size_t bytes, bool is_mapped) {
  tn_file_region *region = data ? tn_allocate(size_of_region(bytes, is_mapped)) : NULL;
  if (!region) return free_data(data, bytes, is_mapped), NULL;
  memset(region, 0, size_of_region(bytes, is_mapped));
  *region = (tn_file_region){.references = 1, .data = data, .bytes = bytes, .is_mapped = is_mapped};
  return region;
}

tn_file_region *tn_region_new(size_t bytes) { return region_of(tn_allocate(bytes), bytes, false); }

tn_file_region *tn_region_map(int descriptor, size_t bytes) {
  // With no reservation for the private copies, a file may be larger than memory.
  char *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
  return data == MAP_FAILED ? (tn_fail_to("map it"), NULL) : region_of(data, bytes, true);
}

void tn_region_release(tn_file_region *region) {
  if (!region || !tn_reference_drop(&region->references)) return;
  free_data(region->data, region->bytes, region->is_mapped);
  tn_free(region, size_of_region(region->bytes, region->is_mapped));
}

static void count_user(tn_file_region *region, const tn_memory *memory, int32_t change) {
  size_t begin = (size_t)(memory->data - region->data), end = begin + memory->bytes;
  for (size_t page = begin / HUGE_PAGE; !region->is_mapped && page * HUGE_PAGE < end; page++) {
    bool is_unused = atomic_fetch_add(&region->users[page], change) + change == 0;
    if (is_unused && (page + 1) * HUGE_PAGE <= region->bytes) {
      madvise(region->data + page * HUGE_PAGE, HUGE_PAGE, MADV_DONTNEED);
    }
  }
}

static void release_part(const tn_memory *memory) {
  tn_file_region *region = memory->context;
  if (!tn_reference_is_only(&region->references)) count_user(region, memory, -1);
  tn_region_release(region);
}

tn_tensor *tn_region_tensor(tn_file_region *region, size_t offset, const tn_layout *layout, tn_dtype dtype) {
  tn_memory memory = {
      .data = region->data + offset,
      .bytes = (size_t)(layout->count * tn_item_bytes(dtype)),
      .release = release_part,
      .context = region,
  };
  tn_tensor *tensor = tn_tensor_over(&memory, layout, dtype);
  if (!tensor) return NULL;
  tn_reference_add(&region->references);
  count_user(region, &memory, 1);
  return tensor;
}
