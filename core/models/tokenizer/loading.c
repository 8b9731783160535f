#include "core/files/loading.h"

#include "core/models/tokenizer/assembly.h"
#include "core/models/tokenizer/encoder.h"

static void read_gguf(tn_assembly *assembly, tn_input *input) {
  tn_reading reading = {.input = input, .file = tn_file_new(), .skips_tensors = true};
  tensor_status status = reading.file ? tn_read_with(&reading, tn_read_gguf) : TENSOR_ERROR_MEMORY;
  tn_reading_free(&reading);
  if (tn_note(assembly->findings, status)) tn_read_tokenizer_gguf(assembly, reading.file);
  tn_file_free(reading.file);
}

static void read_json(tn_assembly *assembly, tn_input *input) {
  tn_config config;
  if (tn_note(assembly->findings, tn_config_read(&config, input))) tn_read_tokenizer_json(assembly, &config.root);
  tn_config_free(&config);
}

// It has no tokenizer if there was no memory.
static tn_assembly begin(bool lowercases, tn_findings *findings) {
  tn_tokenizer *self = tn_allocate(sizeof *self);
  if (self) *self = (tn_tokenizer){.references = 1, .unknown = TN_NO_TOKEN, .padding.id = TN_NO_TOKEN};
  if (!self) tn_note(findings, TENSOR_ERROR_MEMORY);
  return (tn_assembly){self, findings, .lowercases = lowercases};
}

static tn_tokenizer *finish(tn_assembly *assembly) {
  tn_end_assembly(assembly);
  return tn_is_usable(assembly->findings) ? assembly->tokenizer : (tn_tokenizer_free(assembly->tokenizer), NULL);
}

tn_tokenizer *tn_tokenizer_of_gguf(const tn_file *file, tn_findings *findings) {
  tn_assembly assembly = begin(false, findings);
  if (assembly.tokenizer) tn_read_tokenizer_gguf(&assembly, file);
  return finish(&assembly);
}

tn_tokenizer *tn_tokenizer_read(tn_input *input, bool lowercases, tn_findings *findings) {
  tn_file_format format;
  if (!tn_note(findings, tn_recognise(input, &format))) return NULL;
  // To tn_recognise, any JSON object is an index of shards.
  if (format != TN_GGUF && format != TN_SHARDED)
    return tn_note_fault(findings, "it is neither a tokenizer.json nor GGUF"), NULL;
  tn_assembly assembly = begin(lowercases, findings);
  if (assembly.tokenizer) (format == TN_GGUF ? read_gguf : read_json)(&assembly, input);
  return finish(&assembly);
}

tn_tokenizer *tn_tokenizer_load_from(const tn_model_source *source, const char *folder, bool lowercases,
                                     tn_findings *findings) {
  static const char name[] = "tokenizer.json";
  tn_path path = source->path;
  if (!tn_is_sound(findings) || (source->is_folder && !tn_note(findings, tn_find_in(source, folder, name, &path))))
    return NULL;
  tn_input input;
  bool is_open = tn_note(findings, tn_input_open(&input, path.text, false));
  tn_tokenizer *self = is_open ? tn_tokenizer_read(&input, lowercases, findings) : NULL;
  tn_input_close(&input);
  if (source->is_folder) tn_about_path(name, findings->status);
  return self;
}

tn_tokenizer *tn_tokenizer_load(const char *source) {
  tn_model_source found;
  tn_findings findings = {.status = tn_find_source(&found, source)};
  tn_tokenizer *self = tn_tokenizer_load_from(&found, "", false, &findings);
  tn_about_path(source, tn_verdict(&findings));
  return self;
}

static void free_steps(const tn_text_steps *steps) {
  for (int i = 0; i < steps->count; i++) tn_pattern_free(&steps->items[i].pattern);
}

void tn_tokenizer_free(tn_tokenizer *self) {
  if (!self || !tn_reference_drop(&self->references)) return;
  tn_free_encoders(self);
  free_steps(&self->normalizers);
  free_steps(&self->pre_tokenizers);
  free_steps(&self->decoders);
  tn_arena_free(&self->arena);
  tn_free(self, sizeof *self);
}
