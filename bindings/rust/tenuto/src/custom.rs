//! Operations with a backward function of the caller's own.

use std::ffi::{CString, c_void};
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use tenuto_sys as sys;

use crate::error::check;
use crate::handles::{Object, adopt_new, handles, held, or_absent};
use crate::lists::length;
use crate::panics::catching_panics;
use crate::text::c_text;
use crate::{Error, ErrorKind, Result, Tape, Tensor, Tensors};

/// What the backward function of a [`custom_op`] is given. An index out of range panics.
#[derive(Debug)]
pub struct Backward {
    saved: Vec<Tensor>,
    grads: Vec<Option<Tensor>>,
    needed: Vec<bool>,
}

impl Backward {
    /// What the forward function saved, in its order.
    pub fn saved(&self, place: usize) -> &Tensor {
        &self.saved[place]
    }

    /// The gradient of an output, which is zeros if that was not used. Do not write to it. An output
    /// of integers or bools has none, and asking for it panics.
    #[track_caller]
    pub fn grad(&self, output: usize) -> &Tensor {
        self.grads[output]
            .as_ref()
            .expect("an output of integers or bools has no gradient")
    }

    /// Whether the pass needs the gradient of an input.
    pub fn needs(&self, input: usize) -> bool {
        self.needed[input]
    }
}

/// Runs an operation of your own, and records it if a [`Tape`] is recording and an input requires a
/// gradient.
///
/// `forward` runs with the tape paused. It returns an array or a `Vec` of outputs, and pushes the
/// tensors that `backward` will need. Unlike captured ones, those are checked for writes, and keep
/// their history for higher derivatives.
///
/// `backward` returns a gradient for each input, where `None` means zeros. It runs on the thread of
/// the pass. If it fails the pass returns that error, and if it panics the pass is first wound up,
/// and then the panic goes on in its caller. Either way no leaf changes.
///
/// ```
/// # use tenuto::{Tape, Tensor, custom_op};
/// let (x, tape) = (Tensor::full((), 2.0)?, Tape::open()?);
/// x.set_requires_grad(true)?;
/// let [cube] = custom_op(
///     "cube",
///     [&x],
///     |saved| {
///         saved.push(x.clone());
///         Ok([x.pow(3)?])
///     },
///     |call| Ok([3 * call.saved(0).square()? * call.grad(0)]),
/// )?;
/// assert_eq!(tape.grad([&cube], [&x])?[0].item::<f32>()?, 12.0);
/// # Ok::<(), tenuto::Error>(())
/// ```
pub fn custom_op<Outputs: AsMut<[Tensor]>, Grads: IntoIterator<Item: Into<Option<Tensor>>>>(
    name: &str,
    inputs: impl Tensors,
    forward: impl FnOnce(&mut Vec<Tensor>) -> Result<Outputs>,
    backward: impl Fn(&Backward) -> Result<Grads> + Send + Sync + 'static,
) -> Result<Outputs> {
    let (name, inputs, mut saved) = (c_text("custom_op", name)?, held(inputs)?, Vec::new());
    let mut outputs = {
        let innermost = Tape::open()?;
        let _paused = innermost.pause();
        forward(&mut saved)?
    };
    let backward = move |call: &Backward| Ok(backward(call)?.into_iter().map(Into::into).collect());
    record(name, &inputs, outputs.as_mut(), &saved, Box::new(backward))?;
    Ok(outputs)
}

/// A hook on a tensor's gradient. Dropping this leaves the hook where it is.
#[derive(Debug)]
pub struct GradientHook(Object<sys::tensor_hook_t>);

impl GradientHook {
    /// Takes the hook off its tensor.
    pub fn remove(self) {
        // SAFETY: the handle is live, so the call cannot fail.
        unsafe { sys::tensor_hook_remove(self.0.as_ptr()) };
    }
}

/// # Hooks
impl Tensor {
    /// Has each pass call `hook` once it has this tensor's gradient. A tensor that it returns takes
    /// the gradient's place. Remove a hook that holds the tensor itself, or neither is ever freed.
    ///
    /// ```
    /// # use tenuto::{Tape, Tensor};
    /// let (x, tape) = (Tensor::full((), 2.0)?, Tape::open()?);
    /// x.set_requires_grad(true)?;
    /// let hook = x.register_hook(|grad| Ok(Some(grad * 10)))?;
    /// assert_eq!(tape.grad([x.square()?], [&x])?[0].item::<f32>()?, 40.0);
    /// hook.remove();
    /// assert_eq!(tape.grad([x.square()?], [&x])?[0].item::<f32>()?, 4.0);
    /// # Ok::<(), tenuto::Error>(())
    /// ```
    pub fn register_hook(
        &self,
        hook: impl Fn(&Tensor) -> Result<Option<Tensor>> + Send + Sync + 'static,
    ) -> Result<GradientHook> {
        let context = Box::into_raw(Box::new(Recorded {
            backward: Box::new(move |call| Ok(vec![hook(call.grad(0))?])),
            input_count: 1,
            output_count: 1,
            saved_count: 0,
        }));
        // SAFETY: the handle is live, and the library drops the context, on any thread.
        unsafe {
            Object::adopt(sys::tensor_register_hook(
                self.as_raw(),
                Some(call_backward),
                Some(drop_recorded),
                context.cast(),
                0,
            ))
        }
        .map(GradientHook)
    }
}

type Function = dyn Fn(&Backward) -> Result<Vec<Option<Tensor>>> + Send + Sync;

/// The library's context.
struct Recorded {
    backward: Box<Function>,
    input_count: usize,
    output_count: usize,
    saved_count: usize,
}

/// Replaces each output by the same with its history.
fn record(
    name: CString,
    inputs: &[Tensor],
    outputs: &mut [Tensor],
    saved: &[Tensor],
    backward: Box<Function>,
) -> Result<()> {
    let context = Box::into_raw(Box::new(Recorded {
        backward,
        input_count: inputs.len(),
        output_count: outputs.len(),
        saved_count: saved.len(),
    }));
    let mut results = vec![ptr::null_mut(); outputs.len()];
    // SAFETY: each list comes with its length, and any thread may use or drop the context. A call
    // that fails leaves it to us, and one that succeeds gives a new handle for each output.
    unsafe {
        check(sys::tape_record(
            name.as_ptr(),
            handles(inputs),
            length(inputs),
            handles(outputs),
            length(outputs),
            handles(saved),
            length(saved),
            Some(call_backward),
            Some(drop_recorded),
            context.cast(),
            0,
            results.as_mut_ptr(),
        ))
        .inspect_err(|_| drop_recorded(context.cast()))?;
        for (output, result) in outputs.iter_mut().zip(results) {
            *output = adopt_new(result);
        }
    }
    Ok(())
}

/// # Safety
///
/// The list has that many handles, live or absent.
unsafe fn retained(list: *const *const sys::tensor_t, count: usize) -> Result<Vec<Option<Tensor>>> {
    // SAFETY: the caller vouches for it, and a retained handle is new.
    let own = |i| unsafe {
        match *list.add(i) {
            absent if absent == or_absent(None) => Ok(None),
            handle => Tensor::adopt(sys::tensor_retain(handle)).map(Some),
        }
    };
    (0..count).map(own).collect()
}

unsafe extern "C" fn call_backward(
    context: *mut c_void,
    saved: *const *const sys::tensor_t,
    output_grads: *const *const sys::tensor_t,
    needed: *const bool,
    input_grads: *mut *const sys::tensor_t,
) -> sys::tensor_status {
    // SAFETY: the context lasts until `drop_recorded`, and the lists have its lengths. The library
    // has a scope open, which owns the handles that are retained for it.
    let run = || unsafe {
        let recorded = &*context.cast::<Recorded>();
        let grads = (recorded.backward)(&Backward {
            saved: retained(saved, recorded.saved_count)?
                .into_iter()
                .flatten()
                .collect(),
            grads: retained(output_grads, recorded.output_count)?,
            needed: (0..recorded.input_count).map(|i| *needed.add(i)).collect(),
        })?;
        if grads.len() != recorded.input_count {
            let message = format!(
                "its backward function gave {} gradients, not {}",
                grads.len(),
                recorded.input_count
            );
            return Err(Error::new(ErrorKind::Tape, message));
        }
        for (i, grad) in grads.iter().enumerate() {
            if let Some(grad) = grad {
                *input_grads.add(i) = sys::tensor_retain(grad.as_raw());
            }
        }
        Ok(())
    };
    catching_panics(run).map_or_else(Error::into_last, |()| sys::TENSOR_OK)
}

unsafe extern "C" fn drop_recorded(context: *mut c_void) {
    // SAFETY: `record` made the context, and this is called once.
    let recorded = unsafe { Box::from_raw(context.cast::<Recorded>()) };
    // A panic here has no caller to go to. The hook has reported it, and its payload may panic too.
    mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(recorded))));
}
