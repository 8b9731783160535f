//! The library's failures as Rust's.

use std::ffi::CStr;
use std::{fmt, io};

use tenuto_sys as sys;

/// What a call that can fail returns. One that fails changes nothing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! kinds {
    ($($variant:ident = $status:ident, $doc:literal;)*) => {
        /// Why a call failed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i32)]
        pub enum ErrorKind {
            $(#[doc = $doc] $variant = sys::$status,)*
            /// A failure of your own, or a status of a library that is newer than this crate.
            Other = i32::MAX,
        }

        impl ErrorKind {
            fn from_status(status: sys::tensor_status) -> Self {
                match status {
                    $(sys::$status => Self::$variant,)*
                    _ => Self::Other,
                }
            }
        }
    };
}

kinds! {
    Argument = TENSOR_ERROR_ARGUMENT, "A value that the function has no meaning for.";
    Shape = TENSOR_ERROR_SHAPE, "Sizes that do not agree, or that overflow.";
    DType = TENSOR_ERROR_DTYPE, "A dtype that the operation does not take.";
    Index = TENSOR_ERROR_INDEX, "An axis or index out of range.";
    Overflow = TENSOR_ERROR_OVERFLOW, "A number that does not fit its dtype.";
    Device = TENSOR_ERROR_DEVICE, "A device that is missing or failed, or operands on different ones.";
    Handle = TENSOR_ERROR_HANDLE, "A handle that the library does not know.";
    Memory = TENSOR_ERROR_MEMORY, "An allocation failed.";
    ReadOnly = TENSOR_ERROR_READ_ONLY, "A write to read-only memory, or through a broadcast.";
    Busy = TENSOR_ERROR_BUSY, "A use of a storage that conflicts with a borrow, or with another thread's.";
    Tape = TENSOR_ERROR_TAPE, "A gradient that cannot be recorded or computed.";
    Graph = TENSOR_ERROR_GRAPH, "Something that a graph cannot hold, or a value that is read while one is built.";
    File = TENSOR_ERROR_FILE, "A file that cannot be read or written, or whose content is wrong.";
    Cancelled = TENSOR_ERROR_CANCELLED, "Work that was stopped from [`with_progress`](crate::with_progress).";
}

/// A failure. It displays as a message that names the operation and the values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    errno: i32,
}

impl Error {
    /// Why the call failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// A failure of your own, as for the backward function of a [`custom_op`](crate::custom_op).
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            message,
            errno: 0,
        }
    }

    /// Makes it this thread's last failure, and returns its status.
    pub(crate) fn into_last(self) -> sys::tensor_status {
        let message = self.message.replace('\0', "\\0") + "\0";
        // SAFETY: the text ends in a NUL, and the library copies it.
        unsafe { sys::tensor_set_error(self.kind as sys::tensor_status, message.as_ptr().cast()) }
    }

    /// This thread's last failure.
    #[cold]
    pub(crate) fn last() -> Self {
        // SAFETY: it has no precondition.
        let kind = ErrorKind::from_status(unsafe { sys::tensor_last_status() });
        // SAFETY: the text lasts until this thread's next failure, and is copied before that.
        let message = unsafe { CStr::from_ptr(sys::tensor_last_error()) };
        let mut error = Self::new(kind, message.to_string_lossy());
        if kind == ErrorKind::File {
            // SAFETY: it has no precondition.
            error.errno = unsafe { sys::tensor_file_errno() };
        }
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.message)
    }
}

impl std::error::Error for Error {}

/// A file's failure has the kind that the system gave it, or `InvalidData` if its content is wrong.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match (error.kind, error.errno) {
            (ErrorKind::File, 0) => io::ErrorKind::InvalidData,
            (ErrorKind::File, errno) => Self::from_raw_os_error(errno).kind(),
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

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
