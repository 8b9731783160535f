// A sentence-transformers folder with one layer of width 32, which reads 16 tokens and gives unit vectors of 64.
#ifndef TENUTO_TESTS_SUPPORT_TINY_MODEL_H
#define TENUTO_TESTS_SUPPORT_TINY_MODEL_H

#ifdef __cplusplus
extern "C" {
#endif

// Its tokens, from 0: [PAD] [UNK] [CLS] [SEP] the cat ##s a b c ##c
// It also gets the ONNX file below, as tiny.onnx.
// It does nothing where there is one already, and calls nothing of the library.
void write_tiny_model(const char *folder);

// An ONNX file. From "a" of [rows, 2] it gives y = relu(a [[1, 2], [3, -4]] + [0.5, 0]), and "k": twice the count of
// y's elements that are not 0. The weights are "w" and "b".
void write_tiny_onnx(const char *path);

#ifdef __cplusplus
}
#endif

#endif
