//! What the engine asks of back ends, and the functions that ask all of them.

use crate::registry::registry;
use crate::thread;

/// What the engine asks of a back end. No lock of the engine is held meanwhile.
pub trait Backend: Sync {
    /// Some [`Site`](crate::Site) may have changed: switch the vendor's hooks to match. It may be
    /// called on several threads at once, and from inside a callback.
    fn listeners_changed(&self) {}

    /// Declare now the devices that would else be declared later, if the vendor's library may be
    /// called. A tool is listing devices, perhaps while the runtime comes up.
    fn declare_devices(&self) {}

    /// Report the work that has finished. Never called from inside a callback.
    fn drain(&self) {}

    /// Recording was stopped from outside, and the program goes on: report the work that has
    /// finished, after a bounded wait, even if that costs running work its end.
    fn settle(&self) {}

    /// The process is exiting: wait a bounded time for outstanding work, and report all of it.
    fn finish(&self) {
        self.drain();
    }

    /// The process goes on after `finish`, which may come again.
    fn go_on(&self) {}

    /// This is a forked child, which has none of the back end's threads. It is the last call.
    fn forked(&self) {}
}

/// Has every back end report the work that has finished. Inside a callback it does nothing, since
/// the back end may be waiting for that very callback.
pub(crate) fn drain() {
    each_backend(|backend| backend.drain());
}

/// After `wavetap stop`: has every back end report what running work is holding up.
pub fn settle_backends() {
    each_backend(|backend| backend.settle());
}

/// At exit: has every back end report all that it can.
pub fn finish_backends() {
    each_backend(|backend| backend.finish());
}

/// As at exit, but the process goes on.
pub fn finish_backends_for_now() {
    finish_backends();
    each_backend(|backend| backend.go_on());
}

fn each_backend(visit: impl Fn(&dyn Backend)) {
    if !thread::in_tool() {
        let backends = registry().backends.clone();
        backends.into_iter().for_each(visit);
    }
}
