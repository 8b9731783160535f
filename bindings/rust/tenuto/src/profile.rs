//! The time, calls and bytes of each operation.

use std::ffi::CStr;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use tenuto_sys as sys;

use crate::Result;
use crate::error::check;
use crate::format::printed;
use crate::handles::Object;
use crate::text::c_path;

/// While it lives, the operations of all threads are timed, and each waits for its GPU so that the
/// time is its own. One runs at a time.
///
/// ```
/// # use tenuto::{Profiler, Tensor};
/// let profiler = Profiler::start()?;
/// Tensor::ones(1000)?.exp()?;
/// let profile = profiler.stop()?;
/// assert!(profile.rows().iter().any(|row| row.name == "exp"));
/// println!("{profile}");
/// # Ok::<(), tenuto::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the timing stops when the profiler is dropped"]
pub struct Profiler(Object<sys::tensor_profile_t>);

impl Profiler {
    /// Starts timing.
    pub fn start() -> Result<Self> {
        // SAFETY: the handle that comes back is new.
        unsafe { Object::adopt(sys::tensor_profile_start()) }.map(Self)
    }

    /// Stops, and gives what it found.
    pub fn stop(self) -> Result<Profile> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_profile_stop(self.0.as_ptr()) })?;
        Ok(Profile(self.0))
    }
}

/// The calls of one operation in one direction.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileRow {
    /// The operation's.
    pub name: String,
    /// Whether these are steps of backward passes.
    pub is_backward: bool,
    /// How many there were.
    pub calls: u64,
    /// Of them all.
    pub time: Duration,
    /// The same without the calls inside them.
    pub own_time: Duration,
    /// Of their operands and results.
    pub bytes: u64,
}

/// What a [`Profiler`] found. It displays as a table.
#[derive(Debug)]
pub struct Profile(Object<sys::tensor_profile_t>);

impl Profile {
    /// One for each operation and direction, with the most time of its own first.
    pub fn rows(&self) -> Vec<ProfileRow> {
        let handle = self.0.as_ptr();
        // SAFETY: the handle is live, the profile has stopped, and each row is in range.
        let row = |i| unsafe {
            let figure = |which| sys::tensor_profile_figure(handle, i, which) as u64;
            let name = CStr::from_ptr(sys::tensor_profile_name(handle, i));
            ProfileRow {
                name: name.to_string_lossy().into_owned(),
                is_backward: figure(sys::TENSOR_PROFILE_IS_BACKWARD) != 0,
                calls: figure(sys::TENSOR_PROFILE_CALLS),
                time: Duration::from_nanos(figure(sys::TENSOR_PROFILE_NANOSECONDS)),
                own_time: Duration::from_nanos(figure(sys::TENSOR_PROFILE_OWN_NANOSECONDS)),
                bytes: figure(sys::TENSOR_PROFILE_BYTES),
            }
        };
        // SAFETY: the handle is live.
        let count = unsafe { sys::tensor_profile_count(handle) };
        (0..count).map(row).collect()
    }

    /// Saves each call in a JSON file that Perfetto opens.
    pub fn save_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = c_path("profile_save_trace", path.as_ref())?;
        // SAFETY: the handle is live, and the path ends in a NUL.
        check(unsafe { sys::tensor_profile_save_trace(self.0.as_ptr(), path.as_ptr()) })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the handle is live, and the buffer has that capacity.
        let table = printed(|text, capacity| unsafe {
            sys::tensor_profile_format(self.0.as_ptr(), text, capacity)
        });
        formatter.write_str(&table.map_err(|_| fmt::Error)?)
    }
}
