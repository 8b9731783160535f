//! An optimizer's state, and what a step of your own needs.

use std::ffi::CStr;

use tenuto_sys as sys;

use super::optimizer::checked;
use super::{Group, Optimizer, Setting};
use crate::error::check;
use crate::handles::{Object, adopt_list, adopt_optional, handles, held, or_absent};
use crate::lists::{Saturate, length};
use crate::text::c_text;
use crate::{Result, Tensor};

fn owner(parameter: Option<usize>) -> i32 {
    parameter.map_or(sys::TENSOR_ALL_PARAMETERS, Saturate::to_i32)
}

/// # State
impl Optimizer {
    /// Its groups, in their order.
    pub fn groups(&self) -> Result<Vec<Group>> {
        // SAFETY: the handle is live.
        let count = checked(unsafe { sys::tensor_optimizer_group_count(self.as_raw()) })?;
        Ok((0..count).map(Group).collect())
    }

    /// The parameters of a group. Those of [`Group::ALL`] are numbered in their order, from 0.
    pub fn parameters(&self, group: Group) -> Result<Vec<Tensor>> {
        // SAFETY: the handle is live, and the call fills the list only if it has room.
        unsafe {
            adopt_list(|results, room| {
                sys::tensor_optimizer_parameters(self.as_raw(), group.0, results, room)
            })
        }
    }

    /// A setting as a plain number, which a graph reads in each run.
    pub fn number(&self, group: Group, setting: Setting) -> Result<Tensor> {
        let name = setting.name().as_ptr();
        // SAFETY: the handle is live, the text ends in a NUL, and the handle that comes back is new.
        unsafe { Tensor::adopt(sys::tensor_optimizer_number(self.as_raw(), group.0, name)) }
    }

    /// What is kept under a name for one parameter or, with `None`, for all. The library's own steps have PyTorch's
    /// names, such as "exp_avg", and give copies.
    pub fn state(&self, parameter: Option<usize>, name: &str) -> Result<Option<Tensor>> {
        let name = c_text("optimizer_state", name)?;
        // SAFETY: the handle is live, the text ends in a NUL, and the handle that comes back is new or absent.
        unsafe {
            adopt_optional(sys::tensor_optimizer_state(
                self.as_raw(),
                owner(parameter),
                name.as_ptr(),
            ))
        }
    }

    /// Keeps a tensor there, or drops the name. Checkpoints hold it, and load it in place.
    pub fn set_state(
        &self,
        parameter: Option<usize>,
        name: &str,
        state: Option<&Tensor>,
    ) -> Result<()> {
        let (name, state) = (c_text("optimizer_set_state", name)?, or_absent(state));
        // SAFETY: the handles are live, and the text ends in a NUL.
        check(unsafe {
            sys::tensor_optimizer_set_state(self.as_raw(), owner(parameter), name.as_ptr(), state)
        })
    }

    /// Copies of all that a checkpoint has of it, its schedules too.
    pub fn state_dict(&self) -> Result<Vec<(String, Tensor)>> {
        // SAFETY: the handle is live, and those that come back are new. A name is UTF-8 that lasts as long as its file.
        unsafe {
            let file = Object::adopt(sys::tensor_optimizer_state_dict(self.as_raw()))?;
            let entry = |i| {
                let name = sys::tensor_file_name(file.as_ptr(), i);
                let tensor = Tensor::adopt(sys::tensor_file_tensor(file.as_ptr(), name))?;
                Ok((CStr::from_ptr(name).to_string_lossy().into_owned(), tensor))
            };
            (0..checked(sys::tensor_file_count(file.as_ptr()))?)
                .map(entry)
                .collect()
        }
    }

    /// Restores those or, if it fails, none.
    pub fn load_state_dict(&self, state: &[(String, Tensor)]) -> Result<()> {
        let texts = state
            .iter()
            .map(|(name, _)| c_text("optimizer_load_state_dict", name));
        let texts: Vec<_> = texts.collect::<Result<_>>()?;
        let names = Vec::from_iter(texts.iter().map(|text| text.as_ptr()));
        let sources = held(state.iter().map(|(_, tensor)| tensor))?;
        // SAFETY: the handles are live, and both lists have that length.
        check(unsafe {
            sys::tensor_optimizer_load_state_dict(
                self.as_raw(),
                names.as_ptr(),
                handles(&sources),
                length(&sources),
            )
        })
    }
}
