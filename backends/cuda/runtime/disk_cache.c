#include "backends/cuda/runtime/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/machine.h"
#include "core/base/memory.h"

// A file is the key, a zero byte, the image, and the image's hash. Its time is that of its last use.

enum { NAME_LENGTH = 16, DEFAULT_MEGABYTES = 256 };

static bool path_for(const tn_string *key, char *path) {
  const char *chosen = getenv("TENUTO_KERNEL_CACHE"), *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  const char *root = chosen ? chosen : caches && *caches ? caches : home;
  const char *folder = chosen ? "" : root == caches ? "/tenuto/kernels" : "/.cache/tenuto/kernels";
  if (!root || !*root) return false;
  return snprintf(path, PATH_MAX, "%s%s/%016" PRIx64, root, folder, tn_hash(key->data, key->length)) < PATH_MAX;
}

static bool is_sound(const char *contents, size_t image_bytes, const tn_string *key) {
  const char *image = contents + key->length + 1;
  uint64_t hash = tn_hash(image, image_bytes);
  return memcmp(contents, key->data, key->length + 1) == 0 && memcmp(image + image_bytes, &hash, sizeof hash) == 0;
}

bool tn_cache_read(const tn_string *key, tn_string *image) {
  char path[PATH_MAX];
  struct stat about;
  size_t framing = key->length + 1 + sizeof(uint64_t);
  if (!path_for(key, path) || stat(path, &about) != 0 || !S_ISREG(about.st_mode)) return false;
  size_t bytes = (size_t)about.st_size;
  FILE *file = bytes > framing ? fopen(path, "rbe") : NULL;
  if (!file) return false;
  char *contents = malloc(bytes);
  bool is_usable = contents && fread(contents, 1, bytes, file) == bytes && is_sound(contents, bytes - framing, key);
  if (is_usable) futimens(fileno(file), NULL);
  fclose(file);
  if (!is_usable) return free(contents), false;
  *image =
      (tn_string){.data = memmove(contents, contents + key->length + 1, bytes - framing), .length = bytes - framing};
  return true;
}

static void make_folders_of(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
  }
}

typedef struct {
  int64_t used, bytes;
  char name[NAME_LENGTH + sizeof ".XXXXXX"];
} cached_file;

static int by_use(const void *a, const void *b) {
  int64_t first = ((const cached_file *)a)->used, second = ((const cached_file *)b)->used;
  return (first > second) - (first < second);
}

// The user may have named a folder that holds other things, so only a kernel's name counts.
static bool is_ours(int folder, const char *name, struct stat *about) {
  size_t length = strlen(name);
  if (strspn(name, "0123456789abcdef") != NAME_LENGTH) return false;
  if (length != NAME_LENGTH && (name[NAME_LENGTH] != '.' || length != NAME_LENGTH + strlen(".XXXXXX"))) return false;
  return fstatat(folder, name, about, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(about->st_mode);
}

// Deletes the files that have gone unused for longest.
static void shrink_to(const char *path, int64_t most_bytes) {
  int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  DIR *entries = fdopendir(folder);
  if (!entries) return (void)close(folder);
  tn_vector list = {0};
  int64_t bytes = 0;
  struct stat about;
  for (const struct dirent *entry; (entry = readdir(entries));) {
    cached_file *file = is_ours(folder, entry->d_name, &about) ? tn_vector_push(&list, sizeof *file) : NULL;
    if (!file) continue;
    *file = (cached_file){about.st_mtim.tv_sec * 1000 + about.st_mtim.tv_nsec / 1000000, about.st_size, ""};
    memcpy(file->name, entry->d_name, strlen(entry->d_name));
    bytes += file->bytes;
  }
  cached_file *files = list.items;
  if (files) qsort(files, list.count, sizeof *files, by_use);
  for (size_t i = 0; files && i < list.count && bytes > most_bytes; i++) {
    if (unlinkat(folder, files[i].name, 0) == 0) bytes -= files[i].bytes;
  }
  tn_vector_free(&list, sizeof *files);
  closedir(entries);
}

// Looks at a process's first write, and leaves room for an eighth of the limit before it has to look again.
static void keep_within_limit(char *path, int64_t added_bytes) {
  static _Atomic(int64_t) written_since_look = INT64_MAX / 2;
  int64_t limit = tn_smaller(tn_setting("TENUTO_KERNEL_CACHE_MB", DEFAULT_MEGABYTES), INT32_MAX) << 20;
  if ((written_since_look += added_bytes) < limit / 8) return;
  written_since_look = 0;
  *strrchr(path, '/') = '\0';
  shrink_to(path, limit - limit / 8);
}

void tn_cache_write(const tn_string *key, const tn_string *image) {
  char path[PATH_MAX], unfinished[PATH_MAX + sizeof ".XXXXXX"];
  if (!path_for(key, path)) return;
  make_folders_of(path);
  snprintf(unfinished, sizeof unfinished, "%s.XXXXXX", path);
  int file = mkstemp(unfinished);
  if (file < 0) return;
  uint64_t hash = tn_hash(image->data, image->length);
  bool is_whole = write(file, key->data, key->length + 1) == (ssize_t)key->length + 1 &&
                  write(file, image->data, image->length) == (ssize_t)image->length &&
                  write(file, &hash, sizeof hash) == sizeof hash;
  if (close(file) != 0 || !is_whole || rename(unfinished, path) != 0) unlink(unfinished);
  keep_within_limit(path, (int64_t)(key->length + image->length));
}
