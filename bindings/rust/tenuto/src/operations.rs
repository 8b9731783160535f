//! The functions, and the enums of their choices, that are generated from the operation table.
#![allow(
    clippy::too_many_arguments,
    reason = "a row has the same arguments in every language"
)]

use std::ffi::CStr;

use tenuto_sys as sys;

use crate::error::check;
use crate::handles::{adopt_each, adopt_list, handles, held, or_absent};
use crate::lists::length;
use crate::slice::to_bound;
#[allow(unused_imports, reason = "only some rows take labels")]
use crate::text::{Labels, c_text, or_null};
use crate::{Axes, DType, Device, Floats, Indices, Integer, Integers, Operand, OptionalAxis};
use crate::{OptionalOperand, Result, Slice, Tensor, Tensors};

include!(concat!(env!("TENUTO_GENERATED"), "/operations.rs"));
