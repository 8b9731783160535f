//! Continuing a text, and answering in a chat.

use std::iter;
use std::path::Path;

use tenuto_sys as sys;

use crate::error::check;
use crate::file_options::switched;
use crate::generation::texts_of;
use crate::handles::Object;
use crate::lists::length;
use crate::text::{c_path, c_text};
use crate::{DType, Device, GenerateOptions, Message, Prompt, Result, Stream, Tensor, Tokenizer};

/// For [`LanguageModel::load_with`].
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct LanguageModelOptions {
    device: Device,
    weights: Option<DType>,
    cache: Option<DType>,
    flags: u32,
}

impl LanguageModelOptions {
    /// The defaults: on the CPU, with the weights as they are stored.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where it runs.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// A dtype for its matrices, which may be a quantized one.
    pub fn weights(mut self, dtype: DType) -> Self {
        self.weights = Some(dtype);
        self
    }

    /// A dtype for the keys and values. It is float16 beside quantized matrices, and else float32.
    pub fn cache(mut self, dtype: DType) -> Self {
        self.cache = Some(dtype);
        self
    }

    /// Maps its files, in place of reading them. Nothing may then change them in place while it lives.
    pub fn mmap(mut self, maps: bool) -> Self {
        self.flags = switched(self.flags, sys::TENSOR_LANGUAGE_MAPPED, maps);
        self
    }

    /// Without it, a model loads even if its chat template is not supported.
    pub fn chat(mut self, chats: bool) -> Self {
        self.flags = switched(self.flags, sys::TENSOR_LANGUAGE_NO_CHAT, !chats);
        self
    }
}

/// GPT-2, Llama, Qwen 2 or 3, or Gemma 3's text. Any number of threads may share one.
///
/// ```no_run
/// use tenuto::{GenerateOptions, LanguageModel};
///
/// let model = LanguageModel::load("HuggingFaceTB/SmolLM2-135M-Instruct")?;
/// for piece in model.stream("The violin is", &GenerateOptions::new().max_tokens(60))? {
///     print!("{}", piece?);
/// }
/// # Ok::<(), tenuto::Error>(())
/// ```
#[derive(Debug)]
pub struct LanguageModel(Object<sys::tensor_language_model_t>);

impl LanguageModel {
    /// From a GGUF file, a folder, or a name that `hf download` has fetched.
    pub fn load(source: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(source, LanguageModelOptions::new())
    }

    /// The same, with options.
    pub fn load_with(source: impl AsRef<Path>, options: LanguageModelOptions) -> Result<Self> {
        let source = c_path("load_language_model", source.as_ref())?;
        let [weights, cache] = [options.weights, options.cache]
            .map(|dtype| dtype.map_or(sys::TENSOR_DEFAULT_DTYPE, DType::id));
        let device = options.device.id();
        // SAFETY: the path ends with a NUL, and the handle that comes back is new.
        unsafe {
            Object::adopt(sys::tensor_language_model_load(
                source.as_ptr(),
                device,
                weights,
                cache,
                options.flags,
            ))
        }
        .map(Self)
    }

    /// The continuation of a text or of some ids.
    pub fn generate<'a>(
        &self,
        prompt: impl Into<Prompt<'a>>,
        options: &GenerateOptions,
    ) -> Result<String> {
        Ok(self.stream(prompt, options)?.texts(1)?.remove(0))
    }

    /// The answer to a conversation.
    pub fn chat(&self, messages: &[Message], options: &GenerateOptions) -> Result<String> {
        self.generate(messages, options)
    }

    /// Either of those, piece by piece.
    pub fn stream<'a>(
        &self,
        prompt: impl Into<Prompt<'a>>,
        options: &GenerateOptions,
    ) -> Result<Stream> {
        Stream::new(&self.0, iter::once(prompt.into()), options)
    }

    /// A text for each prompt. They share each pass through the weights.
    pub fn generate_batch<'a>(
        &self,
        prompts: impl IntoIterator<Item: Into<Prompt<'a>>>,
        options: &GenerateOptions,
    ) -> Result<Vec<String>> {
        let prompts = Vec::from_iter(prompts.into_iter().map(Into::into));
        Stream::new(&self.0, prompts.iter().copied(), options)?.texts(prompts.len())
    }

    /// Those of the token after each id, with a last axis for the vocabulary. The ids are `[tokens]`
    /// or `[texts, tokens]`.
    pub fn logits(&self, ids: &Tensor) -> Result<Tensor> {
        // SAFETY: the handles are live, and the one that comes back is new.
        unsafe {
            Tensor::adopt(sys::tensor_language_model_logits(
                self.0.as_ptr(),
                ids.as_raw(),
            ))
        }
    }

    /// The prompt that [`chat`](Self::chat) makes of the messages.
    pub fn encode_chat(&self, messages: &[Message], options: &GenerateOptions) -> Result<Vec<i64>> {
        let (starts, lengths) = texts_of(messages);
        // SAFETY: the lists describe the texts, and the handle that comes back is new.
        unsafe {
            Tensor::adopt(sys::tensor_language_model_encode_chat(
                self.0.as_ptr(),
                starts.as_ptr(),
                lengths.as_ptr(),
                length(&starts),
                options.chat_flags,
            ))
        }?
        .to_vec()
    }

    /// Writes it as a GGUF file. The recipe is a name such as `F16`, `Q8_0` or `Q4_K_M`.
    pub fn save(&self, path: impl AsRef<Path>, recipe: &str) -> Result<()> {
        let (path, recipe) = (
            c_path("save_language_model", path.as_ref())?,
            c_text("save_language_model", recipe)?,
        );
        // SAFETY: the handle is live, and each text ends with a NUL.
        check(unsafe {
            sys::tensor_language_model_save(self.0.as_ptr(), path.as_ptr(), recipe.as_ptr())
        })
    }

    /// Its own, which it shares.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        // SAFETY: the handle is live, and the one that comes back is new.
        unsafe { Object::adopt(sys::tensor_language_model_tokenizer(self.0.as_ptr())) }
            .map(Tokenizer)
    }

    /// How many tokens a prompt and its continuation may have together.
    pub fn context_length(&self) -> usize {
        // SAFETY: the handle is live.
        unsafe { sys::tensor_language_model_context_length(self.0.as_ptr()) as usize }
    }

    /// Frees the caches that it keeps of its latest sequences, for prompts that start as they did.
    pub fn forget(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_language_model_forget(self.0.as_ptr()) })
    }
}
