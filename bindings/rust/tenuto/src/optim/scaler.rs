//! Scaling gradients, for training in float16.

use tenuto_sys as sys;

use super::Optimizer;
use crate::error::check;
use crate::handles::Object;
use crate::{Integer, Result, Tensor};

/// Multiplies a loss by a scale, so that small float16 gradients do not vanish, and skips the steps that overflow.
///
/// It never waits for a GPU, and a graph may hold all but [`set_state`](Self::set_state).
#[derive(Debug)]
pub struct GradScaler(Object<sys::tensor_scaler_t>);

impl GradScaler {
    /// With PyTorch's settings: 65536, 2, 0.5 and 2000.
    pub fn new() -> Result<Self> {
        Self::with(65536.0, 2.0, 0.5, 2000)
    }

    /// The scale is multiplied by `backoff` after an overflow, and by `growth` after `interval` updates with none.
    pub fn with(scale: f64, growth: f64, backoff: f64, interval: impl Integer) -> Result<Self> {
        // SAFETY: the handle that comes back is new.
        unsafe {
            Object::adopt(sys::tensor_scaler_create(
                scale,
                growth,
                backoff,
                interval.to_i64(),
            ))
        }
        .map(Self)
    }

    /// The handle, for calls through `tenuto-sys`. It still belongs to this scaler.
    pub fn as_raw(&self) -> *mut sys::tensor_scaler_t {
        self.0.as_ptr()
    }

    /// The loss times the scale.
    pub fn scale(&self, loss: &Tensor) -> Result<Tensor> {
        // SAFETY: the handles are live, and the one that comes back is new.
        unsafe { Tensor::adopt(sys::tensor_scaler_scale(self.as_raw(), loss.as_raw())) }
    }

    /// Divides the gradients by the scale before the step does, as clipping and a step of your own need. It returns
    /// a bool: whether one of them is not finite.
    pub fn unscale(&self, optimizer: &Optimizer) -> Result<Tensor> {
        // SAFETY: the handles are live, and the one that comes back is new.
        unsafe {
            Tensor::adopt(sys::tensor_scaler_unscale(
                self.as_raw(),
                optimizer.as_raw(),
            ))
        }
    }

    /// Does that if it has not been done, and takes the step unless a gradient is not finite.
    pub fn step(&self, optimizer: &Optimizer) -> Result<()> {
        // SAFETY: the handles are live.
        check(unsafe { sys::tensor_scaler_step(self.as_raw(), optimizer.as_raw()) })
    }

    /// Moves the scale, once all the optimizers have stepped.
    pub fn update(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_scaler_update(self.as_raw()) })
    }

    /// Makes it part of the optimizer's checkpoints, as a step also does. Call it before you load one.
    pub fn attach(&self, optimizer: &Optimizer) -> Result<()> {
        // SAFETY: the handles are live.
        check(unsafe { sys::tensor_scaler_attach(self.as_raw(), optimizer.as_raw()) })
    }

    /// Six float64, of which the first is the scale.
    pub fn state(&self) -> Result<Tensor> {
        // SAFETY: the handle is live, and the one that comes back is new.
        unsafe { Tensor::adopt(sys::tensor_scaler_state(self.as_raw())) }
    }

    /// Goes on from such a state.
    pub fn set_state(&self, state: &Tensor) -> Result<()> {
        // SAFETY: the handles are live.
        check(unsafe { sys::tensor_scaler_set_state(self.as_raw(), state.as_raw()) })
    }
}
