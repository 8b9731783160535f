//! Recording, and the backward pass.

use std::ptr::NonNull;

use tenuto_sys as sys;

use crate::error::check;
use crate::{Error, Result, Tensor};

/// While it lives, this thread records operations on tensors that require a gradient.
///
/// Tapes nest, and the innermost decides. What is recorded belongs to the tensors, so it outlasts
/// the tape and serves any thread. The tape itself stays on its thread:
///
/// ```compile_fail,E0277
/// let tape = tenuto::Tape::open().unwrap();
/// std::thread::spawn(move || drop(tape));
/// ```
#[derive(Debug)]
#[must_use = "recording stops when the tape is dropped"]
pub struct Tape(NonNull<sys::tape_t>);

/// What a backward pass leaves behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Pass {
    /// It frees the values that were saved for it.
    #[default]
    Free = 0,
    /// It keeps them, for another pass.
    Keep = sys::TAPE_KEEP as u32,
    /// It keeps them and is itself recorded, for higher derivatives.
    Record = sys::TAPE_RECORD as u32,
}

impl Tape {
    /// Starts recording on this thread.
    pub fn open() -> Result<Self> {
        // SAFETY: it has no precondition.
        let handle = unsafe { sys::tape_open() };
        NonNull::new(handle).map(Self).ok_or_else(Error::last)
    }

    /// Adds the gradient of a loss of one element to each leaf that it depends on.
    pub fn backward(&self, loss: &Tensor) -> Result<()> {
        self.backward_with(loss, None, Pass::Free)
    }

    /// The same for any output, given its own gradient, or `None` for 1.
    pub fn backward_with(
        &self,
        output: &Tensor,
        upstream: Option<&Tensor>,
        pass: Pass,
    ) -> Result<()> {
        // SAFETY: the tape is this thread's, and the tensors' handles are live or absent.
        check(unsafe {
            let upstream = upstream.map_or(sys::tensor_none(), Tensor::as_raw);
            sys::tape_backward_with(self.0.as_ptr(), output.as_raw(), upstream, pass as u32)
        })
    }

    /// Stops recording while the guard lives. Views that are made meanwhile are detached.
    pub fn pause(&self) -> Paused<'_> {
        // SAFETY: the tape is this thread's and open, so the call cannot fail.
        unsafe { sys::tape_pause(self.0.as_ptr()) };
        Paused(self)
    }
}

impl Drop for Tape {
    fn drop(&mut self) {
        // SAFETY: the tape is this thread's, and tapes may close in any order.
        unsafe { sys::tape_close(self.0.as_ptr()) };
    }
}

/// Keeps a [`Tape`] from recording while it lives.
#[derive(Debug)]
#[must_use = "recording resumes when the guard is dropped"]
pub struct Paused<'tape>(&'tape Tape);

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        // SAFETY: the borrow keeps the tape open, and keeps this guard on the tape's thread.
        unsafe { sys::tape_resume(self.0.0.as_ptr()) };
    }
}
