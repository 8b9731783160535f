#include "tests/support/tiny_model.h"

#include <stdbool.h>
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

static const char *const language_files[][2] = {
    {"config.json",
     "{'model_type': 'llama', 'vocab_size': 11, 'max_position_embeddings': 48, 'hidden_size': 32, 'eos_token_id': 2,"
     " 'intermediate_size': 32, 'num_attention_heads': 2, 'num_hidden_layers': 1, 'tie_word_embeddings': true}"},
    {"tokenizer_config.json", "{'chat_template': '{% for m in messages %}<s>{{ m.content | trim }}</s>{% endfor %}'}"},
    {"tokenizer.json",
     "{'added_tokens': [{'content': '<s>', 'special': true}, {'content': '</s>', 'special': true}],"
     " 'pre_tokenizer': {'type': 'Metaspace', 'replacement': '\u2581', 'split': false},"
     " 'decoder': {'type': 'Metaspace', 'replacement': '\u2581'},"
     " 'model': {'unk_token': '?', 'byte_fallback': true, 'merges': ['a t', '\u2581 c', '\u2581c at'], 'vocab': {'?': "
     "0,"
     "           '<s>': 1, '</s>': 2, '\u2581': 3, 'c': 4, 'a': 5, 't': 6, 's': 7, 'at': 8, '\u2581c': 9, '\u2581cat': "
     "10}}}"},
};

// A norm's weight has no rows.
typedef struct {
  const char *name;
  int rows;
} part;

static const part language_modules[] = {
    {"embed_tokens", TOKENS},
    {"norm", 0},
    {"layers.0.input_layernorm", 0},
    {"layers.0.post_attention_layernorm", 0},
    {"layers.0.self_attn.q_proj", WIDTH},
    {"layers.0.self_attn.k_proj", WIDTH},
    {"layers.0.self_attn.v_proj", WIDTH},
    {"layers.0.self_attn.o_proj", WIDTH},
    {"layers.0.mlp.gate_proj", WIDTH},
    {"layers.0.mlp.up_proj", WIDTH},
    {"layers.0.mlp.down_proj", WIDTH},
    {NULL, 0},
};

static const part modules[] = {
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
    {NULL, 0},
};

static FILE *create(const char *folder, const char *name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "w");
  if (!file) abort();
  return file;
}

static void describe(FILE *file, const char *module, const char *suffix, int rows, int *bytes) {
  fprintf(file, "%c\"%s.%s\":{\"dtype\":\"F32\",\"shape\":[", *bytes ? ',' : '{', module, suffix);
  if (rows) fprintf(file, "%d,", rows);
  int start = *bytes;
  *bytes += (rows ?: 1) * WIDTH * (int)sizeof(float);
  fprintf(file, "%d],\"data_offsets\":[%d,%d]}", WIDTH, start, *bytes);
}

static void write_weights(FILE *file, const part *each, bool has_biases) {
  fwrite(&(uint64_t){HEADER_BYTES}, sizeof(uint64_t), 1, file);
  int bytes = 0;
  for (; each->name; each++) {
    describe(file, each->name, "weight", each->rows, &bytes);
    if (has_biases && each->rows % WIDTH == 0) describe(file, each->name, "bias", 0, &bytes);
  }
  fprintf(file, "%*s", HEADER_BYTES + (int)sizeof(uint64_t) - (int)ftell(file), "}");
  for (uint32_t state = 1; bytes; bytes -= sizeof(float)) {
    state = state * 1664525 + 1013904223;
    fwrite(&(float){(float)(state >> 16) / 65536 - 0.5F}, sizeof(float), 1, file);
  }
  fclose(file);
}

static void write_files(const char *folder, const char *const (*contents)[2], size_t count) {
  for (size_t i = 0; i < count; i++) {
    FILE *file = create(folder, contents[i][0]);
    for (const char *next = contents[i][1]; *next; next++) fputc(*next == '\'' ? '"' : *next, file);
    fclose(file);
  }
}

void write_tiny_model(const char *folder) {
  char pooling[4096];
  snprintf(pooling, sizeof pooling, "%s/pooling", folder);
  mkdir(folder, 0700);
  if (mkdir(pooling, 0700) != 0) return;
  write_files(folder, files, sizeof files / sizeof *files);
  write_weights(create(folder, "model.safetensors"), modules, true);
  char onnx[4096];
  snprintf(onnx, sizeof onnx, "%s/tiny.onnx", folder);
  write_tiny_onnx(onnx);
}

void write_tiny_language_model(const char *folder) {
  mkdir(folder, 0700);
  write_files(folder, language_files, sizeof language_files / sizeof *language_files);
  write_weights(create(folder, "model.safetensors"), language_modules, false);
}
