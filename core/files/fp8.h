// Floats of 8 bits, which files hold and tensors do not. Each is exactly a bfloat16.
#ifndef TENUTO_CORE_FILES_FP8_H
#define TENUTO_CORE_FILES_FP8_H

#include <stdint.h>

typedef struct tn_fp8 tn_fp8;

// By its name in safetensors, or NULL.
const tn_fp8 *tn_fp8_named(const char *name);

// `items` has room for the bfloat16s, and the bytes lie in its second half.
void tn_widen_fp8(const tn_fp8 *format, char *items, int64_t count);

#endif
