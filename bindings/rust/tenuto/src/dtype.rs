//! The types of elements.

use std::ffi::CStr;
use std::fmt;
use std::str::FromStr;

use tenuto_sys as sys;

use crate::text::c_text;
use crate::{Error, Result};

macro_rules! dtypes {
    ($($variant:ident = $id:ident, $doc:literal;)*) => {
        /// The type of a tensor's elements. It displays and parses as in every language: `float32`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i32)]
        #[allow(non_camel_case_types)] // the quantized ones are known by these names
        pub enum DType {
            $(#[doc = $doc] $variant = sys::$id,)*
        }

        impl DType {
            /// Every dtype.
            pub const ALL: &[DType] = &[$(Self::$variant),*];
        }
    };
}

dtypes! {
    Bool = TENSOR_BOOL, "A truth value in one byte.";
    I8 = TENSOR_I8, "A signed integer of 8 bits.";
    I16 = TENSOR_I16, "A signed integer of 16 bits.";
    I32 = TENSOR_I32, "A signed integer of 32 bits.";
    I64 = TENSOR_I64, "A signed integer of 64 bits.";
    U8 = TENSOR_U8, "An unsigned integer of 8 bits.";
    U16 = TENSOR_U16, "An unsigned integer of 16 bits.";
    U32 = TENSOR_U32, "An unsigned integer of 32 bits.";
    U64 = TENSOR_U64, "An unsigned integer of 64 bits.";
    F16 = TENSOR_F16, "A half-precision float.";
    BF16 = TENSOR_BF16, "The upper half of a single-precision float.";
    F32 = TENSOR_F32, "A single-precision float.";
    F64 = TENSOR_F64, "A double-precision float.";
    C64 = TENSOR_C64, "A complex number of two `F32`.";
    C128 = TENSOR_C128, "A complex number of two `F64`.";
    Q4_0 = TENSOR_Q4_0, "Blocks of 32 elements of 4 bits, with a scale.";
    Q4_1 = TENSOR_Q4_1, "Blocks of 32 elements of 4 bits, with a scale and a minimum.";
    Q5_0 = TENSOR_Q5_0, "Blocks of 32 elements of 5 bits, with a scale.";
    Q5_1 = TENSOR_Q5_1, "Blocks of 32 elements of 5 bits, with a scale and a minimum.";
    Q8_0 = TENSOR_Q8_0, "Blocks of 32 elements of 8 bits, with a scale.";
    Q8_1 = TENSOR_Q8_1, "Blocks of 32 elements of 8 bits, with a scale and a sum.";
    Q2_K = TENSOR_Q2_K, "Blocks of 256 elements of 2 bits.";
    Q3_K = TENSOR_Q3_K, "Blocks of 256 elements of 3 bits.";
    Q4_K = TENSOR_Q4_K, "Blocks of 256 elements of 4 bits.";
    Q5_K = TENSOR_Q5_K, "Blocks of 256 elements of 5 bits.";
    Q6_K = TENSOR_Q6_K, "Blocks of 256 elements of 6 bits.";
    Q8_K = TENSOR_Q8_K, "Blocks of 256 elements of 8 bits.";
    IQ4_NL = TENSOR_IQ4_NL, "Blocks of 32 elements of 4 bits, whose levels are closer together near zero.";
    IQ4_XS = TENSOR_IQ4_XS, "Blocks of 256 elements of 4 bits, with the levels of `IQ4_NL`.";
    MXFP4 = TENSOR_MXFP4, "Blocks of 32 floats of 4 bits, with a power of two for a scale.";
}

impl DType {
    /// The bytes of one element, or of one block of a quantized dtype.
    pub fn bytes(self) -> usize {
        // SAFETY: it takes any number.
        unsafe { sys::tensor_dtype_bytes(self.id()) as usize }
    }

    /// The elements in those bytes: 32 or 256 for a quantized dtype, and otherwise 1.
    pub fn block_length(self) -> usize {
        // SAFETY: it takes any number.
        unsafe { sys::tensor_dtype_block_length(self.id()) as usize }
    }

    pub(crate) fn id(self) -> sys::tensor_dtype_t {
        self as sys::tensor_dtype_t
    }

    /// -1 is a failure.
    pub(crate) fn from_id(id: sys::tensor_dtype_t) -> Result<Self> {
        let found = Self::ALL.iter().find(|dtype| dtype.id() == id);
        found.copied().ok_or_else(Error::last)
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = c_text("dtype_from_name", name)?;
        // SAFETY: the text outlives the call.
        Self::from_id(unsafe { sys::tensor_dtype_from_name(name.as_ptr()) })
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the library knows each variant, and its name is a static string.
        let name = unsafe { CStr::from_ptr(sys::tensor_dtype_name(self.id())) };
        formatter.pad(&name.to_string_lossy())
    }
}
