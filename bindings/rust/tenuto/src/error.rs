//! The library's failures as Rust's.

use std::ffi::CStr;
use std::fmt;

use tenuto_sys as sys;

/// What a call that can fail returns. One that fails changes nothing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value that the function has no meaning for.
    Argument,
    /// Sizes that do not agree, or that overflow.
    Shape,
    /// A dtype that the operation does not take.
    DType,
    /// An axis or index out of range.
    Index,
    /// A number that does not fit its dtype.
    Overflow,
    /// A device that is missing or failed, or operands on different devices.
    Device,
    /// A handle that the library does not know.
    Handle,
    /// An allocation failed.
    Memory,
    /// A write to read-only memory, or through a broadcast.
    ReadOnly,
    /// A write that conflicts with another thread's use of the same storage.
    Busy,
    /// A gradient that cannot be recorded or computed.
    Tape,
    /// A status of a library that is newer than this crate.
    Other,
}

impl ErrorKind {
    fn from_status(status: sys::tensor_status) -> Self {
        match status {
            sys::TENSOR_ERROR_ARGUMENT => Self::Argument,
            sys::TENSOR_ERROR_SHAPE => Self::Shape,
            sys::TENSOR_ERROR_DTYPE => Self::DType,
            sys::TENSOR_ERROR_INDEX => Self::Index,
            sys::TENSOR_ERROR_OVERFLOW => Self::Overflow,
            sys::TENSOR_ERROR_DEVICE => Self::Device,
            sys::TENSOR_ERROR_HANDLE => Self::Handle,
            sys::TENSOR_ERROR_MEMORY => Self::Memory,
            sys::TENSOR_ERROR_READ_ONLY => Self::ReadOnly,
            sys::TENSOR_ERROR_BUSY => Self::Busy,
            sys::TENSOR_ERROR_TAPE => Self::Tape,
            _ => Self::Other,
        }
    }
}

/// A failure. It displays as a message that names the operation and the values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// Why the call failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    /// This thread's last failure.
    #[cold]
    pub(crate) fn last() -> Self {
        // SAFETY: it has no precondition.
        let kind = ErrorKind::from_status(unsafe { sys::tensor_last_status() });
        // SAFETY: the text lasts until this thread's next failure, and is copied before that.
        let message = unsafe { CStr::from_ptr(sys::tensor_last_error()) };
        Self::new(kind, message.to_string_lossy().into_owned())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(status: sys::tensor_status) -> Result<()> {
    match status {
        sys::TENSOR_OK => Ok(()),
        _ => Err(Error::last()),
    }
}

/// For operators and traits, which cannot return an error.
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
