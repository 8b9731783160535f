//! A tensor's side of differentiation.

use tenuto_sys as sys;

use crate::error::check;
use crate::handles::adopt_optional;
use crate::{Error, Result, Tensor};

/// # Gradients
impl Tensor {
    /// Whether gradients flow to it or through it.
    pub fn requires_grad(&self) -> bool {
        // SAFETY: the handle is live.
        unsafe { sys::tensor_requires_grad(self.as_raw()) == 1 }
    }

    /// Whether it is a leaf or requires no gradient, unlike the result of a recorded operation.
    pub fn is_leaf(&self) -> Result<bool> {
        // SAFETY: the handle is live.
        match unsafe { sys::tensor_is_leaf(self.as_raw()) } {
            -1 => Err(Error::last()),
            answer => Ok(answer == 1),
        }
    }

    /// Makes a floating-point tensor a leaf, in which backward passes collect a gradient, or stops
    /// that.
    pub fn set_requires_grad(&self, requires_grad: bool) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_set_requires_grad(self.as_raw(), requires_grad) })
    }

    /// A leaf's gradient, if it has one.
    pub fn grad(&self) -> Result<Option<Tensor>> {
        // SAFETY: the handle is live, and what comes back is null, absent or a new handle.
        unsafe { adopt_optional(sys::tensor_grad(self.as_raw())) }
    }

    /// Gives a leaf a gradient of its own shape, dtype and device.
    pub fn set_grad(&self, grad: &Tensor) -> Result<()> {
        // SAFETY: both handles are live.
        check(unsafe { sys::tensor_set_grad(self.as_raw(), grad.as_raw()) })
    }

    /// Has backward passes collect its gradient although it is no leaf.
    pub fn retain_grad(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_retain_grad(self.as_raw()) })
    }

    /// Clears a leaf's gradient.
    pub fn clear_grad(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_clear_grad(self.as_raw()) })
    }

    /// A tensor of the same memory, through which no gradient flows.
    pub fn detach(&self) -> Result<Tensor> {
        // SAFETY: the handle is live, and the one that comes back is new.
        unsafe { Self::adopt(sys::tensor_detach(self.as_raw())) }
    }
}
