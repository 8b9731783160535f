// A sentence-transformers folder with one layer of width 32, which reads 16 tokens and gives unit vectors of 64.
#ifndef TENUTO_TESTS_SUPPORT_TINY_MODEL_H
#define TENUTO_TESTS_SUPPORT_TINY_MODEL_H

#ifdef __cplusplus
extern "C" {
#endif

// Its tokens, from 0: [PAD] [UNK] [CLS] [SEP] the cat ##s a b c ##c
// It does nothing where there is one already, and calls nothing of the library.
void write_tiny_model(const char *folder);

#ifdef __cplusplus
}
#endif

#endif
