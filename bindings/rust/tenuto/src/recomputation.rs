//! Activation checkpointing.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::{mem, ptr, slice};

use tenuto_sys as sys;

use crate::handles::{adopt_new, handles, held};
use crate::lists::length;
use crate::panics::{catching_panics, resuming_panics};
use crate::{Error, Result, Tensor, Tensors};

/// Gives `function(inputs)`, and keeps none of the values that its gradient needs. The backward
/// pass calls the function again to find them, on its own thread. That call draws the same random
/// numbers, and moves no running statistics.
///
/// ```
/// # use tenuto::{Tape, Tensor, checkpoint};
/// let (x, tape) = (Tensor::full((), 2.0)?, Tape::open()?);
/// x.set_requires_grad(true)?;
/// let [y] = checkpoint([&x], |inputs| Ok([inputs[0].square()?.square()?]))?;
/// assert_eq!(tape.grad([&y], [&x])?[0].item::<f32>()?, 32.0);
/// # Ok::<(), tenuto::Error>(())
/// ```
pub fn checkpoint<F, const N: usize>(inputs: impl Tensors, function: F) -> Result<[Tensor; N]>
where
    F: Fn(&[Tensor]) -> Result<[Tensor; N]> + Send + Sync + 'static,
{
    let inputs = held(inputs)?;
    let mut outputs = [ptr::null_mut(); N];
    // SAFETY: each list comes with its length, and the library drops the function, on any thread.
    // A call that succeeds gives a new handle for each output.
    resuming_panics(|| unsafe {
        let count = sys::tape_checkpoint(
            Some(run::<F, N>),
            Some(release::<F>),
            Box::into_raw(Box::new(function)).cast(),
            0,
            handles(&inputs),
            length(&inputs),
            outputs.as_mut_ptr(),
            N as i32,
        );
        if count < 0 {
            return Err(Error::last());
        }
        Ok(outputs.map(|handle| adopt_new(handle)))
    })
}

unsafe extern "C" fn run<F, const N: usize>(
    context: *mut c_void,
    inputs: *const *const sys::tensor_t,
    input_count: i32,
    outputs: *mut *mut sys::tensor_t,
    _capacity: i32,
) -> i32
where
    F: Fn(&[Tensor]) -> Result<[Tensor; N]>,
{
    // SAFETY: the context lasts until `release`. A tensor is laid out as its handle, and the inputs
    // are only lent. The library has a scope open, which owns the handles that are retained for it.
    let call = || unsafe {
        let inputs = slice::from_raw_parts(inputs.cast(), input_count as usize);
        for (i, result) in (*context.cast::<F>())(inputs)?.iter().enumerate() {
            outputs.add(i).write(sys::tensor_retain(result.as_raw()));
        }
        Ok(N as i32)
    };
    catching_panics(call)
        .map_err(Error::into_last)
        .unwrap_or(-1)
}

unsafe extern "C" fn release<F>(context: *mut c_void) {
    // SAFETY: `checkpoint` made the context, and this is called once.
    let function = unsafe { Box::from_raw(context.cast::<F>()) };
    // A panic here has no caller to go to.
    mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(function))));
}
