#include "backends/cuda/runtime/search.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"

typedef struct {
  const char *file;
  void *library;
  char failure[256];  // of the last file that was there and did not load
} search;

// The root is taken as it is, and what is under it is a pattern.
static void look_in(search *self, const char *root, const char *folders) {
  if (self->library || !root || !*root || strlen(root) >= PATH_MAX) return;
  char pattern[3 * PATH_MAX], *end = pattern;
  for (; *root; *end++ = *root++) {
    if (strchr("*?[\\", *root)) *end++ = '\\';
  }
  snprintf(end, PATH_MAX, "%s/%s", folders, self->file);
  glob_t found = {0};
  glob(pattern, 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc && !self->library; i++) {
    self->library = dlopen(found.gl_pathv[i], RTLD_NOW | RTLD_LOCAL);
    if (!self->library) snprintf(self->failure, sizeof self->failure, "%s", dlerror());
  }
  globfree(&found);
}

void *tn_open_library(const char *what, const char *file, int major) {
  static const char anchor;
  search self = {file, dlopen(file, RTLD_NOW | RTLD_LOCAL), ""};
  Dl_info plugin = {0};
  char folder[PATH_MAX] = "", versioned[32];
  if (dladdr(&anchor, &plugin) && realpath(plugin.dli_fname, folder)) *strrchr(folder, '/') = '\0';
  look_in(&self, folder, "/../nvidia/*/lib");
  look_in(&self, getenv("VIRTUAL_ENV"), "/lib/python*/site-packages/nvidia/*/lib");
  look_in(&self, getenv("CONDA_PREFIX"), "/lib/python*/site-packages/nvidia/*/lib");
  look_in(&self, getenv("CONDA_PREFIX"), "/lib");
  look_in(&self, getenv("CUDA_HOME"), "/lib64");
  look_in(&self, getenv("CUDA_PATH"), "/lib64");
  look_in(&self, "/usr/local/cuda", "/lib64");
  snprintf(versioned, sizeof versioned, "/cuda-%d*/lib64", major);
  look_in(&self, "/usr/local", versioned);
  if (self.library) return self.library;
  if (*self.failure) return tn_fail_null(TENSOR_ERROR_DEVICE, "%s could not be loaded: %s", what, self.failure);
  return tn_fail_null(TENSOR_ERROR_DEVICE,
                      "%s is missing: %s is not on the loader's path, among pip's packages, or under CONDA_PREFIX, "
                      "CUDA_HOME, CUDA_PATH or /usr/local/cuda*",
                      what, file);
}
