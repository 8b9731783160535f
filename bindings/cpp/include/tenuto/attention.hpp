// Multi-head attention.
#ifndef TENUTO_ATTENTION_HPP
#define TENUTO_ATTENTION_HPP

#include <tenuto/layers.hpp>

namespace tenuto::nn {

/** Projects queries, keys and values, attends in each head, and mixes the heads. */
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(int64_t embed_dim, int64_t num_heads, double dropout = 0, bool bias = true,
                     bool batch_first = false)
      : in_proj_weight(this, "in_proj_weight", xavier_weight({thrice(embed_dim), embed_dim})),
        in_proj_bias(this, "in_proj_bias", bias ? zeros({thrice(embed_dim)}) : Tensor()),
        out_proj(this, "out_proj", Linear(embed_dim, embed_dim, false)),
        num_heads_(num_heads),
        dropout_(dropout),
        batch_first_(batch_first) {
    if (bias) out_proj->bias = zeros({embed_dim}).set_requires_grad();
  }

  /** A mask is true where attending is barred, or adds to the scores. */
  Tensor forward(const Tensor &query, const Tensor &key, const Tensor &value, const Tensor &key_padding_mask = {},
                 const Tensor &attn_mask = {}, bool is_causal = false) const {
    return out_proj->forward(multi_head_attention(query, key, value, num_heads_, in_proj_weight, in_proj_bias,
                                                  key_padding_mask, attn_mask, is_training() ? dropout_ : 0, is_causal,
                                                  batch_first_));
  }

  /** Self-attention with no mask. */
  Tensor forward(const Tensor &input) const { return forward(input, input, input); }

  Parameter in_proj_weight, in_proj_bias;
  Child<Linear> out_proj;

 private:
  // A width that would overflow is one for the library to refuse.
  static int64_t thrice(int64_t width) { return width < 0 || width > INT64_MAX / 3 ? width : 3 * width; }

  int64_t num_heads_;
  double dropout_;
  bool batch_first_;
};

}  // namespace tenuto::nn

#endif
