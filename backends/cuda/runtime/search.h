// Where NVIDIA's libraries are looked for. A toolkit is often installed where the loader does not look, and pip's
// packages always are.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_SEARCH_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_SEARCH_H

// Opens a library of CUDA `major` by its file's name. NULL, with an error that says what is missing and what was tried.
void *tn_open_library(const char *what, const char *file, int major);

#endif
