//! The Rust binding, as a user meets it. The core's own tests check the arithmetic.

mod borrows;
mod buffers;
mod compiling;
mod cuda;
mod custom;
mod dtypes;
mod errors;
mod files;
mod gradients;
mod graphs;
mod identity;
mod images;
mod indexed;
mod indexing;
mod language;
mod linalg;
mod models;
mod modules;
mod onnx;
mod operations;
mod operators;
mod optimizers;
mod options;
mod recurrent;
mod table;
mod tensors;
mod threads;

use std::fmt::Debug;
use std::path::PathBuf;
use std::{env, fs, process};

use tenuto::{ErrorKind, Result, Tensor};

struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let path = env::temp_dir().join(format!("tenuto-{name}-{}", process::id()));
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

/// A float32 tensor of 0, 1, 2 and so on.
fn counting<const RANK: usize>(shape: [usize; RANK]) -> Tensor {
    let numbers = (0..shape.iter().product()).map(|number: usize| number as f32);
    Tensor::from_slice(&Vec::from_iter(numbers), shape).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

#[track_caller]
fn refused(result: Result<impl Debug>, kind: ErrorKind, operation: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        error.to_string().starts_with(&format!("{operation}: ")),
        "{error}"
    );
}
