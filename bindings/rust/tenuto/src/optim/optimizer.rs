//! The optimizer, and its settings.

use std::ffi::CStr;
use std::sync::Mutex;

use tenuto_sys as sys;

use super::schedule::Lambda;
use crate::error::check;
use crate::handles::{Object, handles, held};
use crate::lists::length;
use crate::{Error, Result, Tensor, Tensors};

macro_rules! settings {
    ($($variant:ident = $name:literal, $doc:literal;)*) => {
        /// What an optimizer may be told. A switch is 0 or 1, and one that its kind lacks is an error.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Setting {
            $(#[doc = $doc] $variant,)*
        }

        impl Setting {
            pub(super) fn name(self) -> &'static CStr {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

settings! {
    Lr = c"lr", "The learning rate.";
    WeightDecay = c"weight_decay", "By default 0.01 for AdamW, and otherwise 0.";
    Maximize = c"maximize", "The switch that makes it climb.";
    Momentum = c"momentum", "Of SGD and RMSprop.";
    Dampening = c"dampening", "How much less of each gradient goes into SGD's momentum.";
    Nesterov = c"nesterov", "SGD's switch for looking ahead.";
    Beta1 = c"beta1", "How slowly Adam's mean gradient changes, by default 0.9.";
    Beta2 = c"beta2", "The same for its mean square, by default 0.999.";
    Eps = c"eps", "What Adam and RMSprop add to their divisors, by default 1e-8.";
    Amsgrad = c"amsgrad", "Adam's switch for dividing by the largest mean square so far.";
    Alpha = c"alpha", "How slowly RMSprop's mean square changes, by default 0.99.";
    Centered = c"centered", "RMSprop's switch for dividing by the variance.";
    InitialLr = c"initial_lr", "The rate that the schedules start from.";
    MaxIter = c"max_iter", "The most iterations in a step of L-BFGS, by default 20.";
    MaxEval = c"max_eval", "Its most losses in a step. The default, 0, is 5/4 of the iterations.";
    ToleranceGrad = c"tolerance_grad", "It stops at a gradient this small, by default 1e-7.";
    ToleranceChange = c"tolerance_change", "It stops at a change this small, by default 1e-9.";
    HistorySize = c"history_size", "How many moves it remembers, by default 100.";
    StrongWolfe = c"strong_wolfe", "Its switch for a line search.";
}

/// Some of an optimizer's parameters, which have settings of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group(pub(super) i32);

impl Group {
    /// The parameters that it was made with.
    pub const FIRST: Self = Self(0);
    /// Every group, and those to come.
    pub const ALL: Self = Self(sys::TENSOR_ALL_GROUPS);
}

/// Updates parameters from their gradients.
///
/// Any thread may use it, but while one does, another gets [`Busy`](crate::ErrorKind::Busy).
#[derive(Debug)]
pub struct Optimizer(
    Object<sys::tensor_optimizer_t>,
    pub(super) Mutex<Vec<Lambda>>,
);

/// Cancels a step of L-BFGS that an error or a panic has cut short.
struct Searching<'a>(&'a Optimizer);

impl Drop for Searching<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is live.
        unsafe { sys::tensor_lbfgs_cancel(self.0.as_raw()) };
    }
}

/// A number that the library gives, or -1 for a failure.
pub(super) fn checked<T: PartialOrd + Default>(number: T) -> Result<T> {
    if number < T::default() {
        Err(Error::last())
    } else {
        Ok(number)
    }
}

impl Optimizer {
    fn new(kind: &CStr, parameters: impl Tensors, lr: f64) -> Result<Self> {
        // SAFETY: the text ends in a NUL, and the handle that comes back is new.
        let handle = unsafe { Object::adopt(sys::tensor_optimizer_create(kind.as_ptr())) }?;
        let optimizer = Self(handle, Mutex::default());
        optimizer.add_group(parameters)?;
        optimizer.with(Setting::Lr, lr)
    }

    /// Stochastic gradient descent.
    pub fn sgd(parameters: impl Tensors, lr: f64) -> Result<Self> {
        Self::new(c"sgd", parameters, lr)
    }

    /// Steps that running means of the gradient and of its square scale. Weight decay adds to the
    /// gradient.
    pub fn adam(parameters: impl Tensors, lr: f64) -> Result<Self> {
        Self::new(c"adam", parameters, lr)
    }

    /// Adam, with a weight decay that shrinks the parameters directly.
    pub fn adamw(parameters: impl Tensors, lr: f64) -> Result<Self> {
        Self::new(c"adamw", parameters, lr)
    }

    /// Steps that a running mean of the gradient's square scales.
    pub fn rmsprop(parameters: impl Tensors, lr: f64) -> Result<Self> {
        Self::new(c"rmsprop", parameters, lr)
    }

    /// A quasi-Newton method for smooth losses, which steps by [`minimize`](Self::minimize). The usual `lr` is 1.
    pub fn lbfgs(parameters: impl Tensors, lr: f64) -> Result<Self> {
        Self::new(c"lbfgs", parameters, lr)
    }

    /// One whose step you write, with [`parameters`](Self::parameters) and [`state`](Self::state). It has the
    /// settings of all the kinds but L-BFGS, and works with schedules, checkpoints and a scaler.
    pub fn custom(parameters: impl Tensors, lr: f64) -> Result<Self> {
        Self::new(c"custom", parameters, lr)
    }

    /// The handle, for calls through `tenuto-sys`. It still belongs to this optimizer.
    pub fn as_raw(&self) -> *mut sys::tensor_optimizer_t {
        self.0.as_ptr()
    }

    /// Changes a setting of all groups, and gives the optimizer back.
    pub fn with(self, setting: Setting, value: impl Into<f64>) -> Result<Self> {
        self.set(Group::ALL, setting, value).map(|()| self)
    }

    /// Gives it more parameters, which start with the settings of [`Group::ALL`].
    pub fn add_group(&self, parameters: impl Tensors) -> Result<Group> {
        let listed = held(parameters)?;
        let (items, count) = (handles(&listed), length(&listed));
        // SAFETY: the handle is live, and the list has that length.
        checked(unsafe { sys::tensor_optimizer_add_group(self.as_raw(), items, count) }).map(Group)
    }

    /// Changes a setting.
    pub fn set(&self, group: Group, setting: Setting, value: impl Into<f64>) -> Result<()> {
        let name = setting.name().as_ptr();
        // SAFETY: the handle is live, and the text ends in a NUL.
        check(unsafe { sys::tensor_optimizer_set(self.as_raw(), group.0, name, value.into()) })
    }

    /// The value of a setting.
    pub fn get(&self, group: Group, setting: Setting) -> Result<f64> {
        let name = setting.name().as_ptr();
        // SAFETY: the handle is live, and the text ends in a NUL.
        checked(unsafe { sys::tensor_optimizer_get(self.as_raw(), group.0, name) })
    }

    /// Updates each parameter that has a gradient. No tape records this, and a graph may hold it.
    pub fn step(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_optimizer_step(self.as_raw()) })
    }

    /// A step of L-BFGS, which returns the first loss. It calls the closure at several points, and each call has to
    /// clear the gradients, find them again and return the loss.
    pub fn minimize(&self, mut closure: impl FnMut() -> Result<Tensor>) -> Result<Tensor> {
        let go_on = |loss: &Tensor| {
            // SAFETY: the handles are live.
            checked(unsafe { sys::tensor_lbfgs_continue(self.as_raw(), loss.as_raw()) })
        };
        let first = closure()?;
        if go_on(&first)? == 1 {
            let _searching = Searching(self);
            while go_on(&closure()?)? == 1 {}
        }
        Ok(first)
    }

    /// Gives each parameter that has a gradient a new one of zeros.
    pub fn set_grads_to_zeros(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_optimizer_set_grads_to_zeros(self.as_raw()) })
    }

    /// Clears the gradient of each parameter.
    pub fn zero_grad(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_optimizer_zero_grad(self.as_raw()) })
    }
}
