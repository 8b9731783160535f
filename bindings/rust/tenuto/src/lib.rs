#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod arguments;
mod autocast;
mod borrows;
mod buffer;
mod compile;
pub mod cuda;
mod custom;
mod data;
mod device;
mod dtype;
mod element;
mod embedder;
mod error;
mod file;
mod file_options;
mod format;
mod gradients;
mod graph;
mod handles;
mod index;
mod inspection;
mod lists;
mod metadata;
pub mod mpi;
pub mod nn;
mod operand;
mod operations;
mod operators;
pub mod optim;
mod panics;
mod passes;
mod profile;
mod recomputation;
mod settings;
mod shape;
mod slice;
mod tape;
mod tensor;
mod text;
mod tokenizer;

pub use arguments::Arguments;
pub use autocast::Autocast;
pub use borrows::{Elements, ElementsMut};
pub use buffer::Buffer;
pub use compile::{Compiled, compile, compile_with};
pub use custom::{Backward, GradientHook, custom_op};
pub use device::Device;
pub use dtype::DType;
pub use element::{Complex, Element};
pub use embedder::Embedder;
pub use error::{Error, ErrorKind, Result};
pub use file::{File, ListedTensor};
pub use file_options::{Format, LoadOptions, SaveOptions};
pub use graph::{Graph, GraphBuilder};
pub use handles::Tensors;
pub use index::{Index, Indices};
pub use inspection::{FloatInfo, IntInfo, Kind, result_type};
pub use lists::{Axes, Integer, Integers, OptionalAxis, SAME_PADDING};
pub use metadata::Value;
pub use operand::{Operand, OptionalOperand};
pub use operations::*;
pub use passes::Pass;
pub use profile::{Profile, ProfileRow, Profiler};
pub use recomputation::checkpoint;
pub use settings::{instruction_set, manual_seed, num_threads, set_num_threads, trim_memory};
pub use shape::{Shape, broadcast_shapes};
pub use slice::{Slice, step};
pub use tape::{Paused, Tape};
pub use tensor::{Tensor, TensorId};
pub use text::Labels;
pub use tokenizer::{EncodeOptions, Tokenizer};

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/training.md")]
struct Training;
