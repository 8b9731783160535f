// The folders of models with one layer of width 32. Writing them calls nothing of the library.
#ifndef TENUTO_TESTS_SUPPORT_TINY_MODEL_H
#define TENUTO_TESTS_SUPPORT_TINY_MODEL_H

#ifdef __cplusplus
extern "C" {
#endif

// An embedder, which reads 16 tokens and gives unit vectors of 64.
// Its tokens, from 0: [PAD] [UNK] [CLS] [SEP] the cat ##s a b c ##c
// It also gets the ONNX file below, as tiny.onnx.
// It does nothing where there is one already.
void write_tiny_model(const char *folder);

// An ONNX file. From "a" of [rows, 2] it gives y = relu(a [[1, 2], [3, -4]] + [0.5, 0]), and "k": twice the count of
// y's elements that are not 0. The weights are "w" and "b".
void write_tiny_onnx(const char *path);

// A Llama with a context of 48, whose template puts each message between <s> and </s>.
// Its tokens, from 0, with _ for a space: ? <s> </s> _ c a t s at _c _cat
void write_tiny_language_model(const char *folder);

#ifdef __cplusplus
}
#endif

#endif
