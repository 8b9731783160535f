//! The library's tree of a module as that is now, which orders, moves and loads its tensors.

use std::collections::{HashMap, HashSet};
use std::ffi::{CString, c_char};

use tenuto_sys as sys;

use super::{Module, Part, PartMut};
use crate::error::check;
use crate::format::printed;
use crate::handles::{Object, adopt_list, handles};
use crate::lists::length;
use crate::text::c_text;
use crate::{Error, ErrorKind, Result, Tensor};

/// Pairs, as C's two lists.
pub(super) struct Named<T> {
    _texts: Vec<CString>,
    pub(super) names: Vec<*const c_char>,
    pub(super) values: Vec<T>,
}

impl<T> Named<T> {
    pub(super) fn new<'a>(
        operation: &str,
        pairs: impl IntoIterator<Item = (&'a str, T)>,
    ) -> Result<Self> {
        let (names, values): (Vec<_>, _) = pairs.into_iter().unzip();
        let texts = names.into_iter().map(|name| c_text(operation, name));
        let texts: Vec<_> = texts.collect::<Result<_>>()?;
        let names = texts.iter().map(|text| text.as_ptr()).collect();
        Ok(Self {
            _texts: texts,
            names,
            values,
        })
    }
}

/// It never leaves the call that made it, so no other thread uses it unless it is a model's.
pub(super) struct Tree(pub(super) Object<sys::tensor_module_t>);

impl Tree {
    pub(super) fn of(module: &(impl Module + ?Sized)) -> Result<Self> {
        // SAFETY: the handle that comes back is new.
        let tree = Self(unsafe { Object::adopt(sys::tensor_module_create()) }?);
        let (mut keys, mut outcome) = (HashSet::new(), Ok(()));
        module.visit("", &mut |key, part| {
            if !keys.insert(key.to_owned()) {
                let message = format!("module: two tensors have the key {key:?}");
                outcome = Err(Error::new(ErrorKind::Argument, message));
            } else if outcome.is_ok() {
                outcome = tree.set(key, part);
            }
        });
        outcome.map(|()| tree)
    }

    pub(super) fn as_ptr(&self) -> *mut sys::tensor_module_t {
        self.0.as_ptr()
    }

    fn set(&self, key: &str, part: Part) -> Result<()> {
        let (tensor, kind) = match part {
            Part::Parameter(tensor) => (tensor, sys::TENSOR_PARAMETERS),
            Part::Buffer(tensor) => (tensor, sys::TENSOR_BUFFERS),
            Part::UnsavedBuffer(tensor) => (tensor, sys::TENSOR_UNSAVED_BUFFERS),
        };
        self.put(key, tensor, kind)
    }

    pub(super) fn put(&self, key: &str, tensor: &Tensor, kind: i32) -> Result<()> {
        let key = c_text("module", key)?;
        // SAFETY: the handles are live, and the text ends in a NUL.
        check(unsafe {
            sys::tensor_module_set_tensor(self.as_ptr(), key.as_ptr(), tensor.as_raw(), kind)
        })
    }

    fn tensors(&self, kinds: i32) -> Result<Vec<Tensor>> {
        // SAFETY: the handle is live, and the function fills the list as `adopt_list` asks.
        unsafe {
            adopt_list(|results, room| {
                sys::tensor_module_tensors(self.as_ptr(), kinds, results, room)
            })
        }
    }

    pub(super) fn named(&self, kinds: i32) -> Result<Vec<(String, Tensor)>> {
        // SAFETY: the handle is live, and the buffer has that capacity.
        let keys = printed(|text, room| unsafe {
            sys::tensor_module_keys(self.as_ptr(), kinds, text, room)
        })?;
        Ok(keys
            .split('\0')
            .map(str::to_owned)
            .zip(self.tensors(kinds)?)
            .collect())
    }

    pub(super) fn load(&self, state: &[(String, Tensor)], is_strict: bool) -> Result<()> {
        let pairs = state
            .iter()
            .map(|(key, tensor)| (key.as_str(), tensor.clone()));
        let given = Named::new("load_state", pairs)?;
        let (names, sources, count) = (
            given.names.as_ptr(),
            handles(&given.values),
            length(&given.values),
        );
        // SAFETY: the handle is live, and both lists have that length.
        check(unsafe {
            sys::tensor_module_load_state(self.as_ptr(), names, sources, count, is_strict)
        })
    }
}

pub(super) fn replace(
    module: &mut (impl Module + ?Sized),
    dtype: sys::tensor_dtype_t,
    device: sys::tensor_device_t,
) -> Result<()> {
    let tree = Tree::of(module)?;
    let kinds = sys::TENSOR_STATE | sys::TENSOR_UNSAVED_BUFFERS;
    let before = tree.tensors(kinds)?;
    // SAFETY: the handle is live.
    check(unsafe { sys::tensor_module_to(tree.as_ptr(), dtype, device) })?;
    let successors: HashMap<_, _> = before
        .iter()
        .map(Tensor::id)
        .zip(tree.tensors(kinds)?)
        .collect();
    module.visit_mut(&mut |part| {
        if let PartMut::Tensor(tensor) = part {
            *tensor = successors.get(&tensor.id()).unwrap_or(tensor).clone();
        }
    });
    Ok(())
}
