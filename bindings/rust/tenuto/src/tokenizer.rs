//! Text as the ids of a model's tokens.

use std::num::NonZeroUsize;
use std::path::Path;

use tenuto_sys as sys;

use crate::file_options::switched;
use crate::format::printed;
use crate::handles::{Object, adopt_each};
use crate::lists::{Saturate, length};
use crate::text::{c_path, starts_and_lengths};
use crate::{Error, Result, Tensor};

/// For [`Tokenizer::encode_with`] and [`Tokenizer::encode_batch_with`].
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct EncodeOptions {
    max_length: i64,
    flags: u32,
}

impl EncodeOptions {
    /// The defaults, which follow the file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to put the special tokens that the file asks for around the text. It does by default.
    pub fn add_special_tokens(mut self, adds: bool) -> Self {
        self.flags = switched(self.flags, sys::TENSOR_ENCODE_BARE, !adds);
        self
    }

    /// Takes the spelling of a special token for ordinary text.
    pub fn split_special_tokens(mut self, splits: bool) -> Self {
        self.flags = switched(self.flags, sys::TENSOR_ENCODE_PLAIN, splits);
        self
    }

    /// Cuts the ids to this many, or for `None` not at all, whatever the file says.
    pub fn max_length(mut self, most: Option<NonZeroUsize>) -> Self {
        self.max_length = most.map_or(0, |most| most.get().to_i64());
        self.flags = switched(self.flags, sys::TENSOR_ENCODE_WHOLE, most.is_none());
        self
    }
}

/// Turns text into the ids of a model's tokens, and back. Any number of threads may share one.
#[derive(Debug)]
pub struct Tokenizer(pub(crate) Object<sys::tensor_tokenizer_t>);

impl Tokenizer {
    /// From a `tokenizer.json`, a GGUF file, a folder, or a name that `hf download` has fetched.
    pub fn load(source: impl AsRef<Path>) -> Result<Self> {
        let source = c_path("load_tokenizer", source.as_ref())?;
        // SAFETY: the path ends with a NUL, and the handle that comes back is new.
        unsafe { Object::adopt(sys::tensor_tokenizer_load(source.as_ptr())) }.map(Self)
    }

    /// The ids, among the special tokens that the file asks for, and cut as it says.
    pub fn encode(&self, text: &str) -> Result<Vec<i64>> {
        self.encode_with(text, EncodeOptions::new())
    }

    /// The same, with options.
    pub fn encode_with(&self, text: &str, options: EncodeOptions) -> Result<Vec<i64>> {
        // SAFETY: the text has that length, and the handle that comes back is new.
        unsafe {
            Tensor::adopt(sys::tensor_tokenizer_encode(
                self.0.as_ptr(),
                text.as_ptr().cast(),
                text.len(),
                options.max_length,
                options.flags,
            ))
        }?
        .to_vec()
    }

    /// The padded ids, and a mask that is 0 for padding. Both are int64 of `[texts, tokens]`.
    pub fn encode_batch(&self, texts: &[impl AsRef<str>]) -> Result<(Tensor, Tensor)> {
        self.encode_batch_with(texts, EncodeOptions::new())
    }

    /// The same, with options.
    pub fn encode_batch_with(
        &self,
        texts: &[impl AsRef<str>],
        options: EncodeOptions,
    ) -> Result<(Tensor, Tensor)> {
        let (starts, lengths) = starts_and_lengths(texts);
        // SAFETY: the lists describe the texts, and the function fills both places or neither.
        let [ids, mask] = unsafe {
            adopt_each(|[ids, mask]| {
                sys::tensor_tokenizer_encode_batch(
                    self.0.as_ptr(),
                    starts.as_ptr(),
                    lengths.as_ptr(),
                    length(texts),
                    options.max_length,
                    options.flags,
                    ids,
                    mask,
                )
            })
        }?;
        Ok((ids, mask))
    }

    /// The text of some ids, without the special tokens.
    pub fn decode(&self, ids: &[i64]) -> Result<String> {
        self.decoded(ids, true)
    }

    /// The same, with them.
    pub fn decode_with_special_tokens(&self, ids: &[i64]) -> Result<String> {
        self.decoded(ids, false)
    }

    fn decoded(&self, ids: &[i64], skips_special: bool) -> Result<String> {
        let ids = Tensor::from_slice(ids, [ids.len()])?;
        // SAFETY: the handles are live, and the buffer has that capacity.
        printed(|text, capacity| unsafe {
            sys::tensor_tokenizer_decode(
                self.0.as_ptr(),
                ids.as_raw(),
                skips_special,
                text,
                capacity,
            )
        })
    }

    /// One more than the largest id.
    pub fn size(&self) -> usize {
        // SAFETY: the handle is live.
        unsafe { sys::tensor_tokenizer_size(self.0.as_ptr()) as usize }
    }

    /// The id of a token, as the vocabulary spells it.
    pub fn token_to_id(&self, token: &str) -> Result<i64> {
        // SAFETY: the handle is live, and the token has that length.
        let id = unsafe {
            sys::tensor_tokenizer_token_to_id(self.0.as_ptr(), token.as_ptr().cast(), token.len())
        };
        if id < 0 { Err(Error::last()) } else { Ok(id) }
    }

    /// The reverse.
    pub fn id_to_token(&self, id: i64) -> Result<String> {
        // SAFETY: the handle is live, and the buffer has that capacity.
        printed(|text, capacity| unsafe {
            sys::tensor_tokenizer_id_to_token(self.0.as_ptr(), id, text, capacity)
        })
    }
}
