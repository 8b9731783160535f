//! The layers that are generated from bindings/layers.toml.
#![allow(
    clippy::new_without_default,
    reason = "every layer is made in the same way"
)]
#![allow(clippy::too_many_arguments, reason = "they are PyTorch's")]

use super::parts::Status;
use super::weights::weights_of;
use super::{Buffer, Layer, MultiheadAttention, Parameter, RecurrentWeights, module};
use crate::{DType, Floats, Integer, Integers, OptionalOperand, Result, Tensor};

include!(concat!(env!("TENUTO_GENERATED"), "/layers.rs"));
