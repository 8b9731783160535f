#include "core/models/source.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/files/loading.h"

enum { LONGEST_NAME = 200, COMMIT_DIGITS = 40 };

// Returns false, with errno set, if it does not fit.
__attribute__((format(printf, 2, 3))) static bool print_path(tn_path *path, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(path->text, sizeof path->text, format, arguments);
  va_end(arguments);
  if (length >= 0 && length < (int)sizeof path->text) return true;
  errno = ENAMETOOLONG;
  return false;
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

// ---- The hub's cache ----

// Such as "gpt2" or "owner/model".
static bool is_hub_name(const char *text) {
  static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
  size_t length = strlen(text);
  return length && length <= LONGEST_NAME && strspn(text, allowed) == length && !strchr("-./", text[0]) &&
         strchr(text, '/') == strrchr(text, '/') && !strstr(text, "..") && !strstr(text, "--") &&
         !ends_with(text, "/") && !ends_with(text, ".json") && !ends_with(text, ".gguf") && !ends_with(text, ".onnx");
}

// In the order in which huggingface_hub consults them.
static bool find_cache(tn_path *cache) {
  static const struct {
    const char *variable, *below;
  } places[] = {{"HF_HUB_CACHE", ""},
                {"HUGGINGFACE_HUB_CACHE", ""},
                {"HF_HOME", "/hub"},
                {"XDG_CACHE_HOME", "/huggingface/hub"},
                {"HOME", "/.cache/huggingface/hub"}};
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    const char *value = getenv(places[i].variable);
    if (!value || !*value) continue;
    const char *home = value[0] == '~' && value[1] == '/' ? getenv("HOME") : NULL;
    return print_path(cache, "%s%s%s", home ?: "", value + !!home, places[i].below);
  }
  return false;
}

static tensor_status ask_for_download(const char *name, const char *cause) {
  tn_file_errno = ENOENT;
  return tn_fail(TENSOR_ERROR_FILE, "%s; if the hub has it, run: hf download %s", cause, name);
}

static tensor_status not_in_cache(const char *name) {
  return ask_for_download(name, "there is no such file or folder, and no such model in the Hugging Face cache");
}

static tensor_status read_commit(const char *name, const char *path, char commit[COMMIT_DIGITS + 1]) {
  struct stat facts;
  if (stat(path, &facts) != 0 && (errno == ENOENT || errno == ENOTDIR)) return not_in_cache(name);
  tn_input input;
  tensor_status status = tn_input_open(&input, path, false);
  if (status == TENSOR_OK && input.bytes >= COMMIT_DIGITS)
    status = tn_report_read(tn_input_read(&input, 0, commit, COMMIT_DIGITS));
  tn_input_close(&input);
  TN_TRY(tn_about_path(path, status));
  return strspn(commit, "0123456789abcdef") == COMMIT_DIGITS ? TENSOR_OK : not_in_cache(name);
}

static tensor_status find_snapshot(const char *name, tn_path *snapshot) {
  const char *slash = strchr(name, '/');
  int owner_bytes = slash ? (int)(slash - name) : 0;
  tn_path cache, model, reference;
  if (!find_cache(&cache) ||
      !print_path(&model, "%s/models--%.*s%s%s", cache.text, owner_bytes, name, slash ? "--" : "",
                  slash ? slash + 1 : name) ||
      !print_path(&reference, "%s/refs/main", model.text)) {
    return not_in_cache(name);
  }
  char commit[COMMIT_DIGITS + 1] = "";
  TN_TRY(read_commit(name, reference.text, commit));
  return print_path(snapshot, "%s/snapshots/%s", model.text, commit) ? TENSOR_OK : not_in_cache(name);
}

tensor_status tn_find_source(tn_model_source *source, const char *given) {
  tn_file_errno = 0;
  struct stat facts;
  bool exists = print_path(&source->path, "%s", given) && stat(given, &facts) == 0;
  source->is_folder = !exists || S_ISDIR(facts.st_mode);
  source->name = exists ? NULL : given;
  if (exists) return TENSOR_OK;
  if ((errno != ENOENT && errno != ENOTDIR) || !is_hub_name(given)) return tn_fail_to("open it");
  return find_snapshot(given, &source->path);
}

// ---- Its files ----

// Links are followed, since the cache is made of them.
bool tn_stays_inside(const char *folder) {
  for (const char *dots = folder; (dots = strstr(dots, "..")); dots++) {
    if ((dots == folder || dots[-1] == '/') && (!dots[2] || dots[2] == '/')) return false;
  }
  return folder[0] != '/';
}

tensor_status tn_path_in(const tn_model_source *source, const char *folder, const char *file, tn_path *path) {
  if (!tn_stays_inside(folder)) return tn_malformed("the folder \"%.200s\" lies outside the model's", folder);
  bool fits = print_path(path, "%s/%s%s%s", source->path.text, folder, *folder ? "/" : "", file);
  return fits ? TENSOR_OK : tn_fail_to("open it");
}

// One that cannot be looked at counts, so that opening it gives the cause.
bool tn_source_has(const tn_model_source *source, const char *folder, const char *file) {
  tn_path path;
  struct stat facts;
  return !tn_stays_inside(folder) || !print_path(&path, "%s/%s/%s", source->path.text, folder, file) ||
         stat(path.text, &facts) == 0 || errno != ENOENT;
}

tensor_status tn_find_in(const tn_model_source *source, const char *folder, const char *file, tn_path *path) {
  TN_TRY(tn_path_in(source, folder, file, path));
  if (tn_source_has(source, folder, file)) return TENSOR_OK;
  char cause[2 * LONGEST_NAME];
  snprintf(cause, sizeof cause, "%s has no %.*s", source->name ? "its copy in the cache" : "the folder", LONGEST_NAME,
           path->text + strlen(source->path.text) + 1);
  if (source->name) return ask_for_download(source->name, cause);
  tn_file_errno = ENOENT;
  return tn_fail(TENSOR_ERROR_FILE, "%s", cause);
}

static tensor_status load_config(tn_config *config, const char *path) {
  tn_input input;
  tn_file_format format;
  tensor_status status = tn_input_open(&input, path, false);
  status = status ?: tn_recognise(&input, &format) ?: tn_config_read(config, &input);
  tn_input_close(&input);
  return status;
}

void tn_with_config(const tn_model_source *source, const char *folder, const char *file, bool is_required,
                    tn_findings *findings, tn_config_reader *reader, void *context) {
  if (!tn_is_sound(findings)) return;
  tn_config config = {0};
  if (!is_required && !tn_source_has(source, folder, file)) return reader(context, &config.root);
  tn_path path;
  if (!tn_note(findings, tn_find_in(source, folder, file, &path))) return;
  if (tn_note(findings, load_config(&config, path.text))) reader(context, &config.root);
  tn_config_free(&config);
  tn_about_path(path.text + strlen(source->path.text) + 1, findings->status);
}
