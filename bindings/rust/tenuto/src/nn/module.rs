//! What every layer and network can do.

use tenuto_sys as sys;

use super::tree::{Tree, replace};
use crate::error::or_panic;
use crate::{DType, Device, Result, Tensor};

/// A tensor that a module shows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Part<'a> {
    /// One that is trained.
    Parameter(&'a Tensor),
    /// One that is only moved and saved.
    Buffer(&'a Tensor),
    /// One that is only moved.
    UnsavedBuffer(&'a Tensor),
}

/// What a module lets be changed.
#[derive(Debug)]
#[non_exhaustive]
pub enum PartMut<'a> {
    /// A parameter or a buffer.
    Tensor(&'a mut Tensor),
    /// Whether it is training.
    Mode(&'a mut bool),
}

/// Anything that holds parameters. [`module!`](super::module) implements it for a struct of yours.
pub trait Module {
    /// Shows each tensor with its key. Those of its parts begin with `key` and a dot, unless that is
    /// empty.
    fn visit(&self, key: &str, visitor: &mut dyn FnMut(&str, Part));

    /// Offers each tensor, and each mode, to be changed.
    fn visit_mut(&mut self, visitor: &mut dyn FnMut(PartMut));

    /// Its own parameters and then those of its modules, with keys such as `blocks.0.weight`. One that is
    /// shared is listed once.
    ///
    /// # Panics
    ///
    /// If two of its tensors have one key.
    fn named_parameters(&self) -> Vec<(String, Tensor)> {
        or_panic(Tree::of(self).and_then(|tree| tree.named(sys::TENSOR_PARAMETERS)))
    }

    /// The same, for the buffers.
    fn named_buffers(&self) -> Vec<(String, Tensor)> {
        or_panic(
            Tree::of(self)
                .and_then(|tree| tree.named(sys::TENSOR_BUFFERS | sys::TENSOR_UNSAVED_BUFFERS)),
        )
    }

    /// The parameters without their keys.
    fn parameters(&self) -> Vec<Tensor> {
        let named = self.named_parameters().into_iter();
        named.map(|(_, tensor)| tensor).collect()
    }

    /// Every parameter and buffer under each of its keys. They are detached, and share its memory.
    fn state_dict(&self) -> Result<Vec<(String, Tensor)>> {
        let all = Tree::of(self)?.named(sys::TENSOR_STATE)?.into_iter();
        all.map(|(key, tensor)| Ok((key, tensor.detach()?)))
            .collect()
    }

    /// Copies values in, casting and moving them, or fails and changes nothing. The keys have to be
    /// just its own.
    fn load_state_dict(&self, state: &[(String, Tensor)]) -> Result<()> {
        Tree::of(self)?.load(state, true)
    }

    /// The same, but it leaves out the keys that only one side has.
    fn load_matching(&self, state: &[(String, Tensor)]) -> Result<()> {
        Tree::of(self)?.load(state, false)
    }

    /// Makes dropout and batch norm behave as in training, as they do at first.
    fn train(&mut self) {
        set_mode(self, true);
    }

    /// Makes them behave as in use.
    fn eval(&mut self) {
        set_mode(self, false);
    }

    /// Moves its tensors to a device. They are replaced, so make the optimizer afterwards: an earlier
    /// one refuses to step.
    fn to(&mut self, device: Device) -> Result<()> {
        replace(self, sys::TENSOR_DEFAULT_DTYPE, device.id())
    }

    /// The same, casting its real tensors.
    fn to_dtype(&mut self, dtype: DType) -> Result<()> {
        replace(self, dtype.id(), sys::TENSOR_SAME_DEVICE)
    }
}

/// A module that takes one tensor to another, and so can be part of a [`Sequential`](super::Sequential).
pub trait Layer: Module {
    /// Applies it.
    fn forward(&self, input: &Tensor) -> Result<Tensor>;
}

fn set_mode(module: &mut (impl Module + ?Sized), is_training: bool) {
    module.visit_mut(&mut |part| {
        if let PartMut::Mode(mode) = part {
            *mode = is_training;
        }
    });
}

/// Implements [`Module`](crate::nn::Module) for a struct, given the fields that are its parts.
///
/// Those are modules, [`Parameter`](crate::nn::Parameter)s, [`Buffer`](crate::nn::Buffer)s and
/// [`Mode`](crate::nn::Mode)s, or an `Option`, `Vec` or `Box` of one. Their names are their keys.
///
/// ```
/// use tenuto::nn::{self, Layer, Linear, Module, Parameter};
/// use tenuto::{Result, Tensor};
///
/// struct Residual {
///     gain: Parameter,
///     inner: Linear,
/// }
///
/// nn::module!(Residual { gain, inner });
///
/// impl Layer for Residual {
///     fn forward(&self, x: &Tensor) -> Result<Tensor> {
///         x.add(self.inner.forward(x)?.relu()?.multiply(&*self.gain)?)
///     }
/// }
///
/// let block = Residual { gain: Parameter::new(&Tensor::zeros(8)?)?, inner: Linear::new(8, 8)? };
/// assert_eq!(block.named_parameters()[2].0, "inner.bias");
/// # Ok::<(), tenuto::Error>(())
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __module {
    ($module:ty { $($part:ident),* $(,)? }) => {
        #[allow(unused_variables, reason = "it may have no parts")]
        impl $crate::nn::Module for $module {
            fn visit(&self, key: &str, visitor: &mut dyn FnMut(&str, $crate::nn::Part)) {
                let dot = if key.is_empty() { "" } else { "." };
                $($crate::nn::Module::visit(&self.$part, &[key, stringify!($part)].join(dot), visitor);)*
            }

            fn visit_mut(&mut self, visitor: &mut dyn FnMut($crate::nn::PartMut)) {
                $($crate::nn::Module::visit_mut(&mut self.$part, visitor);)*
            }
        }
    };
}
