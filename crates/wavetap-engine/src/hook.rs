//! Functions of a tool, in a form that any build of the engine can call.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `body`, and gives `None` if it panics. Every entry from foreign code goes through this.
#[inline(always)]
pub fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    // Dropping the payload could panic again.
    catch_unwind(AssertUnwindSafe(body)).map_err(std::mem::forget).ok()
}

/// A closure that reads an `In` and may change an `Out`. It is never dropped, because another
/// thread may be about to call it at any time.
#[repr(C)]
pub struct Hook<In, Out> {
    function: unsafe extern "C" fn(*const c_void, &In, &mut Out) -> bool,
    closure: *const c_void,
}

// SAFETY: `new` takes only closures that are `Send` and `Sync`.
unsafe impl<In, Out> Send for Hook<In, Out> {}
// SAFETY: as above.
unsafe impl<In, Out> Sync for Hook<In, Out> {}

impl<In, Out> Clone for Hook<In, Out> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<In, Out> Copy for Hook<In, Out> {}

impl<In, Out> Hook<In, Out> {
    /// Wraps `closure`. Its panics are caught on this side, by the runtime that raised them.
    pub fn new<F: Fn(&In, &mut Out) + Send + Sync + 'static>(closure: F) -> Self {
        unsafe extern "C" fn function<In, Out, F: Fn(&In, &mut Out)>(
            closure: *const c_void,
            input: &In,
            output: &mut Out,
        ) -> bool {
            // SAFETY: `closure` is the leaked `F` that was stored beside this function.
            contain(|| unsafe { &*closure.cast::<F>() }(input, output)).is_some()
        }
        Self { function: function::<In, Out, F>, closure: Box::into_raw(Box::new(closure)).cast() }
    }

    /// Calls the closure. False means that it panicked.
    #[inline]
    #[must_use]
    pub(crate) fn call(&self, input: &In, output: &mut Out) -> bool {
        // SAFETY: `new` paired the two.
        unsafe { (self.function)(self.closure, input, output) }
    }
}
