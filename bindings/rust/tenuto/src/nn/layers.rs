//! The layers that are generated from bindings/layers.toml.
#![allow(
    clippy::new_without_default,
    reason = "every layer is made in the same way"
)]

use super::parts::Status;
use super::{Buffer, Layer, Parameter, module};
use crate::{DType, Floats, Integer, Integers, Result, Tensor};

include!(concat!(env!("TENUTO_GENERATED"), "/layers.rs"));
