//! Text as an argument.

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use crate::{Error, ErrorKind, Result};

/// One byte for each axis, as in `"ij"`, or `None` to pair axes from the left. The trait is sealed.
pub trait Labels: ToText {}

impl<T: ToText> Labels for T {}

pub trait ToText {
    fn to_text(self, operation: &str) -> Result<Option<CString>>;
}

impl<T: AsRef<str> + ?Sized> ToText for &T {
    fn to_text(self, operation: &str) -> Result<Option<CString>> {
        Some(self.as_ref()).to_text(operation)
    }
}

// With a second kind of `Option`, Rust could not infer the type of a bare `None`.
impl ToText for Option<&str> {
    fn to_text(self, operation: &str) -> Result<Option<CString>> {
        self.map(|text| c_text(operation, text)).transpose()
    }
}

pub(crate) fn c_text(operation: &str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| {
        Error::new(
            ErrorKind::Argument,
            format!("{operation}: {text:?} holds a NUL"),
        )
    })
}

pub(crate) fn c_path(operation: &str, path: &Path) -> Result<CString> {
    CString::new(path.as_os_str().as_bytes()).map_err(|_| {
        Error::new(
            ErrorKind::Argument,
            format!("{operation}: {path:?} holds a NUL"),
        )
    })
}

/// Texts as C takes a list of them.
pub(crate) fn starts_and_lengths(texts: &[impl AsRef<str>]) -> (Vec<*const c_char>, Vec<usize>) {
    let texts = texts.iter().map(AsRef::as_ref);
    texts
        .map(|text| (text.as_ptr().cast::<c_char>(), text.len()))
        .unzip()
}

#[allow(dead_code, reason = "only some rows take text")]
pub(crate) fn or_null(text: Option<&CStr>) -> *const c_char {
    text.map_or(ptr::null(), CStr::as_ptr)
}
