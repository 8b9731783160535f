//! What a language model is asked to write, and its text as it comes.

use std::ffi::{CStr, c_char};
use std::iter::FusedIterator;

use tenuto_sys as sys;

use crate::error::check;
use crate::format::printed;
use crate::handles::Object;
use crate::lists::length;
use crate::text::starts_and_lengths;
use crate::{Error, Result, Tensor};

/// One turn of a conversation. Its content stays text, and cannot spell a special token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    /// What was said.
    pub content: String,
}

impl Message {
    /// With any of the roles.
    pub fn new(role: impl Into<String>, content: impl Into<String>) -> Self {
        let (role, content) = (role.into(), content.into());
        Self { role, content }
    }
}

/// The role and the content of each in turn, as C takes them.
pub(crate) fn texts_of(messages: &[Message]) -> (Vec<*const c_char>, Vec<usize>) {
    let texts = messages.iter().flat_map(|each| [&each.role, &each.content]);
    starts_and_lengths(&Vec::from_iter(texts))
}

/// What a model reads before it writes.
#[derive(Clone, Copy, Debug)]
pub enum Prompt<'a> {
    /// A text to continue, in which special tokens may be spelled.
    Text(&'a str),
    /// Tokens to continue.
    Ids(&'a [i64]),
    /// A conversation to answer.
    Chat(&'a [Message]),
}

macro_rules! prompts {
    ($($variant:ident: $($from:ty),*;)*) => {$($(
        impl<'a> From<&'a $from> for Prompt<'a> {
            fn from(prompt: &'a $from) -> Self {
                Self::$variant(prompt)
            }
        }
    )*)*};
}

prompts! {
    Text: str, String;
    Ids: [i64], Vec<i64>;
    Chat: [Message], Vec<Message>;
}

/// How tokens are chosen, and when a text ends.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GenerateOptions {
    numbers: Vec<(&'static str, f64)>,
    stops: Vec<String>,
    seed: Option<u64>,
    pub(crate) chat_flags: u32,
}

macro_rules! numbers {
    ($($name:ident: $type:ty, $doc:literal;)*) => {$(
        #[doc = $doc]
        pub fn $name(mut self, value: $type) -> Self {
            self.numbers.push((concat!(stringify!($name), "\0"), value.into()));
            self
        }
    )*};
}

impl GenerateOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    numbers! {
        max_tokens: u32, "The most to write. Otherwise it goes on until an end token, or a full context.";
        ignore_end: bool, "Goes on past the model's end tokens.";
        repetition_penalty: f64, "Divides the positive logits of earlier tokens, and multiplies the negative ones.";
        frequency_penalty: f64, "Is taken from a token's logit for each time that it has been written.";
        presence_penalty: f64, "The same, but only once.";
        penalty_window: u32, "How many tokens the penalties look back on. It is 0, for all, by default.";
        top_k: u32, "Keeps so many of the likeliest tokens, or with 0 all. It is 40 by default.";
        temperature: f64, "Divides their logits, or with 0 takes the likeliest. It is 0.8 by default.";
        top_p: f64, "Keeps the fewest whose chances add up to this. It is 0.95 by default.";
        min_p: f64, "Keeps those at least this share as likely as the first. It is 0.05 by default.";
    }

    /// Adds a string before which the text ends.
    pub fn stop(mut self, text: impl Into<String>) -> Self {
        self.stops.push(text.into());
        self
    }

    /// Otherwise the seed is the library's next random number.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// For a chat template that reads it, as Qwen 3's does.
    pub fn enable_thinking(mut self, thinks: bool) -> Self {
        self.chat_flags = if thinks {
            sys::TENSOR_CHAT_THINKING
        } else {
            sys::TENSOR_CHAT_NO_THINKING
        } as u32;
        self
    }
}

/// Why a text has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FinishReason {
    /// The model chose an end token.
    End,
    /// It wrote a stop string.
    Stop,
    /// It reached `max_tokens`, or the end of its context.
    Length,
}

/// The pieces of a text as a model writes it. Each is whole characters, and is not empty.
#[derive(Debug)]
pub struct Stream {
    generation: Object<sys::tensor_generation_t>,
    has_failed: bool,
}

impl Stream {
    /// With a sequence for each prompt, of which the iterator shows the first.
    pub(crate) fn new<'a>(
        model: &Object<sys::tensor_language_model_t>,
        prompts: impl Iterator<Item = Prompt<'a>>,
        options: &GenerateOptions,
    ) -> Result<Self> {
        // SAFETY: the model is live, and the handle that comes back is new.
        let generation = unsafe { Object::adopt(sys::tensor_generation_new(model.as_ptr())) }?;
        let handle = generation.as_ptr();
        for (name, value) in &options.numbers {
            // SAFETY: the name ends with a NUL.
            check(unsafe { sys::tensor_generation_set(handle, name.as_ptr().cast(), *value) })?;
        }
        for stop in &options.stops {
            // SAFETY: the text has that length.
            check(unsafe {
                sys::tensor_generation_stop_at(handle, stop.as_ptr().cast(), stop.len())
            })?;
        }
        if let Some(seed) = options.seed {
            // SAFETY: the handle is live.
            check(unsafe { sys::tensor_generation_seed(handle, seed) })?;
        }
        let stream = Self {
            generation,
            has_failed: false,
        };
        for prompt in prompts {
            stream.add(prompt, options.chat_flags)?;
        }
        Ok(stream)
    }

    fn add(&self, prompt: Prompt, chat_flags: u32) -> Result<()> {
        let handle = self.generation.as_ptr();
        // SAFETY: the handles are live, and each text or list comes with its length.
        unsafe {
            match prompt {
                Prompt::Text(text) => check(sys::tensor_generation_add_text(
                    handle,
                    text.as_ptr().cast(),
                    text.len(),
                )),
                Prompt::Ids(ids) => {
                    let ids = Tensor::from_slice(ids, [ids.len()])?;
                    check(sys::tensor_generation_add_ids(handle, ids.as_raw()))
                }
                Prompt::Chat(messages) => {
                    let (starts, lengths) = texts_of(messages);
                    let count = length(&starts);
                    check(sys::tensor_generation_add_chat(
                        handle,
                        starts.as_ptr(),
                        lengths.as_ptr(),
                        count,
                        chat_flags,
                    ))
                }
            }
        }
    }

    /// Finishes all the sequences, of which there are `count`.
    pub(crate) fn texts(self, count: usize) -> Result<Vec<String>> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_generation_run(self.generation.as_ptr()) })?;
        (0..count as i64)
            .map(|i| self.read(sys::tensor_generation_text, i))
            .collect()
    }

    fn read(
        &self,
        reader: unsafe extern "C" fn(
            *const sys::tensor_generation_t,
            i64,
            *mut c_char,
            usize,
        ) -> i64,
        sequence: i64,
    ) -> Result<String> {
        // SAFETY: the handle is live, and the buffer has that capacity.
        printed(|text, capacity| unsafe {
            reader(self.generation.as_ptr(), sequence, text, capacity)
        })
    }

    /// All the pieces so far.
    pub fn text(&mut self) -> Result<String> {
        self.read(sys::tensor_generation_text, 0)
    }

    /// The tokens that have been chosen, the one that ended the text included.
    pub fn ids(&mut self) -> Result<Vec<i64>> {
        // SAFETY: the handle is live, and the one that comes back is new.
        unsafe { Tensor::adopt(sys::tensor_generation_ids(self.generation.as_ptr(), 0)) }?.to_vec()
    }

    /// `None` until the text has ended.
    pub fn finish_reason(&mut self) -> Result<Option<FinishReason>> {
        // SAFETY: the handle is live.
        let reason = unsafe { sys::tensor_generation_finish_reason(self.generation.as_ptr(), 0) };
        if reason.is_null() {
            return Err(Error::last());
        }
        // SAFETY: the word is static, and ends with a NUL.
        Ok(match unsafe { CStr::from_ptr(reason) }.to_bytes() {
            b"" => None,
            b"stop" => Some(FinishReason::Stop),
            b"length" => Some(FinishReason::Length),
            _ => Some(FinishReason::End),
        })
    }

    fn next_piece(&mut self) -> Result<Option<String>> {
        while !self.has_failed && self.finish_reason()?.is_none() {
            // SAFETY: the handle is live.
            if unsafe { sys::tensor_generation_step(self.generation.as_ptr()) } < 0 {
                return Err(Error::last());
            }
            let piece = self.read(sys::tensor_generation_piece, 0)?;
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }
}

impl Iterator for Stream {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        let piece = self.next_piece();
        self.has_failed |= piece.is_err();
        piece.transpose()
    }
}

impl FusedIterator for Stream {}
