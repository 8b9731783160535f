#include "core/dispatch/devices.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/kernels/plugin.h"

extern const char tenuto_version[];

_Atomic(const tn_backend *) tn_cuda_backend;

// Beside this library, wherever a link to it leads, and else where the loader looks. Linked statically, the library
// has the name that its program was started by, which without a slash says nothing of a folder.
static void *open_plugin(const char *file) {
  Dl_info self;
  char path[PATH_MAX + NAME_MAX];
  void *plugin = NULL;
  if (dladdr(&tn_cuda_backend, &self) && strchr(self.dli_fname, '/') && realpath(self.dli_fname, path)) {
    snprintf(strrchr(path, '/') + 1, NAME_MAX, "%s", file);
    plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  }
  return plugin ? plugin : dlopen(file, RTLD_NOW | RTLD_LOCAL);
}

tensor_status tn_refuse_plugin(const char *file) {
  return tn_fail(TENSOR_ERROR_DEVICE, "%s is from another build of Tenuto %s than this library", file, tenuto_version);
}

void *tn_plugin_symbol(const char *file, const char *name) {
  void *plugin = open_plugin(file);
  if (!plugin) return tn_fail_null(TENSOR_ERROR_DEVICE, "the plug-in is missing: %s is not beside libtenuto", file);
  const char *version = dlsym(plugin, "tenuto_version");
  if (version && strcmp(version, tenuto_version) != 0) {
    return tn_fail_null(TENSOR_ERROR_DEVICE, "%s is from Tenuto %.20s, but this library is %s: install them together",
                        file, version, tenuto_version);
  }
  void *symbol = version ? dlsym(plugin, name) : NULL;
  if (!symbol) tn_refuse_plugin(file);
  return symbol;
}

void tn_take_plugin_error(tensor_status status, const char *message) { tn_fail(status, "%s", message); }

// Threads that get here at once all find the same backend.
static tensor_status load_plugin(void) {
  static const char file[] = "libtenuto_cuda.so";
  if (tn_cuda_backend) return TENSOR_OK;
  tn_plugin_entry *entry = (tn_plugin_entry *)tn_plugin_symbol(file, "tenuto_backend");
  if (!entry) return tn_failure();
  tn_cuda_backend = entry(TN_PLUGIN_INTERFACE, tn_take_plugin_error);
  return tn_cuda_backend ? TENSOR_OK : tn_refuse_plugin(file);
}

tensor_status tn_device_check(tensor_device_t device) {
  if (device == TENSOR_CPU) return TENSOR_OK;
  if (device < 0) return tn_fail(TENSOR_ERROR_DEVICE, "%d is not a device", device);
  if (load_plugin() != TENSOR_OK || tn_device_backend(device)->start(device) != TENSOR_OK)
    return tn_blame(tn_device_text(device).text);
  tn_start_reordering();
  return TENSOR_OK;
}

int32_t tn_cuda_device_count(void) { return load_plugin() == TENSOR_OK ? tn_cuda_backend->device_count() : 0; }

tn_tensor *tn_tensor_on_device(const tn_layout *layout, tn_dtype dtype, tensor_device_t device) {
  tn_memory memory = {.bytes = (size_t)(tn_layout_span(layout).end * tn_item_bytes(dtype)), .device = device};
  if (tn_device_backend(device)->allocate(&memory) != TENSOR_OK) return NULL;
  tn_tensor *tensor = tn_tensor_over(&memory, layout, dtype);
  if (!tensor) memory.release(&memory);
  return tensor;
}

tn_text tn_device_text(tensor_device_t device) {
  tn_text result = {"cpu"};
  if (device != TENSOR_CPU) snprintf(result.text, sizeof result.text, "cuda:%d", device - 1);
  return result;
}
