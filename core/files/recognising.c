// Tells a file's format by its first bytes.
#include "core/files/gguf.h"
#include "core/files/loading.h"
#include "core/files/npy.h"
#include "core/files/safetensors.h"

enum { TELLING_BYTES = 16 << 10 };

// What people take for a file of tensors, or get in place of one.
static const struct {
  const char *start, *what;
} others[] = {
    {"version https://git-lfs", "a Git LFS pointer; run git lfs pull"},
    {"\x80\2\x8a\x0a\x6c\xfc\x9c\x46", "a PyTorch pickle, in torch.save's legacy format. " TN_PICKLE_ADVICE},
    {"\x80\2", "a Python pickle. " TN_PICKLE_ADVICE},
    {"\x80\3", "a Python pickle. " TN_PICKLE_ADVICE},
    {"\x80\4", "a Python pickle. " TN_PICKLE_ADVICE},
    {"\x80\5", "a Python pickle. " TN_PICKLE_ADVICE},
    {"<!DOCTYPE", "a web page; download the file itself"},
    {"<!doctype", "a web page; download the file itself"},
    {"<html", "a web page; download the file itself"},
    {"\x1f\x8b\x08", "compressed with gzip; unpack it first"},
    {"\x89HDF", "HDF5, which is not supported"},
    {"lmgg", "in a format of ggml's from before GGUF"},
    {"fmgg", "in a format of ggml's from before GGUF"},
    {"tjgg", "in a format of ggml's from before GGUF"},
    {"\xff\xfe", "text in UTF-16, and JSON has to be UTF-8"},
    {"\xfe\xff", "text in UTF-16, and JSON has to be UTF-8"},
};

static bool starts_with(tn_byte_cursor start, const char *text) { return tn_next_is(&start, text); }

tensor_status tn_recognise(tn_input *input, tn_file_format *format) {
  tn_byte_cursor start;
  TN_TRY(tn_input_view(input, 0, TELLING_BYTES, &start));
  // Safetensors comes first, since the length that it starts with may spell anything.
  tn_byte_cursor header = start, text = start;
  bool is_safetensors = tn_next_number(&header, 8) <= UINT32_MAX && tn_next_token_is(&header, "{");
  tn_next_is(&text, TN_BYTE_ORDER_MARK);
  tn_skip_spaces(&text);
  *format = is_safetensors                                                        ? TN_SAFETENSORS
            : starts_with(start, TN_GGUF_MAGIC)                                   ? TN_GGUF
            : starts_with(start, TN_NPY_MAGIC)                                    ? TN_NPY
            : starts_with(start, TN_ZIP_MEMBER) || starts_with(start, TN_ZIP_END) ? TN_NPZ
            : starts_with(text, "{")                                              ? TN_SHARDED
                                                                                  : TN_BY_SUFFIX;
  if (!input->bytes) return tn_malformed("the file is empty");
  for (size_t i = 0; *format == TN_BY_SUFFIX && i < sizeof others / sizeof *others; i++) {
    if (starts_with(text, others[i].start)) return tn_malformed("it is %s", others[i].what);
  }
  return TENSOR_OK;
}
