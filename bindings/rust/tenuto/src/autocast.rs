//! Mixed precision.

use std::marker::PhantomData;

use tenuto_sys as sys;

use crate::error::check;
use crate::{DType, Device, Result};

/// While it lives, this thread takes products, convolutions and attention in half floats, and the losses in float32.
///
/// Dropping it brings back the setting that it found, so drop nested guards in reverse order.
///
/// ```
/// use tenuto::{Autocast, DType, Device};
///
/// let _guard = Autocast::new(Device::Cpu, DType::BF16)?;
/// assert_eq!(Autocast::dtype(Device::Cpu)?, DType::BF16);
/// # Ok::<(), tenuto::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "mixed precision ends when the guard is dropped"]
pub struct Autocast {
    device: Device,
    outer: DType,
    stays_on_thread: PhantomData<*const ()>,
}

impl Autocast {
    /// For tensors on the CPU, or else on any GPU. [`DType::F32`] switches it off.
    pub fn new(device: Device, dtype: DType) -> Result<Self> {
        let outer = Self::dtype(device)?;
        // SAFETY: it takes any numbers.
        check(unsafe { sys::tensor_set_autocast(device.id(), dtype.id()) })?;
        Ok(Self {
            device,
            outer,
            stays_on_thread: PhantomData,
        })
    }

    /// This thread's setting, which is [`DType::F32`] where it is off.
    pub fn dtype(device: Device) -> Result<DType> {
        // SAFETY: it takes any number.
        DType::from_id(unsafe { sys::tensor_autocast_dtype(device.id()) })
    }
}

impl Drop for Autocast {
    fn drop(&mut self) {
        // SAFETY: it takes any numbers, and has taken these.
        unsafe { sys::tensor_set_autocast(self.device.id(), self.outer.id()) };
    }
}
