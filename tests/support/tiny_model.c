#include "tests/support/tiny_model.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { WIDTH = 32, TOKENS = 11, POSITIONS = 16, HEADER_BYTES = 4096 };

// With ' in place of ".
static const char *const files[][2] = {
    {"modules.json",
     "[{'path': '', 'type': 'sentence_transformers.models.Transformer'},"
     " {'path': 'pooling', 'type': 'sentence_transformers.models.Pooling'},"
     " {'path': 'normalize', 'type': 'sentence_transformers.models.Normalize'}]"},
    {"pooling/config.json", "{'pooling_mode': ['mean', 'max']}"},
    {"config.json",
     "{'model_type': 'bert', 'vocab_size': 11, 'max_position_embeddings': 16, 'type_vocab_size': 1, 'hidden_size': 32,"
     " 'intermediate_size': 32, 'num_attention_heads': 2, 'num_hidden_layers': 1}"},
    {"tokenizer.json",
     "{'added_tokens': [{'content': '[PAD]', 'special': true}, {'content': '[CLS]', 'special': true},"
     "                  {'content': '[SEP]', 'special': true}],"
     " 'normalizer': {'type': 'BertNormalizer'}, 'pre_tokenizer': {'type': 'BertPreTokenizer'},"
     " 'decoder': {'type': 'WordPiece'}, 'post_processor': {'type': 'BertProcessing', 'cls': ['', 2], 'sep': ['', 3]},"
     " 'model': {'type': 'WordPiece', 'unk_token': '[UNK]', 'vocab': {'[PAD]': 0, '[UNK]': 1, '[CLS]': 2, '[SEP]': 3,"
     "           'the': 4, 'cat': 5, '##s': 6, 'a': 7, 'b': 8, 'c': 9, '##c': 10}}}"},
};

// A norm's weight has no rows.
static const struct {
  const char *name;
  int rows;
} modules[] = {
    {"embeddings.word_embeddings", TOKENS},
    {"embeddings.position_embeddings", POSITIONS},
    {"embeddings.token_type_embeddings", 1},
    {"embeddings.LayerNorm", 0},
    {"encoder.layer.0.attention.self.query", WIDTH},
    {"encoder.layer.0.attention.self.key", WIDTH},
    {"encoder.layer.0.attention.self.value", WIDTH},
    {"encoder.layer.0.attention.output.dense", WIDTH},
    {"encoder.layer.0.attention.output.LayerNorm", 0},
    {"encoder.layer.0.intermediate.dense", WIDTH},
    {"encoder.layer.0.output.dense", WIDTH},
    {"encoder.layer.0.output.LayerNorm", 0},
};

static FILE *create(const char *folder, const char *name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "w");
  if (!file) abort();
  return file;
}

static void describe(FILE *file, const char *module, const char *part, int rows, int *bytes) {
  fprintf(file, "%c\"%s.%s\":{\"dtype\":\"F32\",\"shape\":[", *bytes ? ',' : '{', module, part);
  if (rows) fprintf(file, "%d,", rows);
  int start = *bytes;
  *bytes += (rows ?: 1) * WIDTH * (int)sizeof(float);
  fprintf(file, "%d],\"data_offsets\":[%d,%d]}", WIDTH, start, *bytes);
}

static void write_weights(FILE *file) {
  fwrite(&(uint64_t){HEADER_BYTES}, sizeof(uint64_t), 1, file);
  int bytes = 0;
  for (size_t i = 0; i < sizeof modules / sizeof *modules; i++) {
    describe(file, modules[i].name, "weight", modules[i].rows, &bytes);
    if (modules[i].rows % WIDTH == 0) describe(file, modules[i].name, "bias", 0, &bytes);
  }
  fprintf(file, "%*s", HEADER_BYTES + (int)sizeof(uint64_t) - (int)ftell(file), "}");
  for (uint32_t state = 1; bytes; bytes -= sizeof(float)) {
    state = state * 1664525 + 1013904223;
    fwrite(&(float){(float)(state >> 16) / 65536 - 0.5F}, sizeof(float), 1, file);
  }
  fclose(file);
}

void write_tiny_model(const char *folder) {
  char pooling[4096];
  snprintf(pooling, sizeof pooling, "%s/pooling", folder);
  mkdir(folder, 0700);
  if (mkdir(pooling, 0700) != 0) return;
  for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
    FILE *file = create(folder, files[i][0]);
    for (const char *next = files[i][1]; *next; next++) fputc(*next == '\'' ? '"' : *next, file);
    fclose(file);
  }
  write_weights(create(folder, "model.safetensors"));
  char onnx[4096];
  snprintf(onnx, sizeof onnx, "%s/tiny.onnx", folder);
  write_tiny_onnx(onnx);
}
