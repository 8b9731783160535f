//! Files of tensors: safetensors, GGUF, npy and npz.

use std::ffi::{CStr, c_char};
use std::path::Path;
use std::ptr::NonNull;

use tenuto_sys as sys;

use crate::error::check;
use crate::handles::Object;
use crate::lists::{Saturate, length};
use crate::text::{c_path, c_text};
use crate::{Error, LoadOptions, Result, SaveOptions, Tensor, Value};

/// What a file holds. A lone tensor, as in npy, has the name `""`.
///
/// ```
/// # use tenuto::{File, Tensor};
/// # let path = std::env::temp_dir().join(format!("tenuto-{}.gguf", std::process::id()));
/// let mut file = File::from_iter([("weight", Tensor::ones([2, 3])?)]);
/// file.metadata.push(("layers".into(), 12_u32.into()));
/// file.save(&path)?;
///
/// assert_eq!(File::load(&path)?.tensor("weight").unwrap().shape(), [2, 3]);
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), tenuto::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct File {
    /// The tensors and their names, in order.
    pub tensors: Vec<(String, Tensor)>,
    /// The keys and their values, in order.
    pub metadata: Vec<(String, Value)>,
}

/// One of a file's tensors, without its values.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedTensor {
    /// Its name in the file.
    pub name: String,
    /// The name of its dtype. If it cannot be loaded, that is the file's own word, such as `F6_E2M3`.
    pub dtype: String,
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// Whether it can be loaded.
    pub is_loadable: bool,
}

type TextAt = unsafe extern "C" fn(*const sys::tensor_file_t, i64) -> *const c_char;

/// Calls `open` with the names as the library takes them.
fn with_names(
    operation: &str,
    names: Option<&[&str]>,
    open: impl FnOnce(*const *const c_char, i32) -> Result<Handle>,
) -> Result<Handle> {
    let texts = names
        .unwrap_or_default()
        .iter()
        .map(|name| c_text(operation, name));
    let texts = texts.collect::<Result<Vec<_>>>()?;
    let pointers = Vec::from_iter(texts.iter().map(|text| text.as_ptr()));
    open(
        pointers.as_ptr(),
        names.map_or(sys::TENSOR_ALL_NAMES, length),
    )
}

/// The library's own form of a file, for the length of one call.
pub(crate) struct Handle(Object<sys::tensor_file_t>);

impl Handle {
    /// # Safety
    ///
    /// `handle` is null after a failure, or is a new handle that nothing else will release.
    unsafe fn adopt(handle: *mut sys::tensor_file_t) -> Result<Self> {
        // SAFETY: the caller vouches for it.
        unsafe { Object::adopt(handle) }.map(Self)
    }

    pub(crate) fn as_raw(&self) -> *mut sys::tensor_file_t {
        self.0.as_ptr()
    }

    fn load(path: &Path, names: Option<&[&str]>, options: LoadOptions) -> Result<Self> {
        let (path, device) = (c_path("load", path)?, options.device.id());
        // SAFETY: the path and the names outlive the call, and the handle is new.
        with_names("load", names, |names, count| unsafe {
            Self::adopt(sys::tensor_file_load_names(
                path.as_ptr(),
                names,
                count,
                device,
                options.flags,
            ))
        })
    }

    fn text_at(&self, query: TextAt, index: i64) -> Result<&CStr> {
        // SAFETY: the handle is live.
        let text = NonNull::new(unsafe { query(self.as_raw(), index) }.cast_mut());
        // SAFETY: the text ends in a NUL, and lasts as long as the handle.
        Ok(unsafe { CStr::from_ptr(text.ok_or_else(Error::last)?.as_ptr()) })
    }

    /// Its tensors or its keys, each with what `read` gives for the name.
    fn entries<T>(
        &self,
        count: unsafe extern "C" fn(*const sys::tensor_file_t) -> i64,
        name_at: TextAt,
        read: impl Fn(&CStr) -> Result<T>,
    ) -> Result<Vec<(String, T)>> {
        // SAFETY: the handle is live.
        let count = u64::try_from(unsafe { count(self.as_raw()) }).map_err(|_| Error::last())?;
        let entries = (0..count).map(|i| {
            let name = self.text_at(name_at, i as i64)?;
            Ok((name.to_string_lossy().into_owned(), read(name)?))
        });
        entries.collect()
    }
}

fn named<'a, T>(entries: &'a [(String, T)], name: &str) -> Option<&'a T> {
    let found = entries.iter().find(|(each, _)| each == name);
    found.map(|(_, item)| item)
}

impl File {
    /// Loads a file in the format that its content tells. Its tensors do not depend on it afterwards.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, LoadOptions::default())
    }

    /// The same, with options.
    pub fn load_with(path: impl AsRef<Path>, options: LoadOptions) -> Result<Self> {
        Self::read(&Handle::load(path.as_ref(), None, options)?)
    }

    /// Loads only these tensors, in this order, whatever else the file holds.
    pub fn load_names(
        path: impl AsRef<Path>,
        names: &[&str],
        options: LoadOptions,
    ) -> Result<Self> {
        Self::read(&Handle::load(path.as_ref(), Some(names), options)?)
    }

    /// Loads a file that is in memory. The tensors are copies.
    pub fn load_bytes(data: &[u8]) -> Result<Self> {
        Self::load_bytes_with(data, None, LoadOptions::default())
    }

    /// The same with options, and with only the tensors that are named, if any are.
    pub fn load_bytes_with(
        data: &[u8],
        names: Option<&[&str]>,
        options: LoadOptions,
    ) -> Result<Self> {
        let (start, device) = (data.as_ptr().cast(), options.device.id());
        // SAFETY: the data and the names outlive the call, and the handle is new.
        Self::read(&with_names("load_bytes", names, |names, count| unsafe {
            Handle::adopt(sys::tensor_file_load_bytes(
                start,
                data.len(),
                names,
                count,
                device,
                options.flags,
            ))
        })?)
    }

    /// A file's tensors, even those that cannot be loaded. It reads no values.
    pub fn list_tensors(path: impl AsRef<Path>) -> Result<Vec<ListedTensor>> {
        let options = LoadOptions {
            flags: sys::TENSOR_LOAD_LIST_ONLY as u32,
            ..LoadOptions::default()
        };
        let handle = Handle::load(path.as_ref(), None, options)?;
        let names = handle.entries(sys::tensor_file_count, sys::tensor_file_name, |_| Ok(()))?;
        let listed = (0..).zip(names).map(|(i, (name, ()))| {
            // SAFETY: the handle is live, and the tensor is new.
            let shape =
                unsafe { Tensor::adopt(sys::tensor_file_listed_shape(handle.as_raw(), i)) }?;
            Ok(ListedTensor {
                name,
                dtype: handle
                    .text_at(sys::tensor_file_listed_dtype, i)?
                    .to_string_lossy()
                    .into_owned(),
                shape: shape
                    .to_vec::<i64>()?
                    .into_iter()
                    .map(|size| size as usize)
                    .collect(),
                // SAFETY: the handle is live.
                is_loadable: unsafe { sys::tensor_file_is_loadable(handle.as_raw(), i) } == 1,
            })
        });
        listed.collect()
    }

    fn read(handle: &Handle) -> Result<Self> {
        let file = handle.as_raw();
        // SAFETY: the handle is live, the name outlives the call, and the tensor is new.
        let tensor =
            |name: &CStr| unsafe { Tensor::adopt(sys::tensor_file_tensor(file, name.as_ptr())) };
        let value = |key: &CStr| {
            // SAFETY: the handle is live, and the key outlives the call.
            let value = unsafe { sys::tensor_file_value(file, key.as_ptr()) };
            Value::read(handle, value)
        };
        Ok(Self {
            tensors: handle.entries(sys::tensor_file_count, sys::tensor_file_name, tensor)?,
            metadata: handle.entries(sys::tensor_file_key_count, sys::tensor_file_key, value)?,
        })
    }

    /// Saves it in the format that the suffix names. An existing file is replaced only once the new
    /// one is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path, SaveOptions::default())
    }

    /// The same, with options.
    pub fn save_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()> {
        let path = c_path("save", path.as_ref())?;
        // SAFETY: the handle is new.
        let handle = unsafe { Handle::adopt(sys::tensor_file_new()) }?;
        let file = handle.as_raw();
        for (name, tensor) in &self.tensors {
            let name = c_text("save", name)?;
            // SAFETY: the handles are live, and the name outlives the call.
            check(unsafe { sys::tensor_file_add(file, name.as_ptr(), tensor.as_raw()) })?;
        }
        for (key, value) in &self.metadata {
            let key = c_text("save", key)?;
            // SAFETY: likewise.
            value.write(&handle, unsafe {
                sys::tensor_file_add_key(file, key.as_ptr())
            })?;
        }
        // SAFETY: the handle is live, and the texts outlive the call.
        check(unsafe {
            sys::tensor_file_save(
                file,
                path.as_ptr(),
                options.format.name().as_ptr(),
                options.version.into(),
                options.shard_bytes.to_i64(),
                options.flags,
            )
        })
    }

    /// The tensor of that name.
    pub fn tensor(&self, name: &str) -> Option<&Tensor> {
        named(&self.tensors, name)
    }

    /// The value of that key.
    pub fn value(&self, key: &str) -> Option<&Value> {
        named(&self.metadata, key)
    }
}

impl<Name: Into<String>> FromIterator<(Name, Tensor)> for File {
    fn from_iter<I: IntoIterator<Item = (Name, Tensor)>>(tensors: I) -> Self {
        let tensors = tensors.into_iter().map(|(name, x)| (name.into(), x));
        Self {
            tensors: tensors.collect(),
            metadata: Vec::new(),
        }
    }
}
