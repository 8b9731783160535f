// The libFuzzer target of language models. Its input is a GGUF file, or takes the place of a tiny folder's JSON files
// or its chat template. Whatever loads is then used. It saves files in the current folder, and a seed beside that.
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <tenuto/tenuto.h>

#include "core/files/dictionary.h"
#include "tests/support/tiny_model.h"

static void replace(const char *path, const uint8_t *data, size_t bytes) {
  FILE *file = fopen(path, "w");
  assert(file);
  fwrite(data, 1, bytes, file);
  fclose(file);
}

static void use(const tensor_language_model_t *model) {
  static const char *const messages[] = {"user", " cat</s>\n\u00e9", "assistant", "a", "user", ""};
  tensor_generation_t *generation = tensor_generation_new(model);
  tensor_generation_set(generation, "max_tokens", 2);
  tensor_generation_seed(generation, 1);
  tensor_generation_add_chat(generation, messages, NULL, sizeof messages / sizeof *messages, 0);
  tensor_generation_add_text(generation, "cat", strlen("cat"));
  char text[1 << 14];
  int64_t bytes = tensor_generation_run(generation) ? -1 : tensor_generation_text(generation, 0, text, sizeof text);
  assert(bytes < 0 || bytes >= (int64_t)sizeof text || tn_is_utf8(text, (size_t)bytes));
  tensor_generation_release(generation);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {  // NOLINT(readability-identifier-naming)
  (void)count, (void)arguments;
  write_tiny_language_model("with-config");
  write_tiny_language_model("with-template");
  tensor_language_model_t *model = tensor_language_model_load("with-template", TENSOR_CPU, TENSOR_DEFAULT_DTYPE,
                                                              TENSOR_DEFAULT_DTYPE, TENSOR_LANGUAGE_NO_CHAT);
  tensor_language_model_save(model, "../language.seeds/gguf", "Q4_0");
  return tensor_language_model_release(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {  // NOLINT(readability-identifier-naming)
  bool is_gguf = bytes >= 4 && memcmp(data, "GGUF", 4) == 0, is_json = bytes >= 2 && memcmp(data, "{\"", 2) == 0;
  replace(is_gguf   ? "language.gguf"
          : is_json ? "with-config/config.json"
                    : "with-template/chat_template.jinja",
          data, bytes);
  if (is_json) replace("with-config/tokenizer_config.json", data, bytes);
  tensor_language_model_t *model =
      tensor_language_model_load(is_gguf   ? "language.gguf"
                                 : is_json ? "with-config"
                                           : "with-template",
                                 TENSOR_CPU, TENSOR_DEFAULT_DTYPE, TENSOR_DEFAULT_DTYPE, 0);
  if (model) use(model);
  if (model && is_gguf) tensor_language_model_save(model, "again.gguf", "Q4_0");
  return tensor_language_model_release(model);
}
