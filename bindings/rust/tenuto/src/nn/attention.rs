//! Multi-head attention.

use super::parts::Status;
use super::{Layer, Linear, Parameter, module};
use crate::{Integer, Result, Tensor};

/// Projects queries, keys and values, attends in each head, and mixes the heads. As a [`Layer`] it is
/// self-attention with no mask.
#[derive(Debug)]
pub struct MultiheadAttention {
    /// The three projections, one above another.
    pub in_proj_weight: Parameter,
    /// Their biases.
    pub in_proj_bias: Option<Parameter>,
    /// What mixes the heads.
    pub out_proj: Linear,
    status: Status,
    num_heads: i64,
    dropout: f64,
    batch_first: bool,
}

module!(MultiheadAttention {
    in_proj_weight,
    in_proj_bias,
    out_proj,
    status
});

/// What may not be attended to. A mask is true there, or adds to the scores.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Masks<'a> {
    key_padding_mask: Option<&'a Tensor>,
    attn_mask: Option<&'a Tensor>,
    is_causal: bool,
}

impl<'a> Masks<'a> {
    /// None.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the mask for each example and key.
    pub fn key_padding_mask(mut self, mask: impl Into<Option<&'a Tensor>>) -> Self {
        self.key_padding_mask = mask.into();
        self
    }

    /// Sets the mask for each query and key, and perhaps first for each head of each example.
    pub fn attn_mask(mut self, mask: impl Into<Option<&'a Tensor>>) -> Self {
        self.attn_mask = mask.into();
        self
    }

    /// Sets whether later positions are barred.
    pub fn causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }
}

impl MultiheadAttention {
    /// One with PyTorch's defaults: biases, no dropout, and the tokens' axis before the batch's.
    pub fn new(embed_dim: impl Integer, num_heads: impl Integer) -> Result<Self> {
        let width = embed_dim.to_i64();
        let projected = width.saturating_mul(3);
        let in_proj_weight = Parameter::new(&Tensor::xavier_weight([projected, width])?)?;
        let mut out_proj = Linear::options(width, width).bias(false).build()?;
        out_proj.bias = Some(Parameter::new(&Tensor::zeros(width)?)?);
        Ok(Self {
            in_proj_weight,
            in_proj_bias: Some(Parameter::new(&Tensor::zeros(projected)?)?),
            out_proj,
            status: Status::default(),
            num_heads: num_heads.to_i64(),
            dropout: 0.0,
            batch_first: false,
        })
    }

    /// Takes its biases away.
    #[must_use]
    pub fn without_bias(mut self) -> Self {
        (self.in_proj_bias, self.out_proj.bias) = (None, None);
        self
    }

    pub(super) fn bias(self, has_bias: bool) -> Self {
        if has_bias { self } else { self.without_bias() }
    }

    /// Sets the chance that training drops a key's weight.
    #[must_use]
    pub fn dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }

    /// Sets whether the batch's axis comes before the tokens'.
    #[must_use]
    pub fn batch_first(self, batch_first: bool) -> Self {
        Self {
            batch_first,
            ..self
        }
    }

    /// Applies it.
    pub fn attend(
        &self,
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        masks: Masks,
    ) -> Result<Tensor> {
        self.status.version.watch();
        let heads = query.multi_head_attention_with(
            key,
            value,
            self.num_heads,
            &*self.in_proj_weight,
            self.in_proj_bias.as_deref(),
            masks.key_padding_mask,
            masks.attn_mask,
            if self.status.is_training() {
                self.dropout
            } else {
                0.0
            },
            masks.is_causal,
            self.batch_first,
        )?;
        self.out_proj.forward(&heads)
    }
}

impl Layer for MultiheadAttention {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.attend(input, input, input, Masks::default())
    }
}
