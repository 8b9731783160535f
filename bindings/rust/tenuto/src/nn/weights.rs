//! The lists of weights that the operations of recurrent and transformer layers take.

use tenuto_sys as sys;

use super::parts::key_within;
use super::{Module, Parameter, Part, PartMut};
use crate::format::printed;
use crate::{Result, Tensor};

/// The parameters of a recurrent layer. Their keys, such as `weight_ih_l0`, are the layer's own.
#[derive(Debug)]
pub struct RecurrentWeights(Vec<(String, Parameter)>);

impl RecurrentWeights {
    pub(super) fn new(
        gates: i64,
        inputs: i64,
        hidden: i64,
        layers: i64,
        bias: bool,
        bidirectional: bool,
        projected: i64,
    ) -> Result<Self> {
        // SAFETY: the buffer has that capacity.
        let keys = printed(|text, room| unsafe {
            sys::tensor_recurrent_keys(layers, bias, bidirectional, projected, text, room)
        })?;
        let weights = keys.split_terminator('\0').enumerate().map(|(i, key)| {
            let values = Tensor::initial_recurrent_weight_with(
                i,
                gates,
                inputs,
                hidden,
                bias,
                bidirectional,
                projected,
                None,
                None,
            )?;
            Ok((key.to_owned(), Parameter::new(&values)?))
        });
        weights.collect::<Result<_>>().map(Self)
    }

    /// The one with a key.
    pub fn get(&self, key: &str) -> Option<&Parameter> {
        let found = self.0.iter().find(|(own, _)| own == key);
        found.map(|(_, weight)| weight)
    }
}

impl Module for RecurrentWeights {
    fn visit(&self, key: &str, visitor: &mut dyn FnMut(&str, Part)) {
        let layer = key.rsplit_once('.').map_or("", |(layer, _)| layer);
        for (name, weight) in &self.0 {
            weight.visit(&key_within(layer, name), visitor);
        }
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(PartMut)) {
        for (_, weight) in &mut self.0 {
            weight.visit_mut(visitor);
        }
    }
}

/// In order, and a tied one as often as it is used.
pub(super) fn weights_of(layer: &impl Module) -> Vec<Tensor> {
    let mut weights = Vec::new();
    layer.visit("", &mut |_, part| {
        if let Part::Parameter(weight) = part {
            weights.push(weight.clone());
        }
    });
    weights
}
