//! ONNX models.

use std::ffi::{CStr, c_char};
use std::path::Path;

use tenuto_sys as sys;

use super::parts::key_within;
use super::tree::{Named, Tree};
use super::{Layer, Module, Part, PartMut};
use crate::error::{check, or_panic};
use crate::handles::{Object, adopt_list, handles, held};
use crate::lists::length;
use crate::text::c_path;
use crate::{DType, Device, Error, ErrorKind, Result, Tensor, Tensors};

/// A size that a model declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Size {
    /// The only one that it takes.
    Fixed(usize),
    /// Any size. This is the file's name for it, which may be empty.
    Varying(String),
}

/// An input or an output of a [`Model`]. What the file leaves out is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// Its name in the file.
    pub name: String,
    /// The type of its elements.
    pub dtype: Option<DType>,
    /// One size for each axis.
    pub shape: Option<Vec<Size>>,
}

/// An ONNX model. It is a [`Module`], whose parameters are the file's weights. Any number of threads
/// may share one.
///
/// ```no_run
/// let model = tenuto::Model::load("resnet.onnx")?;
/// let images = tenuto::Tensor::randn([1, 3, 224, 224])?;
/// for (name, output) in model.run([("pixel_values", &images)])? {
///     println!("{name}: {output}");
/// }
/// # Ok::<(), tenuto::Error>(())
/// ```
#[derive(Debug)]
pub struct Model {
    handle: Object<sys::tensor_model_t>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

/// # Safety
///
/// `text` is null after a failure, or ends with a NUL.
unsafe fn copied(text: *const c_char) -> Result<String> {
    // SAFETY: the caller vouches for it.
    let text = unsafe { text.as_ref().map(|start| CStr::from_ptr(start)) };
    Ok(text.ok_or_else(Error::last)?.to_string_lossy().into_owned())
}

fn ports(model: &Object<sys::tensor_model_t>, side: i32) -> Result<Vec<Port>> {
    let model = model.as_ptr();
    // SAFETY: the handle is live, and its texts last as long as it does.
    unsafe {
        let size = |i, axis| match usize::try_from(sys::tensor_model_size(model, side, i, axis)) {
            Ok(size) => Ok(Size::Fixed(size)),
            Err(_) => copied(sys::tensor_model_symbol(model, side, i, axis)).map(Size::Varying),
        };
        let port = |i| {
            let rank = i64::from(sys::tensor_model_rank(model, side, i));
            let shape = (rank >= 0).then(|| (0..rank).map(|axis| size(i, axis)).collect());
            let dtype = sys::tensor_model_dtype(model, side, i);
            Ok(Port {
                name: copied(sys::tensor_model_name(model, side, i))?,
                dtype: (dtype != sys::TENSOR_DEFAULT_DTYPE)
                    .then(|| DType::from_id(dtype))
                    .transpose()?,
                shape: shape.transpose()?,
            })
        };
        (0..sys::tensor_model_count(model, side))
            .map(port)
            .collect()
    }
}

impl Model {
    /// From a file, a folder, or a name that `hf download` has fetched, for the CPU.
    pub fn load(source: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(source, "", Device::default(), None)
    }

    /// The same for any device. Unless it is empty, `file` chooses one in a folder. `weights` is a dtype
    /// for its matrices, which may be a quantized one.
    pub fn load_with(
        source: impl AsRef<Path>,
        file: impl AsRef<Path>,
        device: Device,
        weights: Option<DType>,
    ) -> Result<Self> {
        let source = c_path("load_model", source.as_ref())?;
        let file = c_path("load_model", file.as_ref())?;
        let weights = weights.map_or(sys::TENSOR_DEFAULT_DTYPE, DType::id);
        // SAFETY: the paths end with a NUL, and the handle that comes back is new.
        let handle = unsafe {
            Object::adopt(sys::tensor_model_load(
                source.as_ptr(),
                file.as_ptr(),
                device.id(),
                weights,
            ))
        }?;
        Ok(Self {
            inputs: ports(&handle, sys::TENSOR_MODEL_INPUTS)?,
            outputs: ports(&handle, sys::TENSOR_MODEL_OUTPUTS)?,
            handle,
        })
    }

    /// In the file's order.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// In the file's order.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// Takes the inputs by name, and gives the outputs with their names, in order.
    pub fn run<'a>(
        &self,
        inputs: impl IntoIterator<Item = (&'a str, &'a Tensor)>,
    ) -> Result<Vec<(String, Tensor)>> {
        let given = Named::new(
            "run",
            inputs
                .into_iter()
                .map(|(name, tensor)| (name, tensor.clone())),
        )?;
        let (names, tensors) = (given.names.as_ptr(), &given.values);
        // SAFETY: both lists have that length, and the function fills its own as `adopt_list` asks.
        let results = unsafe {
            adopt_list(|results, room| {
                sys::tensor_model_run(
                    self.handle.as_ptr(),
                    names,
                    handles(tensors),
                    length(tensors),
                    results,
                    room,
                )
            })
        }?;
        Ok(self
            .outputs
            .iter()
            .map(|port| port.name.clone())
            .zip(results)
            .collect())
    }

    /// Takes the inputs in order, and gives the outputs in order.
    pub fn call(&self, inputs: impl Tensors) -> Result<Vec<Tensor>> {
        let inputs = held(inputs)?;
        // SAFETY: the list has that length, and the function fills its own as `adopt_list` asks.
        unsafe {
            adopt_list(|results, room| {
                sys::tensor_model_call(
                    self.handle.as_ptr(),
                    handles(&inputs),
                    length(&inputs),
                    results,
                    room,
                )
            })
        }
    }

    /// Writes an ONNX file with the weights as they are now. Over 2 GiB, they go to a new file beside it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write(path.as_ref(), false)
    }

    /// The same, with the weights in such a file whatever their size.
    pub fn save_with_external_data(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write(path.as_ref(), true)
    }

    fn write(&self, path: &Path, is_external: bool) -> Result<()> {
        let path = c_path("save_model", path)?;
        // SAFETY: the handle is live, and the path ends with a NUL.
        check(unsafe { sys::tensor_model_save(self.handle.as_ptr(), path.as_ptr(), is_external) })
    }

    /// Only `visit_mut` changes it, so threads that share the model only read it.
    fn tree(&self) -> Tree {
        // SAFETY: the handle is live, and the one that comes back is new.
        Tree(or_panic(unsafe {
            Object::adopt(sys::tensor_model_module(self.handle.as_ptr()))
        }))
    }
}

const KINDS: [i32; 2] = [sys::TENSOR_PARAMETERS, sys::TENSOR_UNSAVED_BUFFERS];

impl Module for Model {
    fn visit(&self, key: &str, visitor: &mut dyn FnMut(&str, Part)) {
        for kind in KINDS {
            for (name, tensor) in or_panic(self.tree().named(kind)) {
                let part = if kind == sys::TENSOR_PARAMETERS {
                    Part::Parameter
                } else {
                    Part::UnsavedBuffer
                };
                visitor(&key_within(key, name), part(&tensor));
            }
        }
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(PartMut)) {
        let tree = self.tree();
        for kind in KINDS {
            for (name, mut tensor) in or_panic(tree.named(kind)) {
                visitor(PartMut::Tensor(&mut tensor));
                or_panic(tree.put(&name, &tensor, kind));
            }
        }
    }
}

impl Layer for Model {
    /// For a model of one input and one output.
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let only = <[Tensor; 1]>::try_from(self.call([input])?);
        only.map(|[output]| output).map_err(|all| {
            let message = format!("forward: the model has {} outputs; use call", all.len());
            Error::new(ErrorKind::Argument, message)
        })
    }
}
