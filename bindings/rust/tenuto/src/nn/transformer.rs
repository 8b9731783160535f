//! A transformer's encoder and decoder.

use super::parts::key_within;
use super::{
    Layer, LayerNorm, Module, Part, PartMut, TransformerDecoderLayer, TransformerEncoderLayer,
};
use crate::{Result, Tensor};

/// Transformer layers one after another, and then a norm if there is one.
#[derive(Debug)]
#[non_exhaustive]
pub struct TransformerStack<L> {
    /// The layers.
    pub layers: Vec<L>,
    /// What follows the last.
    pub norm: Option<LayerNorm>,
}

/// PyTorch's `TransformerEncoder`.
pub type TransformerEncoder = TransformerStack<TransformerEncoderLayer>;

/// PyTorch's `TransformerDecoder`.
pub type TransformerDecoder = TransformerStack<TransformerDecoderLayer>;

impl<L> TransformerStack<L> {
    /// `make` gives a new layer each time.
    pub fn new(
        make: impl FnMut() -> Result<L>,
        num_layers: usize,
        norm: impl Into<Option<LayerNorm>>,
    ) -> Result<Self> {
        let layers = std::iter::repeat_with(make).take(num_layers);
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            norm: norm.into(),
        })
    }

    /// Applies it. `apply` runs one layer, and so supplies the masks and a decoder's memory:
    /// `|layer, x| layer.forward_with(x, None, &padding, false)`.
    pub fn forward_with(
        &self,
        input: &Tensor,
        mut apply: impl FnMut(&L, &Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let output = self
            .layers
            .iter()
            .try_fold(input.clone(), |x, layer| apply(layer, &x))?;
        match &self.norm {
            Some(norm) => norm.forward(&output),
            None => Ok(output),
        }
    }
}

impl<L: Module> Module for TransformerStack<L> {
    fn visit(&self, key: &str, visitor: &mut dyn FnMut(&str, Part)) {
        self.layers.visit(&key_within(key, "layers"), visitor);
        self.norm.visit(&key_within(key, "norm"), visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(PartMut)) {
        self.layers.visit_mut(visitor);
        self.norm.visit_mut(visitor);
    }
}

impl<L: Layer> Layer for TransformerStack<L> {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.forward_with(input, L::forward)
    }
}
