//! Sequences of random numbers.

use tenuto_sys as sys;

use crate::error::check;
use crate::handles::Object;
use crate::{Result, Tensor};

/// A sequence of random numbers, for every device. Any thread may use it at any time.
///
/// ```
/// use tenuto::{Generator, Tensor};
///
/// let generator = Generator::seeded(7)?;
/// let state = generator.state()?;
/// let first = generator.run(|| Tensor::randn(())?.item::<f32>())?;
/// generator.set_state(&state)?;
/// assert_eq!(generator.run(|| Tensor::randn(())?.item::<f32>())?, first);
/// # Ok::<(), tenuto::Error>(())
/// ```
#[derive(Debug)]
pub struct Generator(Object<sys::tensor_generator_t>);

/// Leaves the generator even if the closure panics.
struct Entered;

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: it has no precondition.
        unsafe { sys::tensor_generator_leave() };
    }
}

impl Generator {
    /// A sequence of its own, which the system seeds.
    pub fn new() -> Result<Self> {
        // SAFETY: the handle that comes back is new.
        unsafe { Object::adopt(sys::tensor_generator_create()) }.map(Self)
    }

    /// A sequence of its own. One seed gives the same numbers in any generator.
    pub fn seeded(seed: u64) -> Result<Self> {
        let generator = Self::new()?;
        generator.manual_seed(seed).map(|()| generator)
    }

    /// The sequence that operations use by default, and that [`manual_seed`](crate::manual_seed) starts.
    pub fn of_process() -> Result<Self> {
        // SAFETY: the handle that comes back is new.
        unsafe { Object::adopt(sys::tensor_generator_default()) }.map(Self)
    }

    /// The handle, for calls through `tenuto-sys`. It still belongs to this generator.
    pub fn as_raw(&self) -> *mut sys::tensor_generator_t {
        self.0.as_ptr()
    }

    /// Starts it afresh.
    pub fn manual_seed(&self, seed: u64) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_generator_seed(self.as_raw(), seed) })
    }

    /// Two int64: the seed, and how far the sequence has come.
    pub fn state(&self) -> Result<Tensor> {
        // SAFETY: the handle is live, and the one that comes back is new.
        unsafe { Tensor::adopt(sys::tensor_generator_state(self.as_raw())) }
    }

    /// Goes on from such a state.
    pub fn set_state(&self, state: &Tensor) -> Result<()> {
        // SAFETY: the handles are live.
        check(unsafe { sys::tensor_generator_set_state(self.as_raw(), state.as_raw()) })
    }

    /// Calls a closure, for which all that this thread draws comes from this generator.
    pub fn run<T>(&self, closure: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_generator_enter(self.as_raw()) })?;
        let _entered = Entered;
        closure()
    }
}
