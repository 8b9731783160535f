//! Checkpoints.

use std::path::Path;

use tenuto_sys as sys;

use super::tree::{Named, Tree};
use super::{Module, Part, PartMut};
use crate::error::check;
use crate::lists::length;
use crate::optim::Optimizer;
use crate::text::c_path;
use crate::{Result, Tensor};

/// Tensors with their keys, as buffers. In place of a model, they make a checkpoint of only those, such as its adapters.
impl Module for [(String, Tensor)] {
    fn visit(&self, key: &str, visitor: &mut dyn FnMut(&str, Part)) {
        let dot = if key.is_empty() { "" } else { "." };
        for (own, tensor) in self {
            visitor(&format!("{key}{dot}{own}"), Part::Buffer(tensor));
        }
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(PartMut)) {
        for (_, tensor) in self {
            visitor(PartMut::Tensor(tensor));
        }
    }
}

/// Calls one of the two functions, whose parameters differ only in what is constant.
macro_rules! transfer {
    ($function:ident, $operation:literal, $path:expr, $model:expr, $optimizers:expr, $counters:expr) => {{
        let (path, model) = (c_path($operation, $path.as_ref())?, Tree::of($model)?);
        let optimizers = Vec::from_iter($optimizers.iter().map(|each| each.as_raw()));
        let mut counters = Named::<i64>::new($operation, $counters)?;
        // SAFETY: the handles are live, and each list has the length that is passed.
        let status = unsafe {
            sys::$function(
                model.as_ptr(),
                path.as_ptr(),
                optimizers.as_ptr(),
                length(&optimizers),
                counters.names.as_ptr(),
                counters.values.as_mut_ptr(),
                length(&counters.values),
            )
        };
        check(status).map(|()| counters.values)
    }};
}

/// Writes one safetensors file with the model, the optimizers and their schedules, the random state,
/// and some named counters. If it fails, an earlier file of that name stays.
pub fn save_checkpoint(
    path: impl AsRef<Path>,
    model: &(impl Module + ?Sized),
    optimizers: &[&Optimizer],
    counters: &[(&str, i64)],
) -> Result<()> {
    let counters = counters.iter().copied();
    transfer!(
        tensor_module_save_checkpoint,
        "checkpoint_save",
        path,
        model,
        optimizers,
        counters
    )
    .map(drop)
}

/// Restores all that or, if it fails, nothing, and returns the counters that are named. The model needs
/// the saved one's keys, and the optimizers their groups and schedules, in any language.
pub fn load_checkpoint<const N: usize>(
    path: impl AsRef<Path>,
    model: &(impl Module + ?Sized),
    optimizers: &[&Optimizer],
    counters: [&str; N],
) -> Result<[i64; N]> {
    let counters = counters.map(|name| (name, 0));
    let values = transfer!(
        tensor_module_load_checkpoint,
        "checkpoint_load",
        path,
        model,
        optimizers,
        counters
    )?;
    Ok(std::array::from_fn(|i| values[i]))
}
