//! Backward passes.

use std::ptr;

use tenuto_sys as sys;

use crate::error::check;
use crate::handles::{adopt_list, adopt_optional, handles, held, or_absent};
use crate::lists::length;
use crate::panics::resuming_panics;
use crate::{Error, ErrorKind, Result, Tape, Tensor, Tensors};

/// What a backward pass leaves behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
#[non_exhaustive]
pub enum Pass {
    /// It frees the values that were saved for it.
    #[default]
    Free = 0,
    /// It keeps them, for another pass.
    Keep = sys::TAPE_KEEP as u32,
    /// It keeps them and is itself recorded, for higher derivatives.
    Record = sys::TAPE_RECORD as u32,
}

fn run_pass(pass: impl FnOnce() -> sys::tensor_status) -> Result<()> {
    resuming_panics(|| check(pass()))
}

/// A handle for each output.
fn upstream_handles(
    operation: &str,
    outputs: &[Tensor],
    upstreams: &[Option<&Tensor>],
) -> Result<Vec<*const sys::tensor_t>> {
    match (outputs.len(), upstreams.len()) {
        (count, 0) => Ok(vec![or_absent(None); count]),
        (count, given) if count == given => Ok(upstreams.iter().copied().map(or_absent).collect()),
        (count, given) => {
            let message = format!("{operation}: {count} outputs have {given} upstream gradients");
            Err(Error::new(ErrorKind::Argument, message))
        }
    }
}

/// # Backward passes
impl Tape {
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
        run_pass(|| unsafe {
            sys::tape_backward_with(
                self.as_raw(),
                output.as_raw(),
                or_absent(upstream),
                pass as u32,
            )
        })
    }

    /// The same for several outputs in one pass. `&[]` stands for a `None` each.
    pub fn backward_many(
        &self,
        outputs: impl Tensors,
        upstreams: &[Option<&Tensor>],
        pass: Pass,
    ) -> Result<()> {
        let outputs = held(outputs)?;
        let (upstreams, count) = (
            upstream_handles("backward", &outputs, upstreams)?,
            length(&outputs),
        );
        // SAFETY: the tape is this thread's, and both lists have that length.
        run_pass(|| unsafe {
            sys::tape_backward_many(
                self.as_raw(),
                handles(&outputs),
                upstreams.as_ptr(),
                count,
                pass as u32,
            )
        })
    }

    /// The gradient, for each input, of the sum of some outputs of one element. No leaf changes. An
    /// input is any tensor that requires a gradient, and one that went into no output is an error.
    pub fn grad(&self, outputs: impl Tensors, inputs: impl Tensors) -> Result<Vec<Tensor>> {
        self.grad_with(outputs, inputs, &[], Pass::Free)
    }

    /// The same for any outputs, given their own gradients as for
    /// [`backward_many`](Self::backward_many).
    ///
    /// ```
    /// # use tenuto::{Pass, Tape, Tensor};
    /// let (x, tape) = (Tensor::full((), 2.0)?, Tape::open()?);
    /// x.set_requires_grad(true)?;
    /// let slope = tape.grad_with([x.pow(4)?], [&x], &[], Pass::Record)?;
    /// assert_eq!(tape.grad(slope, [&x])?[0].item::<f32>()?, 48.0);
    /// # Ok::<(), tenuto::Error>(())
    /// ```
    pub fn grad_with(
        &self,
        outputs: impl Tensors,
        inputs: impl Tensors,
        upstreams: &[Option<&Tensor>],
        pass: Pass,
    ) -> Result<Vec<Tensor>> {
        let grads = self.grads(&held(outputs)?, &held(inputs)?, upstreams, pass as u32)?;
        Ok(grads.into_iter().flatten().collect())
    }

    /// The same, with `None` for an input that went into no output.
    pub fn grad_allow_unused(
        &self,
        outputs: impl Tensors,
        inputs: impl Tensors,
        upstreams: &[Option<&Tensor>],
        pass: Pass,
    ) -> Result<Vec<Option<Tensor>>> {
        let flags = pass as u32 | sys::TAPE_ALLOW_UNUSED as u32;
        self.grads(&held(outputs)?, &held(inputs)?, upstreams, flags)
    }

    /// The derivative of a real output by each input, with the output's axes and then the input's.
    /// It takes a pass for each element of the output, and frees no saved value. An input that the
    /// output does not depend on gets zeros.
    ///
    /// ```
    /// # use tenuto::{Pass, Tape, Tensor};
    /// let (x, tape) = (Tensor::full(2, 3.0)?, Tape::open()?);
    /// x.set_requires_grad(true)?;
    /// let y = x.square()?;
    /// let jacobian = tape.jacobian(&y, [&x], Pass::Keep)?;
    /// assert_eq!(jacobian[0].to_vec::<f32>()?, [6.0, 0.0, 0.0, 6.0]);
    /// let hessian = tape.hessian(&y.sum(..)?, [&x], Pass::Keep)?;
    /// assert_eq!(hessian[0].to_vec::<f32>()?, [2.0, 0.0, 0.0, 2.0]);
    /// assert_eq!(tape.jvp(&y, [&x], [Tensor::ones(2)?], Pass::Keep)?.to_vec::<f32>()?, [6.0; 2]);
    /// # Ok::<(), tenuto::Error>(())
    /// ```
    pub fn jacobian(
        &self,
        output: &Tensor,
        inputs: impl Tensors,
        pass: Pass,
    ) -> Result<Vec<Tensor>> {
        self.blocks(false, output, &held(inputs)?, pass)
    }

    /// The second derivatives of one number: a tensor for each pair of inputs, row by row.
    pub fn hessian(
        &self,
        output: &Tensor,
        inputs: impl Tensors,
        pass: Pass,
    ) -> Result<Vec<Tensor>> {
        self.blocks(true, output, &held(inputs)?, pass)
    }

    /// How fast the output changes as each input moves along its tangent.
    pub fn jvp(
        &self,
        output: &Tensor,
        inputs: impl Tensors,
        tangents: impl Tensors,
        pass: Pass,
    ) -> Result<Tensor> {
        let (inputs, tangents) = (held(inputs)?, held(tangents)?);
        // SAFETY: the tape is this thread's, each list has its length, and the result is new.
        resuming_panics(|| unsafe {
            Tensor::adopt(sys::tape_jvp(
                self.as_raw(),
                output.as_raw(),
                handles(&inputs),
                length(&inputs),
                handles(&tangents),
                length(&tangents),
                pass as u32 | sys::TAPE_ALLOW_UNUSED as u32,
            ))
        })
    }

    fn blocks(
        &self,
        is_hessian: bool,
        output: &Tensor,
        inputs: &[Tensor],
        pass: Pass,
    ) -> Result<Vec<Tensor>> {
        let function = if is_hessian {
            sys::tape_hessian
        } else {
            sys::tape_jacobian
        };
        let flags = pass as u32 | sys::TAPE_ALLOW_UNUSED as u32;
        // SAFETY: the tape is this thread's, the list has its length, and the results are new.
        resuming_panics(|| unsafe {
            adopt_list(|results, capacity| {
                function(
                    self.as_raw(),
                    output.as_raw(),
                    handles(inputs),
                    length(inputs),
                    flags,
                    results,
                    capacity,
                )
            })
        })
    }

    fn grads(
        &self,
        outputs: &[Tensor],
        inputs: &[Tensor],
        upstreams: &[Option<&Tensor>],
        flags: u32,
    ) -> Result<Vec<Option<Tensor>>> {
        let upstreams = upstream_handles("grad", outputs, upstreams)?;
        let mut grads = vec![ptr::null_mut(); inputs.len()];
        // SAFETY: the tape is this thread's, and each list has its length. A call that succeeds
        // gives a handle for each input, new or absent.
        unsafe {
            run_pass(|| {
                sys::tape_grad(
                    self.as_raw(),
                    handles(outputs),
                    upstreams.as_ptr(),
                    length(outputs),
                    handles(inputs),
                    length(inputs),
                    flags,
                    grads.as_mut_ptr(),
                )
            })?;
            grads.into_iter().map(|grad| adopt_optional(grad)).collect()
        }
    }
}
