//! Watching and cancelling long work on a model.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, thread};

use tenuto_sys as sys;

struct Listener<'a> {
    report: &'a mut dyn FnMut(&str, u64, u64) -> ControlFlow<()>,
    outcome: thread::Result<()>,
}

thread_local! {
    static CURRENT: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
}

/// Gives `work()`, during which this thread's long calls on models tell `report` their task, how
/// much of it is done, and its total. A `Break` makes the call fail with
/// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled). So does a panic, which goes on once `work`
/// has returned.
///
/// ```no_run
/// # use std::ops::ControlFlow;
/// let report = |task: &str, done, total| {
///     eprint!("\r{task}: {done} of {total}");
///     ControlFlow::Continue(())
/// };
/// let embedder = tenuto::with_progress(report, || tenuto::Embedder::load("owner/model"))?;
/// # Ok::<(), tenuto::Error>(())
/// ```
pub fn with_progress<T>(
    mut report: impl FnMut(&str, u64, u64) -> ControlFlow<()>,
    work: impl FnOnce() -> T,
) -> T {
    let mut listener = Listener {
        report: &mut report,
        outcome: Ok(()),
    };
    let outer = listen(ptr::from_mut(&mut listener).cast());
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    listen(outer);
    let result = listener.outcome.and(result);
    result.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Returns the listener that it replaces.
fn listen(listener: *mut c_void) -> *mut c_void {
    // SAFETY: `with_progress` takes its listener away again before that goes.
    unsafe { sys::tensor_set_progress((!listener.is_null()).then_some(tell), listener) };
    CURRENT.replace(listener)
}

unsafe extern "C" fn tell(
    context: *mut c_void,
    task: *const c_char,
    done: i64,
    total: i64,
) -> bool {
    // SAFETY: the listener is live, no report interrupts another, and the task ends with a NUL.
    let (listener, task) = unsafe { (&mut *context.cast::<Listener>(), CStr::from_ptr(task)) };
    let report = || (listener.report)(&task.to_string_lossy(), done as u64, total as u64);
    match panic::catch_unwind(AssertUnwindSafe(report)) {
        Ok(flow) => flow.is_continue(),
        Err(payload) => {
            listener.outcome = Err(payload);
            false
        }
    }
}
