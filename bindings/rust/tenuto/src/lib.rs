#![doc = include_str!("../../../../docs/rust.md")]
#![warn(missing_docs)]

pub mod cuda;
mod data;
mod device;
mod dtype;
mod element;
mod error;
mod format;
mod gradients;
mod index;
mod lists;
mod operand;
mod operations;
mod operators;
mod settings;
mod tape;
mod tensor;

pub use device::Device;
pub use dtype::DType;
pub use element::{Complex, Element};
pub use error::{Error, ErrorKind, Result};
pub use index::{Index, Indices, Slice, step};
pub use lists::{Axes, Integer, Shape};
pub use operand::Operand;
pub use settings::{instruction_set, manual_seed, num_threads, set_num_threads, trim_memory};
pub use tape::{Pass, Paused, Tape};
pub use tensor::Tensor;

#[cfg(doctest)]
#[doc = include_str!("../../../../README.md")]
struct Readme;
