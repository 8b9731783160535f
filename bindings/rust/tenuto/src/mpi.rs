//! Processes that `mpirun` started together. Without it there is one rank.
//!
//! Every rank has to make the same calls in the same order. Nothing here is recorded for gradients.
//!
//! ```
//! use tenuto::mpi::{self, Reduction};
//!
//! let ranks = mpi::all_reduce(1, Reduction::Sum)?;
//! assert_eq!(ranks.item::<i64>()?, mpi::size()? as i64);
//! # Ok::<(), tenuto::Error>(())
//! ```

use tenuto_sys as sys;

use crate::error::check;
use crate::handles::{handles, held};
use crate::lists::length;
use crate::optim::Optimizer;
use crate::panics::resuming_panics;
use crate::{Error, Operand, Result, Tape, Tensor, Tensors};

/// How [`all_reduce`] combines the ranks' elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// Their mean.
    Mean,
    /// Their product.
    Prod,
    /// The largest.
    Max,
    /// The smallest.
    Min,
}

/// A rank past an `i32` is one that the library refuses on every rank.
fn to_root(root: usize) -> i32 {
    root.try_into().unwrap_or(i32::MAX)
}

/// This process's number, from 0.
pub fn rank() -> Result<usize> {
    // SAFETY: it has no precondition.
    usize::try_from(unsafe { sys::tensor_mpi_rank() }).map_err(|_| Error::last())
}

/// How many ranks there are.
pub fn size() -> Result<usize> {
    // SAFETY: it has no precondition.
    usize::try_from(unsafe { sys::tensor_mpi_size() }).map_err(|_| Error::last())
}

/// Waits until every rank has called it.
pub fn barrier() -> Result<()> {
    // SAFETY: it has no precondition.
    check(unsafe { sys::tensor_mpi_barrier() })
}

/// A copy of the root's `x`. The other ranks' `x` only gives the shape, dtype and device.
pub fn broadcast(x: impl Operand, root: usize) -> Result<Tensor> {
    let x = x.to_tensor()?;
    // SAFETY: the handle outlives the call, whose result is new.
    unsafe { Tensor::adopt(sys::tensor_mpi_broadcast(x.as_raw(), to_root(root))) }
}

/// Each element's sum, or other reduction, over the ranks.
pub fn all_reduce(x: impl Operand, reduction: Reduction) -> Result<Tensor> {
    let x = x.to_tensor()?;
    let name = [c"sum", c"mean", c"prod", c"max", c"min"][reduction as usize];
    // SAFETY: the handle and the text outlive the call, whose result is new.
    unsafe { Tensor::adopt(sys::tensor_mpi_all_reduce(x.as_raw(), name.as_ptr())) }
}

/// Every rank's `x`, stacked along a new first axis.
pub fn all_gather(x: impl Operand) -> Result<Tensor> {
    let x = x.to_tensor()?;
    // SAFETY: the handle outlives the call, whose result is new.
    unsafe { Tensor::adopt(sys::tensor_mpi_all_gather(x.as_raw())) }
}

/// Overwrites each tensor with the root's.
pub fn broadcast_parameters(parameters: impl Tensors, root: usize) -> Result<()> {
    let list = held(parameters)?;
    // SAFETY: the list outlives the call.
    check(unsafe {
        sys::tensor_mpi_broadcast_parameters(handles(&list), length(&list), to_root(root))
    })
}

/// Replaces each parameter's gradient with its mean over the ranks.
pub fn average_gradients(parameters: impl Tensors) -> Result<()> {
    let list = held(parameters)?;
    // SAFETY: the list outlives the call.
    check(unsafe { sys::tensor_mpi_average_gradients(handles(&list), length(&list)) })
}

/// As [`Tape::backward`] and then [`average_gradients`], but the gradients travel while the pass still runs.
///
/// ```
/// use tenuto::{Tape, Tensor, mpi};
///
/// let weight = Tensor::from_vec(vec![3f32], [1])?;
/// weight.set_requires_grad(true)?;
/// let tape = Tape::open()?;
/// mpi::backward(&tape, &weight.square()?, [&weight])?;
/// assert_eq!(weight.grad()?.unwrap().item::<f32>()?, 6.0);
/// # Ok::<(), tenuto::Error>(())
/// ```
pub fn backward(tape: &Tape, loss: &Tensor, parameters: impl Tensors) -> Result<()> {
    let list = held(parameters)?;
    resuming_panics(|| {
        // SAFETY: the tape is this thread's, and the handles outlive the call.
        check(unsafe {
            sys::tensor_mpi_backward(tape.as_raw(), loss.as_raw(), handles(&list), length(&list))
        })
    })
}

/// Has each rank keep the state of only its share of the parameters. Every rank then has to save each checkpoint.
pub fn shard_optimizer(optimizer: &mut Optimizer) -> Result<()> {
    // SAFETY: the handle outlives the call.
    check(unsafe { sys::tensor_mpi_shard_optimizer(optimizer.as_raw()) })
}
