//! The methods that are generated from the operation table.

use tenuto_sys as sys;

use crate::error::check;
use crate::lists::length;
use crate::{Axes, DType, Device, Indices, Integer, Operand, Result, Shape, Slice, Tensor};

include!(concat!(env!("TENUTO_GENERATED"), "/operations.rs"));

impl Tensor {
    /// A view with the last two axes swapped. It has a new id, and copies nothing.
    pub fn transpose(&self) -> Result<Tensor> {
        self.swap_axes(-2, -1)
    }
}
