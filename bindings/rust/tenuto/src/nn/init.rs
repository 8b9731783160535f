//! Ways to give a parameter its first values. Each overwrites a tensor, and no tape records that.

use tenuto_sys as sys;

pub use crate::init::*;
use crate::text::c_text;
use crate::{Error, Result};

/// The factor for initial weights that suits "linear", a convolution such as "conv2d", "sigmoid", "tanh", "relu",
/// "selu", or "leaky_relu" with that slope.
pub fn calculate_gain(nonlinearity: &str, slope: f64) -> Result<f64> {
    let name = c_text("calculate_gain", nonlinearity)?;
    // SAFETY: the text ends in a NUL.
    let gain = unsafe { sys::tensor_init_calculate_gain(name.as_ptr(), slope) };
    if gain < 0.0 {
        Err(Error::last())
    } else {
        Ok(gain)
    }
}
