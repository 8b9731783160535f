//! A vector for each text.

use std::path::Path;

use tenuto_sys as sys;

use crate::handles::Object;
use crate::lists::length;
use crate::text::{c_path, starts_and_lengths};
use crate::{DType, Device, Result, Tensor};

/// A sentence-transformers model. Any number of threads may share one.
///
/// ```no_run
/// let embedder = tenuto::Embedder::load("sentence-transformers/all-MiniLM-L6-v2")?;
/// let vectors = embedder.embed(&["The cat sleeps.", "A kitten is napping."])?;
/// assert_eq!(vectors.size(1)?, embedder.width());
/// # Ok::<(), tenuto::Error>(())
/// ```
#[derive(Debug)]
pub struct Embedder(Object<sys::tensor_embedder_t>);

impl Embedder {
    /// From a folder, or a name that `hf download` has fetched, for the CPU.
    pub fn load(source: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(source, Device::default(), None)
    }

    /// The same for any device. `weights` is a dtype for its matrices, which may be a quantized one.
    pub fn load_with(
        source: impl AsRef<Path>,
        device: Device,
        weights: Option<DType>,
    ) -> Result<Self> {
        let source = c_path("load_embedder", source.as_ref())?;
        let weights = weights.map_or(sys::TENSOR_DEFAULT_DTYPE, DType::id);
        // SAFETY: the path ends with a NUL, and the handle that comes back is new.
        unsafe {
            Object::adopt(sys::tensor_embedder_load(
                source.as_ptr(),
                device.id(),
                weights,
            ))
        }
        .map(Self)
    }

    /// float32 of `[texts, width]`, pooled and normalised as the folder says.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Tensor> {
        let (starts, lengths) = starts_and_lengths(texts);
        // SAFETY: the lists describe the texts, and the handle that comes back is new.
        unsafe {
            Tensor::adopt(sys::tensor_embedder_embed(
                self.0.as_ptr(),
                starts.as_ptr(),
                lengths.as_ptr(),
                length(texts),
            ))
        }
    }

    /// The length of its vectors.
    pub fn width(&self) -> usize {
        // SAFETY: the handle is live.
        unsafe { sys::tensor_embedder_width(self.0.as_ptr()) as usize }
    }

    /// How many tokens of a text it reads.
    pub fn max_length(&self) -> usize {
        // SAFETY: the handle is live.
        unsafe { sys::tensor_embedder_max_length(self.0.as_ptr()) as usize }
    }
}
