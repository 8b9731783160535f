#ifndef TENUTO_ABI_FILES_H
#define TENUTO_ABI_FILES_H

#include "abi/entry.h"
#include "core/files/file.h"

// Takes over the file, which is NULL after a failure. Returns NULL with the finished error.
tensor_file_t *tn_hand_out_file(const char *operation, tn_file *file);

#endif
